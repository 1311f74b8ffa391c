"""`tracedock export --view`, on synthetic traces."""

import csv
import io
import json
import os
import subprocess

import pytest

from support.kafka import small_trace
from support.recordings import perf_recording

ODD = ["a,b", 'say "hi"', "two\r\nlines", "\\.", "\\N", " x ", "=1+1", "图层😀", "NULL", "{a,b}", ""]


@pytest.fixture
def exported(tracedock, tmp_path):
    def run(*args):
        tracedock("export", *args, "--output", tmp_path / "out.csv")
        return list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_bytes().decode(), newline="")))

    return run


def test_text_arrays_and_null_arrive_intact_whatever_the_settings(db, ingest, tracedock, exported):
    trace = ingest(small_trace("a"))
    db.execute("CREATE TABLE public.odd AS SELECT %s::text[] AS texts", [*ODD, None])
    db.execute(
        """CREATE VIEW "odd ""view"" %s" AS SELECT trace_id, unnest(texts) AS "a, %I", texts FROM trace, odd;
           CREATE VIEW forms AS SELECT trace_id, NULL::text AS absent, '' AS empty, true AS flag,
               0.1::float8 + 0.2 AS sum, '2026-03-01 12:00Z'::timestamptz AS at FROM trace"""
    )
    for setting in "TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'", "extra_float_digits = -3":
        db.execute(f"ALTER DATABASE {db.name} SET {setting}")
    rows = exported(trace, "--view", 'odd "view" %s')
    assert [row["a, %I"] for row in rows] == [*ODD, ""]
    assert json.loads(rows[0]["texts"]) == [*ODD, None]
    assert tracedock("export", trace, "--view", "forms").stdout == (
        f'trace_id,absent,empty,flag,sum,at\n{trace},,"",true,0.30000000000000004,2026-03-01 12:00:00+00\n'
    )


@pytest.mark.plain_only
def test_every_view_of_traces_or_runs_has_its_rows(db, ingest, exported):
    ingest(perf_recording(), "--build", "1", "--metric", "launch=4ms")
    views = """SELECT DISTINCT table_name FROM information_schema.columns
               WHERE table_schema = 'tracedock' AND column_name IN ('trace_id', 'run_id')"""
    counts = {view: db.value(f'SELECT count(*) FROM "{view}"') for view in db.column(views)}
    assert counts["perf_sample"] == 3
    assert {view: len(exported("--build", "1", "--view", view)) for view in counts if counts[view]} == {
        view: count for view, count in counts.items() if count
    }


def test_a_build_has_each_trace_once_and_all_its_runs(ingest, tracedock, exported, tmp_path):
    first = ingest(small_trace("a"), "--build", "1", "--scenario", "s", "--metric", "launch=1ms")
    ingest(small_trace("a"), "--build", "1", "--scenario", "t", "--metric", "launch=2ms")
    ingest(small_trace("a"), "--build", "2", "--metric", "launch=3ms")
    ingest(small_trace("b"), "--build", "1", "--scenario", "t")
    ingest(small_trace("c"), "--build", "2")
    tracedock("ingest", "--metric", "launch=4ms", "--build", "1", "--scenario", "only results")

    def launches(*choice):
        rows = exported(*choice, "--view", "run_metric")
        return [(row["run_build"], float(row["value"]) / 1e6) for row in rows if row["name"] == "launch"]

    assert sorted(row["name"] for row in exported("--build", "1", "--view", "slice")) == ["a", "b"]
    assert [row["name"] for row in exported("--build", "1", "--scenario", "s", "--view", "slice")] == ["a"]
    assert launches("--build", "1") == [("1", 1), ("1", 2), ("1", 4)]
    assert launches(first) == [("1", 1), ("1", 2), ("2", 3)]
    assert len(exported("--build", "1", "--view", "run_trace")) == 3
    assert len(exported("--build", "1", "--view", "result")) == 1
    assert tracedock("export", first, "--view", "fps").stdout == "trace_id,ts,fps\n"


def test_absent_detail_is_refused_or_restored(ingest, tracedock, exported, tmp_path):
    archive = ["--archive", tmp_path / "archive"]
    ingest(small_trace("a"), "--build", "1")
    absent = ingest(small_trace("b"), "--build", "1", "--detail", "on-demand", *archive)
    for view in "slice", "thread":
        done = tracedock("export", "--build", "1", "--view", view, check=False)
        assert (done.returncode, done.stdout, str(absent) in done.stderr) == (5, "", True)
    assert len(exported("--build", "1", "--view", "trace")) == 2
    assert sorted(row["name"] for row in exported("--build", "1", "--view", "slice", *archive)) == ["a", "b"]


def test_rows_are_streamed_and_retention_waits_for_them(db, ingest, tracedock, calendar, maintain):
    trace = ingest(small_trace("a"))
    db.execute("CREATE VIEW wide AS SELECT trace_id, repeat(name, 1000) FROM slice, generate_series(1, 50000)")
    with tracedock.start("export", trace, "--view", "wide", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        assert os.read(export.stdout.fileno(), 8) == b"trace_id"
        copying = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%'"
        assert db.column(copying) == ["active"]
        calendar.turn_to(2)
        assert maintain("--lock-wait", 0)["partitions_dropped"] == 0
        rest, _ = export.communicate()
    assert (export.returncode, len(rest.splitlines())) == (0, 1 + 50000)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--view", "slice; DROP VIEW slice"], "has no view"),
        (["--view", "pg_class"], "has no view"),
        (["--view", "pin"], "no trace_id or run_id"),
        (["--format", "csv"], "needs --view"),
        (["--view", "slice", "--format", "html"], "goes with --format csv"),
        (["--view", "slice", "--process", "a"], "do not narrow"),
    ],
)
def test_wrong_requests(ingest, tracedock, flags, complaint):
    done = tracedock("export", ingest(small_trace("a")), *flags, check=False)
    assert (done.returncode, done.stdout, complaint in done.stderr) == (2, "", True)
