"""A small file system that a test can fill, and files that look old."""

import errno
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def small_disk(scratch: Path, megabytes: int) -> Iterator[Path]:
    """A tmpfs in a private mount namespace, which needs no privilege and goes with the process that holds it."""
    folder = scratch / "disk"
    folder.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            pytest.skip("this system allows no private mount namespace")
        yield Path(f"/proc/{holder.pid}/root{folder}")


@contextmanager
def filled(disk: Path, spare: int = 0) -> Iterator[None]:
    """Leaves only `spare` bytes free until the block ends."""
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as out:
        try:
            while True:
                out.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        out.truncate(out.tell() - spare)
    try:
        yield
    finally:
        ballast.unlink()


def backdate(path: Path, days: int) -> None:
    then = time.time() - days * 86400
    os.utime(path, (then, then))
