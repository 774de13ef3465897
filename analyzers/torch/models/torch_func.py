"""Models of torch.func."""

from typing import Any

import intrinsics
import torch


def functional_call(
    module: Any, parameter_and_buffer_dicts: Any, args: Any = (), kwargs: Any = None, **options: Any
) -> Any:
    tensors = parameter_and_buffer_dicts
    if isinstance(intrinsics.usually(tensors, None), (tuple, list)):
        tensors = {}
        for part in parameter_and_buffer_dicts:
            tensors.update(part)
    own = intrinsics.exchange_members(module, tensors)
    if own is None:
        return intrinsics.unknown(tensors, args, kwargs)
    result = module(*(args if isinstance(intrinsics.usually(args, None), tuple) else (args,)), **(kwargs or {}))
    intrinsics.exchange_members(module, own)
    return result


def _of_unknown_rank(value: Any) -> Any:
    return intrinsics.map_tensors(lambda tensor: tensor.view_as(tensor), value)


def vmap(func: Any, *args: Any, **options: Any) -> Any:
    return lambda *inputs, **named: _of_unknown_rank(func(*_of_unknown_rank(inputs), **named))


class _Pass:
    """One call of a function, whose arguments at some positions are new leaves."""

    def __init__(self, func: Any, positions: Any, has_aux: Any, args: Any, kwargs: Any) -> None:
        self.several = isinstance(intrinsics.usually(positions, 0), tuple)
        chosen = positions if self.several else (positions,)
        inputs = list(args)
        self.originals = tuple(inputs[position] for position in chosen)
        self.leaves = intrinsics.map_tensors(lambda tensor: tensor.detach().requires_grad_(), self.originals)
        for position, leaf in zip(chosen, self.leaves, strict=False):
            inputs[position] = leaf
        with torch.enable_grad():
            result = func(*inputs, **kwargs)
        self.output = result[0] if has_aux else result
        self.aux = (self.leave(result[1]),) if has_aux else ()

    def leave(self, value: Any) -> Any:
        """Outside the transform, a result has a graph only through what needs a gradient there."""
        sources: list[Any] = []
        intrinsics.map_tensors(sources.append, self.originals)
        return intrinsics.map_tensors(
            lambda one: intrinsics.derive(intrinsics.beyond(one, self.leaves), *sources), value
        )

    def gradients(self, *args: Any, **options: Any) -> Any:
        torch.autograd.grad(self.output, self.leaves, retain_graph=True)
        outer = intrinsics.beyond(self.output, self.leaves)
        found = intrinsics.map_tensors(lambda original: intrinsics.derive(original, outer), self.originals)
        return found if self.several else found[0]


def grad(func: Any, argnums: Any = 0, has_aux: Any = False, **options: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        call = _Pass(func, argnums, has_aux, args, kwargs)
        return (call.gradients(), *call.aux) if has_aux else call.gradients()

    return run


jacrev = hessian = grad


def grad_and_value(func: Any, argnums: Any = 0, has_aux: Any = False) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        call = _Pass(func, argnums, has_aux, args, kwargs)
        value = call.leave(call.output)
        return call.gradients(), ((value, *call.aux) if has_aux else value)

    return run


def vjp(func: Any, *primals: Any, has_aux: Any = False) -> Any:
    call = _Pass(func, tuple(range(len(primals))), has_aux, primals, {})
    return (call.leave(call.output), call.gradients, *call.aux)
