import torch
from torch import nn

model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))


def decay(module, *gradients):
    with torch.no_grad():
        module.weight.mul_(0.99)  # expect: TV101


model[1].register_full_backward_pre_hook(decay)
model(torch.randn(4, 3)).sum().backward()
