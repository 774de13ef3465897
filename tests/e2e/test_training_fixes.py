"""Faults of training whose usual fix would do harm. tests/differential/training runs the fixes that are offered."""

import pytest

HEAD = """\
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
net = nn.Sequential(nn.Linear(3, 3), nn.Dropout())
optimizer = torch.optim.SGD(net.parameters())
scaler = torch.amp.GradScaler("cpu")
x = torch.ones(2, 3)
"""
MODULE = """\
class Net(nn.Module):
    def __init__(self, activate=False):
        super().__init__()
        self.layers = [nn.Linear(3, 3)]
        {}
    def forward(self, x):
        return self.layers[0](x)
"""
LOOP = "for index in range(3):\n"
CLIP = "    scaler.scale(net(x).sum()).backward()\n    nn.utils.clip_grad_norm_(net.parameters(), 1)\n"
SCALED_STEP = "    scaler.step(optimizer)\n    scaler.update()\n    optimizer.zero_grad()\n"
STEP = "    loss.backward()\n    optimizer.step()\n    optimizer.zero_grad()\n"

# The rule, a program in which the fix is right, and one in which it is not.
PAIRS = {
    "a function may join the list": (
        "TV502",
        MODULE.format(""),
        MODULE.format("if activate: self.layers.append(F.relu)"),
    ),
    "the list is set again": ("TV502", MODULE.format(""), MODULE.format("if activate: self.layers = []")),
    "a chain changes the shape": ("TV503", "x.add(1)\nprint(x)\n", "x.flatten().add(1)\nprint(x)\n"),
    "the closure is no optimizer": (
        "TV601",
        LOOP + "    net(x).sum().backward()\n    optimizer.step()\n",
        "def closure():\n    net(x).sum().backward()\n" + LOOP + "    optimizer.step(closure)\n",
    ),
    "a later backward fills them again": (
        "TV601",
        LOOP + "    net(x).sum().backward()\n    optimizer.step()\n",
        LOOP + "    net(x).sum().backward()\n    optimizer.step()\n    net(x).mean().backward()\n",
    ),
    "the step is skipped in some rounds": (
        "TV601",
        LOOP + CLIP + SCALED_STEP,
        LOOP + CLIP + "    if index == 1:\n        continue\n" + SCALED_STEP,
    ),
    "the validation runs the same statement": (
        "TV602",
        LOOP + "    loss = net(x).sum()\n" + STEP + "    net.eval()\n    with torch.no_grad():\n        net(x)\n",
        "for train in (True, False, True):\n    if not train:\n        net.eval()\n"
        "    with torch.set_grad_enabled(train):\n        loss = net(x).sum()\n    if not train:\n        continue\n"
        + STEP,
    ),
    "another path may train on the sum": (
        "TV603",
        "total = 0\n" + LOOP + "    loss = net(x).sum()\n" + STEP + "    total += loss\n",
        "total = 0\nnet.eval()\n" + LOOP + "    total += net(x).sum()\n",
    ),
    "the keywords may have the option": (
        "TV501",
        "checkpoint(net, x).sum().backward()\n",
        "checkpoint(net, x, **{'use_reentrant': True}).sum().backward()\n",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fix_is_offered_only_where_it_is_right(findings, tmp_path, name):
    code, *programs = PAIRS[name]
    found = [findings("-", stdin=HEAD + program, cwd=tmp_path) for program in programs]
    assert [[(one["code"], bool(one["fix"])) for one in each] for each in found] == [[(code, True)], [(code, False)]]


def test_a_combined_index_makes_the_write_land(torchvet, tmp_path):
    source = HEAD + "x[1, 0] = 5\nx[x[:, 0] > 2][:, 1:] = 0\n"
    before, after = {}, {}
    exec(source, before)
    exec(torchvet("check", "--fix", "--unsafe-fixes", "-", stdin=source, cwd=tmp_path).stdout, after)
    assert before["x"].tolist() == [[1, 1, 1], [5, 1, 1]]
    assert after["x"].tolist() == [[1, 1, 1], [5, 0, 0]]
