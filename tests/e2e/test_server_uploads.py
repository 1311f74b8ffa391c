"""Uploads by HTTP, their outcomes, and their originals. Each test has a build or a project of its own."""

import gzip
import hashlib
import json
import random
import signal
import socket
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from support.archive import Folder, name_of
from support.chunks import BrokerProxy
from support.database import temporary_database
from support.kafka import PATIENCE, Pipeline, eventually, loads_held, small_trace
from support.s3 import ACCESS_KEY, SECRET_KEY, ScriptedS3, seaweed
from support.s3 import reply as s3_reply
from support.server import serving
from support.tls import certificate
from tracegen import container, ftrace, perfetto

UPLOADS = "/api/v1/uploads"
CHUNK_SIZE = 768 * 1024
RESULTS = b"# tracedock values\nlaunch=412ms\n"


def unique():
    return uuid.uuid4().hex


def chunked_trace(size=2_000_000):
    """Synthetic, and hard to compress."""
    main = ftrace.Task(tid=100, pid=100, name="main")
    events = []
    for number in range(size // 800):
        name = random.randbytes(400).hex()
        events += [ftrace.begin(1_000 * number + 1, main, name), ftrace.end(1_000 * number + 500, main)]
    return container.htrace(ftrace.record(events))


def send(server, body=None, *, project="default", key=None, **params):
    headers = {"Idempotency-Key": key} if key is not None else None
    return server.post(UPLOADS, server.token("upload", project), body, params=params, headers=headers)


def load(server, body=None, **options):
    reply = send(server, body, wait="true", **options)
    assert reply.status == 200, reply.text
    return reply.json


def ask(server, upload_id, project="default", **params):
    return server.get(f"{UPLOADS}/{upload_id}", server.token("upload", project), params=params)


def download(server, trace_id, project="default"):
    return server.get(f"/api/v1/traces/{trace_id}/file", server.token("read", project))


def runs(server, build):
    return server.db.value("SELECT count(*) FROM run WHERE build = %s", build)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="module")
def shared(stack, template, archive, tmp_path_factory):
    """A pipeline with a worker, and its database."""
    with (
        temporary_database(stack.database_url, template) as db,
        closing(Pipeline(stack.brokers, db.url, tmp_path_factory.mktemp("pipeline"))) as pipeline,
    ):
        pipeline.run.settings |= archive.settings
        pipeline.worker()
        yield db, pipeline


@pytest.fixture(scope="module")
def server(shared):
    db, pipeline = shared
    with serving(db, "--database-connections", 2, pipeline=pipeline) as server:
        yield server


@pytest.fixture
def build():
    return unique()


def test_slips_with_curl_are_named_and_load_nothing(server, build, tmp_path):
    text = tmp_path / "run.systrace"
    text.write_text("# tracer: nop\n main-1 (1) [000] .... 1.000000: tracing_mark_write: B|1|draw\n")
    (tmp_path / "run.htrace").write_bytes(small_trace(build))

    def answer(*words, path=UPLOADS, token=None):
        login = f"Authorization: Bearer {server.token() if token is None else token}"
        command = ["curl", "-sS", "--noproxy", "*", "-H", login, *words, f"{server.url}{path}?build={build}&wait=true"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    for said, refusal in (
        ("as curl's -d makes", answer("-d", f"@{text}")),
        ("-T needs -X POST", answer("-T", text)),
        ("two slashes", answer("-X", "POST", "-T", text, path=f"/{UPLOADS}")),
        ("has no token", answer("-X", "POST", "-T", text, token="")),
    ):
        assert said in refusal["error"]["message"]
    assert answer("-d", "@run.htrace")["status"] == answer("-d", "no trace")["status"] == "rejected"
    assert runs(server, build) == 0
    assert answer("--data-binary", f"@{text}")["events"] == 1
    benchmark = {"name": "draw", "run_type": "iteration", "real_time": 5, "cpu_time": 4, "time_unit": "ns"}
    assert answer("-d", json.dumps({"context": {}, "benchmarks": [benchmark]}))["status"] == "loaded"


def test_curl_sends_a_trace_and_gets_it_back(server, build, tmp_path):
    trace = chunked_trace()
    (tmp_path / "run.htrace").write_bytes(trace)
    digest = hashlib.sha256(trace).hexdigest()

    def curl(*words):
        command = ["curl", "-sSf", "--noproxy", "*", "-H", f"Authorization: Bearer {server.token()}", *words]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=PATIENCE)

    query = f"build={build}&model=Mate%2060&label=lab=east&metric=launch=412ms&sha256={digest}&wait=true"
    curl("-X", "POST", "-T", "run.htrace", f"{server.url}{UPLOADS}?{query}")
    trace_id, labels, size = server.db.rows("SELECT trace_id, labels, size FROM upload WHERE build = %s", build)[0]
    assert (labels, size) == ({"project": "default", "build": build, "model": "Mate 60", "lab": "east"}, len(trace))
    values = "SELECT name, value FROM run_result JOIN run_trace USING (run_id) WHERE trace_id = %s"
    assert server.db.rows(values, trace_id) == [("launch", 412e6)]

    curl("-OJ", f"{server.url}/api/v1/traces/{trace_id}/file")
    assert (tmp_path / f"trace-{trace_id}.htrace").read_bytes() == trace


def test_a_queued_upload_says_so_until_it_has_the_outcome_that_status_gives(server, build):
    trace = small_trace(build)
    with loads_held(server.db) as next_blocked:
        sent = send(server, iter([trace[:100], trace[100:]]), build=build)
        upload_id = sent.json["upload_id"]
        assert (sent.status, sent.json["status"], sent.json["size"]) == (202, "queued", len(trace))
        assert sent.json["sha256"] == hashlib.sha256(trace).hexdigest()
        assert sent.headers["Location"] == f"{server.url}{UPLOADS}/{upload_id}"
        next_blocked()
        queued = ask(server, upload_id)
        assert (queued.status, queued.json["status"], queued.json["state"]) == (202, "queued", "loading")
        assert ask(server, upload_id, "other").body == ask(server, str(uuid.uuid4()), "other").body
        assert ask(server, upload_id, "other").refusal == (404, "not_found")

        late = send(server, trace, build=build, wait="true", wait_timeout="50ms")
        assert (late.status, late.json["upload_id"], late.json["repeated"]) == (202, upload_id, True)
        assert "it stays queued" in late.json["warnings"][-1]
    done = ask(server, upload_id, wait="true")
    told = server.run.json("status", upload_id)
    assert (done.status, done.json) == (200, told | {"url": f"{server.url}/traces/{told['trace_id']}"})
    assert ask(server, upload_id, "other").refusal == (404, "not_found")


@pytest.mark.parametrize("body", [small_trace("again"), chunked_trace(), RESULTS], ids=["small", "chunked", "results"])
def test_a_retry_is_the_same_upload(server, shared, build, body):
    first = send(server, body, build=build, label=["a=1", "b=2"], metric=["x=1s", "y=2"]).json
    again = load(server, body, metric=["y=2", "x=1000ms"], label=["b=2", "a=1", f"build={build}"], device="")
    assert (again["upload_id"], again["status"]) == (first["upload_id"], "loaded")
    assert (first["repeated"], again["repeated"]) == (False, True)
    assert "counts once" in again["warnings"][-1]

    # The worker must also come to that id for each later message, or there would be more uploads.
    _, pipeline = shared
    eventually(lambda: [event["id"] for event in pipeline.events()].count(first["upload_id"]) == 2, "both events")
    assert server.db.value("SELECT count(*) FROM upload WHERE build = %s", build) == runs(server, build) == 1


def test_whatever_differs_makes_another_upload(server, build):
    variants = [
        {},
        {"scenario": "s"},
        {"label": "a=1"},
        {"metric": "a=1"},
        {"key": "1"},
        {"key": "2"},
        {"project": "other"},
    ]
    ids = {load(server, RESULTS, build=build, **variant)["upload_id"] for variant in variants}
    ids.add(load(server, RESULTS + b"more=1\n", build=build, key="1")["upload_id"])
    assert len(ids) == runs(server, build) == len(variants) + 1


def test_values_alone_are_a_new_run_unless_they_are_named(server, build):
    for _ in range(2):
        assert "a new run each time" in load(server, build=build, metric="launch=412ms")["warnings"][0]
    assert runs(server, build) == 2
    for name in ({"run": "r"}, {"key": "k"}):
        first, again = (load(server, build=build, metric="launch=412ms", **name) for _ in range(2))
        assert again == first | {"repeated": True}
        assert "warnings" not in again
    values = server.db.column("SELECT value FROM run_result JOIN run USING (run_id) WHERE build = %s", build)
    assert values == [412e6] * 4


def test_a_rejected_file_is_judged_anew(server, build):
    cut = small_trace(build)[:-5]
    first, again = (send(server, cut, build=build, wait="true") for _ in range(2))
    assert first.refusal == again.refusal == (422, "truncated")
    assert first.json["upload_id"] != again.json["upload_id"]
    told = ask(server, first.json["upload_id"])
    assert (told.status, told.json["status"]) == (200, "rejected")


def test_a_replay_and_a_new_sending_are_one_upload(server, build):
    with loads_held(server.db) as next_blocked:
        skipped = send(server, RESULTS + f"{build}=1\n".encode(), build=build).json["upload_id"]
        next_blocked()
        server.run("skip", skipped)
        assert ask(server, skipped, wait="true").refusal == (422, "skipped")
    server.run("dlq", "replay", skipped)
    eventually(lambda: runs(server, build), "the replay")
    assert load(server, RESULTS + f"{build}=1\n".encode(), build=build)["repeated"]
    assert runs(server, build) == 1


def test_a_deleted_upload_can_be_sent_again_and_a_relabelled_one_stands(server, build):
    first = load(server, RESULTS, build=build)["upload_id"]
    server.run("delete", first, "--yes")
    assert ask(server, first).json["error"] == {"code": "not_found", "message": "this upload was deleted"}
    second = load(server, RESULTS, build=build)["upload_id"]
    assert second != first
    server.run("relabel", second, "--set", "model=tablet")
    third = load(server, RESULTS, build=build)
    assert (third["upload_id"], third["labels"]["model"], runs(server, build)) == (second, "tablet", 1)


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("build=1&build=2", "bad_label"),
        ("label=nameless", "bad_label"),
        ("label=project=other", "bad_label"),
        ("parts=0", "bad_label"),
        ("recorded-at=yesterday", "bad_label"),
        ("metric=launch=fast", "bad_metric"),
        ("sha256=", "usage"),
        ("wait=yes", "usage"),
        ("wait-timeout=2h", "usage"),
        ("biuld=1", "usage"),
    ],
)
def test_a_bad_parameter_is_refused_before_the_body(server, query, code):
    headers = {"Content-Length": "1000000", "Expect": "100-continue"}
    assert server.post(f"{UPLOADS}?{query}", server.token("upload"), None, headers=headers).refusal == (400, code)


@pytest.mark.threads
def test_four_small_bodies_wait_in_memory_and_the_others_in_the_spool(shared, build, tmp_path):
    db, pipeline = shared
    spool = tmp_path / "spool"
    spool.mkdir()
    with serving(db, "--spool-dir", spool, pipeline=pipeline) as server, ExitStack() as stack:

        def begin(trace):
            client = stack.enter_context(closing(server.connect()))
            headers = {"Authorization": f"Bearer {server.token()}", "Content-Length": len(trace)}
            client.request("POST", f"{UPLOADS}?build={build}", None, headers | {"Expect": "100-continue"})
            assert client.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
            client.send(trace[:100])
            return client

        traces = [small_trace(unique()) for _ in range(6)]
        for trace, client in [(trace, begin(trace)) for trace in traces]:
            client.send(trace[100:])
            assert json.load(client.getresponse())["sha256"] == hashlib.sha256(trace).hexdigest()

        spool.rmdir()
        cut_short, *_ = [begin(trace) for trace in traces[:4]]
        assert send(server, traces[4], build=build).refusal == (503, "system_error")
        cut_short.close()
        eventually(lambda: send(server, traces[4], build=build).status == 202, "its place in memory")


def test_a_bad_pull_is_refused(server, build):
    trace = small_trace(build)
    digest = hashlib.sha256(trace).hexdigest()
    assert send(server, trace[:-1], sha256=digest).refusal == (422, "sha256_mismatch")
    assert send(server, b"", sha256=digest, metric="a=1").refusal == (400, "usage")
    assert send(server, b"").refusal == (400, "usage")
    assert send(server, trace, key="").refusal == (400, "usage")
    assert send(server, trace, sha256=digest.upper()).status == 202


@pytest.mark.threads
def test_many_wait_on_two_database_connections(server, build):
    server.token("upload")
    with ThreadPoolExecutor(30) as pool:
        with loads_held(server.db):
            waits = [pool.submit(load, server, small_trace(f"{build}{n}"), build=build) for n in range(30)]
            pending = "SELECT count(*) FROM store.receipt WHERE sha256 = ANY (%s)"
            digests = [hashlib.sha256(small_trace(f"{build}{n}")).hexdigest() for n in range(30)]
            eventually(lambda: server.db.value(pending, digests) == 30, "all to arrive")
            assert ask(server, "none").status == 404
        assert [wait.result()["sha256"] for wait in waits] == digests


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (gzip.compress(small_trace("packed")), ".htrace.gz"),
        (b"main-1 (1) [000] .... 1.000000: tracing_mark_write: B|1|draw\n", ".systrace"),
        (RESULTS, ".txt"),
        (perfetto.snapshot(boottime=1), ".pftrace"),
    ],
    ids=["gzip", "text", "values", "perfetto"],
)
def test_a_download_is_named_for_its_content(server, build, content, ending):
    trace_id = load(server, content, build=build)["trace_id"]
    reply = download(server, trace_id)
    assert (reply.body, reply.headers.get_filename()) == (content, f"trace-{trace_id}{ending}")


def test_no_byte_is_sent_of_an_original_that_is_not_sound(server, archive, build):
    trace, other = small_trace(build), small_trace(build[::-1])
    trace_id = load(server, trace, build=build)["trace_id"]
    assert download(server, trace_id, "other").refusal == download(server, 1).refusal == (404, "not_found")
    load(server, other)
    archive.put(name_of(trace), archive.get(name_of(other)))
    assert download(server, trace_id).refusal == (500, "original_corrupt")
    archive.delete(name_of(trace))
    assert download(server, trace_id).refusal == (404, "original_missing")

    digest = hashlib.sha256(trace).hexdigest()
    server.db.execute("UPDATE store.original SET removed_at = now() WHERE sha256 = %s", digest)
    assert download(server, trace_id).refusal == (410, "original_expired")
    server.db.execute("DELETE FROM store.original WHERE sha256 = %s", digest)
    assert download(server, trace_id).refusal == (404, "not_archived")

    # As those errors advise.
    assert load(server, trace, build=build)["status"] == "duplicate"
    assert (download(server, trace_id).body, runs(server, build)) == (trace, 1)


def test_a_reader_that_stalls_holds_room_but_not_that_of_uploads(server, shared, build):
    content = b"main-1 (1) [000] .... 1.000000: tracing_mark_write: B|1|draw\n" + (b"#" * 999 + b"\n") * 12_000
    address = f"/api/v1/traces/{load(server, content, build=build)['trace_id']}/file"
    with serving(server.db, "--spool-room", "13MB", pipeline=shared[1]) as small:
        token = server.token("read")
        with closing(small.connect()) as stalled:  # the sockets hold less than the file
            stalled.request("GET", address, headers={"Authorization": f"Bearer {token}"})
            assert stalled.getresponse().status == 200
            assert small.get(address, token).refusal == (503, "busy")
            assert small.get("/", token).status == 200
            assert small.post(UPLOADS, server.token("upload"), content, params={"build": build}).status == 202
        eventually(lambda: small.get(address, token).body == content, "room for a download")


@pytest.mark.long
def test_a_trace_goes_both_ways_over_tls(server, shared, build, tmp_path):
    cert, key = certificate(tmp_path / "server")
    trace = chunked_trace()
    with serving(server.db, "--tls-cert-file", cert, "--tls-key-file", key, pipeline=shared[1]) as secure:
        assert download(secure, load(secure, trace, build=build)["trace_id"]).body == trace


def test_receipts_do_not_pile_up(server, build):
    stale = "SELECT count(*) FROM store.receipt WHERE project = %s"
    server.db.execute("INSERT INTO store.receipt VALUES ('z', %s, '', 0, now() - interval '8 days')", build)
    assert ask(server, "z", build).status == 404
    server.db.execute("SELECT store.open_receipt('y0', 'default', '', 0, false, false)")
    assert server.db.value(stale, build) == 0


def test_a_killed_server_loses_nothing_that_it_acknowledged(db, pipeline):
    """No worker runs until both servers are gone, so all that they did must be in Kafka."""
    bodies = [*(small_trace(str(n)) for n in range(6)), chunked_trace(), chunked_trace(), RESULTS]
    with serving(db, pipeline=pipeline) as first:
        ids = [send(first, body, build="1").json["upload_id"] for body in bodies]
        first.stop(signal.SIGKILL)
    with serving(db, pipeline=pipeline) as second:
        assert {ask(second, upload_id).json["state"] for upload_id in ids} == {"waiting"}
        assert [send(second, body, build="1").json["upload_id"] for body in bodies[-2:]] == ids[-2:]
        second.stop(signal.SIGKILL)
    pipeline.worker(ready=False)
    pipeline.run("topics")
    assert {outcome["upload_id"] for outcome in pipeline.outcomes(len(bodies) + 2)} == set(ids)
    stored = dict(db.rows("SELECT upload_id, sha256 FROM upload WHERE status = 'loaded'"))
    assert stored == {upload_id: hashlib.sha256(body).hexdigest() for upload_id, body in zip(ids, bodies, strict=True)}
    assert db.value("SELECT count(*) FROM run") == len(bodies)


@pytest.mark.long
def test_blobs_go_to_s3_in_parts_under_the_id_that_chunks_would_have(db, pipeline, tmp_path):
    trace = chunked_trace(6_000_000)
    with serving(db, pipeline=pipeline) as server:
        by_chunks = send(server, trace, build="1").json
    pipeline.recreate("uploads")
    (tmp_path / "secret").write_text(SECRET_KEY)
    with seaweed(tmp_path) as s3:
        pipeline.run.settings |= {
            "TRACEDOCK_S3_ENDPOINT": s3.endpoint,
            "TRACEDOCK_S3_BUCKET": "traces",
            "TRACEDOCK_S3_ACCESS_KEY_ID": ACCESS_KEY,
            "TRACEDOCK_S3_SECRET_ACCESS_KEY_FILE": str(tmp_path / "secret"),
            "TRACEDOCK_S3_PART_SIZE": "5MiB",
        }
        with serving(db, pipeline=pipeline) as server:
            receipt = send(server, trace, build="1").json
            assert s3.get(receipt["object"].removeprefix("s3://")) == trace
            pipeline.worker()
            assert ask(server, by_chunks["upload_id"], wait="true").json["status"] == "loaded"
    assert (by_chunks["chunks"], receipt["upload_id"]) == (-(-len(trace) // CHUNK_SIZE), by_chunks["upload_id"])


@pytest.mark.long
def test_an_outage_of_kafka_is_a_503_and_then_a_refusal_before_the_body(own_stack, db, tmp_path):
    with (
        closing(Pipeline(own_stack.up().brokers, db.url, tmp_path)) as pipeline,
        serving(db, "--broker-timeout", "2s", pipeline=pipeline) as server,
    ):
        eventually(lambda: send(server, small_trace("before")).status == 202, "a first upload")
        own_stack.stop("kafka")
        refused = send(server, small_trace("during"))
        assert (refused.refusal, refused.headers["Retry-After"]) == ((503, "kafka_unavailable"), "5")
        assert "try again later" in refused.json["error"]["message"]
        headers = {"Content-Length": "1000000", "Expect": "100-continue"}
        assert server.post(UPLOADS, server.token("upload"), None, headers=headers).refusal == refused.refusal
        own_stack.start("kafka")
        eventually(lambda: send(server, small_trace("during")).status == 202, "Kafka's return")
        pipeline.worker()
        assert load(server, small_trace("during"))["status"] == "loaded"


@pytest.mark.long
def test_brokers_that_hang_are_a_503_long_before_the_message_times_out(stack, db, pipeline):
    answering = threading.Event()
    answering.set()

    def hold(request):
        answering.wait()
        return request

    with closing(BrokerProxy(stack.brokers, hold)) as proxy:
        flags = ["--brokers", proxy.address, "--broker-timeout", "1s", "-X", "message.timeout.ms=900000"]
        with serving(db, *flags, pipeline=pipeline) as server:
            eventually(lambda: send(server, small_trace("before")).status == 202, "a first upload")
            answering.clear()
            try:
                assert send(server, small_trace("during")).refusal == (503, "kafka_unavailable")
            finally:
                answering.set()
            eventually(lambda: send(server, small_trace("during")).status == 202, "Kafka's return")


@pytest.mark.long
def test_a_stopping_server_answers_a_waiter_with_its_receipt(db, pipeline):
    with serving(db, pipeline=pipeline) as server, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(send, server, small_trace("b"), wait="true")
        eventually(lambda: db.value("SELECT count(*) FROM store.receipt"), "its arrival")
        assert server.stop() == 0
        assert (waiting.result().status, waiting.result().json["status"]) == (202, "queued")


@pytest.mark.threads
def test_bigger_files_do_not_hold_up_a_small_one(shared):
    """A stand-in for S3 holds them back."""
    db, pipeline = shared
    released = threading.Event()

    def store(request):
        if len(request.body) > CHUNK_SIZE:
            released.wait(PATIENCE)
        s3_reply(200)(request)

    with ScriptedS3() as s3, ThreadPoolExecutor(3) as pool:
        s3.script = [store]
        with serving(db, "--s3-endpoint", s3.endpoint, "--s3-bucket", "traces", pipeline=pipeline) as server:
            server.token("upload")
            bigger = [pool.submit(send, server, random.randbytes(CHUNK_SIZE + 1)) for _ in range(3)]
            eventually(lambda: len(s3.requests) >= 2, "both of their lanes to be taken")
            assert send(server, b"small").status == 202
            assert len(s3.requests) == 3
            assert not any(each.done() for each in bigger)
            released.set()
            assert [each.result().status for each in bigger] == [202] * 3


def test_sending_again_restores_an_expired_trace_and_a_moved_upload(server, build):
    trace = small_trace(build)
    first = load(server, trace, build=build)
    server.db.execute("UPDATE store.trace SET expired = true WHERE trace_id = %s", first["trace_id"])
    second = load(server, trace, build=build)
    assert (second["status"], second["expired"], runs(server, build)) == ("loaded", False, 1)

    moved = load(server, RESULTS, build=build)["upload_id"]
    server.run("relabel", moved, "--set", "project=other")
    assert ask(server, moved).status == 404
    assert load(server, RESULTS, build=build)["upload_id"] != moved
