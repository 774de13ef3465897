"""Models of the collectives. Which of them bump a version was measured on gloo; tests/libraries has each.

Each writes the argument that https://docs.pytorch.org/docs/stable/distributed.html calls its output.
"""

from typing import Any

import intrinsics


def all_reduce(tensor: Any, *args: Any, **options: Any) -> Any:
    intrinsics.overwrite(tensor, False, False)
    return intrinsics.unknown()


broadcast = reduce = recv = irecv = scatter = all_reduce


def all_to_all_single(output: Any, *args: Any, **options: Any) -> Any:
    return all_reduce(output)


def _copy_into(slots: Any, own: Any = None) -> Any:
    for slot in slots:
        # A rank's own slot is given the values that it has.
        if slot is not own:
            intrinsics.overwrite(slot, False, True)
    return intrinsics.unknown()


def all_gather(tensor_list: Any, tensor: Any, *args: Any, **options: Any) -> Any:
    intrinsics.gather_into(tensor_list, tensor)
    return _copy_into(tensor_list, tensor)


def gather(tensor: Any, gather_list: Any = None, *args: Any, **options: Any) -> Any:
    return _copy_into(intrinsics.usually(gather_list, None) or (), tensor)


def all_gather_into_tensor(output_tensor: Any, input_tensor: Any, *args: Any, **options: Any) -> Any:
    intrinsics.gather_into(output_tensor, input_tensor)
    return _copy_into([output_tensor])


all_gather_single = all_gather_into_tensor


def reduce_scatter(output: Any, *args: Any, **options: Any) -> Any:
    return _copy_into([output])


reduce_scatter_tensor = reduce_scatter_single = reduce_scatter


def all_reduce_coalesced(tensors: Any, *args: Any, **options: Any) -> Any:
    return _copy_into(tensors)


def all_to_all(output_tensor_list: Any, *args: Any, **options: Any) -> Any:
    return _copy_into(output_tensor_list)
