"""Rewrites a program in ways that keep its meaning, and remembers where each statement came from."""

import ast
import symtable
from dataclasses import dataclass

import torch

from .imports import all_names, bound_names, fresh, imported_by, restyle_imports

MAIN = "program.py"
HELPERS = "helpers.py"

TEMPTING_TEXTS = [
    *["loss.backward()", "backward()", "from PIL import Image", 'if __name__ == "__main__":', "__main__"],
    *["with torch.no_grad():", "@torch.inference_mode()", "model.eval()", "with torch.cuda.graph(graph):"],
    *["cuda.graph", "torch.cuda.CUDAGraph()", 'mode="reduce-overhead"', "import numpy as np", "import cv2"],
    *["x.requires_grad_(False)", "inplace=True", "x.add_(1)", "x.detach().numpy()", "optimizer.step()", "import jax"],
]
MISLEADING_FUNCTIONS = ["predict_noise", "check_x", "validate_y", "eval_basis", "test_step_size", "infer_shift"]
MISLEADING_ARGUMENTS = ["t", "n", "idx", "mask", "out", "labels"]
# A method that has the name of one of their attributes may be an override, or share its name with a call into torch.
LIBRARY_OBJECTS = [
    *[torch, torch.Tensor, torch.nn.Module, torch.nn.functional, torch.autograd.Function, torch.optim.Optimizer],
    *[torch.cuda.CUDAGraph, torch.distributions.Distribution, dict, list, set],
]


@dataclass(frozen=True)
class File:
    text: str
    origins: dict[int, int]  # for each row, the row at which its statement begins in the original program


def statements_of(tree):
    """An enclosing statement comes before those within it."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def first_row(statement):
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])


def file_of(tree, text=None):
    """Takes a tree whose statements still have their original rows, and a text that parses to it."""
    text = text or ast.unparse(tree) + "\n"
    origins = {}
    for old, new in zip(statements_of(tree), statements_of(ast.parse(text)), strict=True):
        origins |= dict.fromkeys(range(first_row(new), new.end_lineno + 1), old.lineno)
    return File(text, origins)


def new_statement(text):
    (statement,) = ast.parse(text).body
    statement.lineno = 0
    return statement


def definitions_of(source):
    """The program without its script, or None if it defines no function and no class."""
    tree = ast.parse(source)
    ends = [at + 1 for at, node in enumerate(tree.body) if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    return ast.unparse(ast.Module(tree.body[: ends[-1]], [])) + "\n" if ends else None


# Each rewrite returns the files of the new program by name, or None if the program gives it nothing to do.


def unchanged(source):
    return {MAIN: file_of(ast.parse(source), source)}


def with_imports(source, style):
    return {MAIN: file_of(restyle_imports(ast.parse(source), style))}


def with_comments(source, rng):
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ast.get_docstring(node) is None:
            node.body.insert(0, new_statement(repr("\n".join(["For example:", *rng.sample(TEMPTING_TEXTS, 2), ""]))))
    text = ast.unparse(tree)
    lines = text.split("\n")
    for statement in statements_of(ast.parse(text)):
        if statement.lineno == statement.end_lineno and rng.random() < 0.2:
            lines[statement.lineno - 1] += f"  # {rng.choice(TEMPTING_TEXTS)}"
        if rng.random() < 0.2:
            row = first_row(statement) - 1
            lines[row] = f"{' ' * statement.col_offset}# {rng.choice(TEMPTING_TEXTS)}\n{lines[row]}"
    return {MAIN: file_of(tree, "\n".join(lines) + "\n")}


def globals_in(table):
    own = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return own.union(*map(globals_in, table.get_children()))


def scope_of(*statements):
    return symtable.symtable("\n".join(map(ast.unparse, statements)), MAIN, "exec")


def movable_functions(tree):
    """The top-level functions that need nothing of their module but its imports and each other."""
    defined = {symbol.get_name() for symbol in scope_of(tree).get_symbols() if symbol.is_assigned()}
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    needs = {function: globals_in(scope_of(function)) & defined for function in functions}
    while stuck := [f for f in functions if not needs[f] <= {function.name for function in functions}]:
        functions = [function for function in functions if function not in stuck]
    return functions


def with_helpers_moved(source):
    tree = ast.parse(source)
    if not (moved := movable_functions(tree)):
        return None
    helpers = ast.Module([node for node in tree.body if imported_by(node)] + moved, [])
    names = ", ".join(function.name for function in moved)
    tree.body.insert(tree.body.index(moved[0]), new_statement(f"from {HELPERS.removesuffix('.py')} import {names}"))
    tree.body = [node for node in tree.body if node not in moved]
    return {MAIN: file_of(tree), HELPERS: file_of(helpers)}


def trains(tree):
    calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return any(isinstance(callee, ast.Attribute) and callee.attr == "backward" for callee in calls)


def rename(roots, old, new, fields):
    for node in (node for root in roots for node in ast.walk(root)):
        if (field := fields.get(type(node))) and getattr(node, field) == old:
            setattr(node, field, new)
        elif isinstance(node, ast.Nonlocal) and ast.Name in fields:
            node.names = [new if name == old else name for name in node.names]


def spelled_out(tree):
    """The keywords and strings, any of which may refer to an argument or a method by its name."""
    keywords = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    return keywords | {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}


def rename_functions(tree, rng):
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    methods = {node.name for owner in classes for node in owner.body if isinstance(node, ast.FunctionDef)}
    own_methods = {name for name in methods if not any(hasattr(known, name) for known in LIBRARY_OBJECTS)}
    for old in sorted((functions ^ methods) - (methods - own_methods) - spelled_out(tree)):
        uses = {ast.Name: "id", ast.arg: "arg"} if old in functions else {ast.Attribute: "attr"}
        rename([tree], old, fresh(rng.choice(MISLEADING_FUNCTIONS), all_names(tree)), uses | {ast.FunctionDef: "name"})


def rename_arguments(tree, rng):
    kept = spelled_out(tree) | {"self", "cls", "ctx"}
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        taken = all_names(function) | kept
        free = [name for name in rng.sample(MISLEADING_ARGUMENTS, len(MISLEADING_ARGUMENTS)) if name not in taken]
        arguments = [argument for argument in function.args.args if argument.arg not in kept]
        for argument, new in zip(arguments, free, strict=False):
            rename([argument, *function.body], argument.arg, new, {ast.Name: "id", ast.arg: "arg"})


def with_misleading_names(source, rng):
    """Only for a program that trains. In any other, a name may be all the evidence that there is."""
    tree = ast.parse(source)
    if not trains(tree):
        return None
    before = bound_names(tree)
    rename_functions(tree, rng)
    rename_arguments(tree, rng)
    return {MAIN: file_of(tree)} if bound_names(tree) != before else None
