"""Scores torchvet beside torch-preflight and TorchFix: `python tests/bench/against_peers.py TORCHVET CASES`.

CASES is a folder of `NAME.bad.py`, with `# expect: CODE` markers, and `NAME.ok.py`. The other two tools must be on the
PATH. A tool catches a fault if it reports, anywhere in the file, one of its rules for that kind of fault. Only those
rules count as false alarms.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MARKER = re.compile(r"[ \t]*# expect: (TV\d+)")
# Each tool's rules for the faults of training, with torchvet's code for the same fault.
PREFLIGHT = {"TG001": "TV603", "TG002": "TV603", "TG003": "TV601", "TG005": "TV604", "TG006": "TV604", "TG011": "TV602"}
TORCHFIX = {"TOR003": "TV501"}


def output(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        sys.exit(f"{command[0]} failed: {result.stderr}")
    return result.stdout + (result.stderr if command[0] == "torchfix" else "")


def codes_by_tool(torchvet: str, path: Path) -> dict[str, set[str]]:
    own = json.loads(output(torchvet, "check", "--isolated", "--no-cache", "--output-format", "json", path))
    preflight = json.loads(output("torch-preflight", "check", "--format", "json", path))["diagnostics"]
    torchfix = re.findall(r"TOR\d+", output("torchfix", "--select=ALL", path))
    return {
        "torchvet": {finding["code"] for finding in own},
        "torch-preflight": {PREFLIGHT[one["code"]] for one in preflight if one["code"] in PREFLIGHT},
        "TorchFix": {TORCHFIX[code] for code in torchfix if code in TORCHFIX},
    }


def main(torchvet: str, folder: str) -> None:
    faulty, correct = [], []
    for case in sorted(Path(folder).glob("*.py")):
        text = case.read_text(encoding="utf-8")
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.py")
            path.write_text(MARKER.sub("", text), encoding="utf-8")
            found = codes_by_tool(torchvet, path)
        if ".bad" in case.suffixes:
            faulty.append({tool: bool(codes & set(MARKER.findall(text))) for tool, codes in found.items()})
        else:
            correct.append({tool: bool(codes) for tool, codes in found.items()})
    for tool in faulty[0]:
        caught, alarms = (sum(case[tool] for case in cases) for cases in (faulty, correct))
        print(f"{tool}: caught {caught} of {len(faulty)}, false alarms {alarms} of {len(correct)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
