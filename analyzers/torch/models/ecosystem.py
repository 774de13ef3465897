"""Models of the training libraries that are too dynamic to follow: Lightning, accelerate and einops."""

from typing import Any

import einops  # type: ignore[import-not-found]
import intrinsics
import torch


def _optimizers_in(configured: Any) -> list[Any]:
    if isinstance(configured, dict):
        return [configured["optimizer"]]
    if isinstance(configured, (list, tuple)):
        return [optimizer for part in configured for optimizer in _optimizers_in(part)]
    return [configured] if isinstance(configured, torch.optim.Optimizer) else []


class LightningModule(torch.nn.Module):
    configure_optimizers: Any
    _optimizers: Any = None

    def optimizers(self, *args: Any, **options: Any) -> Any:
        if self._optimizers is None:
            self._optimizers = _optimizers_in(self.configure_optimizers())
        return self._optimizers[0] if len(self._optimizers) == 1 else self._optimizers or intrinsics.unknown()

    def manual_backward(self, loss: Any, *args: Any, **options: Any) -> None:
        loss.backward(*args, **options)

    def toggle_optimizer(self, optimizer: Any, *args: Any) -> None:
        self._toggled = [parameter for parameter in self.parameters() if parameter.requires_grad]
        own = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for parameter in self._toggled:
            parameter.requires_grad = parameter in own

    def untoggle_optimizer(self, optimizer: Any) -> None:
        for parameter in self._toggled:
            parameter.requires_grad = True

    def freeze(self) -> None:
        self.requires_grad_(False).eval()


class Accelerator:
    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def prepare(self, *objects: Any, **options: Any) -> Any:
        return objects[0] if len(objects) == 1 else objects

    setup = setup_module = setup_optimizers = prepare_model = prepare_optimizer = unwrap_model = prepare

    def backward(self, loss: Any, *args: Any, **options: Any) -> None:
        loss.backward(*args, **options)

    def autocast(self, *args: Any) -> Any:
        return torch.autocast("cuda")


Fabric = Accelerator


class Rearrange(torch.nn.Module):
    def __init__(self, pattern: str, **sizes: Any) -> None:
        self.pattern = pattern

    def forward(self, input: Any) -> Any:
        return einops.rearrange(input, self.pattern)


def repeat(tensor: Any, *args: Any, **sizes: Any) -> Any:
    return intrinsics.derive(tensor)


reduce = repeat


def einsum(*operands: Any) -> Any:
    return torch.einsum(operands[-1], *operands[:-1])
