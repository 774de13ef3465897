"""Reads the pairs of programs in `pairs/`, and runs them with the real libraries.

Each file is about one library. What comes before its first `## title` begins each of its programs. Below a title is a
faulty program and its correct twin in one text, in which a comment at the end of a line says where the line belongs:

    # faulty         only in the faulty program
    # faulty: CODE   the same, and torchvet must report it
    # correct        only in the correct program
    # expect: CODE   in both, and torchvet must report it in the faulty one

A fault for which PyTorch raises nothing has to fail an `assert` in its program.
"""

import re
import runpy
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch
from differential.judge import label_of_error

MARK = re.compile(r"  # (faulty|correct|expect)(?:: (TV\d+))?$")
RAISING = {"TV101", "TV102", "TV103", "TV104", "TV106", "TV306"}
SILENT = "a failed assert"
# `scripts/test-libraries` installs what these need.
OPTIONAL = {"accelerate", "einops", "lightning", "numba", "transformers", "triton"}


@dataclass(frozen=True)
class Program:
    library: str
    name: str
    source: str
    findings: list

    @property
    def outcome(self):
        """What running it must come to: the rule whose error it raises, a failed assert, or None."""
        return next((code if code in RAISING else SILENT for _, code in self.findings), None)


def one_twin(library, title, text, side):
    lines, findings = [], []
    for line in text.splitlines():
        mark = MARK.search(line)
        if mark and mark[1] not in (side, "expect"):
            continue
        lines.append(MARK.sub("", line))
        if mark and mark[2] and side == "faulty":
            findings.append((len(lines), mark[2]))
    assert findings or side == "correct", f"{title} marks no fault"
    return Program(library, re.sub(r"\W+", "_", f"{library} {title} {side}"), "\n".join(lines) + "\n", findings)


def read_programs():
    for path in sorted(Path(__file__).parent.glob("pairs/*.txt")):
        prelude, *parts = re.split(r"^## (.*)\n", path.read_text(), flags=re.MULTILINE)
        for title, body in zip(parts[::2], parts[1::2], strict=True):
            for side in ("faulty", "correct"):
                yield one_twin(path.stem, title, prelude + body, side)


PROGRAMS = list(read_programs())


def write(program, folder):
    path = folder / f"{program.name}.py"
    path.write_text(program.source)
    return path


def run(program, folder):
    """What the program comes to, in the terms of `Program.outcome`."""
    torch.manual_seed(0)
    try:
        with warnings.catch_warnings(), torch.enable_grad():
            warnings.simplefilter("ignore")
            runpy.run_path(str(write(program, folder)), run_name="__main__")
    except AssertionError:
        return SILENT
    except RuntimeError as error:
        others = {"a second time": "TV106", "incorrect number of gradients": "TV306"}
        label = label_of_error(error) or next((code for text, code in others.items() if text in str(error)), None)
        if label is None:
            raise
        return label
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    return None


def verdicts(findings, folder, programs, *flags):
    """The (row, code) of torchvet's findings in each program, by its name. Each is a project of its own."""
    found = {program.name: [] for program in programs}
    for program in programs:
        (folder / program.name).mkdir()
        (folder / program.name / "pyproject.toml").touch()
        write(program, folder / program.name)
    for finding in findings(*flags, folder):
        found[Path(finding["filename"]).stem].append((finding["location"]["row"], finding["code"]))
    return found
