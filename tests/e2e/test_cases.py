"""Real PyTorch judges the CPU programs in tests/cases. The C++ tests pin what torchvet finds in them."""

import gc
import re
import runpy
from pathlib import Path

import pytest
import torch
from differential.judge import label_of_error

CASES = sorted(Path(__file__).parents[1].glob("cases/*.py"))
RAISING = re.compile(r"# expect: (TV10[12346])")


def needs_gpu(path):
    return bool(re.search(r"CUDAGraph|make_graphed_callables|reduce-overhead", path.read_text()))


@pytest.mark.parametrize(
    "path",
    [p for p in CASES if not needs_gpu(p) and (".ok." in p.name or RAISING.search(p.read_text()))],
    ids=lambda p: p.name,
)
def test_a_case_raises_what_it_expects_or_runs(path):
    expected = set(RAISING.findall(path.read_text())) or {None}
    raised = None
    try:
        with torch.enable_grad():
            runpy.run_path(str(path), run_name="__main__")
    except RuntimeError as error:
        raised = "TV106" if "a second time" in str(error) else label_of_error(error) or str(error)
    finally:
        gc.enable()
    assert raised in expected
