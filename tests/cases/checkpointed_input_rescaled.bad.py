import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

stem, block = nn.Linear(3, 3), nn.Linear(3, 3)
features = stem(torch.randn(4, 3))
out = checkpoint(block, features, use_reentrant=True)
features *= 2  # expect: TV101
(out + features).sum().backward()
