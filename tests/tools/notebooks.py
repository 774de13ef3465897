"""Builds notebooks for the tests."""

import json

IMPORT = "import torch"
MAKE = "y = torch.exp(torch.ones(2, requires_grad=True))"
WRITE = "y += 1"
TRAIN = "y.sum().backward()"
FAULT = f"{MAKE}\n{WRITE}\n{TRAIN}"


def notebook(*sources, language="python", metadata=None, outputs=None, **options):
    """A source that begins with `# Title` makes a Markdown cell. The options are those of `json.dumps`."""

    def cell(source):
        if source.startswith("# Title"):
            return {"cell_type": "markdown", "metadata": {}, "source": source}
        shown = outputs or [{"output_type": "stream", "source": ["y += 1"], "text": ["é\n"], "cells": [{}]}]
        return {"cell_type": "code", "metadata": {"n": 1e-7}, "outputs": shown, "source": source.splitlines(True)}

    metadata = {"kernelspec": {"language": language}} if metadata is None else metadata
    return json.dumps({"cells": list(map(cell, sources)), "metadata": metadata, "nbformat": 4}, **options)


def sources_in(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def prefixed(code, first, others=None):
    """Puts `first` before the first line, and `others`, or `first` again, before the rest."""
    return first + code.replace("\n", "\n" + (first if others is None else others))


def place_of(code, cells):
    """The cell, row and column, each from 1, of the last occurrence of `code`."""
    number = max(number for number, cell in enumerate(cells, 1) if code in cell)
    rows = cells[number - 1].rpartition(code)[0].replace("\r\n", "\n").split("\n")
    return number, len(rows), len(rows[-1]) + 1


# In each, the one finding is TV101 at the last WRITE.
ONE_FAULT = {
    "indented": [IMPORT, prefixed(FAULT, "    ")],
    "indented after a block": [f"{IMPORT}\ndef helper():\n    return 1", prefixed(FAULT, "    ")],
    "indented by tabs, after blank rows": [IMPORT, "\n \n" + prefixed(f"if True:\n{prefixed(FAULT, '  ')}", "\t")],
    "only the first row is indented": [IMPORT, f" {FAULT}"],
    "indented below a magic": [IMPORT, "%%time\n" + prefixed(FAULT, "  ")],
    "carriage returns": [IMPORT, "%%time\r\n!ls \\\r\n (\r\n" + FAULT.replace("\n", "\r\n")],
    "doctest prompts": [IMPORT, f">>> {MAKE}\n>>> if True:\n...     {WRITE}\n...\n>>> {TRAIN}"],
    "IPython prompts": [f"In [1]: {IMPORT}", prefixed(FAULT, "In [12]: ", "    ...: ")],
    "escapes": [IMPORT, "/print 1 2\n,print a b\n;print it's (\n!!ls\n??torch\n%%time?", FAULT],
    "bare magics": [IMPORT, 'cd "my dir"', "pip install -q x>=1", "ls *.py", "cd ..", "ll | head", "cd $HOME", FAULT],
    "names of magics": [IMPORT, f"env = 1\nenv += (\n  1)\ntime = env\ntime - (\n  1)\nrun = print\nrun (\n)\n{FAULT}"],
    "raise": [IMPORT, "raise NotImplementedError()", FAULT],
    "raise in a call": [IMPORT, MAKE, "def f():\n  with torch.no_grad():\n    raise KeyError\nf()", WRITE, TRAIN],
    "raise after the write": [IMPORT, MAKE, f"{WRITE}\nraise SystemExit", TRAIN],
    "assert": [IMPORT, MAKE, "assert False, 'stop'\ny = y.clone()", "assert 0\ny = y.clone()", WRITE, TRAIN],
    "exit": [f"{IMPORT}, sys", MAKE, "sys.exit(0)\ny = y.clone()", WRITE, TRAIN],
    "a command does not bind `_`": [IMPORT, f"_ = {MAKE}\nz = !ls\nz *= 2\n{WRITE}\n{TRAIN}"],
    "nested magics": [IMPORT, "%%capture\n%%bash\necho 'a (", f"%%capture out\n%%time\n{FAULT}"],
    "an extension's magic": [IMPORT, "%%mermaid\ngraph TD\nA --> B\nthis is prose", MAKE, f"%%wandb\n{WRITE}", TRAIN],
    "timed statement": [IMPORT, MAKE, f"if True:\n    %time for _ in range(1): {WRITE}\n    pass", TRAIN],
    "timeit trains": [IMPORT, MAKE, WRITE, f"%timeit -n 1 -r1 {TRAIN}"],
    "prun trains": [IMPORT, MAKE, WRITE, f"%prun -s time -q {TRAIN}"],
    "timeit keeps its names": [IMPORT, MAKE, "%%timeit\ny = 0", "%timeit y = 0", WRITE, TRAIN],
    "timeit's setup": [IMPORT, MAKE, "%%timeit -n 1 y = 0\ny -= 1", WRITE, TRAIN],
    "writefile": [f"%%writefile train.py\n{IMPORT}\n{FAULT}", "!python train.py"],
    "writefile appends": [f"%%file 'a b.py'\n{IMPORT}\n{MAKE}", "y = 0", f"%%writefile -a 'a b.py'\n{WRITE}\n{TRAIN}"],
    "writefile of other text": [IMPORT, "%%writefile a.yaml\n- a: (", "%%writefile Makefile\nA = b\nall:", FAULT],
    "a program binds none of the kernel's names": [IMPORT, MAKE, "%%writefile a.py\ny = 0", WRITE, TRAIN],
    "python3": [f"%%python3\n{IMPORT}\n{FAULT}"],
    "script": ["%%script false --no-raise-error\n(", f"%%script /usr/bin/python3.11 -u\n{IMPORT}\n{FAULT}"],
    "a written module is imported": [
        "%%writefile nets.py\nimport torch as th\ndef make():\n    return th.ones(2, requires_grad=True).exp()",
        f"%%writefile lib/more.py\nfrom nets import *\ndef bump(y):\n    {WRITE}\n    return y.sum()",
        "from lib import more\nmore.bump(more.make()).backward()",
    ],
    "Colab": [IMPORT, "#@title Setup\n%%bash\necho \"it's (", f"#@title Train\nn = 1 #@param\n{FAULT}"],
    "Databricks": [
        IMPORT,
        "%md\n# Title\nLet's train (now",
        "%md It's\ny = 0",
        "%sql\nselect * from t",
        "%sql \nselect a,\n b\nfrom t",
        "%sql select a,\n b\nfrom t",
        "%sh\nfor x in *; do",
        "%scala\nval x = 1",
        f"%python\n{FAULT}",
    ],
    "a line of SQL": [IMPORT, f"%sql select 1\n{FAULT}"],
}
