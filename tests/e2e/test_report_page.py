"""The page of --report in Chromium, on synthetic runs."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from support import browser
from tracegen import container, ftrace

pytestmark = pytest.mark.plain_only  # test_gate_reports.py has the same pages written

MS = 1_000_000
APP = ftrace.Task(tid=100, pid=100, name="app")
NOISE = [1.001, 0.992, 1.009, 0.996, 1.003]


def slices(durations):
    events, start = [], 1000
    for name, ms in durations.items():
        events += [ftrace.begin(start, APP, name), ftrace.end(start + round(ms * MS), APP)]
        start += round(ms * MS) + 1
    return container.htrace(ftrace.record(events))


def sides(metric, before=100, after=100, model="phone", scenario="scroll"):
    return [
        (build, scenario, model, f"{model}-{run}", f"take {run}", metric, level * noise)
        for build, level in (("a", before), ("b", after))
        for run, noise in enumerate(NOISE)
    ]


@pytest.fixture
def report(offline, tmp_path):
    """Gives the page's address."""

    def write(rows, flags=("--baseline", "a")):
        with (tmp_path / "runs.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("build", "scenario", "model", "device", "run", "metric", "value"), *rows])
        flags += ("--candidate", "b", "--report", tmp_path / "report.html")
        offline("gate", "--csv", tmp_path / "runs.csv", *flags, check=False)
        return (tmp_path / "report.html").as_uri()

    return write


def card(page):
    title = page.locator(".run-card b").inner_text()  # waits, as a tap needs
    facts = zip(*(page.locator(f".run-card {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True)
    return {"title": title, **dict(facts)}


def centre(dot):
    box = dot.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def is_in_view(element):
    element.wait_for()
    return 0 <= element.bounding_box()["y"] < element.page.viewport_size["height"]


def test_runs_budgets_and_floors_of_stored_traces(ingest, tracedock, db, tmp_path):
    """Build 2 draws in 11 ms for 10, but in 90 ms once. Its tiny slice is 16% slower."""
    traces = {}
    for build, draw, tiny in ((1, 10, 2), (2, 11, 2.32)):
        for run, noise in enumerate(NOISE):
            durations = {"draw": 90 if (build, run) == (2, 3) else draw * noise, "tiny": tiny * noise}
            labels = ("--build", build, "--scenario", "scroll", "--device", f"phone-{run}", "--run", f"take {run}")
            traces[build, run] = [ingest(slices(durations | {"load": 1700 * noise}), *labels)]
    run_id = db.value("SELECT run_id FROM run_trace WHERE trace_id = %s", traces[2, 3][0])

    def gate(page, *rules):
        (tmp_path / "policy.json").write_text(json.dumps({"metrics": rules}))
        flags = ("--policy", tmp_path / "policy.json", "--report", tmp_path / "report.html")
        result = tracedock.json("gate", "--baseline", 1, "--candidate", 2, *flags, check=False)
        page.goto((tmp_path / "report.html").as_uri())
        return result

    budget = {"name": "slice_sum/draw", "budget": 7888847}
    outlier = {
        "title": "90 ms, candidate",
        "Run id": str(run_id),
        "Build": "2",
        "Device": "phone-3",
        "Run": "take 3",
        "Trace": str(traces[2, 3][0]),
    }
    with browser.offline_page() as page:
        result = gate(page, budget)
        assert "past the budget of 7.889 ms" in page.locator(".lead").inner_text()
        plot = page.locator("figure").first
        assert "Budget: 7.889 ms" in plot.inner_text()
        assert "Off the scale: 90 ms (candidate on phone-3)" in plot.inner_text()
        before, after = (
            [centre(dot)[0] for dot in plot.locator(f".{side} circle:not(.outlier)").all()]
            for side in ("baseline", "candidate")
        )
        assert (len(before), len(after)) == (5, 4)
        assert min(after) - max(before) > 50, "on an axis up to 90 ms, they would be 3 px apart"

        page.mouse.move(*centre(plot.locator(".outlier")))
        assert card(page) == outlier
        page.mouse.move(0, 0)
        expect(page.locator(".run-card")).to_have_count(0)

        plot.locator("figcaption a").focus()
        page.keyboard.press("Tab")
        assert card(page) == outlier
        for key, title in (("Home", "10.91 ms, candidate"), ("ArrowRight", "11.01 ms, candidate")):
            page.keyboard.press(key)
            assert card(page)["title"] == title
        page.keyboard.press("ArrowUp")
        assert (card(page)["title"], card(page)["Trace"]) == ("10.09 ms, baseline", str(traces[1, 2][0]))
        page.keyboard.press("Escape")
        assert page.locator(".run-card").count() == 0

        plot.locator(".outliers a").click()
        assert is_in_view(page.locator("tr:target"))
        assert str(traces[2, 3][0]) in page.locator("tr:target").inner_text()

    runs = {run["run_id"]: run for run in result["runs"]}
    [model] = result["metrics"][0]["models"]
    slowest = runs[dict(zip(model["candidate_values"], model["candidate_run_ids"], strict=True))[90 * MS]]
    assert (slowest["device"], slowest["run"], slowest["trace_ids"]) == ("phone-3", "take 3", traces[2, 3])
    assert sorted(runs[each]["trace_ids"] for each in model["baseline_run_ids"]) == sorted(
        traces[1, run] for run in range(5)
    )
    assert db.value("SELECT result FROM verdict") | {"verdict_id": 1} == result

    with browser.offline_page(browser.PHONE, "dark") as page:
        page.goto((tmp_path / "report.html").as_uri())
        dot = page.locator("figure .outlier").first
        dot.scroll_into_view_if_needed()
        x, y = centre(dot)
        page.touchscreen.tap(x - 9, y + 5)
        assert card(page) == outlier
        assert not browser.overflows(page)

        # The floors are 40% of 2 ms and 2% of 1.7 s: the larger share is the smaller amount.
        gate(page, {"name": "slice_sum/tiny", "absolute_floor": 0.8 * MS}, "slice_sum/load")
        allowed, shares, amounts = page.locator(".lead li").all_inner_texts()
        assert re.match(r"Worse, but allowed: slice_sum/tiny in scroll: \+16.0%", allowed)
        assert re.search(r"320(\.\d)? µs worse, within its absolute floor of 800 µs$", allowed)
        assert re.search(r"up to \+4\d\.\d% for slice_sum/tiny in scroll$", shares)
        assert re.search(r"up to \+(3[4-9]|4\d)[.\d]* ms for slice_sum/load in scroll$", amounts)


def test_the_one_model_that_regressed_comes_first(report):
    with browser.offline_page() as page:
        page.goto(report(sides("frame") + sides("frame", after=131, model="tablet")))
        assert page.locator(".lead li").first.inner_text().startswith("regression: frame in scroll on tablet: +31.0%")
        assert "+31.0%" in page.locator("tr[data-kind=regression]").first.inner_text()
        assert page.locator("figure p").first.inner_text().split()[:2] == ["tablet", "+31.0%"]
        page.locator("figure .candidate circle").first.click()
        assert card(page).items() >= {"title": "130, candidate", "Build": "b", "Device": "tablet-1"}.items()
        assert card(page)["Run"] == "take 1"
        assert "Trace" not in card(page)


def test_budgets_alone_are_plotted(report, tmp_path):
    (tmp_path / "policy.json").write_text('{"metrics": [{"name": "frame", "budget": 120}]}')
    rows = sides("frame") + sides("frame", after=131, model="tablet")
    with browser.offline_page() as page:
        page.goto(report(rows, ("--policy", tmp_path / "policy.json")))
        tablet, phone = page.locator("figure svg").all()
        for plot, is_past in (tablet, True), (phone, False):
            budget = centre(plot.locator(".budget"))[0]
            assert [centre(dot)[0] > budget for dot in plot.locator("circle").all()] == [is_past] * 5
        tablet.focus()
        for key in "End", "ArrowUp":
            page.keyboard.press(key)
        assert card(page).items() >= {"title": "132.2, candidate", "Device": "tablet-2"}.items()


@pytest.mark.parametrize("width", [browser.PHONE, browser.DESKTOP])
def test_a_pass_shows_every_metric_with_its_change(report, width):
    names = [f"m{number}_{'long' * 30}" for number in range(44)]
    with browser.offline_page(width) as page:
        page.goto(report([row for name in names for row in sides(name)]))
        assert set(re.findall(r"m\d+_\w+", page.locator("table").first.inner_text())) == set(names)
        change = page.locator("td[data-label=Change]").first.bounding_box()
        assert change["x"] + change["width"] <= width
        assert not browser.overflows(page)


def test_links_open_what_is_folded(report):
    rows = sides("frame", after=120) + sides("a b/é%", scenario="cold start")
    address = report(rows + [row for number in range(60) for row in sides(f"m{number}")])
    anchor = "cold~20start:a~20b/~C3~A9~25"
    with browser.offline_page() as page:
        page.goto(address)
        assert not page.locator(f"[id='metric:{anchor}']").is_visible()
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
        links = page.evaluate("[...document.querySelectorAll('main a')].map(each => each.hash.slice(1))")
        assert len(ids) == len(set(ids))
        assert set(links) <= set(ids)

        page.goto("about:blank")
        page.goto(f"{address}#metric:{anchor}")
        assert is_in_view(page.locator("tr:target"))
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_url(f"**#plot:{anchor}")
        page.locator("figure:target").wait_for()
        assert is_in_view(page.locator("figure:target"))
        assert "a b/é% in cold start" in page.locator("figure:target").inner_text()

        page.goto("about:blank")
        page.goto(f"{address}#scenario:scroll")
        assert is_in_view(page.locator("details:target tr[data-kind=regression]"))
