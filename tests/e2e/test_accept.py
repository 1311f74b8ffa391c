"""`accept`: for the build itself, and for those that follow it."""

import json

import pytest

from support.history import History
from support.roles import login

BEFORE, AFTER = {"draw": 100, "layout": 100}, {"draw": 140, "layout": 100}
DRAW = "slice_sum/draw"


@pytest.fixture
def history(tracedock, tmp_path):
    """`slower` is a request that is red."""
    history = History(tracedock, tmp_path / "repository")
    history.push("m1")
    history.push("m2", "m1")
    history.propose("slower", "m2")
    for build, slices in ("m1", BEFORE), ("m2", BEFORE), ("slower", AFTER):
        history.measure(build, **slices)
    assert history.outcome("slower") == ("regression", ["m2"])
    return history


def metric(result, name):
    return next(each for each in result["metrics"] if each["name"] == name)


def own_baseline(result, name):
    return next(each["builds"] for each in result["baselines"] if each.get("metric") == name)


def request(history, name, parent, *flags, **slices):
    history.propose(name, parent)
    history.measure(name, **slices)
    return history.gate(name, *flags)


def test_accepting_listing_and_undoing(history, tracedock, db):
    tracedock("accept", "slower", DRAW)
    result = history.gate("slower")
    assert (result["verdict"], metric(result, DRAW)["verdict"]) == ("regression", "accepted")

    with login(db, "gate") as gate:
        tracedock("accept", "slower", "--reason", "sharper shadows", "--database-url", gate.url)
        role = gate.value("SELECT session_user")
    assert history.gate("slower")["verdict"] == "pass"
    page = history.folder / "report.html"
    for form in "text", "markdown", "junit", "json":
        report = history.report("slower", "--format", form, "--report", page).stdout
        assert "sharper shadows" in " ".join(report.split())
    assert "sharper shadows" in page.read_text()
    listed = [json.loads(line) for line in tracedock("accept", "--list", "--json").stdout.splitlines()]
    assert (listed[0]["metric"], listed[-1]["reason"]) == (DRAW, "sharper shadows")
    assert listed[-1]["accepted_by"].endswith(role)

    tracedock("accept", "slower", "--undo")
    assert history.gate("slower")["verdict"] == "regression"
    assert tracedock("accept", "--list").stdout == 'Nothing is accepted in the project "default".\n'


def test_what_cannot_be_accepted(history, tracedock):
    history.gate("m2")
    for operands, complaint in [
        (["absent"], "no run has this build"),
        (["m1"], "it has no verdict"),
        (["m2"], "no metric that it can accept failed"),
        (["slower", "slice_sum/darw"], 'a metric "slice_sum/darw"'),
        (["slower", "--undo"], "no such acceptance"),
    ]:
        done = tracedock("accept", *operands, check=False)
        assert (done.returncode, complaint in done.stderr) == (5, True), done.stderr


def test_the_accepted_runs_stand_in_until_main_is_measured(history, tracedock):
    tracedock("accept", "slower")
    history.push("m3", "m2", "slower")
    result = request(history, "innocent", "m3", **AFTER)
    assert (result["verdict"], own_baseline(result, DRAW)) == ("pass", ["slower"])
    assert metric(request(history, "worse", "m3", draw=180, layout=100), DRAW)["change_percent"] == pytest.approx(
        100 * 40 / 140, abs=1
    )
    assert metric(request(history, "other", "m3", draw=140, layout=130), "slice_sum/layout")["verdict"] == "regression"
    assert metric(request(history, "lost", "m3", layout=100), DRAW)["verdict"] == "missing"

    history.measure("m3", **AFTER)
    assert history.gate("m3")["verdict"] == "pass"
    result = history.gate("innocent", "--baseline-builds", 3)
    assert (result["verdict"], own_baseline(result, DRAW)) == ("pass", ["m3"])
    assert (metric(result, DRAW)["baseline_runs"], metric(result, "slice_sum/layout")["baseline_runs"]) == (3, 9)


def test_nothing_passes_on_accepted_runs_that_are_no_fair_baseline(history, tracedock):
    tracedock("accept", "slower")
    history.push("m3", "m2")
    history.measure("m3", draw=50, layout=100)
    history.push("m4", "m3", "slower")
    result = request(history, "pr", "m4", **AFTER)
    assert (result["verdict"], metric(result, DRAW)["verdict"]) == ("inconclusive", "inconclusive")


def test_nothing_passes_where_the_accepted_build_lacks_runs(history, tracedock):
    tracedock("accept", "slower", DRAW)
    history.measure("m2", "--scenario", "launch")
    history.push("m3", "m2", "slower")
    history.propose("pr", "m3")
    history.measure("pr", "--scenario", "launch")
    result = history.gate("pr", "--scenario", "launch")
    assert result["verdict"] != "pass"
    assert "accepted in build slower" in metric(result, DRAW)["reason"]


def test_a_request_that_was_never_merged_changes_nothing(history, tracedock):
    tracedock("accept", "slower")
    result = request(history, "pr", "m2", "--baseline-builds", 2, **AFTER)
    assert (result["verdict"], metric(result, DRAW)["baseline_runs"]) == ("regression", 6)


@pytest.mark.parametrize("way", ["fast-forward", "squash", "own", "no ancestry"])
def test_a_pool_stops_at_an_accepted_change(history, tracedock, way):
    head = "slower" if way == "fast-forward" else "m3"
    if way == "fast-forward":
        history.send("slower", "--branch", "main")
    else:
        if way != "no ancestry":
            history.push("m3", "m2")
        history.measure("m3", **AFTER)
        history.gate("m3")
    tracedock("accept", "m3" if way in ("own", "no ancestry") else "slower")
    if way != "no ancestry":
        history.propose("pr", head)
    history.measure("pr", **AFTER)
    result = history.gate("pr", "--baseline-builds", 3)
    assert (result["verdict"], own_baseline(result, DRAW)) == ("pass", [head])


def test_a_squash_that_is_named_counts_as_merged(history, tracedock):
    history.push("m3", "m2")
    history.measure("m3", **AFTER)
    tracedock("accept", "slower")
    assert history.gate("m3")["verdict"] == "regression"
    tracedock("accept", "slower", "--merged-as", history.hashes["m3"][:10])
    assert history.gate("m3")["verdict"] == "pass"


def test_a_slice_that_was_optimised_away(history, tracedock):
    assert request(history, "faster", "m2", layout=100)["verdict"] == "missing"
    tracedock("accept", "faster")
    assert history.gate("faster")["verdict"] == "pass"
    history.push("m3", "m2", "faster")
    assert request(history, "next", "m3", layout=100)["verdict"] == "pass"


def test_runs_that_were_only_late_are_not_accepted_unseen(history, tracedock):
    history.measure("m2", "--scenario", "launch")
    assert request(history, "pr", "m2", **BEFORE)["verdict"] == "missing"
    tracedock("accept", "pr")
    assert history.gate("pr")["verdict"] == "pass"
    history.measure("pr", "--scenario", "launch", draw=200)
    assert history.gate("pr")["verdict"] == "regression"
    tracedock("accept", "pr")
    assert history.gate("pr")["verdict"] == "pass"


def test_a_build_without_a_whole_run_cannot_be_accepted(history, tracedock):
    history.propose("pr", "m2")
    for run in "123":
        history.measure("pr", "--run", run, "--parts", "2", runs=1, **BEFORE)
    assert history.gate("pr")["verdict"] == "missing"
    for metrics in [], ["*"]:
        assert tracedock("accept", "pr", *metrics, check=False).returncode == 5
    assert history.gate("pr")["verdict"] == "missing"


def test_a_large_new_slice_is_let_in_and_then_held_to_its_size(history, tracedock):
    assert request(history, "feature", "m2", blur=500, **BEFORE)["verdict"] == "regression"
    tracedock("accept", "feature")
    assert history.gate("feature", "--max-runs", 6)["verdict"] == "pass"
    history.push("m3", "m2", "feature")
    assert request(history, "next", "m3", blur=500, **BEFORE)["verdict"] == "pass"
    assert metric(request(history, "worse", "m3", blur=700, **BEFORE), "slice_sum/blur")["verdict"] == "regression"


def test_acceptances_follow_a_relabelled_build(history, tracedock, db):
    tracedock("accept", "slower")
    tracedock("relabel", "--build", "slower", "--set", "build=shadows")
    history.measure("slower", **AFTER)
    assert history.gate("shadows")["verdict"] == "pass"
    tracedock("relabel", "--build", "shadows", "--set", "project=camera")
    assert db.rows("SELECT DISTINCT project, build FROM acceptance") == [("camera", "shadows")]
    assert history.gate("slower")["verdict"] == "regression"


def test_what_an_early_red_left_in_doubt_is_not_accepted_with_it(history, tracedock):
    policy = history.folder / "policy.json"
    exacting = {"name": "slice_sum/layout", "sensitivity_percent": 0.5, "floor_percent": 0, "absolute_floor": 0}
    policy.write_text(json.dumps({"metrics": [DRAW, exacting]}))
    flags = ("--policy", policy, "--max-runs", 12)
    result = history.gate("slower", *flags)
    assert (result["verdict"], metric(result, "slice_sum/layout")["verdict"]) == ("regression", "inconclusive")
    tracedock("accept", "slower")
    result = history.gate("slower", *flags)
    assert (result["verdict"], result["more_runs"] > 0) == ("inconclusive", True)
    tracedock("accept", "slower")
    assert history.gate("slower", *flags)["verdict"] == "pass"


def test_calibration_beside_an_acceptance(history, tracedock):
    tracedock("accept", "slower", "--merged-as", "abcdef1")
    history.measure("m2", **BEFORE)
    history.measure("m3", "--commit", "abcdef1", runs=1, **AFTER)
    tracedock("gate", "--calibrate", "--baseline-branch", "main")
