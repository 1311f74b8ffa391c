"""Names, inlined functions and lines in the stacks of every recorder: synthetic recordings of a real library."""

import io
import re
import tarfile

import pytest

import test_arkts
import test_hiebpf
from support.expected import quality
from test_nativehook import call, config, hook
from test_symbols import BASE, build_id, code_segments, compile_c, map_with_id, run
from tracegen import container, hiperf

SOURCE = """void *malloc(unsigned long);
void *volatile kept;
#define INLINE static inline __attribute__((always_inline))
INLINE void grow(int size) {
    kept = malloc(size);
}
INLINE void append(int size) {
    grow(size + 1);
}
static __attribute__((noinline)) void decode(int size) {
    append(size);
    kept = 0;
}
INLINE void step(int size) {
    decode(size);
}
void load(int size) {
    step(size);
    kept = &kept;
}
"""
PATH = "/data/libx.so"
PID = 7
# The stack of the call to malloc, as (name, inlined, line).
FRAMES = [("load", False, 18), ("step", True, 15), ("decode", False, 11), ("append", True, 8), ("grow", True, 5)]
VIEWS = [
    *["perf_callchain", "perf_weight", "profile_function", "profile_library", "profile_stack", "quality"],
    *["native_hook_frame", "native_hook_site", "allocation_site", "io_frame", "js_cpu_frame"],
]


class Library:
    def __init__(self, folder, source=SOURCE, language="c"):
        flags = [f"-x{language}", "-shared", "-fPIC", "-O2", "-g", "-Wl,-Ttext-segment=0x20000"]
        self.file = compile_c(source, folder / "libx.so", *flags)
        self.build_id = build_id(self.file)
        [(self.offset, self.vaddr, self.size)] = code_segments(self.file)
        code = run("objdump", "-d", "--no-show-raw-insn", self.file)
        self.returns = [  # innermost first
            int(re.search(rf"(?:call|bl)\s+\w+ <{callee}[^+>]*>\n\s*(\w+):", code)[1], 16)
            for callee in ["malloc@", "decode"]
        ]
        self.ips = [BASE + address for address in self.returns]

    def profile(self, **fields):
        """One sample below the call to malloc, and one at the instruction after the call to decode."""
        recording = hiperf.Recording(**fields)
        recording.comm(PID, PID, "app")
        map_with_id(recording, (BASE + self.vaddr, self.size, self.offset), PATH, self.build_id)
        recording.sample(1, PID, PID, [0x1234, *self.ips], period=10)
        recording.sample(2, PID, PID, [self.ips[1]], period=1)
        return recording.encode()

    def allocations(self, mode, pid=PID):
        start = BASE + self.vaddr
        place = {"pid": pid, "file_path_id": 1, "start": start, "end": start + self.size, "offset": self.offset}
        if mode == "offline":
            entries = [{"file_path": {"pid": pid, "id": 1, "name": PATH}}, {"maps_info": place}]
            entries.append({"stack_map": {"pid": pid, "id": 1, "ip": self.ips}})
            stack = {"stack_id": 1}
        else:  # the device finds only the exported function
            load = int(re.search(r"(\w+) T load", run("nm", self.file))[1], 16)
            unnamed = {"symbol_name": f"{PATH}+{self.returns[0]:#x}", "offset": self.ips[0]}
            named = {"symbol_name": "load", "offset": load, "symbol_offset": self.returns[1] - load}
            frames = zip(self.ips, [unnamed, named], strict=True)
            entries, stack = [], {"frame_info": [{"ip": ip, "file_path": PATH, **frame} for ip, frame in frames]}
        events = [call("alloc", ts, ts, pid=pid, size=100, **stack) for ts in (1, 2)]
        events += [call("free", 3, 1, pid=pid), call("alloc", 4, 4, pid=pid, size=5)]
        return container.htrace(config(process_name="app", fp_unwind=True), hook(*entries, *events))

    def listed(self, trace, text=None):
        text = text or f"\ufeff# of the device\r\n\r\n{self.build_id.upper()} {PATH}\r\n"
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as archive:
            for name, content in {"a.htrace": trace, "build-ids.txt": text.encode()}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return out.getvalue()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("model"))


def everything(db, trace):
    rows = {
        view: db.column(f"SELECT to_jsonb(v) - 'trace_id' FROM {view} v WHERE trace_id = {trace} ORDER BY 1")
        for view in VIEWS
    }
    return rows, db.one(f"SELECT quality, row_counts FROM trace WHERE trace_id = {trace}")


@pytest.fixture
def early_and_late(library, tracedock, ingest, db):
    """Loads a file before and after its symbols, and gives the first trace once both have the same rows."""

    def load(content):
        late = ingest(content)
        before = everything(db, late)
        db.execute("UPDATE store.trace SET sha256 = 'another'")
        assert "Traces updated: 1." in tracedock("symbols", "add", library.file).stdout
        assert everything(db, late) == everything(db, ingest(content)) != before
        return late

    return load


def frames(db, view, trace):
    rows = db.rows(
        f"SELECT name, inlined, line FROM {view} WHERE trace_id = {trace} AND callchain_id = 1 ORDER BY depth"
    )
    return [(name.split(".")[0], *rest) for name, *rest in rows]


def test_the_expected_frames_are_those_of_addr2line(library):
    found = run("addr2line", "-fi", "-e", library.file, *[hex(address - 1) for address in library.returns])
    lines = [(name.split(".")[0], int(line)) for name, line in re.findall(r"(\S+)\n.*:(\d+)", found)]
    assert lines[::-1] == [(name, line) for name, _, line in FRAMES]


def test_inlined_functions_are_rows_and_functions(library, early_and_late, db):
    # With an ArkTS profile, which shares the tables and the roll-ups but has its own ids.
    trace = early_and_late(test_arkts.recording(test_arkts.profile()) + container.hiperf_section(library.profile()))
    assert frames(db, "perf_callchain", trace) == [*FRAMES, ("@0x1234", False, None)]
    query = "SELECT id, callchain_id, depth, is_leaf, line_number FROM perf_callchain WHERE trace_id = %s ORDER BY id"
    assert db.rows(query, trace) == [
        *[(depth, 1, depth, False, line) for depth, (_, _, line) in enumerate(FRAMES)],
        (5, 1, 5, True, None),
        (6, 2, 0, True, 19),  # the same address, but as a leaf it is past the call
    ]
    assert db.column("SELECT DISTINCT source_file FROM perf_callchain WHERE line > 0") == [
        str(library.file.with_suffix(".c"))
    ]
    query = (
        "SELECT function, self_period, total_period FROM profile_function WHERE trace_id = %s AND library = 'libx.so'"
    )
    assert set(db.rows(query, trace)) == {("load", 1, 11), *[(name, 0, 10) for name, _, _ in FRAMES[1:]]}
    assert db.column("SELECT DISTINCT event FROM perf_weight") == ["hw-cpu-cycles"]
    assert db.value("SELECT min(callchain_id) FROM js_cpu_frame") == 1


def test_on_hongmeng_the_recorder_has_stepped_back_into_each_call(library, tracedock, ingest, db):
    tracedock("symbols", "add", library.file)
    trace = ingest(library.profile(features={4: hiperf.string("HongMeng Kernel 1.11.0")}))
    assert frames(db, "perf_callchain", trace)[0] == ("load", False, 19)


def test_a_stack_that_was_cut_short_does_not_pose_as_whole(library, tracedock, ingest, db):
    trace = ingest(library.profile())
    db.execute("UPDATE store.perf_chain SET cut_short = true WHERE callchain_id = 2")
    tracedock("symbols", "add", library.file)
    assert db.rows("SELECT DISTINCT callchain_id, cut_short FROM perf_callchain ORDER BY 1") == [(1, False), (2, True)]
    assert db.column("SELECT stack FROM profile_stack WHERE period = 1") == [["[missing callers]", "load"]]
    assert "app;[missing callers];load 1\n" in tracedock("export", trace).stdout


@pytest.mark.parametrize(("mode", "ids"), [("offline", "list"), ("device", "list"), ("offline", "profile")])
def test_allocation_stacks_get_stored_symbols(library, early_and_late, db, mode, ids):
    recording = library.allocations(mode)
    trace = early_and_late(
        library.listed(recording) if ids == "list" else recording + container.hiperf_section(library.profile())
    )
    assert frames(db, "native_hook_frame", trace) == FRAMES
    assert db.rows("SELECT library, function FROM native_hook_site WHERE trace_id = %s", trace) == [("libx.so", "grow")]
    query = "SELECT function, allocated_bytes, live_bytes FROM allocation_site WHERE trace_id = %s ORDER BY 2"
    assert db.rows(query, trace) == [("[unknown]", 5, 5), ("grow", 200, 100)]
    assert PATH not in quality(db, "unresolved_frames")


def test_the_standard_library_is_no_site_when_it_is_inlined(tracedock, ingest, db, tmp_path):
    source = """
    extern "C" void *malloc(unsigned long);
    void *volatile kept;
    #define INLINE inline __attribute__((always_inline))
    namespace __gnu_cxx { struct pool { INLINE void *operator()(int size) { return malloc(size); } }; }
    namespace std {
    template <class A, class B> struct pair { A first; };
    template <class T> INLINE pair<T, int> *make(T size) { return (pair<T, int> *)__gnu_cxx::pool()(size); }
    template <class T> INLINE T *first(T size) { return &make(size)->first; }
    }
    template <class T> INLINE T *mine(T size, std::pair<T, T>) { return std::first(size + 1); }
    extern "C" __attribute__((noinline)) void decode(int size) { kept = mine(size, {}); }
    extern "C" void load(int size) { decode(size); kept = 0; }
    """
    library = Library(tmp_path, source, "c++")
    tracedock("symbols", "add", library.file)
    ingest(library.listed(library.allocations("offline")))
    assert db.value("SELECT count(*) FROM native_hook_frame WHERE inlined") == 4
    assert db.column("SELECT function FROM native_hook_site") == ["int* mine<int>(int, std::pair<int, int>)"]


def test_a_path_alone_never_gives_a_build_id(library, tracedock, ingest, db):
    tracedock("symbols", "add", library.file)
    recording = library.allocations("offline")
    other_process = library.allocations("offline", pid=8) + container.hiperf_section(library.profile())
    two_builds = library.listed(recording, f"{'12' * 20} {PATH}\n{library.build_id} {PATH}\n")
    for content in [library.profile(), recording, other_process, two_builds]:
        ingest(content)
    assert db.rows("SELECT DISTINCT name, build_id FROM native_hook_frame") == [(None, None)]
    error = ingest.result(library.listed(recording, f"\n{PATH} {library.build_id}\n"))["error"]
    assert "line 2 of build-ids.txt" in error["message"]


def test_io_stacks_get_stored_symbols(library, early_and_late, db):
    items = [
        test_hiebpf.mapping(BASE + library.vaddr, library.offset, PATH.encode()),
        test_hiebpf.call(100, 1, stack=[0x1234, *library.ips]),
    ]
    trace = early_and_late(library.listed(test_hiebpf.trace(test_hiebpf.payload(*items))))
    query = "SELECT name, inlined, line FROM io_frame WHERE trace_id = %s ORDER BY depth"
    assert db.rows(query, trace) == [*FRAMES, (None, False, None)]
