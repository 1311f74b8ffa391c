"""Frames without a clock snapshot, across sleeps and in containers. Synthetic; values worked out by hand."""

import pytest

from support.expected import quality
from test_frames import APP, CLOCKS, LINKS, MS, RENDER, START, app_frame, in_order, monotonic, render_frame, send, vsync
from test_frames import htrace as recorded
from tracegen import container, raw, text
from tracegen.ftrace import Task, marker

FORMS = {
    "text": text.encode,
    "raw": lambda events: raw.Dump().encode(events),
    "protobuf": lambda events: recorded(events, container.NO_CLOCKS),
}
UNJUDGED = "vsyncs do not give the deadline"


@pytest.fixture(params=FORMS, name="load")
def load_in_each_form(request, ingest):
    return lambda events: ingest(FORMS[request.param](in_order(events)))


def drawn(number, delay=0, dur=5, slept=0):
    first = 16 * number + slept + delay
    return vsync(APP, first, first + dur, number) + send(APP, first + 1, number)


def steady(numbers, slept=0):
    return [event for number in numbers for event in drawn(number, slept=slept)]


def jank(db):
    return db.column("SELECT jank FROM frame ORDER BY ts")


def jank_rates(db):
    return db.column("SELECT value FROM metric WHERE name LIKE 'jank_rate/%%'")


def test_one_frame_over_its_budget_is_late_whatever_the_offset(load, db):
    sync = marker(START, APP, "trace_event_clock_sync: parent_ts=1.000000\n")
    load([sync, *render_frame(17, 67, 1)])
    assert db.rows("SELECT dur, expected_dur, jank, deadline_estimated FROM frame") == [(50 * MS, 16 * MS, True, True)]
    assert jank_rates(db) == [1]


def test_too_few_vsyncs_prove_no_frame_on_time(load, db):
    load(drawn(1) + drawn(2, dur=30) + drawn(5))
    assert jank(db) == [None, True, None]
    assert quality(db, "doubtful_frames") == {UNJUDGED: 2}
    assert jank_rates(db) == []


@pytest.mark.parametrize("place", [0, 3, 6])
def test_a_short_frame_that_began_late_is_late_wherever_it_comes(load, db, place):
    load([event for i in range(7) for event in drawn(2 * i + 1, delay=14 * (i == place))])
    assert jank(db) == [i == place for i in range(7)]
    assert jank_rates(db) == [pytest.approx(1 / 7)]


SLEEPS = [
    *steady(range(1, 6)),
    *drawn(20, delay=14, slept=60_000),
    *steady(range(22, 27), slept=60_000),
    *steady([40, 41], slept=90_000),
]


def test_each_stretch_between_sleeps_has_its_own_offset(load, db):
    load(SLEEPS)
    assert jank(db) == [False] * 5 + [True] + [False] * 5 + [None] * 2
    assert quality(db, "doubtful_frames") == {UNJUDGED: 2}


def test_a_snapshot_holds_only_until_the_device_sleeps(ingest, db):
    ingest(recorded(SLEEPS, CLOCKS))
    assert jank(db) == [False] * 5 + [True] + [False] * 5 + [None] * 2
    assert db.column("SELECT deadline_estimated FROM frame ORDER BY ts") == [False] * 5 + [True] * 6 + [None] * 2


def test_a_stall_is_no_sleep(load, db):
    load(steady(range(1, 6)) + drawn(6, delay=2000) + steady(range(140, 145)))
    assert jank(db) == [False] * 5 + [True] + [False] * 5


def test_a_frame_that_slept_is_not_judged(load, db):
    load(steady(range(1, 6)) + drawn(6, dur=60_005) + steady(range(20, 25), slept=60_000))
    assert jank(db) == [False] * 5 + [None] + [False] * 5


def test_frames_drawn_ahead_of_their_vsync_do_not_make_the_others_late(load, db):
    composed = [event for n in range(1, 7) for event in render_frame(16 * n, 16 * n + 6, n)]
    load(composed + drawn(6, delay=-32))
    assert jank(db) == [False] * 7


@pytest.mark.parametrize("put_off", [" cache [100,1]", " cache (100,1)", " [7,1] cache [100,1] [8,1]"])
def test_a_cached_transaction_belongs_to_the_frame_that_takes_it(load, db, put_off):
    load(app_frame(APP, 17, 22, 1) + render_frame(33, 40, 2, put_off) + render_frame(49, 56, 3, "[100,1]"))
    assert [link[:3] for link in db.rows(LINKS)] == [(100, 1, 3)]


def inside(task, first, last, name, pid=5):
    """A slice of a program whose pid in its container is `pid`."""
    return [marker(START + first * MS, task, f"B|{pid}|{name}\n"), marker(START + last * MS, task, f"E|{pid}|\n")]


def receive(task, first, last, number, pid=5):
    times = f"now:{monotonic(16 * number)} expectedEnd:{monotonic(16 * number + 16)}"
    return inside(task, first, last, f"H:ReceiveVsync {times} vsyncId:{number}", pid)


def guest_frame(pid, first, number):
    task = Task(pid, pid, "guest")
    sent = inside(task, first + 1, first + 2, f"H:MarshRSTransactionData cmdCount:1 transactionFlag:[5,{number}]")
    return receive(task, first, first + 4, number) + sent


def guest_render(pid, first, number, taken):
    task = Task(pid, pid, "render_service")
    return [
        *receive(task, first, first + 5, number, 3),
        *inside(task, first + 1, first + 4, "H:RSMainThread::DoComposition", 3),
        *inside(task, first + 2, first + 3, f"H:RSMainThread::ProcessCommandUni {taken}", 3),
    ]


def links(db):
    return db.rows(
        """SELECT app.tid, render.tid, render.vsync_id FROM frame app
           LEFT JOIN frame render ON render.frame_id = app.render_frame_id WHERE app.kind = 'app' ORDER BY app.ts"""
    )


@pytest.mark.parametrize("listed", [5, 6500])
def test_a_contained_app_links_by_either_pid(load, db, listed):
    load(guest_frame(6500, 17, 1) + render_frame(33, 40, 2, f"[{listed},1]"))
    assert links(db) == [(6500, RENDER.tid, 2)]


def test_two_containers_under_the_kernels_pids(load, db):
    apps = guest_frame(6500, 17, 1) + guest_frame(7500, 18, 1)
    load(apps + render_frame(33, 40, 2, "[7500,1]") + render_frame(49, 56, 3, "[6500,1]"))
    assert links(db) == [(6500, 200, 3), (7500, 200, 2)]


def test_two_containers_with_their_own_render_services(load, db):
    alone = guest_frame(6500, 17, 1) + guest_render(6400, 33, 2, "[5,1]")
    both = guest_frame(6500, 49, 3) + guest_frame(7500, 50, 3)
    load(alone + both + guest_render(7400, 65, 4, "[5,3]") + guest_render(6400, 66, 4, "[5,3]"))
    assert links(db) == [(6500, 6400, 2), (6500, 6400, 4), (7500, 7400, 4)]


def test_senders_that_nothing_tells_apart_are_not_linked(load, db):
    load(guest_frame(6500, 17, 1) + guest_frame(7500, 18, 1) + guest_render(6400, 33, 2, "[5,1]"))
    assert links(db) == [(6500, None, None), (7500, None, None)]
    assert quality(db, "doubtful_frames")["several possible senders"] == 1


@pytest.mark.parametrize("inner_tid, drawer", [(5, 6500), (100, 6501)])
def test_a_containers_tid_names_a_thread_of_the_sender(load, db, inner_tid, drawer):
    """Outside the container, thread 100 is a stranger with a frame of the same time."""
    main, ui, sender = (Task(tid, 6500, "guest") for tid in (6500, 6501, 6502))
    flag = f"transactionFlag:[5,1], tid:{inner_tid}, timestamp:{monotonic(16)}"
    load(
        vsync(APP, 17, 19, 1)
        + receive(main, 17, 18, 1)
        + inside(ui, 19, 24, "H:OnVsyncEvent")
        + inside(ui, 20, 21, f"H:UIVsyncTask[timestamp:{monotonic(16)}][vsyncID:1]")
        + inside(sender, 25, 26, f"H:MarshRSTransactionData cmdCount: 1, {flag}")
        + render_frame(33, 40, 2, "[5,1]")
    )
    assert links(db) == [(drawer, 200, 2)]
