"""Setting up a server without a superuser: deploy/logins.sql, and what `migrate` says of roles."""

import subprocess
from contextlib import closing
from urllib.parse import quote, urlsplit

import psycopg
import pytest

from support.database import Database
from support.deployment import LOGINS, PASSWORDS
from support.hosted import add_administrator
from support.kafka import small_trace
from support.program import Program
from support.stack import ROOT

pytestmark = pytest.mark.plain_only


@pytest.fixture
def server(own_stack):
    """The administrator's connection to a server with no database or role of ours."""
    url = urlsplit(own_stack.up(kafka=False).database_url)._replace(path="/postgres").geturl()
    with closing(Database(add_administrator(url))) as administrator:
        administrator.superuser.execute("DROP DATABASE tracedock")
        yield administrator


def run_script(server, passwords):
    """Returns its complaint, or None."""
    command = ["psql", "-X", "--file", ROOT / "deploy/logins.sql", server.url]
    done = subprocess.run(command, env=Program().environment(passwords), capture_output=True, text=True, check=False)
    assert not any(password in done.stdout + done.stderr for password in passwords.values() if password)
    return done.stderr if done.returncode else None


def url_of(server, login, password=None):
    password = quote(password or PASSWORDS[LOGINS[login]], safe="")
    return f"postgresql://{login}:{password}@127.0.0.1:{urlsplit(server.url).port}/tracedock"


def test_an_administrator_sets_up_a_site_and_may_do_so_again(server, tmp_path):
    assert "set GATE_PASSWORD" in run_script(server, PASSWORDS | {"GATE_PASSWORD": ""})
    for name in ("grafana", "owner"):
        server.execute(f"CREATE ROLE {name} LOGIN")
        assert f"a role {name} exists that is not tracedock's" in run_script(server, PASSWORDS)
        server.execute(f"DROP ROLE {name}")
    server.execute("CREATE DATABASE tracedock")
    assert "belongs to administrator" in run_script(server, PASSWORDS)
    server.execute("DROP DATABASE tracedock")
    assert server.column("SELECT rolname FROM pg_roles WHERE rolname ~ '^tracedock_|worker$' AND oid > 16383") == []

    assert run_script(server, PASSWORDS | {"SERVER_PASSWORD": ""}) is None
    assert server.column("SELECT rolname FROM pg_roles WHERE rolname ~ 'server$' AND oid > 16383") == [
        "tracedock_server"
    ]
    assert run_script(server, PASSWORDS) is None
    assert Program(TRACEDOCK_DATABASE_URL=url_of(server, "owner"))("migrate").stderr == ""

    changed = "it's $$ `new` \\ :worker é"
    server.execute("DROP ROLE gate; ALTER ROLE grafana SET statement_timeout = '45s'")
    assert run_script(server, {"WORKER_PASSWORD": changed, "GATE_PASSWORD": PASSWORDS["GATE_PASSWORD"]}) is None
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(url_of(server, "worker"))
    (tmp_path / "trace").write_bytes(small_trace("a"))
    Program(TRACEDOCK_DATABASE_URL=url_of(server, "worker", changed))("ingest", tmp_path / "trace")
    Program(TRACEDOCK_DATABASE_URL=url_of(server, "maintainer"))("maintain")
    Program(TRACEDOCK_DATABASE_URL=url_of(server, "gate"))("detect")
    with closing(Database(url_of(server, "grafana"))) as grafana:
        sql = "SELECT name, current_setting('statement_timeout'), current_setting('jit') FROM slice"
        assert grafana.rows(sql) == [("a", "45s", "off")]
    with closing(Database(url_of(server, "server"))) as serving:
        assert serving.value("SHOW client_connection_check_interval") == "1s"


def test_migrate_warns_of_roles_until_they_have_their_rights(server):
    server.execute("CREATE DATABASE tracedock")
    server.superuser.execute("ALTER ROLE administrator NOCREATEROLE")
    server.superuser.execute("ALTER DATABASE tracedock SET client_min_messages = error")
    url = urlsplit(server.url)._replace(path="/tracedock").geturl()
    owner = Program(TRACEDOCK_DATABASE_URL=url)
    roles = [f"tracedock_{job}" for job in ("worker", "gate", "maintainer", "reader", "server")]

    def warnings():
        return [line.partition(" warning ")[2] for line in owner("migrate").stderr.splitlines()]

    missing = [f"PostgreSQL: role {role} is missing: create it, then CALL store.grant_roles()" for role in roles]
    assert warnings() == missing
    for role in roles:
        server.superuser.execute(f"CREATE ROLE {role}")
    assert warnings() == [f"PostgreSQL: role {role} has no rights here: CALL store.grant_roles()" for role in roles]
    with closing(Database(url)) as db:
        db.execute("CALL store.grant_roles()")
    assert warnings() == []


def test_hosted_tests_have_no_superuser_for_an_owner(db, pytestconfig):
    sql = """SELECT DISTINCT rolsuper FROM pg_roles JOIN pg_class ON relowner = pg_roles.oid
             WHERE relnamespace = 'store'::regnamespace"""
    assert db.column(sql) == [not pytestconfig.getoption("hosted")]


def test_any_command_shows_the_servers_warnings_and_not_its_notices(tracedock, db, tmp_path):
    db.execute("""
        CREATE FUNCTION public.remark() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE NOTICE 'chatter'; RAISE WARNING E'mind\\nthis'; RETURN NULL; END $$;
        CREATE TRIGGER remark AFTER INSERT ON store.upload EXECUTE FUNCTION public.remark()""")
    (tmp_path / "trace").write_bytes(small_trace("a"))
    [line] = tracedock("ingest", tmp_path / "trace").stderr.splitlines()
    assert "PostgreSQL: mind" in line and "this" in line
