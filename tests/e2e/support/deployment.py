"""Runs the program as a package or a deployment file would."""

import json
import socket
import subprocess
import urllib.request
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from support.database import Database
from support.kafka import Pipeline, eventually, small_trace
from support.program import Program
from support.stack import ROOT, Stack
from tracegen import bulk

# Each login of deploy/logins.sql, with the variable that holds its password.
LOGINS = {
    "owner": "OWNER_PASSWORD",
    "worker": "WORKER_PASSWORD",
    "gate": "GATE_PASSWORD",
    "maintainer": "MAINTAINER_PASSWORD",
    "server": "SERVER_PASSWORD",
    "grafana": "READER_PASSWORD",
}
PASSWORDS = {variable: f"{login}-password" for login, variable in LOGINS.items()}
PUBLIC_URL = "https://farm.invalid/tracedock"


def run(*command: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def request(port: int, path: str, token: str = "", body: bytes | None = None) -> bytes:
    asked = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body)
    if token:
        asked.add_header("Authorization", f"Bearer {token}")
        asked.add_header("Content-Type", "application/octet-stream")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
        return bytes(answer.read())


def answers(port: int, path: str) -> bool:
    try:
        return bool(request(port, path))
    except OSError:
        return False


def await_probes(port: int) -> None:
    for path in ("/healthz", "/readyz", "/metrics"):
        eventually(partial(answers, port, path), path)


def check_load(pipeline: Pipeline, db: Database, scratch: Path) -> None:
    """Sends a synthetic trace, big enough for chunks, to the running worker."""
    written = bulk.write(scratch / "bulk.htrace", events=20_000)
    receipt = pipeline.upload(scratch / "bulk.htrace", "--build", "42", "--scenario", "bulk")
    events = [(event["id"], event["data"]["status"]) for event in pipeline.events(1)]
    assert events == [(receipt["upload_id"], "loaded")]
    # The generator makes 45% of its events switches.
    assert 0.43 < db.value("SELECT count(*) FROM sched_slice") / written.events < 0.47


def check_main_job(binary: Path, pipeline: Pipeline, empty_db: Database) -> None:
    """From the migration to the completion event, with no other program than `binary`."""
    pipeline.run.binary = binary
    pipeline.run.settings["TRACEDOCK_DATABASE_URL"] = empty_db.url
    pipeline.run("migrate")
    worker = pipeline.worker()
    assert Path(f"/proc/{worker.process.pid}/exe").resolve() == binary.resolve()
    check_load(pipeline, empty_db, Path.cwd())


class Launch(NamedTuple):
    """A command line, without the program, and all of its settings from the environment."""

    args: Sequence[str]
    env: Mapping[str, str]


class Ports(NamedTuple):
    worker: int
    server: int
    monitor: int  # the server's

    @classmethod
    def free(cls) -> "Ports":
        found: set[int] = set()
        while len(found) < len(cls._fields):
            found.add(free_port())
        return cls(*found)


class Site:
    """A PostgreSQL server of its own, set up by deploy/logins.sql."""

    def __init__(self, stack: Stack, passwords: Mapping[str, str] = PASSWORDS) -> None:
        superuser = urlsplit(stack.up(kafka=False).database_url)
        self.address = f"{superuser.hostname}:{superuser.port}"
        psql = ["psql", "-X", "--set=ON_ERROR_STOP=1", superuser._replace(path="/postgres").geturl()]
        script = ROOT / "deploy/logins.sql"
        run(*psql, "--command=DROP DATABASE tracedock", "--file", script, env=Program().environment(passwords))

    def url(self, login: str) -> str:
        return f"postgresql://{login}:{PASSWORDS[LOGINS[login]]}@{self.address}/tracedock"

    def check(self, launches: Mapping[str, Launch], ports: Ports, pipeline: Pipeline, scratch: Path) -> None:
        """Migrates, loads a trace through a worker, runs the periodic jobs, fetches, and uses the server."""

        def finish(command: str) -> None:
            assert launches[command].args[0] == command
            Program(**launches[command].env)(*launches[command].args)

        # A new site's periodic jobs run before its first trace, and must not fail on that.
        for command in ("migrate", "maintain", "detect"):
            finish(command)
        uploader, pipeline.run = pipeline.run, Program(**launches["worker"].env)
        command, *flags = launches["worker"].args
        assert command == "worker"
        worker = pipeline.worker(*flags)
        pipeline.run = uploader
        await_probes(ports.worker)

        reader = Database(self.url("grafana"))
        check_load(pipeline, reader, scratch)
        finish("maintain")
        finish("detect")
        assert reader.value("SELECT count(*) FROM slice") > 0
        # With what `maintain` has, of the database and of the archive.
        flags = [flag for flag in launches["maintain"].args[1:] if "-days=" not in flag]
        trace = reader.value("SELECT trace_id FROM trace")
        fetched = Program(**launches["maintain"].env)("fetch", trace, *flags, text=False)
        assert fetched.stdout == (scratch / "bulk.htrace").read_bytes()
        self._check_server(launches["serve"], ports, reader)
        reader.close()
        assert worker.stop() == 0

    def _check_server(self, launch: Launch, ports: Ports, reader: Database) -> None:
        """An upload reaches the worker and comes back from the archive, and all know the public URL."""
        maintainer = Program(TRACEDOCK_DATABASE_URL=self.url("maintainer"))
        token = maintainer("token", "add", "lab", "--scope", "upload,read").stdout.strip()
        with Program(**launch.env).start(*launch.args) as server:
            try:
                await_probes(ports.monitor)
                trace = small_trace("served")
                outcome = json.loads(request(ports.server, "/api/v1/uploads?build=43&wait=true", token, trace))
                trace_id = outcome["trace_id"]
                assert request(ports.server, f"/api/v1/traces/{trace_id}/file", token) == trace
                for_grafana = reader.value("SELECT trace_url(%s)", trace_id)
                assert outcome["url"] == for_grafana == f"{PUBLIC_URL}/traces/{trace_id}"
            finally:
                server.terminate()
        assert server.returncode == 0
