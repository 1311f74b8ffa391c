"""Three workers behind proxies, and the record of what was sent to them."""

import json
import random
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support.chaos.uploads import Files, Upload
from support.database import Database
from support.disk import small_disk
from support.kafka import PATIENCE, Pipeline, Worker, eventually
from support.program import Program
from support.proxy import DatabaseProxy, Link, Proxy
from support.roles import login
from support.stack import BROKERS, Stack

# A worker logs this once Kafka has acknowledged the upload's event.
FINISHED = re.compile(r"(?:loaded|duplicate|rejected) \S+\.uploads/(\d+)/(\d+):")


@dataclass(frozen=True)
class Plan:
    cluster: bool
    seed: int
    batch: int = 6  # uploads at a time
    session_ms: int | None = None  # how long a dead worker keeps its partitions; None leaves the default

    @property
    def brokers(self) -> tuple[str, ...]:
        return BROKERS if self.cluster else ("kafka",)


@dataclass
class Chaos:
    plan: Plan
    stack: Stack
    db: Database
    pipeline: Pipeline
    postgres: DatabaseProxy
    kafka: Proxy
    spool: Path
    archive: Path  # a link to the folder
    workers: dict[str, Worker] = field(default_factory=dict)  # the living ones, by client name
    everyone: list[Worker] = field(default_factory=list)
    expected: dict[str, str] = field(default_factory=dict)  # by upload id: a SHA-256 or an error code
    positions: set[tuple[str, str]] = field(default_factory=set)  # each upload's partition and offset
    fault_time: float = 0.0
    recoveries: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rng = random.Random(self.plan.seed)
        self.files = Files(self.rng, self.pipeline)

    def start_worker(self) -> str:
        name = f"client-{len(self.everyone)}-"
        properties = [f"client.id={name}"]
        if session := self.plan.session_ms:
            properties += [f"session.timeout.ms={session}", f"heartbeat.interval.ms={session // 10}"]
        worker = self.pipeline.worker(
            *("--database-url", f"{self.postgres.url}&application_name={name}", "--spool-dir", self.spool),
            *("--archive", self.archive),
            *(flag for pair in properties for flag in ("-X", pair)),
            ready=False,
        )
        self.workers[name] = worker
        self.everyone.append(worker)
        return name

    def replace(self, name: str) -> None:
        assert self.workers.pop(name).stop(signal.SIGKILL) == -signal.SIGKILL
        self.start_worker()

    def logged(self, text: str) -> int:
        return sum(worker.log.count(text) for worker in self.everyone)

    @contextmanager
    def sending(self, files: list[Upload] | None = None) -> Iterator[None]:
        """Runs `upload` during the block; it must succeed. The files share a run, so their loads share locks."""
        files = files or self.files.batch(self.plan.batch)
        flags = ("--build", "1", "--run", len(self.expected), "--json", "--broker-timeout=60s")
        with self.pipeline.run.start("upload", *(path for path, _ in files), *flags, stdout=subprocess.PIPE) as upload:
            try:
                yield
                printed = upload.communicate(timeout=2 * PATIENCE)[0]
            finally:
                upload.kill()
        assert upload.returncode == 0, printed
        for line, (_, expected) in zip(printed.splitlines(), files, strict=True):
            receipt = json.loads(line)
            self.expected[receipt["upload_id"]] = expected
            self.positions.add((str(receipt["partition"]), str(receipt["offset"])))

    def send(self, files: list[Upload] | None = None) -> None:
        with self.sending(files):
            pass

    @contextmanager
    def caught(self, server: Proxy, message: bytes, files: list[Upload] | None = None) -> Iterator[Link]:
        """Sends a batch, and gives the link of the first worker to come to that message, which is held back."""
        with server.trap(message, named=True) as trap:
            self.send(files)
            link = trap.wait()
            self.start_clock()
            yield link

    def in_transaction(self, link: Link) -> bool:
        sql = "SELECT count(*) FROM pg_stat_activity WHERE client_port = %s AND backend_xid IS NOT NULL"
        return bool(self.db.value(sql, link.port))

    def all_finished(self) -> bool:
        """By the logs, since a Kafka client of the test's own would suffer from the faults too."""
        return self.positions <= {position for worker in self.everyone for position in FINISHED.findall(worker.log)}

    def start_clock(self) -> None:
        """At a fault, or at the end of an outage during which nothing could load."""
        self.fault_time = time.monotonic()

    def recover(self) -> None:
        """Waits until every upload so far has its event, and notes the time since the fault."""
        eventually(self.all_finished, "all events", 2 * PATIENCE)
        if self.fault_time:
            self.recoveries.append(time.monotonic() - self.fault_time)
        self.fault_time = 0.0


def broker_proxy(plan: Plan, stack: Stack) -> Proxy:
    """The brokers will advertise its addresses."""
    proxy = Proxy(*(0 for _ in plan.brokers))
    for broker, address in zip(plan.brokers, proxy.addresses, strict=True):
        settings = f"advertised.listeners=PLAINTEXT://{address}\n"
        if not plan.cluster:  # a killed one may soon return
            settings += "broker.heartbeat.interval.ms=200\nbroker.session.timeout.ms=3000\n"
        (stack.directory / f"{broker}.extra.properties").write_text(settings)
    return proxy


@contextmanager
def running(plan: Plan, stack: Stack, scratch: Path) -> Iterator[Chaos]:
    with ExitStack() as held:
        kafka = held.enter_context(closing(broker_proxy(plan, stack)))
        stack.up(cluster=plan.cluster)
        kafka.server_ports = [stack.port(broker) for broker in plan.brokers]
        db = held.enter_context(closing(Database(f"{stack.database_url}?target_session_attrs=read-write")))
        Program(TRACEDOCK_DATABASE_URL=db.url)("migrate")
        account = held.enter_context(login(db, "worker"))
        postgres = held.enter_context(closing(DatabaseProxy(account.url)))
        spool = held.enter_context(small_disk(scratch, megabytes=32))
        pipeline = held.enter_context(closing(Pipeline(kafka.address, db.url, scratch, partitions=6)))
        pipeline.run("topics")
        (scratch / "originals").mkdir()
        (scratch / "archive").symlink_to("originals")
        chaos = Chaos(plan, stack, db, pipeline, postgres, kafka, spool, scratch / "archive")
        for _ in range(3):
            chaos.start_worker()
        yield chaos
