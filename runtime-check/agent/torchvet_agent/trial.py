"""`verify --capture MODULE:FACTORY`: can this callable be captured in a CUDA graph, and do its replays agree?"""

import contextlib
import dataclasses
import importlib
import inspect
import os
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import places
from .observer import TRIAL, observer
from .records import Frames, fault, give_up, record

try:
    import torch
    from torch.utils._pytree import tree_leaves, tree_map_only
except ModuleNotFoundError:
    give_up(f"torch is not installed for {sys.executable}: pip install torch, or name another Python after `--`")

_WARM_UPS = 3
_REPLAYS = 3


@dataclasses.dataclass
class Subject:
    """What one call of the factory has made."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    modules: list[torch.nn.Module]

    def __call__(self) -> Any:
        return self.function(*self.arguments, **self.keywords)

    def inputs(self) -> list[torch.Tensor]:
        return _tensors((self.arguments, self.keywords))

    def state(self) -> list[tuple[str, torch.Tensor]]:
        return [
            (f"`{type(module).__name__}.{name}`", tensor)
            for module in self.modules
            for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
        ]

    def place(self) -> Frames:
        function = self.function.forward if isinstance(self.function, torch.nn.Module) else self.function
        code = getattr(inspect.unwrap(function), "__code__", None)
        return places.describe([(code.co_filename, code.co_firstlineno)]) if code else []


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def load_factory(target: str) -> Callable[[], Any]:
    source, _, name = target.rpartition(":")
    if source.endswith(".py"):
        if not os.path.isfile(source):
            give_up(f"--capture: there is no file `{source}`")
        sys.path.insert(0, os.path.dirname(os.path.abspath(source)))
        names = runpy.run_path(source, run_name=os.path.basename(source).removesuffix(".py"))
    else:
        try:
            names = vars(importlib.import_module(source))
        except ModuleNotFoundError as error:
            give_up(f"--capture: cannot import `{source}`: {error}")
    if not callable(names.get(name)):
        give_up(f"--capture: `{source}` has no function `{name}`")
    return names[name]


def make_subject(factory: Callable[[], Any]) -> Subject:
    """The same seed makes each the twin of the last."""
    modules: dict[int, torch.nn.Module] = {}

    def note(module: torch.nn.Module, *_: Any) -> None:
        modules[id(module)] = module

    hooks = torch.nn.modules.module
    torch.manual_seed(0)
    with hooks.register_module_parameter_registration_hook(note), hooks.register_module_buffer_registration_hook(note):
        made = factory()
    if not isinstance(made, tuple | list) or len(made) != 2 or not callable(made[0]):
        give_up("--capture: the factory must return a callable and its example inputs, as in `return model, (x,)`")
    function, inputs = made
    if isinstance(inputs, dict):
        return Subject(function, (), inputs, list(modules.values()))
    arguments = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    return Subject(function, arguments, {}, list(modules.values()))


@contextlib.contextmanager
def _listing_waits() -> Iterator[None]:
    """Adds what waits for the GPU without an op to show for it, as far as torch's debug mode can tell."""

    def note(message: Warning | str, *_: Any) -> None:
        if "synchronizing CUDA operation" in str(message):
            text = "this waits for the GPU, which a CUDA graph capture cannot do"
            fault("TV402", places.here(), text, event="obstacle")

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = note  # type: ignore[assignment]
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")


def list_obstacles(subject: Subject, on_gpu: bool) -> None:
    """Runs it as usual, so that it gets past each obstacle to the next."""
    observer.begin_capture(0, on_gpu, TRIAL)
    try:
        with _listing_waits() if on_gpu else contextlib.nullcontext():
            subject()
    finally:
        observer.end_capture()


def _new_values(example: torch.Tensor, step: int) -> torch.Tensor:
    """Other values that are as valid as the example's: the same ones in another order, and scaled if they are real."""
    moved = example.detach().flatten().roll(step).reshape(example.shape)
    return moved * (1 - step / 16) if example.is_floating_point() else moved


def _agree(replayed: torch.Tensor, eager: torch.Tensor) -> bool:
    if replayed.shape != eager.shape or not eager.is_floating_point():
        return torch.equal(replayed, eager)
    # Kernels that add atomically round differently in every run.
    tolerance = max(1e-3, 4 * torch.finfo(eager.dtype).eps)
    scale = float(eager.detach().double().nan_to_num(0, 0, 0).norm())
    difference = (replayed.detach().double() - eager.detach().double()).nan_to_num(0)
    return torch.equal(replayed.isnan(), eager.isnan()) and float(difference.norm()) <= tolerance * scale


def compare_replays(captured: Subject, twin: Subject, outputs: Any, replay: Callable[[], None]) -> bool:
    """Whether replays on new inputs give the outputs and parameters that the twin gets by running."""
    examples = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), captured.inputs())
    for step in range(1, _REPLAYS + 1):
        with torch.no_grad():
            for example, ours, theirs in zip(examples, captured.inputs(), twin.inputs(), strict=True):
                ours.copy_(_new_values(example, step))
                theirs.copy_(ours)
        torch.manual_seed(step)
        replay()
        torch.manual_seed(step)
        expected = [*((f"output {i}", tensor) for i, tensor in enumerate(_tensors(twin()))), *twin.state()]
        actual = [*_tensors(outputs), *(tensor for _, tensor in captured.state())]
        for (name, eager), replayed in zip(expected, actual, strict=True):
            if not _agree(replayed, eager):
                message = "a replay of this differs from an eager run, as when a Python value or a branch is frozen"
                fault("TV404", captured.place(), message, f"{name} differed in replay {step}")
                return False
    return True


def _try_on_gpu(subject: Subject, twin: Subject) -> None:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for each in (subject, twin):
            torch.manual_seed(0)
            for _ in range(_WARM_UPS):
                each()
            list_obstacles(each, on_gpu=True)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    record("outcome", message="The capture failed.")
    with torch.cuda.graph(graph):
        outputs = subject()
    record("outcome", message="It was captured, but its replays could not be compared with an eager run.")
    if compare_replays(subject, twin, outputs, graph.replay):
        record("outcome", message=f"It was captured, and {_REPLAYS} replays on new inputs agree with an eager run.")
    else:
        record("outcome", message="It was captured, but a replay differs from an eager run.")


def main(target: str) -> None:
    record("trial")
    factory = load_factory(target)
    if not torch.cuda.is_available():
        record("outcome", message="Nothing was captured: there is no GPU. The factory has to run on the CPU here.")
    subject = make_subject(factory)
    if any(tensor.is_cuda for tensor in (*subject.inputs(), *(tensor for _, tensor in subject.state()))):
        return _try_on_gpu(subject, make_subject(factory))
    why = "the factory's tensors are on the CPU" if torch.cuda.is_available() else "there is no GPU"
    for _ in range(_WARM_UPS):
        subject()
    record(
        "outcome", message=f"Nothing was captured: {why}. A run on the CPU only suggests obstacles, and misses some."
    )
    return list_obstacles(subject, on_gpu=False)


if __name__ == "__main__":
    main(sys.argv[1])
