"""A rewrite that keeps a program's meaning keeps its findings."""

import random
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import pytest
import torch
from differential import rewrites
from differential.aliases import AliasBuilder
from differential.fixes import difference, gradients_of, run
from differential.generator import Builder, draw
from differential.imports import IMPORT_STYLES

CASES = sorted(Path(__file__).parents[1].glob("cases/*.py"))
COUNT = 1000
GENERATED = pytest.param("generated", marks=pytest.mark.slow)


@dataclass(frozen=True)
class Original:
    name: str
    source: str
    import_styles: tuple[str, ...]
    tries: int  # how often each random rewrite is drawn


REWRITES = {
    "imports": lambda p, _: [rewrites.with_imports(p.source, style) for style in p.import_styles],
    "comments": lambda p, rng: [rewrites.with_comments(p.source, rng) for _ in range(p.tries)],
    "helpers": lambda p, _: [rewrites.with_helpers_moved(p.source)],
    "names": lambda p, rng: [rewrites.with_misleading_names(p.source, rng) for _ in range(p.tries)],
}


def rewritten(originals, kind):
    """Returns (original, files) pairs. A seed for each program keeps a new case from changing the others."""
    return [(p, files) for p in originals for files in REWRITES[kind](p, random.Random(p.name)) if files]


@pytest.fixture(scope="module")
def cases():
    return [Original(path.name, path.read_text(), IMPORT_STYLES, tries=2) for path in CASES]


@pytest.fixture(scope="module")
def libraries(cases):
    """The cases without their scripts. With no caller to go by, a checker is most tempted by spellings."""
    sources = {f"the definitions of {case.name}": rewrites.definitions_of(case.source) for case in cases}
    return [
        Original(name, source, tuple(random.Random(name).sample(IMPORT_STYLES, 3)), tries=2)
        for name, source in sources.items()
        if source
    ]


@pytest.fixture(scope="module")
def generated():
    """To draw a program takes longer than all its rewrites, so each serves as a script, a function and a Module."""
    torch.set_num_threads(1)
    rng, originals = random.Random(0), []
    while len(originals) < COUNT:
        program = draw(rng, rng.choices([Builder, AliasBuilder], [3, 1])[0])
        for style in ("script", "function", "module"):
            source = replace(program, style=style).source
            originals.append(Original(f"program {len(originals)}", source, (rng.choice(IMPORT_STYLES),), tries=1))
    return originals[:COUNT]


@pytest.fixture(scope="module", params=["cases", GENERATED, "libraries"])
def originals(request):
    return request.getfixturevalue(request.param)


def write(folder, files):
    folder.mkdir()
    (folder / "pyproject.toml").touch()
    for name, file in files.items():
        (folder / name).write_text(file.text)


@pytest.fixture(scope="module")
def check(findings, tmp_path_factory):
    def check_each(programs):
        """For each program, counts its findings by (row in the original, code, severity)."""
        folder = tmp_path_factory.mktemp("programs")
        for number, files in enumerate(programs):
            write(folder / str(number), files)
        found = [Counter() for _ in programs]
        for finding in findings("--show-notes", "--no-cache", cwd=folder):
            path = Path(finding["filename"])
            number = int(path.parent.name)
            row = programs[number][path.name].origins[finding["location"]["row"]]
            found[number][row, finding["code"], finding["severity"]] += 1
        return found

    return check_each


@pytest.fixture(scope="module")
def expected(originals, check):
    found = check([rewrites.unchanged(original.source) for original in originals])
    assert sum(map(bool, found)) > len(originals) / 4
    return dict(zip(originals, found, strict=True))


@pytest.fixture
def outcomes(originals, expected, check):
    def compare(kind):
        """Returns (original, files, findings before, findings after) for each rewritten program."""
        pairs = rewritten(originals, kind)
        assert len(pairs) > len(originals) / 10
        found = check([files for _, files in pairs])
        return [(p, files, expected[p], after) for (p, files), after in zip(pairs, found, strict=True)]

    return compare


def fail_if_any(changed):
    """Lists what changed, and shows the shortest of the rewritten programs."""
    if not changed:
        return
    changed = sorted(changed, key=lambda outcome: len(outcome[0].source))
    lines = [f"{p.name}: lost {sorted(old - new)}, gained {sorted(new - old)}" for p, _, old, new in changed]
    original, files, _, _ = changed[0]
    texts = [f"\n# {original.name}\n{original.source}", *(f"# {name}\n{file.text}" for name, file in files.items())]
    pytest.fail("\n".join([f"{len(changed)} rewrites changed the findings", *lines[:30], *texts]), pytrace=False)


@pytest.mark.parametrize("kind", ["imports", "comments", "helpers"])
def test_the_findings_stay_the_same(outcomes, kind):
    fail_if_any([(p, files, before, after) for p, files, before, after in outcomes(kind) if before != after])


def shown(found):
    return Counter((row, code) for row, code, severity in found.elements() if severity != "note")


@pytest.mark.parametrize("originals", ["cases", GENERATED], indirect=True, scope="module")
def test_misleading_names_hide_nothing_in_a_program_that_trains(outcomes):
    fail_if_any([(p, files, old, new) for p, files, old, new in outcomes("names") if shown(old) - shown(new)])


def behaviour(files, folder):
    """The type of the error that the program raises, or else its gradients."""
    write(folder, files)
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        result = run(files[rewrites.MAIN].text)
    sys.modules.pop(rewrites.HELPERS.removesuffix(".py"), None)
    return type(result) if isinstance(result, Exception) else gradients_of(result)


@pytest.mark.slow
@pytest.mark.parametrize("kind", REWRITES)
def test_a_rewrite_keeps_what_pytorch_does(generated, kind, tmp_path):
    for number, (original, files) in enumerate(rewritten(generated[:45], kind)):
        before = behaviour(rewrites.unchanged(original.source), tmp_path / f"before{number}")
        after = behaviour(files, tmp_path / f"after{number}")
        assert before is after or not difference(after, before), files[rewrites.MAIN].text
