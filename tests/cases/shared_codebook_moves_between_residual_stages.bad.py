import torch
import torch.nn as nn


class Codebook(nn.Module):
    def __init__(self, size, width):
        super().__init__()
        self.codes = nn.Embedding(size, width)

    def pull_towards(self, vectors, picks, rate=0.5):
        table = self.codes.weight.data
        table.index_add_(0, picks, rate * (vectors - table[picks]) / len(picks))  # expect: TV201

    def forward(self, vectors):
        picks = torch.cdist(vectors.detach(), self.codes.weight.detach()).argmin(1)
        chosen = self.codes(picks).detach()
        if self.training:
            self.pull_towards(vectors.detach(), picks)
        return chosen, picks


class ResidualQuantizer(nn.Module):
    def __init__(self, stages, size, width):
        super().__init__()
        self.stages, self.book = stages, Codebook(size, width)

    def forward(self, latent):
        remainder, usage = latent, []
        for _ in range(self.stages):
            chosen, picks = self.book(remainder)
            usage.append((remainder.detach(), picks))
            remainder = remainder - chosen
        return remainder.square().mean(), usage


torch.manual_seed(0)
encoder, quantizer = nn.Linear(5, 3), ResidualQuantizer(3, 4, 3)
frames = torch.randn(8, 5)
commitment, usage = quantizer(encoder(frames))
commitment.backward()
