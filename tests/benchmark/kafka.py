"""Traces through Kafka and one worker."""

import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

from benchmark import bare
from benchmark.harness import Bench, Store, distinct_copies, timed
from support.kafka import Pipeline
from tracegen import bulk


def copies(bench: Bench, count: int, size: int) -> tuple[list[Path], int]:
    """Distinct files of one content, and the events in each."""
    events = bulk.write(bench.folder / "original", size=size).events
    return distinct_copies(bench, bench.folder / "original", count), events


@contextmanager
def pipeline_of(bench: Bench, store: Store) -> Iterator[Pipeline]:
    with redirect_stdout(None), closing(Pipeline(bench.stack.up().brokers, store.db.url, bench.folder)) as pipeline:
        pipeline.run("topics")
        yield pipeline


def drain(bench: Bench, store: Store, paths: list[Path], *flags: object) -> float:
    """From the worker's joining its group to its last completion event."""
    with pipeline_of(bench, store) as pipeline:
        pipeline.run("upload", *paths)
        store.forget()
        worker = pipeline.worker(*flags, ready=False)
        while "assigned" not in worker.log:  # polled closely: the worker loads meanwhile
            assert worker.process.poll() is None, worker.log
            time.sleep(0.002)
        start = time.perf_counter()
        while worker.log.count(" loaded ") < len(paths):  # logged once the event is acknowledged
            assert worker.process.poll() is None and "rejected" not in worker.log, worker.log
            time.sleep(0.02)
        return time.perf_counter() - start


def backlog(bench: Bench) -> None:
    paths, _ = copies(bench, bench.scaled(20), 20_000_000)
    with bench.database() as store:
        trials = {"ingest": lambda: store.ingest(*paths), "worker": lambda: drain(bench, store, paths)}
        took = bench.medians(trials, min(bench.rounds, 3))
    measured = f"{took['worker']:.1f} s; {took['ingest']:.1f} s"
    bench.report(
        f"A backlog of {len(paths)} traces of 20 MB against `ingest`",
        measured,
        100 * took["ingest"] / took["worker"],
        "≥",
        60,
        "%",
    )


def pass_through(pipeline: Pipeline, value: bytes, count: int) -> float:
    """The baseline: a bare produce and consume."""
    settings = {"bootstrap.servers": pipeline.brokers, "linger.ms": 0, "fetch.wait.max.ms": 10, "log_level": 0}
    producer, topic = Producer(settings), pipeline.topic("chunks")
    with closing(Consumer(settings | {"group.id": uuid.uuid4().hex})) as consumer:
        partition = TopicPartition(topic, 0)
        consumer.assign([TopicPartition(topic, 0, consumer.get_watermark_offsets(partition)[1])])

        def send(messages: int) -> None:
            for _ in range(messages):
                producer.produce(topic, value, partition=0)
            assert len(consumer.consume(messages, timeout=60)) == messages

        send(1)  # connects
        return timed(lambda: send(count))


def small(bench: Bench) -> None:
    paths, events = copies(bench, bench.scaled(150), 500_000)
    value = paths[0].read_bytes()
    with bench.database() as store, pipeline_of(bench, store) as pipeline:
        trials = {
            "worker": lambda: drain(bench, store, paths),
            "archive": lambda: drain(bench, store, paths, "--archive", tempfile.mkdtemp(dir=bench.folder)),
            "kafka": lambda: pass_through(pipeline, value, len(paths)),
            "copy": bare.many_copies(store.db, events, len(paths)),
        }
        rate = {name: len(paths) / seconds for name, seconds in bench.medians(trials, min(bench.rounds, 3)).items()}

        def upload() -> float:
            store.forget()
            start = time.perf_counter()
            assert pipeline.upload(paths[0], "--wait")["status"] == "loaded"
            return time.perf_counter() - start

        pipeline.worker()
        wait = bench.medians({"ours": upload, "kafka": lambda: pass_through(pipeline, value, 1)}, 2 * bench.rounds)
    measured = f"bare Kafka {rate['kafka']:.0f}/s; bare COPY {rate['copy']:.0f}/s"
    bench.report(f"Traces of {len(value) // 1000} KB through a worker", measured, rate["worker"], "≥", 50, "/s")
    bench.notes.append(f"With an archive in a folder, a worker loads {rate['archive']:.1f} of those traces a second.")
    measured = f"bare Kafka {wait['kafka'] * 1000:.0f} ms; bare COPY {1000 / rate['copy']:.0f} ms"
    bench.report("`upload --wait` of one", measured, wait["ours"], "≤", 1, " s")
