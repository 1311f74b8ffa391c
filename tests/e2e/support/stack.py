"""Drives deploy/local/stack.sh."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SCRIPT = ROOT / "deploy/local/stack.sh"
BROKERS = ("kafka-1", "kafka-2", "kafka-3")


class Stack:
    """A PostgreSQL and a Kafka with their state in one directory. Tests make their own databases and topics."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.env: dict[str, str] = {}

    @classmethod
    def disposable(cls, directory: Path) -> "Stack":
        """A stack that skips disk flushes. It survives killed processes, though not a power cut."""
        directory.mkdir(exist_ok=True)
        (directory / "postgres.extra.conf").write_text("fsync = off\nfull_page_writes = off\n")
        return cls(directory)

    @property
    def database_url(self) -> str:
        return self.env["TRACEDOCK_DATABASE_URL"]

    @property
    def brokers(self) -> str:
        return self.env["TRACEDOCK_BROKERS"]

    def run(self, *args: str) -> str:
        env = {**os.environ, "TRACEDOCK_STACK_DIR": str(self.directory)}
        done = subprocess.run([SCRIPT, *args], env=env, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"stack.sh {' '.join(args)} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def up(self, *, kafka: bool = True, cluster: bool = False, synchronous: bool = True) -> "Stack":
        """A cluster has the brokers in BROKERS and a `standby`. Its URL names the primary first."""
        flags = {"--no-kafka": not kafka, "--cluster": cluster, "--async": not synchronous}
        self._read_exports(self.run("up", "--bare", *(flag for flag, given in flags.items() if given)))
        return self

    def _read_exports(self, printed: str) -> None:
        for line in printed.splitlines():
            name, _, value = shlex.split(line)[1].partition("=")
            self.env[name] = value

    def promote(self) -> None:
        """Crashes the primary, which `start("standby")` brings back. `database_url` then names the new one first."""
        self.run("promote")
        self._read_exports(self.run("env"))

    def port(self, service: str) -> int:
        return int((self.directory / f"{service}.port").read_text())

    def stop(self, service: str) -> None:
        self.run("stop", service)

    def pid(self, service: str) -> int:
        return int((self.directory / f"{service}.pid").read_text().split()[0])

    def start(self, service: str) -> None:
        self.run("start", service)

    def delete(self) -> None:
        self.run("down", "--delete")
