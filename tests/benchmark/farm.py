"""What one trace of a million events costs each service, for sizing a farm."""

from pathlib import Path

from benchmark import kafka
from benchmark.harness import Bench, distinct_copies
from benchmark.meters import cpu_meter
from benchmark.storage import SAMPLE
from support.kafka import eventually
from tracegen import bulk

EVENTS = 1_000_000


def costs(bench: Bench, paths: list[Path], detail: str) -> str:
    with bench.database() as store, kafka.pipeline_of(bench, store) as pipeline:
        worker = pipeline.worker("--detail", detail, "--archive", bench.archive / detail)
        store.forget()
        before = store.size(), store.size(detail=False)
        position = store.db.value("SELECT pg_current_wal_lsn()")
        services = {"worker": worker.process.pid} | {name: bench.stack.pid(name) for name in ("postgres", "kafka")}
        meters = {name: cpu_meter(pid) for name, pid in services.items()}

        pipeline.run("upload", *paths, timeout=3600)
        eventually(lambda: worker.log.count(" loaded ") == len(paths), "the loads", 3600)
        store.db.execute("CHECKPOINT")

        seconds = ", ".join(f"{name} {used() / len(paths):.3f} s" for name, used in meters.items())
        sizes = {
            "stored": store.size() - before[0],
            "of that roll-ups": store.size(detail=False) - before[1],
            "WAL": int(store.db.value("SELECT pg_current_wal_lsn() - %s::pg_lsn", position)),
        }
    stored = ", ".join(f"{name} {size / len(paths) / 1000:,.0f} kB" for name, size in sizes.items())
    return f"With `--detail {detail}`, each costs CPU: {seconds}; and bytes: {stored}."


def archived_share(bench: Bench, path: Path) -> float:
    folder = bench.archive / path.name
    with bench.database() as store:
        store.program("ingest", path, "--archive", folder)
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / path.stat().st_size


def farm(bench: Bench) -> None:
    original = bench.folder / "farm.htrace"
    events = bulk.write(original, events=bench.scaled(EVENTS)).events
    paths = distinct_copies(bench, original, bench.scaled(30))
    bench.notes.append(f"{len(paths)} traces of {events:,} events and {original.stat().st_size / 1e6:.0f} MB:")
    bench.notes += [costs(bench, paths, detail) for detail in ("keep", "on-demand")]
    for path in filter(Path.exists, (original, SAMPLE)):
        bench.notes.append(f"The archive holds {path.name} in {archived_share(bench, path):.3f} of its size.")
    for path in paths:
        path.unlink()
