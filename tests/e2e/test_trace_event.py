"""Trace Event JSON, on synthetic events, and the round trip of our own timeline."""

import gzip
import json
import random
from collections.abc import Iterator

import pytest

import test_frames as frames
from support.database import temporary_database
from support.expected import stored_rows
from support.program import Ingest, Program
from support.recordings import perf_recording
from test_text_pages import TEXT
from tracegen import container, ftrace
from tracegen.ftrace import IDLE, Task, begin, end, event, marker, switch, wakeup


class Loaded:
    """One trace in the module's database. In its queries, `mine` selects its rows."""

    def __init__(self, db, trace_id):
        self.db, self.id = db, trace_id

    def rows(self, sql):
        return self.db.rows(sql.replace("mine", f"trace_id = {self.id}"))

    def quality(self, kind):
        return dict(self.rows(f"SELECT subject, count FROM quality WHERE mine AND kind = '{kind}'"))


class Site:
    def __init__(self, db, folder):
        self.db, self.program = db, Program(TRACEDOCK_DATABASE_URL=db.url)
        self.ingest = Ingest(self.program, folder)

    def load(self, trace, *flags):
        content = json.dumps(trace).encode() if isinstance(trace, list | dict) else trace
        return Loaded(self.db, self.ingest(content, *flags))

    def reload(self, trace):
        return self.load(self.program("export", trace.id, "--format", "json").stdout.encode())


@pytest.fixture(scope="module")
def site(postgres, template, tmp_path_factory) -> Iterator[Site]:
    with temporary_database(postgres.database_url, template) as db:
        db.execute("SET jit = off")
        yield Site(db, tmp_path_factory.mktemp("json"))


@pytest.fixture
def inspect(offline, tmp_path):
    def run(content, *flags):
        (tmp_path / "trace").write_bytes(content.encode() if isinstance(content, str) else content)
        return offline.json("inspect", tmp_path / "trace", *flags, check=False)

    return run


def at(ts, phase, name=None, pid=1, tid=1, **more):
    return {"ph": phase, "ts": ts, "pid": pid, "tid": tid, **({"name": name} if name else {}), **more}


def named(what, name, **ids):
    return {"ph": "M", "name": f"{what}_name", "args": {"name": name}, **ids}


@pytest.fixture(scope="module")
def mixed(site):
    """The file has these backwards: no end follows its begin, and the names come last."""
    events = [
        named("process", "shop", pid=1),
        named("thread", "loader", pid=1, tid=7),
        named("process", "other", pid=2),
        named("thread", "painter", pid=2, tid=7),
        at(10, "X", "nest outer", dur=100, args={"file": "a.c", "size": 1.50, "hot": True, "data": {"name": "x"}}),
        at(10, "B", "nest first"),
        at(30, "E", args={"result": 0}),
        at(30, "X", "nest second", dur=20, tts=5),
        at(35, "i", "nest instant"),
        at(200, "X", "overlap a", dur=10),
        at(205, "X", "overlap b", dur=10),
        at(300, "X", "open x"),
        at(400, "B", "own 1.7", 1, 7),
        at(401, "B", "own 2.7", 2, 7),
        at(402, "E", None, 1, 7),
        at(408, "E", None, "2", "7"),
        at(400, "X", "own 1.0", 1, 0, dur=3),
        at(400, "X", "own 0.0", 0, 0, dur=4),
        at(400, "X", "own text", "GPU", "stream 7", dur=5),
        at(400, "X", "own wide", 1, 2**32 + 7, dur=6),
        at(500, "b", "async hex", cat="a", id="0x10"),
        at(501, "b", "async category", cat="b", id=16),
        at(502, "b", "async scope", cat="a", id=16, scope="s"),
        at(503, "e", "async hex", cat="a", id=16, tid=7),
        at(505, "e", "async category", cat="b", id="16"),
        at(507, "e", "async scope", cat="a", id=16, scope="s"),
        at(510, "b", "async local", id2={"local": "k"}),
        at(511, "b", "async local", 2, 7, id2={"local": "k"}),
        at(512, "e", "async local", id2={"local": "k"}),
        at(519, "e", "async local", 2, 7, id2={"local": "k"}),
        at(520, "b", "async global", id2={"global": 1}),
        at(521, "n", "async instant", id2={"global": 1}),
        at(526, "e", "async global", 2, 7, id2={"global": 1}),
        at(530, "S", "async old", id=1),
        at(531, "T", "async old", id=1),
        at(537, "F", "async old", id=1),
        at(540, "b", "async twice", id=0),
        at(541, "b", "async twice", id=0),
        at(542, "e", "async twice", id=0),
        at(549, "e", "async twice", id=0),
        at(550, "b", "async plain", id=9),
        at(551, "b", "async plain", 2, 7, id=9),
        at(552, "e", "async plain", id=9),
        at(559, "e", "async plain", 2, 7, id=9),
        at(560, "b", "async handed over", id=9),
        at(563, "e", "async handed over", 2, 7, id=9),
        at(600, "C", "heap", args={"used": 2**53 + 1, "free": "0.1", "unit": "kB"}),
        at(610, "C", "heap", args={"used": 5}),
        at(600, "C", "queue", 2, id=3, args={"value": -4}),
        at(700, "s", "flow", id=1),
        at("soon", "X", "no time", dur=1),
        at(-1, "i", "no time"),
        {"name": "no phase"},
        {"ph": "M", "name": "trace_buffer_overflowed"},
        {"ph": "M", "name": "num_cpus"},
        {},
    ]
    return site.load({"stackFrames": {"1": {"name": "]}"}}, "traceEvents": events[::-1], "displayTimeUnit": "ns"})


def test_slices_nest_by_time_and_no_moment_counts_twice(mixed):
    assert mixed.rows(
        "SELECT name, ts / 1000, dur / 1000, self_dur / 1000, depth, category FROM slice"
        " WHERE mine AND name ~ '^(nest|overlap|open)' ORDER BY ts, depth"
    ) == [
        ("nest outer", 10, 100, 60, 0, "marker"),
        ("nest first", 10, 20, 20, 1, "marker"),
        ("nest second", 30, 20, 20, 1, "marker"),
        ("nest instant", 35, 0, 0, 2, "instant"),
        ("overlap a", 200, 10, 5, 0, "marker"),
        ("overlap b", 205, 10, 10, 0, "marker"),
        ("open x", 300, None, None, 0, "marker"),
    ]
    assert mixed.rows("SELECT args FROM slice WHERE mine AND name = 'nest outer'") == [("file=a.c,size=1.5,hot=true",)]
    assert mixed.quality("unmatched_slices") == {"marker that outlasts its parent": 1, "marker begin without end": 1}


def test_a_thread_is_its_pid_and_its_tid(mixed):
    rows = mixed.rows(
        "SELECT s.name, dur / 1000, depth, t.name, p.name, itid FROM slice s JOIN thread t USING (trace_id, itid)"
        " JOIN process p USING (trace_id, ipid) WHERE mine AND s.name ~ '^own' ORDER BY dur"
    )
    assert [row[:5] for row in rows] == [
        ("own 1.7", 2, 0, "loader", "shop"),
        ("own 1.0", 3, 0, None, "shop"),
        ("own 0.0", 4, 0, None, None),
        ("own text", 5, 0, "stream 7", "GPU"),
        ("own wide", 6, 0, str(2**32 + 7), "shop"),
        ("own 2.7", 7, 0, "painter", "other"),
    ]
    assert len({row[5] for row in rows} - {0}) == 6  # 0 is the idle thread


def test_async_slices_pair_by_category_scope_and_id(mixed):
    assert mixed.rows(
        "SELECT substr(name, 7), dur / 1000, pid FROM slice WHERE mine AND category = 'async' ORDER BY ts"
    ) == [
        ("hex", 3, 1),
        ("category", 4, 1),
        ("scope", 5, 1),
        ("local", 2, 1),
        ("local", 8, 2),
        ("global", 6, 1),
        ("instant", 0, 1),
        ("old", 7, 1),
        ("twice", 9, 1),
        ("twice", 1, 1),
        ("plain", 2, 1),
        ("plain", 8, 2),
        ("handed over", 3, 1),
    ]


def test_each_series_is_a_counter(mixed):
    assert mixed.rows("SELECT name, pid, exact_value::text, dur FROM counter WHERE mine ORDER BY name, ts") == [
        ("heap free", 1, "0.1", None),
        ("heap used", 1, str(2**53 + 1), 10_000),
        ("heap used", 1, "5", None),
        ("queue[3]", 2, "-4", None),
    ]


def test_the_rest_is_counted_by_name(mixed):
    assert mixed.quality("skipped_events") == {
        "phase s": 1,
        "phase T": 1,
        "event without a valid time": 2,
        "event without a phase": 1,
        "metadata num_cpus": 1,
        "counter value that is no number": 1,
    }
    assert mixed.quality("skipped_fields") == {"tts": 1, "nested args": 1, "args of an end": 1}
    assert mixed.quality("skipped_records") == {"stackFrames": 1}
    assert mixed.quality("lost_events") == {"trace_buffer_overflowed": 1}


@pytest.mark.parametrize(
    ("spelled", "ns"),
    [
        ("1700000000123456.789", 1_700_000_000_123_456_789),
        ('"1.700000000123456789E+15"', 1_700_000_000_123_456_789),
        ("12.3449999999", 12_345),
        ("25e-3", 25),
        ("4e-9", 0),
        ("1e16", None),
        ("1e999", None),
    ],
)
def test_times_keep_their_nanoseconds(inspect, spelled, ns):
    assert inspect(f'[{{"ph": "i", "ts": {spelled}}}]')["start_ts"] == (None if ns is None else str(ns))


ONE = '{"ph": "X", "name": "é \\"]}", "ts": 1, "dur": 2}'
WHOLE = f'{{"metadata": {{"a": [1]}}, "traceEvents": [\n{ONE},\n{ONE}\n], "n": 12}}\n'


@pytest.mark.parametrize(
    "content",
    [
        f"[{ONE},{ONE}]",
        f"\n[{ONE},{ONE},]",
        f"[{ONE},{ONE},\n",
        f"[{ONE},{ONE}",
        "\ufeff" + WHOLE.replace("\n", "\r\n"),
        WHOLE.encode("utf-16"),
        gzip.compress(WHOLE.encode(), mtime=0),
    ],
    ids=["array", "last comma", "no bracket", "neither", "BOM and CRLF", "UTF-16", "gzip"],
)
def test_forms_of_one_file(inspect, content):
    found = inspect(content)
    assert (found["format"], found["events"], found["unfinished"]) == ("json", 2, False)


def test_a_file_that_is_cut_off_keeps_its_whole_events(inspect):
    for last, events in [('"traceEvents":', 0), ("\\", 0), ("2},", 1), ("2}\n]", 2), (', "n"', 2), ("12", 2)]:
        found = inspect(WHOLE[: WHOLE.index(last) + len(last)])
        assert (found["events"], found["unfinished"]) == (events, True), last
    found = inspect(f"[{ONE},{ONE[:-1]}\0\0")
    assert (found["events"], found["unfinished"]) == (1, True)


def test_a_full_buffer_of_unknown_loss_leaves_the_trace_unfinished(inspect):
    notice = {"ph": "M", "name": "trace_buffer_overflowed"}
    for trace, is_full in [
        ({"traceEvents": [at(1, "i")], "viztracer_metadata": {"overflow": False}}, False),
        ({"traceEvents": [at(1, "i")], "viztracer_metadata": {"overflow": True}}, True),
        ([at(1, "i"), notice], True),
    ]:
        found = inspect(json.dumps(trace))
        assert (found["unfinished"], found["quality"]["lost_events"]) == (is_full, int(is_full)), trace


def test_chromiums_statistics_give_the_size_of_a_loss(site):
    """The 100 events took 8,000 bytes of the buffers."""
    buffers = [
        {"bytes_written": 12_000, "chunks_written": 12, "bytes_overwritten": 8000, "chunks_overwritten": 8},
        {"bytes_written": 4000, "chunks_written": 2, "chunks_discarded": 3, "trace_writer_packet_loss": 4},
        {"abi_violations": 1, "patches_failed": 2},
    ]
    metadata = {"trace_processor_stats": {"traced_buf": buffers, "traced_final_flush_failed": 1}}
    trace = site.load({"traceEvents": [at(n, "i") for n in range(100)], "metadata": metadata})
    assert trace.quality("lost_events") == {
        "overwritten in the ring buffer (estimated)": 100,
        "discarded by a full buffer (estimated)": 75,
        "dropped by a writer": 4,
        "broken in a buffer": 3,
        "not flushed at the end": 1,
    }


def test_damage_is_refused(inspect):
    for content in [
        f"[{ONE} {ONE}]",
        f"[{ONE},,{ONE}]",
        f"[{ONE}][{ONE}]",
        '[{"ph": "i", "ts": NaN}]',
        '{"traceEvents": {}}',
        '{"systemTraceEvents": "\\x"}',
        '{"traceEvents": [], "metadata": {"ts_origin_ns": "-1"}}',
    ]:
        assert inspect(content)["error"]["code"] == "malformed", content
    assert inspect('[{"name": "x"}]')["error"]["code"] == "unknown_format"


@pytest.mark.threads
def test_neither_the_order_nor_the_threads_change_a_row(site):
    events = [at(10 * n + i, "X", "ab"[i], tid=n % 5, dur=9 - 4 * i) for n in range(1500) for i in (0, 1)]
    in_order = site.load(events, "--threads", 1)
    random.Random(1).shuffle(events)
    shuffled = site.load(events, "--threads", 4)
    assert stored_rows(site.db, shuffled.id) == stored_rows(site.db, in_order.id)
    sums = shuffled.rows("SELECT name, sum(self_dur) FROM slice WHERE mine GROUP BY 1 ORDER BY 1")
    assert sums == [("a", 1500 * 4000), ("b", 1500 * 5000)]


def test_system_trace_events_are_read_as_text(site, inspect):
    padded = TEXT.replace("#\n", '# é " \\n\n' * 20_000)
    events = [at(100_002_000, "X", "script", 200, 200, dur=1), at(100_002_000, "X", "sandboxed", 1, 200, dur=1)]
    content = json.dumps({"traceEvents": events, "systemTraceEvents": padded})
    trace = site.load(content.encode())
    assert trace.rows("SELECT name, dur, pid, itid = 200 FROM slice WHERE mine ORDER BY name") == [
        ("draw", 4_000_000, 200, True),
        ("sandboxed", 1000, 1, False),
        ("script", 1000, 200, True),
    ]
    assert trace.rows("SELECT dur FROM sched_slice WHERE mine AND tid = 200") == [(6_000_000,)]
    cut = inspect(content[:-8])
    assert (cut["events"], cut["unfinished"]) == (2 + 3, True)


SLICES = (
    "SELECT ts, dur, self_dur, depth, name, category, pid, cookie, CASE WHEN category <> 'async' THEN (tid, args) END"
    " FROM slice WHERE mine AND cpu IS NULL AND category <> 'syscall' ORDER BY ts, depth, name, pid"
)
COUNTERS = "SELECT ts, dur, name, kind, pid, exact_value, CASE kind WHEN 'cpu' THEN cpu END FROM counter WHERE mine"


def test_our_own_timeline_comes_back(site):
    start = 1_700_000_000_123_456_789
    main, worker, stray = Task(100, 100, "app"), Task(101, 100, 'a "b"\\'), Task(300, 0, "stray")
    events = [
        switch(start, IDLE, worker, cpu=1),
        begin(start + 1, worker, "never ends", cpu=1),
        begin(start + 1, worker, "outer", cpu=1),
        marker(start + 2, worker, "B|100|H:inner|M62|a=1", cpu=1),
        end(start + 4, worker, cpu=1),
        marker(start + 5, worker, "I|100|moment", cpu=1),
        event("softirq_entry", start + 6, worker, cpu=1, vec=7),
        event("softirq_exit", start + 8, worker, cpu=1, vec=7),
        end(start + 9, worker, cpu=1),
        marker(start + 10, main, "S|100|load it|-7"),
        marker(start + 20, main, "C|100|queue|3"),
        marker(start + 25, main, "C|100|queue|0.1"),
        marker(start + 30, main, "F|100|load it|-7"),
        ftrace.frequency(start + 40, 1_800_000, cpu=1),
        event("workqueue_execute_start", start + 42, stray, work=1, function=2),
        event("workqueue_execute_end", start + 44, stray, work=1),
        switch(start + 50, worker, IDLE, cpu=1),
        switch(start + 55, IDLE, main),
        wakeup(start + 60, worker, by=main),
        switch(start + 70, IDLE, worker, cpu=1),
        switch(start + 80, worker, IDLE, cpu=1),
    ]
    first = site.load(container.htrace(ftrace.record(events)))
    again = site.reload(first)
    assert len(first.rows(SLICES)) == 6
    assert again.rows(SLICES) == first.rows(SLICES)
    assert len(first.rows(COUNTERS)) == 3
    assert again.rows(COUNTERS + " ORDER BY ts") == first.rows(COUNTERS + " ORDER BY ts")
    assert again.rows("SELECT pid, name FROM process WHERE mine") == [(100, "app")]
    threads = "SELECT tid, pid, name FROM thread WHERE mine AND tid <> 0 ORDER BY tid"
    assert again.rows(threads) == first.rows(threads)
    metrics = "SELECT name, value FROM metric WHERE mine AND name ~ '^slice' AND name !~ 'SCHED' ORDER BY name"
    assert again.rows(metrics)
    assert set(again.rows(metrics.replace(" AND name !~ 'SCHED'", ""))) <= set(first.rows(metrics))
    assert set(again.quality("skipped_events")) == {
        f"exported {category}" for category in ["sched", "softirq", "thread_state", "wakeup", "wakeup_flow"]
    }


def test_exported_frames_and_samples_are_no_slices(site):
    markers = frames.htrace(frames.in_order([*frames.render_frame(16, 22, 1), *frames.gpu(20, 40, 1)]))
    first = site.load(markers + container.hiperf_section(perf_recording()))
    again = site.reload(first)
    assert again.rows(SLICES) == first.rows(SLICES)
    assert set(again.quality("skipped_events")) == {"exported frame", "exported sample"}
    assert again.rows("SELECT FROM thread WHERE mine AND tid >= 10000000") == []


def test_every_exported_async_event_has_the_pid_and_id_that_perfetto_needs(site):
    nameless = [at(2, "b", id2={"local": 7}), at(3, "e", id2={"local": 7})]
    first = site.load([at(1, "i", "everywhere", s="g"), *nameless])
    written = json.loads(site.program("export", first.id, "--format", "json").stdout)
    edges = [(e["ph"], e.get("pid"), "local" in e["id2"]) for e in written["traceEvents"] if e.get("cat") == "async"]
    assert edges == [("b", 10_000_000, True), ("e", 10_000_000, True), ("b", 1, True), ("e", 1, True)]
    spans = "SELECT ts, dur, pid FROM slice WHERE mine ORDER BY ts"
    assert site.load(written).rows(spans) == first.rows(spans) == [(1000, 0, None), (2000, 1000, 1)]


def test_a_round_trip_invents_no_owner_and_no_binder_call(site):
    again = site.reload(site.load([at(1, "i", "everywhere", s="g")]))
    assert again.rows("SELECT name, pid, tid FROM slice WHERE mine") == [("everywhere", None, None)]
    assert again.rows("SELECT pid FROM process WHERE mine") == []
    call = site.load([named("process", "CPUs", pid=10_000_000), at(1, "X", "binder reply", cat="binder", dur=1)])
    assert call.rows("SELECT category, cookie, code, dest_proc FROM slice WHERE mine") == [("binder", None, None, None)]


@pytest.mark.parametrize("what", ["process_name", "thread_name"])
def test_a_name_without_a_pid_in_our_own_timeline_names_nothing(offline, tmp_path, what):
    cpus = {"ph": "M", "name": "process_name", "pid": 10_000_000, "args": {"name": "CPUs"}}
    (tmp_path / "trace").write_text(json.dumps([cpus, {"ph": "M", "name": what, "tid": 5, "args": {"name": "a"}}]))
    assert "thread" not in offline.json("inspect", tmp_path / "trace")["rows"]
