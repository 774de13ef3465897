"""Compares a training step under `torchvet verify` with a plain one, and follows memory over 10,000 steps.

Usage: verify_overhead.py TORCHVET
Both processes stay alive and take turns, so that a change in the machine's speed touches both alike.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

# The steps in a turn, and the turns.
PLANS = {"tiny": (100, 15), "resnet18": (1, 12)}
# A process keeps its luck with memory for life, so several pairs are tried.
PAIRS = 6


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def serve(name):
    """Answers each number of steps with the seconds that one took, and the memory in use."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tools"))
    import models
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    step = models.stepper(*(models.resnet18(4, 224) if name == "resnet18" else models.MAKERS[name]()))
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line)):
            step()
        print((time.perf_counter() - start) / int(line), resident_megabytes(), flush=True)


def start(prefix, name):
    command = [*prefix, sys.executable, __file__, "--serve", name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, steps):
    print(steps, file=process.stdin, flush=True)
    return [float(word) for word in process.stdout.readline().split()]


def main(torchvet):
    verify = [torchvet, "verify", "--no-static", "--"]
    for name, (steps, turns) in PLANS.items():
        pairs = []
        for _ in range(PAIRS):
            with start([], name) as plain, start(verify, name) as observed:
                # The first turn is the warm-up.
                pairs += [(ask(plain, steps)[0], ask(observed, steps)[0]) for _ in range(turns + 1)][1:]
        low, ratio, high = statistics.quantiles(ours / theirs for theirs, ours in pairs)
        print(
            f"{name}: {statistics.median(theirs for theirs, _ in pairs) * 1e3:.2f} ms a plain step; "
            f"{ratio:.2f} times that (quartiles {low:.2f} and {high:.2f})"
        )
    for label, prefix in [("plain", []), ("observed", verify)]:
        with start(prefix, "tiny") as process:
            sizes = [ask(process, steps)[1] for steps in (100, 900, 9000)]
        print(f"{label}: " + ", ".join(f"{size:.1f}" for size in sizes) + " MB after 100, 1,000 and 10,000 steps")


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "--serve" else main(sys.argv[1])
