"""Spells a program's uses of torch in another import style."""

import ast
import itertools

# The modules that `import torch` loads, each with the name that it gets when it is renamed.
LOADED = {
    **{"torch": "th", "torch.nn": "N", "torch.nn.functional": "G", "torch.nn.init": "I", "torch.nn.utils": "U"},
    **{"torch.autograd": "A", "torch.autograd.function": "AF", "torch.optim": "O", "torch.cuda": "C"},
    **{"torch.linalg": "LA", "torch.special": "S", "torch.fft": "FT", "torch.distributed": "D"},
}
MODULES = LOADED | {"torch.utils.checkpoint": "K", "torch.nn.utils.parametrize": "P"}

# Each style, and how it reaches `torch.nn.functional.relu`.
IMPORT_STYLES = (
    "full names",  # import torch.nn.functional
    "torch renamed",  # import torch as th
    "modules renamed",  # import torch.nn.functional as G
    "modules from",  # from torch.nn import functional
    "modules from, renamed",  # from torch.nn import functional as G
    "members",  # from torch.nn.functional import relu
    "members renamed",  # from torch.nn.functional import relu as r
)


def bound_names(tree):
    """The names that anything but an import binds, in any scope."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.add(node.name)
    return names


def all_names(tree):
    return bound_names(tree) | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def fresh(stem, taken):
    candidates = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)


def imported_by(statement):
    """The qualified name of each name that a statement imports."""
    if isinstance(statement, ast.ImportFrom):
        return {alias.asname or alias.name: f"{statement.module}.{alias.name}" for alias in statement.names}
    names = {}
    for alias in statement.names if isinstance(statement, ast.Import) else ():
        package = alias.name.partition(".")[0]
        names[alias.asname or package] = alias.name if alias.asname else package
    return names


def imports_torch(statement):
    return {name.partition(".")[0] for name in imported_by(statement).values()} == {"torch"}


class Respeller(ast.NodeTransformer):
    def __init__(self, style, meanings, taken):
        self.style = style
        self.meanings = meanings
        self.taken = taken
        self.imports = {}

    def bind(self, statement, own_name, wanted_name):
        if statement not in self.imports:
            name = fresh(wanted_name, self.taken)
            self.taken.add(name)
            self.imports[statement] = name, statement if name == own_name else f"{statement} as {name}"
        return self.imports[statement][0]

    def spell_module(self, module):
        parent, _, last = module.rpartition(".")
        if self.style == "full names":
            self.imports[module] = "torch", f"import {module}"
            return module
        if self.style == "torch renamed" and module in LOADED:
            return self.bind("import torch", "torch", MODULES["torch"]) + module.removeprefix("torch")
        name = MODULES[module] if self.style.endswith("renamed") else last
        if parent and self.style != "modules renamed":
            return self.bind(f"from {parent} import {last}", last, name)
        return self.bind(f"import {module}", module, name)

    def spell(self, qualified):
        module = max((name for name in MODULES if f"{qualified}.".startswith(f"{name}.")), key=len)
        path = qualified.removeprefix(module).split(".")[1:]
        if not path or not self.style.startswith("members"):
            return ".".join([self.spell_module(module), *path])
        member, *rest = path
        name = member[0] if self.style.endswith("renamed") else member
        return ".".join([self.bind(f"from {module} import {member}", member, name), *rest])

    def qualified(self, node):
        if isinstance(node, ast.Attribute):
            return (owner := self.qualified(node.value)) and f"{owner}.{node.attr}"
        return self.meanings.get(node.id) if isinstance(node, ast.Name) else None

    def visit_Attribute(self, node):
        if isinstance(node.ctx, ast.Load) and (qualified := self.qualified(node)):
            return ast.parse(self.spell(qualified), mode="eval").body
        return self.generic_visit(node)

    visit_Name = visit_Attribute


def restyle_imports(tree, style):
    """Changes the tree. An import stays as it is if its name is also given to something else."""
    rebound = bound_names(tree)
    old = [node for node in tree.body if imports_torch(node) and rebound.isdisjoint(imported_by(node))]
    meanings = {name: qualified for node in old for name, qualified in imported_by(node).items()}
    imported = {name for node in tree.body for name in imported_by(node)}
    respeller = Respeller(style, meanings, (all_names(tree) | imported) - set(meanings))
    respeller.visit(tree)
    if respeller.imports:
        first = tree.body.index(old[0])
        new = ast.parse("\n".join(sorted(text for _, text in respeller.imports.values()))).body
        for node in new:
            node.lineno = old[0].lineno
        tree.body[first:] = new + [node for node in tree.body[first:] if node not in old]
    return tree
