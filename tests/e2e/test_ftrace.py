"""The ftrace rules, on synthetic events whose rows were worked out by hand."""

import pytest

from support.expected import quality
from tracegen import container, ftrace
from tracegen.ftrace import DEAD, IDLE, PREEMPTED, UNINTERRUPTIBLE, Task, begin, end, event, marker, switch, wakeup

A, B = Task(100, 100, "a"), Task(101, 100, "b")
MISSED_EVENTS = 1 << 31


@pytest.fixture
def load(ingest):
    return lambda *events, **fields: ingest(container.htrace(ftrace.record(events, **fields)))


def states(db, task):
    return db.rows("SELECT ts, dur, state FROM thread_state WHERE tid = %s ORDER BY ts", task.tid)


def test_switches_and_wakeups(load, db):
    load(
        switch(10, IDLE, A),
        wakeup(12, A),  # already running: no effect
        switch(20, A, B, state=PREEMPTED),
        switch(25, B, A),
        event("sched_waking", 28, A, pid=B.tid),  # yields to sched_wakeup
        wakeup(30, B, by=A),
        wakeup(33, B, by=A),  # the earliest counts
        switch(40, A, B),
        wakeup(50, A, by=B),  # no switch follows
    )
    assert db.rows("SELECT ts, dur, tid, end_state FROM sched_slice ORDER BY ts") == [
        (10, 10, 100, "R+"),
        (20, 5, 101, "S"),
        (25, 15, 100, "S"),
        (40, None, 101, None),
    ]
    assert states(db, A) == [(10, 10, "Running"), (20, 5, "R+"), (25, 15, "Running"), (40, None, "S")]
    assert states(db, B) == [(20, 5, "Running"), (25, 5, "S"), (30, 10, "R"), (40, None, "Running")]
    assert db.rows("SELECT ts, waker_tid, name FROM wakeup WHERE tid = 101 ORDER BY ts LIMIT 2") == [
        (28, 100, "sched_waking"),
        (30, 100, "sched_wakeup"),
    ]


def test_every_state_has_a_name(load, db):
    names = {0: "R", 1: "S", 2: "D", 4: "T", 8: "t", 16: "X", 32: "Z", 64: "P", 128: "I", 130: "DK", 256: "R+"}
    names |= {2048: "R+", 1026: "I", 1 << 20: "?"}
    load(*[switch(10 + tid, Task(tid), IDLE, state=state) for tid, state in enumerate(names, 1)])
    assert db.column("SELECT state FROM thread_state ORDER BY tid") == list(names.values())


def test_blocked_reason_comes_before_or_after_the_switch_in(load, db):
    load(
        switch(10, A, IDLE, state=UNINTERRUPTIBLE),
        event("sched_blocked_reason", 19, pid=100, io_wait=1, caller=0x1010),
        wakeup(20, A),
        switch(22, IDLE, A),
        switch(30, A, IDLE, state=0x82),
        switch(40, IDLE, A),
        event("sched_blocked_reason", 41, pid=100, io_wait=0, caller_str="mutex_lock"),
        event("sched_blocked_reason", 42, pid=100, io_wait=1),  # only once
        symbols_detail=[{"symbol_addr": 0x1000, "symbol_name": "io_schedule"}],
    )
    assert db.rows("SELECT dur, state, blocked_function FROM thread_state WHERE state LIKE 'D%' ORDER BY ts") == [
        (10, "D-IO", "io_schedule"),
        (10, "DK-NIO", "mutex_lock"),
    ]


def test_a_lost_switch_leaves_running_open(load, db):
    load(switch(10, IDLE, A), switch(50, B, IDLE), switch(90, IDLE, A))
    assert states(db, A) == [(10, None, "Running"), (90, None, "Running")]
    assert quality(db, "unmatched_slices") == {"sched_switch": 1}


def test_a_migration_within_one_instant(load, db):
    load(switch(10, IDLE, A, cpu=1), switch(20, IDLE, A, cpu=0), switch(20, A, IDLE, cpu=1), switch(30, A, IDLE, cpu=0))
    assert states(db, A) == [(10, 10, "Running"), (20, 10, "Running"), (30, None, "S")]


def test_fork_rename_exit_and_a_reused_pid(load, db):
    spawner, child = Task(50, 50, "appspawn"), Task(200, 200, "looked up late")

    def life(start, name):
        return [
            event("task_newtask", start, spawner, pid=200, comm="appspawn"),
            event("sched_process_fork", start + 1, spawner, parent_pid=50, child_pid=200, child_comm="appspawn"),
            event("task_rename", start + 2, child, pid=200, oldcomm="appspawn", newcomm=name),
            event("task_newtask", start + 3, child, pid=start + 1000, comm=name, clone_flags=0x10000),
            begin(start + 4, child, "main"),
            end(start + 5, child),
            event("sched_process_exit", start + 6, child, pid=200, comm=name),
            event("sched_switch", start + 7, child, prev_pid=200, prev_comm=name, prev_state=DEAD),
        ]

    late_free = event("sched_process_free", 203, pid=200, comm="camera")  # of the first owner
    load(*sorted([*life(100, "camera"), *life(200, "gallery"), late_free], key=lambda item: item.ts))
    assert db.rows("SELECT name, start_ts, end_ts FROM process WHERE pid = 200 ORDER BY ipid") == [
        ("camera", 100, 106),
        ("gallery", 200, 206),
    ]
    owners = "JOIN thread t USING (trace_id, itid) JOIN process p USING (trace_id, ipid)"
    assert db.rows(f"SELECT s.ts, p.name FROM slice s {owners} ORDER BY 1") == [(104, "camera"), (204, "gallery")]
    workers = "SELECT t.tid, p.name FROM thread t JOIN process p USING (trace_id, ipid) WHERE tid > 999 ORDER BY 1"
    assert db.rows(workers) == [(1100, "camera"), (1200, "gallery")]


def test_a_tid_reused_with_only_switches_to_tell(load, db):
    second = Task(100, 100, "second")
    load(switch(10, IDLE, A), switch(20, A, IDLE, state=DEAD), switch(30, IDLE, second))
    assert db.column("SELECT name FROM thread WHERE tid = 100 ORDER BY itid") == ["a", "second"]


@pytest.mark.parametrize(
    ("start", "finish", "name", "args"),
    [
        ("B|100|H:draw ", "E|100|", "H:draw", None),
        ("B|100|H:draw|M62", "E|100|M62", "H:draw", None),
        ("B|100|H:draw|I0538|a=1,b=2|c\n", "E|100|I0538", "H:draw", "a=1,b=2|c"),
        ("B|100|H:task|77", "E|100|", "H:task|77", None),
        ("B|100|H:a b|c|77|D05", "E", "H:a b|c|77", None),
        ("B|100|H:[a1f,2,0]#call|M62", "E|100", "H:call", None),
        ("B|100|H:[sub]#call", "E|100", "H:[sub]#call", None),
        ("B|100|android|I10", "E|100", "android|I10", None),
    ],
)
def test_marker_grammars(load, db, start, finish, name, args):
    load(marker(10, A, start), marker(25, A, finish))
    assert db.rows("SELECT name, args, dur, category FROM slice") == [(name, args, 15, "marker")]


def test_nesting_follows_the_thread_across_cpus_and_records(ingest, db):
    late = [end(40, A, cpu=0), end(30, A, cpu=3), end(50, A, cpu=3), begin(60, A, "open", cpu=3)]
    early = [begin(10, A, "outer", cpu=2), begin(20, A, "inner", cpu=1), begin(15, B, "other", cpu=0), end(35, B)]
    ingest(container.htrace(ftrace.record(late), ftrace.record(early)))
    assert db.rows("SELECT name, tid, depth, dur FROM slice ORDER BY ts") == [
        ("outer", 100, 0, 30),
        ("other", 101, 0, 20),
        ("inner", 100, 1, 10),
        ("open", 100, 0, None),
    ]
    assert quality(db, "unmatched_slices") == {"marker end without begin": 1, "marker begin without end": 1}


def test_async_slices_instants_and_counters(load, db):
    texts = [
        "S|100|H:load page 7",
        "S|100|H:load page|8|M62|net|url=x",
        "S|100|H:load page 7",  # already open
        "F|100|H:load page|7|M62",
        "F|100|H:load page 8",
        "F|100|H:load page 9",  # never begun
        "G|100|queue|job|-1",
        "H|100|queue|-1",
        "I|100|tap",
        "C|100|H:heap size 10",
        "C|100|H:heap size|-20|M62",
        "C|100|a|b|30",
        "C|100|ratio|1.5",
        "free text",
    ]
    load(*[marker(10 * index, B, text) for index, text in enumerate(texts, 1)])
    assert db.rows("SELECT name, ts, dur, tid, category, cookie, args FROM slice ORDER BY ts") == [
        ("H:load page", 10, 30, 100, "async", 7, None),
        ("H:load page", 20, 30, 100, "async", 8, "net|url=x"),
        ("job", 70, 10, 100, "async", -1, "queue"),
        ("tap", 90, 0, 101, "instant", None, None),
    ]
    assert db.rows("SELECT name, value, dur, pid, cpu FROM counter ORDER BY ts") == [
        ("H:heap size", 10, 10, 100, None),
        ("H:heap size", -20, None, 100, None),
        ("a|b", 30, None, 100, None),
        ("ratio", None, None, 100, None),
    ]
    assert quality(db, "skipped_events") == {"unreadable marker": 1}


def test_power_counters(load, db):
    load(
        event("cpu_frequency", 1, cpu=0, state=1_500_000, cpu_id=3),
        event("cpu_frequency_limits", 2, min_freq=400_000, max_freq=2_000_000, cpu_id=3),
        event("cpu_idle", 3, state=0, cpu_id=1),
        event("cpu_idle", 7, state=2**32 - 1, cpu_id=1),
        event("clock_set_rate", 8, name="ddr clock", state=3_000_000_000),
        event("clk_enable", 9, name="gpu"),
        event("clk_disable", 10, name="gpu"),
    )
    assert db.rows("SELECT kind, name, cpu, value, dur FROM counter ORDER BY ts, value") == [
        ("cpu", "cpu_frequency", 3, 1_500_000, None),
        ("cpu", "cpu_frequency_limits_min", 3, 400_000, None),
        ("cpu", "cpu_frequency_limits_max", 3, 2_000_000, None),
        ("cpu", "cpu_idle", 1, 1, 4),
        ("cpu", "cpu_idle", 1, 0, None),
        ("clock_rate", "ddr clock", 0, 3_000_000_000, None),
        ("clock_state", "gpu", None, 1, 1),
        ("clock_state", "gpu", None, 0, None),
    ]


def test_interrupts_pair_per_cpu_and_kind(load, db):
    load(
        event("softirq_entry", 10, cpu=1, vec=9),
        event("irq_handler_entry", 12, cpu=1, irq=3, name="timer"),
        event("irq_handler_entry", 13, cpu=2, irq=4, name="uart"),
        event("irq_handler_exit", 15, cpu=1, irq=3),
        event("softirq_exit", 20, cpu=1, vec=9),
        event("ipi_entry", 21, cpu=1, reason="Rescheduling interrupts"),
        event("ipi_exit", 22, cpu=1),
    )
    assert db.rows("SELECT category, name, cpu, tid, dur FROM slice ORDER BY ts") == [
        ("softirq", "RCU", 1, None, 10),
        ("irq", "timer", 1, None, 3),
        ("irq", "uart", 2, None, None),
        ("ipi", "Rescheduling interrupts", 1, None, 1),
    ]


def test_binder_and_work_items_share_the_threads_depth(load, db):
    server = Task(301, 300, "server")
    load(
        begin(1, A, "call"),
        event("binder_transaction", 2, A, debug_id=1),
        event("binder_transaction_received", 4, server, debug_id=1),
        event("binder_transaction", 7, server, debug_id=2, reply=1),
        event("binder_transaction_received", 9, A, debug_id=2),
        event("binder_transaction", 10, A, debug_id=3, flags=1),
        event("binder_transaction_received", 11, server, debug_id=3),
        event("binder_transaction", 12, A, debug_id=4),  # its reply is never seen
        end(13, A),
        event("workqueue_execute_start", 20, server, work=1, function=0x2000),
        event("workqueue_execute_end", 26, server, work=1),
    )
    assert db.rows("SELECT name, tid, depth, dur FROM slice ORDER BY ts") == [
        ("call", 100, 0, 12),
        ("binder transaction", 100, 1, 7),
        ("binder reply", 301, 0, 3),
        ("binder transaction async", 100, 1, 0),
        ("binder async rcv", 301, 0, 0),
        ("binder transaction", 100, 1, None),
        ("0x2000", 301, 0, 6),
    ]


def page(events, **fields):
    return {"cpu": events[0].cpu, "event": [item.fields for item in events], **fields}


def test_a_lost_end_inflates_no_sum(load, db):
    before = [switch(5, IDLE, A), begin(10, A, "outer"), begin(20, A, "inner")]  # inner's end is lost
    after = [end(9000, A), begin(9010, A, "later"), end(9015, A), switch(9020, A, IDLE)]
    elsewhere = [begin(15, B, "unaffected", cpu=1), end(9500, B, cpu=1)]
    load(ftrace_cpu_detail=[page(before), page(after, overwrite=MISSED_EVENTS), page(elsewhere)])
    assert db.rows("SELECT name, depth, dur FROM slice ORDER BY ts") == [
        ("outer", 0, None),
        ("unaffected", 0, 9485),
        ("inner", 1, None),
        ("later", 0, 5),
    ]
    assert db.value("SELECT sum(dur) FROM sched_slice") is None
    assert quality(db, "lost_events") == {"ftrace cpu 0": 1}


def test_losses_are_counted_once(load, db):
    def statistics(status, **counts):
        return {"status": status, "per_cpu_stats": [{"cpu": 2, **counts}]}

    load(
        ftrace_cpu_detail=[page([begin(1, A, "x", cpu=2)], overwrite=MISSED_EVENTS)],
        ftrace_cpu_stats=[statistics(0, overrun=100), statistics(1, overrun=140, dropped_events=2)],
    )
    assert quality(db, "lost_events") == {"ftrace cpu 2": 142}


def test_clocks_come_from_the_header_or_else_the_plugin(ingest, db):
    config, events = ftrace.config(clock="mono"), [begin(5_000, A, "x")]
    snapshot = [{"id": 1, "time": {"tv_nsec": 4_000}}, {"id": 4, "time": {"tv_nsec": 3_000}}]
    with_snapshot = ftrace.record(events, clocks_detail=snapshot)
    cases = [
        (container.htrace(config, with_snapshot, clocks=container.Clocks.at(900, 1, suspended=700)), 5_700, "boottime"),
        (container.htrace(config, with_snapshot), 6_000, "boottime"),
        (container.htrace(config, ftrace.record(events)), 5_000, "recorded"),
    ]
    for data, ts, clock in cases:
        query = "SELECT ts, clock FROM slice JOIN trace USING (trace_id) WHERE trace_id = %s"
        assert db.one(query, ingest(data)) == (ts, clock)


def test_any_bytes_load_as_valid_text(load, db):
    cut = Task(100, 100, "a图库图库图库".encode()[:15])
    load(
        marker(1, cut, b"B|100|nul\0 tab\t back\\slash 'quote' \xff"),
        marker(2, cut, b"B|100|" + "图".encode() * 10_000),
    )
    short, long = db.column("SELECT name FROM slice ORDER BY ts")
    assert short == "nul� tab\t back\\slash 'quote' �"
    assert long == "图" * (16384 // 3)
    assert db.value("SELECT name FROM thread WHERE tid = 100").rstrip("�") == "a图库图库"
    assert quality(db, "cleaned_text")["slice"] == 2


def test_names_sent_at_the_end_fill_gaps(load, db):
    load(begin(1, Task(7), "x"), wakeup(2, A), comm_dict=[{"tid": 7, "comm": "late"}, {"tid": 100, "comm": "stale"}])
    assert db.rows("SELECT tid, name FROM thread WHERE tid > 0 ORDER BY 1") == [(7, "late"), (100, "a")]
