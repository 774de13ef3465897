"""Holds the capture table against the installed torch and what torchvet reports. tests/gpu holds it against a GPU."""

import functools
import re
from pathlib import Path

import capture_table
import pytest
import torch

ROWS = capture_table.read_rows()
CODES = {"shape": {"TV401 error"}, "sync": {"TV402 error"}, "old": {"TV402 warning"}, "legal": set()}
REQUIRED = {"row", "verdict", "source", "example"}
OPTIONAL = {"ops", "unless", "why"}
LOOKED_UP_BY_ID = {
    "element-write-number",
    "host-index",
    "index-write-number",
    "list-index",
    "mask-accumulate",
    "mask-read",
    "mask-write",
    "number",
    "optimizer-step",
    "optimizer-tensor-rate",
    "pinned-allocation",
    "scalar-index",
    "scaler-step",
    "stream-wait",
    "tensor-from-data",
    "text",
    "to-device",
    "to-host",
    "truth",
    "validation",
}


def for_each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row["row"])


def test_no_id_op_or_field_is_repeated():
    ids = [row["row"] for row in ROWS]
    ops = [op for row in ROWS for op in row.get("ops", "").split()]
    fields = [[field for field, _ in block] for block in capture_table.read_blocks()]
    for names in (ids, ops, *fields):
        assert sorted(names) == sorted(set(names))


def test_the_rows_that_the_analyzer_looks_up_exist_without_ops():
    assert not LOOKED_UP_BY_ID - {row["row"] for row in ROWS if "ops" not in row}


@for_each(ROWS)
def test_a_row_is_well_formed(row):
    assert REQUIRED <= row.keys() <= REQUIRED | OPTIONAL
    assert all(value and value == value.strip() for value in row.values())
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", row["row"])
    assert row["verdict"] in CODES
    assert re.fullmatch(r"[\w/]+\.(py|h|cpp|cu|cuh): [\w.:]+", row["source"])
    compile(row["example"], "<example>", "exec")
    if row["verdict"] == "legal":
        assert not row.keys() & OPTIONAL
    else:
        assert re.fullmatch(r"[a-z].*[^.]", row["why"])
    assert "ops" in row or "unless" not in row
    for condition in row.get("unless", "").split():
        assert re.fullmatch(r"given:\w+(@\d+)?|(number|missing):\w+@\d+", condition)


@for_each([row for row in ROWS if "ops" in row])
def test_the_ops_of_a_row_exist(row):
    for op in row["ops"].split():
        first, *rest = op.split(".")
        assert callable(functools.reduce(getattr, rest, {"torch": torch, "Tensor": torch.Tensor}[first])), op


@for_each([row for row in ROWS if not capture_table.needs_cuda(row["example"])])
def test_an_example_runs_on_the_cpu(row, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = capture_table.prepare("cpu")
    # Twice, since the warm-up repeats it.
    for _ in range(2):
        exec(row["example"], names)


@pytest.fixture(scope="module")
def reported(findings, tmp_path_factory):
    """The TV4xx codes in each row's program, by the row's id."""
    folder = tmp_path_factory.mktemp("captures")
    start = capture_table.preparation("cuda") + "with torch.cuda.graph(torch.cuda.CUDAGraph()):\n"
    ids = {f"row_{row['row'].replace('-', '_')}.py": row["row"] for row in ROWS}
    for name, row in zip(ids, ROWS, strict=True):
        (folder / name).write_text(f"{start}    {row['example']}\n")

    codes = {row["row"]: set() for row in ROWS}
    for finding in findings(folder):
        assert finding["code"] != "TV001", finding
        if finding["code"].startswith("TV4"):
            codes[ids[Path(finding["filename"]).name]].add(f"{finding['code']} {finding['severity']}")
    return codes


@for_each(ROWS)
def test_torchvet_gives_the_verdict_of_a_row(row, reported):
    assert reported[row["row"]] == CODES[row["verdict"]], row["example"]
