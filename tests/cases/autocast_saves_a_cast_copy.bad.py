import torch
from torch import nn

stem, head = nn.Linear(3, 3), nn.Linear(3, 3)
features = stem(torch.randn(4, 3))
with torch.autocast("cpu", enabled=False):
    out = head(features)
features += 1  # expect: TV101
(out + features).sum().backward()
