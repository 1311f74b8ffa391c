"""Systrace pages, banners and stacks around a text trace: the events are read, and the rest is counted by name."""

import json

import pytest

from support.expected import quality, stored_rows

SWITCH = "sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state=S ==> next_comm={} next_pid={} next_prio=120"
LINES = [
    f"  <idle>-0 [000] d..2 100.000000: {SWITCH.format('swapper/0', 0, 'app', 200)}\n",
    "  app-200 [000] ...1 100.001000: tracing_mark_write: B|200|draw\n",
    "  app-200 [000] ...1 100.005000: tracing_mark_write: E\n",
    f"  app-200 [000] d..2 100.006000: {SWITCH.format('app', 200, 'swapper/0', 0)}\n",
]
HEADER = "# tracer: nop\n#\n"
TEXT = HEADER + "".join(LINES)
RUN = HEADER + LINES[0] + LINES[3]  # no marker, so nothing says whose thread it is
SAMPLE = "  demo-7 [001] ...1 5.000000: tracing_mark_write: B|7|sample\n"
LISTING = """PROCESS DUMP
USER PID PPID VSZ RSS WCHAN PC S NAME COMM
u0_a1 200 1 1000 100 0 0 S com.example.shop app
USER PID TID CMD
u0_a1 200 200 app
"""


def page(*sections, viewer=""):
    data = "".join(f'  <script class="trace-data" type="application/text">\n{text}  </script>\n' for text in sections)
    return f"<!DOCTYPE html>\n<script>\n{viewer}</script>\n<!-- BEGIN TRACE -->\n{data}</html>\n"


def old_page(text, end='\\n";'):
    string = text.replace("\n", "\\n\\\n")
    return f'<html><body><script>\n  var linuxPerfData = "\\\n{string}{end}\n  var view;\n</script></body></html>\n'


SAME = {
    "an old page": (old_page(TEXT), {}),
    "an old page with CRLF": (old_page(TEXT).replace("\n", "\r\n"), {}),
    "an old page that ends on an event": (old_page(TEXT[:-1]), {}),
    "the oldest page": (old_page(TEXT, ' dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n";'), {}),
    "markers named 0": (TEXT.replace("tracing_mark_write", "0"), {}),
    "markers named by address": (TEXT.replace("tracing_mark_write", "0xffffffc0001a2b3c"), {}),
    "two sections of events": (page(HEADER + "".join(LINES[2:]), HEADER + "".join(LINES[:2])), {}),
    "no last newline": (page(TEXT[:-1]), {}),
    "other sections": (
        page(json.dumps({"systemTraceEvents": SAMPLE}), "CGROUP DUMP\n/top-app 200\n", TEXT, "H4sIAAAA\n"),
        {"page section: JSON": 1, "page section: CGROUP DUMP": 1, "page section: unknown": 1},
    ),
    "a viewer with samples": (
        page(TEXT, viewer=f"""find('<script class="trace-data">');\nvar demo = `\n{HEADER}{SAMPLE}`;\n"""),
        {"event outside the page's data": 1},
    ),
    "another tool's page": (f"<script>a()</script>\n<script>\n{TEXT}</script>\n", {}),
    "atrace through adb": (f"* daemon started successfully\ncapturing trace... done\nTRACE:\n{TEXT}", {}),
    "hitrace": (
        f"2025/06/04 10:14:52 start capture, please wait 10s ...\n{TEXT}2025/06/04 10:15:02 TraceFinish done.",
        {},
    ),
    "trace-cmd": ("version = 6\nCPU 1 is empty\ncpus=2\n" + "".join(LINES), {}),
    "damage in a page": (page(TEXT + "  app-200 [00\n"), {"unreadable line": 1}),
}


def test_the_same_rows_whatever_is_around_them(ingest, db):
    plain = stored_rows(db, ingest(TEXT.encode()))
    assert db.rows("SELECT name, dur FROM slice") == [("draw", 4_000_000)]
    assert db.value("SELECT value FROM metric WHERE name = 'cpu_time'") == 6_000_000
    plain.pop("quality", None)
    for case, (text, skipped) in SAME.items():
        trace = ingest(text.encode())
        rows = stored_rows(db, trace)
        counts = {row["subject"]: row["count"] for row in rows.pop("quality", []) if row["kind"].startswith("skipped")}
        assert (rows, counts) == (plain, skipped), case


@pytest.mark.parametrize(
    "text",
    [LISTING + RUN, f"{LISTING}TRACE:\n{RUN}", RUN + LISTING, page(RUN, LISTING), page(LISTING + RUN)],
    ids=["above", "above a banner", "below", "in a later section", "in the same section"],
)
def test_a_listing_is_read_wherever_it_stands(ingest, db, text):
    ingest(text.encode())
    assert db.value("SELECT name FROM process WHERE pid = 200") == "com.example.shop"
    assert db.value("SELECT events FROM trace") == 2
    assert quality(db, "skipped_records") == {}


def test_stacks_are_counted_as_events(ingest, db):
    stacks = """  app-200 [000] d..2 100.006001: <stack trace>
 => __schedule
 => schedule
  app-200 [000] d..2 100.006002: <user stack trace>
 =>  <00007f16f2295910>
 => ??
  app-200 [000] 100.006003: kernel_stack:         <stack trace >
=> schedule (ffffffff8160d4d9)
  app-200 [000] d..2 100.006004: <stack tr
"""
    ingest((TEXT + stacks).encode())
    assert quality(db, "skipped_events") == {"kernel_stack": 2, "user_stack": 1}
    assert quality(db, "skipped_records") == {"unreadable line": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (page('{"traceEvents": []}', viewer=SAMPLE), "no data section of the web page"),
        (json.dumps({"log": TEXT}), "inside JSON"),
    ],
    ids=["only the viewer's samples", "JSON"],
)
def test_what_only_quotes_a_trace_is_refused(offline, tmp_path, text, cause):
    (tmp_path / "trace").write_text(text)
    error = offline.json("inspect", tmp_path / "trace", check=False)["error"]
    assert error["code"] == "unknown_format"
    assert cause in error["message"]
