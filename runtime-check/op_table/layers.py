"""The table's entries for the layers of torch.nn. A layer is an op whose arguments include its attributes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.testing._internal.common_modules import module_db

from .cases import measure_forms, write_cases, write_parameters
from .probe import Call, map_tensors
from .samples import Sample, layer_samples
from .signature import Signature, python_signature

# These call other modules, so analyzers/torch/models/ describes them.
CONTAINERS = {
    "Container",
    "DataParallel",
    "Module",
    "ModuleDict",
    "ModuleList",
    "ParameterDict",
    "ParameterList",
    "Sequential",
    "RNNBase",
    "RNNCellBase",
}
SAMPLES_PER_LAYER = 12


@dataclass
class Built:
    layer: nn.Module
    options: dict[str, Any]
    inputs: Sample


def public_layers() -> dict[str, type[nn.Module]]:
    found = {name: getattr(nn, name) for name in dir(nn) if name not in CONTAINERS}
    return {name: cls for name, cls in found.items() if isinstance(cls, type) and issubclass(cls, nn.Module)}


def method_signature(method: Any) -> Signature:
    return Signature(python_signature(method).parameters[1:])


def constructor_signature(cls: type[nn.Module]) -> Signature:
    if issubclass(cls, nn.RNNBase):
        return Signature([p for p in method_signature(nn.RNNBase.__init__).parameters if p.names != ["mode"]])
    return Signature() if cls.__init__ is nn.Module.__init__ else method_signature(cls.__init__)


def samples_of(cls: type[nn.Module]) -> list[tuple[Sample, Sample]]:
    torch.manual_seed(0)
    if written := layer_samples().get(cls.__name__):
        return written
    infos = [info for info in module_db if info.module_cls is cls]
    inputs = [i for info in infos for i in info.module_inputs_func(info, "cpu", torch.float32, False, True)]
    inputs = [i for i in inputs if i.forward_input and "no_batch" not in i.desc and "scalar" not in i.desc]
    pairs = [(i.constructor_input, i.forward_input) for i in inputs[:: len(inputs) // SAMPLES_PER_LAYER + 1]]
    return [((tuple(made.args), made.kwargs), (tuple(given.args), given.kwargs)) for made, given in pairs]


def build(cls: type[nn.Module]) -> Iterator[Built]:
    """Each sample, and the first few again with each flag flipped."""
    constructor = constructor_signature(cls)
    for number, ((args, kwargs), inputs) in enumerate(samples_of(cls)):
        given = dict(zip(filter(None, constructor.slots(args, {})), args, strict=False)) | kwargs
        options = constructor.bind((), given)
        flips = [{name: not value} for name, value in options.items() if isinstance(value, bool) and name[0] != "_"]
        for flip in [{}, *flips] if number < 4 else [{}]:
            with suppress(Exception):
                layer = cls(**given | flip)
                layer(*map_tensors(inputs[0], torch.clone), **inputs[1])  # A lazy layer makes its parameters now.
                yield Built(layer, options | flip, inputs)


def own_tensors(layer: nn.Module) -> dict[str, torch.Tensor]:
    """Those that code refers to by name. The deeper layers of an RNN are left to `nested`."""
    found = [*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)]
    return {name: tensor for name, tensor in found if not isinstance(layer, nn.RNNBase) or name.endswith("_l0")}


def make_call(built: Built, forward: Signature, names: list[str], training: bool) -> Call:
    layer, (args, kwargs) = built.layer, built.inputs
    slots = forward.slots(args, kwargs)
    own = own_tensors(layer)
    nested = [p for p in layer.parameters() if not any(p is tensor for tensor in own.values())]
    state = built.options | {"training": training} | dict.fromkeys(names) | own | {"nested": nested or None}
    attributes = {f"self.{name}": value for name, value in state.items()}

    def invoke(values: dict[str, Any]) -> Any:
        given = [values[slot] for slot in slots if slot]
        return layer.train(training)(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))

    return Call(invoke, forward.bind(args, kwargs) | attributes, frozenset(attributes))


def write_tensors(builds: list[Built], names: list[str]) -> str:
    """Each parameter and buffer, with the flags that it needs."""
    words = []
    for name in names:
        having = [built for built in builds if name in own_tensors(built.layer)]
        lacking = [built for built in builds if name not in own_tensors(built.layer)]
        needed = [
            o
            for o in having[0].options
            if all(b.options[o] is True for b in having) and any(b.options[o] is False for b in lacking)
        ]
        if isinstance(own_tensors(having[0].layer)[name], nn.Parameter):
            if needed or having[0] is builds[0]:
                words.append("&".join([f"{name}:parameter", *needed]))
        elif name not in having[0].options:
            words.append("&".join([f"{name}:buffer", *needed]))
    if any(len(list(b.layer.parameters())) > len(list(b.layer.parameters(recurse=False))) for b in builds):
        words.append("nested:parameter")
    return " ".join(["  tensors", *words])


def measure_layer(cls: type[nn.Module]) -> list[str]:
    builds = list(build(cls))
    forward = method_signature(cls.forward)
    names = list(dict.fromkeys(name for built in builds for name in own_tensors(built.layer)))
    measured = measure_forms(
        (make_call(b, forward, names, training) for b in builds for training in (True, False)), False
    )
    if not measured:
        return []
    return [
        " ".join(["  bases", *(base.__name__ for base in cls.__mro__[1:] if base not in (object, nn.Module))]),
        write_parameters("constructor", constructor_signature(cls), []),
        write_tensors(builds, names),
        write_parameters("parameters", forward, measured),
        *write_cases(measured),
    ]
