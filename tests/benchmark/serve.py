"""Uploads through `tracedock serve`. No worker runs: the figures end at Kafka's acknowledgement."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmark.harness import Bench, timed
from benchmark.kafka import copies, pipeline_of
from support.kafka import PATIENCE, Pipeline
from support.server import Server, serving

AT_ONCE = 20
BIG_SIZE = 200_000_000


@contextmanager
def served(bench: Bench) -> Iterator[tuple[Server, Pipeline]]:
    with bench.database() as store, pipeline_of(bench, store) as pipeline:
        try:
            with serving(store.db, "--max-requests", 1_000_000, pipeline=pipeline) as server:
                server.token()
                yield server, pipeline
        finally:
            admin = AdminClient({"bootstrap.servers": pipeline.brokers})
            for deletion in admin.delete_topics([pipeline.topic("uploads"), pipeline.topic("chunks")]).values():
                deletion.result(PATIENCE)


def by_curl(server: Server, paths: Sequence[Path]) -> None:
    """Under a new build, so that none is a retry."""
    url = f"{server.url}/api/v1/uploads?build={time.monotonic_ns()}"
    command = ["curl", "-sSf", "--noproxy", "*", "-X", "POST", "-H", f"Authorization: Bearer {server.token()}"]
    command += [word for path in paths for word in ("-T", str(path), url)]
    receipts = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert receipts.count('"queued"') == len(paths), receipts


def directly(pipeline: Pipeline, paths: Sequence[Path]) -> None:
    receipts = pipeline.run("upload", *paths, "--build", time.monotonic_ns(), "--json").stdout.splitlines()
    assert [json.loads(receipt)["status"] for receipt in receipts] == ["queued"] * len(paths)


def http_rate(bench: Bench) -> None:
    """Both ways are given the same files in the same number of commands, and send one file at a time."""
    paths, _ = copies(bench, bench.scaled(100), 500_000)
    shapes = {"a command each, as from a hook": [[path] for path in paths], "all in one command": [paths]}
    with served(bench) as (server, pipeline):
        ways = {"http": partial(by_curl, server), "direct": partial(directly, pipeline)}
        for shape, commands in shapes.items():
            trials = {name: partial(timed, partial(run_all, way, commands)) for name, way in ways.items()}
            rate = {name: len(paths) / seconds for name, seconds in bench.medians(trials).items()}
            bench.report(
                f"Uploads of {paths[0].stat().st_size // 1000} KB by curl against `upload`, {shape}",
                f"{rate['http']:.0f}/s; {rate['direct']:.0f}/s",
                100 * rate["http"] / rate["direct"],
                "≥",
                70,
                "%",
            )


def run_all(way: Callable[[Sequence[Path]], None], commands: Sequence[Sequence[Path]]) -> None:
    for paths in commands:
        way(paths)


def peak_mib(server: Server) -> float:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def http_memory(bench: Bench) -> None:
    """Random bytes, which fill the producers' queues the most. Smaller files keep all other lanes in use."""
    big, medium, small = (bench.folder / name for name in ("big", "medium", "small"))
    for path, size in ((big, bench.scaled(BIG_SIZE)), (medium, 10_000_000), (small, 500_000)):
        path.write_bytes(os.urandom(size))
    with served(bench) as (server, _), ThreadPoolExecutor(AT_ONCE + 2) as pool:
        alone = statistics.median(timed(lambda: by_curl(server, [small])) for _ in range(9))
        uploads = [pool.submit(by_curl, server, [big]) for _ in range(AT_ONCE)]

        def beside(path: Path) -> list[float]:
            seconds = [timed(lambda: by_curl(server, [path]))]
            while not all(upload.done() for upload in uploads):
                time.sleep(0.2)
                seconds.append(timed(lambda: by_curl(server, [path])))
            return seconds

        others = [pool.submit(beside, medium) for _ in range(2)]
        waits = beside(small)
        for upload in uploads:
            upload.result()
        for other in others:
            other.result()
        what = f"The server's peak RSS during {AT_ONCE} uploads of {big.stat().st_size / 1e6:.0f} MB at once"
        bench.report(what, "", peak_mib(server), "≤", 100, " MiB")
    bench.notes.append(
        f"Beside those, an upload of 500 KB took a median of {statistics.median(waits):.2f} s and at most"
        f" {max(waits):.2f} s; alone, {alone:.2f} s."
    )
