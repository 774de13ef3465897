"""The five public bug reports that torchvet answers, as its own cases.

On a GPU each must fail as its reporter saw, `verify` must confirm the marked line, and the mended twin must be clean.
"""

import json
import re
import sys

import pytest
from verifying import OBSERVED, confirmed, marked

from . import cases
from .commands import verify
from .rehearsal import DEVICE, only_a_gpu_shows

OVERWRITTEN = "modified by an inplace operation"
# What each program prints or raises.
SYMPTOMS = {
    "alignment_backward_edits_saved_table.bad.py": OVERWRITTEN,
    "alignment_backward_edits_saved_table.ok.py": "gradcheck: True",
    "message_passing_slices_into_linear.bad.py": OVERWRITTEN,
    "message_passing_slices_into_linear.ok.py": "parameters with a gradient",
    "message_passing_cat_stacked_layers.bad.py": OVERWRITTEN,
    "message_passing_cat_stacked_layers.ok.py": "parameters with a gradient",
    "function_keeps_output_in_state_dict.bad.py": "alive: 5",
    "function_keeps_output_in_state_dict.ok.py": "alive: 0",
    "functions_share_dict_popped_in_backward.ok.py": "alive: 0",
}


def verify_moved(folder, name, text):
    """The process, with what the program has raised as `error`."""
    (folder / name).write_text(text)
    results = folder / "results"
    result = verify(folder, "--", sys.executable, "-m", "gpu.move", f"--device={DEVICE}", results, name)
    outcome = json.loads(results.read_text())
    print(outcome["trace"])
    assert (outcome["gpu_allocations"] > 0) == (DEVICE == "cuda")
    result.error = outcome["error"]
    return result


def assert_only_marks_are_confirmed(result, text):
    expected = {(row, code) for row, code in marked(text) if code in OBSERVED}
    assert confirmed(result.found) <= expected
    assert bool(confirmed(result.found)) == bool(expected)
    assert {(finding["location"]["row"], finding["code"]) for finding in result.found} == marked(text)


@pytest.mark.parametrize("name", cases.MASK_REPORT_CPP)
def test_a_mask_in_a_cpp_capture(tmp_path, request, name):
    cases.judge_cpp_capture(tmp_path, name, request)


@pytest.mark.long
@pytest.mark.parametrize("name", cases.twins("causal_conv_masks_weight_data"))
def test_assigning_data_under_max_autotune(tmp_path, observer, name):
    text, count = re.subn('backend="aot_eager"', 'mode="max-autotune"', cases.text_of(name))
    # The first call warms a CUDA graph up, the second records it, and the third replays it.
    text, more = re.subn(r"= compiled\(batch\)", "= [compiled(batch).clone() for _ in range(3)][-1]", text)
    # Without `default_device`, as a mode changes what the compiler traces.
    text, moves = re.subn(r"(PixelModel\(depth=2\)|torch\.rand\(.*\))", rf'\1.to("{DEVICE}")', text)
    assert (count, more, moves) == (1, 1, 2)
    (tmp_path / name).write_text(text)
    result = verify(tmp_path, "--", sys.executable, name)
    assert_only_marks_are_confirmed(result, text)
    if ".ok." in name:
        assert result.returncode == 0
    else:
        only_a_gpu_shows("that the compiled model loses its CUDA graphs")
        assert "CUDA graphs" in result.found[0]["evidence"]


@pytest.mark.parametrize("name", cases.MASK_REPORT)
def test_a_mask_in_a_capture(tmp_path, observer, name):
    cases.judge_python_capture(tmp_path, name)


@pytest.mark.parametrize("name", SYMPTOMS)
def test_a_fault_of_autograd(tmp_path, observer, name):
    text = cases.text_of(name)
    result = verify_moved(tmp_path, name, text)
    assert SYMPTOMS[name] in (result.error or result.stdout)
    assert_only_marks_are_confirmed(result, text)
