"""scripts/ecosystem, on tiny local repositories."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from real_projects.findings import Finding, compare
from real_projects.repositories import read_list

ROOT = Path(__file__).resolve().parents[2]
TORCHVET = os.environ["TORCHVET"]
SAVED = "import torch\nw = torch.ones(2, requires_grad=True)\ny = w.exp()\ny += 1\ny.sum().backward()\n"
LEAF = "import torch\nw = torch.ones(2, requires_grad=True)\nw += 1\n"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture
def pin(tmp_path):
    """Commits files to a new repository, and adds it to the list."""
    listed = tmp_path / "list.tsv"
    listed.write_text("repository\tcommit\n")

    def commit(name, files, place=None):
        folder = tmp_path / (place or f"clones/{name.replace('/', '+')}")
        folder.mkdir(parents=True)
        for path, content in files.items():
            if isinstance(content, Path):
                (folder / path).symlink_to(content)
            else:
                (folder / path).write_text(content)
        git(folder, "init", "--quiet")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--message", "Start")
        listed.write_text(f"{listed.read_text()}{name}\t{git(folder, 'rev-parse', 'HEAD')}\n")
        return folder

    return commit


@pytest.fixture
def build(tmp_path):
    """A shell script that stands in for another build."""

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return f"./{name}"

    return write


@pytest.fixture
def ecosystem(tmp_path):
    def run(*arguments, source=("--clones", "clones")):
        command = [ROOT / "scripts/ecosystem", *arguments, "--list", "list.tsv", *source]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)

    return run


def test_prints_what_was_gained_and_lost_at_the_pinned_commit(pin, build, ecosystem):
    clone = pin("a/one", {"saved.py": SAVED, "leaf.py": LEAF})
    pin("a/two", {"saved.py": SAVED}, place="clones/a+two/nested")
    git(clone, "rm", "--quiet", "leaf.py")
    git(clone, "commit", "--quiet", "--message", "Mend")
    before = build("before", '"$TORCHVET" "$@" --ignore TV101')
    after = build("after", '"$TORCHVET" "$@" --ignore TV102')
    result = ecosystem(before, after)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.findall(r"^(?:a/\w+|  \w+ +\S+ TV\d+ \[\w+\])", result.stdout, re.MULTILINE) == [
        "a/one",
        "  lost    leaf.py:3:1: TV102 [error]",
        "  gained  saved.py:4:1: TV101 [error]",
        "a/two",
        "  gained  saved.py:4:1: TV101 [error]",
    ]
    assert [line.split() for line in result.stdout.splitlines()[-4:-1]] == [
        ["TV101", "2", "0", "0"],
        ["TV102", "0", "1", "0"],
        ["total", "2", "1", "0"],
    ]
    assert git(clone, "status", "--porcelain") == ""


def test_pairs_findings_by_place_and_rule():
    def finding(severity, message="old", cell=0):
        return Finding("a.py", cell, 1, 1, "TV101", severity, message)

    def changes(before, after):
        return [(change.kind, change.severity) for change in compare(before, after)]

    assert changes([finding("error")], [finding("error", "reworded")]) == []
    assert changes([finding("error")], [finding("note")]) == [("changed", "error -> note")]
    assert changes([finding("error"), finding("note")], [finding("note")]) == [("lost", "error")]
    assert changes([finding("error")], [finding("error")] * 2) == [("gained", "error")]
    assert changes([finding("error", cell=1)], [finding("error", cell=2)]) == [("lost", "error"), ("gained", "error")]


def test_downloads_once(pin, ecosystem, tmp_path):
    origin = pin("a/one", {"saved.py": SAVED}, place="remote/a/one")
    source = ("--remote", (tmp_path / "remote").as_uri(), "--cache")
    assert "1 before, 1 after" in ecosystem(TORCHVET, TORCHVET, source=(*source, "cache")).stdout
    origin.rename(tmp_path / "gone")
    assert "1 before, 1 after" in ecosystem(TORCHVET, TORCHVET, source=(*source, "cache")).stdout
    result = ecosystem(TORCHVET, TORCHVET, source=(*source, "empty"))
    assert result.returncode == 1 and "git fetch failed" in result.stdout


@pytest.mark.parametrize(
    ("script", "options", "reason"),
    [
        ("kill -KILL $$", (), "crashed"),
        ("echo '[]'; echo why >&2; exit 2", (), "exited with 2. why"),
        ("exit 1", (), "printed no list of findings"),
        ("exec sleep 100", ("--timeout", "0.1"), "took more than 0.1 s"),
    ],
)
def test_a_build_that_fails_is_reported(pin, build, ecosystem, script, options, reason):
    pin("a/one", {"saved.py": SAVED})
    result = ecosystem(build("broken", script), TORCHVET, *options)
    assert result.returncode == 1
    assert f"broken {reason}" in result.stdout and "Failed, and not in the totals: a/one" in result.stdout


def test_an_incomplete_clone_is_reported_and_the_rest_are_compared(pin, ecosystem, tmp_path):
    pin("a/absent", {"saved.py": SAVED}, place="elsewhere")
    pin("a/behind", {"leaf.py": LEAF}, place="ahead")
    git(tmp_path, "init", "--quiet", "--bare", "clones/a+behind")
    damaged = pin("a/damaged", {"saved.py": SAVED, "leaf.py": LEAF})
    blob = git(damaged, "rev-parse", "HEAD:leaf.py")
    (damaged / ".git/objects" / blob[:2] / blob[2:]).unlink()
    pin("a/whole", {"saved.py": SAVED})
    result = ecosystem(TORCHVET, TORCHVET)
    assert result.returncode == 1
    for words in ("a+absent holds no clone", "a+behind lacks commit", "leaf.py", "compared: 1 of 4"):
        assert words in result.stdout
    assert ecosystem(TORCHVET, TORCHVET, "--only", "a/whole").returncode == 0
    misspelt = ecosystem(TORCHVET, TORCHVET, "--only", "a/hole")
    assert misspelt.returncode == 2 and "a/hole" in misspelt.stderr


def test_names_stay_text_and_links_are_left_out(pin, build, ecosystem, tmp_path):
    (tmp_path / "outside.py").write_text(LEAF)
    pin("a/one", {"a\x1b[2J\n\u202e.py": SAVED, "link.py": tmp_path / "outside.py"})
    result = ecosystem(build("silent", "echo '[]'"), TORCHVET)
    assert r"  gained  a\x1b[2J\n\u202e.py:4:1: TV101" in result.stdout
    assert "0 before, 1 after" in result.stdout


def test_the_list_pins_whole_commits():
    listed = read_list(ROOT / "tests/real_projects/repositories.tsv")
    assert len({repository.name for repository in listed}) == len(listed) > 0
    for repository in listed:
        assert re.fullmatch(r"[\w.-]+/[\w.-]+ [0-9a-f]{40}", f"{repository.name} {repository.commit}")
