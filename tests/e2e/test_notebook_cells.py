"""What runs in a notebook, and in which namespace."""

import json

import pytest
from notebooks import FAULT, IMPORT, MAKE, ONE_FAULT, TRAIN, WRITE, notebook, place_of, prefixed, sources_in
from verifying import TESTS


def places(found):
    return [(one["code"], one["cell"], *one["location"].values()) for one in found]


@pytest.mark.parametrize("cells", ONE_FAULT.values(), ids=ONE_FAULT)
def test_the_fault_is_found_in_its_place_and_ignored_there(project, torchvet, findings, cells):
    folder = project({"n.ipynb": notebook(*cells, indent=1)})
    assert places(findings(cwd=folder)) == [("TV101", *place_of(WRITE, cells))]
    assert torchvet("check", "--add-ignore", cwd=folder).returncode == 0
    ignored = [cell.replace(WRITE, f"{WRITE}  # torchvet: ignore[TV101]") for cell in cells]
    assert (folder / "n.ipynb").read_text() == notebook(*ignored, indent=1)


def test_a_fix_makes_its_edits_and_no_others(project, torchvet, findings):
    saved = {f"{number}.ipynb": list(cells) for number, cells in enumerate(ONE_FAULT.values())}
    folder = project({name: notebook(*cells, indent=1) for name, cells in saved.items()})
    fixes = {one["filename"].rpartition("/")[2]: one["fix"] for one in findings(cwd=folder) if one["fix"]}
    assert len(fixes) > len(saved) * 0.9
    assert torchvet("check", "--fix", "--unsafe-fixes", cwd=folder).returncode != 2
    for name, cells in saved.items():
        for edit in reversed(fixes[name]["edits"] if name in fixes else []):
            cell = cells[edit["cell"] - 1]
            begin, end = (
                len("".join(cell.splitlines(True)[: edit[key]["row"] - 1])) + edit[key]["column"] - 1
                for key in ("location", "end_location")
            )
            cells[edit["cell"] - 1] = cell[:begin] + edit["content"] + cell[end:]
        assert (folder / name).read_text() == notebook(*cells, indent=1)
    assert len(findings(cwd=folder)) == len(saved) - len(fixes)


@pytest.mark.parametrize(
    "cells",
    [
        [MAKE, f"raise KeyError\n{WRITE}", TRAIN],
        [MAKE, f"%%writefile a.py\ndef f(): pass\n{WRITE}", TRAIN],
        [f"%%writefile a.py\n{MAKE}", f"%%writefile a.py\n{WRITE}\n{TRAIN}"],
        [f"%%python\n{MAKE}", f"{WRITE}\n{TRAIN}"],
        [f"%%writefile notes.txt\n{FAULT}"],
        [f"%%markdown\n{FAULT}"],
        [f"%md\n{FAULT}"],
    ],
)
def test_what_does_not_run_together_has_no_fault(project, findings, cells):
    assert findings(cwd=project({"n.ipynb": notebook(IMPORT, *cells)})) == []


def test_a_written_class_sees_the_imports_of_its_own_file(project, findings):
    model = "class Net(Base):\n  def forward(self, x):\n    y = th.exp(x)\n    y += 1\n    return y"
    cells = ["import numpy as th\nBase = object", f"%%writefile m.py\nimport torch as th\nBase = th.nn.Module\n{model}"]
    assert places(findings(cwd=project({"n.ipynb": notebook(*cells)}))) == [("TV101", 2, 7, 5)]


@pytest.mark.parametrize(
    "cells",
    [
        ["x = (1,", "  2)"],
        ["if x:", "    pass\nelse: pass"],
        ["if x: pass", "else: pass"],
        ["@decorator", "def f(): pass"],
        ["s = '''"],
        ["x = a ? b : c"],
        ["x = 1; for a in b: pass"],
        ["%%writefile a.py\nprint(("],
        ["%%wandb\nprint(1)\nprint(2)\nx = = 1"],
    ],
)
def test_broken_python_is_reported_and_ends_with_its_cell(project, findings, cells):
    found = findings(cwd=project({"n.ipynb": notebook(IMPORT, *cells, FAULT + "\n''' '''")}))
    assert {one["code"] for one in found[:-1]} == {"TV001"}
    assert places(found[-1:]) == [("TV101", len(cells) + 2, 2, 1)]


def test_a_line_of_sql_leaves_its_cell_python(project, findings):
    found = findings(cwd=project({"n.ipynb": notebook(IMPORT, f"%sql select 1\n{FAULT}\nx = = 1")}))
    assert [one["code"] for one in found] == ["TV101", "TV001"]


def test_a_trace_tells_of_the_raise_that_skipped_its_line(project, torchvet):
    folder = project({"n.ipynb": notebook(IMPORT, MAKE, f"raise KeyError\n{WRITE}", TRAIN)})
    assert "ends at the `raise`" in torchvet("check", "--trace", "n.ipynb:cell 3:2", cwd=folder).stdout
    assert "ends at the `raise`" not in torchvet("check", "--trace", "n.ipynb:cell 4:1", cwd=folder).stdout


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"kernelspec": {"language": "python", "name": "pysparkkernel"}, "language_info": {"name": "pyspark"}},
        {"kernelspec": {"language": "Python 3"}, "language_info": {"name": "ipython3"}},
        {"application/vnd.databricks.v1+notebook": {"language": "python"}},
    ],
)
def test_a_python_kernel_under_any_name(project, findings, metadata):
    text = notebook(IMPORT, "print((", FAULT, metadata=metadata)
    assert [one["code"] for one in findings(cwd=project({"n.ipynb": text}))] == ["TV001", "TV101"]


@pytest.mark.parametrize("magic", ["", "%python\n", "%%python\n", "%%pyspark\n"])
def test_python_is_found_under_a_kernel_of_another_language(project, findings, magic):
    cells = ["val x = 1", f"{magic}{IMPORT}\n{MAKE}", "select * from t", f"{magic}{WRITE}\n{TRAIN}"]
    found = findings(cwd=project({"n.ipynb": notebook(*cells, language="scala")}))
    assert places(found) == [("TV101", *place_of(WRITE, cells))]


def test_a_cell_that_vs_code_shows_in_another_language(project, findings):
    saved = json.loads(notebook("select * from t", f"{IMPORT}\n{FAULT}"))
    saved["cells"][0]["metadata"] = {"vscode": {"languageId": "sql"}}
    assert places(findings(cwd=project({"n.ipynb": json.dumps(saved)}))) == [("TV101", 2, 3, 1)]


ONES = "from torch import ones"
LEAF = "w = ones(2, requires_grad=True)"
STEP = "w.sum().backward()\nw -= w.grad"


@pytest.mark.parametrize(
    "cells",
    [
        [f"!pip install torch\n+{ONES}"],
        [f"%pip install \\\n  torch\n%matplotlib inline\n+{ONES}\n!nvidia-smi"],
        ["import os", "pip install torch", f"+{ONES}"],
        ["import os", "%%bash\npip install torch", f"+{ONES}"],
        [f"try:\n  import timm\nexcept ImportError:\n  !pip install timm\n+{ONES}"],
        [f"'Trains.'\nfrom __future__ import annotations\n+{ONES}"],
        ["%%writefile a.py\nimport os", f"  +{ONES}"],
        [f">>> +{ONES}"],
        [ONES, "!pip install -U torch", "%%time\n+@print\ndef f(): pass\n"],
        ["import os", f"%%writefile a.py\n+{ONES}\n"],
    ],
)
def test_an_import_goes_below_the_installs(project, torchvet, cells):
    """`+` marks the statement that it goes above. The fault goes in the last cell if that ends a row, else after it."""
    cells = [*cells[:-1], f"{cells[-1]}{LEAF}\n{STEP}"] if cells[-1].endswith("\n") else [*cells, f"{LEAF}\n{STEP}"]
    folder = project({"n.ipynb": notebook(*(cell.replace("+", "") for cell in cells), "!pip install more", indent=1)})
    assert torchvet("check", "--fix", "--unsafe-fixes", cwd=folder).returncode == 0
    number, _, column = place_of("+", cells)
    above = cells[number - 1].partition("+")[0]
    margin = above[len(above) - column + 1 :]
    fixed = sources_in(folder / "n.ipynb")
    assert fixed[number - 1].startswith(f"{above}{IMPORT}\n{margin}")
    assert (folder / "n.ipynb").read_text() == notebook(*fixed, indent=1)


def test_a_fix_in_a_written_file_uses_that_files_imports(project, torchvet):
    folder = project({"n.ipynb": notebook(IMPORT, f"%%writefile a.py\n{ONES}\n{LEAF}\n{STEP}")})
    torchvet("check", "--fix", "--unsafe-fixes", cwd=folder)
    assert IMPORT in sources_in(folder / "n.ipynb")[1]


def test_a_fix_repeats_the_prompt_on_the_rows_that_it_adds(project, torchvet):
    folder = project({"n.ipynb": notebook(IMPORT, ONES, prefixed(f"{LEAF}\n{STEP}", ">>> "))})
    torchvet("check", "--fix", "--unsafe-fixes", cwd=folder)
    assert sources_in(folder / "n.ipynb")[2].endswith(">>> with torch.no_grad():\n>>>     w -= w.grad")


@pytest.mark.parametrize(("command", "is_ignored"), [("!echo 1", True), ("%env HOME", False)])
def test_a_suppression_never_becomes_the_argument_of_a_magic(project, torchvet, findings, command, is_ignored):
    folder = project({"n.ipynb": notebook(IMPORT, MAKE, f"y[0] = {command}", TRAIN)})
    assert torchvet("check", "--add-ignore", cwd=folder).returncode != 2
    assert sources_in(folder / "n.ipynb")[2] == f"y[0] = {command}" + "  # torchvet: ignore[TV101]" * is_ignored
    assert len(findings(cwd=folder)) == (not is_ignored)


def marimo(*cells, header="import marimo\napp = marimo.App()"):
    """Each cell is its parameters, its code, and the names that it returns."""
    functions = [
        f"@app.cell\ndef _({takes}):\n" + prefixed(f"{code}\nreturn {gives}", "    ") for takes, code, gives in cells
    ]
    return "\n\n".join([header, *functions, 'if __name__ == "__main__":\n    app.run()\n'])


IMPORTS = ("", IMPORT, "(torch,)")
NET = "class Net(th.nn.Module):\n  def forward(self, x):\n    y = th.exp(x)\n    y.add_(1)\n    return y"


@pytest.mark.parametrize(
    "source",
    [
        marimo(IMPORTS, ("torch", f"{MAKE}\ny.add_(1)\n{TRAIN}", "")),
        marimo(("y", f"y.add_(1)\n{TRAIN}", ""), ("torch", MAKE, "(y,)"), ("", "raise KeyError", ""), IMPORTS),
        marimo(("y, done", TRAIN, ""), ("y", "done = y.add_(1)", "(done,)"), ("torch", MAKE, "(y,)"), IMPORTS),
        marimo(("th", NET, "(Net,)"), ("", "import torch as th", "(th,)")),
        marimo(
            ("", f"{MAKE}\nawait f()\ny.add_(1)\n{TRAIN}", ""),
            header=f"import marimo as mo\napp = mo.App(width='full')\nwith app.setup:\n    {IMPORT}",
        ).replace("@app.cell\ndef", "@app.cell(hide_code=True)\nasync def"),
    ],
    ids=["one cell", "out of order", "three cells", "a class", "setup"],
)
def test_marimo_runs_a_cell_after_those_whose_names_it_takes(project, findings, source):
    found = findings(cwd=project({"n.py": source}))
    assert places(found) == [("TV101", None, *place_of("y.add_", [source])[1:])]


def test_a_marimo_cell_that_waits_for_the_backward_writes_safely(project, findings):
    cells = [("y, done", "y.add_(1)", ""), ("y", f"done = {TRAIN}", "(done,)"), ("torch", MAKE, "(y,)"), IMPORTS]
    assert findings(cwd=project({"n.py": marimo(*cells)})) == []


def test_only_one_marimo_cell_gets_the_import(project, torchvet):
    steps = [("ones", f"{LEAF}\n{STEP}".replace("w", name).replace(f"back{name}", "backw"), "") for name in "uv"]
    folder = project({"n.py": marimo(*steps, ("", ONES, "(ones,)"))})
    assert torchvet("check", "--fix", "--unsafe-fixes", cwd=folder).returncode == 0
    assert (folder / "n.py").read_text().count(f"    {IMPORT}\n") == 1


def test_a_databricks_notebook_that_is_saved_as_source(project, findings):
    cells = ["!pip install torch", "# MAGIC %md\n# MAGIC Title", IMPORT, "raise KeyError", prefixed(FAULT, " ")]
    source = "# Databricks notebook source\n" + "\n\n# COMMAND ----------\n\n".join(cells)
    assert places(findings(cwd=project({"n.py": source}))) == [("TV101", None, *place_of(WRITE, [source])[1:])]


@pytest.mark.parametrize("opening", ['"""', "f'''{1}"])
def test_a_databricks_cell_does_not_end_within_a_string(project, findings, opening):
    text = f"text = {opening}\n# COMMAND ----------\n{opening.strip('f{1}')}"
    source = "\n# COMMAND ----------\n".join(["# Databricks notebook source", IMPORT, text, "raise KeyError", FAULT])
    assert [one["code"] for one in findings(cwd=project({"n.py": source}))] == ["TV101"]


def test_cpp_is_no_databricks_notebook(project, findings):
    name = "capture_bool_mask_index_list_cpp.bad.cpp"
    text = (TESTS / "cases" / name).read_text()
    found = findings(cwd=project({name: f"# Databricks notebook source\n{text}"}))
    assert {one["code"] for one in found} - {"TV001"} == {"TV401"}


def test_programs_past_the_limit_are_reported(project, findings):
    cells = [f"%%writefile m{number}.py\nfrom m{number + 1} import *" for number in range(260)]
    found = findings(cwd=project({"n.ipynb": notebook(*cells, IMPORT, FAULT)}))
    assert places(found) == [("TV001", 251, 1, 1), ("TV101", 262, 2, 1)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.py", marimo(IMPORTS, ("torch", MAKE, "(y,)"), ("y", f"y.add_(1)\n{TRAIN}", ""))),
        ("n.ipynb", notebook(IMPORT, MAKE, f"%%timeit\ny.add_(1)\n{TRAIN}")),
        ("n.ipynb", notebook(IMPORT, MAKE, "%timeit y.add_(1)", TRAIN)),
    ],
    ids=["marimo", "%%timeit", "%timeit"],
)
def test_a_fix_binds_no_name_that_its_cell_may_not(project, torchvet, name, text):
    folder = project({name: text})
    torchvet("check", "--fix", "--unsafe-fixes", cwd=folder)
    assert (folder / name).read_text().count("y = ") == 1
