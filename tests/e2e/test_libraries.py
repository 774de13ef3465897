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


@pytest.mark.parametrize(("last", "rows"), [("nn.Sigmoid()", [5]), ("nn.Identity()", [])])
def test_data_parallel_calls_the_module(findings, project, last, rows):
    """It is no pair, since it refuses to run without a GPU."""
    source = f"import torch\nfrom torch import nn\nnet = nn.Sequential(nn.Linear(3, 3), {last})\n"
    source += "y = nn.parallel.data_parallel(net, torch.ones(2, 3), [0, 1])\ny += 1\ny.sum().backward()\n"
    assert [finding["location"]["row"] for finding in findings(project({"user.py": source}))] == rows


WRITING_TRAINER = """
class Trainer:
    def __init__(self, model):
        self.model = model
    def train(self):
        self.model.weight.mul_(2)
"""


@pytest.mark.parametrize(("place", "codes"), [("", ["TV102"]), (".venv/lib/python3.11/site-packages/", [])])
def test_the_trainer_is_read_only_where_transformers_is_the_project(findings, project, place, codes):
    files = {
        "pyproject.toml": "",
        f"{place}transformers/__init__.py": "from .trainer import Trainer",
        f"{place}transformers/trainer.py": WRITING_TRAINER,
        "user.py": "import torch, transformers\ntransformers.Trainer(torch.nn.Linear(3, 3)).train()\n",
    }
    assert [finding["code"] for finding in findings(project(files))] == codes
