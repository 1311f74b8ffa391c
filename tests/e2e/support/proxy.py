"""A TCP proxy on loopback that can stop a client at a chosen message, so that a fault lands at a known stage."""

import ctypes
import re
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from support.kafka import PATIENCE

# What a worker sends to PostgreSQL, in order.
RECALL = rb"store\.recall\("
NEW_TRACE_ID = rb"store\.new_trace_id\("
CLAIM = rb"store\.claim\("
COPY_DATA = rb"PGCOPY\n"
FINISH_LOAD = rb"store\.finish_load\("
COMMIT = rb"Q\0\0\0\x0bCOMMIT\0"

# A client gives its name as application_name or client.id, which its first messages carry.
CLIENT_NAME = re.compile(rb"client-\d+-")

SO_ATTACH_FILTER, BPF_RET = 26, 6


def deafen(end: socket.socket) -> None:
    """The kernel drops each packet for this socket, and acknowledges none."""
    keep_nothing = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RET, 0, 0, 0))
    end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(keep_nothing)))


class Link:
    """One client's connection."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client = client
        self.server = server
        self.port = server.getsockname()[1]  # as the server sees it
        self.server_port = server.getpeername()[1]
        self.name = ""
        self.swallowing = self.silent = False
        self.swallowed = b""

    def cut(self) -> None:
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def swallow_reply(self) -> None:
        """The server's next answer goes to `swallowed`, and then the connection is cut."""
        self.swallowing = True


class Trap:
    def __init__(self, pattern: bytes, named: bool) -> None:
        self.pattern = re.compile(pattern, re.DOTALL)
        self.named = named
        self.link: Link | None = None
        self.sprung = threading.Event()
        self.released = threading.Event()

    def wait(self) -> Link:
        """The connection whose message is being held."""
        assert self.sprung.wait(PATIENCE), f"no client sent {self.pattern.pattern!r}"
        assert self.link
        return self.link


class Proxy:
    """Forwards each of `addresses` to its place in `server_ports`, which may be set later. They share their traps."""

    def __init__(self, *server_ports: int) -> None:
        self.server_ports = list(server_ports)
        self._listeners = [socket.create_server(("127.0.0.1", 0)) for _ in server_ports]
        self.addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in self._listeners]
        self.address = ",".join(self.addresses)
        self._lock = threading.Lock()
        self._traps: list[Trap] = []
        self._links: list[Link] = []
        for route in range(len(server_ports)):
            threading.Thread(target=self._accept, args=(route,), daemon=True).start()

    def close(self) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        for link in self._links.copy():
            if link.silent:
                link.cut()

    def fall_silent(self) -> None:
        """As if the first address's host lost its power: no answer and no hang-up. Its sessions end."""
        deafen(self._listeners[0])
        for link in self._links.copy():
            link.silent = True
            with suppress(OSError):
                deafen(link.client)
                link.server.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def trap(self, pattern: bytes, *, named: bool = False) -> Iterator[Trap]:
        """Holds the next matching message, from a client with a name if `named`, until the block ends."""
        trap = Trap(pattern, named)
        with self._lock:
            self._traps.append(trap)
        try:
            yield trap
        finally:
            with self._lock:
                self._traps.remove(trap)
            trap.released.set()

    def _accept(self, route: int) -> None:
        with suppress(OSError):
            while True:
                client = self._listeners[route].accept()[0]
                threading.Thread(target=self._serve, args=(client, self.server_ports[route]), daemon=True).start()

    def _serve(self, client: socket.socket, server_port: int) -> None:
        with client, suppress(OSError), self._connect(client, server_port) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(client, server)
            self._links.append(link)
            replies = threading.Thread(target=self._pass_replies, args=(link,), daemon=True)
            replies.start()
            with suppress(OSError):
                self._pass_requests(link)
            with suppress(OSError):
                server.shutdown(socket.SHUT_WR)
            replies.join()
            self._links.remove(link)

    def _connect(self, client: socket.socket, server_port: int) -> socket.socket:
        try:
            return socket.create_connection(("127.0.0.1", server_port))
        except ConnectionRefusedError:
            self._turn_away(client)
            raise

    def _turn_away(self, client: socket.socket) -> None:
        """The server is down, but the client's connection has already been accepted."""

    def _pass_requests(self, link: Link) -> None:
        while data := link.client.recv(1 << 20):
            if not link.name and (name := CLIENT_NAME.search(data)):
                link.name = name.group().decode()
            if trap := self._spring(link, data):
                trap.released.wait()
            link.server.sendall(data)

    def _spring(self, link: Link, data: bytes) -> Trap | None:
        with self._lock:
            for trap in self._traps:
                if not trap.link and (link.name or not trap.named) and trap.pattern.search(data):
                    trap.link = link
                    trap.sprung.set()
                    return trap
        return None

    @staticmethod
    def _pass_replies(link: Link) -> None:
        with suppress(OSError):
            while data := link.server.recv(1 << 20):
                if link.swallowing:
                    link.swallowed = data
                    break
                if not link.silent:
                    link.client.sendall(data)
        if not link.silent:
            link.cut()


class DatabaseProxy(Proxy):
    """`url` leads through the proxy to the given database, on each of its hosts."""

    def __init__(self, database_url: str) -> None:
        parts = urlsplit(database_url)
        account, _, hosts = parts.netloc.rpartition("@")
        super().__init__(*(urlsplit(f"//{host}").port or 5432 for host in hosts.split(",")))
        self.url = parts._replace(netloc=f"{account}@{self.address}", query="sslmode=disable").geturl()

    def _turn_away(self, client: socket.socket) -> None:
        """libpq tries the next host after a refusal or after this error, but not after a mere hang-up."""
        client.recv(1 << 20)
        fields = b"SFATAL\0C57P03\0Mthe server behind the proxy is down\0\0"
        client.sendall(b"E" + (4 + len(fields)).to_bytes(4, "big") + fields)
