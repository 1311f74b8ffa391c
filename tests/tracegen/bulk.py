"""One big synthetic ftrace recording, with the mix of events of a busy phone.

Python encodes one stretch of activity, which begins and ends with every CPU idle. The file repeats it with
later timestamps. A stretch lasts 2^28 ns, so a repeat differs only in the top two bytes of each timestamp's
varint, and writing it is one `bytes.join`.
"""

import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tracegen import container, ftrace, perfetto, perfetto_ftrace, proto, text
from tracegen.ftrace import Event, Task

STRETCH = 2**28
FIRST_STRETCH, STRETCH_LIMIT = 2**7, 2**14  # the numbers whose varint has two bytes
FLUSH_INTERVAL = STRETCH // 16
CPUS = 8
REALTIME_AT_BOOT = 1_750_000_000 * container.SECOND

# Per wake-up. They give 45% switches, 27% wake-ups, 22% markers and 6% frequency changes.
IDLE_CHANCE, SLICE_CHANCE, FREQUENCY_CHANCE = 0.67, 0.41, 0.22

# Names and priorities as long as a HarmonyOS phone's, which brings an event to about 68 bytes.
IDLE = Task(0, 0, "tppmgr-idle-10", priority=-2)
_THREAD_NAMES = ["OS_IPC_Thread", "OS_FFRT_Delay", "RSRenderLoop", "OS_GC_Thread", "OS_TaskWorker", "OS_AudioWrite"]
_CLASSES = ["RSNode", "Layout", "Surface", "Input", "Image", "Text", "Window", "Ability", "Buffer", "Vsync"]
_METHODS = ["Flush", "Measure", "Draw", "Update", "Commit", "Acquire", "Release", "Dispatch", "Prepare", "Notify"]


@dataclass(frozen=True)
class Written:
    events: int
    size: int


def _tasks() -> list[Task]:
    return [
        Task(pid + index, pid, f"{_THREAD_NAMES[index % 6]}_{index:x}" if index else f"ohos.svc.{pid}", priority=150)
        for pid in range(20_000, 23_000, 100)
        for index in range(12)
    ]


def _stretch(rng: random.Random, start: int) -> list[Event]:
    tasks = _tasks()
    busy_until = dict.fromkeys(tasks, 0)
    running = [IDLE] * CPUS
    clock = [start + rng.randrange(50_000) for _ in range(CPUS)]
    events = []
    while (now := min(clock)) < start + STRETCH - 5_000_000:
        cpu = clock.index(now)
        task = tasks[int(len(tasks) * rng.random() ** 3)]  # a few threads do most of the work
        if busy_until[task] >= now or task in running:
            continue
        events.append(ftrace.wakeup(now, task, by=running[cpu], cpu=cpu))
        now += rng.randrange(2_000, 30_000)
        events.append(ftrace.switch(now, running[cpu], task, cpu=cpu))
        busy_until[running[cpu]] = now
        running[cpu] = task
        duration = 10_000 + min(int(rng.expovariate(1 / 150_000)), 2_000_000)
        if rng.random() < SLICE_CHANCE:
            name = f"H:{rng.choice(_CLASSES)}::{rng.choice(_METHODS)} node:{rng.randrange(20)}"
            events.append(ftrace.begin(now + rng.randrange(1, 3_000), task, name, cpu=cpu))
            events.append(ftrace.end(now + duration - rng.randrange(1, 3_000), task, cpu=cpu))
        if rng.random() < FREQUENCY_CHANCE:
            events.append(ftrace.frequency(now + duration // 2, rng.randrange(4, 24) * 100_000, by=task, cpu=cpu))
        now += duration
        if rng.random() < IDLE_CHANCE:
            events.append(ftrace.switch(now, task, IDLE, cpu=cpu))
            busy_until[task], running[cpu] = now, IDLE
            now += rng.randrange(10_000, 600_000)
        clock[cpu] = now
    return events + [ftrace.switch(clock[cpu], task, IDLE, cpu=cpu) for cpu, task in enumerate(running) if task.tid]


def _cut_at_timestamps(events: list[Event], encode: Callable[[list[Event]], bytes] = ftrace.result) -> list[bytes]:
    """Encodes events of the first stretch, and cuts out the two bytes that number the stretch."""
    shift = (2**7 + 1) * STRETCH  # changes both bytes, so comparing the two encodings finds them
    later = [replace(item, ts=item.ts + shift) for item in events]
    encoded = encode(events)
    changed = [at for at, (a, b) in enumerate(zip(encoded, encode(later), strict=True)) if a != b]
    starts, ends = [0, *(at + 1 for at in changed[1::2])], [*changed[::2], len(encoded)]
    return [encoded[start:end] for start, end in zip(starts, ends, strict=True)]


def write(path: Path, *, events: int = 0, size: int = 0, seed: int = 0) -> Written:
    """Writes whole records until the file has at least `events` events and `size` bytes."""
    start = FIRST_STRETCH * STRETCH
    flushes = ftrace.flushes(_stretch(random.Random(seed), start), FLUSH_INTERVAL)
    templates = [(flush[-1].ts - start, _cut_at_timestamps(flush)) for flush in flushes]

    digest = hashlib.sha256()
    records = written = now = 0
    with path.open("wb") as out:
        out.write(bytes(container.HEADER_SIZE))
        while not records or written < events or out.tell() < size:
            repeat, index = divmod(records, len(templates))
            number = FIRST_STRETCH + repeat
            if number >= STRETCH_LIMIT:
                raise ValueError(f"the generator stops at {written} events ({out.tell()} bytes)")
            offset, pieces = templates[index]
            now = number * STRETCH + offset
            record = container.record(ftrace.PLUGIN, proto.varint(number).join(pieces), ts=REALTIME_AT_BOOT + now)
            out.write(record)
            digest.update(record)
            records += 1
            written += len(pieces) - 1
        length = out.tell()
        clocks = container.Clocks.at(start, REALTIME_AT_BOOT + start)
        out.seek(0)
        out.write(
            container.header(
                length=length, segments=2 * records, sha256=digest.digest(), clocks=clocks, duration=now - start
            )
        )
    return Written(written, length)


def write_perfetto(path: Path, events: int, seed: int = 0) -> Written:
    """The events that `write` gives for this number, as Perfetto's bundles after one process tree."""
    start = FIRST_STRETCH * STRETCH
    flushes = ftrace.flushes(_stretch(random.Random(seed), start), FLUSH_INTERVAL)
    templates = [(len(flush), _cut_at_timestamps(flush, perfetto_ftrace.bundles)) for flush in flushes]
    records = written = 0
    with path.open("wb") as out:
        out.write(perfetto.snapshot(boottime=start, realtime=REALTIME_AT_BOOT + start))
        out.write(perfetto_ftrace.process_tree(_tasks(), start))
        while written < events:
            repeat, index = divmod(records, len(templates))
            count, pieces = templates[index]
            out.write(proto.varint(FIRST_STRETCH + repeat).join(pieces))
            records += 1
            written += count
        return Written(written, out.tell())


def write_text(path: Path, events: int, seed: int = 0) -> None:
    """The first `events` of the same events, as the kernel prints them."""
    start = FIRST_STRETCH * STRETCH
    stretch = sorted(_stretch(random.Random(seed), start), key=lambda item: item.ts)
    lines = [(item.ts, text.line(replace(item, ts=0)).split("0.000000", 1)) for item in stretch]
    with path.open("w") as out:
        out.write(text.HEADER)
        for repeat, first in enumerate(range(0, events, len(lines))):
            for ts, parts in lines[: events - first]:
                seconds, micros = divmod((ts + repeat * STRETCH) // 1000, 10**6)
                out.write(f"{seconds}.{micros:06}".join(parts))
