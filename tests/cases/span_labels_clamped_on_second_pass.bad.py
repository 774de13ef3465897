import torch
import torch.nn as nn
import torch.nn.functional as F


class SpanReader(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.pointer = nn.Linear(dim, 1)

    def forward(self, tokens, answer_start):
        scores = self.pointer(tokens).squeeze(-1)
        outside = scores.size(1)
        answer_start.clamp_(0, outside)  # expect: TV101
        return F.cross_entropy(scores, answer_start, ignore_index=outside)


reader = SpanReader(4)
tokens = torch.randn(2, 5, 4)
starts = torch.tensor([1, 9])
noisy_loss = reader(tokens * (1 + 0.1 * torch.randn_like(tokens)), starts)
clean_loss = reader(tokens, starts)
(noisy_loss + clean_loss).backward()
