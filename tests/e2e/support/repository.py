"""A git repository to make history in, and runs of a known length to measure it with."""

import os
from pathlib import Path

from support.history import git
from tracegen import container, ftrace

MS = 1_000_000
METRIC = "slice_sum/work"
ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, path: Path, branch: str = "main") -> None:
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch", branch)

    def git(self, *arguments: str | Path) -> str:
        return git(self.path, *map(str, arguments))

    def commit(self, subject: str) -> str:
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")


def trace_of(ms: float, serial: int) -> bytes:
    """A synthetic trace whose METRIC is `ms`. Traces with different serials differ."""
    task, start = ftrace.Task(tid=100, pid=100, name="app"), 5_000 * MS + serial
    slice_events = [ftrace.begin(start, task, "work"), ftrace.end(start + round(ms * MS), task)]
    return container.htrace(ftrace.record(slice_events))
