"""The example hook, with a script in place of hdc and a real Kafka."""

import hashlib
import json
import os
import subprocess

import pytest

from support.kafka import small_trace
from support.program import BINARY
from support.stack import ROOT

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
}


def taking(ms):
    return f"take {ms}; echo test >>steps"


def hook(pipeline, directory, recorder, *flags, test="echo test >>steps", recipe=CPU, **variables):
    (directory / "trace").write_bytes(TRACE)
    for name, text in {"recipe": json.dumps(recipe), "clock": "1700000000000", "steps": "", "polls": ""}.items():
        (directory / name).write_text(text)
    (directory / "hdc").symlink_to(ROOT / "tests/e2e/support/hdc.sh")
    for name, script in PROGRAMS.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    path = f"{directory}:{BINARY.parent}:{os.environ['PATH']}"
    command = [ROOT / "deploy/hooks/record.sh", recorder, "recipe", *flags]
    env = pipeline.run.environment({"PATH": path, "SERIAL": "serial 1", "API": "12", **variables})
    done = subprocess.run(
        [*command, "--", "sh", "-c", test], cwd=directory, env=env, capture_output=True, text=True, check=False
    )
    return done, (directory / "steps").read_text().splitlines()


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


@RELEASES
@pytest.mark.parametrize(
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
def test_hiprofiler_uploads_no_recording_that_missed_a_part(pipeline, tmp_path, api, fault, message):
    done, steps = hook(pipeline, tmp_path, "hiprofiler", API=api, **fault)
    assert (done.returncode, done.stdout, steps[-1]) == (1, "", "rm")
    assert message in done.stderr


@pytest.mark.parametrize("recorder", ["hiperf", "hiprofiler"])
def test_a_size_limit_is_refused_before_anything_runs(pipeline, tmp_path, recorder):
    done, steps = hook(pipeline, tmp_path, recorder, recipe=with_hiperf(data_limit="1M"))
    assert (done.returncode, steps) == (1, [])
    assert "data_limit" in done.stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"DAMAGE": "x"}, "sha256_mismatch"),
        ({"REFUSE": "start"}, "sampling failed"),
        ({"test": "false"}, "test failed"),
        ({"test": taking(300), "ROUNDS": "2", "recipe": with_hiperf(duration=0.5)}, "outlasted the recipe's duration"),
    ],
)
def test_a_fault_stops_the_recorder_and_uploads_nothing(pipeline, tmp_path, fault, message):
    done, steps = hook(pipeline, tmp_path, "hiperf", **fault)
    assert (done.returncode, done.stdout, steps[-2:]) == (1, "", ["stop", "rm"])
    assert message in done.stderr
