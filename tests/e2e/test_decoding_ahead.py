"""Decoding starts before the file's SHA-256 is known. The outcome must be the one of hashing first."""

import hashlib

import pytest

from support.kafka import small_trace
from tracegen import container

THREADS = ["--threads", 2]  # with one, the hash comes first


@pytest.fixture(scope="module")
def ballast():
    """A section that is skipped, and has no digest: only the file's hash takes time for it."""
    return container.section(bytes(48 << 20), data_type=99, sha256=bytes(32))


def test_a_duplicate_that_was_decoded_meanwhile_stores_nothing(db, ingest, ballast):
    content = small_trace("ahead") + ballast
    first, second = ingest.result(content, *THREADS), ingest.result(content, *THREADS)
    assert (first["status"], first["sha256"]) == ("loaded", hashlib.sha256(content).hexdigest())
    assert (second["status"], second["trace_id"]) == ("duplicate", first["trace_id"])
    assert db.column("SELECT trace_id FROM store.slice") == [first["trace_id"]]


@pytest.mark.parametrize("start", [small_trace("ahead"), b"no trace"], ids=["sound", "unreadable"])
def test_the_uploaders_digest_is_judged_before_the_content(db, ingest, ballast, start):
    result = ingest.result(start + ballast, *THREADS, "--sha256", "0" * 64)
    assert result["error"]["code"] == "sha256_mismatch"
    assert result["sha256"] == hashlib.sha256(start + ballast).hexdigest()
    assert db.rows("SELECT FROM store.trace UNION ALL SELECT FROM store.slice") == []


def test_a_file_that_fails_before_it_is_hashed_is_recorded_with_its_hash(db, ingest, ballast):
    content = b"no trace" + ballast
    assert ingest.result(content, *THREADS)["error"]["code"] == "unknown_format"
    assert db.rows("SELECT status, sha256 FROM upload") == [("rejected", hashlib.sha256(content).hexdigest())]
