"""Each file is checked beside a sound one, in 2 GB of address space. tests/bench/limits.py times them."""

import json
import os
import subprocess

import pytest
from hard_inputs import FAULT, checked, refused

REFUSED = refused()
CHECKED = checked()


@pytest.fixture
def check_beside_a_fault(project):
    def check(files):
        root = project(files | {"zz.py": FAULT})
        command = ["bash", "-c", 'ulimit -v 2000000 && exec "$@"', "-", os.environ["TORCHVET"], "check", root]
        result = subprocess.run(
            [*command, "--no-cache", "--output-format=json"],
            env=os.environ | {"TORCHVET_THREADS": "64"},
            capture_output=True,
            timeout=120,
            check=False,
        )
        assert (result.returncode, result.stderr) == (1, b"")
        *found, last = json.loads(result.stdout)
        assert (os.path.basename(last["filename"]), last["code"]) == ("zz.py", "TV101")
        return found

    return check


def test_many_threads_fit_too(check_beside_a_fault):
    assert len(check_beside_a_fault({f"{number}.py": CHECKED["doubling_writes.py"] for number in range(64)})) == 64


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit_a_file_gets_its_cause(check_beside_a_fault, name):
    source, words = REFUSED[name]
    (finding,) = check_beside_a_fault({name: source})
    assert finding["code"] == "TV001"
    assert words in finding["message"]


@pytest.mark.parametrize("name", CHECKED)
def test_code_that_would_run_for_ever_is_still_checked(check_beside_a_fault, name):
    source = CHECKED[name]
    (finding,) = check_beside_a_fault({name: source})
    assert (finding["code"], source.splitlines()[finding["location"]["row"] - 1]) == ("TV101", "    y += 1")
