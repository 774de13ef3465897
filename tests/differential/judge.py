"""Gets the two opinions on a program: PyTorch's and torchvet's."""

import json
import os
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch

SAFE = "safe"
CRASH = [("a crash", 0)]
MESSAGES = {
    "TV101": ["modified by an inplace operation"],
    "TV102": ["leaf Variable that requires grad"],
    "TV103": ["is a view and is being modified", "is a view and its base", "view was created in no_grad mode"],
    "TV104": ["to a single memory location"],
}


def label_of_error(error):
    return next((code for code, phrases in MESSAGES.items() if any(text in str(error) for text in phrases)), None)


def label(source):
    """The rule whose error the program raises, SAFE if it runs, or None if it fails for another reason."""
    torch.default_generator.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            exec(source, {"__name__": "program"})
        except Exception as error:
            return label_of_error(error)
    return SAFE


def copying_saved_tensors():
    """Within it, backward gets each tensor as it was when it was saved."""
    return torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach().clone(), lambda copy: copy)


def check_folder(folder, *flags):
    """The findings, or None if a signal killed torchvet."""
    command = [os.environ.get("TORCHVET", "torchvet"), "check", "--isolated", "--output-format", "json", folder]
    result = subprocess.run([*command, *flags], capture_output=True, text=True, timeout=300, check=False)
    if result.returncode < 0:
        return None
    if result.returncode not in (0, 1):
        raise RuntimeError(f"torchvet exited with {result.returncode}: {result.stderr}")
    return json.loads(result.stdout)


def reports(sources):
    """For each source, the (code, row) of each finding that predicts an error."""
    with tempfile.TemporaryDirectory() as folder:
        for number, source in enumerate(sources):
            Path(folder, f"program_{number}.py").write_text(source)
        findings = check_folder(folder)
    if findings is None:
        half = len(sources) // 2
        return reports(sources[:half]) + reports(sources[half:]) if half else [CRASH]
    found = [[] for _ in sources]
    for finding in findings:
        if finding["code"] in MESSAGES:
            number = int(Path(finding["filename"]).stem.removeprefix("program_"))
            found[number].append((finding["code"], finding["location"]["row"]))
    return found


def agrees(verdict, report):
    return report != CRASH and bool(report) == (verdict != SAFE)


@dataclass(frozen=True)
class Score:
    faulty: int
    safe: int
    disagreements: list

    @property
    def false_alarms(self):
        return sum(verdict == SAFE for _, verdict in self.disagreements)

    @property
    def caught(self):
        return self.faulty - (len(self.disagreements) - self.false_alarms)

    def __str__(self):
        return f"caught {fraction(self.caught, self.faulty)}, false alarms {fraction(self.false_alarms, self.safe)}"


def fraction(part, whole):
    return f"{part}/{whole} ({part / max(whole, 1):.1%})"


def score(samples):
    found = reports([program.source for program, _ in samples])
    safe = sum(verdict == SAFE for _, verdict in samples)
    disagreements = [sample for sample, report in zip(samples, found, strict=True) if not agrees(sample[1], report)]
    return Score(len(samples) - safe, safe, disagreements)
