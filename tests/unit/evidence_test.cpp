#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

std::string squash(const std::string& expected) {
  return "import torch\ndef squash(x):\n    y = torch.sigmoid(x)\n    y += 1  # expect: " + expected +
         "\n    return y\n";
}

/// A Module whose fault needs an option that is off by default.
std::string gate(const std::string& expected) {
  return R"(
class Gate(nn.Module):
    def __init__(self, shifts=False):
        super().__init__()
        self.shifts = shifts
    def forward(self, x):
        y = x.sigmoid()
        if self.shifts:
            y += 1  # expect: )" +
         expected + R"(
        return y
)";
}

TEST_CASE("a fault in a function is an error only if code that trains leads to it") {
  check(squash("warning:TV101"));
  check({{"maths.py", squash("error:TV101")},
         {"model.py",
          "from maths import squash\nclass Net(nn.Module):\n    def forward(self, x):\n        return squash(x)\n"}});
  check({{"maths.py", squash("error:TV101")},
         {"model.py", "from maths import squash\ndef edge_loss(x):\n    return squash(x).sum()\n"}});
}

TEST_CASE("a fault behind an option is an error only if the project sets that option") {
  check(gate("warning:TV101"));
  check({{"model.py", gate("error:TV101")},
         {"make.py", "from model import Gate\ndef make(args):\n    return Gate(shifts=args.shift)\n"}});
  check({{"model.py", gate("warning:TV101")},
         {"make.py", "from model import Gate\ndef make(shifts):\n    return Gate(shifts=False)\n"}});
}

TEST_CASE("an option that is on only where grad mode is off gives a note") {
  const auto model = [](const std::string& value, const std::string& expected) {
    return R"(
class Gate(nn.Module):
    def lean(self, x):
        y = x.sigmoid()
        y *= 2  # expect: )" +
           expected + R"(
        return y
    def forward(self, x, frugal=False):
        if frugal:
            return self.lean(x)
        return x.sigmoid() * 2
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = Gate()
    def forward(self, x):
        return self.gate(x, frugal=)" +
           value + ")\n";
  };
  check(model("not torch.is_grad_enabled()", "note:TV101"));
  check(model("torch.is_grad_enabled()", "error:TV101"));
}

TEST_CASE("an object that is called only without grad, through the attribute that holds it, gets a note") {
  const auto search = [](const std::string& expected) {
    return "import torch\nclass Search:\n    def __call__(self, x: torch.Tensor):\n        y = x.exp()\n        y += 1 "
           " # expect: " +
           expected + "\n        return y\n";
  };
  const std::string reader =
      "import search\nclass Reader(nn.Module):\n    def __init__(self, kind):\n        self.search = getattr(search, "
      "kind)()\n    def forward(self, x):\n";
  check({{"search.py", search("note:TV101")},
         {"reader.py", reader + "        with torch.no_grad():\n            return self.search(x)\n"}});
  check({{"search.py", search("error:TV101")}, {"reader.py", reader + "        return self.search(x)\n"}});
}

TEST_CASE("a fault that needs the graph of an unknown result is a note, unless a network gave that") {
  check(R"(
from elsewhere import lookup
class Net(nn.Module):
    def forward(self, x):
        y = torch.sigmoid(lookup(x))
        y += 1  # expect: note:TV101
        return y
)");
  check(R"(
class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body
    def forward(self, x):
        y = torch.sigmoid(self.body(x))
        y += 1  # expect: error:TV101
        return y
)");
}

TEST_CASE("a backward proves that an unknown result has a graph") {
  check(R"(
def train(model, x: torch.Tensor):
    y = torch.sigmoid(model(x))
    y += 1  # expect: error:TV101
    y.sum().backward()
)");
}

TEST_CASE("a fault that needs a later argument of forward to require grad is a warning") {
  check(R"(
class Net(nn.Module):
    def forward(self, x, weights):
        first = x.exp()
        first += 1  # expect: error:TV101
        second = weights.exp()
        second += 1  # expect: warning:TV101
        return first + second
)");
}

TEST_CASE("a Module with parameters may be given plain data") {
  check(R"(
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3, 3)
    def forward(self, x):
        y = x.exp()
        y += 1  # expect: warning:TV101
        return self.head(y)
)");
}

TEST_CASE("an unknown network is assumed to save its input") {
  check(R"(
class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.stem = body, nn.Linear(3, 3)
    def forward(self, x):
        x = self.stem(x)
        y = self.body(x)
        x += 1  # expect: warning:TV101
        y += 1
        return x + y
)");
}

TEST_CASE("an unknown optimizer steps the parameters that it was given, also through an unknown scaler") {
  const auto loop = [](const std::string& step) {
    return R"(
from elsewhere import make_optimizer, make_scaler, make_schedule
net = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
optimizer, scaler = make_optimizer(net.parameters()), make_scaler()
schedule = make_schedule(optimizer)
y = net(torch.randn(3))
y.sum().backward(retain_graph=True)
)" + step + "\ny.mean().backward()\n";
  };
  check(loop("optimizer.step()  # expect: error:TV101"));
  check(loop("scaler.step(optimizer)  # expect: error:TV101"));
  check(loop("schedule.step()"));
}

TEST_CASE("a method runs after the method that makes what it reads") {
  check(R"(
class Net(nn.Module):
    def prepare(self, width):
        self.body = nn.Sequential(nn.Linear(width, width), nn.ReLU())
    def forward(self, x):
        y = self.body(x)
        y += x  # expect: error:TV101
        return y
)");
}

TEST_CASE("the end of a forward is seen after its budget is spent") {
  const Sources sources{{"model.py", R"(
class Deep(nn.Module):
    def head(self, x):
        return x.tanh()
    def forward(self, x):
        for _ in range(8):
            for _ in range(8):
                for _ in range(8):
                    for _ in range(8):
                        for _ in range(8):
                            x = x + 1
        y = self.head(x)
        y += 1  # expect: error:TV101
        return y
)"}};
  check(sources);
}

TEST_CASE("a buffer or a parameter that a Function keeps or updates gives a note, and an intermediate a warning") {
  const auto model = [](const std::string& given, const std::string& expected) {
    return R"(
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x: torch.Tensor, scale: torch.Tensor):
        ctx.scale = scale  # expect: )" +
           expected + R"(
        return x * scale
    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.scale, grad
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(3))
        self.register_buffer("fixed", torch.ones(3))
    def forward(self, x):
        return Scale.apply(x, )" +
           given + ")\n";
  };
  check(model("self.gain", "note:TV301"));
  check(model("self.fixed", "note:TV301"));
  check(model("self.gain * 2", "warning:TV301"));
}

TEST_CASE("a backward that reuses a saved tensor gets one finding, which is an error only where harm is seen") {
  const auto model = [](const std::string& expected) {
    return R"(
class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x
    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        x.mul_(2)  # expect: )" +
           expected + R"(
        x.mul_(grad)
        return x
h = torch.randn(3, requires_grad=True) + 1
Square.apply(h).sum().backward()
)";
  };
  check(model("warning:TV303"));
  check(model("error:TV303") + "print(h.mean())\n");
}

TEST_CASE("a backward that overwrites its gradient is an error where a residual connection shares it") {
  const auto model = [](const std::string& result, const std::string& expected) {
    return R"(
class Halve(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x / 2
    @staticmethod
    def backward(ctx, grad):
        return grad.div_(2)  # expect: )" +
           expected + R"(
x = torch.randn(3, requires_grad=True)
()" + result +
           ").square().sum().backward()\n";
  };
  check(model("Halve.apply(x)", "warning:TV305"));
  check(model("Halve.apply(x) + x.sin()", "error:TV305"));
}

TEST_CASE("a fault in a middle round is found, and one in a round that never comes is not") {
  const auto loop = [](const std::string& condition, const std::string& marker) {
    return R"(
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--warm-up", type=int, default=500)
args = parser.parse_args()
net = nn.Linear(3, 3)
for step in range(1000):
    y = net(torch.randn(3)).tanh()
    if )" + condition +
           ":\n        y += 1" + marker + "\n    y.sum().backward()\n";
  };
  check(loop("step % 10 == 5", "  # expect: error:TV101"));
  check(loop("step > args.warm_up and (step + 1) % 7 == 0", "  # expect: error:TV101"));
  check(loop("step % 10 == 12", ""));
}

TEST_CASE("an option is excused only by code that can mean it, and is set by turning it off too") {
  const std::string serve = "with torch.no_grad():\n    make(shifts=True)\n";
  check({{"model.py", gate("warning:TV101")}, {"other.py", serve}});
  check({{"model.py", gate("note:TV101")}, {"other.py", "from model import Gate\nKINDS = [Gate]\n" + serve}});
  const auto model = [](const std::string& expected) {
    return "class Net(nn.Module):\n    def forward(self, x, safe=True):\n        y = x.exp()\n        if not safe:\n   "
           "         y += 1  # expect: " +
           expected + "\n        return y\n";
  };
  check({{"model.py", model("error:TV101")}, {"step.py", "def step(net, x):\n    return net(x, safe=False)\n"}});
  check({{"model.py", model("warning:TV101")}, {"step.py", "def step(net, x):\n    return net(x, safe=True)\n"}});
}

TEST_CASE("a path that needs a guess does not hide the same fault on one that needs none") {
  check(R"(
import elsewhere
class Net(nn.Module):
    def forward(self, x):
        if x.shape[0] > 1:
            x = elsewhere.mix(x)
        y = torch.sigmoid(x)
        y += 1  # expect: error:TV101
        return y
)");
}

TEST_CASE("the counts of a backward that never runs are only a note") {
  const auto model = [](const std::string& mode, const std::string& expected) {
    return R"(
class Pair(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2, x * 3
    @staticmethod
    def backward(ctx, grad):  # expect: )" +
           expected + R"(
        return grad
class Net(nn.Module):
    def forward(self, x):
        with torch.)" +
           mode + "():\n            return Pair.apply(x)\n";
  };
  check(model("no_grad", "note:TV306"));
  check(model("enable_grad", "error:TV306"));
}

TEST_CASE("what a shortened loop has counted is not guessed to be otherwise") {
  const auto program = [](const std::string& condition, const std::string& marker) {
    return "n = 0\nfor _ in range(20):\n    n += 1\nw = torch.ones(3, requires_grad=True)\nif " + condition +
           ":\n    w += 1" + marker + "\n";
  };
  check(program("n == 0", ""));
  check(program("n > 0", "  # expect: error:TV102"));
}

TEST_CASE("two backwards through one call of an unknown network, unless its state may have been detached") {
  check(R"(
def step(net: nn.Module, x: torch.Tensor):
    score, features = net(x)
    score.sum().backward()
    features.sum().backward()  # expect: warning:TV106
)");
  check(R"(
def fit(net: nn.Module, x: torch.Tensor, carry):
    for _ in range(3):
        y, carry = net(x, carry)
        y.sum().backward()
        carry.cut()
)");
}

TEST_CASE("a tensor is assigned at itself as an index") {
  check(R"(
mask = torch.rand(3) > 0.5
mask[mask] = False
mask[mask] = torch.rand(2) > 0.5  # expect: TV104
)");
}

TEST_CASE("a class is built as its configs say") {
  const std::string block = R"(
class Block(nn.Module):
    def __init__(self, activation="none", residual=False):
        super().__init__()
        self.act = {"none": nn.Identity, "relu": nn.ReLU}[activation]()
        self.residual = residual
    def forward(self, x):
        y = self.act(x * 2)
        if self.residual:
            y += x)";
  const std::string faulty = block + "  # expect: error:TV101\n        return y\n";
  check({{"block.py", faulty}, {"a.yaml", "model:\n  _target_: block.Block\n  activation: relu\n  residual: true\n"}});
  check({{"block.py", faulty},
         {"a.yml", "- class_path: block.Block\n  init_args: {activation: 'relu', residual: True}\n"}});
  check({{"block.py", faulty},
         {"a.yaml", "model: !new:block.Block\n  size: !ref <size>\n  activation: relu\n  residual: true\n"}});
  check({{"block.py", faulty},
         {"config.json", R"({"arch": {"type": "Block", "args": {"activation": "relu", "residual": true}}})"}});
  const std::string correct = block + "\n        return y\n";
  check({{"block.py", correct}, {"a.yaml", "_target_: block.Block\nactivation: none\nresidual: true\n"}});
  check({{"block.py", correct}, {"a.yaml", "_target_: block.Block\nactivation: ${act}\nresidual: [{{ broken\n"}});
}

}  // namespace
}  // namespace torchvet::testing
