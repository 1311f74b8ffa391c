"""The example hooks, with scripts in place of hdc and adb, and a real Kafka and server."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.database import temporary_database
from support.kafka import Pipeline, small_trace
from support.program import BINARY, Program
from support.server import serving
from support.stack import ROOT
from support.tools import tool

HOOKS = ROOT / "deploy/hooks"
TRACE = small_trace("hooked")
CPU = json.loads((ROOT / "deploy/recipes/cpu.json").read_text())
CPU_PLUGINS = ["cpu-plugin", "hiperf-plugin", "process-plugin"]
TIMED_PLUGIN = CPU | {
    "plugin_configs": [*CPU["plugin_configs"][:2], {"name": "hiperf-plugin", "config_data": {"duration": 5}}]
}
RELEASES = pytest.mark.parametrize("api", ["11", "12"], ids=["4.1", "5.0"])

# The hook's time is the file `clock`, in ms, which only `take` advances.
PROGRAMS = {
    "date": 'echo "$(cat clock)000000"',
    "sleep": 'if [ "$1" = 0.1 ]; then echo >>polls; /bin/sleep 0.01; else echo "settle $1" >>steps; take "$1"000; fi',
    "take": "echo $(($(cat clock) + $1)) >clock",
    "curl": f'echo "$@" >>curl-arguments; exec {shutil.which("curl")} "$@"',
}
# The same for PowerShell, where a function hides the cmdlet of its name.
CMDLETS = """
function Get-Date { [DateTimeOffset]::FromUnixTimeMilliseconds((Get-Content clock)).UtcDateTime }
function Start-Sleep($Seconds, $Milliseconds) { & ./sleep ($Seconds ?? $Milliseconds / 1000) }
"""
HOSTILE = """相册 é a&b=c+d %41 #1 'x' "y" $(touch z) `t *\\"""


def taking(ms):
    return f"take {ms}; echo test >>steps"


def run_on_host(directory, command, env, trace=TRACE):
    """Returns the process and the steps that the device saw."""
    (directory / "trace").write_bytes(trace)
    for name, text in {"clock": "1700000000000", "steps": "", "polls": ""}.items():
        (directory / name).write_text(text)
    for bridge in "hdc", "adb":
        (directory / bridge).unlink(missing_ok=True)
        (directory / bridge).symlink_to(ROOT / f"tests/e2e/support/{bridge}.sh")
    for name, script in PROGRAMS.items():
        if not (directory / name).exists():
            (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    (directory / "tmp").mkdir(exist_ok=True)
    own = {"PATH": f"{directory}:{env['PATH']}", "TMPDIR": str(directory / "tmp")}
    with (directory / "stderr").open("w") as stderr:
        env = {"SERIAL": "serial 1", "API": "12"} | env | own
        done = subprocess.run(command, cwd=directory, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True)
    done.stderr = (directory / "stderr").read_text()
    return done, (directory / "steps").read_text().splitlines()


def hook(pipeline, directory, recorder, *flags, test="echo test >>steps", recipe=CPU, **variables):
    """On a host that has tracedock and reaches Kafka."""
    (directory / "recipe").write_text(json.dumps(recipe))
    env = pipeline.run.environment({"PATH": f"{BINARY.parent}:{os.environ['PATH']}", **variables})
    return run_on_host(directory, [HOOKS / "record.sh", recorder, "recipe", *flags, "--", "sh", "-c", test], env)


class LabHost:
    """One that has only hdc, curl, a shell and a token. Its recipes were saved on Windows."""

    def __init__(self, shell, directory, server):
        self.shell, self.directory, self.server = shell, directory, server
        self.trace = small_trace(str(directory))

    def record(self, recorder, *parameters, test="echo test >>steps", recipe=CPU, **variables):
        (self.directory / "recipe.json").write_text(json.dumps(recipe))
        printed = Program()("recipe", self.directory / "recipe.json", "--for", recorder).stdout
        (self.directory / "recipe").write_text(printed, "utf-8-sig", newline="\r\n")
        if self.shell == "sh":
            flags = [f"--{parameter}" for parameter in parameters]
            return self.run([HOOKS / "record.sh", recorder, "recipe", *flags, "--", "sh", "-c", test], **variables)
        script, test, *words = (
            "'" + str(word).replace("'", "''") + "'" for word in (HOOKS / "record.ps1", test, *parameters)
        )
        return self.type(f"& {script} {recorder} recipe {' '.join(words)} -Test sh, '-c', {test}", **variables)

    def type(self, line, **variables):
        if self.shell == "sh":
            return self.run(["sh", "-c", line], **variables)
        return self.run([tool("pwsh"), "-NoProfile", "-Command", f"{CMDLETS}{line}; exit $LASTEXITCODE"], **variables)

    def run(self, command, **variables):
        token = self.server.token("upload")
        own = {"TRACEDOCK_URL": f"{self.server.url}/", "TRACEDOCK_TOKEN": token, "PATH": "/usr/bin:/bin"}
        quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        done, steps = run_on_host(self.directory, command, Program().environment(own | quiet | variables), self.trace)
        seen = [path.read_text() for path in self.directory.glob("curl-arguments")]
        assert token not in "".join([done.stdout, done.stderr, *seen])
        return done, steps

    def uploads(self, columns):
        sql = f"SELECT {columns} FROM upload WHERE sha256 = %s"
        return self.server.db.rows(sql, hashlib.sha256(self.trace).hexdigest())

    def left_over(self):
        return [path.read_bytes() for path in self.directory.glob("tmp/tracedock*/*.trace")]


class Proxy(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn: None loses the real answer, and the rest are its own."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answers.pop(0)
        if answer in (None, "real"):
            token = self.headers["Authorization"].removeprefix("Bearer ")
            reply = self.server.behind.post(self.path, token, body)
            answer = answer and (reply.status, reply.body)
        if answer:
            self.send_response(answer[0])
            self.end_headers()
            self.wfile.write(answer[1])


@pytest.fixture(scope="module")
def server(stack, template, tmp_path_factory):
    with (
        temporary_database(stack.database_url, template) as db,
        closing(Pipeline(stack.brokers, db.url, tmp_path_factory.mktemp("hooks"))) as pipeline,
    ):
        pipeline.worker()
        with serving(db, pipeline=pipeline) as running:
            yield running


@pytest.fixture(params=["sh", pytest.param("powershell", marks=[pytest.mark.long])])
def host(request, server, tmp_path):
    return LabHost(request.param, tmp_path, server)


@pytest.fixture
def proxy(server):
    with HTTPServer(("127.0.0.1", 0), Proxy) as running:
        running.behind, running.url = server, f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def with_hiperf(**settings):
    return CPU | {"hiperf": CPU["hiperf"] | settings}


def test_hiperf_samples_only_the_test_and_the_trace_is_loaded(pipeline, db, tmp_path):
    pipeline.worker()
    flags = "--build", "4 2", "--wait"
    done, steps = hook(pipeline, tmp_path, "hiperf", *flags, ROUNDS="2", RESET="echo reset >>steps")
    assert done.returncode == 0, done.stderr
    assert steps == ["prepare", "start", "test", "pause", "reset", "resume", "test", "stop", "rm"]
    assert db.rows("SELECT status, build, device FROM upload") == [("loaded", "4 2", "serial 1")]


@pytest.mark.parametrize(("api", "waits"), [("11", ["settle 3"]), ("12", [])], ids=["4.1", "5.0"])
def test_hiprofiler_gets_the_recipe_and_runs_around_the_test(pipeline, tmp_path, api, waits):
    done, steps = hook(pipeline, tmp_path, "hiprofiler", "--json", API=api)
    assert steps == [*CPU_PLUGINS, *waits, "test", "stop", "rm"], done.stderr
    assert 'plugin_name: "cpu-plugin"' in (tmp_path / "sent").read_text()
    assert json.loads(done.stdout)["sha256"] == hashlib.sha256(TRACE).hexdigest()


@RELEASES
def test_a_test_that_just_fits_is_uploaded(pipeline, tmp_path, api):
    recipe = json.loads((ROOT / "deploy/recipes/cold-start.json").read_text())
    done, steps = hook(pipeline, tmp_path, "hiprofiler", test=taking(29_999), recipe=recipe, API=api)
    assert (done.returncode, steps) == (0, ["ftrace-plugin", "test", "stop", "rm"]), done.stderr


MISSED_PARTS = pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"test": taking(30_000)}, "outlasted RECORD_SECONDS=30"),
        ({"test": taking(10_000), "RECORD_SECONDS": "0"}, "outlasted RECORD_SECONDS=10"),
        ({"test": taking(5_000), "recipe": with_hiperf(duration=5)}, "outlasted the recipe's duration=5"),
        ({"test": taking(5_000), "recipe": TIMED_PLUGIN}, "outlasted the recipe's duration=5"),
        ({"REFUSE": "session"}, "did not start"),
        ({"CRASH": "1"}, "tracing 30000 ms"),
        ({"test": "echo test >>steps; false"}, "test failed"),
    ],
)


@RELEASES
@MISSED_PARTS
def test_hiprofiler_uploads_no_recording_that_missed_a_part(pipeline, tmp_path, api, fault, message):
    done, steps = hook(pipeline, tmp_path, "hiprofiler", API=api, **fault)
    assert (done.returncode, done.stdout, steps[-1]) == (1, "", "rm")
    assert message in done.stderr


@pytest.mark.parametrize("recorder", ["hiperf", "hiprofiler"])
def test_a_size_limit_is_refused_before_anything_runs(pipeline, tmp_path, recorder):
    done, steps = hook(pipeline, tmp_path, recorder, recipe=with_hiperf(data_limit="1M"))
    assert (done.returncode, steps) == (1, [])
    assert "data_limit" in done.stderr


HIPERF_FAULTS = pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"DAMAGE": "x"}, "sha256_mismatch"),
        ({"REFUSE": "start"}, "sampling failed"),
        ({"test": "false"}, "test failed"),
        ({"test": taking(300), "ROUNDS": "2", "recipe": with_hiperf(duration=0.5)}, "outlasted the recipe's duration"),
    ],
)


@HIPERF_FAULTS
def test_a_fault_stops_the_recorder_and_uploads_nothing(pipeline, tmp_path, fault, message):
    done, steps = hook(pipeline, tmp_path, "hiperf", **fault)
    assert (done.returncode, done.stdout, steps[-2:]) == (1, "", ["stop", "rm"])
    assert message in done.stderr
    is_kept = "DAMAGE" in fault
    assert ("kept on the device" in done.stderr, len((tmp_path / "removed").read_text().split())) == (
        is_kept,
        4 - is_kept,
    )


def test_whole_seconds_never_make_a_test_seem_shorter(pipeline, tmp_path):
    """As from the date of an older macOS. Its 30 s may be anything up to 30.999."""
    (tmp_path / "date").write_text('#!/bin/sh\necho "$(($(cat clock) / 1000))N"\n')
    done, _ = hook(pipeline, tmp_path, "hiperf", test=taking(30_200), recipe=with_hiperf(duration=30.1))
    assert done.returncode == 1 and "ended 30999 ms after" in done.stderr


@pytest.mark.plain_only
def test_a_lab_host_uploads_with_its_labels_as_they_are(host):
    labels = f"scenario={HOSTILE}", f"label=note={HOSTILE}", "metric=launch=412ms", "wait=true"
    recipe = {"hiperf": {"command": ["echo", 'a "b" \\']}}
    test = 'echo "test$TRACEDOCK_TOKEN" >>steps'
    done, steps = host.record("hiperf", *labels, test=test, recipe=recipe, ROUNDS="2")
    assert done.returncode == 0, done.stderr
    assert steps == ["prepare", "start", "test", "pause", "resume", "test", "stop", "rm"]
    options = Program()("recipe", host.directory / "recipe.json", "--for", "hiperf").stdout.removeprefix(
        "hiperf record"
    )
    assert options.encode() in (host.directory / "commands").read_bytes()
    outcome = json.loads(done.stdout)
    assert outcome["labels"] == {"scenario": HOSTILE, "note": HOSTILE, "device": "serial 1", "project": "default"}
    assert (outcome["metrics"][0]["name"], host.uploads("status"), host.left_over()) == ("launch", [("loaded",)], [])


@pytest.mark.plain_only
@pytest.mark.parametrize(("api", "waits"), [("11", ["settle 3"]), ("12", [])], ids=["4.1", "5.0"])
def test_a_lab_host_sends_the_printed_recipe_to_hiprofiler(host, api, waits):
    done, steps = host.record("hiprofiler", API=api)
    assert (done.returncode, steps) == (0, [*CPU_PLUGINS, *waits, "test", "stop", "rm"]), done.stderr
    printed = Program()("recipe", host.directory / "recipe.json", "--for", "hiprofiler").stdout
    assert (host.directory / "sent").read_bytes() == printed.encode()
    assert json.loads(done.stdout)["status"] == "queued"


@pytest.mark.plain_only
def test_a_lost_answer_and_a_busy_proxy_give_one_upload(host, proxy):
    proxy.answers = [None, (503, b"busy"), (429, b""), "real"]
    done, steps = host.record("hiperf", "wait=true", TRACEDOCK_URL=proxy.url)
    assert (done.returncode, steps[-4:]) == (0, ["settle 2", "settle 4", "settle 8", "rm"]), done.stderr
    assert host.uploads("status") == [("loaded",)]


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("answers", "status"),
    [
        pytest.param([(502, b"")] * 2, 3, marks=pytest.mark.long),
        ([(200, b"<html>Please log in")], 1),
        pytest.param([(401, b'{"error": {"code": "unauthorized"}}')], 1, marks=pytest.mark.long),
        pytest.param([(202, b'{"upload_id": "a", "status": "queued"}')], 3, marks=pytest.mark.long),
    ],
    ids=["outage", "login page", "wrong token", "no outcome"],
)
def test_a_failed_upload_keeps_the_trace_and_says_how_to_send_it(host, proxy, answers, status):
    proxy.answers = list(answers)
    done, _ = host.record("hiperf", f"build={HOSTILE}", "wait=true", TRACEDOCK_URL=proxy.url, UPLOAD_TRIES="2")
    assert (done.returncode, proxy.answers, host.left_over()) == (status, [], [host.trace]), done.stderr
    again, _ = host.type(done.stderr.partition("To send it again: ")[2].strip())
    assert again.returncode == 0, again.stderr
    assert host.uploads("build, device") == [(HOSTILE, "serial 1")]


@pytest.mark.plain_only
def test_a_rejected_trace_fails_the_hook(host):
    host.trace = host.trace[:-9]
    done, _ = host.record("hiperf", "wait=true")
    assert (done.returncode, host.left_over()) == (1, [host.trace])
    assert "422" in done.stderr and "truncated" in done.stderr


@pytest.mark.plain_only
def test_variables_are_labels_over_http_too_and_other_flags_are_refused_at_once(server, tmp_path):
    host = LabHost("sh", tmp_path, server)
    done, steps = host.record("hiperf", "brokers=kafka:9092")
    assert (done.returncode, steps) == (1, [])
    host.record("hiperf", "model=flag", TRACEDOCK_MODEL="variable", TRACEDOCK_BUILD="4 2", TRACEDOCK_WAIT="true")
    assert host.uploads("build, model") == [("4 2", "flag")]


@pytest.mark.long
@RELEASES
@MISSED_PARTS
def test_powershell_uploads_no_recording_that_missed_a_part(server, tmp_path, api, fault, message):
    done, steps = LabHost("powershell", tmp_path, server).record("hiprofiler", API=api, **fault)
    assert (done.returncode, done.stdout, steps[-1]) == (1, "", "rm")
    assert message in done.stderr


@pytest.mark.long
@HIPERF_FAULTS
def test_powershell_stops_the_recorder_after_a_fault(server, tmp_path, fault, message):
    done, steps = LabHost("powershell", tmp_path, server).record("hiperf", **fault)
    assert (done.returncode, done.stdout, steps[-2:]) == (1, "", ["stop", "rm"])
    assert message in done.stderr


@pytest.mark.long
def test_powershell_runs_the_hook_as_a_file(server, tmp_path):
    host = LabHost("powershell", tmp_path, server)
    command = [tool("pwsh"), "-NoProfile", "-File", HOOKS / "record.ps1", "upload", "trace", f"build={HOSTILE}"]
    assert host.run([*command, "--scenario", "scroll"])[0].returncode != 0
    assert host.run([*command, "-Wait"])[0].returncode == 0
    assert host.uploads("build") == [(HOSTILE,)]
    assert (HOOKS / "record.ps1").read_text().isascii()


@pytest.mark.plain_only
def test_perfetto_runs_around_the_test_and_is_pulled_once_it_has_ended(host):
    done, steps = host.record("perfetto", "wait=true")
    assert (done.returncode, steps) == (0, ["start", "test", "term", "end", "pull", "rm"]), done.stderr
    printed = Program()("recipe", host.directory / "recipe.json", "--for", "perfetto").stdout
    assert (host.directory / "sent").read_text() == printed + "duration_ms: 600000\n"
    assert host.uploads("status, device") == [("loaded", "serial 1")]


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("fault", "message", "seen"),
    [
        ({"REFUSE": "config"}, "did not start: No field named", ""),
        ({"REFUSE": "source"}, "Timeout waiting for all data sources", "start term end"),
        ({"CRASH": "1"}, "ended before the test did", "start test"),
        ({"test": taking(2_000), "RECORD_SECONDS": "2"}, "outlasted RECORD_SECONDS=2", "start test term end"),
        (
            {"test": taking(1_500), "recipe": CPU | {"session_config": {"sample_duration": 1500}}},
            "outlasted the recipe's duration=1.5",
            "start test term end",
        ),
    ],
)
def test_perfetto_is_stopped_after_a_fault_and_nothing_is_uploaded(host, fault, message, seen):
    done, steps = host.record("perfetto", **fault)
    assert (done.returncode, done.stdout, steps) == (1, "", [*seen.split(), "rm"])
    assert message in done.stderr
