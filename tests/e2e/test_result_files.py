"""Result files. Those given as text are synthetic, after the output of perf 6.1 and Google Benchmark 1.7."""

import gzip
import json
import re
import subprocess

import pytest

VALUES = """SELECT dense_rank() OVER (ORDER BY run_id), name, value FROM run JOIN run_metric USING (run_id)
            WHERE scenario = %s"""


@pytest.fixture
def read(ingest, db):
    """Loads a file, and gives each of its runs as {name: value}."""
    scenarios = iter(range(1000))

    def load(content):
        scenario = str(next(scenarios))
        ingest(content.encode() if isinstance(content, str) else content, "--scenario", scenario)
        runs = {}
        for run, name, value in db.rows(VALUES, scenario):
            runs.setdefault(run, {})[name.removeprefix("perf_stat/")] = value
        return [runs[run] for run in sorted(runs)]

    return load


PLAIN = """\
99.44,msec,task-clock,99438314,100.00,0.740,CPUs utilized
64,,page-faults:u,99438314,100.00,622.596,/sec
,,,,0.50,stalled cycles per insn
<not supported>,,cycles,0,100.00,,
<not counted>,,branches,0,0.00,,
"""
COUNTS = {"task-clock": 99_440_000, "page-faults:u": 64}
HEADER = "# started on Thu Dec 31 01:08:45 2026\n\n"
INTERVALS = """\
     0.050148621,CPU0,13,,cs,29650710,100.00,,
     0.050148621,CPU1,<not counted>,,cs,0,100.00,,
     0.103688711,CPU0,8,,cs,50429563,100.00,,
     0.103688711,CPU1,2,,cs,50429563,100.00,,
         summary,CPU0,21,,cs,80080273,100.00,,
         summary,CPU1,2,,cs,50429563,100.00,,
"""


def counter(value, event="cs", before="", after=', "metric-value" : 0.5, "metric-unit" : ""}'):
    fields = f'"counter-value" : "{value}", "unit" : "", "event" : "{event}", "event-runtime" : 5000'
    return f'{{{before}{fields}, "pcnt-running" : 100.00{after}\n'


PERF_STAT = {
    "plain": (PLAIN, [COUNTS]),
    **{repr(mark): (PLAIN.replace(",", mark), [COUNTS]) for mark in [";", "\t", " ", ":", " | "]},
    "decimal commas": (PLAIN.replace(".", ","), [COUNTS]),
    "saved on Windows": (gzip.compress(("\ufeff" + PLAIN.replace("\n", "\r\n")).encode()), [COUNTS]),
    "among other output": (b"loading \xff 1,2,3\n" + PLAIN.encode() + b"done\n", [COUNTS]),
    "after a progress bar": ("50%\r" + PLAIN, [COUNTS]),
    "-r": (HEADER + "2,,cs,368.56%,99438314,100.00,19.456,/sec\n", [{"cs": 2}]),
    "--append": (2 * (HEADER + PLAIN), [COUNTS, COUNTS]),
    "2>>": (3 * PLAIN, [COUNTS] * 3),
    "an event twice": (HEADER + "5,,cs,9000,100.00,,\n6,,cs,9000,100.00,,\n", [{"cs": 5}]),
    "-I -A --summary": (2 * INTERVALS, [{"cs": 23}] * 2),
    "--no-csv-summary": (INTERVALS.replace("         summary,", ""), [{"cs": 23}]),
    "--per-core": (
        "S0-D0-C0,2,53,,cs,8945,100.00,,\nS0-D0-C0,1,70,ns,duration_time,70,100.00,,\n"
        "S0-D0-C1,2,48,,cs,8948,100.00,,\nS0-D0-C1,1,70,ns,duration_time,70,100.00,,\n",
        [{"cs": 101, "duration_time": 70}],
    ),
    "--per-thread": ("a, b-12,3,,cs,8945,100.00,,\nkworker/0:1-7,4,,cs,8945,100.00,,\n", [{"cs": 7}]),
    "terms and cgroups": (
        "4,,cpu/event=0x3c,umask=0/u,web,8945,100.00,,\n1.50,Joules,power/energy-pkg/,,8945,100.00,,\n",
        [{"cpu/event=0x3c,umask=0/u@web": 4, "power/energy-pkg/": 1.5}],
    ),
    # The task spent three quarters of its time on big cores: 1000 * 0.75 + 400 * 0.25.
    "a task on a hybrid CPU": (
        "1000,,cpu_core/cycles/u,7500,75.00,,\n400,,cpu_atom/cycles/u,2500,25.00,,\n",
        [{"cpu_core/cycles/u": 1000, "cpu_atom/cycles/u": 400, "cycles:u": 850}],
    ),
    "all of a hybrid CPU": (
        "1000,,cpu_core/cycles/,7500,100.00,,\n400,,cpu_atom/cycles/,2500,100.00,,\n",
        [{"cpu_core/cycles/": 1000, "cpu_atom/cycles/": 400, "cycles": 1400}],
    ),
    "-j": (counter("2.000000") + counter("<not counted>", "cycles") + '{"metric-value" : 1}\n', [{"cs": 2}]),
    "-j, unclosed": (counter("2,500000", after=", ") + counter("3", "faults", after=""), [{"cs": 2.5, "faults": 3}]),
    "-j -I -A": (
        "".join(counter(5, before=f'"interval" : 0.{time}, "cpu" : "{cpu}", ') for time in (1, 2) for cpu in (0, 1))
        + counter(10, before='"cpu" : "0", '),
        [{"cs": 20}],
    ),
    "-j through jq": (json.dumps([json.loads(counter(7))], indent=2), [{"cs": 7}]),
}


def test_the_forms_of_perf_stat(read):
    found = {form: read(content) for form, (content, _) in PERF_STAT.items()}
    assert found == {form: runs for form, (_, runs) in PERF_STAT.items()}


def test_what_perf_did_not_count_throughout_is_flagged(ingest, tracedock, db):
    for build in "ab":
        for _ in range(3):
            outcome = ingest.result((PLAIN + "900,,instructions,5000,50.00,,\n").encode(), "--build", build)
    assert sorted(outcome["warnings"]) == [
        "counted for a part of the time, and so estimated: perf_stat/instructions",
        "no value for perf_stat/branches: not counted; perf_stat/cycles: not supported",
    ]
    assert db.column("SELECT DISTINCT name FROM run_result WHERE is_estimate") == ["perf_stat/instructions"]
    verdict = tracedock.json("gate", "--baseline", "a", "--candidate", "b", check=False)
    assert any("perf counted perf_stat/instructions for only a part" in text for text in verdict["warnings"])


def test_a_run_without_counts_is_told(ingest):
    outcome = ingest.result((HEADER + "5,,cs,9000,100.00,,\n" + HEADER).encode())
    assert (outcome["runs"], outcome["warnings"]) == (1, ["no value for a run: no counts follow its header"])


def test_real_perf_stat(read, ingest, tmp_path):
    """Each form is held to the count that perf prints itself."""

    def perf(*flags):
        command = ["perf", "stat", *flags, "-e", "page-faults:u,task-clock:u", "--", "sleep", "0.05"]
        done = subprocess.run(command, capture_output=True, check=False, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"})
        if done.returncode:
            pytest.skip("the kernel forbids perf")
        return done.stderr

    printed = perf("-x;")
    assert read(printed)[0]["page-faults:u"] == int(printed.split(b";")[0])
    printed = perf("-j")
    assert read(printed)[0]["page-faults:u"] == float(re.search(rb'"counter-value" : "([\d.]+)"', printed)[1])

    printed = perf("record", "-o", "stat.data").decode()
    [run] = read(tmp_path / "stat.data")
    assert run["page-faults:u"] == int(re.search(r"(\d+) +page-faults", printed)[1])
    assert run["duration_time"] == round(float(re.search(r"([\d.]+) seconds time elapsed", printed)[1]) * 1e9)
    if milliseconds := re.search(r"([\d.]+) msec", printed):
        assert run["task-clock:u"] == pytest.approx(float(milliseconds[1]) * 1e6, abs=5001)

    printed = perf("record", "-I", "20", "-o", "intervals.data").decode()
    [run] = read(tmp_path / "intervals.data")
    if counts := re.findall(r"(\d+) +page-faults", printed):  # none if the workload ends before perf looks
        assert run["page-faults:u"] == sum(map(int, counts))
    printed = perf().decode()
    assert "run it with -x" in ingest.result(printed.encode())["error"]["message"]


def report(*entries):
    return json.dumps({"context": {"mhz_per_cpu": 2000}, "benchmarks": entries}, indent=2)


def entry(name, index, time, **more):
    common = {"run_name": name, "run_type": "iteration", "repetition_index": index, "iterations": 9, "threads": 1}
    return {"name": name, **common, "real_time": time, "cpu_time": time / 2, "time_unit": "us", **more}


def test_google_benchmark(read, ingest, db):
    mean = {"run_type": "aggregate", "aggregate_name": "mean"}
    text = "Running ./bench\n" + report(
        entry("BM_a/8", 0, 1.1, bytes_per_second=5e9, hits=7, label="NaN"),
        entry("BM_a/8", 1, 3, bytes_per_second=float("inf"), hits=float("nan")),
        entry("BM_a/8_mean", 0, 2.05, **mean, run_name="BM_a/8"),
        entry("BM_b", 0, 0, error_occurred=True, error_message="no device"),
        entry("BM_b", 1, 2, time_unit="s"),
        entry("BM_c", 0, 0, skipped=True, skip_message="no GPU"),
        entry("BM_d_mean", 0, 4, **mean, run_name="BM_d"),
    )
    runs = [
        {"BM_a/8/real_time": 1100, "BM_a/8/cpu_time": 550, "BM_a/8/bytes_per_second": 5e9, "BM_a/8/hits": 7},
        {"BM_a/8/real_time": 3000, "BM_a/8/cpu_time": 1500, "BM_b/real_time": 2e9, "BM_b/cpu_time": 1e9},
    ]
    assert read(text) == runs
    assert read(text + text) == runs + runs
    assert set(db.rows("SELECT name, unit, direction FROM run_metric WHERE name ~ 'a/8/[rbh]'")) == {
        ("BM_a/8/real_time", "ns", "lower"),
        ("BM_a/8/bytes_per_second", "bytes/s", "higher"),
        ("BM_a/8/hits", "", "none"),
    }
    [warning] = ingest.result(text.encode())["warnings"]
    for part in [
        "hits: it is not a finite",
        "BM_b: it failed (no device)",
        "BM_c: it was skipped",
        "BM_d: it has only",
    ]:
        assert part in warning


def test_a_table_keeps_its_own_labels_and_order(ingest, db):
    table = b"Nightly\nbuild;model;metric;value\nz;;t;1,5\nz;;t;1,5\nz;;u;NA\na;tablet;t;2,5\n"
    outcome = ingest.result(table, "--model", "phone", "--branch", "main", "--commit", "abc")
    assert (outcome["format"], outcome["runs"]) == ("csv", 3)
    assert outcome["warnings"] == [
        "no value for u: a row has none",
        "model=phone changes nothing where the file has its own, such as tablet",
    ]
    query = "SELECT build, model, branch, commit, name, value FROM run JOIN run_metric USING (run_id) ORDER BY run_at"
    assert db.rows(query) == [("z", "phone", "main", None, "t", 1.5)] * 2 + [("a", "tablet", "main", None, "t", 2.5)]


REFUSED = [
    (PLAIN + "12,,cs,99", "truncated", "line 6"),
    (PLAIN + "12,,cs,n/a,100.00,,\n", "malformed", "line 6"),
    (PLAIN + "working...12,,cs,99438314,100.00,,\n", "malformed", "line 6"),
    ("a-1,3,,cs,8945,100.00\nb-2,3,,cs,8945,100.00\na-1,3,,cs,8945,100.00\n", "malformed", "where a run ends"),
    (counter(1) + counter(2, "faults")[:60], "malformed", "a count lacks"),
    (PLAIN.replace("0.00", "0"), "unknown_format", "as a spreadsheet saves it"),
    ('"5";"";"cs";"6000";"100.00";"";""\n', "unknown_format", "as a spreadsheet saves it"),
    ("900,,cycles,5000,49.98,,\n1.5,Joules,power/energy-pkg/,8945,100,,\n", "malformed", "a spreadsheet"),
    (HEADER + "#           time             counts unit events\n", "unknown_format", "run it with -x"),
    (HEADER + ",,,,\n", "unknown_format", "--metric-only"),
    ('name,iterations,real_time,cpu_time,time_unit\n"a",9,1.5,1.5,ns\n', "unknown_format", "only JSON"),
    ("Benchmark      Time             CPU   Iterations\n", "unknown_format", "only JSON"),
    (report(entry("a", 0, 1)) + "\n" + PLAIN, "malformed", "both Google Benchmark and `perf stat -x`"),
    (PLAIN + counter(1), "malformed", "both `perf stat -j` and `perf stat -x`"),
    (counter(1) + '{"count', "truncated", "cut off"),
    (report(entry("a", 0, 1))[:-8], "truncated", "ends early"),
    (report(entry("a", 0, 1), entry("a", 0, 2)), "malformed", "two benchmarks have the name a"),
    (report(entry("a", 0, 1, time_unit="MB")), "malformed", "time_unit"),
    (report(entry("a", 0, 1, real_time="1")), "malformed", "is no number"),
    (report(entry("a" * 2000, 0, 1)), "too_large", "1800 bytes"),
    ("build,metric,value\r1,t,fast\r", "malformed", "line 2"),
    ("build,metric,value\n" + "1,t,1\n" * 20_001, "too_large", "20000 runs"),
]


def test_bad_files_are_refused_with_the_cause(offline, tmp_path):
    for content, code, words in REFUSED:
        (tmp_path / "file").write_text(content)
        error = offline.json("inspect", tmp_path / "file", check=False)["error"]
        assert (error["code"], words in error["message"]) == (code, True), error
