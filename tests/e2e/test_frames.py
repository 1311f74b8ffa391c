"""Frames, from synthetic markers. Times are in ms after START, and the expected values are worked out by hand."""

import pytest

from support.expected import quality, stored_rows
from tracegen import container, ftrace, raw, text
from tracegen.ftrace import Task, begin, end, marker

MS = 1_000_000
START, ASLEEP = 5000 * container.SECOND, 700 * container.SECOND
CLOCKS = container.Clocks.at(START, 1_700_000_000 * container.SECOND, suspended=ASLEEP)
APP, UI, SENDER = Task(100, 100, "app"), Task(101, 100, "ui"), Task(102, 100, "sender")
OTHER, RENDER, FENCE = Task(150, 150, "other"), Task(200, 200, "render_service"), Task(201, 200, "fence")

FRAMES = f"""SELECT kind, tid, (ts - {START}) / {MS}, dur / {MS}, vsync_id, (expected_ts - {START}) / {MS},
             (deadline - {START}) / {MS}, jank, gpu_dur / {MS} FROM frame ORDER BY ts"""
LINKS = """SELECT app.tid, app.vsync_id, render.vsync_id, render.out_of_step
           FROM frame app LEFT JOIN frame render ON render.frame_id = app.render_frame_id
           WHERE app.kind = 'app' ORDER BY app.ts"""


def span(task, first, last, name):
    """`last` is None for a slice that never ends."""
    return [begin(START + first * MS, task, name), *([] if last is None else [end(START + last * MS, task)])]


def monotonic(ms):
    return START - ASLEEP + ms * MS


def vsync(task, first, last, number, now=None):
    """Vsync `number` comes at 16 ms times its number, and allows 16 ms."""
    now = 16 * number if now is None else now
    times = f"now:{monotonic(now)} expectedEnd:{monotonic(now + 16)}"
    return span(task, first, last, f"H:ReceiveVsync dataCount:24bytes {times} vsyncId:{number}")


def send(task, at, sequence, rest=" isUni:1"):
    return span(task, at, at + 1, f"H:MarshRSTransactionData cmdCount:3 transactionFlag:[{task.pid},{sequence}]{rest}")


def app_frame(task, first, last, number):
    """ReceiveVsync ends 1 ms after the frame does."""
    callback = span(task, first + 1, last, "H:OnVsyncEvent now:1")
    return vsync(task, first, last + 1, number) + callback + send(task, first + 2, number)


def render_frame(first, last, number, taken="", now=None):
    return [
        *vsync(RENDER, first, last, number, now),
        *span(RENDER, first + 1, last - 1, f"H:RSMainThread::DoComposition: {number}"),
        *span(RENDER, first + 2, first + 3, f"H:RSMainThread::ProcessCommandUni {taken}"),
    ]


def gpu(first, last, cookie):
    queued = marker(START + first * MS, RENDER, f"S|200|H:M: Frame queued {cookie}\n")
    return [queued] + (
        [] if last is None else [marker(START + last * MS, FENCE, f"F|200|H:M: Frame queued {cookie}\n")]
    )


def in_order(events):
    return sorted(events, key=lambda event: event.ts)


def htrace(events, clocks=CLOCKS):
    return container.htrace(ftrace.record(in_order(events)), clocks=clocks)


SCROLL = [
    *app_frame(APP, 17, 32, 1),  # ends exactly when it is due
    *app_frame(OTHER, 18, 24, 1),
    *render_frame(33, 41, 2, "[100,1] [150,1] [999,1]"),
    *gpu(38, 40, 1),  # done before the CPU is
    *app_frame(APP, 34, 51, 2),  # 3 ms late, so it misses the render service's vsync 3
    *vsync(RENDER, 49, 50, 3),  # composes nothing
    *vsync(APP, 53, 56, 3),  # draws nothing
    *span(APP, 54, 55, "H:OnVsyncEvent"),
    *render_frame(65, 72, 4, "[100,2]"),
    *gpu(70, 88, 2),  # late through the GPU alone, and still there during the next frame
    *render_frame(81, 87, 5),
    *gpu(85, 90, 3),
    *app_frame(APP, 97, 102, 6),  # never consumed
]


def test_a_scroll_by_hand(ingest, db):
    ingest(htrace(SCROLL))
    assert db.rows(FRAMES) == [
        ("app", 100, 17, 15, 1, 16, 32, False, None),
        ("app", 150, 18, 6, 1, 16, 32, False, None),
        ("render", 200, 33, 8, 2, 32, 48, False, 2),
        ("app", 100, 34, 17, 2, 32, 48, True, None),
        ("render", 200, 65, 23, 4, 64, 80, True, 18),
        ("render", 200, 81, 9, 5, 80, 96, False, 5),
        ("app", 100, 97, 5, 6, 96, 112, False, None),
    ]
    assert db.rows(LINKS) == [(100, 1, 2, False), (150, 1, 2, False), (100, 2, 4, True), (100, 6, None, None)]
    assert db.rows("SELECT DISTINCT pid, expected_dur FROM frame ORDER BY 1") == [(p, 16 * MS) for p in (100, 150, 200)]


def test_without_a_snapshot_deadlines_are_estimated_in_every_form(ingest, db):
    rows = stored_rows(db, ingest(htrace(SCROLL, container.NO_CLOCKS)))
    assert db.column(f"SELECT dur / {MS} FROM frame ORDER BY ts") == [15, 6, 8, 17, 23, 9, 5]
    assert db.column("SELECT jank FROM frame ORDER BY ts") == [False, False, False, True, True, False, False]
    # No vsync is received sooner than 1 ms after its time.
    assert db.rows(f"SELECT DISTINCT expected_ts - {START} - {16 * MS} * vsync_id, deadline_estimated FROM frame") == [
        (MS, True)
    ]
    assert db.rows(LINKS)[2] == (100, 2, 4, True)
    events = in_order(SCROLL)
    for data in (text.encode(events), raw.Dump().encode(events), raw.Dump(hongmeng=True).encode(events)):
        assert stored_rows(db, ingest(data))["frame"] == rows["frame"]


@pytest.mark.parametrize("late_ms, out_of_step", [(0, False), (1, True), (-1, True)])
def test_out_of_step_from_one_millisecond(ingest, db, late_ms, out_of_step):
    ingest(htrace(app_frame(APP, 17, 22, 1) + render_frame(34, 40, 2, "[100,1]", now=32 + late_ms)))
    assert db.rows(LINKS) == [(100, 1, 2, out_of_step)]


def test_frames_off_the_main_thread(ingest, db):
    def task(first, last, number):
        name = f"H:UIVsyncTask[timestamp:{monotonic(16 * number)}][vsyncID:{number}][instanceID:3]"
        return span(UI, first, last, "H:OnVsyncEvent") + span(UI, first + 1, first + 2, name)

    events = [
        *vsync(APP, 17, 18, 1),
        *vsync(APP, 33, 34, 2),
        *task(19, 35, 1),
        *span(UI, 22, 23, "H:OnVsyncEvent"),  # nested: no frame of its own, and not the end
        *send(UI, 30, 7),
        *task(36, 40, 2),
        *send(SENDER, 42, 8, f", tid:{UI.tid}, timestamp:{monotonic(32)}"),  # after its frame has ended
        *task(50, 55, 3),  # the main thread's vsync is missing
        *send(UI, 53, 9),
        *render_frame(49, 56, 3, "[100,7][100,8]"),
    ]
    ingest(htrace(events))
    assert [row for row in db.rows(FRAMES) if row[0] == "app"] == [
        ("app", 101, 19, 16, 1, 16, 32, True, None),
        ("app", 101, 36, 4, 2, 32, 48, False, None),
        ("app", 101, 50, 5, 3, None, None, None, None),
    ]
    assert [link[2] for link in db.rows(LINKS)] == [3, 3, None]


def test_an_unseen_end_gives_no_duration_and_no_verdict(ingest, db):
    cut = vsync(APP, 17, None, 1) + span(APP, 18, None, "H:OnVsyncEvent") + send(APP, 19, 1)
    ingest(htrace(cut + render_frame(33, 40, 2, "[100,1]") + gpu(38, None, 1)))
    assert db.rows(FRAMES) == [
        ("app", 100, 17, None, 1, 16, 32, None, None),
        ("render", 200, 33, None, 2, 32, 48, None, None),
    ]


def test_a_frame_is_not_stretched_over_lost_events(ingest, db):
    before = in_order(vsync(APP, 17, None, 1) + send(APP, 19, 1))
    after = in_order([end(START + 90 * MS, APP), *app_frame(APP, 97, 102, 6)])
    ingest(text.encode(before) + b"CPU:0 [LOST 5 EVENTS]\n" + "".join(map(text.line, after)).encode())
    assert db.rows("SELECT vsync_id, dur FROM frame ORDER BY ts") == [(1, None), (6, 5 * MS)]


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (f"dataCount: 24bytes snow:5 now: {monotonic(16)} expectedEnd: {monotonic(32)} vsyncId: 1, fd:9|M62", (1, 32)),
        ("now:0 expectedEnd:0 vsyncId:0", (None, None)),
        ("now:9 expectedEnd:5 vsyncId:1", (1, None)),
        (f"now:1 expectedEnd:{2**63 - 1} vsyncId:{10**30}", (None, None)),
        ("", (None, None)),
    ],
)
def test_spellings_of_the_vsync_marker(ingest, db, arguments, expected):
    ingest(htrace(span(APP, 17, 22, f"H:ReceiveVsync {arguments}") + send(APP, 18, 1)))
    assert db.rows(f"SELECT vsync_id, (deadline - {START}) / {MS} FROM frame WHERE dur = {5 * MS}") == [expected]


def test_frames_that_name_each_other_are_still_written(ingest, db):
    events = []
    for task, other in [(APP, OTHER), (OTHER, APP)]:
        taken = f"H:RSMainThread::ProcessCommandUni [{task.pid},2] [{other.pid},1] [1,] [,"
        events += vsync(task, 17, 30, 1) + send(task, 18, 1) + send(task, 20, 2) + span(task, 22, 23, taken)
    ingest(htrace(events))
    assert db.rows(LINKS) in ([(a, 1, None, None), (b, 1, None, None)] for a, b in [(100, 150), (150, 100)])


def test_memory_does_not_grow_with_distinct_names(ingest, db):
    """The names alone, none of which repeats, are more than the decoder may hold."""
    count, padding = 4000, "x" * 3000
    lines = [text.HEADER]
    for n in range(1, count + 1):
        events = app_frame(APP, 16 * n + 1, 16 * n + 8, n) + span(OTHER, 16 * n + 1, 16 * n + 2, f"H:{n} {padding}")
        events += render_frame(16 * n + 5, 16 * n + 12, n, f"[100,{n}]" if n % 2 else "")
        events += [marker(START + 16 * n * MS, OTHER, f"{phase}|150|H:{n} {padding * 2} 1\n") for phase in "SF"]
        lines += map(text.line, in_order(events))
    ingest("".join(lines).encode(), "--max-memory", "20M", "--threads", "1")
    assert db.rows("SELECT kind, count(dur), count(render_frame_id) FROM frame GROUP BY 1 ORDER BY 1") == [
        ("app", count, count // 2),
        ("render", count, 0),
    ]
    assert quality(db, "unmatched_slices") == {}
