import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

stem, block = nn.Linear(3, 3), nn.Linear(3, 3)
features = stem(torch.randn(4, 3))
out = checkpoint(block, features, use_reentrant=True)
features = features * 2
(out + features).sum().backward()
