"""A real git repository whose commits get synthetic runs, for the tests of baselines and acceptances."""

import itertools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from support.program import Program
from tracegen import ftrace, text

APP = ftrace.Task(100, 100, "app")
JITTER = [1.0, 1.004, 0.996, 1.002, 0.998]
EXITS = {"pass": 0, "regression": 1, "inconclusive": 4, "missing": 5}


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", str(folder), *identity, *arguments]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


def trace(serial: int, slices: dict[str, float]) -> bytes:
    """One slice after the other, each of so many milliseconds."""
    now = (serial + 1) * 10**10
    events = [ftrace.switch(now, ftrace.IDLE, APP)]
    for name, milliseconds in slices.items():
        events.append(ftrace.begin(now, APP, name))
        now += round(milliseconds * JITTER[serial % len(JITTER)] * 1000) * 1000
        events.append(ftrace.end(now, APP))
    return text.encode([*events, ftrace.switch(now, APP, ftrace.IDLE)])


class History:
    """A commit and its first build share a name."""

    def __init__(self, program: Program, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.hashes: dict[str, str] = {}
        self.serials = itertools.count()
        folder.mkdir()
        git(folder, "init", "--quiet")
        self.tree = git(folder, "write-tree")

    def commit(self, name: str, *parents: str) -> None:
        flags = [flag for parent in parents for flag in ("-p", self.hashes[parent])]
        self.hashes[name] = git(self.folder, "commit-tree", self.tree, "-m", name, *flags)

    def send(self, name: str, *flags: str) -> None:
        lines = git(self.folder, "rev-list", "--parents", self.hashes[name])
        self.program("commits", "add", *flags, input=lines)

    def push(self, name: str, *parents: str) -> None:
        self.commit(name, *parents)
        self.send(name, "--branch", "main")

    def propose(self, name: str, *parents: str) -> None:
        self.commit(name, *parents)
        self.send(name)

    def measure(self, build: str, *flags: str, runs: int = 3, **slices: float) -> None:
        """Builds named m... are main's. `flags` beat the defaults."""
        paths = []
        for serial in itertools.islice(self.serials, runs):
            paths.append(self.folder / f"{serial}.txt")
            paths[-1].write_bytes(trace(serial, slices or {"draw": 100}))
        labels = {"--build": build, "--branch": "main" if build[0] == "m" else build, "--scenario": "scroll"}
        labels |= {"--commit": self.hashes[build]} if build in self.hashes else {}
        labels |= dict(zip(flags[::2], flags[1::2], strict=True))
        self.program("ingest", *paths, *itertools.chain(*labels.items()))

    def report(self, build: str, *flags: object) -> "subprocess.CompletedProcess[str]":
        side = () if "--baseline" in flags else ("--baseline-branch", "main")
        return self.program("gate", "--candidate", build, *side, *flags, check=False)

    def gate(self, build: str, *flags: object) -> Any:
        done = self.report(build, "--json", *flags)
        result = json.loads(done.stdout)
        assert done.returncode == EXITS[result["verdict"]]
        return result

    def outcome(self, build: str, *flags: object) -> tuple[str, list[str]]:
        result = self.gate(build, *flags)
        return result["verdict"], result["baseline"]["builds"]
