import torch
from torch import nn


class RelayLayer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.hub_net = nn.Sequential(nn.Linear(2 * dim, 16), nn.ReLU(), nn.Linear(16, dim))
        self.user_net = nn.Sequential(nn.Linear(3 * dim, 16), nn.ReLU(), nn.Linear(16, dim))
        self.state_net = nn.Sequential(nn.Linear(4 * dim, 16), nn.ReLU(), nn.Linear(16, dim))
        for part in self.modules():
            if isinstance(part, nn.Linear):
                part.weight = nn.Parameter(part.weight)
                nn.init.xavier_uniform_(part.weight)
                nn.init.constant_(part.bias, 0.1)

    def to_hub(self, link, pooled):
        return self.hub_net(torch.cat((link, pooled), 0))

    def to_user(self, own, link, pooled):
        return self.user_net(torch.cat((own, link, pooled), 0))

    def refresh(self, around, own, pooled):
        return self.state_net(torch.cat((around, own, pooled), 0))

    def forward(self, state, inbox, outbox, links):
        hubs, users, _ = links.size()
        at_hub = torch.mean(inbox, dim=0)
        for h in range(hubs):
            for u in range(users):
                outbox[h, u, :] = self.to_hub(links[h, u, :], at_hub[h, :])  # expect: TV105

        at_user = torch.mean(outbox, dim=0)
        for u in range(users):
            for h in range(hubs):
                inbox[u, h, :] = self.to_user(state[:, u], links[h, u, :], at_user[u, :])  # expect: TV101

        for u in range(users):
            around = torch.cat([links[h, u, :] for h in range(hubs)], dim=0)
            state[:, u] = self.refresh(around, state[:, u], at_user[u, :])  # expect: TV105
        return state, inbox


torch.manual_seed(0)
hubs, users, dim = 2, 5, 20
layers = nn.ModuleList([RelayLayer(dim), RelayLayer(dim)]).double()
state = torch.rand(dim, users, requires_grad=True).to(torch.double)
inbox = torch.rand(users, hubs, dim, requires_grad=True).to(torch.double)
outbox = torch.rand(hubs, users, dim, requires_grad=True).to(torch.double)
links = torch.rand(hubs, users, dim, dtype=torch.double)
for layer in layers:
    state, inbox = layer(state, inbox, outbox, links)
    links = links + inbox.amax(dim=0).unsqueeze(1)
state.pow(2).sum().backward()
print("parameters with a gradient:", sum(p.grad is not None for p in layers.parameters()))
