"""PostgreSQL as a hosted service gives it: with an administrator who is no superuser."""

from contextlib import closing

from support.database import Database, as_user, quick_secret
from support.stack import Stack

ADMINISTRATOR = "administrator"


def add_administrator(superuser_url: str) -> str:
    """Returns its URL. It has CREATEROLE and CREATEDB, and the superuser's password."""
    with closing(Database(superuser_url)) as server:
        server.execute("SELECT pg_advisory_lock(hashtext('test administrator'))")
        if not server.value("SELECT to_regrole(%s)", ADMINISTRATOR):
            secret = quick_secret(server.connection.info.password)
            server.execute(f"CREATE ROLE {ADMINISTRATOR} LOGIN CREATEROLE CREATEDB PASSWORD '{secret}'")
    return as_user(superuser_url, ADMINISTRATOR)


class HostedStack(Stack):
    """Its URL is the administrator's, who therefore owns and migrates the tests' databases."""

    def up(self, **options: bool) -> Stack:
        super().up(**options)
        self.env["TRACEDOCK_DATABASE_URL"] = add_administrator(self.database_url)
        return self
