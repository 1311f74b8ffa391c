"""Values that a harness measured: whose they are, and what becomes of them. The traces are synthetic."""

import random

from support.roles import AS_MAINTAINER, login
from tracegen import container, ftrace

MAIN = ftrace.Task(tid=100, pid=100, name="main")
VALUES = "SELECT build, run, value FROM run JOIN run_metric USING (run_id) WHERE name = 'launch' ORDER BY 1, 2, 3"
TABLE = b"build,metric,value\n7,launch,1\n7,launch,2\n"


def trace(end=3_000):
    return container.htrace(ftrace.record([ftrace.begin(1_000, MAIN, "draw"), ftrace.end(end, MAIN)]))


def faults(db):
    return db.column("SELECT store.run_fault(run, 1) FROM store.run ORDER BY run_id")


def test_units_and_mistakes(tracedock, db):
    given = ["launch=412ms", "a = 1.1 ms", "b=1100us", "c=2MiB", "d=50%", "e=59.5fps", "f=-3e2", "n=1=2"]
    outcome = tracedock.json("ingest", *(f"--metric={pair}" for pair in given))
    assert (outcome["status"], outcome["runs"]) == ("loaded", 1)
    assert db.rows("SELECT name, value, unit, direction FROM run_metric ORDER BY name") == [
        ("a", 1_100_000, "ns", "lower"),
        ("b", 1_100_000, "ns", "lower"),
        ("c", 2_097_152, "bytes", "lower"),
        ("d", 0.5, "ratio", "lower"),
        ("e", 59.5, "/s", "higher"),
        ("f", -300, "", "lower"),
        ("launch", 412_000_000, "ns", "lower"),
        ("n=1", 2, "", "lower"),
    ]
    mistakes = {
        "NAME=VALUE": [[], ["launch"]],
        "no plain number": [["a="], ["a=nan"], ["a=1,5ms"], ["a=1.2.3"]],
        "no known unit": [["a=4parsec"], ["a=0x1B"]],
        "too large": [["a=1e999"]],
        "twice": [["a=1", "a=1"]],
        "traces give": [["cpu_time=1"], ["slice_sum/draw=1"]],
    }
    for words, cases in mistakes.items():
        for pairs in cases:
            done = tracedock("ingest", *(f"--metric={pair}" for pair in pairs), check=False)
            assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert "need --run" in tracedock("ingest", "a", "b", "--metric", "a=1", check=False).stderr
    assert db.value("SELECT count(*) FROM upload") == 1


def test_values_belong_to_the_upload(ingest, tracedock, db):
    for _ in range(2):
        tracedock("ingest", "--build", 1, "--metric", "launch=5")
        tracedock("ingest", "--build", 2, "--run", "r", "--metric", "launch=5")
        ingest(trace(), "--build", 3, "--metric", "launch=6")
    ingest(trace(), "--build", 3, "--run", "late")
    ingest(trace(), "--build", 3, "--run", "other", "--metric", "launch=7")
    ingest(trace(), "--build", 4, "--metric", "launch=8")
    ingest(trace(), "--build", 5)
    expected = [("1", None, 5), ("1", None, 5), ("2", "r", 5), ("3", "late", 6), ("3", "other", 7), ("4", None, 8)]
    assert db.rows(VALUES) == expected
    assert set(faults(db)) == {None}

    tracedock("relabel", "--build", 3, "--set", "branch=main")
    assert db.rows(VALUES) == expected


def test_a_contradiction_is_told_and_can_be_deleted(ingest, tracedock, db):
    ingest(trace(), "--build", 7, "--run", "r", "--metric", "launch=5")
    second = tracedock.json("ingest", "--build", 7, "--run", "r", "--metric", "launch=6ns")
    assert "disagree on launch (5, 6 ns)" in second["warnings"][0]
    assert "disagree on launch" in faults(db)[0]
    assert db.rows(VALUES) == [("7", "r", 5)]
    tracedock("delete", second["upload_id"], "--yes")
    assert (faults(db), db.rows(VALUES)) == ([None], [("7", "r", 5)])

    ingest(b"build,metric,value\n7,slice_sum/draw,1\n", "--run", "r")
    assert "its trace gives that metric too" in faults(db)[0]
    assert db.column("SELECT value FROM run_metric WHERE name = 'slice_sum/draw'") == [2_000]


def test_a_defined_metric_is_not_mixed_with_a_value_of_its_name(ingest, tracedock, db):
    tracedock("metrics", "add", "-", input='{"metrics": [{"name": "launch", "slice": "draw"}]}')
    outcome = ingest.result(trace(), "--build", "a", "--metric", "launch=5ns")
    assert "launch is also a defined metric" in outcome["warnings"][0]
    assert "its trace gives that metric too" in faults(db)[0]
    assert db.rows(VALUES) == [("a", None, 2_000)]

    for build in "bc":
        ingest(trace(), "--build", build)
    tracedock("ingest", "--build", "b", "--metric", "launch=5ns")
    tracedock("ingest", "--build", "c", "--metric", "other=1")
    verdict = tracedock.json("gate", "--baseline", "b", "--candidate", "c", check=False)
    [launch] = [metric for metric in verdict["metrics"] if metric["name"] == "launch"]
    assert "uploaded, and others come from traces" in launch["reason"]


def test_results_count_as_a_part_if_they_are_sent_as_one(ingest, tracedock, db):
    ingest(trace(), "--run", "r", "--parts", 2)
    tracedock("ingest", "--run", "r", "--metric", "size=1")
    assert "1 of its 2 parts" in faults(db)[0]
    for _ in range(2):
        tracedock("ingest", "--run", "r", "--parts", 2, "--metric", "launch=1")
        assert faults(db) == [None]


def test_corrections_reload_and_retention(ingest, tracedock, db, calendar, maintain, tmp_path):
    first, second = (ingest.result(TABLE, "--run", run) for run in "rs")
    tracedock("ingest", "--build", 8, "--metric", "launch=3")
    tracedock("relabel", "--build", 8, "--set", "build=9")
    tracedock("delete", first["upload_id"], "--yes")
    (tmp_path / "table").write_bytes(TABLE)
    tracedock("reload", tmp_path / "table")
    kept = [("7", "s#1", 1), ("7", "s#2", 2), ("9", None, 3)]
    assert db.rows(VALUES) == kept
    assert "2 values in 2 runs" in tracedock("status", second["upload_id"]).stdout

    tracedock("pin", "add", "9")
    calendar.turn_to(5)
    maintain()
    assert db.rows(VALUES) == kept
    maintain("--rollup-days", 2)
    assert db.rows(VALUES) == kept[2:]
    counts = "SELECT (SELECT count(*) FROM run), (SELECT count(*) FROM upload), (SELECT count(*) FROM result)"
    assert db.one(counts) == (1, 1, 1)


def test_a_table_is_chosen_by_its_rows_but_only_whole(ingest, tracedock, db):
    ingest(TABLE)
    wide = ingest.result(b"build,metric,value\n8,launch,3\n9,launch,4\n", "--build", 9)["upload_id"]
    assert wide in tracedock("status", "--build", 8).stdout
    for build in (8, 9):
        done = tracedock("delete", "--build", build, "--yes", check=False)
        assert (done.returncode, f"{wide} is a CSV file" in done.stderr) == (2, True)
    tracedock("delete", "--build", 7, "--yes", env=AS_MAINTAINER)
    assert db.rows(VALUES) == [("8", None, 3), ("9", None, 4)]


def test_reload_gives_values_to_what_was_loaded_as_a_trace(ingest, tracedock, db, tmp_path):
    """As an older release left a file of `perf stat record`."""
    (tmp_path / "table").write_bytes(TABLE)
    ingest(TABLE, "--build", 7)
    db.execute("""DELETE FROM store.run; UPDATE store.trace SET format = 'perf';
                  DO $$ DECLARE sent store.upload := (SELECT upload FROM store.upload);
                  BEGIN CALL store.join_run(sent); END $$""")
    assert db.value("SELECT count(*) FROM run_trace") == 1
    tracedock("reload", tmp_path / "table", env=AS_MAINTAINER)
    assert db.rows(VALUES) == [("7", None, 1), ("7", None, 2)]
    assert db.one("SELECT (SELECT count(*) FROM run), (SELECT count(*) FROM run_trace)") == (2, 0)


def test_equal_rejected_files_of_two_runs_are_not_waited_for(ingest, tracedock):
    ingest(TABLE + b"6,launch,1\n")
    for run in "rss":
        ingest.result(b"no counts", "--build", 7, "--run", run)
    verdict = tracedock.json("gate", "--baseline", 6, "--candidate", 7, "--wait", "--runs", 2, check=False)
    assert any("2 uploads of the candidate were rejected" in text for text in verdict["warnings"])


def test_the_gate_and_detect_judge_them(ingest, tracedock):
    noise = random.Random(1)
    rows = [f"{build},old,{(100 if build < 10 else 130) + noise.random()}" for build in range(20) for _ in range(3)]
    ingest("\n".join(["build,metric,value", *rows]).encode(), "--branch", "main", "--scenario", "history")
    [change] = tracedock.json("detect", "--branch", "main", check=False)["change_points"]
    assert (change["metric"], change["build"]) == ("old", "10")

    builds = {"a": (400, "60fps", "5ms"), "b": (500, "40fps", "5MB")}
    for build, (launch, rate, size) in builds.items():
        for run in range(4):
            ingest(trace(3_000 + run), "--build", build)
            values = [f"launch={launch + run}ns", f"rate={rate}", f"size={size}", *["lost=1"] * (build == "a")]
            tracedock("ingest", "--build", build, *(f"--metric={pair}" for pair in values))
    verdict = tracedock.json("gate", "--baseline", "a", "--candidate", "b", check=False)
    found = {metric["name"]: metric for metric in verdict["metrics"]}
    verdicts = [found[name]["verdict"] for name in ["launch", "rate", "size", "lost"]]
    assert verdicts == ["regression", "regression", "inconclusive", "missing"]
    assert "different units (ns and bytes)" in found["size"]["reason"]


def test_through_kafka(pipeline, db):
    record = (TABLE, [("submission", b"once")])
    pipeline.run("topics")
    pipeline.send("uploads", record, record, (trace(), [("metric", b"launch=fast")]))
    big = pipeline.file(container.htrace(container.record("future-plugin", random.Random(1).randbytes(900_000))))
    skipped = pipeline.upload(big, "--build", 3, "--metric", "launch=3")
    pipeline.run("skip", skipped["upload_id"])
    with login(db, "worker") as as_worker:
        worker = pipeline.worker("--database-url", as_worker.url)
        for _ in range(2):
            assert pipeline.run.json("upload", "--build", 1, "--metric", "launch=1", "--wait")["status"] == "loaded"
        assert pipeline.upload(trace(), "--build", 2, "--metric", "launch=0.1", "--wait")["runs"] == 1
        pipeline.events(6)
        assert db.column("SELECT error_code FROM upload WHERE status = 'rejected' ORDER BY 1") == [
            "bad_metric",
            "skipped",
        ]
        pipeline.run("dlq", "replay", skipped["upload_id"])
        pipeline.events(7)
        worker.stop()
    assert db.rows(VALUES) == [
        ("1", None, 1),
        ("1", None, 1),
        ("2", None, 0.1),
        ("3", None, 3),
        ("7", None, 1),
        ("7", None, 2),
    ]
