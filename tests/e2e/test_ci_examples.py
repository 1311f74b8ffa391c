"""The commands of deploy/ci, in a shallow clone, against a server or a database, and a mock of the comment APIs."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from support.deployment import PUBLIC_URL
from support.program import BINARY
from support.repository import ISOLATED, METRIC, Repository, trace_of
from support.server import serving
from support.stack import ROOT

pytestmark = pytest.mark.plain_only

CI = ROOT / "deploy/ci"
TOKEN = "token-for-the-mock"
TARGET = "release/$(touch${IFS}hacked);'\"&"
SCENARIO = "scroll $(touch hacked) 'a\" *"
MARKER = "<!-- tracedock gate: default -->"
STEADY = [100.1, 99.2, 100.9, 99.6, 100.3]
# The route that lists and adds, the method and route that edit, and how an author is named.
APIS = {
    "github": ("/repos/team/app/issues/7/comments", "PATCH /repos/team/app/issues/comments", "user", "login"),
    "gitlab": ("/projects/3/merge_requests/7/notes", "PUT /projects/3/merge_requests/7/notes", "author", "username"),
}
BOTS = {"github": "github-actions[bot]", "gitlab": "project_3_bot"}
# Loads the traces that the test has put aside for a build.
FARM = """#!/bin/sh
printf '%s\\n' "$1|$2|$3|$4|$COMMENT_TOKEN" >>../asked
export TRACEDOCK_DATABASE_URL="$FARMS_DATABASE"
for trace in $(ls ../spare/$1/* | head -n "$4"); do
    tracedock ingest "$trace" --build "$1" --commit "$1" --scenario "$2" --model "$3" && rm "$trace"
done
"""


class Comments(BaseHTTPRequestHandler):
    def answer(self):
        job, url = self.server.job, urlsplit(self.path)
        route, edit, *_ = APIS[job.host]
        request, status, reply = f"{self.command} {url.path}", 200, {}
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith("/login/"):  # a proxy in the server's place
            reply = "Please log in"
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        elif (job.host, request) == ("gitlab", "GET /user"):
            reply = {"username": BOTS["gitlab"]}
        elif request == f"GET {route}":
            size, page = (int(parse_qs(url.query)[name][0]) for name in ("per_page", "page"))
            reply = job.comments[size * (page - 1) : size * page]
        elif request == f"POST {route}":
            job.add_comment(BOTS[job.host], json.loads(sent)["body"])
        elif request.rpartition("/")[0] == edit:
            job.comments[int(request.rpartition("/")[2]) - 1]["body"] = json.loads(sent)["body"]
        else:
            status = 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_PATCH = answer


class Job:
    """A request whose target has moved on since it forked, checked out as their trial merge."""

    def __init__(self, host, folder, url, db, ingest):
        self.host, self.folder, self.url, self.db, self.ingest = host, folder, url, db, ingest
        self.server = None
        self.comments, self.serials, self.checkout = [], count(), folder / "checkout"
        origin = Repository(folder / "origin", TARGET)
        self.root, self.fork, self.tip = map(origin.commit, ("root", "fork", "tip"))
        origin.git("checkout", "-b", "change", self.fork)
        self.head = origin.commit("change")
        origin.git("checkout", "-b", "trial", self.tip)
        origin.git("merge", "--no-edit", "change")
        merge = origin.git("rev-parse", "HEAD")
        origin.git("clone", "--depth=1", origin.path.as_uri(), self.checkout)
        (self.checkout / "ci").mkdir()
        shutil.copy(CI / "gate.sh", self.checkout / "ci")
        (self.checkout / "ci/run-on-farm").write_text(FARM)
        (self.checkout / "ci/run-on-farm").chmod(0o755)
        if host == "github":
            step = yaml.safe_load((CI / "github-actions.yml").read_text())["jobs"]["gate"]["steps"][1]
            (folder / "event").write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": self.head}}}))
            self.script = step["run"]
            self.variables = step["env"] | {
                "GITHUB_SHA": merge,
                "GITHUB_BASE_REF": TARGET,
                "GITHUB_EVENT_PATH": str(folder / "event"),
                "GITHUB_API_URL": url,
                "GITHUB_REPOSITORY": "team/app",
                "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            }
        else:
            definition = yaml.safe_load((CI / "gitlab-ci.yml").read_text())["performance"]
            (self.script,) = definition["script"]
            self.variables = definition["variables"] | {
                "CI_COMMIT_SHA": merge,
                "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": self.head,
                "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": TARGET,
                "CI_MERGE_REQUEST_PROJECT_ID": "3",
                "CI_MERGE_REQUEST_IID": "7",
                "CI_API_V4_URL": url,
            }

    def add_comment(self, author, body):
        *_, member, name = APIS[self.host]
        self.comments.append({"id": len(self.comments) + 1, "body": body, member: {name: author}})

    def measure(self, commit, values, spare=()):
        labels = ("--build", commit, "--commit", commit, "--scenario", SCENARIO, "--model", "phone")
        for ms in values:
            self.ingest(trace_of(ms, next(self.serials)), *labels)
        (self.folder / "spare" / commit).mkdir(parents=True)
        for index, ms in enumerate(spare):
            (self.folder / "spare" / commit / str(index)).write_bytes(trace_of(ms, next(self.serials)))

    def run(self, **variables):
        """With tracing on, as someone who debugs the job would have it."""
        own = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "TRACEDOCK_DATABASE_URL": self.db.url, "RUNS": "5"}
        if self.server:  # only the farm has the database
            own |= {"TRACEDOCK_URL": self.server.url, "TRACEDOCK_TOKEN": self.server.token("write")}
            own["FARMS_DATABASE"] = own.pop("TRACEDOCK_DATABASE_URL")
        else:  # as in the examples from before the server
            own |= {"TRACEDOCK_URL": "", "FARMS_DATABASE": self.db.url}
        env = ISOLATED | self.variables | own | {"COMMENT_TOKEN": TOKEN, "SHELLOPTS": "xtrace"} | variables
        done = subprocess.run(
            ["bash", "-ec", self.script], cwd=self.checkout, env=env, capture_output=True, text=True, timeout=60
        )
        print(done.stderr)
        for secret in filter(None, [env["COMMENT_TOKEN"], self.server and env["TRACEDOCK_TOKEN"]]):
            assert secret not in done.stdout + done.stderr
        assert not list(self.folder.rglob("hacked"))
        return done


@pytest.fixture(
    params=[
        "github server",
        "gitlab command",
        *(pytest.param(way, marks=pytest.mark.long) for way in ("github command", "gitlab server")),
    ]
)
def job(request, tmp_path, db, ingest):
    host, way = request.param.split()
    with HTTPServer(("127.0.0.1", 0), Comments) as mock, ExitStack() as running:
        mock.job = Job(host, tmp_path, f"http://127.0.0.1:{mock.server_port}", db, ingest)
        if way == "server":
            mock.job.server = running.enter_context(serving(db, "--public-url", PUBLIC_URL))
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock.job
        mock.shutdown()


def test_the_head_is_judged_against_its_fork_point_in_one_comment(job, db, tracedock):
    job.measure(job.fork, STEADY)
    for commit in (job.tip, job.head):
        job.measure(commit, [1.3 * ms for ms in STEADY])
    for _ in range(100):
        job.add_comment("someone", f"{MARKER} pasted")

    assert job.run().returncode == 1
    assert set(db.column("SELECT commit FROM branch_commit WHERE branch = %s", TARGET)) == {job.root, job.fork, job.tip}
    assert db.rows("SELECT DISTINCT baseline, candidate FROM verdict") == [([job.fork], job.head)]
    report = (job.checkout / "gate.md").read_text()
    assert METRIC in report and METRIC in (job.checkout / "gate.html").read_text()
    assert [comment["body"] for comment in job.comments[100:]] == [f"{MARKER}\n\n{report}"]
    if job.server:
        assert f"{PUBLIC_URL}/verdicts/{db.value('SELECT verdict_id FROM verdict')}" in report
    if job.host == "github":
        assert (job.folder / "summary").read_text() == report
    else:
        assert ElementTree.parse(job.checkout / "gate.xml").findall(".//failure")

    tracedock("accept", job.head)
    # As in a GitLab pipeline without merged results.
    assert job.run(CI_COMMIT_SHA=job.head, CI_MERGE_REQUEST_SOURCE_BRANCH_SHA="").returncode == 0
    assert report not in job.comments[100]["body"]

    refused = job.run(COMMENT_TOKEN="an-expired-token")
    assert refused.returncode == 0 and "the comment was not written" in refused.stderr

    assert job.run(RUNS="many").returncode == 2
    assert "Not judged" in job.comments[100]["body"]
    assert [comment["body"] for comment in job.comments[:-1]] == [f"{MARKER} pasted"] * 100


@pytest.mark.parametrize(("spare", "status"), [(7, 1), (0, 4)], ids=["a farm that delivers", "one that does not"])
def test_a_doubtful_result_gets_more_runs_of_both_sides(job, db, spare, status):
    noisy = [100, 95, 105, 97, 103]
    job.measure(job.fork, noisy, (STEADY * 2)[:spare])
    job.measure(job.head, [ms + 6.5 for ms in noisy], [ms + 9 for ms in STEADY * 2][:spare])

    assert job.run().returncode == status
    more = db.value("SELECT result -> 'more_runs' FROM verdict ORDER BY verdict_id LIMIT 1")
    asked = (job.folder / "asked").read_text().splitlines()
    assert sorted(asked) == sorted(f"{build}|{SCENARIO}|phone|{more}|" for build in (job.fork, job.head))
    assert db.column("SELECT count(*) FROM run GROUP BY build") == [5 + min(more, spare)] * 2
    assert len(job.comments) == 1


@pytest.mark.long
@pytest.mark.parametrize("job", ["github server"], indirect=True)
@pytest.mark.parametrize("script", ["gate.sh", "any-ci.sh"])
def test_a_token_is_enough_for_symbols_and_a_policy_and_no_failure_passes(job, db, script):
    job.measure(job.fork, STEADY)
    job.measure(job.head, [1.3 * ms for ms in STEADY])
    program = job.checkout / "out/a program"
    program.parent.mkdir()
    (job.checkout / "out/main.c").write_text("int main(void) { return 0; }")
    subprocess.run(["cc", "-Wl,--build-id", "-o", program, job.checkout / "out/main.c"], check=True)
    for name, percent in ("strict", 5), ("lenient", 50):
        (job.checkout / name).write_text(json.dumps({"metrics": [{"name": "*", "floor_percent": percent}]}))
    job.variables |= {"SYMBOLS": "out", "POLICY": "strict"}
    job.script += ' --policy "$POLICY"'
    if script == "any-ci.sh":
        job.script = f'{CI / script} "$GITHUB_BASE_REF" 5 "out/a program"'
        assert "unshallow" in job.run().stderr
        fill = ["git", "fetch", "-q", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*"]
        for command in (fill, ["git", "checkout", "-q", job.head]):
            subprocess.run(command, cwd=job.checkout, env=ISOLATED, check=True)

    red = job.run()
    assert red.returncode == 1
    assert f"{PUBLIC_URL}/verdicts/" in (red.stdout if script == "any-ci.sh" else job.comments[0]["body"])
    assert db.rows("SELECT baseline, candidate FROM verdict") == [([job.fork], job.head)]
    assert db.value("SELECT count(*) FROM store.symbol_file") == 1
    assert job.run(POLICY="lenient").returncode == 0
    assert job.run(POLICY="absent").returncode in (2, 3)
    for fault in ({"TRACEDOCK_TOKEN": job.server.token("read")}, {"TRACEDOCK_URL": f"{job.url}/login"}):
        assert job.run(POLICY="lenient", **fault).returncode == 3
        assert all("Not judged" in comment["body"] for comment in job.comments)
