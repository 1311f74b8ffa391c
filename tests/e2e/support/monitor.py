"""Reads a worker's /healthz, /readyz and /metrics."""

import re
from contextlib import closing
from http.client import HTTPConnection

from support.kafka import PATIENCE, Worker, eventually
from support.server import Server

LISTEN = ("--listen", "127.0.0.1:0")


class Monitor:
    """The port of a worker that was started with LISTEN, or of a server with --monitor-listen."""

    def __init__(self, worker: Worker | Server) -> None:
        self.port = int(eventually(lambda: re.findall(r"/metrics on port (\d+)", worker.log), "a port")[0])

    def get(self, path: str, method: str = "GET") -> tuple[int, str]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metrics(self) -> dict[str, float]:
        """By series, as in `tracedock_lag_uploads{partition="0"}`."""
        lines = [line.rpartition(" ") for line in self.get("/metrics")[1].splitlines() if not line.startswith("#")]
        return {series: float(value) for series, _, value in lines}

    def await_metric(self, series: str, value: float) -> None:
        eventually(lambda: self.metrics().get(series) == value, f"{series} to be {value}")

    def await_ready(self) -> None:
        eventually(lambda: self.get("/readyz") == (200, "ok\n"), "readiness")

    def await_unready(self, reason: str) -> None:
        eventually(lambda: self.get("/readyz") == (503, f"{reason}\n"), f"/readyz to say {reason}")

    def assert_stays_healthy(self) -> None:
        """Health fails only after half a minute without a turn of the main loop, so this also sees that it turns."""
        turns = self.metrics()["tracedock_loop_turns_total"]
        eventually(lambda: self.metrics()["tracedock_loop_turns_total"] > turns + 1, "the main loop to turn")
        assert self.get("/healthz") == (200, "ok\n")
