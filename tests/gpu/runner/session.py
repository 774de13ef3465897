"""Runs pytest within the time limit, keeps the report up to date, and leaves no process behind."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time

from . import journal
from .machine import ROOT


def command(options, work):
    return [
        *(sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-p", journal.__name__, "-p", "no:cacheprovider"),
        *("--numprocesses", str(options.jobs), "--dist", "loadgroup", "--tb=short", "--color=no"),
        *(f"--basetemp={work / 'tests'}", *(["-k", options.keywords] if options.keywords else [])),
        *(f"tests/gpu/test_{part}.py" for part in options.parts),
    ]


def environment(options, machine, work):
    defaults = {
        "TORCHVET_CACHE_DIR": str(ROOT / "build/cache"),
        # Each core already has a test, so no process may take them all.
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": str(min(4, options.jobs)),
    }
    if not machine.torch_has_bytecode:
        # Each of some 200 processes would compile torch's Python files again.
        defaults["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")
    settings = {
        "TORCHVET": str(machine.torchvet),
        "TORCHVET_REHEARSAL": "1" if options.rehearse else "",
        "TORCHVET_TEST_LIMIT": str(options.test_limit),
        journal.VARIABLE: str(work / "journal"),
        # The machine's other plugins may be slow to load, or clash.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(work),
        "TORCHINDUCTOR_CACHE_DIR": str(work / "inductor"),
    }
    # This may itself be run by a worker of xdist.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST_")}
    return defaults | inherited | settings | ({"CUDA_VISIBLE_DEVICES": ""} if options.rehearse else {})


def kill_session(leader):
    """Each command of a test has a process group of its own, within the session that pytest leads."""
    # Twice, for a process that was being started the first time.
    for _ in range(2):
        for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(process) == leader.pid:
                    os.kill(process, signal.SIGKILL)
    leader.wait()


def run(options, machine, work, report):
    """Returns why the run ended early, if it did."""
    # Failed captures abort, and the core of a process that uses CUDA takes gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    log = work / "pytest.log"
    with log.open("w") as output:
        pytest = subprocess.Popen(
            command(options, work),
            cwd=ROOT,
            env=environment(options, machine, work),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while pytest.poll() is None:
            if report.seconds() > options.time_limit:
                return f"it reached its time limit of {options.time_limit} s"
            time.sleep(0.5)
            report.update(journal.read(work / "journal"))
    finally:
        kill_session(pytest)
        report.update(journal.read(work / "journal"))
    if pytest.returncode == (1 if report.having("failed") else 0) and report.tests:
        return ""
    report.log = log.read_text(errors="replace")
    return "no test matches" if pytest.returncode == 5 else f"pytest exited with {pytest.returncode}"
