"""Metrics that a project defines, on synthetic traces whose values were worked out by hand."""

import json
import os
import pty
import re
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from support.kafka import Pipeline
from support.program import Program
from support.roles import login
from support.secure import pgbouncer
from support.stack import ROOT
from test_symbols import LIBRARY, compile_c, samples_in
from tracegen import container, ftrace, hiperf, proto

MS, KIB = 1_000_000, 1024
APP, HELPER = ftrace.Task(100, 100, "com.example.app"), ftrace.Task(101, 100, "helper")
OTHER = ftrace.Task(200, 200, "other")

MANUAL = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)[1])["metrics"]
PAGE_LOAD = MANUAL[0]
LOADING = {"from": PAGE_LOAD["from"], "to": PAGE_LOAD["to"]}
DRAWS = {"slice": "H:Draw", "process": "com.example.*"}


def spans(task, cpu, *slices):
    return [
        event
        for name, start, end in slices
        for event in (ftrace.begin(start * MS, task, name, cpu=cpu), ftrace.end(end * MS, task, cpu=cpu))
    ]


def turns(task, cpu, *times):
    return [
        event
        for start, end, state in times
        for event in (
            ftrace.switch(start * MS, ftrace.IDLE, task, cpu=cpu),
            ftrace.switch(end * MS, task, ftrace.IDLE, cpu=cpu, state=state),
        )
    ]


def htrace(events, *records):
    return container.htrace(ftrace.record(sorted(events, key=lambda event: event.ts)), *records)


def timeline():
    """The page loads from 12 to 50 ms. The application draws from 20 to 40, and from 44 to 46."""
    queue = {15: 2, 23: 6, 36: 4, 42: 100, 43: 1, 51: 9}
    events = [
        *turns(APP, 0, (10, 25, ftrace.PREEMPTED), (28, 30, ftrace.UNINTERRUPTIBLE), (35, 60, ftrace.SLEEPING)),
        ftrace.wakeup(34 * MS, APP),
        *spans(
            APP, 0, ("H:Draw", 20, 40), ("H:Draw", 22, 24), ("H:Draw", 44, 46), ("5%_\\", 47, 48), ("5ab\\", 52, 55)
        ),
        *[ftrace.marker(at * MS, APP, f"C|100|H:Queue|{value}\n") for at, value in queue.items()],
        *turns(HELPER, 1, (10, 14, ftrace.SLEEPING), (41, 54, ftrace.SLEEPING)),
        ftrace.wakeup(40 * MS, HELPER, cpu=1),
        ftrace.begin(12 * MS, HELPER, "H:load status changed", cpu=1),
        ftrace.begin(13 * MS, HELPER, "H:load status changed again", cpu=1),
        ftrace.begin(50 * MS, HELPER, "H:PageLoadEndedPrompt", cpu=1),
        ftrace.begin(53 * MS, HELPER, "H:PageLoadEndedPrompt", cpu=1),
        *turns(OTHER, 2, (10, 60, ftrace.SLEEPING)),
        ftrace.begin(11 * MS, OTHER, "H:PageLoadEnded earlier", cpu=2),
        *spans(OTHER, 2, ("H:Draw", 20, 30)),
    ]
    polls = [
        container.record(
            "memory-plugin",
            proto.encode(
                "MemoryData", processesinfo=[{"pid": 100, "name": APP.name, "vm_size_kb": 9, "vm_rss_kb": kb}]
            ),
            ts=at * MS,
        )
        for at, kb in {11: 1000, 30: 5000, 45: 3000, 55: 9000}.items()
    ]
    return htrace(events, *polls)


def profile():
    recording = hiperf.Recording()
    recording.comm(100, 100, APP.name)
    at = recording.library([100], "/lib/libapp.so", 0x10000, ["main", "Image::Decode"])
    at |= recording.library([100], "/lib/libpng.so", 0x20000, ["Png::DecodeRow", "Png::DecodeRow.isra.0", "inflate"])
    stacks = {
        1: ["main"],
        20: ["main", "Image::Decode"],
        300: ["main", "Image::Decode", "Png::DecodeRow"],
        4000: ["main", "Image::Decode", "Png::DecodeRow.isra.0", "inflate"],
        50000: ["main", "inflate"],
    }
    for ts, (period, stack) in enumerate(stacks.items()):
        recording.sample(ts, 100, 100, [at[name] for name in reversed(stack)], period=period)
    return recording.encode()


def page_load(ms, start=1):
    names = {start: "H:load status changed", start + ms: "H:PageLoadEndedPrompt"}
    events = [ftrace.begin(round(at * MS), HELPER, name) for at, name in names.items()]
    return htrace(events + spans(APP, 1, ("H:Draw", start, start + 2)))


# Each with its value; None if it has none.
OF_TIMELINE = {
    "page_load": (MANUAL[0], 38 * MS),
    "draw_cpu": (MANUAL[1], (5 + 2 + 5 + 2) * MS),
    "long_calls": (MANUAL[3], 2),
    "draw_runnable": ({"measure": "runnable_time", "during": DRAWS}, (3 + 1) * MS),
    "draw_blocked": ({"measure": "blocked_time", "during": DRAWS}, 4 * MS),
    "other_blocked": ({"measure": "blocked_time", "process": "other", "during": DRAWS}, 0),
    "other_cpu": ({"measure": "cpu_time", "process": "other", "during": DRAWS}, 22 * MS),
    "load_cpu": ({"measure": "cpu_time", **LOADING}, (13 + 2 + 15 + 2 + 9) * MS),
    "helper_sleep": ({"measure": "sleeping_time", "thread": "help?r", **LOADING}, 26 * MS),
    "draw_time": (DRAWS, 22 * MS),
    "all_draw_time": ({"measure": "duration", "during": {"slice": "H:Draw"}}, 32 * MS),
    "draws": ({"measure": "count", **DRAWS}, 3),
    "draw_mean": ({"measure": "mean", **DRAWS}, 8 * MS),
    "draw_p50": ({"measure": "p50", **DRAWS}, 2 * MS),
    "draw_p70": ({"measure": "p70", "slice": "H:Draw"}, 10 * MS),
    "draw_max": ({"measure": "max", **DRAWS}, 20 * MS),
    "no_wildcards": ({"slice": "5%_\\"}, 1 * MS),
    "none_while_loading": ({"measure": "count", "slice": "5ab*", **LOADING}, 0),
    "none_as_hoped": ({"measure": "count", "slice": "H:Jank", "allow_zero": True}, 0),
    "misspelt": ({"measure": "count", "slice": "H:Drwa"}, None),
    "backwards": ({"from": {"slice": "5ab*"}, "to": {"slice": "H:Draw"}}, None),
    "nobodys_cpu": ({"measure": "cpu_time", "process": "nobody"}, None),
    "queue_max": ({"counter": "H:Queue", "during": DRAWS}, 6),
    "queue_mean": ({"measure": "mean", "counter": "H:Queue", "during": DRAWS}, (3 * 2 + 13 * 6 + 4 * 4 + 2 * 1) / 22),
    "queue_last": ({"measure": "last", "counter": "H:Q*", "during": DRAWS}, 1),
    "queue_growth": ({"measure": "growth", "counter": "H:Queue", "during": DRAWS}, 4 - 2),
    "load_rss": ({"memory": "rss", **LOADING}, 5000 * KIB),
    "load_rss_growth": ({"measure": "growth", "memory": "rss", **LOADING}, 2000 * KIB),
    "rss_between_polls": ({"memory": "rss", "during": {"slice": "5%*"}}, None),
    "windowed": ({"unit": "ns", "sql": "SELECT max(dur) FROM slice_window($1, 41000000, 49000000) -- a;b"}, 2 * MS),
}
OF_PROFILE = {
    "decode_cycles": (MANUAL[2], 4320),
    "decode_self": ({"measure": "self_period", "function": "*::Decode*"}, 320),
    "row_cycles": ({"function": "Png::DecodeRow", "event": "hw-cpu-cycles", "process": "com.*"}, 4300),
    "png_cycles": ({"library": "libpng.so"}, 54300),
    "app_self": ({"measure": "self_period", "library": "libapp*"}, 21),
    "all_libraries": ({"library": "lib*"}, 54321),
    "other_event": ({"function": "main", "event": "instructions"}, None),
}
ALL = [{**definition, "name": name} for name, (definition, _) in (OF_TIMELINE | OF_PROFILE).items()]


def expected(cases):
    return pytest.approx({name: value for name, (_, value) in cases.items() if value is not None}, rel=1e-12)


def define(program, *definitions, flags=(), check=True):
    return program("metrics", "add", "-", *flags, input=json.dumps({"metrics": definitions}), check=check)


def lines(done):
    return {item["name"]: item for item in map(json.loads, done.stdout.splitlines())}


def tallies(program):
    return lines(program("metrics", "list", "--json"))


def values(db, trace):
    sql = "SELECT name, value FROM metric WHERE trace_id = %s AND name IN (SELECT name FROM metric_definition)"
    return dict(db.rows(sql, trace))


def run_values(db, name):
    return db.rows("SELECT project, value FROM run_metric JOIN run USING (run_id) WHERE name = %s ORDER BY 1, 2", name)


def test_events_of_one_instant_do_not_depend_on_how_they_are_stored(tracedock, ingest, db):
    define(
        tracedock,
        *({"name": measure, "measure": measure, "counter": "H:Queue"} for measure in ("mean", "last", "growth")),
        {"name": "cpu", "measure": "cpu_time", "from": {"slice": "H:Open"}, "to": {"slice": "H:Shown"}},
    )
    events = [
        *(ftrace.marker(at * MS, APP, f"C|100|H:Queue|{value}") for at in range(200) for value in (9, 1)),
        *turns(APP, 0, (0, 10, ftrace.SLEEPING)),
        *turns(OTHER, 1, (0, 200, ftrace.SLEEPING)),
        *spans(APP, 0, ("H:Open", 1, 9), ("H:Shown", 100, 101)),
        *spans(OTHER, 1, ("H:Open", 1, 2)),
    ]
    assert values(db, ingest(htrace(events))) == {"mean": 1, "last": 1, "growth": 1 - 9, "cpu": 9 * MS}


@pytest.mark.parametrize("way", ["load", "backfill"])
def test_each_kind_has_its_hand_worked_value(tracedock, ingest, db, way):
    if way == "load":
        define(tracedock, *ALL)
    events, samples = ingest(timeline()), ingest(profile())
    if way == "backfill":
        tried = lines(tracedock("metrics", "try", "-", events, "--json", input=json.dumps({"metrics": ALL})))
        assert {name: item["value"] for name, item in tried.items() if "value" in item} == expected(OF_TIMELINE)
        assert db.value("SELECT count(*) FROM store.metric_value") == 0
        assert "metrics backfill" in define(tracedock, *ALL).stdout
        assert tallies(tracedock)["page_load"]["pending"] == 2
        assert "Traces evaluated: 2." in tracedock("metrics", "backfill").stdout
    assert db.rows("SELECT name, error FROM defined_metric WHERE status NOT IN ('measured', 'unmatched')") == []
    assert values(db, events) == expected(OF_TIMELINE)
    assert values(db, samples) == expected(OF_PROFILE | {"long_calls": ({}, 0)})
    units = dict(db.rows("SELECT name, unit FROM run_metric"))
    assert [units[name] for name in ("page_load", "load_rss", "draws", "decode_cycles")] == [
        "ns",
        "bytes",
        "count",
        "count",
    ]
    assert "Traces evaluated: 0." in tracedock("metrics", "backfill").stdout

    unscheduled = values(db, ingest(page_load(7)))
    assert unscheduled["page_load"] == 7 * MS
    assert not unscheduled.keys() & {"draw_cpu", "draw_runnable", "draw_blocked", "load_cpu"}


def test_the_traces_of_a_run_combine_as_the_measure_needs(tracedock, ingest, db):
    longest = {"name": "longest", "unit": "ns", "sql": "SELECT max(dur) FROM slice WHERE trace_id = $1"}
    fragile = {"name": "fragile", "sql": "SELECT 6 / (count(*) - 1) FROM slice WHERE trace_id = $1"}
    define(
        tracedock, longest, fragile, *({"name": m, "measure": m, **DRAWS} for m in ("duration", "count", "p50", "max"))
    )
    ingest(htrace(spans(APP, 0, ("H:Draw", 1, 3), ("H:Draw", 4, 6), ("H:Draw", 7, 10))), "--run", "1")
    ingest(htrace(spans(APP, 0, ("H:Draw", 20, 30))), "--run", "1")
    wanted = {"duration": 17 * MS, "count": 4, "p50": 4 * MS, "max": 10 * MS, "longest": 10 * MS}
    assert dict(db.rows("SELECT name, value FROM run_metric WHERE name NOT LIKE '%/%'")) == wanted
    for_gate = "SELECT name, value FROM store.metrics_of_runs(ARRAY(SELECT run_id FROM run), NULL, '{}')"
    assert dict(db.rows(f"{for_gate} WHERE name NOT LIKE '%/%'")) == wanted


def test_a_failure_spares_the_definitions_that_share_its_reading(tracedock, ingest, db):
    trace = ingest(timeline())
    db.execute("UPDATE store.counter SET value = NULL, exact_value = array_fill('1e309'::text, ARRAY[row_count])")
    db.execute("UPDATE store.counter SET fields[4:4] = '{{NULL,NULL,NULL,NULL}}' WHERE fields[4][1] IS NOT NULL")
    define(tracedock, PAGE_LOAD, {"name": "queue", "counter": "H:Queue"}, MANUAL[1])
    assert "out of range" in tracedock("metrics", "backfill").stdout
    assert values(db, trace) == {"page_load": 38 * MS, "draw_cpu": 14 * MS}
    tracedock("reload", "-", input=timeline(), text=False)
    assert values(db, trace)["queue"] == 100


@pytest.mark.plain_only
def test_thread_times_are_whole_where_a_state_spans_many_blocks(tracedock, ingest, db):
    """While the application sleeps, and then blocks, another thread's turns fill the blocks."""
    noise = turns(OTHER, 2, *((10 + 2 * turn, 11 + 2 * turn, ftrace.PREEMPTED) for turn in range(12_000)))
    events = [
        *turns(
            APP, 0, (10, 30, ftrace.SLEEPING), (9003, 9010, ftrace.UNINTERRUPTIBLE), (20_001, 20_020, ftrace.SLEEPING)
        ),
        *[ftrace.wakeup(at * MS, APP) for at in (9000, 20_000)],
        *spans(APP, 0, ("H:Draw", 20, 20_010)),
        *spans(HELPER, 1, ("H:Nap", 100, 150), ("H:Nap", 8990, 9020)),
    ]
    napping = {"process": APP.name, "during": {"slice": "H:Nap"}}
    cases = {
        "draw": ({"during": DRAWS}, {"cpu": 10 + 7 + 9, "runnable": 3 + 1, "sleeping": 8970, "blocked": 10_990}),
        "nap": (napping, {"cpu": 7, "runnable": 3, "sleeping": 50 + 10, "blocked": 10}),
        "noise": ({**napping, "process": OTHER.name}, {"cpu": 25 + 15, "runnable": 25 + 15}),
    }
    trace = ingest(htrace(noise + events))
    assert min(db.value(f"SELECT count(*) FROM store.{table}") for table in ("thread_state", "sched_slice")) > 5
    for name, (scope, times) in cases.items():  # apart, since they would share what is read
        define(tracedock, *({"name": f"{name}_{state}", "measure": f"{state}_time", **scope} for state in times))
        tracedock("metrics", "backfill")
    assert values(db, trace) == {
        f"{name}_{state}": ms * MS for name, (_, times) in cases.items() for state, ms in times.items()
    }


def test_a_killed_backfill_has_shown_progress_and_goes_on_where_it_was(tracedock, ingest, db):
    traces = [ingest(page_load(ms)) for ms in (5, 6, 7, 8)]
    define(tracedock, PAGE_LOAD, MANUAL[3])
    stored = "SELECT trace_id, definition_id, xmin::text FROM store.metric_value ORDER BY 1 DESC, 2"
    screen, terminal = pty.openpty()

    def wait_for(holder):
        blocked = "SELECT FROM pg_locks WHERE NOT granted AND %s = ANY (pg_blocking_pids(pid))"
        while not db.rows(blocked, holder.info.backend_pid):
            assert backfill.poll() is None
            time.sleep(0.01)

    with db.connect() as first, db.connect() as second, second.transaction():
        with first.transaction():
            first.execute("SELECT FROM store.trace WHERE trace_id = %s FOR UPDATE", [traces[2]])
            backfill = tracedock.start(
                "metrics", "backfill", env={"TERM": "xterm"}, stdout=subprocess.DEVNULL, stderr=terminal
            )
            wait_for(first)
            second.execute("SELECT FROM store.trace WHERE trace_id = %s FOR UPDATE", [traces[1]])
            time.sleep(0.4)  # the bar waits before it first shows
        wait_for(second)
        backfill.kill()
        backfill.wait()
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert shown.endswith(f"\rbackfill [{'#' * 15:30}]  50%")
    kept = db.rows(stored)
    assert [row[0] for row in kept] == [traces[3], traces[3], traces[2], traces[2]]

    resumed = tracedock("metrics", "backfill")
    assert ("Traces evaluated: 2." in resumed.stdout, resumed.stderr) == (True, "")
    assert db.rows(stored)[:4] == kept  # written by the same transactions
    assert len(db.rows(stored)) == 8
    assert run_values(db, "page_load") == [("default", ms * MS) for ms in (5, 6, 7, 8)]


def judge(program, *flags):
    done = program("gate", "--baseline", "a", "--candidate", "b", "--json", *flags, check=False)
    result = json.loads(done.stdout)
    return done.returncode, {metric["name"]: metric for metric in result["metrics"]}, result["warnings"]


def test_the_gate_never_compares_two_versions_nor_passes_without_values(tracedock, ingest, db, tmp_path):
    define(tracedock, PAGE_LOAD, {"name": "typo", "slice": "H:Drwa"})
    for run in range(3):
        ingest(page_load(100 + run / 10), "--build", "a")
    later = {**PAGE_LOAD, "from": {"slice": "H:Draw"}}
    assert "unchanged  page_load (version 1)" in define(tracedock, {**PAGE_LOAD, "description": "same"}).stdout
    assert "changed    page_load (version 2)" in define(tracedock, later).stdout
    assert run_values(db, "page_load") == []
    for run in range(3):
        ingest(page_load(100 + run / 10, start=2), "--build", "b")

    status, metrics, warnings = judge(tracedock)
    assert (status, metrics["page_load"]["verdict"]) == (5, "missing")
    assert re.match("3 runs of the baseline and 0 .*metrics backfill", metrics["page_load"]["reason"])
    assert any("typo matches nothing" in warning for warning in warnings)
    tracedock("metrics", "backfill")
    status, metrics, _ = judge(tracedock)
    assert (status, metrics["page_load"]["verdict"], metrics["page_load"]["gated"]) == (0, "pass", True)

    define(tracedock, {**MANUAL[3], "name": "nowhere_yet"})
    for form in "text", "markdown", "junit":
        flags = ["--baseline", "a", "--candidate", "b", "--format", form, "--report", tmp_path / "report.html"]
        done = tracedock("gate", *flags, check=False)
        assert (done.returncode, "metrics backfill" in done.stdout) == (5, True)
    tracedock("detect")
    tracedock("metrics", "remove", "nowhere_yet")
    assert judge(tracedock)[0] == 0
    assert tracedock("metrics", "remove", "nowhere_yet", check=False).returncode == 5

    assert "restored   page_load (version 1)" in define(tracedock, PAGE_LOAD).stdout
    assert (tallies(tracedock)["page_load"]["measured"], tallies(tracedock)["page_load"]["pending"]) == (3, 3)


@pytest.mark.plain_only
def test_the_real_servo_page_load_doubled_is_red(tracedock, ingest, db, samples):
    define(tracedock, *MANUAL)
    assert values(db, ingest(samples / "text/servo_v5_1_1.ftrace"))["page_load"] == (490_232_042 - 488_157_428) * 1000
    text = (samples / "text/servo_v1.ftrace").read_text()
    start, took = 7230473_141167, 1_104_215  # µs, from the file's two lines
    for run in range(3):
        for build, factor in ("a", 1), ("b", 2):
            end = divmod(start + factor * took + 900 * run, 10**6)
            ingest(text.replace("7230474.245382", f"{end[0]}.{end[1]:06}").encode(), "--build", build)
    assert run_values(db, "page_load")[0] == ("default", took * 1000)
    status, metrics, _ = judge(tracedock)
    assert (status, metrics["page_load"]["verdict"], metrics["page_load"]["unit"]) == (1, "regression", "ns")


def test_values_follow_projects_symbols_reloads_and_retention(tracedock, ingest, db, tmp_path, calendar, maintain):
    for project, measure in ("one", "count"), ("two", "max"), ("three", "mean"):
        define(tracedock, {"name": "draw", "measure": measure, **DRAWS}, flags=["--project", project])
    (tmp_path / "timeline").write_bytes(timeline())
    for project in "one", "two":
        ingest.result(tmp_path / "timeline", "--project", project)
    assert run_values(db, "draw") == [("one", 3), ("two", 20 * MS)]
    tracedock("relabel", "--project", "two", "--set", "project=three", tmp_path / "timeline")
    assert run_values(db, "draw") == [("one", 3), ("three", 8 * MS)]
    assert db.column("SELECT value FROM metric WHERE name = 'draw' ORDER BY 1") == [3, 8 * MS]

    define(tracedock, {"name": "near", "function": "near"})
    library = compile_c(LIBRARY, tmp_path / "libx.so", "-shared", "-fPIC")
    unnamed, samples = ingest(samples_in(library, ["near", "far", "near"])), ingest(profile())
    assert values(db, unnamed) == {}
    tracedock("symbols", "add", library)
    assert values(db, unnamed) == {"near": 2}

    calendar.turn_to(3)
    maintain()
    define(
        tracedock,
        {"name": "draw", "measure": "count", "slice": "H:Draw", "allow_zero": True},
        flags=["--project", "one"],
    )
    define(tracedock, MANUAL[2], MANUAL[3], {"name": "png", "library": "libpng.so"})
    assert "Expired traces" in tracedock("metrics", "backfill").stdout
    assert values(db, samples) == {"png": 54300}
    assert (tallies(tracedock)["decode_cycles"]["expired"], tallies(tracedock)["long_calls"]["expired"]) == (1, 2)
    assert run_values(db, "draw") == [("three", 8 * MS)]
    tracedock("reload", tmp_path / "timeline")
    assert run_values(db, "draw") == [("one", 4), ("three", 8 * MS)]


@pytest.mark.plain_only
def test_under_each_role_through_a_pooler_no_definition_fails_a_load(empty_db, template, stack, tmp_path):  # noqa: ARG001
    with ExitStack() as resources:
        urls = [resources.enter_context(login(empty_db, role)).url for role in ("worker", "gate", "reader")]
        owner, worker, gate, reader = (
            Program(TRACEDOCK_DATABASE_URL=url) for url in resources.enter_context(pgbouncer(empty_db.url, *urls))
        )
        owner("migrate")
        errors = {
            "slow": ({"sql": "SELECT 1 FROM pg_sleep(600)", "timeout_seconds": 0.05}, "time limit of 0.05 s"),
            "divides": ({"sql": "SELECT 1 / ($1 - $1)"}, "division by zero"),
            "many": ({"sql": "SELECT dur FROM slice WHERE trace_id = $1"}, "more than one row"),
            "endless": ({"sql": "SELECT 'Infinity'::float8"}, "no measurement"),
        }
        define(gate, *({"name": name, **given} for name, (given, _) in errors.items()), PAGE_LOAD)
        define(gate, PAGE_LOAD, flags=["--project", "second"])
        for refused in worker, reader:
            assert "42501" in define(refused, PAGE_LOAD, check=False).stderr

        url = worker.settings["TRACEDOCK_DATABASE_URL"]
        pipeline = resources.enter_context(closing(Pipeline(stack.brokers, url, tmp_path)))
        pipeline.worker()
        for flags, status in ([], "loaded"), (["--project", "second"], "duplicate"):
            assert pipeline.upload(timeline(), "--wait", *flags)["status"] == status
        assert run_values(empty_db, "page_load") == [("default", 38 * MS), ("second", 38 * MS)]
        assert "Traces evaluated: 1." in gate("metrics", "backfill").stdout
        listed = tallies(reader)
        for name, (_, error) in errors.items():
            assert (listed[name]["failed"], error in listed[name]["last_error"]) == (1, True), listed[name]


REFUSED_SQL = {
    "DELETE FROM store.slice": "must be a SELECT",
    "WITH gone AS (DELETE FROM store.pin RETURNING 1) SELECT count(*) FROM gone": "top level",
    "SELECT 1; DELETE FROM store.pin": "one statement",
    "SELECT 1)::float8; DELETE FROM store.pin; SELECT (1": "one statement",
    "SELECT length(set_config('statement_timeout', '0', false))": "may not call set_config",
    "SELECT length(current_setting('data_directory'))": "may not call current_setting",
    "SELECT pg_try_advisory_lock(1)::int": "may not call pg_try_advisory_lock",
    "SELECT pg_cancel_backend(0)::int": "may not call pg_cancel_backend",
    "SELECT length(pg_read_file('PG_VERSION'))": "may not call pg_read_file",
    "SELECT lo_create(0)::bigint": "may not call lo_create",
    "SELECT length(query_to_xml('TABLE private', true, true, '')::text)": "may not call query_to_xml",
    "SELECT store.new_trace_id()": "may not call store.new_trace_id",
    "SELECT public.mine_window($1, 0, 0)": "may not call public.mine_window",
    "SELECT 1::public.checked": "may not use the type public.checked",
    "SELECT count(*) FROM pg_authid": "may not read pg_authid",
    "SELECT count(*) FROM store.upload": "may not read store.upload",
    "SELECT count(*) FROM verdict": "may not read tracedock.verdict",
    "SELECT max(secret) FROM private WHERE trace_id = $1": "may not read tracedock.private",
    "SELECT 1 FROM trace WHERE trace_id = $1 FOR UPDATE": "may not lock rows",
    "SELECT count(*) FROM slice": "trace_id = $1",
    "SELECT count(*) FROM slices": 'relation "slices" does not exist',
    "SELECT 1, 2": "only one column",
    "SELECT $2": "no parameter $2",
    "SELECT FROM WHERE": "syntax error",
}


def test_sql_that_could_do_more_than_read_a_trace_is_refused(tracedock, ingest, db):
    db.execute(
        """CREATE VIEW tracedock.private AS SELECT 1::bigint AS trace_id, 42 AS secret;
           CREATE DOMAIN public.checked AS integer CHECK (VALUE > 0);
           CREATE FUNCTION public.mine_window(bigint, bigint, bigint) RETURNS integer IMMUTABLE RETURN 1"""
    )
    for sql, reason in REFUSED_SQL.items():
        done = define(tracedock, PAGE_LOAD, {"name": "bad", "sql": sql}, check=False)
        assert (done.returncode, reason in done.stderr) == (2, True), (sql, done.stderr)
    assert tallies(tracedock) == {}
    file = json.dumps({"metrics": [{"name": "bad", "sql": "SELECT count(*) FROM pg_authid"}]})
    assert "may not read" in tracedock("metrics", "try", "-", ingest(page_load(1)), input=file, check=False).stderr


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"slise": "a"}, 'no key "slise"'),
        ({"slice": 3}, "slice takes a string"),
        ({"from": "a", "to": "b"}, "from: it must be a JSON object"),
        ({"from": {"slice": "a"}}, "from and to go together"),
        ({"slice": "a", "during": {"process": "p"}}, "during needs a slice"),
        ({"slice": "a", "measure": "p100"}, "or a percentile such as p90"),
        ({"slice": "a", "unit": "bytes"}, "its unit is ns"),
        ({"function": "f", "during": {"slice": "a"}}, "during does not go with a function"),
        ({"measure": "cpu_time"}, "it needs a process"),
        ({}, "it measures nothing"),
        ({"name": "slice_sum/a", "slice": "a"}, "built-in"),
        ({"name": "a*", "slice": "a"}, "letters, digits"),
        ({"name": "page_load", "slice": "a"}, "defined twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_the_file_is_named(definition, message):
    unconnected = Program(TRACEDOCK_DATABASE_URL="never used")
    done = define(unconnected, PAGE_LOAD, {"name": "mine", **definition}, check=False)
    assert (done.returncode, message in done.stderr, 'metric "' in done.stderr) == (2, True, True), done.stderr


def test_sql_may_end_as_in_an_editor(tracedock, ingest):
    queries = ["SELECT 1; -- it's one", "SELECT 2;;\n/* two; */\n", "SELECT length('; --') -- four;"]
    file = json.dumps({"metrics": [{"name": f"m{place}", "sql": sql} for place, sql in enumerate(queries)]})
    assert tracedock("metrics", "try", "-", ingest(page_load(1)), input=file).stdout == "m0: 1\nm1: 2\nm2: 4\n"
