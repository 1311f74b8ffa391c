"""Every query in deploy/grafana, expanded as Grafana does it and run as the read-only role."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from statistics import median
from urllib.parse import quote, urlsplit

import psycopg
import pytest
import yaml

from support.database import Database, temporary_database
from support.grafana import DASHBOARDS, GRAFANA, Page, as_reader, expand
from support.kafka import small_trace
from support.program import Program
from tracegen import container, fleet, ftrace
from tracegen.scenario import FRAMES, PLANTED_FUNCTION

pytestmark = pytest.mark.plain_only

RULES = json.loads((GRAFANA / "provisioning/alerting/tracedock.json").read_text())["groups"][0]["rules"]
PANELS = [(name, panel["title"]) for name, dashboard in DASHBOARDS.items() for panel in dashboard["panels"]]
HOSTILE = """a'); SELECT 1/0; -- "q" \\ %41 $__timeFrom() ${build} <img src=x> 相册"""
SCENARIO, PHONE, METRIC = f"scenario {HOSTILE}", f"phone {HOSTILE}", f"busy/{HOSTILE}"
AXIS_START_MS = 946684800000
MS = 1_000_000
PUBLIC_URL = "https://farm.invalid/traces"


@pytest.fixture(scope="module")
def farm(postgres, template, tmp_path_factory):
    """Three builds, the last with the planted regression, under hostile names."""
    directory = tmp_path_factory.mktemp("fleet")
    with temporary_database(postgres.database_url, template) as db:
        program = Program(TRACEDOCK_DATABASE_URL=db.url)
        program("migrate", "--public-url", PUBLIC_URL)
        (directory / "junk").write_bytes(b"\x01\x02 no trace")
        program("ingest", directory / "junk", check=False)
        for run in fleet.write(directory, builds=3, runs=2):
            run.labels["scenario"] = SCENARIO
            run.labels["model"] = run.labels["model"].replace("synthetic-phone", PHONE)
            program("ingest", run.path, *run.flags)
        db.execute(
            """INSERT INTO store.metric (trace_id, name, value, unit, direction)
               SELECT trace_id, %s, sum(dur), 'ns', 'lower' FROM sched_slice WHERE tid <> 0 GROUP BY 1""",
            METRIC,
        )
        program("gate", "--baseline", "102", "--candidate", "103", check=False)
        # Too short a history for tracedock detect.
        db.execute(
            """INSERT INTO store.change_point SELECT 'main', %s, %s, %s, 'step', 'regression', '103', '102',
               min(run_at), 'ns', 100, 117, 17 FROM run WHERE build = '103'""",
            *(SCENARIO, PHONE, METRIC),
        )
        db.execute("INSERT INTO store.device_rank VALUES (%s, 'hot', 6, 2, 9, true)", PHONE)
        db.execute("INSERT INTO store.quarantine VALUES ('dropped', '-infinity', NULL, %s)", HOSTILE)
        yield db


@pytest.fixture(scope="module")
def reader(farm):
    with as_reader(farm.url) as connection:
        yield connection


def is_number(value):
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def check_series(rows):
    times = [row["time"] for row in rows]
    assert times == sorted(times)
    assert all(isinstance(time, datetime | Decimal) for time in times)
    values = [value for row in rows for column, value in row.items() if column not in ("time", "metric")]
    assert values
    assert all(map(is_number, values))
    assert all(isinstance(row.get("metric", ""), str) for row in rows)
    assert len({(row["time"], row.get("metric")) for row in rows}) == len(rows)


def check_flame_graph(rows):
    """One root, depth first, and each node as wide as itself and its children."""
    sides = [("value", "self")] + [("valueRight", "selfRight")] * (len(rows[0]) > 4)
    assert list(rows[0]) == ["level", "label", *(column for side in sides for column in side)]
    assert [row["level"] == 0 for row in rows] == [True] + [False] * (len(rows) - 1)
    for value, own in sides:
        path, unexplained = [], []
        for index, row in enumerate(rows):
            assert row["level"] <= len(path)
            assert isinstance(row["label"], str) and isinstance(row[value], float)
            unexplained.append(row[value] - row[own])
            del path[row["level"] :]
            if path:
                unexplained[path[-1]] -= row[value]
            path.append(index)
        assert rows[0][value] > 0
        assert unexplained == pytest.approx([0] * len(rows), abs=1e-3)


def check_overrides(page, panel, rows):
    """Units and links name columns that exist, and links set variables that exist."""
    for override in panel["fieldConfig"]["overrides"]:
        assert override["matcher"]["options"] in rows[0]
        (setting,) = override["properties"]
        for link in setting["value"] if setting["id"] == "links" else []:
            if link["url"] == "${__data.fields.page_url:raw}":
                assert all(row["page"] and row["page_url"].startswith(f"{PUBLIC_URL}/") for row in rows)
                continue
            (to,) = (each for each in DASHBOARDS.values() if urlsplit(link["url"]).path == f"/d/{each['uid']}")
            assert set(re.findall(r"var-(\w+)=", link["url"])) <= {v["name"] for v in to["templating"]["list"]}
            assert set(re.findall(r"\$\{(\w+):", link["url"])) <= set(page.values)
            # A number would reach the address rounded for display.
            assert all(isinstance(rows[0][name], str) for name in re.findall(r"fields\.(\w+)", link["url"]))


@pytest.mark.parametrize(("name", "title"), PANELS)
def test_each_panel_gets_rows_of_its_shape(reader, name, title):
    page = Page(reader, name)
    panel, rows = page.panel(title), page.rows(title)
    assert rows
    assert (panel["type"], panel["targets"][0]["format"]) in {
        ("timeseries", "time_series"),
        ("flamegraph", "table"),
        ("table", "table"),
    }
    checks = {"timeseries": check_series, "flamegraph": check_flame_graph}
    checks.get(panel["type"], lambda rows: check_overrides(page, panel, rows))(rows)


def test_rows_link_to_their_pages(reader, farm):
    def link(dashboard, title):
        return Page(reader, dashboard).rows(title)[0]["page_url"].removeprefix(PUBLIC_URL)

    verdict, trace = farm.one("SELECT max(verdict_id), max(trace_id) FROM verdict, trace")
    assert link("fleet", "Gate verdicts") == link("builds", "Gate verdict") == f"/verdicts/{verdict}"
    assert link("trace", "Trace") == link("pipeline", "Latest traces") == f"/traces/{trace}"
    metric, scenario, model = (quote(name, safe="") for name in (METRIC, SCENARIO, PHONE))
    history = f"/metrics/{metric}?project=default&branch=main&scenario={scenario}&model={model}&build=103"
    assert link("fleet", "Change points") == history


def test_without_a_public_url_there_is_nothing_to_click(db, tracedock, ingest):
    trace = ingest(small_trace("a"))

    def cells():
        with as_reader(db.url) as connection:
            (row,) = Page(connection, "pipeline").rows("Latest traces")
        return row["page"], row["page_url"]

    assert cells() == (None, None)
    for url in ("http://old.invalid", "http://new.invalid:8080/"):
        tracedock("migrate", "--public-url", url)
    assert cells() == ("open", f"http://new.invalid:8080/traces/{trace}")
    assert "no longer link" in tracedock("migrate").stdout
    assert cells() == (None, None)


def test_variables_open_on_the_regression_and_the_last_two_builds(reader):
    assert Page(reader, "fleet").values == {
        "project": "default",
        "branch": "main",
        "scenario": SCENARIO,
        "metric": METRIC,
    }
    builds = Page(reader, "builds")
    assert (builds.values["baseline"], builds.values["candidate"]) == ("102", "103")
    assert builds.options["model"] == [PHONE, "synthetic-tablet"]
    for name in DASHBOARDS:
        for options in Page(reader, name).options.values():
            assert options and all(isinstance(option, str) for option in options)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_hostile_addresses_and_an_empty_database_give_no_error(reader, db, name):
    names = [variable["name"] for variable in DASHBOARDS[name]["templating"]["list"]]
    with as_reader(db.url) as empty:
        hostile, blank = Page(reader, name, **dict.fromkeys(names, HOSTILE)), Page(empty, name)
        for panel in DASHBOARDS[name]["panels"]:
            assert not blank.rows(panel["title"])
            if "percentencode" in panel["targets"][0]["rawSql"]:
                assert not hostile.rows(panel["title"])


def test_the_fleet_plot_has_each_builds_median_and_a_mark(reader, farm):
    page = Page(reader, "fleet")
    query = "SELECT value FROM run JOIN run_metric USING (run_id) WHERE (build, model, name) = (%s, %s, %s)"
    expected = [median(farm.column(query, build, PHONE, METRIC)) for build in ("101", "102", "103")]
    plotted = [row for row in page.rows("Metric by build") if row["metric"] == f"{PHONE} (ns)"]
    assert [row["value"] for row in plotted] == pytest.approx(expected)
    (annotation,) = page.dashboard["annotations"]["list"]
    (mark,) = page.query(annotation["target"]["rawSql"])
    assert mark["time"] == plotted[-1]["time"]
    assert "&lt;img" in mark["text"] and "<" not in mark["text"]


def test_the_comparison_names_the_planted_function(reader):
    page = Page(reader, "builds")
    first = page.rows("Functions that changed most")[0]
    (node,) = (row for row in page.rows("Differential flame graph") if row["label"] == PLANTED_FUNCTION)
    assert first["name"] == PLANTED_FUNCTION
    assert (node["self"], node["selfRight"]) == pytest.approx((first["baseline"], first["candidate"]))
    cycles = FRAMES * 1.4 * fleet.MODELS[0].khz
    assert (node["self"], node["selfRight"]) == pytest.approx((cycles, 1.6 * cycles), rel=0.1)


def test_a_quarantined_device_leaves_the_plot_and_the_comparison(reader, farm):
    farm.execute("INSERT INTO store.quarantine VALUES ('synthetic-phone-1', now() - interval '12 hours')")
    try:
        runs = {row["build"]: row["runs"] for row in Page(reader, "fleet").rows("Builds") if row["model"] == PHONE}
        assert runs == {"101": 2, "102": 2, "103": 1}
        page = Page(reader, "builds")
        assert [row["build"] for row in page.rows("Compared runs")] == ["102", "102", "103"]
        root = page.rows("Differential flame graph")[0]
        assert 1 < root["valueRight"] / root["value"] < 1.2
    finally:
        farm.execute("DELETE FROM store.quarantine WHERE device = 'synthetic-phone-1'")


def test_zooming_clips_turns_to_the_window(ingest, db):
    main, start = ftrace.Task(tid=100, pid=100, name="main"), 5_000 * MS
    turns = [(0, ftrace.IDLE, main), (3.5, main, ftrace.IDLE), (9, ftrace.IDLE, main)]
    ingest(container.htrace(ftrace.record([ftrace.switch(start + int(ms * MS), *tasks) for ms, *tasks in turns])))
    span = [datetime.fromtimestamp((AXIS_START_MS + ms) / 1000, timezone.utc) for ms in (2, 5)]
    with as_reader(db.url) as reader:
        page = Page(reader, "trace", span)
        load = page.rows("CPU load")
        assert [(row["time"].microsecond, row["value"]) for row in load] == [(2000, 1), (3000, 0.5), (4000, 0)]
        assert [(row["thread"], row["running"]) for row in page.rows("Threads")] == [("main", 1.5 * MS)]


def firing(reader):
    """Each rule that fires, with the labels of its instances."""
    fired = {}
    for rule in RULES:
        query, last, above = (step["model"] for step in rule["data"])
        assert [last["expression"], above["expression"], rule["condition"]] == [s["refId"] for s in rule["data"]]
        assert query["format"] == "time_series"
        now = datetime.now(timezone.utc)
        span = [now - timedelta(seconds=rule["data"][0]["relativeTimeRange"]["from"]), now]
        for labels in reader.dicts(expand(query["rawSql"], span, {})):
            time, value = labels.pop("time"), labels.pop("value")
            assert time == now and is_number(value)
            assert all(isinstance(label, str) for label in labels.values())
            assert set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= set(labels)
            if value > above["conditions"][0]["evaluator"]["params"][0]:
                fired.setdefault(rule["title"], []).append(labels)
    return fired


def test_each_alert_fires_on_its_cause_alone(reader, db, ingest):
    assert firing(reader) == {
        "New regression": [{"project": "default", "branch": "main", "scenario": SCENARIO, "build": "103"}],
        "Device slower than its peers": [{"model": PHONE, "device": "hot"}],
        "Uploads rejected": [{"project": "default", "error_code": "unknown_format"}],
    }
    with as_reader(db.url) as quiet:
        assert firing(quiet) == {"Nothing loaded": [{"project": "all projects"}]}
        ingest(container.htrace(ftrace.record([ftrace.frequency(1, 1000, cpu=0)])))
        db.execute("INSERT INTO store.device_rank VALUES ('m', 'hot', 6, 2, 9, true)")
        db.execute("INSERT INTO store.quarantine VALUES ('hot', now())")
        assert firing(quiet) == {}
        db.execute("UPDATE store.upload SET uploaded_at = now() - interval '20 minutes'")
        assert firing(quiet) == {"Uploads delayed": [{"project": "default"}]}
        db.execute("UPDATE store.upload SET finished_at = now() - interval '27 hours'")
        ingest(container.htrace(ftrace.record([ftrace.frequency(2, 1000, cpu=0)])), "--project", "other")
        assert firing(quiet) == {"Nothing loaded": [{"project": "default"}]}


def test_an_accepted_change_is_marked_and_does_not_alert(reader, farm):
    farm.execute("INSERT INTO store.acceptance (project, build, metric) VALUES ('other', '103', %s)", METRIC)
    try:
        assert "New regression" in firing(reader)
        Program(TRACEDOCK_DATABASE_URL=farm.url)("accept", "103", METRIC)
        assert "New regression" not in firing(reader)
        assert [row["accepted"] for row in Page(reader, "fleet").rows("Change points")] == [True]
    finally:
        farm.execute("DELETE FROM store.acceptance")


def test_only_the_trace_dashboard_reads_detail(reader, farm):
    """A query that touched a detail table would wait for this lock, and fail."""
    detail = farm.column("SELECT 'store.' || name FROM store.relation WHERE storage <> 'rollup'")
    detail.remove("store.metric_overflow")  # metrics too, though they expire with the detail
    reader.execute("SET lock_timeout = '200ms'")
    with farm.connect() as holder, holder.transaction():
        holder.execute(f"LOCK ONLY {', ONLY '.join(detail)}")
        for name in DASHBOARDS.keys() - {"trace"}:
            page = Page(reader, name)
            assert all(page.rows(panel["title"]) for panel in page.dashboard["panels"])
        with pytest.raises(psycopg.errors.LockNotAvailable):
            Page(reader, "trace").rows("CPU load")
    reader.execute("RESET lock_timeout")


def test_the_files_are_current_and_use_the_provisioned_source(tmp_path):
    subprocess.run([sys.executable, "-B", GRAFANA / "generate.py", tmp_path], check=True)
    written = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.json")}
    assert written == {path.relative_to(GRAFANA): path.read_text() for path in GRAFANA.rglob("*.json")}
    source = (GRAFANA / "provisioning/datasources/tracedock.yaml").read_text()
    provisioned = dict(re.findall(r"^ +(uid|type): (.*)", source, re.M))
    assert all(panel["datasource"] == provisioned for each in DASHBOARDS.values() for panel in each["panels"])


def test_the_data_source_takes_a_private_ca():
    """Under the names that Grafana's PostgreSQL plugin reads."""
    [source] = yaml.safe_load((GRAFANA / "provisioning/datasources/tracedock.yaml").read_text())["datasources"]
    wanted = {"tlsConfigurationMethod": "file-path", "sslRootCertFile": "$TRACEDOCK_GRAFANA_CA_FILE"}
    assert wanted.items() <= source["jsonData"].items()


def test_the_reader_reads_every_view_and_window_even_later_ones(db):
    db.execute("CALL store.declare_table('late', 'blocks', 'Late.', ARRAY[['ts', 'bigint', 'When.']])")
    relations = db.column(
        r"""SELECT viewname::text FROM pg_views WHERE schemaname = 'tracedock' UNION
        SELECT proname || '(1, 0, 1)' FROM pg_proc WHERE proname LIKE '%\_window' AND pronargs = 3"""
    )
    assert {"late", "late_window(1, 0, 1)", "slice"} <= set(relations)
    with as_reader(db.url) as reader:
        for relation in [*relations, "run_allocation_site(1)"]:
            assert reader.rows(f"SELECT * FROM tracedock.{relation}") == []


def test_the_reader_writes_nothing(empty_db):
    Program(TRACEDOCK_DATABASE_URL=empty_db.url)("migrate")  # a copied database loses its own grants
    assert not empty_db.rows(
        """SELECT relname FROM pg_class WHERE relnamespace::regnamespace::text IN ('store', 'tracedock')
           AND has_table_privilege('tracedock_reader', oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
           UNION SELECT proname FROM pg_proc WHERE prosecdef AND provolatile = 'v'
           AND has_function_privilege('tracedock_reader', oid, 'EXECUTE')"""
    )
    with as_reader(empty_db.url) as reader:
        for write in [
            "INSERT INTO tracedock.pin VALUES ('1')",
            "SELECT store.new_trace_id()",
            "SELECT nextval('store.trace_serial')",
            "CREATE TABLE tracedock.mine ()",
            "CREATE TEMP TABLE mine ()",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(write)


def test_migrating_needs_no_right_to_create_roles_and_can_race(own_stack):
    """On a server of its own, since the role must be absent."""
    url = own_stack.up(kafka=False).database_url
    with closing(Database(url)) as admin:
        admin.execute("CREATE ROLE plain LOGIN PASSWORD 'plain'")
        admin.execute("CREATE DATABASE plain OWNER plain")
        parts = urlsplit(url)
        plain = parts._replace(netloc=f"plain:plain@{parts.hostname}:{parts.port}", path="/plain").geturl()
        Program(TRACEDOCK_DATABASE_URL=plain)("migrate")
        assert admin.value("SELECT to_regrole('tracedock_reader')") is None

        with temporary_database(url) as second, ThreadPoolExecutor(1) as pool, admin.connect() as rival:
            with rival.transaction():
                rival.execute("CREATE ROLE tracedock_reader")
                migration = pool.submit(Program(TRACEDOCK_DATABASE_URL=second.url), "migrate")
                while not migration.done() and not admin.rows("SELECT FROM pg_locks WHERE NOT granted"):
                    admin.execute("SELECT pg_sleep(0.05)")
            migration.result()
            with as_reader(second.url) as reader:
                assert reader.rows("SELECT * FROM tracedock.run") == []

        with closing(Database(plain)) as owner:
            owner.execute("CALL store.grant_roles()")
            assert owner.value("SELECT has_table_privilege('tracedock_reader', 'tracedock.run', 'SELECT')")
