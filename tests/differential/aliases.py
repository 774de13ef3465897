"""Builds faulty programs in which containers, attributes, loops and callers also hold the tensors that are written."""

import copy
import random
import re
from dataclasses import replace

from .generator import WRITE_MODES, Builder, draw, stand_in, under, vary_imports
from .judge import SAFE, copying_saved_tensors, label

HELPERS = {
    "Box": "class Box:\n    def __init__(self, value=None):\n        self.value = value\n\n"
    "    def halve(self):\n        self.value /= 2",
    "option": 'import os\ndef option():\n    return "TORCHVET_TEST_OPTION" in os.environ',
    "shift": "def shift(t):\n    t += 1",
    "scaled": "def scaled(t, factor):\n    t *= factor\n    return t",
    "clipped": "def clipped(t):\n    return t.clamp_(max=0.6)",
    "blank": "def blank(t):\n    t[0] = 0.0\n    return t.shape[0]",
    "kept": "def kept(store, t):\n    store.append(t)\n    return t",
    "gated": "def gated(t):\n    g = t.sigmoid()\n    g *= 2\n    return g",
}
# How a holder is made, how it is then given a tensor, and the expression that reads that tensor back.
HOLDERS = [
    (None, "{box} = [{x}, {y}]", "{box}[0]"),
    (None, "{box} = ({y}, {x})", "{box}[1]"),
    (None, "{box} = {{'A': {x}}}", "{box}['A']"),
    (None, "{box} = {{'A': [{x}]}}", "{box}['A'][0]"),
    (None, "{box} = Box({x})", "{box}.value"),
    (None, "{box} = lambda: {x}", "{box}()"),
    ("[]", "{box}.append({x})", "{box}[-1]"),
    ("[]", "kept({box}, {x})", "{box}[-1]"),
    ("{}", "{box}['A'] = {x}", "{box}['A']"),
    ("Box()", "{box}.value = {x}", "{box}.value"),
]
WRITES_THROUGH = [
    *["{x} += 1", "{x} *= {y}", "{x}.mul_(2)", "{x}[0] = 0.0", "{x}.copy_({y})", "{x}.add_({y})", "shift({x})"],
    *["blank({x})", "{new} = scaled({x}, 3)", "{new} = clipped({x})", "{new} = F.relu({x}, inplace=True)"],
    "for t in ({x}, {y}):\n    t *= 2",
    "for i in range(2):\n    {x}[i] = {x}[i].sin()",
    "for i in range(1, 3):\n    {x}[i] = {x}[i - 1] * {y}[i]",
    "for i in range(2):\n    {x} *= {y}.mean()",
    "for i in range(2):\n    {x}[i] += ({x} * {x}).sum()",
]
WRITES_TO_ALL = ["for t in {box}:\n    t += 1", "for t in {box}.values():\n    t.mul_(2)", "{box}.halve()"]
# The other ways in which a name comes to hold a tensor.
NAMINGS = ["{new} = {x}", "{new} = gated({x})", "{new} = {x}.exp()", "{new} = {x}.tanh()", "{new} = {x}.softmax(-1)"]


class AliasBuilder(Builder):
    def __init__(self, rng):
        super().__init__(rng)
        exec("\n".join(HELPERS.values()), self.live)
        self.held = {}
        self.made = {}

    def build(self):
        program = super().build()
        used = [text for name, text in HELPERS.items() if re.search(rf"\b{name}\(", program.source)]
        return replace(program, helpers=tuple(used))

    def emit(self, text, part=None):
        """Leaves out a write that would also fail for its shapes, or for want of a derivative."""
        self.made |= {id(self.live[name]): self.live[name] for name in self.tensors}
        copies = {identity: stand_in(tensor) for identity, tensor in self.made.items()}
        held = {name: copy.deepcopy(self.live[name], copies) for name in (*self.tensors, *self.held) if name in text}
        added = super().emit(text, part)
        if added and self.statements[-1].raises:
            try:
                with copying_saved_tensors():
                    exec(text, self.live | held)
                for value in held.values():
                    if getattr(value, "requires_grad", False):
                        value.sum().backward(retain_graph=True)
            except Exception:
                self.statements.pop()
                added = self.raised = False
        return added

    def optional(self, text):
        """torchvet cannot know the option, so its run takes only one of the two paths."""
        return f"if {self.rng.choice(['', 'not '])}option():\n    {text}"

    def add_holder(self):
        empty, store, read = self.rng.choice(HOLDERS)
        box = self.fresh("box")
        # One that is made outside `forward` belongs to the caller, or to the Module.
        if empty:
            self.emit(f"{box} = {empty}", self.rng.choice(["member", "setup", "forward"]))
        if empty and self.chance(0.3):
            self.emit(self.optional(store.format(box=box, **self.operands())))
        elif self.emit(store.format(box=box, **self.operands())):
            self.held[box] = read.format(box=box)

    def add_write_through(self, modes):
        operands = self.operands()
        if self.held and self.chance(0.5):
            box = self.rng.choice(list(self.held))
            if self.chance(0.25):
                return self.emit(under(modes, self.rng.choice(WRITES_TO_ALL).format(box=box)))
            operands["x"] = self.held[box]
        return self.emit(under(modes, self.rng.choice(WRITES_THROUGH).format(new=self.fresh("h"), **operands)))

    def add_computation(self):
        if self.raised or self.chance(0.75):
            super().add_computation()
        else:
            self.emit(self.rng.choice(NAMINGS).format(new=self.fresh("h"), **self.operands()))
        if not self.raised and self.chance(0.3):
            self.add_holder()
        operands = self.operands()
        if not self.raised and operands["x"].startswith("h") and self.chance(0.08):
            self.emit(self.optional("{x} = {y}".format(**operands)))

    def add_write(self):
        if self.chance(0.5):
            super().add_write()
        else:
            self.add_one_of({self.add_write_through: 1}, WRITE_MODES)

    def add_loss(self):
        for read in self.held.values():
            if self.chance(0.6):
                self.emit(f"{self.fresh('h')} = {read} + 0")
        return super().add_loss()


def has_no_other_fault(program):
    """Whether all that is wrong with it is its writes. No fix can help an op that has no derivative, say."""
    # It saves its noise before it draws it, so no copy of what is saved gives the right gradient.
    if "rrelu" in program.source.lower():
        return False
    statements = tuple(statement for statement in program.statements if not statement.raises)
    with copying_saved_tensors():
        return label(replace(program, statements=statements).source) == SAFE


def generate_faulty(seed, count):
    """Returns (program, label) pairs."""
    rng = random.Random(seed)
    samples = []
    while len(samples) < count:
        program = draw(rng, AliasBuilder)
        if (verdict := label(program.source)) not in (SAFE, None) and has_no_other_fault(program):
            samples.append((program, verdict))
    return vary_imports(seed, samples)
