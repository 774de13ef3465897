"""Run from tests/ as `python -m differential`, with torchvet in $TORCHVET or on the PATH."""

import argparse
import json
from pathlib import Path

import torch

from .generator import generate
from .judge import reports, score
from .shrink import shrink


def parse_arguments():
    parser = argparse.ArgumentParser(prog="differential", description="Compare torchvet with real PyTorch.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000, help="how many programs to judge")
    parser.add_argument("--jsonl", type=Path, metavar="FILE", help="write each program and its label here")
    parser.add_argument("--show", type=int, default=5, metavar="K", help="how many disagreements to shrink and print")
    return parser.parse_args()


def write_jsonl(path, samples):
    lines = [json.dumps({"source": program.source, "label": verdict}) + "\n" for program, verdict in samples]
    path.write_text("".join(lines))


def show(program, verdict):
    source = shrink(program, verdict).source
    said = ", ".join(f"{code} at line {row}" if row else code for code, row in reports([source])[0])
    print(f"\n# PyTorch: {verdict}; torchvet: {said or 'nothing'}\n{source}", end="")


def main():
    arguments = parse_arguments()
    torch.set_num_threads(1)
    samples = generate(arguments.seed, arguments.count)
    if arguments.jsonl:
        write_jsonl(arguments.jsonl, samples)
    result = score(samples)
    print(result)
    print(len({op for program, _ in samples for op in program.ops}), "distinct ops drawn")
    for program, verdict in result.disagreements[: arguments.show]:
        show(program, verdict)


if __name__ == "__main__":
    main()
