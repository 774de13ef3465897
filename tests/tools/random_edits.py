"""Edits files at random through the server, and holds its findings to those of a fresh `torchvet check`.

Run as `python tests/tools/random_edits.py TORCHVET COUNT [SEED]`. It also prints the server's memory.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from lsp_client import PULLS, Client, position_of, range_of

CASES = Path(__file__).resolve().parents[1] / "cases"
PIECES = [
    *"()[]{}:,.'\"#\\\n\t =é😀",
    "\r\n",
    "\r",
    '"""',
    "    ",
    "def ",
    " += ",
    "_(",
    ".clone()",
    "import first\n",
    "\0",
]
EDITS_OF_A_TEXT = 12


def random_change(rng, text):
    begin = rng.randint(0, len(text))
    end = min(len(text), begin + rng.choice([0, 0, 1, 2, 8, 60]))
    inserted = rng.choice(["", rng.choice(PIECES), rng.choice(PIECES)])
    lines = text.splitlines(keepends=True)
    if lines and rng.random() < 0.4:
        begin = end = text.rfind("\n", 0, begin) + 1
        inserted = rng.choice(lines)
    # No position is within a line ending.
    begin, end = (at - (text[at - 1 : at + 1] == "\r\n") for at in (begin, end))
    return begin, end, inserted


def fresh_findings(torchvet, path, text):
    output = subprocess.run(
        [torchvet, "check", "--output-format", "json", path], capture_output=True, check=False
    ).stdout
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [
        (found["code"], found["message"], row, position_of(lines[row], found["location"]["column"] - 1)["character"])
        for found in json.loads(output)
        for row in [found["location"]["row"] - 1]
    ]


def edit_at_random(torchvet, folder, count, seed, compare_every):
    """Returns how many findings were compared, and the memory after each tenth of the edits."""
    rng, client, compared, memory = random.Random(seed), Client([torchvet, "server"]), 0, []
    client.start(folder, capabilities=PULLS)
    texts = {folder / name: "" for name in ("first.py", "second.py", "third.cpp")}
    for path in texts:
        path.touch()
        client.open(path.as_uri(), "", "cpp" if path.suffix == ".cpp" else "python")
    for step in range(count):
        if step % EDITS_OF_A_TEXT == 0:
            path = rng.choice(list(texts))
            texts[path] = rng.choice(sorted(CASES.glob(f"*{path.suffix}"))).read_text()
            client.change(path.as_uri(), {"text": texts[path]})
        uri, text = path.as_uri(), texts[path]
        begin, end, inserted = random_change(rng, text)
        client.change(uri, {"range": range_of(text, begin, end), "text": inserted})
        text = texts[path] = text[:begin] + inserted + text[end:]
        diagnostics = client.pull(uri)
        client.request(
            "textDocument/hover", textDocument={"uri": uri}, position=position_of(text, rng.randint(0, len(text)))
        )
        client.request(
            "textDocument/codeAction", textDocument={"uri": uri}, range=range_of(text, 0, len(text)), context={}
        )
        if step % compare_every == 0:
            for other, content in texts.items():
                other.write_bytes(content.encode())
            served = [
                (found["code"], found["message"].rpartition("\nhelp: ")[0], start["line"], start["character"])
                for found in diagnostics
                for start in [found["range"]["start"]]
            ]
            assert served == fresh_findings(torchvet, path, text), f"seed {seed}, edit {step}:\n{text}"
            compared += len(served)
        if (step + 1) % (count // 10) == 0:
            memory.append(round(client.memory()))
    assert client.stop() == 0
    return compared, memory


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        result = edit_at_random(sys.argv[1], Path(scratch), int(sys.argv[2]), int([*sys.argv, 0][3]), compare_every=25)
    print("{} findings were compared; memory in MB: {}".format(*result))
