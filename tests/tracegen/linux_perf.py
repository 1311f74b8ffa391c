"""Writes perf.data in file mode, as Linux perf and simpleperf do: several events, and no call chains."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

from tracegen.hiperf import string

COMM, SAMPLE, SWITCH, SWITCH_CPU_WIDE = 3, 9, 14, 15  # record types
HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2
EXCLUDE_KERNEL, SWITCH_OUT = 1 << 5, 0x2000

_SAMPLE_TYPE = 0x147  # IP, TID, TIME, ID, PERIOD
_FLAGS = 1 << 10 | 1 << 18  # by frequency, sample_id_all
_HEADER_SIZE, _ATTR_SIZE = 104, 112


@dataclass(frozen=True)
class Event:
    name: str
    type: int = HARDWARE
    config: int = 0
    flags: int = 0

    def attr(self) -> bytes:
        fields = (self.type, _ATTR_SIZE, self.config, 4000, _SAMPLE_TYPE, 0, _FLAGS | self.flags)
        return struct.pack("<IIQQQQQ", *fields).ljust(_ATTR_SIZE, b"\0")


@dataclass
class Recording:
    """An event's id is its position plus 1. With `meta_info` the file is simpleperf's."""

    events: Sequence[Event]
    pmus: dict[int, str] = field(default_factory=dict)
    meta_info: dict[str, str] = field(default_factory=dict)
    records: list[bytes] = field(default_factory=list)

    def add(self, kind: int, body: bytes, misc: int = 2) -> None:
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def comm(self, pid: int, tid: int, name: str) -> None:
        self.add(COMM, struct.pack("<II16s24x", pid, tid, name.encode()))

    def sample(self, ts: int, pid: int, tid: int, period: int, event: int = 0) -> None:
        self.add(SAMPLE, struct.pack("<QIIQQQ", 0x1000, pid, tid, ts, event + 1, period))

    def switch(self, ts: int, pid: int, tid: int, misc: int = 0, kind: int = SWITCH) -> None:
        other_task = struct.pack("<II", 1, 1) if kind == SWITCH_CPU_WIDE else b""
        self.add(kind, other_task + struct.pack("<IIQQ", pid, tid, ts, 1), misc)

    def _features(self) -> list[tuple[int, bytes]]:
        if self.meta_info:
            types = "\n".join(f"{event.name},{event.type},{event.config}" for event in self.events)
            pairs = {**self.meta_info, "event_type_info": types}
            return [(129, "".join(f"{key}\0{value}\0" for key, value in pairs.items()).encode())]
        described = (
            event.attr() + struct.pack("<I", 1) + string(event.name) + struct.pack("<Q", number)
            for number, event in enumerate(self.events, 1)
        )
        pmus = (struct.pack("<I", number) + string(name) for number, name in self.pmus.items())
        return [
            (12, struct.pack("<II", len(self.events), _ATTR_SIZE) + b"".join(described)),
            (16, struct.pack("<I", len(self.pmus)) + b"".join(pmus)),
        ]

    def encode(self) -> bytes:
        ids = b"".join(struct.pack("<Q", index + 1) for index in range(len(self.events)))
        attrs = b"".join(e.attr() + struct.pack("<QQ", _HEADER_SIZE + 8 * i, 8) for i, e in enumerate(self.events))
        data, features = b"".join(self.records), self._features()
        attrs_at = _HEADER_SIZE + len(ids)
        data_at = attrs_at + len(attrs)
        sections = (attrs_at, len(attrs), data_at, len(data))
        header = struct.pack("<8s6Q16x", b"PERFILE2", _HEADER_SIZE, _ATTR_SIZE + 16, *sections)
        bitmap = sum(1 << number for number, _ in features).to_bytes(32, "little")
        index, bodies = b"", b""
        for _, body in features:
            index += struct.pack("<QQ", data_at + len(data) + 16 * len(features) + len(bodies), len(body))
            bodies += body
        return header + bitmap + ids + attrs + data + index + bodies
