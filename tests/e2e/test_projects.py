"""Projects keep teams apart, and a run is what one device recorded, whole."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.kafka import eventually, small_trace
from test_gate import APP, EXITS, trace
from tracegen import container, ftrace

RUNS = (
    "SELECT model, device, count(*) FROM run JOIN run_trace USING (run_id)"
    " GROUP BY run_id, model, device ORDER BY model, device"
)


class Farm:
    """Loads synthetic traces, each different, and gates build 42 against 41."""

    def __init__(self, program, scratch):
        self.program, self.scratch, self.serials = program, scratch, iter(range(1000))

    def file(self, name="{}.htrace", make=trace, **options):
        serial = next(self.serials)
        path = self.scratch / name.format(serial)
        path.write_bytes(make(serial, **options))
        return path

    def load(self, build, count, *flags, **options):
        paths = [self.file(**options) for _ in range(count)]
        self.program("ingest", *paths, "--build", build, "--scenario", "scroll", *flags)

    def runs(self, build, traces, *flags, **options):
        """A run for each of `traces`, of that many."""
        for run, count in enumerate(traces):
            self.load(build, count, "--run", run, *flags, **options)

    def gate(self, *flags):
        done = self.program("gate", "--baseline", "41", "--candidate", "42", "--json", *flags, check=False)
        result = json.loads(done.stdout)
        assert done.returncode == EXITS[result["verdict"]]
        return result | {"reasons": [run["reason"] for run in result["left_out"]]}


@pytest.fixture
def farm(tracedock, tmp_path):
    return Farm(tracedock, tmp_path)


def test_two_teams_builds_of_one_name_are_never_pooled(farm, tracedock, db):
    farm.load("41", 4, "--project", "camera")
    farm.load("42", 4, "--project", "camera", speed=1.3)
    farm.load("41", 4, "--label", "project=music", speed=1.3)
    farm.load("42", 4, "--label", "project=music")
    assert farm.gate("--project", "camera")["verdict"] == "regression"
    assert farm.gate("--project", "music")["verdict"] == "pass"
    assert farm.gate("--project", "music", "--runs", "5")["verdict"] == "missing"
    assert db.column("SELECT project FROM verdict ORDER BY verdict_id") == ["camera", "music", "music"]
    asked = tracedock("gate", "--baseline", "41", "--candidate", "42", check=False)
    assert (asked.returncode, "--project: camera, music" in asked.stderr) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        "export --build 42",
        "pin add 42",
        "status --build 42",
        "reload --outdated --build 42",
        "dlq list --build 42",
        "relabel --build 42 --set model=m",
        "delete --build 42 --yes",
    ],
)
def test_a_command_takes_its_builds_project_or_asks(farm, pipeline, command):
    farm.load("42", 1, "--project", "camera")
    pipeline.run(*command.replace("--yes", "--dry-run").split())
    farm.load("42", 1)
    asked = pipeline.run(*command.split(), check=False)
    assert (asked.returncode, "--project: camera, default" in asked.stderr) == (2, True)
    pipeline.run(*command.split(), "--project", "camera")


def test_export_and_status_read_one_project(farm, tracedock):
    farm.load("42", 1, "--project", "camera", draw=2)
    farm.load("42", 1, "--project", "music")
    farm.load("41", 1, "--project", "music")
    assert "main;paint 100000000\n" in tracedock("export", "--build", "42", "--project", "camera").stdout
    assert tracedock.json("status", "--build", "42", "--project", "music")["project"] == "music"
    compare = ["export", "--build", "42", "--baseline", "41", "--format", "html", "--project"]
    assert [tracedock(*compare, name, check=False).returncode for name in ["camera", "music"]] == [5, 0]


def test_one_file_may_be_in_two_projects_and_a_pin_spares_one(ingest, tracedock, db):
    assert len({ingest(small_trace("a"), "--build", "42", "--project", name) for name in ["camera", "music"]}) == 1
    tracedock("pin", "add", "42", "--project", "music")
    due = "SELECT project, store.run_is_due(run, 999999999999999) FROM store.run ORDER BY 1"
    assert db.rows(due) == [("camera", True), ("music", False)]
    assert tracedock("pin", "remove", "42", "--project", "camera", check=False).returncode == 5
    assert tracedock.json("pin", "list")["project"] == "music"


def test_kafka_carries_the_project(pipeline, db):
    pipeline.worker()
    pipeline.send("uploads", (small_trace("a"), [("project", "header"), ("run", "1"), ("parts", "2")]))
    pipeline.send("uploads", (small_trace("b"), [("label", "project=label"), ("label", "parts=spare")]))
    pipeline.send("uploads", (small_trace("c"), []))
    pipeline.upload(small_trace("d"), "--project", "flag")
    pipeline.outcomes(4)
    assert db.rows("SELECT project, parts FROM run ORDER BY 1") == [
        ("default", None),
        ("flag", None),
        ("header", 2),
        ("label", None),
    ]


@pytest.mark.parametrize(
    ("uploads", "runs"),
    [
        (["--model a", "--model b", "--model a"], [("a", None, 2), ("b", None, 1)]),
        (["--model a --device 1", "--model a --device 2", "--device 2"], [("a", "1", 1), ("a", "2", 2)]),
        (["", "--model a --device 1"], [("a", "1", 2)]),
        (["--model a --device 1", ""], [("a", "1", 2)]),
        (["--model a", "--device 1"], [("a", "1", 2)]),
    ],
)
def test_a_run_label_joins_the_traces_of_one_device(farm, db, uploads, runs):
    for flags in uploads:
        farm.load("42", 1, "--run", "1", *flags.split())
    assert db.rows(RUNS) == runs


def test_traces_that_load_at_once_make_one_run(farm, tracedock, db):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda path: tracedock("ingest", path, "--run", "1"), [farm.file() for _ in range(6)]))
    assert db.rows(RUNS) == [(None, None, 6)]


def test_two_models_times_are_not_added(farm):
    farm.runs("41", [1] * 3, "--model", "a")
    farm.load("41", 3, "--model", "b")
    for model in "ab":
        farm.runs("42", [1] * 3, "--model", model)
    result = farm.gate()
    assert (result["verdict"], result["reasons"]) == ("pass", [])


def test_a_trace_that_could_be_either_devices_is_not_judged(farm):
    for flags in ["--device 1", "--device 2", ""]:
        farm.load("42", 1, "--run", "1", *flags.split())
    [reason] = farm.gate()["reasons"]
    assert "could be from another device" in reason


@pytest.mark.parametrize("flags", [(), ("--parts", "2")])
def test_a_candidate_with_only_its_first_traces_does_not_pass(farm, flags):
    farm.runs("41", [2] * 3, *flags)
    farm.runs("42", [1] * 3, *flags)
    result = farm.gate()
    assert result["verdict"] == "missing"
    assert ["it is incomplete" in reason for reason in result["reasons"]] == [True] * 3
    farm.runs("42", [1] * 3, *flags, speed=1.5)
    assert farm.gate()["verdict"] == "regression"


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict", "left_out"),
    [
        ([2, 2, 2], [2, 2, 2, 1], "pass", 1),
        ([1, 1, 1], [2, 2, 2], "missing", 3),
        ([2, 1, 1, 1], [2, 1, 1, 1], "inconclusive", 6),
        ([1, 1, 1], [1, 1, 1, 2], "pass", 1),
    ],
)
def test_runs_are_measured_against_their_peers(farm, baseline, candidate, verdict, left_out):
    farm.runs("41", baseline)
    farm.runs("42", candidate)
    result = farm.gate()
    assert (result["verdict"], len(result["reasons"])) == (verdict, left_out)


def part(serial, *, seconds):
    start = (serial + 1) * 10 * 10**9
    return container.htrace(ftrace.record([ftrace.begin(start, APP, "Draw"), ftrace.end(start + seconds * 10**9, APP)]))


@pytest.mark.parametrize("declared", [False, True])
def test_a_split_recording_may_have_any_number_of_files(farm, declared):
    name = "{}.htrace" if declared else "scroll_20260301_120000_{}.htrace"
    for build in ["41", "42"]:
        for run, count in enumerate([2, 3, 3]):
            farm.load(
                build,
                count,
                "--run",
                run,
                "--parts",
                count if declared else "",
                name=name,
                make=part,
                seconds=6 // count,
            )
    assert farm.gate()["reasons"] == []
    farm.load("42", 2, "--run", "cut", "--parts", 3 if declared else "", name=name, make=part, seconds=2)
    [reason] = farm.gate()["reasons"]
    assert "incomplete" in reason


def test_the_gate_waits_for_the_project_and_for_all_parts(farm, tracedock, db):
    flags = ["--parts", "2", "--project", "camera"]
    farm.runs("41", [2] * 3, *flags)
    farm.load("41", 1, "--project", "music")
    command = "gate --baseline 41 --candidate 42 --wait --runs 3 --wait-timeout 60s"
    with tracedock.start(*command.split(), stdout=subprocess.DEVNULL) as gate:
        polls = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%%projects\\_of($%%'"
        eventually(lambda: db.rows(polls), "the gate to look for its candidate")
        farm.runs("42", [1] * 3, *flags)
        with pytest.raises(subprocess.TimeoutExpired):
            gate.wait(1.2)
        farm.runs("42", [1] * 3, *flags, speed=1.5)
        assert gate.wait(60) == EXITS["regression"]


@pytest.mark.parametrize("flags", ["--run 1 --parts 0", "--run 1 --parts two", "--parts 2"])
def test_parts_that_could_never_be_complete_are_refused(farm, tracedock, flags):
    assert tracedock("ingest", farm.file(), *flags.split(), check=False).returncode == 2
