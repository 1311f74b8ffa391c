"""A worker runs several jobs in one memory budget, commits in order, and shows when it makes no progress."""

import os
import signal
import struct
from contextlib import closing, contextmanager, suppress

import pytest
from confluent_kafka import Consumer

from support import proxy
from support.kafka import PATIENCE, Pipeline, eventually, loads_held, small_trace
from support.monitor import LISTEN, Monitor
from tracegen import container

HELD = [("run", "held")]
STALLED = "tracedock_no_progress_seconds"
IMPATIENT = (*LISTEN, "--stall-timeout", "1s")


@pytest.fixture
def line(stack, db, tmp_path):
    """A pipeline of one partition."""
    with closing(Pipeline(stack.brokers, db.url, tmp_path, partitions=1)) as own:
        yield own


@pytest.fixture
def relay(db):
    with closing(proxy.DatabaseProxy(db.url)) as own:
        yield own


def big_trace(mark):
    return container.htrace(container.record("padding-plugin", mark + bytes(33 << 20)))


@contextmanager
def run_held(db):
    """Loads of the run "held" wait just before their commit. Gives a function that counts them."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    with db.connect() as connection, connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('held', 0))")
        yield lambda: db.value(waiting)


def fail_run(db):
    """Uploads of the run "held" meet a fault that is retried for ever."""
    db.execute(
        "CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
        "CREATE TRIGGER refuse BEFORE INSERT ON store.upload FOR EACH ROW"
        " WHEN (NEW.labels ->> 'run' = 'held') EXECUTE FUNCTION public.refuse()"
    )


def send_small(pipeline, *names):
    pipeline.send("uploads", *((small_trace(name), [("build", name)]) for name in names))


def builds(pipeline, count):
    return [outcome["labels"].get("build") for outcome in pipeline.outcomes(count)]


@pytest.mark.threads
def test_small_uploads_pass_big_ones_in_order_and_their_offsets_wait(line, db):
    worker = line.worker("--stop-grace", "1ms")
    with run_held(db) as held:
        for mark in (b"1", b"2"):
            line.upload(big_trace(mark), "--run", "held")
        eventually(held, "the first big load")
        send_small(line, *"abcd")
        assert builds(line, 4) == list("abcd")
        assert held() == 1  # the second big one has left the other slot free
        assert worker.stop() == 0
        assert line.committed() == 0

    line.worker()
    eventually(lambda: line.committed() == 6, "all offsets")
    assert db.column("SELECT status FROM upload") == ["loaded"] * 6
    assert db.column("SELECT name FROM slice ORDER BY name") == list("abcd")


@pytest.mark.threads
def test_the_first_of_two_uploads_of_a_big_file_is_the_one_that_loads(line, db):
    worker = line.worker("--jobs", "3", "--stop-grace", "60s", "--log-level", "debug")
    file = line.file(big_trace(b""))
    with run_held(db) as held:
        first, second = line.upload(file, "--run", "held"), line.upload(file)
        send_small(line, "a")
        line.events(1)
        eventually(held, "the first load")
        assert second["upload_id"] not in worker.log
    assert [(event["id"], event["data"]["status"]) for event in line.events(3)[1:]] == [
        (first["upload_id"], "loaded"),
        (second["upload_id"], "duplicate"),
    ]


@pytest.mark.threads
def test_sigterm_lets_every_job_in_hand_finish_and_starts_no_other(pipeline, db):
    worker = pipeline.worker("--stop-grace", "60s")
    with run_held(db) as held:
        for partition in (0, 1):
            pipeline.send("uploads", (small_trace(str(partition)), HELD), partition=partition)
        eventually(lambda: held() == 2, "both loads")
        send_small(pipeline, "late")
        worker.process.terminate()
        worker.await_log("stopping")
    assert worker.process.wait(PATIENCE) == 0
    assert (pipeline.committed(), db.column("SELECT name FROM slice ORDER BY name")) == (2, ["0", "1"])


@pytest.mark.threads
def test_a_rebalance_commits_nothing_past_a_waiting_upload(line, db):
    quick = ("-X", "heartbeat.interval.ms=100")
    first = line.worker(*quick)
    with run_held(db) as held:
        line.upload(big_trace(b"running"), "--run", "held")
        line.upload(big_trace(b"waiting"))
        send_small(line, "a")
        line.events(1)
        eventually(held, "the big load")
        second = line.worker(*quick)
        eventually(lambda: first.log.count("assigned") > 1, "the rebalance")
        send_small(line, "b")
        eventually(lambda: "b" in builds(line, 0), "an upload after it")
        assert line.committed() == 0
    assert second.stop() == 0
    eventually(lambda: line.committed() == 4, "all offsets")
    assert db.column("SELECT status FROM upload") == ["loaded"] * 4


@pytest.mark.plain_only
def test_uploads_that_keep_failing_stop_no_others_and_restart_no_worker(pipeline, db):
    fail_run(db)
    worker = pipeline.worker(*IMPATIENT)
    monitor = Monitor(worker)
    monitor.await_ready()
    for partition in (0, 1):  # as many as there are slots
        pipeline.send("uploads", (small_trace(f"failing {partition}"), HELD), partition=partition)
    send_small(pipeline, "a", "b")
    assert builds(pipeline, 2) == ["a", "b"]
    eventually(lambda: monitor.metrics()[STALLED] > 1.5, "the metric to rise")
    assert (monitor.get("/healthz")[0], monitor.get("/readyz")[0], pipeline.committed()) == (200, 503, 0)
    db.execute("DROP TRIGGER refuse ON store.upload")
    eventually(lambda: pipeline.committed() == 4, "all offsets")
    monitor.await_ready()


@pytest.mark.plain_only
def test_a_worker_reads_only_so_far_past_unfinished_uploads(line, db):
    line.run("topics")
    filler = (bytes(900_000), [])  # each is rejected at once
    with run_held(db) as held:
        line.send("uploads", (small_trace("a"), HELD), *[filler] * 80)
        worker = line.worker("--jobs", "1", "--stop-grace", "1ms", "--log-level", "debug")
        worker.await_log("reads no further")
        eventually(held, "the load")
        assert line.events() == []  # with one job, nothing overtakes
    eventually(lambda: line.committed() == 81, "all offsets")


@pytest.mark.plain_only  # a sanitizer's own memory would count
def test_loads_that_outgrow_the_budget_together_take_turns_unblamed(pipeline, db, relay):
    """The memory is libpq's, which gathers a long notice. Either load alone is within the bound."""
    worker = pipeline.worker("--database-url", relay.url, "--max-memory", "16MiB")
    with relay.trap(proxy.NEW_TRACE_ID) as first, relay.trap(proxy.NEW_TRACE_ID) as second:
        links = []
        for partition, trap in enumerate((first, second)):
            pipeline.send("uploads", (small_trace(str(partition)), []), partition=partition)
            links.append(trap.wait())
        older = worker.loader()
        for link in links:
            with suppress(OSError):
                link.client.sendall(b"N" + struct.pack(">I", 200 << 20))
                for _ in range(140):
                    link.client.sendall(bytes(1 << 20))
        worker.await_log("gave way to an older load")
        assert worker.loaders() == [older]
        assert db.column("SELECT failures FROM store.attempt") == [0, 0]
        links[0].cut()
    assert [outcome["status"] for outcome in pipeline.outcomes(2)] == ["loaded", "loaded"]
    assert "worker_crashed" not in worker.log


@pytest.mark.plain_only
def test_a_traces_last_try_has_the_worker_to_itself(pipeline, db):
    worker = pipeline.worker(*LISTEN)
    with loads_held(db) as next_blocked:
        send_small(pipeline, "suspect")
        for _ in range(2):
            next_blocked()
            os.kill(worker.loader(), signal.SIGKILL)
        next_blocked()
        pipeline.send("uploads", (small_trace("neighbour"), []), partition=1)
        monitor = Monitor(worker)
        monitor.await_metric('tracedock_stage_seconds_count{stage="fetch"}', 2)
        monitor.assert_stays_healthy()
        assert len(worker.loaders()) == 1
    assert builds(pipeline, 2) == ["suspect", None]


@pytest.mark.threads
def test_a_job_that_hangs_in_a_call_fails_both_probes_while_another_gets_on(pipeline, relay):
    monitor = Monitor(pipeline.worker("--database-url", relay.url, *IMPATIENT))
    with relay.trap(proxy.RECALL) as trap:
        send_small(pipeline, "hung")
        trap.wait()
        monitor.await_unready("no_progress")
        eventually(lambda: monitor.get("/healthz") == (503, "stalled\n"), "/healthz to fail")
        pipeline.send("uploads", (small_trace("other"), []), partition=1)
        pipeline.events(1)
        assert monitor.metrics()[STALLED] > 1
    monitor.await_ready()
    assert monitor.get("/healthz")[0] == 200


@pytest.mark.plain_only
def test_a_long_load_is_progress_and_one_behind_a_lock_is_no_reason_to_restart(pipeline, db, relay):
    monitor = Monitor(pipeline.worker("--database-url", relay.url, *IMPATIENT))
    with run_held(db):
        with relay.trap(proxy.COPY_DATA) as trap:
            pipeline.send("uploads", (small_trace("long"), HELD))
            trap.wait()
            eventually(lambda: monitor.metrics()["tracedock_job_running_seconds"] > 1.5, "the timeout to pass")
            monitor.await_ready()
        monitor.await_unready("no_progress")
        monitor.assert_stays_healthy()


@pytest.mark.plain_only
def test_a_worker_that_kafka_gives_nothing_while_uploads_wait_is_stalled(pipeline):
    """A member that never answers keeps the group in its rebalance. No error is raised."""
    pipeline.run("topics")
    settings = {"bootstrap.servers": pipeline.brokers, "group.id": pipeline.prefix, "enable.auto.commit": False}
    with closing(Consumer(settings | {"heartbeat.interval.ms": 100})) as member:
        member.subscribe([pipeline.topic("uploads")], on_revoke=lambda *_: None)
        eventually(lambda: member.poll(0.05) or member.assignment(), "the member's partitions")
        send_small(pipeline, "a")
        monitor = Monitor(pipeline.worker(*IMPATIENT, ready=False))
        monitor.await_unready("no_progress")
        eventually(lambda: monitor.get("/healthz") == (503, "stalled\n"), "/healthz to fail")
    pipeline.events(1)
    monitor.await_ready()


@pytest.mark.parametrize("flag", [("--jobs", "0"), ("--jobs", "65"), ("--stall-timeout", "10ms")])
def test_a_setting_out_of_range_is_a_usage_error(pipeline, flag):
    done = pipeline.run("worker", *flag, check=False)
    assert (done.returncode, f"{flag[0]} must be" in done.stderr) == (2, True)
