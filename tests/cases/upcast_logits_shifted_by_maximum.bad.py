import torch
import torch.nn as nn


def token_losses(logits, targets):
    work = logits.float()
    peak = work.detach().amax(dim=-1, keepdim=True)
    work -= peak  # expect: TV101
    chosen = work.gather(-1, targets.unsqueeze(-1)).squeeze(-1)
    return work.exp().sum(-1).log() - chosen


def drift_penalty(logits):
    return 1e-3 * torch.logsumexp(logits, dim=-1).square().mean()


lm_head = nn.Linear(4, 6)
logits = lm_head(torch.randn(3, 4))
penalty = drift_penalty(logits)
loss = token_losses(logits, torch.tensor([1, 5, 0])).mean() + penalty
loss.backward()
