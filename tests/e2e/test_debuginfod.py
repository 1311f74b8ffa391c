"""Binaries from debuginfod, played by a server of the tests' own on the loopback interface."""

import base64
import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from test_binaries import (  # noqa: F401
    INLINING,
    SHARED,
    callers_are_known,
    halves,
    inside_inlined,
    library,
    split,
    unwindable,
)
from test_symbols import build_id, compile_c, names, samples_in

# ruff: noqa: F811

PASSWORD = "s3cr3t"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.credentials.add(self.headers["Authorization"])
        body = server.files.get(self.path, b"")
        if server.fault == "silent":
            server.ending.wait()
            return
        self.send_response(server.fault if isinstance(server.fault, int) else 200 if body else 404)
        self.send_header("Location", "/elsewhere")
        if server.fault != "endless":
            self.send_header("Content-Length", str(len(body) + (server.fault == "cut")))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)
            while server.fault == "endless":
                self.wfile.write(bytes(65536))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, fault=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fault, self.files, self.requests, self.credentials = fault, {}, [], set()
        self.ending = threading.Event()
        self.url = f"http://me:{PASSWORD}@127.0.0.1:{self.server_port}/base/"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def offer(self, executable, debuginfo, identity=None):
        for kind, path in ("executable", executable), ("debuginfo", debuginfo):
            self.files[f"/base/buildid/{identity or build_id(path)}/{kind}"] = path.read_bytes()
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda fault=None: servers.enter_context(Server(fault))


@pytest.fixture
def two_traces(library, tmp_path):
    for name in "hidden", "puts@plt":
        (tmp_path / name).write_bytes(samples_in(library, [name]))
    return tmp_path / "hidden", tmp_path / "puts@plt"


def all_names(db):
    return db.column("SELECT function FROM profile_function ORDER BY trace_id")


def test_the_first_server_that_has_a_file_names_every_trace(halves, two_traces, serve, tracedock, db):
    empty, full = serve(), serve().offer(*halves)
    done = tracedock("ingest", *two_traces, "--debuginfod-urls", f"{empty.url} {full.url}")
    assert all_names(db) == ["hidden", "puts@plt"]
    assert sorted(empty.requests) == sorted(full.requests) == sorted(full.files)
    assert full.credentials == {"Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()}
    assert ("debuginfod at" in done.stderr, db.rows("SELECT * FROM symbol_file")) == (False, [])


def test_a_cache_that_is_too_small_costs_a_download_for_each_trace(halves, two_traces, serve, tracedock, db):
    server = serve().offer(*halves)
    tracedock("ingest", *two_traces, "--debuginfod-urls", server.url, "--binary-cache", "1KiB")
    assert (all_names(db), len(server.requests)) == (["hidden", "puts@plt"], 4)


def test_no_server_is_asked_unless_listed_and_needed(library, halves, two_traces, serve, tracedock):
    server = serve().offer(*halves)
    tracedock("ingest", two_traces[0], env={"DEBUGINFOD_URLS": server.url})
    tracedock("symbols", "add", library)
    tracedock("ingest", two_traces[1], "--debuginfod-urls", server.url)
    assert server.requests == []


def test_a_server_completes_a_stripped_file(halves, two_traces, serve, tracedock, db):
    tracedock("symbols", "add", halves[0])
    tracedock("ingest", *two_traces, "--debuginfod-urls", serve().offer(*halves).url)
    assert all_names(db) == ["hidden", "puts@plt"]


def test_it_unwinds_and_leaves_nothing_to_reload(unwindable, serve, tracedock, ingest, db):
    program, data = unwindable
    ingest(data, "--debuginfod-urls", serve().offer(*split(program)).url)
    assert callers_are_known(db)
    assert "reload" not in tracedock("symbols", "add", program).stdout


def test_inlined_functions_of_a_short_build_id_outlast_poorer_symbols(serve, tracedock, ingest, db, tmp_path):
    short = compile_c(INLINING, tmp_path / "short.so", *SHARED, "-Wl,--build-id=md5")
    recording = inside_inlined(short).replace(
        b"\x10\0\0\0" + bytes.fromhex(build_id(short)), b"\x14\0\0\0" + bytes.fromhex(build_id(short))
    )
    stripped, debug = split(short)
    ingest(recording, "--debuginfod-urls", serve().offer(stripped, debug).url)
    assert set(all_names(db)) == {"host", "inlined_from_a_header"}
    tracedock("symbols", "add", stripped)
    assert set(all_names(db)) == {"host", "inlined_from_a_header"}


@pytest.mark.parametrize(
    ("fault", "flags", "says", "requests"),
    [
        (503, [], "HTTP 503", 1),
        (302, [], "redirects are not followed", 1),
        ("silent", ["--debuginfod-timeout", "300ms"], "--debuginfod-timeout has run out", 1),
        ("cut", [], "gave no debuginfo", 2),
        ("endless", ["--debuginfod-max-size", "1MiB"], "more than --debuginfod-max-size", 2),
        (None, ["--debuginfod-max-size", "1KiB"], "more than --debuginfod-max-size", 2),
    ],
)
def test_a_failure_is_logged_and_remembered(halves, two_traces, serve, tracedock, db, fault, flags, says, requests):
    server = serve(fault).offer(*halves)
    log = tracedock("ingest", *two_traces, "--debuginfod-urls", server.url, *flags).stderr
    assert (all_names(db), len(server.requests)) == (["[unknown]"] * 2, requests)
    assert says in log
    assert PASSWORD not in log


def test_absent_and_lying_servers_give_way_to_the_next(library, halves, two_traces, serve, tracedock, db, tmp_path):
    another_build = compile_c(library.with_suffix(".c").read_text().replace("hidden", "wrong"), tmp_path / "b", *SHARED)
    liar = serve().offer(library.with_suffix(".c"), another_build, identity=build_id(library))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        absent = f"http://me:{PASSWORD}@127.0.0.1:{unheard.getsockname()[1]}"
        urls = f"{absent},{liar.url},{serve().offer(*halves).url}"
        log = tracedock("ingest", *two_traces, "--debuginfod-urls", urls).stderr
    assert all_names(db) == ["hidden", "puts@plt"]
    assert [log.count(text) for text in ("connect", "another build id", "ELF header", PASSWORD)] == [1, 1, 1, 0]


def test_a_bad_url_is_not_quoted(two_traces, offline, tmp_path):
    for url in f"me:{PASSWORD}@127.0.0.1", f"file://{tmp_path}/{PASSWORD}":
        done = offline("inspect", two_traces[0], "--debuginfod-urls", url, check=False)
        assert (done.returncode, "number 1" in done.stderr, PASSWORD in done.stderr) == (2, True, False)


def test_a_worker_asks_once_and_keeps_the_password(library, halves, serve, pipeline, db):
    server = serve().offer(*halves)
    worker = pipeline.worker("--debuginfod-urls", server.url, "--jobs", 1)
    for name in "hidden", "far":
        assert names(db, pipeline.upload(samples_in(library, [name]), "--wait")["trace_id"]) == [name]
    assert len(server.requests) == 2
    with open(f"/proc/{worker.process.pid}/cmdline") as command_line:
        assert PASSWORD not in command_line.read()
