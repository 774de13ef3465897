"""Sets everything up once torch has been imported. The modules that need torch are imported only here."""

import os
from pathlib import Path
from types import ModuleType

from . import build, places
from .records import give_up


def attach(torch: ModuleType) -> None:
    folder = os.path.dirname(torch.__file__ or "")
    places.set_torch_folder(folder)
    try:
        build.require_supported(str(getattr(torch, "__version__", "0.0")))
        library = build.observer_for(Path(folder) / "lib/libtorch_cpu.so")
        from . import hooks

        hooks.install(library)
    except build.BuildError as error:
        give_up(str(error))
    except Exception as error:
        give_up(f"cannot observe torch {torch.__version__}: {error!r}. A newer torchvet may support it")
