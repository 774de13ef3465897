"""All that differs between a run on a GPU and its rehearsal."""

import os
import re

import pytest

IS_REHEARSAL = bool(os.environ.get("TORCHVET_REHEARSAL"))
DEVICE = "cpu" if IS_REHEARSAL else "cuda"

WITHOUT_CUDA = {
    r"^import torch$": "import torch, gpu.stand_in_cuda",
    r'"cuda"': '"cpu"',
    r"\.cuda\(\)": ".cpu()",
    r"\.pin_memory\(\)": ".clone()",
    r"\b(pin_memory|capturable)=True": r"\1=False",
}
FAILING_CAPTURE = {r"gpu\.stand_in_cuda$": r"\g<0>; gpu.stand_in_cuda.CUDAGraph.fails = True"}


def write_program(path, text, breaks_capture=False):
    """Writes a program that uses CUDA. For a rehearsal it uses the CPU and a stand-in, on the same lines."""
    changes = WITHOUT_CUDA | (FAILING_CAPTURE if breaks_capture else {})
    for pattern, replacement in changes.items() if IS_REHEARSAL else ():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    path.write_text(text)
    return path


def only_a_gpu_shows(what):
    """Ends a rehearsal of the test here."""
    if IS_REHEARSAL:
        pytest.skip(f"It ran as far as a CPU can take it. Only a GPU shows {what}.")
