"""One test's topics, workers and events on a real broker."""

import json
import os
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from support.database import Database
from support.program import Program
from tracegen import container, ftrace

T = TypeVar("T")
Headers = Sequence[tuple[str, str | bytes | None]]

PATIENCE = 60
MANIFEST_HEADERS: Headers = [("content-type", "application/vnd.tracedock.manifest+json")]


def small_trace(name: str) -> bytes:
    """A synthetic trace with one slice of that name."""
    main = ftrace.Task(tid=100, pid=100, name="main")
    return container.htrace(ftrace.record([ftrace.begin(1_000, main, name), ftrace.end(3_000, main)]))


def stored_frame(content: bytes) -> bytes:
    """A zstd frame of one uncompressed block (RFC 8878)."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + (len(content) << 3 | 1).to_bytes(3, "little") + content


def eventually(probe: Callable[[], T], what: str, seconds: float = PATIENCE) -> T:
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value


@contextmanager
def loads_held(db: Database, lock: str = "trace IN SHARE MODE") -> Iterator[Callable[[], int]]:
    """Blocks every load on a lock. Gives a function that waits for a newly blocked one, and returns its backend."""
    seen: list[int] = []

    def next_blocked() -> int:
        sql = (
            "SELECT pid FROM pg_stat_activity"
            " WHERE datname = current_database() AND wait_event_type = 'Lock' AND pid <> ALL (%s::int[])"
        )
        seen.append(eventually(lambda: db.column(sql, seen), "a load to block")[0])
        return seen[-1]

    with db.connect() as connection, connection.transaction():
        connection.execute(f"LOCK {lock}")
        yield next_blocked


class Worker:
    """A running `tracedock worker`."""

    def __init__(self, program: Program, log: Path, *flags: object) -> None:
        self._log = log
        with log.open("wb") as out:
            self.process = program.start("worker", *flags, stderr=out)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def await_log(self, text: str) -> None:
        eventually(lambda: text in self.log, f"{text!r} in the worker's log")

    def loaders(self) -> list[int]:
        """The process ids of the children that load, from the first slot on."""
        threads = sorted(Path(f"/proc/{self.process.pid}/task").iterdir(), key=lambda path: int(path.name))
        found: list[int] = []
        for thread in threads:
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (thread / "children").read_text().split())
        return found

    def loader(self) -> int:
        return eventually(self.loaders, "a loader")[0]

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Stops the worker and its loaders, as a paused container is."""
        processes = [self.process.pid, *eventually(self.loaders, "a loader")]
        for pid in processes:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in reversed(processes):
                os.kill(pid, signal.SIGCONT)

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class Pipeline:
    """Topics and a consumer group of its own, and `run`, the program set up to use them."""

    def __init__(self, brokers: str, database_url: str, scratch: Path, partitions: int = 2) -> None:
        self.brokers = brokers
        self._partitions = partitions
        self.prefix = f"test-{uuid.uuid4().hex[:12]}"
        self.run = Program(
            TRACEDOCK_DATABASE_URL=database_url,
            TRACEDOCK_BROKERS=brokers,
            TRACEDOCK_TOPIC_PREFIX=self.prefix,
            TRACEDOCK_GROUP=self.prefix,
            TRACEDOCK_PARTITIONS=str(partitions),
        )
        self._scratch = scratch
        self._workers: list[Worker] = []
        self._client: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0}

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def file(self, content: bytes) -> Path:
        path = self._scratch / f"{uuid.uuid4().hex}.htrace"
        path.write_bytes(content)
        return path

    def worker(self, *flags: object, ready: bool = True) -> Worker:
        """Starts a worker and, if `ready`, waits until it has joined the group."""
        worker = Worker(self.run, self._scratch / f"worker-{len(self._workers)}.log", *flags)
        self._workers.append(worker)
        if ready:
            worker.await_log("assigned")
        return worker

    def upload(self, trace: Path | bytes, *flags: object) -> Any:
        """What `upload --json` prints, whatever its exit status."""
        return self.run.json("upload", self.file(trace) if isinstance(trace, bytes) else trace, *flags, check=False)

    def kcat(self, path: Path, *flags: str) -> None:
        command = ["kcat", "-P", "-b", self.brokers, "-t", self.topic("uploads"), *flags, os.fspath(path)]
        subprocess.run(command, check=True, timeout=PATIENCE)

    def send(
        self, name: str, *records: tuple[bytes | None, Headers], key: str | None = None, partition: int = 0
    ) -> int:
        """Sends (value, headers) records with another client than ours, and returns the first one's offset."""
        reports: list[Message] = []
        producer = Producer({**self._client, "enable.idempotence": True})
        for value, headers in records:
            producer.produce(
                self.topic(name),
                value,
                key,
                partition=partition,
                headers=list(headers),
                on_delivery=lambda _, report: reports.append(report),
            )
        producer.flush(PATIENCE)
        assert [report.error() for report in reports] == [None] * len(records)
        return int(reports[0].offset() or 0)

    @contextmanager
    def consumer(self) -> Iterator[Consumer]:
        """It can read the workers' offsets, but never joins their group or commits by itself."""
        settings = {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer = Consumer({**self._client, "group.id": self.prefix, **settings})
        try:
            yield consumer
        finally:
            consumer.close()

    def expire(self, name: str, partition: int, before: int) -> None:
        """Deletes a partition's first records, as retention would."""
        start = TopicPartition(self.topic(name), partition, before)
        admin = AdminClient(self._client)
        admin.delete_records([start])
        with self.consumer() as consumer:
            eventually(lambda: consumer.get_watermark_offsets(start, PATIENCE)[0] == before, "the deletion")

    def recreate(self, name: str) -> None:
        admin = AdminClient(self._client)
        admin.delete_topics([self.topic(name)])[self.topic(name)].result(PATIENCE)
        eventually(lambda: "created" in self.run("topics").stdout, "the old topic to go")

    def records(self, name: str, at_least: int = 0) -> list[Message]:
        """All that a topic of one partition holds, once that is `at_least` records."""
        found: list[Message] = []
        deadline = time.monotonic() + PATIENCE
        with self.consumer() as consumer:
            consumer.list_topics(self.topic(name), PATIENCE)
            consumer.assign([TopicPartition(self.topic(name), 0, 0)])
            while True:
                assert time.monotonic() < deadline, f"{name} has {len(found)} records, not {at_least}"
                record = consumer.poll(0.1)
                if record is not None and not record.error():
                    found.append(record)
                elif record is not None and len(found) >= at_least:
                    return found

    def events(self, at_least: int = 0) -> list[Any]:
        return [json.loads(record.value() or b"") for record in self.records("completed", at_least)]

    def outcomes(self, at_least: int = 0) -> list[Any]:
        return [event["data"] for event in self.events(at_least)]

    def dead_letters(self) -> list[Any]:
        return [json.loads(record.value() or b"") for record in self.records("dead")]

    def committed(self) -> int:
        """How many uploads the group has marked as done."""
        with self.consumer() as consumer:
            partitions = [TopicPartition(self.topic("uploads"), number) for number in range(self._partitions)]
            return sum(max(partition.offset, 0) for partition in consumer.committed(partitions, PATIENCE))

    def close(self) -> None:
        """Stops the workers that still run, each of which must end cleanly."""
        running = [worker for worker in self._workers if worker.process.poll() is None]
        try:
            assert [worker.stop() for worker in running] == [0] * len(running)
        finally:
            for worker in self._workers:
                worker.process.kill()
                worker.process.wait()
                print(worker.log)  # pytest shows it if the test failed
