"""A worker's probes, metrics and log tell an operator the truth, and the alerts read what it exports."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from support.database import Database
from support.deployment import free_port, request
from support.kafka import PATIENCE, Pipeline, eventually, loads_held, small_trace
from support.monitor import LISTEN, Monitor
from support.server import serving
from support.stack import ROOT
from support.tools import tool
from tracegen import container, ftrace

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES, SERVER_RULES = (group["rules"] for group in yaml.safe_load(ALERTS.read_text())["groups"])
MANUAL = (ROOT / "docs/monitoring.md").read_text()

LOADED = 'tracedock_uploads_total{status="loaded",code="ok"}'
OLDEST = "tracedock_oldest_upload_age_seconds"
DATABASE_UP = 'tracedock_dependency_up{dependency="database"}'


def promtool(*args, **options):
    done = subprocess.run([tool("promtool"), *args], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def family(metrics, name):
    """The samples of one metric that are not 0, by the values of their labels."""
    return {
        "/".join(re.findall('"(.*?)"', series)): value
        for series, value in metrics.items()
        if value and series.partition("{")[0] == name
    }


def descriptors(pid):
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(str(link.readlink()))
    return targets


def test_metrics_count_what_happened_and_uploads_add_no_series(pipeline, db):
    monitor = Monitor(pipeline.worker(*LISTEN))
    monitor.await_ready()
    before = monitor.metrics()
    main = ftrace.Task(tid=100, pid=100, name="main")
    three = [mark for ts in (10, 20, 30) for mark in (ftrace.begin(ts, main, "b"), ftrace.end(ts + 5, main))]
    traces = [small_trace("a"), container.htrace(ftrace.record(three))]
    pipeline.send(
        "uploads",
        *[(trace, [("build", 'x"} 1 forged{a="')]) for trace in traces],
        (traces[0], []),
        (b"no trace", []),
        (traces[0], [("sha256", "0" * 64)]),
        (traces[0], [("sha256", "short")]),
    )
    monitor.await_metric('tracedock_stage_seconds_count{stage="total"}', 6)

    after = monitor.metrics()
    assert after.keys() == before.keys()
    assert family(after, "tracedock_uploads_total") == {
        "loaded/ok": 2,
        "duplicate/ok": 1,
        "rejected/unknown_format": 1,
        "rejected/sha256_mismatch": 1,
        "rejected/bad_message": 1,
    }
    assert after["tracedock_loaded_bytes_total"] == sum(map(len, traces))
    assert after["tracedock_loaded_events_total"] == 2 + 6
    rows = db.value("SELECT sum(value::int) FROM store.trace, jsonb_each_text(row_counts)")
    assert after["tracedock_loaded_rows_total"] == rows >= db.value("SELECT count(*) FROM slice") == 4
    counts = {"queue": 6, "fetch": 5, "load": 5, "hash": 2, "decode": 2, "copy": 2, "publish": 6, "total": 6}
    assert family(after, "tracedock_stage_seconds_count") == counts
    buckets = family(after, "tracedock_stage_seconds_bucket")
    assert {stage: buckets[f"{stage}/3600"] for stage in counts} == counts
    seconds = family(after, "tracedock_stage_seconds_sum")
    assert seconds["decode"] < seconds["load"] < seconds["total"]
    promtool("check", "metrics", input=monitor.get("/metrics")[1])


def test_a_long_job_leaves_the_probes_green_and_the_backlog_measured(pipeline, db):
    worker = pipeline.worker(*LISTEN, "--stop-grace", "60s", "--jobs", "1")
    monitor = Monitor(worker)
    with loads_held(db) as next_blocked:
        pipeline.send("uploads", (small_trace("slow"), []), partition=0)
        next_blocked()
        sent = time.time()
        pipeline.send("uploads", *[(small_trace(name), []) for name in "abc"], partition=1)
        monitor.await_metric('tracedock_lag_uploads{partition="1"}', 3)
        waited = time.time() - sent
        metrics = monitor.metrics()
        assert family(metrics, "tracedock_lag_uploads") == {"0": 1, "1": 3}
        assert metrics[OLDEST] >= waited
        assert metrics["tracedock_job_running_seconds"] >= waited
        monitor.assert_stays_healthy()
        monitor.await_ready()

        worker.process.terminate()
        monitor.await_unready("stopping")
        monitor.assert_stays_healthy()
    assert worker.process.wait(PATIENCE) == 0

    monitor = Monitor(pipeline.worker(*LISTEN))
    monitor.await_metric(LOADED, 3)
    monitor.await_metric(OLDEST, 0)
    assert family(monitor.metrics(), "tracedock_lag_uploads") == {}


def test_uploads_that_no_worker_has_taken_are_counted_and_dated(stack, empty_db, tmp_path):
    with closing(Pipeline(stack.brokers, empty_db.url, tmp_path)) as pipeline:
        # Made by the test, so that the topic keeps the sender's times.
        admin = AdminClient({"bootstrap.servers": stack.brokers})
        admin.create_topics([NewTopic(pipeline.topic("uploads"), 2)])[pipeline.topic("uploads")].result(PATIENCE)
        started = time.time()
        producer = Producer({"bootstrap.servers": stack.brokers})
        for partition, hours in [(0, 9), (0, 2), (0, 1), (1, 3)]:
            sent_ms = int(started - hours * 3600) * 1000
            producer.produce(pipeline.topic("uploads"), b"x", partition=partition, timestamp=sent_ms)
        assert producer.flush(PATIENCE) == 0
        pipeline.expire("uploads", 0, before=1)

        monitor = Monitor(pipeline.worker(*LISTEN, ready=False))
        monitor.await_unready("schema_mismatch")
        monitor.await_metric('tracedock_lag_uploads{partition="0"}', 2)
        metrics = monitor.metrics()
        assert metrics['tracedock_lag_uploads{partition="1"}'] == 1
        assert 0 <= metrics[OLDEST] - 3 * 3600 <= time.time() - started + 1
        assert family(metrics, "tracedock_retries_total").keys() == {"schema_mismatch"}


@pytest.mark.long
def test_an_idle_worker_notices_a_stopped_or_frozen_database(stack, own_stack, tmp_path):
    """test_worker.py has the broker's outage."""
    own_stack.up(kafka=False)
    with (
        closing(Database(own_stack.database_url)) as db,
        closing(Pipeline(stack.brokers, db.url, tmp_path)) as pipeline,
    ):
        pipeline.run("migrate")
        worker = pipeline.worker(*LISTEN)
        monitor = Monitor(worker)
        monitor.await_ready()
        own_stack.stop("postgres")
        monitor.await_unready("db_unavailable")
        monitor.assert_stays_healthy()
        assert monitor.metrics()[DATABASE_UP] == 0
        own_stack.start("postgres")
        monitor.await_ready()

        backend = db.value("SELECT pid FROM pg_stat_activity WHERE query = 'SHOW transaction_read_only'")
        os.kill(backend, signal.SIGSTOP)
        try:
            worker.await_log("not ready: db_unavailable: no answer from PostgreSQL")
            monitor.assert_stays_healthy()
            monitor.await_ready()  # on a new connection
        finally:
            os.kill(backend, signal.SIGCONT)


def test_without_a_broker_the_backlog_is_unknown_rather_than_0(pipeline):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        brokers = f"127.0.0.1:{closed.getsockname()[1]}"
        worker = pipeline.worker(*LISTEN, "--brokers", brokers, "--broker-timeout", "200ms", ready=False)
        monitor = Monitor(worker)
        monitor.await_unready("kafka_unavailable")
        monitor.assert_stays_healthy()
        monitor.await_metric(DATABASE_UP, 1)
        assert [series for series in monitor.metrics() if series.startswith(("tracedock_lag", OLDEST))] == []
        assert worker.stop() == 0


def test_the_port_serves_past_idle_clients_and_no_loader_inherits_it(pipeline, db):
    worker = pipeline.worker(*LISTEN)
    monitor = Monitor(worker)
    with socket.create_connection(("127.0.0.1", monitor.port)) as idle:
        idle.sendall(b"GET /metr")
        assert monitor.get("/healthz?verbose") == (200, "ok\n")
        assert monitor.get("/healthz", "HEAD") == (200, "")
        assert monitor.get("/")[0] == 404
        assert monitor.get("/metrics", "POST")[0] == 405

        with loads_held(db) as next_blocked:
            pipeline.upload(small_trace("a"))
            next_blocked()
            os.kill(worker.loader(), signal.SIGKILL)
            next_blocked()  # a new loader, started while that client was connected
            standard = {str(Path(f"/proc/{worker.process.pid}/fd/{fd}").readlink()) for fd in (1, 2)}
            shared = set(descriptors(worker.loader())) & set(descriptors(worker.process.pid))
    assert [target for target in shared if target.startswith(("socket:", "pipe:")) and target not in standard] == []
    monitor.await_metric(LOADED, 1)
    assert family(monitor.metrics(), "tracedock_retries_total") == {"worker_crashed": 1}


def test_a_bad_or_taken_address_is_a_usage_error(pipeline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, cause in [
            (f"127.0.0.1:{taken.getsockname()[1]}", "Address already in use"),
            ("9464", "expected HOST:PORT"),
            ("127.0.0.1:65536", "expected HOST:PORT"),
            ("::1:9464", "expected HOST:PORT"),
        ]:
            done = pipeline.run("worker", "--listen", address, check=False)
            assert done.returncode == 2
            assert f'cannot listen on "{address}": {cause}' in done.stderr


def test_json_lines_carry_the_upload_id_and_no_secret(pipeline, db):
    secrets = ("-X", "sasl.password=hunter2", "-X", "ssl.key.password=hunter2", "-X", "debug=conf,security")
    worker = pipeline.worker(*LISTEN, "--log-format", "json", "--log-level", "debug", *secrets)
    odd = 'a","level":"\\n%s\u2028é'
    with loads_held(db) as next_blocked:
        pipeline.send("uploads", (small_trace("a"), []), (small_trace("b"), [("recorded_at", odd)]))
        next_blocked()
        os.kill(worker.loader(), signal.SIGKILL)
    loaded, rejected = (event["id"] for event in pipeline.events(2))
    assert worker.stop() == 0

    entries = [json.loads(line) for line in worker.log.splitlines()]
    for entry in entries:
        assert entry.keys() - {"upload_id"} == {"time", "level", "message"}
        assert datetime.strptime(entry["time"][:19], "%Y-%m-%dT%H:%M:%S")
    about_uploads = [entry for entry in entries if "upload_id" in entry]
    assert [(entry["upload_id"], entry["level"], entry["message"].split()[0]) for entry in about_uploads] == [
        (loaded, "debug", "took"),
        (loaded, "warning", "worker_crashed:"),
        (loaded, "info", "loaded"),
        (rejected, "debug", "took"),
        (rejected, "warning", "rejected"),
    ]
    assert odd.replace("\u2028", " ") in about_uploads[-1]["message"]
    assert "sasl.password" in worker.log
    assert "hunter2" not in worker.log
    assert urlsplit(db.url).password not in worker.log


def test_an_upload_left_unfinished_is_logged_with_its_id(pipeline, db):
    worker = pipeline.worker("--log-format", "json", "--stop-grace", "0")
    with loads_held(db) as next_blocked:
        receipt = pipeline.upload(small_trace("a"))
        next_blocked()
        assert worker.stop() == 0
    (entry,) = [entry for entry in map(json.loads, worker.log.splitlines()) if "upload_id" in entry]
    assert entry["upload_id"] == receipt["upload_id"]
    assert entry["message"].startswith("left unfinished")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "set --database-url"),
        (("--database-url", "postgresql:///unused"), "no Kafka broker"),
        (("--threads", os.fsdecode(b'"\n\x1b[2J\xff')), 'not ""  [2J\ufffd"'),
    ],
)
def test_the_error_that_ends_a_worker_is_json_too(offline, flags, cause):
    done = offline("worker", "--log-format", "json", *flags, check=False)
    entry = json.loads(done.stderr)
    assert (done.returncode, entry["level"]) == (2, "error")
    assert cause in entry["message"]


@pytest.mark.plain_only
def test_alerts_fire_when_they_should_and_each_has_a_remedy():
    cases = Path(__file__).with_name("alert_cases.yml")
    promtool("check", "rules", "--lint-fatal", ALERTS)
    promtool("test", "rules", cases)
    checks = [check for test in yaml.safe_load(cases.read_text())["tests"] for check in test["alert_rule_test"]]
    names = {rule["alert"] for rule in RULES + SERVER_RULES}
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == names
    assert {check["alertname"] for check in checks if not check.get("exp_alerts")} == names
    assert set(re.findall(r"^\| `(Tracedock\w+)`", MANUAL, re.MULTILINE)) == names


@pytest.mark.plain_only
def test_the_alerts_and_the_manual_name_what_is_exported(pipeline):
    monitor = Monitor(pipeline.worker(*LISTEN))
    monitor.await_ready()
    page = monitor.get("/metrics")[1]
    documented = re.findall(r"^\| `(tracedock_\w+)` \| (\w+)", MANUAL, re.MULTILINE)
    assert sorted(documented) == sorted(re.findall(r"^# TYPE (\w+) (\w+)", page, re.MULTILINE))
    check_rules(RULES, page)


@pytest.mark.plain_only
def test_the_servers_alerts_name_what_is_exported(pipeline, db):
    port = free_port()
    with serving(db, "--monitor-listen", f"127.0.0.1:{port}", pipeline=pipeline) as server:
        server.get("/")
        eventually(lambda: b"oldest_pending_seconds{" in request(port, "/metrics"), "the queue's length")
        check_rules(SERVER_RULES, request(port, "/metrics").decode())


def check_rules(rules, page):
    """They name only series, labels and values that are on the page."""
    for rule in rules:
        selectors = re.findall(r"(tracedock_\w+)(?:\{(.*?)\})?", rule["expr"])
        assert selectors, rule["alert"]
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", rule["expr"]))))
        for name, matchers in selectors:
            series = "\n".join(re.findall(rf"^{name}[ {{].*", page, re.MULTILINE))
            assert series, name
            is_condition = re.search(rf"and ignoring .*{name}", rule["expr"])  # it gives the result no labels
            for label in set() if is_condition else grouped - {"namespace", "job"}:  # Prometheus adds those
                assert f'{label}="' in series, rule["alert"]
            for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
                for value in values.split("|"):
                    assert f'{label}="{value}"' in series or (label, value) == ("status", "5.."), rule["alert"]


def footprint(pid):
    """KiB of memory that is no mapped file, descriptors, and threads."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]), len(descriptors(pid)), int(status["Threads"])


@pytest.mark.long
def test_a_thousand_traces_leave_memory_and_descriptors_flat(pipeline, db):
    db.execute(f"ALTER DATABASE {db.name} SET synchronous_commit = off")
    worker = pipeline.worker(*LISTEN)
    monitor = Monitor(worker)
    monitor.await_ready()
    processes = (worker.process.pid, worker.loader())
    footprints = []
    for done in range(100, 1001, 100):
        pipeline.send("uploads", *[(small_trace(f"t{n}"), [("build", str(n))]) for n in range(done - 100, done)])
        monitor.await_metric(LOADED, done)
        footprints.append([footprint(pid) for pid in processes])

    assert db.value("SELECT count(DISTINCT name) FROM slice") == 1000
    assert worker.loader() == processes[1]
    for history in zip(*footprints, strict=True):
        memory, files, threads = zip(*history, strict=True)
        # The least of three readings, since a probe or a closing connection may be caught in one.
        assert min(memory[-3:]) - min(memory[2:5]) <= 256
        assert min(files[-3:]) <= min(files[2:5])
        assert min(threads[-3:]) <= min(threads[2:5])
