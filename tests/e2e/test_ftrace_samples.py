"""Real ftrace data in every form gives, through SQL, the values of an independent decoder and of trace_streamer."""

from collections import Counter
from decimal import Decimal

import pytest

from support.expected import Peer, expected, quality
from support.samples import FTRACE_TEXT

FORMATS = {f"text/{name}": "text" for name in FTRACE_TEXT} | {"htrace/record_trace_20250320.sys": "raw"}
PROTOBUF = ["htrace/derived_ftrace_hiperf.htrace", "htrace/converted_ftrace.htrace"]

MARKERS = "FROM slice WHERE category = 'marker'"
BY_NAME = 'name COLLATE "C" LIMIT'
# The peer's aggregates, asked of our views.
QUERIES = {
    "sched_per_cpu": """SELECT cpu, count(*), count(*) - count(dur), sum(dur), sum(dur) FILTER (WHERE tid <> 0),
                        min(ts), max(ts) FROM sched_slice GROUP BY 1 ORDER BY 1""",
    "sched_end_state": """SELECT end_state COLLATE "C", count(*), sum(dur) FROM sched_slice WHERE dur IS NOT NULL
                          GROUP BY 1 ORDER BY 1""",
    "sched_top_threads": """SELECT tid, count(*), sum(dur) FROM sched_slice WHERE tid <> 0
                            GROUP BY 1 ORDER BY 3 DESC NULLS LAST, 1 LIMIT 10""",
    "thread_state_per_state": """SELECT state COLLATE "C", count(*), count(*) - count(dur), sum(dur) FROM thread_state
                                 GROUP BY 1 ORDER BY 1""",
    "instant_per_name": "SELECT name, count(*), sum(tid), sum(waker_tid) FROM wakeup GROUP BY 1 ORDER BY 1",
    "irq_per_cat_cpu": """SELECT category, cpu, count(*), sum(dur) FROM slice WHERE cpu IS NOT NULL
                          GROUP BY 1, 2 ORDER BY 1, 2""",
    "callstack_per_kind": """SELECT replace(category, 'marker', 'sync'), count(*), count(*) - count(dur), sum(dur),
                             max(depth) FROM slice WHERE cpu IS NULL GROUP BY 1 ORDER BY 1""",
    "callstack_sync_per_depth": f"SELECT depth, count(*), sum(dur) {MARKERS} GROUP BY 1 ORDER BY 1",
    "callstack_sync_top_by_dur": f"""SELECT name, count(*), sum(dur), max(dur) {MARKERS} AND dur IS NOT NULL
                                     GROUP BY 1 ORDER BY 3 DESC, {BY_NAME} 10""",
    "callstack_sync_top_by_count": f"""SELECT name, count(*), sum(dur) {MARKERS} AND dur IS NOT NULL
                                       GROUP BY 1 ORDER BY 2 DESC, {BY_NAME} 10""",
    "callstack_async_top": f"""SELECT name, count(*), sum(dur) FROM slice WHERE category = 'async'
                               GROUP BY 1 ORDER BY 3 DESC NULLS LAST, {BY_NAME} 10""",
    "cpu_counters": """SELECT name, cpu, count(*), sum(value), sum(dur) FROM counter WHERE kind = 'cpu'
                       GROUP BY 1, 2 ORDER BY 1, 2""",
    "other_counters": f"""SELECT 'clock_rate_filter', name, count(*), sum(value) FROM counter WHERE kind = 'clock_rate'
                          GROUP BY 2 ORDER BY 3 DESC, {BY_NAME} 20""",
    "process_counters_total": """SELECT count(*), count(DISTINCT (pid, name)), sum(value) FROM counter
                                 WHERE kind = 'marker'""",
    "process_counters_top": f"""SELECT name, count(*), min(value), max(value), sum(value) FROM counter
                                WHERE kind = 'marker' GROUP BY 1 ORDER BY 2 DESC, {BY_NAME} 20""",
    # The peer makes up a process for a thread whose pid the trace never gives. Our ids are the device's own.
    "distinct_ids": """SELECT count(DISTINCT tid),
                       (SELECT count(DISTINCT pid) FROM process) + count(*) FILTER (WHERE pid IS NULL) FROM thread""",
}


# In the HongMeng recording three wake-ups precede their thread's switch-out, by 0.5 to 6.3 us. The peer has it asleep.
OVERTAKEN = (77_084, 79_167, 86_459)
HONGMENG = ["htrace/record_trace_20250320.sys", PROTOBUF[0]]


def corrected(name, key, row):
    if name not in HONGMENG or key != "thread_state_per_state":
        return row
    state, count, still_open, dur = row
    sign = {"R": 1, "S": -1}.get(state)
    return (state, count + sign * len(OVERTAKEN), still_open, dur + sign * sum(OVERTAKEN)) if sign else row


def agrees(ours, theirs, slack):
    """The peer reads a text's times as doubles, so a sum can be off by 1 ns a row. Ours are whole microseconds."""
    is_time = isinstance(ours, int | Decimal) and ours >= 1000 and ours % 1000 == 0
    return ours == theirs or (is_time and abs(ours - theirs) <= slack)


@pytest.mark.parametrize("name", [*FORMATS, *PROTOBUF])
def test_like_the_peer(samples, ingest, db, name):
    ingest(samples / name)
    peer = Peer(samples / name)
    slack = 999 if FORMATS.get(name) == "text" else 0
    asked = [key for key in QUERIES if key in peer]
    assert len(asked) >= 5
    differences = [
        (key, ours, theirs)
        for key in asked
        for ours, theirs in zip(db.rows(QUERIES[key]), (corrected(name, key, row) for row in peer[key]), strict=True)
        if not all(agrees(*pair, slack) for pair in zip(ours, theirs, strict=True))
    ]
    if "servo" in name:
        # One counter's pid is not its writer's tgid. The peer makes a process of each, and we believe the kernel.
        (ids,) = [difference for difference in differences if difference[0] == "distinct_ids"]
        assert [ours + 1 for ours in ids[1]] == list(ids[2])
        assert quality(db, "owner_conflicts") == {"tgid against marker": 1}
        differences.remove(ids)
    # The peer piles the work items of all kernel workers on their main thread; only the depth shows it.
    assert [
        (key, ours) for key, ours, theirs in differences if ours != (*theirs[:4], 0) or ours[0] != "workqueue"
    ] == []


def check_counts(db, values):
    rows = {
        "sched_switch": "sched_slice",
        "sched_wakeup": "wakeup WHERE name = 'sched_wakeup'",
        "sched_waking": "wakeup WHERE name = 'sched_waking'",
        "cpu_frequency": "counter WHERE name = 'cpu_frequency'",
        "cpu_idle": "counter WHERE name = 'cpu_idle'",
        "clock_set_rate": "counter WHERE kind = 'clock_rate'",
        "softirq_entry": "slice WHERE category = 'softirq'",
        "ipi_entry": "slice WHERE category = 'ipi'",
        "workqueue_execute_start": "slice WHERE category = 'workqueue'",
    }
    by_event = Counter({key.replace("unknown_id_", "event "): count for key, count in values["by_event"].items()})
    assert {key: db.value(f"SELECT count(*) FROM {rows[key]}") for key in rows} == {key: by_event[key] for key in rows}

    skipped = quality(db, "skipped_events")
    assert skipped.pop("trace_event_clock_sync", 0) == values["markers"]["by_phase"].get("other", 0)
    skipped.pop("ffrt notice of no change", None)  # test_ffrt_tasks.py accounts for these
    assert skipped == {key: by_event[key] for key in skipped}


def check_markers(db, markers):
    assert db.one(f"SELECT count(*), count(dur), coalesce(sum(dur), 0) {MARKERS}") == (
        markers["by_phase"]["B"],
        markers["closed_slices"],
        markers["closed_slice_total_ns"],
    )
    unmatched = Counter(quality(db, "unmatched_slices"))
    assert unmatched["marker end without begin"] == markers["end_without_begin"]
    assert unmatched["marker begin without end"] == markers["begin_left_open"]

    counters = "FROM counter WHERE kind = 'marker'"
    assert db.one(f"SELECT count(*), coalesce(sum(value), 0), count(DISTINCT name) {counters}") == (
        markers["counter_samples_with_integer_value"],
        markers["counter_value_sum"],
        markers["counter_distinct_names"],
    )
    last = dict(db.rows(f"SELECT name, value {counters} AND dur IS NULL"))
    assert markers["counter_last_value_of_first_5_names"].items() <= last.items()


def check_switches(db, switches):
    assert db.one("SELECT sum(tid), sum(dur) FILTER (WHERE tid <> 0) FROM sched_slice") == (
        switches["next_pid_sum"],
        switches["non_idle_run_total_ns"],
    )
    top = "SELECT tid::text, sum(dur) FROM sched_slice WHERE tid <> 0 GROUP BY 1 ORDER BY 2 DESC NULLS LAST LIMIT 3"
    assert dict(db.rows(top)) == switches["top3_run_ns_by_tid"]


@pytest.mark.parametrize("name", [*FORMATS, PROTOBUF[0]])
def test_expected_values(samples, ingest, db, name):
    ingest(samples / name)
    values = expected(samples / name)
    if name in FORMATS:
        assert db.one("SELECT sha256, format, unfinished, events, start_ts, end_ts FROM trace") == (
            (values["sha256"], FORMATS[name], False, values["events"], values["min_ts_ns"], values["max_ts_ns"])
        )
        assert quality(db, "skipped_records") == {}
    else:
        values = values["plugins"]["ftrace-plugin"]

    check_counts(db, values)
    check_markers(db, values["markers"])
    if "sched_switch" in values:
        check_switches(db, values["sched_switch"])
    if "cpu_frequency" in values:
        assert db.dicts(
            """SELECT sum(value) AS sum_khz, min(value) AS min_khz, max(value) AS max_khz
               FROM counter WHERE name = 'cpu_frequency'"""
        ) == [values["cpu_frequency"]]
