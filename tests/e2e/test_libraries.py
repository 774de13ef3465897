"""Holds torchvet to the pairs in tests/libraries, and runs those that need only torch and NumPy."""

import pytest
from library_pairs import OPTIONAL, PROGRAMS, run, verdicts


def name_of(program):
    return program.name


@pytest.fixture(scope="module")
def found(findings, tmp_path_factory):
    return verdicts(findings, tmp_path_factory.mktemp("pairs"), PROGRAMS)


@pytest.mark.parametrize("program", PROGRAMS, ids=name_of)
def test_torchvet_finds_what_is_marked(program, found):
    assert sorted(found[program.name]) == program.findings


@pytest.mark.parametrize("program", [p for p in PROGRAMS if p.library not in OPTIONAL], ids=name_of)
def test_torch_does_what_is_marked(program, tmp_path):
    assert run(program, tmp_path) == program.outcome


CUSTOM_OP = """
import torch
@torch.library.custom_op("demo::double", mutates_args=("x",))
def double(x: torch.Tensor) -> None:
    kernels.double(x)
"""


@pytest.mark.parametrize(("op", "rows"), [("double", [5]), ("triple", [])])
def test_an_op_is_found_in_a_file_that_is_imported_for_its_sake(findings, project, op, rows):
    user = "import torch, ops\nw, scale = torch.ones(3, requires_grad=True), torch.ones(3)\ny = w * scale\n\n"
    user += f"torch.ops.demo.{op}(scale)\ny.sum().backward()\n"
    folder = project({"pyproject.toml": "", "ops.py": CUSTOM_OP, "user.py": user})
    assert [finding["location"]["row"] for finding in findings(folder)] == rows
