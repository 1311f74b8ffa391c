"""Real perf.data files give, through SQL, the values that other readers found in them."""

import json

import pytest

from support.expected import quality
from support.samples import PERF

READ_BY_PEER = ["hiperf-fp", "hiperf-dwarf", "hiperf-arm32-flat", "hiperf-arm32-systemwide"]
PEER_TABLES = {"perf_sample", "perf_callchain", "perf_files", "perf_thread", "perf_report"}
PEER_QUERIES = {"perf_per_event", "perf_top_threads", "perf_events"}
EMPTY_CHAINS = {"linux-zstd-span.data": 2191}  # lines of "chain: nr:0" in perf report -D

COMPRESSION = ["version", "type", "level", "ratio", "mmap_len"]
COUNTED = {"build_id_count": "perf_build_id", "numa_nodes": "perf_numa_node", "pmu_count": "perf_pmu"}
LEAVES = "FROM perf_sample JOIN perf_callchain USING (trace_id, callchain_id) WHERE is_leaf"


def check_header(db, expected):
    [header] = db.dicts("SELECT * FROM perf_header")
    header |= {key: db.value(f"SELECT nullif(count(*), 0) FROM {view}") for key, view in COUNTED.items()}
    header["groups"] = db.dicts("SELECT name, leader, members FROM perf_group") or None
    compression = {key: header[f"compression_{key}"] for key in COMPRESSION}
    header["compression"] = compression if compression["type"] else None
    assert {key: header[key] for key in expected["header"]} == expected["header"]
    assert (header["dialect"], header["byte_order"]) == (expected["dialect"], expected["byte_order"])
    assert db.value("SELECT clock_id FROM perf_event WHERE event_type_id = 0") == expected["clock_id"]
    assert db.one("SELECT sha256, unfinished FROM trace") == (expected["sha256"], False)


def check_samples(db, expected):
    assert db.one("SELECT count(*), count(DISTINCT pid), count(DISTINCT tid), min(ts), max(ts) FROM perf_sample") == (
        tuple(expected[key] for key in ("samples", "distinct_pids", "distinct_tids", "first_time_ns", "last_time_ns"))
    )
    assert db.value("SELECT count(*) FROM perf_branch") == expected["branch_entries"]
    assert sum(quality(db, "lost_events").values()) == max(expected["lost_records"], expected["lost_samples"])
    assert sum(quality(db, "skipped_bytes").values()) == expected["trailing_bytes"]


def check_events(db, expected):
    events = [{"counter_total": None} | event for event in expected["events"]]
    assert events == db.dicts(
        """SELECT event_type_id AS index, stored_name AS name, type, config, coalesce(samples, 0) AS samples,
                  coalesce(period_sum, 0) AS period_sum, counter_total
           FROM perf_event
           LEFT JOIN (SELECT event_type_id, count(*) AS samples, sum(event_count) AS period_sum
                      FROM perf_sample GROUP BY 1) s USING (event_type_id)
           LEFT JOIN (SELECT event_type_id, sum(increase) AS counter_total
                      FROM perf_counter GROUP BY 1) c USING (event_type_id)
           ORDER BY 1"""
    )

    # Linux perf weighs a sample that reads its own counter by the increase, and the others by the period.
    first, second = ("counter_total", "period_sum")[:: 1 if expected["dialect"] == "linux" else -1]
    totals = sorted(filter(None, (event[first] or event[second] for event in events)))
    for view, column in [("profile_process", "period"), ("profile_function", "self_period")]:
        assert db.column(f"SELECT sum({column}) FROM {view} GROUP BY event ORDER BY 1") == totals


def check_frames(db, expected):
    """A sample without a chain has one frame, its own address. The expected count leaves those out."""
    frames = db.value("SELECT count(*) FROM perf_sample JOIN perf_callchain USING (trace_id, callchain_id)")
    in_chains = expected["callchain_frames"] - expected["callchain_null_frames"]
    assert frames == (in_chains + EMPTY_CHAINS.get(expected["file"], 0) or expected["samples"])
    unresolved = db.value("SELECT count(*) FROM perf_callchain WHERE symbol_id = -1")
    assert sum(quality(db, "unresolved_frames").values()) == unresolved


def check_functions(db, expected):
    embedded = db.one("SELECT count(DISTINCT file_id), count(symbol) FROM perf_files")
    assert embedded == (expected["embedded_symbol_files"] or 0, expected["embedded_symbols"] or 0)
    assert (expected["top_leaf_functions"] or []) == db.dicts(
        f"""SELECT event_type_id AS event, path AS file, name AS symbol, sum(event_count) AS period_sum,
                   count(*) AS samples {LEAVES} AND symbol_id >= 0
            GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, path COLLATE "C", name COLLATE "C" LIMIT 5"""
    )
    unresolved = expected["samples"] if expected["dialect"] == "linux" else expected["unresolved_leaf_samples"]
    assert db.value(f"SELECT count(*) {LEAVES} AND symbol_id = -1") == unresolved
    if expected["dialect"] == "hiperf":  # it embeds only the symbols that it hit, so we must hit each of them too
        assert expected["embedded_symbols"] == db.value(
            """SELECT count(DISTINCT f.id) FROM perf_callchain c JOIN perf_files f
               ON (f.file_id, f.serial_id, f.symbol, f.path) = (c.file_id, c.symbol_id, c.name, c.path)"""
        )


def assert_like_peer(db, path, differing=frozenset()):
    """Runs trace_streamer's own queries on our tables."""
    peer = json.loads(path.read_text())
    for table in PEER_TABLES - differing:
        count = peer["row_counts"][table]
        assert db.one(f"SELECT count(*), count(DISTINCT id), max(id) + 1 FROM {table}") == (count, count, count), table
    for name in PEER_QUERIES - differing:
        query = peer["aggregates"][name]
        assert [list(row) for row in db.rows(query["sql"])] == query["rows"], name


@pytest.mark.parametrize("name", PERF)
def test_expected_values(ingest, db, samples, name):
    expected = json.loads((samples / f"perf/{name}.expected.json").read_text())
    ingest(samples / f"perf/{name}.data")
    db.execute("SET jit = off")
    for check in (check_header, check_samples, check_events, check_frames, check_functions):
        check(db, expected)
    if name in READ_BY_PEER:
        assert_like_peer(db, samples / f"peer/{name}.data.json")


def test_no_sample_is_left_out(samples):
    assert sorted(path.stem for path in samples.glob("perf/*.data")) == sorted(PERF)


def test_a_recording_as_a_section(ingest, db, samples):
    ingest(samples / "htrace/derived_ftrace_hiperf.htrace")
    db.execute("SET jit = off")
    expected = json.loads((samples / "perf/hiperf-dedup196-narrow.expected.json").read_text())
    for check in (check_samples, check_events, check_frames, check_functions):
        check(db, expected)
    # trace_streamer does not expand its deduplicated stacks, which these two count.
    assert_like_peer(db, samples / "peer/derived_ftrace_hiperf.htrace.json", {"perf_callchain", "perf_per_event"})
