"""Models that are built by a config, and packages that are installed as editable."""

import pytest
from test_command import places

BLOCK = """from torch import nn
class Block(nn.Module):
    def __init__(self, activation="none", residual=False):
        super().__init__()
        self.act = {"none": nn.Identity, "relu": nn.ReLU}[activation]()
        self.residual = residual
    def forward(self, x):
        y = self.act(x * 2)
        if self.residual:
            y += x
        return y
"""
CONFIG = "model:\n  _target_: block.Block\n  activation: relu\n  residual: true\n"
FOUND = [("block.py", 10, "TV101")]


@pytest.mark.parametrize(
    "saved",
    [CONFIG.encode(), CONFIG.replace("\n", "\r\n").encode("utf-8-sig"), CONFIG.encode("utf-16"), CONFIG[:-1].encode()],
)
def test_a_config_counts_however_it_was_saved_and_the_file_is_named(findings, project, saved):
    root = project({"pyproject.toml": "", "block.py": BLOCK, "conf/model.yaml": saved})
    assert places(findings(root)) == FOUND
    assert places(findings(root / "block.py")) == FOUND


def test_a_changed_config_changes_the_cached_answer(findings, project):
    root = project({"block.py": BLOCK, "model.yaml": CONFIG})
    assert places(findings(root)) == FOUND
    project({"model.yaml": CONFIG.replace("true", "false")})
    assert findings(root) == []


def test_a_config_is_never_reported_on_or_changed(torchvet, project):
    others = {"deep.yaml": "[" * 100_000, "binary.yml": b"\xff\x00\xfe", "config.json": "{", "leaf.yaml": "a: &a [*a]"}
    root = project({"block.py": BLOCK, "model.yaml": CONFIG} | others)
    result = torchvet("check", "--fix", "--unsafe-fixes", ".", "model.yaml", cwd=root)
    assert result.returncode == 0, result.stdout
    assert "y = y + x" in (root / "block.py").read_text()
    assert (root / "model.yaml").read_text() == CONFIG


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("layers.pth", "# comment\n{}\n"),
        ("__editable___layers_finder.py", "MAPPING: dict = {{'layers': '{}/layers'}}\n"),
    ],
)
def test_an_editable_install_is_followed(findings, project, tmp_path, name, text):
    project(
        {
            "library/layers/__init__.py": "import torch\ndef squash(x):\n    return torch.sigmoid(x)\n",
            "app/pyproject.toml": "",
            "app/train.py": "import torch, layers\ny = layers.squash(torch.ones(3, requires_grad=True))\n"
            "y += 1\ny.sum().backward()\n",
        }
    )
    assert findings(tmp_path / "app") == []
    project({f"app/.venv/lib/python3.12/site-packages/{name}": text.format(tmp_path / "library")})
    assert places(findings(tmp_path / "app")) == [("train.py", 3, "TV101")]
