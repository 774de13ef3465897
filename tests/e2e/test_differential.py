"""torchvet against real PyTorch on generated programs. `python -m differential` shows the disagreements."""

import pytest
import torch
from differential.aliases import generate_faulty
from differential.fixes import MISSED, Trial, score_fixes
from differential.generator import generate
from differential.judge import score

pytestmark = pytest.mark.slow

# So few programs vary more than the 5,000 of docs/accuracy.md, and the limits below allow for that.
COUNT = 1000


@pytest.fixture(scope="module")
def result():
    torch.set_num_threads(1)
    return score(generate(seed=0, count=COUNT))


def test_about_half_of_the_programs_are_faulty(result):
    assert 0.35 <= result.faulty / COUNT <= 0.65


def test_faults_are_caught(result):
    assert result.caught >= 0.97 * result.faulty, str(result)


def test_safe_programs_are_left_alone(result):
    assert result.false_alarms <= 0.01 * result.safe, str(result)


@pytest.fixture(scope="module")
def fixes():
    torch.set_num_threads(1)
    return score_fixes(generate_faulty(seed=0, count=300))


def is_missed_fault(trial, kind):
    return kind == MISSED or (kind.startswith("gradients") and trial.keeps_a_silent_fault())


def test_most_faulty_programs_are_fixed(fixes):
    # The aim is 80% of 3,000. In a sample of 300, the share has a standard error of over two points.
    assert fixes.fixed >= 0.78 * len(fixes.trials), str(fixes)


def test_a_fixed_program_runs_and_keeps_its_values_and_gradients(fixes):
    assert min(fixes.compared[kind] for kind in ("runs", "values", "gradients under allow_mutation")) > 150
    assert not [
        f"{kind}: {harm}\n{trial.before}\n{trial.after}"
        for trial, kind, harm in fixes.harmed
        if not is_missed_fault(trial, kind)
    ]


def test_few_fixed_programs_have_another_fault_that_was_missed(fixes):
    assert sum(is_missed_fault(trial, kind) for trial, kind, _ in fixes.harmed) <= 0.02 * fixes.fixed, str(fixes)


def test_a_fix_that_only_hides_the_write_from_pytorch_is_a_harm():
    before = "import torch\nw = torch.ones(2, requires_grad=True)\ny = w.exp()\ny.add_(1)\ny.sum().backward()"
    trial = Trial("TV101", before, before.replace("y.add_", "y.data.add_"), is_clean=True)
    assert trial.harms()["gradients"]
    assert not is_missed_fault(trial, "gradients")
