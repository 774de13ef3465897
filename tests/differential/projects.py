"""Builds small projects, in which whether a write is a fault depends on files other than its own."""

import random
import textwrap
from dataclasses import dataclass, replace

# A helper, and the lines of a `forward` that has just computed `y = self.linear(x)`.
BODIES = [
    ("", "y = y.relu()\nif self.{option}:\n    y += x"),
    ("def {helper}(y):\n    y += 1\n    return y", "y = y.sigmoid()\nif self.{option}:\n    y = {call}(y)"),
    ("def {helper}(y):\n    return y.clamp_(max=0.5)", "y = {call}(y.exp() if self.{option} else y)"),
    ("def {helper}(y):\n    return torch.tanh(y)", "y = {call}(y)\nif self.{option}:\n    y *= 2"),
    ("def {helper}(y):\n    gate = y.sigmoid()\n    gate *= 2\n    return gate", "y = y * {call}(y)"),
    ("def {helper}(y):\n    return y.chunk(2)[0]", "if self.{option}:\n    {call}(y).mul_(2)"),
    ("def {helper}(weight):\n    weight.data.mul_(0.9)", "if self.{option}:\n    {call}(self.linear.weight)"),
    ("", "if self.{option}:\n    x *= 2\ny = y + x"),
    ("", "self.linear.bias.data.mul_(0.9)"),
]
# No layer uses it, and only the scripts that do not train call it.
POLISH = "def polish(y):\n    z = torch.sigmoid(y)\n    z += 1\n    return z"
BLOCK = """\
class {block}(nn.Module):
    def __init__(self, {option}=False):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.{option} = {option}

    def forward(self, x):
        y = self.linear(x)
{body}
        return y
"""
USES = {
    "train": "model(torch.randn(2, 4)).sum().backward()",
    "no_grad": "with torch.no_grad():\n    model(torch.randn(2, 4))",
    "build": "print(model)",
}
NAMES = [("Block", "shift", "residual"), ("Head", "squash", "gated"), ("Mixer", "rescale", "scaled")]
SCRIPT_FOLDERS = ["", "scripts/", "tools/jobs/"]


def import_of(module, name, style):
    """The import statement, and how the name is then spelled."""
    if style == "module":
        return f"import {module}", f"{module}.{name}"
    if style == "alias":
        alias = f"{module.rpartition('.')[2]}_module"
        return f"import {module} as {alias}", f"{alias}.{name}"
    return f"from {module} import {name}", name


def python_file(imports, definitions):
    return "\n".join(dict.fromkeys(imports)) + "\n\n\n" + "\n\n\n".join(text.strip() for text in definitions) + "\n"


@dataclass(frozen=True)
class Layer:
    block: str
    helper: str
    option: str
    body: tuple[str, str]
    module: str  # within the package
    import_style: str
    constant: bool  # the value of its option in the project's settings

    def fill(self, template, **more):
        return template.format(block=self.block, helper=self.helper, option=self.option, **more)


@dataclass(frozen=True)
class Script:
    path: str
    layer: int
    use: str
    option: str  # "default", "literal" or "constant"
    import_style: str
    has_main: bool


@dataclass(frozen=True)
class Project:
    source_folder: str
    package: str
    helpers: str  # the module, within the package
    layers: tuple[Layer, ...]
    scripts: tuple[Script, ...]

    def path_of(self, module):
        return f"{self.source_folder}{self.package}/{module.replace('.', '/')}.py"

    def models_text(self, module):
        imports, classes = ["import torch", "from torch import nn"], []
        for layer in (layer for layer in self.layers if layer.module == module):
            statement, call = import_of(f"{self.package}.{self.helpers}", layer.helper, layer.import_style)
            if layer.import_style == "relative":
                statement = statement.replace(f"from {self.package}", "from " + "." * module.count("."))
            imports += [statement] if layer.body[0] else []
            classes.append(layer.fill(BLOCK, body=textwrap.indent(layer.fill(layer.body[1], call=call), " " * 8)))
        return python_file(imports, classes)

    def script_text(self, script):
        layer = self.layers[script.layer]
        module = self.package if script.import_style == "exported" else f"{self.package}.{layer.module}"
        statement, block = import_of(module, layer.block, script.import_style)
        imports, arguments = ["import torch", statement], ""
        if script.option == "literal":
            arguments = f"{layer.option}=True"
        elif script.option == "constant":
            statement, constant = import_of(f"{self.package}.settings", layer.option.upper(), script.import_style)
            imports, arguments = [*imports, statement], f"{layer.option}={constant}"
        code = f"model = torch.nn.Sequential(torch.nn.Linear(4, 4), {block}({arguments}))\n{USES[script.use]}"
        if script.use == "no_grad":
            statement, polish = import_of(f"{self.package}.{self.helpers}", "polish", script.import_style)
            imports, code = [*imports, statement], f"{code}\n    {polish}(torch.randn(2, 4))"
        if script.has_main:
            code = f'def main():\n{textwrap.indent(code, "    ")}\n\n\nif __name__ == "__main__":\n    main()'
        return python_file(imports, [code])

    @property
    def files(self):
        """The text of each file, by its path from the project's root."""
        modules = {layer.module: self.models_text(layer.module) for layer in self.layers}
        modules[self.helpers] = python_file(
            ["import torch"], [POLISH, *(layer.fill(layer.body[0]) for layer in self.layers)]
        )
        modules |= {f"{module.partition('.')[0]}.__init__": "" for module in modules if "." in module}
        modules["__init__"] = "".join(f"from .{layer.module} import {layer.block}\n" for layer in self.layers)
        modules["settings"] = "".join(f"{layer.option.upper()} = {layer.constant}\n" for layer in self.layers)
        scripts = {script.path: self.script_text(script) for script in self.scripts}
        return {"pyproject.toml": ""} | {self.path_of(module): text for module, text in modules.items()} | scripts


def draw_layer(rng, names):
    module = rng.choice(["blocks", "models.blocks", "models.heads"])
    style = rng.choice(["name", "module", "alias", "relative"])
    return Layer(*names, rng.choice(BODIES), module, style, constant=rng.random() < 0.7)


def draw_script(rng, path):
    return Script(
        path=path,
        layer=rng.randrange(len(NAMES)),
        use=rng.choices(list(USES), [5, 4, 1])[0],
        option=rng.choices(["default", "literal", "constant"], [1, 2, 3])[0],
        import_style=rng.choice(["name", "module", "alias", "exported"]),
        has_main=rng.random() < 0.5,
    )


def draw_path(rng, number):
    return f"{rng.choice(SCRIPT_FOLDERS)}run_{number}.py"


def generate_project(seed):
    rng = random.Random(seed)
    return Project(
        source_folder=rng.choice(["", "", "src/"]),
        package=rng.choice(["net", "vision"]),
        helpers=rng.choice(["ops", "common.functions"]),
        layers=tuple(draw_layer(rng, names) for names in NAMES),
        scripts=tuple(draw_script(rng, draw_path(rng, number)) for number in range(rng.randint(2, 4))),
    )


def with_item(items, position, *new):
    return (*items[:position], *new, *items[position + 1 :])


def edited(project, rng):
    """The project after one file has changed, come or gone: a script, or the settings."""
    scripts, layers = project.scripts, project.layers
    path = draw_path(rng, rng.randrange(10, 10**6))
    choices = [replace(project, scripts=(*scripts, draw_script(rng, path))) for _ in range(2)]
    for at, script in enumerate(scripts):
        other_use = replace(script, use="no_grad" if script.use == "train" else "train")
        choices += [replace(project, scripts=with_item(scripts, at, *new)) for new in ([other_use], [])]
        if script.option == "constant":
            flipped = replace(layers[script.layer], constant=not layers[script.layer].constant)
            choices += [replace(project, layers=with_item(layers, script.layer, flipped))] * 2
    return rng.choice(choices)


# In these projects only one script shows that the write in HELPER is a fault, and that script is hard to find.
HELPER = "net/ops.py"
SHIFT = {"pyproject.toml": "", "net/__init__.py": "", HELPER: "def shift(y):\n    y += 1\n    return y\n"}
OPENING = "import torch\nfrom net.ops import shift\n\nw = torch.ones(4, requires_grad=True)\n"
TRAINS = OPENING + "shift(w.exp()).sum().backward()\n"
INFERS = OPENING + "with torch.no_grad():\n    shift(w.exp())\n"


def with_many_importers(others=INFERS):
    return SHIFT | {f"jobs/job_{number:02}.py": others for number in range(12)} | {"jobs/job_99.py": TRAINS}


def with_many_entries():
    data = {f"data/{number // 100}/{number}.txt": "" for number in range(3200)}
    return SHIFT | data | {"infer.py": INFERS, "tools/jobs/nightly/train.py": TRAINS}


def with_an_indirect_importer():
    return SHIFT | {"net/api.py": "from .ops import shift\n", "train.py": TRAINS.replace("net.ops", "net.api")}


HARD_PROJECTS = {
    "many importers": with_many_importers,
    "many importers that train something else": lambda: with_many_importers(INFERS + "w.sum().backward()\n"),
    "many entries": with_many_entries,
    "an indirect importer": with_an_indirect_importer,
}
