import torch
import torch.nn as nn
import torch.nn.functional as F


class PlainSGD:
    def __init__(self, params, lr):
        self.params, self.lr = list(params), lr

    def zero_grad(self):
        for p in self.params:
            p.grad = None

    def step(self):
        for p in self.params:
            p.data.add_(p.grad.data, alpha=-self.lr)  # expect: TV202


torch.manual_seed(0)
maker = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 3))
judge = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Linear(6, 1))
maker_opt, judge_opt = PlainSGD(maker.parameters(), 0.5), PlainSGD(judge.parameters(), 0.5)

for _ in range(1):
    real, fake = torch.randn(8, 3) + 2, maker(torch.randn(8, 2))
    maker_loss = F.softplus(-judge(fake)).mean()
    judge_loss = F.softplus(-judge(real)).mean() + F.softplus(judge(fake.detach())).mean()
    judge_opt.zero_grad()
    judge_loss.backward()
    judge_opt.step()

    maker_opt.zero_grad()
    maker_loss.backward()
    maker_opt.step()
