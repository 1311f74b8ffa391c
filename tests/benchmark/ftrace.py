"""One big synthetic ftrace recording: speed, storage, queries, and growth with its size."""

import hashlib
import os
import re
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmark import bare
from benchmark.harness import Bench, Store, Trial, command, timed
from support.program import BINARY
from support.versions import RELEASES, build_release
from tracegen import bulk

EVENTS = 2_100_000
WINDOW = 100_000_000  # ns
SAME_MEMORY = 1.1  # a polled peak varies by about a tenth
SCAN = "The whole trace summed by thread"


def recording(bench: Bench, times: int = 1) -> tuple[Path, int]:
    path = bench.folder / f"bulk-{times}.htrace"
    return path, bulk.write(path, events=times * bench.scaled(EVENTS)).events


def ingest(bench: Bench) -> None:
    path, events = recording(bench)
    text = bench.folder / "bulk.txt"
    bulk.write_text(text, events)
    with bench.database() as store:

        def load(*arguments: object) -> float:
            seconds = store.ingest(*arguments)
            assert store.outcome["events"] == events
            return seconds

        empty = store.size()
        load(path)
        stored, content = store.size() - empty, path.read_bytes()
        trials = {
            "copy": bare.one_copy(store.db, events, bench.folder),
            "hash": lambda: timed(lambda: hashlib.sha256(content)),
            "archive": lambda: load(path, "--archive", tempfile.mkdtemp(dir=bench.folder)),
            "text": lambda: load(text),
            "protobuf": lambda: load(path),
        }
        if peer := os.environ.get("TRACE_STREAMER"):
            trials["peer"] = command(peer, path, "-e", bench.folder / "peer.db")
        took = bench.medians(trials)

    ours = took["protobuf"]
    bench.report(
        "`ingest` of ftrace against a bare indexed COPY",
        f"{ours:.2f} s; {took['copy']:.2f} s",
        took["copy"] / ours,
        "≥",
        4.5,
    )
    bench.report("The same events as text", f"{took['text']:.2f} s", took["text"] / ours, "≤", 1.5)
    bench.report("Stored per event", f"{stored / 1e6:.0f} MB", stored / events, "≤", 16, " bytes")
    stages = ", ".join(f"{name[:-3]} {ms:.0f} ms" for name, ms in store.outcome["timings"].items())
    sizes = f"{len(content) / 1e6:.0f} MB as protobuf and {text.stat().st_size / 1e6:.0f} MB as text"
    bench.notes.append(f"{events:,} events are {sizes}. One SHA-256 pass takes {took['hash'] * 1000:.0f} ms.")
    bench.notes.append(f"The stages of that `ingest`, which overlap: {stages}.")
    bench.notes.append(f"With an archive in a folder, it takes {took['archive']:.2f} s.")
    if peer:
        bench.notes.append(f"trace_streamer took {took['peer']:.1f} s, {took['peer'] / ours:.1f} times as long.")
    text.unlink()


def threads(bench: Bench) -> None:
    path, _ = recording(bench)
    # Digests get threads besides those of --threads, so no third core may help.
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    inspect = ["taskset", "--cpu-list", cores, BINARY, "inspect", path, "--threads"]
    took = bench.medians({count: command(*inspect, count) for count in "12"}, bench.short_rounds)
    bench.report(
        "`inspect` on two threads against one", f"{took['2']:.2f} s; {took['1']:.2f} s", took["1"] / took["2"], "≥", 1.6
    )


def peak_memory(store: Store, path: Path) -> float:
    """In MiB, without mapped files. The kernel keeps no peak of that, so it is polled."""
    store.forget()
    peak = 0
    with store.program.start("ingest", path, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.005)
    assert process.returncode == 0
    return peak / 1024


def growth(bench: Bench) -> None:
    (small, _), (large, _) = recording(bench), recording(bench, 10)
    with bench.database() as store:
        memory = [peak_memory(store, path) for path in (small, large)]
        # One short load can fall into a quiet second of the machine, which the long one cannot. So both last alike.
        trials = {
            "1": lambda: statistics.mean(store.ingest(small) for _ in range(bench.scaled(10))),
            "10": lambda: store.ingest(large),
        }
        took = bench.medians(trials, min(bench.rounds, 3))
    bench.report("Ten times the input", f"{took['10']:.1f} s; {took['1']:.2f} s", took["10"] / took["1"], "≤", 11)
    bench.report(
        "Its peak memory besides the file", f"{memory[0]:.0f} MiB for the small input", memory[1], "≤", 256, " MiB"
    )
    large.unlink()


def perfetto(bench: Bench) -> None:
    for times, size in ((1, ""), (10, ", at ten times the size")):
        htrace, events = recording(bench, times)
        paths = {"perfetto": bench.folder / "bulk.pftrace", "htrace": htrace}
        bulk.write_perfetto(paths["perfetto"], events)
        with bench.database() as store:

            def load(path: Path, store: Store = store, events: int = events) -> float:
                seconds = store.ingest(path)
                assert store.outcome["events"] == events
                return seconds

            memory = {name: peak_memory(store, path) for name, path in paths.items()}
            trials: dict[str, Trial] = {name: partial(load, path) for name, path in paths.items()}
            took = bench.medians(trials, bench.rounds if times == 1 else min(bench.rounds, 3))
        bench.report(
            f"Events a second from Perfetto, against `.htrace`{size}",
            f"{took['perfetto']:.2f} s; {took['htrace']:.2f} s",
            took["htrace"] / took["perfetto"],
            "≥",
            0.8,
        )
        bench.report(
            "Its peak memory besides the file",
            f"{memory['perfetto']:.0f} MiB; {memory['htrace']:.0f} MiB",
            memory["perfetto"] / memory["htrace"],
            "≤",
            SAME_MEMORY,
        )
        for path in paths.values():
            path.unlink()


def queries_of(store: Store, *, plain: bool = False) -> dict[str, str]:
    """On the latest trace: through the views, or on the copies that `queries` makes."""
    trace, prefix = store.outcome["trace_id"], "plain_" if plain else ""
    start = (int(store.outcome["start_ts"]) + int(store.outcome["end_ts"])) // 2
    whole = f"{prefix}sched_slice WHERE trace_id = {trace}"
    near = f"{whole} AND" if plain else f"sched_slice_window({trace}, {start}, {start + WINDOW}) WHERE"
    by_thread = "SELECT tid, count(*), sum(dur) FROM {} GROUP BY 1 ORDER BY 1"
    return {
        "A 100 ms window": by_thread.format(f"{near} ts >= {start} AND ts < {start + WINDOW}"),
        "Slices joined to threads": f"""SELECT t.name, count(*), sum(s.dur)
            FROM {prefix}slice s JOIN thread t USING (trace_id, itid) WHERE trace_id = {trace} GROUP BY 1 ORDER BY 1""",
        SCAN: by_thread.format(whole),
    }


def query_time(store: Store, sql: str) -> Trial:
    return lambda: timed(lambda: store.db.connection.execute(sql, prepare=False).fetchall())


def queries(bench: Bench) -> None:
    path, _ = recording(bench)
    with bench.database() as store, bench.database(build_release(RELEASES[1])) as first:
        store.ingest(path)
        first.ingest(path)
        for view in ("sched_slice", "slice"):
            store.db.execute(f"CREATE TABLE public.plain_{view} AS SELECT * FROM {view} ORDER BY ts")
            store.db.execute(f"CREATE INDEX ON plain_{view} (trace_id, ts)")
        store.db.execute("VACUUM ANALYZE plain_sched_slice, plain_slice")
        for what, sql in queries_of(store).items():
            baselines = {"format 1's": (first, queries_of(first)[what], 1)}
            if what != SCAN:
                baselines["indexed rows"] = (store, queries_of(store, plain=True)[what], 3)
            trials = {"ours": query_time(store, sql)}
            for name, (other, their_sql, _) in baselines.items():
                assert store.db.rows(sql) == other.db.rows(their_sql) != []
                trials[name] = query_time(other, their_sql)
            took = bench.medians(trials, bench.short_rounds)
            for name, (_, _, target) in baselines.items():
                measured = f"{took['ours'] * 1000:.1f} ms; {took[name] * 1000:.1f} ms"
                bench.report(f"{what}, against {name}", measured, took["ours"] / took[name], "≤", target)
