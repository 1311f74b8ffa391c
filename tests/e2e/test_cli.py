"""The command line: settings, labels, input, output and exit statuses."""

import hashlib
import json
import os
import pty
import re
import socket
import subprocess
import time

import pytest

from support.recordings import perf_recording
from support.stack import ROOT


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "perf.data"
    path.write_bytes(perf_recording())
    return path


@pytest.fixture
def closed_port():
    """A port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_manual_names_every_command_and_flag(offline):
    manual = (ROOT / "docs/commands.md").read_text()
    commands = re.findall(r"^  (\w+)", offline("--help").stdout, re.M)
    assert {"inspect", "migrate", "ingest", "status"} <= set(commands)
    for command in commands:
        flags = re.findall(r"^  (-\S+)", offline(command, "--help").stdout, re.M)
        assert flags
        assert [name for name in (command, *flags) if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Usage"),
        (["load"], 'no command "load"'),
        (["inspect"], "takes FILE..."),
        (["migrate", "x"], "only flags"),
        (["migrate"], "TRACEDOCK_DATABASE_URL"),
        (["inspect", "x", "--build=1"], "no flag --build"),
        (["inspect", "x", "--threads"], "needs a value"),
        (["inspect", "x", "--threads=-1"], "whole number"),
        (["inspect", "x", "--max-memory=lots"], "a size"),
        (["inspect", "x", "--sha256=abc"], "64 hex digits"),
        (["inspect", "x", "y", "--sha256", "0" * 64], "single file"),
        (["inspect", "no-such-file"], "No such file"),
        (["inspect", "."], "Is a directory"),
        (["ingest", "x", "--build", "--json"], "--build needs a value"),
        (["ingest", "x", "--label", "plain"], "NAME=VALUE"),
        (["ingest", "x", "--build=1", "--label=build=2"], "twice"),
        (["ingest", "x", "--build", "x" * 513], "limit is 512"),
        (["ingest", "x", "--build", "a\nb"], "control character"),
        (["ingest", "x", "--build", os.fsdecode(b"\xff")], "invalid UTF-8"),
        (["ingest", "x", *(f"--label=k{n}=v" for n in range(65))], "more than 64"),
        (["ingest", "x", "--recorded-at=03/04/2026"], "such as 2026-03-01"),
        (["ingest", "x", "--recorded-at=2026-02-30"], "such as 2026-03-01"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(offline, args, message):
    done = offline(*args, check=False)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_flag_beats_a_variable_and_sizes_take_units(offline, trace):
    small = {"TRACEDOCK_MAX_BLOB_SIZE": "0.5KiB"}
    error = offline.json("inspect", trace, env=small, check=False)["error"]
    assert error["code"] == "too_large"
    assert "limit of 512 (--max-blob-size)" in error["message"]
    assert offline.json("inspect", "--max-blob-size", "1 mb", trace, env=small)["status"] == "valid"
    assert "limit of 100 " in offline("inspect", trace, "--max-blob-size=0.1kB", check=False).stderr


def test_inspect_and_ingest_agree(tracedock, trace):
    inspected, ingested = tracedock.json("inspect", trace), tracedock.json("ingest", trace)
    shared = inspected.keys() - {"status", "quality_details", "profile_gaps"}
    assert {name: ingested[name] for name in shared} == {name: inspected[name] for name in shared}
    assert inspected["sha256"] == hashlib.sha256(trace.read_bytes()).hexdigest()
    assert re.search(r"perf_sample +3\n", tracedock("inspect", trace).stdout)


def test_times_past_2_to_the_53_stay_exact(ingest):
    assert ingest.result(perf_recording(start=2**60 + 1))["start_ts"] == str(2**60 + 1)


def test_ingest_goes_on_after_a_rejected_file(db, tracedock, trace, tmp_path):
    empty = tmp_path / os.fsdecode(b"empty\xff\n")
    empty.touch()
    done = tracedock("ingest", "--json", empty, trace, trace, check=False)
    assert done.returncode == 1
    assert "unknown_format" in done.stderr
    assert [result["status"] for result in json_lines(done)] == ["rejected", "loaded", "duplicate"]
    assert db.value("SELECT count(*) FROM upload") == 3


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_is_spooled(tracedock, tmp_path, name):
    data = perf_recording(2_000)
    result = tracedock.json("ingest", name, "--spool-dir", tmp_path, input=data, text=False)
    assert (result["sha256"], result["events"]) == (hashlib.sha256(data).hexdigest(), 2_000)
    assert list(tmp_path.iterdir()) == []


def test_endless_input_stops_at_the_size_limit(offline):
    assert offline.json("inspect", "/dev/zero", "--max-blob-size=1M", check=False)["error"]["code"] == "too_large"


def test_labels_stay_text(db, ingest):
    hostile = "'); DROP TABLE x; -- \"\\u0000 构建"
    result = ingest.result(perf_recording(), "--build", hostile, "--commit= abc\r", "--label", "a=b=c", "--model=")
    assert result["labels"] == {"build": hostile, "commit": "abc", "a": "b=c"}
    assert db.one("SELECT build, commit, model, labels FROM upload") == (hostile, "abc", None, result["labels"])


def test_recorded_at_takes_the_usual_spellings(ingest):
    for spelling in [
        "2026-03-01",
        "2026-03-01T00:00:00Z",
        "2026-03-01t00:00:00z",
        "2026-03-01 00:00:00",
        "2026-03-01 00:00:00 UTC",
        "2026-03-01 08:00:00 +0800",
        "2026-02-28T19:00:00-05:00",
        "20260301",
        "20260301T000000Z",
        "1772323200",
        "@1772323200",
        "1772323200000",
    ]:
        labels = ingest.result(perf_recording(), "--recorded-at", spelling)["labels"]
        assert labels == {"recorded_at": "2026-03-01T00:00:00Z"}, spelling


def test_status_finds_an_upload_by_any_of_its_names(tracedock, ingest, trace):
    result = ingest.result(trace, "--build=1")
    del result["file"]
    ingest.result(b"junk", "--build=2")
    for key in (result["upload_id"], result["trace_id"], result["sha256"][:10].upper(), trace, "--build=1"):
        assert tracedock.json("status", key) == result
    assert [upload["status"] for upload in json_lines(tracedock("status", "--json"))] == ["rejected", "loaded"]
    assert "unknown_format" in tracedock("status", "--limit=1").stdout
    assert tracedock("status", "unknown", check=False).returncode == 5


@pytest.mark.parametrize("command", [["migrate"], ["status"], ["ingest", __file__]])
def test_an_unreachable_database_exits_with_3(offline, closed_port, command):
    done = offline(*command, f"--database-url=postgresql://me:hunter2@127.0.0.1:{closed_port}/db", check=False)
    assert done.returncode == 3
    assert "db_unavailable" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    "flag",
    [
        "--database-url=postgresql://me:x@hunter2@127.0.0.1:{port}/db",
        "--database-url=postgresql://me:hunter2/x@127.0.0.1:{port}/db",
        "--database-url=postgresql://me:hunter2%zz@127.0.0.1:{port}/db",
        "--database-url=me:hunter2@127.0.0.1:{port}/db",
        "--database-url=host=127.0.0.1 port={port} password=my hunter2",
        "--databse-url=postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_a_mistyped_url_does_not_show_its_password(offline, closed_port, flag):
    done = offline("migrate", "--json", flag.format(port=closed_port), check=False)
    assert done.returncode == 2
    assert "hunter2" not in done.stdout + done.stderr


def test_slow_work_shows_progress_on_a_terminal(db, tracedock, trace):
    trace.write_bytes(perf_recording(20_000))
    screen, terminal = pty.openpty()
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK store.trace IN SHARE MODE")
        load = tracedock.start("ingest", trace, env={"TERM": "xterm"}, stdout=subprocess.DEVNULL, stderr=terminal)
        while not db.rows("SELECT FROM pg_locks WHERE NOT granted AND relation = 'store.trace'::regclass"):
            assert load.poll() is None
        time.sleep(0.4)  # the bar waits before it first shows
    assert load.wait() == 0
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert re.fullmatch(r"(\rperf\.data \[[# ]{30}\] +\d+%)+\r\x1b\[K(.*warning: .*\n)*", shown)


def test_a_result_that_cannot_be_written_is_a_failure(offline, trace):
    with open("/dev/full", "w") as full:
        assert offline.start("inspect", trace, stdout=full).wait() == 3
