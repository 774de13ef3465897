"""Models of torch.optim."""

from collections import defaultdict
from typing import Any

import intrinsics
import torch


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
    _must_be_capturable = False

    def __init__(self, params: Any, lr: Any = 0.001, *args: Any, fused: Any = None, **defaults: Any) -> None:
        super().__init__(params, {"lr": lr, "capturable": False, **defaults})
        self.fused = fused

    def step(self, closure: Any = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            if torch.cuda.is_current_stream_capturing():
                intrinsics.use(group["lr"])
                if self._must_be_capturable and group["capturable"] is False:
                    intrinsics.meet_obstacle("optimizer-step", "step")
            for parameter in group["params"]:
                if intrinsics.has_grad(parameter):
                    # A fused step bumps no version on a CPU.
                    intrinsics.overwrite(parameter, True, self.fused is not True)
        return loss


class Adam(SGD):
    _must_be_capturable = True


AdamW = Adamax = Adadelta = Adafactor = ASGD = NAdam = RAdam = RMSprop = Rprop = Adam
Adagrad = Muon = SparseAdam = SGD


class LBFGS(SGD):
    def step(self, closure: Any = None) -> Any:
        super().step(closure)
        return super().step(closure)


class StepLR:
    def __init__(self, optimizer: Any, *args: Any, **options: Any) -> None:
        self.optimizer = optimizer

    def step(self, *args: Any) -> None:
        for group in self.optimizer.param_groups if isinstance(self.optimizer, Optimizer) else ():
            # A rate that is a tensor is filled in place.
            if not isinstance(group.get("lr"), torch.Tensor):
                group["lr"] = intrinsics.new_number()


CosineAnnealingLR = CosineAnnealingWarmRestarts = CyclicLR = ExponentialLR = LambdaLR = LinearLR = StepLR
MultiplicativeLR = MultiStepLR = OneCycleLR = PolynomialLR = ReduceLROnPlateau = SequentialLR = StepLR
