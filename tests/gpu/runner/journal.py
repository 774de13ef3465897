"""A pytest plugin that writes down each step of each test as it happens, and the reader of what it wrote."""

import dataclasses
import json
import os
import re

VARIABLE = "TORCHVET_TEST_JOURNAL"


@dataclasses.dataclass
class Test:
    part: str
    name: str
    outcome: str = "not run"
    """Or `cut short`, `passed`, `failed` or `skipped`."""
    seconds: float = 0
    details: str = ""


def write(**entry):
    # The workers' events all reach the controller.
    if "PYTEST_XDIST_WORKER" not in os.environ:
        with open(os.environ[VARIABLE], "a") as file:
            file.write(json.dumps(entry) + "\n")


def pytest_xdist_node_collection_finished(ids):
    write(collected=list(ids))


def pytest_collectreport(report):
    """xdist goes on with the other files."""
    if report.failed:
        write(test=f"{report.nodeid}::(loading the file)", outcome="failed", seconds=0, details=report.longreprtext)


def pytest_runtest_logstart(nodeid):
    write(test=nodeid, outcome="cut short", seconds=0, details="")


def pytest_runtest_logreport(report):
    if report.passed:
        outcome, details = "passed" if report.when == "call" else None, ""
    elif report.skipped:
        outcome, details = "skipped", report.longrepr[2].removeprefix("Skipped: ")
    else:
        outcome, details = "failed", f"{report.longreprtext}\n\n{report.capstdout}{report.capstderr}"
    write(test=report.nodeid, outcome=outcome, seconds=report.duration, details=details)


def named(nodeid):
    """xdist ends the id of a test in a group with `@GROUP`."""
    return Test(*re.fullmatch(r".*?test_(\w+)\.py::(.*?)(?:@\w+)?", nodeid).groups())


def read(path):
    tests = {}
    # The last line is empty, or is being written.
    for entry in map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else ()):
        if "collected" in entry:
            tests |= {nodeid: named(nodeid) for nodeid in entry["collected"] if nodeid not in tests}
            continue
        test = tests.setdefault(entry["test"], named(entry["test"]))
        test.seconds += entry["seconds"]
        if entry["outcome"] and test.outcome != "failed":
            test.outcome, test.details = entry["outcome"], entry["details"]
    return list(tests.values())
