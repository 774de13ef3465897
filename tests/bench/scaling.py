"""Shows what ten times the code costs: `python tests/bench/scaling.py TORCHVET FILE`.

FILE holds a model. Each copy of it has its own names for what it defines.
"""

import re
import statistics
import sys
import tempfile
from pathlib import Path

from against_ruff import ROUNDS, measure

COPIES = (20, 200)
LARGEST_FILE = 8 << 20


def renamed(text, number):
    names = "|".join(re.findall(r"^(?:class|def) (\w+)", text, re.MULTILINE))
    return re.sub(rf"\b({names})\b", rf"\1_{number}", text)


def cost(torchvet, texts):
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            if Path(folder, f"model_{number}.py").write_bytes(text.encode()) > LARGEST_FILE:
                sys.exit("The copies would be past the size limit, and not checked. Take a smaller file.")
        rounds = [measure(torchvet, "check", "--isolated", "--no-cache", folder) for _ in range(ROUNDS)]
    return statistics.median(row[0] for row in rounds), statistics.median(row[2] for row in rounds)


if __name__ == "__main__":
    torchvet, text = sys.argv[1], Path(sys.argv[2]).read_text()
    for name, arrange in {"more files": list, "one longer file": lambda copies: ["\n".join(copies)]}.items():
        few, many = (cost(torchvet, arrange(renamed(text, number) for number in range(count))) for count in COPIES)
        print(
            f"{name}: {many[0] / few[0]:.1f} times the CPU time ({few[0]:.2f} s to {many[0]:.2f} s), "
            f"{many[1] / few[1]:.1f} times the memory ({few[1]:.0f} MB to {many[1]:.0f} MB)"
        )
