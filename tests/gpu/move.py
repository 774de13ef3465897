"""Runs programs that were written for the CPU on another device, in turn, and notes how each ends.

`python -m gpu.move [--device DEVICE [--witness]] RESULTS PROGRAM...` appends a line of JSON to RESULTS for each.
"""

import argparse
import contextlib
import faulthandler
import gc
import json
import runpy
import traceback

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


class Witness(TorchFunctionMode):
    """Notes which functions have returned a tensor on which device."""

    def __init__(self, wanted):
        super().__init__()
        self.wanted, self.devices = torch.device(wanted).type, {}

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        if not torch.compiler.is_compiling() and function is not torch.Tensor.cpu:
            self.note(getattr(function, "__name__", "?"), result)
        return result

    def note(self, name, result):
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and not self.may_stay_behind(tensor):
                self.devices.setdefault(tensor.device.type, set()).add(name)

    def may_stay_behind(self, tensor):
        """An optimizer's count of steps and a generator's state belong on the host."""
        return tensor.device.type != self.wanted and (tensor.dim() == 0 or tensor.dtype is torch.uint8)


@contextlib.contextmanager
def modes(device, witness):
    with torch.device(device), witness or contextlib.nullcontext():
        yield


@contextlib.contextmanager
def default_device(device, witness):
    """torch turns its modes off for all of `backward()`, in which a Function or a hook may make tensors too."""
    run_backward = torch.autograd._engine_run_backward
    torch.autograd._engine_run_backward = modes(device, witness)(run_backward)
    try:
        with modes(device, witness):
            yield
    finally:
        torch.autograd._engine_run_backward = run_backward


def gpu_allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


def outcome_of(name, device, witness):
    torch.manual_seed(0)
    before, error, trace = gpu_allocations(), "", ""
    try:
        with torch.enable_grad(), default_device(device, witness) if device else contextlib.nullcontext():
            runpy.run_path(name, run_name="__main__")
    except Exception as raised:
        error, trace = f"{type(raised).__name__}: {raised}", traceback.format_exc()
    gc.enable()
    if torch.cuda.is_initialized():
        # After a kernel's error every later program would fail. This raises it here, and ends the process.
        torch.cuda.synchronize()
    devices = {device: sorted(names) for device, names in witness.devices.items()} if witness else {}
    return {"error": error, "trace": trace, "devices": devices, "gpu_allocations": gpu_allocations() - before}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--witness", action="store_true", help="note the device of every tensor")
    parser.add_argument("--limit", type=float, default=3600, help="seconds for each program")
    parser.add_argument("results")
    parser.add_argument("programs", nargs="+")
    options = parser.parse_args()
    for name in options.programs:
        faulthandler.dump_traceback_later(options.limit, exit=True)
        outcome = outcome_of(name, options.device, Witness(options.device) if options.witness else None)
        with open(options.results, "a") as file:
            file.write(json.dumps({"name": name, **outcome}) + "\n")
    faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
