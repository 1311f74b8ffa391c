"""Throw-away databases, and short ways to query them."""

import hashlib
import hmac
import uuid
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.rows import dict_row

Row = tuple[Any, ...]

SUPERUSER = "tracedock"  # of the local stack


def as_user(url: str, user: str) -> str:
    """With the same password."""
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{parts.netloc.partition(':')[2]}").geturl()


def quick_secret(password: str) -> str:
    """For PASSWORD in SQL: a SCRAM secret (RFC 5803) of one iteration, since each login repeats them all."""
    salt = b"tracedock's tests"
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in (salt, stored_key, server_key)))


class Database:
    """One database, in autocommit mode, with `tracedock` as its search path. Placeholders are `%s`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.name = urlsplit(url).path.lstrip("/")
        self._connection: psycopg.Connection[Row] | None = None
        self._superuser: Database | None = None

    def connect(self) -> psycopg.Connection[Row]:
        """A further connection, which the caller closes."""
        return psycopg.connect(self.url, autocommit=True, options="-c search_path=tracedock,public")

    @property
    def connection(self) -> psycopg.Connection[Row]:
        if self._connection is None or self._connection.closed:
            self._connection = self.connect()
        return self._connection

    @property
    def superuser(self) -> "Database":
        """For staging what the owner may not do under --hosted. Never give its URL to the program."""
        self._superuser = self._superuser or Database(as_user(self.url, SUPERUSER))
        return self._superuser

    def close(self) -> None:
        """The next query reconnects, so call this after restarting the server."""
        if self._superuser is not None:
            self._superuser.close()
        if self._connection is not None:
            self._connection.close()

    def execute(self, sql: str, *args: object) -> psycopg.Cursor[Row]:
        return self.connection.execute(sql, args or None)

    def rows(self, sql: str, *args: object) -> list[Row]:
        return self.execute(sql, *args).fetchall()

    def dicts(self, sql: str, *args: object) -> list[dict[str, Any]]:
        return self.connection.cursor(row_factory=dict_row).execute(sql, args or None).fetchall()

    def column(self, sql: str, *args: object) -> list[Any]:
        return [value for (value,) in self.rows(sql, *args)]

    def one(self, sql: str, *args: object) -> Row:
        rows = self.rows(sql, *args)
        assert len(rows) == 1, f"expected one row, got {len(rows)}: {sql}"
        return rows[0]

    def value(self, sql: str, *args: object) -> Any:
        (value,) = self.one(sql, *args)
        return value


def sibling(server_url: str, name: str) -> Database:
    """Another database of the same server."""
    return Database(urlsplit(server_url)._replace(path=f"/{name}").geturl())


def create_database(server: Database, name: str, template: str = "template0") -> Database:
    strategy = "STRATEGY file_copy" if server.connection.info.server_version >= 150000 else ""  # as 14 always does
    server.execute(f"CREATE DATABASE {name} TEMPLATE {template} {strategy}")
    return sibling(server.url, name)


def drop_database(server: Database, database: Database) -> None:
    database.close()
    # Only a superuser may end every session, such as autovacuum's.
    server.superuser.execute(f"DROP DATABASE IF EXISTS {database.name} WITH (FORCE)")


@contextmanager
def temporary_database(server_url: str, template: str = "template0") -> Iterator[Database]:
    """It holds no connection meanwhile, so the server may restart."""
    with closing(Database(server_url)) as server:
        database = create_database(server, f"test_{uuid.uuid4().hex}", template)
    try:
        yield database
    finally:
        with closing(server):
            drop_database(server, database)
