"""Stored verdicts on their page, and the links to it, on synthetic runs."""

import html
import json
import random
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cmarkgfm
import pytest
from playwright.sync_api import expect

import test_causes
import test_gate_waits
from support import browser
from support.kafka import small_trace
from support.server import Server, serving, serving_new_database
from support.versions import RELEASES, build_release, program
from test_gate import trace

PUBLIC = "https://perf.example/tracedock"
MARKUP = "<img src=x>\"'&[a](b)`|</script>"


@pytest.fixture(scope="module")
def server(postgres, template):
    with serving_new_database(postgres, template, "--public-url", PUBLIC) as server:
        yield server


@dataclass
class Project:
    server: Server
    folder: Path
    name: str

    def run(self, *arguments, **options):
        return self.server.run(*arguments, "--project", self.name, **options)

    def ingest(self, build, contents, *flags):
        """The ids of the traces."""
        paths = [self.folder / uuid.uuid4().hex for _ in contents]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        done = self.run("ingest", *paths, "--build", build, "--json", *flags)
        return [json.loads(line)["trace_id"] for line in done.stdout.splitlines()]

    def print(self, form, *flags, policy=None):
        if policy:
            (self.folder / "policy.json").write_text(json.dumps(policy))
            flags += ("--policy", self.folder / "policy.json")
        return self.run("gate", "--baseline", "a", "--candidate", "b", "--format", form, *flags, check=False).stdout

    def gate(self, *flags, policy=None):
        return json.loads(self.print("json", "--public-url", PUBLIC, *flags, policy=policy))

    def get(self, path, **params):
        reply = self.server.get(path, self.server.token("read", self.name), params=params)
        assert reply.status == 200, reply.text
        return reply

    def page(self, result):
        return self.get(f"/verdicts/{result['verdict_id']}").text

    def judge_and_compare(self, policy=None):
        """A gate without --report, whose page must equal that of a gate with it."""
        result = self.gate(policy=policy)
        assert self.get(f"/api/v1/verdicts/{result['verdict_id']}").json == result
        page = self.page(result)
        self.gate("--report", self.folder / "report.html", policy=policy)
        link, direct = main_of((self.folder / "report.html").read_text()).split("</ul>\n", 1)
        assert f"{PUBLIC}/verdicts/{result['verdict_id'] + 1}" in link
        assert main_of(page).splitlines() == direct.replace(PUBLIC, "/tracedock").splitlines()
        return result, page


def new_project(server, folder):
    return Project(server, folder, uuid.uuid4().hex)


@pytest.fixture
def project(server, tmp_path):
    return new_project(server, tmp_path)


def main_of(page):
    return re.search(r"<main[^>]*>\n(.*)</main>", page, re.DOTALL)[1]


def text_of(page):
    return html.unescape(re.sub(r"<script.*?</script>|<[^>]*>", "", main_of(page), flags=re.DOTALL))


def linked_traces(markup):
    return {int(trace_id) for trace_id in re.findall(r'href="[^"]*/traces/(\d+)"', markup)}


def row_of(page, anchor):
    return re.search(f'<tr id="{anchor}".*', page)[0]


def graph_of(page):
    return json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def load_regression(project):
    """In build b, paint takes twice as long, and once four times. Returns that trace and all."""
    labels = ("--scenario", MARKUP, "--model", MARKUP, "--device", MARKUP)
    traces = project.ingest("a", [trace(serial, slice_name=MARKUP) for serial in range(6)], *labels)
    draws = [2, 2, 2, 2, 2, 2, 4]
    traces += project.ingest("b", [trace(6 + n, slice_name=MARKUP, draw=draw) for n, draw in enumerate(draws)], *labels)
    return traces[-1], traces + project.ingest("b", [trace(20, lost=500)], *labels)


@pytest.fixture(scope="module")
def red(server, tmp_path_factory):
    project = new_project(server, tmp_path_factory.mktemp("red"))
    return project, *load_regression(project)


def test_the_page_is_the_report_and_leads_to_every_trace(red):
    project, outlier, traces = red
    result, page = project.judge_and_compare()
    assert result["url"] == f"{PUBLIC}/verdicts/{result['verdict_id']}"
    assert [run["trace_ids"] for run in result["left_out"]] == [traces[-1:]]
    assert linked_traces(page) == set(traces)
    assert linked_traces(re.search('<p class="outliers">.*', page)[0]) == {outlier}
    [worst] = re.findall("worst run.*", page)
    assert "far from the others" in worst
    assert linked_traces(worst) == {outlier}
    assert "paint" in graph_of(page)["names"]
    assert "<img" not in page
    assert MARKUP in text_of(page)
    for row in re.findall('<tr id="metric:.*', page):
        assert "/metrics/" in row
    history = html.unescape(re.search(r'See when it began: <a href="/tracedock([^"]*)', page)[1])
    assert outlier in linked_traces(project.get(history).text.replace(f"?project={project.name}", ""))

    elsewhere = project.server.get(f"/verdicts/{result['verdict_id']}", project.server.token("read", "other"))
    assert elsewhere.status == 404


@pytest.mark.plain_only
def test_the_way_from_the_verdict_to_the_function_and_an_outlying_run(red):
    project, outlier, _ = red
    path = f"/verdicts/{project.gate()['verdict_id']}"
    with browser.served_page(project.server.url, project.server.token("read", project.name), browser.PHONE) as page:
        page.goto(path)
        assert not browser.overflows(page)
        page.locator("ol").get_by_role("link", name="paint", exact=True).click()
        expect(page.locator(".flame")).to_be_in_viewport()
        expect(page.locator(".flame")).to_contain_text("paint")
        expect(page.locator(".link-problem")).to_be_hidden()

        page.locator("figure .outlier").first.click(force=True)
        page.locator(".run-card").get_by_role("link", name=str(outlier)).click()
        page.wait_for_url(f"{project.server.url}/tracedock/traces/{outlier}")
        page.go_back()
        page.locator("figure svg").first.press("End")
        page.keyboard.press("Enter")
        page.wait_for_url(f"{project.server.url}/tracedock/traces/{outlier}")


@pytest.mark.long
@pytest.mark.plain_only
@pytest.mark.usefixtures("template")  # its migration makes the roles
def test_a_verdict_of_format_1_opens_and_says_what_it_lacks(empty_db, tmp_path):
    old = program(empty_db, build_release(RELEASES[1]))
    old("migrate")
    for build, first, draws in ("a", 0, [1] * 4), ("b", 4, [2, 2, 2, 2, 2, 12]):
        for serial, draw in enumerate(draws, first):
            (tmp_path / f"{build}{serial}").write_bytes(trace(serial, draw=draw))
        old("ingest", *tmp_path.glob(f"{build}*"), "--build", build)
    result = old.json("gate", "--baseline", "a", "--candidate", "b", check=False)
    program(empty_db)("migrate")
    with serving(empty_db) as server:
        page = server.get("/verdicts/1", server.token("read")).text
        assert "<h1>Regression: build b against build a</h1>" in page
        for said in "an older release stored this verdict", "No cause was sought", "functionpaint", "Off the scale":
            assert said in text_of(page)
        [explanation] = result["explanations"]
        assert linked_traces(page) == {explanation[side]["trace_ids"][0] for side in ("baseline", "candidate")}
        assert server.get("/api/v1/verdicts/1", server.token("read")).json["metrics"] == result["metrics"]
        with browser.served_page(server.url, server.token("read")) as tab:
            tab.goto("/verdicts/1")
            tab.locator("figure .outlier").first.click(force=True)
            expect(tab.locator(".run-card")).to_contain_text("candidate")
            expect(tab.locator("circle.chosen")).to_have_count(1)


def test_each_format_links_to_the_page_and_only_if_asked(red):
    project, _, traces = red
    for form in ("text", "markdown", "junit", "json"):
        assert "http" not in project.print(form)
        linked = project.print(form, "--public-url", f"{PUBLIC}/")
        verdict_id = project.server.db.value("SELECT max(verdict_id) FROM verdict")
        address = f"{PUBLIC}/verdicts/{verdict_id}"
        assert address in linked
        stored = project.get(f"/api/v1/verdicts/{verdict_id}", format=form).text
        assert stored.strip() == linked.strip()
        if form == "junit":
            failure = ElementTree.fromstring(linked).findall(".//failure")[1].text
            assert f"\nVerdict: {address}#metric:" in failure
            assert f"\nHistory: {PUBLIC}/metrics/" in failure
        if form == "markdown":
            links = dict(re.findall(r'<a href="([^"]*)">(.*?)</a>', cmarkgfm.github_flavored_markdown_to_html(linked)))
            assert all(link.startswith(PUBLIC) for link in links), "a name is no link"
            assert [text for link, text in links.items() if f"{address}#graph=" in link] == ["<code>paint</code>"]
            assert len(linked_traces(cmarkgfm.github_flavored_markdown_to_html(linked)) & set(traces)) == 3, (
                "two typical, and one left out"
            )
            assert any("/metrics/" in link for link in links)


def test_a_verdict_without_runs_names_its_build_and_leads_to_it(project):
    page = project.page(project.gate())
    assert "No usable run of build b was found" in text_of(page)
    assert f'/?project={project.name}&amp;build=b"' in main_of(page)


def test_what_happened_since_is_noted_and_changes_nothing(project):
    outlier, _ = load_regression(project)
    result = project.gate()
    before = project.page(result)
    assert "since" not in text_of(before).lower()

    project.run("accept", "b", "--reason", MARKUP)
    later = project.gate()
    project.run("delete", "--build", "b", "--yes")
    page = project.page(result)
    assert "<h1>Regression: " in page
    assert re.search(rf'href="/tracedock/verdicts/{later["verdict_id"]}[^>]*>verdict \d+</a> of .*: <bdi>pass', page)
    assert re.search(f"accepted as intended, by .*: {re.escape(MARKUP)}", text_of(page))
    assert "8 of its traces have since expired" in text_of(page)
    assert f"trace {outlier} (gone)" in text_of(page)
    assert len(linked_traces(page)) == 6
    assert graph_of(page) == graph_of(before)
    assert re.findall("<circle[^>]*>", page) == re.findall("<circle[^>]*>", before)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"load": 100}, "it waited for thread loader"), ({"work": 200, "khz": 1_000_000}, "a lower CPU frequency")],
)
def test_waits_are_read_back(project, change, said):
    project.ingest("a", [test_gate_waits.start_up(serial) for serial in range(4)])
    project.ingest("b", [test_gate_waits.start_up(serial, **change) for serial in range(4, 8)])
    _, page = project.judge_and_compare({"metrics": [test_gate_waits.STARTUP], "others": "ignore"})
    assert said in text_of(page)


def test_callers_renames_and_one_model_of_two_are_read_back(project):
    noise, steady = random.Random(1), test_causes.STEADY
    changed = {stack.replace("layout", "arrange"): cost for stack, cost in steady.items()} | {"main;paint;hash": 60}
    for build, model, stacks in ("a", "x", steady), ("a", "y", steady), ("b", "x", steady), ("b", "y", changed):
        project.ingest(build, [test_causes.profile(stacks, noise) for _ in range(3)], "--model", model)
    _, page = project.judge_and_compare()
    for said in "Grew most on y: function paint", "its calls of hash", "layout is now arrange":
        assert said in text_of(page)


def test_a_run_leads_to_all_its_traces_or_says_that_it_has_none(project):
    for build, level in ("a", 10), ("b", 20):
        for run in range(3):
            project.run("ingest", "--build", build, "--run", run, "--metric", f"launch={level + run / 10}ms")
    parts = project.ingest("a", [small_trace("one"), small_trace("two")], "--run", 0)
    result, page = project.judge_and_compare({"metrics": [{"name": "launch", "budget": 15e6}], "others": "ignore"})
    with_traces, *others = (row_of(page, f"run:{run['run_id']}") for run in result["runs"])
    assert linked_traces(with_traces) == set(parts)
    assert len(others) == 5
    assert all('"Trace">none<' in row for row in others)
    assert "worst run, 20.2 ms of launch: it has no trace" in text_of(page)


def test_a_large_flame_graph_is_stored_lightened_with_its_totals_and_its_lead(project):
    noise = random.Random(1)
    light = {f"main;group{n % 50};{'long' * 100}{n}": 0.01 for n in range(1500)}
    for build, cost in ("a", 50), ("b", 100):
        stacks = light | {"main;paint": cost, "main;group7;paint": 0.001}
        project.ingest(build, [test_causes.profile(stacks, noise) for _ in range(3)])
    result = project.gate("--report", project.folder / "report.html")
    whole, stored = graph_of((project.folder / "report.html").read_text()), graph_of(project.page(result))
    assert len(json.dumps(stored, separators=",:")) <= 500_000 < len(json.dumps(whole, separators=",:"))
    assert "[light calls]" in stored["names"]

    def weights(graph, name=None):
        nodes = graph["events"][0]["nodes"]
        calls = [nodes[at : at + 4] for at in range(0, len(nodes), 4)]
        return [sum(call[side] for call in calls if name in (None, graph["names"][call[1]])) for side in (2, 3)]

    assert weights(stored) == weights(whole)
    assert weights(stored, "paint") == weights(whole, "paint")


@pytest.mark.long
def test_an_abridged_verdict_says_so_and_keeps_every_figure(project):
    noise = random.Random(1)
    for build in "ab":
        rows = [
            f"{build},{model},{run},m{n},{noise.gauss(100 + 50 * (build == 'b' and n < 5), 1)}"
            for model in "xy"
            for run in range(20)
            for n in range(500)
        ]
        project.ingest(build, ["\n".join(["build,model,run,metric,value", *rows]).encode()])
    page = project.page(project.gate("--report", project.folder / "report.html", policy={"metrics": ["m*"]}))
    direct = (project.folder / "report.html").read_text().replace(PUBLIC, "/tracedock")
    assert "too large to store whole" in text_of(page)
    assert re.findall("<figure.*?</figure>", page, re.DOTALL) == re.findall("<figure.*?</figure>", direct, re.DOTALL)
    assert sorted(re.findall('<tr id="metric:.*', page)) == sorted(re.findall('<tr id="metric:.*', direct))


def test_a_long_verdict_is_listed_a_scenario_at_a_time(project):
    for build, level in ("a", 100), ("b", 200):
        rows = [f"{build},s {n % 2},{run},m{n},{level + run}" for run in range(3) for n in range(1002)]
        project.ingest(build, ["\n".join(["build,scenario,run,metric,value", *rows]).encode()])
    junit = project.print("junit", "--public-url", PUBLIC, policy={"metrics": ["m*"]})
    path, anchor = re.findall(f"Verdict: {PUBLIC}(.*)#(.*)", junit)[-1]
    assert f'<tr id="{anchor}"' in project.get(path).text

    first = project.get(path.split("?")[0]).text
    assert "1002 of 1002 gated metrics failed" in first
    assert "Not listed: 902 regressions" in text_of(first)
    pages = [
        project.get(link).text for link in re.findall(r'href="/tracedock([^"#]*)#[^"]*">List its 501 metrics', first)
    ]
    assert len({row for page in pages for row in re.findall('<tr id="(metric:[^"]*)', page)}) == 1002


@pytest.mark.parametrize(
    "result",
    [
        {},
        {"verdict": "fine", "metrics": []},
        {"verdict": "pass", "metrics": [1]},
        {"verdict": "pass", "metrics": [{"verdict": "pass", "models": [{}]}]},
        {"verdict": "pass", "metrics": [{"verdict": "pass", "unit": "\x02", "baseline": 1}]},
    ],
)
def test_a_verdict_that_cannot_be_read_is_no_pass(server, result):
    verdict_id = server.db.value(
        "INSERT INTO store.verdict (baseline, candidate, verdict, result) VALUES ('{}', 'x', 'pass', %s)"
        " RETURNING verdict_id",
        json.dumps(result),
    )
    reply = server.get(f"/verdicts/{verdict_id}", server.token("read"))
    assert reply.status >= 400
    assert "cannot be shown" in reply.text + server.log


def test_outcomes_and_change_points_have_their_addresses(project):
    (project.folder / "trace").write_bytes(small_trace("linked"))
    outcome = json.loads(project.run("ingest", project.folder / "trace", "--json", "--public-url", PUBLIC).stdout)
    address = f"{PUBLIC}/traces/{outcome['trace_id']}"
    assert outcome["url"] == address
    assert address in project.run("status", "--public-url", PUBLIC).stdout
    assert "url" not in json.loads(project.run("status", "--json").stdout)

    rows = [f"b{build},{run},launch,{10 + 5 * (build > 5) + run / 10}" for build in range(12) for run in range(3)]
    (project.folder / "runs.csv").write_text("\n".join(["build,run,metric,value", *rows]))
    project.run("ingest", project.folder / "runs.csv", "--branch", "main")
    [step] = json.loads(project.run("detect", "--json", "--public-url", PUBLIC).stdout)["change_points"]
    assert step["url"] == f"{PUBLIC}/metrics/launch?project={project.name}&branch=main&scenario=&model=&build=b6"
    assert step["url"] in project.run("detect", "--public-url", PUBLIC).stdout


@pytest.mark.plain_only
def test_a_completion_event_has_the_address_of_its_trace(pipeline):
    pipeline.worker("--public-url", PUBLIC)
    pipeline.upload(small_trace("linked"))
    pipeline.upload(b"no trace")
    loaded, rejected = sorted(pipeline.outcomes(2), key=lambda outcome: outcome["status"])
    assert loaded["url"] == f"{PUBLIC}/traces/{loaded['trace_id']}"
    assert "url" not in rejected


def test_a_public_url_is_plain(offline):
    def complaint(url):
        return offline("detect", "--public-url", url, check=False).stderr

    for url in "http://127.0.0.1:8080", "HTTPS://perf.example/a%20b/", "http://[::1]:80/x":
        assert "--public-url" not in complaint(url)
    starts = ["ftp://h", "h", "http://", "http://me:secret@h", "http://h:99999", "javascript:alert(1)"]
    for url in starts + [f"http://h/{end}" for end in ("?a", "#a", "a)", 'a"', "<", "a b", "\n", "%zz", "é")]:
        assert "--public-url takes" in complaint(url), url
    assert "secret" not in complaint("http://me:secret@h")
