"""Makes its inputs, runs tracedock and the baselines in turn, and prints the medians as Markdown."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmark import (
    beside,
    chunks,
    definitions,
    farm,
    fleet,
    ftrace,
    joins,
    kafka,
    pages,
    profile,
    serve,
    storage,
    year,
)
from benchmark.harness import Bench
from support.stack import Stack

PARTS = {
    part.__name__: part
    for part in (
        ftrace.ingest,
        storage.server,
        storage.sample,
        ftrace.threads,
        profile.profile,
        profile.dwarf,
        ftrace.growth,
        ftrace.perfetto,
        kafka.backlog,
        kafka.small,
        serve.http_rate,
        serve.http_memory,
        farm.farm,
        definitions.definitions,
        chunks.interleaved,
        beside.beside,
        fleet.fleet,
        pages.pages,
        year.verdicts,
        year.expiry,
        ftrace.queries,
        joins.joins,
    )
}


def machine(bench: Bench) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    with bench.database() as store:
        server = ", ".join(
            f"{name} {store.db.value(f'SHOW {name}')}" for name in ("fsync", "synchronous_commit", "shared_buffers")
        )
        version = store.db.value("SHOW server_version").split()[0]
    cores = f"{len(os.sched_getaffinity(0))} cores ({processor[1] if processor else os.uname().machine})"
    return f"{cores}, shared by tracedock, Kafka and PostgreSQL {version} ({server})."


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tests/benchmark/run.sh",
        description=__doc__,
        epilog="A missed target gives exit status 1. TRACE_STREAMER may name that program, to time it too.",
    )
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(PARTS)}")
    parser.add_argument(
        "--rounds", type=int, default=5, help="of each trial; short ones get triple, long ones at most 3"
    )
    parser.add_argument("--scale", type=float, default=1, help="of the inputs; the targets hold for 1")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")

    with tempfile.TemporaryDirectory(prefix="tracedock-benchmark-") as folder:
        bench = Bench(Stack(Path(folder, "stack")), Path(folder), options.rounds, options.scale)
        try:
            bench.stack.up(kafka=False)
            for name in options.parts or PARTS:
                print(f"benchmark: {name}", file=sys.stderr)
                PARTS[name](bench)
            bench.notes.append(machine(bench))
        finally:
            bench.stack.delete()
    print(
        "| What | Ours; the baseline | Figure | Target | |\n|---|---|---|---|---|",
        *bench.rows,
        "",
        *bench.notes,
        sep="\n",
    )
    sys.exit(bench.missed and options.scale == 1)


main()
