"""TLS, SASL and the ACLs of docs/security.md, on a real broker and PostgreSQL that accept nothing less."""

import re
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import confluent_kafka
import pytest

from support import recordings
from support.database import temporary_database
from support.kafka import Pipeline, Worker, small_trace
from support.monitor import LISTEN, Monitor
from support.program import Program
from support.roles import login
from support.secure import SecureStack, kafka_password
from support.stack import ROOT, Stack
from support.tls import certificate

pytestmark = pytest.mark.plain_only


class Site:
    """A pipeline whose every client has its own account, with the secrets in files."""

    def __init__(self, secure, pipeline, scratch):
        self.secure, self.pipeline, self.scratch = secure, pipeline, scratch

    def file(self, text):
        return str(self.pipeline.file(text.encode()))

    def program(self, user, db=None, **settings):
        properties = "".join(f"{key}={value}\n" for key, value in self.secure.properties(user).items())
        settings |= {
            "TRACEDOCK_KAFKA_CONFIG": self.file(properties),
            "TRACEDOCK_KAFKA_PASSWORD_FILE": self.file(kafka_password(user)),
            "TRACEDOCK_LOG_LEVEL": "debug",
        }
        if db:
            password = urlsplit(db.url).password
            url = db.url.replace(f":{password}", "")
            settings["TRACEDOCK_DATABASE_URL"] = f"{url}?sslmode=verify-full&sslrootcert={self.secure.cert}"
            settings["TRACEDOCK_DATABASE_PASSWORD_FILE"] = self.file(password)
        return Program(**self.pipeline.run.settings | settings)

    def allow_as_documented(self):
        page = (ROOT / "docs/security.md").read_text()
        rows = re.findall(r"^\| (uploader|worker|maintainer) \|(.*)\|$", page, re.MULTILINE)
        assert len(rows) == 3
        for user, row in rows:
            *topics, group = [cell.upper().replace(",", " ").split() for cell in row.split("|")[1:]]
            names = map(self.pipeline.topic, ["uploads", "chunks", "completed", "dead"])
            self.secure.allow(user, "TOPIC", dict(zip(names, topics, strict=True)))
            if group:
                self.secure.allow(user, "GROUP", {self.pipeline.prefix: group})


def check_a_load(site, db):
    blob = recordings.chunked_trace("secure")
    with login(db, "worker") as account:
        worker = Worker(site.program("worker", account), site.scratch / "log", *LISTEN, "-X", "debug=security,conf")
        try:
            uploader = site.program("uploader")
            sent = [(blob, "loaded"), (b"no trace", "rejected")]
            for content, status in sent:
                assert uploader.json("upload", site.pipeline.file(content), "--wait", check=False)["status"] == status
            monitor = Monitor(worker)
            monitor.await_ready()
            monitor.await_metric('tracedock_lag_uploads{partition="0"}', 0)
            sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = %s"
            assert db.column(sql, urlsplit(account.url).username) == [True]
        finally:
            assert worker.stop() == 0
            print(worker.log)
    assert db.value("SELECT size FROM trace") == len(blob)
    assert "SASL" in worker.log
    assert not re.search(f"hunter2|{urlsplit(account.url).password}|uthorization failed", worker.log)


def check_repairs(site, db):
    with login(db, "maintainer") as account:
        maintainer = site.program("maintainer", account)
        assert "replayed_as" in maintainer.json("dlq", "replay", "--code", "unknown_format")
        assert maintainer.json("reload", db.value("SELECT trace_id FROM trace"))["status"] == "reloaded"


def check_refusals(site, db):
    other, _ = certificate(site.scratch / "other")
    uploader, owner = site.program("uploader"), site.program("admin", db)
    upload = ["upload", site.pipeline.file(small_trace("refused")), "--broker-timeout", "1s"]
    status = ["status", "--database-url"]
    cases = [
        (uploader, [*upload, "--kafka-password-file", site.file("hunter2")], "Invalid username or password"),
        (uploader, [*upload, "-X", f"ssl.ca.location={other}"], "certificate verify failed"),
        (uploader, [*upload, "--topic-prefix", "another"], "authorization failed"),
        (owner, [*status, f"{db.url}?sslmode=verify-full&sslrootcert={other}"], "certificate verify failed"),
        (owner, [*status, f"{db.url}?sslmode=disable"], "no encryption"),
    ]
    for program, args, cause in cases:
        done = program(*args, check=False)
        assert (done.returncode, cause in done.stderr) == (3, True), done.stderr
        assert not re.search(f"hunter2|{urlsplit(db.url).password}", done.stdout + done.stderr)


def check_scram(site):
    """With the system's librdkafka, and with the recent one that the Python client brings."""
    [recent] = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
    (site.scratch / "librdkafka.so.1").symlink_to(recent)
    upload = ["upload", site.pipeline.file(small_trace("scram")), "-X", "sasl.mechanisms=SCRAM-SHA-512"]
    assert "2.6.1" not in site.program("uploader", LD_LIBRARY_PATH=str(site.scratch))(*upload).stderr

    done = site.program("uploader")(*upload, "--broker-timeout", "2s", check=False)
    is_refused = "invalid credentials" in done.stderr
    assert ("needs librdkafka 2.6.1" in done.stderr, done.returncode) == (is_refused, 3 * is_refused), done.stderr


@pytest.mark.long
def test_a_secured_site(own_stack: Stack, tmp_path):
    """One test, so that parallel test processes do not each start a broker."""
    secure = SecureStack(own_stack)
    secure.up()
    secure.add_scram_user("uploader")
    with (
        temporary_database(own_stack.database_url) as db,
        closing(Pipeline(own_stack.brokers, "", tmp_path)) as pipeline,
    ):
        site = Site(secure, pipeline, tmp_path)
        site.program("admin", db)("migrate")
        site.program("admin")("topics")
        site.allow_as_documented()
        assert "notifications have no topic" in site.program("worker")("topics").stderr, "the ACLs do not know it"
        check_a_load(site, db)
        check_repairs(site, db)
        check_refusals(site, db)
        check_scram(site)
