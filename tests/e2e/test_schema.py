"""Partitions, comments, window functions and query plans."""

import pytest

from support.recordings import perf_recording
from tracegen import bulk


def plan_nodes(db, query):
    def walk(node):
        yield node
        for child in node.get("Plans", []):
            yield from walk(child)

    return list(walk(db.value(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")[0]["Plan"]))


@pytest.fixture(scope="module")
def big_trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("bulk") / "big.htrace"
    bulk.write(path, events=60_000)
    return path


def test_users_see_only_views_and_functions_all_with_comments(db):
    in_schema = "relnamespace = 'tracedock'::regnamespace"
    assert db.column(f"SELECT DISTINCT relkind FROM pg_class WHERE {in_schema}") == ["v"]
    assert not db.rows(
        f"""SELECT relname, NULL FROM pg_class WHERE {in_schema} AND obj_description(oid, 'pg_class') IS NULL
        UNION SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = oid
              WHERE {in_schema} AND col_description(oid, attnum) IS NULL
        UNION SELECT proname, NULL FROM pg_proc
              WHERE pronamespace = 'tracedock'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL"""
    )


def test_a_trace_id_tells_the_day_and_tomorrow_is_ready(db, ingest):
    trace = ingest(perf_recording())
    day = db.value("SELECT (loaded_at AT TIME ZONE 'UTC')::date FROM trace")
    assert trace < 2**53
    assert str(trace)[:8] == f"{day:%Y%m%d}"
    assert db.value("SELECT to_regclass('store.perf_sample_' || to_char(%s + 1, 'YYYYMMDD'))", day)


def test_a_load_makes_missing_partitions_beside_an_open_reader(db, ingest):
    for partition in db.column("SELECT oid::regclass::text FROM pg_class WHERE relispartition AND relkind = 'r'"):
        db.execute(f"DROP TABLE {partition}")
    db.execute("DELETE FROM store.day")
    with db.connect() as reader, reader.transaction():
        reader.execute("SELECT count(*) FROM perf_sample")
        ingest(perf_recording())
    assert db.value("SELECT count(*) FROM perf_sample") == 3


def test_a_table_declared_later_gets_partitions(db, ingest):
    db.execute("CALL store.declare_table('late', 'blocks', 'Late.', ARRAY[['ts', 'bigint', 'When.']])")
    trace = ingest(perf_recording())
    db.execute("INSERT INTO store.late VALUES (%s, 0, 2, 5, 6, NULL, NULL, '{5,6}')", trace)
    assert db.column("SELECT ts FROM late") == [5, 6]
    assert db.rows(
        "SELECT DISTINCT attstattarget, attcompression FROM pg_attribute JOIN pg_inherits ON inhrelid = attrelid"
        " WHERE inhparent = 'store.late'::regclass AND attname = 'ts'"
    ) == [(0, "l")]


def test_window_functions_equal_the_filtered_views(db, ingest, big_trace):
    traces = [ingest(big_trace), ingest(perf_recording(5_000))]
    functions = db.column(r"SELECT proname FROM pg_proc WHERE proname LIKE '%\_window' AND pronargs = 3")
    with_rows = set()
    for trace in traces:
        start, end = db.one("SELECT start_ts, end_ts FROM trace WHERE trace_id = %s", trace)
        middle = (start + end) // 2
        for view in (function.removesuffix("_window") for function in functions):
            columns = [column.name for column in db.execute(f"SELECT * FROM {view} LIMIT 0").description]
            dur = "dur" if "dur" in columns else "0"
            for low, high in [(start, start + 1), (middle, middle + (end - start) // 50), (end, end + 1)]:
                expected = db.column(
                    f"SELECT v::text FROM {view} AS v WHERE trace_id = {trace} AND ts < {high}"
                    f" AND (ts >= {low} OR {dur} IS NULL OR ts + {dur} > {low})"
                )
                found = db.column(f"SELECT v::text FROM {view}_window({trace}, {low}, {high}) AS v")
                assert sorted(found) == sorted(expected), view
                with_rows |= {view} if found else set()
    assert with_rows >= {"slice", "sched_slice", "thread_state", "counter", "perf_sample"}


def test_a_window_reads_one_partition_and_few_blocks(db, ingest):
    trace = ingest(perf_recording(10_000, start=0))
    nodes = plan_nodes(db, f"SELECT * FROM perf_sample_window({trace}, 4500000, 4600000)")
    assert {node.get("Function Name") for node in nodes} == {None, "groups_of"}
    assert [node["Actual Rows"] for node in nodes if node.get("Relation Name", "").startswith("perf_sample")] == [1]
    assert nodes[0]["Actual Rows"] == 100


@pytest.mark.parametrize("view", ["slice", "sched_slice"])
@pytest.mark.plain_only
def test_a_fresh_trace_joins_to_threads_by_hash(db, ingest, big_trace, tmp_path, view):
    def check(trace):
        nodes = plan_nodes(
            db,
            f"SELECT thread.name, sum(dur) FROM {view} JOIN thread USING (trace_id, itid)"
            f" WHERE trace_id = {trace} GROUP BY 1",
        )
        assert "Hash Join" in [node["Node Type"] for node in nodes]
        assert {node["Actual Loops"] for node in nodes if node.get("Function Name") == view} == {1}

    check(ingest(big_trace))

    # Again, with statistics that have never seen the new trace.
    db.execute("ANALYZE")
    bulk.write(tmp_path / "next.htrace", events=1, seed=1)
    check(ingest(tmp_path / "next.htrace"))
