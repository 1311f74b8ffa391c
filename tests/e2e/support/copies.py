"""Many traces from one, copied in SQL, and the queries that choose a few of them."""

from collections.abc import Sequence

from support.database import Database

# Copy n is of build n / per_build. Builds follow each other, from `days` - 1 days ago until today.
PLAN = """
CREATE TEMP TABLE plan AS
SELECT store.first_trace_id(store.today() - (%(count)s - 1 - n) * %(days)s::integer / %(count)s) + 5000000 + n AS id,
       (n / %(per_build)s)::text AS build
FROM generate_series(0, %(count)s::integer - 1) AS n"""

CATALOGUE = """
INSERT INTO store.trace (trace_id, sha256, size) SELECT id, md5(id::text), 1 FROM plan;
INSERT INTO store.upload (upload_id, status, trace_id, labels, uploaded_at)
SELECT md5(id::text), 'loaded', id, jsonb_build_object('build', build), now() FROM plan;
INSERT INTO store.run (run_id, build, uploaded_at) OVERRIDING SYSTEM VALUE SELECT id, build, now() FROM plan;
INSERT INTO store.run_trace SELECT id, md5(id::text), id FROM plan"""

# The ways to choose build 3, for a query whose FROM clause has come to its end.
CHOICES = {
    "upload": "JOIN upload USING (trace_id) WHERE build = '3'",
    "run": "JOIN run_trace USING (trace_id) JOIN run USING (run_id) WHERE build = '3'",
    "trace": "JOIN trace USING (trace_id) JOIN upload USING (trace_id) WHERE build = '3' AND NOT expired",
    "subquery": "WHERE trace_id IN (SELECT trace_id FROM upload WHERE build = '3')",
}


def copy_traces(db: Database, original: int, tables: Sequence[str], *, count: int, per_build: int, days: int) -> None:
    """Each copy has the rows of the original in `tables`, which alone get the earlier days' partitions.
    Nothing analyzes them until the caller does."""
    db.connection.execute(PLAN, {"count": count, "per_build": per_build, "days": days})
    for table in tables:
        storage = db.value("SELECT storage FROM store.relation WHERE name = %s", table)
        for age in range(1, days):
            db.execute("CALL store.create_partition(%s, %s, store.today() - %s::integer)", table, storage, age)
    filled = "SELECT name FROM store.partition WHERE parent = ANY (%s)"
    for table in [*db.column(filled, list(tables)), "trace", "upload", "run", "run_trace"]:
        db.execute(f"ALTER TABLE store.{table} SET (autovacuum_enabled = off)")
    db.execute(CATALOGUE)
    for table in tables:
        columns = [f'r."{column.name}"' for column in db.execute(f"TABLE store.{table} LIMIT 0").description or ()]
        db.execute(
            f"""INSERT INTO store.{table} SELECT plan.id, {", ".join(columns[1:])} FROM plan, store.{table} AS r
                WHERE r.trace_id = {original} ORDER BY plan.id"""
        )
    db.execute("DROP TABLE plan")


def written_out(db: Database) -> str:
    """The same choice as a list of ids."""
    return f"WHERE trace_id IN ({', '.join(db.column('SELECT trace_id::text FROM upload WHERE build = %s', '3'))})"
