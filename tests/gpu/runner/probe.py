"""Prints what torch says of this machine, as JSON. It has a process of its own, since CUDA may hang or crash."""

import json
import os
import warnings

import torch

facts = {
    "torch": torch.__version__,
    "cuda": torch.version.cuda,
    "has_bytecode": os.path.exists(torch.__spec__.cached),
}
with warnings.catch_warnings(record=True) as warned:
    try:
        # A GPU may be listed, and still be too old or too new for this torch's kernels.
        torch.ones(2, device="cuda").sum().item()
        gpu = torch.cuda.get_device_properties(0)
        facts["gpu"] = f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB"
        facts["free_bytes"] = torch.cuda.mem_get_info()[0]
    except (RuntimeError, AssertionError) as error:
        facts["why_no_gpu"] = " ".join(" ".join([str(error), *(str(each.message) for each in warned)]).split())
print(json.dumps(facts))
