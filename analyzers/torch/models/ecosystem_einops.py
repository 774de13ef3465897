"""Models of einops. `rearrange` and `repeat` are natives, since they must read their patterns."""

from typing import Any

import einops  # type: ignore[import-not-found]
import intrinsics
import torch


def reduce(tensor: Any, pattern: str, reduction: Any, **sizes: Any) -> Any:
    if intrinsics.usually(reduction, None) in ("max", "min"):
        return intrinsics.operand(tensor).amax(0)
    return intrinsics.derive(tensor)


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
