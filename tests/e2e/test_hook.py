"""The example hook, with a script in place of hdc and a real Kafka."""

import hashlib
import json
import os
import subprocess

import pytest

from support.kafka import small_trace
from support.program import BINARY
from support.stack import ROOT

# Like the real one, it ends its lines with CRLF and exits with 0 whatever the device's command did.
FAKE_HDC = r"""#!/bin/bash
[[ $1 == -t && $2 == "serial 1" ]] || exit 9
shift 2
case "$1 $2" in
"file send") cp "$3" sent ;;
"file recv") { cat trace; printf %s "${DAMAGE:-}"; } >"$4" ;;
"shell hiperf"*)
    [[ $2 =~ --control\ ([a-z]+) ]] && step=${BASH_REMATCH[1]} && echo "$step" >>steps
    [[ $step == "${REFUSE:-}" ]] && printf 'sampling failed.\r\n' || printf 'sampling success.\r\n' ;;
"shell hiprofiler_cmd"*)
    echo start >>steps; printf 'tracing 30000 ms....\r\n'
    only_child() { [[ $(</proc/$PPID/task/$PPID/children) == "$$ " ]]; }
    hook_waits_for_us() { only_child && [[ $(</proc/$PPID/wchan) == do_wait ]] && only_child; }
    for _ in {1..200}; do grep -q test steps && hook_waits_for_us && break; sleep 0.05; done
    echo stop >>steps; printf 'DONE\r\n' ;;
"shell sha256sum"*) grep -q stop steps && printf '%s\r\n' "$(sha256sum trace)" ;;
"shell rm"*) echo rm >>steps ;;
esac
"""
TRACE = small_trace("hooked")


def hook(pipeline, directory, recorder, *flags, test="echo test >>steps", **variables):
    (directory / "trace").write_bytes(TRACE)
    (directory / "hdc").write_text(FAKE_HDC)
    (directory / "hdc").chmod(0o755)
    path = f"{directory}:{BINARY.parent}:{os.environ['PATH']}"
    command = [ROOT / "deploy/hooks/record.sh", recorder, ROOT / "deploy/recipes/cpu.json", *flags]
    env = pipeline.run.environment({"PATH": path, "SERIAL": "serial 1", **variables})
    done = subprocess.run(
        [*command, "--", "sh", "-c", test], cwd=directory, env=env, capture_output=True, text=True, check=False
    )
    return done, (directory / "steps").read_text().split()


def test_hiperf_samples_only_the_test_and_the_trace_is_loaded(pipeline, db, tmp_path):
    pipeline.worker()
    flags = "--build", "4 2", "--wait"
    done, steps = hook(pipeline, tmp_path, "hiperf", *flags, ROUNDS="2", RESET="echo reset >>steps")
    assert done.returncode == 0, done.stderr
    assert steps == ["prepare", "start", "test", "pause", "reset", "resume", "test", "stop", "rm"]
    assert db.rows("SELECT status, build, device FROM upload") == [("loaded", "4 2", "serial 1")]


def test_hiprofiler_gets_the_recipe_and_runs_around_the_test(pipeline, tmp_path):
    done, steps = hook(pipeline, tmp_path, "hiprofiler", "--json")
    assert steps == ["start", "test", "stop", "rm"], done.stderr
    assert 'plugin_name: "cpu-plugin"' in (tmp_path / "sent").read_text()
    assert json.loads(done.stdout)["sha256"] == hashlib.sha256(TRACE).hexdigest()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"DAMAGE": "x"}, "sha256_mismatch"),
        ({"REFUSE": "start"}, "sampling failed"),
        ({"test": "false"}, "test failed"),
    ],
)
def test_a_fault_stops_the_recorder_and_uploads_nothing(pipeline, tmp_path, fault, message):
    done, steps = hook(pipeline, tmp_path, "hiperf", **fault)
    assert (done.returncode, done.stdout, steps[-2:]) == (1, "", ["stop", "rm"])
    assert message in done.stderr
