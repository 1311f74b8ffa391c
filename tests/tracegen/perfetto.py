"""Writes Perfetto traces. A trace is its packets, joined with `+`.

perfetto.snapshot(boottime=1_000) + perfetto.packet("sys_stats", encode(...), ts=2_000)
"""

import zlib
from collections.abc import Mapping, Sequence

from tracegen.proto import raw_field

# Fields of TracePacket.
KINDS = {
    "ftrace_events": 1,
    "process_tree": 2,
    "clock_snapshot": 6,
    "sys_stats": 7,
    "process_stats": 9,
    "track_event": 11,
    "trace_config": 33,
    "ftrace_stats": 34,
    "trace_stats": 35,
    "profile_packet": 37,
    "battery": 38,
    "process_descriptor": 43,
    "thread_descriptor": 44,
    "system_info": 45,
    "packages_list": 47,
    "compressed_packets": 50,
    "track_descriptor": 60,
    "perf_sample": 66,
    "service_event": 69,
    "frame_timeline_event": 76,
    "zstd_compressed_packets": 133,
}
_HEADER = {
    "ts": 8,
    "sequence": 10,
    "interned": 12,
    "flags": 13,
    "dropped": 42,
    "clock": 58,
    "defaults": 59,
    "pid": 79,
    "first": 87,
    "machine": 98,
}
CLOCKS = {"realtime": 1, "monotonic": 3, "monotonic_raw": 5, "boottime": 6}
CLEARED, NEEDS_STATE = 1, 2  # for `flags`

Value = int | str | bytes | None | Mapping[int, "Value"] | Sequence["Value"]


def fields(values: Mapping[int, Value]) -> bytes:
    """A message by its field numbers. A dict is a message, a list repeats the field, and None leaves it out."""

    def field(number: int, value: Value) -> bytes:
        if value is None:
            return b""
        if isinstance(value, int | bytes):
            return raw_field(number, value)
        if isinstance(value, str):
            return raw_field(number, value.encode())
        if isinstance(value, Mapping):
            return raw_field(number, fields(value))
        return b"".join(field(number, item) for item in value)

    return b"".join(field(number, value) for number, value in values.items())


def packet(kind: str | int | None = None, body: Value = b"", **header: Value) -> bytes:
    """`kind` is a name in KINDS or a field's number. `header` goes by _HEADER; the default sequence is 1."""
    content = {} if kind is None else {KINDS[kind] if isinstance(kind, str) else kind: body}
    stated = {_HEADER[name]: value for name, value in {"sequence": 1, **header}.items()}
    return raw_field(1, fields({**stated, **content}))


def clock(number: int, time: int, unit: int | None = None, incremental: bool | None = None) -> bytes:
    return fields({1: number, 2: time, 3: incremental, 4: unit})


def snapshot(*clocks: bytes, primary: str | None = None, sequence: int = 1, **builtin: int) -> bytes:
    """Of `clock()`s, and of builtin clocks by their names in CLOCKS."""
    readings = [*clocks, *(clock(CLOCKS[name], time) for name, time in builtin.items())]
    return packet("clock_snapshot", {1: readings, 2: CLOCKS[primary] if primary else None}, sequence=sequence)


def deflated(packets: bytes) -> bytes:
    return packet("compressed_packets", zlib.compress(packets), sequence=None)
