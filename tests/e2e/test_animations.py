"""Animations, from synthetic markers spelt as the render service writes them. Values are worked out by hand."""

import pytest

from support.expected import quality
from test_frame_cases import load_in_each_form  # noqa: F401
from test_frames import MS, RENDER, START, htrace, span
from tracegen.ftrace import marker

TIME_OF_DAY_MS = 1_700_000_000_000  # at START
ROWS = "SELECT scene, bundle, page, dur, response_dur, frames, fps, fps_reported FROM animation ORDER BY ts"


def name(scene, input_at, tail=""):
    return f"{scene}, com.shop, pages/Index, {TIME_OF_DAY_MS + input_at}{tail}"


def animation(first, last, title):
    ends = [("S", first)] + ([] if last is None else [("F", last)])
    return [marker(START + ms * MS, RENDER, f"{phase}|200|H:{title} 9\n") for phase, ms in ends]


def sync(at):
    return [marker(START + at * MS, RENDER, f"trace_event_clock_sync: realtime_ts={TIME_OF_DAY_MS + at}\n")]


FLING = name("APP_LIST_FLING", 370, ", IMPLICIT_ANIMATOR, uid7")
EVENTS = [
    *animation(100, 300, name("LAUNCHER_APP_LAUNCH_FROM_ICON", 20, ".")),
    *[event for ms in range(55, 340, 20) for event in span(RENDER, ms, ms + 10, "H:Repaint")],
    *animation(400, 600, FLING),
    *span(RENDER, 601, 602, f"H:RSJankStats::RecordAnimationDynamicFrameRate frame rate is 88.61: {FLING}"),
    *animation(700, None, name("APP_LIST_FLING", 650)),
    *animation(710, 720, "APP_LIST_FLING"),  # the application's own marker
]
EXPECTED = [
    ("LAUNCHER_APP_LAUNCH_FROM_ICON", "com.shop", "pages/Index", 200 * MS, 80 * MS, 10, 50, False),
    ("APP_LIST_FLING", "com.shop", "pages/Index", 200 * MS, 30 * MS, 0, 88.61, True),
    ("APP_LIST_FLING", "com.shop", "pages/Index", None, 50 * MS, None, None, None),
]


def metrics(db):
    return dict(db.rows("SELECT name, value FROM metric WHERE name ~ '^animation_'"))


def test_response_and_frame_rate(ingest, db):
    ingest(htrace(EVENTS))
    assert db.rows(ROWS) == EXPECTED
    assert metrics(db) == {
        "animation_response/com.shop/LAUNCHER_APP_LAUNCH_FROM_ICON": 80 * MS,
        "animation_fps/com.shop/LAUNCHER_APP_LAUNCH_FROM_ICON": 50,
        "animation_response/com.shop/APP_LIST_FLING": 40 * MS,
        "animation_fps/com.shop/APP_LIST_FLING": 88.61,
    }


@pytest.mark.parametrize("at", [1, 900])
def test_a_sync_marker_stands_in_for_the_snapshot(load, db, at):
    load(EVENTS + sync(at))
    assert db.rows(ROWS) == EXPECTED


def test_what_was_not_recorded_has_no_value(load, db):
    load(animation(100, 300, FLING))
    assert [row[3:] for row in db.rows(ROWS)] == [(200 * MS, None, None, None, None)]
    assert metrics(db) == {}


def test_an_input_after_the_start_is_no_response(ingest, db):
    ingest(htrace(animation(100, 300, FLING)))
    assert db.column("SELECT response_dur FROM animation") == [None]
    assert quality(db, "bad_values") == {"animation.response_dur": 1}
