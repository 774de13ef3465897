"""Discovery, baselines, added and unused suppressions, and the formats for CI."""

import json
import os
import subprocess
from pathlib import Path

import pytest


def fault(name="f", comment=""):
    return f"import torch\n\n\ndef {name}(x):\n    y = torch.exp(x)\n    y += 1{comment}\n    return y\n"


def rows(found):
    return [(Path(f["filename"]).name, f["location"]["row"], f["code"]) for f in found]


def test_gitignore_is_read_as_git_reads_it(project, findings):
    folders = ["", "a/", "a/b/", "a/b/c/", "out/", "a/out/", "keep/", "keep/in/", "sp ace/"]
    names = ["m.py", "x_gen.py", "y_gen.py", "#h.py", "t1.py", "out.py"]
    folder = project(
        {f"{place}{name}": fault() for place in folders for name in names}
        | {
            ".gitignore": "\ufeff# m.py\r\n*_gen.py  \r\n!y_gen.py\r\n/out\r\nout.py/\r\n\\#h.py\r\na/**/t[0-9].py\r\n",
            "keep/.gitignore": "**\n!m.py\n",
            "a/.gitignore": "b/c/\n!/x_gen.py\n",
        }
    )
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("sp ace/m.py\n")
    for part in (".", "a/b"):
        command = ["git", "ls-files", "-z", "--others", "--exclude-standard", f"{part}/*.py"]
        listed = subprocess.check_output(command, cwd=folder, text=True).split("\0")[:-1]
        assert {f["filename"] for f in findings(part, cwd=folder)} == {str(folder / name) for name in listed}
    assert len(findings("--no-respect-gitignore", cwd=folder)) == len(folders) * len(names)
    assert len(findings("out", "x_gen.py", cwd=folder)) == len(names) + 1


def test_a_repository_within_another_has_its_own_patterns(project, findings):
    files = {".git/HEAD": "", ".gitignore": "models/\n", "sub/.git": "", "sub/.gitignore": "old.py\n"}
    folder = project(files | dict.fromkeys(["models/a.py", "sub/models/b.py", "sub/old.py"], fault()))
    assert rows(findings(cwd=folder)) == [("b.py", 6, "TV101")]


def test_force_exclude_skips_what_is_named(project, torchvet, findings):
    named = ["vendor/m.py", "build/m.py"]
    folder = project(dict.fromkeys([*named, "m.py"], fault()) | {"torchvet.toml": "exclude = ['vendor']"})
    assert len(findings(*named, "m.py", cwd=folder)) == 3
    assert len(findings("--force-exclude", *named, "m.py", cwd=folder)) == 1
    result = torchvet("check", "--force-exclude", "--stdin-filename", named[0], stdin=fault(), cwd=folder)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_baseline_holds_when_code_moves_and_shows_what_is_new(project, torchvet, findings):
    folder = project({"src/a.py": fault("old"), "src/b.py": fault()})
    assert torchvet("check", "--write-baseline", "known.json", cwd=folder).returncode == 0
    project({"src/a.py": fault("new") + fault("old", "  # why").replace(" += ", "+="), "src/b.py": fault("renamed")})
    saved = folder / "known.json"
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    assert rows(findings("--baseline", "../known.json", cwd=folder / "src")) == [("a.py", 6, "TV101")]
    torchvet("check", "--baseline", "known.json", "--fix", "--unsafe-fixes", cwd=folder)
    assert rows(findings(cwd=folder)) == [("a.py", 13, "TV101"), ("b.py", 6, "TV101")]


def test_writing_for_some_files_keeps_the_others(project, torchvet):
    folder = project({"a.py": fault(), "b.py": fault(), "c.py": fault()})
    torchvet("check", "--write-baseline", "known.json", cwd=folder)
    (project({"a.py": ""}) / "c.py").unlink()
    torchvet("check", "--write-baseline", "known.json", "a.py", cwd=folder)
    entry = {"path": "b.py", "code": "TV101", "scope": "f", "source": "y+=1"}
    assert json.loads((folder / "known.json").read_text()) == {"version": 1, "findings": [entry]}


@pytest.mark.parametrize(
    ("before", "after"), [("1", "(\n        1  # why\n    )"), (".5 + 1. + 1E-5", "0.5 + 1.0 + 1e-5")]
)
def test_a_baseline_holds_when_code_is_formatted(project, torchvet, findings, before, after):
    torchvet("check", "--write-baseline", "known.json", cwd=project({"a.py": fault().replace("1", before)}))
    folder = project({"a.py": fault().replace("1", after)})
    assert (len(findings(cwd=folder)), findings("--baseline", "known.json", cwd=folder)) == (1, [])


@pytest.mark.parametrize("way", ["baseline", "comment", "setting"])
def test_what_is_accepted_at_the_write_stays_so_at_its_caller(project, torchvet, findings, way):
    model = "import torch\nfrom helper import bump\ndef f(x):\n    return bump(torch.exp(x))\n"
    folder = project({"helper.py": "def bump(y):\n    y += 1\n    return y\n", "model.py": model})
    assert rows(findings("model.py", cwd=folder)) == [("model.py", 4, "TV101")]
    if way == "setting":
        project({"torchvet.toml": "per-file-ignores = {'helper.py' = ['TV101']}"})
    else:
        torchvet("check", *(["--add-ignore"] if way == "comment" else ["--write-baseline", "known.json"]), cwd=folder)
    assert findings("model.py", *(["--baseline", "known.json"] if way == "baseline" else []), cwd=folder) == []


def test_a_comment_holds_at_the_end_of_its_statement(project, findings):
    wrapped = fault().replace("y += 1", "z = [\n        y.add_(1),\n        x,{}\n    ]{}")
    comment = "  # torchvet: ignore[TV101]"
    folder = project({"end.py": wrapped.format("", comment), "middle.py": wrapped.format(comment, "")})
    found = findings("--select", "TV101, TV002", cwd=folder)
    assert rows(found) == [("middle.py", 7, "TV101"), ("middle.py", 8, "TV002")]


def test_writing_keeps_what_was_not_looked_for(project, torchvet, findings):
    folder = project({"a.py": fault(), "b.py": fault()})
    torchvet("check", "--write-baseline", "known.json", cwd=folder)
    torchvet("check", "--write-baseline", "known.json", "--select", "TV4", cwd=folder)
    torchvet("check", "--write-baseline", "known.json", "b.py", cwd=project({"b.py": b"\xff"}))
    assert findings("--baseline", "known.json", cwd=project({"b.py": fault()})) == []


def test_a_failed_write_leaves_the_old_baseline(project, torchvet):
    folder = project({"a.py": fault()})
    torchvet("check", "--write-baseline", "known.json", cwd=folder)
    before = (project({"b.py": fault()}) / "known.json").read_text()
    full = ["sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh", os.environ["TORCHVET"]]
    result = subprocess.run([*full, "check", "--write-baseline", "known.json"], cwd=folder, capture_output=True)
    assert (result.returncode, (folder / "known.json").read_text()) == (2, before)


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(("text", "words"), [("[1", "damaged"), ("{}", "damaged"), ('{"version": 2}', "version 2")])
def test_another_file_is_no_baseline(project, torchvet, flag, text, words):
    folder = project({"a.py": fault(), "known.json": text})
    result = torchvet("check", flag, "known.json", cwd=folder)
    assert (result.returncode, (folder / "known.json").read_text()) == (2, text)
    assert words in result.stderr


def test_add_ignore_and_its_undoing(project, torchvet, findings):
    folder = project({"a.py": fault().replace("\n", "\r\n")})
    assert torchvet("check", "--add-ignore", cwd=folder).returncode == 0
    assert (folder / "a.py").read_bytes() == fault(comment="  # torchvet: ignore[TV101]").replace("\n", "\r\n").encode()
    assert findings("--report-unused-ignores", "--ignore", "TV101", cwd=folder) == []
    project({"a.py": fault(comment="  # noqa: E501, TV101, TV1O2") + "x = 1  # torchvet: ignore\ny = 1  # noqa\n"})
    assert findings(cwd=folder) == []
    unused = findings("--report-unused-ignores", cwd=folder)
    assert rows(unused) == [("a.py", 6, "TV002"), ("a.py", 8, "TV002")]
    assert unused[0]["message"] == "there is no TV1O2 here to suppress"


def test_add_ignore_is_not_misled_by_prose(project, torchvet):
    folder = project({"a.py": fault(comment="  # was torchvet: ignore[TV105]"), "b.py": fault(comment="  # NoQA")})
    result = torchvet("check", "--add-ignore", cwd=folder)
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "Applied 1 suppression to 1 file.")


def test_statistics(project, torchvet):
    result = torchvet("check", "--statistics", cwd=project({"a.py": fault() + fault("g"), "b.py": "("}))
    assert (result.returncode, result.stdout) == (1, "2  TV101  saved-tensor-modified\n1  TV001  unchecked-code\n")
    assert torchvet("check", "--statistics", "--output-format", "sarif", cwd=project({})).returncode == 2


def test_github_keeps_names_and_code_as_text(project, torchvet):
    result = torchvet("check", "--output-format", "github", cwd=project({"a,b:%\n::stop::.py": fault()}))
    [line] = result.stdout.splitlines()
    place = "file=a%2Cb%3A%25\u240a%3A%3Astop%3A%3A.py,line=6,endLine=6,col=5,endColumn=11"
    assert line.startswith(f"::error title=torchvet (TV101),{place}::")


def test_sarif_has_places_related_places_and_fixes(project, torchvet, findings):
    folder = project({"é 1.py": fault().replace("y += 1", "y[0] = 1")})
    [run] = json.loads(torchvet("check", "--output-format", "sarif", cwd=folder).stdout)["runs"]
    [result], [finding] = run["results"], findings(cwd=folder)
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]] == ["TV101"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "%C3%A9%201.py"
    assert place["region"] == {"startLine": 6, "startColumn": 5, "endLine": 6, "endColumn": 13}
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 5
    replacements = result["fixes"][0]["artifactChanges"][0]["replacements"]
    assert [r["insertedContent"]["text"] for r in replacements] == [e["content"] for e in finding["fix"]["edits"]]
