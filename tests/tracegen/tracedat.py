"""ftrace events as a trace-cmd file of version 6 or 7."""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tracegen.ftrace import Event
from tracegen.raw import Dump

MAGIC = b"\x17\x08\x44tracing"
DATE, CPU_STATISTICS, BUFFER, CLOCK, OFFSET, TIME_SHIFT, TSC = 1, 2, 3, 4, 7, 12, 14
FIRST_PART = 16
HEADER_EVENT = "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n"


@dataclass
class Buffer:
    pages_by_cpu: Mapping[int, bytes]
    name: str = ""
    clock: str = "local"


@dataclass
class File:
    dump: Dump = field(default_factory=Dump)
    recorder_long: int = 8
    options: Sequence[tuple[int, bytes]] = ()
    cpus: int = 2

    def _pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.dump.order + layout, *values)

    def _sized(self, size: str, text: str) -> bytes:
        return self._pack(size, len(text.encode())) + text.encode()

    def _header(self, version: int) -> bytes:
        numbers = self._pack("BBI", self.dump.order == ">", self.recorder_long, self.dump.page_size)
        return MAGIC + b"%d\0" % version + numbers

    def _parts(self, events: Iterable[Event]) -> list[bytes]:
        dump, long = self.dump, struct.calcsize(self.dump.long)
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long};\tsize:{dump.page_size - 8 - long};\tsigned:1;\n"
        )
        names = {event.emitter.tid: event.emitter.name for event in events if event.emitter.tid}
        formats = b"".join(self._sized("Q", text) for text in dump.formats.values())
        return [
            b"header_page\0" + self._sized("Q", header_page) + b"header_event\0" + self._sized("Q", HEADER_EVENT),
            self._pack("I", 0),
            self._pack("I", 1) + b"synthetic\0" + self._pack("I", len(dump.formats)) + formats,
            self._sized("I", "".join(f"{address:016x} t {name}\n" for address, name in dump.symbols.items())),
            self._sized("I", "".join(f'{address:#x} : "{text}"\n' for text, address in dump.strings.items())),
            self._sized("Q", "".join(f"{tid} {name!s}\n" for tid, name in names.items())),
        ]

    def _list(self, options: Iterable[tuple[int, bytes]]) -> bytes:
        return b"".join(self._pack("HI", kind, len(data)) + data for kind, data in options)

    def _options(self, buffers: Sequence[Buffer], offsets: Sequence[int]) -> bytes:
        options = [*self.options, (CLOCK, b"")]
        for buffer, offset in zip(buffers[1:], offsets[1:], strict=True):
            options.append((BUFFER, self._pack("Q", offset) + buffer.name.encode() + b"\0"))
        return b"options  \0" + self._list(options) + bytes(2)

    def _buffer(self, buffer: Buffer, start: int) -> bytes:
        clock = self._sized("Q", f"[{buffer.clock}] counter\n")
        end = start + len(b"flyrecord\0") + 16 * self.cpus + len(clock)
        table, data = b"", bytes(-end % self.dump.page_size)
        for cpu in range(self.cpus):
            pages = buffer.pages_by_cpu.get(cpu, b"")
            table += self._pack("QQ", end + len(data), len(pages))
            data += pages
        return b"flyrecord\0" + table + clock + data

    def of_buffers(self, buffers: Sequence[Buffer], events: Iterable[Event]) -> bytes:
        """The first is the main one. `events` give the threads' names."""
        parts = self._header(6) + b"".join(self._parts(events)) + self._pack("I", self.cpus)
        offsets, data = [], b""
        start = len(parts + self._options(buffers, [0] * len(buffers)))
        for buffer in buffers:
            offsets.append(start + len(data))
            data += self._buffer(buffer, offsets[-1])
        return parts + self._options(buffers, offsets) + data

    def encode(self, events: list[Event], clock: str = "local") -> bytes:
        return self.of_buffers([Buffer(self.dump.pages_by_cpu(events), clock=clock)], events)

    def _zlib(self, data: bytes) -> bytes:
        packed = zlib.compress(data)
        return self._pack("II", len(packed), len(data)) + packed

    def _section(self, kind: int, data: bytes, compressed: bool = True) -> bytes:
        return self._pack("HHIQ", kind, compressed, 0, len(data)) + data

    def encode_with_zlib(self, events: list[Event]) -> bytes:
        """Version 7. `trace-cmd convert` makes its other forms, but Debian's has no zlib."""
        pages_by_cpu, size = self.dump.pages_by_cpu(events), self.dump.page_size
        header, options, body = self._header(7) + b"zlib\0" + b"1.2\0", list(self.options), b""
        start = len(header) + 8
        for kind, part in enumerate(self._parts(events), FIRST_PART):
            options.append((kind, self._pack("Q", start + len(body))))
            body += self._section(kind, self._zlib(part))
        table, data = self._pack("Q", start + len(body)) + b"\0local\0" + self._pack("II", size, len(pages_by_cpu)), b""
        for cpu, pages in pages_by_cpu.items():
            blocks = [self._zlib(pages[at : at + 2 * size]) for at in range(0, len(pages), 2 * size)]
            table += self._pack("IQQ", cpu, start + len(body) + 16 + len(data), sum(map(len, blocks)))
            data += self._pack("I", len(blocks)) + b"".join(blocks)
        body += self._section(BUFFER, data)
        last = self._section(0, self._list([*options, (BUFFER, table), (0, bytes(8))]), compressed=False)
        return header + self._pack("Q", start + len(body)) + body + last
