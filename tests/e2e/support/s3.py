"""S3 servers on loopback: SeaweedFS, and a scripted one for replies that no real server gives on demand."""

import http.client
import json
import os
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from support.kafka import eventually
from support.tools import tool

ACCESS_KEY = "tester"
SECRET_KEY = "hunter2/with+odd:characters"


def free_ports(count: int) -> list[int]:
    """Below the ephemeral range, where no outgoing connection takes them, and the local stack's."""
    ports: list[int] = []
    with ExitStack() as held:
        while len(ports) < count:
            with suppress(OSError):
                port = 10000 + int.from_bytes(os.urandom(2), "big") % 10000
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
    return ports


class Seaweed:
    """Its S3 port needs a signature. The tests' own objects go through its filer, and so around our client."""

    def __init__(self, s3_port: int, filer_port: int) -> None:
        self.endpoint = f"http://127.0.0.1:{s3_port}"
        self._filer_port = filer_port

    def _ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self._filer_port, timeout=60)) as filer:
            filer.request(method, quote(f"/buckets/{path}"), body)
            reply = filer.getresponse()
            if reply.status >= 300:
                raise ConnectionError(f"{method} {path}: {reply.status} {reply.read()!r}")
            return reply.read()

    def put(self, path: str, content: bytes) -> None:
        """`path` is BUCKET/KEY; a new bucket comes into being."""
        self._ask("PUT", path, content)

    def get(self, path: str) -> bytes:
        return self._ask("GET", path)

    def delete(self, path: str) -> None:
        self._ask("DELETE", path)


@contextmanager
def seaweed(directory: Path) -> Iterator[Seaweed]:
    """With the bucket `traces`."""
    identity = {"name": "tester", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Read", "Write", "List"]}]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *[tool("weed"), "server", "-filer", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-dir=."],
        "-s3.domainName=localhost",
        *["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"],
        *["-master.volumeSizeLimitMB=16", "-volume.max=100", "-volume.minFreeSpace=0"],
        *["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"],
        *[f"-{name}={port}" for name, port in ports.items()],
    ]
    server = Seaweed(ports["s3.port"], ports["filer.port"])

    def is_ready() -> bool:
        assert process.poll() is None, (directory / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
            server.put("traces/ready", bytes(100_000))
            return True
        return False

    with (directory / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=directory, env={"HOME": str(directory)}, stdout=log, stderr=log)
    try:
        eventually(is_ready, "SeaweedFS")
        yield server
    finally:
        process.kill()
        process.wait()
        for socket_file in (file for port in ports.values() for file in Path("/tmp").glob(f"seaweedfs-*-{port}.sock")):
            socket_file.unlink()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "ScriptedS3"

    def do_GET(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        self.server.requests.append(self)
        script = self.server.script
        with suppress(OSError):  # the client may hang up on it
            (script.pop(0) if len(script) > 1 else script[0])(self)

    do_PUT = do_POST = do_DELETE = do_GET  # noqa: N815


Reply = Callable[[Request], None]


def reply(status: int, body: bytes = b"", **headers: str) -> Reply:
    def send(request: Request) -> None:
        request.send_response(status)
        for name, value in ({"Content_Length": str(len(body))} | headers).items():
            request.send_header(name.replace("_", "-"), value)
        request.end_headers()
        request.wfile.write(body)

    return send


class ScriptedS3(ThreadingHTTPServer):
    """Gives the replies of `script` in turn, and the last one for ever."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script = [reply(500)]
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
