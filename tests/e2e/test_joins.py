"""Whatever narrows the traces of a query narrows what it reads. The traces are synthetic."""

import psycopg
import pytest

from support.copies import CHOICES, copy_traces, written_out
from support.database import temporary_database
from support.kafka import small_trace
from support.program import Program
from support.roles import login
from test_schema import plan_nodes
from tracegen import bulk

pytestmark = pytest.mark.plain_only

TRACES, CHOSEN = 1000, 10
CATALOGUE = {"trace", "upload", "run", "run_trace"}
UNPACKING = {"generate_series", "groups_of"}


def stored_rows_read(db, query):
    """Blocks of events, and rows of the other detail."""
    return sum(
        (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        for node in plan_nodes(db, query)
        if node.get("Relation Name", node.get("Function Name", "trace")) not in CATALOGUE | UNPACKING
    )


def test_every_view_of_detail_reads_only_the_chosen_traces(db, ingest):
    original = ingest(small_trace("a"))
    tables = dict(db.rows("SELECT name, storage FROM store.relation WHERE storage <> 'rollup'"))
    for table, storage in tables.items():
        db.execute(f"DELETE FROM store.{table}")
        db.execute(f"INSERT INTO store.{table} VALUES ({original}{', 0, 1' if storage == 'blocks' else ''})")
    db.execute("UPDATE store.perf_chain SET callchain_id = 1, first_row = 0, frame_ids = '{1}', source = 'arkts'")
    db.execute("UPDATE store.stack SET callchain_id = 1, frame_ids = '{1}', source = 'hiebpf'")
    db.execute("INSERT INTO store.stack VALUES (%s, 2, 'nativehook', '{1}')", original)
    db.execute("UPDATE store.perf_frame SET frame_id = 1; UPDATE store.stack_frame SET frame_id = 1")
    copy_traces(db, original, list(tables), count=TRACES, per_build=CHOSEN, days=1)
    views = db.column(
        """SELECT table_name FROM information_schema.columns WHERE table_schema = 'tracedock'
           AND column_name = 'trace_id' AND store.tables_behind(ARRAY[table_name::text]) && %s""",
        list(tables),
    )
    assert {"slice", "thread", "perf_callchain", "perf_weight", "native_hook_frame", "io_frame"} <= set(views)
    for analyzed in ("store.day", ", ".join(f"store.{table}" for table in [*CATALOGUE, *tables])):
        db.execute(f"ANALYZE {analyzed}")
        for view in views:
            for choice in CHOICES["upload"], CHOICES["subquery"]:
                assert CHOSEN <= stored_rows_read(db, f"SELECT count(*) FROM {view} {choice}") <= 5 * CHOSEN, view


def test_joined_views_read_each_chosen_trace_once_and_plan_few_days(db, ingest):
    original = ingest(small_trace("a"))
    db.execute("INSERT INTO store.thread SELECT %s, generate_series(1, 4)", original)
    copy_traces(db, original, ["slice", "thread"], count=TRACES, per_build=CHOSEN, days=60)
    # A partition of one page is rightly scanned whole, so today's gets the threads of other traces too.
    db.execute("INSERT INTO store.thread SELECT store.first_trace_id(store.today()) FROM generate_series(1, 5000)")
    threads = db.value("SELECT count(*) FROM thread WHERE trace_id = %s", original)
    joins = {
        "slice": 1,
        "slice JOIN thread USING (trace_id, itid)": 1 + threads,
        "slice JOIN slice AS other USING (trace_id, itid)": 2,
    }
    for analyzed in ("day", "trace, store.upload, store.run, store.run_trace, store.slice, store.thread"):
        db.execute(f"ANALYZE store.{analyzed}")
        for join, per_trace in joins.items():
            for choice in written_out(db), *CHOICES.values():
                for build in "3", "99":  # in an old day, and in today
                    query = f"SELECT count(*) FROM {join} {choice}".replace("'3'", f"'{build}'")
                    assert db.value(query) == CHOSEN
                    assert stored_rows_read(db, query) == CHOSEN * per_trace, query
                    assert sum("Relation Name" in node for node in plan_nodes(db, query)) < 25


def test_a_window_tells_a_join_its_trace(db, ingest):
    original = ingest(small_trace("a"))
    copy_traces(db, original, ["slice"], count=50, per_build=CHOSEN, days=1)
    query = f"SELECT count(*) FROM slice_window({original}, 0, 5000) JOIN slice USING (trace_id, itid)"
    assert (db.value(query), stored_rows_read(db, query)) == (1, 2)


def test_a_recent_thread_is_looked_up_by_its_key(db, ingest, tmp_path):
    bulk.write(tmp_path / "trace", events=1)
    busy_trace = ingest(tmp_path / "trace")
    query = f"""SELECT (SELECT name FROM thread WHERE trace_id = s.trace_id AND itid = s.itid)
                FROM (SELECT * FROM sched_slice WHERE trace_id = {busy_trace} LIMIT 20) AS s"""
    assert db.value("SELECT count(*) FROM thread") > 100
    assert stored_rows_read(db, query) <= 20 + 1


def test_a_grant_on_a_view_is_enough_and_opens_nothing_else(db, ingest, tmp_path):
    bulk.write(tmp_path / "trace", events=1000)
    ingest(tmp_path / "trace")
    # These three call a function that is for readers alone.
    views = db.column("""SELECT viewname FROM pg_views WHERE schemaname = 'tracedock'
                         AND viewname NOT IN ('profile_stack', 'run_metric', 'run_result')""")
    with login(db) as guest:
        user = guest.value("SELECT current_user")
        db.execute(f"GRANT USAGE ON SCHEMA tracedock TO {user}; GRANT SELECT ON slice TO {user}")
        for source in "sched_slice", "store_scan.sched_slice(1)":
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                guest.execute(f"SELECT FROM {source}")
        db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA tracedock TO {user}")
        try:
            read = {view for view in views if guest.rows(f'SELECT * FROM "{view}" LIMIT 1')}
        finally:
            db.execute(f"REVOKE ALL ON ALL TABLES IN SCHEMA tracedock FROM {user}")
            db.execute(f"REVOKE ALL ON SCHEMA tracedock FROM {user}")
    assert read >= {"trace", "slice", "thread_state", "thread", "metric"}


@pytest.mark.long
@pytest.mark.parametrize("given", [None, "on"])
def test_migrate_turns_jit_off_unless_the_database_has_a_setting(postgres, template, given):  # noqa: ARG001
    with temporary_database(postgres.database_url) as db:
        if given:
            db.execute(f"ALTER DATABASE {db.name} SET jit = {given}")
            db.close()
        Program(TRACEDOCK_DATABASE_URL=db.url)("migrate")
        assert db.one("SELECT setting, source FROM pg_settings WHERE name = 'jit'") == (given or "off", "database")


def test_run_metric_has_labels_that_no_join_finds_ambiguous(db, ingest):
    names = ["project", "build", "scenario", "run", "device", "model", "branch", "commit"]
    ingest(small_trace("a"), *(f"--{name}={name}1" for name in names), "--metric", "launch=4ms")
    labels = "run_project, run_build, run_scenario, run_label, run_device, run_model, run_branch, run_commit"
    assert db.rows(f"SELECT DISTINCT {labels} FROM run_metric") == [tuple(f"{name}1" for name in names)]
    joined = "run_metric NATURAL JOIN run JOIN run_trace USING (run_id)"
    assert db.rows(f"SELECT build, run_at = run_time FROM {joined} WHERE name = 'launch'") == [("build1", True)]
    shared = """SELECT column_name FROM information_schema.columns WHERE table_schema = 'tracedock'
                AND table_name {} 'run_metric' AND column_name LIKE 'run\\_%'"""
    assert db.column(f"{shared.format('=')} INTERSECT {shared.format('<>')}") == ["run_id"]


def test_a_subquery_on_another_column_unpacks_a_trace_once(db, ingest, tmp_path):
    bulk.write(tmp_path / "trace", events=1)
    chosen = f"trace_id = {ingest(tmp_path / 'trace', '--build', '3')}"
    conditions = [
        f"itid IN (SELECT itid FROM thread JOIN process USING (trace_id, ipid) WHERE {chosen} AND process.pid > 0)",
        f"itid IN (SELECT itid FROM slice WHERE {chosen})",
        f"dur IN (SELECT max(dur) FROM sched_slice WHERE {chosen} GROUP BY cpu)",
        "(trace_id, itid) IN (SELECT trace_id, itid FROM thread WHERE tid > 0)",
        "EXISTS (SELECT FROM thread WHERE trace_id = s.trace_id AND itid = s.itid AND name LIKE '%1%')",
        "EXISTS (SELECT FROM slice WHERE trace_id = s.trace_id AND itid = s.itid)",
    ]
    for analyzed in ("store.day", "store.trace, store.upload, store.thread, store.process"):
        db.execute(f"ANALYZE {analyzed}")
        for choice in chosen, "trace_id IN (SELECT trace_id FROM upload WHERE build = '3')":
            for condition in conditions:
                nodes = plan_nodes(db, f"SELECT count(*) FROM sched_slice AS s WHERE {choice} AND {condition}")
                scans = [node for node in nodes if node.get("Function Name") in ("sched_slice", "slice")]
                assert {node["Actual Loops"] for node in scans} == {1}, (choice, condition)
