"""The settings that version 0.1.0 accepted, and the baseline that it wrote, still mean the same.

The files in tests/released/0.1.0 are as that version left them: never write them again with a later one.
"""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).resolve().parents[1] / "released/0.1.0"


@pytest.fixture
def folder(tmp_path):
    copy = shutil.copytree(RELEASED, tmp_path / "project")
    # Here their names keep them from the linters, and from a check of this repository.
    for path in list(copy.rglob("*.txt")):
        path.rename(path.with_suffix(""))
    return copy


def accepted(baseline):
    return sorted((entry["path"], entry["code"]) for entry in json.loads(baseline.read_text())["findings"])


def test_the_settings_give_the_findings_that_they_gave(folder, findings):
    found = sorted((str(Path(f["filename"]).relative_to(folder)), f["code"]) for f in findings(cwd=folder))
    assert found == accepted(folder / "baseline.json")
    assert len(findings("--isolated", cwd=folder)) > len(found)


def test_the_baseline_accepts_them_and_is_written_the_same(folder, torchvet, findings):
    assert findings("--baseline", "baseline.json", cwd=folder) == []
    assert torchvet("check", "--write-baseline", "baseline.json", cwd=folder).returncode == 0
    assert (folder / "baseline.json").read_text() == (RELEASED / "baseline.json").read_text()
