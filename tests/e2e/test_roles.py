"""Each database role does its own job, and cannot do another's."""

from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import psycopg
import pytest

from support.database import Database, temporary_database
from support.kafka import Pipeline, small_trace
from support.program import Program
from support.roles import login
from test_gate import trace
from test_symbols import LIBRARY, compile_c, names, samples_in

pytestmark = pytest.mark.plain_only

ROLES = ["worker", "gate", "maintainer", "reader"]


@pytest.fixture(scope="module")
def accounts(postgres, template):  # noqa: ARG001 (the template's migration makes the roles)
    """An account for each role and the owner. Not in a copy of the template, which loses the database's grants."""
    with temporary_database(postgres.database_url) as db, ExitStack() as stack:
        Program(TRACEDOCK_DATABASE_URL=db.url)("migrate")
        yield {"owner": db} | {role: stack.enter_context(login(db, role)) for role in [*ROLES, "server"]}


@pytest.fixture(scope="module")
def only(accounts):
    """Runs a command under each role that must be refused, and then under the first of `allowed`."""

    def run(allowed, *args):
        for role in [role for role in ROLES if role not in allowed] + allowed[:1]:
            done = Program(TRACEDOCK_DATABASE_URL=accounts[role].url)(*args, check=False)
            if role in allowed:
                assert done.returncode == 0, done.stderr
            else:
                assert (done.returncode, "SQLSTATE 42501" in done.stderr) == (3, True), (role, done.stderr)
        return done.stdout

    return run


def who_may(accounts, roles, statement):
    allowed = set()
    for role in roles:
        with suppress(psycopg.errors.InsufficientPrivilege):
            accounts[role].execute(statement)
            allowed.add(role)
    return allowed


def test_a_worker_loads_repeats_and_rejects(accounts, stack, tmp_path):
    with closing(Pipeline(stack.brokers, accounts["worker"].url, tmp_path)) as pipeline:
        worker = pipeline.worker()
        blobs = [(small_trace("a"), []), (small_trace("a"), ["--run", "1"]), (b"no trace", [])]
        statuses = [pipeline.upload(blob, "--wait", *flags)["status"] for blob, flags in blobs]
        assert statuses == ["loaded", "duplicate", "rejected"]
        assert "permission" not in worker.log
    assert accounts["reader"].value("SELECT count(*) FROM slice WHERE name = 'a'") == 1


def test_only_the_gate_judges(accounts, only, tmp_path):
    for serial in range(12):
        (tmp_path / f"{serial}").write_bytes(trace(serial, draw=1 + serial // 6))
        labels = ["--build", f"b{serial}", "--scenario", "s", "--device", "d", "--model", "m", "--branch", "main"]
        only(["worker", *ROLES] if serial else ["worker", "maintainer"], "ingest", tmp_path / f"{serial}", *labels)

    for role in ["gate", "maintainer", "reader"]:
        program = Program(TRACEDOCK_DATABASE_URL=accounts[role].url)
        result = program.json("gate", "--baseline", "b0", "--candidate", "b11", check=False)
        assert ("verdict_id" in result, "was not stored" in str(result)) == (role == "gate", role != "gate")
    only(["gate"], "detect")
    for command in ["pin add b0", "pin add b0", "pin remove b0"]:
        only(["gate"], *command.split())
    for action in ["add", "release", "remove"]:
        only(["gate"], "quarantine", action, "d")
    assert accounts["reader"].column("SELECT candidate FROM verdict") == ["b11"]
    assert accounts["reader"].column("SELECT DISTINCT build FROM change_point WHERE kind = 'step'") == ["b6"]
    assert "paint" in only(["reader", "gate", "maintainer"], "export", "--build", "b0", "--format", "folded")


def test_only_the_maintainer_adds_symbols(accounts, only, tmp_path):
    library = compile_c(LIBRARY, tmp_path / "libx.so", "-g", "-shared", "-fPIC")
    worker = Program(TRACEDOCK_DATABASE_URL=accounts["worker"].url)
    (tmp_path / "before").write_bytes(samples_in(library, ["near"]))
    (tmp_path / "after").write_bytes(samples_in(library, ["far"]))
    before = worker.json("ingest", tmp_path / "before")["trace_id"]
    only(["maintainer"], "symbols", "add", library)
    after = worker.json("ingest", tmp_path / "after")["trace_id"]
    assert [names(accounts["reader"], loaded) for loaded in (before, after)] == [["near"], ["far"]]


def test_only_the_maintainer_reloads_and_maintains(accounts, only, tmp_path):
    (tmp_path / "trace").write_bytes(small_trace("again"))
    only(["worker", "maintainer"], "ingest", tmp_path / "trace")
    accounts["owner"].execute("DELETE FROM store.slice WHERE trace_id = (SELECT max(trace_id) FROM trace)")
    only(["maintainer"], "reload", tmp_path / "trace")
    only(["maintainer"], "maintain")
    assert accounts["reader"].value("SELECT count(*) FROM slice WHERE name = 'again'") == 1


def test_the_reader_has_no_way_to_write_whatever_migrations_add(accounts):
    ours = "IN ('store'::regnamespace, 'tracedock'::regnamespace)"
    ways = f"""
        SELECT relname FROM pg_class WHERE relnamespace {ours} AND CASE
            WHEN relkind = 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE')
            ELSE has_table_privilege(oid, 'DELETE, TRUNCATE, TRIGGER')
                 OR has_any_column_privilege(oid, 'INSERT, UPDATE, REFERENCES') END
        UNION ALL
        SELECT proname FROM pg_proc WHERE pronamespace {ours}
           AND prosecdef AND provolatile = 'v' AND has_function_privilege(oid, 'EXECUTE')"""
    assert accounts["reader"].column(ways) == []
    assert {"slice", "attempt", "new_trace_id"} <= set(accounts["worker"].column(ways))


def test_a_worker_borrows_the_owners_rights_only_for_the_steps_of_a_load(accounts):
    sql = """SELECT proname FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE')
             AND has_schema_privilege(pronamespace, 'USAGE') ORDER BY 1"""
    assert accounts["worker"].column(sql) == [
        "begin_evaluation",
        "begin_load",
        "begin_loan",
        "begin_on_demand",
        "confirm_outcome",
        "end_loan",
        "end_stale_loads_as_owner",
        "evaluate",
        "file_runs",
        "misfit",
        "new_trace_id",
        "tables_due",
        "value_warnings",
    ]


@pytest.mark.parametrize(
    ("allowed", "statement"),
    [
        (["gate", "maintainer", "reader"], "SELECT FROM tracedock.profile_stack"),
        (["gate", "maintainer", "reader"], "SELECT FROM tracedock.run_metric"),
        (["gate", "maintainer", "reader"], "SELECT FROM store.slice"),
        (["gate", "maintainer", "reader"], "SELECT FROM store.verdict"),
        (["worker", "maintainer"], "SELECT store.new_trace_id()"),
        (["worker"], "DELETE FROM store.attempt WHERE false"),
        (["maintainer"], "UPDATE store.upload SET replayed_as = NULL WHERE false"),
        (["maintainer"], "INSERT INTO store.skip SELECT * FROM store.skip WHERE false"),
        (["maintainer"], "DELETE FROM store.slice WHERE false"),
        (["maintainer"], "UPDATE store.metric SET value = 0 WHERE false"),
        ([], "UPDATE store.verdict SET verdict = 'pass' WHERE false"),
        ([], "UPDATE store.upload SET labels = NULL WHERE false"),
        ([], "DELETE FROM store.migration WHERE false"),
        ([], "UPDATE store.schema_version SET oldest_program = 1 WHERE false"),
        ([], "DELETE FROM store.defined_object WHERE false"),
        ([], "TRUNCATE store.slice"),
        ([], "DROP VIEW tracedock.slice"),
        ([], "CREATE TABLE store.mine ()"),
        ([], "CREATE TABLE tracedock.mine ()"),
        ([], "CREATE SCHEMA mine"),
        ([], "CREATE TEMP TABLE mine ()"),
        ([], "CALL store.grant_roles()"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_who_may_run_a_statement(accounts, allowed, statement):
    assert who_may(accounts, ROLES, statement) == set(allowed)


@pytest.mark.parametrize(
    ("allowed", "statement"),
    [
        (["server"], "SELECT sha256 FROM store.token"),
        (["server", "maintainer"], "SELECT name FROM store.token"),
        (["maintainer"], "SELECT store.add_token('p', 'n', '{read}', 'hash')"),
        (["maintainer"], "UPDATE store.token SET removed_at = now() WHERE false"),
        (["maintainer"], "DELETE FROM store.slice WHERE false"),
        (["maintainer"], "DELETE FROM store.trace WHERE false"),
        ([], "UPDATE store.token SET scopes = '{write}' WHERE false"),
        ([], "UPDATE store.verdict SET verdict = 'pass' WHERE false"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_server_alone_reads_hashes_and_changes_no_token_or_record(accounts, allowed, statement):
    assert who_may(accounts, [*ROLES, "server"], statement) == set(allowed)


def test_granting_again_changes_nothing(accounts):
    sql = "SELECT relname, relacl::text FROM pg_class WHERE relnamespace = 'store'::regnamespace ORDER BY oid"
    before = accounts["owner"].rows(sql)
    accounts["owner"].execute("CALL store.grant_roles()")
    assert accounts["owner"].rows(sql) == before


def test_an_owner_who_may_not_create_roles_grants_those_that_exist(accounts, empty_db, tmp_path):
    owner = f"owner_{empty_db.name}"
    server = empty_db.superuser
    server.execute(f"CREATE ROLE {owner} LOGIN PASSWORD 'own'; ALTER DATABASE {empty_db.name} OWNER TO {owner}")
    try:
        (tmp_path / "trace").write_bytes(small_trace("a"))
        Program(TRACEDOCK_DATABASE_URL=f"{empty_db.url}?user={owner}&password=own")("migrate")
        url = urlsplit(accounts["worker"].url)._replace(path=f"/{empty_db.name}").geturl()
        Program(TRACEDOCK_DATABASE_URL=url)("ingest", tmp_path / "trace")
        with closing(Database(url)) as worker, pytest.raises(psycopg.errors.InsufficientPrivilege):
            worker.execute("CREATE TEMP TABLE mine ()")
    finally:
        server.execute(f"REASSIGN OWNED BY {owner} TO CURRENT_USER; DROP OWNED BY {owner}; DROP ROLE {owner}")
