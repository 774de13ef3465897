"""Condenses the facts of many sample calls into a few cases, told apart by as few arguments as will do."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .probe import Call, Facts, measure
from .signature import Signature, tensors_in, token

SAMPLES_PER_FORM = 3

Form = tuple[tuple[str, str], ...]


def typicality(call: Call) -> tuple[int, int]:
    """Sorts first the samples that look like real use: dimensions of size one hide copies and strides."""
    tensors = [t for slot in call.tensor_slots() if slot not in call.owned for t in tensors_in(call.values[slot])]
    degenerate = sum(t.numel() <= 1 or 1 in t.shape for t in tensors)
    return degenerate, -min(3, tensors[0].dim() if tensors else 0)


def vote(values: Iterable[str]) -> str:
    """The commonest value. A tie goes to the shortest, which claims the least."""
    return min(Counter(values).items(), key=lambda item: (-item[1], len(item[0]), item[0]))[0]


def measure_forms(calls: Iterable[Call], variable_length: bool) -> dict[Form, list[Facts]]:
    by_form: dict[Form, list[Call]] = defaultdict(list)
    for call in calls:
        if all(t.numel() for value in call.values.values() for t in tensors_in(value)):
            by_form[tuple((slot, token(value)) for slot, value in call.values.items())].append(call)
    measured = {}
    for form, group in by_form.items():
        group.sort(key=typicality)
        typical = [call for call in group if typicality(call)[0] == typicality(group[0])[0]]
        if facts := [f for call in typical[:SAMPLES_PER_FORM] if (f := measure(call, variable_length))]:
            measured[form] = facts
    return measured


def write_fields(fields: dict[str, str]) -> str:
    return " ".join(name if value == "yes" else f"{name}={value}" for name, value in fields.items() if value)


def deciding_slots(cores: dict[Form, str]) -> list[str]:
    tokens = defaultdict(set)
    for slot, value in (pair for form in cores for pair in form):
        tokens[slot].add(value)

    def weight(slot: str) -> int:
        """Where two arguments vary together, credit the likelier cause."""
        return 2 * any(value == "tensor" for value in tokens[slot]) + any(value[0] == "'" for value in tokens[slot])

    kept = list(tokens)
    for slot in sorted(reversed(kept), key=weight):
        rest = [other for other in kept if other != slot]
        seen: dict[Form, str] = {}
        if all(seen.setdefault(tuple(p for p in form if p[0] in rest), core) == core for form, core in cores.items()):
            kept = rest
    return kept


def write_cases(measured: dict[Form, list[Facts]]) -> list[str]:
    cores = {form: vote(write_fields(f.core) for f in facts) for form, facts in measured.items()}
    slots = deciding_slots(cores)
    groups: dict[Form, list[Facts]] = defaultdict(list)
    for form, facts in measured.items():
        groups[tuple(p for p in form if p[0] in slots)] += [f for f in facts if write_fields(f.core) == cores[form]]
    lines = []
    for form, facts in groups.items():
        names = sorted({name for f in facts for name in f.details})
        details = {name: vote(f.details[name] for f in facts if name in f.details) for name in names}
        if len({f.details.get("rank") for f in facts}) > 1:
            details["rank"] = ""
        core = facts[0].core
        line = write_fields({"if": ",".join(f"{slot}:{value}" for slot, value in form)} | core | details)
        claims = (len(core["writes"]), "same." in core["outputs"], core["saves"].count("<"))
        lines.append((claims, f"  case {line}"))
    # The checker takes the first of the cases that fit equally well, so the most harmless comes first.
    return [line for _, line in sorted(lines)]


def write_parameters(keyword: str, signature: Signature, measured: Iterable[Form]) -> str:
    forms = [dict(form) for form in measured]
    words = []
    for parameter in signature.parameters:
        if not parameter.positional and "*" not in words:
            words.append("*")
        seen = {form.get(parameter.names[0]) for form in forms} - {"none"}
        default = "" if parameter.default is None else f"={token(parameter.default)}"
        words.append("|".join(parameter.names) + "!" * (seen == {"tensor"}) + default)
    return " ".join([f"  {keyword}", *words])
