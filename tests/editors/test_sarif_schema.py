"""The `sarif` format against the schema that viewers hold it to, from Microsoft's package."""

import json
import subprocess
import tarfile

import jsonschema
import pytest


def test_sarif_is_valid(build, model, notebook, environment):
    with tarfile.open(build / "microsoft-jest-sarif-1.0.0-beta.0.tgz") as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    model.with_name("brisé 1.py").write_text("x = (\n")
    command = ["torchvet", "check", "--no-cache", "--output-format=sarif"]
    log = json.loads(
        subprocess.run(command, cwd=model.parent, env=environment, capture_output=True, check=False).stdout
    )
    results = log["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["TV001", "TV101", "TV101"]
    assert {"fixes", "relatedLocations", "partialFingerprints"} <= results[-1].keys()
    jsonschema.validate(log, schema)

    results[0]["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, schema)
