import torch
import torch.nn as nn
import torch.nn.functional as F


class Restorer:
    def __init__(self):
        self.generator = nn.Sequential(nn.Conv2d(1, 1, 3, padding=1), nn.Tanh())
        self.critic = nn.Conv2d(1, 1, 3)
        self.generator_opt = torch.optim.Adam(self.generator.parameters())
        self.critic_opt = torch.optim.Adam(self.critic.parameters())

    def run(self, blurred, sharp):
        self.sharp = sharp
        self.restored = self.generator(blurred)

    def critic_pass(self):
        gap = self.critic(self.restored).mean() - self.critic(self.sharp).mean()
        gap.backward()

    def generator_pass(self):
        cost = F.l1_loss(self.restored, self.sharp) - self.critic(self.restored).mean()
        cost.backward()  # expect: TV106

    def optimise(self):
        self.critic_opt.zero_grad()
        self.critic_pass()
        self.critic_opt.step()
        self.generator_opt.zero_grad()
        self.generator_pass()
        self.generator_opt.step()


restorer = Restorer()
restorer.run(torch.rand(1, 1, 4, 4), torch.rand(1, 1, 4, 4))
restorer.optimise()
