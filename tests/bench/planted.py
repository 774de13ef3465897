"""Plants a fault at the end of the main `forward` of 200 published models, and counts how many torchvet finds.

    python tests/bench/planted.py TORCHVET SITE [--every N] [FLAG...]

SITE holds transformers, timm, torchvision and diffusers, as `pip install --no-deps --target SITE` leaves them. It is
only read. Each miss is checked again with the FLAGs, such as `--coverage`, and what torchvet says of it is printed.

The model files of each library are put in the order of the SHA-256 of `SEED:path`, and the libraries take turns until
there are 200. A file is passed over, with the reason, if its syntax does not tell the main model or its result.
"""

import argparse
import ast
import hashlib
import json
import re
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

MODEL_FILES = {
    "transformers": "models/*/modeling_*.py",
    "timm": "models/[!_]*.py",
    "torchvision": "models/**/[!_]*.py",
    "diffusers": "models/*/[!_]*.py",
}
# The fields of the libraries' output objects that hold the model's result, besides those named for logits.
RESULT_FIELDS = ("last_hidden_state", "sample", "predicted_depth")
# The libraries whose models return a bare tensor, unless the code shows otherwise.
RETURN_LOGITS = ("timm", "torchvision")
CONTAINERS = (ast.Tuple, ast.List, ast.Dict, ast.ListComp, ast.DictComp)
CRASH_CODES = ("TV101", "TV102", "TV103", "TV104")


class PassedOver(Exception):
    """Why no fault that is sure to raise can be planted in a file."""


@dataclass(frozen=True)
class Planted:
    file: Path
    model: str
    source: bytes
    row: int


def method(model: ast.ClassDef, name: str) -> ast.FunctionDef | None:
    return next((node for node in model.body if isinstance(node, ast.FunctionDef) and node.name == name), None)


def is_whole_model(model: ast.ClassDef, module: ast.Module, library: str) -> bool:
    """Whether the library's own convention marks the class as a model, and not as a block."""
    if library == "timm":
        return method(model, "forward_features") is not None
    if library == "torchvision":
        builders = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list]
        return any(builder.returns and ast.unparse(builder.returns) == model.name for builder in builders)
    return any(ast.unparse(base).endswith(("PreTrainedModel", "ModelMixin")) for base in model.bases)


def main_model(module: ast.Module, library: str) -> tuple[ast.ClassDef, ast.FunctionDef]:
    """The whole model that is built from the most of the file's classes, and of equals the first, with its forward.

    A model with a task's head, as in `BertForMaskedLM`, comes first, as it may name its parts only in a config.
    """
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    uses = {
        name: {node.id for node in ast.walk(model) if isinstance(node, ast.Name) and node.id in classes}
        for name, model in classes.items()
    }

    def size(name: str) -> int:
        reached = {name}
        while more := set().union(*(uses[part] for part in reached)) - reached:
            reached |= more
        return sum(method(classes[part], "forward") is not None for part in reached)

    models = [
        (model, forward)
        for model in classes.values()
        if (forward := method(model, "forward")) and is_whole_model(model, module, library)
    ]
    if not models:
        raise PassedOver("no whole model has a forward of its own")
    return max(models, key=lambda pair: (bool(re.search("For[A-Z]", pair[0].name)), size(pair[0].name)))


def final_return(forward: ast.FunctionDef) -> ast.Return:
    """The return that ends `forward`, if an ordinary training call is sure to reach it."""
    *earlier, last = forward.body
    if not isinstance(last, ast.Return):
        raise PassedOver("forward does not end with a return")
    if any(ast.unparse(mark).startswith(("torch.no_grad", "torch.inference_mode")) for mark in forward.decorator_list):
        raise PassedOver("forward runs without grad")
    for statement in earlier:
        gives_tuple = isinstance(statement, ast.If) and ast.unparse(statement.test) == "not return_dict"
        if not gives_tuple and any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            raise PassedOver("forward may return earlier")
    return last


def may_be_no_tensor(value: ast.expr, function: ast.FunctionDef, model: ast.ClassDef) -> bool:
    """Whether the value is None, a container or an object, by the last line to assign it or the method it calls."""
    match value:
        case ast.Name(id=name):
            values = [
                node.value
                for node in ast.walk(function)
                if isinstance(node, ast.Assign) and node.lineno < value.lineno and ast.unparse(node.targets[-1]) == name
            ]
            if any(isinstance(assigned, ast.Constant) for assigned in values):
                return True
            return bool(values) and may_be_no_tensor(max(values, key=lambda node: node.lineno), function, model)
        case ast.IfExp(body=one, orelse=other):
            return may_be_no_tensor(one, function, model) or may_be_no_tensor(other, function, model)
        case ast.Call(func=ast.Name(id=name)):
            return name[0].isupper() or name in ("tuple", "list", "dict")
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)) if callee := method(model, name):
            last = callee.body[-1]
            return not (isinstance(last, ast.Return) and last.value) or may_be_no_tensor(last.value, callee, model)
    return isinstance(value, (ast.Constant, *CONTAINERS))


def result_tensor(value: ast.expr | None, forward: ast.FunctionDef, model: ast.ClassDef, library: str) -> ast.expr:
    """The part of the returned expression that is the tensor which the model computed."""
    annotation = ast.unparse(forward.returns).removeprefix("torch.") if forward.returns else None
    candidates = []
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Name):
        candidates = [
            field.value for field in value.keywords if field.arg in RESULT_FIELDS or "logits" in (field.arg or "")
        ]
    elif value and (annotation in ("Tensor", "FloatTensor") or (annotation is None and library in RETURN_LOGITS)):
        candidates = [value]
    for candidate in candidates:
        if not may_be_no_tensor(candidate, forward, model):
            return candidate
    raise PassedOver("no part of the result is sure to be a computed tensor")


def plant(site: Path, file: Path) -> Planted:
    """Sigmoid saves its result, so backward raises once that is written to, if the model's result requires grad."""
    source, library = (site / file).read_bytes(), file.parts[0]
    module = ast.parse(source)
    model, forward = main_model(module, library)
    last = final_return(forward)
    tensor = result_tensor(last.value, forward, model, library)

    # Columns count bytes.
    lines = source.splitlines(keepends=True)
    start = len(b"".join(lines[: last.lineno - 1]))
    begin = len(b"".join(lines[: tensor.lineno - 1])) + tensor.col_offset
    end = len(b"".join(lines[: (tensor.end_lineno or tensor.lineno) - 1])) + (tensor.end_col_offset or 0)
    added = [f"planted = torch.sigmoid({ast.unparse(tensor)})", "planted += 1"]
    if not any(isinstance(node, ast.Name) and node.id == "torch" for node in ast.walk(module)):
        added.insert(0, "import torch")
    fault = "".join(f"{' ' * last.col_offset}{line}\n" for line in added).encode()
    edited = source[:start] + fault + source[start:begin] + b"planted" + source[end:]
    return Planted(file, model.name, edited, last.lineno + len(added) - 1)


def model_files(site: Path, library: str, seed: int) -> list[Path]:
    files = [path.relative_to(site) for path in (site / library).glob(MODEL_FILES[library])]
    if not files:
        sys.exit(f"{site} has no models of {library}")
    return sorted(files, key=lambda file: hashlib.sha256(f"{seed}:{file.as_posix()}".encode()).digest())


def choose(site: Path, seed: int, count: int) -> Iterator[Planted]:
    turns = zip_longest(*(model_files(site, library, seed) for library in MODEL_FILES))
    chosen = 0
    for file in filter(None, chain.from_iterable(turns)):
        try:
            yield plant(site, file)
        except PassedOver as reason:
            print(f"passed over {file}: {reason}")
            continue
        chosen += 1
        if chosen == count:
            return
    sys.exit(f"{site} has only {chosen} models to plant a fault in")


def check(torchvet: str, site: Path, planted: Planted, *flags: str) -> subprocess.CompletedProcess[bytes]:
    command = [torchvet, "check", "--isolated", *flags, "--stdin-filename", str(site / planted.file), "-"]
    run = subprocess.run(command, input=planted.source, capture_output=True, timeout=300, check=False)
    if run.returncode not in (0, 1):
        sys.exit(f"torchvet exited with {run.returncode} on {planted.file}: {run.stderr.decode().strip()}")
    return run


def is_found(torchvet: str, site: Path, planted: Planted) -> bool:
    """Whether the write gets an error or a warning. Notes are not listed, so they do not count."""
    findings = json.loads(check(torchvet, site, planted, "--output-format", "json").stdout)
    return any(
        finding["code"] in CRASH_CODES
        and finding["location"]["row"] == planted.row
        and Path(finding["filename"]) == site / planted.file
        for finding in findings
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("torchvet")
    parser.add_argument("site", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="check every Nth of the models")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--min-found", type=float, default=95, metavar="PERCENT", help="exit with 1 below this")
    options, flags = parser.parse_known_args()
    site = options.site.resolve()

    # In order of path, so that every Nth model is a fair share of each library.
    chosen = sorted(choose(site, options.seed, options.count), key=lambda planted: planted.file)[:: options.every]
    found: Counter[str] = Counter()
    for planted in chosen:
        if is_found(options.torchvet, site, planted):
            found[planted.file.parts[0]] += 1
            continue
        run = check(options.torchvet, site, planted, *flags)
        print(f"missed {planted.file}:{planted.row}, in {planted.model}")
        print(textwrap.indent((run.stdout + run.stderr).decode().strip(), "    "), flush=True)

    for library, total in Counter(planted.file.parts[0] for planted in chosen).items():
        print(f"{library}: {found[library]} of {total}")
    print(f"found {found.total()} of {len(chosen)} ({found.total() / len(chosen):.1%})")
    return 0 if 100 * found.total() >= options.min_found * len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
