"""The gate's lead, on synthetic traces whose planted change is known. tests/unit/test_search.c covers the search."""

import itertools
import json
import random
from xml.etree import ElementTree

import pytest

from tracegen import container, ftrace, hiperf, proto
from tracegen.ftrace import IDLE, Task, begin, end, switch, wakeup

MS = 1_000_000
APP = Task(100, 100, "app")
STEADY = {"main;layout": 100, "main;paint": 50, "main;paint;hash": 20, "main;load;hash": 30}
LONG = "gallery::Cache<std::basic_string<char, std::char_traits<char> >, int>::Find(int) const"


def profile(stacks, noise, daemon=20, program="app"):
    """`stacks` are ms at 1 GHz by their frames, outermost first. Another process runs beside them."""
    recording = hiperf.Recording()
    recording.comm(100, 100, program)
    recording.comm(200, 200, "daemon")
    names = {name for stack in stacks for name in stack.split(";")} | {"poll"}
    at = recording.library([100, 200], f"/system/lib64/lib{program}.so", 0x10000, sorted(names))
    for ts, (stack, cost) in enumerate(stacks.items()):
        frames = [at[name] for name in reversed(stack.split(";"))]
        recording.sample(ts, 100, 100, frames, period=round(cost * MS * noise.uniform(0.98, 1.02)))
    recording.sample(0, 200, 200, [at["poll"]], period=round(daemon * MS * noise.uniform(0.98, 1.02)))
    return recording.encode()


def start_up(stacks, noise, sleep, profiled=True):
    """A slice in which the app runs for all its stacks, and sleeps for `sleep` ms."""
    start, half = 10**9, round(sum(stacks.values()) * MS / 2 * noise.uniform(0.99, 1.01))
    woken = start + half + sleep * MS
    events = [
        switch(start, IDLE, APP),
        begin(start, APP, "Start"),
        switch(start + half, APP, IDLE),
        wakeup(woken, APP),
        switch(woken, IDLE, APP),
        end(woken + half, APP),
        switch(woken + half, APP, IDLE),
    ]
    samples = profile(stacks, noise) if profiled else hiperf.Recording().encode()
    return container.htrace(ftrace.record(events)) + container.hiperf_section(samples)


def heap(sites, noise):
    """`sites` are KiB that stay live, by function."""
    events = [
        {
            "tv_nsec": 1 + i,
            "alloc_event": {
                "pid": 100,
                "tid": 100,
                "addr": (i + 1) << 32,
                "size": round(size * 1024 * noise.uniform(0.99, 1.01)),
                "frame_info": [{"symbol_name": name, "file_path": "libapp.so"}],
            },
        }
        for i, (name, size) in enumerate(sites.items())
    ]
    process = {"pid": 100, "name": "app", "vm_rss_kb": round((20_000 + sum(sites.values())) * noise.uniform(0.999, 1))}
    return container.htrace(
        container.record("memory-plugin", proto.encode("MemoryData", processesinfo=[process]))
        + container.record("nativehook", proto.encode("BatchNativeHookData", events=events))
    )


@pytest.fixture
def load(tracedock, tmp_path):
    noise, serials = random.Random(1), itertools.count()

    def runs(build, costs, *flags, make=profile, count=3, **options):
        paths = [tmp_path / f"{next(serials)}.trace" for _ in range(count)]
        for path in paths:
            path.write_bytes(make(costs, noise, **options))
        tracedock("ingest", *paths, "--build", build, *flags)

    return runs


@pytest.fixture
def gate(tracedock, tmp_path):
    """The one explanation of a red gate, and that gate's text."""

    def call(candidate, *flags, rules=()):
        (tmp_path / "policy.json").write_text(json.dumps({"history_builds": 0, "metrics": list(rules)}))
        arguments = ("gate", "--baseline", "a", "--candidate", candidate, "--policy", tmp_path / "policy.json", *flags)
        result = json.loads(tracedock(*arguments, "--json", check=False).stdout)
        assert result["verdict"] == "regression"
        [explanation] = result["explanations"]
        junit = ElementTree.fromstring(tracedock(*arguments, "--format", "junit", check=False).stdout)
        return explanation, junit.find(".//testcase[@name='gate']/failure").text

    return call


def first_line(text):
    return text.split("\n\n")[1].splitlines()[0].strip()


def test_a_caller_a_rename_and_a_slow_device(load, gate):
    load("a", STEADY)

    load("caller", STEADY | {"main;paint;hash": 60})
    explanation, text = gate("caller")
    lead = explanation["lead"]
    assert (lead["kind"], lead["path"], lead["callee"]) == ("function", ["main", "paint"], "hash")
    assert (lead["process"], lead["library"]) == ("app", "libapp.so")
    assert lead["share_percent"] == pytest.approx(100, abs=10)
    assert first_line(text).startswith("Grew most: function paint in libapp.so of app, +")
    assert "hash in libapp.so" not in text
    assert lead["caller_in_doubt"]
    assert "But frame pointers leave in doubt who makes those calls" in text

    load("renamed", {stack.replace("layout", LONG): cost for stack, cost in STEADY.items()} | {"main;paint": 80})
    explanation, text = gate("renamed")
    assert (explanation["lead"]["name"], explanation["other_leads"]) == ("paint", [])
    assert [(each["renamed_from"], each["name"]) for each in explanation["renames"]] == [("layout", LONG)]
    assert [part["name"] for part in explanation["causes"][0]["parts"] if part["stands_out"]] == ["paint"]
    assert "layout is now gallery::Cache<…>::Find(int) const\n" in text

    renamed = {stack.replace("layout", "arrange"): cost for stack, cost in STEADY.items()}
    load("versioned", renamed | {"main;paint": 90}, program="app2")
    explanation, _ = gate("versioned")
    assert (explanation["lead"]["name"], explanation["other_leads"]) == ("paint", [])

    load("slow", {stack: 1.3 * cost for stack, cost in STEADY.items()}, daemon=26)
    explanation, text = gate("slow")
    assert (explanation["lead"], explanation["no_function"]) == (None, "all_over")
    assert first_line(text).startswith("No function explains period/cycles")
    assert "  function " not in text


def test_a_wait_names_no_function(load, gate):
    load("a", STEADY, make=start_up, sleep=20)
    load("waits", STEADY | {"main;layout": 101.8}, make=start_up, sleep=100)
    explanation, text = gate("waits")
    assert (explanation["lead"]["kind"], explanation["lead"]["name"]) == ("wait", "sleeping")
    assert first_line(text).startswith("No function explains slice_sum/Start. Grew most: time sleeping")

    load("runs", STEADY | {"main;layout": 180}, make=start_up, sleep=20)
    explanation, _ = gate("runs", rules=["slice_sum/Start"])
    assert (explanation["metric"], explanation["lead"]["name"]) == ("slice_sum/Start", "layout")


def test_a_budget_is_explained_on_its_model(load, gate, tmp_path):
    on_tablet = {"main;layout": 200, "main;wide_paint": 100}
    load("a", STEADY, "--model", "phone")
    load("a", on_tablet, "--model", "tablet")
    for build, tablet in [("same", on_tablet), ("grown", on_tablet | {"main;wide_paint": 140})]:
        load(build, STEADY | {"main;layout": 130}, "--model", "phone", daemon=40)
        load(build, tablet, "--model", "tablet", daemon=40)
    rules = [{"name": "period/cycles/app", "budget": 280 * MS, "floor_percent": 20}]

    explanation, text = gate("same", "--report", tmp_path / "report.html", rules=rules)
    assert (explanation["model"], explanation["lead"], explanation["no_function"]) == ("tablet", None, "no_growth")
    assert first_line(text).startswith("No function explains period/cycles/app on tablet")
    page = (tmp_path / "report.html").read_text()
    assert ("wide_paint" in page, '"hash"' in page) == (True, False)

    explanation, _ = gate("grown", rules=rules)
    assert (explanation["model"], explanation["lead"]["name"]) == ("tablet", "wide_paint")


def test_garbage_collection_is_charged_to_the_function_that_allocates(load, gate):
    allocate, mark = "main.main;main.fill;runtime.mallocgc", "runtime.gcBgMarkWorker;runtime.gcmarknewobject"
    load("a", {"main.main;main.sum": 100, allocate: 4, mark: 6})
    load("b", {"main.main;main.sum": 100, allocate: 34, mark: 180})
    lead = gate("b")[0]["lead"]
    assert lead["name"] == "main.fill"
    assert lead["change"] + lead["collector_change"] == pytest.approx(204 * MS, rel=0.03)


def test_a_heap_that_grew_names_its_allocation_site(load, gate):
    load("a", {"cache": 8000, "parse": 500}, make=heap)
    load("b", {"keep_cache": 8000, "parse": 2500}, make=heap)
    for metric in ("heap_live/app", "rss_peak/app"):
        lead = gate("b", rules=[metric])[0]["lead"]
        assert (lead["kind"], lead["name"], lead["metric"]) == ("allocation_site", "parse", metric)
        assert (lead["unit"], lead["share_percent"]) == ("bytes", pytest.approx(100, abs=10))


def test_a_profile_on_one_side_is_drawn(load, gate, tmp_path):
    load("a", STEADY, make=start_up, sleep=20, profiled=False)
    load("b", STEADY, make=start_up, sleep=100)
    gate("b", "--report", tmp_path / "report.html")
    assert '"layout"' in (tmp_path / "report.html").read_text()


def test_a_function_beyond_the_cut_of_the_tree_is_found_without_the_detail(load, gate, db):
    def under_narrow_callers(cost):
        return {"main;layout": 100} | {f"main;each;caller{i};hash": cost / 2500 for i in range(2500)}

    load("a", under_narrow_callers(100))
    load("b", under_narrow_callers(160))
    assert db.value("SELECT sum(folded_period) FROM profile_stack") > 0
    db.execute("TRUNCATE store.perf_weight, store.perf_chain, store.perf_frame")
    explanation, _ = gate("b")
    assert (explanation["lead"]["name"], explanation["other_leads"]) == ("hash", [])


def test_a_change_point_has_a_lead(load, tracedock):
    for build in range(12):
        stacks = STEADY | {"main;load;hash": 30 if build < 6 else 90}
        load(f"b{build}", stacks, "--branch", "main", count=1)
    result = tracedock.json("detect")
    assert {(point["build"], point["lead"]["name"]) for point in result["change_points"]} == {("b6", "load")}
    [explanation] = result["explanations"]
    assert (explanation["group"], explanation["lead"]["path"]) == (0, ["main", "load"])
    assert "\n    Grew most: function load in libapp.so of app" in tracedock("detect").stdout


def test_a_defined_metric_is_explained_within_its_functions(load, gate, tracedock, tmp_path):
    definition = {"name": "painting", "measure": "period", "event": "cycles", "function": "paint"}
    (tmp_path / "metrics.json").write_text(json.dumps({"metrics": [definition]}))
    tracedock("metrics", "add", tmp_path / "metrics.json")
    load("a", STEADY)
    load("b", STEADY | {"main;layout": 150, "main;paint": 90})
    explanation, _ = gate("b", rules=["painting"])
    assert (explanation["lead"]["name"], explanation["other_leads"]) == ("paint", [])
