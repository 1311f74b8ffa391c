"""FFRT's tasks: synthetic markers with values worked out by hand, and a device's file against its own bytes."""

import re
from collections import Counter

import pytest

from support.expected import quality
from test_frame_cases import load_in_each_form  # noqa: F401
from test_frames import MS, START, in_order, span
from tracegen import text
from tracegen.ftrace import Task, end, marker

MAIN, ONE, TWO = Task(500, 500, "app"), Task(501, 500, "OS_FFRT_2_0"), Task(502, 500, "OS_FFRT_2_1")
STATES = f"SELECT state, tid, (ts - {START}) / {MS}, dur / {MS}, name FROM ffrt_state WHERE pid = 500 ORDER BY ts"


def notice(task, at, letter, phase="F", number=7):
    return [marker(START + at * MS, task, f"{phase}|{task.pid}|H:{letter} {number}\n")]


@pytest.mark.parametrize("run", ["H:FFRTload|7", "H:FFRT::[load]|7"])
def test_a_task_blocks_inside_a_slice_and_moves_to_another_thread(load, db, run):
    load(
        notice(MAIN, 1, "P")
        + notice(MAIN, 2, "R")
        + span(ONE, 5, 12, run)
        + notice(ONE, 6, "Co")
        + span(ONE, 7, None, "H:parse")
        + notice(ONE, 11, "B")
        + notice(Task(600, 600, "other"), 15, "R")  # another process's task 7
        + notice(MAIN, 30, "R")
        + span(TWO, 32, 41, run)
        + [end(START + 38 * MS, TWO)]
        + notice(TWO, 40, "F")
    )
    assert db.rows(STATES) == [
        ("submitted", 500, 1, 1, None),
        ("ready", 500, 2, 3, None),
        ("running", 501, 5, 6, "load"),
        ("blocked", 501, 11, 19, "load"),
        ("ready", 500, 30, 2, "load"),
        ("running", 502, 32, 8, "load"),
        ("done", 502, 40, 0, "load"),
    ]
    assert db.rows(f"SELECT name, tid, dur / {MS}, depth FROM slice ORDER BY ts, depth") == [
        (run, 501, 7, 0),
        ("H:parse", 501, 4, 1),
        (run, 502, 9, 0),
        ("H:parse", 502, 6, 1),
    ]
    assert quality(db, "unmatched_slices") == {"ffrt state without end": 1}


def test_a_serial_queue_runs_further_tasks_in_the_first_ones_run(load, db):
    notices = [(2, "E", 7), (3, "D", 7), (4, "E", 8), (7, "D", 8), (8, "E", 9), (9, "B", 7), (21, "D", 9), (22, "F", 7)]
    runs = span(ONE, 1, 10, "H:FFRTsq|7") + span(ONE, 20, 23, "H:FFRTsq|7")
    load(runs + [event for at, letter, number in notices for event in notice(ONE, at, letter, number=number)])
    running = f"SELECT task_id, dur / {MS} FROM ffrt_state WHERE state = 'running' ORDER BY ts"
    assert db.rows(running) == [(7, 8), (8, 3), (9, None), (7, 2)]


def test_an_async_slice_named_like_a_notice_stays_a_slice(load, db):
    load(notice(MAIN, 1, "R", "S") + notice(ONE, 4, "R"))
    assert db.rows("SELECT name, dur FROM slice") == [("H:R", 3 * MS)]
    assert db.rows(STATES) == []


def test_a_state_is_not_stretched_over_lost_events(ingest, db):
    after = in_order(span(ONE, 50, 60, "H:FFRTload|7") + notice(ONE, 59, "F"))
    ingest(text.encode(notice(MAIN, 2, "R")) + b"CPU:0 [LOST 5 EVENTS]\n" + "".join(map(text.line, after)).encode())
    assert [(row[0], row[3]) for row in db.rows(STATES)] == [("ready", None), ("running", 9), ("done", 0)]


def test_the_sample_accounts_for_every_notice(samples, ingest, db):
    path = samples / "htrace/record_trace_20250320.sys"
    ingest(path)
    written = Counter(re.findall(rb"F\|\d+\|H:(\w+) \d+", path.read_bytes()))
    runs = len(re.findall(rb"B\|\d+\|H:FFRT", path.read_bytes()))
    states = dict(db.rows("SELECT state, count(*) FROM ffrt_state GROUP BY 1"))
    assert written.total() == 1073
    assert [states[name] for name in ("submitted", "ready", "blocked")] == [written[n] for n in (b"P", b"R", b"B")]
    assert states["done"] - written[b"F"] == states["running"] - runs  # the tasks that ran within another's run
    assert sum(states.values()) + quality(db, "skipped_events")["ffrt notice of no change"] == 1073 + runs
    assert "async end without begin" not in quality(db, "unmatched_slices")
