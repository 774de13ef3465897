import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("TORCHVET", str(ROOT / "build/dev/bin/torchvet"))
os.environ.setdefault("TORCHVET_CACHE_DIR", str(ROOT / "build/cache"))


@pytest.fixture(scope="session")
def torchvet():
    def run(*args, stdin=None, cwd=None, env=None):
        inherited = {
            k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR", "FORCE_COLOR")
        }
        command = [os.environ["TORCHVET"], *map(str, args)]
        return subprocess.run(
            command,
            input=stdin or "",
            cwd=cwd,
            env=inherited | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run


@pytest.fixture(scope="session")
def findings(torchvet):
    def check(*args, **options):
        result = torchvet("check", "--output-format", "json", *args, **options)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    return check


@pytest.fixture
def project(tmp_path):
    """Writes files, given as text or bytes by relative path, and returns their folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write
