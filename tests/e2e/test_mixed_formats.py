"""What is built on a trace, given the same synthetic scenario in several formats."""

import json
from itertools import islice

from test_waits import APP, HOG, MS, in_ms
from tracegen import container, ftrace, perfetto_ftrace
from tracegen.ftrace import IDLE, begin, end, switch, wakeup
from tracegen.perfetto import packet, snapshot

LAUNCH = {"name": "launch", "from": {"slice": "tap"}, "to": {"slice": "shown"}}


def scenario(serial=0, work=2):
    """Between its markers the application runs for `work` and 1 ms, and sleeps for 10 ms."""
    events = [switch(0, IDLE, APP), switch(0, IDLE, HOG, cpu=1), begin(1, APP, "tap"), end(1, APP)]
    events += [switch(1 + work, APP, IDLE), wakeup(11 + work, APP, by=HOG, cpu=1), switch(11 + work, IDLE, APP)]
    events += [begin(12 + work, APP, "shown"), end(12 + work, APP), switch(13 + work, APP, IDLE)]
    return in_ms([*events, switch(500 + serial, HOG, IDLE, cpu=1)])


def as_perfetto(events):
    return (
        snapshot(boottime=1) + packet("trace_config", {2: {1: {1: "linux.ftrace"}}}) + perfetto_ftrace.recording(events)
    )


def as_htrace(events):
    return container.htrace(ftrace.record(events))


def test_no_defined_wait_is_certain_once_perfettos_buffer_has_wrapped(tracedock, ingest, db, tmp_path):
    (tmp_path / "metrics.json").write_text(json.dumps({"metrics": [LAUNCH]}))
    tracedock("metrics", "add", tmp_path / "metrics.json")
    wrapped = packet("trace_stats", {1: {1: 1000, 2: 10, 3: 1, 13: 100}})
    sql = "SELECT running, sleeping, not_recorded FROM store.metric_definition d, store.defined_split(%s, d)"
    assert db.one(sql, ingest(as_perfetto(scenario()))) == (3 * MS, 10 * MS, 0)
    assert db.one(sql, ingest(as_perfetto(scenario()) + wrapped)) == (3 * MS, 0, 10 * MS)


def test_runs_of_two_recorders_of_the_same_events_are_not_pooled(tracedock, tmp_path):
    """Nothing changed but the share of the slower system."""
    serials = iter(range(100))
    for build, counts in [("a", (5, 1)), ("b", (3, 3))]:
        folder = tmp_path / build
        folder.mkdir()
        for write, count, work in zip((as_htrace, as_perfetto), counts, (20, 40), strict=True):
            for serial in islice(serials, count):
                (folder / str(serial)).write_bytes(write(scenario(serial, work)))
        tracedock("ingest", *folder.iterdir(), "--build", build)
    result = json.loads(tracedock("gate", "--baseline", "a", "--candidate", "b", "--json", check=False).stdout)
    assert (result["baseline"]["runs"], result["candidate"]["runs"]) == (5, 3)
    assert [run["reason"] for run in result["left_out"]] == [
        "it was recorded differently; it has linux.ftrace, perfetto"
    ] * 4
