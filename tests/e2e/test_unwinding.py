"""Stacks from `perf record --call-graph dwarf` on x86-64, against `perf script`."""

import platform
import re
import subprocess
from collections import Counter

import pytest

from support.unwinding import cut_stacks, run, stacks

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs have x86-64 assembly")

PROGRAM = r"""
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
volatile long sink;
KEEP void spin(void) { FOR_A_WHILE for (int i = 0; i < 20000; i++) sink += i; }
KEEP int compare(const void *a, const void *b) { for (int i = 0; i < 9; i++) sink += i; return strcmp(a, b); }
KEEP void through_libc(void) { static char rows[999][2]; FOR_A_WHILE qsort(rows, 999, 2, compare); }
KEEP void realigned(int size) {
    _Alignas(64) volatile char fixed[64], grown[size];
    spin();
    sink = fixed[0] + grown[0];
}
KEEP void handler(int number) { spin(); sink = number; }
KEEP void signalled(void) { signal(SIGUSR1, handler); raise(SIGUSR1); sink++; }
KEEP void in_kernel(void) { FOR_A_WHILE getppid(); }
KEEP __attribute__((noreturn)) void leave(void) { spin(); exit(0); }
KEEP void ends_in_a_call(void) { sink++; leave(); }

KEEP void large(void) { volatile char room[20000]; spin(); sink = room[0]; }
KEEP void tells_time(void) { struct timespec now; FOR_A_WHILE for (int i = 0; i < 999; i++) clock_gettime(1, &now); }
/* Both call their argument. One sets up a frame pointer; the other leaves its caller's in place. */
#define FRAMED "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
#define FRAMELESS "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
KEEP __attribute__((optimize("no-omit-frame-pointer"))) void generated(const char *code) {
    void *memory = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void)))memcpy(memory, code, strlen(code)))(spin);
    sink++;
}
int main(int count, char **words) {
    if (count == 1) {
        through_libc(), realigned(count), signalled(), in_kernel();
        ends_in_a_call();
    }
    large(), tells_time(), generated(FRAMED), generated(FRAMELESS);
    return execl(words[0], words[0], (char *)0); /* the same process, with other maps */
}
"""


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    """The program, and then its libraries."""
    program = tmp_path_factory.mktemp("unwinding") / "work"
    program.with_suffix(".c").write_text(PROGRAM)
    run("cc", "-O2", "-fomit-frame-pointer", "-Wl,--build-id", "-o", program, program.with_suffix(".c"))
    return [program, *re.findall(r"(/\S+) \(", run("ldd", program))]


def perf(data, *arguments):
    """With a cache of its own. Without the vDSO that `record` puts there, `script` cannot unwind from it."""
    return run("perf", "--buildid-dir", data.with_name("cache"), *arguments)


def record(program, name, *flags, words=()):
    data = program.with_name(name)
    options = ["--no-bpf-event", "-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf", *flags]
    try:
        perf(data, "record", *options, "-o", data, program, *words)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"perf cannot record here: {error}")
    return data


@pytest.fixture(scope="module")
def plain(binaries):
    return record(binaries[0], "plain.data")


def user_offsets(db, trace):
    return stacks(db, trace, "file_offset", "NOT is_kernel")


def perf_offsets(data):
    """perf prints offsets in files, and for callers that of the byte before the return address."""
    samples = re.split(r"^ *\d+\.\d+: *$", perf(data, "script", "-i", data, "--no-inline", "-F", "time,ip"), flags=re.M)
    return [[int(word, 16) for word in reversed(sample.split()) if len(word) < 16] for sample in samples[1:]]


@pytest.mark.parametrize("flags", [[], ["-z", "--buildid-mmap"]], ids=["plain", "compressed"])
def test_addresses_equal_those_of_perf_script(binaries, plain, tracedock, ingest, db, flags):
    data = record(binaries[0], "compressed.data", *flags) if flags else plain
    tracedock("symbols", "add", *binaries)
    trace = ingest(data)
    ours, theirs = user_offsets(db, trace), perf_offsets(data)
    assert len(ours) == len(theirs) > 100
    # perf reads by path the files for which it recorded no build id, as may happen to the loader.
    cut = [any(stack) for stack in stacks(db, trace, "cut_short")]
    assert sum(cut) == sum(cut_stacks(db, trace).values()) < len(ours) * 0.1
    differing = [
        (mine, perfs)
        for mine, perfs, is_cut in zip(ours, theirs, cut, strict=True)
        if not is_cut
        and (len(mine) != len(perfs) or any(a - b not in (0, 1) for a, b in zip(mine, perfs, strict=True)))
    ]
    assert len(differing) <= len(ours) * 0.01, differing[:5]

    named = [" ".join(stack) for stack in stacks(db, trace, "name")]
    for path in [
        "through_libc .*qsort.* compare",
        "realigned spin",
        "signalled .* handler spin",
        "ends_in_a_call leave spin",
    ]:
        assert any(re.match(f"_start .* main {path}", stack) for stack in named), path


@pytest.mark.threads
def test_threads_change_no_row(binaries, tracedock, ingest, db):
    """Enough samples for several batches, of which only the first has rules to read."""
    data = record(binaries[0], "many.data", "-z", "--buildid-mmap", "-F", 20000)
    tracedock("symbols", "add", *binaries)
    results = []
    for threads in (1, 4):
        trace = ingest(data, "--threads", threads)
        chains = db.column(f"SELECT callchain_id FROM perf_sample WHERE trace_id = {trace} ORDER BY id")
        results.append((chains, stacks(db, trace, "ip"), cut_stacks(db, trace)))
        db.execute("UPDATE store.trace SET expired = true")
    assert results[0] == results[1]
    assert Counter(len(stack) > 3 for stack in results[0][1])[True] > 200


def test_a_missing_file_is_named_though_it_is_at_its_path(binaries, plain, tracedock, ingest, db):
    tracedock("symbols", "add", binaries[0])
    trace = ingest(plain)
    cut = Counter(cut_stacks(db, trace))
    assert sum(cut.values()) > 0.97 * db.value("SELECT count(*) FROM perf_sample")
    assert cut.most_common(1)[0][0].endswith("/libc.so.6")
    assert ["main", "realigned", "spin"] in [stack[1:] for stack in stacks(db, trace, "name")]
    raw = db.value("SELECT count FROM quality WHERE subject = 'perf raw stack'")
    assert 0 < raw <= sum(len(stack) <= 1 for stack in user_offsets(db, trace))


def test_code_without_tables_and_the_end_of_the_copy(binaries, tracedock, ingest, db):
    tracedock("symbols", "add", *binaries)
    trace = ingest(record(binaries[0], "hard.data", words=["hard"]))
    named = Counter(re.sub(r"\S*(\+|@)0x\w+|\[unknown\]", "?", " ".join(stack)) for stack in stacks(db, trace, "name"))

    def count(pattern):
        return sum(number for stack, number in named.items() if re.search(pattern, stack))

    assert count("^large spin") == count("large spin") > 10
    assert count(r"^_start .* main tells_time \S*clock_gettime \?") > 10  # from inside the vdso
    assert count(r"^_start .* main generated \? spin") > 10
    assert count(r"^\? spin") > 10
    assert count(r"main \? spin") == 0  # which is where the frameless code's frame pointer leads
    assert count("^_start .* main realigned spin") > 10  # after the exec
    cut = cut_stacks(db, trace)
    assert cut["(end of the copied stack)"] >= count("^large spin")
    assert cut["(no rule in anon)"] >= count(r"^\? spin")


def test_the_depth_limit_cuts_a_stack(binaries, tracedock, ingest, db):
    data = record(binaries[0], "user.data", "--all-user")
    tracedock("symbols", "add", *binaries)
    trace = ingest(data, "--max-stack-depth", 3)
    assert ["main", "realigned", "spin"] in stacks(db, trace, "name")
    assert cut_stacks(db, trace)["(depth limit)"] > 50


def test_stack_copies_may_shrink_more_than_other_data(binaries, offline):
    data = record(binaries[0], "large.data", "-z", "-m", 1024, "-F", 20000, "--call-graph", "dwarf,65528")
    assert offline.json("inspect", data, "--max-expansion", 20)["events"] * 65000 > 2**26 + 21 * data.stat().st_size
    refused = offline("inspect", data, "--max-blob-size", "32MiB", check=False)
    assert "--max-blob-size" in refused.stdout + refused.stderr
