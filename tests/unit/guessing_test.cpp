// What is reported, and what is not, where the code leaves things unknown.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

TEST_CASE("an option's other arm is reached") {
  check(R"(
class Block(nn.Module):
    def __init__(self, activate=False):
        super().__init__()
        self.act = nn.ReLU() if activate else nn.Identity()
    def forward(self, x):
        y = self.act(x * 2)
        y += x  # expect: TV101
        return y
)");
}

TEST_CASE("a fault that needs two unrelated guesses is dropped, and one that needs one is not") {
  check(R"(
class Block(nn.Module):
    def forward(self, x, a, b):
        y = x * 2
        z = x * 2
        if a:
            y, z = y.exp(), z.exp()
        if b:
            y += 1
        if a:
            z += 1  # expect: TV101
        return y, z
)");
}

TEST_CASE("an `inplace` option is the caller's choice") {
  check(R"(
def shift(x: torch.Tensor, inplace=False):
    y = x.exp()
    return y.add_(1) if inplace else y + 1
def shift_by_default(x: torch.Tensor, inplace=True):
    y = x.exp()
    return y.add_(1) if inplace else y + 1  # expect: TV101
)");
}

TEST_CASE("another argument is not assumed to require grad") {
  check(R"(
def rotate(q: torch.Tensor, other: torch.Tensor):
    y = q * other
    q += 1
    return y
def square(q: torch.Tensor):
    y = q * q
    q += 1  # expect: TV101
    return y
)");
}

TEST_CASE("an array is not taken for a tensor") {
  check(R"(
import numpy as np, torch
def normalise(x):
    x = np.exp(x).reshape(-1)
    x /= x.max()
    return torch.from_numpy(x)
def normalise_tensor(x):
    x = torch.exp(x).reshape(-1)
    x /= 2  # expect: TV101
    return x
)");
}

TEST_CASE("a helper is judged as its file calls it") {
  check(R"(
def unit(x: torch.Tensor):
    x /= x.norm()
    return x
def unit_alone(x: torch.Tensor):
    x /= x.norm()  # expect: TV101
    return x
@torch.no_grad()
def predict(x):
    return unit(x)
)");
}

TEST_CASE("only what is returned is trained") {
  check(R"(
def losses(x: torch.Tensor):
    kept, dropped = x.exp(), x.exp()
    kept += 1  # expect: TV101
    dropped += 1
    return {"loss": [kept], "metric": dropped.detach()}
)");
}

TEST_CASE("a change that a second forward would not repeat is left alone") {
  check(R"(
class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(3))
        self.ready = False
        self.register_buffer("seen", torch.tensor(0))
    def forward(self, x):
        if not self.ready:
            self.scale.data.copy_(x.std(0))
            self.ready = True
        if self.seen.item() == 0:
            self.scale.data.mul_(2)
            self.seen.fill_(1)
        self.scale.data = self.scale.data.to(x.dtype)
        self.scale.data.clamp_(0, 1)  # expect: TV201
        return x * self.scale
)");
}

TEST_CASE("state that is kept with its graph fails in the next step, unless something resets it") {
  check(R"(
class Carry(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.state, self.other = nn.GRUCell(3, 3), None, None
    def forward(self, x):
        self.state = self.cell(x, self.state)  # expect: TV106
        return self.state
class Resettable(Carry):
    def reset(self):
        self.other = None
    def forward(self, x):
        self.other = self.cell(x, self.other)
        return self.other
)");
}

TEST_CASE("a Module that is only given unnamed results may write to them") {
  check(R"(
class Shift(nn.Module):
    def forward(self, x):
        x += 1
        return x
class Scale(nn.Module):
    def forward(self, x):
        x *= 2  # expect: TV105
        return x
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.scale = nn.Sequential(nn.Linear(3, 3), Shift()), Scale()
    def forward(self, x):
        y = self.body(x)
        return self.scale(y)
)");
}

TEST_CASE("a context is known by its position, and a number on it is no tensor") {
  check(R"(
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(self, x, factor, weight):
        self.factor, self.shape = factor, x.shape
        self.weight = weight  # expect: TV301
        self.scratch = x * 2
        return x * factor * weight
    @staticmethod
    def backward(self, grad):
        del self.scratch
        return grad * self.factor * self.weight, None, grad
)");
}

TEST_CASE("a hidden write that is undone before backward does no harm") {
  check(R"(
restored, spoiled = nn.Linear(3, 3), nn.Linear(3, 3)
loss = restored(spoiled(nn.Linear(3, 3)(torch.ones(3)))).sum()
old = restored.weight.data.clone()
restored.weight.data.add_(1)
restored.weight.data.copy_(old)
spoiled.weight.data.add_(1)  # expect: TV202
loss.backward()
)");
}

TEST_CASE("a parameter may be replaced through a container") {
  check(R"(
class Renewed(nn.Module):
    def __init__(self):
        super().__init__()
        self.list, self.layer = nn.ParameterList([nn.Parameter(torch.ones(3))]), nn.Linear(3, 3)
    def forward(self, x):
        self.list[0] = nn.Parameter(self.list[0].abs())  # expect: TV203
        self.layer._parameters["weight"] = nn.Parameter(self.layer.weight.abs())  # expect: TV203
        return self.layer(x * self.list[0])
)");
}

TEST_CASE("the last round of a shortened loop is not taken for a middle one") {
  check(R"(
class Mlp(nn.Module):
    def __init__(self, depth=3):
        super().__init__()
        self.depth, self.layers = depth, nn.ModuleList(nn.Linear(3, 3) for _ in range(depth))
    def forward(self, x, rounds):
        a = b = c = x
        for i, layer in enumerate(self.layers):
            a = layer(a).relu() if i < self.depth - 1 else layer(a)
            c = layer(c).relu()
        for i in range(rounds):
            b = b.tanh() if i + 1 < rounds else b + 1
        a += 1
        b += 1
        c += 1  # expect: TV101
        return a, b, c
)");
}

TEST_CASE("a config gives its defaults, also where only another constructor names its class") {
  check(R"(
class Config:
    act: str = "relu"
class Mlp(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.act = {"relu": nn.ReLU, "gelu": nn.GELU}[config.act]()
    def forward(self, x):
        y = self.act(x)
        y += 1  # expect: TV101
        return y
class Model(nn.Module):
    def __init__(self, config: Config): ...
)");
}

TEST_CASE("known misses") {
  check(R"(
def attend(q: torch.Tensor, k: torch.Tensor):
    scores = q @ k
    q += 1  # todo: TV101
    return scores
)");
}

TEST_CASE("a function that is named for inference is not assumed to train") {
  check(R"(
def activate(logits: torch.Tensor):
    scores = torch.sigmoid(logits)
    scores[:, 0] = 0
    return scores
def predict_boxes(logits: torch.Tensor):
    return activate(logits)
def weigh(logits: torch.Tensor):
    scores = torch.sigmoid(logits)
    scores[:, 0] = 0  # expect: TV101
    return scores
def predict_loss(logits: torch.Tensor):
    return weigh(logits)
)");
}

TEST_CASE("a docstring can say that an argument holds integers") {
  check(R"(
def stretch(ds, ws):
    """Args:
        ds (LongTensor): durations, like ws.
        ws (Tensor): weights, unlike a LongTensor.
    """
    total = torch.square(ds).sum() + torch.square(ws).sum()
    ds.clamp_(min=1)
    ws.clamp_(min=1)  # expect: TV101
    return total
)");
}

TEST_CASE("no guess contradicts the default count that a loop has used") {
  check(R"(
class Stack(nn.Module):
    def __init__(self, depth=4):
        self.depth, self.layer = depth, nn.Linear(3, 3)
    def forward(self, x):
        for index in range(self.depth):
            x = y = self.layer(x)
            if index < self.depth - 1:
                x = torch.tanh(x)
            else:
                y = torch.tanh(y)
        x += 1
        y += 1  # expect: TV101
        return x + y
)");
}

TEST_CASE("an argument that goes to NumPy without a detach does not require grad") {
  check(R"(
def plain(x: torch.Tensor):
    y = x.exp()
    y += 1
    return y, y[0].cpu().numpy()

def detached(x: torch.Tensor):
    y = x.exp()
    y += 1  # expect: TV101
    with torch.no_grad():
        x.numpy()
    return y, y.detach().numpy(), y.numpy(force=True)

def other(x: torch.Tensor, z: torch.Tensor):
    y = x.exp()
    y += 1  # expect: TV101
    return y, z.numpy()
)");
}

}  // namespace
}  // namespace torchvet::testing
