import subprocess
import sys

import pytest
import torch

pytestmark = pytest.mark.slow


@pytest.fixture
def table(request):
    return (request.config.rootpath / "analyzers/torch/op_table.txt").read_text().splitlines()


def test_the_table_agrees_with_the_installed_torch(table, request):
    if table[1] != f"torch {torch.__version__.split('+')[0]}":
        pytest.skip(f"the table was measured on {table[1]}, and torch {torch.__version__} is installed")
    folder = request.config.rootpath / "runtime-check"
    measured = subprocess.run(
        [sys.executable, "-m", "op_table"], cwd=folder, capture_output=True, text=True, check=True
    )
    assert measured.stdout.splitlines() == table


def test_the_table_covers_the_public_api(table):
    def names(keyword):
        return [name for line in table if line.startswith(keyword + " ") for name in line.split()[1:]]

    measured, unmeasured = names("op") + names("layer"), names("unmeasured")
    assert len(unmeasured) < 0.05 * len(measured)
    assert not [name for name in unmeasured if name.startswith("torch.nn.") and "native_" not in name]
