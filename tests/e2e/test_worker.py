"""Workers share the work, and lose or double nothing when they, their loaders or the services stop."""

import re
import signal
import time
from contextlib import closing

import pytest

from support.database import Database
from support.kafka import Pipeline, eventually, loads_held, small_trace
from support.monitor import LISTEN, Monitor

SHORT_SESSION = ("-X", "session.timeout.ms=2000", "-X", "heartbeat.interval.ms=200")


def two_workers(pipeline, *flags):
    workers = [pipeline.worker(*flags), pipeline.worker(*flags)]
    for worker in workers:
        worker.await_log("assigned 1 partitions")
    return workers


def test_two_workers_share_the_partitions_and_a_slow_load_causes_no_rebalance(pipeline, db):
    workers = two_workers(pipeline, *SHORT_SESSION, "-X", "max.poll.interval.ms=2000")
    assignments = [worker.log.count("assigned") for worker in workers]
    with loads_held(db) as next_blocked:
        for partition in (0, 1):
            pipeline.send("uploads", (small_trace("slow"), []), partition=partition)
            next_blocked()
        time.sleep(4)  # twice the poll limit

    eventually(lambda: pipeline.committed() == 2, "both offsets")
    assert sorted(outcome["status"] for outcome in pipeline.outcomes()) == ["duplicate", "loaded"]
    assert db.column("SELECT name FROM slice") == ["slow"]
    assert [worker.log.count("assigned") for worker in workers] == assignments
    assert [worker.log.count(": trace ") for worker in workers] == [1, 1]


def test_sigterm_lets_a_short_job_finish(pipeline, db):
    worker = pipeline.worker("--stop-grace", "60s")
    with loads_held(db) as next_blocked:
        pipeline.upload(small_trace("draw"))
        next_blocked()
        worker.process.terminate()
        worker.await_log("stopping")
    assert worker.process.wait(60) == 0
    assert (pipeline.committed(), [outcome["status"] for outcome in pipeline.outcomes()]) == (1, ["loaded"])


def test_sigterm_rolls_a_long_job_back(pipeline, db):
    worker = pipeline.worker("--stop-grace", "100ms")
    with loads_held(db) as next_blocked:
        pipeline.upload(small_trace("draw"))
        next_blocked()
        assert worker.stop() == 0
    assert (pipeline.committed(), pipeline.events(), db.value("SELECT count(*) FROM upload")) == (0, [], 0)
    pipeline.worker()
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


def test_a_killed_workers_upload_is_taken_over(pipeline, db):
    worker = pipeline.worker(*SHORT_SESSION)
    with loads_held(db) as next_blocked:
        receipt = pipeline.upload(small_trace("draw"))
        next_blocked()
        worker.stop(signal.SIGKILL)
    pipeline.worker(*SHORT_SESSION)
    assert [(event["id"], event["data"]["status"]) for event in pipeline.events(1)] == [
        (receipt["upload_id"], "loaded")
    ]
    assert db.column("SELECT name FROM slice") == ["draw"]


@pytest.mark.long
def test_outages_are_waited_out(own_stack, tmp_path):
    own_stack.up()
    with (
        closing(Database(own_stack.database_url)) as db,
        closing(Pipeline(own_stack.brokers, db.url, tmp_path)) as pipeline,
    ):
        pipeline.run("migrate")
        worker = pipeline.worker("-X", "message.timeout.ms=1000", *LISTEN)
        monitor = Monitor(worker)
        monitor.await_ready()
        with loads_held(db) as next_blocked:
            pipeline.upload(small_trace("broker"))
            next_blocked()
            own_stack.stop("kafka")
        eventually(lambda: re.search("kafka_unavailable.*will retry", worker.log), "a retry")
        monitor.await_unready("kafka_unavailable")
        monitor.await_metric('tracedock_dependency_up{dependency="kafka"}', 0)
        monitor.assert_stays_healthy()
        own_stack.start("kafka")
        pipeline.events(1)
        monitor.await_ready()

        db.close()
        own_stack.stop("postgres")
        pipeline.upload(small_trace("database"))
        eventually(lambda: worker.log.count("db_unavailable") > 4, "more retries than a bad trace gets")
        monitor.await_unready("db_unavailable")
        monitor.assert_stays_healthy()
        own_stack.start("postgres")

        eventually(lambda: pipeline.committed() == 2, "both offsets")
        assert {outcome["status"] for outcome in pipeline.outcomes()} == {"loaded"}
        assert pipeline.dead_letters() == []
        assert db.column("SELECT name FROM slice ORDER BY name") == ["broker", "database"]


def test_a_worker_leaves_uploads_in_kafka_while_it_does_not_know_the_schema(pipeline, db):
    db.execute("UPDATE store.schema_version SET version = version - 1, oldest_program = 1")
    worker = pipeline.worker(ready=False)
    worker.await_log("schema_mismatch: the schema is older than this program's; run `tracedock migrate`")
    assert "assigned" not in worker.log
    db.execute("UPDATE store.schema_version SET version = version + 1")
    worker.await_log("assigned")

    # A newer program's migration commits after the load has first checked the schema.
    with db.connect() as migration, migration.transaction():
        migration.execute("LOCK store.migration IN EXCLUSIVE MODE")
        migration.execute("INSERT INTO store.schema_version VALUES (99, 99, 99, 'future')")
        pipeline.upload(small_trace("draw"))
        waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        eventually(lambda: db.rows(waiting), "the load to wait for the migration")
    worker.await_log("schema_mismatch: the schema needs a program of schema version 99 or later")
    assert (pipeline.committed(), pipeline.events(), db.value("SELECT count(*) FROM upload")) == (0, [], 0)
    db.execute("DELETE FROM store.schema_version WHERE version = 99")
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]
