"""Events and records of the ftrace plugin. Times are nanoseconds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tracegen import container, proto

PLUGIN = "ftrace-plugin"
RUNNABLE, SLEEPING, UNINTERRUPTIBLE, DEAD, PREEMPTED = 0, 1, 2, 0x10, 0x100  # prev_state
HARD_INTERRUPT, SOFT_INTERRUPT = 0x08, 0x10  # common_flags
EVENTS_PER_PAGE = 64  # about what one page of the kernel's buffer holds


@dataclass(frozen=True)
class Task:
    tid: int
    pid: int = 0
    name: str | bytes = ""
    priority: int = 120


IDLE = Task(0, 0, "swapper")


@dataclass(frozen=True)
class Event:
    ts: int
    cpu: int
    kind: str
    emitter: Task
    arguments: dict[str, Any]
    flags: int = 0  # the kernel's common_flags

    @property
    def fields(self) -> dict[str, Any]:
        """Of an FtraceEvent."""
        by = self.emitter
        names = {"tgid": by.pid, "comm": by.name} if by.tid else {}
        common = {"pid": by.tid, **({"flags": self.flags} if self.flags else {})}
        return {"timestamp": self.ts, **names, "common_fields": common, f"{self.kind}_format": self.arguments}


def event(kind: str, ts: int, by: Task = IDLE, /, *, cpu: int = 0, **fields: Any) -> Event:
    """Any event by its kernel name, emitted by the task `by`: `event("cpu_idle", 5, state=1, cpu_id=0)`."""
    return Event(ts, cpu, kind, by, fields)


def switch(ts: int, outgoing: Task, incoming: Task, *, cpu: int = 0, state: int = SLEEPING) -> Event:
    fields = {
        "prev_comm": outgoing.name,
        "prev_pid": outgoing.tid,
        "prev_prio": outgoing.priority,
        "prev_state": state if outgoing.tid else RUNNABLE,
        "next_comm": incoming.name,
        "next_pid": incoming.tid,
        "next_prio": incoming.priority,
    }
    return event("sched_switch", ts, outgoing, cpu=cpu, **fields)


def wakeup(ts: int, woken: Task, *, by: Task = IDLE, cpu: int = 0) -> Event:
    return event("sched_wakeup", ts, by, cpu=cpu, comm=woken.name, pid=woken.tid, prio=woken.priority, target_cpu=cpu)


def frequency(ts: int, khz: int, *, by: Task = IDLE, cpu: int = 0) -> Event:
    return event("cpu_frequency", ts, by, cpu=cpu, state=khz, cpu_id=cpu)


def marker(ts: int, task: Task, text: str | bytes, *, cpu: int = 0) -> Event:
    return event("print", ts, task, cpu=cpu, buf=text)


def begin(ts: int, task: Task, name: str, *, cpu: int = 0) -> Event:
    return marker(ts, task, f"B|{task.pid}|{name}\n", cpu=cpu)


def end(ts: int, task: Task, *, cpu: int = 0) -> Event:
    return marker(ts, task, f"E|{task.pid}|\n", cpu=cpu)


def result(events: Iterable[Event] = (), **fields: Any) -> bytes:
    """A TracePluginResult: the events in pages by CPU, in the order given, and `fields` such as `clocks_detail`."""
    by_cpu = defaultdict(list)
    for item in events:
        by_cpu[item.cpu].append(item.fields)
    pages = [
        {"cpu": cpu, "event": items[start : start + EVENTS_PER_PAGE]}
        for cpu, items in sorted(by_cpu.items())
        for start in range(0, len(items), EVENTS_PER_PAGE)
    ]
    return proto.encode("TracePluginResult", **{"ftrace_cpu_detail": pages, **fields})


def record(events: Iterable[Event] = (), **fields: Any) -> bytes:
    return container.record(PLUGIN, result(events, **fields))


def config(**fields: Any) -> bytes:
    return container.record(f"{PLUGIN}_config", proto.encode("TracePluginConfig", **fields))


def flushes(events: Iterable[Event], interval: int) -> list[list[Event]]:
    """Cuts events into what a device hands over at a time: all CPUs' events of one interval."""
    by_interval = defaultdict(list)
    for item in sorted(events, key=lambda item: item.ts):
        by_interval[item.ts // interval].append(item)
    return list(by_interval.values())
