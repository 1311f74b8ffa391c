"""A file that is cut, overwritten or extended while a command works on it is read as it was at the start."""

import hashlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support import proxy
from support.kafka import PATIENCE, eventually, loads_held
from tracegen import container, ftrace

BIG = 17 << 20  # over what is copied to memory


def trace_of(name, filling):
    main = ftrace.Task(tid=100, pid=100, name="main")
    events = ftrace.record([ftrace.begin(1_000, main, name), ftrace.end(3_000, main)])
    return container.htrace(container.record("filling", bytes(filling)), events)


def truncate(path, _filling):
    os.truncate(path, 0)


def overwrite(path, filling):
    """With another sound trace of the same size, which no later check would notice."""
    with path.open("r+b") as file:
        file.write(trace_of("new", filling))


def extend(path, filling):
    with path.open("ab") as file:
        file.write(trace_of("new", filling))


class Original:
    def __init__(self, folder, filling):
        self.path, self.filling = folder / "changing.htrace", filling
        self.path.write_bytes(trace_of("old", filling))
        self.sha256 = hashlib.sha256(self.path.read_bytes()).hexdigest()


@pytest.fixture(params=["small", "big", "big and open for writing"])
def original(request, tmp_path):
    """One for each way to take a snapshot: in memory, under a lease, and in a spool file."""
    made = Original(tmp_path, 1000 if request.param == "small" else BIG)
    with ExitStack() as stack:
        if "open" in request.param:
            stack.enter_context(made.path.open("r+b"))
        yield made


def finish(process):
    out, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return json.loads(out)


def start(program, *args):
    return program.start(*args, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("change", [truncate, overwrite, extend])
def test_ingest_decodes_what_it_hashed(db, tracedock, original, change):
    with loads_held(db) as next_blocked:
        load = start(tracedock, "ingest", original.path)
        next_blocked()  # at its claim: after the hash, before decoding
        change(original.path, original.filling)
    assert finish(load)["sha256"] == original.sha256
    assert db.column("SELECT name FROM slice") == ["old"]


def test_reload_decodes_what_it_hashed(db, tracedock, ingest, tmp_path):
    original = Original(tmp_path, BIG)
    ingest(original.path)
    with loads_held(db, "store.trace IN EXCLUSIVE MODE") as next_blocked:
        reload = start(tracedock, "reload", original.path)
        next_blocked()
        overwrite(original.path, BIG)
    assert finish(reload)["sha256"] == original.sha256
    assert db.column("SELECT name FROM slice") == ["old"]


def test_upload_sends_what_it_hashed(db, pipeline, tmp_path):
    pipeline.worker()
    for count, (change, filling) in enumerate([(truncate, BIG), (overwrite, BIG + 1), (overwrite, 1000)], 1):
        original = Original(tmp_path, filling)
        with closing(proxy.Proxy(int(pipeline.brokers.rpartition(":")[2]))) as relay:
            with relay.trap(b"tracedock") as first_request:  # it connects once it has the hash
                upload = start(
                    pipeline.run, "upload", original.path, "--brokers", relay.address, "--broker-timeout", "60s"
                )
                first_request.wait()
                change(original.path, filling)
            assert finish(upload)["sha256"] == original.sha256
        outcome = pipeline.outcomes(count)[-1]
        assert (outcome["status"], outcome["sha256"]) == ("loaded", original.sha256)
    assert db.column("SELECT name FROM slice") == ["old"] * 3


def stop_while_mapped(process, path):
    """Leaves the process stopped with the file mapped. False if it ended before that was seen."""
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        if os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
            return False
        if str(path) in Path(f"/proc/{process.pid}/maps").read_text():
            return True
        os.kill(process.pid, signal.SIGCONT)


def caught_inspecting(program, path):
    process = start(program, "inspect", path)
    if stop_while_mapped(process, path):
        return process
    process.communicate()
    return None


def test_inspect_survives_a_truncation(offline, tmp_path):
    original = Original(tmp_path, BIG)
    inspection = eventually(lambda: caught_inspecting(offline, original.path), "inspect to be caught at work")
    with ThreadPoolExecutor(1) as pool:
        try:
            cut = pool.submit(truncate, original.path, BIG)
            held_up = f"BREAKING  UNLCK {inspection.pid} "
            eventually(lambda: cut.done() or held_up in Path("/proc/locks").read_text(), "the truncation to begin")
        finally:
            inspection.send_signal(signal.SIGCONT)
    assert original.path.stat().st_size == 0
    assert finish(inspection)["sha256"] == original.sha256


def test_without_room_for_a_copy_a_change_ends_the_load(db, tracedock, tmp_path):
    original = Original(tmp_path, BIG)
    with loads_held(db) as next_blocked:
        load = start(tracedock, "ingest", original.path, "--spool-dir", tmp_path / "absent")
        next_blocked()
        overwrite(original.path, BIG)
    _, errors = load.communicate(timeout=PATIENCE)
    assert (load.returncode, "changed while in use" in errors) == (3, True), errors
    assert db.rows("SELECT * FROM upload") == []
