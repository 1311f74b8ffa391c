"""The events of tracegen.ftrace, as Perfetto's packets."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from tracegen import ftrace, perfetto, proto
from tracegen.ftrace import Event, Task
from tracegen.perfetto import Value

SEQUENCE = 2


def message(event: Event) -> bytes:
    """An FtraceEvent. Perfetto lacks some of the kernel's fields, and ours lacks those that nothing reads."""
    known = proto.message("KernelEvent").DESCRIPTOR.fields_by_name[event.kind].message_type.fields_by_name
    body = {name: value for name, value in event.arguments.items() if name in known}
    header = {"timestamp": event.ts, "pid": event.emitter.tid, "common_flags": event.flags or None}
    return proto.encode("KernelEvent", **header, **{event.kind: body})


def _packed(values: Iterable[int]) -> bytes | None:
    return b"".join(map(proto.varint, values)) or None


def _compact(switches: list[Event], wakings: list[Event]) -> dict[int, Value]:
    names: dict[str | bytes, int] = {}

    def times(events: list[Event]) -> bytes | None:
        return _packed(after - before for before, after in pairwise([0, *(event.ts for event in events)]))

    def numbers(events: list[Event], field: str) -> bytes | None:
        return _packed(event.arguments[field] for event in events)

    def indexes(events: list[Event], field: str) -> bytes | None:
        return _packed(names.setdefault(event.arguments[field], len(names)) for event in events)

    return {
        1: times(switches),
        2: numbers(switches, "prev_state"),
        3: numbers(switches, "next_pid"),
        4: numbers(switches, "next_prio"),
        6: indexes(switches, "next_comm"),
        7: times(wakings),
        8: numbers(wakings, "pid"),
        9: numbers(wakings, "target_cpu"),
        10: numbers(wakings, "prio"),
        11: indexes(wakings, "comm"),
        12: _packed(event.flags for event in wakings),
        5: list(names),
    }


def bundle(
    events: Iterable[Event],
    *,
    cpu: int = 0,
    compact: bool = True,
    more: dict[int, Value] | None = None,
    **header: Value,
) -> bytes:
    """One CPU's events, in the order given. `more` are other fields of the bundle, and `header` of its packet."""
    listed, switches, wakings = lists = [list[Event]() for _ in range(3)]
    for event in events:
        lists[{"sched_switch": 1, "sched_waking": 2}.get(event.kind, 0) if compact else 0].append(event)
    body: dict[int, Value] = {
        1: cpu,
        2: [message(event) for event in listed],
        4: _compact(switches, wakings) if switches or wakings else None,
    }
    return perfetto.packet("ftrace_events", body | (more or {}), **{"sequence": SEQUENCE, **header})


def bundles(events: Iterable[Event], *, compact: bool = True) -> bytes:
    """A bundle for each CPU."""
    by_cpu = defaultdict(list)
    for event in events:
        by_cpu[event.cpu].append(event)
    return b"".join(bundle(items, cpu=cpu, compact=compact) for cpu, items in sorted(by_cpu.items()))


def process_tree(tasks: Iterable[Task], ts: int) -> bytes:
    """A main thread is listed as its process, with its name for a command line."""
    listed = [task for task in dict.fromkeys(tasks) if task.tid]
    processes = [{1: task.pid, 2: 1, 3: task.name} for task in listed if task.tid == task.pid]
    threads = [{1: task.tid, 2: task.name, 3: task.pid} for task in listed if task.tid != task.pid]
    return perfetto.packet("process_tree", {1: processes, 2: threads}, ts=ts, sequence=SEQUENCE + 1)


def recording(events: Iterable[Event], interval: int = 100_000_000, *, compact: bool = True) -> bytes:
    """A tree of all threads that emit an event, then the bundles of one `interval` after another."""
    flushes = ftrace.flushes(events, interval)
    tree = process_tree((event.emitter for flush in flushes for event in flush), flushes[0][0].ts)
    return tree + b"".join(bundles(flush, compact=compact) for flush in flushes)
