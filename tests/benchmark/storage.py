"""Stored bytes and PostgreSQL's processor time, against format 1's."""

from pathlib import Path
from typing import NamedTuple

from benchmark import ftrace
from benchmark.harness import Bench, Store, Trial, distinct_copies
from benchmark.meters import cpu_meter
from support.samples import FOLDER
from support.versions import RELEASES, build_release
from tracegen.repeat import repeated

SAMPLE = FOLDER / "htrace/derived_ftrace_hiperf.htrace"


def server_cpu(bench: Bench, store: Store, path: Path, *flags: object) -> Trial:
    """Of all its processes, up to the checkpoint that writes the load's pages."""

    def trial() -> float:
        store.forget()
        used = cpu_meter(bench.stack.pid("postgres"))
        assert store.program.json("ingest", path, *flags)["status"] == "loaded"
        store.db.execute("CHECKPOINT")
        return used()

    return trial


def server(bench: Bench) -> None:
    path, _ = ftrace.recording(bench)
    with bench.database() as store, bench.database(build_release(RELEASES[1])) as first:
        trials = {
            "format 1": server_cpu(bench, first, path),
            "keep": server_cpu(bench, store, path),
            "on demand": server_cpu(bench, store, path, "--detail", "on-demand", "--archive", bench.archive),
        }
        took = bench.medians(trials, bench.short_rounds)
    for what, name, target in (("PostgreSQL's CPU against format 1's", "keep", 0.4), ("On demand", "on demand", 0.1)):
        measured = f"{took[name]:.2f} s; {took['format 1']:.2f} s"
        bench.report(what, measured, took[name] / took["format 1"], "≤", target)


class Growth(NamedTuple):
    per_event: float  # bytes, of all tables
    rollups: float  # bytes a trace, of the tables that outlive the detail


def growth_of(store: Store, paths: list[Path]) -> Growth:
    total, rollups = store.size(), store.size(detail=False)
    store.ingest(*paths)
    return Growth(
        (store.size() - total) / len(paths) / store.outcome["events"], (store.size(detail=False) - rollups) / len(paths)
    )


def sample(bench: Bench) -> None:
    if not SAMPLE.exists():
        bench.notes.append(f"`sample` was left out: {SAMPLE.name} is absent; set TRACEDOCK_SAMPLES.")
        return
    long = bench.folder / "repeated.htrace"
    long.write_bytes(repeated(SAMPLE.read_bytes(), bench.scaled(100)))
    copies = distinct_copies(bench, SAMPLE, bench.scaled(200))
    with bench.database() as store, bench.database(build_release(RELEASES[1])) as first:
        for what, paths in (("repeated in one trace", [long]), ("as many traces", copies)):
            ours, theirs = growth_of(store, paths), growth_of(first, paths)
            measured = f"format 1, {theirs.per_event:.1f} bytes"
            bench.report(f"Stored per event of {SAMPLE.name}, {what}", measured, ours.per_event, "≤", 16, " bytes")
    measured = f"{ours.rollups / 1000:.0f} kB; {theirs.rollups / 1000:.0f} kB"
    bench.report("Its roll-ups against format 1's", measured, ours.rollups / theirs.rollups, "≤", 0.5)
