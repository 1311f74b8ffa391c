"""A database that fails over or is restored: commands find the primary, waits go on, and no id is given twice."""

import json
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from support import proxy
from support.database import Database, temporary_database
from support.deployment import run
from support.kafka import PATIENCE, Pipeline, eventually, small_trace
from support.program import Ingest, Program

pytestmark = pytest.mark.plain_only


def publish_ids(url, scratch, name):
    """Loads a trace, judges it and relabels it, and returns the ids that came of that."""
    program = Program(TRACEDOCK_DATABASE_URL=url)
    trace_id = Ingest(program, scratch)(small_trace(name), "--build", name)
    program("gate", "--baseline", name, "--candidate", "first", check=False)
    program("relabel", trace_id, "--set", "lab=a")
    with closing(Database(url)) as db:
        newest = {table: db.value(f"SELECT max({table}_id) FROM store.{table}") for table in ("run", "verdict")}
        return {"trace": trace_id, "correction": db.value("SELECT max(correction_id) FROM store.correction"), **newest}


def assert_all_later(ids, earlier):
    assert [kind for kind in ids if ids[kind] <= earlier[kind]] == []


def with_hosts(url, *ports):
    parts = urlsplit(url)
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@{hosts}").geturl()


@pytest.mark.long
def test_an_asynchronous_failover(own_stack, stack, tmp_path):
    own_stack.up(kafka=False, cluster=True, synchronous=False)
    standby_first = with_hosts(own_stack.database_url, own_stack.port("standby"), own_stack.port("postgres"))
    standby_only = with_hosts(own_stack.database_url, own_stack.port("standby"))
    program = Program(TRACEDOCK_DATABASE_URL=standby_first)
    program("migrate")
    publish_ids(standby_first, tmp_path, "first")
    on_standby = Program(TRACEDOCK_DATABASE_URL=standby_only)
    eventually(lambda: "lab=a" in on_standby("status", check=False).stdout, "the standby to catch up")

    write = ("pin", "add", "first")
    for refused in (
        program(*write, "--database-url", f"{standby_first}?target_session_attrs=any", check=False),
        program(*write, env={"PGTARGETSESSIONATTRS": "standby"}, check=False),
    ):
        assert "SQLSTATE 25006" in refused.stderr

    with closing(Pipeline(stack.brokers, standby_only, tmp_path)) as pipeline:
        worker = pipeline.worker(ready=False)
        worker.await_log("PostgreSQL is read-only")
        own_stack.stop("standby")
        publish_ids(standby_first, tmp_path, "lost")
        lost = publish_ids(standby_first, tmp_path, "lost too")
        with closing(Database(standby_first)) as db:  # a burst, which runs ahead of the clock
            lost["trace"] = db.value("SELECT max(store.new_trace_id()) FROM generate_series(1, 3000)")
        own_stack.promote()
        assert pipeline.upload(small_trace("after"), "--wait")["trace_id"] > lost["trace"]
    assert "lost" not in program("status").stdout
    assert_all_later(publish_ids(standby_first, tmp_path, "later"), lost)


@pytest.mark.long
def test_a_restored_dump_gives_no_id_again(postgres, db, tmp_path):
    publish_ids(db.url, tmp_path, "first")
    run("pg_dump", "--format=custom", "--file", tmp_path / "dump", db.url)
    published = publish_ids(db.url, tmp_path, "lost")
    for name in ("restored", "restored again"):
        with temporary_database(postgres.database_url) as restored:
            run("pg_restore", "--exit-on-error", "--dbname", restored.url, tmp_path / "dump")
            ids = publish_ids(restored.url, tmp_path, name)
            assert_all_later(ids, published)
            published = ids


@pytest.mark.long
@pytest.mark.parametrize("moment", ["in COPY", "between loads"])
def test_loading_resumes_when_the_primarys_host_falls_silent(pipeline, db, moment):
    port = urlsplit(db.url).port
    with closing(proxy.DatabaseProxy(with_hosts(db.url, port, port))) as relay, ExitStack() as held:
        pipeline.worker("--database-url", f"{relay.url}&connect_timeout=3")
        pipeline.upload(small_trace("before"), "--wait")
        if moment == "in COPY":
            trap = held.enter_context(relay.trap(proxy.COPY_DATA))
            pipeline.upload(small_trace("during"))
            trap.wait()
        relay.fall_silent()
        pipeline.upload(small_trace("after"))
        sent = 3 if moment == "in COPY" else 2
        eventually(lambda: db.value("SELECT count(*) FROM slice") == sent, "loads, before TCP gives up", seconds=60)
        pipeline.close()  # while the worker can still reach the database


def test_a_waiting_gate_outlasts_dropped_connections(tracedock, db, ingest):
    ingest(small_trace("old"), "--build", "1")
    flags = ("--baseline", "1", "--candidate", "2", "--runs", "1", "--wait", "--json")
    polling = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tracedock'"
        " AND state = 'idle' AND query NOT LIKE '%%schema_version%%' AND query <> '' AND pid <> ALL (%s::int[])"
    )
    with tracedock.start("gate", *flags, stdout=subprocess.PIPE) as gate:
        try:
            ended = []
            for _ in range(2):
                ended += eventually(lambda seen=ended: db.column(polling, seen), "the gate to wait", seconds=20)
                db.execute("SELECT pg_terminate_backend(%s)", ended[-1])
            ingest(small_trace("new"), "--build", "2")
            result = json.loads(gate.communicate(timeout=PATIENCE)[0])
        finally:
            gate.kill()
    assert result["verdict_id"] == db.value("SELECT verdict_id FROM store.verdict")
