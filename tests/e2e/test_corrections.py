"""`relabel` and `delete`: what they change, what they refuse, and what they leave on record."""

import getpass
import os
import pty
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from support.kafka import Pipeline, eventually, small_trace
from support.program import Program
from support.roles import login
from test_projects import RUNS, Farm


@pytest.fixture
def farm(tracedock, tmp_path):
    return Farm(tracedock, tmp_path)


def test_a_wrong_model_is_corrected_and_recorded(farm, tracedock, db):
    farm.load("41", 3, "--model", "phone")
    farm.load("42", 3, "--model", "phnoe", speed=1.3)
    assert farm.gate()["verdict"] == "missing"
    command = ["relabel", "--build", "42", "--set", "model=phone", "--reason", "typo"]
    assert "Would relabel 3 uploads" in tracedock(*command, "--dry-run").stdout
    assert (farm.gate()["verdict"], db.rows("TABLE correction")) == ("missing", [])
    tracedock(*command)
    assert farm.gate()["verdict"] == "regression"
    record = "SELECT who, action, reason, old_labels ->> 'model', new_labels ->> 'model' FROM correction"
    assert db.rows(record) == [(getpass.getuser(), "relabel", "typo", "phnoe", "phone")] * 3


@pytest.mark.parametrize("command", ["relabel --set build=pr --set device=", "delete --yes"])
def test_runs_sent_under_the_baselines_build_are_taken_out(farm, tracedock, command):
    farm.load("41", 3)
    farm.load("41", 22, "--device", "stray", speed=1.3)
    farm.load("42", 3, speed=1.3)
    assert len(tracedock.json(*command.split(), "--build", "41", "--device", "stray")["uploads"]) == 22
    assert farm.gate()["verdict"] == "regression"


def test_sending_again_says_that_it_changes_nothing(farm, pipeline, db):
    path = farm.file()
    pipeline.worker()
    for command, model, warns in [("ingest", "a", False), ("ingest", "a", False), ("ingest", "b", True)]:
        assert ("tracedock relabel" in pipeline.run(command, path, "--build", "42", "--model", model).stderr) == warns
    sent = pipeline.run("upload", path, "--build", "42", "--model", "b", "--wait")
    assert "model=b changes nothing, since its run already has model=a; `tracedock relabel`" in sent.stderr
    assert any("under another model" in warning for warning in farm.gate()["warnings"])
    assert "changes nothing" in pipeline.run("relabel", "--model", "b", "--set", "model=c").stderr
    assert pipeline.run.json("delete", "--model", "a", "--yes")["traces"] == 0
    assert db.rows(RUNS) == [("c", None, 1)]


def test_relabelling_parts_and_joins_runs_and_leaves_the_others(farm, tracedock, db):
    paths = [farm.file() for _ in range(3)]
    tracedock("ingest", *paths, "--run", "1", "--model", "a", "--parts", "3", "--recorded-at", "2026-03-01")
    tracedock("relabel", paths[0], "--set", "model=b", "--set", "parts=1")
    assert db.rows(RUNS) == [("a", None, 2), ("b", None, 1)]
    tracedock("ingest", farm.file(), "--run", "2", "--model", "c")
    other = db.rows("SELECT * FROM run WHERE run = '2'")
    tracedock("relabel", paths[0], "--set", "model=a")
    assert db.rows(RUNS) == [("a", None, 3), ("c", None, 1)]
    assert db.rows("SELECT parts, extract(month FROM run_at) FROM run WHERE run = '1'") == [(3, 3)]
    tracedock("relabel", "--run", "1", "--set", "run=", "--set", "project=camera")
    assert db.value("SELECT count(*) FROM run WHERE project = 'camera' AND run IS NULL") == 3
    assert db.rows("SELECT * FROM run WHERE run = '2'") == other


@pytest.mark.parametrize("label", ["model", "device"])
def test_a_stored_run_of_two_devices_is_left_out_until_relabel_parts_it(farm, tracedock, db, label):
    farm.load("42", 2, "--run", "1", f"--{label}", "a")
    # As format 1 stored it: in one run, and in the default project whatever its labels say.
    db.execute(
        "UPDATE store.upload SET labels = labels || jsonb_build_object(%s::text, 'b', 'project', 'x')"
        " WHERE trace_id = (SELECT max(trace_id) FROM trace)",
        label,
    )
    [reason] = farm.gate()["reasons"]
    assert f"disagree on the {label} (a, b); see `tracedock relabel`" in reason
    assert tracedock("status", "--project", "x", check=False).returncode == 5
    tracedock("relabel", "--build", "42", "--set", "build=42")
    assert db.rows(f"SELECT project, {label} FROM run ORDER BY 2") == [("default", "a"), ("default", "b")]
    assert farm.gate()["reasons"] == []


def test_a_pin_follows_its_build(farm, tracedock, db):
    farm.runs("41", [1, 1])
    tracedock("pin", "add", "41")
    for run, project in [(0, "default"), (1, "camera")]:
        tracedock("relabel", "--run", run, "--set", "project=camera")
        assert db.rows("SELECT project, build FROM pin") == [(project, "41")]


def stored_rows(db):
    tables = [*db.column("SELECT name FROM store.relation"), "trace", "upload", "run", "run_trace"]
    return db.value("SELECT " + " + ".join(f"(SELECT count(*) FROM store.{name})" for name in tables))


def test_a_trace_goes_with_its_last_upload_and_can_be_sent_again(farm, ingest, tracedock, db):
    path = farm.file()
    for project in ["camera", "music"]:
        ingest(path, "--project", project)
    assert tracedock("delete", path, "--yes", check=False).returncode == 2
    assert tracedock.json("delete", "--project", "camera", "--yes")["traces"] == 0
    assert "Would delete 1 upload and 1 trace." in tracedock("delete", path, "--dry-run").stdout
    assert (db.column("SELECT project FROM run"), db.value("SELECT count(*) FROM slice")) == (["music"], 2)
    tracedock("delete", path, "--yes")
    assert stored_rows(db) == 0
    assert db.rows("SELECT action, project FROM correction ORDER BY 2") == [("delete", "camera"), ("delete", "music")]
    assert ingest.result(path)["status"] == "loaded"


def test_a_doubtful_command_changes_nothing(ingest, tracedock, db):
    ingest(small_trace("a"), "--build", "42", "--scenario", "s")
    for status, *args in [
        (2, "delete", "--yes"),
        (2, "delete", "--yes", "--build", ""),
        (2, "delete", "--yes", "--build", "", "--scenario", "s"),
        (2, "delete", "--yes", "--label", "build= "),
        (2, "delete", "--build", "42"),
        (5, "delete", "--yes", ""),
        (5, "delete", "--yes", "--build", "43"),
        (2, "relabel", "--set", "model=m"),
        (2, "relabel", "--build", "42"),
        (2, "relabel", "--build", "42", "--set", "model"),
        (2, "relabel", "--build", "42", "--set", "="),
        (2, "relabel", "--build", "42", "--set", "recorded-at=soon"),
        (2, "relabel", "--build", "42", "--set", "parts=0"),
    ]:
        done = tracedock(*args, check=False, input="y\n", env={"TRACEDOCK_PROJECT": "default"})
        assert done.returncode == status, args
    assert db.rows("TABLE correction") == []


@pytest.mark.parametrize(("answer", "status", "left"), [(b"y\n", 0, 0), (b"\n", 2, 1)])
def test_delete_asks_on_a_terminal(ingest, tracedock, db, answer, status, left):
    ingest(small_trace("a"), "--build", "42")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = tracedock("delete", "--build", "42", stdin=terminal, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert "Delete 1 upload and 1 trace?" in done.stderr
    assert (done.returncode, db.value("SELECT count(*) FROM trace")) == (status, left)


def test_corrections_outlast_a_redelivery_under_the_documented_roles(empty_db, stack, tmp_path):
    Program(TRACEDOCK_DATABASE_URL=empty_db.url)("migrate")
    with (
        login(empty_db, "worker") as account,
        login(empty_db, "maintainer") as maintainer,
        closing(Pipeline(stack.brokers, account.url, tmp_path)) as pipeline,
    ):
        worker = pipeline.worker()
        records = [(small_trace("a"), "wrong"), (small_trace("b"), "gone"), (b"no trace", "gone")]
        pipeline.send("uploads", *[(blob, [("build", build)]) for blob, build in records])
        eventually(lambda: pipeline.committed() == 3, "the offsets")
        worker.stop()
        for command in ["relabel --build wrong --set build=right", "delete --build gone --yes"]:
            assert "42501" in pipeline.run(*command.split(), check=False).stderr
            Program(TRACEDOCK_DATABASE_URL=maintainer.url)(*command.split())

        with pipeline.consumer() as consumer:
            consumer.commit(offsets=[TopicPartition(pipeline.topic("uploads"), 0, 0)], asynchronous=False)
        pipeline.worker()
        assert [outcome.get("deleted") for outcome in pipeline.outcomes(6)[3:]] == [None, True, True]
        assert maintainer.column("SELECT build FROM upload UNION ALL SELECT build FROM run") == ["right"] * 2
        assert pipeline.upload(small_trace("b"), "--wait")["status"] == "loaded"


def test_a_dead_letter_is_replayed_with_its_corrected_labels(pipeline, db):
    worker = pipeline.worker("--max-blob-size", "10")
    assert pipeline.upload(small_trace("a"), "--build", "42", "--wait")["status"] == "rejected"
    worker.stop()
    pipeline.run("relabel", "--build", "42", "--set", "build=43", "--set", "project=camera")
    pipeline.run("dlq", "replay", "--all")
    pipeline.worker()
    assert eventually(lambda: db.rows("SELECT project, build FROM run"), "the replay") == [("camera", "43")]


def test_corrections_beside_loads_leave_each_upload_in_its_run(farm, tracedock, db):
    paths = [farm.file() for _ in range(3)]

    def repeat(command):
        return {tracedock(*command, check=False).returncode for _ in range(8)}

    commands = [["ingest", *paths, "--build", build, "--run", "1"] for build in "ab"]
    commands += [["relabel", "--build", "a", "--set", "build=b"], ["delete", "--build", "b", "--yes"]]
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(repeat, commands))
    assert statuses[:2] == [{0}, {0}]
    assert all(0 in seen and seen <= {0, 5} for seen in statuses[2:])
    in_runs = db.rows("SELECT build, trace_id FROM run JOIN run_trace USING (run_id) ORDER BY 1, 2")
    assert in_runs == db.rows("SELECT DISTINCT build, trace_id FROM upload ORDER BY 1, 2")
    assert set(db.column("SELECT trace_id FROM slice")) == {trace_id for _, trace_id in in_runs}
    assert db.rows("SELECT build FROM run GROUP BY 1 HAVING count(*) > 1") == []
