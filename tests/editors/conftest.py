"""These tests need what `scripts/test-editors` installs."""

import json
import os
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
MODEL = """\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.relu = nn.ReLU()

    def forward(self, x):
        identity = x
        out = self.relu(self.linear(x))
        out += identity
        return out
"""


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture
def model(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/pyproject.toml").touch()
    path = tmp_path / "project/model.py"
    path.write_text(MODEL)
    return path


@pytest.fixture
def notebook(model):
    """Its last cell spoils what the first has saved."""
    sources = ["import torch\nx = torch.ones(2, requires_grad=True)\ny = x.exp()", "!ls\ny += 1\ny.sum().backward()"]
    cells = [{"cell_type": "code", "source": source, "metadata": {}, "outputs": []} for source in sources]
    path = model.with_suffix(".ipynb")
    metadata = {"language_info": {"name": "python"}}
    path.write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}))
    return path


@pytest.fixture
def environment(tmp_path):
    """A home of its own, and torchvet on PATH."""
    return {"HOME": str(tmp_path), "PATH": f"{BUILD / 'dev/bin'}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
