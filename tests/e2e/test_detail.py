"""Loads on demand, and events that come back from the archive, on synthetic traces.

What is right is what a load that keeps its events gives, or a value that was worked out by hand.
"""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.grafana import Page, as_reader
from support.kafka import loads_held
from support.program import Program
from support.roles import AS_MAINTAINER, login
from test_binaries import callers_are_known, unwindable  # noqa: F401
from test_defined_metrics import ALL, OF_PROFILE, OF_TIMELINE, define, expected, lines, profile, timeline, values
from test_nativehook import call, hook
from test_symbols import LIBRARY, compile_c, samples_in
from tracegen import container

ON_DEMAND = ("--detail", "on-demand")
MISSING = 5
EITHER_WAY = pytest.mark.parametrize("absent", ["on-demand", pytest.param("expired", marks=pytest.mark.long)])
EVENT_VIEWS = ("slice", "sched_slice", "thread_state", "wakeup", "counter", "process_memory", "thread", "process")


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def tracedock(db, archive):
    return Program(TRACEDOCK_DATABASE_URL=db.url, TRACEDOCK_ARCHIVE=str(archive))


@pytest.fixture
def maintainer(tracedock):
    return Program(**tracedock.settings, **AS_MAINTAINER)


@pytest.fixture
def without_archive(db):
    return Program(TRACEDOCK_DATABASE_URL=db.url)


def events(db):
    return {view: db.rows(f"SELECT * FROM {view} AS v ORDER BY v") for view in EVENT_VIEWS}


def has_no_events(db):
    return not any(events(db).values())


def detail(db):
    return db.value("SELECT detail FROM trace")


def notices(db, sql):
    found = []
    with db.connect() as connection:
        connection.add_notice_handler(lambda notice: found.append(notice.message_primary))
        connection.execute(sql)
    return found


def window_notices(db, trace):
    return notices(db, f"SELECT count(*) FROM slice_window({trace}, 0, {2**62})")


def catalogue(db):
    """What a restore must leave alone."""
    views = ("upload", "run", "run_trace", "metric", "run_metric", "wait_split", "wait_cause", "quality")
    return {view: db.rows(f"SELECT v::text FROM {view} AS v ORDER BY 1") for view in views}


def export_timeline(program, trace, **options):
    return program("export", trace, "--format", "json", **options)


def expire(calendar, maintain, day=3):
    calendar.turn_to(day)
    maintain()


@pytest.mark.parametrize("command", [("ingest", "-"), ("worker",), ("reload", "1")])
def test_on_demand_is_refused_without_an_archive(offline, command):
    done = offline(*command, *ON_DEMAND, check=False, input="")
    assert done.returncode == 2
    assert "--detail on-demand needs --archive" in done.stderr


def test_commands_that_load_nothing_ignore_the_mode(without_archive):
    without_archive("maintain", "--dry-run", env={"TRACEDOCK_DETAIL": "on-demand"})  # the units share their variables


def test_absent_events_are_flagged_with_a_command_that_brings_them(tracedock, without_archive, ingest, db):
    outcome = ingest.result(timeline(), *ON_DEMAND)
    trace, command = outcome["trace_id"], outcome["restore_command"]
    assert has_no_events(db)
    assert (outcome["detail"], outcome["rows"]["sched_slice"]) == ("on-demand", 12)
    assert db.one("SELECT detail, restore_command FROM trace") == ("on-demand", command)
    assert command in notices(db, "SELECT count(*) FROM slice")[0]
    assert notices(db, "SELECT count(*) FROM hilog") == []  # it has none
    assert command in window_notices(db, trace)[0]
    assert command in tracedock("status", trace).stdout
    refused = export_timeline(without_archive, trace, check=False)
    assert (refused.returncode, refused.stdout) == (MISSING, "")
    assert command in refused.stderr
    with as_reader(db.url) as reader:
        page = Page(reader, "trace")
        assert command in page.rows("Events")[0]["events"]
        assert [page.rows(title) for title in ("CPU load", "Threads", "Slices", "Frames")] == [[]] * 4
    assert ingest.result(timeline())["restore_command"] == command  # a duplicate

    tracedock(*command.split()[1:], env={"TRACEDOCK_DETAIL": "on-demand"})
    assert db.one("SELECT trace_id, detail, restore_command FROM trace") == (trace, "kept", None)
    assert db.value("SELECT count(*) FROM sched_slice") == 12


def test_a_result_file_has_no_events_to_leave_out(tracedock, ingest, db):
    results = ingest(b"build,metric,value\n1,launch,412\n", *ON_DEMAND)
    assert (tracedock.json("reload", results, *ON_DEMAND)["detail"], detail(db)) == ("kept", "kept")


def test_a_worker_lends_definitions_their_events_with_its_own_rights(pipeline, tracedock, db, archive):
    define(tracedock, *ALL)
    with login(db, "worker") as account:
        worker = pipeline.worker(*ON_DEMAND, "--archive", archive, "--database-url", account.url)
        first, second = (pipeline.upload(trace, "--wait") for trace in (timeline(), profile()))
        assert worker.stop() == 0
    assert (first["detail"], second["detail"]) == ("on-demand", "on-demand")
    assert values(db, first["trace_id"]) == expected(OF_TIMELINE)
    assert values(db, second["trace_id"]) == expected(OF_PROFILE | {"long_calls": ({}, 0)})
    assert has_no_events(db)


def test_a_split_recording_has_no_sums_while_a_part_lacks_its_events(tracedock, ingest, db):
    run = ("--build", 1, "--run", "soak")
    ingest(container.htrace(hook(call("alloc", 1, 16, size=100))), *run)
    releasing = ingest(container.htrace(hook(call("free", 2, 16))), *run, *ON_DEMAND)
    live = "SELECT live_bytes FROM run, run_allocation_site(run_id)"
    assert db.column(live) == []
    tracedock("reload", releasing)
    assert db.column(live) == [0]


def test_a_repeated_upload_gets_the_values_of_its_new_project(tracedock, ingest, db):
    define(tracedock, *ALL, flags=("--project", "other"))
    trace = ingest(timeline(), *ON_DEMAND)
    assert ingest(timeline(), "--project", "other") == trace
    assert values(db, trace) == expected(OF_TIMELINE)
    assert has_no_events(db)


@pytest.mark.long
@pytest.mark.parametrize("absent", ["on-demand", "expired"])
def test_export_restores_the_same_rows_until_retention_takes_them(maintainer, ingest, db, calendar, maintain, absent):
    define(maintainer, *ALL)
    trace = ingest(timeline(), "--build", 1)
    rows, exported = events(db), export_timeline(maintainer, trace).stdout
    if absent == "expired":
        expire(calendar, maintain)
    else:
        maintainer("reload", trace, *ON_DEMAND)
    assert (detail(db), has_no_events(db), len(window_notices(db, trace))) == (absent, True, 1)
    before = catalogue(db)

    done = export_timeline(maintainer, trace)
    assert (done.stdout, "restored the detail" in done.stderr) == (exported, True)
    assert (detail(db), events(db), catalogue(db)) == ("restored", rows, before)
    assert (export_timeline(maintainer, trace).stderr, window_notices(db, trace)) == ("", [])
    overflow = maintainer("export", trace, "--view", "metric_overflow", check=False)  # only a reload has it
    assert ("reload" in overflow.stderr, "--archive" in overflow.stderr) == (absent == "expired", False)
    maintain()
    assert events(db) == rows

    expire(calendar, maintain, day=6)
    assert (detail(db), has_no_events(db), catalogue(db)) == ("expired", True, before)
    assert db.value("SELECT count(*) FROM store.partition WHERE day = %s", calendar.start) == 0


@pytest.mark.long
def test_an_expired_profile_gets_its_stacks_back_or_says_why_not(maintainer, ingest, db, calendar, maintain, archive):
    trace = ingest(profile(), *ON_DEMAND)
    whole = maintainer("export", trace)
    assert "main;Image::Decode;Png::DecodeRow 300\n" in whole.stdout
    assert (detail(db), "roll-up" in whole.stderr) == ("on-demand", False)
    expire(calendar, maintain)
    elsewhere = archive.with_name("empty")
    elsewhere.mkdir()
    notes = maintainer("export", trace, "--archive", elsewhere).stderr
    assert "another --archive" in notes
    assert "read the roll-up for 1 of 1" in notes
    restored = maintainer("export", trace)
    assert (restored.stdout, detail(db)) == (whole.stdout, "restored")
    assert "roll-up" not in restored.stderr


@pytest.mark.long
def test_reload_takes_an_expired_trace_from_the_archive(maintainer, ingest, db, calendar, maintain):
    define(maintainer, *ALL)
    old = ingest(timeline(), *ON_DEMAND, "--build", 1)
    run = db.one("SELECT * FROM run")
    expire(calendar, maintain)
    export_timeline(maintainer, old)
    new = maintainer.json("reload", old)["trace_id"]
    assert db.rows("SELECT trace_id, count(*) FROM sched_slice GROUP BY 1") == [(new, 12)]
    assert db.column("SELECT trace_id FROM run_trace") == [new]
    assert (db.one("SELECT * FROM run"), values(db, new)) == (run, expected(OF_TIMELINE))


def test_a_trace_keeps_its_events_unless_the_archive_has_its_original(
    without_archive, tracedock, db, archive, tmp_path
):
    archive.mkdir()
    (tmp_path / "trace").write_bytes(timeline())
    without_archive("ingest", tmp_path / "trace")
    done = tracedock("reload", tmp_path / "trace", *ON_DEMAND, check=False)
    assert (done.returncode, detail(db)) == (MISSING, "kept")
    assert "lost for good" in done.stderr


def test_a_restore_that_cannot_be_done_says_why(tracedock, ingest, db, archive):
    trace = ingest(timeline(), *ON_DEMAND)

    def refusal(*flags, env=None):
        done = tracedock("export", trace, "--format", "json", *flags, env=env, check=False)
        assert (done.returncode != 0, done.stdout, detail(db), has_no_events(db)) == (True, "", "on-demand", True)
        return done.stderr

    with login(db, "reader") as reader:
        assert "tracedock_maintainer" in refusal("--database-url", reader.url)
    assert "tracedock_maintainer" in refusal(env={"PGOPTIONS": "-c default_transaction_read_only=on"})
    (original,) = archive.rglob("*.zst")
    original.chmod(0o600)
    original.write_bytes(original.read_bytes()[:-20])
    assert "original_corrupt" in refusal()
    original.unlink()
    assert "original_missing" in refusal()
    shutil.rmtree(archive)
    assert "archive_unavailable" in refusal()


@EITHER_WAY
def test_restores_at_once_or_killed_store_each_row_once(maintainer, ingest, db, calendar, maintain, absent):
    trace = ingest(timeline())
    rows, exported = events(db), export_timeline(maintainer, trace).stdout
    maintainer("reload", trace, *ON_DEMAND)
    if absent == "expired":
        expire(calendar, maintain)
    with ThreadPoolExecutor() as pool, loads_held(db, "store.trace IN SHARE MODE") as next_blocked:
        victim = maintainer.start("export", trace, "--format", "json", stdout=subprocess.DEVNULL)
        next_blocked()  # with all its rows sent
        others = [pool.submit(export_timeline, maintainer, trace) for _ in range(2)]
        next_blocked(), next_blocked()
        victim.kill()
        victim.wait()
        assert (detail(db), has_no_events(db)) == (absent, True)
    assert [other.result().stdout for other in others] == [exported] * 2
    assert events(db) == rows


@EITHER_WAY
def test_try_and_backfill_read_the_archive_and_leave_no_events(
    maintainer, without_archive, ingest, db, calendar, maintain, absent
):
    trace, samples = ingest(timeline(), *ON_DEMAND), ingest(profile(), *ON_DEMAND)
    if absent == "expired":
        expire(calendar, maintain)
    trial = ("metrics", "try", "-", trace, "--json")
    text = json.dumps({"metrics": ALL})
    assert '"value"' not in without_archive(*trial, input=text, check=False).stdout
    tried = lines(maintainer(*trial, input=text))
    assert {name: item["value"] for name, item in tried.items() if "value" in item} == expected(OF_TIMELINE)

    define(maintainer, *ALL)
    blind = without_archive("metrics", "backfill", check=False)
    assert "--archive" in blind.stdout + blind.stderr
    status = db.value("SELECT status FROM defined_metric WHERE name = 'long_calls' AND trace_id = %s", trace)
    assert (blind.returncode, status) == ((MISSING, "pending") if absent == "on-demand" else (0, "expired"))
    assert values(db, trace) == {}

    maintainer("metrics", "backfill")
    assert values(db, trace) == expected(OF_TIMELINE)
    assert values(db, samples) == expected(OF_PROFILE | {"long_calls": ({}, 0)})
    assert (set(db.column("SELECT detail FROM trace")), has_no_events(db)) == ({absent}, True)


def test_a_late_binary_unwinds_from_the_archive(unwindable, maintainer, without_archive, ingest, db):  # noqa: F811
    program, data = unwindable
    trace = ingest(data, *ON_DEMAND)
    assert f"without these binaries: {trace}\n" in without_archive("symbols", "add", program).stdout
    assert not callers_are_known(db)
    done = maintainer("symbols", "add", program)
    assert ("Traces updated: 1." in done.stdout, "reload" in done.stdout) == (True, False)
    assert callers_are_known(db)
    assert db.one("SELECT trace_id, detail FROM trace") == (trace, "on-demand")


@pytest.mark.parametrize("has_archive", [True, False])
def test_late_names_reach_sql_that_reads_samples(maintainer, without_archive, ingest, db, tmp_path, has_archive):
    library = compile_c(LIBRARY, tmp_path / "libx.so", "-shared", "-fPIC")
    sql = """SELECT count(*) FROM perf_sample JOIN perf_callchain USING (trace_id, callchain_id)
             WHERE trace_id = $1 AND name = 'near'"""
    define(maintainer, {"name": "named", "sql": sql})
    trace = ingest(samples_in(library, ["near", "far"]), *ON_DEMAND)
    assert values(db, trace) == {"named": 0}
    done = (maintainer if has_archive else without_archive)("symbols", "add", library)
    assert values(db, trace) == ({"named": 1} if has_archive else {})
    assert ("metrics backfill" in done.stderr) != has_archive


def test_samples_are_not_restored_beside_stacks_that_they_do_not_match(unwindable, tracedock, without_archive, ingest):  # noqa: F811
    program, data = unwindable
    trace = ingest(data, *ON_DEMAND)
    without_archive("symbols", "add", program)
    sql = {"name": "samples", "sql": "SELECT count(*) FROM perf_sample WHERE trace_id = $1"}
    done = tracedock("metrics", "try", "-", trace, input=json.dumps({"metrics": [sql]}), check=False)
    assert (done.returncode, done.stdout) == (MISSING, "")
    assert "unwound with other binaries" in done.stderr


def digests(db, trace):
    """Of each view of a trace's rows."""
    views = db.column(
        """SELECT table_name FROM information_schema.columns
           WHERE table_schema = 'tracedock' AND column_name = 'trace_id' AND table_name <> 'trace'"""
    )
    sql = "SELECT count(*), sum(hashtextextended(v::text, 0)) FROM {} AS v WHERE trace_id = {}"
    return {view: db.one(sql.format(view, trace)) for view in views}


@pytest.mark.long
@pytest.mark.plain_only
@pytest.mark.parametrize("name", ["derived_ftrace_hiperf", "hiprofiler_data_ability", "Mmap", "pbreader_ffrt"])
def test_each_view_of_a_real_trace_is_whole_or_known_to_lack_rows(tracedock, ingest, db, samples, name):
    trace = ingest(samples / f"htrace/{name}.htrace")
    kept = digests(db, trace)
    tracedock("reload", trace, *ON_DEMAND)
    changed = [view for view, digest in digests(db, trace).items() if digest != kept[view]]
    assert changed
    assert [view for view in changed if not db.value("SELECT store.tables_to_show(%s, %s)", trace, view)] == []
    export_timeline(tracedock, trace, check=False)  # also where that then finds no slices
    assert digests(db, trace) == kept
