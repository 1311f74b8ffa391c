"""The gate's reports on synthetic runs, read back by GitHub's Markdown parser, expat and Chromium."""

import csv
import json
import random
import re
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from support import browser
from tracegen import fleet, hiperf, scenario

STEADY = [100.1, 99.2, 100.9, 99.6, 100.3]
SLOWER = [1.2 * value for value in STEADY]
# Each name, and how it is shown if not as it is.
HOSTILE = {
    "</script><script>window.hacked=1</script>": None,
    "<img src=x onerror=alert(1)> &amp; \"q\" 'q' {{body}} %s%n": None,
    "]]><!--": None,
    "a|b \\| c\\": None,
    "`@octocat` #1 [x](http://example.com) **b** $x$ :smile:": None,
    "``` @team": "\\x60\\x60` @team",
    "x\n::error::forged\r# heading": "x\\x0a::error::forged\\x0d# heading",
    "::error::first": None,
    "##[error]x [[ATTACHMENT|a]]": "\\x23#[error]x \\x5b[ATTACHMENT|a]]",
    "\x1b[2J\x01\x08\x9b\u202e\u2028\uffff图": "\\x1b[2J\\x01\\x08\\u{9b}\\u{202e}\\u{2028}\\u{ffff}图",
}
SHOWN = {shown or name for name, shown in HOSTILE.items()}


def sides(metric, before=STEADY, after=SLOWER, model="phone", test="scroll"):
    return [(build, test, model, metric, value) for build, values in (("a", before), ("b", after)) for value in values]


@pytest.fixture
def gate(offline, tmp_path):
    def call(rows, *flags, policy=None, builds=("--baseline", "a", "--candidate", "b")):
        with (tmp_path / "runs.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("build", "scenario", "model", "metric", "value"), *rows])
        (tmp_path / "policy.json").write_text(json.dumps(policy or {}))
        files = ("--csv", tmp_path / "runs.csv", "--policy", tmp_path / "policy.json")
        done = offline("gate", *files, *builds, *flags, check=False)
        assert done.stdout, done.stderr
        return done.stdout

    return call


def rendered(markdown):
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<body>{html}</body>")


def assert_inert_in_a_log(text):
    lines = text.split("\n")
    assert all(line.isprintable() and not line.lstrip().startswith("::") and "##[" not in line for line in lines)


def assert_names_stay_in_code(page):
    tags = {"body", "h2", "h3", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td", "code"}
    assert {element.tag for element in page.iter()} <= tags
    prose = "".join((element.text or "") * (element.tag != "code") + (element.tail or "") for element in page.iter())
    assert not set(prose) & set("@#`<|\\")


def test_the_first_lines_say_what_got_slower(gate):
    rows = sides("frame") + sides("quiet", after=STEADY)
    slow, quiet = json.loads(gate(rows, "--json"))["metrics"]
    assert gate(rows).splitlines()[:5] == [
        "Regression: build b against build a",
        "1 of 2 gated metrics failed. 5 runs against 5, with 0 of history; 0 left out.",
        "",
        f"  regression: frame in scroll: +20.0% ({slow['low_percent']:+.1f}% to {slow['high_percent']:+.1f}%), "
        f"100 → 120; detectable {slow['detectable_percent']:+.1f}%",
        f"  Smallest detectable change in what passed: up to {quiet['detectable_percent']:+.1f}% for quiet in scroll",
    ]


def scaled(factor, values=STEADY):
    return [factor * value for value in values]


@pytest.mark.parametrize("form", ["text", "markdown", "junit"])
@pytest.mark.parametrize(("phone", "shown"), [(1.001, "+0.1%"), (1 / 1.31, "-23.7%")])
def test_a_regression_on_one_model_leads_with_that_model(gate, form, phone, shown):
    """Whether or not the models regress on average."""
    rows = sides("frame", after=scaled(phone)) + sides("frame", after=scaled(1.31), model="tablet")
    rows += [row for model in ("phone", "tablet") for row in sides("other", model=model)]
    lines = [line for line in gate(rows, "--format", form).replace("`", "").splitlines() if "regression: " in line]
    assert "regression: frame in scroll on tablet: +31.0% (" in lines[0]
    assert lines[0].endswith(f"other models: phone {shown}")
    assert "regression: other in scroll: +20.0% (" in lines[1]
    assert "by model: phone +20.0%, tablet +20.0%" in lines[1]


def test_a_budget_leads_with_the_model_that_is_past_it(gate):
    rows = sides("frame", scaled(0.5), scaled(0.505)) + sides("frame", after=STEADY, model="tablet")
    policy = {"metrics": [{"name": "frame", "budget": 100.09}]}
    assert (
        gate(rows, policy=policy)
        .splitlines()[3]
        .startswith(
            "  regression: frame in scroll on tablet: its median on tablet is 100.1, past the budget of 100.1 by 0.01; "
        )
    )
    [metric] = json.loads(gate(rows, "--json", policy=policy))["metrics"]
    assert (metric["deciding_model"], metric["budget"], metric["past_budget"]) == ("tablet", 100.09, True)
    assert json.loads(gate(rows, "--json", policy=policy, builds=("--candidate", "b")))["only_budgets"]
    within = gate(rows, policy={"metrics": [{"name": "frame", "budget": 120}]})
    assert "within the budget of 120" in within
    assert "for 1 of 1 tested metrics" in within


@pytest.mark.parametrize("baseline", [(), ("--baseline", "a")])
def test_a_budget_shows_the_runs_of_a_model_without_a_baseline(gate, tmp_path, baseline):
    rows = sides("frame", after=STEADY) + sides("frame", [], [130, 131, 132, 133, 900], model="tablet")
    options = {"policy": {"metrics": [{"name": "frame", "budget": 120}]}, "builds": (*baseline, "--candidate", "b")}
    result = json.loads(gate(rows, "--json", "--report", tmp_path / "report.html", **options))
    [metric] = [each for each in result["metrics"] if each["name"] == "frame"]
    phone, tablet = metric["models"]
    assert (metric["deciding_model"], tablet["candidate"], tablet["baseline"]) == ("tablet", 132, None)
    assert ("change" in metric, len(phone["baseline_values"])) == ((True, 5) if baseline else (False, 0))
    models = {run["run_id"]: run["model"] for run in result["runs"]}
    assert [models[run] for run in tablet["candidate_run_ids"]] == ["tablet"] * 5
    assert re.search(r"Off the scale: <a [^>]*>900<", (tmp_path / "report.html").read_text())
    text = gate(rows, **options)
    assert "No function explains frame in scroll on tablet: no baseline has it" in text
    assert "on tablet: its median on tablet is 132, past the budget of 120\n" in text


@pytest.mark.parametrize(
    ("key", "limit", "reason"),
    [
        ("absolute_floor", 25, "16 worse, within its absolute floor of 25"),
        ("floor_percent", 20, "within its floor of 20%"),
        ("budget_percent", 18, "not clearly beyond its budget of 18%"),
    ],
)
def test_a_pass_names_the_limit_that_let_it_through(gate, key, limit, reason):
    rows = sides("frame", after=scaled(1.16)) + sides("still", after=STEADY)
    policy = {"metrics": [{"name": "*", key: limit}]}
    frame, still = json.loads(gate(rows, "--json", policy=policy))["metrics"]
    assert (frame["verdict"], frame["let_through_by"], frame["reason"]) == ("pass", key, reason)
    assert not still.keys() & {"let_through_by", "reason"}
    for form in ("text", "markdown", "junit"):
        output = gate(rows, "--format", form, policy=policy).replace("`", "")
        assert re.search(rf"Worse, but allowed: frame in scroll: \+16.0% .*; {reason}", output)


def test_a_floor_that_holds_on_one_model_names_it(gate):
    rows = sides("frame", after=STEADY) + sides("frame", after=scaled(1.16), model="tablet")
    text = gate(rows, policy={"metrics": [{"name": "frame", "floor_percent": 20}]})
    assert "Worse, but allowed: frame in scroll on tablet: +16.0%" in text


def test_a_change_from_zero_is_in_the_unit(gate):
    text = gate(sides("drops", [0] * 5, [7, 8, 9, 8, 8]))
    assert "regression: drops in scroll: +8 (" in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize("form", ["text", "markdown", "junit"])
def test_every_format_tells_of_needed_runs_missing_metrics_and_warnings(gate, form):
    rows = sides("few", STEADY[:1], STEADY[:1]) + sides("gone", after=[], test="other")
    text = gate(rows, "--format", form)
    assert "needs 2 more runs a side" in text
    assert "no run of the candidate has it" in text
    assert "only the baseline ran scenario" in text


def unchanged(count, name="m"):
    return [row for number in range(count) for row in sides(f"{name}{number}", after=STEADY)]


def test_a_failure_is_not_buried_under_quiet_metrics(gate):
    text = gate(sides("frame") + unchanged(300))
    assert "Not listed: 290 pass" in text
    assert len(text.splitlines()) < 35


@pytest.mark.parametrize("form", ["text", "markdown", "junit"])
def test_a_pass_names_every_metric(gate, form):
    policy = {"metrics": ["m*"]}
    output = gate(unchanged(120) + unchanged(30, "ungated"), "--format", form, policy=policy)
    assert set(re.findall(r"\bm(\d+)\b", output)) == {str(number) for number in range(120)}
    assert set(re.findall(r"\bungated(\d+)\b", output)) == {str(number) for number in range(30)}


def test_a_pass_in_text_sums_up_what_is_not_gated(gate):
    rows = unchanged(2) + unchanged(40, "slice_max/draw") + unchanged(1, "slice_p50/draw")
    text = gate(rows, policy={"metrics": ["m*"]})
    assert re.search(r"\n  40 pass +slice_max/\*\n  1 pass +slice_p50/draw0\n", text)
    assert len(text.splitlines()) < 25


def test_a_passing_comment_counts_what_it_has_no_room_for(gate):
    rows = unchanged(400, "m" * 200) + unchanged(7, "ungated")
    markdown = gate(rows, "--format", "markdown", policy={"metrics": ["m*"]})
    assert len(markdown.encode()) < 65536
    comment = rendered(markdown)
    assert f"And {400 - len(comment.findall('details/table/tbody/tr'))} more" in markdown
    assert comment.findall("ul/li")[-1].text == "Not gated: 7"


def test_a_comment_fits_whatever_the_gate_found(gate):
    rows = [row for n in range(400) for row in sides(f"{'图|' * 200}{n}", test=f"{'s' * 300}{n}")]
    rows += [row for n in range(400) for row in sides("m", after=[], test=f"{'t' * 300}{n}")]
    markdown = gate(rows, "--format", "markdown")
    assert len(markdown.encode()) < 65536
    shown = len(rendered(markdown).findall("table/tbody/tr"))
    assert f"And {800 - shown} more" in markdown


def test_junit_fails_exactly_when_the_gate_does(gate):
    def failures(rows, **policy):
        suite = ElementTree.fromstring(gate(rows, "--format", "junit", policy=policy)).find("testsuite")
        failed = {case.get("name"): failure.get("type") for case in suite for failure in case.iter("failure")}
        assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite), len(failed))
        return failed

    rows = sides("frame") + sides("quiet", after=STEADY)
    assert failures(rows) == {"gate": "regression", "frame": "regression"}
    assert failures(rows, metrics=["quiet"]) == {}
    assert failures(rows, metrics=["quiet", "typo"]) == {"gate": "missing", "typo": "missing"}
    assert failures(rows, others="report") == {"gate": "missing"}


def test_a_detectable_change_of_over_100_percent_is_an_amount(gate):
    text = gate(sides("tiny", [0.5] * 5, [0.5] * 5), policy={"metrics": [{"name": "tiny", "absolute_floor": 3}]})
    assert "up to +3 for tiny" in text
    assert "600" not in text


def test_calibration_names_the_metric_to_blame(gate):
    rng = random.Random(0)
    rows = [("a", "", "", "\x1bnoisy", rng.gauss(100, 10)) for _ in range(20)]
    rate = json.loads(gate(rows, "--calibrate", "--json", builds=()))["false_alarm_percent"]
    text = gate(rows, "--calibrate", builds=())
    assert text.startswith(f"False alarms: {rate:.1f}% of 1000 gates")
    assert text.endswith(f"{rate:.1f}%  \\x1bnoisy\n")


def test_hostile_labels_stay_text(gate, tmp_path):
    rows = [row for name in HOSTILE for row in sides(name, model=name, test=name)]
    rows += [row for name in HOSTILE for row in sides(name, after=[], model="lone", test=name)]
    text = gate(rows, "--report", tmp_path / "report.html")
    markdown, junit = (gate(rows, "--format", form) for form in ("markdown", "junit"))
    for output in (text, markdown, junit):
        assert_inert_in_a_log(output)
    assert all(f"{name} in {name}" in text for name in SHOWN)

    comment = rendered(markdown)
    assert_names_stay_in_code(comment)
    assert {row[1][0].text for row in comment.findall("table/tbody/tr")} == SHOWN
    assert {case.get("name") for case in ElementTree.fromstring(junit).iter("testcase")} == SHOWN | {"gate"}

    with browser.offline_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert set(page.locator("figcaption bdi:first-child").all_text_contents()) == SHOWN
        assert page.locator("main script, img").count() == 0
        assert page.locator("circle").count() == 10 * len(HOSTILE)


def test_hostile_functions_and_builds_stay_text(ingest, tracedock, tmp_path):
    builds = ["::error::<b>@old|`", "</title>]]>@new"]
    for factor, build in enumerate(builds, 1):
        for run in range(3):
            profile = hiperf.Recording(event="sw-cpu-clock")
            profile.comm(100, 100, "<i>@app")
            address = profile.library([100], "/lib/<u>|.so", 0x10000, list(HOSTILE))
            for rank, name in enumerate(HOSTILE):
                profile.sample(
                    1000 + rank, 100, 100, [address[name]], period=factor ** (rank == 0) * (20 - rank) * 10**7 + run
                )
            ingest(profile.encode(), "--build", build)
    flags = ("gate", "--baseline", builds[0], "--candidate", builds[1], "--report", tmp_path / "report.html")
    text, markdown, junit = (
        tracedock(*flags, "--format", form, check=False).stdout for form in ("text", "markdown", "junit")
    )
    suspect = f"Grew most: function {next(iter(HOSTILE))} in <u>|.so of <i>@app, +200 ms (+100.0%)"
    assert_inert_in_a_log(text)
    assert suspect in text
    assert_names_stay_in_code(rendered(markdown))
    assert suspect in "".join(rendered(markdown).itertext())
    details = ["That is its self cost, without callees", "It accounts for 100% of the change in period/"]
    assert "per run\n    " + "\n    ".join(details) in text
    assert "\n    But its callers are unknown" in text
    assert rendered(markdown).find("ul/li/ul/li").text == details[0]
    assert suspect in ElementTree.fromstring(junit).find(".//failure").text
    with browser.offline_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == f"Regression: build {builds[1]} against build {builds[0]}"
        assert suspect in page.locator(".lead li").first.text_content()
        assert page.locator(".lead .detail").first.text_content() == details[0]
        assert page.evaluate("window.hacked") is None


@pytest.fixture
def farm(ingest, db):
    """Three runs of build 1, and four of the slower build 2. The fourth is on a quarantined device."""
    traces = {"1": [], "2": []}
    for build, run in [("1", 0), ("1", 1), ("1", 2), ("2", 0), ("2", 1), ("2", 2), ("2", 3)]:
        slowdowns = {scenario.PLANTED_FUNCTION: int(build)}
        trace = scenario.record_run(random.Random(f"{build}-{run}"), fleet.MODELS[0], slowdowns)
        labels = ("--build", build, "--branch", "main", "--model", "phone", "--device", f"phone-{run}")
        traces[build].append(ingest(trace, *labels))
    db.value("INSERT INTO store.quarantine (device, since) VALUES ('phone-3', '2000-01-01') RETURNING 1")
    return traces


def test_the_page_shows_runs_causes_and_the_flame_graph(farm, tracedock, tmp_path):
    flags = ("gate", "--baseline", "1", "--candidate", "2")
    text = tracedock(*flags, "--report", tmp_path / "report.html", check=False).stdout
    assert re.search(r"phone-3 +its device is quarantined", text)
    assert int(re.search(r"Typical trace of the baseline: (\d+)", text)[1]) in farm["1"]
    assert int(re.search(r"Typical trace of the candidate: (\d+)", text)[1]) in farm["2"][:3]
    assert "callers are unknown" not in text
    # 60 frames of 2.8 ms, and 148,000 kB that grow by 12 kB a ms for a second.
    assert re.search(r"regression +1[67]\d(\.\d)? ms .* slice_sum/H:FlushBuild", text)
    (tmp_path / "policy.json").write_text('{"metrics": ["rss_peak/*"]}')
    memory = tracedock(*flags, "--policy", tmp_path / "policy.json").stdout
    assert re.search(r"pass +15\d(\.\d)? MiB .* rss_peak/com.example", memory)

    with browser.offline_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert scenario.PLANTED_FUNCTION in page.locator(".lead li").first.inner_text()
        assert scenario.PLANTED_FUNCTION in page.locator("tr[data-kind=function]").first.inner_text()
        plot = page.locator("figure").first
        before, after = (
            [dot.bounding_box()["x"] for dot in plot.locator(f".{side} circle").all()]
            for side in ("baseline", "candidate")
        )
        assert (len(before), len(after)) == (3, 3)
        assert max(before) + 100 < min(after)
        assert "per run (+" in page.locator(".flame-summary").inner_text()

        for cause in (".lead a", "tr[data-kind=function] a"):
            page.locator(cause).first.click()
            assert page.locator(".flame-summary").inner_text().startswith(scenario.PLANTED_FUNCTION)
            assert 0 <= page.locator(".flame-summary").bounding_box()["y"] < page.viewport_size["height"]
            page.go_back()
            page.locator(".flame-summary", has_text="all:").wait_for()


def test_a_run_whose_rows_disagree_on_its_name_has_none(offline, tmp_path):
    rows = ["a,x,m,1", "a,y,m,2", "a,x,n,1", "a,z,n,2", "b,,m,1"]
    (tmp_path / "runs.csv").write_text("\n".join(["build,run,metric,value", *rows]))
    result = offline.json("gate", "--csv", tmp_path / "runs.csv", "--baseline", "a", "--candidate", "b", check=False)
    assert [(run["build"], run.get("run")) for run in result["runs"]] == [("a", "x"), ("a", None), ("b", None)]
