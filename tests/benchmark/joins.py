"""Queries that choose ten of 1,000 traces by a join or a subquery, against those that name their ids."""

from benchmark.harness import Bench, Trial, timed
from support.copies import CHOICES, copy_traces, written_out
from support.database import Database
from tracegen import fleet

TRACES, PER_BUILD = 1000, 10
TABLES = ["slice", "thread", "perf_sample", "perf_chain", "perf_frame"]
QUERIES = {
    "Slices": "SELECT name, sum(dur) FROM slice {} GROUP BY 1 ORDER BY 1",
    "Slices with threads": """SELECT thread.name, sum(dur) FROM slice JOIN thread USING (trace_id, itid) {}
                              GROUP BY 1 ORDER BY 1""",
    "Stacks": "SELECT name, count(*) FROM perf_callchain {} GROUP BY 1 ORDER BY 1",
    "Samples with stacks": """SELECT name, count(*) FROM perf_sample JOIN perf_callchain
                              USING (trace_id, callchain_id) {} GROUP BY 1 ORDER BY 1""",
}


def trial(db: Database, sql: str) -> Trial:
    return lambda: timed(lambda: db.connection.execute(sql, prepare=False).fetchall())


def against_ids(bench: Bench, db: Database, query: str) -> tuple[float, float]:
    """The seconds of the slowest way to choose the traces, and those with their ids."""
    forms = {name: query.format(choice) for name, choice in {"ids": written_out(db), **CHOICES}.items()}
    assert all(db.rows(sql) == db.rows(forms["ids"]) != [] for sql in forms.values())
    took = bench.medians({name: trial(db, sql) for name, sql in forms.items()}, bench.short_rounds)
    return max(took[name] for name in CHOICES), took["ids"]


def joins(bench: Bench) -> None:
    original = next(iter(fleet.write(bench.folder / "joins", builds=2, runs=1))).path
    count = max(bench.scaled(TRACES), 4 * PER_BUILD)
    for days, what in (1, "one day"), (bench.scaled(365), "a year"):
        with bench.database() as store:
            store.ingest(original)
            db = store.db
            copy_traces(db, store.outcome["trace_id"], TABLES, count=count, per_build=PER_BUILD, days=days)
            fresh = {name: against_ids(bench, db, query) for name, query in QUERIES.items()}
            db.execute("ANALYZE")
            for name, query in QUERIES.items():
                ours, ids = max(fresh[name], against_ids(bench, db, query), key=lambda pair: pair[0] / pair[1])
                measured = f"{ours * 1000:.1f} ms; {ids * 1000:.1f} ms"
                bench.report(f"{name} of a build, among traces of {what}, against ids", measured, ours / ids, "≤", 1.5)
