"""`migrate`, and how the next version's schema reaches a database that this version is using."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from support.calendar import Calendar
from support.database import temporary_database
from support.kafka import Pipeline, eventually, small_trace
from support.recordings import perf_recording
from support.roles import login
from support.stack import ROOT
from support.versions import NextVersion, program, schema_dump
from test_gate import trace

MIGRATIONS = sorted(path.stem for path in (ROOT / "schema/migrations").glob("*.sql"))
NEW_TABLE = "CALL store.declare_table('late', 'blocks', 'Late.', ARRAY[['ts', 'bigint', 'When.']]);"
NEW_COLUMN = "['colour', 'text', 'Its colour.']"
WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.fixture
def later(db, tmp_path):
    return NextVersion(tmp_path / "schema", db.value("SELECT version FROM store.schema_version"))


def assert_as_fresh(db, version, postgres):
    with temporary_database(postgres.database_url) as fresh:
        version.migrate(fresh)
        assert schema_dump(db) == schema_dump(fresh)


def test_concurrent_migrations_apply_each_file_once(empty_db):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: program(empty_db).json("migrate"), range(3)))
    outcomes = sorted((result["found"], result["applied"]) for result in results)
    assert outcomes == [("older", MIGRATIONS), ("same", []), ("same", [])]


def test_a_users_view_is_not_overwritten_and_a_failure_leaves_nothing(empty_db):
    empty_db.execute("CREATE SCHEMA tracedock; CREATE VIEW tracedock.pin AS SELECT 'mine' AS build")
    done = program(empty_db)("migrate", check=False)
    assert done.returncode == 3
    assert "tracedock.pin, which someone else has made" in done.stderr
    assert empty_db.value("SELECT to_regnamespace('store')") is None


def test_a_missing_schema_says_to_migrate(empty_db):
    done = program(empty_db)("ingest", __file__, check=False)
    assert done.returncode == 3
    assert "schema_mismatch" in done.stderr
    assert "tracedock migrate" in done.stderr


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ("UPDATE store.schema_version SET version = 1, oldest_program = 1", "run `tracedock migrate`"),
        ("UPDATE store.schema_version SET checksum = 'an earlier build'", "run `tracedock migrate`"),
        ("UPDATE store.schema_version SET version = 99, oldest_program = 99", "version 99 or later"),
        ("INSERT INTO store.migration VALUES ('999_future', now(), '')", "has migration 999_future"),
        ("DELETE FROM store.migration", f"lacks migration {MIGRATIONS[0]}"),
        ("UPDATE store.migration SET checksum = ''", f"migration {MIGRATIONS[0]} was changed"),
    ],
)
def test_a_schema_that_does_not_fit_is_refused(db, ingest, change, advice):
    db.execute(change)
    error = ingest.result(perf_recording())["error"]
    assert error["code"] == "schema_mismatch"
    assert advice in error["message"]


@pytest.mark.plain_only
def test_a_running_worker_notices_a_schema_that_it_may_not_use(db, pipeline):
    worker = pipeline.worker()
    assert pipeline.upload(trace(0), "--wait")["status"] == "loaded"
    db.execute("UPDATE store.schema_version SET version = 99, oldest_program = 99")
    pipeline.upload(trace(1))
    worker.await_log("version 99 or later")
    assert db.value("SELECT count(*) FROM store.trace") == 1


def test_a_changed_or_missing_migration_is_refused_by_name(db, later):
    path = later.folder / f"migrations/{MIGRATIONS[0]}.sql"
    path.write_text(path.read_text() + "-- edited\n")
    assert f"migration {MIGRATIONS[0]} was changed" in later.refusal(db)
    path.unlink()
    assert f"migration {MIGRATIONS[0]}, which this program does not know" in later.refusal(db)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("ALTER TABLE store.js_heap_class_bundle RENAME TO other", "store.js_heap_class_bundle."),
        ("ALTER TABLE store.slice RENAME dur TO other", "store.slice.dur as bigint[], but the database has no such"),
        (
            "ALTER TABLE store.quality RENAME count TO other; ALTER TABLE store.quality ADD count float8",
            "store.quality.count as bigint, but the database has double precision",
        ),
    ],
)
def test_the_program_checks_its_tables_against_the_database(db, tracedock, change, complaint):
    db.execute(change)
    done = tracedock("migrate", check=False)
    assert (done.returncode, complaint in done.stderr) == (3, True), done.stderr


def test_with_nothing_to_do_it_waits_for_no_load_or_reader(db, tracedock):
    sql = "SELECT string_agg(name, ', ') FROM store.defined_object WHERE kind = %s"
    with db.connect() as other, other.transaction():
        other.execute(f"LOCK store.migration, {db.value(sql, 'table')} IN EXCLUSIVE MODE")
        other.execute(f"LOCK {db.value(sql, 'view')} IN ACCESS SHARE MODE")
        assert tracedock.json("migrate", timeout=30)["found"] == "same"


def test_a_new_table_waits_for_no_reader(db, later):
    later.define(NEW_TABLE)
    with db.connect() as reader, reader.transaction():
        for view in db.column("SELECT name FROM store.defined_object WHERE kind = 'view'"):
            reader.execute(f"SELECT FROM {view}")
        later.migrate(db)
    assert db.rows("SELECT * FROM late") == []


@pytest.mark.plain_only
def test_an_additive_version_arrives_beside_a_worker_and_a_waiting_gate(db, later, stack, tmp_path):
    later.define(NEW_TABLE)
    later.add_column("slice", NEW_COLUMN)
    later.add_column("thread", NEW_COLUMN)
    later.edit(r"(store\.verdict \(.*?)\n\);", r"\1,\n note text DEFAULT 'none');")
    later.edit(r"\nFROM store\.run\n\$\$", r", upper(build) AS loud FROM store.run $$")
    db.execute("CREATE VIEW public.mine AS SELECT w.* FROM trace, slice_window(trace_id, 0, end_ts) AS w")

    with (
        login(db, "worker") as worker_db,
        login(db, "gate") as gate_db,
        closing(Pipeline(stack.brokers, worker_db.url, tmp_path)) as pipeline,
    ):
        worker = pipeline.worker()
        flags = ["--baseline", "a", "--candidate", "b", "--wait", "--runs", "5", "--baseline-runs", "5", "--json"]
        gate = program(gate_db).start("gate", *flags, stdout=subprocess.PIPE)
        try:
            polling = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename LIKE 'gate%'"
            eventually(lambda: db.superuser.rows(polling + " AND query LIKE '%store.projects_of%'"), "the gate to wait")
            pipeline.upload(trace(0), "--build", "a", "--wait")
            with ThreadPoolExecutor(1) as pool:
                migration = pool.submit(later.migrate, db)
                for serial in range(1, 9):
                    pipeline.upload(trace(serial, draw=1 + serial // 5), "--build", "ab"[serial // 5])
                migration.result()
            assert gate.poll() is None
            pipeline.upload(trace(9, draw=2), "--build", "b")
            result = json.loads(gate.communicate(timeout=60)[0])
        finally:
            gate.kill()
            gate.wait()
        assert (result["verdict"], result["candidate"]["runs"]) == ("regression", 5)
        assert [outcome["status"] for outcome in pipeline.outcomes(10)] == ["loaded"] * 10
        assert "schema_mismatch" not in worker.log
        assert "db_unavailable" not in worker.log

        first = db.value("SELECT min(trace_id) FROM trace")
        worker_db.execute("INSERT INTO store.late VALUES (%s, 0, 2, 5, 6, NULL, NULL, '{5,6}')", first)
        assert gate_db.column("SELECT ts FROM late_window(%s, 6, 7)", first) == [6]
    assert db.rows("SELECT count(*), count(colour) FROM slice") == [(20, 0)]
    assert db.rows("SELECT DISTINCT colour FROM thread") == [(None,)]
    assert db.column("SELECT DISTINCT loud FROM run ORDER BY 1") == ["A", "B"]
    assert db.column("SELECT note FROM store.verdict") == ["none"]
    assert db.value("SELECT count(*) FROM mine") == 20
    db.execute("DROP VIEW mine")
    assert_as_fresh(db, later, stack)


@pytest.mark.plain_only
def test_readers_neither_deadlock_nor_fail(db, ingest, later):
    """They take the changing views in both orders, and call a window function whose result gains a column."""
    trace_id = ingest(small_trace("draw"))
    later.add_column("slice", NEW_COLUMN)
    later.add_column("thread", NEW_COLUMN)
    later.add_migration("999_slow", "SELECT pg_sleep(1.2)")  # longer than deadlock_timeout
    done = threading.Event()

    def read(*relations):
        with db.connect() as reader:
            while not done.wait(0.01):
                with reader.transaction():
                    for relation in relations:
                        assert reader.execute(f"SELECT * FROM {relation}", prepare=False).fetchall()
                        done.wait(0.01)

    orders = [("slice", "thread"), ("thread", "slice"), (f"slice_window({trace_id}, 0, 9000)",)]
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read, *order) for order in orders]
        try:
            later.migrate(db)
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_it_gives_way_to_a_long_reader_and_loads_go_on(db, ingest, later):
    later.add_column("slice", NEW_COLUMN)
    with ThreadPoolExecutor(1) as pool:
        with db.connect() as reader, reader.transaction():
            reader.execute("SELECT FROM slice")
            migration = pool.submit(later.migrate, db)
            eventually(lambda: db.rows(WAITING), "migrate to wait")
            ingest(small_trace("meanwhile"))
            assert not migration.done()
        migration.result()
    assert db.rows("SELECT name, colour FROM slice") == [("meanwhile", None)]


@pytest.mark.plain_only
def test_every_open_day_gets_new_tables_and_columns_as_a_new_day_would(db, ingest, later):
    calendar = Calendar(db)
    calendar.turn_to(-5)
    ingest(small_trace("old"))
    later.define(NEW_TABLE)
    later.add_column("slice", NEW_COLUMN)
    later.migrate(db)
    partitions = "SELECT day FROM store.partition WHERE parent = 'late' ORDER BY 1"
    assert db.column(partitions) == db.column("SELECT day FROM store.day ORDER BY 1")
    assert db.rows(
        "SELECT attstattarget, attcompression, count(*) FROM pg_attribute JOIN pg_inherits ON inhrelid = attrelid"
        " WHERE inhparent = 'store.slice'::regclass AND attname = 'colour' GROUP BY 1, 2"
    ) == [(0, "l", len(db.column(partitions)))]


@pytest.mark.parametrize("versions_ahead", [0, 1], ids=["a later build", "a later release"])
def test_an_older_program_leaves_a_newer_schema_as_it_is(db, tracedock, ingest, later, versions_ahead):
    later.version = later.oldest_program + versions_ahead
    later.edit(r"'One row per loaded file,", "'Newer:")
    later.add_migration("999_future", "SELECT")
    later.migrate(db)
    assert tracedock.json("migrate")["found"] == "newer"
    assert db.value("SELECT obj_description('trace'::regclass)").startswith("Newer:")
    ingest(perf_recording())


def test_a_version_that_shuts_out_older_programs(db, tracedock, later):
    later.oldest_program = later.version
    later.migrate(db)
    for command in ["migrate", "status"]:
        done = tracedock(command, check=False)
        assert (done.returncode, f"version {later.version} or later" in done.stderr) == (3, True)


FIRST = """
CREATE TABLE IF NOT EXISTS store.note (id integer PRIMARY KEY, body text CHECK (body <> ''), wrong text);
CREATE INDEX IF NOT EXISTS note_body ON store.note (body);
CREATE INDEX IF NOT EXISTS note_gone ON store.note (id, body);
CREATE OR REPLACE FUNCTION store.gone() RETURNS integer RETURN 1;
CREATE OR REPLACE FUNCTION store.more(a integer) RETURNS integer RETURN a;
CREATE OR REPLACE FUNCTION store.wider() RETURNS TABLE (a integer) LANGUAGE sql AS 'SELECT 1';
CALL store.declare_view('store.gone_view', 'SELECT store.gone()');
CALL store.declare_view('store.user_of_both', 'SELECT store.more(a) FROM store.wider()');
CALL store.declare_table('keyed', 'rows', NULL, ARRAY[['a', 'integer'], ['b', 'integer']], key => 'a');
"""
SECOND = """
CREATE TABLE IF NOT EXISTS store.shelf (name text PRIMARY KEY);
CREATE TABLE IF NOT EXISTS store.note (
    id integer, body text CHECK (body <> '-'), renamed text, project text COLLATE "C" NOT NULL DEFAULT 'default',
    shelf text REFERENCES store.shelf, size integer, PRIMARY KEY (project, id));
CREATE INDEX IF NOT EXISTS note_body ON store.note (project, body);
CREATE OR REPLACE FUNCTION store.more(a integer, b integer DEFAULT 1) RETURNS integer RETURN a + b;
CREATE OR REPLACE FUNCTION store.wider() RETURNS TABLE (a integer, b text) LANGUAGE sql AS 'SELECT 1, NULL';
CALL store.declare_view('store.user_of_both', 'SELECT store.more(a) FROM store.wider()');
CALL store.declare_table('keyed', 'rows', NULL, ARRAY[['a', 'integer'], ['b', 'integer']], key => 'b');
"""


@pytest.mark.plain_only
def test_what_is_changed_or_removed_ends_as_in_a_fresh_database(db, postgres, later):
    later.define(FIRST)
    later.migrate(db)
    db.execute("INSERT INTO store.note VALUES (1, 'four', 'kept')")
    db.execute("CREATE INDEX mine ON store.note (lower(body)); CREATE FUNCTION tracedock.mine() RETURNS int RETURN 7")

    later.version += 1
    later.define(SECOND)
    later.edit(r"GRANT INSERT ON store\.verdict, store\.notification TO tracedock_gate;", "")
    later.add_migration("998_rename", "ALTER TABLE store.note RENAME wrong TO renamed")
    later.add_migration("999_sizes.after", "UPDATE store.note SET size = length(body)")
    later.migrate(db)
    assert db.rows("SELECT renamed, project, size FROM store.note") == [("kept", "default", 4)]
    assert db.value("TABLE store.user_of_both") == 2
    db.execute("DROP INDEX store.mine; DROP FUNCTION tracedock.mine")
    assert_as_fresh(db, later, postgres)


@pytest.mark.plain_only
def test_a_function_under_a_users_view_is_not_removed(db, later):
    db.execute("CREATE VIEW public.mine AS SELECT store.note_replay('a', 'b') IS NULL")
    later.edit(r"CREATE OR REPLACE FUNCTION store\.note_replay.*?\$\$;", "")
    assert "view public.mine depends on function store.old_note_replay" in later.refusal(db)


@pytest.mark.parametrize(
    ("pattern", "replacement", "complaint"),
    [
        ("pinned_at timestamptz", "pinned_at date", 'store.pin can only gain columns at its end: it has "pinned_at'),
        (r"CALL store\.declare_table\('fps'.*?\]\]\);", "", "only a migration can make these"),
    ],
)
def test_a_change_to_stored_data_needs_a_migration(db, later, pattern, replacement, complaint):
    later.edit(pattern, replacement)
    assert complaint in later.refusal(db)


def declare(db, columns, storage="blocks"):
    listed = [[*column.split(" ", 1), "What."] for column in columns]
    db.execute("CALL store.declare_table('late', %s, 'Late.', %s::text[][])", storage, listed)


@pytest.mark.plain_only
def test_a_declaration_can_only_gain_columns_at_its_end(db):
    for _ in range(2):
        declare(db, ["ts bigint", "n integer"])
    for columns, complaint in [
        (["n integer", "ts bigint"], r'it has "ts bigint\[\]" where its declaration has "n integer\[\]"'),
        (["ts bigint", "n bigint"], r'it has "n integer\[\]" where its declaration has "n bigint\[\]"'),
        (["ts bigint"], "where its declaration has no column"),
        (["ts bigint", "twice = 2 * n", "n integer"], "view tracedock.late can only gain columns at its end"),
    ]:
        with pytest.raises(psycopg.errors.InvalidTableDefinition, match=complaint):
            declare(db, columns)
    with pytest.raises(psycopg.errors.InvalidTableDefinition, match="is stored as blocks"):
        declare(db, ["ts bigint", "n integer"], "rows")
