import math
import torch
import torch.nn as nn


class SplineCoupling(nn.Module):
    def __init__(self, conditioner, bins, hidden):
        super().__init__()
        self.conditioner = conditioner
        self.bins = bins
        self.hidden = hidden

    def knots(self, raw):
        widths = raw[..., : self.bins]
        heights = raw[..., self.bins :]
        widths /= math.sqrt(self.hidden)  # expect: TV101
        heights /= math.sqrt(self.hidden)
        return widths.softmax(-1).cumsum(-1), heights.softmax(-1).cumsum(-1)

    def forward(self, context):
        raw = self.conditioner(context).reshape(len(context), -1, 2 * self.bins)
        return self.knots(raw)


coupling = SplineCoupling(nn.Sequential(nn.Linear(2, 12), nn.ReLU()), bins=3, hidden=12)
xs, ys = coupling(torch.randn(4, 2))
(xs - ys).pow(2).sum().backward()
