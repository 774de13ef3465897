"""Lists what each of libtorch's backward nodes saves. `python node_table.py HEADERS OUTPUT` writes the list."""

import re
import sys
from pathlib import Path

HEADER = "torch/csrc/autograd/generated/Functions.h"


def generate(headers: Path) -> str:
    """The rows of the table in the observer's saved_variables.cpp."""
    rows = []
    for name, body in re.findall(r"^struct TORCH_API (\w+) :(.*?)^};", (headers / HEADER).read_text(), re.M | re.S):
        members = re.findall(r"^\s*(?:std::vector<SavedVariable>|SavedVariable) (\w+);", body, re.M)
        visits = [f"{'STATISTIC' if member.startswith('running_') else 'SAVED'}({member})" for member in members]
        if visits:
            rows.append(f"NODE({name}, {' '.join(visits)})\n")
    return "".join(rows)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(generate(Path(sys.argv[1])))
