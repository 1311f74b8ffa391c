"""Uploads go through a real broker and a worker into PostgreSQL."""

import hashlib
import itertools
import json
import random
import socket
import uuid

import pytest

from support.database import temporary_database
from support.expected import stored_rows
from support.kafka import MANIFEST_HEADERS, eventually, small_trace, stored_frame
from support.program import Program
from support.recordings import perf_recording
from tracegen import bulk

SAMPLES = {
    "htrace/Mmap.htrace": "native_hook",
    "htrace/hiprofiler_data_ability.htrace": "process_memory",
    "htrace/derived_ftrace_hiperf.htrace": "sched_slice",
    "htrace/converted_ftrace.htrace": "slice",
    "perf/hiperf-fp.data": "perf_sample",
}
RELATIONS = (
    "thread process sched_slice thread_state slice counter process_memory system_memory native_hook"
    " perf_sample perf_callchain perf_files perf_thread perf_report"
)


def fingerprint(db, relation, trace_id):
    sql = (
        "SELECT count(*), sum(hashtextextended((to_jsonb(r) - 'trace_id')::text, 0))"
        f" FROM {relation} r WHERE trace_id = %s"
    )
    return db.one(sql, trace_id)


def test_real_traces_give_the_same_rows_as_ingest(pipeline, db, samples, postgres, template):
    pipeline.worker()
    printed = pipeline.run("upload", *(samples / name for name in SAMPLES), "--wait", "--json").stdout
    with temporary_database(postgres.database_url, template) as direct:
        for (name, main_relation), line in zip(SAMPLES.items(), printed.splitlines(), strict=True):
            uploaded = json.loads(line)
            ingested = Program(TRACEDOCK_DATABASE_URL=direct.url).json("ingest", samples / name)
            assert (uploaded["status"], uploaded["rows"]) == ("loaded", ingested["rows"])
            assert fingerprint(db, main_relation, uploaded["trace_id"])[0] > 0
            for relation in RELATIONS.split():
                expected = fingerprint(direct, relation, ingested["trace_id"])
                assert fingerprint(db, relation, uploaded["trace_id"]) == expected, (name, relation)


def test_kcat_loads_a_blob_and_a_repeat_is_a_duplicate(pipeline, db):
    pipeline.worker()
    trace = small_trace("draw")
    digest = hashlib.sha256(trace).hexdigest()
    pipeline.kcat(pipeline.file(trace), "-H", "build=42", "-H", "label=rack=b=7", "-H", "traceparent=x")
    pipeline.events(1)
    pipeline.kcat(pipeline.file(trace), "-H", "Build=43", "-H", f"sha256={digest.upper()}")

    first, second = pipeline.events(2)
    assert (first["specversion"], first["id"]) == ("1.0", first["data"]["upload_id"])
    assert first["id"] != second["id"]
    assert (first["data"]["status"], second["data"]["status"]) == ("loaded", "duplicate")
    assert (first["data"]["sha256"], first["data"]["labels"]) == (digest, {"build": "42", "rack": "b=7"})
    assert db.rows("SELECT build, status FROM upload ORDER BY build") == [("42", "loaded"), ("43", "duplicate")]
    assert db.rows("SELECT trace_id, name FROM slice") == [(second["data"]["trace_id"], "draw")]
    eventually(lambda: pipeline.committed() == 2, "both offsets")


def test_a_redelivery_repeats_the_event_and_loads_nothing(pipeline, db):
    worker = pipeline.worker()
    pipeline.kcat(pipeline.file(small_trace("draw")))
    pipeline.events(1)
    assert worker.stop() == 0
    pipeline.worker("--group", f"{pipeline.prefix}-again")
    first, second = pipeline.events(2)
    assert first == second
    assert db.column("SELECT status FROM upload") == ["loaded"]


def test_the_same_offset_of_a_recreated_topic_is_a_new_upload(pipeline, db):
    path = pipeline.file(small_trace("draw"))
    for count in (1, 2):
        worker = pipeline.worker()
        pipeline.kcat(path, "-p", "0")
        pipeline.events(count)
        assert worker.stop() == 0
        pipeline.recreate("uploads")
    source = pipeline.topic("uploads") + "/0/0"
    assert db.rows("SELECT status, source FROM upload ORDER BY 1") == [("duplicate", source), ("loaded", source)]


@pytest.mark.parametrize("megabytes", [2, pytest.param(200, marks=pytest.mark.plain_only)])
def test_big_traces_load_on_a_default_broker_with_a_small_event(pipeline, db, tmp_path, megabytes):
    path = tmp_path / "big.htrace"
    written = bulk.write(path, size=megabytes * 10**6)
    pipeline.worker()
    outcome = pipeline.upload(path, "--wait", "--build", "7")
    assert (outcome["status"], outcome["events"], outcome["labels"]) == ("loaded", written.events, {"build": "7"})
    assert db.value("SELECT sha256 FROM trace") == hashlib.sha256(path.read_bytes()).hexdigest()
    assert len(pipeline.records("completed")[0].value()) < 4096
    path.unlink()


def test_any_chunking_gives_the_same_rows(pipeline, ingest, db):
    rng = random.Random(1)
    trace = perf_recording(200)
    reference = stored_rows(db, ingest(trace))
    pipeline.worker()
    for turn in range(3):
        db.execute("UPDATE store.trace SET expired = true")  # so that the same file loads again
        cuts = [0, *sorted(rng.sample(range(1, len(trace)), rng.randrange(40))), len(trace)]
        frames = [stored_frame(trace[start:end]) for start, end in itertools.pairwise(cuts)]
        first = pipeline.send("chunks", *((frame, [("index", str(i))]) for i, frame in enumerate(frames)), key="k")
        chunks = {"key": "k", "partition": 0, "count": len(frames)}
        chunks |= {"first_offset": first, "last_offset": first + len(frames) - 1}
        fields = {"version": 1, "sha256": hashlib.sha256(trace).hexdigest(), "size": len(trace), "chunks": chunks}
        pipeline.send("uploads", (json.dumps(fields).encode(), MANIFEST_HEADERS))
        assert stored_rows(db, pipeline.outcomes(turn + 1)[-1]["trace_id"]) == reference


def test_each_bad_message_is_dead_lettered_and_the_next_loads(pipeline, db):
    pipeline.worker("--broker-timeout", "1s")
    trace = small_trace("chunked")
    head, tail = stored_frame(trace[:500]), stored_frame(trace[500:])
    pipeline.send("chunks", (head, [("index", "0")]), (tail, [("index", "1")]), key="k", partition=1)
    pipeline.expire("chunks", partition=1, before=1)
    pipeline.send("chunks", (head, [("index", "0")]), key="k")
    pipeline.send("chunks", (head[:-1], [("index", "0")]), key="cut")
    pipeline.send("chunks", (tail, [("index", "1")]), key="k")

    def manifest(top=None, **changes):
        chunks = {"key": "k", "partition": 0, "first_offset": 0, "last_offset": "2", "count": 2, **changes}
        fields = {"version": 1, "sha256": hashlib.sha256(trace).hexdigest(), "size": len(trace), "chunks": chunks}
        return json.dumps({**fields, **(top or {})}).encode(), MANIFEST_HEADERS

    cases = [
        ("bad_message", (b"{not json", MANIFEST_HEADERS)),
        ("bad_message", (manifest()[0] + b"junk", MANIFEST_HEADERS)),
        ("bad_message", (None, MANIFEST_HEADERS)),
        ("bad_message", manifest({"version": 2})),
        ("bad_message", manifest({"size": len(trace) - 1})),
        ("bad_message", manifest({"size": len(trace) + 1})),
        ("bad_message", manifest(first_offset=-1)),
        ("bad_message", manifest(key="cut")),
        ("bad_message", (trace, [("build", None)])),
        ("bad_message", (trace, [("sha256", "0" * 64), ("sha256", "0" * 64)])),
        ("bad_message", (trace, [("sha256", "abc")])),
        ("bad_label", (trace, [("build", "1"), ("build", "2")])),
        ("bad_label", (trace, [("build", b"a\0\xff")])),
        ("sha256_mismatch", (trace, [("sha256", "0" * 64)])),
        ("sha256_mismatch", manifest({"sha256": "0" * 64})),
        ("chunks_missing", manifest(partition=9)),
        ("chunks_missing", manifest(last_offset=99)),
        ("chunks_missing", manifest(last_offset=1)),
        ("chunks_missing", manifest(key="other")),
        ("chunks_expired", manifest(partition=1, last_offset=1)),
        ("too_large", manifest({"size": 2**40}, last_offset=2**30, count=2**30)),
        ("unknown_format", (b"", [])),
        ("unknown_format", (None, [])),
        ("unknown_format", (b"\x01" * 900_000, [])),
        ("truncated", (trace[:-1], [])),
    ]
    pipeline.send("uploads", *(record for _, record in cases), manifest())

    *rejected, last = pipeline.outcomes(len(cases) + 1)
    assert [(item["status"], item["error"]["code"]) for item in rejected] == [("rejected", code) for code, _ in cases]
    assert [(letter["offset"], letter["code"], letter["upload_id"]) for letter in pipeline.dead_letters()] == [
        (offset, item["error"]["code"], item["upload_id"]) for offset, item in enumerate(rejected)
    ]
    assert last["status"] == "loaded"
    assert db.column("SELECT name FROM slice") == ["chunked"]


def test_exit_statuses_of_upload(pipeline):
    good, bad = pipeline.file(small_trace("draw")), pipeline.file(b"\x01" * 2000)
    receipt = pipeline.upload(good)  # also creates the topics
    assert (receipt["status"], uuid.UUID(receipt["upload_id"]).version) == ("queued", 8)

    def failure(*args):
        done = pipeline.run("upload", *args, check=False)
        return done.returncode, done.stderr

    for status, text, args in [
        (3, "no_outcome", (good, "--wait", "--wait-timeout", "100ms")),
        (1, "sha256_mismatch", (good, "--sha256", "0" * 64)),
        (2, "no.such.property", (good, "-X", "no.such.property=1")),
    ]:
        code, message = failure(*args)
        assert (code, text in message) == (status, True), message

    pipeline.worker()
    code, message = failure(bad, good, "--wait")
    assert (code, "unknown_format" in message) == (1, True)
    assert receipt["upload_id"] in [event["id"] for event in pipeline.events(4)]


def test_an_unreachable_broker_is_named(offline, tmp_path):
    (tmp_path / "trace").write_bytes(small_trace("draw"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = offline("upload", tmp_path / "trace", "--brokers", address, "--broker-timeout", "1s", check=False)
    assert done.returncode == 3
    assert f"no answer from Kafka at {address}" in done.stderr


def test_topics_are_created_once_or_named_when_refused(pipeline, tmp_path):
    refused = pipeline.run("topics", "--replication-factor", "3", check=False)
    assert refused.returncode == 3
    assert f"create {pipeline.topic('uploads')} (partitions 2" in refused.stderr

    properties = tmp_path / "kafka.properties"
    text = f"\ufeff# saved on Windows\r\n\r\nbootstrap.servers = {pipeline.brokers}\r\n"
    for created, encoding in ((True, "utf-8"), (False, "utf-16-le")):
        properties.write_bytes(text.encode(encoding))
        done = pipeline.run("topics", "--json", "--kafka-config", properties, env={"TRACEDOCK_BROKERS": ""})
        topics = [json.loads(line) for line in done.stdout.splitlines()]
        assert [(topic["partitions"], topic["created"]) for topic in topics] == [(n, created) for n in (2, 2, 1, 1, 1)]
