"""Compares what the interpreter computes with what CPython does.

Each value is equal, unknown or wrong. All that follows a guess counts as unknown, since the checker knows that a
finding rests on it.

The interpreter also assumes two things without recording a guess, and is wrong where they do not hold:

- An operation on an unknown does not raise, and an `if` that only raises is not taken on one.
- The rounds that it leaves out of a long loop change only what the rounds that it runs change, or what the loop's own
  statements assign. It makes those values unknown, but misses a change that only a left-out round makes through a call,
  and runs what follows a `break` that it has left out. The same goes for what a call would change that is too deep in
  a recursion to be followed. No program here is long enough to spend a run's budget, which has that effect too.

The generator avoids neither. Wrong values from a statement at which one of them was relied on, and from the rest of
that program, are counted apart, each under its assumption.
"""

import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from .cpython import run
from .generator import PRINTED, runs

EQUAL, UNKNOWN, WRONG = "equal", "unknown", "wrong"
RAISED, SHORTENED = "wrong since an unknown raised", "wrong after a shortened loop or recursion"
VERDICTS = [EQUAL, UNKNOWN, RAISED, SHORTENED, WRONG]
BATCH = 500


def interpret(sources):
    """What `print_values`, which is built beside torchvet, says of each source."""
    tool = Path(os.environ["TORCHVET"]).with_name("print_values")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, len(sources), BATCH):
            paths = [Path(folder, f"{index}.py") for index in range(len(sources[first : first + BATCH]))]
            for path, source in zip(paths, sources[first:], strict=False):
                path.write_text(source, encoding="utf-8")
            output = subprocess.run([tool, *paths], capture_output=True, check=True).stdout
            results += [json.loads(line) for line in output.splitlines()]
    return results


def worst(verdicts):
    return max(verdicts, key=VERDICTS.index, default=EQUAL)


def compare(ours, real):
    """A container with one unknown part counts as unknown, and one with one wrong part as wrong."""
    if not isinstance(ours, list):
        return EQUAL if type(ours) is type(real) and ours == real else WRONG
    kind, *parts = ours
    if kind == "unknown":
        return UNKNOWN
    if kind == "float":
        return compare(float.fromhex(parts[0]), real)
    if kind != type(real).__name__ or len(parts) != len(real):
        return WRONG
    if kind == "set":
        return worst(min((compare(part, one) for one in real), key=VERDICTS.index) for part in parts)
    return worst(map(compare, parts, real.items() if kind == "dict" else real))


def cause_at(step, result, real_run):
    if step in result["unknown_in_try"] and step in real_run.raised_after:
        return RAISED
    return SHORTENED if step in result["shortened"] else WRONG


def verdicts_of(program, result):
    """The verdict on each variable that each statement changes, in either run, and a remark with both values."""
    real_run = run(program.source)
    before = {}
    cause = None
    for step, real in enumerate(real_run.printed):
        is_printed = step < len(result["printed"])
        ours = result["printed"][step][1:] if is_printed else [["unknown"]] * len(real)
        for name, our_value, real_value in zip(PRINTED, ours, real, strict=True):
            # A run may stop early only at a guess.
            verdict = compare(our_value, real_value) if is_printed or result["guessed"] else WRONG
            if verdict == WRONG:
                verdict = cause = cause or cause_at(step, result, real_run)
            now = (repr(real_value), verdict in (EQUAL, UNKNOWN))
            if before.get(name, (now[0], True)) != now:
                yield verdict, f"{name} after statement {step}: CPython {real_value!r}, torchvet {our_value}"
            before[name] = now


def first_wrong(program, result):
    return next((remark for verdict, remark in verdicts_of(program, result) if verdict == WRONG), None)


@dataclass
class Score:
    values: Counter = field(default_factory=Counter)
    wrong_programs: list = field(default_factory=list)

    def share(self, verdict):
        return self.values[verdict] / self.values.total()

    def __str__(self):
        return "\n".join(f"{self.values[one]:7} {self.share(one):7.2%}  {one}" for one in VERDICTS)


def score(programs):
    result = Score()
    for program, interpreted in zip(programs, interpret([program.source for program in programs]), strict=True):
        verdicts = Counter(verdict for verdict, _ in verdicts_of(program, interpreted))
        result.values += verdicts
        if verdicts[WRONG]:
            result.wrong_programs.append(program)
    return result


def smaller(program):
    """The program without one statement, or without one line."""
    for index, statement in enumerate(program.statements):
        lines = statement.splitlines()
        for kept in [[], *(lines[:at] + lines[at + 1 :] for at in range(len(lines)) if len(lines) > 1)]:
            middle = ["\n".join(kept)] if kept else []
            yield replace(program, statements=(*program.statements[:index], *middle, *program.statements[index + 1 :]))


def explain(program):
    """A part of the program that still has a wrong value, and what is wrong."""
    while True:
        candidates = [one for one in smaller(program) if runs(one)]
        results = interpret([one.source for one in candidates])
        wrong = [one for one, result in zip(candidates, results, strict=True) if first_wrong(one, result)]
        if not wrong:
            break
        program = min(wrong, key=lambda one: len(one.source))
    place = "in a function" if program.in_function else "at the top level"
    return "\n".join([f"# {place}; {first_wrong(program, interpret([program.source])[0])}", *program.statements])
