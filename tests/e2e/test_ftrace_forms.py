"""Synthetic events give the same rows as protobuf, as text in any layout, and as raw pages."""

import struct

import pytest

from support.expected import quality, stored_rows
from tracegen import container, ftrace, raw, text
from tracegen.ftrace import DEAD, IDLE, PREEMPTED, UNINTERRUPTIBLE, Task, begin, end, event, marker, switch, wakeup
from tracegen.text import Layout

US, SECOND = 1000, 10**9
START = 987_654_321 * SECOND + 123_456 * US  # as a double, this loses its microseconds
A, B = Task(100, 100, "a b-1 [2]"), Task(101, 100, "(1) x/y:z")
SERVER, WORKER, CHILD = Task(200, 200, "server"), Task(7, 7, "kworker/0:1"), Task(300, 300, "new name")
SYMBOLS = {0xC000_1000: "io_schedule", 0xC000_2000: "flush_work"}
TO_SERVER = {"target_node": 4, "to_proc": 200, "to_thread": 0}
TO_A = {"target_node": 0, "to_proc": 100, "to_thread": 100}
LONG_NAME = "H:open /x y/z (deleted)|a|b " + "long " * 40 + "name"


def story(start):
    """Every kind of event that we read, a microsecond apart."""
    time = iter(range(start, start + SECOND, US)).__next__
    return [
        switch(time(), IDLE, A),
        switch(time(), IDLE, SERVER, cpu=1),
        begin(time(), A, LONG_NAME),
        marker(time(), A, "S|100|H:load|7|M62\n"),
        marker(time(), A, "C|100|H:queue 3\n"),
        event("binder_transaction", time(), A, debug_id=9, reply=0, flags=0x10, code=0x5F, **TO_SERVER),
        event("binder_transaction_received", time(), SERVER, cpu=1, debug_id=9),
        event("binder_transaction", time(), SERVER, cpu=1, debug_id=10, reply=1, flags=0, code=0, **TO_A),
        event("binder_transaction_received", time(), A, debug_id=10),
        event("sched_waking", time(), A, comm=B.name, pid=B.tid, prio=120, target_cpu=0),
        wakeup(time(), B, by=A),
        switch(time(), A, B, state=UNINTERRUPTIBLE),
        event("sched_blocked_reason", time(), B, pid=A.tid, io_wait=1, caller=0xC000_1000),
        event("irq_handler_entry", time(), B, irq=5, name="ufs hcd"),
        event("irq_handler_exit", time(), B, irq=5),
        event("softirq_entry", time(), B, vec=7),
        event("softirq_exit", time(), B, vec=7),
        event("ipi_entry", time(), B, reason="Rescheduling interrupts"),
        event("ipi_exit", time(), B, reason="Rescheduling interrupts"),
        switch(time(), B, WORKER, state=PREEMPTED),
        event("workqueue_execute_start", time(), WORKER, function=0xC000_2000),
        event("workqueue_execute_end", time(), WORKER),
        wakeup(time(), A, by=WORKER),
        switch(time(), WORKER, A),
        event("cpu_frequency", time(), A, state=1_800_000, cpu_id=1),
        event("cpu_frequency_limits", time(), A, min_freq=400_000, max_freq=2_000_000, cpu_id=1),
        event("clock_set_rate", time(), A, name="a & b", state=24, cpu_id=1),
        event("clock_enable", time(), A, name="a & b", cpu_id=0),
        event("clock_disable", time(), A, name="a & b", cpu_id=0),
        event("clk_set_rate", time(), A, name="gpu", rate=800),
        event("clk_enable", time(), A, name="gpu"),
        event("clk_disable", time(), A, name="gpu"),
        event("task_newtask", time(), SERVER, cpu=1, pid=CHILD.tid, comm="server", clone_flags=0x1200000),
        event("sched_process_fork", time(), SERVER, cpu=1, child_comm="server", child_pid=CHILD.tid),
        event("sched_wakeup_new", time(), SERVER, cpu=1, comm="server", pid=CHILD.tid, prio=120, target_cpu=1),
        event("task_rename", time(), SERVER, cpu=1, pid=CHILD.tid, newcomm=CHILD.name),
        switch(time(), SERVER, CHILD, cpu=1),
        event("sched_process_exit", time(), CHILD, cpu=1, comm=CHILD.name, pid=CHILD.tid),
        switch(time(), CHILD, IDLE, cpu=1, state=DEAD),
        event("sched_process_free", time(), cpu=1, comm=CHILD.name, pid=CHILD.tid),
        event("cpu_idle", time(), cpu=1, state=2**32 - 1, cpu_id=1),
        marker(time(), A, "F|100|H:load|7|M62\n"),
        end(time(), A),
        switch(time(), A, IDLE),
    ]


# Several pages and, as text, several chunks; with pauses that need a longer time field.
EVENTS = [item for repeat in range(150) for item in story(START + repeat * SECOND // 5)]
SHORT = story(START)
TEXT = text.encode(SHORT, symbols=SYMBOLS)


def protobuf(events):
    symbols = [{"symbol_addr": address, "symbol_name": name} for address, name in SYMBOLS.items()]
    return container.htrace(ftrace.record(events, symbols_detail=symbols))


def test_the_story_by_hand(ingest, db):
    ingest(TEXT)
    assert db.rows("SELECT tid, pid, name FROM thread WHERE tid > 0 ORDER BY 1") == [
        (task.tid, task.pid, task.name) for task in (WORKER, A, B, SERVER, CHILD)
    ]
    assert db.rows("SELECT ts - %s, dur, name FROM slice ORDER BY ts", START) == [
        (2 * US, 40 * US, LONG_NAME),
        (3 * US, 38 * US, "H:load"),
        (5 * US, 3 * US, "binder transaction"),
        (6 * US, US, "binder reply"),
        (13 * US, US, "ufs hcd"),
        (15 * US, US, "SCHED"),
        (17 * US, US, "Rescheduling interrupts"),
        (20 * US, US, "flush_work"),
    ]
    assert db.rows("SELECT dur, blocked_function FROM thread_state WHERE state = 'D-IO'") == [(11 * US, "io_schedule")]
    assert db.value("SELECT count(*) FROM counter") == 11
    assert db.rows("SELECT * FROM quality") == []


@pytest.mark.threads
def test_every_form_gives_the_same_rows(ingest, db):
    forms = {
        "text": text.encode(EVENTS, symbols=SYMBOLS),
        "text, backwards": text.encode(reversed(EVENTS), symbols=SYMBOLS),
        "text, one CPU after the other": text.encode(sorted(EVENTS, key=lambda item: item.cpu), symbols=SYMBOLS),
        "Linux": raw.Dump(symbols=SYMBOLS).encode(EVENTS),
        "Linux, 32 bits": raw.Dump(long="I", symbols=SYMBOLS).encode(EVENTS),
        "HongMeng": raw.Dump(hongmeng=True, symbols=SYMBOLS).encode(EVENTS),
    }
    rows = stored_rows(db, ingest(protobuf(EVENTS)))
    for name, data in forms.items():
        assert stored_rows(db, ingest(data)) == rows, name


def test_every_layout_gives_the_same_rows(ingest, db):
    """Row 1 of the field reports. Without the tgid column, markers and forks still tell a thread's process."""
    events = [*SHORT, *(begin(START + SECOND, task, "x") for task in (B, SERVER, WORKER))]
    layouts = [Layout(flags, tgid) for flags in ("", "d..3", "dN.1.", "dN.2.1..") for tgid in (True, False)]
    layouts += [Layout(digits=9), Layout(marker="print"), Layout(vendor_arguments=" next_info=ff,2,0 delay=3")]
    rows = stored_rows(db, ingest(protobuf(events)))
    for layout in layouts:
        assert stored_rows(db, ingest(text.encode(events, layout, SYMBOLS))) == rows, layout


@pytest.mark.parametrize(("column", "pid"), [("    7", 7), ("-------", None), ("   -1", None)])
def test_the_tgid_column(ingest, db, column, pid):
    ingest(f"# tracer: nop\n x-9 ({column}) [000] d..2 1.000000: cpu_idle: state=1 cpu_id=0\n".encode())
    assert db.value("SELECT pid FROM thread WHERE tid = 9") == pid


def test_text_as_users_save_it(ingest, db):
    body = TEXT.removeprefix(text.HEADER.encode())
    page = b'<!DOCTYPE html>\n<script>a()</script>\n<script class="trace-data" type="application/text">\n%s  </script>'
    saved = {
        "CRLF": TEXT.replace(b"\n", b"\r\n"),
        "CRCRLF, from a device's terminal": TEXT.replace(b"\n", b"\r\r\n"),
        "BOM": b"\xef\xbb\xbf" + TEXT,
        "BOM and no header": b"\xef\xbb\xbf" + body,
        "UTF-16": TEXT.decode().encode("utf-16"),
        "blank lines": b"\n\n" + TEXT.replace(b"\n", b"\n \n"),
        "no header": body,
        "no last newline": TEXT[:-1],
        "no indentation": b"\n".join(line.strip() for line in TEXT.split(b"\n")),
        "in a web page": page % TEXT + b"\n</html>\n",
    }
    rows = stored_rows(db, ingest(TEXT))
    for name, data in saved.items():
        assert stored_rows(db, ingest(data)) == rows, name


LAST_LINE = text.line(switch(START + SECOND, IDLE, A)).encode()


@pytest.mark.parametrize(
    ("data", "counted"),
    [
        (b"my notes\n2026/01/01 12:00:00 error: OpenRecording failed\n" + TEXT, {"unreadable line": 2}),
        (TEXT + b"Segmentation fault\n", {"unreadable line": 1}),
        (TEXT + LAST_LINE[:40], {"unreadable line": 1}),
        (TEXT + LAST_LINE[: LAST_LINE.index(b"next_pid")], {"unreadable sched_switch": 1}),
    ],
    ids=["console text above", "and below", "cut in the columns", "cut in the arguments"],
)
def test_what_cannot_be_read_is_counted(ingest, db, data, counted):
    rows = stored_rows(db, ingest(data))
    assert quality(db, "skipped_records") | quality(db, "skipped_events") == counted
    del rows["quality"]
    assert rows == stored_rows(db, ingest(TEXT))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"TRACE:\r" + TEXT.replace(b"\n", b"\r"), "CR alone"),
        (text.HEADER.encode() + b"a-1 [000] 12345: print: counter clock\n" * 3, "none of the 3 lines"),
        (b"ts,name\n1,a\n", "no trace format"),
    ],
    ids=["CR", "no seconds", "other text"],
)
def test_other_text_is_refused_by_its_cause(ingest, data, cause):
    error = ingest.result(data)["error"]
    assert error["code"] == "unknown_format"
    assert cause in error["message"]


def test_a_marker_cannot_end_a_web_page(ingest, db):
    events = [begin(US, A, "</script>"), end(2 * US, A)]
    ingest(b"<html><script>\n" + text.encode(events) + b"</script></html>\n")
    assert db.rows("SELECT name, dur FROM slice") == [("</script>", US)]


def test_losses_in_text(ingest, db):
    lines = [text.line(item) for item in (begin(US, A, "outer"), begin(2 * US, A, "inner"), end(9000 * US, A))]
    header = "# tracer: nop\n# entries-in-buffer/entries-written: 3/10   #P:4\n"
    ingest(f"{header}{lines[0]}{lines[1]}CPU:0 [LOST 12 EVENTS]\n{lines[2]}".encode())
    assert quality(db, "lost_events") == {"ftrace": 7, "ftrace cpu 0": 12}
    assert db.column("SELECT dur FROM slice") == [None, None]


def test_the_report_of_trace_cmd(ingest, db):
    ingest(b"""cpus=2
      <idle>-0   [001]  5.000001: sched_wakeup:         kworker/1:2:7 [120] success=1 CPU:001
      <idle>-0   [001]  5.000003: sched_switch:         swapper/1:0 [120] R ==> kworker/1:2:7 [100]
 kworker/1:2-7   [001]  5.000004: sched_wakeup_new:     a [2]:9 [120]<CANT FIND FIELD success> CPU:001
 kworker/1:2-7   [001]  5.000007: sched_switch:         kworker/1:2:7 [100] W ==> a [2]:9 [-1]
       a [2]-9   [001]  5.000008: print:                tracing_mark_write: B|9|draw
       a [2]-9   [001]  5.000010: print:                tracing_mark_write: E|9
       a [2]-9   [001]  5.000012: sched_switch:         a [2]:9 [-1] S ==> swapper/1:0 [120]
CPU:0 [12 EVENTS DROPPED]
CPU:0 [EVENTS DROPPED]
      <idle>-0   [001]  5.000020: sched_switch:         swapper/1:0 [120] R ==> a [2]:9""")
    assert db.rows("SELECT tid, dur, end_state, priority FROM sched_slice WHERE tid > 0 ORDER BY ts") == [
        (7, 4 * US, "I", 100),
        (9, 5 * US, "S", -1),
    ]
    assert db.rows("SELECT tid, name FROM thread WHERE tid > 0 ORDER BY 1") == [(7, "kworker/1:2"), (9, "a [2]")]
    assert db.value("SELECT count(*) FROM wakeup") == 2
    assert db.rows("SELECT name, dur FROM slice") == [("draw", 2 * US)]
    assert quality(db, "lost_events") == {"ftrace cpu 0": 13}
    assert quality(db, "skipped_records") | quality(db, "skipped_events") == {"unreadable sched_switch": 1}


def test_a_name_that_the_kernel_forgot_is_no_name(ingest, db):
    """The list of names in a raw trace is the kernel's saved_cmdlines, which then says `<...>`."""
    forgotten = Task(A.tid, A.pid, "<...>")
    events = [begin(US, forgotten, "x")]
    for data in (text.encode(events), raw.Dump().encode(events), text.encode([switch(US, IDLE, forgotten)])):
        assert db.column("SELECT name FROM thread WHERE tid = 100 AND trace_id = %s", ingest(data)) == [None]


def test_the_other_entries_of_a_linux_page(ingest, db):
    dump = raw.Dump()
    events = [begin(0, A, name) for name in ("first", "after a discarded one", "stamped", "after a loss")]
    first, second, third, fourth = (dump.body(item) for item in events)
    entries = [
        raw.linux_entry(5, first),
        raw.entry_header(raw.PADDING, 1) + struct.pack("<I8x", 12),
        raw.linux_entry(10, second),
        raw.entry_header(raw.TIME_STAMP, 3) + struct.pack("<I", 2),
        raw.linux_entry(0, third),
        raw.entry_header(raw.PADDING, 0) + b"left over",
    ]
    pages = dump.page(1000, b"".join(entries))
    pages += dump.page(SECOND, raw.linux_entry(0, fourth), flags=3 << 30, trailer=struct.pack("<Q", 42))
    ingest(dump.file({2: pages}, events))
    assert db.column("SELECT ts FROM slice ORDER BY ts") == [1005, 1016, 2 * 2**27 + 3, SECOND]
    assert quality(db, "lost_events") == {"ftrace cpu 2": 42}


@pytest.mark.parametrize("hongmeng", [False, True])
def test_a_cut_raw_trace_is_refused_or_unfinished(offline, tmp_path, hongmeng):
    data = raw.Dump(hongmeng).encode(SHORT)
    names = data.index(b"100 a b-1") - 8
    outcomes = {}
    for size in (2, 12, 15, 500, names - 100, names, names + 10):
        (tmp_path / "cut").write_bytes(data[:size])
        result = offline.json("inspect", tmp_path / "cut", check=False)
        outcomes[size] = result["error"]["code"] if "error" in result else result["unfinished"]
    assert outcomes.pop(names) is True
    assert set(outcomes.values()) == {"truncated"}
