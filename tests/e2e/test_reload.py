"""Reloading. An older decoder is stood in for by spoiling a trace's rows and its version."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.calendar import Calendar
from support.kafka import MANIFEST_HEADERS, eventually, small_trace
from support.recordings import chunked_trace, perf_recording
from support.roles import AS_MAINTAINER

RUNS = "SELECT r::text, sha256 FROM store.run r JOIN store.run_trace USING (run_id) ORDER BY 1"
UPLOADS = "SELECT upload_id, status, labels, uploaded_at FROM upload ORDER BY 1"
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def contents(db):
    """Every stored row of every trace."""
    tables = db.column("SELECT name FROM store.relation")
    return db.rows(
        " UNION ALL ".join(f"SELECT '{name}', t::text FROM store.{name} t" for name in tables) + " ORDER BY 1, 2"
    )


def spoil(db):
    db.execute("UPDATE store.trace SET decoder_version = 0, events = 0")
    db.execute("UPDATE store.metric_bundle SET value[1] = -1")
    db.execute("DELETE FROM store.slice")
    db.execute("INSERT INTO store.quality SELECT trace_id, 'old_fault', '', 1 FROM store.trace WHERE NOT expired")


def reload(program, *args, status=0):
    done = program("reload", *args, "--json", check=False, env=AS_MAINTAINER)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "perf.data"
    path.write_bytes(perf_recording(5))
    return path


def test_a_file_gives_a_clean_loads_rows_under_the_same_id_runs_and_labels(db, tracedock, ingest, file):
    trace = ingest(file, "--build", "1", "--run", "r", "--label", "lab=a")
    ingest(file, "--build", "2")
    clean, runs, uploads = contents(db), db.rows(RUNS), db.rows(UPLOADS)
    spoil(db)
    spoilt = contents(db)
    assert spoilt != clean

    assert [item["trace_id"] for item in reload(tracedock, "--outdated", "--build", "2", "--dry-run")] == [trace]
    assert reload(tracedock, "--outdated", "--build", "3", "--dry-run") == []
    assert "give the file" in reload(tracedock, trace, status=5)[0]["error"]["message"]
    assert reload(tracedock, file, "--max-memory", "1K", status=1)[0]["error"]["code"] == "too_large"
    assert contents(db) == spoilt

    for _ in range(2):
        assert f"reloaded as trace {trace} (5 events" in tracedock("reload", file).stdout
        assert (contents(db), db.rows(RUNS), db.rows(UPLOADS)) == (clean, runs, uploads)
    assert db.rows("SELECT trace_id, events FROM trace") == [(trace, 5)]
    assert reload(tracedock, "--outdated") == []


@pytest.mark.plain_only
def test_readers_see_the_old_rows_until_the_swap_and_a_killed_reload_changes_nothing(db, tracedock, ingest, file):
    calendar = Calendar(db)
    ingest(file, "--build", "1")
    clean = contents(db)
    spoil(db)
    spoilt = contents(db)
    calendar.turn_to(2)
    with ThreadPoolExecutor(3) as pool:
        with db.connect() as brake, brake.transaction():
            brake.execute("LOCK store.run_trace IN SHARE MODE")  # stops it after all its rows are written
            doomed = tracedock.start("reload", file)
            try:
                eventually(lambda: db.value(WAITING) == 1, "the reload to block")
                assert contents(db) == spoilt
                assert tracedock.json("maintain", "--detail-days", 1, "--lock-wait", 0)["traces_expired"] == 0
            finally:
                doomed.kill()
                doomed.wait()
        eventually(lambda: not db.value(WAITING), "the rollback")
        assert contents(db) == spoilt

        with db.connect() as brake, brake.transaction():
            brake.execute("SELECT FROM store.trace FOR UPDATE")
            rivals = [pool.submit(tracedock, command, file) for command in ("reload", "reload", "ingest")]
            eventually(lambda: db.value(WAITING) == 3, "all to block")
        assert ["duplicate" in rival.result().stdout for rival in rivals] == [False, False, True]
    assert contents(db) == clean


@pytest.mark.plain_only
def test_an_expired_trace_comes_back_in_all_its_runs(db, tracedock, ingest, file):
    calendar = Calendar(db)
    old = ingest(file, "--build", "1")
    ingest(file, "--build", "2")
    metrics = "SELECT build, name, value FROM run JOIN run_metric USING (run_id) ORDER BY 1, 2"
    clean, runs, uploads = db.rows(metrics), db.rows(RUNS), db.rows(UPLOADS)
    spoil(db)
    calendar.turn_to(2)
    tracedock("maintain", "--detail-days", 1)
    assert db.rows(metrics) != clean

    planned = tracedock("reload", "--outdated", "--dry-run")
    assert (planned.stdout, "--all" in planned.stderr) == ("", True)
    assert [item["trace_id"] for item in reload(tracedock, "--outdated", "--all", "--dry-run")] == [old]
    new = reload(tracedock, file)[0]["trace_id"]
    assert db.rows("SELECT trace_id, expired FROM trace") == [(new, False)]
    assert db.rows("SELECT trace_id, count(*) FROM perf_sample GROUP BY 1") == [(new, 5)]
    assert db.column("SELECT DISTINCT trace_id FROM metric") == [new]
    assert (db.rows(metrics), db.rows(RUNS), db.rows(UPLOADS)) == (clean, runs, uploads)


@pytest.mark.plain_only
def test_a_table_newer_than_the_traces_day_gets_its_partition(db, tracedock, ingest, file):
    calendar = Calendar(db)
    ingest(file)
    db.execute(f"DROP TABLE store.perf_sample_{calendar.start:%Y%m%d}")
    db.execute("UPDATE store.day SET partitions = partitions - 1 WHERE day = %s", calendar.start)
    calendar.turn_to(1)
    reload(tracedock, file)
    assert db.value("SELECT count(*) FROM perf_sample") == 5


def test_outdated_traces_come_from_kafka_while_it_has_them(db, pipeline):
    pipeline.worker()
    gone = pipeline.upload(small_trace("gone"))
    pipeline.outcomes(1)
    pipeline.expire("uploads", gone["partition"], gone["offset"] + 1)
    pipeline.upload(small_trace("inline"), "--wait")
    chunked = pipeline.upload(chunked_trace("chunked"), "--wait")
    # The newest upload only claims to be that file, and is a duplicate without being read.
    manifest = json.loads(db.value("SELECT manifest FROM store.upload WHERE manifest IS NOT NULL"))
    manifest["chunks"]["key"] = "other"
    pipeline.send("uploads", (json.dumps(manifest).encode(), MANIFEST_HEADERS))
    assert pipeline.outcomes(4)[-1]["status"] == "duplicate"
    spoil(db)

    assert [item["status"] for item in reload(pipeline.run, "--outdated", status=5)] == ["failed", *["reloaded"] * 2]
    assert db.column("SELECT name FROM slice ORDER BY trace_id") == ["inline", "chunked"]
    assert [item["sha256"] for item in reload(pipeline.run, "--outdated", "--dry-run")] == [gone["sha256"]]
    assert reload(pipeline.run, chunked["upload_id"])[0]["trace_id"] == chunked["trace_id"]


@pytest.mark.plain_only
def test_real_traces_keep_their_rows(db, tracedock, samples):
    files = [samples / name for name in ("htrace/Mmap.htrace", "htrace/derived_ftrace_hiperf.htrace")]
    tracedock("ingest", *files)
    clean = contents(db)
    spoil(db)
    assert len(reload(tracedock, *files)) == len(files)
    assert contents(db) == clean


@pytest.mark.parametrize(
    ("args", "status"),
    [([], 2), (["1", "--outdated"], 2), (["1", "--build", "2"], 2), ([__file__], 5), (["no'such\udcff"], 5)],
)
def test_odd_calls_load_nothing(db, tracedock, args, status):
    assert tracedock("reload", *args, check=False).returncode == status
    assert db.value("SELECT count(*) FROM trace") == 0
