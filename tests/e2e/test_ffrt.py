"""The ffrt-profiler plugin: a device's file against an independent decoder and the peer, and synthetic events."""

from support.expected import Peer, expected, quality
from tracegen import container, proto

SAMPLE = "htrace/pbreader_ffrt.htrace"
SECOND = container.SECOND


def test_the_sample_gives_its_expected_values(samples, ingest, db):
    ingest(samples / SAMPLE)
    want = expected(samples / SAMPLE)["plugins"]["ffrt-profiler"]
    assert db.one("SELECT count(*), min(ts), max(ts), sum(cookie), sum(octet_length(label)) FROM ffrt_event") == (
        want["by_kind"]["trace"],
        want["min_boottime_ns"],
        want["max_boottime_ns"],
        want["cookie_sum"],
        want["label_bytes_sum"],
    )
    for column, key in [("type", "by_trace_type"), ("tid", "by_tid"), ("cpu", "by_cpu")]:
        assert dict(db.rows(f"SELECT {column}::text, count(*) FROM ffrt_event GROUP BY 1")) == want[key]
    labels = dict(db.rows("SELECT label, count(*) FROM ffrt_event GROUP BY 1"))
    assert {label: labels[label] for label in want["top5_labels"]} == want["top5_labels"]
    assert db.rows("SELECT pid, tid, name FROM thread ORDER BY tid") == [
        (p, t, name) for p, t, _, name in want["names"]
    ]
    assert db.rows("SELECT pid, name FROM process") == [(p, name) for p, _, name, _ in want["names"] if name]
    assert quality(db, "unmatched_slices") == {"ffrt begin without end": 3}
    assert db.rows("SELECT count(dur) FROM ffrt_state GROUP BY state") == [(11,)] * 4


def test_the_sample_like_the_peer(samples, ingest, db):
    ingest(samples / SAMPLE)
    peer = Peer(samples / SAMPLE)
    by_name = 'FROM slice WHERE dur IS NOT NULL GROUP BY 1 ORDER BY {} DESC, name COLLATE "C" LIMIT 10'
    queries = {
        "trace_range": "SELECT start_ts, end_ts FROM trace",
        "callstack_per_kind": """SELECT replace(category, 'ffrt', 'sync'), count(*), count(*) - count(dur), sum(dur),
                                 max(depth) FROM slice GROUP BY 1""",
        "callstack_sync_per_depth": "SELECT depth, count(*), sum(dur) FROM slice GROUP BY 1 ORDER BY 1",
        "callstack_sync_top_by_dur": f"SELECT name, count(*), sum(dur), max(dur) {by_name.format(3)}",
        "callstack_sync_top_by_count": f"SELECT name, count(*), sum(dur) {by_name.format(2)}",
    }
    for name, query in queries.items():
        assert db.rows(query) == peer[name], name


def event(nanoseconds, tid, letter=None, label=None, cookie=None, **fields):
    trace = {"cpu": 2, "trace_type": letter, "label": label, "cookie": cookie} if letter else None
    return {"tv_sec": 10, "tv_nsec": nanoseconds, "pid": 7, "tid": tid, "trace": trace, **fields}


def record(*events):
    return container.record("ffrt-profiler", proto.encode("FfrtProfilerResult", ffrt_event=events))


def test_every_kind_of_event_out_of_order_on_the_monotonic_clock(ingest, db):
    config = container.record("ffrt-profiler_config", proto.encode("FfrtProfilerConfig", clock_id="MONOTONIC"))
    late = record(event(900, 8, "E"), event(700, 8, "F", "job", 5), event(800, 8, "C", "queue", 1))
    early = record(
        event(100, 8, process_name="app", thread_name="worker"),
        event(100, 8, "B", "outer"),
        event(200, 8, "B", b"inner\0junk"),
        event(250, 9, "S", "job", 5),
        event(260, 9, "C", "queue", 3),
        event(300, 8, "E"),
        event(400, 8, "?"),
        event(500, 8, raw={"type": 3, "payload": b"\1"}),
    )
    clocks = container.Clocks.at(100 * SECOND, 1_700_000_000 * SECOND, suspended=90 * SECOND)
    ingest(container.htrace(config, late, early, clocks=clocks))
    assert db.rows("SELECT ts - %s, dur, tid, depth, name, category FROM slice ORDER BY ts", 100 * SECOND) == [
        (100, 800, 8, 0, "H:outer", "ffrt"),
        (200, 100, 8, 1, "H:inner", "ffrt"),
        (250, 450, 7, 0, "H:job", "async"),
    ]
    assert db.rows("SELECT name, pid, value, dur FROM counter ORDER BY ts") == [
        ("H:queue", 7, 3, 540),
        ("H:queue", 7, 1, None),
    ]
    assert db.rows("SELECT t.name, p.name FROM thread t JOIN process p USING (ipid) WHERE tid = 8") == [
        ("worker", "app")
    ]
    assert quality(db, "skipped_events") == {"ffrt raw event": 1, "unreadable ffrt marker": 1}


def test_a_broken_event_is_malformed(ingest):
    for data in (proto.raw_field(1, b"\x42\x05\x08"), b"\x0a\x7f"):
        result = ingest.result(container.htrace(container.record("ffrt-profiler", data)))
        assert result["error"]["code"] == "malformed"
