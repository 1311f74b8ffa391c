"""Which builds `--baseline-branch` compares with."""

import pytest

from support.history import History

LAUNCH = ("--scenario", "launch")


@pytest.fixture
def history(tracedock, tmp_path):
    history = History(tracedock, tmp_path / "repository")
    history.push("m1")
    history.measure("m1")
    return history


def choices(result):
    return {
        each["scenario"]: (each["builds"], each["basis"], each.get("unmeasured_commits"))
        for each in result["baselines"]
    }


@pytest.mark.parametrize("has_ancestry", [True, False])
def test_a_scenario_that_the_newest_build_has_not_finished(history, has_ancestry):
    if has_ancestry:
        history.push("m2", "m1")
        history.propose("pr", "m2")
    history.measure("m1", *LAUNCH)
    history.measure("m2")
    history.measure("pr")
    history.measure("pr", *LAUNCH, draw=200)
    result = history.gate("pr")
    assert result["verdict"] == "regression"
    if has_ancestry:
        assert choices(result) == {"scroll": (["m2"], "ancestry", 0), "launch": (["m1"], "ancestry", 1)}
    else:
        assert choices(result) == {"scroll": (["m2"], "time", None), "launch": (["m1"], "time", None)}
    why = "the nearest ancestor on main" if has_ancestry else "no ancestry leads there"
    page = history.folder / "report.html"
    for form in "text", "markdown", "junit":
        assert why in " ".join(history.report("pr", "--format", form, "--report", page).stdout.split())
    assert why in page.read_text()


def test_what_main_took_after_the_branch_point_hides_nothing(history):
    history.push("m2", "m1")
    history.measure("m2", draw=127)
    history.propose("pr", "m1")
    history.measure("pr", draw=131)
    assert history.outcome("pr") == ("regression", ["m1"])

    history.propose("updated", "pr", "m2")
    history.measure("updated", draw=127)
    assert history.outcome("updated") == ("pass", ["m2"])


@pytest.mark.parametrize("sends_own_ancestry", [True, False])
def test_an_old_commit_that_a_bisect_measures_late(history, sends_own_ancestry):
    history.push("m2", "m1")
    history.push("m3", "m2")
    history.measure("m3")
    history.measure("m2", draw=140)
    if sends_own_ancestry:
        history.propose("pr", "m3")
    history.measure("pr", draw=135)
    result = history.gate("pr")
    assert (result["verdict"], result["baseline"]["builds"]) == ("regression", ["m3"])
    assert result["history"]["builds"] == ["m1", "m2"]


def test_the_runs_of_a_fast_forwarded_request_are_mains(history):
    history.propose("first", "m1")
    history.measure("first", "--commit", history.hashes["first"][:8].upper(), draw=130)
    history.propose("second", "first")
    history.measure("second", draw=130)
    assert history.outcome("second") == ("regression", ["m1"])
    history.send("first", "--branch", "main")
    assert history.outcome("second") == ("pass", ["first"])


def test_several_builds_of_one_commit(history):
    history.measure("m1-again", "--commit", history.hashes["m1"])
    history.push("m2", "m1")
    history.measure("m2", draw=130)
    history.measure("m2-again", "--commit", history.hashes["m2"], draw=130)
    assert history.outcome("m2-again") == ("regression", ["m1-again"])
    result = history.gate("m2", "--baseline-builds", 3)
    assert result["baseline"]["builds"] == ["m1", "m1-again"]
    assert any("has 2 of the 3 builds asked for" in warning for warning in result["warnings"])


def test_builds_without_enough_usable_runs_are_passed_over(history, tracedock):
    for name, parent in ("m2", "m1"), ("m3", "m2"), ("m4", "m3"):
        history.push(name, parent)
    history.measure("m2", "--device", "hot", draw=150)
    tracedock("quarantine", "add", "hot")
    for run in "123":
        history.measure("m3", "--run", run, "--parts", "2", runs=1, draw=150)
    history.measure("m4", runs=1, draw=150)
    history.propose("pr", "m4")
    history.measure("pr", draw=130)
    result = history.gate("pr")
    assert (result["verdict"], choices(result)) == ("regression", {"scroll": (["m1"], "ancestry", 3)})
    assert "build m2 has 0 usable runs of 3 needed" in result["baselines"][0]["reason"]


def test_runs_with_fewer_traces_than_their_peers_are_incomplete(history):
    def measure(build, traces):
        for run in "123":
            history.measure(build, *LAUNCH, "--run", run, runs=traces)

    history.push("m2", "m1")
    history.propose("pr", "m2")
    measure("m1", 2)
    measure("m2", 1)
    measure("pr", 1)
    result = history.gate("pr", *LAUNCH)
    assert result["verdict"] == "missing"
    assert {run["build"] for run in result["left_out"] if "incomplete" in run["reason"]} == {"m2", "pr"}
    measure("pr", 1)
    assert history.outcome("pr", *LAUNCH) == ("pass", ["m1"])


@pytest.mark.parametrize("side", [(), ("--baseline", "m1")])
def test_only_what_has_never_run_on_the_branch_may_go_unjudged(history, side):
    history.propose("pr", "m1")
    history.measure("pr")
    history.measure("pr", *LAUNCH)
    history.measure("other", *LAUNCH)
    history.measure("m2", *LAUNCH, "--project", "camera")
    assert history.outcome("pr", *side) == ("pass", ["m1"])
    history.push("m2", "m1")
    history.measure("m2", *LAUNCH)
    assert history.outcome("pr", *side) == ("missing", ["m1"])


def test_a_force_pushed_commit_is_no_baseline(history):
    history.push("m2", "m1")
    history.measure("m2", draw=130)
    history.propose("pr", "m2")
    history.measure("pr", draw=130)
    history.push("m3", "m1")
    assert history.outcome("pr") == ("regression", ["m1"])


def test_a_pool_reaches_past_thousands_of_runs(history, db):
    for build in "m2", "m3", "m4", "m5", "pr":
        history.measure(build)
    db.execute("""
        INSERT INTO store.run (build, scenario, branch, uploaded_at)
        SELECT build, 'soak', branch, uploaded_at FROM store.run, generate_series(1, 1000) WHERE build IN ('m4', 'm5')
    """)
    outcome = history.outcome("pr", "--scenario", "scroll", "--baseline-builds", 5)
    assert outcome == ("pass", ["m1", "m2", "m3", "m4", "m5"])
