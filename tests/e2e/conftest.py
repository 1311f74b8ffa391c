"""Fixtures for the end-to-end tests. docs/development.md describes them."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from support.calendar import Calendar
from support.database import (
    SUPERUSER,
    Database,
    create_database,
    drop_database,
    quick_secret,
    sibling,
    temporary_database,
)
from support.hosted import HostedStack
from support.kafka import Pipeline
from support.program import Ingest, Program, sanitizer_options
from support.roles import AS_MAINTAINER, allow_set_role
from support.samples import FOLDER as SAMPLES
from support.stack import Stack
from support.tools import POSTGRES_18


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--hosted", action="store_true", help="use PostgreSQL 18, as an administrator who is no superuser")


def roomy_tmpfs() -> Path | None:
    """Every test copies a database of 1,400 files, which is quicker in memory."""
    shared = Path("/dev/shm")
    return shared if shared.is_dir() and shutil.disk_usage(shared).free > 8 << 30 else None


def pytest_configure(config: pytest.Config) -> None:
    """Names the shared stack's directory before xdist starts its processes, which inherit it."""
    if config.getoption("hosted"):
        programs = os.environ.setdefault("TRACEDOCK_POSTGRES_BIN", str(POSTGRES_18))
        os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"  # an older pg_dump refuses the server
    if os.environ.get("TRACEDOCK_TEST_STACK"):
        return
    stack = Stack.disposable(Path(tempfile.mkdtemp(prefix="tracedock-test-", dir=roomy_tmpfs())))
    os.environ["TRACEDOCK_TEST_STACK"] = str(stack.directory)
    config.add_cleanup(lambda: shutil.rmtree(stack.directory, ignore_errors=True))
    config.add_cleanup(stack.delete)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """In CI a skip is a failure: nothing may go untested there unnoticed."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("sanitizer")
    os.environ.update(sanitizer_options(directory))
    return directory


@pytest.fixture(autouse=True)
def no_sanitizer_findings(sanitizer_reports: Path) -> Iterator[None]:
    """Fails the test during which any process wrote a sanitizer report."""
    yield
    findings = []
    for report in sanitizer_reports.iterdir():
        findings.append(report.read_text(errors="replace"))
        report.unlink()
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture(scope="session")
def samples() -> Path:
    """The folder of real traces and their expected values."""
    if not SAMPLES.is_dir():
        pytest.skip("the real sample traces are absent; set TRACEDOCK_SAMPLES to their folder")
    return SAMPLES


@pytest.fixture(scope="session")
def postgres(pytestconfig: pytest.Config) -> Stack:
    """The shared stack, without waiting for Kafka."""
    kind = HostedStack if pytestconfig.getoption("hosted") else Stack
    return kind(Path(os.environ["TRACEDOCK_TEST_STACK"])).up(kafka=False)


@pytest.fixture(scope="session")
def stack(postgres: Stack) -> Stack:
    """The shared stack with Kafka. Other tests use it at the same time, so never stop its services."""
    return postgres.up()


@pytest.fixture
def own_stack(tmp_path: Path) -> Iterator[Stack]:
    """A stack for one test that stops services. Call `up()`, or `up(kafka=False)`, which is much quicker."""
    stack = Stack.disposable(tmp_path / "stack")
    yield stack
    stack.delete()


@pytest.fixture
def own_stack_18(own_stack: Stack, monkeypatch: pytest.MonkeyPatch) -> Stack:
    """`own_stack` with PostgreSQL 18, for what the system's server is too old for."""
    if not POSTGRES_18.is_dir():
        pytest.skip("PostgreSQL 18 is absent; see tests/tools.sh")
    monkeypatch.setenv("TRACEDOCK_POSTGRES_BIN", str(POSTGRES_18))
    return own_stack


@pytest.fixture(scope="session")
def administration(postgres: Stack) -> Iterator[Database]:
    """The connection that makes and drops this process's databases."""
    with closing(Database(postgres.database_url)) as server:
        yield server


@pytest.fixture(scope="session")
def template(administration: Database, testrun_uid: str) -> Iterator[str]:
    """The name of a migrated database to copy. A run's first process makes it, and its last one drops it."""
    server, database = administration, sibling(administration.url, f"template_{testrun_uid}")
    server.execute("SELECT pg_advisory_lock_shared(hashtext(%s))", database.name)
    with closing(Database(server.url)) as turn:
        # Roles belong to the whole server, so runs on one stack also take turns to migrate.
        turn.execute("SELECT pg_advisory_lock(hashtext('test template'))")
        if not server.rows("SELECT FROM pg_database WHERE datname = %s", database.name):
            secret = quick_secret(server.connection.info.password)
            server.superuser.execute(f"ALTER ROLE {SUPERUSER} PASSWORD '{secret}'")
            create_database(server, database.name)
            Program(TRACEDOCK_DATABASE_URL=database.url)("migrate")
            allow_set_role(server)
    yield database.name
    server.execute("SELECT pg_advisory_unlock_shared(hashtext(%s))", database.name)
    if server.value("SELECT pg_try_advisory_lock(hashtext(%s))", database.name):
        drop_database(server, database)


@pytest.fixture
def db(administration: Database, template: str) -> Iterator[Database]:
    """A fresh, migrated database."""
    database = create_database(administration, f"test_{uuid.uuid4().hex}", template)
    administration.execute(f"ALTER DATABASE {database.name} SET jit = off")  # `migrate` did, but a copy loses it
    yield database
    drop_database(administration, database)


@pytest.fixture
def empty_db(postgres: Stack) -> Iterator[Database]:
    """A fresh database without the schema."""
    with temporary_database(postgres.database_url) as database:
        yield database


@pytest.fixture
def offline() -> Program:
    """Runs the program with no service configured."""
    return Program()


@pytest.fixture
def tracedock(db: Database) -> Program:
    """Runs the program against `db`."""
    return Program(TRACEDOCK_DATABASE_URL=db.url)


@pytest.fixture
def ingest(tracedock: Program, tmp_path: Path) -> Ingest:
    """`ingest(path_or_bytes, *flags)` loads a trace into `db` and returns its id."""
    return Ingest(tracedock, tmp_path)


@pytest.fixture
def pipeline(stack: Stack, db: Database, tmp_path: Path) -> Iterator[Pipeline]:
    """Topics and a consumer group for one test, whose workers load into `db`."""
    with closing(Pipeline(stack.brokers, db.url, tmp_path)) as own:
        yield own


@pytest.fixture
def calendar(db: Database) -> Calendar:
    return Calendar(db)


@pytest.fixture
def maintain(db: Database) -> Callable[..., Any]:
    """Runs with the maintainer's rights alone. It keeps one whole day of detail."""
    program = Program(TRACEDOCK_DATABASE_URL=db.url, **AS_MAINTAINER)
    return lambda *flags: program.json("maintain", "--detail-days", 1, *flags)
