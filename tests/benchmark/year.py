"""What a large farm meets within a year: gates on thousands of runs, and cutting a long retention short."""

import os
import subprocess
from datetime import timedelta

from benchmark.fleet import RUNS, add_builds
from benchmark.harness import Bench, Store, timed
from support.verdicts import stored_bytes
from tracegen import fleet as farm

FLEET_METRICS, MOST_METRICS = 173, 500  # of a run: as in the part `fleet`, and as many as a trace keeps
HISTORY_BUILDS = 20
DAYS, KEPT_DAYS = 364, 14

# Fills each trace up with slices, which have seven metrics each, and gives all metrics 2% of noise.
MORE_METRICS = """
INSERT INTO store.metric
SELECT trace_id, 'slice_' || ('{{sum,count,max,mean,p50,p90,p99}}'::text[])[n % 7 + 1] || '/H:' || md5((n / 7)::text),
       1e6 * (n + 1), 'ns', 'lower', 'sum'
FROM (SELECT trace_id, count(*) FROM store.any_metric WHERE trace_id < 1e9 GROUP BY 1) AS trace,
     generate_series(1, {metrics} - count) AS n;
UPDATE store.metric SET value = value * (0.965 + 0.07 * random());
UPDATE store.metric_bundle SET value = ARRAY(SELECT unnest(value) * (0.965 + 0.07 * random()))"""

# Runs draw their traces from a pool, which saves storing 25 million metrics. Build 0 draws slower ones.
RUNS_OF_PROJECT = """
WITH pool AS (
    SELECT model, build >= 'b20' AS is_slow, array_agg(trace_id) AS traces
    FROM store.run JOIN store.run_trace USING (run_id) WHERE project = 'default' AND branch = 'main' GROUP BY 1, 2),
added AS (
    INSERT INTO store.run (project, build, scenario, model, device, branch, uploaded_at)
    SELECT %(project)s, age, 'scenario-' || scene, model, model || '-' || run, 'main', now() - age * interval '1 day'
    FROM generate_series(0, %(oldest)s::integer) AS age, generate_series(1, %(scenarios)s::integer) AS scene,
         generate_series(1, %(runs)s::integer) AS run, pool WHERE is_slow
    RETURNING *)
INSERT INTO store.run_trace
SELECT run_id, run_id, traces[1 + floor(random() * cardinality(traces))]
FROM added JOIN pool ON (pool.model, is_slow) = (added.model, build = '0')"""


def fill_pool(bench: Bench, store: Store) -> None:
    for run in farm.write(bench.folder / "pool", builds=2, runs=RUNS):
        run.labels["branch"] = "originals"
        store.program("ingest", run.path, *run.flags)
    add_builds(store.db, 10, 29, timedelta(hours=1))


def fill_traces(store: Store, metrics: int) -> None:
    store.db.execute(MORE_METRICS.format(metrics=metrics))
    store.db.execute("VACUUM ANALYZE store.metric, store.metric_bundle")


def add_project(store: Store, project: str, runs: int, history_builds: int) -> None:
    values = {"project": project, "scenarios": max(runs // (2 * RUNS), 1), "runs": RUNS, "oldest": history_builds + 1}
    store.db.connection.execute(RUNS_OF_PROJECT, values)
    store.db.execute("ANALYZE store.run, store.run_trace")


def gate_megabytes(bench: Bench, store: Store, project: str, form: str) -> float:
    """The peak resident memory of a red gate that also writes its page."""
    flags = ["--project", project, "--baseline", "1", "--candidate", "0", "--report", bench.folder / "report.html"]
    gate = store.program.start("gate", *flags, "--format", form, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(gate.pid, 0)
    gate.returncode = os.waitstatus_to_exitcode(status)
    assert gate.returncode == 1
    return usage.ru_maxrss * 1024 / 1e6


def verdicts(bench: Bench) -> None:
    with bench.database() as store:
        fill_pool(bench, store)
        add_project(store, "small", bench.scaled(500), 0)
        add_project(store, "large", bench.scaled(2500), HISTORY_BUILDS)
        for metrics, forms in (FLEET_METRICS, ("json", "junit", "markdown", "text")), (MOST_METRICS, ("json",)):
            fill_traces(store, metrics)
            memory = max(gate_megabytes(bench, store, "large", form) for form in forms)
            bench.report("The memory of a gate on 2,500 runs a build", f"{metrics} metrics", memory, "≤", 300, " MB")
        store.db.execute("TRUNCATE store.verdict")
        gate_megabytes(bench, store, "small", "text")
        size, rows = stored_bytes(store.db), store.db.value("SELECT count(*) FROM verdict_metric")
    bench.report("A stored verdict on 500 runs a build", f"{rows:,} metrics", size / 1e6, "≤", 1, " MB")


def expiry(bench: Bench) -> None:
    days = bench.scaled(DAYS - KEPT_DAYS)
    with bench.database() as store:
        for age in range(1, KEPT_DAYS + days + 1):
            store.db.execute("CALL store.create_day(store.today() - %s::integer)", age)
        old = "SELECT count(*) FROM store.partition WHERE day < store.today() - %s::integer"
        partitions = store.db.value(old, KEPT_DAYS)
        store.db.execute("CHECKPOINT")
        took = timed(lambda: store.program("maintain", "--detail-days", KEPT_DAYS, timeout=3600))
        assert store.db.value(old, KEPT_DAYS) == 0
    bench.report(f"Dropping {days} days", f"{partitions:,} partitions", took, "≤", 120, " s")
