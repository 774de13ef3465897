import math
import torch
import torch.nn as nn


class TextModel(nn.Module):
    def __init__(self, vocab, dim):
        super().__init__()
        self.scale = math.sqrt(dim)
        self.words = nn.Embedding(vocab, dim)
        self.head = nn.Linear(dim, 2)

    def forward(self, ids=None, vectors=None):
        if vectors is None:
            vectors = self.words(ids)
        vectors *= self.scale  # expect: TV102
        return self.head(vectors.tanh().mean(1))


model = TextModel(6, 4)
probe = model.words(torch.tensor([[1, 4, 2]])).detach().requires_grad_()
model(vectors=probe)[0, 1].backward()
print(probe.grad.norm(dim=-1))
