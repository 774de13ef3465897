import torch
import torch.nn as nn

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}


class FeedForward(nn.Module):
    def __init__(self, dim, hidden, activation="relu"):
        super().__init__()
        self.norm = nn.LayerNorm(dim)
        self.widen = nn.Linear(dim, hidden)
        self.act = ACTIVATIONS[activation]()
        self.inner_drop = nn.Dropout(0.1, inplace=True)
        self.narrow = nn.Linear(hidden, dim)

    def forward(self, points):
        update = self.narrow(self.inner_drop(self.act(self.widen(self.norm(points)))))  # expect: TV101
        return points + update


layer = FeedForward(4, 8)
layer(torch.randn(3, 2, 4)).sum().backward()
