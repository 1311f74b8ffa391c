"""Perfetto's kernel events and process trees, on synthetic traces."""

import random
from dataclasses import replace

import pytest

from support.database import temporary_database
from support.program import Ingest, Program
from tracegen import container, ftrace, perfetto, scenario
from tracegen.ftrace import IDLE, Task, event, switch
from tracegen.perfetto_ftrace import bundle, process_tree

APP, WORKER, OTHER = Task(500, 500, "app"), Task(501, 500, "worker"), Task(700, 700, "other")
TREE = process_tree([APP, WORKER, OTHER], 1)
AS_THREAD, SHARING_MEMORY = 0x10100, 0x100  # clone_flags


@pytest.fixture(scope="module")
def load(postgres, template, tmp_path_factory):
    """Loads packets, and gives a function that selects columns from one of that trace's views."""
    with temporary_database(postgres.database_url, template) as db:
        ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), tmp_path_factory.mktemp("traces"))

        def load(*packets):
            trace = ingest(b"".join(packets))
            return lambda columns, view, where="true": sorted(
                db.rows(f"SELECT {columns} FROM {view} WHERE trace_id = {trace} AND {where}"), key=str
            )

        yield load


def waking(ts, woken, **more):
    return replace(ftrace.wakeup(ts, woken), kind="sched_waking", **more)


def counts(select, kind):
    return dict(select("subject, count", "quality", f"kind = '{kind}'"))


def test_one_scenario_gives_the_same_metrics_in_both_formats(load):
    model = scenario.Model("phone", 2_000_000, 1, 8_000_000)
    htrace, pftrace = (
        load(record(random.Random(1), model, {})) for record in (scenario.record_run, scenario.record_perfetto_run)
    )
    families = {name.split("/")[0] for (name,) in pftrace("name", "metric")}
    assert families >= {"cpu_time", "runnable_time", "slice_sum", "jank_rate", "startup", "period", "rss_peak"}
    for view, columns in {
        "metric": "name, value, unit",
        "profile_function": "process, function, self_period, total_period",
        "process_memory": "ts, pid, vm_size_kb, vm_rss_kb, rss_anon_kb",
    }.items():
        assert pftrace(columns, view) == htrace(columns, view) != []
    meminfo = "ts, name, value", "system_memory", "name ~ '^Mem'"  # OpenHarmony's polls also have zram
    assert pftrace(*meminfo) == htrace(*meminfo) != []


def test_other_kinds_of_event_give_the_same_rows_in_both_formats(load):
    request = {"dev": 8, "sector": 64, "nr_sector": 8, "rwbs": "R"}
    kinds = {
        "irq_handler_entry": {"irq": 7, "name": "timer"},
        "irq_handler_exit": {"irq": 7},
        "softirq_entry": {"vec": 1},
        "softirq_exit": {"vec": 1},
        "ipi_entry": {"reason": "call"},
        "ipi_exit": {"reason": "call"},
        "sys_enter": {"id": 63},
        "sys_exit": {"id": 63, "ret": 2},
        "block_rq_insert": {**request, "bytes": 4096},
        "block_rq_issue": {**request, "bytes": 4096},
        "block_rq_complete": {**request, "error": 5},
        "cpu_frequency_limits": {"min_freq": 300, "max_freq": 900, "cpu_id": 1},
        "clk_set_rate": {"name": "ddr", "rate": 5},
    }
    events = [event(kind, 10 * at, WORKER, **fields) for at, (kind, fields) in enumerate(kinds.items(), 1)]
    htrace, pftrace = load(container.htrace(ftrace.record(events))), load(TREE, bundle(events))
    for view, count in {"slice": 4, "block_request": 1, "counter": 3}.items():
        rows = pftrace(f"to_jsonb({view}) - 'trace_id'", view)
        assert rows == htrace(f"to_jsonb({view}) - 'trace_id'", view)
        assert len(rows) == count


def test_compact_events_take_their_thread_from_the_switch_before(load):
    select = load(
        TREE,
        bundle([waking(100, APP), switch(110, OTHER, APP)]),
        bundle([switch(115, IDLE, OTHER)], cpu=1),
        bundle([waking(120, WORKER), switch(130, APP, WORKER, state=ftrace.UNINTERRUPTIBLE)]),
        bundle([waking(140, APP, flags=ftrace.HARD_INTERRUPT), switch(150, WORKER, APP)]),
        bundle([], more={3: 1}),
        bundle([waking(200, WORKER), switch(210, OTHER, WORKER), switch(220, WORKER, IDLE)]),
        bundle([switch(300, APP, IDLE)], cpu=1, dropped=1),
    )
    assert select("ts, dur, tid, end_state", "sched_slice", "tid <> 0") == [
        (110, 20, 500, "D"),
        (115, None, 700, None),
        (130, 20, 501, "S"),
        (150, None, 500, None),
        (210, 10, 501, "S"),
    ]
    assert select("ts, waker_tid, in_interrupt", "wakeup") == [
        (100, None, None),
        (120, 500, None),
        (140, 501, True),
        (200, None, None),
    ]
    assert select("ts, dur", "thread_state", "tid = 501 AND state = 'R'") == [(120, 10), (200, 10)]
    assert counts(select, "lost_events")["ftrace cpu 0"] == 1


def test_an_event_that_two_data_sources_recorded_counts_once(load):
    first = [switch(10, IDLE, APP), ftrace.begin(20, APP, "a"), ftrace.begin(20, APP, "b"), ftrace.end(30, APP)]
    second = [*first, ftrace.end(40, APP), switch(50, APP, IDLE)]
    select = load(TREE, bundle(first), bundle(second, compact=False, sequence=9))
    assert select("name, dur", "slice") == [("a", 20), ("b", 10)]
    assert select("ts, dur", "sched_slice", "tid <> 0") == [(10, 40)]
    assert counts(select, "skipped_events") == {"copy from another data source": 4}


def test_what_the_packets_beside_the_bundles_say(load):
    def statistics(phase, overrun):
        return perfetto.packet("ftrace_stats", {1: phase, 2: {1: 1, 3: overrun}})

    local_clock = {5: 3, 6: 500, 7: 10_500}
    generic, described, unknown = ({1: 400, 2: 500, n: {1: "mali"}} for n in (327, 70_000, 70_001))
    blocked = [event("sched_blocked_reason", 330, pid=tid, caller=tid, io_wait=0) for tid in (500, 700)]
    events = [
        switch(90, IDLE, APP),
        switch(190, APP, IDLE),
        switch(300, IDLE, APP),
        switch(310, APP, OTHER, state=ftrace.UNINTERRUPTIBLE),
        switch(320, OTHER, WORKER, state=ftrace.UNINTERRUPTIBLE),
        switch(340, WORKER, IDLE, state=0x40),
    ]
    others = {2: [generic, described, unknown, {1: 400, 326: b""}], 10: 200, 11: {1: 70_000, 2: {1: "vendor"}}}
    select = load(
        perfetto.packet("system_info", {1: {3: "4.9.270-g862f"}}),
        perfetto.packet("service_event", {2: 1}, ts=10_100),
        statistics(1, 5),
        bundle(events + blocked, more=local_clock, interned={26: {1: 500, 2: "do_page_fault"}}),
        bundle([], cpu=1, more=others),
        statistics(2, 12),
    )
    assert select("ts, tid, end_state", "sched_slice", "tid <> 0") == [
        (10_300, 500, "D"),
        (10_310, 700, "D"),
        (10_320, 501, "X"),
    ]
    assert select("tid, blocked_function", "thread_state", "NOT io_wait") == [(500, "do_page_fault"), (700, None)]
    assert counts(select, "lost_events") == {"ftrace cpu 1": 7}
    assert counts(select, "skipped_events") == {
        "before the recording began": 1,
        "before all CPUs have events": 1,
        "mali": 1,
        "vendor": 1,
        "event 70001": 1,
        "oom_score_adj_update": 1,
    }


def test_the_systems_packets_stay_on_the_boot_clock_under_another_primary_one(load):
    select = load(
        perfetto.snapshot(primary="monotonic", monotonic=100, boottime=9_000),
        perfetto.packet("service_event", {2: 1}, ts=9_000),
        bundle([switch(9_100, IDLE, APP), switch(9_200, APP, IDLE)]),
        perfetto.packet("process_stats", {1: {1: 500, 3: 64}}, ts=9_150),
        perfetto.packet("sys_stats", {1: {1: 1, 2: 64}}, ts=9_160),
    )
    assert select("ts, dur", "sched_slice", "tid <> 0") == [(9_100, 100)]
    assert select("ts", "process_memory") + select("ts", "system_memory") == [(9_150,), (9_160,)]


def test_an_older_recorders_ring_buffer_counts_from_where_it_has_all_cpus(load):
    """The end of "moved" was on CPU 0, in the part of the first round that was overwritten."""
    bundles = [
        bundle([ftrace.begin(10, APP, "moved")], cpu=2),
        bundle([ftrace.begin(110, APP, "whole"), ftrace.end(120, APP), ftrace.end(190, APP)], cpu=0),
        bundle([ftrace.begin(130, OTHER, "other")], cpu=2),
        bundle([ftrace.end(290, OTHER)], cpu=1),
    ]
    wrapped, whole = (load(TREE, *bundles, perfetto.packet("trace_stats", {1: {3: chunks}})) for chunks in (1, 0))
    assert wrapped("name, dur", "slice") == [("other", 160), ("whole", 10)]
    assert counts(wrapped, "skipped_events") == {"before all CPUs have events": 1}
    assert whole("dur", "slice", "name = 'moved'") == [(180,)]


def test_a_reused_tid_and_an_unlisted_thread_go_to_their_own_process(load):
    reborn, brief = Task(501, 700, "reborn"), Task(502, 700, "brief")

    def run(ts, task):
        binder = event("binder_transaction", ts + 1, task, debug_id=ts, flags=1, reply=0, code=0)
        return [switch(ts, IDLE, task), binder, switch(ts + 10, task, IDLE, state=ftrace.DEAD)]

    def born(ts, task, by):
        return event("task_newtask", ts, by, pid=task.tid, comm=task.name, clone_flags=AS_THREAD)

    names = [{1: 500, 3: ["/bin/app", "-x"]}, {1: 700, 3: "other: idle"}, {1: 9, 2: 2, 3: "kworker/0:1-events"}]
    select = load(
        perfetto.packet("process_tree", {1: names, 2: {1: 501, 3: 500}}, ts=1),
        bundle([*run(100, WORKER), born(200, reborn, OTHER), born(210, brief, reborn), *run(300, brief)]),
        process_tree([reborn], 350),
        bundle(run(400, reborn)),
    )
    assert select("name, pid", "thread", "tid IN (501, 502)") == [("brief", 700), ("reborn", 700), ("worker", 500)]
    assert select("ts, pid", "slice") == [(101, 500), (301, 700), (401, 700)]
    assert select("name", "process", "pid <> 0") == [("/bin/app",), ("kworker/0:1",), ("other:",)]
    assert counts(select, "owner_conflicts") == {}


def test_memory_goes_to_the_owner_of_the_address_space(load):
    child, reclaimer = Task(800, 800, "child"), Task(90, 90, "kswapd0")

    def anonymous(ts, by, space, own, size, kind="rss_stat"):
        return event(kind, ts, by, member=1, size=size, curr=own, mm_id=space)

    events = [
        anonymous(10, WORKER, 1, 1, 4096),
        anonymous(20, reclaimer, 1, 0, 2048, "rss_stat_throttled"),
        anonymous(30, OTHER, 9, 0, 1),  # of a space that nobody has claimed
        event("task_newtask", 40, APP, pid=child.tid, comm="child", clone_flags=SHARING_MEMORY),
        anonymous(50, child, 1, 1, 8192),
        event("task_rename", 60, child, pid=child.tid, newcomm="sh"),
        anonymous(70, child, 2, 1, 512),
        event("sched_process_exit", 80, child, pid=child.tid, comm="sh"),
        anonymous(90, OTHER, 2, 0, 1),  # a fork has reused the space
        event("rss_stat", 95, OTHER, member=1, size=1),  # an old kernel's, which may be anybody's
    ]
    select = load(TREE, bundle(events))
    assert select("ts, pid, value", "counter", "kind = 'memory' AND name = 'mem.rss.anon'") == [
        (10, 500, 4096),
        (20, 500, 2048),
        (50, 500, 8192),
        (70, 800, 512),
    ]
    assert counts(select, "skipped_events") == {"rss_stat of no known process": 3}


@pytest.mark.parametrize(
    "damage",
    [
        {1: 8192},
        {2: b"\x08"},
        {4: {1: b"\1\1", 2: b"\0", 3: b"\1", 4: b"\1", 5: "a", 6: b"\0"}},
        {4: {7: b"\1", 8: b"\1", 9: b"\0", 11: b"\0"}},
    ],
    ids=["cpu", "event", "short list", "no such name"],
)
def test_a_damaged_bundle_is_refused(tmp_path, damage):
    path = tmp_path / "damaged"
    path.write_bytes(TREE + bundle([], more=damage) + TREE)
    assert Program().json("inspect", path, check=False)["error"]["code"] == "malformed"
