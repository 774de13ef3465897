"""Prints the op table for the installed torch."""

import sys
import warnings
from collections import defaultdict

import torch

from .functions import measure_function, public_ops
from .layers import measure_layer, public_layers


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    functions: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, function in public_ops().items():
        functions[tuple(measure_function(name, function))].append(name)
    layers = {name: measure_layer(cls) for name, cls in public_layers().items()}
    unmeasured = functions.pop((), []) + [f"torch.nn.{name}" for name, entry in layers.items() if not entry]
    lines = [
        "# Written by runtime-check/op_table. docs/extending.md gives the format.",
        f"torch {torch.__version__.split('+')[0]}",
    ]
    for entry, names in functions.items():
        lines += [f"op {' '.join(names)}", *entry]
    for name, layer in layers.items():
        lines += [f"layer {name}", *layer] if layer else []
    sys.stdout.writelines(f"{line}\n" for line in [*lines, *(f"unmeasured {name}" for name in unmeasured)])


if __name__ == "__main__":
    main()
