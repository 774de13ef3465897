"""C++ programs under `torchvet verify`, and the observer's CUDA path."""

import subprocess
from pathlib import Path

import pytest
import torch
from torchvet_agent import build
from verifying import TESTS, confirmed, marked, related_rows, verify

TORCH = Path(torch.__file__).parent
CUDA_FLAGS = build.cuda_flags(TORCH / "lib/libtorch_cpu.so")

PROGRAM = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

int main(int count, char**) {
  at::Tensor leaf = at::ones({2}).requires_grad_();
  while (count == 3) leaf.exp().sum().backward();
  if (count == 2) leaf.add_(1);  // refused: TV102
  at::Tensor result = leaf.exp();  // saves: result
  result.add_(1);  // expect: TV101
  result.sum().backward();
}
"""


def compile_program(source, output, *flags):
    includes = [f"-I{TORCH}/include", f"-I{TORCH}/include/torch/csrc/api/include"]
    libraries = [f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run(["c++", "-std=c++20", "-O1", "-g", *includes, source, *libraries, *flags, "-o", output], check=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "train.cpp").write_text(PROGRAM)
    compile_program(folder / "train.cpp", folder / "train")
    return folder


def test_an_overwrite_is_confirmed_at_its_line(folder):
    result = verify(folder, "--", "./train")
    [finding] = result.found
    assert (result.returncode, finding["filename"]) == (1, str(folder / "train.cpp"))
    assert confirmed([finding]) == marked(PROGRAM)
    assert {row for row, _ in marked(PROGRAM, "saves")} <= related_rows(finding)


def test_an_exception_that_nothing_catches_is_explained(folder):
    assert confirmed(verify(folder, "--", "./train", "refused").found) == marked(PROGRAM, "refused")


def test_steps_ends_it(folder):
    result = verify(folder, "--steps", "2", "--", "./train", "for", "ever")
    assert (result.returncode, result.found) == (0, [])


def test_without_debug_information_the_program_is_named(folder):
    subprocess.run(["strip", "-o", "stripped", "train"], cwd=folder, check=True)
    [finding] = verify(folder, "--", "./stripped").found
    assert (finding["filename"], finding["code"]) == (str(folder / "stripped"), "TV101")
    assert "`-g`" in finding["message"]


@pytest.mark.skipif(not CUDA_FLAGS, reason="needs a CUDA build of torch, and the toolkit's headers")
def test_the_cuda_path_stands_in_front_of_libtorchs_graphs():
    def symbols(library):
        return set(subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split())

    ours = {name for name in symbols(build.observer_for(TORCH / "lib/libtorch_cpu.so")) if "CUDAGraph" in name}
    assert len(ours) == 3
    assert ours <= symbols(TORCH / "lib/libtorch_cuda.so")
    assert all(f'"{name}"' in (build.SOURCES / "cuda_path.cpp").read_text() for name in ours)


@pytest.mark.gpu
@pytest.mark.parametrize("path", sorted(TESTS.glob("cases/*.cpp")), ids=lambda path: path.name)
def test_a_case_is_confirmed_on_a_gpu(tmp_path, path):
    compile_program(path, tmp_path / "case", *CUDA_FLAGS, "-Wl,--no-as-needed", "-ltorch_cuda", "-lc10_cuda")
    result = verify(tmp_path, "--", "./case")
    expected = marked(path.read_text())
    assert confirmed(result.found) <= expected
    assert result.returncode == (1 if expected else 0), result.stderr
