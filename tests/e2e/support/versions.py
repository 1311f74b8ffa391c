"""Other versions of the program: released ones from git's history, and later ones that a test makes up."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.database import Database
from support.deployment import run
from support.program import BINARY, Program
from support.stack import ROOT

# Each release's schema version and commit. The upgrade tests start from every one of them.
RELEASES = {1: "e4f1a3d"}

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tracedock/releases"


def succeeds(*command: str | Path) -> bool:
    return (
        shutil.which(command[0]) is not None
        and not subprocess.run(command, capture_output=True, check=False).returncode
    )


def require_commit(commit: str) -> None:
    if not succeeds("git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"):
        pytest.skip(f"the released commit {commit} is not in this checkout; if it is shallow, git fetch --unshallow")


def build_release(commit: str) -> Path:
    """Builds it once for each user, without optimisation, and again if the system's libraries have left it behind."""
    require_commit(commit)
    binary = CACHE / commit / "tracedock"
    binary.parent.mkdir(parents=True, exist_ok=True)
    with (binary.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not succeeds(binary, "--version"):
            with tempfile.TemporaryDirectory() as source:
                run("git", "-C", ROOT, "archive", "--output", f"{source}/source.tar", commit)
                run("tar", "-xf", "source.tar", cwd=source)
                run(f"{source}/deploy/build.sh", "build", "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None")
                shutil.copy(f"{source}/build/tracedock", binary)
    return binary


def program(db: Database, binary: Path = BINARY) -> Program:
    made = Program(TRACEDOCK_DATABASE_URL=db.url)
    made.binary = binary
    return made


def schema_dump(db: Database) -> list[str]:
    """`pg_dump -s`, less the days' partitions."""
    lines = run("pg_dump", "--schema-only", "--exclude-table=store.*_" + "[0-9]" * 8, db.url).stdout.splitlines()
    return [line for line in lines if not re.match(r"\\(un)?restrict ", line)]  # a random key


class NextVersion:
    """A copy of schema/ to edit, which tests/migrate_from applies with the program's own code."""

    def __init__(self, folder: Path, current_version: int) -> None:
        self.folder = Path(shutil.copytree(ROOT / "schema", folder))
        self.version = current_version + 1
        self.oldest_program = current_version

    def define(self, sql: str) -> None:
        """Makes this the whole of one more file of definitions."""
        (self.folder / "definitions/089_next.sql").write_text(sql)

    def edit(self, pattern: str, replacement: str) -> None:
        """Replaces the one match of a regular expression in the definitions."""
        matches = 0
        for path in self.folder.glob("definitions/*.sql"):
            text, count = re.subn(pattern, replacement, path.read_text(), flags=re.DOTALL)
            path.write_text(text)
            matches += count
        assert matches == 1, pattern

    def add_column(self, table: str, column: str) -> None:
        """At the end of a store.declare_table."""
        self.edit(rf"(declare_table\('{table}',.*?\])\](?=\);|,\s*key)", rf"\1, {column}]")

    def add_migration(self, name: str, sql: str) -> None:
        (self.folder / f"migrations/{name}.sql").write_text(sql)

    def _command(self, db: Database) -> list[str]:
        tool = BINARY.parent / "tests/migrate_from/migrate_from"
        return [str(part) for part in (tool, db.url, self.folder, self.version, self.oldest_program)]

    def migrate(self, db: Database) -> None:
        run(*self._command(db), timeout=120)

    def refusal(self, db: Database) -> str:
        """The message of a `migrate` that must fail."""
        done = subprocess.run(self._command(db), capture_output=True, text=True, check=False, timeout=120)
        assert done.returncode == 3, done.stderr
        return done.stderr
