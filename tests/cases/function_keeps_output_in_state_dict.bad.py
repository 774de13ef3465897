import gc
import weakref

import torch


class Squash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, signal, shift, notes):
        ctx.notes = notes  # expect: TV302
        squashed = torch.tanh(signal + shift)
        notes["calls"] = notes.get("calls", 0) + 1
        notes["value"] = squashed
        return squashed

    @staticmethod
    def backward(ctx, upstream):
        notes = ctx.notes
        squashed = notes["value"]
        grad = upstream * (1 - squashed * squashed) / notes["calls"]
        return grad, grad, None


def activate(signal, shift):
    notes = {}
    return Squash.apply(signal, shift, notes)


gc.disable()
weight = torch.randn(64, 64, requires_grad=True)
bias = torch.randn(64, 64, requires_grad=True)
watched = []
for _ in range(5):
    result = activate(weight, bias)
    result.sum().backward()
    watched.append(weakref.ref(result))
    del result
print("alive:", sum(w() is not None for w in watched), end=" ")
gc.collect()
print("after gc:", sum(w() is not None for w in watched))
