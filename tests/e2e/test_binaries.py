"""What `symbols add` keeps for unwinding and lines, read back with binutils, and how it reaches traces."""

import lzma
import random
import re
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from test_symbols import LIBRARY, build_id, compile_c, names, record, run, samples_in, wait_for

UNWIND, DEBUG = 0, 1
SHARED = ["-g", "-shared", "-fPIC", "-Wl,-Ttext-segment=0x200000"]
INLINING = """
#line 1 "/common.h"
static inline __attribute__((always_inline)) int inlined_from_a_header(volatile int *x) { return *x * *x; }
int host(volatile int *x) { return inlined_from_a_header(x); }
"""
CALLS = """
volatile long sink;
__attribute__((noinline)) void inner(void) { for (long i = 0; i < 30000000; i++) sink += i; }
__attribute__((noinline)) void outer(void) { inner(); sink++; }
int main(void) { outer(); sink++; }
"""


def split(whole):
    """The stripped file and its separate debug file."""
    stripped, debug = whole.with_suffix(".stripped"), whole.with_suffix(".debug")
    run("strip", "-o", stripped, whole)
    run("objcopy", "--only-keep-debug", whole, debug)
    return stripped, debug


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """With .debug_frame, which only the debug file keeps, and .eh_frame, which only the stripped one does."""
    path = tmp_path_factory.mktemp("binaries") / "libx.so"
    return compile_c(LIBRARY, path, *SHARED, "-fno-asynchronous-unwind-tables")


@pytest.fixture(scope="module")
def halves(library):
    return split(library)


@pytest.fixture(scope="module")
def unwindable(tmp_path_factory):
    """A program without frame pointers, and a recording of its stack memory."""
    program = compile_c(CALLS, tmp_path_factory.mktemp("unwindable") / "calls", "-g", "-O2", "-fomit-frame-pointer")
    return program, record(program, "--call-graph", "dwarf,1024", "-F", "500")


def callers_are_known(db):
    return db.value("SELECT count(*) FROM profile_function WHERE function = 'outer' AND total_period > self_period") > 0


def stored_part(db, part, path):
    pieces = db.column("SELECT content FROM store.binary_piece WHERE part = %s ORDER BY position", part)
    path.write_bytes(subprocess.run(["zstd", "-d"], input=b"".join(pieces), capture_output=True, check=True).stdout)
    return path


def sections(path):
    """Name: address, and offset and size in the file."""
    found = re.findall(r"\] (\S+) +\S+ +(\w{8,}) (\w+) (\w+)", run("readelf", "-SW", path))
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in found}


def contents(path, *wanted):
    data, known = path.read_bytes(), sections(path)
    return {name: (known[name][0], data[known[name][1] :][: known[name][2]]) for name in wanted}


def segments(path):
    return re.findall(r"LOAD .*", run("readelf", "-lW", path))


def status(tracedock, path):
    return tracedock("symbols", "add", path).stdout.split()[0]


@pytest.mark.parametrize("order", [1, -1], ids=["stripped first", "debug first"])
def test_two_halves_give_the_parts_of_the_whole(library, halves, tracedock, db, tmp_path, order):
    assert [status(tracedock, path) for path in halves[::order]] == ["added", "improved"]
    assert {status(tracedock, path) for path in (*halves, library)} == {"unchanged"}

    own = {".shstrtab", ".note.gnu.build-id"}
    unwind, debug = (stored_part(db, part, tmp_path / str(part)) for part in (UNWIND, DEBUG))
    assert set(sections(unwind)) - own - {".eh_frame_hdr"} == {".eh_frame", ".debug_frame", ".plt"}
    assert {".debug_info", ".debug_line"} < set(sections(debug)) - own < set(sections(library)) - {".text", ".symtab"}
    for part in unwind, debug:
        kept = set(sections(part)) - own
        assert contents(part, *kept) == contents(library, *kept)
        assert build_id(part) == build_id(library)
    assert segments(unwind) == segments(library)


def test_a_32_bit_file_stays_one(tracedock, db, tmp_path):
    small = compile_c("int f(int x) { return x + 1; }", tmp_path / "small.so", *SHARED, "-m32", "-nostdlib")
    tracedock("symbols", "add", small)
    unwind = stored_part(db, UNWIND, tmp_path / "unwind")
    assert (segments(unwind), contents(unwind, ".eh_frame")) == (segments(small), contents(small, ".eh_frame"))


@pytest.mark.parametrize("form", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_are_stored_in_pieces(library, tracedock, db, tmp_path, form):
    strings = random.Random(1).randbytes(1000) * 9000
    (tmp_path / "strings").write_bytes(strings)
    run("objcopy", "--update-section", f".debug_str={tmp_path}/strings", library, tmp_path / "plain")
    run("objcopy", f"--compress-debug-sections={form}", tmp_path / "plain", tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < len(strings) / 10
    assert [status(tracedock, tmp_path / name) for name in ("packed", "plain")] == ["added", "unchanged"]

    wanted = ".debug_str", ".debug_info", ".debug_line"
    assert contents(stored_part(db, DEBUG, tmp_path / "part"), *wanted) == contents(tmp_path / "plain", *wanted)
    assert db.value("SELECT count(*) FROM store.binary_piece WHERE part = %s", DEBUG) == 3
    listed = tracedock.json("symbols", "list")
    assert listed["stored_size"] < len(strings) / 10 < len(strings) < listed["debug_size"]


def test_a_section_that_lies_about_its_size_costs_only_its_part(library, tracedock, ingest, db, tmp_path):
    run("objcopy", "--compress-debug-sections=zlib", library, tmp_path / "packed")
    packed = (tmp_path / "packed").read_bytes()
    at = sections(tmp_path / "packed")[".debug_info"][1]
    kind, size = struct.unpack_from("<I4xQ", packed, at)
    assert len(zlib.decompressobj().decompress(packed[at + 24 :])) == size
    cases = [(kind, size + 1), (kind, size - 1), (2, size), (9, size), (kind, 1 << 40)]
    for claim in cases:
        (tmp_path / "bad").write_bytes(packed[:at] + struct.pack("<I4xQ", *claim) + packed[at + 16 :])
        assert re.search(r"bad: warning: .*section \.debug_info", tracedock("symbols", "add", tmp_path / "bad").stderr)
    assert db.one("SELECT unwind_size > 0, debug_size FROM symbol_file") == (True, None)
    assert names(db, ingest(samples_in(library, ["hidden", "near"]))) == ["hidden", "near"]
    assert status(tracedock, tmp_path / "packed") == "improved"


def test_symbols_from_before_parts_were_kept_are_improved(library, tracedock, db):
    tracedock("symbols", "add", library)
    db.execute("DELETE FROM store.binary_part")
    assert db.one("SELECT unwind_size, debug_size, stored_size FROM symbol_file") == (None, None, 0)
    assert status(tracedock, library) == "improved"
    assert all(db.one("SELECT unwind_size, debug_size, stored_size FROM symbol_file"))


def test_minidebuginfo_names_what_dynsym_lacks(library, halves, tracedock, ingest, db, tmp_path):
    stripped, debug = halves
    run("objcopy", "--strip-all", "--keep-symbol=hidden", debug, tmp_path / "mini")
    packed = lzma.compress((tmp_path / "mini").read_bytes())
    for name, content in ("cut", packed[:-20]), ("whole", packed):
        (tmp_path / "xz").write_bytes(content)
        run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/xz", stripped, tmp_path / name)
    assert ".gnu_debugdata: it is no whole xz" in tracedock("symbols", "add", tmp_path / "cut").stderr
    assert db.value("SELECT source FROM symbol_file") == "dynsym"
    tracedock("symbols", "add", tmp_path / "whole")
    assert names(db, ingest(samples_in(library, ["hidden", "near"]))) == ["hidden", "near"]


def inside_inlined(library):
    """A recording with a sample in the code that `host` has inlined."""
    start = int(re.search(r"(\w+) T host", run("nm", library))[1], 16)
    inside = next(n for n in range(64) if "inlined_from" in run("addr2line", "-f", "-e", library, hex(start + n)))
    return samples_in(library, ["host"], distance=inside)


@pytest.mark.parametrize("fields", [0, 30], ids=["strings alone", "entries too"])
def test_the_shared_file_of_dwz_counts_once_it_is_added_and_not_before(tracedock, ingest, db, tmp_path, fields):
    common = "struct common {" + "".join(f"int field{n};" for n in range(fields)) + "}" if fields else "int"
    one, other = (
        compile_c(f"{INLINING}{common} {name};", tmp_path / f"{name}.so", *SHARED) for name in ("one", "other")
    )
    recording = inside_inlined(one)
    run("dwz", "--multifile", tmp_path / "shared", "--multifile-name", tmp_path / "shared", one, other)
    assert b"inlined_from_a_header" not in one.read_bytes()
    assert (".debug_info" in sections(tmp_path / "shared")) == bool(fields)

    tracedock("symbols", "add", one)
    ingest(recording)
    functions = "SELECT function FROM profile_function"
    assert "inlined_from_a_header" not in db.column(functions)  # though the link leads to a file
    assert "Traces updated: 1." in tracedock("symbols", "add", tmp_path / "shared").stdout
    assert set(db.column(functions)) == {"host", "inlined_from_a_header"}


def test_a_trace_whose_binary_came_late_is_listed_until_it_is_reloaded(unwindable, library, tracedock, ingest, db):
    program, data = unwindable
    trace = ingest(data)
    assert "reload" not in tracedock("symbols", "add", library).stdout
    assert tracedock("reload", "--outdated", "--dry-run", "--json").stdout == ""

    assert f"without these binaries: {trace}\n" in tracedock("symbols", "add", program).stdout
    assert not callers_are_known(db)
    last = tracedock("symbols", "add", program, "--json").stdout.splitlines()[-1]
    assert last == f'{{"traces_updated":0,"traces_to_reload":[{trace}],"command":"tracedock reload --outdated"}}'
    assert tracedock.json("reload", "--outdated", "--dry-run")["trace_id"] == trace

    tracedock("reload", data)
    assert callers_are_known(db)
    assert "reload" not in tracedock("symbols", "add", program).stdout


@pytest.mark.threads
def test_a_load_in_flight_that_lacked_a_binary_is_listed(unwindable, tracedock, ingest, db):
    program, data = unwindable
    with ThreadPoolExecutor() as pool, db.connect() as blocker:
        with blocker.transaction():
            blocker.execute("LOCK TABLE store.profile_process")
            load = pool.submit(ingest, data)
            wait_for(
                db, "SELECT count(*) FROM pg_locks WHERE relation = 'store.profile_process'::regclass AND NOT granted"
            )
            addition = pool.submit(tracedock, "symbols", "add", program)
            wait_for(db, "SELECT count(*) FROM symbol_file")
        assert f"without these binaries: {load.result()}\n" in addition.result().stdout


def test_a_binary_is_fetched_once_for_several_traces(library, tracedock, db, tmp_path):
    """The first trace's commit damages the stored pieces, so only a cache can serve the second."""
    tracedock("symbols", "add", library)
    db.execute(
        """CREATE FUNCTION damage() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
           AS 'BEGIN UPDATE store.binary_piece SET content = ''junk''; RETURN NULL; END';
           CREATE TRIGGER damage AFTER INSERT ON store.upload EXECUTE FUNCTION damage()"""
    )
    for name in "near", "hidden", "far":
        (tmp_path / name).write_bytes(samples_in(library, [name]))
    tracedock("ingest", tmp_path / "near", tmp_path / "hidden")
    assert "a stored piece of it is damaged" in tracedock("ingest", tmp_path / "far", check=False).stderr
