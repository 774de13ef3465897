import torch
import torch.nn as nn
import torch.nn.functional as F


class BoundedReadout(nn.Module):
    def __init__(self, width, classes, limit):
        super().__init__()
        self.proj = nn.Linear(width, classes)
        self.limit = limit

    def shrink_rows(self, rows):
        with torch.no_grad():
            length = rows.norm(dim=1, keepdim=True)
            rows *= (self.limit / length).clamp(max=1.0)  # expect: TV201

    def forward(self, features):
        self.shrink_rows(self.proj.weight)
        return self.proj(features)


torch.manual_seed(0)
readout = BoundedReadout(8, 3, limit=0.25)
model = nn.Sequential(nn.Conv1d(2, 2, 3), nn.ELU(), nn.Flatten(), readout)
opt = torch.optim.SGD(model.parameters(), lr=1.0)
for _ in range(3):
    trials, labels = torch.randn(4, 2, 6), torch.randint(3, (4,))
    opt.zero_grad()
    F.cross_entropy(model(trials), labels).backward()
    opt.step()
