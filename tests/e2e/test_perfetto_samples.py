"""Real Perfetto traces, against what Google's protobuf bindings count in them. Each is loaded once."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import pytest

from support.database import Database, temporary_database
from support.program import Ingest, Program

NAMES = [
    "api32-startup-warm.perfetto-trace",
    "chrome-page-loads.pftrace",
    "ms-android-memory.pftrace",
    "ms-cpu-sampling.pftrace",
    "nowinandroid.perfetto-trace",
]


@dataclass
class Sample:
    db: Database
    id: int
    expected: Any

    def quality(self, kind):
        sql = "SELECT subject, count FROM quality WHERE trace_id = %s AND kind = %s"
        return dict(self.db.rows(sql, self.id, kind))


@pytest.fixture(scope="module")
def load(postgres, template, samples, tmp_path_factory):
    """Gives the Sample of a name."""
    with temporary_database(postgres.database_url, template) as db:
        ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), tmp_path_factory.mktemp("traces"))

        @cache
        def load(name):
            path = samples / "perfetto" / name
            return Sample(db, ingest(path), json.loads(path.with_name(f"{name}.expected.json").read_text()))

        yield load


@pytest.fixture(params=NAMES)
def sample(request, load):
    return load(request.param)


def test_whole_recordings_are_finished_and_say_how_they_were_made(sample):
    assert sample.db.one("SELECT unfinished, clock FROM trace WHERE trace_id = %s", sample.id) == (False, "boottime")
    assert sample.quality("lost_events").keys() <= {"perf"}
    sql = "SELECT comparable FROM recording_config WHERE trace_id = %s AND source = 'perfetto'"
    assert "buffers.size_kb=" in sample.db.value(sql, sample.id)


def test_packets_that_nothing_reads_are_counted_by_name(sample):
    skipped = sample.quality("skipped_records")
    assert sample.db.value("SELECT format FROM trace WHERE trace_id = %s", sample.id) == "perfetto"
    assert "ftrace_events" not in skipped
    for kind in skipped.keys() & sample.expected["packets"].keys():
        assert skipped[kind] == sample.expected["packets"][kind]


def test_memory_polls_and_cpu_samples(sample):
    polls = "SELECT count(vm_rss_kb), coalesce(sum(vm_rss_kb), 0) FROM process_memory WHERE trace_id = %s"
    expected = sample.expected["process_stats"]
    assert sample.db.one(polls, sample.id) == (expected["vm_rss_readings"], expected["vm_rss_kb_sum"])
    samples = "SELECT count(*), count(callchain_id) FROM perf_sample WHERE trace_id = %s"
    expected = (sample.expected["packets"].get("perf_sample", 0), sample.expected["perf_samples_with_a_stack"])
    assert sample.db.one(samples, sample.id) == expected


def test_chromes_track_events(load):
    chrome = load("chrome-page-loads.pftrace")
    assert chrome.db.value("SELECT events FROM trace WHERE trace_id = %s", chrome.id) == sum(
        chrome.expected["by_event"].values()
    )
    # As a script on Google's bindings pairs them.
    sql = """SELECT category, count(*), count(tid), count(dur), sum(dur) FROM slice
             WHERE trace_id = %s GROUP BY 1 ORDER BY 1"""
    assert chrome.db.rows(sql, chrome.id) == [
        ("async", 3237, 0, 3205, 176_342_506_432),
        ("instant", 1492, 1492, 1492, 0),
        ("marker", 20420, 20420, 20411, 23_678_040_739),
    ]
    assert chrome.quality("unmatched_slices")["async end without begin"] == 33
    assert chrome.quality("skipped_events") == {
        f"track event of phase {phase}": count for phase, count in {"C": 4, "D": 3, "N": 14, "O": 73, "T": 43}.items()
    }


def test_the_scheduler_and_markers(sample):
    def one(sql):
        return sample.db.one(f"{sql} AND trace_id = %s", sample.id)

    by_event, markers = sample.expected["by_event"], sample.expected["markers"]
    assert one("SELECT count(*), coalesce(sum(dur) FILTER (WHERE tid <> 0), 0) FROM sched_slice WHERE true") == (
        by_event.get("sched_switch", 0),
        sample.expected["sched_switch"]["non_idle_run_total_ns"],
    )
    wakeups = sum(count for name, count in by_event.items() if name.startswith("sched_wak"))
    assert one("SELECT count(*) FROM wakeup WHERE true") == (wakeups,)
    if "print" in by_event:
        closed = one("SELECT count(dur), sum(dur) FROM slice WHERE category = 'marker'")
        assert closed == (markers["closed_slices"], markers["closed_slice_total_ns"])


def test_kernel_events_become_rows_or_are_counted_by_name(load):
    sample = load("api32-startup-warm.perfetto-trace")
    by_event, skipped = sample.expected["by_event"], sample.quality("skipped_events")
    rows = dict(sample.db.rows("SELECT kind, count(*) FROM counter WHERE trace_id = %s GROUP BY 1", sample.id))
    assert rows["cpu"] == by_event["cpu_idle"] + by_event["cpu_frequency"]
    assert rows["clock_rate"] == by_event["clock_set_rate"]
    assert rows["clock_state"] == by_event["clk_enable"] + by_event["clk_disable"]
    assert rows["memory"] + skipped["rss_stat of no known process"] == by_event["rss_stat"]
    for name in ("zero", "dpu_tracing_mark_write", "binder_transaction_alloc_buf", "gpu_frequency"):
        assert skipped[name] == by_event[name]
    generic = sum(count for name, count in skipped.items() if name.startswith(("mali_", "sysgraph", "gpu_power")))
    assert generic == by_event["generic"]


@pytest.mark.parametrize("name", ["api32-startup-warm.perfetto-trace", "nowinandroid.perfetto-trace"])
def test_every_actual_frame_is_stored(load, name):
    sample = load(name)
    sql = "SELECT count(*) FILTER (WHERE kind = 'render'), sum(layers) FROM frame WHERE trace_id = %s"
    counts = sample.expected["frame_timeline"]
    assert sample.db.one(sql, sample.id) == (counts["actual_display_frame_start"], counts["actual_surface_frame_start"])


def test_an_applications_jank_leaves_out_buffer_stuffing(load):
    """Google's bindings show 739 frames: 16 missed the app's deadline, and 45 others were only stuffed."""
    sample = load("nowinandroid.perfetto-trace")
    sql = "SELECT value FROM metric WHERE trace_id = %s AND name ~ '^jank_rate/.*nowinandroid.demo$'"
    assert sample.db.value(sql, sample.id) == pytest.approx(16 / 739)


def test_frames_from_before_the_recording_are_in_no_metric(load):
    """Two of them ended 30 s before its first kernel event, and were reported with the next frame."""
    sample = load("ms-cpu-sampling.pftrace")
    assert sample.quality("skipped_events")["frame from before the recording"] == 2
    sql = "SELECT sum(value) FROM metric WHERE trace_id = %s AND name LIKE 'frame_count/%%'"
    rows = sample.db.value("SELECT count(*) FROM frame WHERE trace_id = %s", sample.id)
    assert sample.db.value(sql, sample.id) == rows - 2


def test_a_real_warm_start(load):
    """The times are those of its markers, as Google's bindings read them."""
    sample = load("api32-startup-warm.perfetto-trace")
    package = "androidx.benchmark.integration.macrobenchmark.target"
    sql = "SELECT bundle, pid, start_type, phase, ts FROM app_startup WHERE trace_id = %s ORDER BY step"
    assert sample.db.rows(sql, sample.id) == [
        (package, 7663, "warm", "start_request", 157479786566030),
        (package, 7663, "warm", "ability_launch", 157479806436473),
        (package, 7663, "warm", "foreground", 157479816912018),
        (package, 7663, "warm", "first_frame", 157479929636953),
    ]
    sql = "SELECT value FROM metric WHERE trace_id = %s AND name = %s"
    assert sample.db.value(sql, sample.id, f"startup/{package}") == 157479943081777 - 157479786566030
