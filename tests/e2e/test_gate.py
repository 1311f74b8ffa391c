"""The gate on loaded traces: synthetic ones, and a real program recorded with perf."""

import json
import subprocess

import pytest

from support.gate_warnings import other_warnings
from support.kafka import eventually
from tracegen import container, ftrace, hiperf, proto
from tracegen.ftrace import IDLE, Task, begin, end, switch

MS = 1_000_000
APP = Task(100, 100, "app")
JITTER = [1.0, 1.004, 0.996, 1.002, 0.998, 1.001]
EXITS = {"pass": 0, "regression": 1, "inconclusive": 4, "missing": 5}


def trace(serial, *, speed=1.0, draw=1.0, slice_name="Draw", leak=0, frequency=4000, lost=0, **header):
    """100 ms in `layout` and 50 ms times `draw` in `paint`, as slices, samples and scheduling."""
    scale = speed * JITTER[serial % len(JITTER)] * MS
    start, layout, paint = (serial + 1) * 10**9, round(100 * scale), round(50 * draw * scale)
    events = [
        switch(start, IDLE, APP),
        begin(start, APP, "Frame"),
        begin(start + layout, APP, slice_name),
        end(start + layout + paint, APP),
        end(start + layout + paint, APP),
        switch(start + layout + paint, APP, IDLE),
    ]
    frames = [{"symbol_name": "keep", "file_path": "libapp.so"}]
    allocation = {"tv_nsec": 1, "alloc_event": {"pid": 100, "tid": 100, "size": 2**20 + leak, "frame_info": frames}}
    hook = container.record("nativehook", proto.encode("BatchNativeHookData", events=[allocation]))

    profile = hiperf.Recording(frequency=frequency, command=f"hiperf record -a -f {frequency} --call-stack fp")
    profile.comm(100, 100, "app")
    at = profile.library([100], "/system/lib64/libapp.so", 0x10000, ["main", "layout", "paint"])
    profile.sample(start, 100, 100, [at["layout"], at["main"]], period=layout)
    profile.sample(start + 1, 100, 100, [at["paint"], at["main"]], period=paint)
    if lost:
        profile.lost(lost)
    return container.htrace(ftrace.record(events), hook, **header) + container.hiperf_section(profile.encode())


@pytest.fixture
def load(tracedock, tmp_path):
    serials = iter(range(1000))

    def runs(build, count=3, *flags, model="phone", **options):
        paths = []
        for serial in (next(serials) for _ in range(count)):
            paths.append(tmp_path / f"{serial}.htrace")
            paths[-1].write_bytes(trace(serial, **options))
        tracedock("ingest", *paths, "--build", build, "--scenario", "scroll", "--model", model, *flags)

    return runs


@pytest.fixture
def gate(tracedock, tmp_path):
    def call(*flags, policy=None):
        if policy:
            (tmp_path / "policy.json").write_text(json.dumps(policy))
            flags += ("--policy", tmp_path / "policy.json")
        sides = () if "--baseline-branch" in flags else ("--baseline", "a")
        done = tracedock("gate", *sides, "--candidate", "b", "--format", "json", *flags, check=False)
        result = json.loads(done.stdout)
        assert done.returncode == EXITS[result["verdict"]]
        return result | {metric["name"]: metric for metric in result["metrics"]}

    return call


def causes(result):
    [explanation] = result["explanations"]
    return {(cause["kind"], cause["measure"]): cause["parts"] for cause in explanation["causes"]}


def test_a_red_gate_says_where_the_cost_went(load, gate, db):
    load("a", 6, "--branch", "main")
    load("b", 6, "--branch", "topic", draw=1.4, leak=2**20)
    result = gate()
    assert result["verdict"] == "regression"
    assert result["cpu_time/app"]["change_percent"] == pytest.approx(100 * 20 / 150)
    assert result["slice_sum/Draw"]["change_percent"] == pytest.approx(40)

    first = {key: (parts[0]["name"], parts[0]["change"]) for key, parts in causes(result).items()}
    more = pytest.approx(20 * MS, rel=1e-3)
    assert first == {
        ("function", "hw-cpu-cycles"): ("paint", more),
        ("library", "hw-cpu-cycles"): ("libapp.so", more),
        ("thread", "hw-cpu-cycles"): ("app", more),
        ("thread", "cpu_time"): ("app/app", more),
        ("slice", "slice_self"): ("Draw", more),
        ("allocation_site", "allocated_bytes"): ("keep", pytest.approx(2**20)),
        ("allocation_site", "live_bytes"): ("keep", pytest.approx(2**20)),
    }
    assert next(iter(first))[0] == "function"
    for side, build in [("baseline", "a"), ("candidate", "b")]:
        [typical] = result["explanations"][0][side]["trace_ids"]
        assert db.value("SELECT build FROM upload WHERE trace_id = %s", typical) == build

    assert db.rows("SELECT verdict_id, baseline, candidate, branch, verdict FROM verdict") == [
        (result["verdict_id"], ["a"], "b", "topic", "regression")
    ]
    assert db.value("SELECT change_percent FROM verdict_metric WHERE name = 'slice_sum/Draw'") == pytest.approx(40)


def test_an_uneven_mix_of_models_changes_neither_verdict_nor_cause(load, gate):
    load("a", 6, model="fast")
    load("a", 2, model="slow", speed=3)
    load("b", 2, model="fast")
    load("b", 6, model="slow", speed=3)
    assert gate()["verdict"] == "pass"

    load("a", 3, model="old")
    load("b", 3, model="old", draw=1.5)
    result = gate()
    assert result["explanations"][0]["model"] == "old"
    assert causes(result)["function", "hw-cpu-cycles"][0]["name"] == "paint"
    assert gate("--model", "fast", policy={"min_runs": 2})["verdict"] == "pass"


def test_a_renamed_slice_is_missing(load, gate):
    """Row 15 of the field reports."""
    load("a")
    load("b", slice_name="Paint")
    for policy in (None, {"metrics": ["slice_sum/Draw"]}):
        result = gate(policy=policy)
        assert (result["verdict"], result["slice_sum/Draw"]["verdict"]) == ("missing", "missing")
    let_go = {"metrics": [{"name": "slice_sum/Draw", "required": False}], "others": "gate"}
    assert gate(policy=let_go)["slice_sum/Draw"]["verdict"] == "sparse"


def test_untrustworthy_runs_are_left_out_aloud(load, gate, db):
    load("a")
    load("b")
    load("b", 1, speed=0.5, lost=1)
    load("b", 1, speed=2, frequency=8000)
    load("b", 1, "--device", "hot", speed=2)
    db.execute("INSERT INTO store.quarantine VALUES ('hot', '-infinity')")
    result = gate()
    assert (result["verdict"], result["candidate"]["runs"]) == ("pass", 3)
    assert [run["reason"] for run in result["left_out"]] == [
        "it lost 10.0% of its events",
        "it was recorded differently; it has hiperf events=cycles@8000Hz; the others have hiperf events=cycles@4000Hz",
        "its device is quarantined",
    ]
    assert gate(policy={"max_lost_percent": 20})["candidate"]["runs"] == 4


def test_a_killed_recorder_is_left_out(ingest, load, gate):
    load("a")
    load("b", 2)
    killed = container.htrace(ftrace.record([begin(1, APP, "Frame")]), length=1024, segments=0, sha256=bytes(32))
    ingest(killed, "--build", "b", "--scenario", "scroll", "--model", "phone")
    result = gate()
    assert (result["verdict"], result["left_out"][0]["reason"]) == ("inconclusive", "its recording is unfinished")


def test_the_baseline_can_be_a_branch(load, gate):
    for day, (build, count, branch) in enumerate([("1", 3, "main"), ("2", 3, "main"), ("x", 3, "x"), ("3", 1, "main")]):
        load(build, count, "--branch", branch, "--recorded-at", f"2026-01-0{day + 1}")
    load("b", 3, "--branch", "main", "--recorded-at", "2026-01-05")
    load("later", 3, "--branch", "main", "--recorded-at", "2026-01-06")
    result = gate("--baseline-branch", "main")
    assert (result["baseline"]["builds"], result["history"]["builds"]) == (["2"], ["1", "3"])
    assert gate("--baseline-branch", "main", "--baseline-builds", "2")["baseline"]["builds"] == ["1", "2"]
    assert gate("--baseline-branch", "misspelt")["verdict"] == "missing"
    assert 'no run of the baseline, build "a", is known' in gate()["warnings"]


WAITING = {"PGAPPNAME": "waiting gate"}
FINISHED_COUNT = """
    SELECT query_start FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'waiting gate' AND state = 'idle' AND query ~ 'rejected'
"""


def test_waiting_for_the_declared_runs(ingest, load, gate, tracedock, db):
    load("a")
    load("b")
    result = gate("--wait", "--runs", "5", "--wait-timeout", "100ms")
    assert (result["verdict"], other_warnings(result)) == ("missing", ["only 3 of the candidate's 5 runs have arrived"])

    flags = ["--baseline", "a", "--candidate", "b", "--wait", "--runs", "5", "--json"]
    counts = set()

    def has_counted_twice():
        assert waiting.poll() is None, "the gate did not wait"
        counts.update(db.column(FINISHED_COUNT))
        return len(counts) >= 2

    with tracedock.start("gate", *flags, "--wait-timeout", "60s", stdout=subprocess.PIPE, env=WAITING) as waiting:
        eventually(has_counted_twice, "the gate to find too few runs and look again")
        load("b", 1)
        ingest.result(b"damaged", "--build", "b")
        result = json.loads(waiting.communicate(timeout=60)[0])
    assert (result["verdict"], result["candidate"]["runs"]) == ("pass", 4)
    assert "rejected" in other_warnings(result)[0]


@pytest.mark.parametrize(("locked", "explanations"), [("profile_function", 0), ("perf_frame", 1)])
def test_a_failure_while_explaining_keeps_the_verdict(load, tracedock, db, tmp_path, locked, explanations):
    """The causes need the first table, and only the flame graph needs the second."""
    load("a")
    load("b", draw=1.4)
    flags = ["--baseline", "a", "--candidate", "b", "--json", "--report", tmp_path / "report.html"]
    with db.connect() as other, other.transaction():
        other.execute(f"LOCK store.{locked} IN ACCESS EXCLUSIVE MODE")
        done = tracedock("gate", *flags, env={"PGOPTIONS": "-c lock_timeout=200ms"}, check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"], len(result["explanations"])) == (1, "regression", explanations)
    [warning] = other_warnings(result)
    assert warning.startswith("the explanation is incomplete: ")
    assert "SQLSTATE 55P03" in warning
    assert warning in (tmp_path / "report.html").read_text()
    verdict_id = result.pop("verdict_id")
    assert db.rows("SELECT verdict_id, verdict, result FROM verdict") == [(verdict_id, "regression", result)]


def test_calibration(load, tracedock):
    load("a", 6)
    result = tracedock.json("gate", "--calibrate", "--baseline", "a")
    assert (result["builds"], result["not_green_percent"]) == (1, 0)


PROGRAM = """
volatile unsigned long sink;
#define SPIN(n) for (long i = 0; i < (n); i++) sink += i
void parse(void) { SPIN(12000000); }
void compress(void) { SPIN(ROUNDS * 6000000); }
void store(void) { SPIN(8000000); }
int main(void) { parse(); compress(); store(); }
"""


def test_a_real_program_with_one_slower_function(tracedock, gate, tmp_path):
    (tmp_path / "tool.c").write_text(PROGRAM)
    for build, rounds in [("a", 1), ("b", 12)]:
        folder = tmp_path / build
        folder.mkdir()
        options = ["-O0", "-fno-omit-frame-pointer", "-Wl,--build-id", f"-DROUNDS={rounds}"]
        subprocess.run(["cc", *options, "-o", "tool", "../tool.c"], cwd=folder, check=True)
        tracedock("symbols", "add", folder / "tool")
    for run in range(6):
        for build in "ab":
            record = [
                "perf",
                "record",
                "-q",
                "-N",
                "--no-bpf-event",
                "-g",
                "-e",
                "cpu-clock:u",
                "-o",
                f"{run}.data",
                "./tool",
            ]
            if subprocess.run(record, cwd=tmp_path / build, check=False).returncode:
                pytest.skip("perf cannot record here")
    for build in "ab":
        tracedock("ingest", *(tmp_path / build).glob("*.data"), "--build", build)

    result = gate()
    assert (result["verdict"], result["left_out"]) == ("regression", [])
    [guilty, *_] = result["explanations"][0]["causes"][0]["parts"]
    assert (guilty["name"], guilty["library"]) == ("compress", "tool")


def test_mixed_decoder_versions_are_warned_of(load, gate, db):
    for build in ("history", "a", "b"):
        load(build)
    age = "UPDATE store.trace SET decoder_version = 0 WHERE trace_id IN (SELECT trace_id FROM upload WHERE build = %s)"
    db.execute(age, "history")
    assert "decoder" not in str(gate()["warnings"])
    db.execute(age, "a")
    assert "different decoder versions (0, " in str(gate()["warnings"])


def test_runs_that_were_left_out_count_towards_the_most(load, gate):
    load("a")
    load("b", speed=1.022)
    policy = {"metrics": ["slice_sum/Frame"], "false_alarm_percent": 0.1}
    result = gate("--max-runs", "5", policy=policy)
    assert result["rerun"] == [{"scenario": "scroll", "model": "phone", "more_runs": 2}]
    load("b", 2, lost=1000)
    result = gate("--max-runs", "5", policy=policy)
    assert (result["verdict"] != "inconclusive", result["more_runs"], len(result["left_out"])) == (True, 0, 2)
