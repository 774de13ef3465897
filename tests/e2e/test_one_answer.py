"""A file's findings depend on its project alone, and not on how the check was asked for."""

import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from differential.projects import HARD_PROJECTS, HELPER, edited, generate_project
from lsp_client import PULLS, Client

pytestmark = pytest.mark.slow

SEEDS = range(16)
SEVERITIES = {1: "error", 2: "warning", 4: "note"}
# An empty setting puts the cache in the project, so each test decides whether it is cold.
OWN_CACHE = {"TORCHVET_CACHE_DIR": ""}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def brief(root, found):
    """Each finding as (file, row, column, code, severity)."""
    return sorted((name_of(root, f), *position_of(f), f["code"], f["severity"]) for f in found)


def name_of(root, finding):
    return str(Path(finding["filename"]).relative_to(root))


def position_of(finding):
    return finding["location"]["row"], finding["location"]["column"]


def within(path, found):
    return [finding for finding in found if Path(finding["filename"]).is_relative_to(path)]


def assert_same(root, actual, expected, how):
    """The brief form is compared first, because its differences are easier to read."""
    assert brief(root, actual) == brief(root, expected), how
    assert actual == expected, how


@dataclass(frozen=True)
class Checked:
    root: Path
    sources: dict[str, str]
    found: list  # by a check of the whole project, without a cache

    @property
    def folders(self):
        return sorted({str(Path(name).parent) for name in self.sources} - {"."})

    @property
    def parts(self):
        return [*self.sources, *self.folders]

    def assert_answer(self, part, found):
        """Outside the part, a check may report only what a check of the whole project does."""
        path, how = self.root / part, f"{part} in {self.root}"
        assert_same(self.root, within(path, found), within(path, self.found), how)
        whole = [finding | {"fix": None} for finding in self.found]
        assert [finding for finding in found if finding | {"fix": None} not in whole] == [], how


@pytest.fixture(scope="module")
def check(findings):
    def run(root, *arguments, **options):
        return findings("--show-notes", *arguments, cwd=root, env=OWN_CACHE, **options)

    return run


@pytest.fixture(scope="module")
def make(check, tmp_path_factory):
    def write_and_check(files):
        root = write(tmp_path_factory.mktemp("project"), files)
        # Of a dozen copies of a script, it is enough to ask about one.
        names = {text: name for name, text in files.items() if name.endswith(".py")}
        sources = {name: text for text, name in names.items()}
        return Checked(root, sources, check(root, "--no-cache"))

    return write_and_check


@pytest.fixture(scope="module")
def generated(make):
    return [make(generate_project(seed).files) for seed in SEEDS]


@pytest.fixture(scope="module")
def hard(make):
    return {name: make(files()) for name, files in HARD_PROJECTS.items()}


@pytest.fixture(params=["generated", *HARD_PROJECTS])
def projects(request, generated, hard):
    return generated if request.param == "generated" else [hard[request.param]]


def test_the_generated_projects_have_findings_of_every_severity(generated):
    assert {finding["severity"] for project in generated for finding in project.found} == set(SEVERITIES.values())


@pytest.mark.parametrize("name", HARD_PROJECTS)
def test_the_one_script_that_trains_makes_the_write_an_error(hard, name):
    assert brief(hard[name].root, hard[name].found) == [(HELPER, 2, 5, "TV101", "error")]


def test_a_file_alone(projects, check):
    for project in projects:
        for name in project.sources:
            project.assert_answer(name, check(project.root, "--no-cache", name))


def test_a_folder(projects, check):
    for project in projects:
        for folder in project.folders:
            project.assert_answer(folder, check(project.root, "--no-cache", folder))
            project.assert_answer(folder, check(project.root / folder, "--no-cache"))


def test_standard_input(projects, check):
    for project in projects:
        for name, text in project.sources.items():
            project.assert_answer(name, check(project.root, "--no-cache", "--stdin-filename", name, "-", stdin=text))


def brief_diagnostic(name, diagnostic):
    start = diagnostic["range"]["start"]
    return name, start["line"] + 1, start["character"] + 1, diagnostic["code"], SEVERITIES[diagnostic["severity"]]


def test_the_language_server(projects, tmp_path):
    for project in projects:
        client = Client([os.environ["TORCHVET"], "server"], env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)})
        try:
            client.start(project.root, capabilities=PULLS)
            for name, text in project.sources.items():
                path = project.root / name
                client.open(path.as_uri(), text)
                shown = sorted(brief_diagnostic(name, diagnostic) for diagnostic in client.pull(path.as_uri()))
                assert shown == brief(project.root, within(path, project.found)), path
                # The next file is then the only one that is open.
                client.notify("textDocument/didClose", textDocument={"uri": path.as_uri()})
        finally:
            client.process.kill()


@pytest.mark.parametrize("order", [1, -1], ids=["parts first", "whole first"])
def test_a_cold_cache_and_a_warm_one(projects, check, order):
    for project in projects[:4]:
        shutil.rmtree(project.root / ".torchvet_cache", ignore_errors=True)
        for part in [*project.parts, "."][::order] * 2:
            project.assert_answer(part, check(project.root, part))


def test_a_warm_cache_after_an_edit_to_another_file(check, tmp_path):
    changed_answers = 0
    for seed in SEEDS[:8]:
        project, rng, answers = generate_project(seed), random.Random(seed), {}
        root = write(tmp_path / str(seed), project.files)
        # No edit touches these.
        names = sorted({project.path_of(project.helpers), *(project.path_of(layer.module) for layer in project.layers)})
        for step in range(6):
            for part in rng.sample([*names, "."], len(names) + 1):
                cold = check(root, "--no-cache", part)
                assert_same(root, check(root, part), cold, f"{part} in {root} after {step} edits")
                changed_answers += part != "." and answers.get(part, cold) != cold
                answers[part] = cold
            before, project = project.files, edited(project, rng)
            write(root, {name: text for name, text in project.files.items() if text != before.get(name)})
            for name in before.keys() - project.files.keys():
                (root / name).unlink()
    assert changed_answers >= 5


@pytest.mark.parametrize("name", HARD_PROJECTS)
def test_a_warm_cache_follows_the_one_script_that_trains(check, tmp_path, name):
    files = HARD_PROJECTS[name]()
    root = write(tmp_path, files)
    (script,) = (path for path, text in files.items() if "shift(w.exp()).sum()" in text)
    harmless = files[script].replace("w.exp()", "w + 1")
    for text, errors in [(harmless, 0), (files[script], 1), (harmless, 0)]:
        write(root, {script: text})
        warm = check(root, HELPER)
        assert [finding["severity"] for finding in warm].count("error") == errors
        assert_same(root, warm, check(root, "--no-cache", HELPER), text)


@pytest.mark.parametrize("part", [HELPER, "net"])
@pytest.mark.parametrize("name", HARD_PROJECTS)
def test_an_ignore_that_a_caller_outside_the_checked_part_needs_is_not_unused(findings, tmp_path, name, part):
    helper = "def shift(y):\n    y += 1  # torchvet: ignore[TV101]\n    return y  # torchvet: ignore[TV101]\n"
    root = write(tmp_path, HARD_PROJECTS[name]() | {HELPER: helper})
    found = findings("--report-unused-ignores", part, cwd=root, env=OWN_CACHE)
    assert [(finding["location"]["row"], finding["code"]) for finding in found] == [(3, "TV002")]


def test_ignores_added_for_the_whole_project_are_used_in_each_part(torchvet, findings, make):
    for seed in SEEDS[:8]:
        project = make(generate_project(seed).files)
        torchvet("check", "--add-ignore", cwd=project.root, env=OWN_CACHE)
        for part in [".", *project.parts]:
            found = findings("--report-unused-ignores", part, cwd=project.root, env=OWN_CACHE)
            assert brief(project.root, found) == [], f"{part} in {project.root}"


@pytest.fixture
def baseline(torchvet, findings, tmp_path):
    class Baseline:
        path = tmp_path / "baseline.json"

        def write(self, root, part):
            result = torchvet("check", "--write-baseline", self.path, part, cwd=root, env=OWN_CACHE)
            assert result.returncode == 0, result.stderr

        def new_findings(self, root, part):
            return brief(root, findings("--baseline", self.path, part, cwd=root, env=OWN_CACHE))

    return Baseline()


def test_a_baseline_written_for_a_part_silences_what_that_part_reported(projects, baseline, findings):
    for project in projects[:4]:
        listed = [finding for finding in project.found if finding["severity"] != "note"]
        for part in project.parts:
            baseline.path.unlink(missing_ok=True)
            baseline.write(project.root, part)
            reported = brief(project.root, findings(part, cwd=project.root, env=OWN_CACHE))
            others = [finding for finding in brief(project.root, listed) if finding not in reported]
            how = f"{part} in {project.root}"
            assert baseline.new_findings(project.root, part) == [], how
            assert baseline.new_findings(project.root, ".") == others, how


def test_a_baseline_written_again_for_a_part_keeps_what_the_whole_project_needs(projects, baseline):
    for project in projects[:4]:
        baseline.path.unlink(missing_ok=True)
        baseline.write(project.root, ".")
        for part in project.parts:
            baseline.write(project.root, part)
            assert baseline.new_findings(project.root, ".") == [], f"{part} in {project.root}"


BLOCKS = """\
import torch
from torch import nn

from ops import activate, shift


class Block(nn.Module):
    def __init__(self, activate=False, residual=False):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.activate, self.residual = activate, residual

    def forward(self, x):
        y = self.linear(x).relu() if self.activate else self.linear(x)
        if self.residual:
            y += x  # residual
        return y


class Doubled(nn.Linear):
    def forward(self, x):
        y = activate(super().forward(x))
        y *= 2  # doubled
        return y


class Shifted(nn.Linear):
    def forward(self, x):
        return shift(super().forward(x).exp())


class Old(nn.Linear):
    def forward(self, x):
        y = torch.sigmoid(super().forward(x))
        y -= 1  # old in blocks
        return y
"""
OPS = "def activate(y):\n    return y + 1\n\n\ndef shift(y):\n    return y + 1\n"
OWN_FAULT = "z = torch.ones(4, requires_grad=True).exp()\nz += 1  # own\nz.sum().backward()\n"
OLD_FAULTS = {"old in blocks", "old in legacy"}


def trainer(model):
    return f"import torch\n\nimport blocks\nimport settings\n\nblocks.{model}(torch.randn(2, 4)).sum().backward()\n"


# Each write has a comment that names it. Before a commit, only the old ones are faults.
BEFORE_COMMIT = {
    "pyproject.toml": "",
    "blocks.py": BLOCKS,
    "ops.py": OPS,
    "settings.py": "RESIDUAL = False\n",
    "legacy.py": "import torch\n\n" + OWN_FAULT.replace("# own", "# old in legacy"),
    "jobs/configured.py": trainer("Block(True, residual=settings.RESIDUAL)"),
    "jobs/doubled.py": trainer("Doubled(4, 4)"),
    "jobs/shifted.py": trainer("Shifted(4, 4)"),
    "jobs/old.py": trainer("Old(4, 4)"),
}
COMMITS = {
    "a script sets an option": ("train.py", trainer("Block(True, residual=True)"), {"residual"}),
    "and has a fault of its own": ("train.py", trainer("Block(True, residual=True)") + OWN_FAULT, {"residual", "own"}),
    "a script leaves the option off": ("train.py", trainer("Block(True, residual=False)"), set()),
    "a script only imports": ("train.py", "import blocks\n", set()),
    "a constant sets an option": ("settings.py", "RESIDUAL = True\n", {"residual"}),
    "a constant is added": ("settings.py", "RESIDUAL = False\nEPOCHS = 3\n", set()),
    "a helper saves its result": ("ops.py", OPS.replace("y + 1", "y.tanh()", 1), {"doubled"}),
    "a helper writes": ("ops.py", OPS.removesuffix("y + 1\n") + "y.add_(1)  # shift\n", {"shift"}),
    "a helper stays harmless": ("ops.py", OPS.replace("y + 1", "y + 2"), set()),
}


def writes_in(found):
    lines = (Path(f["filename"]).read_text().splitlines()[f["location"]["row"] - 1] for f in found)
    return sorted(line.rpartition("  # ")[2] for line in lines)


@pytest.mark.parametrize(("name", "text", "faults"), COMMITS.values(), ids=COMMITS)
def test_a_named_file_gets_what_it_brings_about_and_no_old_fault(project, torchvet, findings, name, text, faults):
    root = project(BEFORE_COMMIT)
    findings(cwd=root, env=OWN_CACHE)
    project({name: text})
    errors = [finding for finding in findings("--no-cache", cwd=root) if finding["severity"] == "error"]
    assert writes_in(errors) == sorted(faults | OLD_FAULTS)
    for flags in (["--no-cache"], [], []):
        assert writes_in(findings(*flags, name, cwd=root, env=OWN_CACHE)) == sorted(faults)
    assert torchvet("check", "--force-exclude", name, cwd=root, env=OWN_CACHE).returncode == bool(faults)


def test_a_finding_is_reported_once_though_several_files_bring_it_about(project, findings):
    root = project(BEFORE_COMMIT | dict.fromkeys(["a.py", "b.py"], trainer("Block(True, residual=True)")))
    assert writes_in(findings("a.py", "b.py", cwd=root, env=OWN_CACHE)) == ["residual"]


def test_no_fix_or_ignore_goes_into_a_file_that_was_not_named(project, torchvet):
    root = project(BEFORE_COMMIT | {"train.py": trainer("Block(True, residual=True)")})
    for flags in (["--fix", "--unsafe-fixes"], ["--add-ignore"]):
        result = torchvet("check", *flags, "train.py", cwd=root, env=OWN_CACHE)
        assert (result.returncode, "1 finding in other files" in result.stdout) == (1, True)
        assert (root / "blocks.py").read_text() == BLOCKS
