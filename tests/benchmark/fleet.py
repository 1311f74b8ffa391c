"""Dashboards and the gate on a long history: the roll-ups of a few synthetic runs, copied many times."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

from benchmark.harness import Bench, Store, timed
from support.database import Database
from support.grafana import DASHBOARDS, Page, as_reader
from tracegen import fleet as farm

BUILDS, DAYS = 1000, 90
SCENARIOS, RUNS = 5, 5  # and two models: 50 runs a build

# Build 0 is the newest. It copies the slower of the two loaded builds, as does a stretch for `detect` to find.
PLAN = """
CREATE TEMP TABLE plan AS
SELECT row_number() OVER (ORDER BY age DESC, scene, run_id) + %(first)s::bigint AS id, trace_id AS original,
       'b' || age AS build, 'scenario-' || scene AS scenario, device, model,
       now() - (age + 1) * %(gap)s::interval + run_id * interval '1 second' AS at
FROM generate_series(%(newest)s::integer, %(oldest)s) AS age, generate_series(1, %(scenarios)s::integer) AS scene,
     store.run JOIN store.run_trace USING (run_id)
WHERE build = CASE WHEN age = 0 OR age BETWEEN 20 AND 39 THEN '102' ELSE '101' END"""

COPIES = """
INSERT INTO store.trace (trace_id, sha256, size, loaded_at, expired, format, unfinished, events, quality)
SELECT id, md5(id::text), size, at, true, format, unfinished, events, quality
FROM plan JOIN store.trace ON trace_id = original ORDER BY id;
INSERT INTO store.run (run_id, build, scenario, device, model, branch, commit, uploaded_at) OVERRIDING SYSTEM VALUE
SELECT id, build, scenario, device, model, 'main', left(encode(sha256(build::bytea), 'hex'), 40), at FROM plan;
INSERT INTO store.run_trace SELECT id, md5(id::text), id FROM plan;
INSERT INTO store.upload (upload_id, status, trace_id, sha256, size, labels, uploaded_at, finished_at)
SELECT md5(id::text), 'loaded', id, md5(id::text), 1e6, to_jsonb(plan), at, at FROM plan;
INSERT INTO store.upload (upload_id, status, error_code, labels, uploaded_at, finished_at)
SELECT md5((-id)::text), 'rejected', 'truncated', to_jsonb(plan), at, at FROM plan WHERE id % 50 = 0"""


def add_builds(db: Database, newest: int, oldest: int, gap: timedelta) -> None:
    values = {"first": 10**6 * (newest + 1), "gap": gap, "newest": newest, "oldest": oldest, "scenarios": SCENARIOS}
    db.connection.execute(PLAN, values)
    db.execute(COPIES)
    for table in db.column("SELECT name FROM store.relation WHERE storage = 'rollup'"):
        columns = [f'r."{column.name}"' for column in db.execute(f"TABLE store.{table} LIMIT 0").description or ()]
        db.execute(f"CREATE TABLE IF NOT EXISTS public.original_{table} AS TABLE store.{table}")
        db.execute(
            f"""INSERT INTO store.{table} SELECT id, {", ".join(columns[1:])}
                FROM plan, LATERAL (SELECT * FROM original_{table} WHERE trace_id = original OFFSET 0) AS r"""
        )
    db.execute("DROP TABLE plan")
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")


def add_commits(store: Store, listing: Path, builds: int) -> None:
    hashes = [sha256(f"b{age}".encode()).hexdigest()[:40] for age in range(builds + 1)]
    listing.write_text("".join(f"{commit} {parent}\n" for commit, parent in pairwise(hashes)))
    store.program("commits", "add", listing, "--branch", "main")


@contextmanager
def questions(store: Store, days: float) -> Iterator[dict[str, Callable[[], object]]]:
    """The gate, and every panel and variable of the dashboards that span the fleet."""

    def gate() -> object:
        result = store.program("gate", "--baseline", "b1", "--candidate", "b0", check=False)
        assert result.returncode == 1
        return result.stdout

    now = datetime.now(timezone.utc)
    found: dict[str, Callable[[], object]] = {"gate": gate}
    with as_reader(store.db.url) as reader:
        reader.connection.prepare_threshold = None
        for name in DASHBOARDS.keys() - {"trace"}:
            page = Page(reader, name, [now - timedelta(days=days), now], baseline="b1", candidate="b0")
            for panel in page.dashboard["panels"]:
                found[f"{name}: {panel['title']}"] = partial(page.rows, panel["title"])
            for variable in page.dashboard["templating"]["list"]:
                found[f"{name}: variable {variable['name']}"] = partial(page.query, variable["query"])
        yield found


def rows_read(db: Database) -> int:
    """From tables and indexes, so far. Other connections report theirs when they end."""
    while db.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()") > 1:
        time.sleep(0.01)
    return int(
        db.value(
            """SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
                    + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"""
        )
    )


def work_for(store: Store, days: float) -> int:
    store.db.close()
    before = rows_read(store.db)
    with questions(store, days) as asked:
        for question in asked.values():
            question()
    return rows_read(store.db) - before


def fleet(bench: Bench) -> None:
    builds = max(bench.scaled(BUILDS), 100)
    gap, recent = timedelta(days=DAYS) / builds, builds // 10
    with bench.database() as store:
        for run in farm.write(bench.folder / "fleet", builds=2, runs=RUNS):
            run.labels["branch"] = "originals"
            store.program("ingest", run.path, *run.flags)
        add_commits(store, bench.folder / "commits", recent)
        add_builds(store.db, 0, recent - 1, gap)
        short = work_for(store, DAYS / 30)
        add_commits(store, bench.folder / "commits", builds)
        add_builds(store.db, recent, builds - 1, gap)
        long = work_for(store, DAYS / 30)
        store.program("detect")
        store.program("quarantine", "add", store.db.value("SELECT min(device) FROM run"), "--since", "1m")
        with questions(store, DAYS) as asked:
            assert not [name for name, question in asked.items() if not question()], "an empty answer is quick"
            took = bench.medians({name: partial(timed, question) for name, question in asked.items()})
        runs, metrics = store.db.one("SELECT (SELECT count(*) FROM run WHERE branch = 'main'), count(*) FROM metric")

    gate = took.pop("gate")
    slowest = max(took, key=took.__getitem__)
    bench.report(f"A gate, with {runs:,} runs stored", f"{metrics // runs} metrics a run", gate, "≤", 1, " s")
    bench.report(
        f"The slowest of {len(took)} panels and variables, over {DAYS} days", slowest, took[slowest], "≤", 1, " s"
    )
    bench.report(
        "Rows that these read for 3 days, with ten times the history", f"{long:,}; {short:,}", long / short, "≤", 1.2
    )
