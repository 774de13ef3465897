"""Writes the first inputs of each fuzzer: `python -m tests.fuzz.seeds FOLDER`."""

import json
import re
import sys
from pathlib import Path

from tests.tools.lsp_client import frame, range_of

TESTS = Path(__file__).resolve().parents[1]


def programs():
    for path in sorted((TESTS / "cases").iterdir()):
        text = path.read_text()
        yield text[text.index("#include") :] if path.suffix == ".cpp" else text
    for path in sorted((TESTS / "unit").glob("*_test.cpp")):
        yield from re.findall(r'R"\((.*?)\)"[,;)}]', path.read_text(), re.DOTALL)


def notebooks():
    sources = [
        "x = 1\n",
        ["%%time\n", "y = !ls \\\n", "a\n"],
        ['s = """\n%x\n"""\r\n', "s?\n", "pip install é"],
        "  >>> if a:\n  ...     %timeit -n 1 f('\ud83d')\n",
        "In [1]: %%timeit -r1 x = 1\n   ...: /f x",
        "#@title\n%%writefile -a m.py\nfrom m import *",
    ]
    for source in sources:
        cells = [
            {"cell_type": kind, "outputs": [{"a": [1.5, float("nan")]}], "source": source}
            for kind in ("markdown", "code")
        ]
        yield json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "python"}}}, indent=1)


def messages():
    edits = [{"range": range_of("ab\nc", 1, 4), "text": "é"}, {"text": "x"}]
    document = {"uri": "cell", "version": 2}
    array = {"start": 0, "deleteCount": 0, "cells": [{"kind": 2, "document": "new"}]}
    structure = {"array": array, "didOpen": [{"uri": "new", "languageId": "python", "text": "y"}]}
    cells = {"structure": structure, "textContent": [{"document": document, "changes": edits}]}
    for params in [{"textDocument": document, "contentChanges": edits}, {"change": {"cells": cells}}, [None, 1.5]]:
        yield (frame({"id": 1, "method": "didChange", "params": params}) * 2).decode()


if __name__ == "__main__":
    for target, make in {
        "lowering": programs,
        "interpreter": programs,
        "notebook": notebooks,
        "framing": messages,
    }.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, text in enumerate(make()):
            (folder / f"seed-{number}").write_bytes(text.encode())
