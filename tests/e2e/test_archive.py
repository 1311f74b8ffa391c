"""Originals come back byte for byte: from a folder, from SeaweedFS, and after the faults of a scripted S3."""

import gzip
import hashlib
import json
import random
import subprocess
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from support.archive import MARKS, Bucket, Folder, name_of, s3_settings
from support.chaos.uploads import synthetic_trace
from support.database import temporary_database
from support.disk import backdate, filled, small_disk
from support.kafka import MANIFEST_HEADERS, PATIENCE, eventually, loads_held, small_trace, stored_frame
from support.monitor import LISTEN, Monitor
from support.roles import login
from support.s3 import ScriptedS3, reply, seaweed

TRACE, OTHER, THIRD = (small_trace(name) for name in "abc")
BIG = synthetic_trace(random.Random(1), padding=6_000_000)  # several chunks, and two parts in S3
ABSENT = reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
MARKED = reply(200)


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def folder(tracedock, tmp_path):
    archive = Folder(tmp_path / "new/archive")
    tracedock.settings |= archive.settings
    return archive


@pytest.fixture
def bucket(tracedock, s3_server, tmp_path):
    archive = Bucket(s3_server, tmp_path)
    tracedock.settings |= archive.settings | {"TRACEDOCK_S3_PART_SIZE": "5MiB"}
    return archive


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.long)])
def archive(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def scripted(tracedock, tmp_path):
    with ScriptedS3() as server:
        tracedock.settings |= s3_settings(server.endpoint, "traces/kept", tmp_path)
        yield server


@pytest.fixture
def fetch(tracedock):
    return lambda name: tracedock("fetch", name, text=False).stdout


@pytest.fixture
def refusal(tracedock, tmp_path):
    """The status and the code of a fetch that fails, and leaves its output as it was."""

    def refused(name, *flags):
        output = tmp_path / "out/trace"
        output.parent.mkdir(exist_ok=True)
        output.write_text("as before")
        done = tracedock("fetch", name, "--output", output, *flags, check=False)
        assert [file.read_text() for file in output.parent.iterdir()] == ["as before"]
        return done.returncode, done.stderr.split(": ")[1]

    return refused


def marks_of(db):
    """The listing of a scripted bucket that only this database has written to."""
    key = f"<Key>kept/{MARKS}/{db.value('SELECT store.archive_mark()')}</Key>"
    entry = f"<Contents>{key}<LastModified>2001-01-01T00:00:00.000Z</LastModified><Size>13</Size></Contents>"
    return reply(200, f"<ListBucketResult>{entry}</ListBucketResult>".encode())


def without_archive(tracedock, *args):
    return tracedock(*args, env={"TRACEDOCK_ARCHIVE": ""})


def test_each_kind_of_file_comes_back_as_it_was_given(archive, tracedock, ingest, fetch, db, tmp_path):
    results = b"\xef\xbb\xbfbuild,metric,value\r\n1,launch,412\r\n"
    for original in (TRACE, BIG, gzip.compress(OTHER), results):
        outcome = ingest.result(original, "--build", "1")
        assert (outcome["status"], outcome["original"]) == ("loaded", "archived")
        assert fetch(outcome["trace_id"]) == original
        stored = archive.get(name_of(original))
        assert subprocess.run(["zstd", "-d"], input=stored, capture_output=True, check=True).stdout == original
        assert db.value("SELECT stored_size FROM original WHERE sha256 = %s", outcome["sha256"]) == len(stored)

    piped = tracedock.json("ingest", "-", input=THIRD, text=False)
    for name in (piped["upload_id"], piped["sha256"][:8]):
        tracedock("fetch", name, "--output", tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == THIRD
    assert tracedock("status").stdout.count("original archived") == 5
    with login(db, "reader") as reader:
        assert reader.column("SELECT original FROM trace JOIN original USING (sha256)") == ["archived"] * 5
        assert tracedock("fetch", piped["trace_id"], "--database-url", reader.url, text=False).stdout == THIRD


def test_events_on_demand_come_back_with_the_roles_rights(archive, tracedock, ingest, db):
    with login(db, "worker") as worker, login(db, "maintainer") as maintainer:
        trace = ingest(gzip.compress(TRACE), "--detail", "on-demand", "--database-url", worker.url)
        assert db.column("SELECT name FROM slice") == []
        tracedock("export", trace, "--view", "slice", "--database-url", maintainer.url)
    assert db.column("SELECT name FROM slice") == ["a"]


def test_damage_is_named_and_another_upload_mends_it(archive, ingest, fetch, refusal):
    trace, name = ingest(TRACE), name_of(TRACE)
    whole = archive.get(name)
    flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
    for damaged in (b"", whole[:-1], flipped, whole + b"x", whole * 2, stored_frame(OTHER), TRACE):
        archive.put(name, damaged)
        assert refusal(trace) == (1, "original_corrupt")
    assert (ingest(TRACE), fetch(trace)) == (trace, TRACE)

    archive.delete(name)
    assert refusal(trace) == (5, "original_missing")
    assert (ingest(TRACE), fetch(trace)) == (trace, TRACE)


def test_only_what_was_loaded_with_an_archive_is_in_it(folder, tracedock, ingest, fetch, refusal, db, tmp_path):
    rejected = ingest.result(BIG[:-1])
    assert (rejected["status"], folder.files()) == ("rejected", set())
    assert refusal(rejected["upload_id"]) == (5, "not_archived")
    assert refusal(202001010000001) == (5, "not_found")

    (tmp_path / "earlier").write_bytes(TRACE)
    without_archive(tracedock, "ingest", tmp_path / "earlier")
    trace, state = db.one("SELECT trace_id, original FROM trace")
    assert (state, refusal(trace)) == ("not_archived", (5, "not_archived"))
    assert "original" not in tracedock("status", trace).stdout

    again = ingest.result(TRACE)
    assert (again["status"], again["original"], fetch(trace)) == ("duplicate", "archived", TRACE)
    written = (folder.path / name_of(TRACE)).stat().st_ino
    ingest(TRACE)
    assert ((folder.path / name_of(TRACE)).stat().st_ino, folder.files()) == (written, {name_of(TRACE)})

    assert refusal(trace, "--archive", tmp_path / "unmounted") == (3, "archive_unavailable")
    with open("/dev/full", "wb") as full:
        assert tracedock("fetch", trace, check=False, capture_output=False, stdout=full).returncode == 3


def test_a_location_that_is_no_folder_or_bucket_is_wrong_usage(offline, tmp_path):
    def complaint(location, *flags):
        done = offline("fetch", 1, "--archive", location, "--database-url", f"host={tmp_path}", *flags, check=False)
        assert done.returncode == 2 and "hunter2" not in done.stderr
        return done.stderr

    for location in ("https://me:hunter2@store.invalid/traces", "gs://traces", "s3:/traces"):
        assert "no other URL" in complaint(location)
    assert "needs --s3-endpoint" in complaint("s3://traces")
    for location in ("s3://", "s3://me:hunter2@traces", "s3://traces/a/../b", "s3://traces//a"):
        assert "s3://BUCKET/PREFIX" in complaint(location, "--s3-endpoint", "https://s3.invalid")


@pytest.mark.plain_only
def test_a_full_archive_commits_nothing(ingest, db, tmp_path):
    with small_disk(tmp_path, megabytes=8) as disk:
        archive = Folder(disk / "archive")
        with filled(disk, spare=2**20):
            assert ingest.result(BIG, "--archive", archive.path)["error"]["code"] == "archive_unavailable"
        assert (db.rows("SELECT FROM upload"), db.rows("SELECT FROM trace"), archive.files()) == ([], [], set())
        assert ingest.result(BIG, "--archive", archive.path)["status"] == "loaded"


@pytest.mark.threads
def test_loads_of_one_file_at_once_leave_one_original(folder, tracedock, fetch, db, tmp_path):
    (tmp_path / "big").write_bytes(BIG)
    with loads_held(db) as next_blocked:
        loads = [tracedock.start("ingest", tmp_path / "big", "--json", stdout=subprocess.PIPE) for _ in range(3)]
        for _ in loads:
            next_blocked()
    outcomes = [json.loads(load.communicate(timeout=PATIENCE)[0]) for load in loads]
    assert sorted(outcome["status"] for outcome in outcomes) == ["duplicate", "duplicate", "loaded"]
    assert (fetch(outcomes[0]["trace_id"]), folder.files()) == (BIG, {name_of(BIG)})


@pytest.mark.long
def test_retention_counts_from_the_last_upload_and_spares_pins(
    archive, tracedock, ingest, calendar, maintain, fetch, refusal, db
):
    old, pinned, renewed = ingest(TRACE), ingest(OTHER, "--build", "pinned"), ingest(THIRD)
    tracedock("pin", "add", "pinned")
    flags = [f"--{name[10:].lower().replace('_', '-')}={value}" for name, value in archive.settings.items()]
    flags.append("--archive-days=5")
    calendar.turn_to(1)
    ingest(THIRD)
    calendar.turn_to(5)
    assert maintain(*flags)["originals_deleted"] == 0

    calendar.turn_to(6)
    assert maintain(*flags, "--dry-run")["originals_deleted"] == 1
    assert maintain("--archive-days=5")["postponed"] == {"originals_deleted": 1}
    assert fetch(old) == TRACE
    assert maintain(*flags)["originals_deleted"] == 1
    assert (archive.get(name_of(TRACE)), refusal(old)) == (None, (5, "original_expired"))
    assert "original expired" in tracedock("status", old).stdout
    assert (fetch(pinned), fetch(renewed)) == (OTHER, THIRD)
    assert fetch(ingest(TRACE)) == fetch(old) == TRACE

    calendar.turn_to(20)
    maintain(*flags, "--rollup-days=2", "--archive-days=400")  # no original outlasts its trace
    assert [archive.get(name_of(each)) is not None for each in (TRACE, OTHER, THIRD)] == [False, True, False]
    assert db.column("SELECT sha256 FROM original") == [hashlib.sha256(OTHER).hexdigest()]


def test_delete_removes_an_original_with_its_last_upload(archive, tracedock, ingest, fetch):
    trace, _ = ingest(TRACE, "--build", "1"), ingest(TRACE, "--build", "2")
    ingest(OTHER, "--build", "3")
    tracedock("delete", "--build", "1", "--yes")
    tracedock("delete", "--build", "2", "--dry-run")
    assert fetch(trace) == TRACE
    assert tracedock("delete", "--build", "2", "--yes").stderr == ""
    assert archive.get(name_of(TRACE)) is None

    assert "still in the archive: 1" in without_archive(tracedock, "delete", "--build", "3", "--yes").stderr
    assert archive.get(name_of(OTHER))
    assert (tracedock.json("maintain")["originals_deleted"], archive.get(name_of(OTHER))) == (1, None)


def test_maintain_clears_what_crashes_left_and_nothing_else(folder, tracedock, ingest):
    ingest(TRACE)
    ages = {name_of(OTHER): 7, ".tracedock-draft-AbC123": 2}
    kept = {name_of(THIRD): 3, ".tracedock-draft-recent": 0, "notes.txt": 99, name_of(OTHER) + ".bak": 99}
    for name, days in (ages | kept).items():
        folder.put(name, b"left")
        backdate(folder.path / name, days)
    backdate(folder.path / name_of(TRACE), 99)  # the record counts, not the file's date

    for flags, left in (["--dry-run"], ages | kept), ([], kept):
        done = tracedock.json("maintain", "--archive-days", 5, *flags)
        assert (done["originals_deleted"], done["archive_drafts_deleted"]) == (1, 1)
        assert folder.files() == {name_of(TRACE), *left}


def test_nothing_is_removed_from_an_archive_that_another_database_uses(archive, tracedock, ingest, postgres, template):
    ingest(TRACE, "--build", "1")
    with temporary_database(postgres.database_url, template) as other:
        as_other = ("--database-url", other.url)
        tracedock("maintain", *as_other)  # nothing is due
        ingest(TRACE, *as_other)
        warning, failure = tracedock("delete", "--build", "1", "--yes"), tracedock("maintain", check=False)
        assert failure.returncode == 2
        assert all("another database uses this --archive" in done.stderr for done in (warning, failure))
        assert archive.get(name_of(TRACE))
        archive.delete(f"{MARKS}/{other.value('SELECT store.archive_mark()')}")
    assert (tracedock.json("maintain")["originals_deleted"], archive.get(name_of(TRACE))) == (1, None)


def test_a_wrong_archive_loses_no_file_and_no_record(folder, tracedock, ingest, db, tmp_path):
    wrong = Folder(tmp_path / "wrong")
    for name in (name_of(TRACE), name_of(OTHER), ".tracedock-draft-AbC123"):
        wrong.put(name, b"someone else's")
        backdate(wrong.path / name, 999)
    ingest(TRACE, "--build", "1")
    tracedock("maintain", "--archive", wrong.path)  # as before a first upload
    assert "never written" in tracedock("delete", "--build", "1", "--yes", "--archive", wrong.path).stderr
    assert tracedock("maintain", "--archive", wrong.path, check=False).returncode == 2
    assert (len(wrong.files()), db.column("SELECT removed_at FROM original")) == (3, [None])


def test_an_original_that_holds_the_only_events_lasts_as_long_as_detail(folder, tracedock, ingest, calendar):
    ingest(TRACE, "--detail", "on-demand")
    ingest(OTHER)
    calendar.turn_to(3)
    for detail_days, left in (3, {name_of(TRACE)}), (2, set()):
        tracedock("maintain", "--archive-days", 1, "--detail-days", detail_days)
        assert folder.files() == left


def test_a_reload_that_leaves_events_to_an_original_starts_its_retention_anew(folder, tracedock, ingest, db):
    trace = ingest(TRACE)
    db.execute("UPDATE store.original SET uploaded_on = uploaded_on - 9")
    tracedock("reload", trace, "--detail", "on-demand")
    assert db.value("SELECT store.today() - uploaded_on FROM original") < 9


def test_maintain_pages_through_a_bucket_for_strays_and_unfinished_uploads(scripted, tracedock, db):
    def page(kind, *entries, more=""):
        body = f"<{kind}><IsTruncated>{str(bool(more)).lower()}</IsTruncated>{more}{''.join(entries)}</{kind}>"
        return reply(200, body.encode())

    def stored(key, year):
        date = f"<LastModified>{year}-01-01T00:00:00.000Z</LastModified>"
        return f"<Contents><Key>kept/{key}</Key>{date}<Size>4</Size></Contents>"

    def begun(key, year):
        date = f"<Initiated>{year}-01-01T00:00:00.000Z</Initiated>"
        return f"<Upload><Key>kept/{key}</Key><UploadId>of-{year}</UploadId>{date}</Upload>"

    token = "<NextContinuationToken>a/b+c=</NextContinuationToken>"
    scripted.script = [
        marks_of(db),
        page("ListBucketResult", stored("notes.txt", 2001), stored(name_of(TRACE), 2999), more=token),
        page("ListBucketResult", stored(name_of(OTHER), 2001)),
        page(
            "ListMultipartUploadsResult", begun("notes", 2001), begun(name_of(TRACE), 2002), begun(name_of(THIRD), 2999)
        ),
        reply(204),
        marks_of(db),
        reply(204),
    ]
    done = tracedock.json("maintain")
    assert (done["originals_deleted"], done["archive_drafts_deleted"]) == (1, 1)
    assert parse_qs(urlsplit(scripted.requests[2].path).query)["continuation-token"] == ["a/b+c="]
    assert [request.path for request in scripted.requests if request.command == "DELETE"] == [
        f"/traces/kept/{name_of(TRACE)}?uploadId=of-2002",
        f"/traces/kept/{name_of(OTHER)}",
    ]


class Held:
    """A reply that waits until the block ends."""

    def __init__(self, answer):
        self.answer, self.asked, self.released = answer, threading.Event(), threading.Event()

    def __call__(self, request):
        self.asked.set()
        self.released.wait(PATIENCE)
        self.answer(request)

    def __enter__(self):
        assert self.asked.wait(PATIENCE)

    def __exit__(self, *_):
        self.released.set()


@pytest.mark.long
def test_retention_and_an_upload_of_the_same_file_never_cross(scripted, tracedock, calendar, db, tmp_path):
    """Each in turn is held in its request to S3, while the other runs."""
    (tmp_path / "trace").write_bytes(TRACE)
    empty, no_uploads = reply(200, b"<ListBucketResult/>"), reply(200, b"<ListMultipartUploadsResult/>")
    ingest = ("ingest", tmp_path / "trace")
    listings = [marks_of(db), empty, no_uploads, marks_of(db)]
    scripted.script = [ABSENT, MARKED, reply(200)]
    tracedock(*ingest)

    calendar.turn_to(3)
    scripted.script = [ABSENT, MARKED, ABSENT, writing := Held(reply(200)), *listings]
    load = tracedock.start(*ingest)
    with writing:
        done = tracedock.json("maintain", "--archive-days", 1)
    assert (done["originals_deleted"], done["postponed"], load.wait(PATIENCE)) == (0, {"originals_deleted": 1}, 0)

    calendar.turn_to(6)
    scripted.script = [*listings, removing := Held(reply(204)), ABSENT, MARKED, reply(200)]
    retention = tracedock.start("maintain", "--archive-days", 1)
    with removing:
        load = tracedock.start(*ingest)
        waits = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        eventually(lambda: db.rows(waits), "the upload to wait for the removal")
    assert (retention.wait(PATIENCE), load.wait(PATIENCE)) == (0, 0)
    assert (scripted.requests[-1].command, db.value("SELECT original FROM trace")) == ("PUT", "archived")


def test_a_worker_archives_inline_and_chunked_uploads_and_repeats(folder, pipeline, tracedock, fetch):
    earlier = synthetic_trace(random.Random(2), padding=1_000_000)
    without_archive(tracedock, "ingest", pipeline.file(earlier), pipeline.file(THIRD))
    pipeline.worker("--archive", folder.path)
    sent = {TRACE: "loaded", BIG: "loaded", gzip.compress(OTHER): "loaded", earlier: "duplicate", THIRD: "duplicate"}
    for original in (*sent, BIG[:-1]):
        pipeline.upload(original)
    outcomes = {outcome["sha256"]: outcome for outcome in pipeline.outcomes(len(sent) + 1)}
    for original, status in sent.items():
        outcome = outcomes[hashlib.sha256(original).hexdigest()]
        assert (outcome["status"], outcome["original"], fetch(outcome["upload_id"])) == (status, "archived", original)
    assert folder.files() == set(map(name_of, sent))


@pytest.mark.long
def test_a_worker_archives_objects_and_a_repeat_needs_none(bucket, pipeline, fetch):
    pipeline.run.settings |= bucket.settings
    assert pipeline.upload(BIG)["chunks"] > 1  # the endpoint is the archive's alone
    pipeline.run.settings["TRACEDOCK_S3_BUCKET"] = "traces"
    receipt = pipeline.upload(TRACE)
    pipeline.worker()
    assert {fetch(outcome["trace_id"]) for outcome in pipeline.outcomes(2)} == {BIG, TRACE}

    bucket.server.delete(receipt["object"].removeprefix("s3://"))
    manifest = {"version": 1, "sha256": receipt["sha256"], "size": len(TRACE), "s3": {"bucket": "traces", "key": "no"}}
    pipeline.send("uploads", (json.dumps(manifest).encode(), MANIFEST_HEADERS))
    assert pipeline.outcomes(3)[-1]["status"] == "duplicate"


@pytest.mark.long
@pytest.mark.parametrize("fault", ["refuses", "hangs"])
def test_a_worker_waits_out_an_outage_and_blames_no_trace(fault, scripted, tracedock, pipeline, db):
    scripted.script = [ABSENT]
    pipeline.run.settings |= tracedock.settings
    worker = pipeline.worker(*LISTEN, "--job-timeout", "1s")
    monitor = Monitor(worker)
    monitor.await_ready()

    scripted.script = [
        Held(reply(500)) if fault == "hangs" else reply(403, b"<Error><Code>AccessDenied</Code></Error>")
    ]
    pipeline.upload(TRACE)
    retries = 'tracedock_retries_total{code="archive_unavailable"}'
    eventually(lambda: monitor.metrics()[retries] > 4, "more retries than a bad trace gets")
    monitor.await_unready("archive_unavailable")
    assert db.rows("SELECT FROM upload") == []
    scripted.script = [reply(200)]
    assert [(outcome["status"], outcome["original"]) for outcome in pipeline.outcomes(1)] == [("loaded", "archived")]
    assert scripted.requests[-1].path == f"/traces/kept/{name_of(TRACE)}"
    assert pipeline.dead_letters() == []
