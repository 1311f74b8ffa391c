"""Bundles, and beside them the plain rows in which format 1 stored the same."""

import pytest

import test_arkts
from test_gate import trace
from test_stack_model import Library
from tracegen import container, fleet, hiperf

pytestmark = pytest.mark.plain_only

BUNDLED = "SELECT left(name, -length('_bundle')) FROM store.relation WHERE name LIKE '%\\_bundle'"
BUNDLE_ROWS = 2000


def unbundle(db, trace_ids):
    """Stores these traces as plain rows, without the help of the views under test."""
    for table in db.column(BUNDLED):
        columns = ", ".join(f'"{column.name}"' for column in db.execute(f"TABLE store.{table} LIMIT 0").description[1:])
        db.execute(
            f"""WITH gone AS (DELETE FROM store.{table}_bundle WHERE trace_id = ANY (%s) RETURNING *)
                INSERT INTO store.{table} SELECT trace_id, item.* FROM gone, unnest({columns}) AS item""",
            trace_ids,
        )
    db.execute("UPDATE store.profile_node SET event = NULL, process = NULL WHERE parent_id IS NOT NULL")


def view_rows(db):
    views = db.column("SELECT viewname FROM pg_views WHERE schemaname = 'tracedock'")
    return {
        view: db.column(f"SELECT v::text FROM {view} v ORDER BY 1")
        for view in {*db.column(BUNDLED), "profile_stack", "run_metric"}.intersection(views)
    }


def wide_profile():
    """Two processes, with more functions and call tree nodes than a bundle holds."""
    profile = hiperf.Recording()
    profile.comm(100, 100, "app")
    profile.comm(200, 200, "service")
    names = [f"function_{number}" for number in range(BUNDLE_ROWS + 100)]
    at = profile.library([100, 200], "/system/lib64/libwide.so", 0x10000, names)
    for number, name in enumerate(names):
        pid = 100 if number % 2 else 200
        profile.sample(number + 1, pid, pid, [at[name], at[names[number // 50]]], period=number + 1)
    return container.htrace() + container.hiperf_section(profile.encode())


def test_views_give_the_same_rows_from_either_storage(db, tracedock, ingest, tmp_path):
    db.execute("SET jit = off")
    library = Library(tmp_path)
    tracedock("symbols", "add", library.file)
    snapshot = test_arkts.chunks(test_arkts.snapshot(test_arkts.OBJECTS), 10_000)
    traces = [
        ingest(fleet.write(tmp_path, builds=1, runs=1)[0].path.read_bytes()),
        ingest(library.allocations("device") + container.hiperf_section(library.profile())),
        ingest(test_arkts.recording(*snapshot, test_arkts.message({"id": 1, "result": {}}))),
        ingest(wide_profile()),
    ]
    bundled = view_rows(db)
    assert [view for view, rows in bundled.items() if not rows] == []
    assert [table for table in db.column(BUNDLED) if db.rows(f"SELECT FROM store.{table}")] == []
    for trace_id in traces:
        unbundle(db, [trace_id])
        assert view_rows(db) == bundled


def test_a_table_goes_on_in_a_second_bundle(db, ingest):
    ingest(wide_profile())
    assert db.value("SELECT count(*) FROM store.profile_function_bundle") == 2
    periods = {f"function_{number}": number + 1 for number in range(BUNDLE_ROWS + 100)}
    assert dict(db.rows("SELECT function, self_period FROM profile_function WHERE self_period > 0")) == periods
    assert db.value("SELECT sum(period) FROM profile_stack") == sum(periods.values())


def test_a_gate_explains_a_change_from_either_storage(db, tracedock, ingest):
    def explained():
        result = tracedock.json("gate", "--baseline", "a", "--candidate", "b", check=False)
        return result["verdict"], result["metrics"], result["explanations"]

    baseline = [ingest(trace(serial), "--build", "a") for serial in range(3)]
    candidate = [ingest(trace(serial, draw=1.4), "--build", "b") for serial in range(3, 6)]
    db.execute("TRUNCATE store.perf_weight")  # so that only the roll-ups can explain it
    bundled = explained()
    assert (bundled[0], "paint" in str(bundled[-1])) == ("regression", True)
    for traces in baseline, candidate:
        unbundle(db, traces)
        assert explained() == bundled


def test_a_metric_is_found_by_name_as_the_view_has_it(db, ingest):
    db.execute("SET jit = off")
    ingest(trace(0), "--metric", "startup_ms=12")
    first, _ = (ingest(trace(serial), "--run", "split") for serial in (1, 2))
    unbundle(db, [first])
    expected = db.rows("SELECT run_id, name, value, unit FROM run_metric ORDER BY 1, 2")
    names = "(SELECT DISTINCT name FROM run_metric UNION SELECT 'absent') AS wanted"
    assert len({run_id for run_id, *_ in expected}) == 2
    for found in [
        f"run_id, name, value, unit FROM run, {names}, store.run_metric_named(run_id, true, name)",
        f"m.run_id, m.name, value, unit FROM run, {names}, store.metrics_of_runs(ARRAY[run_id], ARRAY[name], '{{}}') m",
        "run_id, name, value, unit FROM store.metrics_of_runs(ARRAY(SELECT run_id FROM run), NULL, '{}')",
    ]:
        assert db.rows(f"SELECT {found} ORDER BY 1, 2") == expected, found
