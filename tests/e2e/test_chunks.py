"""Chunks among other uploads' chunks, beside transactions, and in topics that are new."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import Producer

from support.chunks import BrokerProxy, send_chunks, send_manifests
from support.disk import filled, small_disk
from support.kafka import MANIFEST_HEADERS, PATIENCE, small_trace
from support.recordings import chunked_trace
from tracegen import container, ftrace

CHUNK = 50_000


def trace_of(name, size=4 * CHUNK):
    """No two have a chunk in common."""
    main = ftrace.Task(tid=100, pid=100, name="main")
    noise = random.Random(name)
    markers = [ftrace.begin(1_000 + i, main, noise.randbytes(500).hex()) for i in range(size // 1100)]
    return container.htrace(ftrace.record(markers))


def statuses(pipeline, count):
    return [outcome["status"] for outcome in pipeline.outcomes(count)]


@pytest.fixture
def proxy(pipeline):
    pipeline.run("topics")
    with closing(BrokerProxy(pipeline.brokers)) as proxy:
        yield proxy
        pipeline.close()  # while the workers can still reach the broker


@pytest.mark.threads
def test_forty_interleaved_uploads_are_read_once(pipeline, proxy):
    traces = [trace_of(number) for number in range(40)]
    manifests = send_chunks(pipeline, traces, CHUNK, interleaved=True)
    random.Random(1).shuffle(manifests)
    send_manifests(pipeline, manifests)
    pipeline.worker("--brokers", proxy.address)
    assert statuses(pipeline, 40) == ["loaded"] * 40
    assert 1 <= proxy.received / sum(map(len, traces)) <= 2


@pytest.mark.parametrize("interleaved", [True, False], ids=["listed", "in turn"])
def test_a_worker_leaves_the_chunks_of_other_workers_unread(pipeline, proxy, interleaved):
    traces = [trace_of(number) for number in range(20)]
    manifests = send_chunks(pipeline, traces, CHUNK, interleaved=interleaved, listed=interleaved)
    send_manifests(pipeline, manifests[::4])
    pipeline.worker("--brokers", proxy.address)
    assert statuses(pipeline, 5) == ["loaded"] * 5
    assert 1 <= proxy.received / sum(map(len, traces[::4])) <= 2


@pytest.mark.plain_only
def test_chunks_kept_for_others_make_room_for_an_upload(pipeline, tmp_path):
    pipeline.run("topics")
    small = send_chunks(pipeline, [trace_of(number) for number in range(3)], CHUNK, interleaved=True)
    big = send_chunks(pipeline, [trace_of("big", 3_900_000)], 15 * CHUNK, interleaved=False)
    with small_disk(tmp_path, megabytes=4) as disk, filled(disk, spare=big[0]["size"] + CHUNK):
        worker = pipeline.worker("--spool-dir", disk)
        send_manifests(pipeline, small[:1] + big)
        assert statuses(pipeline, 2) == ["loaded"] * 2
        assert "no room in --spool-dir" in worker.log
        worker.stop()


def test_a_wrong_list_of_offsets_costs_no_upload(pipeline):
    pipeline.run("topics")
    lists = [[0, 1, 2, 15], [0, 10, 5, 15], [0, 15], "theirs", [0, None, 1e99, 15]]
    manifests = send_chunks(pipeline, [trace_of(number) for number in range(5)], CHUNK, interleaved=True)
    for manifest, offsets in zip(manifests, lists, strict=True):
        assert manifest["chunks"]["count"] == 4
        manifest["chunks"]["relative_offsets"] = offsets
    send_manifests(pipeline, manifests)
    pipeline.worker()
    assert statuses(pipeline, 5) == ["loaded"] * 5


def test_chunks_kept_from_a_deleted_topic_are_not_taken_for_its_successors(pipeline):
    pipeline.worker()
    old = send_chunks(pipeline, [trace_of(f"old {number}") for number in range(3)], CHUNK, interleaved=True)
    send_manifests(pipeline, old[:1])
    assert statuses(pipeline, 1) == ["loaded"]

    pipeline.recreate("chunks")
    new = send_chunks(pipeline, [trace_of(f"new {number}") for number in range(3)], CHUNK, interleaved=True)
    assert [manifest["chunks"] for manifest in new] == [manifest["chunks"] for manifest in old]
    send_manifests(pipeline, new[::-1])
    assert statuses(pipeline, 4) == ["loaded"] * 4


def test_upload_lists_its_offsets_when_other_records_come_between(pipeline, db):
    pipeline.run("topics", "--partitions", "1")

    def intrude(request):
        if b"index\x021" in request:  # the header of the second chunk
            pipeline.send("chunks", (b"other", []))
        return request

    with closing(BrokerProxy(pipeline.brokers, intrude)) as proxy:
        count = pipeline.upload(chunked_trace("draw"), "--brokers", proxy.address)["chunks"]
    manifest = json.loads(pipeline.records("uploads", 1)[0].value())
    assert manifest["chunks"]["relative_offsets"] == [0, *range(2, count + 1)]


def test_a_first_chunk_that_a_new_partition_refuses_is_sent_again(pipeline):
    refused = []

    def misaddress_first_chunk(request):
        """The broker then answers as it does before it has set up the partition."""
        if refused or b"index\x020" not in request:
            return request
        refused.append(request)
        time.sleep(0.3)  # time for a second chunk to set off
        return request.replace(b".chunks", b".absent", 1)

    with closing(BrokerProxy(pipeline.brokers, misaddress_first_chunk)) as proxy:
        receipt = pipeline.upload(chunked_trace("draw"), "--brokers", proxy.address, "-X", "batch.num.messages=1")
    assert refused and receipt.get("status") == "queued", receipt
    pipeline.worker()
    assert statuses(pipeline, 1) == ["loaded"]


def test_chunks_outlast_an_error_that_is_fatal_to_their_producer(pipeline):
    refused = []

    def misaddress_first_chunk(request):
        if refused or b"index\x020" not in request:
            return request
        refused.append(request)
        return request.replace(b".chunks", b".absent", 1)

    class OutOfOrder(BrokerProxy):
        def _edit_reply(self, reply):
            """UNKNOWN_TOPIC_OR_PARTITION becomes OUT_OF_ORDER_SEQUENCE_NUMBER."""
            return re.sub(b"(?s)(\\.absent.{8})\0\x03", lambda found: found[1] + b"\0\x2d", super()._edit_reply(reply))

    with closing(OutOfOrder(pipeline.brokers, misaddress_first_chunk)) as proxy:
        receipt = pipeline.upload(chunked_trace("draw"), "--brokers", proxy.address)
    assert refused and receipt.get("status") == "queued", receipt
    pipeline.worker()
    assert statuses(pipeline, 1) == ["loaded"]


def test_transactions_of_others_cost_no_upload(pipeline):
    pipeline.run("topics", "--partitions", "1")
    pipeline.worker()
    other = Producer({"bootstrap.servers": pipeline.brokers, "transactional.id": pipeline.prefix, "log_level": 0})
    other.init_transactions(PATIENCE)

    def begin(*topics):
        other.begin_transaction()
        for topic in topics:
            other.produce(pipeline.topic(topic), b"{}", "other", 0)
        assert other.flush(PATIENCE) == 0

    # Open ones before the chunks and the event.
    begin("chunks", "completed")
    assert pipeline.upload(chunked_trace("open"), "--wait", "--wait-timeout", "30s")["status"] == "loaded"
    other.abort_transaction(PATIENCE)

    # Aborted records and their markers between the chunks, and an aborted upload before the manifest.
    def intrude(request):
        if b"index\x021" in request:
            begin("chunks", "uploads")
            other.abort_transaction(PATIENCE)
        return request

    with closing(BrokerProxy(pipeline.brokers, intrude)) as proxy:
        assert pipeline.upload(chunked_trace("aborted"), "--brokers", proxy.address, "--wait")["status"] == "loaded"

    # The same range without its list, so that the worker meets the markers, and with a chunk too many.
    manifest = json.loads(pipeline.records("uploads", 2)[-1].value())
    del manifest["chunks"]["relative_offsets"]
    manifest["sha256"] = "0" * 64
    manifest["chunks"]["count"] += 1
    pipeline.send("uploads", (json.dumps(manifest).encode(), MANIFEST_HEADERS))
    letters = pipeline.records("dead", 1)
    count = manifest["chunks"]["count"]
    assert [f"chunk {count - 1} of {count} " in json.loads(letter.value())["message"] for letter in letters] == [True]

    # An upload behind an open one waits for it.
    begin("uploads")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(pipeline.upload, small_trace("behind"), "--wait")
        time.sleep(0.5)
        other.abort_transaction(PATIENCE)
        assert waiting.result()["status"] == "loaded"
    assert len(pipeline.dead_letters()) == 1
