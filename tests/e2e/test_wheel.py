import re
import subprocess
import sys


def test_an_installed_wheel_finds_the_bugs_in_the_examples(request, tmp_path):
    root = request.config.rootpath
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    # Unoptimised, since only the packaging is under test.
    settings = [
        "--config-settings=cmake.build-type=None",
        f"--config-settings=cmake.define.TORCHVET_ARCHIVES={root}/build/archives",
    ]
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", *settings, root], check=True)

    installed = tmp_path / "env/bin/torchvet"
    result = subprocess.run(
        [installed, "check", root / "examples"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert sorted(re.findall(r"^\w+\[(TV\d+)\]", result.stdout, re.MULTILINE)) == [
        "TV101",
        "TV101",
        "TV201",
        "TV301",
        "TV303",
    ]
    command = [installed, "verify", "--no-static", "--", sys.executable, root / "examples/residual_block.py"]
    assert "2 confirmed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    needed = re.findall(r"^\s*(lib[\w+]+)\.so", subprocess.check_output(["ldd", installed], text=True), re.MULTILINE)
    assert set(needed) <= {"libc", "libm", "libgcc_s", "libstdc++", "libpthread"}
