"""From each release to this version: what users stored and built stays, and ends as a fresh database would."""

from contextlib import ExitStack, closing

import pytest

import test_arkts
import test_hiebpf
from support.database import temporary_database
from support.kafka import Pipeline, eventually, small_trace
from support.recordings import chunked_trace
from support.roles import login
from support.stack import ROOT
from support.versions import RELEASES, build_release, program, require_commit, schema_dump, succeeds
from test_gate import trace
from test_stack_model import FRAMES, Library, everything, frames
from test_symbols import LIBRARY, compile_c, names, samples_in
from tracegen import container

pytestmark = pytest.mark.plain_only

USERS_VIEWS = {
    "public.long_slices": "SELECT * FROM slice WHERE dur > 1e6",
    "public.windowed_slices": "SELECT s.* FROM trace, slice_window(trace_id, start_ts, end_ts) AS s",
    "tracedock.my_runs": "SELECT * FROM run JOIN run_metric USING (run_id)",
}
SIGNATURES = """
    SELECT proname, pg_get_function_identity_arguments(oid), pg_get_function_result(oid)
    FROM pg_proc WHERE pronamespace = 'tracedock'::regnamespace"""
DETAIL_FILES = "SELECT oid, relfilenode FROM pg_class WHERE relispartition AND relkind = 'r'"


@pytest.fixture(scope="module", params=RELEASES.values())
def release(request):
    return build_release(request.param)


@pytest.fixture
def old(release, empty_db, template):  # noqa: ARG001 (the template's migration makes the roles)
    """The released program, with `empty_db` in its schema."""
    released = program(empty_db, release)
    released("migrate")
    return released


def columns_of(db, relation):
    found = db.execute(f"SELECT * FROM {relation} LIMIT 0").description
    return [(column.name, column.type_code) for column in found]


def readable(db):
    """Each view and each window function, as a FROM item with its columns."""
    views = db.column("SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname IN ('tracedock', 'public')")
    windows = [
        f"(SELECT w.* FROM trace, {name}(trace_id, 0, (start_ts + end_ts) / 2 + 1) AS w) AS {name}"
        for name, _, _ in db.rows(SIGNATURES)
        if name.endswith("_window")
    ]
    return {relation: columns_of(db, relation) for relation in views + windows}


def contents(db, relations):
    """The count and a digest of each relation's rows, in the given columns alone."""

    def digest(relation, columns):
        listed = ", ".join(f'"{name}"' for name, _ in columns)
        return db.one(f"SELECT count(*), sum(hashtextextended(ROW({listed})::text, 0)) FROM {relation}")

    db.execute("SET jit = off")
    return {relation: digest(relation, columns) for relation, columns in relations.items()}


def upgrade_keeps_everything(db, postgres):
    """Migrates, and compares the database with what it was and with a fresh one. Gives the row counts."""
    for name, query in USERS_VIEWS.items():
        db.execute(f"CREATE VIEW {name} AS {query}")
    released = readable(db)
    rows, signatures, files = contents(db, released), db.rows(SIGNATURES), db.rows(DETAIL_FILES)

    assert program(db).json("migrate")["found"] == "older"

    assert {name: columns_of(db, name)[: len(columns)] for name, columns in released.items()} == released
    assert contents(db, released) == rows
    assert set(db.rows(SIGNATURES)) >= set(signatures)
    assert set(db.rows(DETAIL_FILES)) >= set(files), "event detail was rewritten"
    db.execute(f"DROP VIEW {', '.join(USERS_VIEWS)}")  # even excluded, they would change the dump's order
    with temporary_database(postgres.database_url) as fresh:
        program(fresh)("migrate")
        assert schema_dump(db) == schema_dump(fresh)
    return {name: count for name, (count, _) in rows.items()}


def fill_empty_tables(db):
    """Gives made-up rows to the tables that no trace has filled, so that their views are compared too."""
    trace_id = db.value("SELECT min(trace_id) FROM trace")
    for table, storage in db.rows("SELECT name, storage FROM store.relation"):
        if db.rows(f"SELECT FROM store.{table} LIMIT 1"):
            continue
        types = db.column(
            "SELECT atttypid::regtype::text FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 1 AND NOT attisdropped ORDER BY attnum",
            f"store.{table}",
        )
        small = ("boolean", "smallint")  # these hold codes
        values = [1 if kind.startswith(small) else place for place, kind in enumerate(types, 1)]
        cells = [
            f"'{{{value}}}'" if kind.endswith("[]") else f"'{value}'" for value, kind in zip(values, types, strict=True)
        ]
        if storage == "blocks":
            cells[:4] = ["0", "1", "0", "1000"]
        db.execute(f"INSERT INTO store.{table} VALUES ({trace_id}, {', '.join(cells)})")


def fill(old, db, folder, library):
    """A small farm's history: builds with a regression, a verdict, findings, symbols, a pin and a rejection."""

    def ingest(content, *flags, check=True):
        (folder / "trace").write_bytes(content)
        old("ingest", folder / "trace", *flags, check=check)

    for serial in range(36):
        labels = ["--build", f"b{serial // 3}", "--device", f"d{serial % 3}", "--model", "m", "--branch", "main"]
        ingest(trace(serial, draw=1 + serial // 18), "--scenario", "s", *labels)
    ingest(samples_in(library, ["near"]), "--device", "broken")
    ingest(test_arkts.recording(test_arkts.profile()))
    ingest(test_hiebpf.trace(test_hiebpf.payload(test_hiebpf.call(100, 1, stack=[0x1000]))))
    ingest(b"no trace", check=False)
    old("symbols", "add", library)
    old("pin", "add", "b0")
    assert old.json("gate", "--baseline", "b0", "--candidate", "b11", check=False)["verdict"] == "regression"
    old("detect")
    old("quarantine", "add", "broken")
    fill_empty_tables(db)


def test_a_farm_is_upgraded_with_uploads_waiting(old, empty_db, stack, tmp_path):
    db, library = empty_db, compile_c(LIBRARY, tmp_path / "libx.so", "-shared", "-fPIC")
    fill(old, db, tmp_path, library)
    with ExitStack() as cleanup:
        accounts = {role: cleanup.enter_context(login(db, role)) for role in ["worker", "gate", "maintainer", "reader"]}
        pipeline = cleanup.enter_context(closing(Pipeline(stack.brokers, accounts["worker"].url, tmp_path)))
        this_version, pipeline.run.binary = pipeline.run.binary, old.binary
        pipeline.upload(small_trace("queued"))
        pipeline.upload(chunked_trace("queued in chunks"))

        counts = upgrade_keeps_everything(db, stack)
        assert [name for name, count in counts.items() if not count and "_window(" not in name] == []

        pipeline.upload(samples_in(library, ["far"]))  # still with the released program
        pipeline.run.binary = this_version
        pipeline.worker()
        outcomes = pipeline.outcomes(3)
        assert [outcome["status"] for outcome in outcomes] == ["loaded"] * 3

        reader, gate, maintainer = accounts["reader"], program(accounts["gate"]), program(accounts["maintainer"])
        queued = reader.column("SELECT name FROM slice WHERE name LIKE 'queued%' ORDER BY 1")
        assert queued == ["queued", "queued in chunks"]
        assert [names(reader, each["trace_id"]) for each in outcomes if each["format"] == "perf"] == [["far"]]
        for relation in readable(db):
            columns_of(reader, relation)

        verdict = gate.json("gate", "--baseline", "b0", "--candidate", "b11", check=False)
        assert (verdict["verdict"], verdict["verdict_id"]) == ("regression", 2)
        gate("detect")
        gate("pin", "add", "b1")
        maintainer("reload", pipeline.file(trace(0)))
        maintainer("maintain")


def test_the_real_samples_are_kept(samples, old, empty_db, postgres):
    files = [path for kind in ["htrace", "perf", "text"] for path in (samples / kind).iterdir()]
    for path in files:
        if path.suffix not in (".json", ".tsv"):
            old("ingest", path, check=False)  # a release may not read a later sample
    counts = upgrade_keeps_everything(empty_db, postgres)
    assert counts["tracedock.trace"] >= 30


def test_stored_stacks_get_late_symbols_and_lines(old, empty_db, tmp_path):
    db, library = empty_db, Library(tmp_path)
    path = tmp_path / "trace"
    scripts = test_arkts.recording(test_arkts.profile())
    path.write_bytes(library.allocations("device") + scripts + container.hiperf_section(library.profile()))
    stored = old.json("ingest", path)["trace_id"]
    new = program(db)
    new("migrate")
    before, _ = everything(db, stored)
    export = ["export", stored, "--event", "arkts-cpu-clock"]
    exported = new(*export).stdout

    assert "Traces updated: 1." in new("symbols", "add", library.file).stdout

    assert frames(db, "perf_callchain", stored)[:-1] == FRAMES
    assert new(*export).stdout == exported != ""
    db.execute("UPDATE store.trace SET sha256 = 'another'")
    (late, _), (early, _) = everything(db, stored), everything(db, new.json("ingest", path)["trace_id"])
    for view, rows in late.items():  # the release kept no build ids for allocations
        assert rows == (before if view.startswith(("native_hook", "allocation")) else early)[view], view


def test_what_users_added_to_our_tables_and_functions_stays(old, empty_db):  # noqa: ARG001 (the released schema)
    db = empty_db
    db.execute("CREATE INDEX ON store.thread (trace_id, name)")
    db.execute("CREATE INDEX ON store.metric (trace_id, value)")
    db.execute("ALTER TABLE store.pin ADD CONSTRAINT short_build CHECK (length(build) < 50)")
    db.execute("CREATE FUNCTION tracedock.slice_window(bigint) RETURNS integer RETURN 1")
    db.execute("CREATE FUNCTION tracedock.flame_graph(date) RETURNS integer RETURN 2")

    program(db)("migrate")

    db.execute("DROP INDEX store.thread_trace_id_name_idx, store.metric_trace_id_value_idx")
    db.execute("ALTER TABLE store.pin DROP CONSTRAINT short_build")
    assert db.one("SELECT slice_window(0), flame_graph(current_date)") == (1, 2)


def test_a_role_with_an_operators_own_grants_keeps_working(old, empty_db):
    with login(empty_db, "reader") as account:
        role = account.value("SELECT current_user")
        empty_db.execute(f"REVOKE tracedock_reader FROM {role}")
        empty_db.execute(f"GRANT USAGE ON SCHEMA store, tracedock TO {role}")
        empty_db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA store, tracedock TO {role}")
        try:
            program(account, old.binary)("pin", "list")
            program(empty_db)("migrate")
            program(account)("pin", "list")
            assert account.rows("SELECT FROM slice_window(0, 0, 1)") == []
        finally:
            empty_db.superuser.execute(f"DROP OWNED BY {role}")


def test_format_1_stops_at_the_upgrade_and_loses_nothing(empty_db, template, stack, tmp_path):  # noqa: ARG001 (roles)
    old = program(empty_db, build_release(RELEASES[1]))
    old("migrate")
    assert "run `tracedock migrate`" in program(empty_db)("status", check=False).stderr
    with closing(Pipeline(stack.brokers, empty_db.url, tmp_path)) as pipeline:
        this_version, pipeline.run.binary = pipeline.run.binary, old.binary
        worker = pipeline.worker()
        assert pipeline.upload(small_trace("before"), "--wait")["status"] == "loaded"
        program(empty_db)("migrate")
        pipeline.upload(small_trace("after"))
        worker.await_log("schema_mismatch: the schema has migration 100_adopt_format_1")
        for command in [["migrate"], ["gate", "--baseline", "a", "--candidate", "b"]]:
            refused = old(*command, check=False)
            assert (refused.returncode, "schema_mismatch" in refused.stderr) == (3, True)
        assert worker.stop() == 0
        assert empty_db.column("SELECT name FROM slice") == ["before"]

        pipeline.run.binary = this_version
        pipeline.worker()
        eventually(lambda: pipeline.committed() == 2, "both offsets")
        assert empty_db.column("SELECT name FROM slice ORDER BY 1") == ["after", "before"]


def test_a_schema_that_differs_from_the_last_release_has_a_higher_version(tracedock):
    released, commit = max(RELEASES.items())
    require_commit(commit)
    is_same = succeeds("git", "-C", ROOT, "diff", "--quiet", commit, "--", "schema")
    assert tracedock.json("migrate")["schema_version"] == released + (not is_same), "see schema/schema.c"
