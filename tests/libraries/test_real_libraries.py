"""Runs the pairs that need other libraries than torch. `scripts/test-libraries` installs those."""

import sys

import pytest
from differential.judge import check_folder
from library_pairs import OPTIONAL, PROGRAMS, run, write

NEED_MORE = [program for program in PROGRAMS if program.library in OPTIONAL]


@pytest.mark.parametrize("program", NEED_MORE, ids=lambda program: program.name)
def test_the_library_does_what_is_marked(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Triton and Numba then run their kernels on the CPU.
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    assert run(program, tmp_path) == program.outcome


@pytest.mark.parametrize("program", NEED_MORE, ids=lambda program: program.name)
def test_torchvet_finds_the_same_where_the_library_is_installed(program, tmp_path, monkeypatch, request):
    if program.name == "transformers_from_pretrained_builds_the_class_faulty":
        request.applymarker(pytest.mark.xfail(strict=True, reason="the real from_pretrained is read, and is too long"))
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    write(program, tmp_path)
    found = [(finding["location"]["row"], finding["code"]) for finding in check_folder(tmp_path)]
    assert sorted(found) == program.findings
