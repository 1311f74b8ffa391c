"""The core of Perfetto's format, on synthetic files: framing, compression, clocks, losses and configuration."""

import gzip
import random
import subprocess
import zlib

import pytest

from support.database import temporary_database
from support.program import Ingest, Program
from tracegen import ftrace, perfetto_ftrace
from tracegen.perfetto import CLEARED, CLOCKS, NEEDS_STATE, clock, deflated, packet, snapshot

MAIN = ftrace.Task(tid=100, pid=100, name="main")
OWN_CLOCK = 64


@pytest.fixture(scope="module")
def db(postgres, template):
    with temporary_database(postgres.database_url, template) as database:
        yield database


@pytest.fixture
def ingest(db, tmp_path):
    return Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), tmp_path)


@pytest.fixture
def inspect(offline, tmp_path):
    def inspect(data, *flags):
        (tmp_path / "trace").write_bytes(data)
        return offline.json("inspect", tmp_path / "trace", *flags, check=False)

    return inspect


def markers(start, **header):
    """Two events."""
    return perfetto_ftrace.bundle([ftrace.begin(start, MAIN, "draw"), ftrace.end(start + 10, MAIN)], **header)


def instant(name, ts, **header):
    """A track event on the track that `TRACK` describes. A number for a name is an interned one."""
    return packet("track_event", {9: 3, 11: 1, 10 if isinstance(name, int) else 23: name}, ts=ts, **header)


def zstd(packets):
    packed = subprocess.run(["zstd", "-c"], input=packets, capture_output=True, check=True).stdout
    return packet("zstd_compressed_packets", packed)


def stats(*buffers, more=None):
    return packet("trace_stats", {1: buffers, **(more or {})})


def quality(db, trace, kind):
    return dict(db.rows("SELECT subject, count FROM quality WHERE trace_id = %s AND kind = %s", trace, kind))


def times(db, trace):
    return dict(db.rows("SELECT name, ts FROM slice WHERE trace_id = %s", trace))


HEAD = snapshot(boottime=1) + packet("system_info") + packet("battery")
TRACK = packet("track_descriptor", {1: 1, 4: {1: 100, 2: 100}}, sequence=99)
A, B, C = markers(100), markers(200), markers(300)
STARTED, DISABLED, READ = (packet("service_event", {step: 1}) for step in (2, 5, 4))


@pytest.mark.parametrize(
    "data",
    [
        HEAD + A + B + C,
        gzip.compress(HEAD + A + B + C),
        deflated(HEAD + A + B + C),
        HEAD + deflated(A) + B + deflated(b"") + deflated(C),
        HEAD + STARTED + A + B + C + DISABLED + READ + stats(),
    ],
    ids=["plain", "gzip", "deflated", "mixed", "ended"],
)
def test_a_whole_file_gives_every_event(inspect, data):
    result = inspect(data)
    assert (result["format"], result["events"], result["unfinished"]) == ("perfetto", 6, False)


def test_zstd_packets_are_read(inspect):
    assert inspect(zstd(HEAD + A) + zstd(B) + C)["events"] == 6


@pytest.mark.parametrize(
    ("whole", "rest"),
    [
        (A, B[:-1]),
        (A, B[:1]),
        (HEAD + A, bytes(50)),
        (deflated(A), deflated(B)[:-3]),
        (STARTED + stats() + A, b""),
        (STARTED + stats() + DISABLED + A, b""),
        (STARTED + DISABLED + A + READ, b""),
        (packet("service_event", {1: 1}) + A, b""),
    ],
    ids=[
        "in a packet",
        "in a length",
        "zeros",
        "compressed",
        "never stopped",
        "never read out",
        "no statistics",
        "old",
    ],
)
def test_a_cut_file_is_unfinished(inspect, whole, rest):
    result = inspect(whole + rest)
    assert (result["events"], result["unfinished"], result["quality"]["skipped_bytes"]) == (2, True, len(rest))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (b"\x0b", f"the packet at byte {len(HEAD)} is not"),
        (b"\n\x02\x0a\x7f", f"the packet at byte {len(HEAD)} is not"),
        (packet("clock_snapshot", b"\x0a\x01\x08"), f"the packet at byte {len(HEAD)} is not"),
        (packet(interned=b"\x12\x7f"), f"the packet at byte {len(HEAD)} is not"),
        (packet("compressed_packets", zlib.compress(B)[:-5]), "ends early"),
        (deflated(B[:-2]) + deflated(B[-2:]), f"once expanded: the packet at byte {len(HEAD)} is not"),
        (deflated(deflated(B)), "hold compressed packets"),
    ],
    ids=["tag", "field", "snapshot", "interned", "stream", "split packet", "nested"],
)
def test_damage_in_the_middle_is_refused(inspect, damage, words):
    error = inspect(HEAD + damage + A)["error"]
    assert error["code"] == "malformed"
    assert words in error["message"]


def test_a_file_that_is_cut_in_its_first_compressed_packet_is_unfinished(inspect):
    data = deflated(A)[:-3]
    result = inspect(data)
    assert (result["format"], result["unfinished"], result["quality"]["skipped_bytes"]) == ("perfetto", True, len(data))


def test_limits_hold_for_what_is_expanded(inspect):
    big = deflated(packet("battery", bytes(2**20)))
    assert "--max-record-size" in inspect(big, "--max-record-size", 2**16)["error"]["message"]
    assert "--max-expansion" in inspect(big * 100)["error"]["message"]


def test_what_only_begins_with_a_line_feed_is_not_taken(inspect):
    assert inspect(b"\n# tracedock values\nlaunch=412ms\n")["format"] != "perfetto"
    for data in b"\n\x02P", b"\n\nPAPAPAPAPA", b"\n" * 12, b"\n\0" * 20, b"\n" + random.Random(1).randbytes(999):
        assert inspect(data)["error"]["code"] == "unknown_format"


def test_other_machines_stay_apart(inspect):
    both = inspect(A + markers(200, machine=7) + markers(300, machine=7))
    assert (both["events"], both["quality"]["skipped_records"]) == (2, 2)
    assert inspect(markers(200, machine=7) + markers(300, machine=7) + markers(400, machine=8))["events"] == 4


def test_times_reach_the_boot_clock_or_are_counted(ingest, db):
    mono, real = CLOCKS["monotonic"], CLOCKS["realtime"]
    trace = ingest(
        TRACK
        + instant("before any snapshot", 900, clock=mono)
        + snapshot(monotonic=1_000, boottime=11_000, realtime=500_000)
        + snapshot(monotonic=5_000, boottime=95_000, realtime=400_000)
        + snapshot(monotonic=8_001, boottime=98_000)
        + snapshot(monotonic=8_000, boottime=98_001, sequence=5)
        + instant("boot", 12_345)
        + instant("before the suspend", 4_999, clock=mono)
        + instant("after the suspend", 5_001, clock=mono)
        + instant("set back", 500_001, clock=real)
        + instant("never read", 1, clock=CLOCKS["monotonic_raw"])
        + packet(flags=CLEARED, defaults={58: OWN_CLOCK}, sequence=2)
        + snapshot(clock(OWN_CLOCK, 7, unit=1_000, incremental=True), monotonic=2_000, sequence=2)
        + snapshot(clock(OWN_CLOCK, 0), boottime=50_000, sequence=3)
        + instant("one unit on", 1, sequence=2)
        + instant("another writer's clock", 1, clock=OWN_CLOCK, sequence=3)
        + instant("not its clock", 1, clock=OWN_CLOCK, sequence=4)
        + packet("battery", ts=1, sequence=2)
        + instant("four units on", 2, sequence=2)
        + instant("counts from a lost packet", 1, sequence=2, dropped=1)
    )
    assert times(db, trace) == {
        "before any snapshot": 10_900,
        "boot": 12_345,
        "before the suspend": 14_999,
        "after the suspend": 95_001,
        "one unit on": 13_000,
        "another writer's clock": 50_001,
        "four units on": 96_000,
    }
    assert quality(db, trace, "lost_events") == {
        "track_event whose time cannot be converted": 4,
        "track_event after a gap in its sequence": 1,
    }


@pytest.mark.parametrize(
    ("clocks", "expected"), [({}, ("recorded", "150")), ({"boottime": 1_100}, ("boottime", "1150"))]
)
def test_packets_that_name_no_clock_are_on_the_primary_one(inspect, clocks, expected):
    result = inspect(snapshot(primary="monotonic", monotonic=100, **clocks) + TRACK + instant("x", 150))
    assert (result["clock"], result["start_ts"]) == expected


def test_what_needs_lost_state_is_counted(ingest, db):
    def named(name):
        return {"flags": CLEARED | NEEDS_STATE, "interned": {2: {1: 1, 2: name}}}

    trace = ingest(
        TRACK
        + instant(1, 10, flags=NEEDS_STATE, dropped=1)  # a ring buffer took the start
        + instant(1, 20, **named("first"))
        + instant(1, 25, sequence=2, dropped=1, **named("other"))
        + instant(1, 30, flags=NEEDS_STATE, dropped=1)
        + instant(1, 40, flags=NEEDS_STATE)
        + instant(1, 50, **named("second"))
    )
    assert times(db, trace) == {"first": 20, "other": 25, "second": 50}
    assert quality(db, trace, "lost_events") == {
        "track_event whose incremental state was lost": 3,
        "track_event after a gap in its sequence": 1,
    }


def test_an_end_that_is_left_out_makes_no_other_close_its_slice(ingest, db):
    def edge(ts, name=None, **header):
        return packet("track_event", {9: 1 if name else 2, 11: 1, 23: name}, ts=ts, **header)

    trace = ingest(TRACK + edge(10, "outer") + edge(20, "inner") + edge(30, clock=OWN_CLOCK) + edge(40))
    assert not db.rows("SELECT name FROM slice WHERE trace_id = %s AND dur IS NOT NULL", trace)


def test_a_buffers_losses_are_weighed_in_events(ingest, db):
    def recording(start, size):
        ring, full = {1: 4 * size, 2: 4, 3: 3, 13: 3 * size}, {1: size, 2: 2, 18: 4, 19: 5}
        others = {8: 999, 10: 3, 15: 2}
        earlier = stats({3: 1, 13: size}) + packet("battery", bytes(50))
        return packet("trace_config") + earlier + markers(start, dropped=1) + stats(ring, full, more=others)

    size = len(recording(1_000, 200))
    assert len(recording(2_000, size)) == size
    trace = ingest(recording(1_000, size) + recording(2_000, size))
    assert quality(db, trace, "lost_events") == {
        "overwritten in the ring buffer (estimated)": 2 * 3 * 2,
        "discarded by a full buffer (estimated)": 2 * 2 * 2,
        "dropped by a writer": 2 * 5,
        "broken in a buffer": 2 * 3,
        "not flushed at the end": 2,
    }


def test_the_configuration_is_compared_without_what_differs_between_equal_runs(ingest, db):
    sources = [
        {1: "linux.ftrace", 2: 1, 100: {1: ["sched/b", "sched/a"], 12: {1: 1}, 13: 0}},
        {1: "linux.perf", 111: {15: {2: 100}, 16: {1: {1: 4711, 2: "app"}}}},
        {1: "android.surfaceflinger.frametimeline"},
    ]
    config = {1: [{1: 2048, 4: 2}, {1: 1024}], 2: [{1: source} for source in sources], 3: 9_000, 22: "run 7", 27: 123}
    trace = ingest(packet("trace_config", config) + A)
    assert dict(db.rows("SELECT source, comparable FROM recording_config WHERE trace_id = %s", trace)) == {
        "perfetto": "buffers.fill_policy=DISCARD; buffers.size_kb=1024,2048",
        "linux.ftrace": "compact_sched.enabled=true; ftrace_events=sched/a,sched/b",
        "linux.perf": "callstack_sampling.scope.target_cmdline=app; timebase.frequency=100",
        "android.surfaceflinger.frametimeline": "",
    }
    sql = "SELECT config -> 'duration_ms' FROM recording_config WHERE trace_id = %s AND source = 'perfetto'"
    assert db.value(sql, trace) == 9_000
