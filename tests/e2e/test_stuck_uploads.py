"""No upload holds a worker for ever: a site's limits are lifted or counted, and an operator can skip the rest."""

import getpass
import gzip
import json
import signal
import uuid
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from support import proxy
from support.database import Database, temporary_database
from support.disk import filled, small_disk
from support.kafka import MANIFEST_HEADERS, Pipeline, eventually, loads_held, small_trace
from support.program import Ingest, Program
from support.roles import AS_MAINTAINER, login
from test_dlq import dlq, states
from test_poison import SHORT_SESSION, manifest_of


def on_each_slice(db, statement):
    """The server does this in the middle of every load."""
    db.execute(
        f"CREATE FUNCTION public.meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$"
    )
    db.execute("CREATE TRIGGER meddle AFTER INSERT ON store.slice EXECUTE FUNCTION public.meddle()")


def skip(pipeline, *args, status=0):
    done = pipeline.run("skip", *args, "--json", check=False, env=AS_MAINTAINER)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_limits_are_lifted(db, scratch, *limits):
    """Each load, and the making of each day's partitions, outlasts them."""
    program = Program(TRACEDOCK_DATABASE_URL=db.url, PGOPTIONS=" ".join(f"-c {limit}=400ms" for limit in limits))
    program("migrate")
    on_each_slice(db, "PERFORM pg_sleep(0.5)")
    db.execute("CREATE TRIGGER meddle AFTER INSERT ON store.day EXECUTE FUNCTION public.meddle()")
    db.execute("DELETE FROM store.day WHERE day = store.today()")
    Ingest(program, scratch)(small_trace("slow"))
    program("reload", scratch / "ingested.trace")
    db.execute("DELETE FROM store.day WHERE day = store.today() + 1")
    program("maintain")
    assert db.column("SELECT name FROM slice") == ["slow"]


@pytest.mark.long
def test_a_sites_timeouts_do_not_apply_to_long_work(empty_db, tmp_path):
    check_limits_are_lifted(empty_db, tmp_path, "statement_timeout", "idle_in_transaction_session_timeout")


@pytest.mark.long
def test_nor_does_transaction_timeout(own_stack_18, tmp_path):
    with closing(Database(own_stack_18.up(kafka=False).database_url)) as db:
        check_limits_are_lifted(db, tmp_path, "transaction_timeout")


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("statement", "sqlstate"),
    [("PERFORM pg_terminate_backend(pg_backend_pid())", "57P01"), ("RAISE out_of_memory", "53200")],
    ids=["watchdog", "memory"],
)
def test_a_load_that_the_server_always_ends_is_given_up(pipeline, db, statement, sqlstate):
    on_each_slice(db, statement)
    pipeline.worker()
    error = pipeline.upload(small_trace("draw"), "--wait", "--wait-timeout", "30s")["error"]
    assert (error["code"], "gave up after 3 attempts" in error["message"]) == ("db_refused", True)
    assert sqlstate in error["message"] or "connection" in error["message"]


@pytest.mark.plain_only
def test_an_outage_in_the_middle_of_a_load_is_not_counted(pipeline, db):
    pipeline.worker()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'tracedock%'"
    with loads_held(db, "store.slice IN SHARE MODE") as next_blocked:
        pipeline.send("uploads", (small_trace("draw"), []))
        for _ in range(3):
            next_blocked()
            db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM (SELECT * {others} ORDER BY state DESC) AS ours")
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


@pytest.mark.plain_only
def test_an_upload_larger_than_the_whole_spool_is_rejected(pipeline, tmp_path):
    manifest = json.loads(manifest_of(bytes(5 << 20)))
    manifest["chunks"] |= {"last_offset": 6, "count": 7}
    with small_disk(tmp_path, megabytes=4) as disk:
        worker = pipeline.worker("--spool-dir", disk)
        pipeline.send("uploads", (json.dumps(manifest).encode(), MANIFEST_HEADERS))
        [outcome] = pipeline.outcomes(1)
        worker.stop()
    assert (outcome["error"]["code"], "--spool-dir" in outcome["error"]["message"]) == ("too_large", True)


@pytest.mark.plain_only
def test_so_is_one_that_unpacks_beyond_it_but_not_one_that_only_finds_it_full(pipeline, tmp_path):
    def packed(megabytes):
        noise = (f"# {uuid.uuid4()} {'.' * 984}\n" for _ in range(megabytes << 10))
        return gzip.compress(
            f"# tracer: nop\n{''.join(noise)}app-1 [000] .... 1.0: tracing_mark_write: B|1|a\n".encode()
        )

    with small_disk(tmp_path, megabytes=4) as disk:
        worker = pipeline.worker("--spool-dir", disk)
        with filled(disk, spare=1 << 20):
            error = pipeline.upload(packed(5), "--wait", "--wait-timeout", "30s")["error"]
            assert (error["code"], "--spool-dir" in error["message"]) == ("too_large", True)
            pipeline.upload(packed(2))
            worker.await_log("No space left")
        assert sorted(outcome["status"] for outcome in pipeline.outcomes(2)) == ["loaded", "rejected"]
        worker.stop()


def test_uploads_are_skipped_wherever_they_are_and_can_be_replayed_or_dismissed(pipeline, db):
    waiting, spared = (pipeline.upload(small_trace(name))["upload_id"] for name in ("waiting", "spared"))
    skip(pipeline, waiting.upper(), spared, "--reason", "later")
    assert [upload["state"] for upload in skip(pipeline, "--list")] == ["waiting"] * 2
    skip(pipeline, spared, "--undo")
    with login(db, "worker") as account:
        worker = pipeline.worker("--database-url", account.url, *SHORT_SESSION)
        pipeline.events(2)

        with loads_held(db, "store.slice IN SHARE MODE") as next_blocked:
            loading = pipeline.upload(small_trace("loading"))["upload_id"]
            backend = next_blocked()
            assert f"loading   {loading}  {pipeline.prefix}.uploads/" in pipeline.run("skip", "--list").stdout
            skip(pipeline, loading)
            pipeline.events(3)
            eventually(lambda: not db.rows("SELECT FROM pg_stat_activity WHERE pid = %s", backend), "its load to end")

        on_each_slice(db, "RAISE disk_full")
        retrying = pipeline.upload(small_trace("retrying"))["upload_id"]
        eventually(lambda: worker.log.count("53100") > 3, "more retries than poison gets")
        [stuck] = skip(pipeline, "--list")
        assert (stuck["upload_id"], "db_unavailable" in stuck["last_error"]) == (retrying, True)
        skip(pipeline, retrying)
        eventually(lambda: pipeline.committed() == 4, "every offset")
        db.execute("DROP TRIGGER meddle ON store.slice")

        by_me = f"skipped by {getpass.getuser()}"
        assert [(letter["code"], letter["message"]) for letter in pipeline.dead_letters()] == [
            ("skipped", message) for message in (f"{by_me}: later", by_me, by_me)
        ]
        assert skip(pipeline, "--list") == []
        assert "its outcome is loaded" in skip(pipeline, spared, status=5)[0]["error"]["message"]
        skip(pipeline, "no-id", status=2)

        dlq(pipeline, "dismiss", status=2)
        assert dlq(pipeline, "dismiss", waiting, "--dry-run")[0]["status"] == "dismissible"
        assert dlq(pipeline, "dismiss", waiting, "--reason", "obsolete")[0]["status"] == "dismissed"
        assert dlq(pipeline, "list", waiting)[0]["dismissal_reason"] == "obsolete"
        assert states(pipeline, "--all") == {waiting: "dismissed", loading: "open", retrying: "open"}
        assert db.column("SELECT upload_id FROM upload WHERE dismissed_at IS NOT NULL") == [waiting]
        assert [item["upload_id"] for item in dlq(pipeline, "replay", "--code", "skipped")] == [loading, retrying]
        dlq(pipeline, "replay", waiting)
        pipeline.events(7)
        worker.stop()
    assert db.column("SELECT name FROM slice ORDER BY name") == ["loading", "retrying", "spared", "waiting"]


def test_only_deaths_that_nothing_else_explains_are_strikes(db):
    def strikes_after_death_in(stage, *, held_up=False):
        db.execute("UPDATE store.attempt SET stage = %s, is_held_up = %s", stage, held_up)
        return db.value("SELECT store.begin_attempt('id', %s, '0')", f"tracedock/{uuid.uuid4()}/1")["strikes"]

    assert [strikes_after_death_in(None) for _ in range(20)] == [0] * 20
    assert [strikes_after_death_in(stage) for stage in ("alone", "alone", None)] == [1, 2, 2]
    assert strikes_after_death_in("alone", held_up=True) == 2
    assert strikes_after_death_in("pausing") == 0


@pytest.mark.long
@pytest.mark.parametrize("last_death", ["in the load", "in the pause", "behind a lock"])
def test_the_tenth_death_condemns_only_a_trace_that_may_have_caused_it(pipeline, db, last_death):
    upload_id = pipeline.upload(small_trace("draw"))["upload_id"]
    survived = "1 hour" if last_death == "in the pause" else "0"
    db.execute(  # in place of nine deaths
        "INSERT INTO store.attempt (upload_id, expires_at, takeovers, strikes, survived) VALUES (%s, now(), 9, 7, %s)",
        *(upload_id, survived),
    )
    with closing(proxy.DatabaseProxy(db.url)) as relay, ExitStack() as held:
        trap = held.enter_context(relay.trap(proxy.COPY_DATA))
        if last_death == "behind a lock":
            held.enter_context(loads_held(db))
        worker = pipeline.worker("--database-url", relay.url, *SHORT_SESSION)
        if last_death == "in the load":
            trap.wait()
        else:
            moment = "is_held_up" if last_death == "behind a lock" else "stage = 'pausing'"
            eventually(lambda: db.value(f"SELECT {moment} FROM store.attempt"), moment)
        worker.stop(signal.SIGKILL)
    pipeline.worker(*SHORT_SESSION)
    [outcome] = pipeline.outcomes(1)
    if last_death == "in the load":
        assert (outcome["error"]["code"], outcome["error"]["message"][:15]) == ("worker_crashed", "10 workers died")
    else:
        assert outcome["status"] == "loaded"


@pytest.mark.long
def test_a_suspect_has_its_worker_to_itself(pipeline, db):
    pipeline.run("topics")
    suspect = pipeline.upload(small_trace("suspect"))["upload_id"]
    db.execute(
        "INSERT INTO store.attempt (upload_id, expires_at, takeovers, strikes, survived)"
        " VALUES (%s, now(), 3, 1, '1h')",
        suspect,
    )
    pipeline.worker(*SHORT_SESSION).await_log("pausing for")
    pipeline.upload(small_trace("neighbour"))
    heartbeats = set()

    def has_waited():
        heartbeats.update(db.column("SELECT expires_at FROM store.attempt WHERE upload_id <> %s", suspect))
        return len(heartbeats) > 5

    eventually(has_waited, "the neighbour to wait")
    skip(pipeline, suspect)
    assert sorted(outcome["status"] for outcome in pipeline.outcomes(2)) == ["loaded", "rejected"]


def check_takeover_between_logins(server_url, brokers, scratch):
    """The owner is no superuser, and an administrator who is none grants it the workers' logins."""
    admin, owner, *logins = (f"{name}_{uuid.uuid4().hex}" for name in ("admin", "owner", "first", "second"))
    with closing(Database(server_url)) as server, ExitStack() as cleanup:
        server.execute(f"CREATE ROLE {admin} CREATEROLE")
        cleanup.callback(server.execute, f"RESET ROLE; DROP ROLE {', '.join([owner, *logins])}; DROP ROLE {admin}")
        for name in (owner, *logins):
            server.execute(f"SET ROLE {admin}; CREATE ROLE {name} LOGIN PASSWORD '{name}'; RESET ROLE")
        server.execute(f"GRANT tracedock_worker TO {', '.join(logins)}")
        db = cleanup.enter_context(temporary_database(server_url))
        server.execute(f"ALTER DATABASE {db.name} OWNER TO {owner}")
        parts = urlsplit(db.url)
        owner_url, first, second = (
            parts._replace(netloc=f"{name}:{name}@{parts.hostname}:{parts.port}").geturl() for name in (owner, *logins)
        )
        Program(TRACEDOCK_DATABASE_URL=owner_url)("migrate")

        relay = cleanup.enter_context(closing(proxy.DatabaseProxy(first)))
        pipeline = cleanup.enter_context(closing(Pipeline(brokers, second, scratch)))
        bystander = cleanup.enter_context(closing(Database(first)))
        bystander.execute("BEGIN")
        sleeper = pipeline.worker("--database-url", relay.url, *SHORT_SESSION)
        with relay.trap(proxy.COPY_DATA) as trap:
            pipeline.upload(small_trace("draw"))
            trap.wait()
            with sleeper.frozen():
                pipeline.worker(*SHORT_SESSION).await_log("grant its login to the database's owner")
                server.execute(f"SET ROLE {admin}; GRANT {', '.join(logins)} TO {owner}; RESET ROLE")
                assert pipeline.outcomes(1)[0]["status"] == "loaded"
        assert bystander.value("SELECT 1") == 1


@pytest.mark.long
@pytest.mark.usefixtures("template")  # which makes the roles
def test_a_frozen_load_of_another_login_is_ended(stack, tmp_path):
    check_takeover_between_logins(stack.database_url, stack.brokers, tmp_path)


@pytest.mark.long
def test_on_postgresql_18_too(stack, own_stack_18, tmp_path):
    url = own_stack_18.up(kafka=False).database_url
    with closing(Database(url)) as server:
        server.execute("CREATE ROLE tracedock_worker")
    check_takeover_between_logins(url, stack.brokers, tmp_path)
