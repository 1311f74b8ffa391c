"""Perfetto's polls, CPU samples and heap profiles: synthetic traces, in one database."""

import pytest

from support.database import temporary_database
from support.program import Ingest, Program
from test_stack_model import FRAMES, PATH, Library
from tracegen.perfetto import CLEARED, packet, snapshot

MS = 1_000_000
CPU_CLOCK, CYCLES = 1, 10
OUT_OF_SCOPE = 4
APP = packet("process_tree", {1: {1: 7, 2: 1, 3: "app"}}, ts=1)


class Loaded:
    def __init__(self, db, trace):
        self.db, self.id = db, trace

    def rows(self, columns, view, rest=""):
        return self.db.rows(f"SELECT {columns} FROM {view} WHERE trace_id = {self.id} {rest}")

    def quality(self, kind):
        return dict(self.rows("subject, count", "quality", f"AND kind = '{kind}'"))

    def metrics(self, pattern):
        return dict(self.rows("name, value", "metric", f"AND name ~ '{pattern}'"))


@pytest.fixture(scope="module")
def shared(postgres, template):
    with temporary_database(postgres.database_url, template) as db:
        yield db


@pytest.fixture(scope="module")
def load(shared, tmp_path_factory):
    ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=shared.url), tmp_path_factory.mktemp("traces"))
    return lambda *packets: Loaded(shared, ingest(snapshot(boottime=1) + APP + b"".join(packets)))


def config(settings):
    return packet("trace_config", {2: {1: settings}})


def poll(ts, *processes, **header):
    return packet("process_stats", {1: list(processes)}, ts=ts, sequence=2, **header)


def status(pid, rss):
    return {1: pid, 2: 900, 3: rss, 8: 0}


def test_figures_that_the_cache_left_out_are_filled_in(load):
    trace = load(
        config({1: "linux.process_stats", 103: {4: 100, 6: 300}}),
        poll(10, status(7, 100), status(8, 5)),
        poll(20, {1: 8, 3: 6}),
        poll(30, {1: 7, 3: 400, 17: 50}),
        poll(40, status(7, 400)),  # all are listed again, so 8 has ended
        poll(50),
        poll(60, {1: 7, 3: 200}, dropped=1),
    )
    assert trace.rows("pid, ts, vm_rss_kb, vm_size_kb, vm_swap_kb", "process_memory", "ORDER BY 1, 2") == [
        *[(7, ts, rss, 900, None) for ts, rss in [(10, 100), (20, 100), (30, 400), (40, 400)]],
        (7, 60, 200, None, None),
        (8, 10, 5, 900, None),
        (8, 20, 6, 900, None),
    ]
    expected = {"rss_peak/app": 400, "rss_last/app": 200, "pss_peak/app": 50, "pss_last/app": 50}
    assert trace.metrics("ss_.*/app") == {name: 1024 * kb for name, kb in expected.items()}


def test_system_polls_and_a_process_poll_without_a_cache(load):
    def cores(ts, user, idle):
        return packet("sys_stats", {3: {1: 0, 2: user * MS, 5: idle * MS}, 11: [300_000], 4: 9}, ts=ts)

    meminfo = [{1: key, 2: key} for key in (2, 35, 99)]
    trace = load(
        packet("sys_stats", {1: meminfo, 2: [{1: key, 2: key} for key in (49, 148, 999)]}, ts=5),
        cores(10, 100, 900),
        cores(30, 125, 975),
        poll(10, status(7, 100)),
        poll(20, {1: 7, 10: 900, 21: 5}),
    )
    assert trace.rows("name, value", "system_memory", "ORDER BY source, value") == [
        *[("MemFree", 2), ("Zram", 35), ("meminfo_99", 99)],
        *[("pgfault", 49), ("pgreuse", 148), ("vmstat_999", 999)],
    ]
    assert trace.rows("interval_ns, load", "cpu_usage", "ORDER BY ts") == [(None, None), (20, 25)]
    assert trace.rows("load, frequency_khz", "cpu_core_usage", "ORDER BY ts") == [(None, 300_000), (25, 300_000)]
    assert trace.rows("vm_rss_kb, oom_score_adj", "process_memory", "ORDER BY ts") == [(100, None), (None, 900)]
    assert trace.quality("skipped_events") == {"sys_stats.num_forks": 2, "process_stats.runtime_user_mode": 1}


def texts(*values):
    return [{1: iid, 2: value} for iid, value in enumerate(values, 1)]


# Stack 1 is main > work(), 2 is cut short above work() > schedule, and 3 is main > an address without a name.
STACKS = {
    17: texts("system", "libapp.so", "kernel"),
    16: texts(b"\xab" * 20),
    5: texts("main", "_Z4workv", "schedule", "ERROR INVALID_MAP"),
    19: [{1: 1, 2: 1, 7: [1, 2]}, {1: 2, 7: [3]}, {1: 3}],
    6: [
        {1: 1, 2: 1, 3: 1, 4: 16},
        {1: 2, 2: 2, 3: 1, 4: 32},
        {1: 3, 2: 3, 3: 2},
        {1: 4, 2: 4, 3: 3},
        {1: 5, 3: 1, 4: 48},
    ],
    7: [{1: 1, 2: [1, 2]}, {1: 2, 2: [4, 2, 3]}, {1: 3, 2: [1, 5]}],
}


def sampler(timebase, interned=STACKS, sequence=3):
    return packet(flags=CLEARED, defaults={12: {1: timebase}}, interned=interned, sequence=sequence)


def sample(ms, count, stack=1, cpu=0, skipped=None, sequence=3):
    body = {1: cpu, 2: 7, 3: 7, 4: None if skipped else stack, 6: count, 18: skipped}
    return packet("perf_sample", body, ts=ms * MS, sequence=sequence)


def test_a_clock_sample_weighs_one_tick_however_long_the_cpu_was_idle(load):
    lines = [{1: "inner", 2: "a.h", 3: 4}, {1: "outer", 2: "a.c", 3: 9}]
    trace = load(
        sampler({2: 100, 4: CPU_CLOCK}),
        sample(10, 10 * MS),
        sample(900, 900 * MS, stack=2),
        sample(910, 910 * MS, skipped=1),
        sample(920, 920 * MS, skipped=OUT_OF_SCOPE),
        sample(930, 930 * MS, stack=3),
        sample(940, 940 * MS, stack=77),
        packet("perf_sample", {1: 0, 17: 6}, ts=950 * MS, sequence=3),
        packet(61, {1: "/system/libapp.so", 2: "AB" * 20, 3: {1: 48, 2: lines}}),
    )
    assert trace.metrics("^period") == {"period/cpu-clock": 50 * MS, "period/cpu-clock/app": 50 * MS}
    library = ("/system/libapp.so", "ab" * 20, False)
    columns = "callchain_id, name, cut_short, inlined, line, path, build_id, is_kernel"
    assert trace.rows(columns, "perf_callchain", "ORDER BY callchain_id, depth") == [
        (1, "main", False, False, None, *library),
        (1, "work()", False, False, None, *library),
        (2, "work()", True, False, None, *library),
        (2, "schedule", True, False, None, "[kernel.kallsyms]", None, True),
        (3, "main", False, False, None, *library),
        (3, "outer", False, False, 9, *library),
        (3, "inner", False, True, 4, *library),
    ]
    assert trace.rows("callchain_id", "perf_sample", "ORDER BY ts") == [(1,), (2,), (None,), (3,), (None,)]
    assert trace.quality("cut_stacks") == {
        "(unwinding failed on the device)": 1,
        "(no stack: the process could not be read)": 1,
    }
    assert dict(trace.rows("cause, samples", "profile_gap")) == {"no_stack": 2, "cut_on_device": 1}
    assert trace.quality("lost_events") == {"perf": 6}
    assert trace.quality("unresolved_frames") == {"undefined stack id": 1}


def test_a_sampler_that_gave_up_has_no_total_and_its_export_says_so(load, shared):
    gave_up = packet("perf_sample", {19: {1: 1}}, ts=30 * MS, sequence=3)
    trace = load(sampler({2: 100, 4: CPU_CLOCK}), sample(10, 10 * MS), sample(20, 20 * MS), gave_up)
    assert trace.quality("lost_events") == {"perf: stopped at its memory limit": 1}
    assert trace.metrics("^period") == {}
    exported = Program(TRACEDOCK_DATABASE_URL=shared.url)("export", str(trace.id), "--format", "folded")
    assert exported.stdout.endswith(f"main;work() {20 * MS}\n")
    assert "the sampler stopped early" in exported.stderr


def test_a_varying_period_is_known_only_if_the_sample_before_it_is(load):
    def recording(sequence, other_process):
        taken = [(10, 500, 0), (90, 4000, 0), (20, 800, 0), (15, 70, 1)]  # in the order of unwinding
        samples = [sample(ms, count, cpu=cpu, sequence=sequence) for ms, count, cpu in taken]
        if other_process:
            samples.append(sample(80, 3900, skipped=OUT_OF_SCOPE, sequence=sequence))
        return sampler({2: 100, 4: CYCLES, 12: [sequence - 2]}, sequence=sequence) + b"".join(samples)

    trace = load(recording(3, other_process=True), recording(4, other_process=False))
    assert trace.rows("name", "perf_event", "ORDER BY event_type_id") == [("cycles:u",), ("cycles:k",)]
    periods = trace.rows("event_count", "perf_sample", "ORDER BY event_type_id, ts")
    assert [period for (period,) in periods] == [None, None, 300, 100, None, None, 300, None]
    assert trace.metrics("^period") == {"period/cycles:u": 400, "period/cycles:u/app": 400}
    assert trace.quality("missing_values") == {"period of a perf sample": 5}


def dump(index, ts, samples, pid=7, heap="libc.malloc", continued=None, flags=None, **header):
    body = {5: {1: pid, 2: samples, 11: heap, 13: 4096, **(flags or {})}, 6: continued, 7: index}
    return packet("profile_packet", body, ts=ts, sequence=5, **header)


def totals(stack, allocated, freed):
    return {1: stack, 2: allocated, 3: freed, 5: allocated // 10, 6: freed // 10}


def test_heap_dumps_are_running_totals(load):
    trace = load(
        dump(0, 10, [totals(1, 100, 0)], continued=1),
        dump(1, 10, [totals(3, 50, 50)], continued=1),
        packet(interned=STACKS, sequence=5),
        packet("profile_packet", {7: 2}, sequence=5),
        dump(3, 20, [totals(1, 900, 100)]),  # stack 3 is forgotten,
        dump(4, 30, [totals(1, 900, 700), totals(3, 60, 0)]),  # and starts again
        dump(5, 30, [totals(1, 40, 0)], heap="pool"),
        dump(6, 30, [totals(1, 7000, 0)], heap="com.android.art"),
        dump(7, 40, [totals(1, 10, 0)], pid=8, flags={7: 1}),
        dump(8, 15, [{1: 1, 8: 30, 9: 3}, {1: 3, 8: 20, 9: 2}], pid=9),
        dump(9, 25, [{1: 1, 8: 80, 9: 8}], pid=9),
    )
    columns = "pid, kind, allocated_bytes, live_bytes, live_count, peak_bytes"
    assert trace.rows(columns, "allocation_process", "ORDER BY 1, 2") == [
        (7, "malloc", 1010, 260, 26, 800),
        (7, "other", 40, 40, 4, 40),
        (8, "malloc", 10, 10, 1, 10),
        (9, "malloc", 80, 80, 8, 80),
    ]
    sites = trace.rows("function, live_bytes", "allocation_site", "AND process = 'app' AND kind = 'malloc'")
    assert dict(sites) == {"work()": 200, "[unknown]": 60}
    assert trace.rows("apply_size, release_size", "native_hook_statistic", "AND tag ~ 'art'") == [(7000, None)]
    assert trace.metrics("^heap") == {"heap_peak/app": 800, "heap_live/app": 260, "heap_peak/[unknown]": 80}
    assert trace.quality("lost_events") == {"heap profile: its buffer overran": 1}


def test_a_heap_that_was_dumped_once_has_no_peak(load):
    trace = load(dump(0, 10, [totals(1, 900, 800)], interned=STACKS))
    assert trace.metrics("^heap") == {"heap_live/app": 100}
    assert trace.quality("missing_values") == {"peak of a heap that was dumped once": 1}


def test_android_10_defines_its_stacks_for_one_dump_only(load):
    def with_tables(index, function, samples, sequence=5, continued=None):
        tables = {1: texts(function), 2: {1: 1, 2: 1}, 3: {1: 1, 2: [1]}}
        body = {**tables, 5: {1: 7, 2: samples}, 6: continued, 7: index}
        return packet("profile_packet", body, ts=10 * (index + 1), sequence=sequence)

    trace = load(
        with_tables(0, "first", [totals(1, 100, 100)]),
        with_tables(1, "second", [totals(1, 300, 0)], continued=1),
        with_tables(0, "elsewhere", [totals(1, 50, 0)], sequence=6),
        packet("profile_packet", {7: 2}, sequence=5),
    )
    assert dict(trace.rows("function, allocated_bytes", "allocation_site")) == {
        "first": 100,
        "second": 300,
        "elsewhere": 50,
    }


def test_a_samples_stack_is_that_of_its_incremental_state(load):
    swapped = STACKS | {7: [{1: 1, 2: [2, 1]}]}
    trace = load(sampler({2: 100}), sample(10, 1), sampler({2: 100}, swapped), sample(20, 2), sample(30, 3, stack=3))
    assert trace.rows("callchain_id", "perf_sample", "ORDER BY ts") == [(1,), (2,), (None,)]
    assert trace.rows("name", "perf_callchain", "AND is_leaf ORDER BY callchain_id") == [("work()",), ("main",)]


def test_hints_are_for_perfettos_recorder(shared, tmp_path):
    interned = {
        17: texts("libapp.so", "//anon"),
        19: [{1: 1, 7: [1]}, {1: 2, 7: [2]}, {1: 3}],
        6: [{1: iid, 3: iid, 4: 16} for iid in (1, 2, 3)],
        7: [{1: iid, 2: [iid]} for iid in (1, 2, 3)],
    }
    path = tmp_path / "unnamed.pftrace"
    path.write_bytes(APP + sampler({2: 100}, interned) + b"".join(sample(n, n, stack=n) for n in (1, 2, 3)))
    for command in ("inspect", "ingest"):
        done = Program(TRACEDOCK_DATABASE_URL=shared.url)(command, path)
        said = done.stdout + done.stderr
        assert all(advice in said for advice in ("--build-id", "Android's runtime", "/proc/PID/maps", "user_frames"))
        assert "perf record" not in said


@pytest.mark.parametrize("last", [dump(2, 20, [totals(1, 100, 0)]), dump(1, 20, [totals(1, 500, 0)], continued=1)])
def test_a_heap_whose_dumps_are_not_whole_gives_no_metric(load, last):
    trace = load(dump(0, 10, [totals(1, 100, 0)], interned=STACKS), last)
    assert trace.rows("live_bytes", "allocation_process") == [(100,)]
    assert trace.metrics("^heap") == {}
    assert trace.quality("lost_events") == {"heap profile: a dump is not whole": 1}


def test_late_symbols_name_samples_and_allocations(load, shared, tmp_path):
    library = Library(tmp_path)
    mapping = {1: 1, 2: 1, 4: 0x7000_0000, 6: library.vaddr - library.offset, 7: [1, 2], 8: library.offset}
    interned = {
        17: texts(*PATH.split("/")[1:]),
        16: texts(bytes.fromhex(library.build_id)),
        19: mapping,
        6: [{1: iid, 3: 1, 4: address - 1} for iid, address in enumerate(library.returns, 1)],
        7: {1: 1, 2: [2, 1]},
    }
    samples = sample(10, 1), sample(20, 2, skipped=1)
    trace = load(sampler({2: 100}, interned), *samples, dump(0, 10, [totals(1, 100, 0)], interned=interned))
    Program(TRACEDOCK_DATABASE_URL=shared.url)("symbols", "add", library.file)
    assert trace.rows("name, inlined, line", "perf_callchain", "ORDER BY depth") == FRAMES
    assert trace.rows("ip", "perf_callchain", "AND is_leaf") == [
        (0x7000_0000 + library.returns[0] - 1 - library.vaddr,)
    ]
    assert trace.rows("function, live_bytes", "allocation_site") == [("grow", 100)]
    assert trace.rows("cause, samples", "profile_gap") == [("no_stack", 1)]
