import torch
import torch.nn as nn


class SpeechEncoder(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.frontend = nn.Linear(3, dim)
        self.position = nn.Sequential(nn.Conv1d(dim, dim, 3, padding=1, groups=2), nn.GELU())
        self.norm = nn.LayerNorm(dim)

    def add_positions(self, frames):
        offsets = self.position(frames.transpose(1, 2)).transpose(1, 2)
        frames += offsets  # expect: TV101
        return frames

    def forward(self, audio):
        frames = self.frontend(audio)
        return self.norm(self.add_positions(frames))


encoder = SpeechEncoder(4)
encoder(torch.randn(2, 6, 3)).pow(2).mean().backward()
