"""The dashboards keep projects apart, follow ancestry and leave out incomplete runs."""

from datetime import datetime, timedelta, timezone
from itertools import count

import pytest

from support.grafana import DASHBOARDS, Page, as_reader
from support.repository import METRIC, MS, Repository, trace_of

pytestmark = pytest.mark.plain_only

NOW = datetime.now(timezone.utc).replace(microsecond=0)
ALWAYS = "'-infinity', 'infinity'"


@pytest.fixture
def measure(ingest):
    serials = count()

    def load(build, ms, days_ago, *flags, branch="main"):
        at = (NOW - timedelta(days=days_ago)).isoformat()
        labels = ("--build", build, "--branch", branch, "--scenario", "s", "--model", "m", "--device", "d")
        ingest(trace_of(ms, next(serials)), *labels, "--recorded-at", at, *flags)

    return load


@pytest.fixture
def reader(db):
    with as_reader(db.url) as connection:
        yield connection


def plot(reader, name="fleet", **address):
    title = {"fleet": "Metric by build", "devices": "Metric by device"}[name]
    rows = Page(reader, name, metric=METRIC, **address).rows(title)
    return [((NOW - row["time"]) / timedelta(days=1), row["value"] / MS) for row in rows]


def test_builds_stand_where_ancestry_puts_them(measure, reader, db, tracedock, tmp_path):
    repository = Repository(tmp_path / "repository")
    commits = {name: repository.commit(name) for name in ("first", "late", "later", "fourth", "merged")}
    repository.git("checkout", "-b", "sibling", commits["fourth"])
    commits["sibling"] = repository.commit("sibling")
    repository.git("checkout", "-b", "open", commits["fourth"])
    repository.commit("not measured")
    commits["open"] = repository.commit("open")
    for revisions, flags in [("main", ("--branch", "main")), ("--all", ())]:
        (tmp_path / "commits").write_text(repository.git("rev-list", "--parents", revisions) + "\n")
        tracedock("commits", "add", tmp_path / "commits", *flags)
    for build, ms, days_ago, branch in [
        ("first", 10, 9, "main"),
        ("fourth", 40, 6, "main"),
        ("merged", 50, 5, "fast-forwarded"),
        ("sibling", 60, 4, "sibling"),
        ("open", 70, 3, "open"),
        ("later", 30, 2, "bisect"),
        ("late", 20, 1, "main"),
    ]:
        measure(build, ms, days_ago, "--commit", commits[build][:10], branch=branch)
    db.execute(
        """INSERT INTO store.change_point SELECT 'main', 's', 'm', %s, 'step', 'regression', build, 'first', run_at,
           'ns', 1, 2, 100 FROM run WHERE build IN ('late', 'fourth')""",
        METRIC,
    )

    assert plot(reader) == plot(reader, "devices") == [(9, 10), (8, 20), (7, 30), (6, 40), (5, 50)]
    page = Page(reader, "fleet")
    as_the_gate = db.column("SELECT build FROM store.branch_builds('default', 'main', 's', 'm', 9) ORDER BY place DESC")
    assert [row["build"] for row in page.rows("Builds")] == as_the_gate
    assert [row["build"] for row in page.rows("Change points")] == ["fourth", "late"]
    marks = page.query(page.dashboard["annotations"]["list"][0]["target"]["rawSql"])
    assert sorted((NOW - mark["time"]).days for mark in marks) == [6, 8]
    assert Page(reader, "builds").values["candidate"] in {"open", "sibling", "merged"}
    for candidate, baseline in {"open": "fourth", "fourth": "later", "late": "first"}.items():
        assert Page(reader, "builds", candidate=candidate).values["baseline"] == baseline


def test_projects_are_never_pooled(measure, reader, tracedock):
    for project, ms in {"default": 10, "other": 100}.items():
        measure("41", ms, 2, "--project", project)
        measure("42", 2 * ms, 1, "--project", project)
    tracedock("gate", "--project", "other", "--baseline", "41", "--candidate", "42", check=False)

    for project, ms in {"default": 10, "other": 100}.items():
        assert plot(reader, project=project) == plot(reader, "devices", project=project) == [(2, ms), (1, 2 * ms)]
        builds = Page(reader, "builds", project=project)
        (row,) = (row for row in builds.rows("Metrics") if row["name"] == METRIC)
        assert (row["baseline"], row["candidate"], row["candidate_runs"]) == (ms * MS, 2 * ms * MS, 1)
        assert bool(builds.rows("Gate verdict")) == (project == "other")
        assert len(Page(reader, "fleet", project=project).rows("Gate verdicts")) == (project == "other")
        assert len(Page(reader, "pipeline", project=project).rows("Latest traces")) == 2
    for name in DASHBOARDS.keys() - {"trace"}:
        assert Page(reader, name).options["project"] == ["default", "other"]

    for released in (f"fleet_series('main', 's', %s, {ALWAYS})", f"device_series('main', 's', 'm', %s, {ALWAYS})"):
        assert reader.column(f"SELECT median FROM tracedock.{released} ORDER BY run_at", METRIC) == [10 * MS, 20 * MS]
    for released in (f"fleet_runs('main', 's', {ALWAYS})", "compared_runs('41', '42', 's', 'm')"):
        assert reader.value(f"SELECT count(*) FROM tracedock.{released}") == 2


@pytest.mark.parametrize("parts", [("--parts", "2"), ()], ids=["promised", "by peers"])
def test_incomplete_runs_are_left_out(measure, reader, parts):
    for run in ("whole", "whole", "half"):
        measure("1", 10, 1, "--run", run, *parts)
    assert plot(reader) == plot(reader, "devices") == [(1, 20)]
    assert reader.value("SELECT count(*) FROM tracedock.compared_runs('default', '0', '1', 's', 'm')") == 1
    released = reader.value(f"SELECT runs FROM tracedock.fleet_series('main', 's', %s, {ALWAYS})", METRIC)
    assert released == (1 if parts else 2)


def test_a_stray_trace_spoils_one_run_and_peers_span_both_sides(measure, reader):
    for build, runs in {"1": "aabbccc", "2": "ab"}.items():
        for run in runs:
            measure(build, 10, 3 - int(build), "--run", run)
    assert plot(reader)[0] == (2, 20)
    assert [row["build"] for row in Page(reader, "builds").rows("Compared runs")] == ["1"] * 4
