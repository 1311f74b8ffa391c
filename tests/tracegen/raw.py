"""ftrace events as `hitrace --raw` dumps them: the kernel's pages, and the formats to read them by."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tracegen.ftrace import Event

PAGE_SIZE = 4096
FORMATS, NAMES, PROCESSES, PAGES, PAGE_HEADER, STRINGS, KALLSYMS = 1, 2, 3, 4, 30, 31, 32
LONG_EVENT, PADDING, TIME_EXTEND, TIME_STAMP = 0, 29, 30, 31
DELTA_BITS = 27

ADDRESSES = {"caller", "function", "reason", "action"}  # a reason or action points to one of the kernel's strings
HONGMENG_NAMES = {
    "sched_switch": {
        "prev_comm": "pname",
        "prev_pid": "prev_tid",
        "prev_state": "pstate",
        "next_comm": "nname",
        "next_pid": "next_tid",
        "next_prio": "nprio",
    },
    "sched_wakeup": {"comm": "pname"},
    "print": {"buf": "buffer"},
}


def block(kind: int, data: bytes) -> bytes:
    return struct.pack("<B3xI", kind, len(data)) + data


def lines(kind: int, items: Iterable[str]) -> bytes:
    return block(kind, "".join(f"{item}\n" for item in items).encode())


def entry_header(kind: int, delta: int, order: str = "<") -> bytes:
    return struct.pack(f"{order}I", delta << 5 | kind if order == "<" else kind << DELTA_BITS | delta)


def linux_entry(delta: int, body: bytes, order: str = "<") -> bytes:
    body += bytes(-len(body) % 4)
    extend = b""
    if delta >> DELTA_BITS:
        extend = entry_header(TIME_EXTEND, delta % 2**DELTA_BITS, order) + struct.pack(f"{order}I", delta >> DELTA_BITS)
        delta = 0
    if len(body) > 28 * 4:
        return extend + entry_header(LONG_EVENT, delta, order) + struct.pack(f"{order}I", len(body) + 4) + body
    return extend + entry_header(len(body) // 4, delta, order) + body


@dataclass
class Dump:
    hongmeng: bool = False
    long: str = "Q"  # the kernel's, for struct
    symbols: Mapping[int, str] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)
    strings: dict[str, int] = field(default_factory=dict)
    order: str = "<"  # of bytes, for struct
    page_size: int = PAGE_SIZE
    print_formats: Mapping[str, str] = field(default_factory=dict)

    def _field(self, name: str, value: int | str) -> tuple[str, bytes]:
        """Its C declaration and its bytes; none yet for text of any length."""
        if name in ADDRESSES:
            address = self.strings.setdefault(value, 0x1000 + len(self.strings)) if isinstance(value, str) else value
            return "void * {}", struct.pack(f"{self.order}{self.long}", address)
        if name == "sector":
            return "sector_t {}", struct.pack(f"{self.order}Q", value)
        if isinstance(value, int):
            return "unsigned int {}", struct.pack(f"{self.order}I", value)
        if name.endswith("comm"):
            return "char {}[16]", struct.pack("16s", value.encode())
        return ("char {}[]", b"") if name == "buf" and not self.hongmeng else ("__data_loc char[] {}", bytes(4))

    def body(self, event: Event) -> bytes:
        """An event has at most one text of any length, which follows its fields."""
        number = 100 + list(self.formats | {event.kind: ""}).index(event.kind)
        data = bytearray(struct.pack(f"{self.order}HBBi", number, event.flags, 0, event.emitter.tid))
        tail, place = b"", None
        described = f"name: {event.kind}\nID: {number}\nformat:\n"
        described += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        described += "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        renamed = HONGMENG_NAMES.get(event.kind, {}) if self.hongmeng else {}
        for name, value in event.arguments.items():
            declaration, stored = self._field(name, value)
            if "[]" in declaration:
                tail, place = value.encode() + b"\0", len(data) if stored else None
            declaration = declaration.format(renamed.get(name, name))
            described += f"\tfield:{declaration};\toffset:{len(data)};\tsize:{len(stored)};\tsigned:0;\n"
            data += stored
        if place:
            struct.pack_into(f"{self.order}I", data, place, len(tail) << 16 | len(data))
        print_format = self.print_formats.get(event.kind, '""')
        self.formats[event.kind] = f"{described}\nprint fmt: {print_format}\n"
        return bytes(data) + tail

    def page(self, base: int, entries: bytes, cpu: int = 0, flags: int = 0, trailer: bytes = b"") -> bytes:
        if self.hongmeng:
            return (struct.pack("<QQB", base, len(entries), cpu) + entries).ljust(PAGE_SIZE, b"\0")
        header = struct.pack(f"{self.order}Q{self.long}", base, len(entries) | flags)
        return (header + entries + trailer).ljust(self.page_size, b"\0")

    def _entry(self, event: Event, base: int, previous: int) -> bytes:
        body = self.body(event)
        if self.hongmeng:
            return struct.pack("<IH", event.ts - base, len(body)) + body + bytes(-len(body) % 4)
        return linux_entry(event.ts - previous, body, self.order)

    def pages(self, events: list[Event]) -> bytes:
        """Of one CPU."""
        pages, entries, base, previous = b"", b"", events[0].ts, events[0].ts
        for event in events:
            if event.ts - base >= 2**32 or len(entries + self._entry(event, base, previous)) > self.page_size - 17:
                pages += self.page(base, entries, event.cpu)
                entries, base, previous = b"", event.ts, event.ts
            entries += self._entry(event, base, previous)
            previous = event.ts
        return pages + self.page(base, entries, events[0].cpu)

    def file(self, pages_by_cpu: Mapping[int, bytes], events: Iterable[Event]) -> bytes:
        tasks = {event.emitter.tid: event.emitter for event in events if event.emitter.tid}.values()
        commit = f"\tfield: local_t commit;\toffset:8;\tsize:{struct.calcsize(self.long)};\tsigned:1;"
        return b"".join(
            [
                struct.pack("<HBxHxxI", 0xDF49, self.hongmeng, 1, (self.long == "I") | len(pages_by_cpu) << 1),
                block(FORMATS, "".join(self.formats.values()).encode()),
                *(block(PAGES + (0 if self.hongmeng else cpu), pages) for cpu, pages in pages_by_cpu.items()),
                lines(NAMES, (f"{task.tid} {task.name!s}" for task in tasks)),
                lines(PROCESSES, (f"{task.tid} {task.pid}" for task in tasks if task.pid)),
                b"" if self.hongmeng else lines(PAGE_HEADER, [commit]),
                lines(STRINGS, (f'{address:#x} : "{text}"' for text, address in self.strings.items())),
                lines(KALLSYMS, (f"{address:016x} t {name}" for address, name in self.symbols.items())),
            ]
        )

    def pages_by_cpu(self, events: Iterable[Event]) -> dict[int, bytes]:
        by_cpu = defaultdict(list)
        for event in events:
            by_cpu[event.cpu].append(event)
        return {cpu: self.pages(items) for cpu, items in sorted(by_cpu.items())}

    def encode(self, events: list[Event]) -> bytes:
        return self.file(self.pages_by_cpu(events), events)
