import torch
from torch import nn

model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
optimizers = {parameter: torch.optim.SGD([parameter], lr=0.1) for parameter in model.parameters()}


def step(parameter):
    optimizers[parameter].step()  # expect: TV101


for parameter in model.parameters():
    parameter.register_post_accumulate_grad_hook(step)
first, second = model(torch.randn(4, 3)).sum(), model(torch.randn(4, 3)).mean()
first.backward()
second.backward()
