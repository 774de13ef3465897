"""Builds random programs, one statement at a time, against live tensors.

Only names are read from the op table, so that a wrong fact there cannot hide itself.
"""

import ast
import inspect
import random
import re
import textwrap
import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import torch

from .imports import IMPORT_STYLES, restyle_imports
from .judge import SAFE, label, label_of_error

OP_TABLE = Path(__file__).resolve().parents[2] / "analyzers/torch/op_table.txt"
HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
MODULES = {"torch": torch, "F": torch.nn.functional, "nn": torch.nn}
# These read uninitialised memory, or trust their arguments enough to crash or hang the process.
UNSAFE = re.compile(
    r"empty|resize|native_|as_strided|slice_inverse|sparse|mkldnn|ldl_solve|grid_sampler|lobpcg|__|\.index$"
)

# Sizes are 4 throughout, so that most pairs of tensors and most layers fit together.
SHAPES = ["4, 4"] * 7 + ["4", "4, 4, 4", "4, 4, 4", "4, 4, 4, 4"]
INDEX = "torch.tensor([2, 0, 3, 1])"
# What follows the first tensor in a call.
CALL_FORMS = [
    *["", "{y}", "{y}, {z}", "2", "0.5", "0", "1", "dim=0", "dim=-1", "dim=-1, keepdim=True", "0, 1", "0, 1, 2"],
    *["2, dim=0", "0.1, 0.9", "(4,)", "(2, 2)", "(1, 0)", "(1, 1)", "(-1,)", "(4, 4)", "0, (2, 2)", "{y}, 0.5"],
    *["{y} > 0.5, 0.0", "{y} > 0.5, {z}", "{y} > 0.5", "0.5, True", "0.5, False", "scale_factor=2", "(4,), {y}"],
    *[INDEX, f"0, {INDEX}", f"0, {INDEX}, {{y}}", f"0, {INDEX}, 1.0", f"({INDEX},), {{y}}", "{y}, dim=0"],
    *["0, {y}.argsort(0)", "0, {y}.argsort(0), {z}", "0, {y}.argsort(0), {z}, 'sum'", "torch.float32"],
]
FUNCTION_FORMS = ["[{x}, {y}]", "{x} > 0.5, {y}, {z}", "'...i,...i->...', {x}, {y}", f"{INDEX}, {{x}}", "2, {x}"]
LAYER_FORMS = ["{x}", "{x}, {y}", "{x}, {y}, {z}", f"{{x}}, {INDEX}", INDEX]
REQUIRED_LAYER_ARGUMENTS = {
    **dict.fromkeys(["kernel_size", "output_size", "num_groups", "groups", "nhead", "num_heads"], "2"),
    **dict.fromkeys(["upscale_factor", "downscale_factor", "norm_type", "size"], "2"),
    **{"padding": "1", "dim": "-1", "value": "0.0", "threshold": "0.5", "unflattened_size": "(2, 2)"},
}
OPTIONAL_LAYER_ARGUMENTS = {
    **{"d_model": "4", "nhead": "2", "dim_feedforward": "8", "num_encoder_layers": "1", "num_decoder_layers": "1"},
    **{"scale_factor": "2", "output_size": "2", "dim": "-1"},
}
RECURRENT_LAYERS = ("RNN", "GRU", "LSTM")

ARITHMETIC = [
    *["{x} + {y}", "{x} - {y}", "{x} * {y}", "{x} / {y}", "{x} @ {y}", "{x} * 2", "{x} + 1", "{x} ** 2", "-{x}"],
    *["{x} / 2", "1 - {x}", "1 / {x}", "{x} * {y} + {z}", "{x}.clone()", "{x} * ({y} > 0.5)"],
]
VIEWS = [
    *["{x}[0]", "{x}[-1]", "{x}[1:]", "{x}[:2]", "{x}[:, 0]", "{x}[:, :2]", "{x}[..., ::2]", "{x}[None]"],
    *["{x}[[0, 1]]", "{x}[{x} > 0.5]", "{x}.T", "{x}.t()", "{x}.transpose(0, -1)", "{x}.view(-1)", "{x}.view(-1, 4)"],
    *["{x}.reshape(-1)", "{x}.reshape(2, -1)", "{x}.flatten()", "{x}.contiguous()", "{x}.unsqueeze(0)"],
    *["{x}.squeeze()", "{x}.expand(4, 4)", "{x}.expand(2, 4, 4)", "{x}.expand_as({y})", "{x}[:1].expand(4, -1)"],
    *["{x}.chunk(2)", "{x}.chunk(2, dim=-1)", "{x}.split(2)", "{x}.unbind(0)", "{x}.detach()", "{x}.detach()"],
    "{x}.data",
]
WRITES = [
    *["{x} += {y}", "{x} -= {y}", "{x} *= {y}", "{x} /= {y}", "{x} += 1", "{x} *= 2", "{x} /= 2", "{x} **= 2"],
    *["{x} -= 0.1 * {y}", "{x} /= {x}.sum()", "{x}[0] = 0.0", "{x}[0] = {y}[1]", "{x}[:, 0] = 1.0", "{x}[:] = {y}"],
    *["{x}[1:] = {y}[:-1]", "{x}[0] += 1", "{x}[:2] *= 2", "{x}[{x} > 0.5] = 0.0", "{x}[[0, 1]] = {y}[:2]"],
    *["{x}.copy_({y})", "{x}.zero_()", "{x}.add_({y})", "{x}.mul_({y})", "{x}.clamp_(min=0.1)", "{x}[0].fill_(1.0)"],
    *["{x}.detach().mul_(2)", "{x}.data.add_(1)"],
]
OPTIMIZERS = ["SGD({}, lr=0.1)", "SGD({}, lr=0.1, momentum=0.9)", "Adam({})", "AdamW({})", "RMSprop({})"]
NO_GRAD = ("no_grad",)
COMPUTE_MODES = [()] * 22 + [NO_GRAD, NO_GRAD, ("no_grad", "enable_grad")]
WRITE_MODES = [()] * 15 + [NO_GRAD] * 4 + [("no_grad", "enable_grad")]
# A write to a leaf is far easier to draw than any other fault, and would crowd them out.
KEEP_IMMEDIATE_FAULT = {"TV102": 0.1, "TV103": 0.4, "TV104": 1.0}
LARGEST_SHARE = 0.52


@dataclass(frozen=True)
class Statement:
    part: str  # "member", "setup", "forward" or "training", in the order that they run
    text: str
    raises: bool = False


@dataclass(frozen=True)
class Program:
    statements: tuple[Statement, ...]
    style: str  # "script", "function" or "module"
    ops: frozenset[str]
    helpers: tuple[str, ...] = ()
    import_style: str | None = None  # one of IMPORT_STYLES, or None for HEADER

    def part(self, name):
        return [statement.text for statement in self.statements if statement.part == name]

    @property
    def source(self):
        parts = [self.part(name) for name in ("member", "setup", "forward", "training")]
        render = {"script": as_script, "function": as_function, "module": as_module}[self.style]
        text = "\n".join([HEADER, *self.helpers, *render(*parts)])
        if self.import_style:
            text = ast.unparse(restyle_imports(ast.parse(text), self.import_style))
        return text + "\n"


def words(lines):
    return re.findall(r"(?<![.\w])[a-z]\w*", "\n".join(lines))


def assigned(lines):
    return words(re.findall(r"^ *([\w, ]+) = ", "\n".join(lines), re.MULTILINE))


def flowing(definitions, uses):
    """The names that one group of lines hands to another, separated by commas."""
    used = set(words(uses))
    return ", ".join(name for name in dict.fromkeys(assigned(definitions)) if name in used)


def indent(lines):
    return [textwrap.indent(line, "    ") for line in lines]


def qualify(lines, names, owner):
    def rename(match):
        return f"{owner}.{match[0]}" if match[0] in names else match[0]

    return [re.sub(r"(?<![.\w])[a-z]\w*", rename, line) for line in lines]


def as_script(members, setup, forward, training):
    return [*members, *setup, *forward, *training]


def as_function(members, setup, forward, training):
    inputs, outputs = flowing(members + setup, forward), flowing(forward, training)
    function = [f"def compute({inputs}):", *indent([*forward, f"return {outputs}"])]
    return ["", *function, "\n", *members, *setup, f"{outputs or '_'} = compute({inputs})", *training]


def as_module(members, setup, forward, training):
    inputs, outputs, names = flowing(setup, forward), flowing(forward, training), assigned(members)
    init = ["def __init__(self):", *indent(["super().__init__()", *qualify(members, names, "self")])]
    signature = f"self, {inputs}".removesuffix(", ")
    method = [f"def forward({signature}):", *indent([*qualify(forward, names, "self"), f"return {outputs}"])]
    use = ["model = Model()", *setup, f"{outputs or '_'} = model({inputs})", *qualify(training, names, "model")]
    return ["", "class Model(nn.Module):", *indent([*init, "", *method]), "\n", *use]


@cache
def table_names(kind):
    rows = [line.split() for line in OP_TABLE.read_text().splitlines() if line.startswith(kind + " ")]
    names = [name.replace("torch.nn.functional.", "F.").replace("torch.nn.", "nn.") for row in rows for name in row[1:]]
    return [name for name in names if not UNSAFE.search(name)]


@cache
def ops_ending_in_underscore(wanted):
    return [name for name in table_names("op") if name.endswith("_") == wanted]


@cache
def parameters_of(name):
    try:
        return dict(inspect.signature(eval(name, {**MODULES, "Tensor": torch.Tensor})).parameters)
    except (AttributeError, TypeError, ValueError):
        return {}


@cache
def with_inplace_option(kind):
    prefix = "nn." if kind == "layer" else ""
    return [name for name in table_names(kind) if "inplace" in parameters_of(prefix + name)]


def misuses_an_option(name, form):
    """Python functions take anything for a flag, but nobody writes `F.relu(x, 0.5)`."""
    arguments = [argument for argument in re.sub(r"\(.*?\)", "", form).split(", ") if "=" not in argument]
    return any(
        isinstance(parameter.default, bool) != (argument in ("True", "False")) or parameter.name.startswith("_")
        for parameter, argument in zip(parameters_of(name).values(), arguments, strict=False)
    )


@cache
def call_forms(name, option):
    forms = [f"{{x}}, {rest}".removesuffix(", ") for rest in CALL_FORMS]
    if name.startswith("Tensor."):
        forms = [form for form in forms if not misuses_an_option(name, form)]
        return [f"{{x}}{name.removeprefix('Tensor')}({form.removeprefix('{x}').removeprefix(', ')})" for form in forms]
    return [f"{name}({form}{option})" for form in forms + FUNCTION_FORMS if not misuses_an_option(name, form)]


def constructor(layer, options):
    arguments = ["4", "4"] if layer in RECURRENT_LAYERS else []
    for name, parameter in parameters_of(f"nn.{layer}").items():
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            arguments.append(REQUIRED_LAYER_ARGUMENTS.get(name, "4"))
        elif name in OPTIONAL_LAYER_ARGUMENTS:
            arguments.append(f"{name}={OPTIONAL_LAYER_ARGUMENTS[name]}")
    return f"nn.{layer}({', '.join(arguments + options)})"


def needs_mask_or_index(form):
    """Arithmetic accepts these too, where a float tensor is far more natural."""
    return any(mark in form for mark in (INDEX, " > ", "argsort"))


def under(modes, text):
    for mode in reversed(modes):
        text = f"with torch.{mode}():\n" + textwrap.indent(text, "    ")
    return text


def is_usable(value):
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or not 0 < value.numel() <= 2048:
        return False
    return bool(value.detach().isfinite().all())


def stand_in(tensor):
    return tensor.detach().clone().requires_grad_(tensor.requires_grad and tensor.is_floating_point()).clone()


class Builder:
    def __init__(self, rng):
        self.rng = rng
        self.live = dict(MODULES)
        self.statements = []
        self.tensors = []
        self.trainable = []
        self.ops = set()
        self.part = "forward"
        self.raised = False

    def build(self):
        self.add_inputs()
        self.add_forward()
        self.add_training()
        style = self.rng.choice(["script", "script", "script", "function", "module"])
        return Program(tuple(self.statements), style, frozenset(self.ops))

    def chance(self, probability):
        return self.rng.random() < probability

    def fresh(self, stem):
        return next(name for number in range(1, 1000) if (name := f"{stem}{number}") not in self.live)

    def pick(self, names):
        """Favours recent tensors, which makes chains rather than unrelated statements."""
        return self.rng.choices(names, range(1, len(names) + 1))[0]

    def operands(self):
        floats = [name for name in self.tensors if self.live[name].is_floating_point()]
        tracked = [name for name in floats if self.live[name].requires_grad] or floats
        x = self.pick(self.rng.choices([tracked, floats, self.tensors], [5, 4, 1])[0])
        others = [name for name in floats if name != x or self.chance(0.15)] or floats
        alike = [name for name in others if self.live[name].shape == self.live[x].shape]
        pool = alike if alike and self.chance(0.8) else others
        return {"x": x, "y": self.rng.choice(pool), "z": self.rng.choice(pool)}

    def attempt(self, text, modes):
        """Runs code on copies of the tensors, and returns its `result`, or None if it fails or is deprecated."""
        scratch = {**MODULES, **{name: stand_in(self.live[name]) for name in words([text]) if name in self.tensors}}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                exec(under(modes, text), scratch)
            except Exception:
                return None
        return None if caught else scratch["result"]

    def emit(self, text, part=None):
        raises = False
        try:
            exec(text, self.live)
        except Exception as error:
            if not self.chance(KEEP_IMMEDIATE_FAULT.get(label_of_error(error), 0)):
                return False
            self.raised = raises = True
        self.statements.append(Statement(part or self.part, text, raises))
        self.tensors += [name for name in assigned([text]) if isinstance(self.live.get(name), torch.Tensor)]
        return True

    def binding(self, expression, result):
        """The assignment that names a result, or None if the result is of no use."""
        if is_usable(result):
            return f"{self.fresh('h')} = {expression}{'.real' if result.is_complex() else ''}"
        if not isinstance(result, (tuple, list)) or not result or not is_usable(result[0]):
            return None
        if 2 <= len(result) <= 4 and all(map(is_usable, result)) and self.chance(0.7):
            first = int(self.fresh("h")[1:])
            return ", ".join(f"h{first + offset}" for offset in range(len(result))) + f" = {expression}"
        return self.binding(f"{expression}[0]", result[0])

    def first_that_runs(self, forms, modes):
        for _ in range(2):
            operands = self.operands()
            for form in sorted(self.rng.sample(forms, len(forms)), key=needs_mask_or_index):
                expression = form.format(**operands)
                if assignment := self.binding(expression, self.attempt(f"result = {expression}", modes)):
                    return expression, assignment
        return None, None

    def add_expression(self, forms, modes, keep_result=True):
        expression, assignment = self.first_that_runs(forms, modes)
        return expression is not None and self.emit(under(modes, assignment if keep_result else expression))

    def add_call(self, name, modes, option="", keep_result=True):
        added = self.add_expression(call_forms(name, option), modes, keep_result)
        if added:
            self.ops.add(name)
        return added

    def add_layer_call(self, layer, modes, options):
        creation = constructor(layer, options) + (".eval()" if self.chance(0.15) else "")
        _, assignment = self.first_that_runs([f"{creation}({form})" for form in LAYER_FORMS], modes)
        name = self.fresh("layer")
        if assignment is None or not self.emit(f"{name} = {creation}", "member"):
            return False
        if not self.emit(under(modes, assignment.replace(creation, name))):
            self.statements.pop()
            return False
        self.ops.add(f"nn.{layer}")
        if list(self.live[name].parameters()):
            self.trainable.append(f"{name}.parameters()")
        return True

    def add_inputs(self):
        shape = self.rng.choice(SHAPES)
        for position in range(self.rng.randint(2, 3)):
            size = shape if self.chance(0.8) else self.rng.choice(SHAPES)
            self.add_input(f"torch.{self.rng.choice(['rand', 'rand', 'randn'])}({size}", position == 0)

    def add_input(self, opening, must_require_grad):
        if not must_require_grad and self.chance(0.55):
            self.emit(f"{self.fresh('x')} = {opening})", "setup")
            return
        name = self.fresh("w")
        self.trainable.append(f"[{name}]")
        if self.chance(0.4):
            self.emit(f"{name} = nn.Parameter({opening}))", "member")
        else:
            self.emit(f"{name} = {opening}, requires_grad=True)", "setup")

    def add_arithmetic(self, modes):
        return self.add_expression([self.rng.choice(ARITHMETIC)], modes)

    def add_view(self, modes):
        return self.add_expression([self.rng.choice(VIEWS)], modes)

    def add_op(self, modes):
        return self.add_call(self.rng.choice(ops_ending_in_underscore(False)), modes)

    def add_layer(self, modes):
        return self.add_layer_call(self.rng.choice(table_names("layer")), modes, [])

    def add_plain_write(self, modes):
        return self.emit(under(modes, self.rng.choice(WRITES).format(**self.operands())))

    def add_underscore_write(self, modes):
        return self.add_call(self.rng.choice(ops_ending_in_underscore(True)), modes, keep_result=self.chance(0.2))

    def add_inplace_option(self, modes):
        if self.chance(0.5):
            return self.add_layer_call(self.rng.choice(with_inplace_option("layer")), modes, ["inplace=True"])
        return self.add_call(self.rng.choice(with_inplace_option("op")), modes, ", inplace=True")

    def add_out_write(self, modes):
        name = self.rng.choice([name for name in ops_ending_in_underscore(False) if name.startswith("torch.")])
        return self.add_call(name, NO_GRAD if self.chance(0.7) else modes, ", out={z}", keep_result=False)

    def add_one_of(self, weights, modes):
        step = self.rng.choices(list(weights), list(weights.values()))[0]
        for _ in range(4):
            if self.raised or step(self.rng.choice(modes)):
                return

    def add_computation(self):
        self.add_one_of({self.add_op: 9, self.add_layer: 3, self.add_arithmetic: 4, self.add_view: 5}, COMPUTE_MODES)

    def add_write(self):
        weights = {self.add_plain_write: 9, self.add_underscore_write: 7, self.add_inplace_option: 2}
        self.add_one_of(weights | {self.add_out_write: 1}, WRITE_MODES)

    def add_forward(self):
        for _ in range(self.rng.randint(2, 4)):
            self.add_computation()
        for _ in range(self.rng.choice([1, 2, 2, 3])):
            self.add_write()
            for _ in range(self.rng.randint(0, 1)):
                self.add_computation()

    def add_loss(self):
        names = [name for name in self.tensors if self.live[name].requires_grad]
        results = [name for name in names if name.startswith("h")] or names
        terms = [name for name in results if self.chance(0.7)] or results[-1:]
        name = self.fresh("loss")
        self.live[name] = None
        total = " + ".join(f"{term}.{self.rng.choice(['sum', 'mean'])}()" for term in terms)
        self.statements.append(Statement(self.part, f"{name} = {total}"))
        return name

    def train(self, *lines):
        self.statements += [Statement("training", line) for line in lines]

    def add_training(self):
        losses = [self.add_loss() for _ in range(self.rng.choice([1, 1, 2]))]
        self.part = "training"
        optimizes = self.chance(0.15 if len(losses) == 1 else 0.5)
        if optimizes:
            optimizer = self.rng.choice(OPTIMIZERS).format(self.rng.choice(self.trainable))
            self.train(f"optimizer = torch.optim.{optimizer}")
        for loss in losses:
            if self.chance(0.15):
                self.add_write()
            retains = self.chance(0.1 if loss == losses[-1] else 0.75)
            self.train(f"{loss}.backward({'retain_graph=True' if retains else ''})")
            if optimizes:
                self.train("optimizer.step()")
        if self.chance(0.1):
            self.add_write()


def draw(rng, builder=Builder):
    torch.default_generator.manual_seed(0)
    always_warned = torch.is_warn_always_enabled()
    # A warning given once per process would make a program depend on those before it.
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return builder(rng).build()
    finally:
        torch.set_warn_always(always_warned)


def vary_imports(seed, samples):
    """Draws from a random stream of its own, so that the styles have no bearing on which programs a seed gives."""
    rng = random.Random(f"imports {seed}")
    styles = [None] * 3 + list(IMPORT_STYLES)
    return [(replace(program, import_style=rng.choice(styles)), verdict) for program, verdict in samples]


def generate(seed, count):
    """Returns (program, label) pairs, about half of them faulty."""
    rng = random.Random(seed)
    safe, faulty, samples = [], [], []
    while len(samples) < count:
        program = draw(rng)
        verdict = label(program.source)
        group = safe if verdict == SAFE else faulty
        if verdict is not None and len(group) <= LARGEST_SHARE * count:
            group.append(program)
            samples.append((program, verdict))
    return vary_imports(seed, samples)
