"""Runs one build of torchvet, and compares what two builds found."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from .repositories import Failure


@dataclass(frozen=True, order=True)
class Finding:
    path: str
    cell: int  # 0 outside a notebook
    row: int
    column: int
    code: str
    severity: str
    message: str

    @property
    def identity(self) -> tuple[str, int, int, int, str]:
        """What makes it the same finding in another build, whatever its wording."""
        return self.path, self.cell, self.row, self.column, self.code

    @property
    def place(self) -> str:
        cell = f":cell {self.cell}" if self.cell else ""
        return f"{self.path}{cell}:{self.row}:{self.column}"


@dataclass(frozen=True)
class Change:
    kind: str  # gained, lost or changed
    finding: Finding
    severity: str  # as in "error" or "error -> note"


def check(executable: str, tree: Path, seconds: float) -> list[Finding]:
    # With the notes, an error that became one shows as changed, and not as lost.
    command = [executable, "check", "--isolated", "--no-cache", "--show-notes", "--output-format", "json", str(tree)]
    try:
        run = subprocess.run(
            command, cwd=tree, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{executable} took more than {seconds:g} s") from None
    except OSError as error:
        raise Failure(f"{executable} could not be run: {error.strerror}") from None
    said = run.stderr.decode(errors="replace").strip()[-1000:]
    if run.returncode < 0:
        raise Failure(f"{executable} crashed ({signal.strsignal(-run.returncode)}). {said}")
    if run.returncode > 1:
        raise Failure(f"{executable} exited with {run.returncode}. {said}")
    try:
        return parse(run.stdout, tree)
    except (ValueError, KeyError, TypeError):
        raise Failure(f"{executable} printed no list of findings. {said}") from None


def parse(report: bytes, tree: Path) -> list[Finding]:
    return [
        Finding(
            path=os.path.relpath(item["filename"], tree),
            cell=item["cell"] or 0,
            row=item["location"]["row"],
            column=item["location"]["column"],
            code=item["code"],
            severity=item["severity"],
            message=item["message"],
        )
        for item in json.loads(report)
    ]


def compare(before: list[Finding], after: list[Finding]) -> list[Change]:
    """The changes, in order of place. One rule may fire more than once at a place, so findings are paired off."""
    sides: dict[tuple[str, int, int, int, str], tuple[list[Finding], list[Finding]]] = {}
    for finding in before:
        sides.setdefault(finding.identity, ([], []))[0].append(finding)
    for finding in after:
        old, new = sides.setdefault(finding.identity, ([], []))
        if same := [earlier for earlier in old if earlier.severity == finding.severity]:
            old.remove(same[0])
        else:
            new.append(finding)
    changes = []
    for identity in sorted(sides):
        for was, now in zip_longest(*sides[identity]):
            if was and now:
                changes.append(Change("changed", now, f"{was.severity} -> {now.severity}"))
            elif now:
                changes.append(Change("gained", now, now.severity))
            elif was:
                changes.append(Change("lost", was, was.severity))
    return changes
