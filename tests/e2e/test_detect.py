"""detect, pin and quarantine: on real labelled series, synthetic tables and synthetic traces."""

import json

import numpy as np
import pytest

from evaluation import detect as evaluation
from support.program import BINARY
from tracegen import container, ftrace
from tracegen.ftrace import IDLE, Task, begin, end, switch

APP = Task(100, 100, "app")


def noisy(levels, spread=0.005):
    return np.asarray(levels, dtype=float) * np.random.default_rng(7).normal(1, spread, len(levels))


def brief(result):
    return [(c["kind"], c["verdict"], c["previous_build"], c["build"]) for c in result["change_points"]]


def table(values):
    return "build,metric,value\n" + "".join(f"b{i},time,{value}\n" for i, value in enumerate(values))


@pytest.fixture
def detect(offline):
    return lambda values, *flags: offline.json("detect", "--csv", "-", *flags, input=table(values))


def test_accepted_changes_are_found_and_unchanged_series_stay_quiet(samples):
    found = evaluation.detect(BINARY, evaluation.labelled_series(samples / "gate"))
    accepted = evaluation.labels(samples / "gate", "detector_accepted")
    assert len(accepted) == 5
    for name, (marks,) in accepted.items():
        assert evaluation.matches(marks, found[name]) == len(marks), (name, found[name])
    assert found["mozilla_runs5"] == found["tcpd_quality_control_5"] == []


@pytest.mark.parametrize("noise", ["normal", "heavy tails", "two peaks", "small counts"])
def test_noise_is_seldom_a_change(noise):
    rng = np.random.default_rng(3)
    found = evaluation.detect(BINARY, {f"m{i}": evaluation.NOISES[noise](rng, 60) for i in range(100)})
    assert sum(map(bool, found.values())) <= 3


@pytest.mark.parametrize("autocorrelation", [0.5, 0.7])
def test_wandering_noise_is_seldom_a_step_and_hides_no_clear_one(autocorrelation):
    rng = np.random.default_rng(4)
    series = {f"m{i}": evaluation.wandering(rng, 200, autocorrelation) for i in range(60)}
    assert sum(map(bool, evaluation.detect(BINARY, series).values())) <= 6
    stepped = {name: series[name] + np.repeat([0, 25], 100) for name in list(series)[:20]}
    assert sum(evaluation.matches([100], at) for at in evaluation.detect(BINARY, stepped).values()) >= 19


@pytest.mark.parametrize("length", [3, 4, 5, 8])
@pytest.mark.parametrize(("before", "after"), [(6, 2), (12, 4), (60, 60)])
def test_a_reverted_step_is_found_with_its_revert(detect, before, length, after):
    up, down = detect(noisy([100] * before + [150] * length + [100] * after, 0.02))["change_points"]
    assert (up["index"], down["index"]) == (before, before + length)
    assert (up["change_percent"], down["change_percent"]) == pytest.approx((50, -33), abs=6)


@pytest.mark.parametrize("spread", [0, 0.01])
def test_other_steps_and_outliers_hide_no_sharp_step(spread):
    histories = {
        "stairs": ([100, 150, 300], [5, 6, 3], [5, 11]),
        "even stairs": ([100, 150, 200, 250], [5, 5, 5, 5], [5, 10, 15]),
        "down": ([300, 150, 100], [3, 6, 5], [3, 9]),
        "close": ([100, 150, 300], [20, 3, 20], [20, 23]),
        "another just begun": ([100, 150, 300], [5, 6, 1], [5]),
        "odd first build": ([300, 100, 150], [1, 5, 5], [6]),
        "outlier": ([100, 300, 100, 150], [4, 1, 4, 4], [9]),
        "two peaks": ([100, 150] * 4, [2, 1, 3, 3, 1, 2, 1, 1], []),
    }
    series = {name: noisy(np.repeat(levels, lengths), spread) for name, (levels, lengths, _) in histories.items()}
    assert evaluation.detect(BINARY, series) == {name: steps for name, (_, _, steps) in histories.items()}


def test_coarse_values_that_tie_make_no_sharp_step():
    counts = np.array([1, 1, 1, 2, 2, 2, 2, 3, 2, 2, 3, 3, 2, 2])
    assert evaluation.detect(BINARY, {"counts": counts, "frames": counts * 16.67}) == {"counts": [], "frames": []}


def test_a_sharp_step_is_measured_between_its_own_levels(detect):
    changes = detect([100] * 20 + [150] * 3 + [300] * 20)["change_points"]
    assert [change["change_percent"] for change in changes] == [50, 100]


def test_a_sharp_step_does_not_take_the_blame_for_one_soon_after(detect):
    """The later step is not sharp itself, since one build falls most of the way back."""
    changes = detect(noisy(np.repeat([60, 80, 130, 100, 130], [5, 3, 4, 1, 40])))["change_points"]
    assert [change["index"] for change in changes] == [5, 8]
    assert [change["change_percent"] for change in changes] == pytest.approx([33.3, 62.5], abs=2)


def test_a_rise_soon_after_a_fall_is_no_improvement(detect):
    rise = detect(np.repeat([130, 110, 60, 80, 60], [4, 8, 3, 4, 1]))["change_points"][-1]
    assert (rise["index"], rise["verdict"], rise["before"], rise["after"]) == (15, "regression", 60, 80)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (noisy([100] * 30 + [110] * 30 + [100] * 30), [("regression", 30), ("improvement", 60)]),
        (noisy([100] * 4 + [120] * 4), [("regression", 4)]),
        (noisy([100] * 50 + [120] * 3), [("regression", 50)]),
        (noisy([-100] * 20 + [-80] * 20), [("regression", 20)]),
        (noisy([100] * 20 + [900] + [100] * 9 + [110] * 30), [("regression", 30)]),
        (noisy([100] * 50 + [200] * 2 + [100] * 50), []),
        (noisy([100] * 20 + [150] + [100] * 20), []),
        (noisy([100] * 20 + [150] * 4 + [100]), [("regression", 20)]),
        (noisy([100] * 30 + [101] * 30, 0.001), []),
        (noisy(np.linspace(100, 150, 100)), []),
        ([5] * 30, []),
        ([5], []),
    ],
    ids=[
        "two",
        "short",
        "recent",
        "negative",
        "outlier",
        "burst",
        "one outlier",
        "just reverted",
        "under floor",
        "slope",
        "constant",
        "single",
    ],
)
def test_steps(detect, values, expected):
    assert brief(detect(values)) == [("step", verdict, f"b{at - 1}", f"b{at}") for verdict, at in expected]


def test_a_step_from_zero_has_no_percentage(detect):
    (change,) = detect([0] * 10 + [4] * 10)["change_points"]
    assert (change["before"], change["after"], change["change_percent"]) == (0, 4, None)


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [({"direction": "higher"}, ["improvement"]), ({"direction": "none"}, ["changed"]), ({"floor_percent": 15}, [])],
)
def test_the_policy_applies(detect, tmp_path, rule, verdicts):
    (tmp_path / "policy.json").write_text(json.dumps({"metrics": [{"name": "time", **rule}]}))
    result = detect(noisy([100] * 20 + [110] * 20), "--policy", tmp_path / "policy.json")
    assert [change["verdict"] for change in result["change_points"]] == verdicts


def test_drift_is_what_steps_do_not_explain(detect):
    slope = detect(noisy(np.linspace(100, 110, 80)), "--baseline", "b0")
    assert brief(slope) == [("drift", "regression", "b0", "b79")]
    assert slope["change_points"][0]["change_percent"] == pytest.approx(10, abs=1)
    step = detect(noisy([100] * 40 + [110] * 40), "--baseline", "b0")
    assert brief(step) == [("step", "regression", "b39", "b40")]
    assert brief(detect(noisy([80] + [100] * 40), "--baseline", "b0")) == []


def test_devices_are_compared_within_model_and_build(offline):
    speeds = {("slow", "s1"): 3, ("slow", "s2"): 3, ("fast", "a"): 1, ("fast", "b"): 1, ("fast", "hot"): 1.1}
    jitter = iter(noisy([1] * 100))
    rows = [
        f"{build},{model},{device},time,{speed * (1 + build) * next(jitter)}\n"
        for build in range(8)
        for (model, device), speed in speeds.items()
        if device != "b" or build > 2
    ]
    result = offline.json("detect", "--csv", "-", input="build,model,device,metric,value\n" + "".join(rows))
    hot, *others = result["devices"]
    assert (hot["device"], hot["runs"], hot["peers"], hot["is_outlier"]) == ("hot", 8, 2, True)
    assert hot["slower_percent"] == pytest.approx(10, abs=1)
    assert [device["is_outlier"] for device in others] == [False] * 4


def test_text_and_wrong_calls(offline):
    def call(*flags):
        return offline("detect", "--csv", "-", *flags, input=table([100] * 9 + [110] * 9), check=False)

    assert "regression   time\n    step +10.0% at build b9, after b8: 100 to 110\n" in call().stdout
    assert json.loads(call("--format", "json").stdout)["series"] == 1
    wrong = [("--format", "junit"), ("--builds", 0), ("--baseline", "nope"), ("--model", "nope")]
    assert [call(*flags).returncode for flags in wrong] == [2, 2, 5, 5]
    assert offline("detect", check=False).returncode == 2


@pytest.fixture
def load(tracedock, tmp_path):
    serials = iter(range(1, 1000))

    def builds(milliseconds, *, device="a", branch="main", first=0):
        for build, length in enumerate(milliseconds, first):
            serial = next(serials)
            start, stop = serial * 10**9, serial * 10**9 + round(length * 10**6)
            events = [switch(start, IDLE, APP), begin(start, APP, "Draw"), end(stop, APP), switch(stop, APP, IDLE)]
            path = tmp_path / f"{serial}.htrace"
            path.write_bytes(container.htrace(ftrace.record(events)))
            labels = {"build": f"b{build}", "branch": branch, "device": device, "scenario": "scroll", "model": "m"}
            tracedock("ingest", path, *(f"--{name}={value}" for name, value in labels.items()))

    return builds


def stored(db):
    return db.rows(
        "SELECT branch, kind, previous_build, build FROM change_point WHERE metric = 'cpu_time/app' ORDER BY 1, 2"
    )


def test_changes_are_stored_once_and_outlive_the_window(tracedock, db, load):
    assert tracedock.json("detect")["series"] == 0
    load([100] * 5 + [130] * 7)
    load([200] * 2, branch="other", first=20)
    tracedock("detect")
    first = db.rows("SELECT * FROM change_point ORDER BY metric")
    assert stored(db) == [("main", "step", "b4", "b5")]
    for flags in ([], ["--branch", "other"], ["--builds", 10], ["--builds", 8], ["--builds", 6]):
        tracedock("detect", *flags)
        assert db.rows("SELECT * FROM change_point ORDER BY metric") == first, flags
    assert tracedock("detect", "--baseline", "nope", check=False).returncode == 5
    tracedock("quarantine", "add", "a")
    assert tracedock.json("detect")["runs_left_out"] == 14
    assert stored(db) == []


def test_drift_is_measured_against_the_pinned_build(tracedock, db, load):
    load([70], branch="release", first=99)
    load(range(100, 128, 2))
    for build, expected in (("b99", "b99"), ("b0", "b0"), ("b99", "b0")):
        tracedock("pin", "add", build)
        tracedock("detect", "--branch", "main")
        assert stored(db) == [("main", "drift", expected, "b13")]
    tracedock("pin", "remove", "b99")
    assert tracedock.json("pin", "list")["build"] == "b0"
    tracedock("pin", "remove", "b0")
    tracedock("detect")
    assert stored(db) == []
    wrong = [("add", "nope"), ("remove", "b0"), ("add",), ("list", "b0"), ("drop", "b0")]
    assert [tracedock("pin", *words, check=False).returncode for words in wrong] == [5, 5, 2, 2, 2]


def test_a_hot_device_is_ranked_quarantined_and_released(tracedock, db, load):
    hot = "hot'; --"
    for device, length in (("a", 100), ("b", 101), (hot, 120)):
        load([length] * 3, device=device)
    for _ in range(2):
        assert "outlier" in tracedock("detect").stdout
        assert db.rows("SELECT device, runs FROM device_rank WHERE is_outlier") == [(hot, 3)]

    tracedock("quarantine", "add", hot, "--reason", "runs hot")
    tracedock("quarantine", "add", hot)
    assert tracedock("quarantine", "list").stdout == f"{hot}  since -infinity  runs hot\n"
    tracedock("quarantine", "release", hot)
    load([100], device=hot)
    assert tracedock.json("detect")["runs_left_out"] == 3
    assert db.rows("SELECT runs FROM device_rank WHERE device = %s", hot) == [(1,)]
    tracedock("quarantine", "remove", hot)
    assert tracedock.json("detect")["runs_left_out"] == 0

    db.execute("UPDATE store.run SET recorded_at = now() - interval '2 days' WHERE build = 'b0'")
    tracedock("quarantine", "add", "a", "--since", "1d")
    assert tracedock.json("detect")["runs_left_out"] == 2
    assert tracedock("quarantine", "add", "nope", check=False).returncode == 5


def test_pins_and_quarantines_print_the_rows_of_their_views(tracedock, db, load):
    load([100])
    for command, *words in [
        ("pin", "add", "b0"),
        ("pin", "list"),
        ("quarantine", "add", "a"),
        ("quarantine", "add", "a", "--since", "1d", "--reason", 'a "hot", {odd} one'),
        ("quarantine", "list"),
        ("quarantine", "release", "a"),
    ]:
        assert tracedock.json(command, *words) == db.value(f"SELECT to_json({command}) FROM {command}")
