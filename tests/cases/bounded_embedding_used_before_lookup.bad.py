import torch
import torch.nn as nn
import torch.nn.functional as F


class Retriever(nn.Module):
    def __init__(self, items, dim):
        super().__init__()
        self.table = nn.Embedding(items, dim, max_norm=1.0)
        self.mix = nn.Parameter(torch.randn(dim, dim))

    def forward(self, history):
        catalogue = self.table.weight @ self.mix
        taste = self.table(history).mean(dim=1)  # expect: TV101
        return taste @ catalogue.t()


model = Retriever(6, 3)
scores = model(torch.tensor([[0, 2], [4, 5]]))
F.cross_entropy(scores, torch.tensor([1, 3])).backward()
