"""The parameters of torch's callables, and the tokens that stand for arguments in the table."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

VARIADIC_SLOTS = 4
# The checker gives these the same meaning in every op.
COMMON_KEYWORDS = {"out", "device", "layout", "pin_memory", "requires_grad", "generator", "memory_format"}


@dataclass
class Parameter:
    names: list[str]
    default: Any = None
    positional: bool = True


@dataclass
class Signature:
    parameters: list[Parameter] = field(default_factory=list)

    def find(self, name: str) -> Parameter | None:
        return next((parameter for parameter in self.parameters if name in parameter.names), None)

    def slots(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str | None]:
        """The parameter of each argument, positional ones first."""
        positional = [parameter.names[0] for parameter in self.parameters if parameter.positional]
        by_keyword = [found.names[0] if (found := self.find(name)) else None for name in kwargs]
        return [*(positional + [None] * len(args))[: len(args)], *by_keyword]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = zip(self.slots(args, kwargs), [*args, *kwargs.values()], strict=True)
        return {p.names[0]: p.default for p in self.parameters} | {slot: value for slot, value in given if slot}


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def token(value: Any) -> str:
    if tensors_in(value):
        return "tensor"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (int, float, tuple, list)) and value in (1, (1,), (1, 1), (1, 1, 1), [1], [1, 1], [1, 1, 1]):
        return "one"
    if isinstance(value, (int, float)):
        return "number" if value else "zero"
    return f"'{value}'" if isinstance(value, str) and re.fullmatch(r"[\w-]+", value) else "other"


def python_signature(function: Callable[..., Any]) -> Signature:
    parameters = []
    for p in inspect.signature(function).parameters.values():
        if p.kind is p.VAR_POSITIONAL:
            parameters += [Parameter([f"{p.name}{index}"]) for index in range(VARIADIC_SLOTS)]
        elif p.kind is not p.VAR_KEYWORD:
            default = None if p.default is p.empty else p.default
            parameters.append(Parameter([p.name], default, p.kind is not p.KEYWORD_ONLY))
    return Signature(parameters)


def schemas(function: Callable[..., Any]) -> list[Any]:
    found = torch._C._jit_get_schemas_for_operator("aten::" + getattr(function, "__name__", ""))
    return [s for s in found if any("Tensor" in str(part.type) for part in [*s.arguments, *s.returns])]


def builtin_signature(function: Callable[..., Any]) -> Signature:
    """Merges the overloads: a position takes every name that one of them gives it."""
    overloads = [[a for a in s.arguments if not a.is_out and a.name not in COMMON_KEYWORDS] for s in schemas(function)]
    overloads.sort(key=lambda arguments: (-sum(not a.kwarg_only for a in arguments), [a.name for a in arguments]))
    merged = Signature()
    for arguments in overloads:
        for index, argument in enumerate(a for a in arguments if not a.kwarg_only):
            names = ["input", "self"] if argument.name == "self" else [argument.name]
            if index == len(merged.parameters):
                merged.parameters.append(Parameter([], argument.default_value))
            merged.parameters[index].names += [name for name in names if not merged.find(name)]
            if argument.default_value is None:
                merged.parameters[index].default = None
    for index, parameter in enumerate(merged.parameters):
        parameter.names = parameter.names or [f"argument{index}"]
    for argument in (a for arguments in overloads for a in arguments if a.kwarg_only):
        if not merged.find(argument.name):
            merged.parameters.append(Parameter([argument.name], argument.default_value, positional=False))
    return merged if merged.parameters else Signature([Parameter(["input"]), Parameter(["other"])])


def signature_of(function: Callable[..., Any]) -> Signature:
    # A Python wrapper that only forwards its arguments tells nothing of them.
    if inspect.isfunction(function):
        kinds = [p.kind for p in inspect.signature(function).parameters.values()]
        if kinds != [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]:
            return python_signature(function)
    return builtin_signature(function)
