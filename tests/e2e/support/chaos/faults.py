"""Faults of workers, and of a single database server or broker."""

import os
import signal
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support import proxy
from support.chaos.system import Chaos
from support.chaos.uploads import synthetic_trace
from support.disk import filled
from support.kafka import PATIENCE, eventually

Fault = Callable[[Chaos], None]

# What clients send to Kafka.
CHUNK_FETCH = rb"\A....\0\x01.*\.chunks"  # Kafka's API 1
THIRD_CHUNK = rb"index\x022"  # the header
EVENT = rb"tracedock\.upload\.completed"
OFFSET_COMMIT = rb"newest_ms="


def kill_at(server: str, message: bytes, chaos: Chaos) -> None:
    """The held message never arrives."""
    with chaos.caught(getattr(chaos, server), message) as link:
        chaos.replace(link.name)
        link.cut()


def kill_as_commit_arrives(chaos: Chaos) -> None:
    with chaos.caught(chaos.postgres, proxy.COMMIT) as link:
        link.swallow_reply()
        chaos.replace(link.name)
    assert b"COMMIT" in eventually(lambda: link.swallowed, "the reply")


def kill_loader(chaos: Chaos) -> None:
    before = chaos.logged("died of signal 9")
    with chaos.caught(chaos.postgres, proxy.COPY_DATA) as link:
        for loader in chaos.workers[link.name].loaders():
            os.kill(loader, signal.SIGKILL)
    eventually(lambda: chaos.logged("died of signal 9") > before, "the worker to notice")


def lose_commit_reply(chaos: Chaos) -> None:
    with chaos.caught(chaos.postgres, proxy.COMMIT) as link:
        link.swallow_reply()
    assert b"COMMIT" in eventually(lambda: link.swallowed, "the reply")


def freeze_at(message: bytes, chaos: Chaos) -> None:
    """Everything is decided while the worker sleeps. Then it wakes, and its held message goes on."""
    with chaos.caught(chaos.postgres, message) as link:
        assert chaos.in_transaction(link)
        with chaos.workers[link.name].frozen():
            eventually(lambda: chaos.db.value("SELECT count(*) FROM upload") == len(chaos.expected), "all outcomes")
            eventually(lambda: not chaos.in_transaction(link), "the end of the frozen load")


def rebalance(chaos: Chaos) -> None:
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


def restart_database(chaos: Chaos) -> None:
    started = chaos.db.value("SELECT pg_postmaster_start_time()")
    before = chaos.logged("db_unavailable")
    with chaos.caught(chaos.postgres, proxy.COPY_DATA):
        chaos.db.close()
        if chaos.rng.random() < 0.5:
            os.kill(chaos.stack.pid("postgres"), signal.SIGQUIT)  # no checkpoint, so it has to recover
        chaos.stack.stop("postgres")
    eventually(lambda: chaos.logged("db_unavailable") > before + 6, "more retries than a bad trace gets")
    chaos.stack.start("postgres")
    chaos.start_clock()
    assert chaos.db.value("SELECT pg_postmaster_start_time()") > started


def restart_broker(chaos: Chaos) -> None:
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
    chaos.start_clock()
    assert chaos.stack.pid("kafka") != old_broker


def fill_spool(chaos: Chaos) -> None:
    """A job that ends meanwhile, as a frozen worker's does, makes room. Then the disk is filled again."""

    def is_held_up() -> bool:
        return chaos.logged("--spool-dir") > before + 9

    for _ in range(3):
        chaos.recover()
        before = chaos.logged("--spool-dir")
        with filled(chaos.spool):
            chaos.send()
            eventually(lambda: is_held_up() or chaos.all_finished(), "more retries than a bad trace gets")
        if is_held_up():
            break
    assert is_held_up()
    chaos.start_clock()


def lose_archive(chaos: Chaos) -> None:
    """It goes between a load's draft and its commit."""

    def point_at(target: Path) -> None:
        link = chaos.archive.with_suffix(".new")
        link.symlink_to(target)
        link.replace(chaos.archive)

    folder, before = chaos.archive.resolve(), chaos.logged("archive_unavailable")
    with chaos.caught(chaos.postgres, proxy.FINISH_LOAD):
        point_at(folder.with_name("nowhere"))
    eventually(lambda: chaos.logged("archive_unavailable") > before + 9, "more retries than a bad trace gets")
    point_at(folder)
    chaos.start_clock()


FAULTS: dict[str, Fault] = {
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
    "lost COMMIT reply": lose_commit_reply,
    "full spool": fill_spool,
    "archive outage": lose_archive,
}
SINGLE_BROKER_FAULTS: dict[str, Fault] = {**FAULTS, "broker restart": restart_broker}
