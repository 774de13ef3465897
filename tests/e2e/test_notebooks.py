import json
import subprocess

import pytest
from notebooks import FAULT, IMPORT, notebook

CELLS = [
    "# Title\n(",
    "%load_ext autoreload\n!pip install torch \\\n   numpy (\nimport torch\ntorch.exp?\npip install x\n"
    "cd ..\nls -la data/\n",
    "%%bash\nfor x in *; do echo $x'; done",
    "",
    "files = !ls\nif files:\n    %time print(1)\nn = (7\n  % 2\n  != 0)\ns = '''\n%x\n'''\n"
    "y = torch.exp(torch.ones(2, requires_grad=True))",
    "%%time\né = 1; y += 1\ny.sum().backward()",
]


def test_cells_share_state_and_a_finding_names_its_cell(project, torchvet, findings):
    folder = project({"n.ipynb": notebook(*CELLS)})
    [finding] = findings(cwd=folder)
    assert (finding["code"], finding["cell"], finding["location"]) == ("TV101", 6, {"row": 2, "column": 8})
    assert (finding["related"][0]["cell"], finding["related"][0]["location"]["row"]) == (5, 10)
    shown = torchvet("check", cwd=folder).stdout
    assert "--> n.ipynb:cell 6:2:8" in shown
    assert "10 | y = torch.exp(" in shown


@pytest.mark.parametrize("form", [{}, {"indent": 1, "ensure_ascii": False}])
def test_a_fix_changes_nothing_but_its_cell(project, torchvet, form):
    def saved(cells):
        return ("\ufeff" + notebook(*cells, separators=(",", ": "), **form)).replace("\n", "\r\n").encode()

    cells = [*CELLS[:-1], "%%time\ny += 1\ny.sum().backward()"]
    folder = project({"n.ipynb": saved(cells), "copy/n.ipynb": saved(cells)})
    assert torchvet("check", "--add-ignore", "n.ipynb", cwd=folder).returncode == 0
    cells[-1] = cells[-1].replace("+= 1", "+= 1  # torchvet: ignore[TV101]")
    assert (folder / "n.ipynb").read_bytes() == saved(cells)

    torchvet("check", "--diff", "--unsafe-fixes", "-o", "../fix.patch", cwd=folder / "copy")
    subprocess.run(["git", "apply", "-p0", "../fix.patch"], cwd=folder / "copy", check=True, capture_output=True)
    assert torchvet("check", cwd=folder / "copy").returncode == 0


@pytest.mark.parametrize(
    "value",
    ["NaN", "[Infinity,-Infinity]", "-1e999", "1" * 400, r'"\ud83d"', r'{"\udc00\ud83d\ud83d\ude00": "\\ud83d"}'],
)
def test_all_that_pythons_json_reads_is_read(project, findings, value):
    text = notebook(IMPORT, FAULT, outputs=["here"], metadata={"widgets": "here"}).replace('"here"', value)
    json.loads(text)
    assert [f["code"] for f in findings(cwd=project({"n.ipynb": text}))] == ["TV101"]


@pytest.mark.parametrize(
    "source",
    [
        r'"s = \"\ud83d\/\u00E9é\ud83d\ude00NaN\"; y += 1@\u000ay.sum().backward()"',
        r'[ "s = \"\udc00\/\";" , "", " y += 1","@\ny.sum()",  ".backward()" ]',
    ],
)
def test_a_fix_keeps_the_escapes_and_the_strings_of_its_cell(project, torchvet, findings, source):
    text = notebook(IMPORT, CELLS[4], "here").replace('["here"]', source)
    folder = project({"n.ipynb": text.replace("@", "")})
    [finding] = findings(cwd=folder)
    assert finding["location"] == {"row": 1, "column": "".join(json.loads(source)).index("y +=") + 1}
    assert torchvet("check", "--add-ignore", cwd=folder).returncode == 0
    assert (folder / "n.ipynb").read_text() == text.replace("@", "  # torchvet: ignore[TV101]")


def test_outputs_do_not_count_towards_the_size_limit(project, findings):
    text = notebook(*CELLS).replace('"stream"', '"' + "A" * 9_000_000 + '"', 1)
    assert [f["code"] for f in findings(cwd=project({"N.IPYNB": text}))] == ["TV101"]


def test_another_language_is_passed_over(project, findings):
    assert findings(cwd=project({"n.ipynb": notebook("x <- c(1, 2", language="R")})) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "JSON is broken at line 1"),
        ('{"cells": [\n<<<<<<< HEAD', "JSON is broken at line 2"),
        ('{"worksheets": []}', "no list of cells"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 is not text"),
        ('{"cells": [{"cell_type": "code"}]}', "cell 1 has no source"),
        ("[" * 100_000, "nested too deeply"),
        ('{"cells": [{"cell_type": "code", "source": NaN}]}', "cell 1 is not text"),
        ('{"cells": [], "a": 1NaN}', "JSON is broken"),
        ('{"cells": []}'.encode("utf-16"), "UTF-16"),
    ],
    ids=["empty", "conflict", "old", "number", "sourceless", "deep", "nan", "word", "utf-16"],
)
def test_what_is_no_notebook_gets_its_cause(project, findings, text, words):
    [finding] = findings(cwd=project({"n.ipynb": text}))
    assert finding["code"] == "TV001"
    assert words in finding["message"]


def test_a_broken_cell_costs_only_itself(project, findings):
    found = findings(cwd=project({"n.ipynb": notebook("import torch", "print((", "for x in y:", *CELLS[4:])}))
    assert [(f["code"], f["cell"]) for f in found] == [("TV001", 2), ("TV001", 3), ("TV101", 5)]


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("y += 1\n%time y.sum().backward()", ["TV101"]),
        ("y += 1\nloss = %time y.sum()\nloss.backward()", ["TV101"]),
        ("%time y = y.clone()\ny += 1\ny.sum().backward()", []),
        ("%time for i in range(3): pass\n%time !ls\n%time\n%timeit -n 1 y", []),
    ],
)
def test_what_is_timed_is_run(project, findings, cell, codes):
    text = notebook("import torch", CELLS[4], cell, language="")
    assert [f["code"] for f in findings(cwd=project({"n.ipynb": text}))] == codes


def test_trace_takes_a_cell(project, torchvet):
    folder = project({"n.ipynb": notebook(*CELLS)})
    assert "n.ipynb:cell 6:2:8: TV101" in torchvet("check", "--trace", "n.ipynb:cell 6:2", cwd=folder).stdout
    for place, words in {"2": "cell N:LINE", "cell 1:1": "no statement", "cell 5:12": "no statement"}.items():
        assert words in torchvet("check", "--trace", f"n.ipynb:{place}", cwd=folder).stderr
