import pytest
from test_command import FAULTY, WARNING, places

LEAF = "import torch\nw = torch.ones(2, requires_grad=True)\nw += 1\n"
FILES = {"a.py": FAULTY, "old/b.py": WARNING}
A, B = ("a.py", 5, "TV101"), ("b.py", 5, "TV105")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", [A, B]),
        ('select = ["TV105"]', [B]),
        ('ignore = ["TV105"]', [A]),
        ('exclude = ["old"]', [A]),
        ('exclude = ["**/a.py"]', [B]),
        ('per-file-ignores = { "old/*.py" = ["TV1"], "a.py" = ["TV3"] }', [A]),
        ('inference-only = ["a.py"]', [B]),
    ],
)
@pytest.mark.parametrize(("name", "header"), [("pyproject.toml", "[tool.torchvet]\n"), ("torchvet.toml", "\ufeff\r\n")])
def test_each_setting(findings, project, name, header, setting, expected):
    root = project(FILES | {name: header + setting})
    assert places(findings(root)) == expected
    assert places(findings("--isolated", root)) == [A, B]


def test_the_nearest_settings_win_and_a_pyproject_without_our_table_is_passed_over(findings, project):
    root = project(FILES | {"torchvet.toml": 'ignore = ["ALL"]', "old/pyproject.toml": "[project]"})
    assert findings(root) == []
    project({"old/torchvet.toml": ""})
    assert places(findings(root)) == [B]


def test_the_command_line_overrides_the_settings(findings, project):
    root = project(FILES | {"torchvet.toml": 'select = ["TV105"]\nexclude = ["a.py"]'})
    assert places(findings("--select", "TV101", root / "a.py")) == [A]


def test_inference_only_keeps_what_fails_without_a_backward(findings, project):
    root = project({"a.py": LEAF, "torchvet.toml": 'inference-only = ["."]'})
    assert places(findings(root)) == [("a.py", 3, "TV102")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nselct = []", "torchvet.toml:2: unknown setting `selct`; did you mean `select`?"),
        ('\n\nexclude = "old"', "torchvet.toml:3: `exclude` must be a list of strings"),
        ('ignore = ["TV9"]', "unknown rule `TV9`"),
        ("select = [", "torchvet.toml:1: "),
        ('environment = "missing"', "torchvet.toml:1: `environment` must be a folder that exists"),
    ],
)
def test_bad_settings_exit_2(torchvet, project, text, message):
    result = torchvet("check", project(FILES | {"torchvet.toml": text}))
    assert result.returncode == 2
    assert message in result.stderr


BASE = "from torch import nn\nclass Base(nn.Module):\n    def embed(self, x): return x.tanh()\n"
DERIVED = """from base import Base
class Net(Base):
    def forward(self, x):
        y = self.embed(x)
        y += 1
        return y
"""


@pytest.mark.parametrize(
    ("setting", "variable"),
    [
        ('environment = "../env"', None),
        ('src = ["../env/lib/python3.12/site-packages"]', None),
        ("", "VIRTUAL_ENV"),
        ("", "CONDA_PREFIX"),
    ],
)
def test_a_base_class_is_found_in_the_environment(findings, project, setting, variable):
    root = project({"env/lib/python3.12/site-packages/base.py": BASE, "app/net.py": DERIVED})
    assert findings(root / "app") == []
    project({"app/torchvet.toml": setting})
    assert places(findings(root / "app", env={variable: str(root / "env")} if variable else {})) == [
        ("net.py", 5, "TV101")
    ]
