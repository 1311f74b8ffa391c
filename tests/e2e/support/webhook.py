"""A stand-in for an operator's webhook, on the loopback address."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.kafka import eventually

Answer = tuple[int, dict[str, str]] | None  # None keeps the sender waiting


@dataclass
class Delivery:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def event(self) -> Any:
        return json.loads(self.body)


class Webhook:
    """`answers` says how to answer the events of a build; the others get 200."""

    def __init__(self) -> None:
        self.deliveries: list[Delivery] = []
        self.answers: dict[str, Answer] = {}
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _handler(self) -> Callable[..., BaseHTTPRequestHandler]:
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                delivery = Delivery(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
                answer = webhook.answers.get(delivery.event["subject"], (200, {}))
                webhook.deliveries.append(delivery)
                if answer is None:
                    webhook._closed.wait()
                    return
                self.send_response(answer[0])
                for name, value in answer[1].items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(self.path.encode())  # as error pages do

            def log_message(self, *_: Any) -> None:
                pass

        return Handler

    def of(self, build: str, at_least: int = 0) -> list[Delivery]:
        def found() -> list[Delivery]:
            return [each for each in self.deliveries if each.event["subject"] == build]

        eventually(lambda: len(found()) >= at_least, f"{at_least} deliveries for {build}")
        return found()

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
