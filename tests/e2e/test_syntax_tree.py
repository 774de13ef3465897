"""The lowered tree is compared with Python's own `ast`."""

import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest
from python_tree import compare

DUMP_TREE = Path(os.environ["TORCHVET"]).with_name("dump_tree")
# Valid Python that tree-sitter-python rejects or misreads when it is given the source as it stands.
MISREAD = [
    "def f():\n    return a, *[None] * 3",
    "x[*(a, b)]" if sys.version_info >= (3, 11) else "x[(*a, b)]",
    "x = 1  # comment\ry = 2\r",
    "def f():\n    x = (a +\n  b)\n    return x",
    "class A:\n    @a\n# comment\n    def f(self): pass",
    "*a.shape[:2], c\n*a.b, c = d",
    "type(x).y = 1",
    "print >> f, x",
    "f'{x:=5} {y!r:{w}}'",
    "with (a as b): pass\nwith a if c else b as d: pass",
    "(y := a if b else c)",
    "async def f():\n    await a ** b",
    "a ^ b & c | d & e ^ f",
    "x: a[b] | c | d = lambda p, *q, r=1, **s: 0",
    "if a: b; c\nelif lambda: 0: d\nelse: e;",
]


def test_what_tree_sitter_misreads_is_mended(project):
    root = project({f"{number}.py": source for number, source in enumerate(MISREAD)})
    assert compare(DUMP_TREE, sorted(root.iterdir())) == (len(MISREAD), [])


@pytest.mark.parametrize(
    "corpus",
    [sysconfig.get_path("stdlib"), find_spec("torch").submodule_search_locations[0]],
    ids=["standard library", "torch"],
)
@pytest.mark.slow
def test_a_real_corpus(corpus):
    sys.setrecursionlimit(20_000)
    paths = [
        path for path in sorted(Path(corpus).rglob("*.py")) if "site-packages" not in path.relative_to(corpus).parts
    ]
    compared, differences = compare(DUMP_TREE, paths)
    assert compared > 500
    assert not differences, "\n".join(differences)
