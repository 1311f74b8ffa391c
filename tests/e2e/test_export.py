"""`tracedock export`: its numbers, as pprof reads them too, and its page, in Chromium."""

import re
import subprocess
from collections import Counter

import pytest
from playwright.sync_api import expect

from support import browser
from tracegen import container, ftrace, hiperf

HOSTILE = ["<script>", "</script><script>window.hacked=1</script>", "<!--", "a;b\n7 \"q\" 'q' {{script}}"]
STACKS = {("main",): 100, ("main", "draw"): 500, ("main", "walk", "walk"): 400}


def recording(stacks=STACKS, *, start=1_000, event="hw-cpu-cycles", process="app"):
    """Each stack, outermost first, gets two samples that share its period unevenly."""
    profile = hiperf.Recording(event=event)
    profile.comm(100, 100, process)
    address = profile.library([100], "/system/bin/app", 0x10000, sorted({name for stack in stacks for name in stack}))
    for stack, period in stacks.items():
        for part in 1, period - 1:
            profile.sample(start, 100, 100, [address[name] for name in reversed(stack)], period=part)
    return profile.encode()


def folded(tracedock, *args):
    lines = tracedock("export", *args).stdout.splitlines()
    return {stack: int(period) for stack, period in (line.rsplit(" ", 1) for line in lines)}


def times(count):
    return {";".join(("app", *stack)): count * period for stack, period in STACKS.items()}


def pprof(path, *flags):
    done = subprocess.run(["go", "tool", "pprof", *flags, path], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def pprof_top(path, *flags):
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*)$", pprof(path, "-top", "-nodefraction=0", *flags), re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def test_a_trace_goes_by_id_digest_or_file(ingest, tracedock, tmp_path):
    file = tmp_path / "perf.data"
    file.write_bytes(recording())
    loaded = ingest.result(file)
    ingest(recording({("other",): 5}))
    for key in loaded["trace_id"], loaded["sha256"][:8], loaded["upload_id"], file:
        assert folded(tracedock, key) == times(1)


def test_a_build_counts_each_trace_once_under_stable_names(ingest, tracedock):
    ingest(recording(), "--build", "7", "--scenario", "scroll", "--model", "a", "--label", "lab=east")
    ingest(recording(), "--build", "7", "--scenario", "fling", "--model", "a")
    cloned = {tuple(f"{name}.isra.0" for name in stack): period for stack, period in STACKS.items()}
    ingest(recording(cloned), "--build", "7", "--scenario", "scroll", "--model", "b")
    ingest(recording(start=2_000), "--build", "8")
    assert folded(tracedock, "--build", "7") == times(2)
    for narrowed in ["--model", "b"], ["--scenario", "fling"], ["--label", "lab=east"]:
        assert folded(tracedock, "--build", "7", *narrowed) == times(1)


def test_events_are_never_added_together(ingest, tracedock, tmp_path):
    ingest(recording(), "--build", "7")
    ingest(recording({("main", "sum<int>(int)"): 30}, event="hw-instructions", process="daemon"), "--build", "7")
    assert folded(tracedock, "--build", "7") == times(1)
    assert "wrote hw-cpu-cycles" in tracedock("export", "--build", "7").stderr
    for only in ["--event", "hw-instructions"], ["--process", "dae*"]:
        assert folded(tracedock, "--build", "7", *only) == {"daemon;main;sum<int>(int)": 30}

    path = tmp_path / "build.pb.gz"
    tracedock("export", "--build", "7", "--output", path)
    assert pprof_top(path) == {"main": (100, 1000), "draw": (500, 500), "walk": (400, 400)}
    assert pprof_top(path, "-sample_index=hw-instructions") == {"main": (0, 30), "sum<int>(int)": (30, 30)}
    assert re.search(r"process:.*100.*: app", pprof(path, "-tags"), re.S)


def test_a_real_profile_keeps_its_periods(ingest, tracedock, db, samples, tmp_path):
    trace = ingest(samples / "perf/hiperf-fp.data")
    stacks = folded(tracedock, trace)
    assert sum(stacks.values()) == db.value("SELECT sum(event_count) FROM perf_sample")
    own = Counter()
    for stack, period in stacks.items():
        own[stack.split(";")[-1]] += period
    tracedock("export", trace, "--output", tmp_path / "a.pprof")
    assert {name: row[0] for name, row in pprof_top(tmp_path / "a.pprof").items() if row[0]} == own


def test_expired_detail_falls_back_to_the_roll_up(ingest, tracedock, db):
    small = ingest(recording())
    wide = ingest(recording({("main", f"f{index}"): 2 + index for index in range(3_000)}))
    exact = folded(tracedock, wide)
    assert len(exact) == 3_000
    db.execute("TRUNCATE store.perf_weight, store.perf_chain, store.perf_frame, store.perf_report")
    assert folded(tracedock, small) == times(1)
    assert "roll-up for 1 of 1" in tracedock("export", small).stderr
    rough = folded(tracedock, wide)
    assert sum(rough.values()) == sum(exact.values())
    assert rough.pop("app;main;[cut short]") > 0
    assert rough.items() <= exact.items()


def test_interpreter_stubs_count_as_their_script_like_in_the_roll_ups(ingest, tracedock, db):
    profile = hiperf.Recording()
    profile.comm(100, 100, "app")
    draw = profile.library([100], "/system/bin/app", 0x10000, ["draw"])["draw"]
    stub = profile.library([100], "/system/lib64/stub.an", 0x20000, ["BCStub"])["BCStub"]
    for period, stack in (1, [stub, draw]), (2, [draw, stub]), (4, [stub]):
        profile.sample(period, 100, 100, stack, period=period)
    trace = ingest(profile.encode())
    expected = {"app;draw": 1, "app;BCStub;draw": 2, "app;BCStub": 4}
    assert folded(tracedock, trace) == expected
    db.execute("TRUNCATE store.perf_weight, store.perf_chain, store.perf_frame, store.perf_report")
    assert folded(tracedock, trace) == expected


def test_failures_name_their_cause_and_write_nothing(ingest, tracedock, tmp_path):
    trace = ingest(recording())
    no_samples = ingest(container.htrace(ftrace.record([ftrace.begin(1_000, ftrace.Task(1, 1, "init"), "draw")])))
    for args, status, message in [
        (["--build", "9"], 5, "no loaded trace"),
        ([no_samples], 5, "no CPU samples"),
        ([trace, "--event", "cycles"], 5, "the events are hw-cpu-cycles"),
        ([trace, "--process", "nobody"], 5, "nobody"),
        ([trace, "--format", "html", "--baseline", "9"], 5, "the baseline"),
        ([], 2, "a trace, or --build"),
        ([trace, "--format", "svg"], 2, "names no format"),
        ([trace, "--baseline", "9"], 2, "--format html"),
        ([trace, "--output", tmp_path / "absent/a.html"], 2, "cannot write"),
    ]:
        done = tracedock("export", "--output", tmp_path / "out.folded", *args, check=False)
        assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert not (tmp_path / "out.folded").exists()


@pytest.fixture
def show(tracedock, tmp_path):
    """Exports a page and opens it."""
    with browser.offline_page() as page:

        def export_and_open(*args):
            tracedock("export", *args, "--output", tmp_path / "page.html")
            page.goto((tmp_path / "page.html").as_uri())
            return page

        yield export_and_open


def frame_at(page, row, share):
    """A position on the canvas, whose rows are 20 pixels high."""
    return {"x": page.locator("canvas").bounding_box()["width"] * share, "y": 20 * row + 10}


def table(page):
    return page.evaluate("[...document.querySelector('tbody').rows].map(r => [...r.cells].map(c => c.textContent))")


def test_the_page_zooms_searches_and_switches_events(ingest, show):
    ingest(recording(), "--build", "7")
    ingest(recording({("main",): 2_500_000}, event="sw-cpu-clock"), "--build", "7")
    page = show("--build", "7")
    assert table(page) == [
        ["draw", "500", "50.0%", "500", "50.0%"],
        ["walk", "400", "40.0%", "400", "40.0%"],
        ["main", "100", "10.0%", "1,000", "100.0%"],
    ]
    page.hover("canvas", position=frame_at(page, 3, 0.25))
    expect(page.get_by_role("tooltip")).to_contain_text("drawTotal 500 (50.0%)")
    page.click("canvas", position=frame_at(page, 3, 0.7))
    expect(page.locator(".flame-summary")).to_have_text("walk: 400 (40.0%)")
    assert table(page) == [["walk", "400", "100.0%", "400", "100.0%"]]
    page.get_by_text("Reset zoom").click()
    for query, share in ("WALK", "40.0%"), ("/^(draw|walk)$/", "90.0%"), ("/^DRAW/i", "50.0%"), ("(", "0.0%"):
        page.get_by_label("Search").fill(query)
        expect(page.locator("output")).to_have_text(f"{share} matched")
    page.get_by_label("Event").select_option("sw-cpu-clock")
    expect(page.locator(".flame-summary")).to_have_text("all: 2.5 ms (100.0%)")


def test_hostile_names_stay_text(ingest, tracedock, show, tmp_path):
    build = "</title><script>window.hacked=1</script>"
    ingest(recording({(name,): 40 - index for index, name in enumerate(HOSTILE)}, process="<b>;"), "--build", build)
    assert folded(tracedock, "--build", build)["<b>:;a:b 7 \"q\" 'q' {{script}}"] == 37
    tracedock("export", "--build", build, "--output", tmp_path / "a.pprof")
    assert all(name in pprof(tmp_path / "a.pprof", "-raw") for name in HOSTILE)

    page = show("--build", build)
    assert page.title() == f"Build {build}"
    assert [row[0] for row in table(page)] == HOSTILE
    page.click("canvas", position=frame_at(page, 2, 0.6))
    expect(page.locator(".flame-summary")).to_contain_text("<script>: 40")
    assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 2]


def test_a_comparison_colours_the_change_per_run(ingest, show):
    for start in 1_000, 2_000:
        ingest(recording(start=start), "--build", "old")
    ingest(recording({**STACKS, ("main", "draw"): 800, ("main", "walk", "walk"): 200}), "--build", "new")
    page = show("--build", "new", "--baseline", "old")
    assert table(page)[:2] == [["draw", "800", "+300", "800", "+300"], ["walk", "200", "-200", "200", "-200"]]
    pixel = "({x, y}) => [...document.querySelector('canvas').getContext('2d').getImageData(x, y, 1, 1).data]"
    slower, faster = (page.evaluate(pixel, frame_at(page, 3, share)) for share in (0.5, 0.85))
    assert slower[0] > slower[2] + 50
    assert faster[2] > faster[0] + 50
