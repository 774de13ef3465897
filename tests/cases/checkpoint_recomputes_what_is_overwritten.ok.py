import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

block = nn.Sequential(nn.Linear(3, 3), nn.Sigmoid())
x = torch.randn(4, 3, requires_grad=True)
out = checkpoint(block, x, use_reentrant=True)
out += 1
out.sum().backward()
