"""Seeded schedules with containers, forks and reused ids: each process gets its own CPU time or none of it."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tracegen import container, ftrace, hiperf, proto, raw, text
from tracegen.ftrace import DEAD, IDLE, SLEEPING, Task, event, marker, switch

US = 1000
CLONE_THREAD = 0x10000
EVIDENCE = {
    "protobuf": ["tgid", "forks", "markers", "perf", "poll"],
    "text": ["tgid", "forks", "markers", "listing"],
    "raw": ["tgid", "forks", "markers"],
}


@dataclass(eq=False)
class Thread:
    tid: int
    name: str  # unique, so that the test can tell the owners of a tid apart
    main: "Thread" = None
    inner_pid: int = 0
    cpu_time: int = 0
    threads: list = field(default_factory=list)  # of a main thread: the living others

    def __post_init__(self):
        self.main = self.main or self


class Schedule:
    """Steps of (kind, ts, cpu, thread, detail), on two CPUs."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = ("".join(letters) for letters in itertools.product("ghijklmnop", repeat=3))
        self.fresh_ids, self.free_ids = itertools.count(1000), []
        self.everyone, self.living, self.steps = [], [], []
        self.now, self.running = 10**9, {0: (None, 0), 1: (None, 0)}
        for tid in (1, 15):  # what the containers' pids stand for outside
            self.add(tid=tid)
        for inner_pid in (0, 0, 0, 1, 15, 15, 37700):
            main = self.add(inner_pid=inner_pid)
            for _ in range(self.random.randint(0, 3)):
                self.add(main)
        for thread in list(self.living):  # so that each has a name
            self.turn(thread)
        for _ in range(150):
            self.turn(self.random.choice(self.living))
        for cpu in self.running:
            self.switch_to(cpu, None)

    def add(self, main=None, tid=0, inner_pid=0):
        tid = tid or (self.free_ids.pop() if self.free_ids else next(self.fresh_ids))
        thread = Thread(tid, next(self.names), main, inner_pid)
        if main:
            main.threads.append(thread)
        self.everyone.append(thread)
        self.living.append(thread)
        return thread

    def step(self, kind, cpu, thread, detail=None):
        self.now += self.random.randint(1, 50) * US
        self.steps.append((kind, self.now, cpu, thread, detail))

    def switch_to(self, cpu, thread, state=SLEEPING):
        previous, since = self.running[cpu]
        if previous is not thread:
            self.step("switch", cpu, previous, (thread, state))
            self.running[cpu] = (thread, self.now)
            if previous:
                previous.cpu_time += self.now - since

    def turn(self, thread):
        cpu = next((cpu for cpu, (other, _) in self.running.items() if other is thread), self.random.randint(0, 1))
        self.switch_to(cpu, thread)
        self.step("sample", cpu, thread)
        if self.random.random() < 0.5:
            self.step("marker", cpu, thread)
        chance = self.random.random()
        if thread.tid < 1000:
            return
        if chance < 0.15:
            child = self.add(thread.main if chance < 0.1 else None)
            self.step("fork", cpu, thread, child)
            self.switch_to(cpu, child)
            self.step("sample", cpu, child)
        elif chance < 0.3 and not thread.threads and len(self.steps) > 80:
            self.switch_to(cpu, None, DEAD)
            self.living.remove(thread)
            self.free_ids.append(thread.tid)
            if thread.main is not thread:
                thread.main.threads.remove(thread)

    def events(self, evidence, *, stale):
        """With `stale`, names and tgids are looked up after the recording, as the kernel's own reader does."""
        last_owners = {thread.tid: thread for thread in self.everyone}

        def named(thread):
            return Task(thread.tid, 0, thread.name) if thread else IDLE

        def emitter(thread):
            found = last_owners[thread.tid] if stale and thread else thread
            return Task(found.tid, found.main.tid * ("tgid" in evidence), found.name) if found else IDLE

        for kind, ts, cpu, thread, detail in self.steps:
            if kind == "switch":
                fields = switch(ts, named(thread), named(detail[0]), state=detail[1]).arguments
                yield event("sched_switch", ts, emitter(thread), cpu=cpu, **fields)
            elif kind == "marker" and "markers" in evidence:
                yield marker(ts, emitter(thread), f"I|{thread.main.inner_pid or thread.main.tid}|tap", cpu=cpu)
            elif kind == "fork" and "forks" in evidence:
                flags = CLONE_THREAD * (detail.main is not detail)
                yield event(
                    "task_newtask", ts, emitter(thread), cpu=cpu, pid=detail.tid, comm=detail.name, clone_flags=flags
                )

    def profile(self):
        profile = hiperf.Recording()
        for kind, ts, _, thread, _ in self.steps:
            if kind == "sample":
                profile.sample(ts, thread.main.tid, thread.tid, [0x1000])
        return container.hiperf_section(profile.encode())

    def poll(self):
        mains = [{"pid": thread.tid, "name": thread.name} for thread in self.living if thread.main is thread]
        return container.record("process-plugin", proto.encode("ProcessData", processesinfo=mains), ts=self.now)

    def listing(self):
        threads = "".join(f"u {thread.main.tid} {thread.tid} {thread.name}\n" for thread in self.living)
        return f"<script>\nPROCESS DUMP\nUSER PID TID CMD\n{threads}</script>\n<script>\n".encode()

    def encode(self, form, evidence):
        events = list(self.events(evidence, stale=form != "protobuf"))
        if form == "raw":
            return raw.Dump().encode(events)
        if form == "text":
            return (self.listing() if "listing" in evidence else b"") + text.encode(events)
        records = [ftrace.record(events), *([self.poll()] if "poll" in evidence else [])]
        return container.htrace(*records) + (self.profile() if "perf" in evidence else b"")


def subsets(items):
    return [set(chosen) for size in range(len(items) + 1) for chosen in itertools.combinations(items, size)]


def must_be_owned(schedule, thread, form, evidence):
    """Where the evidence leaves no excuse."""
    is_last_owner = thread is [other for other in schedule.everyone if other.tid == thread.tid][-1]
    return (
        "perf" in evidence
        or ("tgid" in evidence and (form == "protobuf" or is_last_owner))
        or ("listing" in evidence and thread in schedule.living)
        or ("poll" in evidence and thread in schedule.living and thread.main is thread)
    )


@pytest.mark.parametrize("seed", range(2, 5))
@pytest.mark.parametrize("form", EVIDENCE)
def test_time_goes_to_its_process_or_is_counted_as_having_none(tracedock, db, tmp_path, form, seed):
    schedule = Schedule(seed)
    assert max(Counter(thread.tid for thread in schedule.everyone).values()) > 1, "no id is reused"
    total = sum(thread.cpu_time for thread in schedule.everyone)
    cases = {tmp_path / "+".join(["of", *sorted(evidence)]): evidence for evidence in subsets(EVIDENCE[form])}
    for path, evidence in cases.items():
        path.write_bytes(schedule.encode(form, evidence))
    tracedock("ingest", *cases)

    for path, evidence in cases.items():
        trace_id = db.value("SELECT trace_id FROM upload WHERE source LIKE %s", f"%{path.name}")
        metrics = dict(db.rows("SELECT name, value FROM metric WHERE trace_id = %s", trace_id))
        right = Counter()
        for thread in schedule.everyone:
            is_owned = f"thread_cpu_time/[unknown]/{thread.name}" not in metrics
            assert is_owned or not must_be_owned(schedule, thread, form, evidence), (evidence, thread.name)
            right[thread.main.name if is_owned else "[unknown]"] += thread.cpu_time
        by_process = {name.split("/")[1]: value for name, value in metrics.items() if name.startswith("cpu_time/")}
        assert by_process == right, evidence

        unowned = db.value("SELECT (quality ->> 'unowned_cpu_time')::bigint FROM trace WHERE trace_id = %s", trace_id)
        assert unowned == by_process.pop("[unknown]", 0)
        assert unowned + sum(by_process.values()) == metrics["cpu_time"] == total
