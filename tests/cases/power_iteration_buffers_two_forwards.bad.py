import torch
import torch.nn as nn
import torch.nn.functional as F


class LipschitzLinear(nn.Module):
    def __init__(self, fan_in, fan_out):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(fan_out, fan_in))
        self.register_buffer("left", torch.randn(fan_out))
        self.register_buffer("right", torch.randn(fan_in))

    @torch.no_grad()
    def refine(self):
        F.normalize(self.weight.t() @ self.left, dim=0, out=self.right)  # expect: TV101
        F.normalize(self.weight @ self.right, dim=0, out=self.left)  # expect: TV101

    def forward(self, x):
        if self.training:
            self.refine()
        gain = torch.dot(self.left, torch.mv(self.weight, self.right))
        return F.linear(x, self.weight / gain)


critic = LipschitzLinear(3, 2)
on_real = critic(torch.randn(4, 3))
on_fake = critic(torch.randn(4, 3))
(on_fake.mean() - on_real.mean()).backward()
