import json
import subprocess
from pathlib import Path


def run_session(build, model, environment):
    script, plugin = Path(__file__).with_name("session.lua"), build.parent / "editors/nvim"
    command = [build / "conda/nvim/bin/nvim", "--clean", "--headless", "-n", "-l", script, model, plugin]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_finding_appears_and_its_quick_fix_removes_it(build, model, environment):
    seen = run_session(build, model, environment)
    assert (seen["code"], seen["row"]) == ("TV101", 14)
    assert "`ReLU` has saved it for backward, at line 13" in seen["hover"]
    assert seen["line"] == "        out = out + identity"
    assert "OK torchvet 0." in seen["health"]
    assert "ERROR" not in seen["health"]


def test_checkhealth_says_how_to_install_it(build, model, environment):
    health = run_session(build, model, environment | {"PATH": "/nowhere"})["health"]
    assert "`torchvet` was not found" in health
    assert "pip install" in health
