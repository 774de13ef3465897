// TV401 and TV402: what a capture does not allow.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

/// The lines go in a capture, and are indented by four spaces.
void check_captured(const std::string& lines) {
  check(R"(
import torch
import torch.nn.functional as F
x = torch.randn(8, 4, device="cuda")
index = torch.arange(8, device="cuda")
mask = x[:, 0] > 0
host = torch.ones(8)
with torch.cuda.graph(torch.cuda.CUDAGraph()):)" +
        lines);
}

TEST_CASE("a mask stays one through logic, views and joins") {
  check_captured(R"(
    a = x[~mask]  # expect: TV401
    a = x[mask & (index < 3)]  # expect: TV401
    a = x[torch.logical_or(mask, index.eq(2))]  # expect: TV401
    a = x[mask.clone()]  # expect: TV401
    a = x[mask[:]]  # expect: TV401
    a = x[mask * mask]  # expect: TV401
    a = x[torch.cat([mask[:4], mask[4:]])]  # expect: TV401
    a = x[x.isnan().any(dim=1)]  # expect: TV401
    a = x[index.bool()]  # expect: TV401
    a = x[torch.ones_like(mask)]  # expect: TV401
    a = x[torch.ones(8, dtype=torch.bool, device="cuda")]  # expect: TV401
    a = x[mask, 1:]  # expect: TV401
)");
}

TEST_CASE("what is asked of a device is a number, even where code allows for a tensor") {
  check(R"(
import torch
def run(x: torch.Tensor):
    major, minor = torch.cuda.get_device_capability(x)
    arch = major * 10 + minor
    shapes = [v.shape if isinstance(v, torch.Tensor) else v for v in (x, arch)]
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        if arch == 90:
            x = x * 2
        if x.sum() == 90:  # expect: TV402
            x = x * 2
)");
}

TEST_CASE("what is counted or chosen by a mask is an integer index") {
  check_captured(R"(
    a = x[mask.long()]
    a = x[mask.cumsum(0)]
    a = x[mask + 1]
    a = x[mask * index]
    a = x[index * mask]
    a = x[mask.int().argmax(0, keepdim=True)]
    a = x[(x > 0).sum(1)]
    a = x[torch.where(mask, index, 0)]
    a = x[torch.where(mask, 1, 0)]
    a = x[index.masked_fill(mask, 0)]
    a = x[index & 3]
    a = x[torch.zeros_like(mask, dtype=torch.long)]
)");
}

TEST_CASE("each way of reading a value is a sync, and reading a shape is not") {
  check_captured(R"(
    a = x.sum().item()  # expect: TV402
    a = int(index.max())  # expect: TV402
    a = max(x.sum(), 1.0)  # expect: TV402
    a = x[: mask.sum()]  # expect: TV402
    a = torch.zeros(index.max(), device="cuda")  # expect: TV402
    a = [1, 2][index[0]]  # expect: TV402
    a = "%f" % x.sum()  # expect: TV402
    a = "{}".format(x.sum())  # expect: TV402
    a = str(x)  # expect: TV402
    a = bool(mask.any())  # expect: TV402
    a = any(mask)  # expect: TV402
    a = not mask.any()  # expect: TV402
    assert mask.any()  # expect: TV402
    print(x.shape, x.dtype, x.device, len(x), x.numel(), x.size(0), f"{x.dim()}")
    if x.shape[0] > 4 and x is not None and x.is_contiguous():
        a = host.sum().item()
    assert x.ndim == 2, f"bad {x}"
)");
}

TEST_CASE("the warm-up, and code that keeps out of a capture, are silent") {
  check(R"(
import functools
import torch
@functools.cache
def table():
    return torch.arange(4).cuda()
class Net(torch.nn.Module):
    def __init__(self, debug=False):
        super().__init__()
        self.debug = debug
        self.scale = None
    def forward(self, x):
        if self.scale is None:
            self.scale = x.max().item()
        if not torch.cuda.is_current_stream_capturing():
            print(x)
        if self.debug:
            print(x)
        print(x)  # expect: TV402
        return x * self.scale + table()
net = Net()
x = torch.randn(4, device="cuda")
net(x).sum().item()
graph = torch.cuda.CUDAGraph()
graph.capture_begin()
y = net(x)
graph.capture_end()
y.sum().item()
)");
}

TEST_CASE("a capture is followed across files, through a custom backward and into the optimizer") {
  check({{"ops.py", R"(
import torch
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2
    @staticmethod
    def backward(ctx, grad):
        if grad.isnan().any():  # expect: TV402
            return torch.zeros_like(grad)
        return grad * 2
)"},
         {"train.py", R"(
import torch
from ops import Scale
model = torch.nn.Linear(4, 4).cuda()
plain = torch.optim.AdamW(model.parameters())
capturable = torch.optim.AdamW(model.parameters(), capturable=True)
x = torch.randn(4, device="cuda")
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    Scale.apply(model(x)).sum().backward()
    plain.step()  # expect: TV402
    capturable.step()
)"}});
}

TEST_CASE("a marked function is captured, and its tensors are on the GPU unless their names say otherwise") {
  check(R"(
import torch
def unmarked(x: torch.Tensor, keep_mask):
    return x[keep_mask].sum().item()
# torchvet: capturable
def above(x: torch.Tensor, keep_mask, rows):
    a = x[rows]
    return x[~keep_mask]  # expect: TV401
class Layer(torch.nn.Module):
    def forward(self, x, lengths, lengths_cpu):  # torchvet: capturable
        a = lengths_cpu.max().item()
        a = lengths.max().item()  # expect: TV402
        return x[x > 0]  # expect: TV401
)");
}

TEST_CASE("a mark on a custom Function covers its backward") {
  check(R"(
import torch
class Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):  # torchvet: capturable
        return x.sum()
    @staticmethod
    def backward(ctx, grad):
        return grad.item()  # expect: TV402
)");
}

TEST_CASE("a method of an unknown base gives back the layer that was just made") {
  check(R"(
import torch
from graphs import Layer
class Edges(Layer):
    def forward(self, x: torch.Tensor):
        return x[x > 0]  # expect: TV401
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.edges = Edges().prepared()
    def forward(self, x):  # torchvet: capturable
        return self.edges(x)
)");
}

TEST_CASE("layers are found that a helper makes, among placeholders, after a setting that cannot be read") {
  check({{"stages.py", R"(
import os
from torch import nn
def read_setting(name):
    for kind in ("on", "off"):
        if look_up(name) == kind:
            return kind
    raise ValueError(name)
def make_stage(make, first, last):
    if os.environ.get("SKIP_LAYERS", "0") == "1":
        return nn.ModuleList()
    sizes = [[[row * column * 2 + 1 for row in range(8)] for column in range(8)] for _ in range(2)]
    return nn.ModuleList([nn.Identity() for _ in range(first)] + [make() for _ in range(first, last)])
)"},
         {"model.py", R"(
from torch import nn
from stages import make_stage, read_setting
class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)
        self.outer = nn.Linear(4, 4)
    def forward(self, x):
        return self.inner(x).sum().item()  # expect: TV402
class Net(nn.Module):
    def __init__(self, first, last):
        super().__init__()
        self.mode = read_setting("mode")
        self.first = first
        self.layers = make_stage(lambda: Layer(), first, last)
    def forward(self, x):  # torchvet: capturable
        return self.layers[self.first](x)
)"}});
}

TEST_CASE("there is a GPU wherever there is a capture") {
  check(R"(
import torch
def step(x: torch.Tensor, mask_positions):
    """The mark may follow a docstring."""
    # torchvet: capturable
    if not (torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()):
        print(x.sum().item())
    longest = max(x, x[mask_positions], key=lambda part: part.numel())
    return torch.where(x > 0, -1, -1), longest.tolist()  # expect: TV402
)");
}

TEST_CASE("what a test expects to raise is not reported") {
  check_captured(R"(
    with pytest.raises(RuntimeError):
        x.sum().item()
    with pytest.warns(UserWarning):
        x.sum().item()  # expect: TV402
)");
}

TEST_CASE("a value is no tensor merely because the code allows for one") {
  check_captured(R"(
    scale = settings.read()
    if isinstance(scale, torch.Tensor):
        scale = scale.view(1).clone()
    if scale > 1:
        x = x * 2
    result = library.layer(x)
    if isinstance(result, torch.Tensor) and result.sum() > 1:  # expect: TV402
        x = x * 2
)");
}

TEST_CASE("a mark that is on no function is reported") {
  check(R"(
import torch
# torchvet: capturable  # expect: TV001
x = torch.ones(1)
def f(x):
    return x
)");
}

TEST_CASE("a manager ends the capture that it began") {
  check(R"(
import torch
import helpers
class Recording:
    def __enter__(self):
        self.graph = torch.cuda.CUDAGraph()
        self.graph.capture_begin()
    def __exit__(self, *exception):
        helpers.finish(self)
with Recording():
    torch.cuda.synchronize()  # expect: TV402
torch.cuda.synchronize()
)");
}

TEST_CASE("a graphed callable is captured once, and has a new history at each call") {
  check(R"(
import torch
class Net(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).exp() * x.nonzero().sum()  # expect: TV401
net = torch.cuda.make_graphed_callables(Net(4, 4).cuda(), (torch.randn(4, device="cuda"),))
for _ in range(3):
    net(torch.randn(4, device="cuda")).sum().backward()
)");
}

TEST_CASE("a flag in the key of a dict is no mask") {
  check(R"(
import torch
import hardware
# torchvet: capturable
def launch(x: torch.Tensor):
    generation = hardware.major() * 10
    kernel = hardware.kernels()[generation == 90, x.dtype]
    if generation == 90:
        return kernel(x)
    return x[hardware.counts(x) == 0]  # expect: TV401
)");
}

}  // namespace
}  // namespace torchvet::testing
