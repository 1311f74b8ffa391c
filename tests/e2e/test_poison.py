"""A trace that harms its loader is given up, a good one never is, and a frozen worker holds nothing for long."""

import gzip
import hashlib
import json
import os
import signal
import struct
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import TopicPartition

from support import proxy
from support.disk import filled, small_disk
from support.kafka import MANIFEST_HEADERS, eventually, loads_held, small_trace, stored_frame
from support.roles import login
from support.secure import pgbouncer
from tracegen import container

SHORT_SESSION = ("-X", "session.timeout.ms=1000", "-X", "heartbeat.interval.ms=100")


@pytest.fixture
def relay(db):
    with closing(proxy.DatabaseProxy(db.url)) as own:
        yield own


def assert_given_up(pipeline, db, reason):
    """And the next upload of the same partition loads."""
    pipeline.send("uploads", (small_trace("next"), []))
    assert [outcome["status"] for outcome in pipeline.outcomes(2)] == ["rejected", "loaded"]
    [letter] = pipeline.dead_letters()
    assert (letter["code"], reason in letter["message"]) == ("worker_crashed", True), letter
    assert db.column("SELECT name FROM slice") == ["next"]
    assert db.rows("SELECT * FROM store.attempt") == []


def manifest_of(trace):
    """It names one chunk, at the start of partition 0."""
    chunks = {"key": "k", "partition": 0, "first_offset": 0, "last_offset": 0, "count": 1}
    fields = {"version": 1, "sha256": hashlib.sha256(trace).hexdigest(), "size": len(trace), "chunks": chunks}
    return json.dumps(fields).encode()


@pytest.mark.threads
def test_crashes_are_counted_across_restarts(pipeline, db):
    pipeline.run("topics")
    pipeline.send("uploads", (small_trace("poison"), []))
    with loads_held(db) as next_blocked:
        worker = pipeline.worker("--stop-grace", "1ms")
        for _ in range(2):
            next_blocked()
            os.kill(worker.loader(), signal.SIGKILL)
        next_blocked()
        assert worker.stop() == 0  # which is not the third failure

        worker = pipeline.worker()
        next_blocked()
        assert pipeline.events() == []
        os.kill(worker.loader(), signal.SIGKILL)
    assert_given_up(pipeline, db, "gave up after 3 attempts: the loading process died of signal 9")


@pytest.mark.plain_only
def test_job_timeout_ends_a_hang(pipeline, db, relay, ingest):
    ingest(small_trace("makes the partitions"))
    db.execute("TRUNCATE store.slice")
    worker = pipeline.worker("--database-url", relay.url, "--job-timeout", "1s")
    with relay.trap(proxy.NEW_TRACE_ID) as first:
        pipeline.send("uploads", (small_trace("poison"), []))
        first.wait()
        os.kill(worker.loader(), signal.SIGSTOP)  # this one could not even react to SIGTERM
        with relay.trap(proxy.NEW_TRACE_ID), relay.trap(proxy.NEW_TRACE_ID):
            pipeline.events(1)
    assert_given_up(pipeline, db, "more than 1 s (--job-timeout)")


@pytest.mark.plain_only
@pytest.mark.parametrize(
    "lock", ["store.day IN SHARE MODE", "store.migration IN EXCLUSIVE MODE", "trace IN SHARE MODE"]
)
def test_job_timeout_leaves_out_a_wait_for_partitions_a_migration_or_a_rival(pipeline, db, lock):
    db.execute("DELETE FROM store.day")
    worker = pipeline.worker("--job-timeout", "500ms")
    with loads_held(db, lock) as next_blocked:
        pipeline.send("uploads", (small_trace("patient"), []))
        next_blocked()
        # The job's clock advances with heartbeats, each a tenth of the timeout or more.
        renewals = set()

        def outlasted_the_timeout():
            renewals.update(db.column("SELECT expires_at FROM store.attempt"))
            return len(renewals) > 20 or "--job-timeout" in worker.log

        eventually(outlasted_the_timeout, "heartbeats for twice the timeout")
        assert "--job-timeout" not in worker.log
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


@pytest.mark.plain_only
def test_a_loader_that_outgrows_its_memory_is_ended(pipeline, db, relay):
    """The decoder keeps to its budget, so the memory is libpq's: it gathers a notice that never ends."""
    pipeline.worker("--database-url", relay.url, "--max-memory", "16MiB")
    traps = [relay.trap(proxy.NEW_TRACE_ID) for _ in range(3)]
    with traps[0] as first, traps[1] as second, traps[2] as third:
        pipeline.send("uploads", (small_trace("poison"), []))
        for trap in (first, second, third):
            loader = trap.wait().client
            with suppress(OSError):
                loader.sendall(b"N" + struct.pack(">I", 900 << 20))
                for _ in range(300):
                    loader.sendall(bytes(1 << 20))
    assert_given_up(pipeline, db, "far beyond --max-memory")


def test_a_duplicate_that_the_database_refuses_is_given_up(pipeline, db, ingest):
    """It is decided without its blob, so no attempt is on record."""
    ingest(small_trace("known"))
    db.execute("CREATE UNIQUE INDEX ON store.upload (sha256) WHERE status <> 'rejected'")
    pipeline.worker()
    pipeline.send("uploads", (manifest_of(small_trace("known")), MANIFEST_HEADERS), (small_trace("next"), []))
    refused, following = pipeline.outcomes(2)
    assert (refused["error"]["code"], following["status"]) == ("db_refused", "loaded")


@pytest.mark.plain_only
def test_deaths_of_whole_workers_do_not_by_themselves_condemn_a_trace(pipeline, db):
    worker = pipeline.worker(*SHORT_SESSION)
    with loads_held(db) as next_blocked:
        pipeline.send("uploads", (small_trace("draw"), []))
        next_blocked()
        worker.stop(signal.SIGKILL)
    db.execute("UPDATE store.attempt SET takeovers = 100")  # in place of the earlier ones
    pipeline.worker(*SHORT_SESSION)
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


@pytest.mark.threads
def test_a_frozen_load_is_ended_through_pgbouncer_by_the_workers_role(pipeline, db):
    copying = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%'"
    with (
        login(db, "worker") as account,
        pgbouncer(account.url) as [pooled],
        closing(proxy.DatabaseProxy(pooled)) as relay,
    ):
        sleeper = pipeline.worker("--database-url", relay.url, *SHORT_SESSION)
        with relay.trap(proxy.COPY_DATA) as trap:
            pipeline.upload(small_trace("draw"))
            trap.wait()
            [backend] = db.column(copying)
            with sleeper.frozen():
                successor = pipeline.worker("--database-url", pooled, *SHORT_SESSION)
                pipeline.events(1)
                assert db.rows("SELECT 1 FROM pg_stat_activity WHERE pid = %s", backend) == []
        first, second, *_ = pipeline.events(2)  # the sleeper finds the outcome, and repeats it
        assert (sleeper.stop(), successor.stop()) == (0, 0)
    assert (first, first["data"]["status"]) == (second, "loaded")
    assert "taken over" in successor.log
    assert db.column("SELECT name FROM slice") == ["draw"]


@pytest.mark.plain_only
def test_a_frozen_load_is_ended_by_a_worker_that_only_records_a_duplicate(pipeline, db, relay, ingest):
    """The second worker cannot take the upload over first: it is waiting for the run that the frozen load locked."""
    ingest(small_trace("known"))
    workers = [
        pipeline.worker("--database-url", f"{relay.url}&application_name=client-{number}-", *SHORT_SESSION)
        for number in range(2)
    ]
    for worker in workers:
        worker.await_log("assigned 1 partitions")
    with relay.trap(proxy.COMMIT) as trap:
        pipeline.send("uploads", (small_trace("draw"), [("run", "r")]), partition=0)
        sleeper = workers[trap.wait().name == "client-1-"]
        pipeline.send("uploads", (manifest_of(small_trace("known")), [*MANIFEST_HEADERS, ("run", "r")]), partition=1)
        waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        eventually(lambda: db.rows(waiting), "the duplicate to wait")
        with sleeper.frozen():
            eventually(lambda: pipeline.committed() == 2, "both offsets")
    assert db.column("SELECT status FROM upload ORDER BY finished_at") == ["loaded", "duplicate", "loaded"]


@pytest.mark.plain_only
def test_a_silent_database_does_not_keep_a_worker_from_stopping(pipeline, relay):
    worker = pipeline.worker("--database-url", relay.url, "--stop-grace", "1ms")
    with relay.trap(proxy.RECALL) as trap:
        pipeline.upload(small_trace("draw"))
        trap.wait()
        assert worker.stop() == 0
    assert pipeline.committed() == 0


def test_no_room_to_unpack_is_waited_out(pipeline, tmp_path):
    trace = container.htrace(container.record("padding-plugin", bytes(1 << 20)))
    with small_disk(tmp_path, megabytes=4) as disk:
        worker = pipeline.worker("--spool-dir", disk)
        with filled(disk, spare=100_000):
            pipeline.upload(gzip.compress(trace))
            eventually(lambda: worker.log.count("the gzip wrapper: cannot write") > 3, "more retries than poison gets")
        assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


@pytest.mark.threads
def test_chunks_that_show_late_are_not_missing(pipeline):
    trace = small_trace("late")
    worker = pipeline.worker("--broker-timeout", "60s", "--log-level", "debug")
    pipeline.send("uploads", (manifest_of(trace), MANIFEST_HEADERS))
    eventually(lambda: worker.log.count("; asking again") >= 3, "the worker to miss the chunk repeatedly")
    pipeline.send("chunks", (stored_frame(trace), [("index", "0")]), key="k")
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


@pytest.mark.parametrize("count", [3, pytest.param(2, marks=pytest.mark.plain_only)])
def test_a_recreated_topic_is_read_from_its_start(pipeline, db, count):
    """With as many uploads as the old topic had, the worker is not even sent one."""
    worker = pipeline.worker()
    pipeline.send("uploads", *((small_trace(f"old {number}"), []) for number in range(2)))
    eventually(lambda: pipeline.committed() == 2, "the old offsets")
    assert worker.stop() == 0
    with pipeline.consumer() as consumer:
        old = consumer.committed([TopicPartition(pipeline.topic("uploads"), 0)])
        pipeline.recreate("uploads")
        pipeline.send("uploads", *((small_trace(f"new {number}"), []) for number in range(count)))
        consumer.commit(offsets=old, asynchronous=False)  # as a worker would that was busy meanwhile
    worker = pipeline.worker()
    assert len(pipeline.events(2 + count)) == 2 + count
    assert db.value("SELECT count(*) FROM slice WHERE name LIKE 'new%'") == count
    assert worker.log.count("unread uploads from offset 0") == 1


def test_an_offset_out_of_range_repeats_only_the_last_minute(pipeline):
    pipeline.run("topics")
    for name in ("old", "older than a minute", "recent"):
        time.sleep(0.01)
        pipeline.send("uploads", (small_trace(name), []))
    with pipeline.consumer() as consumer:
        consumer.assign([TopicPartition(pipeline.topic("uploads"), 0, 2)])
        _, recent_ms = consumer.poll(30).timestamp()
        beyond_the_end = TopicPartition(pipeline.topic("uploads"), 0, 9, f"newest_ms={recent_ms + 60_000}")
        consumer.commit(offsets=[beyond_the_end], asynchronous=False)
    pipeline.worker().await_log("going on at offset 2")
    assert pipeline.outcomes(1)[0]["sha256"] == hashlib.sha256(small_trace("recent")).hexdigest()


@pytest.mark.threads
def test_a_running_worker_follows_a_recreated_topic(pipeline, db):
    worker = pipeline.worker()
    pipeline.send("uploads", (small_trace("old"), []))
    eventually(lambda: pipeline.committed() == 1, "the old offset")
    with worker.frozen():
        pipeline.recreate("uploads")
        pipeline.send("uploads", *((small_trace(f"new {number}"), []) for number in range(2)))
    pipeline.events(3)
    assert db.column("SELECT name FROM slice ORDER BY name") == ["new 0", "new 1", "old"]
