// TV403 to TV405: what goes wrong between replays.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

/// The lines follow the capture of `y = x * 2`.
void check_replayed(const std::string& lines) {
  check(R"(
import torch
x = torch.zeros(4, device="cuda")
new = torch.ones(4, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2)" +
        lines);
}

TEST_CASE("an input that is rebound is reported only if a replay follows") {
  check_replayed(R"(
x = x + new  # expect: TV403
graph.replay()
)");
  check_replayed(R"(
x += new
x.copy_(new)
x[:] = new
x = x.to(precision.choose().dtype).to(precision.choose().dtype)
graph.replay()
x = new
)");
  check_replayed(R"(
static = x
x = new * 3
static.copy_(x)
graph.replay()
)");
}

TEST_CASE("attributes and entries are inputs too") {
  check(R"(
import torch
class Runner:
    def __init__(self, model):
        self.x = torch.zeros(4, device="cuda")
        self.inputs = {"bias": torch.zeros(4, device="cuda")}
        self.unused = torch.zeros(4, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.y = model(self.x + self.inputs["bias"])
    def __call__(self, x, bias):
        self.x = x  # expect: TV403
        self.inputs["bias"] = bias.cuda()  # expect: TV403
        self.unused = x
        self.graph.replay()
        return self.y.clone()
)");
}

TEST_CASE("a buffer that is made anew when its size changes is reported only where the size is known to") {
  const std::string grow = R"(
import torch
class Plan:
    buffer = None
    def reserve(self, size):
        if self.buffer is None or self.buffer.shape != (size,):
            self.buffer = torch.zeros(size, device="cuda"))";
  const std::string capture = R"(
def main(size):
    plan = Plan()
    plan.reserve(4)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = plan.buffer * 2
    plan.reserve()";
  check(grow + "  # expect: TV403" + capture + "8)\n    graph.replay()\n");
  check(grow + capture + "4)\n    graph.replay()\n");
  check(grow + capture + "size)\n    graph.replay()\n");
}

TEST_CASE("counters, schedules and random numbers are frozen") {
  check(R"(
import random
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = 0
        self.rate = 1.0
        self.width = 4
    def forward(self, x):
        self.steps += 1
        x = x / self.steps  # expect: TV404
        x = x * self.rate  # expect: TV404
        x = x + random.random()  # expect: TV404
        for layer in range(3):
            x = x + layer * self.width
        return x + torch.rand_like(x)
net = Net()
x = torch.zeros(4, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = net(x)
for step in range(100):
    net.rate = 0.5 / (step + 1)
    graph.replay()
)");
}

TEST_CASE("a value that is set for the capture alone, or that has a graph of its own, is not frozen") {
  check(R"(
import torch
class Settings:
    length = 1
settings = Settings()
settings.length = 7
x = torch.zeros(64, device="cuda")
graphs = {}
before = settings.length
settings.length = 64
for size in (8, 16):
    graphs[size] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[size]):
        y = x[:size] / settings.length
settings.length = before
for size in (8, 16, 8):
    graphs[size].replay()
)");
}

TEST_CASE("an output that is kept is reported only if it is read after the next replay") {
  check_replayed(R"(
graph.replay()
first = y  # expect: TV405
part = y[:2].detach()  # expect: TV405
copy = y.clone()
used = y
total = used.sum()
graph.replay()
print(first - y, part, copy, total)
)");
  check_replayed(R"(
out = y
total = 0
for _ in range(3):
    graph.replay()
    result = y
    total += result.sum() + out.sum()
)");
}

TEST_CASE("a compiled function's output may not be fed to its next call") {
  const std::string decode = R"(
import torch
@torch.compile(mode=MODE)
def step(x):
    return (x * 2).relu()
x = torch.ones(4, device="cuda")
for _ in range(3):
    x = step(x))";
  check("MODE = 'reduce-overhead'" + decode + "  # expect: TV405");
  check("MODE = 'reduce-overhead'" + decode + ".clone()");
  check("MODE = 'max-autotune-no-cudagraphs'" + decode);
}

TEST_CASE("a loop of unknown length replays more than once") {
  check(R"(
import torch
def capture(model, x):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = model(x)
    def run():
        graph.replay()
        return logits  # expect: TV405
    return run
@torch.no_grad()
def decode(model, position, limit):
    run = capture(model, torch.zeros(4, device="cuda"))
    scores = []
    while True:
        scores.append(run())
        position += 1
        if position >= limit:
            break
    return torch.stack(scores)
)");
}

TEST_CASE("inputs may be handed to their owner after the capture") {
  check(R"(
import torch
class Runner:
    def capture(self, ids: torch.Tensor, positions: torch.Tensor):
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.out = ids + positions
        self.ids = ids
        self.buffers = {"positions": positions}
    def run(self, ids, positions):
        self.ids = ids  # expect: TV403
        self.buffers["positions"] = positions  # expect: TV403
        self.graph.replay()
)");
}

TEST_CASE("a function that is compiled at the top level is followed into its callers") {
  check(R"(
import torch
def decode(model, token):
    return model(token).argmax(-1)
decode = torch.compile(decode, mode="reduce-overhead")
@torch.no_grad()
def generate(model, token):
    tokens = [decode(model, token) for _ in range(3)]  # expect: TV405
    return torch.tensor(tokens)
@torch.no_grad()
def generate_copies(model, token):
    return torch.tensor([decode(model, token).clone() for _ in range(3)])
)");
}

}  // namespace
}  // namespace torchvet::testing
