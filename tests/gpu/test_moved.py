"""Every CPU case on the GPU: PyTorch ends it as on the CPU, and the observer finds the same in it."""

import functools
import importlib.util
import re

import pytest
import test_verify_faults as faults
from verifying import program

from . import cases
from .batches import DIED, assert_no_warning, run_batch
from .rehearsal import DEVICE

PROGRAMS = {name: cases.text_of(name) for name in cases.ON_CPU} | {
    f"{name}.py": program(text) for name, text in faults.PROGRAMS.items()
}
BATCHES = 4
BATCH_OF = {name: number % BATCHES for number, name in enumerate(PROGRAMS)}

CONTROLS = {
    "stays.py": "torch.ones(2), torch.Tensor(2) + 1",
    "dies.py": "import os; os.abort()",
    "makes_a_tensor_in_backward.py": """
        y = torch.ones(2, requires_grad=True).sum()
        y.register_hook(lambda grad: grad + torch.zeros(2).sum())
        y.backward()
    """,
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, observer):
    """For a batch: its outcomes on the CPU, on the device, and on the device under `verify`."""

    @functools.cache
    def of(batch):
        folder = tmp_path_factory.mktemp("moved")
        written = {name: text for name, text in PROGRAMS.items() if BATCH_OF[name] == batch}
        moved = {name: text.replace('"cpu"', f'"{DEVICE}"') for name, text in written.items()}
        try:
            return (
                run_batch(folder / "cpu", written),
                run_batch(folder / "plain", moved, f"--device={DEVICE}", "--witness"),
                run_batch(folder / "observed", moved, f"--device={DEVICE}", verify_flags=["--no-static"]),
            )
        except (AssertionError, pytest.fail.Exception) as error:
            # Kept, so that each test of the batch does not run it again.
            return f"its batch failed, and the batch's first test has the output: {error}"

    return of


def kind_of(error):
    """The later words name devices and sizes."""
    return re.findall(r"\b[A-Za-z]+\b", error)[:8]


def in_batch(batch, parameter):
    """The tests of a batch go to one worker, which runs it once."""
    return pytest.param(parameter, marks=pytest.mark.xdist_group(f"moved{batch}"))


@pytest.mark.long
@pytest.mark.parametrize("name", [in_batch(batch, name) for name, batch in BATCH_OF.items()])
def test_a_program(outcomes, name):
    if "import numpy" in PROGRAMS[name] and importlib.util.find_spec("numpy") is None:
        pytest.skip("It needs numpy.")
    batch = outcomes(BATCH_OF[name])
    assert not isinstance(batch, str), batch
    on_cpu, plain, observed = (each[name] for each in batch)
    on_cpu.show("On the CPU")
    plain.show(f"Moved to {DEVICE}, where these made its tensors: {plain.devices}")
    observed.show("Moved, under verify")

    assert on_cpu.error != DIED
    assert not (on_cpu.error and ".ok." in name)
    assert kind_of(plain.error) == kind_of(on_cpu.error)
    assert kind_of(observed.error) == kind_of(on_cpu.error)
    assert set(plain.devices) == {DEVICE}
    assert (observed.gpu_allocations > 0) == (DEVICE == "cuda")
    if name in faults.CASES:
        faults.judge_case(name, observed.found)
    elif name not in cases.ON_CPU:
        faults.judge_program(name.removesuffix(".py"), observed.found)


@pytest.mark.long
@pytest.mark.parametrize("number", [in_batch(batch, batch) for batch in range(BATCHES)])
def test_the_observer_gives_no_warning_in_a_batch(outcomes, number):
    batch = outcomes(number)
    assert not isinstance(batch, str), batch
    _, _, observed = batch
    assert_no_warning(observed)


def test_a_tensor_that_stays_behind_is_noticed(tmp_path):
    """On the meta device, so that a rehearsal too shows that tensors are moved."""
    programs = {name: program(text) for name, text in CONTROLS.items()}
    stays, dies, backward = run_batch(tmp_path, programs, "--device=meta", "--witness").values()
    assert set(stays.devices) == {"meta", "cpu"}
    assert dies.error == DIED
    assert (backward.error, set(backward.devices)) == ("", {"meta"})
    assert "zeros" in backward.devices["meta"]
