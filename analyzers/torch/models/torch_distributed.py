"""Models of the collectives. They bump no version, as gloo's `all_reduce` shows in tests/cases.

Each writes the argument that https://docs.pytorch.org/docs/stable/distributed.html calls its output.
"""

from typing import Any

import intrinsics


def all_reduce(tensor: Any, *args: Any, **options: Any) -> Any:
    intrinsics.overwrite(tensor, False, False)
    return intrinsics.unknown()


broadcast = reduce = recv = irecv = scatter = all_reduce


def all_gather_into_tensor(output_tensor: Any, *args: Any, **options: Any) -> Any:
    return all_reduce(output_tensor)


def reduce_scatter_tensor(output: Any, *args: Any, **options: Any) -> Any:
    return all_reduce(output)


reduce_scatter = all_to_all_single = reduce_scatter_tensor


def all_gather(tensor_list: Any, tensor: Any, *args: Any, **options: Any) -> Any:
    # A rank's own slot is given the values that it has.
    for slot in tensor_list:
        if slot is not tensor:
            all_reduce(slot)
    return intrinsics.unknown()
