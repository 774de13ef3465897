// The interpreter follows Python as models are written. Each test hands a ReLU, which saves its result, or a GELU,
// which does not, through some construct, and then writes to what it returns.
#include <doctest/doctest.h>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

std::string with_layer(std::string text, const std::string& layer) {
  for (auto at = text.find("LAYER"); at != std::string::npos; at = text.find("LAYER")) text.replace(at, 5, layer);
  return text;
}

/// `setup` must bind `act` to something that applies LAYER.
void check_followed(const std::string& setup, Sources others = {}) {
  INFO(setup);
  others["model.py"] = "import torch\nfrom torch import nn\n" + setup +
                       "\ny = act(torch.randn(3, requires_grad=True) * 2)\ny += 1  # MARK\ny.sum().backward()\n";
  for (const bool saves : {true, false}) {
    Sources sources = others;
    for (auto& [path, text] : sources) text = with_layer(text, saves ? "ReLU" : "GELU");
    std::string& model = sources["model.py"];
    if (saves) model.replace(model.find("MARK"), 4, "expect: TV101");
    check(sources);
  }
}

TEST_CASE("any spelling of an import") {
  check_followed("import torch.nn as layers\nact = layers.LAYER()");
  check_followed("from torch.nn import LAYER as Chosen\nact = Chosen()");
  check_followed("from torch.nn.modules.activation import LAYER\nact = LAYER()");
  check_followed("from torch.nn import *\nact = LAYER()");
  check_followed("import torch as th\nact = th.nn.modules.LAYER()");
  check_followed("try:\n    from torch.nn import LAYER as A\nexcept ImportError:\n    A = None\nact = A()");
}

TEST_CASE("imports across files") {
  const std::string layers = "from torch import nn\ndef make(): return nn.LAYER()\n";
  check_followed("from layers import make\nact = make()", {{"layers.py", layers}});
  check_followed("import pkg.layers\nact = pkg.layers.make()", {{"pkg/layers.py", layers}});
  check_followed("from pkg import make\nact = make()",
                 {{"pkg/__init__.py", "from .layers import *"}, {"pkg/layers.py", layers}});
  check_followed("from pkg.sub import build\nact = build()",
                 {{"pkg/__init__.py", ""},
                  {"pkg/sub/__init__.py", "from ..layers import make as build"},
                  {"pkg/layers.py", layers}});
  check_followed("from a import make\nact = make()",
                 {{"a.py", "from b import make, other"}, {"b.py", "from a import other\n" + layers}});
}

TEST_CASE("containers of layers") {
  check_followed("act = nn.Sequential(nn.Linear(3, 3), nn.LAYER())");
  check_followed(
      "from collections import OrderedDict\nact = nn.Sequential(OrderedDict([('a', nn.Linear(3, 3)), ('b', "
      "nn.LAYER())]))");
  check_followed("act = nn.Sequential()\nact.add_module('last', nn.LAYER())");
  check_followed("act = nn.ModuleList(nn.LAYER() for _ in range(24))[17]");
  check_followed("act = nn.ModuleDict({'a': nn.LAYER()})['a']");
  check_followed("act = nn.Sequential(nn.LAYER(), nn.Linear(3, 3))[:-1]");
  check_followed("import copy\nact = copy.deepcopy(nn.DataParallel(nn.LAYER())).to('cpu')");
}

TEST_CASE("inheritance") {
  check_followed(R"(
class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = self.choose()
    def forward(self, x): return self.layer(x)
class Mixin:
    def choose(self): return nn.LAYER()
class Derived(Mixin, Base):
    def forward(self, x): return super(Derived, self).forward(x)
act = Derived())");
  check_followed("class Mine(nn.LAYER):\n    def forward(self, x): return nn.LAYER.forward(self, x)\nact = Mine()");
}

TEST_CASE("factories, registries and configs") {
  check_followed("from functools import partial\nact = partial(nn.LAYER)()");
  check_followed("act = getattr(nn, 'LAYER')()");
  check_followed("act = {'a': nn.Tanh, 'b': nn.LAYER}.get('B'.lower())()");
  check_followed("def build(kind, *args, **kwargs): return kind(*args, **kwargs)\nact = build(*[nn.LAYER], **{})");
  check_followed(R"(
from dataclasses import dataclass, field
@dataclass
class Config:
    kinds: list = field(default_factory=lambda: [nn.LAYER])
    index: int = 0
config = Config()
act = config.kinds[config.index]())");
  check_followed(R"(
REGISTRY = {}
def register(name):
    def add(cls):
        REGISTRY[name] = cls
        return cls
    return add
@register("mine")
class Mine(nn.LAYER): pass
act = REGISTRY["mine"]())");
  check_followed(
      "def pick(name):\n    match name:\n        case 'a' | 'b': return nn.LAYER()\n        case _: return "
      "nn.Tanh()\nact = pick('b')");
}

TEST_CASE("properties, closures, generators and decorators") {
  check_followed("class Holder:\n    @property\n    def layer(self): return nn.LAYER()\nact = Holder().layer");
  check_followed(
      "def outer():\n    layer = None\n    def fill():\n        nonlocal layer\n        layer = nn.LAYER()\n    "
      "fill()\n    return lambda x: layer(x)\nact = outer()");
  check_followed("def layers():\n    yield nn.Tanh()\n    yield from [nn.LAYER()]\n*_, act = layers()");
  check_followed("from elsewhere import logged\n@logged(level=1)\ndef act(x): return nn.LAYER()(x)");
  check_followed("def then(f): return lambda x: nn.LAYER()(f(x))\n@then\ndef act(x): return x");
  check_followed(
      "from collections import namedtuple\nOut = namedtuple('Out', 'a b')\ndef act(x): return Out(None, "
      "b=nn.LAYER()(x)).b");
  check_followed("def act(x):\n    try:\n        raise KeyError\n    except KeyError:\n        return nn.LAYER()(x)");
}

TEST_CASE("a generator that is a context manager sets the mode for its block alone") {
  check(R"(
import contextlib, torch
@contextlib.contextmanager
def frozen():
    with torch.no_grad():
        yield
w = torch.ones(3, requires_grad=True)
with frozen():
    w += 1
w += 1  # expect: TV102
)");
}

TEST_CASE("the save and the write may be in different files") {
  check({{"ops.py", "def shift(t):\n    t[0] = 0  # expect: TV101\n    return t\n"},
         {"net.py",
          "from torch import nn\nfrom ops import shift\nclass Net(nn.Module):\n    def forward(self, x):\n        "
          "return shift(x.sigmoid())\n"}});
}

TEST_CASE("slices are equal if their bounds are") {
  check(R"(
import torch
w = torch.ones(3, requires_grad=True)
if slice(None) != slice(None, None, None) or slice(1) == slice(2):
    w += 1
if slice(0, 2) == slice(0, 2):
    w *= 2  # expect: TV102
)");
}

TEST_CASE("odd calls neither crash nor exhaust memory") {
  std::string items = "a";
  for (int count = 0; count < 5000; ++count) items += ", a";
  check("import torch\nwith " + items + ": pass\n");
  check(R"(
import torch, intrinsics
intrinsics.members(nn.Sequential(nn.ReLU()), "kinds", True, True)
odd = torch.zeros(2, 3).unsqueeze(-1 ^ 9223372036854775807)
a = [1, 2, 3]
def clearing():
    a.clear()
    yield from (1, 2, 3)
zip(a, clearing())
a = [1]
for _ in [0] * 40:
    a = (lambda *rest: rest)(*a, *a, *a, *a)
class Odd(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(None, x.add_(1))
        return x
    @staticmethod
    def backward(ctx, grad): return grad
)");
}

TEST_CASE("a tensor that has left a list is not written through it") {
  check(R"(
import torch
w = torch.ones(3, requires_grad=True)
removed, deleted, kept = w.exp(), w.exp(), w.exp()
first, second = [removed, kept], [deleted, w + 1]
first.remove(removed)
del second[0:1]
for tensor in second:
    tensor += 1
for tensor in first:
    tensor[0] = 0  # expect: TV101
(removed + deleted + kept).sum().backward()
)");
}

TEST_CASE("a loop over a known string is unrolled") {
  const std::string blocks = R"(
from torch import nn
def block(mode):
    layers = []
    for code in mode:
        if code == "R": layers.append(nn.ReLU(inplace=True))
        elif code == "L": layers.append(nn.LeakyReLU(inplace=True))
        elif code.isdigit(): layers.append(nn.PixelShuffle(int(code)))
        else: layers.append(nn.Conv2d(3, 3, 1))
    return nn.Sequential(*layers)
class Net(nn.Module):
)";
  const auto with_mode = [&](const std::string& parameter, const std::string& mode, const std::string& marker) {
    check(blocks + "    def __init__(self, " + parameter +
          "):\n        super().__init__()\n        self.body = block(" + mode +
          ")\n    def forward(self, x): return self.body(x * 2)" + marker + "\n");
  };
  with_mode("", "'CRCL'", "");
  with_mode("", "'CCRL'", "  # expect: TV101");
  with_mode("mode='2RC'", "'C' + mode[1:]", "");
  with_mode("mode='2RL'", "'C' + mode[1:]", "  # expect: TV101");
  with_mode("mode: str", "mode", "");
}

TEST_CASE("a list that is emptied through a slice holds no old graph") {
  const auto with_reset = [](const std::string& reset, const std::string& marker) {
    check(
        "import torch\nw = torch.ones(3, requires_grad=True)\nkept = []\nfor step in range(3):\n"
        "    kept.append((w.exp(), step))\n    sum(value for value, _ in kept).sum().backward()" +
        marker + "\n    " + reset + "\n");
  };
  with_reset("del kept[:]", "");
  with_reset("kept[:] = []", "");
  with_reset("del kept[-1:]", "");
  with_reset("del kept[1:]", "  # expect: TV106");
}

TEST_CASE("inputs that are unpacked into apply are counted only where their number is known") {
  const auto applied = [](const std::string& call, const std::string& marker) {
    check(R"(
import torch, elsewhere
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor, *rest): return x * 2
    @staticmethod
    def backward(ctx, grad): return grad * 2, grad)" +
          marker + "\ndef scale(x, *args):\n    x.add_(0)\n    return Scale.apply(" + call + ")\n");
  };
  applied("x, *args", "");
  applied("*(x for name in dict(elsewhere.signature()))", "");
  applied("x, *(2, 3)", "  # expect: TV306");
}

TEST_CASE("what has passed a test of its type is not None") {
  const auto with_test = [](const std::string& test, const std::string& marker) {
    check(R"(
import torch
class Shift(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, offset=0):
        if isinstance(offset, int):
            ctx.save_for_backward(x)
            ctx.offset = offset
        else:
            ctx.save_for_backward(x, offset)
            ctx.offset = None
        return x + offset
    @staticmethod
    def backward(ctx, grad):
        if )" +
          test + ":\n            x, offset = ctx.saved_tensors" + marker + "\n        return grad, None\n");
  };
  with_test("ctx.offset is None", "");
  with_test("ctx.offset is not None", "  # expect: TV306");
}

TEST_CASE("an argument that is annotated as a list is no tensor") {
  const auto annotated = [](const std::string& annotation, const std::string& marker) {
    check(
        "import torch\ndef local(x): return x if isinstance(x, torch.Tensor) else [t * 1 for t in x]\n"
        "def halve(parts: " +
        annotation + "):\n    for part in local(parts):\n        part.mul_(0.5)" + marker + "\n");
  };
  annotated("list[torch.Tensor]", "");
  annotated("torch.Tensor", "  # expect: TV103");
}

TEST_CASE("a call that is not followed may replace the entries of a container") {
  const auto between = [](const std::string& holder, const std::string& call, const std::string& marker) {
    check(
        "from torch import nn\nclass Net(nn.Module):\n    def forward(self, x, graph):\n        h = x.exp()\n"
        "        data = " +
        holder + "\n        data['h'] = h\n        " + call + "\n        data['h'] *= 2" + marker +
        "\n        return h + data['h']\n");
  };
  between("graph.nodes", "graph.update_all()", "");
  between("graph.nodes", "size = graph.count_nodes()", "  # expect: TV101");
  between("{}", "graph.update_all(data)", "");
  between("{}", "graph.update_all()", "  # expect: TV101");
}

TEST_CASE("options stay as they were when they are logged") {
  check(R"(
import logging, torch
options = {"off": False, "on": True}
logging.info(options)
y = torch.ones(3, requires_grad=True).exp()
if options["off"] or options.get("absent", False):
    y += 1
if options["on"]:
    y *= 2  # expect: TV101
y.sum().backward()
)");
}

TEST_CASE("a layer that is not known is taken for a Module") {
  const auto between = [](const std::string& layer, const std::string& marker) {
    check(
        "import elsewhere\nfrom torch import nn\nclass Net(nn.Module):\n    def __init__(self):\n"
        "        super().__init__()\n        self.body = nn.Sequential()\n"
        "        for layer in [nn.ReLU(), " +
        layer +
        ", nn.ELU(inplace=True)]:\n            if isinstance(layer, nn.Module): self.body.append(layer)\n"
        "    def forward(self, x): return self.body(x)" +
        marker + "\n");
  };
  between("elsewhere.Conv(3)", "");
  between("None", "  # expect: TV101");
}

TEST_CASE("a generator goes on from where it was left") {
  check_followed(
      "def layers():\n    for kind in (nn.Tanh, nn.LAYER): yield kind()\nmade = layers()\nnext(made)\n"
      "act = next(made)");
  check_followed("made = (kind() for kind in (nn.Tanh, nn.LAYER))\nfor _ in made: break\n[act] = made");
}

TEST_CASE("an exception goes to the handler of its class") {
  check_followed("try: {}['a']\nexcept LookupError: act = nn.LAYER()\nexcept Exception: act = nn.Tanh()");
  check_followed("try:\n    try: [][0]\n    except KeyError: act = nn.Tanh()\nexcept IndexError: act = nn.LAYER()");
}

TEST_CASE("code that would run for ever ends") {
  check(R"(
import torch
def twice(n): return twice(n + 1) + twice(n + 1)
big = [0] * 10**12, 9 ** 9 ** 9, "a" * 10**12, twice(0)
grow = [1]
for item in grow: grow += grow
for i in range(10**9):
    for j in range(10**9): pass
while True: pass
loop = []; loop.append(loop); same = loop == [loop]
w = torch.ones(3, requires_grad=True)
w += 1  # expect: TV102
)");
}

}  // namespace
}  // namespace torchvet::testing
