"""Importing this puts stand-ins for CUDA's graphs and streams in `torch.cuda`.

A capture runs its ops on the CPU and forbids none, and a replay does nothing. The observer hears of both.
With `fails`, a capture raises at its end, as one does that an op has broken.
"""

import contextlib
import os

import torch


class CUDAGraph:
    fails = False
    is_capturing = False

    def capture_begin(self):
        CUDAGraph.is_capturing = True

    def capture_end(self):
        CUDAGraph.is_capturing = False
        if self.fails:
            raise RuntimeError("operation failed due to a previous error during capture")

    def replay(self): ...


class Capture(contextlib.AbstractContextManager):
    def __init__(self, graph):
        self.graph = graph

    def __enter__(self):
        self.graph.capture_begin()

    def __exit__(self, *_):
        self.graph.capture_end()


def make_graphed_callables(function, inputs):
    with Capture(CUDAGraph()):
        function(*inputs)
    return function


if "TORCHVET_RUN" in os.environ:
    from torchvet_agent import graphs

    graphs.watch(CUDAGraph, on_gpu=False)

torch.cuda.CUDAGraph, torch.cuda.graph, torch.cuda.make_graphed_callables = CUDAGraph, Capture, make_graphed_callables
torch.cuda.is_current_stream_capturing = lambda: CUDAGraph.is_capturing
for name in ("Event", "Stream", "current_stream", "stream", "synchronize"):
    setattr(torch.cuda, name, getattr(torch.cpu, name))
