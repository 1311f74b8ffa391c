"""The manual's way back from a lost database: restore a dump, then read Kafka again."""

import pytest

from support.deployment import run
from support.kafka import eventually, small_trace

pytestmark = pytest.mark.plain_only


def test_a_new_group_refills_a_restored_dump_and_doubles_nothing(pipeline, db, empty_db, tmp_path):
    worker = pipeline.worker()
    pipeline.upload(small_trace("before"))
    pipeline.events(1)
    run("pg_dump", "--format=custom", "--file", tmp_path / "dump", db.url)
    pipeline.upload(small_trace("after"))
    eventually(lambda: pipeline.committed() == 2, "both offsets")
    worker.stop()

    run("pg_restore", "--exit-on-error", "--dbname", empty_db.url, tmp_path / "dump")
    empty_db.execute("CALL store.grant_roles()")
    assert not empty_db.value("SELECT has_database_privilege('tracedock_reader', current_database(), 'TEMP')")
    empty_db.close()
    assert empty_db.value("SHOW jit") == "off"
    assert empty_db.column("SELECT name FROM slice") == ["before"]
    pipeline.worker("--database-url", empty_db.url, "--group", f"{pipeline.prefix}-restored")
    pipeline.events(4)
    assert empty_db.column("SELECT name FROM slice ORDER BY name") == ["after", "before"]
    assert empty_db.column("SELECT status FROM upload") == ["loaded", "loaded"]
