"""Retention: what goes, what stays, and that nobody else notices."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from support.kafka import eventually, small_trace
from support.recordings import perf_recording
from tracegen import container, ftrace


def partitions(db, day):
    return db.column("SELECT relname FROM pg_class WHERE relkind = 'r' AND relname LIKE %s", f"%_{day:%Y%m%d}")


def test_detail_goes_by_whole_days_and_a_new_upload_restores_it(db, ingest, calendar, maintain):
    old = ingest(perf_recording(3), "--build", "1")
    calendar.turn_to(1)
    kept = ingest(perf_recording(5), "--build", "2")
    calendar.turn_to(2)
    rollups = "SELECT m::text FROM metric m UNION ALL SELECT f::text FROM profile_function f ORDER BY 1"
    before = db.column(rollups)
    tables = len(partitions(db, calendar.start))

    planned = maintain("--dry-run")
    assert (planned["traces_expired"], planned["partitions_dropped"], planned["traces_deleted"]) == (1, tables, 0)
    assert db.value("SELECT count(*) FROM perf_sample") == 8

    assert maintain() == {**planned, "dry_run": False}
    assert db.rows("SELECT trace_id, expired FROM trace ORDER BY 1") == [(old, True), (kept, False)]
    assert db.rows("SELECT trace_id, count(*) FROM perf_sample GROUP BY 1") == [(kept, 5)]
    assert before
    assert db.column(rollups) == before
    assert partitions(db, calendar.start) == []
    assert len(partitions(db, calendar.start + timedelta(4))) == tables
    assert db.value("SELECT count(*) FROM pg_stats WHERE tablename = 'perf_sample' AND inherited") > 0

    again = ingest.result(perf_recording(3), "--build", "1")
    assert again["status"] == "loaded"
    assert db.value("SELECT count(*) FROM perf_sample WHERE trace_id = %s", again["trace_id"]) == 3
    assert db.column("SELECT trace_id FROM run JOIN run_trace USING (run_id) WHERE build = '1'") == [again["trace_id"]]


@pytest.mark.plain_only
def test_rollups_go_later_but_never_from_a_pinned_build_or_half_a_run(db, tracedock, ingest, calendar, maintain):
    gone = ingest(perf_recording(1), "--build", "gone")
    pinned = ingest(perf_recording(2), "--build", "pinned")
    ingest(perf_recording(2), "--build", "gone")
    first_half = ingest(perf_recording(3), "--build", "split", "--run", "r")
    ingest.result(b"no trace")
    tracedock("pin", "add", "pinned")
    calendar.turn_to(1)
    second_half = ingest(perf_recording(4), "--build", "split", "--run", "r")
    calendar.turn_to(2)
    kept = "SELECT build, name, value FROM run JOIN run_metric USING (run_id) WHERE build <> 'gone' ORDER BY 1, 2"
    before = db.rows(kept)
    assert {build for build, _, _ in before} == {"pinned", "split"}

    planned = maintain("--rollup-days", 1, "--dry-run")
    assert (planned["runs_deleted"], planned["traces_deleted"], planned["rejections_deleted"]) == (2, 1, 1)
    assert maintain("--rollup-days", 1) == {**planned, "dry_run": False}
    assert db.column("SELECT trace_id FROM trace ORDER BY 1") == [pinned, first_half, second_half]
    assert db.column("SELECT build FROM run ORDER BY 1") == ["pinned", "split"]
    assert db.rows(kept) == before
    for table in [*db.column("SELECT name FROM store.relation"), "upload"]:
        assert db.value(f"SELECT count(*) FROM store.{table} WHERE trace_id = %s", gone) == 0, table

    tracedock("pin", "remove", "pinned")
    assert maintain("--rollup-days", 1)["traces_deleted"] == 1


@pytest.mark.plain_only
def test_a_gated_metric_past_the_cut_outlives_the_detail_and_half_done_detaches_end(db, ingest, calendar, maintain):
    main = ftrace.Task(tid=100, pid=100, name="main")
    events = []
    for index, (name, dur) in enumerate([(f"big{chr(0x4E00 + n)}", 900) for n in range(1500)] + [("tiny", 7)]):
        events += [ftrace.begin(1_000 * (index + 1), main, name), ftrace.end(1_000 * (index + 1) + dur, main)]
    ingest(container.htrace(ftrace.record(events)))
    tiny = "SELECT value FROM metric WHERE name = 'slice_sum/tiny'"
    assert db.column(tiny) == []
    db.execute(
        "INSERT INTO store.verdict (baseline, candidate, verdict, policy, result) VALUES ('{}', '1', 'pass', %s, '{}')",
        json.dumps({"metrics": ["slice_sum/tiny"]}),
    )
    day = f"{calendar.start:%Y%m%d}"
    db.execute(f"ALTER TABLE store.thread DETACH PARTITION store.thread_{day}")
    with db.connect() as reader, reader.transaction(), db.connect() as administrator:
        reader.execute("SELECT count(*) FROM slice")
        administrator.execute("SET lock_timeout = '100ms'")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            administrator.execute(f"ALTER TABLE store.slice DETACH PARTITION store.slice_{day} CONCURRENTLY")
    assert db.value("SELECT count(*) FROM pg_inherits WHERE inhdetachpending") == 1

    calendar.turn_to(2)
    maintain()
    assert db.column(tiny) == [7]
    assert partitions(db, calendar.start) == []


@pytest.mark.plain_only
def test_neither_a_load_nor_a_reader_in_flight_loses_rows(db, tracedock, ingest, calendar, maintain, tmp_path):
    ingest(small_trace("early"))
    (tmp_path / "late").write_bytes(small_trace("late"))
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor(1) as pool:
        with db.connect() as brake, brake.transaction():
            brake.execute("LOCK store.metric_bundle IN SHARE MODE")
            load = pool.submit(tracedock, "ingest", tmp_path / "late")
            eventually(lambda: db.value(waiting), "the load to block")
            calendar.turn_to(2)
            assert maintain("--lock-wait", 0)["postponed"]["days_closed"] == 1
        load.result()

    with db.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert reader.execute("SELECT count(*) FROM trace WHERE NOT expired").fetchone()[0] >= 1
        assert maintain("--lock-wait", 0)["partitions_dropped"] == 0
        assert sorted(reader.execute("SELECT name FROM slice").fetchall()) == [("early",), ("late",)]

    assert maintain()["postponed"] == {}
    assert db.column("SELECT expired FROM trace") == [True, True]
    assert db.column("SELECT name FROM slice") == []


def test_workers_cross_midnight_during_retention_and_a_long_query(db, pipeline, ingest, calendar, maintain):
    """The long query ends only once all the others have finished, so any stall behind it fails the test."""
    ingest(small_trace("old"))
    calendar.turn_to(2)
    watched = ingest(small_trace("watched"))
    workers = [pipeline.worker(), pipeline.worker()]
    with db.connect() as dashboard, dashboard.transaction(), ThreadPoolExecutor(2) as pool:
        # A view would read the catalogue too, and then not even the rows may go.
        dashboard.execute(f"SELECT * FROM store.slice JOIN store.thread USING (trace_id) WHERE trace_id = {watched}")
        db.execute("SET statement_timeout = '30s'")
        retentions = [pool.submit(maintain, "--lock-wait", "1s") for _ in range(2)]
        sent = 0
        while sent < 6 or not all(retention.done() for retention in retentions):
            pipeline.send("uploads", (small_trace(f"new{sent}"), []), partition=sent % 2)
            sent += 1
            if sent == 3:
                pipeline.outcomes(sent)
                calendar.turn_to(3)
            assert db.column("SELECT name FROM slice WHERE trace_id = %s", watched) == ["watched"]
            time.sleep(0.1)
        assert all(retention.result()["postponed"]["partitions_dropped"] for retention in retentions)
        assert {outcome["status"] for outcome in pipeline.outcomes(sent)} == {"loaded"}
        # Its table could not be dropped, but the old rows are gone.
        maintain("--lock-wait", 0)
        assert sorted(db.column("SELECT name FROM slice")) == sorted(["watched", *(f"new{n}" for n in range(sent))])

    assert db.value("SELECT count(DISTINCT trace_id / 10000000) FROM slice WHERE name LIKE 'new%'") == 2
    assert not any("will retry" in worker.log for worker in workers)
    assert maintain()["postponed"] == {}
    assert partitions(db, calendar.start) == []


@pytest.mark.plain_only
def test_the_owners_rights_functions_remove_only_what_is_due(db, ingest, calendar):
    trace = ingest(small_trace("fresh"))
    db.execute("SET ROLE tracedock_maintainer")
    today = f"slice_{calendar.start:%Y%m%d}"
    for chore, item in [("traces_expired", trace), ("traces_deleted", trace), ("partitions_dropped", today)]:
        assert db.value("SELECT store.do_chore(%s, 1, %s)", chore, [str(item)]) == 0
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        db.execute("SELECT store.do_chore('traces_expired', -1, %s)", [str(trace)])
    for sql in ["DELETE FROM store.pin", "TRUNCATE store.slice", f"DROP TABLE store.{today}"]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(sql)
    db.execute("SET ROLE tracedock_reader")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("SELECT store.do_chore('days_closed', 1, '{}')")


@pytest.mark.parametrize("flags", [("--detail-days", 0), ("--detail-days", 9, "--rollup-days", 8)])
def test_days_that_would_drop_too_much_are_refused(offline, flags):
    done = offline("maintain", "--database-url", "dbname=unused", *flags, check=False)
    assert done.returncode == 2
    assert "-days" in done.stderr
