"""What the parts of the benchmark share: services, timing and the table of results."""

import json
import statistics
import struct
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.database import Database, temporary_database
from support.kafka import small_trace
from support.program import BINARY, Program
from support.stack import Stack
from support.versions import program

Trial = Callable[[], float]  # runs once, and gives its seconds

DURATION_OFFSET = 244  # in an .htrace header, which no digest covers


@dataclass
class Bench:
    stack: Stack
    folder: Path
    rounds: int
    scale: float  # of the inputs; the targets hold for 1
    rows: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missed: bool = False

    @property
    def short_rounds(self) -> int:
        """For trials of under a second, whose times scatter the most."""
        return 3 * self.rounds

    @property
    def archive(self) -> Path:
        return self.folder / "archive"

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 2)

    @contextmanager
    def database(self, binary: Path = BINARY) -> Iterator["Store"]:
        """Migrated, and with today's partitions, which the first load of a day makes."""
        with temporary_database(self.stack.database_url) as db:
            store = Store(db, program(db, binary))
            store.program("migrate")
            (self.folder / "first").write_bytes(small_trace("first"))
            store.ingest(self.folder / "first")
            yield store

    def medians(self, trials: Mapping[str, Trial], rounds: int = 0) -> dict[str, float]:
        """The trials take turns, so that a busy moment of the machine hits them alike."""
        turns = [{name: trial() for name, trial in trials.items()} for _ in range(rounds or self.rounds)]
        return {name: statistics.median(turn[name] for turn in turns) for name in trials}

    def report(self, what: str, measured: str, figure: float, sign: str, target: float, unit: str = "×") -> None:
        met = figure >= target if sign == "≥" else figure <= target
        self.missed |= not met
        verdict = "met" if met else "**missed**"
        self.rows.append(f"| {what} | {measured} | {figure:.3g}{unit} | {sign} {target:g}{unit} | {verdict} |")


@dataclass
class Store:
    db: Database
    program: Program
    outcome: Any = None  # of the latest load

    def forget(self) -> None:
        """Lets the same files load again, from a quiet server."""
        self.db.execute("UPDATE store.trace SET expired = true WHERE NOT expired")
        self.db.execute("CHECKPOINT")

    def ingest(self, *arguments: object) -> float:
        self.forget()
        start = time.perf_counter()
        done = self.program("ingest", *arguments, "--json", timeout=3600)
        seconds = time.perf_counter() - start
        self.outcome = json.loads(done.stdout.splitlines()[-1])
        assert self.outcome["status"] == "loaded"
        return seconds

    def size(self, *, detail: bool = True) -> int:
        """Of all tables, with their indexes and TOAST. Detail is what is partitioned by day."""
        sql = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'store'::regnamespace"
        return int(self.db.value(f"{sql} AND relkind = 'r' AND (%s OR NOT relispartition)", detail))


def distinct_copies(bench: Bench, original: Path, count: int) -> list[Path]:
    """Files of one content, each with another SHA-256."""
    content = bytearray(original.read_bytes())
    paths = [bench.folder / f"copy-{number}" for number in range(count)]
    for number, path in enumerate(paths):
        struct.pack_into("<Q", content, DURATION_OFFSET, number + 1)
        path.write_bytes(content)
    return paths


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def command(*words: object) -> Trial:
    argv = [str(word) for word in words]
    return lambda: timed(lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True))
