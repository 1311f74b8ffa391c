"""Runs `tracedock serve` with its own role's rights alone, makes tokens, and makes requests.

    @pytest.fixture(scope="module")
    def server(postgres, template):
        with serving_new_database(postgres, template) as server:
            yield server

    server.get("/traces/7", server.token("read")).text

Without `pipeline` a server has no brokers, which pages do not need.
"""

import http.client
import json
import re
import signal
import socket
import ssl
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from support.database import Database, temporary_database
from support.kafka import PATIENCE, Pipeline, eventually
from support.openapi import check_response
from support.program import Program
from support.stack import Stack

AS_SERVER = {"PGOPTIONS": "-c role=tracedock_server"}

Body = bytes | Iterable[bytes] | None  # an iterable goes in chunks, without a length
Parameters = Mapping[str, object] | None  # a list repeats its name


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json", self.text
        return json.loads(self.body)

    @property
    def refusal(self) -> tuple[int, str]:
        """The status and the error's code."""
        return self.status, self.json["error"]["code"]


class Server:
    """A running server. `run` is the program with the same settings and the owner's rights."""

    def __init__(
        self, db: Database, *flags: object, pipeline: Pipeline | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self.db = db
        self.run = pipeline.run if pipeline else Program(TRACEDOCK_DATABASE_URL=db.url)
        self._tokens: dict[tuple[str, str], str] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="tracedock-server-")
        self._log = Path(self._scratch.name) / "log"
        words = [str(flag) for flag in flags]
        self._certificate = words[words.index("--tls-cert-file") + 1] if "--tls-cert-file" in words else None
        with self._log.open("wb") as out:
            self.process = self.run.start(
                "serve", "--listen", "127.0.0.1:0", *flags, env={**AS_SERVER, **(env or {})}, stderr=out
            )
        scheme, port = self.await_log(r"serving (https?) on port (\d+)").groups()
        self.port = int(port)
        self.url = f"{scheme}://127.0.0.1:{port}"

    @property
    def log(self) -> str:
        return self._log.read_text()

    def await_log(self, pattern: str) -> re.Match[str]:
        def find() -> re.Match[str] | None:
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not has_ended, f"the server ended with {self.process.returncode}:\n{self.log}"
            return found

        found = eventually(find, f"{pattern!r} in the server's log")
        assert found
        return found

    def new_token(self, scope: str = "upload,read,write", project: str = "default", name: str | None = None) -> str:
        done = self.run("token", "add", name or uuid.uuid4().hex, "--scope", scope, "--project", project)
        return str(done.stdout.strip())

    def token(self, scope: str = "upload,read,write", project: str = "default") -> str:
        """The same one for the same arguments."""
        if (scope, project) not in self._tokens:
            self._tokens[scope, project] = self.new_token(scope, project)
        return self._tokens[scope, project]

    def revoked_token(self, project: str = "default") -> str:
        name = uuid.uuid4().hex
        token = self.new_token(project=project, name=name)
        self.run("token", "remove", name)
        return token

    def connect(self) -> http.client.HTTPConnection:
        if self._certificate:
            trust = ssl.create_default_context(cafile=self._certificate)
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=trust)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def socket(self) -> socket.socket:
        """For requests that no library would send."""
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def request(
        self,
        method: str,
        path: str,
        token: str | None = None,
        *,
        body: Body = None,
        params: Parameters = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Follows no redirect, and takes any answer that server/openapi.json describes."""
        target = f"{path}?{urlencode(params, doseq=True)}" if params else path
        login = {"Authorization": f"Bearer {token}"} if token else {}
        with closing(self.connect()) as connection:
            connection.request(method, target, body, {**login, **(headers or {})})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        check_response(method, path, reply.status, reply.headers, reply.body)
        return reply

    def get(self, path: str, token: str | None = None, **options: Any) -> Reply:
        return self.request("GET", path, token, **options)

    def post(self, path: str, token: str | None = None, body: Body = b"", **options: Any) -> Reply:
        return self.request("POST", path, token, body=body, **options)

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        """Fails if the server has crashed, or does not stop cleanly. The test may have killed it."""
        try:
            assert self.stop() in (0, -signal.SIGKILL), self.log
        finally:
            self.process.kill()
            self._scratch.cleanup()


@contextmanager
def serving(db: Database, *flags: object, **options: Any) -> Iterator[Server]:
    with closing(Server(db, *flags, **options)) as server:
        yield server


@contextmanager
def serving_new_database(postgres: Stack, template: str, *flags: object) -> Iterator[Server]:
    """For a fixture of a whole module. The database is `server.db`."""
    with temporary_database(postgres.database_url, template) as db:
        db.execute(f"ALTER DATABASE {db.name} SET jit = off")
        with serving(db, *flags) as server:
            yield server
