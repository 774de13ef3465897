"""The programs of tests/cases by what they need, and how one that captures is judged."""

import re
import sys

import pytest
from verifying import TESTS, confirmed, marked

from . import libtorch
from .commands import python, run, verify
from .rehearsal import IS_REHEARSAL, only_a_gpu_shows, write_program

FOLDER = TESTS / "cases"
CAPTURING = [path.name for path in sorted(FOLDER.glob("*.py")) if '"cuda"' in path.read_text()]
ON_CPU = [path.name for path in sorted(FOLDER.glob("*.py")) if path.name not in CAPTURING]
CPP = [path.name for path in sorted(FOLDER.glob("*.cpp"))]


def text_of(name):
    return (FOLDER / name).read_text()


def twins(stem, suffix=".py"):
    return [f"{stem}.bad{suffix}", f"{stem}.ok{suffix}"]


# The part "reports" runs these, and the other parts leave them out.
MASK_REPORT = twins("capture_bool_mask_assignment")
MASK_REPORT_CPP = twins("capture_bool_mask_index_list_cpp", ".cpp")
# Without a GPU there is no such copy for the observer to see.
COPYING_TO_THE_GPU = ["causal_bias_built_on_host_then_moved.bad.py", "placeholder_id_tensor_built_in_forward.bad.py"]


def breaks_capture(text):
    return any(code in ("TV401", "TV402") for _, code in marked(text))


def assert_capture_failed(result):
    assert result.returncode != 0
    assert re.search(r"(Error|what\(\)):.*captur", result.stderr), "it failed, but not for its capture"


def assert_confirms_a_mark(result, text):
    """A failed capture hides the faults behind the first, and no run can show TV404."""
    expected = {(row, code) for row, code in marked(text) if code != "TV404"}
    assert confirmed(result.found) <= expected
    assert bool(confirmed(result.found)) == bool(expected)
    assert result.returncode == (1 if expected else 0)


def judge_python_capture(folder, name):
    """By itself, so that PyTorch alone judges the marks, and then under `verify`."""
    text = text_of(name)
    path = write_program(folder / name, text, breaks_capture(text))
    plain, observed = python(folder, path), verify(folder, "--", sys.executable, path)
    if breaks_capture(text):
        assert_capture_failed(plain)
    else:
        assert plain.returncode == 0
    if name in COPYING_TO_THE_GPU:
        only_a_gpu_shows("a copy to the GPU")
    assert_confirms_a_mark(observed, text)
    if breaks_capture(text):
        only_a_gpu_shows("that the capture fails")


def judge_cpp_capture(folder, name, request):
    if not libtorch.CUDA_FLAGS:
        pytest.skip(libtorch.NO_TOOLKIT)
    text = text_of(name)
    (folder / name).write_text(text)
    # Binding at load time makes a symbol that is missing show without a GPU too.
    flags = ["-g1", "-Wl,-z,now", *libtorch.CUDA_FLAGS, *libtorch.cuda_libraries()]
    assert run(folder, *libtorch.command(folder / name, "case", *flags)).returncode == 0
    # Only now, so that the two are compiled side by side.
    request.getfixturevalue("observer")
    plain, observed = run(folder, "./case"), verify(folder, "--", "./case")
    if IS_REHEARSAL:
        for result in (plain, observed):
            assert re.search(r"what\(\):.*(CUDA|NVIDIA)", result.stderr), "it did not get as far as asking for a GPU"
    only_a_gpu_shows("what a C++ capture does")
    if breaks_capture(text):
        assert_capture_failed(plain)
    else:
        assert plain.returncode == 0
    assert_confirms_a_mark(observed, text)
