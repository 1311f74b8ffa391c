"""Drift between builds, on synthetic measurements."""

import random

import pytest

from evaluation import gate as evaluation


def builds(rng, levels):
    """The last two are the baseline and the candidate. Runs have 2% of noise."""
    *history, baseline, candidate = ({"m": [x * rng.lognormvariate(0, 0.02) for _ in range(4)]} for x in levels)
    return evaluation.Case(history, baseline, candidate)


@pytest.mark.long
def test_a_short_history_of_drift_keeps_gates_green():
    rng = random.Random(1)
    cases = [evaluation.draw_drifting(rng, 8) for _ in range(400)]
    assert evaluation.not_green(cases, evaluation.tracedock) <= 6


@pytest.mark.parametrize(("history", "is_warned"), [(0, True), (3, True), (4, False)])
def test_too_little_history_gets_a_warning(history, is_warned):
    result = evaluation.gate(evaluation.draw_drifting(random.Random(1), history))
    assert ("too little history (under 4 earlier builds) for 5 of 5" in str(result["warnings"])) == is_warned


@pytest.mark.parametrize(
    "levels",
    [
        [100, 120, 100],
        [100, 100, 120, 120, 100],
        [100, 120, 100, 100, 100, 120, 120, 100, 100],
        [100, 100, 120, 120, 144, 144, 144, 120, 120],
    ],
)
def test_regressions_and_their_reverts_are_no_drift(levels):
    rng = random.Random(1)
    for _ in range(10):
        assert evaluation.gate(builds(rng, [*levels, 1.2 * levels[-1]]))["verdict"] == "regression"


def test_a_worsening_that_only_drift_excuses_gets_a_warning():
    history = [100, 120] * 4 + [100]
    result = evaluation.gate(builds(random.Random(1), [*history, 120]))
    assert result["verdict"] == "pass"
    assert "m is worse beyond the noise of its runs" in result["warnings"][0]
    assert evaluation.gate(builds(random.Random(1), [*history, 100]))["warnings"] == []
