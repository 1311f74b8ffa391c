"""What gates leave in the database."""

from support.database import Database


def stored_bytes(db: Database) -> int:
    """Of all verdicts, on disk: their rows and their TOAST, without the maps and indexes that they share."""
    sql = "SELECT pg_relation_size(oid) + pg_relation_size(reltoastrelid) FROM pg_class WHERE oid = %s::regclass"
    return int(db.value(sql, "store.verdict"))
