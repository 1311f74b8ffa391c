"""fps_mean, from synthetic readings in the order and at the times that each release writes them."""

import pytest

from support.expected import quality
from test_metrics import metrics
from test_system import MS, SECOND, WALL, at, config, poll
from tracegen import container


def recording(readings, **settings):
    """Each reading is (ms, fps), and a record of its own."""
    head = [config("hidump", report_fps=True, **settings)] if settings else []
    events = [(WALL + ms * MS, fps) for ms, fps in readings]
    polls = [poll("hidump", ts + SECOND, fps_event=[{"id": 2, "time": at(ts), "fps": fps}]) for ts, fps in events]
    return container.htrace(*head, *polls)


def busy(second, *rates):
    return [(second * 1000 + i * (1000 // len(rates)), fps) for i, fps in enumerate(rates)]


@pytest.mark.parametrize("readings", [[(0, 0), (29_000, 0)], []], ids=["idle at both ends", "never idle"])
def test_without_sections_the_dropped_seconds_give_no_mean(ingest, db, readings):
    ingest(recording(readings, sections=0))
    assert metrics(db, "fps") == {}
    assert list(quality(db, "bad_values")) == ["fps_mean: without sections (1 to 10), hidump reports only idle seconds"]
    assert db.rows("SELECT fps FROM fps") == [(0,)] * len(readings)


TEN = [(0, 0), *busy(1, *[60] * 10), (2000, 0), *busy(3, *[120] * 5, *[0] * 5)]


@pytest.mark.parametrize(
    ("readings", "settings", "mean"),
    [
        pytest.param(TEN, {"sections": 10}, 30, id="ten sections"),
        pytest.param(TEN, {}, 30, id="no configuration"),
        pytest.param([*busy(0, 30, 60, 90), (1000, 0), *busy(5, 60, 60, 60)], {"sections": 3}, 40, id="a gap"),
        pytest.param([(0, 60), (1000, 0), (2000, 30)], {"sections": 1}, 30, id="one section"),
        pytest.param([(0, 50), *busy(0, *[60] * 10), (1000, 0)], {"sections": 10}, 25, id="4.1 adds the whole second"),
        pytest.param([(0, 60), (1000, 0), (2000, 60)], {"sections": 5}, 40, id="4.1 ignores all but ten"),
        pytest.param([(0, 0), (1000, 60), (2000, 60)], {"sections": 0}, 40, id="before 5.0 nothing is dropped"),
        pytest.param([(0, 0), (1000, 0)], {"sections": 10}, 0, id="truly idle"),
    ],
)
def test_each_second_counts_once(ingest, db, readings, settings, mean):
    ingest(recording(readings, **settings))
    assert metrics(db, "fps") == {"fps_mean": pytest.approx(mean)}
    assert quality(db, "bad_values") == {}
    assert len(db.rows("SELECT fps FROM fps")) == len(readings)
