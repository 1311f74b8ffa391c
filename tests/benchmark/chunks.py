"""How much workers read from the broker when uploads share a partition of the chunk topic."""

from contextlib import closing

from benchmark.harness import Bench
from benchmark.kafka import copies, pipeline_of
from support.chunks import BrokerProxy, send_chunks, send_manifests
from support.kafka import eventually

CHUNK_SIZE = 768 * 1024


def bytes_read(bench: Bench, blobs: list[bytes], workers: int, *, interleaved: bool, listed: bool) -> int:
    with bench.database() as store, pipeline_of(bench, store) as pipeline:
        manifests = send_chunks(pipeline, blobs, CHUNK_SIZE, interleaved=interleaved, listed=listed)
        with closing(BrokerProxy(pipeline.brokers)) as proxy:
            started = [pipeline.worker("--brokers", proxy.address) for _ in range(workers)]
            eventually(lambda: all(f"assigned {2 // workers} part" in each.log for each in started), "even shares")
            for partition in range(2):
                send_manifests(pipeline, manifests[partition::2], partition)
            eventually(lambda: pipeline.committed() == len(blobs), "the uploads", 600)
            assert {outcome["status"] for outcome in pipeline.outcomes(len(blobs))} == {"loaded"}
            pipeline.close()  # while the workers can still reach the broker
            return proxy.received


def interleaved(bench: Bench) -> None:
    blobs = [path.read_bytes() for path in copies(bench, 40, bench.scaled(2_500_000))[0]]
    size = sum(map(len, blobs))
    cases = {
        "interleaved, by one worker": bytes_read(bench, blobs, 1, interleaved=True, listed=False),
        "interleaved with their offsets listed, by two": bytes_read(bench, blobs, 2, interleaved=True, listed=True),
        "in turn, by two": bytes_read(bench, blobs, 2, interleaved=False, listed=False),
    }
    for case, read in cases.items():
        measured = f"{read / 1e6:.0f} MB; {size / 1e6:.0f} MB"
        bench.report(f"Read of {len(blobs)} uploads {case}", measured, read / size, "≤", 2)
