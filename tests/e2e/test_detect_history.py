"""detect on a team's history, from synthetic traces: reverts, ancestry, projects, corrections and acceptance."""

import hashlib
import itertools

import pytest

from tracegen import container, ftrace
from tracegen.ftrace import IDLE, Task, begin, end, switch

APP = Task(100, 100, "app")
METRIC = "cpu_time/app"


def commit(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


@pytest.fixture
def load(ingest):
    serials = itertools.count(1)

    def builds(milliseconds, first=0, **given):
        for number, length in enumerate(milliseconds, first):
            start = next(serials) * 10**9
            stop = start + length * 10**6
            events = [switch(start, IDLE, APP), begin(start, APP, "Draw"), end(stop, APP), switch(stop, APP, IDLE)]
            labels = {"build": f"b{number}", "commit": commit(number)[:10], "branch": "main", "scenario": "s", **given}
            ingest(container.htrace(ftrace.record(events)), *(f"--{name}={value}" for name, value in labels.items()))

    return builds


@pytest.fixture
def steps(tracedock, db):
    """Runs detect, and gives these columns of main's steps, on which its JSON and the view must agree."""

    def columns(names="build, verdict"):
        found = [c for c in tracedock.json("detect")["change_points"] if (c["metric"], c["branch"]) == (METRIC, "main")]
        stored = db.rows(f"SELECT {names} FROM change_point WHERE metric = %s AND branch = 'main'", METRIC)
        assert sorted(stored) == sorted(tuple(c[name] for name in names.split(", ")) for c in found)
        return sorted(stored)

    return columns


def add_commits(tracedock, count):
    lines = [f"{commit(n)} {commit(n - 1)}\n" if n else f"{commit(0)}\n" for n in reversed(range(count))]
    tracedock("commits", "add", "--branch", "main", input="".join(lines))


def test_a_step_reverted_four_builds_later_is_kept(load, steps):
    load([100, 101, 99, 100, 102, 100])
    load([150, 151, 149, 150], first=6)
    assert steps() == [("b6", "regression")]
    load([101], first=10)
    assert steps() == [("b6", "regression")]
    load([100, 99, 100], first=11)
    assert steps() == [("b10", "improvement"), ("b6", "regression")]


def test_builds_are_in_order_of_ancestry(tracedock, load, steps):
    load([100] * 6, first=3)
    load([150] * 3)  # a bisect measures old, slow commits
    assert steps() == [("b0", "regression")]
    add_commits(tracedock, 12)
    assert steps() == [("b3", "improvement")]
    load([200] * 3, first=9, branch="pr-1")  # merged fast-forward
    assert steps("build, commit_range") == [("b3", f"{commit(2)}..{commit(3)}"), ("b9", f"{commit(8)}..{commit(9)}")]


def test_projects_are_never_pooled(tracedock, load, steps):
    load([100] * 4 + [130] * 4, project="a")
    load([130] * 4 + [100] * 4, project="b")
    expected = [("a", "b4", "regression"), ("b", "b4", "improvement")]
    assert steps("project, build, verdict") == expected
    for flags in (["--project", "b"], ["--project", "b", "--baseline", "b0"]):
        assert {c["project"] for c in tracedock.json("detect", *flags)["change_points"]} == {"b"}
    wrong = [("--project", "nope"), ("--baseline", "b0")]
    assert [tracedock("detect", *flags, check=False).returncode for flags in wrong] == [5, 2]


@pytest.mark.parametrize("labels", [{"parts": 2}, {}], ids=["parts", "peers"])
def test_incomplete_runs_are_left_out(tracedock, load, labels):
    load([100] * 8, run=1, **labels)
    load([100] * 5, run=1, **labels)
    result = tracedock.json("detect")
    assert (result["change_points"], result["runs_left_out"]) == ([], 3)


def test_a_step_is_printed_once_with_its_metrics_commits_and_decoders(tracedock, db, load):
    load([100] * 4 + [150] * 4)
    result = tracedock.json("detect")
    assert len(result["change_points"]) > 1
    assert ({c["group"] for c in result["change_points"]}, result["warnings"]) == ({0}, [])
    text = tracedock("detect").stdout
    assert text.count("    step +50.0% at build b4, after b3: 100 ms to 150 ms\n") == 1
    assert text.count(f"    git log {commit(3)[:10]}..{commit(4)[:10]}\n") == 1
    assert text.count("    also regression of ") == len(result["change_points"]) - 1
    assert "decoder" not in text

    db.execute("UPDATE store.run SET commit = 'not a commit' WHERE build = 'b4'")
    for old, at_step in ((2, False), (4, True)):
        db.execute(
            "UPDATE store.trace SET decoder_version = 0"
            " WHERE trace_id IN (SELECT trace_id FROM store.trace ORDER BY 1 LIMIT %s)",
            old,
        )
        text = tracedock("detect").stdout
        assert "different decoder versions" in text
        assert ("the decoder version changes here" in text) == at_step
        assert db.rows("SELECT DISTINCT decoder_changed, commit_range FROM change_point") == [(at_step, None)]


@pytest.mark.parametrize("correction", [("delete", "--yes"), ("relabel", "--set", "branch=pr-1")], ids=lambda c: c[0])
@pytest.mark.parametrize("wrong", [range(4, 7), range(5)], ids=["newest", "oldest"])
def test_findings_go_with_corrected_runs(tracedock, load, steps, correction, wrong):
    load([100] * 4 + [150] * 3)
    assert steps() == [("b4", "regression")]
    for number in wrong:
        tracedock(*correction, "--build", f"b{number}")
    assert steps() == []


def test_an_accepted_step_stays_accepted(tracedock, db, load, steps):
    load([100] * 5 + [150] * 5 + [100] * 3)
    assert steps("build, accepted") == [("b10", False), ("b5", False)]
    tracedock("accept", "b5", METRIC, "--reason", "a new feature")
    assert db.rows("SELECT build, metric FROM change_point WHERE accepted") == [("b5", METRIC)]
    assert steps("build, accepted") == [("b10", False), ("b5", True)]
    assert f"{METRIC}, +50.0%: 100 ms to 150 ms (accepted)\n" in tracedock("detect").stdout
    tracedock("accept", "b10")
    tracedock("detect")
    assert db.rows("SELECT DISTINCT accepted FROM change_point WHERE build = 'b10'") == [(True,)]


def test_an_accepted_pull_request_is_accepted_where_it_is_merged(tracedock, load, steps):
    load([100] * 4 + [150] * 3)
    load([150], first=50, branch="pr-1")
    parents = {6: [5], 5: [4], 4: [3, 50], 50: [3], 3: [2], 2: [1], 1: [0], 0: []}
    lines = "".join(" ".join(map(commit, [child, *its])) + "\n" for child, its in parents.items())
    tracedock("commits", "add", "--branch", "main", input=lines)
    assert steps("build, accepted") == [("b4", False)]
    tracedock("accept", "b50", METRIC)
    assert steps("build, accepted") == [("b4", True)]
