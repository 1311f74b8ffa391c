"""`commits add`, on what a real git prints."""

import pytest

from support.history import History, git
from support.roles import login


@pytest.fixture
def history(tracedock, tmp_path):
    history = History(tracedock, tmp_path / "repository")
    for name, *parents in (["m1"], ["m2", "m1"], ["p", "m1"], ["m3", "m2", "p"], ["m4", "m3"], ["m5", "m4"]):
        history.commit(name, *parents)
    return history


def on_main(history, db):
    names = {value: name for name, value in history.hashes.items()}
    sql = "SELECT commit FROM branch_commit JOIN commit USING (project, commit) WHERE NOT is_dropped ORDER BY place"
    return [names[commit] for commit in db.column(sql)]


def shallow_list(history, name, depth):
    git(history.folder, "branch", "--force", "tip", history.hashes[name])
    clone = history.folder.parent / f"{name}-{depth}"
    git(history.folder, "clone", f"--depth={depth}", "--branch=tip", history.folder.as_uri(), str(clone))
    return git(clone, "rev-list", "--parents", "HEAD")


@pytest.mark.parametrize("heads", [["m5"], ["m2", "m5", "m5"], ["m5", "m3", "m1"]])
def test_the_order_of_calls_does_not_matter(history, db, heads):
    for head in heads:
        history.send(head, "--branch", "main")
    assert on_main(history, db) == ["m1", "m2", "m3", "m4", "m5"]
    assert db.value("SELECT count(*) FROM commit") == 6


def test_a_deeper_list_completes_shallow_ones(history, tracedock, db):
    for head, depth in ("m2", 1), ("m5", 2):
        tracedock("commits", "add", "--branch", "main", input=shallow_list(history, head, depth))
    assert on_main(history, db) == ["m2", "m4", "m5"]
    history.propose("topic", "m4")
    assert on_main(history, db) == ["m1", "m2", "m3", "m4", "m5"]
    tracedock("commits", "add", input=shallow_list(history, "m3", 1))
    assert db.value("SELECT cardinality(parents) FROM commit WHERE commit = %s", history.hashes["m3"]) == 2


def test_a_force_push_drops_commits_and_a_repeated_call_does_not_bring_them_back(history, db):
    history.send("m5", "--branch", "main")
    history.push("rewritten", "m3")
    history.send("m5", "--branch", "main")
    assert on_main(history, db) == ["m1", "m2", "m3", "rewritten"]
    history.push("restored", "m5")
    assert on_main(history, db) == ["m1", "m2", "m3", "m4", "m5", "restored"]


def test_a_file_saved_on_windows_under_the_role_of_the_gate(history, tracedock, db, tmp_path):
    lines = git(history.folder, "rev-list", "--parents", history.hashes["m3"])
    (tmp_path / "list").write_text("\n" + lines.upper() + "\n\n", encoding="utf-8-sig", newline="\r\n")
    with login(db, "gate") as gate:
        flags = ["--branch", "main", "--project", "camera", "--database-url", gate.url]
        added = tracedock.json("commits", "add", tmp_path / "list", *flags)
    assert added == {"project": "camera", "listed": 4, "new": 4}
    assert on_main(history, db) == ["m1", "m2", "m3"]
    assert db.column("SELECT DISTINCT project FROM commit") == ["camera"]


A, B, C = ("a" * 40, "b" * 40, "c" * 40)


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (f"{C} {C}", "its own ancestor"),
        (f"{B} {C}\n{C} {A}", "its own ancestor"),
        (f"{A} {C}", "had other parents before"),
        (f"{C}\nabc1234 Fix it", 'line 2: "abc1234" is not a full commit hash'),
        (f"{C} {A}\r{A} {B}", "is not a full commit hash"),
        ("\n", "no commit is listed"),
    ],
)
def test_a_bad_list_stores_nothing(tracedock, db, lines, complaint):
    tracedock("commits", "add", input=f"{A} {B}")
    done = tracedock("commits", "add", "--branch", "main", input=lines, check=False)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert db.rows("SELECT commit, parents FROM commit ORDER BY place") == [(B, []), (A, [B])]
