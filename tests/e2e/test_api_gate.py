"""The gate and ancestry over HTTP, against the commands."""

import gzip
import json
import os
import re
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest

from support.api_world import measure
from support.history import History, git
from support.kafka import PATIENCE
from support.server import serving, serving_new_database
from support.stack import ROOT

GATE = "/api/v1/gate"
RED = {"baseline": "base", "candidate": "slow"}
POLICY = {"metrics": [{"name": "*", "floor_percent": 80}]}


@pytest.fixture(scope="module")
def server(postgres, template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    with serving_new_database(postgres, template) as server:
        for build, draw_ms in ("base", 100), ("same", 100), ("slow", 150):
            measure(server, folder, build, draw_ms, "--branch", "main" if build == "base" else build)
        yield server


def gate(server, params, policy=b"", project="default"):
    return server.post(GATE, server.token("write", project), policy, params=params)


def as_flags(params):
    return [f"--{name.replace('_', '-')}={value}" for name, value in params.items()]


def verdicts(server):
    return server.db.value("SELECT count(*) FROM verdict")


@pytest.mark.parametrize(
    ("params", "status"),
    [
        (RED, 1),
        ({"baseline": "base", "candidate": "same", "scenario": "scroll"}, 0),
        ({"baseline-branch": "main", "baseline-builds": 2, "candidate": "slow", "max-runs": 9}, 1),
        ({"baseline_branch": "main", "baseline_builds": 2, "candidate": "slow", "max_runs": 9}, 1),
        (RED | {"model": "none"}, 5),
        ({"baseline": "base", "candidate": "same", "baseline-runs": 4}, 5),
        ({"baseline": "base", "candidate": "same", "runs": 4, "wait": "true", "wait-timeout": "1ms"}, 5),
    ],
)
def test_the_answer_is_that_of_the_command(server, params, status):
    reply = gate(server, params)
    done = server.run("gate", "--json", "--public-url", server.url, *as_flags(params), check=False)
    assert (reply.status, int(reply.headers["Tracedock-Exit-Status"]), done.returncode) == (200, status, status)
    result, stored_as = reply.json, int(reply.headers["Tracedock-Verdict-Id"])
    assert result == json.loads(done.stdout) | {"verdict_id": stored_as, "url": f"{server.url}/verdicts/{stored_as}"}
    assert reply.headers["Tracedock-Verdict"] == result["verdict"]
    assert reply.headers["Tracedock-More-Runs"] == (str(result["more_runs"]) if "more_runs" in result else None)


@pytest.mark.parametrize("format", ["json", "markdown", "junit", "text", "html"])
def test_a_stored_verdict_reads_as_it_did_when_it_was_judged(server, format):
    first = gate(server, RED | {"format": format, "max_runs": 9})
    count = verdicts(server)
    path = f"/api/v1/verdicts/{first.headers['Tracedock-Verdict-Id']}"
    again = server.get(path, server.token("write"), params={"format": format})
    assert (again.text, verdicts(server)) == (first.text, count)
    for name in "Content-Type", "Tracedock-Exit-Status", "Tracedock-Verdict", "Tracedock-More-Runs":
        assert again.headers[name] == first.headers[name] is not None


@pytest.mark.parametrize(("draw_ms", "status", "failure"), [(100, 0, False), (150, 1, True)])
def test_the_manuals_job_needs_only_sh_and_curl(server, tmp_path, draw_ms, status, failure):
    build = f"job-{draw_ms}"
    measure(server, tmp_path, build, draw_ms, "--branch", build)
    (tmp_path / "policy.json").write_text('{"metrics": ["*"]}')
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL))
    for theirs, ours in ("=43", f"={build}"), ("runs=10", "runs=3"):
        script = script.replace(theirs, ours)
    count = verdicts(server)
    environment = os.environ | {"TRACEDOCK_URL": server.url, "TRACEDOCK_TOKEN": server.token("write"), "no_proxy": "*"}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr, verdicts(server)) == (status, "", count + 1)
    assert f"{server.url}/verdicts/" in (tmp_path / "gate.md").read_text()
    assert ("<failure" in (tmp_path / "gate.xml").read_text()) == failure


def test_calibration(server, tmp_path):
    for _ in range(2):
        measure(server, tmp_path, "steady", 100)
    reply = gate(server, {"baseline": "steady", "calibrate": "true"})
    assert reply.json == server.run.json("gate", "--baseline", "steady", "--calibrate")


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["plain", "bom-crlf", "utf-16", "gzip"],
)
def test_the_body_is_the_policy(server, save):
    result = gate(server, RED, save(json.dumps(POLICY, indent=1))).json
    assert result["verdict"] == "pass"
    assert server.db.value("SELECT policy FROM verdict WHERE verdict_id = %s", result["verdict_id"]) == POLICY


@pytest.mark.parametrize(
    ("params", "policy", "complaint"),
    [
        *[(RED | {name: "x"}, b"", name) for name in ("max-run", "csv", "policy", "report", "database-url")],
        (RED | {"runs": "-1"}, b"", "a whole number"),
        (RED | {"wait": ""}, b"", "true or false"),
        (RED | {"wait": "true"}, b"", "--runs"),
        (RED | {"wait_timeout": "2h"}, b"", "up to 1h"),
        (RED | {"format": "xml"}, b"", "format takes"),
        (RED | {"max_runs": 1}, b"", "min_runs"),
        ({"candidate": "slow", "baseline": ""}, b"", "--baseline"),
        ({"candidate": "slow"}, json.dumps(POLICY).encode(), "a budget"),
        (RED, b"max_runs=9", "the policy in the body"),
        (RED | {"wait": "true", "runs": 99}, b'{"metric": []}', "the policy in the body"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_judged(server, params, policy, complaint):
    count = verdicts(server)
    reply = gate(server, params, policy)
    assert (reply.refusal, verdicts(server)) == ((400, "usage"), count)
    assert complaint in reply.json["error"]["message"]


def test_another_project_has_no_such_builds(server):
    result = gate(server, RED, project="other").json
    assert (result["verdict"], result["runs"], result["metrics"]) == ("missing", [], [])
    assert server.db.value("SELECT project FROM verdict WHERE verdict_id = %s", result["verdict_id"]) == "other"


@pytest.mark.threads
def test_a_wait_holds_no_turn_and_ends_with_the_runs(server, tmp_path):
    params = {"baseline": "base", "candidate": "late", "wait": "true", "runs": 3}
    server.token("write")
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(gate, server, params) for _ in range(3)]
        assert gate(server, RED).json["verdict"] == "regression"
        assert not any(wait.done() for wait in waits)
        measure(server, tmp_path, "late", 150)
        assert [wait.result().json["verdict"] for wait in waits] == ["regression"] * 3


@pytest.mark.long
def test_waits_are_bounded_and_end_with_their_client_or_the_server(db):
    params = RED | {"wait": "true", "runs": 3}
    with serving(db, "--max-connections", 4) as server:
        login = {"Authorization": f"Bearer {server.token('write')}"}

        def one_of_two_waits():
            connections = [server.connect(), server.connect()]
            for connection in connections:
                connection.request("POST", f"{GATE}?{urlencode(params)}", b"", login)
            (answered,), _, _ = select.select([each.sock for each in connections], [], [], PATIENCE)
            refused, waiting = sorted(connections, key=lambda each: each.sock is not answered)
            assert json.load(refused.getresponse())["error"]["code"] == "busy"
            refused.close()
            return waiting

        one_of_two_waits().close()
        server.await_log("cancelled")
        with closing(one_of_two_waits()) as waiting:
            assert server.stop() == 0
            assert json.load(waiting.getresponse())["error"]["code"] == "cancelled"
    assert db.value("SELECT count(*) FROM verdict") == 0


def test_ancestry_chooses_the_baseline(server, tmp_path):
    history = History(server.run, tmp_path / "repository")
    for name, *parents in ["m1"], ["m2", "m1"], ["p", "m1"]:
        history.commit(name, *parents)
        measure(server, tmp_path, name, 100, "--project", "forked", "--commit", history.hashes[name])

    def send(name, **params):
        lines = git(history.folder, "rev-list", "--parents", history.hashes[name]).replace("\n", "\r\n")
        return server.post("/api/v1/commits", server.token("write", "forked"), lines.encode("utf-16"), params=params)

    assert send("m2", branch="main").json == {"project": "forked", "listed": 2, "new": 2}
    assert send("p").json == {"project": "forked", "listed": 2, "new": 1}
    result = gate(server, {"candidate": "p", "baseline_branch": "main"}, project="forked").json
    assert result["baseline"]["builds"] == ["m1"]
    assert server.db.column("SELECT DISTINCT project FROM commit") == ["forked"]
    for lines in b"", b"abc123\n":
        assert server.post("/api/v1/commits", server.token("write"), lines).refusal == (400, "usage")
    assert send("p", branch="b" * 3000).refusal == (400, "bad_label")
