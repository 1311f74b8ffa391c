"""Writes jitdump files, and the recordings and archives that go with them."""

import io
import struct
import tarfile
from collections.abc import Iterable

from tracegen import hiperf

FORK = 7
ARCH_TIMESTAMP = 1


def record(kind: int, time: int, body: bytes, order: str = "<") -> bytes:
    return struct.pack(f"{order}IIQ", kind, 16 + len(body), time) + body


def load(time: int, start: int, size: int, name: str, index: int, order: str = "<") -> bytes:
    fields = struct.pack(f"{order}IIQQQQ", 1, 1, start, start, size, index)
    return record(0, time, fields + name.encode() + b"\0" + bytes(size), order)


def move(time: int, old: int, new: int, size: int, index: int, order: str = "<") -> bytes:
    return record(1, time, struct.pack(f"{order}IIQQQQQ", 1, 1, new, old, new, size, index), order)


def dump(records: Iterable[bytes], order: str = "<", flags: int = 0) -> bytes:
    return struct.pack(f"{order}6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, flags) + b"".join(records)


def tar(files: dict[str, bytes]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


class Recording(hiperf.Recording):
    """As Linux perf writes it: with no symbols, and a time on every record."""

    now = 1  # of the next record that is no sample

    def add(self, record_type: int, body: bytes, misc: int = hiperf.USER_MODE) -> None:
        if record_type != hiperf.SAMPLE:
            body += bytes(-len(body) % 8) + struct.pack("<6Q", 0, self.now, 1, 1, 0, 1)
        super().add(record_type, body, misc)

    def fork(self, parent: int, child: int) -> None:
        self.add(FORK, struct.pack("<IIIIQ", child, parent, child, parent, self.now))

    def _attr(self) -> bytes:
        attr = bytearray(super()._attr())
        attr[42] |= 4  # sample_id_all
        return bytes(attr)

    def _features(self) -> dict[int, bytes]:
        return {12: super()._features()[12]}
