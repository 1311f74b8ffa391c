"""The flame graph in Chromium, on its own page and in the gate's report. The profiles are synthetic, but for one."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support import browser
from support.database import temporary_database
from support.program import Ingest, Program
from tracegen import hiperf

pytestmark = pytest.mark.plain_only

CYCLES, CLOCK, MISSES = "hw-cpu-cycles", "sw-cpu-clock", "hw-cache-misses"
LONG = "gallery::detail::ThumbnailCache<std::pair<int, int>>::Decode(char const*)"
HOSTILE = "<img src=x onerror=alert(1)> a+b&zoom=c#d%20 图"
# Of 1,000, `walk` is in 400: 250 of its own, and 150 in what it calls.
STACKS = {
    ("main",): 100,
    ("main", "draw", LONG): 450,
    ("main", "draw", HOSTILE): 50,
    ("main", "draw", "walk"): 100,
    ("main", "walk", "walk", "walk"): 150,
    ("main", "walk", "walk", "hash"): 150,
}
# `hash` has 56%, under 4,000 callers of 0.014% each.
WIDE = {("main", f"caller{index}", "hash"): 14 for index in range(4_000)} | {("main", "rest"): 44_000}

# Notes each label with its place, and each frame's width, as the canvas gets them.
SPY = """
if (!window.isSpying) {
  window.isSpying = true;
  const pen = CanvasRenderingContext2D.prototype, { scale, fillRect, fillText } = pen;
  pen.scale = function (...all) { this.canvas.drawn = []; scale.apply(this, all); };
  pen.fillRect = function (...all) { this.box = all; fillRect.apply(this, all); };
  pen.fillText = function (...all) { this.canvas.drawn.push([all[0], ...this.box]); fillText.apply(this, all); };
}
"""


def recording(stacks, event=CYCLES, *, run=0, lost=0):
    profile = hiperf.Recording(event=event)
    profile.comm(100, 100, "app")
    address = profile.library([100], "/system/bin/app", 0x10000, sorted({name for stack in stacks for name in stack}))
    for stack, period in stacks.items():
        profile.sample(1_000 + run, 100, 100, [address[name] for name in reversed(stack)], period=period)
    if lost:
        profile.lost(lost)
    return profile.encode()


@pytest.fixture(scope="module")
def pages(postgres, template, tmp_path_factory):
    """Gives the URL of each page by its name."""
    folder = tmp_path_factory.mktemp("pages")
    with temporary_database(postgres.database_url, template) as db:
        tracedock = Program(TRACEDOCK_DATABASE_URL=db.url)
        ingest = Ingest(tracedock, folder)

        def export(name, *args):
            tracedock("export", *args, "--output", folder / f"{name}.html")

        # First, or the gate would take the other traces for history.
        for index, (build, factor) in enumerate([("a", 1), ("b", 2)] * 3):
            for scenario, slowed in (["--scenario", "scroll & tap"], LONG), ([], HOSTILE):
                stacks = {("main", "rest"): 10**8 + index, ("main", "draw", slowed): factor * 10**8 + index}
                ingest(recording(stacks, CLOCK), "--build", build, *scenario)
        tracedock("gate", "--baseline", "a", "--candidate", "b", "--report", folder / "report.html", check=False)

        ingest(recording(STACKS), "--build", "new")
        ingest(recording({("main", "sleep"): 2_500_000}, CLOCK), "--build", "new")
        ingest(recording({**STACKS, ("main", "gone"): 200}, lost=3), "--build", "old")
        for run in range(2):
            ingest(recording({("main", "fetch"): 60 + 20 * run}, MISSES, run=run), "--build", "old")
        wide = ingest(recording(WIDE, lost=999))
        export("plain", "--build", "new")
        export("compared", "--build", "new", "--baseline", "old")
        export("wide", wide)
        export("large", ingest(recording({stack: period * 10**9 for stack, period in STACKS.items()})))

        db.execute("TRUNCATE store.perf_weight, store.perf_chain, store.perf_frame, store.perf_report")
        export("expired", wide)
    return lambda name, *settings: (folder / f"{name}.html").as_uri() + (f"#{urlencode(settings)}" if settings else "")


@pytest.fixture
def page():
    with browser.offline_page() as opened:
        opened.add_init_script(SPY)
        yield opened


def drawn(page):
    """The labelled frames, row by row, each with its width in whole percent."""
    width, boxes = page.locator("canvas").evaluate("canvas => [canvas.clientWidth, canvas.drawn]")
    rows = {}
    for label, _, y, box_width, _ in boxes:
        rows.setdefault(y, {})[label] = round(100 * (box_width + 1) / width)
    return list(rows.values())


def middle_of(graph, label):
    boxes = graph.locator("canvas").evaluate("canvas => canvas.drawn")
    x, y, width, height = next(box[1:] for box in boxes if box[0] == label)
    return {"x": x + width / 2, "y": y + height / 2}


def click_frame(graph, label):
    graph.locator("canvas").click(position=middle_of(graph, label))


def address(page):
    """Unlike `page.url`, it cannot lag behind the page."""
    return page.evaluate("location.href")


def seen(page):
    """All that a view shows, wherever the focus was."""
    return page.evaluate("""() => {
      document.activeElement.blur();
      const all = (selector, facts) => [...document.querySelectorAll(selector)].map(facts);
      return [document.querySelector('canvas').drawn, document.querySelector('.flame').innerText,
              all('select, input, button', c => [c.value, c.disabled, c.hidden]), all('th', th => th.ariaSort)];
    }""")


def summary(graph):
    return graph.locator(".flame-summary")


def notes(page):
    return page.locator(".flame").get_by_role("note")


def test_every_view_has_a_link_and_a_place_in_the_history(page, pages):
    page.goto(pages("compared"))
    steps = [
        lambda: click_frame(page, "draw"),
        lambda: page.get_by_label("Search").press_sequentially("wal"),
        lambda: page.get_by_label("Widths").select_option("baseline"),
        lambda: page.get_by_role("button", name="Total change").click(),
        lambda: page.get_by_label("Direction").select_option("Bottom up"),
        lambda: page.locator(".flame-top").get_by_role("button", name="walk").click(),
        lambda: page.get_by_label("Event").select_option(CLOCK),
    ]
    views = [(address(page), seen(page))]
    for step in steps:
        step()
        views.append((address(page), seen(page)))
        assert views[-1][1] != views[-2][1]
    expect(page.get_by_role("alert")).to_have_count(0)
    for move, expected in (page.go_back, views[-2::-1]), (page.go_forward, views[1:]):
        for view in expected:
            move()
            assert (address(page), seen(page)) == view
    for url, view in views[4], views[6]:
        page.goto("about:blank")
        page.goto(url)
        assert seen(page) == view


def test_the_controls_agree_with_the_graph_after_coming_back(page, pages):
    page.goto(pages("plain"))
    page.get_by_label("Event").select_option(CLOCK)
    page.get_by_label("Search").fill("sleep")
    before = seen(page)
    page.goto("about:blank")
    page.go_back()
    assert seen(page) == before
    expect(summary(page)).to_have_text("all: 2.5 ms (100.0%)")

    # As a browser does that restores a form late, and without an event.
    page.evaluate("document.querySelector('select').selectedIndex = 0; dispatchEvent(new Event('pageshow'))")
    expect(page.get_by_label("Event")).to_have_value(CLOCK)


def test_a_stale_or_malformed_link_says_so(page, pages):
    for fragment, message, shown in [
        ("event=cycles", "the event “cycles”", "all"),
        ("zoom=app&zoom=main&zoom=paint&zoom=x", "a frame “paint” under “main”", "main"),
        ("function=app", "the function “app”", "all"),
        ("process=nobody&direction=sideways", "the process “nobody” and the direction “sideways”", "all"),
        ("widths=baseline", "the side “baseline”", "all"),
        ("zoom=app&search=%E0%A4", "malformed: “search=%E0%A4”", "app"),
        ("__proto__=1&function", "malformed: “__proto__=1&function”", "all"),
        ("graph=scroll&zoom=app", "a flame graph of “scroll”", "all"),
        ("nowhere", "points to “nowhere”", "all"),
    ]:
        page.goto(f"{pages('plain')}#{fragment}")
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(summary(page)).to_contain_text(f"{shown}: 1,000")
    click_frame(page, "draw")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_hostile_name_stays_text_in_a_link(page, pages):
    page.goto(pages("plain"))
    page.locator(".flame-top").get_by_role("button", name=HOSTILE).click()
    assert not set(address(page).split("#", 1)[1]) & set("<> #图")
    page.reload()
    expect(summary(page)).to_have_text(f"{HOSTILE}: 50 (5.0%)")
    page.goto(pages("plain", ("event", HOSTILE)))
    expect(page.get_by_role("alert")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0


def test_what_only_one_side_has_is_shown_as_that_sides(page, pages):
    page.goto(pages("compared"))
    options = page.get_by_label("Event").locator("option").all_text_contents()
    assert set(options) == {CYCLES, f"{CLOCK} (candidate only)", f"{MISSES} (baseline only)"}
    for event, side, total, leaf in (MISSES, "baseline", "70", "fetch"), (CLOCK, "candidate", "2.5 ms", "sleep"):
        page.get_by_label("Event").select_option(event)
        expect(notes(page).first).to_contain_text(f"Only the {side} has samples of {event}")
        expect(summary(page)).to_have_text(f"all: {total} per run of the {side} (100.0%)")
        assert drawn(page)[-1] == {leaf: 100}
    page.goto(pages("compared", ("function", "gone")))
    expect(summary(page)).to_have_text("gone: 200 → 0 per run (-200, -100.0%)")
    expect(page.get_by_label("Widths")).to_have_value("baseline")


def test_lost_samples_and_cut_stacks_are_mentioned(page, pages):
    page.goto(pages("plain"))
    expect(notes(page)).to_have_count(0)
    page.goto(pages("compared"))
    expect(notes(page)).to_contain_text("In the baseline, the recorder lost 3 of 12 samples (25.0%)")
    page.goto(pages("expired", ("direction", "callers")))
    lost, cut = notes(page).all_text_contents()
    assert "lost 999 of 5000 samples (20.0%)" in lost
    # What the roll-up still knows of `hash`, and what it says that it left out, make up the 56%.
    known = drawn(page)[1].get("hash", 0)
    assert "in light callees that the roll-up left out" in cut
    assert known + float(cut.split("%")[0]) == pytest.approx(56, abs=0.5)


def test_real_losses_and_cuts_are_mentioned(page, ingest, tracedock, db, samples, tmp_path):
    expected = json.loads((samples / "perf/linux-lost.expected.json").read_text())
    lost = f"lost {expected['lost_samples']} of {expected['lost_samples'] + expected['samples']} samples (24.1%)"
    trace = ingest(samples / "perf/linux-lost.data")
    assert lost in tracedock("export", trace).stderr

    db.execute("UPDATE store.perf_chain SET cut_short = true")
    tracedock("export", trace, "--output", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator(".flame-notes")).to_contain_text(lost)
    expect(page.locator(".flame-notes")).to_contain_text("100.0% of the weight is in stacks that were cut")


def test_a_function_under_thousands_of_callers_has_its_true_width(page, pages):
    page.goto(pages("wide"))
    assert drawn(page)[3:] == [{"4,000 narrow frames": 56, "rest": 44}]
    page.get_by_label("Direction").select_option("Bottom up")
    assert drawn(page)[1:3] == [{"hash": 56, "rest": 44}, {"4,000 narrow frames": 56, "main": 44}]
    page.locator(".flame-top").get_by_role("button", name="hash").click()
    expect(summary(page)).to_have_text("hash: 56,000 (56.0%)")
    for key in "ArrowDown", "ArrowRight":
        page.keyboard.press(key)
    spoken = "caller1: 14 (<0.1%). Total weight of “hash” when called this way. Row 2, 2 of 4000"
    expect(page.locator(".flame-spoken")).to_contain_text(spoken)


def test_recursion_counts_once(page, pages):
    page.goto(pages("plain", ("function", "walk"), ("direction", "callers")))
    expect(summary(page)).to_have_text("walk: 400 (40.0%)")
    expect(page.locator(".flame-detail")).to_have_text("Total weight of “walk” · Self 250 (25.0%)")
    assert drawn(page)[:3] == [{"walk": 100}, {"main": 75, "draw": 25}, {"[process app]": 75, "main": 25}]
    click_frame(page, "main")
    page.get_by_label("Search").fill("hash")
    expect(page.locator("output")).to_have_text("50.0% matched")
    page.get_by_label("Direction").select_option("Its callees")
    assert drawn(page)[:2] == [{"walk": 100}, {"walk": 75}]
    expect(page.locator(".flame-detail")).to_have_text("Self 100 (10.0%)")
    page.goto(pages("plain", ("direction", "callers"), ("zoom", "walk")))
    expect(summary(page)).to_have_text("walk: 250 (25.0%)")
    expect(page.locator(".flame-detail")).to_have_text("Self weight of “walk”")
    assert drawn(page)[2] == {"walk": 60, "draw": 40}


def test_the_keyboard_reaches_everything(page, pages):
    page.goto(pages("plain"))
    picture, spoken = page.get_by_role("application", name="Flame graph"), page.locator(".flame-spoken")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")

    unmarked = press("Tab", "Tab", "Tab")
    on_all = press("Tab")
    expect(picture).to_be_focused()
    expect(picture).to_have_css("outline-style", "solid")
    on_walk = press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert len({unmarked, on_all, on_walk}) == 3
    expect(spoken).to_have_text("walk: 300 (30.0%). Self 0 (0.0%). Row 4, 2 of 2. 1 below")
    press("Enter")
    expect(summary(page)).to_have_text("walk: 300 (30.0%)")
    press("Escape")
    expect(summary(page)).to_contain_text("all:")
    press("ArrowDown", "ArrowDown", "ArrowDown", "c")
    expect(summary(page)).to_have_text("draw: 600 (60.0%)")
    press("Tab", "Tab", "Enter")
    expect(page.locator("th[aria-sort] button")).to_have_text("Total")
    expect(page.locator("th[aria-sort] button")).to_be_focused()
    press("Tab", "Enter")
    expect(summary(page)).to_have_text("main: 1,000 (100.0%)")
    expect(picture).to_be_focused()


def test_a_phone_shows_names_and_takes_taps(pages):
    with browser.offline_page(browser.PHONE) as page:
        page.add_init_script(SPY)
        page.goto(pages("compared"))
        assert not browser.overflows(page)
        assert all(len(label.rstrip("…")) >= 3 for row in drawn(page) for label in row)
        name = page.locator(".flame-top").get_by_role("button", name=LONG)
        assert name.evaluate("name => name.clientWidth > 300 && name.scrollWidth <= name.clientWidth")
        page.locator("canvas").tap(position=middle_of(page, "draw"))
        page.locator(".flame-next").get_by_role("button", name=HOSTILE).tap()
        expect(summary(page)).to_contain_text(HOSTILE)
        page.get_by_role("button", name="Reset zoom").tap()
        expect(summary(page)).to_contain_text("all:")
        page.locator("canvas").tap(position=middle_of(page, "Decode"))
        expect(summary(page)).to_contain_text(LONG)
        expect(page.get_by_role("tooltip")).to_be_hidden()
        assert not browser.overflows(page)
        page.goto(pages("large", ("search", "a")))
        expect(summary(page)).to_have_text("all: 1T (100.0%)")
        assert not browser.overflows(page)


def test_a_broken_pattern_gets_a_message(page, pages):
    page.goto(pages("plain"))
    page.get_by_label("Search").fill("/(draw/")
    expect(page.get_by_role("alert")).to_have_text("This is not a valid pattern: unterminated group.")
    expect(page.get_by_label("Search")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("output")).to_be_empty()
    page.get_by_label("Search").fill("/(draw)/")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("output")).to_have_text("60.0% matched")


def test_a_pattern_from_a_link_waits_for_enter(page, pages):
    page.goto(pages("plain", ("search", "/(.*)*(.*)*!/")))  # would not end on the long name
    expect(page.get_by_role("alert")).to_contain_text("press Enter")
    page.goto(pages("plain", ("search", "/dra./")))
    click_frame(page, "main")
    expect(page.locator("output")).to_be_empty()
    page.get_by_label("Search").press("Enter")
    expect(page.locator("output")).to_have_text("60.0% matched")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.goto(pages("plain", ("search", "hash")))
    expect(page.locator("output")).to_have_text("15.0% matched")


def test_the_reports_graphs_causes_and_anchors_share_the_fragment(page, pages):
    page.goto(pages("report"))
    scroll, unnamed = (
        page.locator(".flame").filter(has=page.get_by_role("application", name=name, exact=True))
        for name in ("Flame graph of scroll & tap", "Flame graph")
    )
    click_frame(scroll, "rest")
    page.locator("a[href^='#graph=']", has_text="<img").first.click()
    expect(summary(unnamed)).to_contain_text(f"{HOSTILE}: 100 ms → 200 ms")
    expect(unnamed.locator("canvas")).to_be_in_viewport()
    expect(unnamed.get_by_label("Direction")).to_have_value("callers")

    anchor = page.locator("a[href^='#']:not([href*='='])").first
    target = page.locator(f"[id='{anchor.get_attribute('href')[1:]}']")
    anchor.click()
    expect(page.locator(":target")).to_have_count(1)
    url = address(page)
    for _ in "clicked", "opened afresh":
        expect(target).to_be_in_viewport()
        expect(summary(scroll)).to_contain_text("rest:")
        expect(summary(unnamed)).to_contain_text(HOSTILE)
        expect(page.get_by_role("alert")).to_have_count(0)
        page.goto("about:blank")
        page.goto(url)
