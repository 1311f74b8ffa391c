"""Whose time it is: synthetic traces with known owners, in every form."""

import json
from dataclasses import replace

import pytest

from support.expected import quality
from support.gate_warnings import other_warnings
from tracegen import container, ftrace, hiperf, proto, raw, text
from tracegen.ftrace import DEAD, IDLE, Task, begin, end, event, marker, switch, wakeup

MS = 1_000_000
FORMS = {
    "protobuf": lambda events: container.htrace(ftrace.record(events)),
    "text": text.encode,
    "raw": lambda events: raw.Dump().encode(events),
    "HongMeng": lambda events: raw.Dump(hongmeng=True).encode(events),
}
every_form = pytest.mark.parametrize("encode", FORMS.values(), ids=FORMS)


def cpu_ms(db, family="cpu_time"):
    rows = db.rows("SELECT name, value / 1e6 FROM metric WHERE starts_with(name, %s)", f"{family}/")
    return {name.removeprefix(f"{family}/"): value for name, value in rows}


def turns(*shares, start=0):
    """Each (task, ms, marker...) runs in turn on one CPU."""
    events, now, running = [], start + MS, IDLE
    for task, ms, *markers in shares:
        events.append(switch(now, running, task))
        events += [marker(now + 1000 * place, task, item) for place, item in enumerate(markers, 1)]
        now, running = now + round(ms * MS), task
    return [*events, switch(now, running, IDLE)]


@every_form
def test_the_tgid_outranks_a_containers_pid(ingest, db, encode):
    guest, kernel = Task(6500, 6500, "guest"), Task(15, 15, "rcu_preempt")
    ingest(encode(turns((guest, 10, "C|15|early|1", "B|15|bind", "C|15|queue|3", "E|15"), (kernel, 1))))
    assert cpu_ms(db) == {"guest": 10, "rcu_preempt": 1}
    assert db.value("SELECT pid FROM thread WHERE tid = 6500") == 6500
    assert db.rows("SELECT name, pid FROM counter ORDER BY ts") == [("early", 6500), ("queue", 6500)]
    assert quality(db, "owner_conflicts") == {"tgid against marker": 1}


@every_form
def test_async_slices_pair_within_their_container(ingest, db, encode):
    a, b = Task(6500, 6500, "appA"), Task(7500, 7500, "appB")
    writes = [(1, a, "S"), (3, b, "S"), (4, b, "F"), (11, a, "F")]
    ingest(encode([marker(ms * MS, task, f"{kind}|1|load|1") for ms, task, kind in writes]))
    assert db.rows("SELECT tid, dur FROM slice ORDER BY ts") == [(6500, 10 * MS), (7500, MS)]
    assert db.column("SELECT pid FROM process WHERE pid > 0 ORDER BY 1") == [6500, 7500]


@every_form
def test_a_service_can_end_another_processes_slice(ingest, db, encode):
    app, service = Task(800, 800, "app"), Task(900, 900, "service")
    ingest(encode(turns((app, 2, "S|800|launch|1"), (service, 1, "F|800|launch|1", "B|900|x", "E|900"))))
    assert db.rows("SELECT tid, dur FROM slice WHERE name = 'launch'") == [(800, 2 * MS)]


@every_form
def test_an_inner_pid_leads_to_its_process_whichever_thread_comes_first(ingest, db, encode):
    main, brief = Task(6500, 6500, "shop"), Task(6510, 0, "brief")
    ingest(encode(turns((brief, 3, "C|37700|n|1", "B|37700|a", "E|37700"), (main, 5, "B|37700|b", "E|37700"))))
    assert cpu_ms(db) == {"shop": 8}
    assert db.column("SELECT pid FROM counter") == [6500]
    assert db.column("SELECT pid FROM process WHERE pid > 0") == [6500]


@every_form
@pytest.mark.parametrize("pid", [1, 15, 37700])
def test_a_containers_pid_alone_gives_no_owner(ingest, db, encode, pid):
    init, kernel, guest = Task(1, 1, "init"), Task(15, 15, "rcu_preempt"), Task(6500, 0, "guest")
    ingest(encode(turns((init, 2, "B|1|x", "E|1"), (guest, 10, f"B|{pid}|bind", f"E|{pid}"), (kernel, 1))))
    assert cpu_ms(db) == {"init": 2, "rcu_preempt": 1, "[unknown]": 10}
    assert quality(db, "unowned_cpu_time") == {"sched_slice": 10 * MS}


@every_form
def test_without_tgids_markers_and_forks_tell(ingest, db, encode):
    main, render, pool = Task(800, 0, "app"), Task(801, 0, "render"), Task(802, 0, "pool")
    birth = event("task_newtask", MS + 1000, main, pid=802, comm="app", clone_flags=0x10000)
    ingest(encode(sorted([birth, *turns((main, 1), (pool, 2), (render, 4, "B|800|x", "E|800"))], key=lambda e: e.ts)))
    assert cpu_ms(db) == {"app": 7}


def test_a_tgid_that_comes_late_still_owns_the_early_rows(ingest, db):
    early, late = Task(6501, 0, "helper"), Task(6501, 6500, "helper")
    events = turns((early, 2, "C|15|n|1", "S|15|load|1"), (Task(6500, 6500, "shop"), 1), (late, 4, "F|15|load|1"))
    ingest(text.encode(events))
    assert cpu_ms(db) == {"shop": 7}
    assert db.column("SELECT pid FROM counter") == [6500]
    assert db.rows("SELECT tid, dur IS NOT NULL FROM slice") == [(6500, True)]


def test_a_hiperf_section_names_the_process(ingest, db):
    profile = hiperf.Recording()
    profile.comm(800, 800, "shop")
    profile.comm(800, 801, "pool")
    profile.sample(40 * MS, 800, 802, [0x1000])
    events = turns((Task(801, 0, "pool"), 30, "C|7|n|1"), (Task(802, 0, "io"), 20, "B|7|x"), (Task(900, 0, "other"), 1))
    ingest(FORMS["protobuf"](events) + container.hiperf_section(profile.encode()))
    assert cpu_ms(db) == {"shop": 50, "[unknown]": 1}
    assert db.column("SELECT pid FROM counter") == [800]


def test_a_poll_shows_a_main_thread(ingest, db):
    poll = proto.encode("ProcessData", processesinfo=[{"pid": 6500, "name": "com.example.shop"}])
    events = turns((Task(6500, 0, "xample.shop"), 3, "B|377|x"), (Task(6501, 0, "pool"), 4, "B|377|y"))
    ingest(container.htrace(container.record("process-plugin", poll, ts=MS), ftrace.record(events)))
    assert cpu_ms(db) == {"com.example.shop": 7}


LISTINGS = {
    "toybox": """USER PID PPID VSZ RSS WCHAN PC S NAME COMM
        root 2 0 0 0 kthreadd 0 S [kthreadd] kthreadd
        u0_a1 800 1 1000 100 0 0 S com.example.shop xample.shop
        root 900 1 10 10  0 S /system/bin/netd netd
        root 950 1 10 10 0 0 S unseen unseen
        USER PID TID CMD
        u0_a1 800 800 xample.shop
        u0_a1 800 801 pool 1""",
    "toolbox": """USER PID PPID VSIZE RSS WCHAN PC NAME
        root 2 0 0 0 ffffffff 00000000 S kthreadd
        u0_a1 800 1 1000 100 ffffffff 4003e2cc S com.example.shop
        u0_a1 801 800 1000 100 c00a1b2c 4003e4a0 S pool 1
        root 900 1 10 10 ffffffff 00000000 S /system/bin/netd""",
}


def page(listing, events, *, tgid, listing_first=True):
    parts = [f"PROCESS DUMP\n{listing}\n", text.encode(events, text.Layout(tgid=tgid)).decode()]
    scripts = [f'<script class="trace-data" type="application/text">\n{part}</script>\n' for part in parts]
    return f"<!DOCTYPE html>\n<html><body>\n{''.join(scripts if listing_first else scripts[::-1])}</body>".encode()


@pytest.mark.parametrize("listing_first", [True, False])
@pytest.mark.parametrize("listing", LISTINGS.values(), ids=LISTINGS)
def test_a_pages_listing_gives_processes(ingest, db, listing, listing_first):
    events = turns((Task(801, 800, "pool 1"), 30), (Task(2, 2, "kthreadd"), 1), (Task(900, 900, "netd"), 2))
    ingest(page(listing, events, tgid=False, listing_first=listing_first))
    assert cpu_ms(db) == {"com.example.shop": 30, "kthreadd": 1, "netd": 2}
    assert db.column("SELECT pid FROM process ORDER BY 1") == [0, 2, 800, 900]


@pytest.mark.parametrize(("name", "owner"), [("pool 1", "com.example.shop"), ("earlier", "[unknown]")])
@pytest.mark.parametrize("listing", LISTINGS.values(), ids=LISTINGS)
def test_a_listing_holds_for_a_dead_thread_of_that_name(ingest, db, listing, name, owner):
    thread = Task(801, 800, name)
    ingest(page(listing, [switch(MS, IDLE, thread), switch(6 * MS, thread, IDLE, state=DEAD)], tgid=False))
    assert cpu_ms(db) == {owner: 5}


def test_a_listed_kernel_thread_can_have_spaces(ingest, db):
    listing = "USER PID PPID VSZ RSS WCHAN PC S NAME COMM\nroot 71 2 0 0 0 0 S [irq/9-pm bat]   [irq/9-pm bat]"
    ingest(page(listing, turns((Task(71, 71, "irq/9-pm bat"), 2)), tgid=False))
    assert cpu_ms(db) == {"irq/9-pm bat": 2}


def test_a_listing_does_not_rename_what_the_events_name(ingest, db):
    ingest(page(LISTINGS["toybox"], turns((Task(800, 800, "xample.shop"), 3)), tgid=True))
    assert cpu_ms(db) == {"xample.shop": 3}


@every_form
def test_processes_with_an_idle_main_thread_stay_apart_under_stable_names(ingest, db, encode):
    def names(pid, *shares):
        threads = [(Task(pid + place, pid, name), ms) for place, (name, ms) in enumerate(shares, 1)]
        trace_id = ingest(encode(turns(*threads, (Task(pid + 101, pid + 100, "io"), 10))))
        return dict(
            db.rows("SELECT name, value / 1e6 FROM metric WHERE trace_id = %s AND name LIKE 'cpu_time/%%'", trace_id)
        )

    assert names(800, ("pool", 20), ("render", 10)) == {
        "cpu_time/[process of pool]": 30,
        "cpu_time/[process of io]": 10,
    }
    assert names(3000, ("render", 40), ("binder", 1), ("pool", 20)) == {
        "cpu_time/[process of pool]": 61,
        "cpu_time/[process of io]": 10,
    }


def test_a_pools_serial_numbers_are_no_part_of_such_a_name(ingest, db):
    threads = [Task(801, 800, "OS_FFRT_2_346"), Task(901, 900, "OS_FFRT_2_17"), Task(902, 900, "timer")]
    ingest(text.encode(turns(*((thread, 1) for thread in threads))))
    assert cpu_ms(db) == {"[process of OS_FFRT_2_#]": 1, "[process of timer]": 2}


@every_form
def test_a_thread_that_is_renamed_while_it_runs(ingest, db, encode):
    before, after = Task(700, 700, "launcher"), Task(700, 700, "newtool")
    ingest(encode([switch(MS, IDLE, before), wakeup(5 * MS, Task(800, 800, "other"), by=after)]))
    assert db.value("SELECT name FROM thread WHERE tid = 700") == "newtool"


def test_systraces_placeholder_is_no_name(ingest, db):
    app = Task(700, 700, "app")
    ingest(text.encode([*turns((app, 3)), switch(5 * MS, IDLE, app), begin(6 * MS, Task(700, 700, "<700>"), "x")]))
    assert cpu_ms(db) == {"app": 3}


@every_form
def test_no_rename_is_supposed_where_renames_are_recorded(ingest, db, encode):
    app, noted, other = Task(700, 700, "app"), Task(700, 700, "appspawn"), Task(800, 800, "other")
    rename = event("task_rename", MS // 2, other, cpu=1, pid=800, newcomm="other")
    ingest(encode([rename, *turns((app, 3)), switch(5 * MS, IDLE, app), begin(6 * MS, noted, "x")]))
    assert cpu_ms(db) == {"app": 3}


def test_a_recorders_old_note_does_not_undo_a_rename(ingest, db):
    noted = Task(700, 700, "appspawn")
    rename = event("task_rename", 2 * MS, noted, pid=700, newcomm="camera")
    ingest(text.encode([switch(MS, IDLE, noted), rename, begin(3 * MS, noted, "x"), end(4 * MS, noted)]))
    assert db.value("SELECT name FROM thread WHERE tid = 700") == "camera"


@every_form
def test_the_first_owner_of_a_tid_does_not_get_the_last_ones_tgid(ingest, db, encode):
    first, last, main = Task(801, 800, "first"), Task(801, 900, "last"), Task(900, 900, "app")
    death = replace(switch(4 * MS, first, IDLE, state=DEAD), emitter=last)  # as looked up after the recording
    ingest(encode([switch(MS, IDLE, first), death, *turns((last, 5), (main, 1), start=5 * MS)]))
    assert cpu_ms(db) == {"app": 6, "[unknown]": 3}
    assert quality(db, "owner_conflicts") == {"tgid of another owner of the tid": 1}


@every_form
def test_a_slice_has_its_threads_pid_when_the_tgid_is_stale(ingest, db, encode):
    pool, app, other = Task(801, 900, "pool"), Task(800, 800, "app"), Task(900, 900, "other")
    first = [switch(MS, IDLE, pool), marker(2 * MS, pool, "B|800|x"), marker(3 * MS, pool, "E|800")]
    later = turns((app, 1), (other, 1), (pool, 1), start=5 * MS)
    ingest(encode([*first, switch(4 * MS, pool, IDLE, state=DEAD), *later]))
    assert db.rows("SELECT s.pid, t.pid FROM slice s JOIN thread t USING (trace_id, itid)") == [(800, 800)]


def test_inspect_shows_time_without_a_process(offline, tmp_path):
    (tmp_path / "trace").write_bytes(text.encode(turns((Task(801, 0, "pool"), 30))))
    assert "no process     30.000 ms of CPU time" in offline("inspect", tmp_path / "trace").stdout
    assert offline.json("inspect", tmp_path / "trace")["quality"]["unowned_cpu_time"] == 30 * MS


@pytest.fixture
def gate(ingest, tracedock, tmp_path):
    def call(run, policy=None):
        for build in ["old", "new"]:
            for serial, jitter in enumerate([1, 1.004, 0.996, 1.002, 0.998]):
                shares = [(task, ms * jitter, *rest) for task, ms, *rest in run(build == "new", serial)]
                ingest(FORMS["protobuf"](turns(*shares, start=(build == "new") * MS)), "--build", build)
        (tmp_path / "policy.json").write_text(json.dumps(policy or {}))
        flags = ["--baseline", "old", "--candidate", "new", "--policy", tmp_path / "policy.json"]
        result = tracedock.json("gate", *flags, check=False)
        return result, [
            metric["name"] for metric in result["metrics"] if metric["verdict"] == "regression" and metric["gated"]
        ]

    return call


def test_a_regression_in_a_containers_main_thread_is_red(gate):
    def run(is_new, _):
        return [(Task(6500, 6500, "shop"), 100 + 50 * is_new, "B|37700|frame"), (Task(6501, 6500, "helper"), 20)]

    result, red = gate(run, {"metrics": ["cpu_time/shop"]})
    assert (red, other_warnings(result)) == (["cpu_time/shop"], [])


def without_tgids(growth):
    def run(is_new, serial):
        noise = (Task(900, 0, "service"), [3000, 2000, 4000, 2500, 3500][serial])
        return [(Task(500, 0, "app"), 50, "B|500|Frame", "E|500"), (Task(501, 0, "pool"), 200 + growth * is_new), noise]

    return run


@pytest.mark.parametrize("policy", [None, {"metrics": ["cpu_time/app"]}, {"metrics": ["cpu_time/*"]}])
def test_threads_without_a_process_are_judged_by_name(gate, policy):
    result, red = gate(without_tgids(100), policy)
    assert (result["verdict"], red) == ("regression", ["thread_cpu_time/[unknown]/pool"])
    assert result["warnings"][0].startswith("3298.000 ms of CPU time a run has no process (baseline: 3198.000 ms)")


def test_a_pass_says_how_much_time_has_no_process(gate):
    result, _ = gate(without_tgids(0), {"metrics": ["cpu_time/app"]})
    assert result["verdict"] == "pass"
    assert "has no process" in result["warnings"][0]


@pytest.mark.parametrize(
    "rules", [["slice_sum/Frame"], ["cpu_time/app", {"name": "cpu_time/[unknown]", "mode": "ignore"}]]
)
def test_a_policy_that_has_no_use_for_that_time(gate, rules):
    result, _ = gate(without_tgids(100), {"metrics": rules})
    assert (result["verdict"], other_warnings(result)) == ("pass", [])


def test_the_gate_says_when_lost_switches_hide_time(ingest, tracedock):
    app, other = Task(500, 500, "app"), Task(600, 600, "other")
    for serial in range(6):
        events = turns((app, 50), start=serial * MS)
        if serial >= 3:  # the switch from app to other is missing
            events += [switch(100 * MS, IDLE, app), switch(120 * MS, other, IDLE)]
        ingest(text.encode(events), "--build", serial // 3)
    (warning,) = other_warnings(tracedock.json("gate", "--baseline", 0, "--candidate", 1))
    assert "up to 20.000 ms of CPU time a run is in no metric" in warning
