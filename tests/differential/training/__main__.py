"""Run from tests/ as `python -m differential.training`, with torchvet in $TORCHVET or on the PATH."""

import argparse

import torch

from .generator import generate
from .judge import score

parser = argparse.ArgumentParser(prog="differential.training", description="Compare torchvet with real training.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--count", type=int, default=500, help="how many programs to judge")
parser.add_argument("--show", type=int, default=3, metavar="K", help="how many of each kind of disagreement to print")
arguments = parser.parse_args()
torch.set_num_threads(1)
result = score(generate(arguments.seed, arguments.count))
for disagreements in (result.false_alarms, result.bad_fixes, result.misses):
    for remark, source in disagreements[: arguments.show]:
        print(f"# {remark}\n{source}")
print(result)
