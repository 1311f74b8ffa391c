"""Processor time of services."""

import os
from collections.abc import Callable
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, living or ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]  # see proc_pid_stat(5)
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children)


def whole_reading(pid: int) -> float:
    """A child that ends during a reading would be missed, so that one is repeated."""
    while True:
        try:
            return cpu_seconds(pid)
        except (FileNotFoundError, ProcessLookupError):
            os.kill(pid, 0)  # raises if the service itself is gone


def cpu_meter(pid: int) -> Callable[[], float]:
    """Gives the seconds used since this call."""
    start = whole_reading(pid)
    return lambda: whole_reading(pid) - start
