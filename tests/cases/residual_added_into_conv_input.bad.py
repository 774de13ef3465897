import torch
import torch.nn as nn
import torch.nn.functional as F


class Stage(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.entry = nn.Conv2d(1, width, 3, padding=1)
        self.entry_norm = nn.BatchNorm2d(width)
        self.branch = nn.Conv2d(width, width, 3, padding=1)
        self.branch_norm = nn.BatchNorm2d(width)

    def forward(self, image):
        trunk = F.relu(self.entry_norm(self.entry(image)), inplace=True)
        delta = self.branch_norm(self.branch(trunk))
        trunk += delta  # expect: TV101
        return F.relu(trunk, inplace=True)


stage = Stage(4)
stage(torch.randn(2, 1, 5, 5)).mean().backward()
