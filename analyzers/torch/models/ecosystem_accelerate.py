"""A model of accelerate."""

from contextlib import nullcontext
from typing import Any

import intrinsics
import torch


class Accelerator:
    def __init__(self, *args: Any, mixed_precision: Any = None, **options: Any) -> None:
        # A precision that is not known is taken to be mixed, since a cast copy raises no false alarm.
        self._casts = intrinsics.usually(mixed_precision, "bf16") not in (None, "no")

    def prepare(self, *objects: Any, **options: Any) -> Any:
        return objects[0] if len(objects) == 1 else objects

    prepare_model = prepare_optimizer = unwrap_model = prepare

    def backward(self, loss: Any, *args: Any, **options: Any) -> None:
        loss.backward(*args, **options)

    def clip_grad_norm_(self, parameters: Any, *args: Any, **options: Any) -> Any:
        return torch.nn.utils.clip_grad_norm_(parameters, *args, **options)

    def log(self, *args: Any, **options: Any) -> None:
        """It leaves models and optimizers alone."""

    print = wait_for_everyone = save_state = log

    def accumulate(self, *models: Any) -> Any:
        return nullcontext()

    def autocast(self, *args: Any, **options: Any) -> Any:
        return torch.autocast("cuda", enabled=self._casts)
