"""Schemathesis sends generated requests, right and wrong, to every operation of the OpenAPI file."""

import copy
import json
import os
import re
import subprocess

import pytest

from support.api_world import BASELINE, CANDIDATE, PROJECT, populate
from support.history import trace
from support.openapi import OPERATIONS, SPEC, operation_for, resolve
from support.server import serving
from support.tools import SCHEMATHESIS

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)

# A generated wait would take up the whole run.
CONFIG = """
[parameters]
"query.wait_timeout" = "200ms"
"""


def with_real_values(values, bodies):
    """Random ones would seldom get past a look-up or a parser. The requests that break the schema still have them."""
    spec = copy.deepcopy(SPEC)
    for methods in spec["paths"].values():
        for operation in methods.values():
            operation["parameters"] = [copy.deepcopy(resolve(each)) for each in operation.get("parameters", [])]
            for parameter in operation["parameters"]:
                if known := values[parameter["in"]].get(parameter["name"]):
                    is_number = parameter["schema"].get("type") == "integer"
                    parameter["schema"] = {"enum": [int(known) if is_number else known]}
                    parameter["example"] = parameter["schema"]["enum"][0]
                    parameter["required"] = parameter["name"] != "project"
            if known := bodies.get(operation["operationId"]):
                (content,) = operation["requestBody"]["content"].values()
                content["schema"] = {"anyOf": [{"const": known}, content["schema"]]}
                content["example"] = known
    return spec


def never_served(log):
    served = re.findall(r" (GET|POST) (/\S*) [23]\d\d ", log)
    return {each for each in OPERATIONS if each.scopes} - {operation_for(*request) for request in served}


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_no_request_fails_the_server(pipeline, db, tmp_path):
    if not SCHEMATHESIS.exists():
        pytest.skip("Schemathesis is absent; see tests/tools.sh")
    archive = tmp_path / "archive"
    archive.mkdir()
    pipeline.worker()
    with serving(db, "--archive", archive, pipeline=pipeline) as server:
        values = {
            "path": populate(server, tmp_path, archive),
            "query": {"project": PROJECT, "baseline": BASELINE, "candidate": CANDIDATE, "kernel_build_id": "ab" * 20},
            "header": {},
        }
        bodies = {
            "upload": trace(99, {"draw": 1}).decode(),
            "gate": {"metrics": [{"name": "*", "budget": 1}]},
            "addCommits": f"{'a' * 40} {'b' * 40}\n",
            "addSymbols": "ffffffff81000000 T _text\nffffffff81001000 T schedule\n",
        }
        (tmp_path / "openapi.json").write_text(json.dumps(with_real_values(values, bodies)))
        (tmp_path / "schemathesis.toml").write_text(CONFIG)
        command = [SCHEMATHESIS, "run", "openapi.json", "--url", server.url, "--checks", CHECKS, "--max-redirects", "0"]
        command += ["--header", f"Authorization: Bearer {server.token(project=PROJECT)}", "--no-color"]
        command += [
            "--phases",
            os.environ.get("TRACEDOCK_API_PHASES", "examples,fuzzing"),
            "--generation-database",
            "none",
        ]
        command += ["--max-examples", os.environ.get("TRACEDOCK_API_EXAMPLES", "12")]
        command += ["--seed", os.environ.get("TRACEDOCK_API_SEED", "1"), "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        assert "died of signal" not in server.log, "a job crashed, which is no 5xx"
        assert not never_served(server.log)
