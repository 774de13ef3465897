"""Models of CUDA graphs, and of the modes of torch.compile that use them."""

from typing import Any

import intrinsics
import torch


class CUDAGraph:
    capture_begin = intrinsics.capture_begin
    capture_end = intrinsics.capture_end
    replay = intrinsics.replay

    def __init__(self, *args: Any, **options: Any) -> None:
        pass


class graph:
    def __init__(self, cuda_graph: Any, *args: Any, **options: Any) -> None:
        self.cuda_graph = cuda_graph

    def __enter__(self) -> None:
        intrinsics.capture_begin(self.cuda_graph)

    def __exit__(self, *exception: Any) -> None:
        intrinsics.capture_end()


def _graphed(function: Any, sample: Any, warm_ups: Any) -> Any:
    forward = function.forward if isinstance(function, torch.nn.Module) else function
    if warm_ups != 0:
        function(*sample)
    recorded = CUDAGraph()
    with graph(recorded):
        outputs = function(*sample)
        torch.autograd.backward(outputs, retain_graph=True)

    def replay(*args: Any) -> Any:
        intrinsics.use(args)
        recorded.replay()
        if isinstance(outputs, tuple):
            return tuple(intrinsics.reattach(output, *args) for output in outputs)
        return intrinsics.reattach(outputs, *args)

    if forward is function:
        return replay
    function.forward = lambda *args: replay(*args) if function.training else forward(*args)
    return function


def make_graphed_callables(callables: Any, sample_args: Any, num_warmup_iters: Any = 3, **options: Any) -> Any:
    if not isinstance(callables, tuple):
        return _graphed(callables, sample_args, num_warmup_iters)
    return tuple(_graphed(one, sample, num_warmup_iters) for one, sample in zip(callables, sample_args, strict=False))


class _Compilation:
    """Stands for the graphs of one call of torch.compile."""


class OptimizedModule(torch.nn.Module):
    def __init__(self, module: Any, run: Any) -> None:
        self._orig_mod = module
        self.forward = run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._orig_mod, name)


def compile(model: Any = None, *, mode: Any = None, backend: Any = None, options: Any = None, **rest: Any) -> Any:
    if model is None:
        return lambda function: compile(function, mode=mode, backend=backend, options=options, **rest)
    asked = isinstance(options, dict) and options.get("triton.cudagraphs") is True
    if not (mode in ("reduce-overhead", "max-autotune") or backend == "cudagraphs" or asked) or rest.get("disable"):
        return model
    compilation = _Compilation()

    def run(*args: Any, **kwargs: Any) -> Any:
        return intrinsics.call_compiled(compilation, model, *args, **kwargs)

    return intrinsics.await_call(OptimizedModule(model, run)) if isinstance(model, torch.nn.Module) else run
