"""The short form of tests/evaluation/causes."""

import shutil
import subprocess

import pytest

from evaluation.causes.cases import all_cases
from evaluation.causes.judge import Judge, Outcome
from evaluation.causes.record import record
from evaluation.causes.short import short_cases
from support.program import BINARY


@pytest.mark.long
def test_the_lead_is_the_function_that_changed_and_none_for_a_wait(db, tmp_path):
    probe = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", tmp_path / "probe.data", "true"]
    if not shutil.which("perf") or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("perf cannot record here")
    record(short_cases(), tmp_path / "corpus", run_count=4)
    judge = Judge(BINARY, db.url, tmp_path / "corpus", tmp_path)
    outcomes = list(judge.outcomes(judge.manifest["cases"]))
    assert len(outcomes) == 5
    assert [str(outcome) for outcome in outcomes if not outcome.is_right] == []


@pytest.mark.plain_only
def test_every_edit_of_the_full_evaluation_still_applies():
    planted = [case for case in all_cases() if case.expect]
    assert len(planted) >= 48
    assert all(case.candidate.source != case.baseline.source for case in planted)


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("expect", "verdict", "kind", "name", "is_right"),
    [
        (["a::Blur"], "regression", "function", "a::Blur[abi:cxx11](a::Image const&) const [clone .isra.0]", True),
        (["main.(*index).post"], "regression", "function", "main.(*index).post", True),
        (["main.(*index).post"], "regression", "function", "main.(*index).post.func1", False),
        (["parse"], "regression", "function", "parse_time", False),
        (["parse"], "regression", "slice", "parse", False),
        (["parse"], "pass", "function", "parse", False),
        ([], "regression", "wait", "sleeping", True),
        ([], "regression", "function", "main", False),
    ],
)
def test_only_the_changed_function_on_a_red_gate_counts(expect, verdict, kind, name, is_right):
    assert Outcome({"expect": expect}, verdict, [{"kind": kind, "name": name}]).is_right == is_right
