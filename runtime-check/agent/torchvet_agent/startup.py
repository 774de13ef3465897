"""What runs before torch does: it notes the files that run, and waits for torch to be imported."""

import atexit
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from . import places
from .records import guarded, record

_waiting: dict[str, Callable[[ModuleType], object]] = {}


class _Finder:
    """Finds nothing itself. It has the module that another finder has found call back once it has run."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not _Finder and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_call_back(module: ModuleType) -> None:
            execute(module)
            if callback := _waiting.pop(module.__name__, None):
                callback(module)

        spec.loader.exec_module = execute_and_call_back  # type: ignore[method-assign]
        return spec


def when_imported(name: str, callback: Callable[[ModuleType], object]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _waiting[name] = callback


_note_file = guarded(places.note_file)


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    # An import, a script and `runpy` all come down to this.
    if event == "exec" and isinstance(arguments[0], CodeType):
        _note_file(arguments[0].co_filename)


def _observe(torch: ModuleType) -> None:
    from . import attach

    attach.attach(torch)


@guarded
def _note_end() -> None:
    if "torch" in _waiting and importlib.util.find_spec("torch") is None:
        record("no-torch", python=sys.executable)


def start() -> None:
    record("started")
    sys.addaudithook(audit)
    sys.meta_path.insert(0, _Finder)
    atexit.register(_note_end)
    when_imported("torch", _observe)
