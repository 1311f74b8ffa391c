"""What a thread was doing and for how long, in every form of ftrace data. Synthetic, and worked out by hand."""

from dataclasses import replace

import pytest

from support.expected import quality
from tracegen import container, ftrace, raw, text
from tracegen.ftrace import IDLE, PREEMPTED, RUNNABLE, UNINTERRUPTIBLE, Task, event, switch, wakeup

US, MS, SECOND = 10**3, 10**6, 10**9
START = 100 * SECOND
APP, HOG, DISK = Task(200, 200, "app"), Task(300, 300, "hog"), Task(400, 400, "disk")
SYMBOLS = {0xC000_1000: "wait_for_disk"}
FORMS = {
    "protobuf": lambda events: container.htrace(
        ftrace.record(events, symbols_detail=[{"symbol_addr": at, "symbol_name": name} for at, name in SYMBOLS.items()])
    ),
    "text": lambda events: text.encode(events, symbols=SYMBOLS),
    "numeric text": lambda events: text.encode(events, text.Layout(numeric_states=True), SYMBOLS),
    "Linux": lambda events: raw.Dump(symbols=SYMBOLS).encode(events),
    "HongMeng": lambda events: raw.Dump(hongmeng=True, symbols=SYMBOLS).encode(events),
}


def encode(form, events):
    return FORMS[form]([replace(item, ts=START + item.ts) for item in events])


@pytest.fixture(params=FORMS)
def load(request, ingest):
    return lambda *events: ingest(encode(request.param, events))


def waking(ts, woken, cpu=0):
    return replace(wakeup(ts, woken, cpu=cpu), kind="sched_waking")


def reason(ts, task, io_wait=1):
    return event("sched_blocked_reason", ts, pid=task.tid, io_wait=io_wait, caller=0xC000_1000)


def step(action, begin, end, by=APP):
    return [event("suspend_resume", ts, by, action=action, val=3, start=start) for ts, start in [(begin, 1), (end, 0)]]


def times(db):
    """In ms."""
    return dict(db.rows("SELECT name, value / 1e6 FROM metric WHERE name ~ '^(cpu|runnable|blocked)_time'"))


def states(db, task):
    return db.rows("SELECT state, dur FROM thread_state WHERE tid = %s ORDER BY ts, dur", task.tid)


def test_sched_waking_stands_in_for_a_missing_sched_wakeup(load, db):
    load(
        switch(0, IDLE, APP),
        switch(1 * MS, APP, IDLE),
        waking(10 * MS, APP, cpu=1),
        switch(18 * MS, IDLE, APP),
        switch(20 * MS, APP, IDLE),
    )
    assert times(db) == {"cpu_time": 3, "cpu_time/app": 3, "runnable_time/app": 8, "blocked_time/app": 0}


def test_each_sleep_ends_at_the_best_event_that_it_has(load, db):
    load(
        switch(0, APP, IDLE),
        *[waking(2 * MS, APP), wakeup(3 * MS, APP), switch(5 * MS, IDLE, APP), switch(6 * MS, APP, IDLE)],
        *[waking(10 * MS, APP), switch(17 * MS, IDLE, APP), switch(18 * MS, APP, IDLE)],
        *[wakeup(20 * MS, APP), switch(24 * MS, IDLE, APP)],
    )
    assert [dur for state, dur in states(db, APP) if state == "R"] == [2 * MS, 7 * MS, 4 * MS]


@pytest.mark.parametrize("wake", [wakeup, waking])
def test_a_wakeup_that_overtakes_the_switch_out(load, db, wake):
    load(
        switch(0, IDLE, APP),
        wake(999 * US, APP, cpu=1),
        switch(1 * MS, APP, HOG),
        switch(4 * MS, HOG, APP, state=PREEMPTED),
        wake(4999 * US, APP, cpu=1),  # this sleep has a wake-up of its own
        switch(5 * MS, APP, HOG),
        wake(7 * MS, APP),
        switch(8 * MS, HOG, APP),
        wake(9 * MS, APP),  # too long before this one
        switch(20 * MS, APP, IDLE),
        switch(90 * MS, IDLE, APP),
    )
    waits = [row for row in states(db, APP) if row[0] != "Running"]
    assert waits == [("R", 3 * MS), ("S", 2 * MS), ("R", 1 * MS), ("S", 70 * MS)]


def test_without_wakeups_only_preemption_is_runnable_time(load, db):
    load(
        switch(0, IDLE, APP),
        switch(1 * MS, APP, IDLE, state=UNINTERRUPTIBLE),
        switch(8 * MS, IDLE, APP),
        switch(9 * MS, APP, HOG, state=RUNNABLE),
        switch(14 * MS, HOG, APP),
        switch(15 * MS, APP, IDLE),
    )
    of_app = {"cpu_time/app": 3, "runnable_time/app": 5, "blocked_time/app": 7}
    assert times(db) == {"cpu_time": 8, **of_app, "cpu_time/hog": 5, "blocked_time/hog": 0}
    assert quality(db, "unmatched_slices") == {"sleep without wake-up": 1}
    assert quality(db, "bad_values") == {}


def test_what_trace_cmd_prints_without_its_plugins_or_with_them(ingest, db):
    fields = "prev_comm={} prev_pid={} prev_prio=120 prev_state={} next_comm={} next_pid={} next_prio=120".format
    lines = [
        "cpus=2",
        f"<idle>-0 [000] 100.000000: sched_switch:   [FAILED TO PARSE] {fields('swapper/0', 0, 0, 'app', 200)}",
        f"app-200  [000] 100.003000: sched_switch:   [FAILED TO PARSE] {fields('app', 200, 1, 'swapper/0', 0)}",
        "<idle>-0 [000] 100.004000: sched_waking:   app:200 [120] CPU:001",
        "<idle>-0 [000] 100.005000: sched_wakeup:   comm=app pid=200 prio=120",
        f"hog-300  [001] 100.006000: sched_switch:   {fields('hog', 300, '0x400', 'swapper/1', 0)}",
    ]
    ingest("\n".join(lines).encode())
    assert states(db, APP) == [("Running", 3 * MS), ("S", None)]
    assert states(db, HOG) == [("R+", None)]
    assert db.column("SELECT target_cpu FROM wakeup ORDER BY ts") == [1, None]


@pytest.mark.parametrize("form", FORMS)
def test_an_unreadable_state_is_counted_and_gives_no_zero(ingest, db, monkeypatch, form):
    monkeypatch.setitem(text.STATES, 1 << 20, "?")
    events = [wakeup(0, HOG), switch(0, IDLE, APP), switch(MS, APP, IDLE, state=1 << 20), switch(8 * MS, IDLE, APP)]
    ingest(encode(form, events))
    assert times(db) == {"cpu_time": 1, "cpu_time/app": 1}
    assert quality(db, "bad_values") == {"prev_state": 1}


def test_switches_that_close_no_slice_give_no_cpu_time(load, db):
    load(wakeup(0, APP), switch(2 * MS, IDLE, APP), wakeup(3 * MS, HOG, by=APP))
    assert times(db) == {"runnable_time/app": 2, "blocked_time/app": 0}


END = 60_002 * MS
SUSPENDS = {
    "a clock that runs on": step("machine_suspend", 2 * MS, END),
    "the boot clock": step("machine_suspend", 2 * MS, 2 * MS) + step("syscore_resume", 2 * MS, END),
    "to idle": step("machine_suspend", 2 * MS, END) + step("timekeeping_freeze", 3 * MS, END - MS),
}


@pytest.mark.parametrize("kind", SUSPENDS)
def test_no_thread_gets_the_time_of_a_suspend(load, db, kind):
    load(
        switch(0, HOG, APP, state=PREEMPTED),
        switch(0, DISK, IDLE, cpu=1, state=UNINTERRUPTIBLE),
        *step("dpm_suspend", 0, MS),  # work on the way there
        *sorted(SUSPENDS[kind], key=lambda item: item.ts),
        wakeup(END + MS, DISK, cpu=1),
        switch(END + 2 * MS, IDLE, DISK, cpu=1),
        switch(END + 3 * MS, APP, HOG),
    )
    assert {name: ms for name, ms in times(db).items() if ms} == {
        "cpu_time": 5,
        "cpu_time/app": 5,
        "runnable_time/hog": 5,
        "blocked_time/disk": 3,
        "runnable_time/disk": 1,
    }
    assert db.value("SELECT sum(dur) FROM sched_slice WHERE tid <> 0") == 5 * MS
    assert quality(db, "uncounted_time") == {"suspend": 60 * SECOND}


def test_a_wait_across_several_suspends(load, db):
    load(
        switch(0, DISK, APP, state=UNINTERRUPTIBLE),
        *step("syscore_resume", 1 * MS, 11 * MS),
        wakeup(13 * MS, DISK),
        *step("syscore_resume", 15 * MS, 35 * MS),
        *step("syscore_resume", 36 * MS, 76 * MS),
        switch(80 * MS, APP, DISK),
    )
    assert states(db, DISK) == [("D", 3 * MS), ("R", 7 * MS), ("Running", None)]


def test_any_sleep_keeps_its_reason(load, db):
    load(
        switch(0, IDLE, APP),
        reason(500 * US, APP),  # of a sleep before the trace
        switch(1 * MS, APP, IDLE),
        wakeup(6 * MS, APP),
        reason(6001 * US, APP),
        switch(6100 * US, IDLE, APP),
        switch(7 * MS, APP, IDLE),
        switch(9 * MS, IDLE, APP),
        reason(9001 * US, APP, io_wait=0),
        reason(9002 * US, APP),  # a second one
        reason(9003 * US, HOG),  # of a thread never seen
        switch(10 * MS, APP, IDLE),
    )
    assert db.rows("SELECT dur, blocked_function, io_wait FROM thread_state WHERE state = 'S' ORDER BY ts") == [
        (5 * MS, "wait_for_disk", True),
        (2 * MS, "wait_for_disk", False),
        (None, None, None),
    ]
    assert times(db)["blocked_time/app"] == 0
    assert quality(db, "unmatched_slices") == {"sched_blocked_reason": 3}


def test_wakeups_keep_their_target_cpu(load, db):
    kinds = {"sched_waking": 0, "sched_wakeup": 3, "sched_wakeup_new": 11}
    load(*[event(kind, cpu * US, APP, comm="srv", pid=601, prio=120, target_cpu=cpu) for kind, cpu in kinds.items()])
    assert db.column("SELECT target_cpu FROM wakeup ORDER BY ts") == [0, 3, 11]


def test_the_time_around_a_lost_switch_is_nobodys(load, db):
    load(
        switch(0, HOG, APP, state=PREEMPTED),
        switch(40 * MS, HOG, APP),  # the switch from app to hog is lost
        switch(42 * MS, APP, IDLE),
    )
    assert times(db) == {"cpu_time": 2, "cpu_time/app": 2, "blocked_time/app": 0}
    assert db.rows("SELECT dur, end_state FROM sched_slice WHERE tid = 200 ORDER BY ts") == [
        (None, None),
        (2 * MS, "S"),
    ]
    assert states(db, HOG) == [("R+", None), ("S", None)]
    assert quality(db, "uncounted_time") == {"lost switch": 40 * MS}


def test_the_opening_statistics_are_of_an_earlier_recording(ingest, db):
    def statistics(status, overrun):
        return ftrace.record(ftrace_cpu_stats=[{"status": status, "per_cpu_stats": [{"overrun": overrun}]}])

    ingest(container.htrace(statistics(0, 50_000), ftrace.record([switch(1, IDLE, APP)]), statistics(1, 50_010)))
    assert quality(db, "lost_events") == {"ftrace cpu 0": 50_010}
