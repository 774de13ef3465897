import torch
import torch.nn as nn


def write_waves(table):
    length, dim = table.shape
    angle = torch.arange(length).unsqueeze(1) / 100 ** (torch.arange(0, dim, 2) / dim)
    table[:, 0::2] = angle.sin()  # expect: TV102
    table[:, 1::2] = angle.cos()  # expect: TV102
    table.requires_grad = False


class InputLayer(nn.Module):
    def __init__(self, vocab, length, dim):
        super().__init__()
        self.words = nn.Embedding(vocab, dim)
        self.places = nn.Embedding(length, dim)
        write_waves(self.places.weight)

    def forward(self, ids):
        return self.words(ids) + self.places(torch.arange(ids.size(1)))


InputLayer(7, 5, 4)(torch.randint(7, (2, 5))).sum().backward()
