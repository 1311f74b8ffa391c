"""Sorts the files that the end-to-end tests made, and the real samples, into a corpus per fuzz target.

Usage: seeds.py CORPUS_FOLDER FOLDER...
"""

import hashlib
import json
import struct
import sys
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path

from tracegen import jit, tracedat

LARGEST = 32 * 1024  # longer inputs slow the fuzzer down more than they show it
HEADER_SIZE = 1024
WRAPPERS = (b"\x1f\x8b", b"\x78", b"\x28\xb5", b"PK", b"\xff\xfe")
POLICY = {"min_runs": 2, "metrics": [{"name": "*", "sensitivity_percent": 5, "budget": 9, "direction": "higher"}]}
MANIFEST = {
    "version": 1,
    "sha256": "ab" * 32,
    "size": "5",
    "chunks": {"key": "k", "partition": 0, "first_offset": "1", "last_offset": "1", "count": 1},
}
RESULT_MARKS = (b"100.00", b"100,00", b'"benchmarks"', b"metric,value")
JIT_NAMES = [b"JS:*f /a/node_modules/b.js:1:2", b"py::f:/a/b.py", b"void A$$Lambda$1/0x1f.run()", b"A::f()[PreJIT]"]
JIT_LOADS = [jit.load(1, 16 * index, 16, name.decode(), index) for index, name in enumerate(JIT_NAMES)]
WRITTEN = [
    ("jit_map", b"".join(b"0x1000 10 %s\n" % name for name in JIT_NAMES)),
    ("jit_dump", jit.dump([*JIT_LOADS, jit.move(2, 0, 256, 16, 0)])),
    ("message", json.dumps(MANIFEST).encode()),
    (
        "message",
        json.dumps({"version": 1, "sha256": "ab" * 32, "size": 5, "s3": {"bucket": "abc", "key": "a/b"}}).encode(),
    ),
    ("message", b"build=42\nrecorded_at=2026-03-01 20:00:00 +0800\nlab=x\n"),
    ("results", b"# tracedock values\nlaunch=412ms\nrate=1.5e3 MB/s\n"),
    ("message", b"recorded-at=1700000000.5\n"),
]


def sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    while data.startswith(b"OHOSPROF") and len(data) > HEADER_SIZE:
        length = max(struct.unpack_from("<Q", data, 8)[0], HEADER_SIZE)
        payload, data = data[HEADER_SIZE:length], data[length:]
        if payload.startswith(b"PERFILE2"):
            yield "perf", payload[8:]
        else:
            yield "hiebpf" if payload.startswith(b"EBPFFILE") else "plugins", payload[:LARGEST]


def perfetto_runs(data: bytes) -> Iterator[bytes]:
    """Runs of whole packets that are short enough for seeds, a few from each part of a trace."""
    starts, at = [0], 0
    while data[at : at + 1] == b"\n":
        length = list(takewhile(lambda byte: byte >= 0x80, data[at + 1 : at + 5]))
        length += data[at + 1 + len(length) : at + 2 + len(length)]
        end = at + 1 + len(length) + sum((byte & 0x7F) << 7 * i for i, byte in enumerate(length))
        if end - starts[-1] > LARGEST // 4:
            starts.append(at)
        at = end
    runs = list(pairwise([*starts, at]))
    return (data[start:end] for start, end in runs[:: len(runs) // 40 + 1])


def seeds_of(path: Path) -> Iterator[tuple[str, bytes]]:
    data = path.read_bytes()
    yield from sections(data)
    if any(mark in data for mark in RESULT_MARKS):
        yield "results", data
    if data.startswith((b"OHOSPROF", *WRAPPERS)):
        yield "container", data
    elif data.startswith((b"PERFILE2", b"2ELIFREP")):
        yield "perf", data.removeprefix(b"PERFILE2")
    elif data.startswith(b"\n") and min(data[:200]) < ord("\t"):
        yield from (("perfetto", run) for run in perfetto_runs(data))
    elif data.startswith(b"\x49\xdf"):
        yield "raw", data[2:]
    elif data.startswith(tracedat.MAGIC):
        yield "tracedat", data.removeprefix(tracedat.MAGIC)
    elif data.startswith(b"\x7fELF") or b" T _stext" in data:
        yield "symbols", data
    elif data.startswith((b"[", b"{")) and b'"ph"' in data:
        yield "json", data[1:]
    elif b": tracing_mark_write: " in data or b": sched_switch: " in data:
        yield "text", data[: LARGEST // 4]
    elif b"metric" in data[:100] and b"value" in data[:100]:
        yield from [("user_files", data), ("user_files", json.dumps(POLICY).encode() + b"\f" + data)]
    elif b"plugin" in data.lower() or b'"hiperf"' in data:
        yield "user_files", data


def main() -> None:
    corpus, *folders = map(Path, sys.argv[1:])
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file() and path.stat().st_size < 2**22]
    for target, seed in [*WRITTEN, *(seed for path in paths for seed in seeds_of(path))]:
        if len(seed) <= LARGEST:
            (corpus / target).mkdir(parents=True, exist_ok=True)
            (corpus / target / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


if __name__ == "__main__":
    main()
