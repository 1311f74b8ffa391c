"""Writes perf.data as OpenHarmony's hiperf does with `--call-stack fp`: one event, embedded symbols."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

MMAP, LOST, COMM, SAMPLE, MMAP2 = 1, 2, 3, 9, 10  # record types
KERNEL_MODE, USER_MODE = 1, 2
KERNEL_CONTEXT, USER_CONTEXT = 2**64 - 128, 2**64 - 512  # markers in a call chain
KERNEL = "[kernel.kallsyms]"
CLOCK_MONOTONIC, CLOCK_BOOTTIME = 1, 7

_SAMPLE_TYPE = 0x103E7  # IDENTIFIER, IP, TID, TIME, ID, STREAM_ID, CPU, PERIOD, CALLCHAIN
_RAW_STACK = 0x3000  # REGS_USER, STACK_USER
_EVENT_ID = 1
_HEADER_SIZE = 104
_ATTR_SIZE = 120
_FREQUENCY_FLAG, _USE_CLOCKID_FLAG = 1 << 10, 1 << 25


def string(text: str | bytes) -> bytes:
    """A string in a feature section. Unlike Linux perf, hiperf does not pad it."""
    body = (text.encode() if isinstance(text, str) else text) + b"\0"
    return struct.pack("<I", len(body)) + body


@dataclass(frozen=True)
class Symbol:
    vaddr: int
    size: int
    name: str | bytes


@dataclass
class SymbolFile:
    path: str
    symbols: Sequence[Symbol]
    exec_vaddr: int = 0
    exec_offset: int = 0
    build_id: str = ""

    def encode(self) -> bytes:
        kind = 0 if self.path == KERNEL else 3
        head = string(self.path) + struct.pack("<IQQ", kind, self.exec_vaddr, self.exec_offset) + string(self.build_id)
        symbols = (struct.pack("<QI", symbol.vaddr, symbol.size) + string(symbol.name) for symbol in self.symbols)
        return head + struct.pack("<I", len(self.symbols)) + b"".join(symbols)


@dataclass
class Recording:
    """Add records in file order, then call `encode`. `features` adds or replaces sections by id."""

    event: str = "hw-cpu-cycles"
    frequency: int = 4000
    clock: int | None = None
    cpus: int = 4
    command: str = "hiperf record -a -f 4000 --call-stack fp"
    registers: int = 0  # a bit for each that `raw_sample` holds, as with `--call-stack dwarf --disable-unwind`
    records: list[bytes] = field(default_factory=list)
    files: list[SymbolFile] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)

    def add(self, record_type: int, body: bytes, misc: int = USER_MODE) -> None:
        self.records.append(struct.pack("<IHH", record_type, misc, 8 + len(body)) + body)

    def comm(self, pid: int, tid: int, name: str | bytes) -> None:
        self.add(COMM, struct.pack("<II", pid, tid) + string(name)[4:])

    def mmap(self, pid: int, start: int, length: int, path: str, offset: int = 0) -> None:
        head = struct.pack("<IIQQQ", pid, pid, start, length, offset)
        if path == KERNEL:
            self.add(MMAP, head + string(path)[4:], KERNEL_MODE)
        else:
            executable_private = struct.pack("<IIQQII", 0, 0, 0, 0, 5, 2)
            self.add(MMAP2, head + executable_private + string(path)[4:])

    def library(self, pids: Iterable[int], path: str, start: int, functions: Iterable[str]) -> dict[str, int]:
        """Maps a library (or KERNEL) with these functions, and returns a run-time address inside each."""
        size = 0x100
        offsets = {name: 0x1000 + index * size for index, name in enumerate(functions)}
        base = start if path == KERNEL else 0  # kernel symbols are stored by run-time address
        self.files.append(SymbolFile(path, [Symbol(base + offset, size, name) for name, offset in offsets.items()]))
        for pid in pids:
            self.mmap(pid, start, 0x1000 + len(offsets) * size, path)
        return {name: start + offset + 0x10 for name, offset in offsets.items()}

    def sample(
        self,
        ts: int,
        pid: int,
        tid: int,
        user: Sequence[int] = (),
        *,
        kernel: Sequence[int] = (),
        period: int = 1,
        cpu: int = 0,
    ) -> None:
        """`user` and `kernel` are addresses, leaf first; there must be at least one."""
        chain = [*([KERNEL_CONTEXT, *kernel] if kernel else []), *([USER_CONTEXT, *user] if user else [])]
        fixed = struct.pack("<QQIIQQQIIQ", _EVENT_ID, chain[1], pid, tid, ts, _EVENT_ID, _EVENT_ID, cpu, 0, period)
        self.add(
            SAMPLE, fixed + struct.pack(f"<{1 + len(chain)}Q", len(chain), *chain), KERNEL_MODE if kernel else USER_MODE
        )

    def raw_sample(self, ts: int, pid: int, ip: int, registers: Sequence[int], stack: bytes, width: int = 64) -> None:
        """In user mode, with registers and stack memory in place of a chain."""
        fixed = struct.pack("<QQIIQQQIIQQ", _EVENT_ID, ip, pid, pid, ts, _EVENT_ID, _EVENT_ID, 0, 0, 1, 0)
        room = len(stack) // 8 * 8 + 8
        values = struct.pack(f"<{len(registers) + 2}Q", width // 32, *registers, room)
        self.add(SAMPLE, fixed + values + stack.ljust(room, b"\0") + struct.pack("<Q", len(stack)))

    def lost(self, count: int) -> None:
        self.add(LOST, struct.pack("<QQ", _EVENT_ID, count))

    def _attr(self) -> bytes:
        flags = _FREQUENCY_FLAG | (0 if self.clock is None else _USE_CLOCKID_FLAG)
        sample_type = _SAMPLE_TYPE | (_RAW_STACK if self.registers else 0)
        head = struct.pack("<IIQQQQQ32xQ", 0, _ATTR_SIZE, 0, self.frequency, sample_type, 0, flags, self.registers)
        return (head.ljust(92, b"\0") + struct.pack("<i", self.clock or 0)).ljust(_ATTR_SIZE, b"\0")

    def _features(self) -> dict[int, bytes]:
        event = self._attr() + struct.pack("<I", 1) + string(self.event) + struct.pack("<Q", _EVENT_ID)
        standard = {
            3: string("localhost"),  # host name
            4: string("5.10.184"),  # OS release
            6: string("aarch64"),
            7: struct.pack("<II", 0, self.cpus),  # offline and online CPUs
            11: string(self.command),
            12: struct.pack("<II", 1, _ATTR_SIZE) + event,
            192: struct.pack("<I", len(self.files)) + b"".join(file.encode() for file in self.files),
        }
        return dict(sorted({**standard, **self.features}.items()))

    def encode(self) -> bytes:
        ids = struct.pack("<Q", _EVENT_ID)
        attrs = self._attr() + struct.pack("<QQ", _HEADER_SIZE, len(ids))
        data = b"".join(self.records)
        features = self._features()

        attrs_at = _HEADER_SIZE + len(ids)
        data_at = attrs_at + len(attrs)
        header = struct.pack(
            "<8s8Q", b"PERFILE2", _HEADER_SIZE, len(attrs), attrs_at, len(attrs), data_at, len(data), 0, 0
        )
        bitmap = sum(1 << feature for feature in features).to_bytes(32, "little")

        index = b""
        body_at = data_at + len(data) + 16 * len(features)
        for body in features.values():
            index += struct.pack("<QQ", body_at, len(body))
            body_at += len(body)
        return header + bitmap + ids + attrs + data + index + b"".join(features.values())
