"""Real training under `torchvet verify` gives the same results, and nothing is confirmed in it."""

import os
import subprocess

import pytest
from verifying import PYTHON, TESTS, confirmed, marked, program, verify

pytestmark = pytest.mark.slow

TRAINING = program("""
    import os, sys, models
    for name in ("resnet18", "transformer", "lstm", "gru"):
        for backend in (None, os.environ.get("TORCHVET_TEST_BACKEND", "aot_eager")):
            torch.manual_seed(0)
            model, loss_of = models.MAKERS[name]()
            step = models.stepper(model, loss_of, backend and torch.compile(model, backend=backend))
            print(name, backend, [step() for _ in range(3)])
    torch.manual_seed(0)
    step = models.stepper(*models.tiny())
    with torch.profiler.profile() as profile:
        step()
    print(sorted((event.key, event.count) for event in profile.key_averages()))
    print(dict(torch._dynamo.utils.counters["stats"]), sys.stdin.read())
""")

RANKS = program("""
    import torch.distributed as dist
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(4):
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
    y = torch.ones(2, requires_grad=True).exp()
    dist.all_reduce(y.detach())  # expect: TV202
    y.sum().backward()
    y = torch.ones(2, requires_grad=True).exp()
    if dist.get_rank() == 1:
        y.data.zero_()  # expect: TV202
    y.sum().backward()
    dist.destroy_process_group()
""")

CHILDREN = program("""
    import subprocess, sys
    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 4
        def __getitem__(self, index):
            y = torch.ones(2, requires_grad=True).exp()
            y.data.zero_()  # expect: TV202
            y.sum().backward()
            return index
    if len(sys.argv) > 1:
        torch.ones(2, requires_grad=True).add_(1)  # expect: TV102
    elif __name__ == "__main__":
        print(len(list(torch.utils.data.DataLoader(Rows(), num_workers=2))))
        subprocess.run([sys.executable, __file__, "child"])
""")


def test_training_is_unchanged_and_clean(project):
    folder = project({"train.py": TRAINING})
    environment = os.environ | {"PYTHONPATH": str(TESTS / "tools")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PYTHON, "train.py"], cwd=folder, env=environment, **pipes) as plain:
        result = verify(folder, "--", PYTHON, "train.py", stdin="typed")
        expected = plain.communicate("typed")[0]
    assert (result.returncode, confirmed(result.found)) == (0, set()), result.stderr
    assert result.stdout == expected
    assert expected.endswith("typed\n")


def test_ranks_are_observed_and_a_shared_fault_is_reported_once(project):
    folder = project({"train.py": RANKS})
    launcher = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    result = verify(folder, "--no-static", "--", *launcher, "train.py")
    assert "The program succeeded" in result.stderr
    assert (confirmed(result.found), len(result.found)) == (marked(RANKS), 2)


def test_workers_and_subprocesses_are_observed(project):
    result = verify(project({"train.py": CHILDREN}), "--no-static", "--", PYTHON, "train.py")
    assert (result.stdout, confirmed(result.found), len(result.found)) == ("4\n", marked(CHILDREN), 2)
