"""Synthetic Android: packets of the frame timeline, and a run in which an application starts cold and scrolls."""

import random
from itertools import count

from tracegen import ftrace, perfetto, perfetto_ftrace
from tracegen.ftrace import IDLE, Event, Task

MS = 1_000_000
PERIOD = 16 * MS
FRAMES = 40
PACKAGE = "com.example.android.mail"
LAYER = f"TX - {PACKAGE}/{PACKAGE}.Inbox#7"
APP = Task(100, 100, PACKAGE[-15:])  # as the kernel has it
RENDER_THREAD, LOADER = Task(101, 100, "RenderThread"), Task(102, 100, "loader")
SYSTEM, BINDER = Task(20, 20, "system_server"), Task(21, 20, "binder:20_1")
FLINGER = Task(30, 30, "surfaceflinger")

# Bits of a frame's jank type, and its other outcomes.
NO_JANK, SF_CPU_DEADLINE, APP_DEADLINE, BUFFER_STUFFING, UNKNOWN_JANK, DROPPED_JANK = 1, 16, 64, 128, 256, 1024
ON_TIME, DROPPED = 1, 4
VALID, EXPIRED = 1, 2

Span = tuple[int, int | None]


class Timeline:
    """Each frame has an expected and an actual span. A span may be None, and so may its end."""

    def __init__(self) -> None:
        self.packets = b""
        self._cookies = count(1)

    def _add(self, kind: int, span: Span | None, body: dict[int, perfetto.Value]) -> None:
        if span is None:
            return
        cookie = next(self._cookies)
        self.packets += perfetto.packet("frame_timeline_event", {kind: {1: cookie, **body}}, ts=span[0], sequence=9)
        if span[1] is not None:
            self.packets += perfetto.packet("frame_timeline_event", {5: {1: cookie}}, ts=span[1], sequence=9)

    def display(self, token: int, expected: Span | None, actual: Span | None, jank: int = NO_JANK) -> None:
        self._add(1, expected, {2: token, 3: FLINGER.pid})
        self._add(2, actual, {2: token, 3: FLINGER.pid, 4: ON_TIME, 7: jank, 8: VALID})

    def surface(
        self,
        token: int,
        expected: Span | None,
        actual: Span | None,
        jank: int = NO_JANK,
        *,
        shown_in: int = 0,
        pid: int = APP.pid,
        layer: str = LAYER,
        present: int = ON_TIME,
        prediction: int = VALID,
    ) -> None:
        body: dict[int, perfetto.Value] = {2: token, 3: shown_in, 4: pid, 5: layer}
        self._add(3, expected, body)
        self._add(4, actual, {**body, 6: present, 9: jank, 10: prediction})


class _Run:
    """One thread runs at a time, and wakes the next."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.now = rng.randrange(100, 4000) * 1000 * MS
        self.running = IDLE
        self.events: list[Event] = []
        self.timeline = Timeline()

    def switch_to(self, task: Task) -> None:
        if task != IDLE:
            self.events.append(ftrace.wakeup(self.now, task, by=self.running))
        self.events.append(ftrace.switch(self.now + 1_000, self.running, task))
        self.running = task
        self.now += 2_000

    def mark(self, text: str) -> None:
        self.events.append(ftrace.marker(self.now, self.running, text.format(pid=self.running.pid)))
        self.now += 1_000

    def work(self, name: str, ms: float, loader_ms: float = 0) -> None:
        """A slice, in which the thread may wait for the loader."""
        self.mark(f"B|{{pid}}|{name}")
        self.now += int(ms * MS * self.rng.uniform(0.99, 1.01))
        if loader_ms:
            waiter = self.running
            self.switch_to(LOADER)
            self.work("readMailbox", loader_ms)
            self.switch_to(waiter)
        self.mark("E|{pid}")

    def frame(self, token: int, loader_ms: float, compose_ms: float, *, is_dropped: bool = False) -> None:
        vsync = self.now
        self.switch_to(APP)
        self.work(f"Choreographer#doFrame {token}", 4, loader_ms)
        self.switch_to(RENDER_THREAD)
        self.work(f"DrawFrames {token}", 3)
        drawn = self.now
        self.switch_to(FLINGER)
        self.work(f"composite {token + 1}", compose_ms)
        self.switch_to(IDLE)
        by_flinger = SF_CPU_DEADLINE if self.now > drawn + PERIOD else NO_JANK
        jank = APP_DEADLINE if drawn > vsync + PERIOD else by_flinger
        jank, present = (DROPPED_JANK, DROPPED) if is_dropped else (jank, ON_TIME)
        self.timeline.display(token + 1, (drawn, drawn + PERIOD), (drawn, self.now), by_flinger)
        self.timeline.surface(token, (vsync, vsync + PERIOD), (vsync, drawn), jank, shown_in=token + 1, present=present)

    def start_up(self, loader_ms: float) -> None:
        self.switch_to(BINDER)
        self.mark("S|{pid}|launchingActivity#1|0")
        self.work("startActivityInner", 10)
        self.work(f"Start proc: {PACKAGE}", 20)
        self.switch_to(APP)
        self.work("bindApplication", 50, loader_ms)
        self.work("activityStart", 40)
        self.work("activityResume", 10)
        self.frame(1000, 0, 2)
        self.switch_to(SYSTEM)
        self.mark("F|{pid}|launchingActivity#1|0")
        self.mark(f"I|{{pid}}|launchingActivity#1:completed-cold:{PACKAGE}")
        self.switch_to(IDLE)


def record_run(
    rng: random.Random, *, start_ms: float = 20, stall_ms: float = 0, compose_ms: float = 2, drops: bool = False
) -> bytes:
    """The start-up waits `start_ms` for the loader.

    Every fourth frame waits `stall_ms`, takes `compose_ms`, and with `drops` is never shown.
    """
    run = _Run(rng)
    run.start_up(start_ms)
    for number in range(1, FRAMES):
        run.now += PERIOD - run.now % PERIOD
        if number % 4 == 1:
            run.frame(1000 + 2 * number, stall_ms, compose_ms, is_dropped=drops)
        else:
            run.frame(1000 + 2 * number, 0, 2)
    tasks = [Task(APP.tid, APP.pid, PACKAGE), RENDER_THREAD, LOADER, SYSTEM, BINDER, FLINGER]
    return (
        perfetto_ftrace.process_tree(tasks, run.events[0].ts)
        + perfetto_ftrace.bundles(run.events)
        + run.timeline.packets
    )
