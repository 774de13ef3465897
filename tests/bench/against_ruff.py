"""Times torchvet beside ruff on the same folder: `python tests/bench/against_ruff.py TORCHVET FOLDER [FILE]`.

FILE, within FOLDER, is changed for the last row, and put back.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3


def measure(*command, **variables):
    """CPU seconds, wall seconds, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024


def one_round(torchvet, folder, file=None):
    rows = {"ruff": measure("ruff", "check", "--no-cache", "--isolated", "--select", "E4,E7,E9,F", folder)}
    with tempfile.TemporaryDirectory() as cache:
        for name in ("cold", "warm"):
            rows[name] = measure(torchvet, "check", "--isolated", folder, TORCHVET_CACHE_DIR=cache)
        if file:
            original = Path(file).read_bytes()
            try:
                Path(file).write_bytes(original + b"changed = True\n")
                # The cache keeps nothing of a file that is only just written, which would spare the check some work.
                time.sleep(0.1)
                rows["one changed file"] = measure(torchvet, "check", "--isolated", file, TORCHVET_CACHE_DIR=cache)
            finally:
                Path(file).write_bytes(original)
    return rows


if __name__ == "__main__":
    rounds = [one_round(*sys.argv[1:]) for _ in range(ROUNDS)]
    for name in rounds[0]:
        cpu, wall, memory = (statistics.median(rows[name][column] for rows in rounds) for column in range(3))
        ratio = statistics.median(rows[name][0] / rows["ruff"][0] for rows in rounds)
        print(f"{name}: {cpu:.2f} s of CPU ({ratio:.2f} times ruff's), {wall:.2f} s of wall time, {memory:.0f} MB")
