"""Chunks and manifests as docs/messages.md has them, and a view of what passes between a client and its broker."""

import hashlib
import itertools
import json
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import Message, Producer

from support.kafka import MANIFEST_HEADERS, PATIENCE, Pipeline, stored_frame
from support.proxy import Proxy

LARGEST_BLOCK = 128 * 1024  # of zstd


def frames(blob: bytes, size: int) -> list[bytes]:
    """The blob as uncompressed chunks of `size` bytes."""

    def frame(piece: bytes) -> bytes:
        blocks = [piece[at : at + LARGEST_BLOCK] for at in range(0, len(piece), LARGEST_BLOCK)]
        body = b"".join((len(block) << 3).to_bytes(3, "little") + block for block in blocks[:-1])
        last = stored_frame(blocks[-1])
        return last[:6] + body + last[6:]

    return [frame(blob[at : at + size]) for at in range(0, len(blob), size)]


def send_chunks(
    pipeline: Pipeline, blobs: Sequence[bytes], size: int, *, interleaved: bool, listed: bool = False
) -> list[dict[str, Any]]:
    """To partition 0, a chunk to a batch as from separate senders. Gives the manifests, which are not yet sent."""
    rows = [[(f"key-{number}", *chunk) for chunk in enumerate(frames(blob, size))] for number, blob in enumerate(blobs)]
    order = itertools.chain(*(itertools.zip_longest(*rows) if interleaved else rows))
    offsets: dict[bytes, list[int]] = {}

    def note(error: object, report: Message) -> None:
        assert not error
        offsets.setdefault(report.key() or b"", []).append(report.offset() or 0)

    producer = Producer({"bootstrap.servers": pipeline.brokers, "linger.ms": 0, "log_level": 0})
    for key, index, value in filter(None, order):
        producer.produce(pipeline.topic("chunks"), value, key, 0, on_delivery=note, headers={"index": str(index)})
        assert producer.flush(PATIENCE) == 0

    manifests = []
    for blob, (name, own) in zip(blobs, offsets.items(), strict=True):
        chunks = {"key": name.decode(), "partition": 0, "first_offset": own[0], "last_offset": own[-1]}
        chunks |= {"count": len(own)} | ({"relative_offsets": [offset - own[0] for offset in own]} if listed else {})
        digest = hashlib.sha256(blob).hexdigest()
        manifests.append({"version": 1, "sha256": digest, "size": len(blob), "chunks": chunks})
    return manifests


def send_manifests(pipeline: Pipeline, manifests: Sequence[dict[str, Any]], partition: int = 0) -> None:
    records = [(json.dumps(manifest).encode(), MANIFEST_HEADERS) for manifest in manifests]
    pipeline.send("uploads", *records, partition=partition)


class BrokerProxy(Proxy):
    """Stands in for a single broker, also in the answers that name it, and counts the bytes that the broker sends."""

    def __init__(self, broker: str, edit_request: Callable[[bytes], bytes] = bytes) -> None:
        self.received = 0
        self._edit_request = edit_request
        self._counting = threading.Lock()
        super().__init__(int(broker.rpartition(":")[2]))

    def _edit_reply(self, reply: bytes) -> bytes:
        with self._counting:
            self.received += 4 + len(reply)
        theirs, ours = (struct.pack(">i", port) for port in (*self.server_ports, int(self.address.rpartition(":")[2])))
        return reply.replace(b"127.0.0.1" + theirs, b"127.0.0.1" + ours)

    def _serve(self, client: socket.socket, server_port: int) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", server_port)) as server:
            replies = threading.Thread(target=self._pass, args=(server, client, self._edit_reply), daemon=True)
            replies.start()
            self._pass(client, server, self._edit_request)
            replies.join()

    @staticmethod
    def _pass(source: socket.socket, sink: socket.socket, edit: Callable[[bytes], bytes]) -> None:
        with suppress(OSError), source.makefile("rb") as messages:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while length := messages.read(4):
                sink.sendall(length + edit(messages.read(int.from_bytes(length, "big"))))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
