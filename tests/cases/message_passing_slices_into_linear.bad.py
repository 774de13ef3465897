import torch
from torch import nn


class Mixer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.own = nn.Linear(dim, dim)
        self.other = nn.Linear(dim, dim)

    def forward(self, own, other):
        return torch.tanh(self.own(own) + self.other(other))


class RelayLayer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.to_hub = Mixer(dim)
        self.to_user = Mixer(dim)
        self.refresh = Mixer(dim)

    def forward(self, state, inbox, links):
        hubs, users, dim = links.size()
        at_hub = torch.mean(inbox, dim=0)
        outbox = inbox.reshape(hubs, users, dim)
        for h in range(hubs):
            for u in range(users):
                outbox[h, u, :] = self.to_hub(links[h, u, :], at_hub[h, :])  # expect: TV105

        at_user = torch.mean(outbox, dim=0)
        inbox = outbox.reshape(users, hubs, dim)
        for u in range(users):
            for h in range(hubs):
                inbox[u, h, :] = self.to_user(state[:, u], at_user[u, :])  # expect: TV105

        for u in range(users):
            state[:, u] = self.refresh(state[:, u], at_user[u, :])  # expect: TV101
        return state, inbox


torch.manual_seed(0)
hubs, users, dim = 2, 5, 6
layer = RelayLayer(dim)
state0 = torch.rand(dim, users, requires_grad=True).to(torch.double)
inbox0 = torch.rand(users, hubs, dim, requires_grad=True).to(torch.double)
links = torch.rand(hubs, users, dim, dtype=torch.double)
state, inbox = layer.double()(state0, inbox0, links)
state.pow(2).sum().backward()
print("parameters with a gradient:", sum(p.grad is not None for p in layer.parameters()))
