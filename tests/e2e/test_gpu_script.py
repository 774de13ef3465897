"""`scripts/test-gpu` and its report, on a machine that has no GPU or hides it."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
from gpu.batches import assert_no_warning, run_batch
from gpu.commands import Clock
from gpu.runner import journal, machine
from gpu.runner.parts import PARTS
from gpu.runner.report import Report
from verifying import TESTS, confirmed, marked, program

pytestmark = pytest.mark.slow

SCRIPT = TESTS.parent / "scripts/test-gpu"
# In the place of torchvet, it never ends a `verify`.
HANGING = """#!/bin/sh
[ "$1" = --version ] && exec echo torchvet 0.0
echo about to hang
echo $$ >"$0.pid"
exec sleep 600
"""


def start(folder, *arguments, **variables):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TORCHVET_TEST_PYTHON": sys.executable} | variables
    return subprocess.Popen([SCRIPT, "--report=report.md", "--jobs=1", *arguments], cwd=folder, env=environment)


def finish(folder, process):
    return process.wait(timeout=900), (folder / "report.md").read_text()


def start_hanging(project, *arguments):
    folder = project({"torchvet": HANGING})
    (folder / "torchvet").chmod(0o755)
    return folder, start(folder, "--rehearse", "trial", *arguments, TORCHVET=str(folder / "torchvet"))


def test_all_that_is_missing_is_named(tmp_path):
    status, report = finish(tmp_path, start(tmp_path, TORCHVET="no-torchvet", CXX="no-compiler"))
    assert status == 2
    for words in ("**NOT RUN", "There is no GPU", "`no-torchvet` does not run", "There is no C++ compiler"):
        assert words in report


def test_a_rehearsal_has_backward_on_a_devices_thread_and_is_no_pass(tmp_path):
    status, report = finish(tmp_path, start(tmp_path, "--rehearse", "thread", "--jobs=2"))
    assert status == 3, report
    assert re.search(r"\*\*REHEARSAL, nothing ran on a GPU: \d\d rehearsed\.\*\*", report)
    assert "passed" not in report.lower()
    for fact in ("GPU", "driver", "CUDA of torch", "torch", "Python", "compiler", "torchvet"):
        assert f"\n| {fact} | " in report


def test_a_rehearsal_compares_the_marks_of_a_capture_that_fails(tmp_path):
    status, report = finish(tmp_path, start(tmp_path, "--rehearse", "captures", "-k", "formats_tensor and bad"))
    assert status == 3, report
    assert "Only a GPU shows that the capture fails" in report


def test_a_warning_of_the_observer_leaves_the_results_of_its_batch(tmp_path, monkeypatch):
    programs = {
        "warns.py": "from torchvet_agent.records import record\nrecord('trouble', message='planted')\n",
        "faulty.py": program("torch.ones(2, requires_grad=True).add_(1)  # expect: TV102\n"),
    }
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    Clock.start(900)
    outcomes = run_batch(tmp_path, programs, verify_flags=["--no-static"])
    assert confirmed(outcomes["faulty.py"].found) == marked(programs["faulty.py"])
    with pytest.raises(AssertionError, match="planted"):
        assert_no_warning(outcomes)


@pytest.mark.parametrize("newest", ["dev", "release"])
def test_the_newest_build_is_tested(project, monkeypatch, newest):
    folder = project({f"build/{name}/bin/torchvet": HANGING for name in ("dev", "release")})
    for path in folder.glob("build/*/bin/torchvet"):
        path.chmod(0o755)
        os.utime(path, (0, 2 if path.parents[1].name == newest else 1))
    monkeypatch.delenv("TORCHVET")
    monkeypatch.setattr(machine, "ROOT", folder)
    found = machine.Machine()
    machine.find_torchvet(found)
    assert found.torchvet == folder / f"build/{newest}/bin/torchvet"


def test_a_test_that_hangs_fails_with_its_output(project):
    status, report = finish(*start_hanging(project, "--test-limit=1", "-k", "a_model"))
    assert status == 1
    assert re.search(r"## Failed\n.*a_model.*time limit.*about to hang", report, re.DOTALL)


@pytest.mark.parametrize("why", ["interrupted", "time limit"])
def test_a_run_that_ends_early_leaves_its_report_and_no_process(project, why):
    folder, process = start_hanging(project, *(["--time-limit=1"] if why == "time limit" else []))
    pid = folder / "torchvet.pid"
    if why == "interrupted":
        while process.poll() is None and not (pid.exists() and pid.read_text()):
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
    status, report = finish(folder, process)
    assert status == 1
    assert re.search(rf"The run did not finish: .*{why}", report)
    if why == "interrupted":
        assert re.search(r"## Cut short\n\n- trial: .*## Not run\n\n- trial: ", report, re.DOTALL)
        state = subprocess.run(["cat", f"/proc/{int(pid.read_text())}/stat"], capture_output=True, text=True).stdout
        assert "(sleep) S" not in state


def test_the_report_replaces_no_other_file(project):
    folder = project({"report.md": "notes\n"})
    assert finish(folder, start(folder)) == (2, "notes\n")


@pytest.mark.parametrize(
    ("outcome", "status", "headline"),
    [
        ("passed", 0, "PASSED: 2 passed."),
        ("skipped", 3, "INCOMPLETE: 1 passed, 1 skipped."),
        ("not run", 1, "INCOMPLETE: 1 passed, 1 not run."),
        ("failed", 1, "FAILED: 1 passed, 1 failed."),
    ],
)
def test_a_run_on_a_gpu_passes_only_if_every_test_does(tmp_path, outcome, status, headline):
    report = Report(tmp_path / "report.md", False, [])
    report.ended_early = ""
    report.update([journal.Test("table", "first", "passed"), journal.Test("table", "second", outcome, 0, "the reason")])
    assert (report.exit_status(), report.headline()) == (status, headline)
    assert ("the reason" in report.path.read_text()) == (outcome in ("skipped", "failed"))


def test_every_file_of_tests_is_a_part_and_loads_without_torch():
    assert sorted(path.stem.removeprefix("test_") for path in TESTS.glob("gpu/test_*.py")) == sorted(PARTS)
    collect = "import pytest, sys; sys.modules['torch._C'] = None; sys.exit(pytest.main(['--co', '-qq', 'tests/gpu']))"
    subprocess.run([sys.executable, "-c", collect], cwd=TESTS.parent, check=True)
