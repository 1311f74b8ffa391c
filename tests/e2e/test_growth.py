"""Nothing grows for ever: verdicts, overflow metrics, and every table under `maintain`."""

import json
import subprocess
from datetime import timedelta
from hashlib import sha1
from itertools import pairwise
from tempfile import NamedTemporaryFile

import pytest

from support.recordings import perf_recording
from support.verdicts import stored_bytes
from tracegen import container, ftrace, hiperf

pytestmark = pytest.mark.plain_only

APP = ftrace.Task(tid=100, pid=100, name="app")
MS = 1_000_000


def slices(durations, start=1000):
    events = []
    for name, dur in durations.items():
        events += [ftrace.begin(start, APP, name), ftrace.end(start + dur, APP)]
        start += dur + 1
    return container.htrace(ftrace.record(events))


def crowded(start=1000, names=300):
    """Seven metrics for each name."""
    return slices({f"job{n}": 2 * MS + n for n in range(names)} | {"tiny": 7}, start)


def commit(name):
    return sha1(str(name).encode()).hexdigest()


def add_commits(tracedock, branch, *chain):
    """Newest first; the last is only a parent."""
    lines = [f"{commit(child)} {commit(parent)}\n" for child, parent in pairwise(chain)]
    tracedock("commits", "add", "--branch", branch, input="".join(lines))


def add_symbols(tracedock, build_id):
    with NamedTemporaryFile("w") as kallsyms:
        print("ffffffff81000000 T _stext\nffffffff81000000 T _text\nffffffff81000100 T work", file=kallsyms, flush=True)
        tracedock("symbols", "add", kallsyms.name, "--kernel-build-id", build_id)


def add_binary(tracedock, build_id):
    with NamedTemporaryFile() as library:
        flags = ["-g", "-shared", "-nostdlib", f"-Wl,--build-id=0x{build_id}", "-o", library.name]
        subprocess.run(["cc", *flags, "-xc", "-"], input=b"void work(void) {}", check=True)
        tracedock("symbols", "add", library.name)


def profile_of(build_id, start):
    recording = hiperf.Recording()
    address = recording.library([100], "/system/bin/app", 0x10000, ["main"])["main"]
    recording.files = [hiperf.SymbolFile("/system/bin/app", [], build_id=build_id)]
    recording.sample(start, 100, 100, [address])
    return recording.encode()


@pytest.mark.parametrize(("scenarios", "omits"), [(8, False), pytest.param(70, True, marks=pytest.mark.long)])
def test_a_large_verdict_is_abridged_and_says_so(db, tracedock, ingest, scenarios, omits):
    for serial in range(6):
        factor = (1 + serial % 3 / 97) * (1.5 if serial > 2 else 1)
        ingest(slices({f"job{n}": round((10 + n) * MS * factor) for n in range(70)}), "--build", serial // 3)
    db.execute(
        """WITH copy AS (
               INSERT INTO store.run (build, scenario, device, uploaded_at)
               SELECT build, n, run_id, uploaded_at FROM store.run, generate_series(2, %s::integer) AS n RETURNING *)
           INSERT INTO store.run_trace SELECT copy.run_id, sha256, trace_id
           FROM copy JOIN store.run_trace AS part ON part.run_id::text = copy.device""",
        scenarios,
    )
    printed = tracedock.json("gate", "--baseline", 0, "--candidate", 1, check=False)
    assert len(json.dumps(printed)) > 2e6
    assert stored_bytes(db) <= 1e6

    stored = db.value("SELECT result FROM verdict")
    whole, abridged = stored.pop("metrics"), stored.pop("abridged")
    metrics = {(metric["name"], metric["scenario"]): metric for metric in printed.pop("metrics")}
    assert stored | {"verdict_id": 1} == printed
    assert whole[:48] == list(metrics.values())[:48], "the report plots these"

    rows = {(row["name"], row["scenario"]): row for row in db.dicts("TABLE verdict_metric")}
    assert abridged["brief_metrics"] == sum(row["is_brief"] for row in rows.values()) == len(rows) - len(whole)
    omitted = [metric for key, metric in metrics.items() if key not in rows]
    assert len(omitted) == sum(abridged["omitted_metrics"].values())
    assert bool(omitted) == omits
    assert not any(metric["gated"] for metric in omitted)
    for key, row in rows.items():
        for column in row.keys() - {"verdict_id", "is_brief"}:
            expected = metrics[key].get(column)
            assert row[column] == expected or abs(row[column] / expected - 1) < 2e-7, (key, column)

    tracedock("accept", "1", "--reason", "intended")
    assert db.value("SELECT count(*) FROM acceptance WHERE change_percent > 49") == 70 * scenarios


def test_a_pattern_keeps_a_bounded_overflow_and_the_gate_tells_of_the_rest(db, tracedock, ingest, calendar, maintain):
    traces = {name: ingest(crowded(n), "--build", "a", "--project", name) for n, name in enumerate(["now", "once"], 1)}
    traces["other"] = ingest(crowded(3), "--build", "a", "--project", "other")
    traces["pinned"] = ingest(crowded(4), "--build", "pinned", "--project", "now")
    tracedock("pin", "add", "pinned")
    for project, days_ago in ("now", 0), ("once", 100):
        db.execute(
            """INSERT INTO store.verdict (project, decided_at, baseline, candidate, verdict, policy, result)
               VALUES (%s, now() - %s, '{}', 'a', 'pass', %s, '{}')""",
            project,
            timedelta(days_ago),
            json.dumps({"Metrics": ["*", "slice_sum/*", {"Name": "slice_p99/tiny"}]}),
        )
    calendar.turn_to(2)
    maintain()
    kept = {name: db.column("SELECT name FROM metric WHERE trace_id = %s", trace) for name, trace in traces.items()}
    assert {name: len(kept[name]) for name in kept} == {"now": 1000, "once": 501, "other": 500, "pinned": 301 * 7}
    assert sum(name.startswith("slice_sum/") for name in kept["now"]) == 301, "the narrower pattern comes first"

    def warnings(project, baseline):
        ingest(crowded(len(project + baseline) + 10), "--build", "b", "--project", project)
        flags = ["--project", project, "--baseline", baseline, "--candidate", "b", "--policy", "-"]
        result = tracedock.json("gate", *flags, input='{"metrics": ["slice_sum/*"]}', check=False)
        return [warning for warning in result["warnings"] if "expired" in warning]

    assert warnings("now", "a") == []
    lacking = 301 - sum(name.startswith("slice_sum/") for name in kept["other"])
    [warning] = warnings("other", "a")
    assert f"lack {lacking} gated ones" in warning


def test_symbols_go_by_their_last_use(db, tracedock, ingest, calendar, maintain):
    unused, used = "aa" * 20, "bb" * 20
    add_symbols(tracedock, unused)
    add_binary(tracedock, used)
    calendar.turn_to(10)
    ingest(profile_of(used, 1000))
    with db.connect() as load, load.transaction():
        load.execute("DELETE FROM store.symbol_use WHERE trace_id = 1")  # as a load does before its look-up
        assert maintain("--symbol-days", 5, "--lock-wait", 0)["postponed"]["symbols_deleted"] == 1
    for day, left in (10, [used]), (15, [used]), (16, []):
        calendar.turn_to(day)
        maintain("--symbol-days", 5)
        assert db.column("SELECT build_id FROM symbol_file") == left
    assert db.value("SELECT count(*) FROM store.symbol_block") == 0
    assert db.value("SELECT count(*) FROM store.binary_piece") == 0


def tables(db):
    return db.column(
        """SELECT relname FROM pg_class
           WHERE relnamespace = 'store'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition"""
    )


def move_to_today(db):
    """Gives the times of what was just written the calendar's day."""
    columns = """SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'store'
                 AND data_type = 'timestamp with time zone' AND is_generated = 'NEVER' AND table_name = ANY (%s)"""
    # The archive knows the database by the time of its first migration.
    for table, column in db.rows(columns, [table for table in tables(db) if table != "schema_version"]):
        db.execute(
            f"""UPDATE store.{table} SET {column} = {column} + (store.today() - current_date) * interval '1 day'
                WHERE {column} BETWEEN now() - interval '1 hour' AND now() + interval '1 hour'"""
        )


def add_change_point(db, build, metric, verdict="regression"):
    db.execute(
        """INSERT INTO store.change_point
           VALUES ('main', '', '', %s, 'step', %s, %s, 'before', store.today(), 'ns', 1, 2, 100)""",
        metric,
        verdict,
        build,
    )


def live_a_month(db, tracedock, ingest, month, archive):
    build, device = f"b{month}", f"d{month}"
    labels = ["--build", build, "--branch", "main", "--commit", commit(month), "--device", device]
    add_commits(tracedock, "main", month, month - 1)
    add_commits(tracedock, f"topic{month}", f"t{month}", month)
    add_binary(tracedock, commit(month))
    ingest(profile_of(commit(month), month + 1), *labels, *archive)
    ingest(crowded(month + 1, names=80), *labels, "--metric", "launch=1ms")
    tracedock("ingest", "--metric", f"size={month}", *labels)
    ingest.result(f"no trace {month}".encode())
    ingest(perf_recording(start=month + 1), "--build", "mistake")
    tracedock("delete", "--build", "mistake", "--yes")
    tracedock("gate", "--baseline-branch", "main", "--candidate", build, check=False)
    tracedock("accept", build, "slice_sum/job79", "--reason", "intended")
    tracedock("quarantine", "add", device, "--since", "1m")
    tracedock("quarantine", "release", device)
    add_change_point(db, build, "again and again")
    # An id that ends in 0 sweeps those that follow it.
    db.execute("SELECT store.open_receipt(%s, 'default', '', 1, false, false)", f"{99 - month:031}0")
    db.execute("SELECT store.note_search('default', %s, '', '')", f"topic{month}")
    db.execute("INSERT INTO store.noticed_change SELECT max(track_id), '', '', '', '', '' FROM store.searched_track")
    db.execute("INSERT INTO store.device_rank VALUES ('phone', %s, 1, 1, 0, false)", device)
    move_to_today(db)


# A table that is neither here nor a table of traces must get rows in live_a_month().
BOUNDED_OTHERWISE = {
    "attempt": "workers sweep it",
    "skip": "workers sweep it",
    "detection": "a row for each project",
    "notification_channel": "a row for each of the two channels",
    "pin": "people add and remove pins",
    "token": "a row for each token that people have made",
    "metric_definition": "a row for each text that people have written",
    **dict.fromkeys(["migration", "schema_version", "defined_object", "relation"], "only migrate writes it"),
    "public_url": "only migrate writes it",
}


@pytest.mark.long
def test_after_months_no_table_is_still_growing(db, tracedock, ingest, calendar, maintain, tmp_path):
    archive = ("--archive", tmp_path / "archive")
    add_change_point(db, "long gone", "open")
    add_change_point(db, "long gone", "no worry", "improvement")
    counts = []
    for month in range(11):
        calendar.turn_to(30 * month)
        live_a_month(db, tracedock, ingest, month, archive)
        if month == 0:
            tracedock("pin", "add", "b0")
            db.execute("INSERT INTO store.quarantine VALUES ('broken', '-infinity')")
        planned = maintain("--rollup-days", 45, *archive, "--dry-run")
        done = maintain("--rollup-days", 45, *archive)
        assert (done["postponed"], done["verdicts_deleted"]) == ({}, planned["verdicts_deleted"])
        counts.append({table: db.value(f"SELECT count(*) FROM store.{table}") for table in tables(db)})
        counts[-1]["partitions"] = db.value("SELECT count(*) FROM store.partition")

    # Commits go up and down by one: the oldest one's parent comes back with each list.
    assert [table for table, count in counts[-1].items() if count > max(then[table] for then in counts[4:8])] == []
    untried = {table for table, count in counts[-1].items() if not count}
    assert untried <= {*BOUNDED_OTHERWISE, *db.column("SELECT name FROM store.relation")}

    assert db.column("SELECT candidate FROM verdict ORDER BY decided_at") == ["b0", "b9", "b10"]
    assert db.column("SELECT build FROM acceptance ORDER BY accepted_at") == ["b0", "b9", "b10"]
    assert db.column("SELECT metric FROM change_point WHERE build = 'long gone'") == ["open"]
    assert db.column("SELECT device FROM quarantine ORDER BY until NULLS FIRST") == ["broken", "d0", "d9", "d10"]
    assert db.column("SELECT build FROM store.builds_on('default', 'main') ORDER BY place") == ["b0", "b9", "b10"]
    assert db.value("SELECT count(*) FROM commit WHERE commit = ANY (%s)", [commit(n) for n in (0, 9, 10)]) == 3


def test_ancestry_stays_in_order_when_its_oldest_commits_go(db, tracedock, ingest, calendar, maintain):
    add_commits(tracedock, "main", *range(20, -1, -1))
    calendar.turn_to(5)
    for number in 20, 18:
        ingest(perf_recording(number), "--build", number, "--commit", commit(number))
    assert maintain("--rollup-days", 1)["commits_deleted"] == 18
    add_commits(tracedock, "main", 21, 20)
    ingest(perf_recording(21), "--build", 21, "--commit", commit(21))
    assert db.column("SELECT build FROM store.builds_on('default', 'main') ORDER BY place") == ["18", "20", "21"]
    add_commits(tracedock, "main", *range(21, -1, -1))
    assert db.column("SELECT commit FROM commit ORDER BY place") == [commit(number) for number in range(22)]


def test_dropping_a_partition_does_not_read_the_whole_catalogue(db, calendar):
    calendar.turn_to(3)
    db.execute("DELETE FROM store.day")
    read = "SELECT seq_tup_read FROM pg_stat_xact_sys_tables WHERE relname = 'pg_class'"
    with db.connection.transaction():
        before = db.value(read)
        assert db.value("SELECT store.do_chore('partitions_dropped', 1, %s)", [f"slice_{calendar.start:%Y%m%d}"]) == 1
        assert db.value(read) - before < db.value("SELECT count(*) FROM store.partition")
