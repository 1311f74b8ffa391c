"""Symbols over HTTP: what one project's token can do to another's, and the process that reads them."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.kafka import eventually
from support.program import Ingest
from support.server import serving, serving_new_database
from support.stack import ROOT
from test_symbols import (
    KALLSYMS,
    KERNEL_ID,
    LIBRARY,
    build_id,
    compile_c,
    everything,
    kernel_samples,
    names,
    run,
    samples_in,
)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return tmp_path_factory.mktemp("archive")


@pytest.fixture(scope="module")
def server(postgres, template, archive):
    with serving_new_database(postgres, template, "--archive", archive) as server:
        yield server


@pytest.fixture
def load(server, tmp_path):
    return Ingest(server.run, tmp_path)


@pytest.fixture
def library(tmp_path):
    """With a build id of its own."""
    return compile_c(
        LIBRARY, tmp_path / "libx.so", "-g", "-shared", "-fPIC", f"-Wl,--build-id=0x{os.urandom(20).hex()}"
    )


def send(server, file, project="default", **params):
    body = file.read_bytes() if isinstance(file, Path) else file
    return server.post("/api/v1/symbols", server.token("write", project), body, params=params)


def test_all_traces_get_the_names_and_only_the_own_are_counted(server, load, library):
    own = load(samples_in(library, ["near", "hidden"]))
    others = [load(samples_in(library, [function]), "--project", "other") for function in ("far", "hidden")]
    assert send(server, library, name="out/libx.so").json == {
        "file": "out/libx.so",
        "status": "added",
        "build_id": build_id(library),
        "symbols": server.db.value("SELECT symbols FROM symbol_file WHERE build_id = %s", build_id(library)),
        "traces_updated": 1,
        "traces_to_reload": [],
        "warnings": [],
    }
    assert [names(server.db, trace) for trace in (own, *others)] == [["near", "hidden"], ["far"], ["hidden"]]
    server.db.execute("UPDATE store.trace SET sha256 = 'another' WHERE trace_id = %s", own)
    assert everything(server.db, own) == everything(server.db, load(samples_in(library, ["near", "hidden"])))
    assert send(server, library, "other").json["status"] == "unchanged"


def test_a_failure_in_the_trace_of_another_project_is_only_logged(server, load, library):
    own, other = load(samples_in(library, ["near"])), load(samples_in(library, ["far"]), "--project", "other")
    server.db.execute(f"ALTER TABLE store.trace ADD CONSTRAINT stuck CHECK (1 / (trace_id - {other}) < 2) NOT VALID")
    reply = send(server, library)
    assert (reply.status, reply.json["warnings"], names(server.db, own)) == (200, [], ["near"])
    assert str(other) not in reply.text and f"trace {other}" in server.log
    assert send(server, library, "other").refusal == (422, "db_refused")
    server.db.execute("ALTER TABLE store.trace DROP CONSTRAINT stuck")
    assert send(server, library, "other").json["traces_updated"] == 1


def test_defined_metrics_follow_from_the_archive(server, load, library, archive, tmp_path):
    definition = {
        "name": "named",
        "unit": "count",
        "sql": "SELECT count(*) FROM perf_sample JOIN perf_callchain USING (trace_id, callchain_id)"
        " WHERE trace_id = $1 AND name = 'far'",
    }
    (tmp_path / "metrics.json").write_text(json.dumps({"metrics": [definition]}))
    server.run("metrics", "add", tmp_path / "metrics.json", "--project", "lean")
    trace = load(samples_in(library, ["far"]), "--project", "lean", "--detail", "on-demand", "--archive", archive)
    sql = "SELECT value FROM metric WHERE trace_id = %s AND name = 'named'"
    assert server.db.value(sql, trace) == 0
    assert send(server, library, "lean").json["warnings"] == []
    assert server.db.value(sql, trace) == 1


def test_a_token_replaces_only_what_its_project_stored(server, load, library, tmp_path):
    trace = load(samples_in(library, ["near"]))
    stripped, forged = tmp_path / "stripped", tmp_path / "forged"
    run("strip", "-o", stripped, library)
    run("objcopy", "--redefine-sym", "near=forged", "--add-symbol", "more=.text:1,function", library, forged)
    stored = "SELECT * FROM symbol_file ORDER BY build_id"

    assert send(server, stripped).json["status"] == "added"
    before = server.db.rows(stored)
    refused = send(server, forged, "other").json
    assert (refused["status"], len(refused["warnings"]), server.db.rows(stored)) == ("kept", 1, before)
    assert send(server, library).json["status"] == "improved"
    assert send(server, forged, "other").json["status"] == "kept"
    assert names(server.db, trace) == ["near"]


def test_an_operator_takes_wrong_symbols_back(server, load, library, tmp_path):
    trace = load(samples_in(library, ["hidden"]))
    forged = tmp_path / "forged"
    run(
        "objcopy",
        "--redefine-sym",
        "hidden=forged",
        "--strip-debug",
        "--add-symbol",
        "more=.text:1,function",
        library,
        forged,
    )
    send(server, forged, "other")
    assert names(server.db, trace) == ["forged"]

    manual = (ROOT / "docs/api.md").read_text()
    server.db.execute(manual.split("```sql")[1].split("```")[0].replace("'BUILD_ID'", f"'{build_id(library)}'"))
    server.run("symbols", "add", library)
    assert send(server, forged, "other").json["status"] == "kept"
    assert names(server.db, trace) == ["hidden"]


def test_kallsyms_needs_its_build_id_and_its_name_opens_no_file(server, load, tmp_path):
    trace = load(kernel_samples("_text"))
    path = tmp_path / "[kernel.kallsyms]" / KERNEL_ID / "kallsyms"
    path.parent.mkdir(parents=True)
    path.write_text(KALLSYMS)
    assert send(server, path, name=path).refusal == (400, "usage")
    assert send(server, b"", name=path, kernel_build_id=KERNEL_ID).status == 422
    assert send(server, path, kernel_build_id="xyz").refusal == (400, "usage")
    assert send(server, path, **{"kernel-build-id": KERNEL_ID}).json["traces_updated"] == 1
    assert names(server.db, trace)[:2] == ["schedule", "do_idle"]


def test_files_that_cannot_serve(server, library):
    for file in b"hello", library.read_bytes()[:200]:
        assert send(server, file).status == 422


def jobs_of(server):
    tasks = Path(f"/proc/{server.process.pid}/task")
    children = (Path(f"/proc/{pid}") for task in tasks.iterdir() for pid in read_if_there(task / "children").split())
    return [int(child.name) for child in children if read_if_there(child / "comm") == "tracedock-job\n"]


def read_if_there(path):
    try:
        return path.read_text()
    except OSError:
        return ""


@contextmanager
def symbols_locked(db):
    """Keeps jobs from ending."""
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK store.symbol_file")
        yield


def await_lock_waits(db, count):
    sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    eventually(lambda: db.value(sql) == count, "jobs at the lock")


@pytest.mark.threads
def test_jobs_take_turns_and_a_crash_costs_one_request(server, library):
    server.token("write")
    with ThreadPoolExecutor() as pool:
        with symbols_locked(server.db):
            replies = [pool.submit(send, server, library) for _ in range(3)]
            await_lock_waits(server.db, 2)
            assert server.get("/api/v1/verdicts/0", server.token("write")).status == 404
            first, _second = jobs_of(server)
            os.kill(first, signal.SIGKILL)
        done = sorted((reply.result() for reply in replies), key=lambda reply: reply.status)
    assert [reply.status for reply in done] == [200, 200, 422]
    assert done[2].json["error"] == {"code": "worker_crashed", "message": "the job's process died of signal 9 (Killed)"}
    assert jobs_of(server) == []


@pytest.mark.long
def test_a_job_ends_with_its_time_or_its_client(db, library):
    with serving(db, "--job-timeout", "3s") as server, symbols_locked(db):
        connection = server.connect()
        connection.request(
            "POST", "/api/v1/symbols", library.read_bytes(), {"Authorization": f"Bearer {server.token('write')}"}
        )
        await_lock_waits(db, 1)
        connection.close()
        server.await_log("cancelled")
        assert jobs_of(server) == []
        assert "--job-timeout" in send(server, library).json["error"]["message"]
    assert db.rows("SELECT * FROM symbol_file") == []


@pytest.mark.long
@pytest.mark.parametrize("ends_in_time", [True, False])
def test_a_stopping_server_gives_a_job_the_drain_timeout(db, library, ends_in_time):
    with serving(db, "--drain-timeout", "20s" if ends_in_time else "100ms") as server, ThreadPoolExecutor() as pool:
        with symbols_locked(db):
            reply = pool.submit(send, server, library)
            await_lock_waits(db, 1)
            (job,) = jobs_of(server)
            server.process.terminate()
            server.await_log("stopping")
            if not ends_in_time:
                assert server.process.wait(10) == 0
        assert (reply.exception() is None and reply.result().status == 200) == ends_in_time
    eventually(lambda: not read_if_there(Path(f"/proc/{job}/cmdline")), "the job's end")
    assert db.value("SELECT count(*) FROM symbol_file") == ends_in_time


def test_a_file_is_read_within_the_memory_limit(db):
    kallsyms = "".join(f"{0xFFFFFFFF81000000 + 16 * i:x} T function_{i}\n" for i in range(100_000))
    with serving(db, "--max-memory", "1MiB") as server:
        assert send(server, (KALLSYMS + kallsyms).encode(), kernel_build_id=KERNEL_ID).refusal == (413, "too_large")
