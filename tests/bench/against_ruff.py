"""Times torchvet beside ruff on the same files: `python tests/bench/against_ruff.py TORCHVET PATH...`."""

import os
import statistics
import subprocess
import sys

ROUNDS = 3


def measure(command):
    """CPU seconds, and peak memory in MB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    torchvet, *paths = sys.argv[1:]
    commands = {
        "ruff": ["ruff", "check", "--no-cache", "--isolated", "--select", "E4,E7,E9,F", *paths],
        "torchvet": [torchvet, "check", "--no-cache", "--isolated", *paths],
    }
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    seconds = {name: statistics.median(r[name][0] for r in rounds) for name in commands}
    for name in commands:
        print(f"{name}: {seconds[name]:.1f} s of CPU, {max(r[name][1] for r in rounds):.0f} MB")
    print(f"ratio: {seconds['torchvet'] / seconds['ruff']:.1f}")
