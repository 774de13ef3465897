"""Compares what torchvet reports with what PyTorch shows.

A program is faulty if its training ends otherwise than that of its twin. A fault is caught if its own rule reports it,
and any finding in a program that trains as its twin does is a false alarm.
"""

import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .oracle import run


def check(sources, *flags):
    """For each source: the codes of its findings, and its text afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        # Each is a project by itself, so that no program is taken for a caller of another.
        paths = [Path(scratch, str(number), "train.py").resolve() for number in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.parent.mkdir()
            path.write_text(source)
            path.with_name("torchvet.toml").touch()
        command = [os.environ.get("TORCHVET", "torchvet"), "check", "--no-cache", "--output-format", "json", *flags]
        result = subprocess.run([*command, *paths], capture_output=True, text=True, check=False)
        assert result.returncode in (0, 1), result.stderr
        codes = {path: set() for path in paths}
        for finding in json.loads(result.stdout):
            codes[Path(finding["filename"])].add(finding["code"])
        return [(codes[path], path.read_text()) for path in paths]


@dataclass
class Score:
    faulty: Counter = field(default_factory=Counter)  # By rule.
    caught: Counter = field(default_factory=Counter)
    fixed: Counter = field(default_factory=Counter)
    safe: int = 0
    broken: int = 0  # Even the twin raises or diverges, so nothing can be compared.
    misses: list = field(default_factory=list)  # Each with what is to be said of it, and its source.
    false_alarms: list = field(default_factory=list)
    bad_fixes: list = field(default_factory=list)

    def __str__(self):
        rules = [
            f"{code} {self.caught[code]}/{n} ({self.fixed[code]} fixed)" for code, n in sorted(self.faulty.items())
        ]
        return (
            f"caught {self.caught.total()} of {self.faulty.total()}, "
            f"false alarms {len(self.false_alarms)} of {self.safe}, "
            f"fixes that do not mend {len(self.bad_fixes)} of {self.fixed.total()}, left out {self.broken}\n"
            + ", ".join(rules)
        )


def score(programs):
    result = Score()
    sources = [program.source for program in programs]
    for program, (codes, _), (_, fixed) in zip(
        programs, check(sources), check(sources, "--fix", "--unsafe-fixes"), strict=True
    ):
        expected = run(program.twin)
        if expected.error or not expected.values.isfinite().all():
            result.broken += 1
            continue
        differences = run(program.source).differences(expected) if program.code else []
        if not differences:
            result.safe += 1
            if codes:
                result.false_alarms.append((f"false alarm {sorted(codes)}", program.source))
            continue
        result.faulty[program.code] += 1
        if program.code in codes:
            result.caught[program.code] += 1
        else:
            result.misses.append((f"missed {program.code} ({differences}), got {sorted(codes)}", program.source))
        if fixed != program.source:
            result.fixed[program.code] += 1
            if left := run(fixed).differences(expected):
                result.bad_fixes.append((f"after the fix of {sorted(codes)}: {left}", fixed))
    return result
