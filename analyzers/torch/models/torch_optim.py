"""Models of torch.optim."""

from collections import defaultdict
from typing import Any

import intrinsics


class Optimizer:
    def __init__(self, params: Any, defaults: Any) -> None:
        self.defaults = defaults
        self.state: Any = defaultdict(dict)
        self.param_groups: list[Any] = []
        listed = list(params)
        for group in listed if listed and isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def add_param_group(self, group: Any) -> None:
        given = group["params"]
        self.param_groups.append(
            {**self.defaults, **group, "params": [given] if hasattr(given, "shape") else list(given)}
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups if set_to_none else ():
            for parameter in group["params"]:
                parameter.grad = None


class SGD(Optimizer):
    def __init__(self, params: Any, *args: Any, fused: Any = None, **defaults: Any) -> None:
        super().__init__(params, defaults)
        self.fused = fused

    def step(self, closure: Any = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            for parameter in group["params"]:
                if intrinsics.has_grad(parameter):
                    # A fused step bumps no version on a CPU.
                    intrinsics.overwrite(parameter, True, self.fused is not True)
        return loss


Adam = AdamW = Adamax = Adadelta = Adafactor = Adagrad = ASGD = Muon = NAdam = RAdam = RMSprop = Rprop = SGD
SparseAdam = SGD


class LBFGS(SGD):
    def step(self, closure: Any = None) -> Any:
        super().step(closure)
        return super().step(closure)
