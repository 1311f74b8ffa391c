"""The roll-ups of waits: synthetic traces against sums worked by hand, and real ones against SQL over the events."""

from dataclasses import replace

import pytest

from tracegen import container, ftrace, raw, text
from tracegen.ftrace import IDLE, PREEMPTED, UNINTERRUPTIBLE, Task, begin, end, event, marker, switch, wakeup

MS = 1_000_000
APP, LOADER = Task(100, 100, "app"), Task(101, 100, "loader")
SERVER, HOG = Task(201, 200, "ipc"), Task(300, 300, "hog")
PARTS = "running, runnable, io, blocked, sleeping, gpu, not_recorded"


def in_ms(events):
    return [replace(item, ts=round((1000 + item.ts) * MS)) for item in sorted(events, key=lambda item: item.ts)]


def htrace(events):
    return container.htrace(ftrace.record(in_ms(events)))


def splits(db, trace, subject="slice"):
    """By name, the parts that are not 0, in ms."""
    rows = db.dicts(f"SELECT name, {PARTS} FROM wait_split WHERE trace_id = {trace} AND subject = '{subject}'")
    return {row.pop("name"): {part: ns / MS for part, ns in row.items() if ns} for row in rows}


def causes(db, trace, name):
    return db.rows(
        f"""SELECT c.dur / {MS}, waker, c.process, thread, slice, origin, origin_thread, origin_slice
            FROM wait_cause c JOIN wait_split s USING (trace_id, split_id)
            WHERE trace_id = {trace} AND name = '{name}' ORDER BY 1 DESC"""
    )


def waking(ts, woken, by, cpu):
    return event("sched_waking", ts, by, cpu=cpu, comm=woken.name, pid=woken.tid, prio=120, target_cpu=0)


def reason(ts, task, io_wait):
    return event("sched_blocked_reason", ts, HOG, cpu=2, pid=task.tid, io_wait=io_wait, caller=0xC000_1000)


def binder(ts, task, number, *, reply, cpu):
    to = {"target_node": 0, "to_proc": 0, "to_thread": 0}
    return event("binder_transaction", ts, task, cpu=cpu, debug_id=number, reply=reply, flags=0, code=1, **to)


def received(ts, task, number, cpu):
    return event("binder_transaction_received", ts, task, cpu=cpu, debug_id=number)


EVERY_STATE = [
    switch(0, IDLE, APP),
    switch(0, IDLE, HOG, cpu=2),
    switch(0, IDLE, LOADER, cpu=1),
    begin(1, APP, "open 7"),
    switch(3, APP, IDLE, state=PREEMPTED),
    switch(7, IDLE, APP),
    # I/O, flagged as Linux does at the wake-up, and then flagged only after the switch.
    switch(8, APP, IDLE, state=UNINTERRUPTIBLE),
    wakeup(13, APP),
    reason(13, APP, 1),
    switch(13, IDLE, APP),
    switch(14, APP, IDLE, state=UNINTERRUPTIBLE),
    wakeup(16, APP),
    switch(16, IDLE, APP),
    reason(16.5, APP, 1),
    # Without a flag it is no I/O. A timer ends it, on the CPU of a thread that has no part in that.
    switch(17, APP, IDLE, state=UNINTERRUPTIBLE),
    replace(wakeup(25, APP, by=HOG, cpu=2), flags=ftrace.HARD_INTERRUPT),
    switch(26, IDLE, APP),
    # The loader has finished its work when it says so, and the wake-up arrives by an interrupt.
    begin(27, APP, "join"),
    switch(27, APP, IDLE),
    begin(27, LOADER, "task", cpu=1),
    begin(28, LOADER, "parse", cpu=1),
    end(44, LOADER, cpu=1),
    begin(44, LOADER, "tidy", cpu=1),
    end(45, LOADER, cpu=1),
    end(46, LOADER, cpu=1),
    waking(46.5, APP, LOADER, cpu=1),
    replace(wakeup(47, APP), flags=ftrace.HARD_INTERRUPT),
    switch(48, IDLE, APP),
    end(48, APP),
    event("irq_handler_entry", 50, HOG, cpu=2, irq=5, name="touch"),
    switch(49, APP, IDLE),
    wakeup(51, APP, by=HOG, cpu=2),
    event("irq_handler_exit", 52, HOG, cpu=2, irq=5),
    switch(52, IDLE, APP),
    end(53, APP),
]


def test_a_slice_is_split_alike_in_every_form(ingest, db):
    events, symbols = in_ms(EVERY_STATE), {0xC000_1000: "io_schedule"}
    forms = [htrace(EVERY_STATE), text.encode(events, symbols=symbols)]
    forms += [raw.Dump(hongmeng=hongmeng, symbols=symbols).encode(events) for hongmeng in (False, True)]
    for trace in map(ingest, forms):
        found = splits(db, trace)
        assert found["open #"] == {"running": 8, "runnable": 7, "io": 7, "blocked": 8, "sleeping": 22}
        assert found["join"] == {"runnable": 1, "sleeping": 20}
        assert found["touch"] == {"not_recorded": 2}
        assert causes(db, trace, "open #") == [
            (20, "thread", "app", "loader", "parse", None, None, None),
            (8, "interrupt", None, None, None, None, None, None),
            (2, "interrupt", None, None, "touch", None, None, None),
        ]


def test_a_binder_call_is_followed_to_what_held_its_server_up(ingest, db):
    trace = ingest(
        htrace(
            [
                switch(0, IDLE, APP),
                begin(0, APP, "ask"),
                binder(1, APP, 1, reply=0, cpu=0),
                switch(1, APP, IDLE),
                switch(2, IDLE, SERVER, cpu=1),
                received(2, SERVER, 1, cpu=1),
                begin(3, SERVER, "query", cpu=1),
                switch(4, SERVER, IDLE, cpu=1),
                switch(4, IDLE, HOG, cpu=2),
                begin(5, HOG, "hold lock", cpu=2),
                wakeup(23, SERVER, by=HOG, cpu=2),
                switch(24, IDLE, SERVER, cpu=1),
                end(25, SERVER, cpu=1),
                binder(26, SERVER, 2, reply=1, cpu=1),
                wakeup(26, APP),  # as if by a timer
                switch(27, IDLE, APP),
                received(27, APP, 2, cpu=0),
                end(28, APP),
                # Evidence on the server's process comes last.
                marker(29, Task(200, 200, "server"), "C|200|n|1\n", cpu=3),
            ]
        )
    )
    assert splits(db, trace)["ask"] == {"running": 2, "runnable": 1, "sleeping": 25}
    assert causes(db, trace, "ask") == [
        (25, "binder", "server", "ipc", "query", "thread_or_interrupt", "hog", "hold lock")
    ]
    assert db.value("SELECT count(*) FROM metric WHERE name LIKE '%hold lock'") == 0  # it never ended


def test_what_the_trace_does_not_show_is_not_recorded(ingest, db):
    suspend = [event("suspend_resume", ts, action="machine_suspend", val=3, start=int(ts == 22)) for ts in (22, 28)]
    events = [
        begin(0, APP, "before the first switch"),
        switch(4, APP, IDLE),
        switch(6, IDLE, APP),
        end(7, APP),
        marker(10, APP, "S|100|async|1\n"),
        marker(15, APP, "F|100|async|1\n"),
        begin(20, APP, "suspended"),
        switch(21, APP, IDLE),
        *suspend,
        wakeup(29, APP),
        switch(30, IDLE, APP),
        end(31, APP),
        begin(40, APP, "lost switch"),
        switch(42, HOG, IDLE),
        switch(45, IDLE, APP),
        end(46, APP),
        begin(50, APP, "lost elsewhere"),
        switch(51, APP, IDLE),
        wakeup(58, APP),
        switch(59, IDLE, APP),
        end(60, APP),
    ]
    after_loss = {"cpu": 3, "event": [in_ms([switch(55, IDLE, HOG, cpu=3)])[0].fields], "overwrite": 1 << 31}
    trace = ingest(container.htrace(ftrace.record(in_ms(events)), ftrace.record(ftrace_cpu_detail=[after_loss])))
    assert splits(db, trace) == {
        "before the first switch": {"running": 1, "sleeping": 2, "not_recorded": 4},
        "async": {"not_recorded": 5},
        "suspended": {"running": 2, "runnable": 1, "not_recorded": 8},
        "lost switch": {"running": 1, "not_recorded": 5},
        "lost elsewhere": {"running": 2, "runnable": 1, "not_recorded": 7},
    }
    assert causes(db, trace, "before the first switch") == [(2, "unseen", *[None] * 6)]

    trace = ingest(htrace([begin(0, APP, "no scheduler"), end(5, APP)]))
    assert db.rows(f"SELECT subject, count FROM wait_split WHERE trace_id = {trace}") == [("trace", 0)]


def test_frames_and_start_ups(ingest, db):
    render, manager = Task(400, 400, "render_service"), Task(500, 500, "foundation")
    events = [
        switch(0, IDLE, manager, cpu=2),
        switch(0, IDLE, APP),
        switch(0, IDLE, render, cpu=1),
        switch(1, render, IDLE, cpu=1),
        begin(2, manager, "H:AppMgrServiceInner::AttachApplication(pid_t)##com.x", cpu=2),
        switch(3, APP, IDLE),
        wakeup(9, APP, by=manager, cpu=2),
        switch(10, IDLE, APP),
        begin(10, APP, "H:MainThread::HandleLaunchAbility(Record)##com.x"),
        switch(12, APP, IDLE, state=PREEMPTED),
        switch(15, IDLE, APP),
        end(16, APP),
        begin(20, APP, "H:AbilityThread::HandleAbilityTransaction(Want)"),
        end(21, APP),
        begin(25, APP, "H:ReceiveVsync vsyncId:1"),
        begin(26, APP, "H:MarshRSTransactionData cmdCount:1 transactionFlag:[100,1]"),
        end(27, APP),
        end(29, APP),
        wakeup(33, render, cpu=1),
        switch(34, IDLE, render, cpu=1),
        begin(34, render, "H:ReceiveVsync vsyncId:2", cpu=1),
        begin(35, render, "H:RSMainThread::DoComposition", cpu=1),
        begin(35, render, "H:RSMainThread::ProcessCommandUni [100,1]", cpu=1),
        marker(36, render, "S|400|H:M: Frame queued 1\n", cpu=1),
        *(end(37, render, cpu=1) for _ in range(3)),
        switch(38, render, IDLE, cpu=1),
        marker(44, Task(401, 400, "fence"), "F|400|H:M: Frame queued 1\n", cpu=3),
    ]
    trace = ingest(htrace(events))
    assert splits(db, trace, "startup") == {
        "com.x/application_launch": {"running": 1, "runnable": 1, "sleeping": 6},  # of the application's thread
        "com.x/ability_launch": {"running": 7, "runnable": 3},
        "com.x/foreground": {"running": 5},
        "com.x/first_frame": {"running": 4},
        "com.x/first_render": {"running": 3, "gpu": 7},
        "com.x": {"running": 20, "runnable": 5, "sleeping": 10, "gpu": 7},
    }
    assert splits(db, trace, "frame") == {"app": {"running": 4}, "render_service": {"running": 3, "gpu": 7}}
    metrics = "SELECT substr(name, 9), value::bigint FROM metric WHERE name LIKE 'startup/%' ORDER BY 1"
    assert db.rows("SELECT name, dur FROM wait_split WHERE subject = 'startup' ORDER BY 1") == db.rows(metrics)


def test_a_percentile_is_split_by_the_frames_near_it_and_rows_are_bounded(ingest, db):
    """Frame n sleeps n ms, and there are 700 other slices. One around them all outlasts any spare turns."""
    events = [switch(0, IDLE, LOADER), begin(0, LOADER, "all")]
    for n in range(1, 101):
        ts = 200 * n
        events += [
            begin(ts, LOADER, f"H:ReceiveVsync vsyncId:{n}"),
            begin(ts, LOADER, f"H:MarshRSTransactionData cmdCount:1 transactionFlag:[100,{n}]"),
            end(ts + 1, LOADER),
            switch(ts + 1, LOADER, IDLE),
            wakeup(ts + 1 + n, LOADER),
            switch(ts + 1 + n, IDLE, LOADER),
            end(ts + 1 + n, LOADER),
        ]
    events += [end(21_000, LOADER), switch(0, IDLE, SERVER, cpu=1), begin(0, SERVER, "long", cpu=1)]
    for n in range(700):
        events += [begin(10 * n, SERVER, f"a{n}z", cpu=1), switch(10 * n + 1, SERVER, IDLE, cpu=1)]
        events += [switch(10 * n + 3, IDLE, SERVER, cpu=1), end(10 * n + 4, SERVER, cpu=1)]
    trace = ingest(htrace([*events, end(7_000, SERVER, cpu=1)]))

    assert db.rows(f"SELECT subject, count, sleeping / {MS} FROM wait_split WHERE subject ~ '^frame' ORDER BY 1") == [
        ("frame", 100, 5050),
        ("frame_p50", 21, 21 * 50),
        ("frame_p90", 5, 5 * 90),
        ("frame_p99", 1, 99),
    ]
    assert splits(db, trace)["all"] == {"running": 21_000 - 5050, "sleeping": 5050}
    assert splits(db, trace)["long"] == {"running": 5600, "sleeping": 1400}
    count = "(SELECT count(*) FROM {})".format
    tables = ["wait_split WHERE subject = 'slice'", "wait_split_overflow", "wait_cause"]
    assert db.one(f"SELECT {', '.join(map(count, tables))}") == (24, 500 - 24, 24)

    # What the gate reads of all slices is the same, whichever table a row found room in.
    of_runs = "SELECT sum(dur) FROM store.{}_of_runs(ARRAY(SELECT run_id FROM run), 2::smallint, '*', true)".format
    slices = "(TABLE wait_split UNION ALL TABLE wait_split_overflow) AS s WHERE subject = 'slice'"
    assert db.value(of_runs("splits")) == db.value(f"SELECT sum(dur) FROM {slices}")
    assert db.value("SELECT count(*) FROM wait_cause_overflow") > 0
    causes = "(TABLE wait_cause UNION ALL TABLE wait_cause_overflow) AS c"
    assert db.value(of_runs("waits")) == db.value(
        f"SELECT sum(dur) FROM {causes} WHERE split_id IN (SELECT split_id FROM {slices})"
    )


def test_frequency_is_averaged_over_busy_time(ingest, db):
    changes = [ftrace.frequency(0, 1000), ftrace.frequency(3, 2000), ftrace.frequency(5, 9000)]
    late = [switch(0, IDLE, HOG, cpu=1), ftrace.frequency(9, 500, cpu=1)]  # known for a tenth of its busy time
    busy = ingest(htrace([*changes, *late, switch(2, IDLE, APP), switch(5, APP, IDLE), marker(10, HOG, "C|300|n|1")]))
    always = ingest(htrace([*changes, marker(10, HOG, "C|300|n|1")]))
    assert db.rows(f"SELECT trace_id, cpu, dur / {MS}, round(khz) FROM cpu_speed ORDER BY 1") == [
        (busy, 0, 3, 1667),
        (always, 0, 10, 5200),
    ]


# The last state of a thread has no dur, yet the thread runs while it writes a marker.
FROM_EVENTS = """
WITH ended AS MATERIALIZED (
    SELECT name, itid, ts, ts + dur AS end_ts FROM slice
    WHERE dur > 0 AND category IN ('marker', 'binder', 'workqueue', 'ffrt')),
state AS MATERIALIZED (
    SELECT itid, ts, state, ts + coalesce(dur, CASE state WHEN 'Running' THEN 1e15 END) AS end_ts FROM thread_state),
piece AS (
    SELECT name, state, least(e.end_ts, s.end_ts) - greatest(e.ts, s.ts) AS ns
    FROM ended e JOIN state s ON s.itid = e.itid AND s.ts < e.end_ts AND s.end_ts > e.ts)
SELECT name, coalesce(sum(ns) FILTER (WHERE state = 'Running'), 0),
       coalesce(sum(ns) FILTER (WHERE state IN ('R', 'R+')), 0),
       coalesce(sum(ns) FILTER (WHERE state IN ('D-IO', 'DK-IO')), 0),
       coalesce(sum(ns) FILTER (WHERE state IN ('D', 'DK', 'D-NIO', 'DK-NIO')), 0),
       coalesce(sum(ns) FILTER (WHERE state IN ('S', 'I')), 0)
FROM piece GROUP BY name
"""


@pytest.mark.parametrize("name", ["record_trace_20250320.sys", "derived_ftrace_hiperf.htrace"])
def test_real_traces_agree_with_their_events(samples, ingest, db, name):
    ingest(samples / "htrace" / name)
    every_split = "(TABLE wait_split UNION ALL TABLE wait_split_overflow) AS s"
    ours = db.rows(f"SELECT name, running, runnable, io, blocked, sleeping FROM {every_split} WHERE subject = 'slice'")
    theirs = db.rows(FROM_EVENTS)
    for part in range(1, 6):
        assert sum(row[part] for row in ours) == sum(row[part] for row in theirs)
    unnumbered = {row for row in ours if "#" not in row[0] and any(row[1:])}
    assert len(unnumbered) > 80
    assert unnumbered <= set(theirs)

    wholes = f"""SELECT every(dur = value AND not_recorded >= 0) FROM {every_split}
                 JOIN (TABLE metric UNION ALL TABLE metric_overflow) AS m ON m.name = 'slice_sum/' || s.name"""
    assert db.value(wholes)
    assert db.value("SELECT count(*) FROM wait_cause WHERE concat(thread, origin_thread) LIKE '%tppmgr-idle%'") == 0
