"""Puts the parts together, and chooses at most one place for a fault."""

import random
import re
from dataclasses import dataclass
from textwrap import indent

from . import parts

PLACE = re.compile(r"<<(.*?)>>", re.DOTALL)
HEAD = """import copy
import io

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
"""


@dataclass(frozen=True)
class Program:
    source: str
    twin: str  # The same program with no fault put in.
    code: str | None  # The rule for the fault that was put in.


def block(*pieces, depth=0):
    return indent("\n".join(piece for piece in pieces if piece), "    " * depth)


def draw_model(rng):
    drawn = rng.sample(parts.MEMBERS, rng.randint(1, 3))
    members = [[text.replace("@", f"part{number}") for text in pair] for number, pair in enumerate(drawn)]
    made, used = zip(*members, strict=True)
    constructor = block("super().__init__()", "self.stem = nn.Linear(4, 6)", *made, "self.head = nn.Linear(6, 3)")
    forward = block("h = self.stem(x)", *used, "return self.head(h)")
    return constructor, forward


def define(header, body, depth=0):
    return block(header, block(body, depth=1), depth=depth)


def draw_pieces(rng):
    """The pieces of one program, with their places still open."""
    is_replicated = rng.random() < 0.1
    make_weights, use_weights = rng.choice(parts.WEIGHTS)
    start_log, keep = rng.choice(parts.LOGS)
    begin_epoch, validate = rng.choice(parts.VALIDATIONS)
    before, snapshot, after = rng.choice(parts.SNAPSHOTS)
    constructor, forward = draw_model(rng)
    update = rng.choice(parts.UPDATES).replace("CLIP", parts.CLIP)
    return {
        "constructor": constructor,
        "forward": forward,
        "set_up": block(
            "net = Net()",
            "model = nn.parallel.DistributedDataParallel(net, find_unused_parameters=True)"
            if is_replicated
            else "model = net",
            rng.choice(parts.OPTIMIZERS[:3] if is_replicated else parts.OPTIMIZERS),
            "scaler = torch.amp.GradScaler('cpu')" if "scaler" in update else "",
            make_weights,
        ),
        "call": block("out = model<<|TV606 .module>>(x)" if is_replicated else "out = model(x)", use_weights),
        "loss": block(rng.choice(parts.LOSSES), *rng.sample(parts.TERMS, rng.randint(0, 2))),
        "update": update,
        "before": block(start_log, "scores = []", before),
        "keep": keep,
        "begin_epoch": begin_epoch,
        "end_epoch": block(validate.replace("SCORE", parts.SCORE), snapshot),
        "after": block(after, "model.eval()", "with torch.no_grad():\n    predictions = model(held_out)"),
    }


def lay_out(pieces, shape):
    """As a flat script, as functions, or as a trainer class."""
    model = block(
        "class Net(nn.Module):",
        define("def __init__(self):", pieces["constructor"], 1),
        define("def forward(self, x):", pieces["forward"], 1),
    )
    data = "batches = [(torch.randn(5, 4), torch.randint(3, (5,))) for _ in range(4)]\nheld_out = torch.randn(5, 4)"
    helpers, loss, update = [], pieces["loss"], pieces["update"]
    if shape != "flat":
        helpers.append(define("def objective(out, y):", block(loss, "return loss")))
        loss = "loss = objective(out, y)"
    if shape == "helpers":
        given = "model, optimizer, loss, index" + (", scaler" if "scaler" in update else "")
        helpers.append(define(f"def update({given}):", update))
        update = f"update({given})"
    step = define("for index, (x, y) in enumerate(batches):", block(pieces["call"], loss, update, pieces["keep"]))
    epochs = define("for epoch in range(2):", block(pieces["begin_epoch"], step, pieces["end_epoch"]))
    training = block(pieces["before"], epochs, pieces["after"])
    results = "log, scores, predictions"
    if shape == "flat":
        main = block(pieces["set_up"], training)
    elif shape == "trainer":
        as_members = re.compile(r"(?<![.\w])(model|optimizer|scaler|scale|shift)\b")
        methods = [("def __init__(self):", pieces["set_up"]), ("def fit(self):", block(training, f"return {results}"))]
        methods = [define(header, as_members.sub(r"self.\1", body), 1) for header, body in methods]
        main = block("class Trainer:", *methods, f"{results} = Trainer().fit()")
    else:
        main = block(
            define("def main():", block(pieces["set_up"], training, f"return {results}")), f"{results} = main()"
        )
    return "\n\n".join([HEAD, model, *helpers, data, main]) + "\n"


def fill(pieces, faulty=None):
    """Takes the right text at each place, but for the one in `faulty`: its piece, its offset and which text."""

    def fill_piece(name, text):
        def choose(place):
            right, *wrong = place[1].split("|")
            if faulty is None or name != faulty[0]:
                return right
            # A text marked `+` goes with the fault at the other place of its piece.
            if wrong[0].startswith("+"):
                return wrong[0][2:]
            return wrong[faulty[2]][6:] if place.start() == faulty[1] else right

        return PLACE.sub(choose, text)

    return {name: fill_piece(name, text) for name, text in pieces.items()}


def draw(rng):
    pieces = draw_pieces(rng)
    shape = rng.choice(["flat", "function", "helpers", "trainer"])
    faults = {}
    for name, text in pieces.items():
        for place in PLACE.finditer(text):
            for number, wrong in enumerate(place[1].split("|")[1:]):
                if wrong.startswith("TV"):
                    faults.setdefault(wrong[:5], []).append((name, place.start(), number))
    twin = lay_out(fill(pieces), shape)
    if not faults or rng.random() < 0.45:
        return Program(twin, twin, None)
    code = rng.choice(sorted(faults))
    return Program(lay_out(fill(pieces, rng.choice(faults[code])), shape), twin, code)


def generate(seed, count):
    rng = random.Random(seed)
    return [draw(rng) for _ in range(count)]
