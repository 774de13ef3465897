"""torchvet against real PyTorch on generated programs. `python -m differential` shows the disagreements."""

import pytest
import torch
from differential.aliases import generate_faulty
from differential.fixes import MISSED, score_fixes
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


def test_most_faulty_programs_are_fixed(fixes):
    assert fixes.fixed >= 0.8 * len(fixes.trials), str(fixes)


def test_a_fixed_program_runs_and_keeps_its_values_and_gradients(fixes):
    assert min(fixes.compared[kind] for kind in ("runs", "values", "gradients under allow_mutation")) > 150
    assert not [
        f"{kind}: {harm}\n{trial.before}\n{trial.after}" for trial, kind, harm in fixes.harmed if kind != MISSED
    ]


def test_few_fixed_programs_have_another_fault_that_was_missed(fixes):
    assert sum(kind == MISSED for _, kind, _ in fixes.harmed) <= 0.02 * fixes.fixed, str(fixes)
