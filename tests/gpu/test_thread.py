"""On a GPU, backward runs on a thread of autograd's, whose stack has none of the program's lines.

`# pass:` marks a call of backward that the finding must name. In a rehearsal a stand-in device has such a thread.
"""

import sys

import pytest
from verifying import TESTS, confirmed, marked, program, related_rows

from . import libtorch
from .batches import assert_no_warning, run_batch
from .commands import run, verify
from .rehearsal import IS_REHEARSAL

DEVICE = "ipu:0" if IS_REHEARSAL else "cuda"
STAND_IN = TESTS.parent / "runtime-check/stand_in_device/device.cpp"
ELSEWHERE = "backward runs on another thread"

CPP = f"""
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

#include <iostream>
#include <thread>

int main(int, char** arguments) {{
  const std::string wanted = arguments[1];
  at::Tensor leaf = at::ones({{2}}, at::Device("{DEVICE}")).requires_grad_();
  at::Tensor result = leaf.exp();
  at::Tensor loss = result.sum();
  loss.register_hook([caller = std::this_thread::get_id()](const at::Tensor&) {{
    if (std::this_thread::get_id() != caller) std::cout << "{ELSEWHERE}" << std::endl;
  }});
  while (wanted == "endless") {{
    loss.backward({{}}, true);
    std::cout << "step" << std::endl;
  }}
  if (wanted == "overwritten") result.add_(1);  // overwritten: TV101
  loss.backward();  // pass: first
  if (wanted == "reused") loss.backward();  // reused: TV106
}}
"""

PRELUDE = """
import threading
for library in {libraries}:
    torch.ops.load_library(library)
leaf = torch.ones(2, device="{device}", requires_grad=True)
threads = []
probe = leaf.sum()
probe.register_hook(lambda _: threads.append(threading.get_ident()))
probe.backward()
assert threads != [threading.get_ident()], "backward ran on the thread that asked for it"
"""

PROGRAMS = {
    "overwritten": """
        y = leaf.exp()
        y.add_(1)  # expect: TV101
        y.sum().backward()  # pass: 1
    """,
    "reused": """
        loss = leaf.exp().sum()
        loss.backward()  # pass: 1
        loss.backward()  # expect: TV106
    """,
    "asked_for_by_another_thread": """
        from concurrent.futures import ThreadPoolExecutor
        def train():
            y = leaf.exp()
            y.add_(1)  # expect: TV101
            torch.autograd.grad(y.sum(), leaf)  # pass: 1
        with ThreadPoolExecutor() as pool:
            pool.submit(train).result()
    """,
    "written_by_a_hook": """
        y = leaf.exp()
        z = y * 2
        def clear(grad):
            y.detach().zero_()  # expect: TV101
        z.register_hook(clear)
        z.sum().backward()  # pass: 1
    """,
    "in_a_function": """
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x + 1)
                ctx.kept = x * 2  # expect: TV301
                return x * 3
            @staticmethod
            def backward(ctx, grad):
                ctx.saved_tensors[0].mul_(2)  # expect: TV303
                return grad.mul_(3)  # expect: TV305
        (Scale.apply(leaf) * 2).sum().backward()
    """,
    "in_a_nested_pass": """
        class Nested(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x + 1)
            @staticmethod
            def backward(ctx, grad):
                with torch.enable_grad():
                    y = leaf.exp()
                    y.add_(1)  # expect: TV101
                    y.sum().backward()
                return grad
        Nested.apply(leaf).sum().backward()  # pass: 1
    """,
    "with_a_graph_of_the_gradient": """
        scale = torch.ones_like(leaf)
        (slope,) = torch.autograd.grad(leaf.exp(), leaf, scale, create_graph=True)
        scale.add_(1)  # expect: TV101
        slope.sum().backward()  # pass: 1
    """,
    "correct": """
        for _ in range(3):
            (leaf.exp() * leaf).sum().backward()
            with torch.no_grad():
                leaf.sub_(leaf.grad, alpha=0.1)
    """,
}


def rows_of(text, word):
    return {row for row, _ in marked(text, word)}


@pytest.fixture(scope="module")
def libraries(once):
    """What a program has to load to have the device."""

    def build(folder):
        assert run(folder, *libtorch.command(STAND_IN, "libdevice.so", "-shared", "-fPIC")).returncode == 0

    return [str(once("stand-in device", build) / "libdevice.so")] if IS_REHEARSAL else []


@pytest.fixture(scope="module")
def cpp_folder(tmp_path_factory, libraries):
    folder = tmp_path_factory.mktemp("thread")
    (folder / "train.cpp").write_text(CPP)
    cuda = libtorch.cuda_libraries() if (libtorch.LIBRARIES / "libtorch_cuda.so").exists() else ["-Wl,--no-as-needed"]
    assert run(folder, *libtorch.command(folder / "train.cpp", "train", "-g1", *cuda, *libraries)).returncode == 0
    return folder


@pytest.mark.xdist_group("thread_in_cpp")
@pytest.mark.parametrize("wanted", ["overwritten", "reused", "correct", "endless"])
def test_in_cpp(cpp_folder, observer, wanted):
    result = verify(cpp_folder, "--steps=3", "--", "./train", wanted)
    assert ELSEWHERE in result.stdout
    assert confirmed(result.found) == marked(CPP, wanted)
    assert result.returncode == (1 if marked(CPP, wanted) else 0)
    for finding in result.found:
        assert rows_of(CPP, "pass") <= related_rows(finding)
    if wanted == "endless":
        assert result.stdout.count("step") == 3


@pytest.fixture(scope="module")
def programs(libraries):
    prelude = program(PRELUDE.format(libraries=libraries, device=DEVICE))
    return {f"{name}.py": prelude + program(text) for name, text in PROGRAMS.items()}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, programs, observer):
    return run_batch(tmp_path_factory.mktemp("thread"), programs, verify_flags=["--no-static"])


@pytest.mark.xdist_group("thread_in_python")
@pytest.mark.parametrize("name", PROGRAMS)
def test_in_python(programs, outcomes, name):
    text, outcome = programs[f"{name}.py"], outcomes[f"{name}.py"]
    outcome.show("Under verify")
    raises = any(code in ("TV101", "TV106") for _, code in marked(text))
    assert outcome.error.partition(":")[0] == ("RuntimeError" if raises else "")
    assert confirmed(outcome.found) == marked(text)
    for row in rows_of(text, "pass"):
        assert row in related_rows(outcome.found[0])


@pytest.mark.xdist_group("thread_in_python")
def test_the_observer_gives_no_warning_in_python(outcomes):
    assert_no_warning(outcomes)


def test_steps_ends_python(tmp_path, libraries, observer):
    endless = "while True:\n    leaf.exp().sum().backward()\n    print('step')\n"
    (tmp_path / "train.py").write_text(program(PRELUDE.format(libraries=libraries, device=DEVICE) + endless))
    result = verify(tmp_path, "--no-static", "--steps=3", "--", sys.executable, "train.py")
    # The prelude has the first pass.
    assert (result.returncode, result.stdout, result.found) == (0, "step\nstep\n", [])
