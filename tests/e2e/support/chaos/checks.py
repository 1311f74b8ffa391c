"""What must hold after any faults: nothing is lost or doubled."""

from typing import Any

from support.archive import Folder
from support.chaos.system import Chaos
from support.database import Database, temporary_database
from support.disk import backdate
from support.kafka import eventually
from support.program import Program


def check_orderly_end(chaos: Chaos) -> None:
    eventually(lambda: chaos.pipeline.committed() == len(chaos.expected), "all offsets")
    eventually(lambda: not chaos.db.rows("SELECT 1 FROM store.attempt"), "the last attempt to go")
    for worker in chaos.workers.values():
        worker.await_log("assigned")
    assert [worker.stop() for worker in chaos.workers.values()] == [0, 0, 0]


def fingerprints(db: Database) -> dict[tuple[str, str | None], list[Any]]:
    """The number and digest of the stored rows, by table and trace. Rows without a trace come under None."""
    return {
        (table, sha256): rest
        for table in db.column("SELECT name FROM store.relation")
        for sha256, *rest in db.rows(
            "SELECT sha256, n, digest FROM (SELECT trace_id, count(*) AS n,"
            " sum(hashtextextended((to_jsonb(r) - 'trace_id')::text, 0)) AS digest"
            f" FROM store.{table} r GROUP BY 1) AS sums LEFT JOIN store.trace USING (trace_id)"
        )
    }


def check_rows(chaos: Chaos) -> None:
    assert sorted(chaos.db.column("SELECT sha256 FROM trace")) == sorted(chaos.files.good)
    with temporary_database(chaos.db.url) as clean:
        program = Program(TRACEDOCK_DATABASE_URL=clean.url)
        program("migrate")
        program("ingest", *chaos.files.good.values())
        reference = fingerprints(clean)
    assert {sha256 for table, sha256 in reference if table == "slice"} == set(chaos.files.good)
    assert fingerprints(chaos.db) == reference


def check_archive(chaos: Chaos) -> int:
    """Returns how many drafts the faults left, all of which `maintain` removes once they are old."""
    program = Program(TRACEDOCK_DATABASE_URL=chaos.db.url, TRACEDOCK_ARCHIVE=str(chaos.archive))
    for path in chaos.archive.iterdir():
        backdate(path, days=2)
    drafts = int(program.json("maintain")["archive_drafts_deleted"])
    assert Folder(chaos.archive).files() == {f"{sha256[:2]}/{sha256}.zst" for sha256 in chaos.files.good}
    assert chaos.db.column("SELECT DISTINCT original FROM trace") == ["archived"]
    for trace_id, sha256 in chaos.db.rows("SELECT trace_id, sha256 FROM trace"):
        assert program("fetch", trace_id, text=False).stdout == chaos.files.good[sha256].read_bytes()
    return drafts


def check_messages(chaos: Chaos) -> int:
    """Returns how many events were repeats."""
    events = chaos.pipeline.events()
    first: dict[str, Any] = {}
    for event in events:
        assert first.setdefault(event["id"], event) == event
    outcomes = {upload: event["data"] for upload, event in first.items()}
    told = {upload: item["error"]["code"] if "error" in item else item["sha256"] for upload, item in outcomes.items()}
    assert told == chaos.expected
    assert sorted(item["sha256"] for item in outcomes.values() if item["status"] == "loaded") == sorted(
        chaos.files.good
    )
    stored = chaos.db.rows("SELECT upload_id, status, trace_id FROM upload")
    assert sorted(stored) == sorted((upload, item["status"], item.get("trace_id")) for upload, item in outcomes.items())

    damaged = {(upload, code) for upload, code in chaos.expected.items() if code not in chaos.files.good}
    assert {(letter["upload_id"], letter["code"]) for letter in chaos.pipeline.dead_letters()} == damaged
    return len(events) - len(first)
