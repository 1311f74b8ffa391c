"""A project's overview, its builds and metrics, and a metric's history. All data are synthetic."""

import html
import re
from urllib.parse import quote, urlencode, urljoin

import pytest
from playwright.sync_api import expect

from support import browser
from support.history import History, trace
from support.server import serving_new_database

MARKUP = "<img src=x onerror=alert(1)>'&amp;%2F?#"
BUILDS, STEP, GAP = 120, 60, 100  # the first build at the new level, and one that lacks the metric
DEVICES = {"a": 0.99, "b": 1.0, "c": 1.01, "slow": 1.3}


class Project:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def run(self, *arguments, **options):
        return self.server.run(*arguments, env={"TRACEDOCK_PROJECT": self.name}, **options)

    def ingest_table(self, path, rows, *flags):
        path.write_text(
            "build,scenario,model,device,metric,value\n" + "".join(",".join(map(str, r)) + "\n" for r in rows)
        )
        self.run("ingest", path, *flags)

    def reply(self, path, **params):
        return self.server.get(path, self.server.token("read", self.name), params=params)

    def page(self, path="/", status=200, **params):
        reply = self.reply(path, **params)
        assert reply.status == status, reply.text
        return reply.text[reply.text.index("<nav>") : reply.text.index("</main>")]

    def follow(self, page, text, here="/", anchor=""):
        [address] = re.findall(rf'<a href="([^"]*){anchor}">{text}</a>', page)
        return self.page(urljoin(here, html.unescape(address)))

    def browse(self, width=browser.DESKTOP):
        return browser.served_page(self.server.url, self.server.token("read", self.name), width)


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def section(page, heading):
    return next(part for part in page.split("<h2")[1:] if f'">{heading}</a></h2>' in part)


def table(markup, *columns):
    rows = [dict(re.findall('<td data-label="([^"]*)">(.*?)</td>', row)) for row in re.findall("<tr.*?</tr>", markup)]
    return [tuple(text_of(row[column]) for column in columns) for row in rows if row]


@pytest.fixture(scope="module")
def server(postgres, template):
    with serving_new_database(postgres, template) as server:
        yield server


@pytest.fixture
def project(server, request):
    return Project(server, f"p{request.node.location[1]}")


@pytest.fixture(scope="module")
def lab(server, tmp_path_factory):
    """`ms` steps from 100 to 150 in scroll on the phone. Its other histories are flat, each at its own level."""
    lab, folder = Project(server, "lab"), tmp_path_factory.mktemp("lab")
    rows = [
        (f"b{n}", "scroll", "phone", device, "other" if n == GAP else "ms", (100 if n < STEP else 150) * speed)
        for n in range(BUILDS)
        for device, speed in DEVICES.items()
    ]
    rows += [("b119", "scroll", "tablet", "t", "ms", 700), ("b119", "boot", "phone", "a", "ms", 800)]
    lab.ingest_table(folder / "main.csv", rows, "--branch", "main")
    lab.ingest_table(folder / "pr.csv", [("pr1", "scroll", "phone", "a", "ms", 900)], "--branch", "topic")
    lab.run("detect")
    server.run("quarantine", "add", "slow", "--reason", "it overheats")
    assert lab.run("gate", "--baseline", "b59", "--candidate", "b60", check=False).returncode == 1
    lab.run("gate", "--baseline", "b118", "--candidate", "b119", "--scenario", "scroll", "--model", "phone")
    return lab


def history(project, **params):
    return project.page("/metrics/ms", **{"branch": "main", "scenario": "scroll", "model": "phone"} | params)


def test_an_empty_project_says_what_to_do_and_shows_nothing_of_another(lab, project):
    page = project.page()
    assert f'"{project.server.url}/api/v1/uploads?build=42' in text_of(page)
    others = project.page("/metrics/") + history(project, status=404) + project.page(list="changes")
    assert "<table" not in page + others
    assert "No device has been compared" in page
    assert project.reply("/", build="b60").status == 404


def test_no_change_points_are_claimed_until_detect_has_run(project, tmp_path):
    project.ingest_table(tmp_path / "flat.csv", [(n, "", "", "", "ms", 5) for n in range(8)])
    for page in (section(project.page(), "Open change points"), project.page("/metrics/ms")):
        assert "no record that “tracedock detect” ever ran" in page and "None is stored" not in page
    project.server.run("detect", "--project", project.name, env={"PGOPTIONS": "-c role=tracedock_gate"})
    for page in (section(project.page(), "Open change points"), project.page("/metrics/ms")):
        assert "None is stored" in page and "last ran" in page


def test_the_overview_shows_verdicts_change_points_and_devices(lab):
    page = lab.page()
    builds = table(section(page, "Builds"), "Build", "Verdict", "Runs")
    assert builds[:3] == [
        ("pr1", "not judged", "1"),
        ("b119; 2 runs not judged", "partial pass", "6"),
        ("b118", "not judged", "4"),
    ]
    assert table(section(page, "Open change points"), "Kind", "Metric", "Change", "Build") == [
        ("regression", "ms in scroll on phone, branch main", "step +50.0%, 100.5 → 150.8", "b60, after b59")
    ]
    devices = table(section(page, "Slow and quarantined devices"), "Kind", "Device", "Reason")
    assert devices == [("quarantined", "slow", "it overheats")]
    assert table(lab.page(search="B60"), "Build", "Verdict") == [("b60", "regression")]


def test_a_slow_device_is_shown_to_the_projects_that_use_it(lab, project):
    for build in range(3):
        for device, time in {"one": 100, "two": 100, "three": 100, "laggard": 130}.items():
            project.run("ingest", "--metric", f"launch={time}ms", "--build", build, "--device", device, "--model", "m")
    project.run("detect")
    [(kind, device, speed)] = table(section(project.page(), "Slow and quarantined devices"), "Kind", "Device", "Speed")
    assert (kind, device) == ("slow", "laggard") and speed.startswith("30.0% slower")
    assert "laggard" not in lab.page()


def test_a_long_list_offers_each_row_once(lab):
    page, seen = section(lab.page(), "Builds"), []
    assert "Rows 1 to 10 of 121." in page
    while ">More</a>" in page:
        seen += table(page, "Build")
        page = lab.follow(page, "More")
    names = [cell.partition(";")[0] for (cell,) in seen + table(page, "Build")]
    assert names == ["pr1", *(f"b{n}" for n in reversed(range(BUILDS)))]
    assert "not that long" in lab.page(list="builds", skip=121)
    assert [lab.reply("/", skip=skip).status for skip in ("-1", "x", 2**40)] == [400] * 3


def runs_at(*levels):
    """Five runs for each build, scenario, model and level."""
    return [(b, s, m, "", "ms", level + n / 10) for b, s, m, level in levels for n in range(5)]


def test_a_build_is_green_only_if_each_run_passed_its_latest_verdict(project, tmp_path):
    def gate(scenario):
        project.run("gate", "--baseline", 1, "--candidate", 2, "--scenario", scenario, check=False)
        return shown()

    def shown():
        return table(project.page(search="2"), "Verdict", "Build")[0]

    rows = runs_at((1, "x", "", 100), (1, "y", "", 100), (2, "x", "", 200), (2, "y", "", 100))
    project.ingest_table(tmp_path / "two.csv", rows)
    assert gate("y") == ("partial pass", "2; 5 runs not judged")
    assert "This pass says nothing of 5 runs" in project.follow(project.page(), "partial pass")
    assert gate("x") == ("regression", "2")
    assert gate("y") == ("regression", "2; its later verdicts are of other runs")
    assert table(section(project.page("/metrics/ms", scenario="x"), "Builds"), "Verdict")[0] == ("regression",)
    project.run("accept", 2, "ms", "--reason", "sharper")
    assert gate("x") == ("pass", "2; 1 earlier verdict did not pass")

    # It was sent before the gate, and waited for a worker.
    project.ingest_table(tmp_path / "late.csv", rows[-1:])
    project.server.db.execute(
        "UPDATE store.run SET uploaded_at = now() - interval '1h' WHERE project = %s", project.name
    )
    assert shown() == ("partial pass", "2; 1 earlier verdict did not pass; 1 run not judged")


def test_a_pass_by_format_1_covers_what_its_metrics_name(project, tmp_path):
    project.ingest_table(tmp_path / "two.csv", runs_at(*[(b, s, "", 100) for b in (1, 2) for s in "xy"]))
    project.run("gate", "--baseline", 1, "--candidate", 2, "--scenario", "x")
    project.server.db.execute("UPDATE store.verdict SET result = result - 'runs' WHERE project = %s", project.name)
    assert table(project.page(search="2"), "Verdict", "Build") == [("partial pass", "2; 5 runs not judged")]


def test_a_model_without_a_baseline_has_not_passed(project, tmp_path):
    project.ingest_table(tmp_path / "new.csv", runs_at((1, "", "old", 100), (2, "", "old", 100), (2, "", "new", 900)))
    project.run("gate", "--baseline", 1, "--candidate", 2)
    for model, verdict in ("old", "pass"), ("new", "not judged"):
        assert table(section(project.page("/metrics/ms", model=model), "Builds"), "Verdict")[0] == (verdict,)


def test_an_acceptance_hides_no_later_failure(project, tmp_path):
    def bars():
        return re.findall('class="decision" data-kind="(.*?)"', project.page("/metrics/ms", scenario="x"))

    others = [(build, "", "", "", "other", 5 + n / 100) for build in (1, 2) for n in range(5)]
    project.ingest_table(tmp_path / "absent.csv", runs_at((1, "x", "", 100)) + others + [(2, "x", "", "", "size", 1)])
    project.run("gate", "--baseline", 1, "--candidate", 2, check=False)
    assert bars() == ["missing"]
    project.run("accept", 2, "--reason", "it was not run")
    assert bars() == ["accepted"]
    project.ingest_table(tmp_path / "late.csv", runs_at((2, "x", "", 150)))
    project.run("gate", "--baseline", 1, "--candidate", 2, check=False)
    assert bars() == ["regression"]


def test_links_reach_metrics_that_look_like_paths(project, tmp_path):
    names = [".", "..", "...", "../x", "a/./b", "%2e%2E", "50%", "a b+c"]
    project.ingest_table(tmp_path / "dots.csv", [(1, "", "", "", name, 7 + n) for n, name in enumerate(names)])
    project.server.db.execute("INSERT INTO store.public_url (root) VALUES ('/') ON CONFLICT DO NOTHING")
    for n, name in enumerate(names):
        page = project.follow(project.page("/metrics/"), f"<bdi>{re.escape(name)}</bdi>", "/metrics/")
        by_sql = project.server.db.value("SELECT history_url(%s, NULL, NULL, NULL, NULL)", name)
        for shown in (
            page,
            project.follow(page, "<bdi>1</bdi>", "/metrics/x", "#runs"),
            project.page(urljoin("/", by_sql)),
        ):
            assert table(section(shown, "Runs"), "Value") == [(str(7 + n),)], name


def test_each_history_keeps_to_its_branch_scenario_and_model(lab):
    def builds(**params):
        return table(section(history(lab, **params), "Builds"), "Build", "Median", "Verdict")

    assert builds(model="tablet") == [("b119", "700", "not judged")]
    assert builds(scenario="boot") == [("b119", "800", "not judged")]
    assert builds(branch="topic") == [("pr1", "900", "not judged")]
    assert builds()[0] == ("b119", "150", "pass")
    assert ("b60", "150", "regression") in builds()
    assert "No build has runs of this" in history(lab, model="watch", status=404)
    assert table(section(lab.page("/metrics/ms", build="pr1"), "Runs"), "Value") == [("900",)]
    assert "is not in this history" in history(lab, build="pr1")


def test_what_is_left_out_or_was_not_measured_gives_no_level(lab):
    page = history(lab, build="b60")
    assert table(section(page, "Runs"), "Device", "Value", "Left out") == [
        ("a", "148.5", ""),
        ("b", "150", ""),
        ("c", "151.5", ""),
        ("slow", "195", "its device is quarantined"),
    ]
    levels = {build: rest for build, *rest in table(section(page, "Builds"), "Build", "Median", "Runs counted")}
    assert (levels["b59"], levels["b100"]) == (["100", "3 of 4"], ["none", "0 of 4"])
    drawn = [
        page.count(mark) for mark in ('<circle class="run', '<circle class="left-out', 'class="level"', 'class="join"')
    ]
    assert drawn == [3 * 99, 99, 99, 97]
    assert "No run of these builds has a value" in lab.page("/metrics/absent", status=404)


def test_older_builds_are_offered_and_found(lab):
    older = lab.follow(history(lab), "20 older builds", "/metrics/ms")
    assert table(section(older, "Builds"), "Build", "Median") == [(f"b{n}", "100") for n in reversed(range(20))]
    assert "100 newer builds" in older
    assert "Of build b3." in text_of(history(lab, build="b3"))


def test_metrics_are_found_by_a_part_of_their_name(lab):
    assert table(lab.page("/metrics/", search="M"), "Metric", "Scenario") == [("ms", "boot"), ("ms", "scroll")]
    assert table(lab.page("/metrics/", build=f"b{GAP}"), "Metric") == [("other",)]
    assert "<table" not in lab.page("/metrics/", search="%")


def test_a_value_in_another_unit_is_not_drawn(project):
    for build, value in enumerate(["size=5ms", "size=7MiB"]):
        project.run("ingest", "--metric", value, "--build", build)
    assert table(section(project.page("/metrics/size"), "Builds"), "Median") == [("7 MiB",), ("none",)]


def test_a_short_history_has_round_ticks_each_name_and_no_false_outlier(project, tmp_path):
    levels = [(167.9, 166.2, 172.3), (166.4, 169.1, 167.6), (165.7, 165.6, 166.5), (221.9, 218.1, 217.8)]
    rows = [(f"b{n}", "s", "m", "d", "draw", value) for n, values in enumerate(levels) for value in values]
    rows += [(*row[:4], "heap", row[5] * 1e8) for row in rows]
    project.ingest_table(tmp_path / "runs.csv", rows)
    assert ">17 G</text>" in project.page("/metrics/heap")
    [chart] = re.findall("<figure.*</figure>", project.page("/metrics/draw"), re.DOTALL)
    assert re.findall(r">(\d+)</text>", chart) == ["170", "180", "190", "200", "210", "220"]
    assert re.findall(r"<bdi>(\w+)", chart) == ["b0", "b1", "b2", "b3"]
    assert "beyond" not in chart


def test_builds_follow_ancestry_and_a_step_is_open_until_it_is_accepted(project, tmp_path):
    """The oldest builds run last, so by time alone the improvement at m6 would undo the regression at m12."""
    repository = History(project.run, tmp_path / "git")
    names = [f"m{n}" for n in range(18)]
    for parent, name in zip([None, *names], names, strict=False):
        repository.commit(name, *filter(None, [parent]))
    repository.send(names[-1], "--branch", "main")
    for n in reversed(range(18)):
        repository.measure(names[n], runs=1, draw=100 if 6 <= n < 12 else 150)
    project.run("detect")
    path = "/metrics/slice_sum%2Fdraw"
    page = project.page(path)
    assert table(section(page, "Builds"), "Build") == [(name,) for name in reversed(names)]
    commits = f"{repository.hashes['m11'][:10]}..{repository.hashes['m12'][:10]}"
    assert table(section(page, "Change points"), "Kind", "Commits")[0] == ("regression", commits)
    assert table(section(project.page(), "Open change points"), "Commits") == [(commits,)]
    [trace_id] = project.server.db.column("SELECT trace_id FROM run JOIN run_trace USING (run_id) WHERE build = 'm17'")
    assert f'href="../traces/{trace_id}?project={project.name}"' in section(page, "Runs")

    project.run("accept", "m12", "--reason", "sharper")
    assert "<table" not in section(project.page(), "Open change points")
    assert re.search(
        "accepted by .*: sharper", dict(table(section(project.page(path), "Builds"), "Build", "Notes"))["m12"]
    )


def test_a_step_that_was_undone_is_not_open(project, tmp_path):
    levels = {"back": [100, 150, 100, 100], "half": [100, 150, 125, 125], "again": [100, 150, 100, 150]}
    rows = [(n, "", "", "", name, level[n // 10] + n % 2 / 10) for n in range(40) for name, level in levels.items()]
    project.ingest_table(tmp_path / "steps.csv", rows)
    project.run("detect")
    found = table(section(project.page(), "Open change points"), "Metric", "Build")
    assert found == [("again", "30, after 29"), ("half", "10, after 9")]
    assert "undone since" in project.page(list="changes")
    assert "deleted or moved" not in project.page()
    project.server.db.execute("DELETE FROM store.run WHERE project = %s AND build = '30'", project.name)
    assert project.page().count("deleted or moved") == 1


def test_rejections_and_runs_without_a_build_can_be_found(project, tmp_path):
    (tmp_path / "good").write_bytes(trace(99, {"draw": 1}))
    (tmp_path / "bad").write_bytes(b"\0no trace")
    project.run("ingest", tmp_path / "good", tmp_path / "bad", check=False)
    page = project.page()
    [(code, cause, upload)] = table(section(page, "Rejected uploads"), "Kind", "Cause", "Upload")
    assert (code, cause) == project.server.db.one(
        "SELECT error_code, error_message FROM upload WHERE upload_id = %s", upload
    )
    assert len(table(section(project.follow(page, "runs without a build"), "Runs"), "Traces")) == 1
    project.server.db.execute("UPDATE store.upload SET dismissed_at = now() WHERE upload_id = %s", upload)
    assert "<table" not in section(project.page(), "Rejected uploads")


@pytest.mark.plain_only
def test_names_with_markup_stay_text_and_fit_a_phone(project, tmp_path):
    name = MARKUP + "W" * 60
    rows = [(f"{name}{n}", name, name, name, name, (100 if n < 6 else 150) + n % 2) for n in range(12)]
    project.ingest_table(tmp_path / "names.csv", rows, "--branch", name)
    project.run("detect")
    project.run("accept", f"{name}6", "--reason", name)
    project.server.run("quarantine", "add", name, "--reason", name, "--since", "1ms")
    (tmp_path / "bad").write_bytes(b"\0no trace")
    project.run("ingest", tmp_path / "bad", "--build", f"{name}6", "--device", name, check=False)
    queries = [{}, {"build": f"{name}6"}, {"search": f'"{name}'}, {"list": "changes"}]
    paths = [f"/?{urlencode(query)}" for query in queries] + ["/metrics/", f"/metrics/{quote(name, safe='')}"]
    with project.browse(browser.PHONE) as page:
        for path in paths:
            page.goto(path)
            assert name in page.inner_text("body") and not page.locator("img").count(), path
            assert not browser.overflows(page), path
        page.get_by_role("button", name="Show").click()
        page.wait_for_url("**/*model=*")
        expect(page.locator("circle")).to_have_count(12)


@pytest.mark.plain_only
def test_the_keyboard_and_the_mouse_lead_from_a_point_to_its_runs(lab):
    with lab.browse() as page:
        page.goto("/")
        page.get_by_role("link", name="ms", exact=True).click()
        expect(page.get_by_role("status")).to_contain_text("b60regression150")
        page.locator("svg").press("ArrowLeft")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Of build b59.")).to_be_in_viewport()
        page.locator("circle").first.click(force=True)
        expect(page.get_by_text("Of build b20.")).to_be_visible()


@pytest.mark.plain_only
def test_a_tap_chooses_a_build_and_the_buttons_correct_it(lab):
    with lab.browse(browser.PHONE) as page:
        page.goto("/metrics/ms?scenario=scroll&model=phone")
        page.locator("svg").tap(position={"x": 1, "y": 100})
        expect(page.get_by_role("status")).to_contain_text("b20")
        page.get_by_role("button", name="Newer build").tap()
        page.get_by_role("link", name="Show its runs").tap()
        expect(page.get_by_text("Of build b21.")).to_be_visible()
