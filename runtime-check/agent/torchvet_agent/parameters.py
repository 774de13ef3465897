"""Finds the parameters that every forward changes (TV201). Modules are found on the stack, so none is hooked."""

import dataclasses
import json
import weakref
from types import FrameType
from typing import Any

import torch

from . import places
from .observer import observer
from .places import Owner
from .records import Frames, fault, record

# Two forwards count as consecutive within this many backward passes. A switch between modes recurs more slowly.
_LONGEST_GAP = 4
# Their writes are their own business, or are what parameters are for.
_TORCHS_OWN = ("nn/modules/", "nn/functional", "nn/utils/", "nn/parallel/", "distributed/", "ao/", "optim/")


@dataclasses.dataclass
class _History:
    """The lines that wrote one parameter in the latest forward to write it, and in the one before."""

    call: object = None
    passes: int = 0
    lines: dict[str, Frames] = dataclasses.field(default_factory=dict)
    earlier: dict[str, Frames] = dataclasses.field(default_factory=dict)


_histories: dict[int, dict[str, _History]] = {}


def _writer() -> Owner | None:
    """Whose code makes the present write, passing over torch's plain functions. None for one of its own layers."""
    for frame in places.stack():
        if (owner := places.owner_of(frame.f_code.co_filename)) is not Owner.TORCH:
            return owner
        if places.within_torch(frame).startswith(_TORCHS_OWN):
            return None
    return None


def _module_frames() -> list[FrameType]:
    """The calls of Modules that lead here without passing through an optimizer, innermost first."""
    calls, direct = [], []
    for frame in places.stack():
        code = frame.f_code
        if places.within_torch(frame).startswith("optim/"):
            break
        if code.co_name == "_call_impl" and places.within_torch(frame):
            calls.append(frame)
        elif code.co_name == "forward" and code.co_varnames[:1] == ("self",):
            direct.append(frame)
    # Reading a frame's variables keeps them alive until it returns, so the program's own frames come second.
    return calls or direct


def is_in_forward() -> bool:
    return _writer() is not None and bool(_module_frames())


def _find_parameter(modules: list[Any], storage: int) -> tuple[torch.nn.Module, str] | None:
    for module in modules:
        for owner in module.modules() if isinstance(module, torch.nn.Module) else ():
            for name, parameter in owner._parameters.items():
                if parameter is not None and observer.storage(parameter._cdata) == storage and parameter.requires_grad:
                    return owner, name
    return None


def _history_of(owner: torch.nn.Module, name: str, call: object) -> _History:
    if id(owner) not in _histories:
        weakref.finalize(owner, _histories.pop, id(owner), None)
    history = _histories.setdefault(id(owner), {}).setdefault(name, _History())
    if history.call is not call:
        history.earlier = history.lines if observer.passes() - history.passes <= _LONGEST_GAP else {}
        history.call, history.passes, history.lines = call, observer.passes(), {}
    return history


def _report(name: str, frames: Frames) -> None:
    message = "every `forward` changes a parameter here, so it is not pure, and gradients ignore the change"
    fault("TV201", frames, message, f"changed `{name}` in one forward after another", "warning")


def wrote_in_forward(storage: int) -> str:
    """Whether the storage is a parameter's."""
    frames = _module_frames()
    found = _find_parameter([frame.f_locals.get("self") for frame in frames[:1] + frames[1:][-1:]], storage)
    if found is None:
        return ""
    owner, name = found
    # A frame's address is used again by the next call. This mark goes with the frame, and does nothing if it is run.
    frames[0].f_trace = frames[0].f_trace or (lambda *_: None)
    history = _history_of(owner, name, frames[0].f_trace)
    if _writer() is Owner.COMPILER:
        # Compiled code has no lines. It repeats what an eager forward did, or what the code is seen to do.
        for earlier in history.earlier.values():
            _report(name, earlier)
        if code := getattr(type(owner).forward, "__code__", None):
            record("support", code="TV201", at=[places.whole_of(code)])
        return "yes"
    at = places.here()
    line = json.dumps(at[:1])
    history.lines[line] = at
    if line in history.earlier:
        _report(name, at)
    else:
        record("support", code="TV201", at=at)
    return "yes"
