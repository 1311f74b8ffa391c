"""Slices' ids, parents and fields, nested interrupts, fractional counters, system calls and block requests.

Synthetic events with values worked out by hand, in every form of kernel trace.
"""

import json
import re
import struct
from decimal import Decimal

import pytest

from support.expected import expected, quality
from tracegen import container, ftrace, proto, raw, text
from tracegen.ftrace import Task, begin, end, event, marker

US = 1000
APP, HELPER, SERVER = Task(500, 500, "demo"), Task(501, 500, "helper"), Task(601, 600, "srv")
DISK = 8 << 20 | 16
FORMS = {
    "protobuf": lambda events: container.htrace(ftrace.record(events)),
    "text": text.encode,
    "Linux": lambda events: raw.Dump().encode(events),
    "HongMeng": lambda events: raw.Dump(hongmeng=True).encode(events),
}


@pytest.fixture(params=FORMS)
def load(request, ingest):
    return lambda *events: ingest(FORMS[request.param](list(events)))


def lines(*items):
    """A text trace of (µs, what the app's main thread emitted)."""
    head = "  demo-500 (  500) [000] .... 0."
    return (text.HEADER + "".join(f"{head}{us:06}: {rest}\n" if us else f"{rest}\n" for us, rest in items)).encode()


def tree(db):
    """Times in µs."""
    return db.rows(
        "SELECT s.name, s.dur / 1000, s.self_dur / 1000, s.depth, p.name FROM slice s"
        " LEFT JOIN slice p ON p.id = s.parent_id ORDER BY s.ts"
    )


def metrics(db, pattern):
    return dict(db.rows("SELECT name, value FROM metric WHERE name LIKE %s", pattern))


def entry(us, number, name):
    return event("irq_handler_entry", us * US, APP, irq=number, name=name)


def leave(us, number):
    return event("irq_handler_exit", us * US, APP, irq=number)


def test_ids_parents_and_fields(load, db):
    call = {"target_node": 2, "to_proc": 600, "to_thread": 0, "reply": 0, "flags": 0x10, "code": 0xF000_0007}
    reply = {"target_node": 0, "to_proc": 500, "to_thread": 501, "reply": 1, "flags": 0, "code": 0}
    load(
        begin(10 * US, HELPER, "H:outer|M3062|x=1"),
        marker(11 * US, HELPER, "S|500|H:load|7|I62"),
        begin(20 * US, HELPER, "inner"),
        event("binder_transaction", 22 * US, HELPER, debug_id=1, **call),
        event("binder_transaction_received", 23 * US, SERVER, debug_id=1),
        event("binder_transaction", 25 * US, SERVER, debug_id=2, **reply),
        event("binder_transaction_received", 26 * US, HELPER, debug_id=2),
        end(30 * US, HELPER),
        marker(41 * US, HELPER, "F|500|H:load|7|I62"),
        end(50 * US, HELPER),
        begin(60 * US, HELPER, "open"),
        entry(70, 10, "kirq"),
        leave(71, 10),
        entry(72, 20, "kirq"),
        leave(75, 20),
        event("clock_set_rate", 80 * US, APP, name="next_timeout", state=5, cpu_id=0),
        event("clock_set_rate", 90 * US, APP, name="next_timeout", state=9, cpu_id=1),
    )
    assert tree(db) == [
        ("H:outer", 40, 30, 0, None),
        ("H:load", 30, 30, 0, None),
        ("inner", 10, 6, 1, "H:outer"),
        ("binder transaction", 4, 4, 2, "inner"),
        ("binder reply", 2, 2, 0, None),
        ("open", None, None, 0, None),
        ("kirq", 1, 1, 0, None),
        ("kirq", 3, 3, 0, None),
    ]
    assert db.value("SELECT count(DISTINCT id) FROM slice") == 8
    assert db.column("SELECT pid FROM slice ORDER BY ts") == [500, 500, 500, 500, 600, 500, None, None]
    assert db.rows("SELECT level, tags, args FROM slice WHERE level IS NOT NULL ORDER BY ts") == [
        ("M", "30,62", "x=1"),
        ("I", "62", None),
    ]
    binder = db.rows("SELECT code, flags, dest_node, dest_proc, dest_thread FROM slice WHERE code IS NOT NULL")
    assert binder == [(0xF000_0007, 0x10, 2, 600, 0)] * 2
    assert db.column("SELECT irq FROM slice WHERE irq IS NOT NULL ORDER BY ts") == [10, 20]
    assert db.rows("SELECT cpu, value FROM counter ORDER BY ts") == [(0, 5), (1, 9)]


def test_ids_are_unique_across_plugins(ingest, db):
    steps = [("B", "task"), ("B", "step"), ("E", ""), ("E", "")]
    events = [
        {"tv_nsec": i * US, "pid": 500, "tid": 502, "trace": {"trace_type": letter, "label": label}}
        for i, (letter, label) in enumerate(steps, 10)
    ]
    ffrt = container.record("ffrt-profiler", proto.encode("FfrtProfilerResult", ffrt_event=events))
    ingest(container.htrace(ftrace.record([begin(US, APP, "draw"), end(2 * US, APP)]), ffrt))
    assert tree(db) == [("draw", 1, 1, 0, None), ("H:task", 3, 2, 0, None), ("H:step", 1, 1, 1, "H:task")]
    assert db.rows("SELECT pid, count(DISTINCT id) FROM slice GROUP BY 1") == [(500, 3)]


def test_interrupts_nest(load, db):
    load(
        event("softirq_entry", 5 * US, APP, vec=1),
        entry(10, 10, "outer"),
        entry(30, 11, "inner"),
        leave(40, 11),
        leave(110, 10),
        event("softirq_exit", 112 * US, APP, vec=1),
    )
    assert tree(db) == [("TIMER", 107, 7, 0, None), ("outer", 100, 90, 1, "TIMER"), ("inner", 10, 10, 2, "outer")]
    assert metrics(db, "slice_s%/outer") == {"slice_sum/outer": 100 * US, "slice_self/outer": 90 * US}
    assert quality(db, "unmatched_slices") == {}


def test_a_lost_exit_inflates_nothing(load, db):
    load(
        entry(10, 1, "lost"),
        entry(100, 2, "later"),
        leave(105, 2),
        leave(150, 9),  # never entered
        entry(200, 1, "again"),
        entry(202, 3, "lost inside"),
        leave(210, 1),
    )
    assert tree(db) == [
        ("lost", None, None, 0, None),
        ("later", 5, 5, 0, None),
        ("again", 10, 2, 0, None),
        ("lost inside", None, None, 1, "again"),
    ]
    assert quality(db, "unmatched_slices") == {"irq begin without end": 2, "irq end without begin": 1}


def test_fractional_counters(load, db, tracedock, tmp_path):
    trace = load(*(marker(i * US, APP, f"C|500|fps|{value}") for i, value in enumerate(["59.5", "60", "12.25"], 1)))
    assert db.rows("SELECT value, exact_value FROM counter ORDER BY ts") == [(None, 59.5), (60, 60), (None, 12.25)]
    assert metrics(db, "counter%") == {
        "counter_max/demo/fps": 60,
        "counter_mean/demo/fps": 59.75,
        "counter_last/demo/fps": 12.25,
    }
    tracedock("export", trace, "--output", tmp_path / "t.json")
    written = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [item["args"]["value"] for item in written if item["ph"] == "C"] == [59.5, 60, 12.25]


def test_no_counter_is_rounded(ingest, db):
    whole = {"60.000000": 60, "1e+06": 10**6, "9007199254740993.0": 2**53 + 1, "-0.0": 0}
    others = ["1.00000000000000000001", "18446744073709551615", "-.5", "2.5e-7"]
    refused = ["nan", "inf", "1e999", "1e-999", "0e99999999999", "0x10", "1,5", "1.2.3", ".", "0." + "1" * 70]
    values = [*whole, *others, *refused]
    ingest(lines(*((i, f"tracing_mark_write: C|500|H:x|{value}|M62") for i, value in enumerate(values, 1))))
    assert db.rows("SELECT value, exact_value FROM counter ORDER BY ts") == [
        *((value, value) for value in whole.values()),
        *((None, Decimal(value)) for value in others),
    ]
    assert quality(db, "skipped_events") == {"unreadable marker": len(refused)}


def test_system_calls_leave_markers_alone(load, db, tracedock, tmp_path):
    def call(start, stop, number, *inside):
        entered = event("sys_enter", start * US, HELPER, id=number)
        return [entered, *inside, event("sys_exit", stop * US, HELPER, id=number, ret=7)]

    trace = load(
        *call(9, 11, 64, begin(10 * US, HELPER, "draw")),
        *call(20, 25, 63),
        *call(29, 32, 64, end(30 * US, HELPER)),
        event("sys_enter", 40 * US, HELPER, id=98),
        event("sys_exit", 90 * US, HELPER, id=63, ret=0),  # of another call
    )
    assert tree(db) == [
        ("sys_64", 2, 2, 0, None),
        ("draw", 20, 20, 0, None),
        ("sys_63", 5, 5, 0, None),
        ("sys_64", 3, 3, 0, None),
        ("sys_98", None, None, 0, None),
    ]
    assert db.rows("SELECT DISTINCT tid, pid, ret FROM slice WHERE category = 'syscall' AND dur > 0") == [(501, 500, 7)]
    assert metrics(db, "%/sys%") == {
        "syscall_time/sys_64": 5 * US,
        "syscall_count/sys_64": 2,
        "syscall_time/sys_63": 5 * US,
        "syscall_count/sys_63": 1,
    }
    tracedock("export", trace, "--output", tmp_path / "t.json")
    written = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {(item["ph"], item["pid"]) for item in written if item.get("cat") == "syscall"} == {("b", 500), ("e", 500)}


def test_system_calls_as_the_kernel_prints_them(ingest, db):
    trace = lines(
        (1, "sys_read(fd: 3, buf: 7ffc, count: 1)"),
        (3, "sys_read -> 0x1"),
        (10, "sys_enter: NR 56 (ffffff9c, 0, 0, 0, 0, 0)"),  # both sets of events
        (11, "sys_openat(dfd: ffffff9c)"),
        (14, "sys_exit: NR 56 = -2"),
        (15, "sys_openat -> 0xfffffffffffffffe"),
        (20, "sys_enter_sync: "),
        (25, "sys_exit_sync:        0x0"),
        (30, "sys_enter: NR 139 (0, 0, 0, 0, 0, 0)"),
        (31, "sys_exit: NR -1 = 0"),
        (40, "sys_getpid()"),
        (0, "CPU:0 [LOST 5 EVENTS]"),
        (90, "sys_getpid -> 0x1f4"),
        (95, "sys_exit_group(error_code: 0)"),
    )
    ingest(trace)
    assert db.rows("SELECT name, dur / 1000, ret FROM slice ORDER BY ts") == [
        ("sys_read", 2, 1),
        ("sys_openat", 4, -2),
        ("sys_sync", 5, 0),
        ("sys_139", 1, 0),
        ("sys_getpid", None, None),
        ("sys_exit_group", None, None),
    ]
    assert quality(db, "unmatched_slices") == {"syscall begin without end": 2, "syscall end without begin": 1}


def test_raw_pages_name_their_system_calls(ingest, db):
    entered = event("sys_enter_read", US, APP, __syscall_nr=63)
    ingest(raw.Dump().encode([entered, event("sys_exit_read", 3 * US, APP, __syscall_nr=63, ret=1)]))
    assert db.rows("SELECT name, dur, ret FROM slice") == [("sys_read", 2 * US, 1)]


def block(kind, us, task, rwbs, sector, sectors):
    last = {"error": 0} if kind == "complete" else {"bytes": sectors * 512}
    return event(f"block_rq_{kind}", us * US, task, dev=DISK, sector=sector, nr_sector=sectors, rwbs=rwbs, **last)


def test_block_requests(load, db):
    load(
        block("insert", 5, APP, "R", 2**33, 8),
        block("issue", 10, HELPER, "R", 2**33, 8),
        block("issue", 20, APP, "FWS", 64, 16),
        block("complete", 30, SERVER, "WS", 64, 8),  # half of it
        block("complete", 50, SERVER, "WS", 72, 8),
        block("complete", 110, SERVER, "R", 2**33, 8),
        block("issue", 120, APP, "FF", 0, 0),
        block("complete", 127, SERVER, "FF", 2**64 - 1, 0),
        block("complete", 130, SERVER, "R", 5, 8),  # never issued
        block("issue", 140, APP, "RA", 900, 8),  # put back, and issued again
        block("issue", 150, APP, "RA", 900, 8),
        block("complete", 170, SERVER, "RA", 900, 8),
    )
    columns = "ts / 1000, dur / 1000, tid, sector, bytes, operation, error, queue_dur / 1000, submitter_tid"
    assert db.rows(f"SELECT {columns} FROM block_request WHERE device = '8:16' ORDER BY ts") == [
        (10, 100, 501, 2**33, 4096, "read", 0, 5, 500),
        (20, 30, 500, 64, 8192, "write", 0, None, None),
        (120, 7, 500, None, 0, "flush", 0, None, None),
        (140, None, 500, 900, 4096, "read", None, None, None),
        (150, 20, 500, 900, 4096, "read", 0, None, None),
    ]
    assert metrics(db, "disk%/read") == {
        "disk_requests/read": 2,
        "disk_bytes/read": 8192,
        "disk_latency_max/read": 100 * US,
        "disk_latency_p50/read": 20 * US,
        "disk_latency_p90/read": 100 * US,
        "disk_latency_p99/read": 100 * US,
    }
    assert metrics(db, "disk%/discard") == {}
    assert quality(db, "unmatched_slices") == {"block issue without completion": 1, "block completion without issue": 1}


def test_block_requests_of_newer_kernels_and_across_a_loss(ingest, db):
    trace = lines(
        (1, "block_rq_issue: 259,0 DS 4096 () 80 + 8 be,0,4 [kworker/0:1H]"),
        (4, "block_rq_complete: 259,0 DS () 80 + 8 be,0,4 [-5]"),
        (10, "block_rq_issue: 8,0 N 36 (12 00 00 00 24 00) 0 + 0 [scsi_id]"),
        (12, "block_rq_complete: 8,0 N (12 00 00 00 24 00) 18446744073709551615 + 0 [0]"),
        (20, "block_rq_issue: 8,0 W 512 () 1 + 1 [x]"),
        (0, "CPU:0 [LOST 5 EVENTS]"),
        (90, "block_rq_complete: 8,0 W () 1 + 1 [0]"),
    )
    ingest(trace)
    assert db.rows("SELECT device, operation, bytes, dur / 1000, error FROM block_request ORDER BY ts") == [
        ("259:0", "discard", 4096, 3, -5),
        ("8:0", "other", 36, 2, 0),
        ("8:0", "write", 512, None, None),
    ]


def test_real_block_requests(ingest, db, samples):
    """The expected values are read from the file's pages here, by the layout that the file describes."""
    path = samples / "htrace/record_trace_20250320.sys"
    data = path.read_bytes()

    def found(number, size):
        for match in re.finditer(re.escape(struct.pack("<HH", size, number)), data):
            yield struct.unpack_from("<i4x4xQI", data, match.start() + 6)  # tid, sector, sectors

    ingest(path)
    completed = {sector for _, sector, _ in found(33156, 56)}  # pages end in stale bytes, with further issues
    issues = sorted((tid, sector, sectors * 512) for tid, sector, sectors in found(33155, 72) if sector in completed)
    assert len(issues) == expected(path)["by_event"]["block_rq_issue"]
    assert db.rows("SELECT tid, sector, bytes FROM block_request WHERE dur > 0 ORDER BY 1, 2") == issues
