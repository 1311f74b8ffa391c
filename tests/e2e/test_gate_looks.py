"""`gate --max-runs`, on synthetic measurements."""

import json
import random

import pytest

from evaluation import gate as evaluation
from test_gate_csv import EXITS, HEADER, STEADY, rows, times

NOISY = [95.5, 105.5, 100.5, 96.5, 102.5]


@pytest.fixture
def run(offline, tmp_path):
    def call(table, *flags, **policy):
        (tmp_path / "runs.csv").write_text(HEADER + table)
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        files = ("--csv", tmp_path / "runs.csv", "--policy", tmp_path / "policy.json")
        return offline("gate", *files, "--baseline", "a", "--candidate", "b", *flags, check=False)

    return call


@pytest.fixture
def look(run):
    def call(table, **policy):
        done = run(table, "--max-runs", 12, "--json", **policy)
        result = json.loads(done.stdout)
        assert done.returncode == EXITS[result["verdict"]]
        return result["verdict"], result["more_runs"], [tuple(rerun.values()) for rerun in result["rerun"]]

    return call


def sides(factor, baseline=5, candidate=5, values=NOISY, **labels):
    before, after = (values * 9)[:baseline], times(factor, values * 9)[:candidate]
    return rows("a", before, **labels) + rows("b", after, **labels)


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0.9, "pass"), (1.3, "regression")])
def test_a_clear_result_stops_at_once(look, factor, verdict):
    assert look(sides(factor)) == (verdict, 0, [])


@pytest.mark.parametrize(("baseline", "candidate", "more"), [(5, 5, 7), (7, 7, 5), (5, 11, 1), (30, 5, 7)])
def test_a_doubtful_result_asks_for_the_rest(look, baseline, candidate, more):
    assert look(sides(1.04, baseline, candidate)) == ("inconclusive", more, [("s", "", more)])


@pytest.mark.parametrize(("baseline", "candidate"), [(12, 12), (5, 12), (12, 14)])
def test_the_last_look_decides(look, baseline, candidate):
    assert look(sides(1.06, baseline, candidate)) == ("regression", 0, [])
    assert look(sides(1.025, baseline, candidate), false_alarm_percent=1) == ("pass", 0, [])


def test_runs_that_lack_a_metric_are_spent_too(look):
    assert look(sides(1.03, 10, 10), false_alarm_percent=1)[0] == "inconclusive"
    assert look(sides(1.03, 10, 10) + sides(1, 12, 12, metric="other"), false_alarm_percent=1) == ("pass", 0, [])


def test_only_what_is_doubtful_is_run_again(look, run):
    table = sides(1, scenario="launch", model="phone") + sides(1.06, scenario="scroll", model="phone")
    table += sides(0.94, scenario="scroll", model="tablet") + sides(1.06, metric="shown", scenario="idle")
    assert look(table, metrics=["m"]) == ("inconclusive", 7, [("scroll", "phone", 7)])
    for form in ("text", "markdown"):
        report = run(table, "--max-runs", 12, "--format", form, metrics=["m"]).stdout
        assert "add 7 more runs a side in scroll on phone" in report.replace("`", "")


def test_a_red_gate_asks_for_nothing(look):
    assert look(sides(1.06) + sides(1.3, values=STEADY, metric="other")) == ("regression", 0, [])


def test_other_needs_for_runs_stay_within_the_limit(look):
    assert look(sides(1, 2, 2)) == ("inconclusive", 1, [("s", "", 1)])
    rules = [{"name": "m", "sensitivity_percent": 1}]
    assert look(sides(1), metrics=rules) == ("inconclusive", 7, [("s", "", 7)])
    assert look(sides(1, 12, 12), metrics=rules) == ("inconclusive", 0, [])


def test_a_limit_below_the_least_runs_is_refused(run):
    done = run(sides(1), "--max-runs", 2)
    assert done.returncode == 2 and "min_runs, 3" in done.stderr


@pytest.mark.long
def test_real_same_code_runs(samples):
    """The short form, with a fixed seed and room for its few gates; the docs have the full run."""
    nights, rng = evaluation.read(samples / "gate/repeats.csv"), random.Random(1)
    cases = [evaluation.draw(nights, rng, turn, side=12) for turn in range(220)]
    not_green, found_5, found_10, runs = figures = evaluation.Farm(12).evaluate(cases)
    assert not_green <= 1.5 and found_5 >= 66 and found_10 >= 84 and runs <= 7.2, figures
