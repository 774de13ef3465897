"""Models of torch.library's custom ops."""

from typing import Any

import intrinsics
import torch

_formulas: dict[Any, Any] = {}


class CustomOpDef:
    def __init__(self, name: Any, function: Any, mutated: Any) -> None:
        self._name = name
        self._function = function
        self._mutated = mutated
        self._has_looked_for_formula = False

    default = property(lambda self: self)

    def register_autograd(self, backward: Any, *, setup_context: Any = None) -> None:
        _formulas[self._name] = (backward, setup_context)

    def _as_function(self) -> Any:
        backward, setup_context = _formulas[self._name]

        class custom_op(torch.autograd.Function):
            pass

        members: Any = custom_op
        members.forward = self._function
        members.setup_context = setup_context or intrinsics.unknown
        members.backward = backward
        return custom_op

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._has_looked_for_formula and self._name not in _formulas:
            intrinsics.run_registrations(self._function, self._name)
        self._has_looked_for_formula = True
        bound = intrinsics.bind_arguments(self._function, *args, **kwargs)
        if bound is not None and self._name in _formulas:
            return self._as_function().apply(*bound.values())
        with torch.no_grad():
            result = self._function(*args, **kwargs)
        # The version is bumped even where the body writes by a kernel.
        for name in () if bound is None else self._mutated:
            intrinsics.map_tensors(lambda tensor: intrinsics.overwrite(tensor, False, True), bound.get(name))
        return intrinsics.map_tensors(lambda tensor: intrinsics.derive(tensor, *args, *kwargs.values()), result)


def custom_op(name: Any, fn: Any = None, *, mutates_args: Any = (), **options: Any) -> Any:
    if fn is None:
        return lambda function: CustomOpDef(name, function, mutates_args)
    return CustomOpDef(name, fn, mutates_args)


triton_op = custom_op


def register_autograd(op: Any, backward: Any, *, setup_context: Any = None, **options: Any) -> None:
    _formulas[op._name if isinstance(intrinsics.usually(op, None), CustomOpDef) else op] = (backward, setup_context)
