"""Perfetto's track events, in synthetic traces."""

import math
import random
import struct

import pytest

from support.database import temporary_database
from support.program import Ingest, Program
from tracegen import ftrace, perfetto_ftrace
from tracegen.perfetto import CLEARED, NEEDS_STATE, clock, fields, packet, snapshot
from tracegen.proto import varint

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
TIMELINE = snapshot(boottime=1_000, monotonic=0)


def track(uuid, name=None, parent=None, counter=None, **header):
    return packet("track_descriptor", {1: uuid, 2: name, 5: parent, 8: counter}, **header)


def process(uuid, pid, name, **header):
    return packet("track_descriptor", {1: uuid, 3: {1: pid, 6: name}}, **header)


def thread(uuid, ids, name=None, sandboxed=None, **header):
    return packet("track_descriptor", {1: uuid, 4: {1: ids[0], 2: ids[1], 5: name}, 7: {3: sandboxed}}, **header)


def own_thread(uuid, ids, name=None, extra=None, **header):
    """Clears a sequence's state, and makes the thread its default."""
    return thread(uuid, ids, name, flags=CLEARED, defaults={11: {11: uuid, 31: extra}}, **header)


def event(ts, kind, name=None, on=None, more=b"", **header):
    return packet("track_event", fields({9: kind, 23: name, 11: on}) + more, ts=ts, **header)


def legacy(ts, phase, name=None, category="c", more=None, **header):
    return event(ts, None, name, 0, fields({22: category, 6: {2: ord(phase), **(more or {})}}), **header)


def double(number, value):
    return varint(number << 3 | 1) + struct.pack("<d", value)


def value(ts, uuid, number, **header):
    return event(
        ts, COUNTER, on=uuid, more=double(44, number) if isinstance(number, float) else fields({30: number}), **header
    )


class Loaded:
    def __init__(self, db, trace_id):
        self.db, self.id = db, trace_id

    def rows(self, columns, table, order="1"):
        return self.db.rows(f"SELECT {columns} FROM {table} WHERE trace_id = %s ORDER BY {order}", self.id)

    def slices(self, columns):
        return {name: tuple(rest) for name, *rest in self.rows(f"name, {columns}", "slice")}

    def quality(self):
        return dict(self.rows("subject, count", "quality"))


@pytest.fixture(scope="module")
def load(postgres, template, tmp_path_factory):
    with temporary_database(postgres.database_url, template) as db:
        ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), tmp_path_factory.mktemp("traces"))
        yield lambda *packets: Loaded(db, ingest(TIMELINE + b"".join(packets)))


def test_slices_nest_on_their_tracks_and_only_a_threads_own_are_that_threads(load):
    names = {2: [{1: 1, 2: "outer"}], 1: [{1: 1, 2: "gfx"}]}
    trace = load(
        own_thread(2, (10, 11), "worker"),
        snapshot(clock(64, 2, unit=1_000, incremental=True), boottime=2_000),
        event(0, BEGIN, more=fields({10: 1, 3: 1, 22: "ui", 4: {10: "x"}, 36: 5}), clock=64, interned=names),
        event(1, INSTANT, "tick", clock=64),
        event(3, END, clock=64),
        # Another sequence adds to that track, late and backwards. Its ids of names are its own.
        event(5_000, END, on=2, sequence=2),
        event(4_000, BEGIN, on=2, more=fields({10: 1}), interned={2: {1: 1, 2: "inner"}}, sequence=2),
        event(7_000, INSTANT, on=2, more=fields({10: 9}), sequence=2),
        *(event(2_500, BEGIN, name, on) for name, on in [("child", 3), ("process", 1), ("global", 4), ("circle", 5)]),
        event(2_600, BEGIN, "in child", 3),
        event(2_700, END, on=3),
        *(event(9_500, END, on=on) for on in (3, 1, 4, 5, 5)),
        event(9_600, BEGIN, "open"),
        event(9_700, 5, "state"),
        track(3, "queue", parent=2),
        track(5, parent=6),
        track(6, parent=5),
        process(1, 10, "app"),
        process(1, 10, None),
    )
    assert trace.slices("ts, dur, self_dur, depth, category, pid, tid, args") == {
        "outer": (2_000, 4_000, 3_000, 0, "marker", 10, 11, "gfx,ui"),
        "tick": (3_000, 0, 0, 1, "instant", 10, 11, None),
        "inner": (4_000, 1_000, 1_000, 1, "marker", 10, 11, None),
        "[unknown]": (7_000, 0, 0, 0, "instant", 10, 11, None),
        "child": (2_500, 7_000, 6_900, 0, "async", 10, None, "queue"),
        "in child": (2_600, 100, 100, 1, "async", 10, None, "queue"),
        "process": (2_500, 7_000, 7_000, 0, "async", 10, None, None),
        "global": (2_500, 7_000, 7_000, 0, "async", None, None, None),
        "circle": (2_500, 7_000, 7_000, 0, "async", None, None, None),
        "open": (9_600, None, None, 0, "marker", 10, 11, None),
    }
    assert trace.rows("tid, pid, name", "thread") == [(10, 10, "app"), (11, 10, "worker")]
    assert trace.quality() == {
        "async end without begin": 1,
        "marker begin without end": 1,
        "track event of type 5": 1,
        "track event's arguments": 1,
        "track event's flows": 1,
        "track event's name that was not interned": 1,
    }


def test_legacy_events_pair_by_their_ids_and_count_time_from_their_thread(load):
    def delta(us, phase, name, more=None):
        return packet("track_event", {1: us, 23: name, 6: {2: ord(phase), **(more or {})}}, sequence=3)

    trace = load(
        own_thread(1, (10, 10)),
        own_thread(2, (20, 20), sequence=2),
        legacy(100, "b", "shared", more={6: 7}),
        legacy(110, "b", "other category", "d", {6: 7}),
        legacy(120, "b", "local", more={10: 7}),
        legacy(130, "b", "scoped", more={6: 7, 7: "s"}),
        legacy(140, "b", "crossing", more={6: 7}),
        legacy(150, "n", "note", more={6: 7}),
        legacy(200, "e", "shared", more={6: 7}, sequence=2),
        legacy(210, "e", "local", more={10: 7}, sequence=2),
        legacy(220, "e", "local", more={10: 7}),
        legacy(230, "e", None, more={6: 7, 7: "s"}),
        legacy(240, "e", "crossing", more={6: 7}),
        legacy(300, "S", "old", more={6: 7}),
        legacy(310, "T", "old", more={6: 7}),
        legacy(350, "F", "old", "d", {6: 7}),
        legacy(400, "R", "mark"),
        legacy(410, "I", "everywhere", more={14: 1}),
        legacy(420, "I", "in process", more={14: 2}),
        legacy(430, "I", "other tid", more={19: 12}),
        legacy(440, "I", "other pid", more={18: 30}),
        event(445, None, "thread_name", 0, fields({4: {6: "named"}, 6: {2: ord("M"), 19: 12}})),
        legacy(450, "b", "no id"),
        delta(1, "I", "too early"),
        packet("process_descriptor", {1: 40, 6: "older"}, sequence=3, flags=CLEARED),
        packet("thread_descriptor", {1: 40, 2: 41, 5: "oldest", 6: 10}, sequence=3),
        delta(1, "X", "short", {3: 2}),
        delta(0, "X", "long", {3: 9}),
        packet("track_event", {16: 50, 23: "absolute", 6: {2: ord("I")}}, sequence=3),
        delta(2, "B", "begun"),
        delta(3, "E", None),
        delta(1, "X", "outlasts", {3: 5}),
    )
    assert trace.slices("ts, dur, pid, tid") == {
        "shared": (100, 100, 10, None),
        "other category": (110, None, 10, None),
        "local": (120, 100, 10, None),
        "scoped": (130, 100, 10, None),
        "crossing": (140, 100, 10, None),
        "note": (150, 0, 10, None),
        "old": (300, 50, 10, None),
        "mark": (400, 0, 10, 10),
        "everywhere": (410, 0, None, None),
        "in process": (420, 0, 10, None),
        "other tid": (430, 0, 10, 12),
        "other pid": (440, 0, 30, None),
        "short": (12_000, 2_000, 40, 41),
        "long": (12_000, 9_000, 40, 41),
        "absolute": (51_000, 0, 40, 41),
        "begun": (14_000, 3_000, 40, 41),
        "outlasts": (18_000, 5_000, 40, 41),
    }
    nesting = trace.slices("depth, self_dur")
    assert [nesting[name] for name in ("long", "short", "begun", "outlasts")] == [
        (0, 1_000),
        (1, 2_000),
        (1, 3_000),
        (0, 5_000),
    ]
    assert {(12, "named"), (41, "oldest")} <= set(trace.rows("tid, name", "thread"))
    assert (40, "older") in trace.rows("pid, name", "process")
    assert trace.quality() == {
        "async begin without end": 1,
        "async end without begin": 1,
        "async event without an id": 1,
        "marker that outlasts its parent": 1,
        "track event of phase T": 1,
        "track event's arguments": 1,
        "track_event whose time is not known": 1,
    }


def test_counters_are_scaled_summed_and_kept_apart(load):
    cpu = fields({12: 2})
    trace = load(
        process(1, 10, "app"),
        own_thread(2, (10, 11), "worker", extra=3),
        track(3, parent=2, counter={1: 1, 4: 1_000, 5: True}),
        *(track(uuid, "load", parent=1, counter={}) for uuid in (4, 5)),
        event(10, INSTANT, "a", more=cpu),
        event(20, INSTANT, "b", more=cpu + fields({45: 4}) + double(46, 0.1)),
        event(30, INSTANT, "c", more=cpu, dropped=True),
        own_thread(2, (10, 11), "worker", extra=3),
        event(40, INSTANT, "d", more=fields({12: [9, 1]})),
        value(15, 4, 2**62 + 1),
        value(17, 5, 3.0),
        value(50, 5, math.nan),
        value(50, 1, 1),
        value(60, 6, -4),
        track(6, "late", counter={4: 2}),
    )
    assert trace.rows("ts, dur, name, pid, exact_value::text", "counter", "ts, name") == [
        (10, 10, "thread_time [worker]", 10, "2000"),
        (15, 5, "load", 10, str(2**62 + 1)),
        (17, None, "load", 10, "3"),
        (20, None, "load", 10, "0.1"),
        (20, 20, "thread_time [worker]", 10, "4000"),
        (40, None, "thread_time [worker]", 10, "9000"),
        (60, None, "late", None, "-8"),
    ]
    measured = [name for (name,) in trace.rows("name", "metric") if name.startswith("counter_max/")]
    assert sorted(measured) == ["counter_max/[unknown]/late", "counter_max/app/load"]
    assert trace.quality() == {
        "counter value that is no number": 1,
        "counter value without a counter's track": 2,
        "increment of a counter after a loss": 1,
        "track_event after a gap in its sequence": 1,
    }


def test_a_slice_that_spans_a_loss_has_no_duration(load):
    trace = load(
        own_thread(1, (10, 11)),
        own_thread(2, (10, 12), sequence=2),
        event(5, BEGIN, "elsewhere", sequence=2),
        event(10, BEGIN, "spans"),
        event(20, BEGIN, "before"),
        event(30, END),
        legacy(30, "b", "async", more={6: 1}),
        event(40, END, flags=NEEDS_STATE, dropped=True),
        own_thread(1, (10, 11)),
        event(50, BEGIN, "after"),
        event(60, END),
        event(70, END),
        legacy(80, "e", "async", more={6: 1}, sequence=2),
        event(90, END, sequence=2),
        event(100, BEGIN, "outer", sequence=2),
        event(110, BEGIN, "ends on an unknown clock", sequence=2),
        event(120, END, clock=70, sequence=2),
        event(130, END, sequence=2),
    )
    assert trace.slices("dur, depth") == {
        "elsewhere": (85, 0),
        "spans": (None, 0),
        "before": (10, 1),
        "async": (None, 0),
        "after": (10, 0),
        "outer": (None, 0),
        "ends on an unknown clock": (None, 1),
    }


def test_markers_and_track_events_keep_their_own_ends_and_owners(load):
    app, other = ftrace.Task(10, 10, "app"), ftrace.Task(3, 3, "daemon")
    kernel = [
        ftrace.switch(1_000, other, app),
        ftrace.begin(2_100, app, "marker"),
        ftrace.end(2_900, app),
        ftrace.switch(5_000, app, other),
    ]
    trace = load(
        perfetto_ftrace.process_tree([app, other], 1_000),
        perfetto_ftrace.bundles(kernel),
        own_thread(1, (10, 10), "renamed", sequence=2, pid=10),
        thread(2, (20, 3), sandboxed=True),
        own_thread(3, (3, 3), sequence=3, pid=30),
        thread(4, (10, 13)),
        thread(4, (20, 23)),
        *(
            event(2_000, BEGIN, name, on) + event(2_800, END, on=on)
            for on, name in enumerate(["event", "sandboxed", "contained", "doubtful"], 1)
        ),
    )
    assert trace.slices("ts, dur, pid, tid") == {
        "marker": (2_100, 800, 10, 10),
        "event": (2_000, 800, 10, 10),
        "sandboxed": (2_000, 800, 20, 3),
        "contained": (2_000, 800, 30, 30),
        "doubtful": (2_000, 800, None, None),
    }
    assert trace.rows("pid, name", "thread", "tid, pid")[1:4] == [(3, "daemon"), (20, None), (10, "app")]
    assert trace.quality()["track descriptors that contradict each other"] == 1
    splits = {name: tuple(parts) for name, *parts in trace.rows("name, running, not_recorded", "wait_split")}
    assert (splits["marker"], splits["event"]) == ((800, 0), (0, 800))


@pytest.mark.long
def test_a_long_trace_that_is_written_in_parts_nests_as_a_whole(load):
    chance, expected, stacks, packets = random.Random(1), [], {1: [], 2: [], 3: []}, {1: [], 2: [], 3: []}
    packets[1].append(event(0, BEGIN, "s", 1))
    stacks[1].append([0, 0])
    for step in range(1, 45_000):
        on, ts = chance.choice([1, 2, 3]), step // 3
        stack = stacks[on]
        if len(stack) > (on == 1) and chance.random() < 0.6:
            start, children = stack.pop()
            expected.append((on, start, len(stack), ts - start, ts - start - children))
            if stack:
                stack[-1][1] += ts - start
            packets[on].append(event(ts, END, on=on))
        else:
            stack.append([ts, 0])
            packets[on].append(event(ts, BEGIN, "s", on))
    chunks = (b"".join(packets[on][at : at + 500]) for at in range(0, 16_000, 500) for on in packets)
    trace = load(*(thread(on, (1, on)) for on in packets), *chunks)
    rows = trace.rows("tid, ts, depth, dur, self_dur", "slice")
    assert sorted(row for row in rows if row[3] is not None) == sorted(expected)
    assert trace.quality() == {"marker begin without end": sum(map(len, stacks.values()))}
