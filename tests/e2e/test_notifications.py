"""`serve` relays the outbox to Kafka and to a stand-in webhook. The specification's own library checks signatures."""

import base64
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest
import standardwebhooks

from support.history import trace
from support.kafka import eventually
from support.monitor import Monitor
from support.server import serving
from support.webhook import Webhook

SECRETS = [f"whsec_{base64.b64encode(bytes([byte]) * size).decode()}" for byte, size in [(1, 32), (2, 24)]]
MONITOR = ("--monitor-listen", "127.0.0.1:0")
PENDING = 'tracedock_notifications_pending{channel="%s"}'


@pytest.fixture
def webhook():
    with closing(Webhook()) as webhook:
        yield webhook


@pytest.fixture
def flags(webhook, tmp_path):
    (tmp_path / "secret").write_bytes(("\ufeff" + "\r\n".join(SECRETS) + "\r\n").encode())
    return [
        "--webhook-url",
        f"http://me:hunter2@{webhook.address}/hunter3",
        "--webhook-secret-file",
        tmp_path / "secret",
    ]


def queue(db, build, age="0"):
    db.execute("CALL store.queue_notification('tracedock.verdict.failed', 'default', %s, '{}')", build)
    db.execute("UPDATE store.notification SET created_at = created_at - %s::interval WHERE build = %s", age, build)


def states(db, channel="webhook"):
    return dict(db.rows("SELECT build, state FROM notification WHERE channel = %s", channel))


def await_delivery(db, build, channel="webhook"):
    eventually(lambda: states(db, channel)[build] == "delivered", f"{build} to be delivered")


def test_a_verdict_and_a_step_reach_both_channels(db, pipeline, tracedock, webhook, flags, tmp_path):
    name = 'draw "<b>" \\ é'
    for build in range(8):
        files = [tmp_path / f"{build}-{run}.txt" for run in range(3)]
        for run, path in enumerate(files):
            path.write_bytes(trace(3 * build + run, {name: 150 if build > 3 else 100}))
        tracedock("ingest", *files, "--build", f"b{build}", "--project", "gallery", "--branch", "a&b")
    verdict = tracedock.json("gate", "--baseline", "b0", "--candidate", "b7", check=False)
    tracedock("detect")

    with serving(db, *flags, "--public-url", "https://perf.example.com/td", pipeline=pipeline) as server:
        [red], [step] = webhook.of("b7", 1), webhook.of("b4", 1)
        await_delivery(db, "b4", "kafka")
        records = pipeline.records("notifications", 2)
        assert "hunter" not in server.log + Path(f"/proc/{server.process.pid}/cmdline").read_text()

    assert [record.value() for record in records] == [red.body, step.body]
    assert records[0].headers() == [("content-type", b"application/cloudevents+json")]
    for delivery in red, step:
        assert [standardwebhooks.Webhook(secret).verify(delivery.body, delivery.headers) for secret in SECRETS]
        assert delivery.headers["webhook-id"] == delivery.event["id"]
        assert delivery.headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2").decode()
        assert (delivery.event["source"], delivery.event["data"]["project"]) == (
            "/tracedock/projects/gallery",
            "gallery",
        )
        assert delivery.event["data"]["lead"]["name"] == name
        assert f"Grew most: slice {name}" in delivery.event["data"]["cause"]
    assert (red.event["type"], step.event["type"]) == ("tracedock.verdict.failed", "tracedock.change_point.detected")
    assert red.event["data"]["url"] == f"https://perf.example.com/td/verdicts/{verdict['verdict_id']}"
    assert step.event["data"]["url"].startswith("https://perf.example.com/td/metrics/")
    assert step.event["data"]["url"].endswith("?project=gallery&branch=a%26b&scenario=&model=&build=b4")


@pytest.mark.threads
def test_refused_events_are_retried_and_hold_up_no_other(db, webhook, flags):
    webhook.answers = {
        "moved": (307, {"Location": f"http://{webhook.address}/elsewhere"}),
        "busy": (429, {"Retry-After": "600"}),
    }
    queue(db, "stale", "2 hours")
    for build in "moved", "busy", "fine":
        queue(db, build)
    with serving(db, *flags, *MONITOR) as server:
        await_delivery(db, "fine")
        first, second, *_ = webhook.of("moved", 2)
        assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
        assert "url" not in first.event["data"]
        monitor = Monitor(server)
        monitor.await_metric(PENDING % "webhook", 2)
        assert monitor.metrics()['tracedock_notification_attempts_total{channel="webhook",result="failed"}'] >= 2
        assert db.value("SELECT due_at > now() + '9 min' FROM notification WHERE build = 'busy' AND attempts = 1")

        del webhook.answers["moved"]
        await_delivery(db, "moved")
        db.execute(  # eight days pass
            """WITH channel AS (UPDATE store.notification_channel SET since = since - interval '8 days')
               UPDATE store.notification SET created_at = created_at - interval '8 days'"""
        )
        monitor.await_metric('tracedock_notifications_expired{channel="webhook"}', 1)
        assert "answered 307" in server.log
        assert "hunter" not in server.log + str(db.column("SELECT last_error FROM notification"))
    assert {delivery.path for delivery in webhook.deliveries} == {"/hunter3"}
    assert states(db) == {"stale": "unrelayed", "moved": "delivered", "busy": "expired", "fine": "delivered"}


@pytest.mark.plain_only
def test_servers_share_the_events_while_kafka_is_away(db, webhook, flags):
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        # With a colon, as in Java's properties files: that names brokers too.
        away = ["-X", f"bootstrap.servers: 127.0.0.1:{silent.getsockname()[1]}", "--broker-timeout", "200ms"]
        with serving(db, *flags, *away), serving(db, *flags, *away):
            db.execute(
                """DO $$ BEGIN
                       FOR n IN 1..60 LOOP CALL store.queue_notification('t', 'p', n::text, '{}'); END LOOP;
                   END $$"""
            )
            eventually(lambda: set(states(db).values()) == {"delivered"}, "all to be delivered")
    assert sorted(int(delivery.event["subject"]) for delivery in webhook.deliveries) == list(range(1, 61))
    assert set(states(db, "kafka").values()) == {"pending"}


@pytest.mark.long
def test_kills_stops_timeouts_and_a_lost_database_lose_nothing(db, pipeline, webhook, flags):
    webhook.answers["b"] = None
    queue(db, "b")
    with serving(db, *flags, pipeline=pipeline) as server:
        webhook.of("b", 1)
        await_delivery(db, "b", "kafka")
    with serving(db, *flags) as server:
        webhook.of("b", 2)
        server.stop(signal.SIGKILL)
    with serving(db, *flags) as server:
        server.await_log("attempt 3: no answer from the webhook: Timeout")
        del webhook.answers["b"]
        db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND query LIKE '%%store.notification%%' AND pid <> pg_backend_pid()"
        )
        await_delivery(db, "b")
    assert len({delivery.body for delivery in webhook.of("b", 4)}) == 1


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("url", "secret", "complaint"),
    [
        ("http://127.0.0.1:{port}/hunter2", None, "give both"),
        ("ftp://127.0.0.1:{port}/hunter2", SECRETS[0], "--webhook-url takes"),
        ("http://127.0.0.1:{port}/", "hunter2", "a secret is whsec_"),
        ("http://127.0.0.1:{port}/", "whsec_hunter22", "a secret is whsec_"),
    ],
)
def test_wrong_settings_are_refused_without_being_quoted(tracedock, webhook, tmp_path, url, secret, complaint):
    (tmp_path / "secret").write_text(secret or "")
    given = ["--webhook-url", url.format(port=webhook.address.split(":")[1])]
    given += ["--webhook-secret-file", tmp_path / "secret"] if secret else []
    done = tracedock("serve", "--listen", "127.0.0.1:0", *given, check=False)
    assert (done.returncode, complaint in done.stderr, "hunter" in done.stderr) == (2, True, False), done.stderr
