"""The reader of cells is compared with IPython, on cells that are put together at random."""

import ast
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager
from notebooks import notebook, prefixed

DUMP_TREE = Path(os.environ["TORCHVET"]).with_name("dump_tree")
PYTHON = [
    "a = b % c",
    "a %= 2",
    "a = b != c",
    "f(a, k=1)  # why? !x",
    "a = (b\n% c\n!= d)",
    "a = [\n  1\n  , 2,\n]",
    "a = b \\\n  % c",
    "a = b \\\n/ c",
    "a = '''\n%x\n!y?\n'''",
    "a = '# ?'; b = \"it's = !\"",
    "a = '\\'' + r'\\\\'",
    "a = f'{b!r} {c:%Y}'",
    "ls = cd = 1",
    "...",
    "a = {...: 1}",
    "# %magic (",
    "",
]
ARGUMENTS = ["", " x", " -q x>=1", " it's", ' "a b"', " {a} $b", " a \\\n  b", " # c", " a = b"]
COMMANDS = ["!ls", "!!ls", "%env", "%pip install", "a = !ls", "a, b = %env", "a[0].b=!ls", "if a: b = !ls"]
WHOLE_COMMANDS = ["a?", "a.b??", "?a", "??a.b", "%env?", "a.*b?", "?", "/auto a b", ",auto a b", ";auto a b"]
TIMED = ["%time a += 1", "%time  f(a); g(b)", "a = %time f(b)", "%time for a in b: c", "%time !ls", "%time a = !ls"]
HEADERS = ["if a:", "for a in b:", "def f(a=1):", "with a as b:", "class A:"]
TRANSFORMER = TransformerManager()


def statements(rng, depth=0):
    def one():
        kind = rng.random()
        if kind < 0.2 and depth < 2:
            return f"{rng.choice(HEADERS)}\n" + prefixed(statements(rng, depth + 1), rng.choice(["  ", "    "]))
        if kind < 0.45:
            return rng.choice(COMMANDS) + rng.choice(ARGUMENTS)
        return rng.choice(rng.choice([PYTHON, PYTHON, WHOLE_COMMANDS, TIMED]))

    return "\n".join(one() for _ in range(rng.randint(1, 3)))


def random_cell(rng):
    def dressed(code):
        prompts = rng.choice([(">>> ", "... "), ("In [3]: ", "   ...: "), *[("", "")] * 4])
        return rng.choice(["", "", "\n", "  \n"]) + prefixed(prefixed(code, *prompts), rng.choice(["", "", " ", "\t"]))

    code = statements(rng)
    if rng.random() < 0.25:
        return rng.choice(["%%time", "\n%%capture out", "%%capture\n%%time", "%%bash"]) + "\n" + dressed(code)
    return dressed(code)


class Magics(ast.NodeTransformer):
    """Puts the Python that a magic runs in its place, and `_` in that of any other command."""

    def visit_Expr(self, node):
        match node.value:
            case ast.Call(func=ast.Attribute(attr="run_cell_magic"), args=[name, _, body]):
                return [] if name.value == "bash" else as_python(body.value).body
            case ast.Call(func=ast.Attribute(attr="run_line_magic"), args=[ast.Constant("time"), code]):
                return as_python(code.value).body
        return self.generic_visit(node)

    def visit_Call(self, node):
        match node:
            case ast.Call(func=ast.Attribute(attr="run_line_magic"), args=[ast.Constant("time"), code]):
                return as_python(code.value).body[0].value
            case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name("get_ipython"))) | ast.Name("auto")):
                return ast.Name("_")
        return node


def as_python(cell):
    return Magics().visit(ast.parse(TRANSFORMER.transform_cell(cell)))


def trees(paths):
    listing = "".join(f"{path}\n" for path in paths)
    dumps = subprocess.run([DUMP_TREE], input=listing, capture_output=True, text=True, check=True).stdout
    # The lengths of calls change with their indentation, and a command's name is as long as the command.
    return re.sub(r"Name _+", "Name _", re.sub(r" @\d+", "", dumps)).splitlines()


def test_a_cell_is_read_as_ipython_reads_it(project):
    rng = random.Random(int(os.environ.get("TORCHVET_SEED", "0")))
    cells, files = [], {}
    while len(cells) < 600:
        cell = random_cell(rng)
        try:
            files[f"{len(cells)}.py"] = ast.unparse(as_python(cell))
        except SyntaxError:
            continue
        files[f"{len(cells)}.ipynb"] = notebook(cell)
        cells.append(cell)
    folder = project(files)
    dumps = trees(folder / name for name in files)
    for cell, expected, read in zip(cells, dumps[::2], dumps[1::2], strict=True):
        assert read == f"(Block(Block{expected}))", cell


def test_every_magic_may_be_bare(project, findings, tmp_path):
    script = "from IPython import InteractiveShell as S; print(*S.instance().magics_manager.lsmagic()['line'])"
    environment = os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")}
    names = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    assert "cd" in names
    assert findings(cwd=project({"n.ipynb": notebook(*(f'{name} "a b"' for name in names))})) == []
