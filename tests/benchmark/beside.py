"""Small uploads while their worker loads a big one."""

import math
import struct
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, redirect_stdout

from benchmark.harness import DURATION_OFFSET, Bench
from support.kafka import Pipeline
from tracegen import bulk

INTERVAL = 0.5  # seconds between small uploads, however long each takes: a stall must count for all that it delays


def beside(bench: Bench) -> None:
    big, small = bench.folder / "big", bench.folder / "small"
    bulk.write(big, size=bench.scaled(1_000_000_000))
    bulk.write(small, size=500_000)
    with (
        bench.database() as store,
        redirect_stdout(None),
        closing(Pipeline(bench.stack.up().brokers, store.db.url, bench.folder, partitions=1)) as pipeline,
        ThreadPoolExecutor(256) as pool,
    ):

        def upload(number: int) -> float:
            content = bytearray(small.read_bytes())
            struct.pack_into("<Q", content, DURATION_OFFSET, number + 1)
            path = pipeline.file(bytes(content))
            start = time.perf_counter()
            assert pipeline.upload(path, "--wait")["status"] == "loaded"
            return time.perf_counter() - start

        worker = pipeline.worker()
        alone = min(upload(10_000 + number) for number in range(3))
        pipeline.run("upload", big, timeout=3600)
        start = time.perf_counter()
        uploads: list[Future[float]] = []
        while not uploads or f" {big.stat().st_size} bytes" not in worker.log:
            assert worker.process.poll() is None and "rejected" not in worker.log, worker.log
            uploads.append(pool.submit(upload, len(uploads)))
            time.sleep(INTERVAL)
        took = time.perf_counter() - start
        waits = sorted(future.result() for future in uploads)
    bench.report(
        f"`upload --wait` of 500 KB beside {big.stat().st_size / 1e9:.1f} GB on its partition, 95th percentile",
        f"{len(waits)} in the big one's {took:.0f} s, at most {waits[-1]:.2f} s; alone {alone:.2f} s",
        waits[math.ceil(0.95 * len(waits)) - 1],
        "≤",
        2,
        " s",
    )
    big.unlink()
