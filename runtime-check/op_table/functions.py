"""The table's entries for functions and tensor methods."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

from .cases import measure_forms, write_cases, write_parameters
from .probe import Call, attempt
from .samples import Sample, function_samples, generic_samples
from .signature import COMMON_KEYWORDS, Parameter, Signature, schemas, signature_of

NAMESPACES = {
    "torch": torch,
    "Tensor": torch.Tensor,
    "torch.nn.functional": torch.nn.functional,
    "torch.nn.init": torch.nn.init,
    "torch.linalg": torch.linalg,
    "torch.fft": torch.fft,
    "torch.special": torch.special,
}
REFLECTED = {"__rsub__", "__rdiv__", "__rpow__", "__rmod__", "__rmatmul__"}
# Not ops on a tensor's values, or not safe to call with arbitrary arguments.
NOT_OPS = (
    "backward",
    "register_",
    "retain_grad",
    "requires_grad_",
    "detach_",
    "record_stream",
    "share_memory",
    "sym_",
    "autocast",
    "cudnn_",
    "miopen_",
    "mkldnn_",
    "fbgemm_",
    "quantize",
    "q_",
    "module_load",
    "cuda",
    "xpu",
    "ipu",
    "mtia",
    "pin_memory",
    "manual_seed",
    "seed",
    "initial_seed",
)
SAMPLES_PER_OP = 150


def public_ops() -> dict[str, Callable[..., Any]]:
    """Whatever is backed by an ATen op, or can be overridden as one."""
    overridable = {id(f) for functions in torch.overrides.get_overridable_functions().values() for f in functions}
    found = {}
    for prefix, namespace in NAMESPACES.items():
        for name in dir(namespace):
            if (name.startswith("_") and name not in REFLECTED) or (name.startswith(NOT_OPS) and name != "detach_copy"):
                continue
            function = getattr(namespace, name)
            if not callable(function) or isinstance(function, type):
                continue
            if id(function) in overridable or schemas(function) or (namespace is torch.nn.init and name[-1] == "_"):
                found[f"{prefix}.{name}"] = function
    return found


@functools.cache
def op_infos() -> dict[str, list[Any]]:
    by_name = defaultdict(list)
    for info in op_db:
        for name in dict.fromkeys([info.name, *(alias.name for alias in info.aliases or ())]):
            by_name[name.removeprefix("nn.functional.")].append(info)
    return by_name


@functools.cache
def database_samples(name: str) -> list[Sample]:
    samples = []
    infos = op_infos().get(name, [])
    for info in [info for info in infos if torch.float32 in info.supported_dtypes("cpu")] or infos:
        supported = info.supported_dtypes("cpu")
        for dtype in [d for d in (torch.float32, torch.int64, torch.complex64) if d in supported][:1]:
            torch.manual_seed(0)
            inputs = list(info.sample_inputs("cpu", dtype))
            samples += [((s.input, *s.args), s.kwargs) for s in inputs[:: len(inputs) // SAMPLES_PER_OP + 1]]
    return samples


def candidate_samples(qualified: str) -> Iterator[list[Sample]]:
    """The sources of samples, best first."""
    torch.manual_seed(0)
    name = qualified.rpartition(".")[2]
    stem = name if name in REFLECTED else name.removesuffix("_").removesuffix("_with_indices")
    written = function_samples()
    yield written.get(name) or written.get(stem, [])
    yield database_samples(qualified.removeprefix("torch."))
    yield database_samples(stem)
    yield database_samples(stem.removesuffix("_copy"))
    yield from ([sample] for sample in generic_samples())


def variations(sample: Sample, signature: Signature) -> Iterator[Sample]:
    """A sample, and the same with a number for a tensor, or done in place."""
    args, kwargs = sample
    yield sample
    for position, value in enumerate(args[1:], 1):
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            yield (*args[:position], 2.0, *args[position + 1 :]), kwargs
    if signature.find("inplace"):
        yield args, kwargs | {"inplace": True}


def make_call(function: Callable[..., Any], signature: Signature, sample: Sample) -> Call:
    args, kwargs = sample
    slots = signature.slots(args, kwargs)

    def invoke(values: dict[str, Any]) -> Any:
        given = [values[slot] if slot else value for slot, value in zip(slots, [*args, *kwargs.values()], strict=True)]
        return function(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))

    return Call(invoke, signature.bind(args, kwargs))


def measure_function(qualified: str, function: Callable[..., Any]) -> list[str]:
    """An entry's lines, or none where no sample runs."""
    variable = any(str(s.returns[0].type) == "List[Tensor]" for s in schemas(function) if s.returns)
    for samples in candidate_samples(qualified):
        signature = signature_of(function)
        # A wrapper may take options that its signature does not show.
        hidden = {name for _, kwargs in samples for name, value in kwargs.items() if isinstance(value, bool)}
        signature.parameters += [
            Parameter([name], False, False) for name in sorted(hidden - COMMON_KEYWORDS) if not signature.find(name)
        ]
        calls = [make_call(function, signature, varied) for s in samples for varied in variations(s, signature)]
        if measured := measure_forms((call for call in calls if attempt(call, [])), variable):
            return [write_parameters("parameters", signature, measured), *write_cases(measured)]
    return []
