"""Three workers take good, repeated and damaged uploads through every fault, and nothing is lost or doubled.

The seed decides the uploads and the order of the faults; which worker a fault hits is left to the race.
TRACEDOCK_CHAOS_UPLOADS makes the run longer, and TRACEDOCK_CHAOS_SEED another one.
"""

import hashlib
import json
import math
import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from urllib.parse import urlsplit

import pytest

from support import proxy
from support.database import Database, temporary_database
from support.disk import filled, small_disk
from support.kafka import PATIENCE, Pipeline, eventually
from support.program import Program
from support.roles import login
from tracegen import container, ftrace

SEED = int(os.environ.get("TRACEDOCK_CHAOS_SEED", "1"))
UPLOADS = int(os.environ.get("TRACEDOCK_CHAOS_UPLOADS", "1"))
BATCH = 6  # uploads under each fault
CHUNK_FETCH = rb"\A....\0\x01.*\.chunks"  # Kafka's API 1
THIRD_CHUNK = rb"index\x022"  # the header
EVENT = rb"tracedock\.upload\.completed"
OFFSET_COMMIT = rb"newest_ms="


def synthetic_trace(rng, padding=0):
    """Switches and slices that no other trace has. Padding, which cannot be compressed, makes it go in chunks."""
    tasks = [ftrace.Task(tid=100 + i, pid=100, name=f"thread-{i}") for i in range(4)]
    events, ts, running = [], 1_000, tasks[0]
    for _ in range(rng.randrange(20, 200)):
        following = rng.choice([task for task in tasks if task is not running])
        events += [
            ftrace.begin(ts, running, f"work-{rng.getrandbits(32)}"),
            ftrace.end(ts + rng.randrange(1, 900), running),
            ftrace.switch(ts + 900, running, following),
        ]
        ts, running = ts + 1_000, following
    return container.htrace(ftrace.record(events), container.record("padding-plugin", rng.randbytes(padding)))


class Chaos:
    """The system under test, and the record of what was sent to it."""

    def __init__(self, stack, db, pipeline, proxies, spool):
        self.rng = random.Random(SEED)
        self.stack, self.db, self.pipeline, self.spool = stack, db, pipeline, spool
        self.postgres, self.kafka = proxies
        self.workers = {}  # the living ones, by client name
        self.everyone = []
        self.good = {}  # file by SHA-256
        self.expected = {}  # by upload id: the SHA-256 of a good trace, or the code of a damaged one

    def start_worker(self):
        name = f"client-{len(self.everyone)}-"
        properties = [f"client.id={name}", "session.timeout.ms=1000", "heartbeat.interval.ms=100"]
        worker = self.pipeline.worker(
            *("--database-url", f"{self.postgres.url}&application_name={name}", "--spool-dir", self.spool),
            *(flag for pair in properties for flag in ("-X", pair)),
            ready=False,
        )
        self.workers[name] = worker
        self.everyone.append(worker)
        return name

    def logged(self, text):
        return sum(worker.log.count(text) for worker in self.everyone)

    def good_file(self, padding=0):
        trace = synthetic_trace(self.rng, padding)
        digest = hashlib.sha256(trace).hexdigest()
        self.good[digest] = self.pipeline.file(trace)
        return self.good[digest], digest

    def repeated_file(self):
        digest = self.rng.choice(list(self.good))
        return self.good[digest], digest

    def damaged_file(self):
        trace = synthetic_trace(self.rng, self.rng.choice([0, 0, 1_000_000]))
        content, code = self.rng.choice(
            [
                (trace[: -self.rng.randrange(1, 500)], "truncated"),
                (b"\x01" * 2000 + trace, "unknown_format"),
                (container.htrace(container.record(ftrace.PLUGIN, b"\x12\xff\x7f" + trace)), "malformed"),
            ]
        )
        return self.pipeline.file(content), code

    def send_batch(self):
        """They share a run, so their loads also wait for each other's locks."""
        files = [self.good_file(2_000_000), self.good_file(), self.good_file()]
        files += [self.repeated_file(), self.damaged_file()]
        files.append(self.rng.choice([self.good_file, self.repeated_file, self.damaged_file])())
        self.rng.shuffle(files)
        labels = ("--build", "1", "--run", len(self.expected))
        printed = self.pipeline.run("upload", *(path for path, _ in files), *labels, "--json", "--broker-timeout=60s")
        for line, (_, expected) in zip(printed.stdout.splitlines(), files, strict=True):
            self.expected[json.loads(line)["upload_id"]] = expected

    def await_outcomes(self):
        eventually(lambda: self.db.value("SELECT count(*) FROM upload") == len(self.expected), "all outcomes")

    @contextmanager
    def caught(self, server, message):
        """Sends a batch, and gives the link of the first worker to come to that message, which is held back."""
        with server.trap(message, named=True) as trap:
            self.send_batch()
            yield trap.wait()

    def replace(self, name, how):
        status = self.workers.pop(name).stop(how)
        assert status == (0 if how == signal.SIGTERM else -how)
        self.start_worker()

    def in_transaction(self, link):
        sql = "SELECT count(*) FROM pg_stat_activity WHERE client_port = %s AND backend_xid IS NOT NULL"
        return self.db.value(sql, link.port) == 1


def kill_at(server, message, chaos):
    """The held message never arrives."""
    with chaos.caught(getattr(chaos, server), message) as link:
        chaos.replace(link.name, signal.SIGKILL)
        link.cut()


def kill_as_commit_arrives(chaos):
    with chaos.caught(chaos.postgres, proxy.COMMIT) as link:
        link.swallow_reply()
        chaos.replace(link.name, signal.SIGKILL)
    assert b"COMMIT" in eventually(lambda: link.swallowed, "the reply")


def kill_loader(chaos):
    before = chaos.logged("died of signal 9")
    with chaos.caught(chaos.postgres, proxy.COPY_DATA) as link:
        for loader in chaos.workers[link.name].loaders():
            os.kill(loader, signal.SIGKILL)
    eventually(lambda: chaos.logged("died of signal 9") > before, "the worker to notice")


def lose_commit_reply(chaos):
    with chaos.caught(chaos.postgres, proxy.COMMIT) as link:
        link.swallow_reply()
    assert b"COMMIT" in eventually(lambda: link.swallowed, "the reply")


def freeze_at(message, chaos):
    """Everything is decided while the worker sleeps. Then it wakes, and its held message goes on."""
    with chaos.caught(chaos.postgres, message) as link:
        assert chaos.in_transaction(link)
        with chaos.workers[link.name].frozen():
            chaos.await_outcomes()
            eventually(lambda: not chaos.in_transaction(link), "the end of the frozen load")


def rebalance(chaos):
    """A fourth worker joins and another leaves, while a load is open."""
    with chaos.caught(chaos.postgres, proxy.COPY_DATA) as link:
        busy = chaos.workers[link.name]
        before = busy.log.count("assigned")
        chaos.workers[chaos.start_worker()].await_log("assigned")
        eventually(lambda: busy.log.count("assigned") > before, "a new assignment")
        leaving = chaos.rng.choice([name for name in chaos.workers if name != link.name])
        chaos.workers[leaving].await_log("starts")
        chaos.workers[leaving].process.terminate()
    assert chaos.workers.pop(leaving).process.wait(PATIENCE) == 0


def restart_database(chaos):
    started = chaos.db.value("SELECT pg_postmaster_start_time()")
    before = chaos.logged("db_unavailable")
    with chaos.caught(chaos.postgres, proxy.COPY_DATA):
        chaos.db.close()
        if chaos.rng.random() < 0.5:
            os.kill(chaos.stack.pid("postgres"), signal.SIGQUIT)  # no checkpoint, so it has to recover
        chaos.stack.stop("postgres")
    eventually(lambda: chaos.logged("db_unavailable") > before + 6, "more retries than a bad trace gets")
    chaos.stack.start("postgres")
    assert chaos.db.value("SELECT pg_postmaster_start_time()") > started


def restart_broker(chaos):
    """A worker is about to publish, and an uploader is half-way through its chunks. That one has to give up."""
    old_broker = chaos.stack.pid("kafka")
    unsent = chaos.pipeline.file(synthetic_trace(chaos.rng, 3_000_000))
    with chaos.caught(chaos.kafka, EVENT), chaos.kafka.trap(THIRD_CHUNK) as chunk:
        flags = ("--broker-timeout", "3s", "-X", "message.timeout.ms=0")  # which means never
        uploader = chaos.pipeline.run.start("upload", unsent, *flags, stderr=subprocess.PIPE, text=True)
        chunk.wait()
        if chaos.rng.random() < 0.5:
            os.kill(old_broker, signal.SIGKILL)
        chaos.stack.stop("kafka")
    try:
        complaint = uploader.communicate(timeout=PATIENCE)[1]
    finally:
        uploader.kill()
    assert (uploader.returncode, "kafka_unavailable" in complaint) == (3, True), complaint
    chaos.stack.start("kafka")
    assert chaos.stack.pid("kafka") != old_broker


def fill_spool(chaos):
    chaos.await_outcomes()  # or a finished job would make room
    before = chaos.logged("--spool-dir")
    with filled(chaos.spool):
        chaos.send_batch()
        eventually(lambda: chaos.logged("--spool-dir") > before + 9, "more retries than a bad trace gets")


FAULTS = {
    "SIGKILL on receipt": partial(kill_at, "postgres", proxy.RECALL),
    "SIGKILL in the fetch": partial(kill_at, "kafka", CHUNK_FETCH),
    "SIGKILL at the claim": partial(kill_at, "postgres", proxy.CLAIM),
    "SIGKILL in COPY": partial(kill_at, "postgres", proxy.COPY_DATA),
    "SIGKILL before COMMIT": partial(kill_at, "postgres", proxy.COMMIT),
    "SIGKILL after COMMIT": kill_as_commit_arrives,
    "SIGKILL before the event": partial(kill_at, "kafka", EVENT),
    "SIGKILL before the offset": partial(kill_at, "kafka", OFFSET_COMMIT),
    "SIGKILL of a loader": kill_loader,
    "SIGSTOP in COPY": partial(freeze_at, proxy.COPY_DATA),
    "SIGSTOP before COMMIT": partial(freeze_at, proxy.COMMIT),
    "rebalance": rebalance,
    "database restart": restart_database,
    "broker restart": restart_broker,
    "lost COMMIT reply": lose_commit_reply,
    "full spool": fill_spool,
}


@pytest.fixture
def chaos(own_stack, tmp_path):
    with ExitStack() as held:
        kafka = held.enter_context(closing(proxy.Proxy()))
        (own_stack.directory / "kafka.extra.properties").write_text(
            f"advertised.listeners=PLAINTEXT://{kafka.address}\n"
            "broker.heartbeat.interval.ms=200\nbroker.session.timeout.ms=3000\n"  # a killed one may soon return
        )
        own_stack.up()
        kafka.server_port = urlsplit(f"//{own_stack.brokers}").port
        db = held.enter_context(closing(Database(own_stack.database_url)))
        Program(TRACEDOCK_DATABASE_URL=db.url)("migrate")
        account = held.enter_context(login(db, "worker"))
        postgres = held.enter_context(closing(proxy.DatabaseProxy(account.url)))
        spool = held.enter_context(small_disk(tmp_path, megabytes=32))
        pipeline = held.enter_context(closing(Pipeline(kafka.address, db.url, tmp_path, partitions=6)))
        pipeline.run("topics")
        yield Chaos(own_stack, db, pipeline, (postgres, kafka), spool)


def fingerprints(db):
    """The number and digest of the stored rows, by table and trace. Rows without a trace come under None."""
    return {
        (table, sha256): rest
        for table in db.column("SELECT name FROM store.relation")
        for sha256, *rest in db.rows(
            "SELECT sha256, n, digest FROM (SELECT trace_id, count(*) AS n,"
            " sum(hashtextextended((to_jsonb(r) - 'trace_id')::text, 0)) AS digest"
            f" FROM store.{table} r GROUP BY 1) AS sums LEFT JOIN store.trace USING (trace_id)"
        )
    }


def check_rows(chaos):
    assert sorted(chaos.db.column("SELECT sha256 FROM trace")) == sorted(chaos.good)
    with temporary_database(chaos.db.url) as clean:
        program = Program(TRACEDOCK_DATABASE_URL=clean.url)
        program("migrate")
        program("ingest", *chaos.good.values())
        reference = fingerprints(clean)
    assert {sha256 for table, sha256 in reference if table == "slice"} == set(chaos.good)
    assert fingerprints(chaos.db) == reference


def check_messages(chaos):
    """Returns how many events were repeats."""
    events = chaos.pipeline.events()
    first = {}
    for event in events:
        assert first.setdefault(event["id"], event) == event
    outcomes = {upload: event["data"] for upload, event in first.items()}
    told = {upload: item["error"]["code"] if "error" in item else item["sha256"] for upload, item in outcomes.items()}
    assert told == chaos.expected
    assert sorted(item["sha256"] for item in outcomes.values() if item["status"] == "loaded") == sorted(chaos.good)
    stored = chaos.db.rows("SELECT upload_id, status, trace_id FROM upload")
    assert sorted(stored) == sorted((upload, item["status"], item.get("trace_id")) for upload, item in outcomes.items())

    damaged = {(upload, code) for upload, code in chaos.expected.items() if code not in chaos.good}
    assert {(letter["upload_id"], letter["code"]) for letter in chaos.pipeline.dead_letters()} == damaged
    return len(events) - len(first)


@pytest.mark.plain_only
@pytest.mark.timeout(300 + UPLOADS)
def test_nothing_is_lost_or_doubled(chaos):
    started = time.monotonic()
    for _ in range(3):
        chaos.start_worker()
    rounds = math.ceil(UPLOADS / (BATCH * len(FAULTS)))
    for name in (name for _ in range(rounds) for name in chaos.rng.sample(list(FAULTS), len(FAULTS))):
        print(f"{time.monotonic() - started:6.1f} s  {name}")
        FAULTS[name](chaos)
        # Ten deaths on one upload would rightly condemn it.
        eventually(lambda: not chaos.db.rows("SELECT 1 FROM store.attempt WHERE takeovers > 4"), "a respite")

    eventually(lambda: chaos.pipeline.committed() == len(chaos.expected), "all offsets")
    eventually(lambda: not chaos.db.rows("SELECT 1 FROM store.attempt"), "the last attempt to go")
    for worker in chaos.workers.values():
        worker.await_log("assigned")
    assert [worker.stop() for worker in chaos.workers.values()] == [0, 0, 0]
    seconds = time.monotonic() - started
    check_rows(chaos)
    repeats = check_messages(chaos)
    takeovers = chaos.logged("taken over;")
    assert min(repeats, takeovers) > 0
    statuses = Counter(chaos.db.column("SELECT status FROM upload"))
    print(f"seed {SEED}: {len(chaos.expected)} uploads {dict(statuses)}, {rounds * len(FAULTS)} faults,")
    print(f"{takeovers} takeovers, {repeats} repeated events, {seconds:.0f} s")
