"""Run from tests/ as `python -m differential.plain_python`, with a build of the tests' torchvet in $TORCHVET."""

import argparse
import sys

from .generator import generate
from .judge import explain, score


def main():
    parser = argparse.ArgumentParser(prog="plain_python", description="Compare torchvet's interpreter with CPython.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000, help="how many programs to judge")
    parser.add_argument("--show", type=int, default=5, metavar="K", help="how many wrong programs to shrink and print")
    arguments = parser.parse_args()
    result = score(generate(arguments.seed, arguments.count))
    print(result)
    for program in result.wrong_programs[: arguments.show]:
        print(f"\n{explain(program)}")
    return 1 if result.wrong_programs else 0


if __name__ == "__main__":
    sys.exit(main())
