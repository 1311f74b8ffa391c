"""One synthetic fleet in two databases, one of which keeps no events: every answer about the fleet is the same."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from support.database import temporary_database
from support.grafana import Page, as_reader
from support.program import Program
from test_defined_metrics import define
from tracegen import fleet
from tracegen.scenario import PLANTED_FUNCTION

pytestmark = [pytest.mark.plain_only, pytest.mark.long]

DEFINITIONS = [
    {"name": "launch", "from": {"slice": "H:client dispatch*"}, "to": {"slice": "H:OnVsyncEvent*"}},
    {"name": "to_layout", "from": {"slice": "H:FlushBuild"}, "to": {"slice": "H:FlushLayoutTask"}},
    {"name": "build_cpu", "measure": "cpu_time", "during": {"slice": "H:FlushBuild"}},
    {"name": "build_p90", "measure": "p90", "slice": "H:FlushBuild"},
    {"name": "render_rss", "memory": "rss", "process": "render_service"},
    {"name": "decode", "function": "*::Decode"},
    {"name": "frame_time", "unit": "ns", "sql": "SELECT sum(dur) FROM frame WHERE trace_id = $1"},
]
GOOD_BUILDS, SLOW_BUILDS, RUNS = 5, 3, 3  # the shortest history in which `detect` finds a step
BASELINE, CANDIDATE = str(GOOD_BUILDS - 1), str(GOOD_BUILDS)
BUILDS = ("--baseline", BASELINE, "--candidate", CANDIDATE)
CLOCK_COLUMNS = {"decided_at", "ranked_at", "last_upload"}  # when a command ran


def write_fleet(directory):
    """A build a day on one model. The planted function is slow in the last ones."""
    start = datetime.now(timezone.utc) - timedelta(days=GOOD_BUILDS + SLOW_BUILDS)
    runs = []
    for build in range(GOOD_BUILDS + SLOW_BUILDS):
        slowdown = 1 if build < GOOD_BUILDS else 1.6
        for run in fleet.write(directory / str(build), builds=1, runs=RUNS, slowdown=slowdown, seed=build)[:RUNS]:
            recorded = start + timedelta(days=build, minutes=len(runs))
            labels = {"build": str(build), "recorded-at": f"{recorded:%Y-%m-%dT%H:%M:%SZ}"}
            runs.append(replace(run, labels=run.labels | labels))
    return runs


def dashboards(db):
    found = {}
    with as_reader(db.url) as reader:
        for name in ("fleet", "builds", "devices"):
            page = Page(reader, name, baseline=BASELINE, candidate=CANDIDATE)
            found[name] = page.options
            for title in (panel["title"] for panel in page.dashboard["panels"]):
                found[f"{name}: {title}"] = [
                    {column: value for column, value in row.items() if column not in CLOCK_COLUMNS}
                    for row in page.rows(title)
                ]
    return found


def answers(db, mode, runs, folder):
    """As texts, in which a trace's id is its place in the order of loading."""
    program = Program(TRACEDOCK_DATABASE_URL=db.url)
    define(program, *DEFINITIONS)
    flags = ("--detail", mode, "--archive", folder / "archive")
    ids = [str(program.json("ingest", run.path, *run.flags, *flags)["trace_id"]) for run in runs]
    page, policy = folder / f"{mode}.html", folder / f"{mode}.json"
    policy.write_text(json.dumps({"metrics": [{"name": "to_layout"}]}))
    found = {
        "gate": program("gate", *BUILDS, "--json", "--report", page, check=False).stdout,
        "its page": page.read_text(),
        "waits": program("gate", *BUILDS, "--json", "--policy", policy, check=False).stdout,
        "detect": program("detect", "--json").stdout,
        "profile": program("export", "--build", CANDIDATE).stdout,
        "metrics": db.rows("SELECT * FROM run_metric ORDER BY run_id, name"),
        **dashboards(db),
    }
    trace_id = re.compile("|".join(ids))
    return {name: trace_id.sub(lambda match: str(ids.index(match[0])), str(answer)) for name, answer in found.items()}


def test_both_modes_give_the_same_answers(postgres, template, db, tmp_path):
    runs = write_fleet(tmp_path)
    with temporary_database(postgres.database_url, template) as lean, ThreadPoolExecutor() as pool:
        kept, on_demand = pool.map(lambda pair: answers(*pair, runs, tmp_path), [(db, "keep"), (lean, "on-demand")])
        assert lean.value("SELECT count(*) FROM slice") == 0 < db.value("SELECT count(*) FROM slice")
        assert lean.column("SELECT DISTINCT status FROM defined_metric") == ["measured"]
    assert [name for name in kept if kept[name] != on_demand[name]] == []

    assert [name for name in kept if kept[name] == "[]"] == ["devices: Quarantines"]
    assert json.loads(kept["waits"])["explanations"][0]["waits"]["split"]["name"] == "to_layout"
    assert json.loads(kept["gate"])["explanations"][0]["lead"]["name"] == PLANTED_FUNCTION
    steps = {point["metric"]: point for point in json.loads(kept["detect"])["change_points"]}
    assert steps["to_layout"]["lead"]["name"] == PLANTED_FUNCTION
