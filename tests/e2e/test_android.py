"""Android's frames and start-ups, in synthetic traces that are worked out by hand, in ms."""

import json
import random

import pytest
from pytest import approx

from support.database import temporary_database
from support.program import Ingest, Program
from tracegen import android, ftrace, perfetto, perfetto_ftrace, text
from tracegen.android import APP, BINDER, FLINGER, MS, PACKAGE, RENDER_THREAD, SYSTEM
from tracegen.ftrace import IDLE, Task

OTHER = Task(200, 200, "com.other")
INTENT = "MetricsLogger:launchObserverNotifyIntentStarted"
FINISHED = "MetricsLogger:launchObserverNotifyActivityLaunchFinished"


@pytest.fixture(scope="module")
def load(postgres, template, tmp_path_factory):
    """Loads a trace, and gives a function that selects from its rows of a view."""
    with temporary_database(postgres.database_url, template) as db:
        ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), tmp_path_factory.mktemp("traces"))

        def load(data):
            trace = ingest(data)
            return lambda columns, view, rest="": db.rows(
                f"SELECT {columns} FROM {view} WHERE trace_id = {trace} {rest}"
            )

        yield load


def ms(*times):
    return tuple(None if time is None else time * MS for time in times)


def span(task, first, name, length=1):
    return [ftrace.begin(first * MS, task, name), ftrace.end((first + length) * MS, task)]


def launch(name, first, last, outcome=None, by=BINDER):
    marks = [(first, f"S|{by.pid}|{name}|0"), (last, f"F|{by.pid}|{name}|0")]
    marks += [(last, f"I|{by.pid}|{name}:{outcome}")] if outcome else []
    return [ftrace.marker(ts * MS, by, mark) for ts, mark in marks]


def turn(task, first, last, cpu):
    return [ftrace.switch(first * MS, IDLE, task, cpu=cpu), ftrace.switch(last * MS, task, IDLE, cpu=cpu)]


def in_order(*lists):
    return sorted((event for events in lists for event in events), key=lambda event: event.ts)


def start_ups(select):
    columns = f"bundle, pid, start_type, min(ts) / {MS}, sum(dur)::bigint / {MS}"
    return select(columns, "app_startup", "GROUP BY startup_id, 1, 2, 3 ORDER BY 4")


@pytest.fixture(scope="module")
def frames(load):
    timeline = android.Timeline()
    timeline.display(2, ms(116, 126), ms(116, 125))
    timeline.surface(1, ms(100, 116), ms(101, 110), shown_in=2)
    timeline.surface(1, ms(100, 116), ms(101, 112), shown_in=2, layer="TX - a second layer")
    timeline.surface(1, ms(100, 116), ms(102, 105), shown_in=2, pid=OTHER.pid, layer="TX - com.other/.Main#1")
    timeline.surface(3, ms(200, 216), ms(200, 220), android.APP_DEADLINE | android.BUFFER_STUFFING, shown_in=99)
    timeline.display(5, ms(316, 326), ms(316, 340), android.SF_CPU_DEADLINE)
    timeline.surface(4, ms(300, 316), ms(300, 308), android.SF_CPU_DEADLINE, shown_in=5)
    timeline.surface(6, ms(400, 416), ms(400, 430), android.BUFFER_STUFFING)
    timeline.surface(7, ms(500, 516), ms(500, 590), android.DROPPED_JANK, present=android.DROPPED)
    timeline.surface(8, ms(600, 616), ms(600, 606), android.UNKNOWN_JANK)
    timeline.surface(9, None, ms(848, 850), android.APP_DEADLINE, prediction=android.EXPIRED)
    timeline.surface(10, None, ms(998, 1000), android.APP_DEADLINE, prediction=android.EXPIRED)
    timeline.surface(11, ms(1100, 1116), ms(1100, None))
    timeline.surface(12, ms(1200, 1216), (1200 * MS, 2**63 - 1))
    timeline.display(14, ms(1400, 1410), ms(1400, 1409))
    timeline.display(14, ms(1384, 1394), ms(1384, 1394), android.DROPPED_JANK)
    timeline.surface(15, None, ms(1380, 1383), shown_in=14, pid=OTHER.pid)
    timeline.surface(13, ms(1300, 1316), None)
    events = in_order(
        turn(APP, 100, 107, cpu=1),
        span(APP, 101, "Choreographer#doFrame 77", 5),
        span(APP, 102, "Choreographer#doFrame - resynced to 1 in 3.0ms"),
        turn(RENDER_THREAD, 104, 106, cpu=2),
        turn(RENDER_THREAD, 109, 112, cpu=2),
        span(RENDER_THREAD, 105, "DrawFrames 1", 6),
        span(APP, 700, "Choreographer#doFrame 9", 140),
        span(FLINGER, 116, "commit 2 vsyncIn 10.18ms"),
    )
    return load(perfetto_ftrace.recording(events) + timeline.packets)


def test_a_frame_is_a_token_of_a_process(frames):
    columns = f"frame_id, kind, pid, tid, vsync_id, ts / {MS}, dur / {MS}, deadline / {MS}, layers, render_frame_id"
    assert frames(columns, "frame", "ORDER BY frame_id") == [
        (1, "app", 100, 100, 1, 101, 11, 116, 2, 3),
        (2, "app", 200, None, 1, 102, 3, 116, 1, 3),
        (3, "render", 30, 30, 2, 116, 9, 126, None, None),
        (4, "app", 100, None, 3, 200, 20, 216, 1, None),
        (5, "app", 100, None, 4, 300, 8, 316, 1, 6),
        (6, "render", 30, None, 5, 316, 24, 326, None, None),
        (7, "app", 100, None, 6, 400, 30, 416, 1, None),
        (8, "app", 100, None, 7, 500, 90, 516, 1, None),
        (9, "app", 100, None, 8, 600, 6, 616, 1, None),
        (10, "app", 100, 100, 9, 700, 150, None, 1, None),  # its marker gives the start
        (11, "app", 100, None, 10, 998, None, None, 1, None),
        (12, "app", 100, None, 11, 1100, None, 1116, 1, None),
        (13, "app", 100, None, 12, 1200, None, 1216, 1, None),
        (14, "app", 200, None, 15, 1380, 3, None, 1, 16),
        (15, "render", 30, None, 14, 1384, 10, 1394, None, None),  # skipped
        (16, "render", 30, None, 14, 1400, 9, 1410, None, None),
    ]
    assert dict(frames("subject, count", "quality", "AND (subject ~ 'frame' OR kind = 'doubtful_frames')")) == {
        "frame begin without end": 2,
        "frame_timeline_event whose time cannot be converted": 1,
        "frame that was only expected": 1,
        "start unknown: the prediction expired": 1,
        "dropped, by nobody's known fault": 2,
        "jank of unknown cause": 1,
    }


def test_jank_is_that_of_the_process_at_fault(frames):
    assert frames("vsync_id, jank, compositor_jank, dropped", "frame", "AND vsync_id BETWEEN 2 AND 8 ORDER BY 1") == [
        (2, False, False, False),
        (3, True, False, False),
        (4, False, True, False),
        (5, True, True, False),
        (6, False, False, False),
        (7, None, None, True),
        (8, None, None, False),
    ]
    assert dict(frames("name, value", "metric", "AND name ~ '^(jank_rate|missed_frame_rate|frame_p50)/'")) == {
        f"jank_rate/{APP.name}": 3 / 8,
        f"missed_frame_rate/{APP.name}": approx(5 / 9),
        f"frame_p50/{APP.name}": 11 * MS,  # of 6, 8, 11, 20, 30 and 150
        "jank_rate/surfaceflinger": approx(1 / 3),
        "missed_frame_rate/surfaceflinger": 0.5,
        "frame_p50/surfaceflinger": 9 * MS,
        "jank_rate/com.other": 0,
        "missed_frame_rate/com.other": 0,
        "frame_p50/com.other": 3 * MS,
    }


def test_a_frames_waits_follow_its_markers_from_thread_to_thread(frames):
    median = frames("name, running, sleeping, not_recorded", "wait_split", "AND subject = 'frame_p50' ORDER BY 1")
    assert [name for name, *_ in median] == [APP.name, "surfaceflinger"]  # com.other has no markers
    # The band is frame 1, and one of 20 ms without markers.
    assert median[0][1:] == ms(4 + 1 + 2, 3, 1 + 20)


def test_a_frame_from_before_the_recording_leaves_the_traces_start_alone(load):
    timeline = android.Timeline()
    timeline.surface(1, None, ms(10, 20))
    timeline.surface(2, None, ms(1000, 1010))
    select = load(perfetto.packet("service_event", {2: 1}, ts=900 * MS) + timeline.packets)
    assert select("ts", "frame", "ORDER BY ts") == [ms(10), ms(1000)]
    assert select("start_ts, end_ts", "trace") == [ms(900, 1010)]
    assert select("value", "metric", "AND name ~ '^frame_count/'") == [(1,)]


COLD_START = in_order(
    span(BINDER, 100, INTENT),
    launch(f"launching: {PACKAGE}", 105, 300),
    span(SYSTEM, 108, "Start proc: com.other"),
    span(SYSTEM, 110, f"Start proc: {PACKAGE}"),
    span(OTHER, 120, "bindApplication"),
    span(APP, 140, "bindApplication"),
    span(APP, 200, "activityStart"),
    span(APP, 240, "activityResume"),
    span(APP, 243, "activityResume"),  # the first activity only led to this one
    span(OTHER, 245, "activityResume"),
    span(APP, 250, "Choreographer#doFrame"),  # draws nothing
    span(APP, 265, "Choreographer#doFrame", 10),
    span(RENDER_THREAD, 270, "DrawFrame", 15),
    span(SYSTEM, 301, FINISHED),
)


def test_api_29_counts_from_the_intent_and_needs_one_launch_that_finished(load):
    failed = span(BINDER, 400, INTENT), launch(f"launching: {PACKAGE}", 405, 450)
    two = span(BINDER, 500, INTENT), launch("launching: a", 505, 510), launch("launching: b", 515, 520)
    select = load(text.encode(in_order(COLD_START, *failed, *two, span(SYSTEM, 521, FINISHED))))
    assert select(f"phase, tid, ts / {MS}, dur / {MS}", "app_startup", "ORDER BY step") == [
        ("start_request", 21, 100, 10),
        ("process_creation", 20, 110, 30),
        ("application_launch", 100, 140, 60),
        ("ability_launch", 100, 200, 40),
        ("foreground", 100, 240, 25),
        ("first_frame", 100, 265, 35),
    ]
    assert start_ups(select) == [(PACKAGE, 100, "cold", 100, 200)]
    assert select("count", "quality", "AND subject ~ '^launch'") == [(3,)]


def test_api_33_takes_the_package_and_type_from_the_outcome(load):
    events = in_order(
        COLD_START,
        launch("launchingActivity#1", 99, 299, f"completed:{PACKAGE}"),
        launch("launchingActivity#2", 400, 450, f"completed-hot:{PACKAGE}"),
        span(SYSTEM, 405, f"Start proc: {PACKAGE}:sync"),
        span(APP, 410, "activityStart"),
        span(APP, 420, "activityResume"),
        launch("launchingActivity#3", 500, 510, f"completed-same-process:{PACKAGE}"),
        launch("launchingActivity#4", 600, 610, "failed"),
        launch("launchingActivity#5", 700, 770, "completed-warm:com.unseen"),
        span(OTHER, 710, "activityResume"),
    )
    select = load(perfetto_ftrace.recording(events))
    assert start_ups(select) == [
        (PACKAGE, 100, "cold", 99, 200),
        (PACKAGE, 100, "hot", 400, 50),
        ("com.unseen", None, "warm", 700, 70),
    ]
    assert select("ts", "app_startup", "AND phase = 'process_creation'") == [ms(110)]
    assert dict(select(f"name, value / {MS}", "metric", "AND name ~ '^startup/[^/]*(/(cold|warm|hot))?$'")) == {
        f"startup/{PACKAGE}": 125,
        f"startup/{PACKAGE}/cold": 200,
        f"startup/{PACKAGE}/hot": 50,
        "startup/com.unseen": 70,
        "startup/com.unseen/warm": 70,
    }


def test_api_28_has_hot_starts_without_a_launch(load):
    events = in_order(
        launch("launching: com.other", 100, 200),
        span(OTHER, 110, "activityStart"),
        span(OTHER, 120, "activityResume"),
        launch("launching: rockets", 250, 260, by=OTHER),
        span(OTHER, 300, "activityResume"),
        span(OTHER, 310, "Choreographer#doFrame", 5),
        span(Task(201, 200, "RenderThread"), 312, "DrawFrame", 18),
        span(APP, 400, "activityResume"),  # on a release that would have reported a launch
        span(APP, 410, "Choreographer#doFrame 5", 5),
        span(RENDER_THREAD, 412, "DrawFrames 5", 5),
    )
    assert start_ups(load(text.encode(events))) == [
        ("com.other", 200, "warm", 100, 100),
        ("com.other", 200, "hot", 300, 30),
    ]


@pytest.mark.long
def test_planted_regressions_go_through_kafka_and_turn_the_gate_red(pipeline, tmp_path):
    builds = {"base": {}, "same": {}, "start": {"start_ms": 100}, "jank": {"stall_ms": 12}, "sf": {"compose_ms": 20}}
    builds["drops"] = {"drops": True}
    rng = random.Random(1)
    pipeline.worker()
    for build, planted in builds.items():
        for _ in range(5):
            trace = android.record_run(rng, **planted)
            pipeline.upload(trace, "--build", build, "--scenario", "cold", "--model", "phone")

    def gate(candidate, status, *metrics):
        flags = ["--baseline", "base", "--candidate", candidate, "--wait", "--runs", 5, "--format", "json"]
        if metrics:
            (tmp_path / "policy.json").write_text(json.dumps({"metrics": metrics, "others": "ignore"}))
            flags += ["--policy", tmp_path / "policy.json"]
        done = pipeline.run("gate", *flags, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    gate("same", 0)
    gate("drops", 1)
    gate("drops", 0, f"jank_rate/{PACKAGE}")
    for candidate, metric, waited_ms in (("start", f"startup/{PACKAGE}", 80), ("jank", f"jank_rate/{PACKAGE}", 3)):
        gate(candidate, 1)
        (explanation,) = gate(candidate, 1, metric)["explanations"]
        (wait,) = explanation["waits"]["waited_for"]
        assert (explanation["lead"]["kind"], explanation["lead"]["name"]) == ("wait", "sleeping")
        assert (wait["process"], wait["thread"], wait["slice"]) == (PACKAGE, "loader", "readMailbox")
        assert wait["change"] / MS == approx(waited_ms, rel=0.02)
    gate("sf", 0, f"jank_rate/{PACKAGE}")
    gate("sf", 1, "jank_rate/surfaceflinger")
