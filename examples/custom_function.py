"""A Swish activation that keeps a tensor on its context, and whose backward overwrites its saved input."""

from typing import Any

import torch
from torch import Tensor, nn


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = torch.sigmoid(x)
        ctx.save_for_backward(x)
        ctx.gate = gate
        return x * gate

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Tensor:
        (x,) = ctx.saved_tensors
        x *= 1 - ctx.gate
        return grad_output * ctx.gate * (1 + x)


def main() -> None:
    layer = nn.Linear(4, 4)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    loss = Swish.apply(layer(torch.randn(8, 4))).square().mean()
    loss.backward()
    optimizer.step()
    print(f"loss: {loss.item():.3f}")


if __name__ == "__main__":
    main()
