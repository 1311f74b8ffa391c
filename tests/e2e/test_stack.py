"""The local stack's script, as a user runs it."""

import os
import socket
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from support.database import Database
from support.deployment import request
from support.program import BINARY
from support.stack import SCRIPT, Stack

pytestmark = pytest.mark.plain_only


def query(stack, sql):
    with closing(Database(stack.database_url)) as db:
        return db.value(sql)


def script(directory, *args, **env):
    env = {**os.environ, "TRACEDOCK_STACK_DIR": str(directory), **env}
    return subprocess.run([SCRIPT, *args], env=env, capture_output=True, text=True, check=False)


def test_life_cycle_below_a_private_folder(tmp_path):
    private = tmp_path / "only mine"
    private.mkdir(mode=0o700)
    stack = Stack(private / "stack")
    try:
        first = script(stack.directory, "up", "--no-kafka", TRACEDOCK_BIN=str(BINARY))
        assert first.returncode == 0, first.stderr
        assert first.stdout.startswith(f"export TRACEDOCK_DATABASE_URL={stack.up(kafka=False).database_url}\n")
        names = [name.removeprefix("TRACEDOCK_") for name in stack.env]
        assert names == ["DATABASE_URL", "ARCHIVE", "PUBLIC_URL", "URL", "TOKEN"]
        assert stack.env["TRACEDOCK_URL"] == f"http://127.0.0.1:{stack.port('server')}"
        assert query(stack, "SELECT trace_url(7)") == f"{stack.env['TRACEDOCK_URL']}/traces/7"
        assert request(stack.port("server"), "/") and request(stack.port("server"), "/", stack.env["TRACEDOCK_TOKEN"])
        assert (stack.directory / "server.token").stat().st_mode & 0o077 == 0
        assert os.listdir(stack.env["TRACEDOCK_ARCHIVE"]) == []
        assert private.stat().st_mode & 0o777 == 0o700
        assert query(stack, "SELECT count(*) FROM trace") == 0
        assert query(stack, "SHOW fsync") == "on"
        address = urlsplit(stack.database_url)
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(host=address.hostname, port=address.port, user=address.username, password="wrong")

        query(stack, "SELECT lo_create(4242)")
        stack.stop("postgres")
        assert script(stack.directory, "status").returncode == 3
        stack.start("postgres")
        assert script(stack.directory, "status").returncode == 0
        assert query(stack, "SELECT oid FROM pg_largeobject_metadata") == 4242

        stack.run("down")
        with socket.create_server(("127.0.0.1", address.port)):  # something else took the port meanwhile
            stack.up(kafka=False)
        assert urlsplit(stack.database_url).port != address.port
        assert query(stack, "SELECT oid FROM pg_largeobject_metadata") == 4242
        (stack.directory / "notes.txt").write_text("mine")
    finally:
        stack.delete()
    assert [path.name for path in stack.directory.iterdir()] == ["notes.txt"]


@pytest.mark.long
def test_promotion_keeps_only_what_the_standby_has(own_stack):
    stack = own_stack.up(kafka=False, cluster=True)
    ports = [stack.port("postgres"), stack.port("standby")]
    assert stack.database_url.endswith("@127.0.0.1:{},127.0.0.1:{}/tracedock".format(*ports))
    assert query(stack, "SELECT sync_state FROM pg_stat_replication") == "sync"
    query(stack, "SELECT lo_create(1)")
    stack.promote()
    assert query(stack, "SELECT inet_server_port()") == ports[1]
    query(stack, "SELECT lo_create(2)")  # it waits for no standby
    assert script(stack.directory, "status").returncode == 3

    stack.up(kafka=False, cluster=True, synchronous=False)
    assert script(stack.directory, "status").returncode == 0
    stack.stop("standby")
    query(stack, "SELECT lo_create(3)")
    stack.promote()
    assert query(stack, "SELECT inet_server_port()") == ports[0]
    assert query(stack, "SELECT array_agg(oid ORDER BY oid) FROM pg_largeobject_metadata") == [1, 2]
    stack.delete()
    assert [path.name for path in stack.directory.iterdir()] == ["postgres.extra.conf"]


def test_down_spares_a_process_that_reuses_a_recorded_id(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as bystander:
        (tmp_path / "stack.lock").touch()
        (tmp_path / "kafka.pid").write_text(f"{bystander.pid} 1\n")
        Stack(tmp_path).run("down")
        survived = bystander.poll() is None
        bystander.kill()
    assert survived


def test_missing_program_is_named_before_anything_starts(tmp_path):
    done = script(tmp_path, "up", TRACEDOCK_BIN=str(tmp_path / "absent"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "absent is missing" in done.stderr
    assert not list(tmp_path.iterdir())


def test_broker_keeps_the_default_message_limit(stack):
    admin = AdminClient({"bootstrap.servers": stack.brokers})
    (settings,) = admin.describe_configs([ConfigResource(ConfigResource.Type.BROKER, "1")]).values()
    assert settings.result(30)["message.max.bytes"].value == "1048588"
