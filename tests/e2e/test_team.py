"""The short form of tests/evaluation/team.py."""

import pytest

from evaluation.team import simulate
from support.program import BINARY


@pytest.mark.long
def test_a_teams_regressions_never_pass_and_its_innocent_builds_are_not_red(db):
    verdicts = simulate(BINARY, db.url, commits=14, seed=1)
    assert verdicts["planted"].total() >= 2
    assert verdicts["planted"]["pass"] == verdicts["early"]["pass"] == 0
    assert verdicts["innocent"]["regression"] == 0
    assert verdicts["innocent"]["pass"] >= 0.7 * verdicts["innocent"].total()
