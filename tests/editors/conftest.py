"""These tests need what `scripts/test-editors` installs."""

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
def environment(tmp_path):
    """A home of its own, and torchvet on PATH."""
    return {"HOME": str(tmp_path), "PATH": f"{BUILD / 'dev/bin'}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
