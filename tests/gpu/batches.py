"""Runs many programs in one process, since starting torch and CUDA takes longer than they do."""

import dataclasses
import json
import sys
from pathlib import Path

from .commands import LIMIT, describe, observe, python
from .runner.report import clipped

DIED = "it hung, or ended the process"


@dataclasses.dataclass
class Outcome:
    """move.py gives the first five."""

    name: str
    error: str
    trace: str
    devices: dict
    gpu_allocations: int
    found: list = dataclasses.field(default_factory=list)
    warnings: list = dataclasses.field(default_factory=list)
    """The observer's, for the whole process in which it ran."""

    def show(self, heading):
        print(f"{heading}:", self.trace or "it ran to its end", *map(describe, self.found), *self.warnings, sep="\n")


def run_batch(folder, programs, *flags, verify_flags=None):
    """The outcome of each program, by its name. One that ends the process does not take the later ones with it."""
    folder.mkdir(exist_ok=True)
    for name, text in programs.items():
        (folder / name).write_text(text)
    results, outcomes = folder / "results", {}
    while waiting := [name for name in programs if name not in outcomes]:
        results.write_text("")
        arguments = ["-m", "gpu.move", f"--limit={LIMIT / 2}", *flags, results, *waiting]
        if verify_flags is None:
            process = python(folder, *arguments)
        else:
            process = observe(folder, *verify_flags, "--", sys.executable, *arguments)
        ended = [Outcome(**json.loads(line)) for line in results.read_text().splitlines()]
        if len(ended) < len(waiting):
            trace = clipped(process.stderr, 8000)
            ended.append(Outcome(waiting[len(ended)], DIED, trace, {}, 0))
        for outcome in ended:
            outcome.found = [f for f in getattr(process, "found", ()) if Path(f["filename"]).name == outcome.name]
            outcome.warnings = getattr(process, "warnings", [])
            outcomes[outcome.name] = outcome
    return outcomes


def assert_no_warning(outcomes):
    """A warning names no program, so it fails a test of its own, and each program keeps its result."""
    warnings = {warning for outcome in outcomes.values() for warning in outcome.warnings}
    assert not warnings, "\n".join(sorted(warnings))
