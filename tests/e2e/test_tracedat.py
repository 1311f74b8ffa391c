"""trace-cmd's files. trace-cmd itself is the reference: it prints them, and converts them to other versions."""

import struct
import subprocess

import pytest

from support.database import temporary_database
from support.expected import expected, stored_rows
from support.program import Ingest, Program
from support.tools import tool
from test_ftrace_forms import SECOND, SHORT, START, SYMBOLS, A, story
from tracegen import raw, text, tracedat
from tracegen.ftrace import IDLE, begin, end, switch, wakeup
from tracegen.tracedat import Buffer, File


def switch_format(letters, preempted):
    table = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate(letters))
    mask = f"REC->prev_state & ({preempted}-1)"
    return (
        '"prev_comm=%s prev_pid=%d prev_state=%s%s ==> next_comm=%s next_pid=%d next_prio=%d", REC->prev_comm, '
        f'REC->prev_pid, {mask} ? __print_flags({mask}, "|", {table}) : "R", '
        f'REC->prev_state & {preempted} ? "+" : "", REC->next_comm, REC->next_pid, REC->next_prio'
    )


def printable(letters="SDTtXZPI", preempted=256, **options):
    """A dump whose markers and switches trace-cmd can print."""
    formats = {"print": '"tracing_mark_write: %s", REC->buf', "sched_switch": switch_format(letters, preempted)}
    return raw.Dump(print_formats=formats, **options)


TURN = [switch(SECOND, IDLE, A), begin(2 * SECOND, A, "work"), end(3 * SECOND, A), switch(4 * SECOND, A, IDLE)]
HALF_A_NANOSECOND = (tracedat.TSC, struct.pack("<IIQ", 2**30, 31, 12345))


def time_shift(offset, ratio):
    return tracedat.TIME_SHIFT, struct.pack("<QII", 1, 0, 2) + 2 * struct.pack("<IQQQ", 1, 0, offset, ratio)


class Bench:
    """One database for the module. Traces differ, so each is asked for by its id."""

    def __init__(self, db, folder):
        self.db, self.folder = db, folder
        self.ingest = Ingest(Program(TRACEDOCK_DATABASE_URL=db.url), folder)

    def _saved(self, data):
        (self.folder / "trace.dat").write_bytes(data)
        return self.folder / "trace.dat"

    def rows(self, data):
        return stored_rows(self.db, self.ingest(data))

    def inspect(self, data, *flags):
        return Program().json("inspect", self._saved(data), *flags, check=False)

    def report(self, data):
        command = [tool("trace-cmd"), "report", "-N", "-t", "-i", self._saved(data)]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def convert(self, data, version=7, compression="zstd"):
        output = self.folder / "converted.dat"
        command = [tool("trace-cmd"), "convert", "-i", self._saved(data), "-o", output]
        subprocess.run([*command, f"--file-version={version}", f"--compression={compression}"], check=True)
        return output.read_bytes()

    def quality(self, trace_id, kind):
        query = "SELECT subject, count FROM quality WHERE trace_id = %s AND kind = %s"
        return dict(self.db.rows(query, trace_id, kind))

    def slices(self, trace_id):
        return self.db.rows("SELECT ts, dur FROM slice WHERE trace_id = %s ORDER BY ts", trace_id)


@pytest.fixture(scope="module")
def bench(postgres, template, tmp_path_factory):
    with temporary_database(postgres.database_url, template) as db:
        yield Bench(db, tmp_path_factory.mktemp("tracedat"))


@pytest.mark.parametrize("name", ["langraph-v7.dat", "trappy-raw-trace.dat"])
def test_a_sample_gives_its_counts(bench, samples, name):
    answers = expected(samples / "tracedat" / name)
    trace_id, counts = bench.ingest(samples / "tracedat" / name), answers["by_event"]
    assert bench.db.rows("SELECT format, events, unfinished FROM trace WHERE trace_id = %s", trace_id) == [
        ("tracedat", sum(counts.values()), False)
    ]
    assert bench.db.rows(
        "SELECT count(*), sum(dur) FILTER (WHERE tid <> 0) FROM sched_slice WHERE trace_id = %s", trace_id
    ) == [(counts["sched_switch"], answers["sched_switch"]["non_idle_run_total_ns"])]
    found = bench.db.rows(
        """SELECT name, count(*) FROM wakeup WHERE trace_id = %s GROUP BY 1 UNION ALL
           SELECT category, count(dur) FROM slice WHERE trace_id = %s GROUP BY 1""",
        trace_id,
        trace_id,
    )
    read = {"sched_waking": "sched_waking", "irq_handler_exit": "irq", "softirq_exit": "softirq"}
    assert dict(found) == {read[event]: count for event, count in counts.items() if event in read}
    skipped = {event: counts[event] for event in ("kernel_stack", "softirq_raise", "bprint") if event in counts}
    assert bench.quality(trace_id, "skipped_events") == skipped


@pytest.mark.long
@pytest.mark.parametrize(("name", "version"), [("langraph-v7.dat", 6), ("trappy-raw-trace.dat", 7)])
def test_a_sample_gives_the_rows_of_its_report_and_its_conversions(bench, samples, name, version):
    data = (samples / "tracedat" / name).read_bytes()
    ours, theirs = bench.ingest(data), bench.ingest(bench.report(data))
    rows, printed = stored_rows(bench.db, ours), stored_rows(bench.db, theirs)
    for other in [(7, "none"), (version, "zstd" if version == 7 else "none")]:
        assert bench.rows(bench.convert(data, *other)) == rows, other

    # The report may lack the flags that show an interrupt, and has the further lines of a bprint's text.
    assert rows.keys() == printed.keys()
    assert {table for table in rows if rows[table] != printed[table]} <= {"wakeup", "quality"}
    for query in [
        "SELECT ts, itid, name, waker_itid, target_cpu FROM wakeup WHERE trace_id = %s ORDER BY 1, 2",
        "SELECT kind, subject, count FROM quality WHERE trace_id = %s AND subject <> 'unreadable line' ORDER BY 1, 2",
    ]:
        assert bench.db.rows(query, ours) == bench.db.rows(query, theirs)


def test_every_form_gives_the_rows_of_the_text(bench):
    events = [item for repeat in range(12) for item in story(START + repeat * SECOND // 5)]
    rows = bench.rows(text.encode(events, text.Layout(tgid=False), SYMBOLS))
    forms = {
        "32 bits": File(raw.Dump(long="I", symbols=SYMBOLS), recorder_long=4).encode(events),
        "a 32-bit recorder, large pages": File(raw.Dump(symbols=SYMBOLS, page_size=16384), 4).encode(events),
        "zlib, big-endian": File(raw.Dump(symbols=SYMBOLS, order=">")).encode_with_zlib(events),
    }
    forms["zstd"] = bench.convert(forms["32 bits"])
    for name, data in forms.items():
        assert bench.rows(data) == rows, name


@pytest.mark.plain_only
def test_trace_cmd_reads_the_synthetic_forms_alike(bench):
    forms = [File(printable(long="I"), 4), File(printable(), 4), File(printable(order=">", page_size=65536))]
    reports = {bench.report(form.encode(TURN)) for form in forms}
    assert len(reports) == 1
    assert b"2.000000000: print:                tracing_mark_write: B|100|work" in reports.pop()


def test_states_follow_the_letters_of_the_file(bench):
    """Linux 4.9, where 16 is Z and 256 is no preemption."""
    states = {1: "S", 2: "D", 130: "DK", 1026: "I", 512: "P", 4096: "R+", 0: "R", 256: "?", 16: "Z"}
    events = []
    for index, state in enumerate(states):
        events += [switch(2 * index + 1, IDLE, A), switch(2 * index + 2, A, IDLE, state=state)]
    data = File(printable("SDTtZXxKWPN", 4096)).encode(events)
    for form in (data, bench.report(data)):
        query = "SELECT end_state FROM sched_slice WHERE trace_id = %s AND tid <> 0 ORDER BY ts"
        assert bench.db.column(query, bench.ingest(form)) == list(states.values())


def test_times_are_those_of_the_report(bench):
    options = [HALF_A_NANOSECOND, (tracedat.DATE, b"0x5af3107a4000\0"), (tracedat.OFFSET, b"-5\0")]
    data = File(printable(), options=options).encode(TURN, "x86-tsc")
    for form in (data, bench.report(data)):
        assert bench.slices(bench.ingest(form)) == [(10**17 + SECOND - 5, SECOND // 2)]


def test_a_guest_stays_on_its_own_clock(bench):
    trace_id = bench.ingest(File(options=[time_shift(777, 1), (99, b"new")]).encode(TURN))
    assert bench.slices(trace_id) == [(2 * SECOND, SECOND)]
    assert bench.quality(trace_id, "skipped_records") == {"time shift to the host": 1, "trace-cmd option 99": 1}


def test_pages_and_statistics_tell_of_the_same_losses(bench):
    dump = raw.Dump(long="I")
    entry = raw.linux_entry(0, dump.body(TURN[2]))
    after_a_loss = dump.page(TURN[2].ts, entry, flags=3 << 30, trailer=struct.pack("<I", 40))
    statistics = [
        b"CPU: 0\nentries: 9\noverrun: 40\ncommit overrun: 2\nnow ts: 4.5\ndropped events: 0\n\0",
        b"CPU: 1\noverrun: 0\ndropped events: 7\n\0",
        b"\nBuffer: not recorded\n\n\0",
        b"CPU: 1\noverrun: 1000\n\0",
    ]
    file = File(dump, options=[(tracedat.CPU_STATISTICS, item) for item in statistics])
    trace_id = bench.ingest(file.of_buffers([Buffer({0: dump.pages(TURN[:2]) + after_a_loss})], TURN))
    assert bench.quality(trace_id, "lost_events") == {"ftrace cpu 0": 42, "ftrace cpu 1": 7}
    assert bench.slices(trace_id) == [(2 * SECOND, None)]


def test_instances_are_merged_and_nothing_counts_twice(bench):
    dump, woken = raw.Dump(), wakeup(SECOND // 2, A)
    buffers = [
        Buffer(dump.pages_by_cpu([woken, TURN[0], TURN[3]])),
        Buffer(dump.pages_by_cpu([woken, *TURN[1:3]]), "app"),
        Buffer(dump.pages_by_cpu(TURN), "other", clock="boot"),
    ]
    trace_id = bench.ingest(File(dump).of_buffers(buffers, TURN))
    assert bench.slices(trace_id) == [(2 * SECOND, SECOND)]
    assert bench.db.value("SELECT count(*) FROM wakeup WHERE trace_id = %s", trace_id) == 1
    assert bench.quality(trace_id, "skipped_events") == {"sched_wakeup in a second buffer": 1}
    assert bench.quality(trace_id, "skipped_records") == {"buffer on another clock": 1}


def test_instances_give_the_rows_of_the_report(bench):
    dump = printable()
    buffers = [Buffer(dump.pages_by_cpu(TURN[::3])), Buffer(dump.pages_by_cpu(TURN[1:3]), "app")]
    data = File(dump).of_buffers(buffers, TURN)
    rows = bench.rows(bench.convert(data))
    assert {"slice", "sched_slice"} <= rows.keys()
    assert bench.rows(bench.report(data)) == rows


def test_a_cut_file_is_unfinished_or_refused(bench):
    data, packed = File().encode(SHORT), File().encode_with_zlib(SHORT)
    result = bench.inspect(data[:-100])
    assert (result["unfinished"], result["events"]) == (True, sum(event.cpu == 0 for event in SHORT))
    for cut in (data[:12], data[:500], data[: data.index(b"flyrecord") + 20], packed[:20], packed[:-1]):
        assert bench.inspect(cut)["error"]["code"] == "truncated", len(cut)


def test_refusals_say_why(bench):
    data, packed = File().encode(TURN), File().encode_with_zlib(TURN)
    table = data.index(b"flyrecord") + 10
    first_options = packed[27:35]
    cases = [
        (File().encode(TURN, "x86-tsc"), '"x86-tsc" does not count nanoseconds'),
        (File(options=[HALF_A_NANOSECOND]).encode(TURN, "counter"), "does not count nanoseconds"),
        (File(options=[HALF_A_NANOSECOND]).encode(TURN, "boot"), "the TSC's rate"),
        (File(options=[HALF_A_NANOSECOND, time_shift(0, 3)]).encode(TURN, "x86-tsc"), "another rate"),
        (File(options=[(tracedat.DATE, b"soon\0")]).encode(TURN), "option 1 "),
        (data[: table - 10] + b"latency  \0# tracer: irqsoff\n", "latency tracer"),
        (data.replace(b"tracing6", b"tracing8"), "neither version 6 nor"),
        (data.replace(b"type_len", b"type    "), "2.6.31"),
        (data[:table] + 2 * struct.pack("<QQ", 0, len(data)) + data[table + 32 :], "overlap"),
        (packed.replace(b"zlib", b"lzma"), "neither zstd nor zlib"),
        (packed[:70] + bytes(8) + packed[78:], "block at byte 51 "),
        (packed[:-8] + first_options, "section at byte"),
        (packed[:55] + struct.pack("<I", 2**31) + packed[59:], "--max-expansion"),
    ]
    for case, reason in cases:
        assert reason in bench.inspect(case)["error"]["message"]
