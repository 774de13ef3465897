"""Lets PyTorch judge torchvet's fixes. Run from tests/ as `python -m differential.fixes`."""

import argparse
import contextlib
import os
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import torch

from .aliases import generate_faulty
from .judge import check_folder, copying_saved_tensors, fraction, label_of_error

# To spare a caller's tensor or a parameter is the point of their fixes, so those do change values.
CHANGING_RULES = "TV105,TV201"
# A program may have several faults, and `check` may miss one. Read these to be sure that the fix did not cause it.
MISSED = "has no faulty write left"


def tensors_in(value, path):
    """Every tensor that can be reached from a value, by the way to it."""
    if isinstance(value, torch.Tensor):
        return {path: value}
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    elif isinstance(value, torch.nn.Module) or type(value).__module__ == "program":
        value = {} if isinstance(value, type) else vars(value)
    parts = value.items() if isinstance(value, dict) else ()
    return {way: tensor for key, part in parts for way, tensor in tensors_in(part, f"{path}.{key}").items()}


def run(source, *contexts):
    """The tensors that a program leaves behind, or its error."""
    torch.default_generator.manual_seed(0)
    names = {"__name__": "program"}
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        warnings.simplefilter("ignore")
        for context in contexts:
            stack.enter_context(context)
        try:
            exec(source, names)
        except Exception as error:
            return error
    return tensors_in({name: value for name, value in names.items() if not name.startswith("__")}, "")


def without_backward():
    return mock.patch.object(torch.Tensor, "backward")


def losses_of(tensors):
    return {way: tensor for way, tensor in tensors.items() if way.startswith(".loss")}


def gradients_of(tensors):
    # Even to ask an outdated view whether it is a leaf raises.
    return {way: t.grad for way, t in tensors.items() if t.requires_grad and t._base is None and t.is_leaf}


@torch.no_grad()
def difference(actual, expected):
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
    except (AssertionError, TypeError) as error:
        return str(error)
    return None


def undoing_noticed_writes():
    """Backward gets a saved tensor's old values only if its version has changed."""

    def unpack(packed):
        tensor, version, copy = packed
        return tensor if tensor._version == version else copy

    return torch.autograd.graph.saved_tensors_hooks(lambda t: (t.detach(), t._version, t.detach().clone()), unpack)


@dataclass(frozen=True)
class Trial:
    verdict: str
    before: str
    after: str
    is_clean: bool
    spares_caller: bool = False

    @property
    def is_fixed(self):
        return self.is_clean and self.after != self.before

    def keeps_a_silent_fault(self):
        """Whether its gradients are those of the original with just the writes mended that PyTorch notices.

        Where they are wrong, the original then had a silent fault too, which `check` missed and no fix caused.
        """
        return not difference(gradients_of(run(self.after)), gradients_of(run(self.before, undoing_noticed_writes())))

    def harms(self):
        """For each comparison that can be made, what went wrong in it, or None."""
        if self.after == self.before:
            return {}
        found = {}
        values = run(self.before, torch.no_grad(), without_backward())
        if not isinstance(values, Exception):
            # What still has a finding may not run with grad mode on.
            fixed = run(self.after, torch.enable_grad() if self.is_clean else torch.no_grad(), without_backward())
            if isinstance(fixed, Exception):
                found["values"] = repr(fixed)
            elif self.spares_caller:
                found["losses, where the title says that the caller is spared"] = difference(
                    losses_of(fixed), losses_of(values)
                )
            else:
                # Some ops take another algorithm with grad mode on, and round differently.
                rerun = partial(run, self.after, torch.no_grad(), without_backward())
                found["values"] = difference(fixed, values) and difference(rerun(), values)
        if "option()" in self.before and not self.spares_caller:
            with mock.patch.dict(os.environ, TORCHVET_TEST_OPTION="on"):
                before, after = (
                    run(source, torch.no_grad(), without_backward()) for source in (self.before, self.after)
                )
            if not isinstance(before, Exception):
                found["values with the other option"] = (
                    repr(after) if isinstance(after, Exception) else difference(after, before)
                )
        if not self.is_clean:
            return found
        trained = run(self.after)
        failure = repr(trained) if isinstance(trained, Exception) else None
        is_miss = failure is not None and label_of_error(trained) is not None
        found |= {MISSED: failure if is_miss else None, "runs": None if is_miss else failure}
        copied = run(self.before, copying_saved_tensors())
        if self.verdict != "TV101" or failure or isinstance(copied, Exception):
            return found
        found["gradients"] = difference(gradients_of(trained), gradients_of(copied))
        # It misses a write to a part that begins at another address than what was saved, and is then wrong itself.
        allowed = run(self.before, torch.autograd.graph.allow_mutation_on_saved_tensors())
        if not isinstance(allowed, Exception) and not difference(gradients_of(allowed), gradients_of(copied)):
            found["gradients under allow_mutation"] = difference(gradients_of(trained), gradients_of(allowed))
        return found


def files_of(findings):
    assert findings is not None, "torchvet crashed"
    return {Path(finding["filename"]).name for finding in findings}


def try_fixes(samples):
    """Takes (source, label) pairs."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"program_{number}.py") for number in range(len(samples))]
        for path, (source, _) in zip(paths, samples, strict=True):
            path.write_text(source)
        offered = check_folder(folder, "--ignore", CHANGING_RULES)
        sparing = files_of([f for f in offered if f["fix"] and "the caller's tensor" in f["fix"]["message"]])
        faulty = files_of(check_folder(folder, "--fix", "--unsafe-fixes", "--ignore", CHANGING_RULES))
        return [
            Trial(verdict, source, path.read_text(), path.name not in faulty, path.name in sparing)
            for path, (source, verdict) in zip(paths, samples, strict=True)
        ]


@dataclass(frozen=True)
class FixScore:
    trials: list
    compared: Counter
    harmed: list

    @property
    def fixed(self):
        return sum(trial.is_fixed for trial in self.trials)

    def __str__(self):
        lines = [f"fixed {fraction(self.fixed, len(self.trials))}"]
        for code in sorted({trial.verdict for trial in self.trials}):
            own = [trial for trial in self.trials if trial.verdict == code]
            lines.append(f"  {code} {fraction(sum(trial.is_fixed for trial in own), len(own))}")
        failed = Counter(kind for _, kind, _ in self.harmed)
        return "\n".join(lines + [f"{kind}: {failed[kind]} of {count} failed" for kind, count in self.compared.items()])


def score_fixes(samples):
    trials = try_fixes([(program.source, verdict) for program, verdict in samples])
    outcomes = [(trial, kind, harm) for trial in trials for kind, harm in trial.harms().items()]
    return FixScore(trials, Counter(kind for _, kind, _ in outcomes), [outcome for outcome in outcomes if outcome[2]])


def main():
    parser = argparse.ArgumentParser(prog="differential.fixes", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=3000, help="how many faulty programs to fix")
    parser.add_argument("--show", type=int, default=5, metavar="K", help="how many harmed programs to print")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    result = score_fixes(generate_faulty(arguments.seed, arguments.count))
    print(result)
    for trial, kind, harm in result.harmed[: arguments.show]:
        print(f"\n# {trial.verdict}, {kind}: {harm}\n{trial.before}\n# fixed:\n{trial.after}", end="")


if __name__ == "__main__":
    main()
