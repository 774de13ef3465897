"""Finds what the machine has, and what it lacks."""

import dataclasses
import importlib.metadata
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
OLDEST_TORCH = (2, 11)
# A process needs about half of this for CUDA's context and libraries, before it has any tensor.
GPU_BYTES_FOR_A_JOB = 3 * 2**29


@dataclasses.dataclass
class Machine:
    facts: dict[str, str] = dataclasses.field(default_factory=dict)
    missing: list[str] = dataclasses.field(default_factory=list)
    torchvet: Path | None = None
    room_for_jobs: int = len(os.sched_getaffinity(0))
    torch_has_bytecode: bool = True


class Unavailable(Exception):
    pass


def output_of(*command, **variables):
    try:
        result = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(error) from error
    if result.returncode != 0 or not result.stdout.strip():
        raise Unavailable((result.stderr.strip() or f"it exited with {result.returncode}").splitlines()[-1])
    return result.stdout.strip()


def first_line_of(*command):
    try:
        return output_of(*command).splitlines()[0]
    except Unavailable:
        return "not known"


def find_torchvet(machine):
    built = max(ROOT.glob("build/*/bin/torchvet"), key=lambda path: path.stat().st_mtime, default=None)
    name = os.environ.get("TORCHVET") or built
    if name is None:
        return machine.missing.append("torchvet is not built. Run scripts/torchvet, or name an executable in TORCHVET.")
    machine.torchvet = Path(shutil.which(name) or name).absolute()
    try:
        machine.facts["torchvet"] = f"{output_of(machine.torchvet, '--version').splitlines()[0]}, at {machine.torchvet}"
    except Unavailable as error:
        machine.missing.append(f"`{name}` does not run here: {error}. Name another executable in TORCHVET.")
    machine.facts["commit of the tests"] = first_line_of("git", "-C", ROOT, "describe", "--always", "--dirty")


def find_tools(machine):
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    try:
        machine.facts["compiler"] = output_of(*compiler, "--version").splitlines()[0]
    except Unavailable as error:
        machine.missing.append(f"There is no C++ compiler: {error}. Install g++, or name one in CXX.")
    for tool in ("addr2line", "nm", "ldd", "python3"):
        if shutil.which(tool) is None:
            machine.missing.append(f"`{tool}` is not on PATH, and the C++ tests need it.")


def find_packages(machine):
    machine.facts["Python"] = f"{platform.python_version()}, at {sys.executable}"
    for name in ("pytest", "pytest-xdist", "triton", "numpy"):
        try:
            machine.facts[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            machine.facts[name] = "none"
            if name.startswith("pytest"):
                machine.missing.append(f"{name} is not installed for {sys.executable}.")


def find_torch(machine, is_rehearsal):
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if is_rehearsal else {}
    try:
        said = json.loads(output_of(sys.executable, "-m", f"{__package__}.probe", **hidden).splitlines()[-1])
    except Unavailable as error:
        advice = "Name a Python that has torch in TORCHVET_TEST_PYTHON."
        return machine.missing.append(f"torch does not work in {sys.executable}: {error}. {advice}")
    machine.torch_has_bytecode = said["has_bytecode"]
    machine.facts |= {"GPU": said.get("gpu", "none"), "torch": said["torch"], "CUDA of torch": said["cuda"] or "none"}
    if tuple(map(int, re.findall(r"\d+", said["torch"])[:2])) < OLDEST_TORCH:
        machine.missing.append(f"torch {said['torch']} is too old. This needs 2.11 or later.")
    if "gpu" in said:
        machine.room_for_jobs = max(1, min(machine.room_for_jobs, said["free_bytes"] // GPU_BYTES_FOR_A_JOB))
    elif not is_rehearsal:
        machine.missing.append(f'There is no GPU that torch can use: "{said["why_no_gpu"]}". --rehearse needs none.')


def inspect(is_rehearsal):
    machine = Machine()
    find_torch(machine, is_rehearsal)
    machine.facts["driver"] = first_line_of("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    find_packages(machine)
    find_tools(machine)
    find_torchvet(machine)
    machine.facts["system"] = f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores"
    return machine
