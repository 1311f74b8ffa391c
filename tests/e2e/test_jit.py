"""Names for JIT code, from perf-PID.map and jit-PID.dump files in one archive with a recording."""

import gzip
import io
import os
import re
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support.expected import quality
from tracegen import hiperf, jit

CODE = 0x7F0000000000
MAP = f"{CODE:x} 100 JS:*draw /src/a.js:1:2\n0x{CODE + 0x100:016x} 0x0000000000000100 int A.size(int, long)\n"
SCRIPT = """
function hot(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003; return sum; }
for (let round = 0; round < 30; round++) hot(1e6);
"""
JAVA = """
public class Spin {
    static long hot(int n) { long sum = 0; for (int i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003; return sum; }
    public static void main(String[] args) { for (int round = 0; round < 60; round++) hot(1000000); }
}
"""


def recording(samples=(), clock=None):
    """Of process 100. A sample is a time and an offset in its JIT code."""
    made = jit.Recording(clock=clock)
    made.comm(100, 100, "node")
    made.mmap(100, CODE, 0x100000, "//anon")
    for time, offset in samples:
        made.sample(time, 100, 100, [CODE + offset])
    return made


def archive(made, files):
    return jit.tar({**files, "perf.data": made.encode()})


def leaves(db, trace):
    return db.column(
        "SELECT CASE WHEN offset_to_vaddr IS NOT NULL THEN name END FROM perf_sample AS sample"
        f" JOIN perf_callchain USING (trace_id, callchain_id) WHERE is_leaf AND trace_id = {trace} ORDER BY sample.id"
    )


def test_a_map_names_code_however_it_was_saved(ingest, db):
    made = recording([(10, 0), (11, 0xFF), (12, 0x100), (13, 0x200)])
    forms = [
        MAP.encode(),
        MAP.replace("\n", "\r\n").encode("utf-8-sig"),
        MAP.replace("\n", "\r").encode(),
        ("\n" + MAP.replace("\n", " \n\n")).encode(),
        MAP.rstrip().replace(" 100 ", "\t100  ").encode(),
        MAP.encode("utf-16"),
        gzip.compress(MAP.encode()),
    ]
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as out:
        out.writestr("run/perf.data", made.encode())
        out.writestr("run/tmp/perf-100.map", MAP)
    for file in [zipped.getvalue(), *(archive(made, {"tmp/perf-100.map": form}) for form in forms)]:
        assert leaves(db, ingest(file)) == [*["JS:*draw /src/a.js:1:2"] * 2, "int A.size(int, long)", None]
    assert quality(db, "skipped_records") == {}


def test_an_address_of_several_functions_gets_no_name(ingest, db):
    entries = [(0, 0x400, "JS:*old a.js:1"), (0x100, 0x100, "JS:^old a.js:1"), (0x180, 0x100, "JS:*new a.js:9")]
    text = "".join(f"{CODE + start:x} {size:x} {name}\n" for start, size, name in entries)
    made = recording(enumerate([0x17F, 0x180, 0x27F, 0x280], 10))
    trace = ingest(archive(made, {"perf-100.map": text.encode()}))
    assert leaves(db, trace) == ["JS:^old a.js:1", None, None, "JS:*old a.js:1"]
    assert quality(db, "unresolved_frames") == {"perf-100.map": 2}


@pytest.mark.parametrize("order", ["<", ">"])
def test_a_dump_names_code_by_time_if_the_clocks_agree(ingest, db, order):
    records = [
        jit.load(20, CODE, 0x100, "first", 1, order),
        jit.record(2, 25, bytes(16), order),
        jit.move(40, CODE, CODE + 0x100, 0x100, 1, order),
        jit.load(50, CODE, 0x80, "second", 2, order),
    ]
    cut = jit.load(70, CODE, 0x80, "cut", 3, order)[:30]
    samples = [(10, 8), (30, 8), (31, 0x108), (45, 0x108), (60, 8), (80, 8)]

    def names(clock, flags=0):
        return leaves(
            db, ingest(archive(recording(samples, clock), {"jit-100.dump": jit.dump([*records, cut], order, flags)}))
        )

    assert names(hiperf.CLOCK_MONOTONIC) == [None, "first", None, "first", "second", "second"]
    assert quality(db, "skipped_bytes") == {"jit-100.dump": 30}
    untimed = [None, None, "first", "first", None, None]
    assert names(None) == names(hiperf.CLOCK_MONOTONIC, jit.ARCH_TIMESTAMP) == untimed


def test_code_goes_to_its_own_process_and_the_children_forked_after_it(ingest, db):
    made = recording(clock=hiperf.CLOCK_MONOTONIC)
    made.mmap(100, 0x1000, 0x1000, "/app/jit-1.dump")  # its pid in a container
    made.mmap(100, CODE + 0x1000, 0x1000, "/usr/bin/node")
    made.mmap(300, CODE, 0x1000, "//anon")
    made.now = 30
    made.fork(100, 200)
    places = [(100, 0), (100, 0x100), (100, 0x1000), (200, 0), (200, 0x100), (200, 0x200), (300, 0)]
    for time, (pid, offset) in enumerate(places, 50):
        made.sample(time, pid, pid, [CODE + offset])
    loads = [(10, CODE, "before"), (10, CODE + 0x1000, "in a file"), (40, CODE + 0x100, "after")]
    files = {
        "jit-1.dump": jit.dump(jit.load(time, start, 0x100, name, start) for time, start, name in loads),
        "perf-200.map": f"{CODE + 0x200:x} 10 child's\nnonsense\n".encode(),
        "perf-7.map": MAP.encode(),
        "jit-300.dump": b"",
    }
    assert leaves(db, ingest(archive(made, files))) == ["before", "after", None, "before", None, "child's", None]
    assert quality(db, "skipped_records") == {"perf-200.map": 1, "perf-7.map, of no recorded process": 1}


@pytest.mark.parametrize("name", ["perf-100.map", "jit-100.dump"])
def test_a_file_of_another_kind_is_refused_by_name(ingest, name):
    error = ingest.result(archive(recording([(10, 0)]), {name: b"<html>\n</html>\n"}))["error"]
    assert error["code"] == "malformed"
    assert error["message"].startswith(name)


def test_names_are_the_same_in_every_run_and_tier(ingest, db):
    stable = {
        "draw a.js": [
            "JS:*draw /ci/1/a.js:1:2",
            "JS:~draw /my app/a.js:7:2",
            "JS:^draw file:///x/a.js:1:2",
            "JS:+'draw a.js:1:2",
            "LazyCompile:*draw /ci/2/a.js:1",
        ],
        "get size b/index.js": ["JS:+get size /x/node_modules/a/node_modules/b/index.js:1:1"],
        "(anonymous) a.js": ["JS:~ /x/a.js:3:62", "Eval:~ /y/a.js:1:1"],
        "read node:internal/fs": ["JS:*read node:internal/fs:5:1"],
        "fib-3": ["JS:fib-3-liftoff", "JS:fib-3-turbofan"],
        "py::A.run:a.py": ["py::A.run:/ci/1/a.py", "py::A.run:/ci/2/a.py"],
        "void [app] A::Run()": ["void [app] A::Run()[QuickJitted]", "void [app] A::Run()[OptimizedTier1]"],
        "void A$$Lambda.run()": [
            "void A$$Lambda$14/0x0000000800c03000.run()",
            "void A$$Lambda/0x00007f1e2c001a00.run()",
            "void A$$Lambda$3/1831932724.run()",
        ],
        "void A.lambda$main(int)": ["void A.lambda$main$0(int)", "void A.lambda$main$12(int)"],
        "int LambdaForm$MH.invoke()": ["int LambdaForm$MH/0x0000000800c01400.invoke()"],
        "int jdk.proxy1.$Proxy.size()": ["int jdk.proxy1.$Proxy12.size()"],
        **{name: [name] for name in ["void A$1.run()", "Script::Run", "py::detail::cast", "Interpreter"]},
    }
    names = [name for forms in stable.values() for name in forms]
    text = "".join(f"{CODE + index:x} 1 {name}\n" for index, name in enumerate(names))
    ingest(archive(recording((10 + index, index) for index in range(len(names))), {"perf-100.map": text.encode()}))
    assert {tuple(row) for row in db.rows("SELECT library, function, samples FROM profile_function")} == {
        ("perf-#.map", name, len(forms)) for name, forms in stable.items()
    }


def run(*command, folder):
    environment = {**os.environ, "HOME": str(folder)}  # perf keeps a cache there
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout


def record_with_perf(folder, *arguments):
    command = ["perf", "record", "-N", "-e", "cpu-clock:u", "-F", "999", "-o", "perf.data"]
    try:
        run(*command, *arguments, folder=folder)
    except subprocess.CalledProcessError as failure:
        if "perf_event_paranoid" in failure.stderr:
            pytest.skip("the kernel does not let perf record")
        raise


def record(folder, *command):
    """Gives the samples that `perf report` has in each JIT function, and moves the map to the folder."""
    record_with_perf(folder, "-g", "-k", "mono", *command)
    report = run(
        "perf",
        "report",
        "-i",
        "perf.data",
        "--no-children",
        "-g",
        "none",
        "-F",
        "sample,dso,sym",
        "--stdio",
        folder=folder,
    )
    counts = Counter()
    for samples, pid, name in re.findall(r"^ *(\d+) +\[JIT\] tid (\d+) +\[\.\] (?!0x)(.*?) *$", report, re.MULTILINE):
        counts[name] += int(samples)
        written = Path(f"/tmp/perf-{pid}.map")
    (folder / written.name).write_bytes(written.read_bytes())
    written.unlink()
    return counts


def ingest_with(ingest, folder, pattern):
    return ingest(jit.tar({path.name: path.read_bytes() for path in [folder / "perf.data", *folder.glob(pattern)]}))


def top_function(db, trace):
    return db.value(
        f"SELECT function FROM profile_function WHERE trace_id = {trace} AND function <> '[unknown]'"
        " ORDER BY samples DESC LIMIT 1"
    )


@pytest.mark.plain_only
def test_a_node_program_has_the_functions_of_perf_report(ingest, db, tmp_path):
    (tmp_path / "spin.js").write_text(SCRIPT)
    reported = record(tmp_path, "node", "--perf-basic-prof", "--perf-prof", "spin.js")
    assert reported.most_common(1)[0][0].startswith("JS:*hot ")
    for pattern in ["perf-*.map", "jit-*.dump", "*-[0-9]*.[md]*p"]:
        trace = ingest_with(ingest, tmp_path, pattern)
        assert Counter(filter(None, leaves(db, trace))) == reported
        assert top_function(db, trace) == "hot spin.js"


@pytest.mark.plain_only
def test_a_java_program_has_the_functions_of_perf_report(ingest, db, tmp_path):
    if "jdk.compiler" not in run("java", "--list-modules", folder=tmp_path):
        pytest.skip("this Java has no compiler")
    (tmp_path / "Spin.java").write_text(JAVA)
    run("java", "-XX:TieredStopAtLevel=1", "-m", "jdk.compiler/com.sun.tools.javac.Main", "Spin.java", folder=tmp_path)
    reported = record(tmp_path, "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Spin")
    trace = ingest_with(ingest, tmp_path, "perf-*.map")
    assert Counter(filter(None, leaves(db, trace))) == reported
    assert top_function(db, trace) == reported.most_common(1)[0][0] == "long Spin.hot(int)"
