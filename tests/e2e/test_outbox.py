"""Which verdicts and change points are queued as notifications, from synthetic measurements."""

import json

import pytest

from support.program import Program
from support.roles import login

pytestmark = pytest.mark.plain_only


def queued(db, columns="build"):
    return db.rows(f"SELECT {columns} FROM notification WHERE channel = 'kafka' ORDER BY created_at, build")


@pytest.fixture
def measure(tracedock):
    def build(name, milliseconds, *flags):
        for value in milliseconds:
            metrics = [f"--metric={metric}={value}ms" for metric in ("launch", "scroll")]
            tracedock("ingest", *metrics, "--build", name, "--branch", "main", *flags)

    return build


@pytest.fixture
def detect(db, measure):
    """Adds builds of one run each, runs detect with the gate's rights, and gives the builds of launch's steps."""
    with login(db, "gate") as account:
        program = Program(TRACEDOCK_DATABASE_URL=account.url)

        def run(milliseconds=(), *flags, labels=()):
            first = db.value("SELECT count(*) FROM run")
            for number, value in enumerate(milliseconds, first):
                measure(f"b{number}", [value], *labels)
            return [c["build"] for c in program.json("detect", *flags)["change_points"] if c["metric"] == "launch"]

        yield run


def test_a_red_verdict_is_queued_with_it_or_not_at_all(db, tracedock, measure):
    measure("old", [100, 101, 99])
    measure("new", [150, 151, 149])
    with login(db, "gate") as account:
        gate = Program(TRACEDOCK_DATABASE_URL=account.url)
        assert gate.json("gate", "--baseline", "new", "--candidate", "old")["verdict"] == "pass"
        red = gate.json("gate", "--baseline", "old", "--candidate", "new", check=False)
        gate("gate", "--baseline", "old", "--candidate", "absent", check=False)
    [(regression,), (missing,)] = queued(db, "data")
    assert (regression["verdict_id"], regression["baseline"]) == (red["verdict_id"], ["old"])
    assert regression["summary"].startswith("default: regression at build new: launch: +50.0%")
    assert regression["summary"].endswith("(and 1 other metric)")
    levels = [(m["name"], round(m["baseline"] / 1e6), round(m["candidate"] / 1e6)) for m in regression["metrics"]]
    assert levels == [("launch", 100, 150), ("scroll", 100, 150)]
    assert (missing["verdict"], missing["cause"]) == ("missing", None)

    db.execute("ALTER TABLE store.notification ADD CHECK (false) NOT VALID")
    unstored = tracedock.json("gate", "--baseline", "old", "--candidate", "new", check=False)
    assert (unstored["verdict"], unstored.get("verdict_id")) == ("regression", None)
    assert db.value("SELECT count(*) FROM verdict") == 3

    tracedock("delete", "--build", "new", "--yes")
    assert queued(db) == [("absent",)]


def test_a_step_is_told_once_though_it_moves_or_is_withdrawn(db, detect, tmp_path):
    assert detect([100, 101, 99, 100, 101, 120, 150, 151, 149]) == ["b6"]
    [(data,)] = queued(db, "data")
    assert data["summary"].startswith("default: regression: launch, branch main: step +")
    assert [(c["metric"], c["previous_build"]) for c in data["change_points"]] == [("launch", "b5"), ("scroll", "b5")]

    (tmp_path / "lax.json").write_text(json.dumps({"metrics": [{"name": "*", "floor_percent": 90}]}))
    assert detect([], "--policy", tmp_path / "lax.json") == []
    assert detect() == ["b6"]
    db.execute("UPDATE store.run SET build = CASE build WHEN 'b5' THEN 'b6' ELSE 'b5' END WHERE build IN ('b5', 'b6')")
    assert detect() == ["b5"]
    assert queued(db) == [("b6",)]

    assert detect([150, 151, 300, 301, 299, 300, 301]) == ["b5", "b11"]
    assert queued(db) == [("b6",), ("b11",)]


def test_old_history_is_no_news(db, detect):
    long_ago = ("--recorded-at", "2020-01-01T00:00:00Z")
    assert detect([100, 101, 99, 100, 150, 151, 149, 150, 151], labels=long_ago) == ["b4"]
    assert detect() == ["b4"]
    assert queued(db) == []
    assert detect([100, 101, 99]) == ["b4", "b9"]
    assert queued(db, "build, data ->> 'verdict'") == [("b9", "improvement")]


def test_how_far_back_a_search_tells_and_that_drift_is_told_once_a_pin(db):
    runs = db.column(
        "INSERT INTO store.run (build, uploaded_at) SELECT n, now() FROM generate_series(1, 100) AS n RETURNING run_id"
    )

    def news(*places):
        changes = [
            {
                "metric": metric,
                "kind": kind,
                "verdict": "regression",
                "build": str(build),
                "previous_build": str(earlier),
            }
            for metric, kind, build, earlier in places
        ]
        sql = "SELECT store.notice_changes('default', '', '', '', %s, %s) ORDER BY 1"
        return [places[position - 1] for position in db.column(sql, json.dumps({"runs": runs}), json.dumps(changes))]

    assert news(("a", "step", 80, 79), ("b", "step", 81, 80), ("a", "drift", 99, 1)) == [
        ("b", "step", 81, 80),
        ("a", "drift", 99, 1),
    ]
    assert news(("a", "step", 80, 79), ("c", "step", 50, 49), ("d", "step", 51, 50)) == [("d", "step", 51, 50)]
    assert news(("b", "step", 80, 79), ("b", "step", 85, 84)) == [("b", "step", 85, 84)], "one has moved, one is new"
    assert news(("a", "drift", 100, 1)) == []
    assert news(("a", "drift", 100, 2)) == [("a", "drift", 100, 2)]


def test_runs_that_have_not_arrived_are_the_summary_and_no_other_warning(db, tracedock, tmp_path):
    rows = [f"{build},{model},ms,{100 + n / 10}\n" for build, model in ("1a", "2a", "2b") for n in range(5)]
    (tmp_path / "runs.csv").write_text("build,model,metric,value\n" + "".join(rows))
    tracedock("ingest", tmp_path / "runs.csv")
    assert (
        "only the candidate ran"
        in tracedock("gate", "--baseline", 1, "--candidate", 2, "--runs", 12, check=False).stdout
    )
    assert db.value("SELECT DISTINCT data ->> 'summary' FROM notification") == (
        "default: missing at build 2: only 10 of the candidate's 12 runs have arrived"
    )
