"""torchvet against real training on generated programs. `python -m differential.training` shows the disagreements."""

import pytest
import torch
import torch.distributed as dist
from differential.training.generator import generate
from differential.training.judge import score

pytestmark = pytest.mark.slow

COUNT = 300
RULES = ["TV107", "TV501", "TV502", "TV503", "TV504", "TV505", "TV601", "TV602", "TV603", "TV604", "TV605", "TV606"]


@pytest.fixture(scope="module")
def result():
    torch.set_num_threads(1)
    yield score(generate(seed=0, count=COUNT))
    dist.destroy_process_group()


def test_about_half_of_the_programs_are_faulty(result):
    assert 0.35 <= result.faulty.total() / COUNT <= 0.65
    assert result.broken <= 0.02 * COUNT


def test_the_faults_of_every_rule_are_caught(result):
    assert sorted(result.caught) == RULES
    assert result.caught.total() >= 0.93 * result.faulty.total(), str(result)


def test_programs_that_train_well_are_left_alone(result):
    assert result.false_alarms == []


def test_a_fixed_program_trains_as_the_one_without_the_fault(result):
    assert set(result.fixed) >= {"TV501", "TV502", "TV503", "TV601", "TV602", "TV603", "TV605", "TV606"}
    assert result.bad_fixes == []
