"""Runs one call in several ways, and reads off what autograd did."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .signature import tensors_in

# Contiguous, last two dimensions swapped, two others swapped, and with gaps.
LAYOUTS = "CTPS"


@dataclass
class Call:
    invoke: Callable[[dict[str, Any]], Any]
    values: dict[str, Any]
    # The slots whose tensors belong to a layer, and so cannot be replaced by copies.
    owned: frozenset[str] = frozenset()

    def tensor_slots(self) -> list[str]:
        return [slot for slot, value in self.values.items() if tensors_in(value)]

    def float_slots(self) -> list[str]:
        return [
            s
            for s in self.tensor_slots()
            if all(t.is_floating_point() or t.is_complex() for t in tensors_in(self.values[s]))
        ]


@dataclass
class Run:
    inputs: dict[str, list[Tensor]]
    result: Any
    written: set[str]
    saved: set[str]
    # The slots whose tensor is saved itself, and not as a view.
    kept: set[str]

    @property
    def outputs(self) -> list[Tensor]:
        return tensors_in(self.result)


@dataclass
class Facts:
    """`core` decides which case a call belongs to. `details` may vary within a case, and are put to a vote."""

    core: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)


def storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout is torch.strided else id(tensor)


def shares_counter(first: Tensor, second: Tensor) -> bool:
    """Some ops save a view with a version counter of its own, to which a write goes unnoticed."""
    version = second._version
    with torch.autograd._unsafe_preserve_version_counter(first):
        torch.autograd.graph.increment_version(first)
        return second._version != version


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, (list, tuple)) and tensors_in(value):
        return type(value)(map_tensors(item, change) for item in value)
    return change(value) if isinstance(value, Tensor) else value


def with_layout(tensor: Tensor, layout: str) -> Tensor:
    if layout == "S":
        return torch.cat([tensor, tensor], -1).narrow(-1, 0, tensor.shape[-1])
    first, second = (-2, -1) if layout == "T" else (-3, -2)
    return tensor.transpose(first, second).contiguous().transpose(first, second)


def layout_of(tensor: Tensor) -> str:
    if tensor.layout is not torch.strided:
        return "S"
    if tensor.is_contiguous():
        return "C"
    if tensor.dim() > 1 and tensor.mT.is_contiguous():
        return "T"
    order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride()[dim])
    return "P" if tensor.permute(order).is_contiguous() else "S"


def run(call: Call, needs_grad: Collection[str], replaced: dict[str, Callable[[Tensor], Tensor]] | None = None) -> Run:
    values = dict(call.values)
    for slot in call.tensor_slots():
        grad = slot in needs_grad
        if slot in call.owned:
            for tensor in tensors_in(values[slot]):
                tensor.requires_grad_(grad)
            continue
        change = (replaced or {}).get(slot, lambda t: t.contiguous() if t.layout is torch.strided else t)
        values[slot] = map_tensors(values[slot], lambda t: t.detach().clone().requires_grad_(grad).clone())  # noqa: B023
        values[slot] = map_tensors(values[slot], change)
    inputs = {slot: tensors_in(values[slot]) for slot in call.tensor_slots()}
    before = {slot: [t._version for t in tensors] for slot, tensors in inputs.items()}
    packed: list[tuple[Tensor, int]] = []

    def pack(tensor: Tensor) -> Tensor:
        packed.append((tensor, tensor._version))
        return tensor.detach()

    torch.manual_seed(0)
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        result = call.invoke(values)
    visible = [*tensors_in(list(inputs.values())), *tensors_in(result)]

    def is_checked(tensor: Tensor) -> bool:
        return bool(tensor.numel()) and any(
            storage(t) == storage(tensor) and shares_counter(t, tensor) for t in visible
        )

    written = {slot for slot, tensors in inputs.items() if [t._version for t in tensors] != before[slot]}
    owners = {storage(t): f"#{index}" for index, t in enumerate(tensors_in(result))}
    # What is saved after a write is the result; what is saved before it is the input.
    owners |= {storage(t): slot for slot, tensors in inputs.items() for t in tensors if slot not in written}
    stale = {(storage(t), before[slot][0]): slot for slot in written for t in inputs[slot]}
    owners = {storage(t): slot for slot in written for t in inputs[slot]} | owners
    saved = {stale.get((storage(t), version)) or owners.get(storage(t)) for t, version in packed if is_checked(t)}
    kept = {slot for slot, tensors in inputs.items() if any(t is p for t in tensors for p, _ in packed)}
    return Run(inputs, result, written, {name for name in saved if name}, kept)


def attempt(
    call: Call, needs_grad: Collection[str], replaced: dict[str, Callable[[Tensor], Tensor]] | None = None
) -> Run | None:
    """None where torch refuses the call."""
    with suppress(Exception):
        return run(call, needs_grad, replaced)
    return None


def structure(result: Any) -> str:
    if isinstance(result, Tensor):
        return "t"
    if isinstance(result, (tuple, list)) and tensors_in(result):
        return f"({''.join(map(structure, result))})"
    return "-" if result is None else "?"


def alias(output: Tensor, plain: Run) -> str:
    for slot, tensors in plain.inputs.items():
        for tensor in tensors:
            if output is tensor:
                return f"same.{slot}"
            if storage(output) == storage(tensor) and output._is_view():
                protected = "MULTI" in str(torch._C._autograd._get_creation_meta(output))
                return f"{'protected' if protected else 'view'}.{slot}"
            if storage(output) == storage(tensor):
                return f"{'detached' if shares_counter(output, tensor) else 'data'}.{slot}"
    return "new"


def dtype_class(tensor: Tensor) -> str:
    if tensor.dtype is torch.bool:
        return "bool"
    return "float" if tensor.is_floating_point() or tensor.is_complex() else "integer"


def holds_graph(call: Call, slots: list[str]) -> bool:
    """Whether a second backward through the op fails. Saved Python scalars count, though no hook sees them."""
    with suppress(Exception):
        probe = run(call, slots)
        loss = sum(
            torch.view_as_real(t.sum()).sum() if t.is_complex() else t.sum() for t in probe.outputs if t.requires_grad
        )
        torch.autograd.backward(loss)  # type: ignore[arg-type]
        try:
            torch.autograd.backward(loss)  # type: ignore[arg-type]
        except RuntimeError as error:
            return "second time" in str(error)
    return False


def raises(call: Call, replaced: dict[str, Callable[[Tensor], Tensor]], message: str) -> bool:
    try:
        run(call, [], replaced)
    except Exception as error:
        return message in str(error)
    return False


def measure_overlap(call: Call, plain: Run, facts: Facts) -> None:
    """Whether a write refuses an expanded destination, or a source that overlaps it."""
    for slot in plain.written - call.owned:
        target = plain.inputs[slot][0]
        if target.numel() < 2:
            continue
        expanded = {slot: lambda t: t.flatten()[0].expand(t.shape)}
        facts.details["dense"] = "yes" if raises(call, expanded, "more than one element") else ""
        shared = torch.cat([target.flatten(), target.flatten()[:1]])
        for other, (source, *_) in plain.inputs.items():
            if other != slot and (source.shape, source.dtype) == (target.shape, target.dtype):
                shifted = {slot: lambda t: shared[1:].view(t.shape), other: lambda t: shared[:-1].view(t.shape)}  # noqa: B023
                facts.details[f"distinct.{other}"] = "yes" if raises(call, shifted, "some elements of the") else ""


def measure_layouts(call: Call, full: Run, slots: list[str], facts: Facts) -> None:
    """How the strides of an input change what is saved, aliased and returned."""
    for position, slot in enumerate(call.tensor_slots()):
        tensor = full.inputs[slot][0]
        if slot in call.owned or tensor.layout is not torch.strided or (position > 0 and slot not in full.saved):
            continue
        for layout in LAYOUTS[1:]:
            if tensor.dim() < (3 if layout == "P" else 2) or layout_of(with_layout(tensor, layout)) != layout:
                continue
            probe = attempt(call, slots, {slot: lambda t: with_layout(t, layout)})  # noqa: B023
            if not probe or not probe.outputs:
                continue
            # Matrices seldom need a copy, and the checker knows that.
            if slot in full.saved and tensor.dim() > 2:
                facts.details[f"unsaved.{slot}.{layout}"] = "" if slot in probe.saved else "yes"
            if position == 0:
                facts.details[f"layout.{layout}"] = layout_of(probe.outputs[0]).replace("C", "")
                copies = alias(probe.outputs[0], probe) == "new" != alias(full.outputs[0], full)
                facts.details[f"copies.{layout}"] = "yes" if copies else ""


def measure_output(call: Call, plain: Run, facts: Facts) -> None:
    output = plain.outputs[0]
    facts.details["fields"] = ",".join(
        getattr(plain.result, "_fields", None) or getattr(plain.result, "__match_args__", ())
    )
    facts.details["layout.C"] = layout_of(output).replace("C", "")
    for first in call.tensor_slots()[:1]:
        rank = plain.inputs[first][0].dim()
        facts.details["rank"] = "same" if output.dim() == rank else "zero" if output.dim() == 0 else ""
        integral = attempt(call, [], dict.fromkeys(call.float_slots(), Tensor.long))
        keeps = integral and integral.outputs and dtype_class(output) == "float" != dtype_class(integral.outputs[0])
        facts.details["keeps-dtype"] = "yes" if keeps else ""
        logical = attempt(call, [], dict.fromkeys(call.float_slots() or call.tensor_slots(), Tensor.bool))
        keeps = logical and logical.outputs and dtype_class(output) != "bool" == dtype_class(logical.outputs[0])
        facts.details["keeps-bool"] = "yes" if keeps else ""


def measure(call: Call, variable_length: bool) -> Facts | None:
    plain = attempt(call, [])
    if not plain:
        return None
    singles = {slot: probe for slot in call.float_slots() if (probe := attempt(call, [slot]))}
    flows = [slot for slot, probe in singles.items() if any(t.grad_fn or t.requires_grad for t in probe.outputs)]
    full = attempt(call, flows) or plain
    outputs = full.outputs[:1] if variable_length else full.outputs
    saves = {name: [slot for slot in flows if name in singles[slot].saved] for name in sorted(full.saved)}
    facts = Facts()
    facts.core = {
        "returns": "[t]" if variable_length and outputs and structure(full.result) != "t" else structure(full.result),
        "outputs": ",".join(f"{alias(t, full)}:{dtype_class(t)}{'+' * t.requires_grad}" for t in outputs),
        "writes": ",".join(sorted(plain.written)),
        "saves": ",".join(f"{name}<{'|'.join(slots)}" for name, slots in saves.items() if slots),
        "no-grad": ",".join(slot for slot in call.tensor_slots() if slot not in flows) if flows else "",
    }
    # A write that a leaf allows is one that autograd does not record.
    leaves = dict.fromkeys(plain.written, lambda t: t.detach().requires_grad_())
    if plain.written and attempt(call, plain.written, leaves):
        facts.core["untracked"] = "yes"
    facts.details["holds"] = "yes" if flows and holds_graph(call, flows) else ""
    facts.details |= {f"itself.{slot}": "yes" * (slot in full.kept) for slot in full.saved & set(full.inputs)}
    with torch.autocast("cpu"):
        cast = attempt(call, flows)
        # On a processor without bfloat16, oneDNN refuses some ops once autocast has cast their inputs.
        if not cast and raises(call, {}, "could not create a primitive descriptor"):
            facts.details["autocast"] = "yes"
    if cast and cast.outputs and outputs:
        facts.details["autocast"] = "yes" * (cast.outputs[0].dtype is torch.bfloat16 is not outputs[0].dtype)
    measure_overlap(call, plain, facts)
    if outputs:
        measure_output(call, plain, facts)
        measure_layouts(call, full, flows, facts)
    return facts
