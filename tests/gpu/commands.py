"""Runs a test's commands within its time limit, and prints what they did, which the report shows if the test fails.

All that uses torch runs in such a command. pytest's workers never import it, so no failed capture can harm them.
"""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from .runner.report import clipped

LIMIT = int(os.environ.get("TORCHVET_TEST_LIMIT", "150"))
LONGEST_OUTPUT = 8000


class Clock:
    deadline = 0.0
    seconds = 0

    @classmethod
    def start(cls, seconds):
        cls.deadline, cls.seconds = time.monotonic() + seconds, seconds


def signal_group(process, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def ends_in_time(process):
    try:
        process.wait(max(0, Clock.deadline - time.monotonic()))
        return True
    except subprocess.TimeoutExpired:
        # On this signal Python prints where each of its threads is.
        signal_group(process, signal.SIGABRT)
        time.sleep(1)
        return False
    finally:
        signal_group(process, signal.SIGKILL)
        process.wait()


def run(folder, *command):
    command = list(map(str, command))
    # Files, since a process that is stuck in the driver would keep a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, preexec_fn=os.setpgrp
        )
        is_in_time = ends_in_time(process)
        texts = []
        for file in (stdout, stderr):
            file.seek(0)
            texts.append(file.read().decode(errors="replace"))
    print(f"$ {clipped(shlex.join(command), 1000)}")
    print(*(clipped(text, LONGEST_OUTPUT) for text in texts), f"[exit status {process.returncode}]", sep="")
    if not is_in_time:
        pytest.fail(f"it reached its time limit of {Clock.seconds} s", pytrace=False)
    return subprocess.CompletedProcess(command, process.returncode, *texts)


def python(folder, *arguments):
    return run(folder, sys.executable, *arguments)


def describe(finding):
    related = "".join(f"\n    line {place['location']['row']}: {place['message']}" for place in finding["related"])
    where = f"{Path(finding['filename']).name}:{finding['location']['row']}"
    return f"{where}: {finding['code']} {finding['message']} [{finding['verdict']}: {finding['evidence']}]{related}"


def observe(folder, *arguments):
    """The finished `verify`, with its findings as `found`, and the observer's own failures as `warnings`."""
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    result = run(folder, os.environ["TORCHVET"], "verify", "--output-format", "json", "-o", report, *arguments)
    assert report.exists() and report.read_text(), "verify wrote no report"
    result.found = json.loads(report.read_text())
    print(*map(describe, result.found), sep="\n")
    result.warnings = [line for line in result.stderr.splitlines() if "may have been missed" in line]
    return result


def verify(folder, *arguments):
    """`observe`, for a run that only one test rests on. A warning fails that test."""
    result = observe(folder, *arguments)
    assert not result.warnings
    return result
