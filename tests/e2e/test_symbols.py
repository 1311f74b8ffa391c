"""Symbols by build id, on programs that are compiled here, against perf and binutils."""

import os
import re
import struct
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.kafka import eventually
from tracegen import hiperf

PROGRAM = """
#define _GNU_SOURCE
#include <sched.h>
volatile unsigned long sink;
#define SPIN(n) for (long i = 0; i < (n); i++) sink += i
static void leaf(void) { SPIN(20000000); }
void descend(int depth) { SPIN(4000000); if (depth) descend(depth - 1); else leaf(); }
void other(void) { leaf(); SPIN(10000000); }
int main(void) {
    descend(5);
    /* On the first CPU, samples come before the last CPU's maps in the file. */
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        cpu_set_t set = {0};
        CPU_SET(cpu, &set);
        if (sched_setaffinity(0, sizeof set, &set) == 0) break;
    }
    other();
}
"""
LIBRARY = """
int puts(const char *); int putchar(int);
static int hidden(int x) { return x * 3 + puts(""); }
int near(int x) { return hidden(x) + putchar(x); }
int __near_with_underscores(int) __attribute__((alias("near")));
int near_but_weak(int) __attribute__((weak, alias("near")));
__attribute__((section(".far"))) int far(int x) { return x + 1; }
int cpp(int) __asm__("_ZN7gallery5Cache6DecodeEi.isra.0");
int cpp(int x) { return x + 2; }
int rust(int) __asm__("_ZN4core3fmt5write17h0123456789abcdefE");
int rust(int x) { return x + 3; }
"""
CPP_LIBRARY = """
namespace gallery {
volatile long sink;
template <class T> void spin(T count) { for (T i = 0; i < count; i++) sink = sink + i; }
void decode() { spin(8000000L); }
}
"""
CPP_PROGRAM = r"""
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
namespace gallery { void decode(); }
volatile long sink;
void *markup(void *) __asm__("\"<script>\"");
void *markup(void *) { for (long i = 0; i < 8000000; i++) sink = i; gallery::decode(); return 0; }
int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, 0, markup, 0);
    pthread_join(thread, 0);
    if (count == 1 && !fork()) { gallery::decode(); execl(words[0], words[0], "again", (char *)0); }
    wait(0);
}
"""
BASE = 0x7F0000000000
KERNEL_ID = "ab" * 20
KALLSYMS = """0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81001000 t schedule
ffffffff81002000 T do_idle
ffffffff81003000 T _etext
ffffffff82000000 D jiffies
ffffffffc0000000 t module_function\t[module]
"""


def run(*command):
    return subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout


def compile_c(source, path, *flags):
    path.with_suffix(".c").write_text(source)
    run("cc", "-O0", "-fno-omit-frame-pointer", "-Wl,--build-id", *flags, "-o", path, path.with_suffix(".c"))
    return path


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def addresses(path):
    """Of each function and PLT stub, as the disassembler names them."""
    found = re.findall(r"^(\w+) <(.+)>:", run("objdump", "-d", path), re.MULTILINE)
    found += re.findall(r"^(\w+) \w (.+)", run("nm", path), re.MULTILINE)
    return {name: int(address, 16) for address, name in found}


def code_segments(path):
    found = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", path))
    return [[int(number, 16) for number in segment] for segment in found]


def map_with_id(recording, place, path, identity, mode=hiperf.USER_MODE):
    head = struct.pack("<IIQQQB3x20sII", 7, 7, *place, len(identity) // 2, bytes.fromhex(identity), 5, 2)
    recording.add(hiperf.MMAP2, head + path.encode() + b"\0", mode | 0x4000)


def samples_in(library, functions, identity=None, distance=1):
    """A synthetic recording with one sample in each function, in that order."""
    recording = hiperf.Recording()
    recording.comm(7, 7, "app")
    for offset, vaddr, size in code_segments(library):
        map_with_id(recording, (BASE + vaddr, size, offset), "/lib/libx.so", identity or build_id(library))
    known = addresses(library)
    for ts, function in enumerate(functions):
        recording.sample(ts, 7, 7, [BASE + known[function] + distance])
    return recording.encode()


def names(db, trace):
    return db.column(f"SELECT name FROM perf_callchain WHERE trace_id = {trace} ORDER BY callchain_id")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Two executable segments, each at another distance from its offset in the file."""
    flags = ["-shared", "-fPIC", "-Wl,-Ttext-segment=0x200000", "-Wl,--section-start=.far=0x900000"]
    path = compile_c(LIBRARY, tmp_path_factory.mktemp("library") / "libx.so", *flags)
    assert len({vaddr - offset for offset, vaddr, _ in code_segments(path)} - {0}) == 2
    return path


@pytest.fixture(scope="module", params=[[], ["--buildid-mmap"]], ids=["feature", "mmap"])
def recorded(tmp_path_factory, request):
    program = compile_c(PROGRAM, tmp_path_factory.mktemp("recorded") / "spin")
    return program, record(program, *request.param)


def record(program, *flags):
    data = program.with_name("perf.data")
    command = ["taskset", "-c", max(os.sched_getaffinity(0)), program]
    try:
        run("perf", "record", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock", *flags, "-o", data, *command)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"perf cannot record here: {error}")
    return data


def perf_periods(data):
    """Self periods from perf report, and total ones from perf script, for the program's functions."""
    options = ["--stdio", "--no-children", "-g", "none", "-t", "|", "-F", "period,dso,sym"]
    own = re.findall(r"^ *(\d+) *\|spin *\|\[\.\] (\S+)", run("perf", "report", "-i", data, *options), re.MULTILINE)
    total = Counter()
    for sample in run("perf", "script", "-i", data, "--no-inline", "-F", "period,ip,sym,dso").strip().split("\n\n"):
        for function in set(re.findall(r"(\w+) \(.*/spin\)", sample)):
            total[function] += int(sample.split()[0])
    own_periods = {function: int(period) for period, function in own}
    return {function: (own_periods.get(function, 0), period) for function, period in total.items()}


@pytest.mark.parametrize("symbols_first", [True, False])
def test_periods_equal_perf_report(recorded, tracedock, ingest, db, symbols_first):
    program, data = recorded
    steps = [lambda: tracedock("symbols", "add", program), lambda: ingest(data)]
    for step in steps if symbols_first else reversed(steps):
        step()
    rows = db.rows("SELECT function, self_period, total_period FROM profile_function WHERE library = 'spin'")
    assert {"leaf", "descend", "other", "main"} <= {row[0] for row in rows}
    assert {row[0]: row[1:] for row in rows} == perf_periods(data)


def test_cpp_with_a_library_threads_fork_and_exec_equals_perf_report(tracedock, ingest, db, tmp_path):
    shared = compile_c(CPP_LIBRARY, tmp_path / "libgallery.so", "-xc++", "-shared", "-fPIC")
    flags = ["-no-pie", "-pthread", "-Wl,--no-as-needed", shared, "-xc++"]
    data = record(compile_c(CPP_PROGRAM, tmp_path / "app", *flags))
    ingest(data)
    tracedock("symbols", "add", tmp_path)

    report = run("perf", "report", "-i", data, "--stdio", "--no-children", "-g", "none", "-F", "period,dso,sym")
    expected = re.findall(r"^ *(\d+) +(?:app|libgallery.so) +\[\.\] (<script>|gallery::spin<long>)", report, re.M)
    found = dict(db.rows("SELECT function, sum(self_period) FROM profile_function GROUP BY 1"))
    assert {name: int(period) for period, name in expected} == {
        "<script>": found["<script>"],
        "gallery::spin<long>": found["void gallery::spin<long>(long)"],
    }


def everything(db, trace):
    views = ["perf_callchain", "profile_function", "profile_library", "profile_thread", "profile_stack", "quality"]
    found = {
        view: db.column(f"SELECT to_jsonb(v) - 'trace_id' FROM {view} v WHERE trace_id = {trace} ORDER BY 1")
        for view in views
    }
    return found, db.one(f"SELECT quality, row_counts FROM trace WHERE trace_id = {trace}")


def test_late_symbols_give_the_rows_of_early_ones(recorded, tracedock, ingest, db):
    program, data = recorded
    late = ingest(data)
    unresolved = everything(db, late)
    db.execute("UPDATE store.trace SET sha256 = 'another'")
    assert "Traces updated: 1." in tracedock("symbols", "add", program.parent).stdout
    assert everything(db, late) == everything(db, ingest(data)) != unresolved
    assert "Traces updated: 0." in tracedock("symbols", "add", program).stdout


def test_file_offsets_are_not_addresses(library, tracedock, ingest, db):
    tracedock("symbols", "add", library)
    functions = ["hidden", "near", "far", "puts@plt", "putchar@plt"]
    trace = ingest(samples_in(library, functions))
    assert names(db, trace) == functions
    assert db.one("SELECT vaddr_in_file, offset_to_vaddr FROM perf_callchain WHERE name = 'far'") == (0x900000, 1)


def test_another_build_of_the_same_path_never_resolves(library, tracedock, ingest, db):
    ingest(samples_in(library, ["near"], identity="12" * 20))
    tracedock("symbols", "add", library)
    ingest(samples_in(library, ["far"], identity=build_id(library)[:-8] + "00000000"))
    assert db.rows("SELECT library, function FROM profile_function") == [("libx.so", "[unknown]")] * 2


def test_hiperf_names_a_stripped_library_in_its_symbol_table(library, tracedock, ingest, db):
    recording = hiperf.Recording()
    segments = code_segments(library)
    recording.files.append(hiperf.SymbolFile("/lib/libx.so", [], segments[0][1], segments[0][0], build_id(library)))
    for offset, vaddr, size in segments:
        recording.mmap(7, BASE + vaddr, size, "/lib/libx.so", offset)
    for ts, function in enumerate(["hidden", "far"]):
        recording.sample(ts, 7, 7, [BASE + addresses(library)[function] + 1])
    trace = ingest(recording.encode())
    tracedock("symbols", "add", library)
    assert names(db, trace) == ["hidden", "far"]


def test_workers_use_stored_symbols(library, tracedock, pipeline, db):
    tracedock("symbols", "add", library)
    pipeline.worker()
    pipeline.upload(samples_in(library, ["far"]))
    assert names(db, pipeline.outcomes(1)[0]["trace_id"]) == ["far"]


def test_names_are_demangled(library, tracedock, ingest, db):
    tracedock("symbols", "add", library)
    ingest(samples_in(library, [name for name in addresses(library) if name.startswith("_ZN")]))
    assert set(db.column("SELECT function FROM profile_function")) == {
        "gallery::Cache::Decode(int)",
        "core::fmt::write",
    }


@pytest.mark.parametrize("order", [["debug", "stripped"], ["stripped", "debug"]])
def test_a_debug_file_and_a_stripped_copy_complete_each_other(library, tracedock, ingest, db, tmp_path, order):
    run("objcopy", "--only-keep-debug", library, tmp_path / "debug")
    run("strip", "-o", tmp_path / "stripped", library)
    functions = ["near", "hidden", "far", "puts@plt"]
    trace = ingest(samples_in(library, functions))
    tracedock("symbols", "add", tmp_path / order[0])
    assert names(db, trace)[0] == "near"
    assert names(db, trace) != functions
    tracedock("symbols", "add", tmp_path / order[1])
    assert names(db, trace) == functions
    assert tracedock("symbols", "add", tmp_path).stdout.count("unchanged") == 2
    listed = tracedock.json("symbols", "list")
    assert (listed["build_id"], listed["source"]) == (build_id(library), "symtab")


def kernel_samples(anchor):
    loaded_at = 0xFFFFFFFF9A000000
    recording = hiperf.Recording()
    map_with_id(recording, (loaded_at, 0x3000, loaded_at), hiperf.KERNEL + anchor, KERNEL_ID, hiperf.KERNEL_MODE)
    for ts, offset in enumerate([0x1FFF, 0x2000, 0x3001]):
        recording.sample(ts, 7, 7, kernel=[loaded_at + offset])
    return recording.encode()


@pytest.mark.parametrize("anchor", ["_text", "_stext"])
@pytest.mark.parametrize("text", [KALLSYMS, "\ufeff# cat\r\n\r\n" + KALLSYMS.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_kallsyms_of_another_boot(tracedock, ingest, db, tmp_path, anchor, text):
    trace = ingest(kernel_samples(anchor))
    (tmp_path / "kallsyms").write_text(text)
    (tmp_path / "notes").write_bytes(struct.pack("=III4s", 4, 20, 3, b"GNU") + bytes.fromhex(KERNEL_ID))
    tracedock("symbols", "add", tmp_path)
    assert names(db, trace) == ["schedule", "do_idle", "[kernel.kallsyms]+0xffffffff9a003001"]


def test_files_that_cannot_serve_say_why(library, tracedock, db, tmp_path):
    cases = {
        "--kernel-build-id": KALLSYMS.encode(),
        "as root": re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS).encode(),
        "neither an ELF file": b"hello",
        "truncated": library.read_bytes()[:5000],
        "no build id": compile_c(PROGRAM, tmp_path / "bare", "-Wl,--build-id=none").read_bytes(),
    }
    for message, content in cases.items():
        (tmp_path / "file").write_bytes(content)
        done = tracedock("symbols", "add", tmp_path / "file", check=False)
        assert done.returncode in (1, 2)
        assert message in done.stderr
    assert db.rows("SELECT * FROM symbol_file") == []


def test_damaged_files_never_crash(library, tracedock, tmp_path):
    whole = library.read_bytes()
    for at in [*range(4, 700, 12), *range(len(whole) - 2000, len(whole), 20)]:
        Path(tmp_path / str(at)).write_bytes(whole[:at] + b"\xff\xff\xff\xff" + whole[at + 4 :])
    assert tracedock("symbols", "add", tmp_path, check=False).returncode in (0, 1)


def wait_for(db, query):
    deadline = time.monotonic() + 60
    while not db.value(query):
        assert time.monotonic() < deadline, query
        time.sleep(0.02)


@pytest.mark.threads
def test_symbols_reach_a_load_that_has_looked_already(library, tracedock, ingest, db):
    with ThreadPoolExecutor() as pool, db.connect() as blocker:
        with blocker.transaction():
            blocker.execute("LOCK TABLE store.profile_process")
            load = pool.submit(ingest, samples_in(library, ["near"]))
            wait_for(
                db, "SELECT count(*) FROM pg_locks WHERE relation = 'store.profile_process'::regclass AND NOT granted"
            )
            addition = pool.submit(tracedock, "symbols", "add", library)
            polls = set()

            def waits_or_has_missed_the_trace():
                sql = "SELECT query_start FROM pg_stat_activity WHERE datname = current_database() AND query LIKE %s"
                polls.update(db.column(sql, "SELECT array_agg(virtualtransaction)%"))
                return len(polls) >= 3 or addition.done()

            eventually(waits_or_has_missed_the_trace, "the addition to wait for the load")
        addition.result()
        assert names(db, load.result()) == ["near"]
