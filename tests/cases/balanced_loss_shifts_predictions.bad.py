import torch
import torch.nn as nn
import torch.nn.functional as F


class PriorAdjustedLoss(nn.Module):
    def __init__(self, frequency):
        super().__init__()
        self.register_buffer("offset", 0.05 * torch.logit(frequency))

    def adjust(self, scores):
        scores += self.offset  # expect: TV101
        return scores

    def forward(self, scores, targets):
        return F.binary_cross_entropy_with_logits(self.adjust(scores), targets)


tagger = nn.Sequential(nn.Linear(4, 3), nn.Sigmoid())
criterion = PriorAdjustedLoss(torch.tensor([0.5, 0.1, 0.02]))
loss = criterion(tagger(torch.randn(2, 4)), torch.ones(2, 3))
loss.backward()
