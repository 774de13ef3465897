import torch
from torch import nn

first, second = nn.Linear(3, 3), nn.Linear(3, 1)


def constrain(gradient):
    with torch.no_grad():
        first.weight.clamp_(-1, 1)  # expect: TV101


hidden = first(torch.randn(4, 3, requires_grad=True))
hidden.register_hook(constrain)
second(hidden).sum().backward()
