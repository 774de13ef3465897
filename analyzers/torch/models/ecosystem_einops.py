"""Models of einops. `rearrange` and `repeat` are natives, since they must read their patterns."""

from typing import Any

import einops  # type: ignore[import-not-found]
import intrinsics
import torch


def reduce(tensor: Any, pattern: str, reduction: Any, **sizes: Any) -> Any:
    if intrinsics.usually(reduction, None) in ("max", "min"):
        return intrinsics.operand(tensor).amax(0)
    return intrinsics.derive(tensor)


def pack(tensors: Any, pattern: str) -> Any:
    return torch.cat(tensors), [intrinsics.new_number() for _ in tensors]


def unpack(tensor: Any, packed_shapes: Any, pattern: str) -> Any:
    """Each part is a slice, with its packed axis split up again."""
    whole = intrinsics.operand(tensor)
    if intrinsics.usually(len(packed_shapes), 0) == 1:
        return [whole.view_as(whole)]
    return [whole[:, index : index + 1].view_as(whole) for index, _ in enumerate(packed_shapes)]


def einsum(*operands: Any) -> Any:
    return torch.einsum(operands[-1], *operands[:-1])


class Rearrange(torch.nn.Module):
    def __init__(self, pattern: str, **sizes: Any) -> None:
        self.pattern = pattern

    def forward(self, input: Any) -> Any:
        return einops.rearrange(input, self.pattern)


class Reduce(torch.nn.Module):
    def __init__(self, pattern: str, reduction: Any, **sizes: Any) -> None:
        self.pattern = pattern
        self.reduction = reduction

    def forward(self, input: Any) -> Any:
        return reduce(input, self.pattern, self.reduction)
