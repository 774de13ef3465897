"""Runs a program in PyTorch, and says what its training did."""

import warnings
from dataclasses import dataclass
from unittest import mock

import torch
import torch.distributed as dist
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook


@dataclass
class Outcome:
    error: str = ""
    got_gradient: tuple = ()  # For each parameter, in the order in which they were made.
    moved: tuple = ()
    values: torch.Tensor | None = None  # The weights after each step and at the end, the scores and the predictions.
    keeps_graph: bool = False
    was_averaged: bool = False

    def differences(self, other):
        """The names of what differs."""
        names = ["error", "got_gradient", "moved", "keeps_graph", "was_averaged"]
        found = [name for name in names if getattr(self, name) != getattr(other, name)]
        if found or self.error:
            return found
        is_same = self.values.shape == other.values.shape and self.values.allclose(
            other.values, atol=1e-6, equal_nan=True
        )
        return [] if is_same else ["values"]


class Watcher:
    """Notes each parameter that a Module registers, and each averaging of gradients."""

    def __init__(self):
        self.parameters = []
        self.first_values = {}
        self.steps = []
        self.with_gradient = set()
        self.was_averaged = False

    def register(self, module, name, parameter):
        if parameter is None or any(parameter is known for known in self.parameters):
            return
        number = len(self.parameters)
        self.parameters.append(parameter)
        parameter.register_hook(lambda _: self.with_gradient.add(number))

    def note_first_values(self, module, inputs):
        for number, parameter in enumerate(self.parameters):
            if number not in self.first_values:
                self.first_values[number] = parameter.detach().clone()

    def note_step(self, optimizer, args, options):
        self.steps += [parameter.detach().clone() for parameter in self.parameters]

    def replicate(self, *args, **options):
        def average(state, bucket):
            self.was_averaged = True
            done = torch.futures.Future()
            done.set_result(bucket.buffer())
            return done

        if not dist.is_initialized():
            dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        wrapper = DistributedDataParallel(*args, **options)
        wrapper.register_comm_hook(None, average)
        return wrapper


def has_graph(log):
    return any(isinstance(one, torch.Tensor) and one.grad_fn for one in (log if isinstance(log, list) else [log]))


def run(source):
    watcher, names = Watcher(), {}
    torch.manual_seed(0)
    with (
        warnings.catch_warnings(action="ignore"),
        register_module_parameter_registration_hook(watcher.register),
        torch.nn.modules.module.register_module_forward_pre_hook(watcher.note_first_values),
        register_optimizer_step_post_hook(watcher.note_step),
        mock.patch("torch.nn.parallel.DistributedDataParallel", watcher.replicate),
    ):
        try:
            exec(compile(source, "program.py", "exec"), names)
        except (RuntimeError, AssertionError) as error:
            return Outcome(error=str(error)[:60])
    weights = [parameter.detach() for parameter in watcher.parameters]
    values = [*watcher.steps, *weights, torch.tensor(names["scores"]), names["predictions"]]
    return Outcome(
        got_gradient=tuple(number in watcher.with_gradient for number in range(len(weights))),
        moved=tuple(not torch.equal(watcher.first_values[number], last) for number, last in enumerate(weights)),
        values=torch.cat([one.flatten() for one in values]),
        keeps_graph=has_graph(names["log"]),
        was_averaged=watcher.was_averaged,
    )
