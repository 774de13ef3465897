import torch
import torch.nn as nn
import torch.nn.functional as F


class ClipCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1))

    def own_loss(self, real, predicted):
        return (self.score(real) - 1).pow(2).mean() + self.score(predicted.detach()).pow(2).mean()

    def adversarial_loss(self, predicted):
        return (self.score(predicted) - 1).pow(2).mean()


def collect_losses(predictor, critic, past, future):
    predicted = predictor(past)
    return {
        "critic": critic.own_loss(future, predicted),
        "predictor": F.l1_loss(predicted, future) + 0.01 * critic.adversarial_loss(predicted),
    }


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()  # expect: TV101


predictor, critic = nn.Linear(4, 4), ClipCritic()
predictor_opt = torch.optim.Adamax(predictor.parameters())
critic_opt = torch.optim.Adamax(critic.parameters())
for _ in range(2):
    losses = collect_losses(predictor, critic, torch.rand(3, 4), torch.rand(3, 4))
    descend(critic_opt, losses["critic"])
    descend(predictor_opt, losses["predictor"])
