// TV601 to TV606. tests/differential/training has PyTorch judge their plain forms.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

constexpr const char* kSetUp = R"(
import torch, elsewhere
import torch.nn.functional as F
from torch import nn
net = nn.Sequential(nn.Linear(3, 3), nn.Dropout())
optimizer = torch.optim.SGD(net.parameters())
x, y = torch.ones(2, 3), torch.ones(2, dtype=torch.long))";

void check_loop(const std::string& loop) { check(kSetUp + loop); }

}  // namespace

TEST_CASE("gradients are not said to pile up where something may clear them") {
  for (const char* line :
       {"if elsewhere.is_time(): optimizer.zero_grad()", "elsewhere.finish(net)", "net[0].weight.grad.zero_()"})
    check_loop(std::string("\nfor _ in range(9):\n    net(x).sum().backward()\n    optimizer.step()\n    ") + line +
               "\n");
  check_loop(R"(
for _ in range(9):
    net(x).sum().backward()
    optimizer.step()  # expect: TV601
    elsewhere.finish(x)
)");
}

TEST_CASE("a step that comes first trains, one step late") {
  check_loop(R"(
for _ in range(3):
    optimizer.step()
    optimizer.zero_grad()
    net(x).sum().backward()
)");
}

TEST_CASE("a loop that saves on Ctrl+C is followed past what is not modelled") {
  check_loop(R"(
class Options: pass
try:
    for _ in range(3):
        Options().set_elsewhere
        net(x).sum().backward()
        optimizer.step()  # expect: TV601
except KeyboardInterrupt:
    pass
)");
}

TEST_CASE("accelerate leaves zero_grad to the program") {
  check_loop(R"(
from accelerate import Accelerator
accelerator = Accelerator()
net, optimizer = accelerator.prepare(net, optimizer)
for _ in range(3):
    accelerator.backward(net(x).sum())
    accelerator.clip_grad_norm_(net.parameters(), 1.0)
    optimizer.step()  # expect: TV601
    accelerator.log({})
)");
}

TEST_CASE("Lightning clears the gradients only under automatic optimization") {
  check(R"(
import torch, lightning as L
from torch import nn
class Automatic(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
    def training_step(self, batch, index):
        return self.layer(batch).sum()
class Manual(Automatic):
    automatic_optimization = False
    def training_step(self, batch, index):
        self.manual_backward(self.layer(batch).sum())
        self.optimizers().step()  # expect: TV601
L.Trainer().fit(Automatic())
L.Trainer().fit(Manual())
)");
}

TEST_CASE("a validation in another file, in some rounds, leaves eval mode on") {
  check({{"scoring.py", R"(
import torch
@torch.no_grad()
def evaluate(model, x):
    model.eval()
    return model(x)
)"},
         {"train.py", std::string(kSetUp) + R"(
from scoring import evaluate
for batch in elsewhere.batches():
    loss = net(x).sum()  # expect: TV602
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if elsewhere.is_time():
        evaluate(net, x)
)"}});
}

TEST_CASE("dropout that is asked for, or whose rate the caller gives, may stay on") {
  check(R"(
import torch.nn.functional as F
from torch import nn
class Net(nn.Module):
    def forward(self, x, rate=0.0):
        x = F.dropout(x, 0.5, training=True)
        x = F.scaled_dot_product_attention(x, x, x, dropout_p=rate)
        x = F.alpha_dropout(x, 0.5)
        return F.dropout(x, 0.5)  # expect: TV602
)");
}

TEST_CASE("a sum that is reset within its loop, or that is made from an unknown result, is not said to grow") {
  check_loop(R"(
recent, total, score = 0, 0, 0
for index in range(4):
    loss = net(x).sum()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    recent += loss
    if index % 2:
        recent = 0
    score += elsewhere.accuracy(loss) * 2
    total += loss  # expect: TV603
)");
}

TEST_CASE("scores keep their meaning through views and a temperature") {
  check_loop(R"(
head = nn.Linear(3, 3)
a = F.cross_entropy(head(x).softmax(1).view(-1, 3), y)  # expect: TV604
b = F.nll_loss(head(x) / 2, y)  # expect: TV604
c = F.nll_loss(head(x).softmax(1), y, reduction="none")
d = F.nll_loss(head(x).softmax(1).log_(), y)
)");
}

TEST_CASE("a fault of training that only a test shows is a note") {
  const std::string loop =
      std::string(kSetUp) + "\nfor _ in range(3):\n    net(x).sum().backward()\n    optimizer.step()";
  check({{"train.py", loop + "  # expect: TV601\n"}});
  check({{"tests/steps.py", loop + "  # expect: note:TV601\n"}});
}

TEST_CASE("a step may be skipped by clearing, and a hook may do the clearing") {
  check_loop(R"(
optimizer.register_step_post_hook(lambda stepped, args, options: stepped.zero_grad())
for _ in range(3):
    net(x).sum().backward()
    optimizer.step()
for _ in range(3):
    net(x).sum().backward()
    if not torch.isfinite(nn.utils.clip_grad_norm_(net.parameters(), 1.0)):
        optimizer.zero_grad()
    optimizer.step()
    optimizer.zero_grad()
)");
}

TEST_CASE("a factory that ends in a raise is followed") {
  check_loop(R"(
def build(name):
    if name == "soft":
        return nn.Softmax(1)
    raise ValueError(name)
loss = F.cross_entropy(build("soft")(x), y)  # expect: TV604
)");
}

TEST_CASE("results in eval mode may be kept for a backward that is not seen") {
  const std::string loop = "\nnet.eval()\ntotal = 0\nfor _ in range(3):\n    total += net(x).sum()";
  check_loop(loop + "  # expect: TV603\n");
  check_loop(loop + "\nelsewhere.hessian(total)\n");
}

TEST_CASE("a live state dict may be loaded to set some of its entries") {
  check_loop(R"(
state = net.state_dict()
for _ in range(3):
    net(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    state["0.bias"] = torch.zeros(3)
    net.load_state_dict(state)
)");
}

TEST_CASE("dropout whose rate is 0 by default is a note, until the project sets it") {
  const std::string model = R"(
import torch.nn.functional as F
from torch import nn
class Net(nn.Module):
    def __init__(self, rate=0.0):
        super().__init__()
        self.rate = rate
    def forward(self, x):
        return F.dropout(x, self.rate))";
  check(model + "  # expect: note:TV602\n");
  check({{"model.py", model + "  # expect: error:TV602\n"}, {"train.py", "from model import Net\nnet = Net(0.1)\n"}});
}

TEST_CASE("the branch that keeps the best weights is sought") {
  check(R"(
import torch, elsewhere
from torch import nn
def fit(batches):
    net = nn.Linear(3, 3)
    optimizer = torch.optim.SGD(net.parameters())
    best_score, best = elsewhere.baseline(), None
    for x in batches:
        net(x).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if elsewhere.score() <= best_score:
            continue
        if elsewhere.loss() < best_score:
            best = net.state_dict()  # expect: TV605
    net.load_state_dict(best)
)");
}

TEST_CASE("a model meets a loss only if no guess in another file has to choose it") {
  const std::string zoo = R"(
from torch import nn
class Soft(nn.Module):
    def forward(self, x):
        return x.softmax(1)
def build(name):
    if name == "soft":
        return Soft()
    return nn.Identity()
)";
  const std::string start =
      std::string(kSetUp) + "\nfrom zoo import build\nnet(x).sum().backward()\nloss = F.cross_entropy(build(";
  check({{"zoo.py", zoo}, {"train.py", start + "'soft')(x), y)  # expect: TV604\n"}});
  check({{"zoo.py", zoo}, {"train.py", start + "elsewhere.name())(x), y)  # expect: note:TV604\n"}});
}

}  // namespace torchvet::testing
