"""Accounts that have one of the schema's roles and nothing else."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from support.database import Database, quick_secret

# An environment in which the owner's connection has that role's rights alone.
AS_MAINTAINER = {"PGOPTIONS": "-c role=tracedock_maintainer"}


def allow_set_role(server: Database) -> None:
    """An administrator who is no superuser must be a member of a role to act as it."""
    if server.value("SHOW is_superuser") == "off":
        for role in ["worker", "gate", "maintainer", "reader", "server"]:
            server.execute(f"GRANT tracedock_{role} TO CURRENT_USER")


@contextmanager
def login(db: Database, role: str | None = None) -> Iterator[Database]:
    """`db`, as a new member of tracedock_ROLE, or of no role."""
    name, password = f"{role or 'guest'}_{uuid.uuid4().hex}", uuid.uuid4().hex
    membership = f"IN ROLE tracedock_{role}" if role else ""
    db.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{quick_secret(password)}' {membership}")
    parts = urlsplit(db.url)
    member = Database(parts._replace(netloc=f"{name}:{password}@{parts.netloc.rpartition('@')[2]}").geturl())
    try:
        yield member
    finally:
        member.close()
        db.execute(f"DROP ROLE {name}")
