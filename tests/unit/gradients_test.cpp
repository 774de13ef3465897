// TV107 and TV501 to TV505. tests/differential/training has PyTorch judge their plain forms.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {

TEST_CASE("an inference tensor may be added, cloned, or written through an alias") {
  check(R"(
import torch
w = torch.ones(3, requires_grad=True)
with torch.inference_mode():
    table = torch.rand(3)
    table += 1
    other = torch.rand(3)
a = w + table
b = w * table.clone()
c = w * torch.from_numpy(other.numpy())
table.data.zero_()
table.detach().zero_()
d = w * table[:]  # expect: TV107
table.zero_()  # expect: TV107
)");
}

TEST_CASE("a cut term is found with a weight from a configuration, but not beside an unknown result") {
  check(R"(
import torch, elsewhere
from torch import nn
class Net(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config, self.layer = config, nn.Linear(3, 3)
    def forward(self, x):
        y = self.layer(x)
        sparsity = self.layer.weight.data.abs().sum()  # expect: warning:TV501
        policy = y.mean().detach() * elsewhere.log_prob()
        return y.mean() + self.config.weight_of_sparsity * sparsity + policy
)");
}

TEST_CASE("a gradient that is passed on by hand, or a term that another backward trains, is not cut") {
  check(R"(
import torch
from torch import nn
net = nn.Linear(3, 3)
hidden = net(torch.ones(3))
leaf = hidden.detach().requires_grad_()
leaf.pow(2).sum().backward()
hidden.backward(leaf.grad)
first, second = net(torch.ones(3)).sum(), net(torch.ones(3)).mean()
first.backward()
(second + first.item()).backward()
lost = net(torch.ones(3)).detach().requires_grad_()  # expect: TV501
lost.pow(2).sum().backward()
)");
}

TEST_CASE("what all_gather gives has no gradient") {
  check(R"(
import torch, torch.distributed as dist
from torch import nn
net = nn.Linear(3, 3)
own = net(torch.ones(3))
parts = [torch.zeros(3), torch.zeros(3)]
dist.all_gather(parts, own)  # expect: TV501
(own.sum() + torch.cat(parts).pow(2).mean()).backward()
)");
}

TEST_CASE("a plain container is fine if something else looks after what it holds") {
  check(R"(
from torch import nn
class Borrows(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(3, 3)]
    def optimized(self):
        return [p for layer in self.layers for p in layer.parameters()]
    def forward(self, x):
        return self.layers[0](x)
class Names(nn.Module):
    def __init__(self, prefix):
        super().__init__()
        self.layers = [nn.Linear(3, 3)]
        self.add_module(prefix, self.layers[0])
    def forward(self, x):
        return self.layers[0](x)
class Forgets(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.layers = {name: nn.Linear(size, 3) for name, size in sizes.items()}  # expect: TV502
    def forward(self, x, name):
        return self.layers[name](x)
)");
}

TEST_CASE("a parameter that is moved to a device is lost on a GPU") {
  check(R"(
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.a = nn.Parameter(torch.ones(3, device=device)).to(device)
        self.b = nn.Parameter(torch.ones(3)).cuda()  # expect: TV502
        self.c = nn.Parameter(torch.ones(3).cuda())
    def forward(self, x):
        return x * self.a * self.b * self.c
)");
}

TEST_CASE("a layer that forward makes is fine as a fixed filter, or if it is kept") {
  check(R"(
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.late = None
    def forward(self, x):
        edges = nn.Conv2d(1, 1, 3)
        edges.weight.data = torch.ones(1, 1, 3, 3)
        if self.late is None:
            self.late = nn.Linear(x.shape[-1], 3)
        x = self.late(edges(x))
        return nn.Linear(3, 3)(x)  # expect: TV502
)");
}

TEST_CASE("a dropped result needs a receiver that is surely a tensor") {
  check(R"(
import torch, pytest, elsewhere
def run(x: torch.Tensor, store):
    logger = elsewhere.make(x)
    logger.log({"x": x})
    store.put([x], x)
    with pytest.raises(RuntimeError):
        x.reshape(7).add(1)
    x.view(-1)  # expect: note:TV503
    x.clamp(0, 1)  # expect: error:TV503
    return x, logger, store
)");
}

TEST_CASE("a dropped cast matters if the tensor then goes into the model") {
  check(R"(
import torch
def run(model, device):
    x, unused = torch.ones(3), torch.ones(3)
    model.to(device)
    x.to(device)  # expect: warning:TV503
    unused.to(device)  # expect: note:TV503
    return model(x), unused
)");
}

TEST_CASE("only a sure copy loses a write") {
  check(R"(
import torch
from torch import nn
x, layer = torch.zeros(4, 4), nn.Linear(4, 4)
x[[slice(0, 1), slice(None)]].zero_()
x[[0, 1]].zero_()  # expect: TV504
kept = x[[0, 1]].zero_()
x.reshape(-1)[0] = 1
x.t().reshape(-1)[0] = 1  # expect: TV504
layer.weight[0].data = torch.ones(4)  # expect: TV504
layer.state_dict()["bias"] = torch.ones(4)  # expect: TV504
copied = {}
copied.update({"bias": layer.state_dict()["bias"]})
)");
}

TEST_CASE("an optimizer that steps on some path is not said never to") {
  const std::string loop = R"(
import torch
from torch import nn
net = nn.Linear(3, 1)
optimizer = torch.optim.SGD(net.parameters()))";
  check(loop + R"(  # expect: TV505
for index in range(3):
    net(torch.ones(3)).backward()
)");
  check(loop + R"(
for index in range(3):
    net(torch.ones(3)).backward()
    if index == 5:
        optimizer.step()
)");
}

TEST_CASE("DistributedDataParallel needs a gradient for every parameter") {
  const std::string model = R"(
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.used, self.spare = nn.Linear(3, 1), nn.Linear(3, 1)
    def forward(self, x):
        return self.used(x)
net = nn.parallel.DistributedDataParallel(Net())";
  const std::string loop = "\nfor _ in range(2):\n    net(torch.ones(3)).sum().backward()\n";
  check(model + ")  # expect: TV505" + loop);
  check(model + ", find_unused_parameters=True)" + loop);
}

TEST_CASE("a detached maximum that is also within the term is meant") {
  check(R"(
import torch
from torch import nn
scores = nn.Linear(3, 3)(torch.ones(3))
((scores - scores.max().detach()).exp().sum().log() + scores.max().detach()).backward()
)");
}

TEST_CASE("a layer is registered through _modules, and a getter may hand a tensor to an optimizer") {
  check(R"(
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(3, 3)]
        self._modules["first"] = self.layers[0]
        self.choices = [torch.ones(3, requires_grad=True)]
    def alphas(self):
        return self.choices
    def forward(self, x):
        return self.layers[0](x) * self.choices[0]
)");
}

TEST_CASE("a layer may be called for its statistics, and an unread result matters if it starves the layer") {
  check(R"(
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.InstanceNorm1d(3, affine=True, track_running_stats=True)
        self.used, self.starved = nn.Linear(3, 3), nn.Linear(3, 3)
    def forward(self, x):
        self.norm(x)
        spare = self.used(x)  # expect: note:TV503
        lost = self.starved(x)  # expect: warning:TV503
        return self.used(x)
)");
}

TEST_CASE("a new head on an unknown network trains, unless it comes after the optimizer") {
  const std::string network =
      "import torch, zoo\nfrom torch import nn\nnet = zoo.resnet()\nnet.requires_grad_(False)\n";
  const std::string head = "net.fc = nn.Linear(3, 3)";
  const std::string optimizer = "\noptimizer = torch.optim.SGD(net.parameters())\n";
  const std::string loop = "\nfor x in zoo.batches():\n    net(x).sum().backward()\n    optimizer.step()";
  check(network + head + optimizer + loop + "  # expect: TV601\n");
  check(network + optimizer + head + "  # expect: TV505" + loop + "\n    net.zero_grad()\n");
}

TEST_CASE("a forward may make a parameter anew for an optimizer of its own") {
  const std::string start = R"(
import torch
from torch import nn
class Explainer(nn.Module):
    def forward(self, x):
        self.mask = nn.Parameter(torch.ones(3)))";
  const std::string end = "\n        return x * self.mask\n";
  check(start + "  # expect: TV203" + end);
  check(start + "\n        self.optimizer = torch.optim.SGD([self.mask])" + end);
}

TEST_CASE("a commitment loss is meant, even where its other side is plain data") {
  check(R"(
import torch
from torch import nn
import torch.nn.functional as F
codes, data = nn.Linear(3, 3)(torch.ones(3)), torch.ones(3)
(F.mse_loss(codes, data) + F.mse_loss(codes.detach(), data)).backward()
)");
}

TEST_CASE("a graph that is reused is only a note if no parameter is behind it") {
  const std::string start = R"(
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)
    def fit(self, data):
        for _ in range(2):
            self.layer(data).sum().backward()  # expect: )";
  const std::string forward = "\n    def forward(self, x):\n        self.fit(";
  check(start + "error:TV106" + forward + "self.layer(x).exp())\n");
  check(start + "note:TV106" + forward + "x.exp())\n");
}

}  // namespace torchvet::testing
