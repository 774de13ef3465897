import torch
import torch.nn as nn
import torch.nn.functional as F


class HeadMemory(nn.Module):
    def __init__(self, heads, dim):
        super().__init__()
        template = torch.randn(dim, dim) / dim
        self.slots = nn.Parameter(template.expand(heads, dim, dim))

    def forward(self, queries):
        return torch.einsum("bhi,hij->bhj", queries, self.slots)


memory = HeadMemory(heads=2, dim=3)
optimizer = torch.optim.Adam(memory.parameters(), lr=1e-2)
queries = torch.randn(4, 2, 3)
F.mse_loss(memory(queries), queries).backward()
optimizer.step()  # expect: TV104
