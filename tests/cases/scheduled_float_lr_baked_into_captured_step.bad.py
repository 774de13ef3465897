import torch
import torch.nn as nn


class SignDescent(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                p.sub_(p.grad.sign() * group["lr"])  # expect: TV404


model = nn.Linear(4, 1).cuda()
opt = SignDescent(model.parameters(), lr=0.1)
inputs = torch.randn(8, 4, device="cuda")
model(inputs).square().mean().backward()
opt.step()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    opt.step()

for iteration in range(10):
    for group in opt.param_groups:
        group["lr"] = 0.1 * (1 - iteration / 10)
    opt.zero_grad(set_to_none=False)
    model(inputs).square().mean().backward()
    graph.replay()
