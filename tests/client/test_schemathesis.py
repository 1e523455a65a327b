"""schemathesis on our own OpenAPI document and our own server. DIPTYCH_TEST_EXAMPLES asks for a longer run."""

import os
import subprocess
import sys

import requests
import tomlkit

import diptych as client
from tests.support.api import PROMPTS, pictures
from tests.support.studies import Visitor


def test_no_request_that_the_document_suggests_gets_a_5xx(server, tmp_path):
    site = client.connect(server.url, server.token)
    study = site.create_study("fuzzed", PROMPTS, simulated=True)
    for method in ("alpha", "beta"):
        study.add_images(method, pictures(method))
    study.open()
    Visitor(requests.Session(), "fuzzed", server.url).join().finish()
    # Random names would get no further than 404. Deleting the study, or drawing with a model, would end the run.
    real = {"path.slug": "fuzzed", "path.pool_id": site.pools()[-1]["id"], "path.rater": study.raters()["rater"][0]}
    spared = [
        {"include-operation-id": name, "parameters": {"path.slug": "absent"}}
        for name in ("delete_study", "generate", "score")
    ]
    config = {"parameters": real | {"query.method": "alpha"}, "operations": spared}
    (tmp_path / "schemathesis.toml").write_text(tomlkit.dumps(config))
    examples = os.environ.get("DIPTYCH_TEST_EXAMPLES")
    options = [
        *("--checks", "not_a_server_error,response_schema_conformance", "--seed", "1", "--workers", "1"),
        *("--phases", "coverage,fuzzing" if examples else "fuzzing", "--max-examples", examples or "5"),
        *("--header", f"Authorization: Bearer {server.token}", "--suppress-health-check", "all", "--no-color"),
        *("--request-timeout", "120", "--generation-database", "none", "--continue-on-failure"),
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0, server.log.read_text()[-8000:]
    assert "generated" in done.stdout and study.status()["votes"] in (0, 4)  # It may have excluded the rater.
