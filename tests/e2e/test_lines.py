"""Inlined functions and source lines, on synthetic recordings of programs that are compiled here."""

import json
import os
import random
import re
import struct

import pytest
from playwright.sync_api import expect

from support import browser
from support.lines import PROGRAMS, addr2line, build, build_id, code_segment, place_of, run
from tracegen import hiperf

BASE = 0x7F0000000000
INLINED, CALLED = "-DHOW=always_inline", "-DHOW=noinline"
LOCAL = "gallery::local(gallery::Point const*, gallery::Point*, unsigned long, long long, short, gallery::Kind)"
SOURCE = PROGRAMS / "names.cc"
LOCAL_LINE = next(n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if "void local(" in text)


def code_of(program, pattern=r"gallery|main|complain"):
    """Every address in the functions whose symbols match."""
    symbols = re.findall(r"^(\w+) (\w+) [tTW] (.+)", run("nm", "-SC", program), re.M)
    spans = [(int(start, 16), int(size, 16)) for start, size, name in symbols if re.search(pattern, name)]
    return sorted({start + i for start, size in spans for i in range(size)})


def recording(program, stacks, start=0):
    """Takes each stack's addresses, leaf first, with its period."""
    offset, vaddr, size = code_segment(program)
    identity = bytes.fromhex(build_id(program))
    profile = hiperf.Recording()
    profile.comm(7, 7, "app")
    head = struct.pack("<IIQQQB3x20sII", 7, 7, BASE + vaddr, size, offset, len(identity), identity, 5, 2)
    profile.add(hiperf.MMAP2, head + b"/bin/app\0", hiperf.USER_MODE | 0x4000)
    for ts, (stack, period) in enumerate(stacks.items(), start):
        profile.sample(ts, 7, 7, [BASE + address for address in stack], period=period)
    return profile.encode()


def everywhere(program, *pattern):
    return recording(program, {(address,): 1 for address in code_of(program, *pattern)})


def lines_of(db, trace):
    found = {}
    query = f"SELECT ip, source_file, line FROM perf_callchain WHERE trace_id = {trace} ORDER BY id"
    for ip, file, line in db.rows(query):
        found.setdefault(ip - BASE, []).append(place_of(file, line))
    return found


def functions(db, trace):
    return set(db.column(f"SELECT function FROM profile_function WHERE trace_id = {trace}"))


def in_local(program):
    """An address in gallery::local."""
    return next(at for at, lines in addr2line(program, code_of(program)).items() if lines[-1][1] == LOCAL_LINE)


@pytest.fixture(scope="module")
def inlined(tmp_path_factory):
    return build("names.cc", tmp_path_factory.mktemp("inlined") / "app", INLINED)


# binutils 2.40 misreads two things in DWARF 5. It takes file 1 to be file 0, which with LTO is "<artificial>", and it
# skips Clang's inlined functions that have their ranges by index. LLVM's addr2line stands in for it there.
@pytest.mark.parametrize(
    ("compiler", "flags", "tool"),
    [
        ("g++", ["-gdwarf-4"], "addr2line"),
        ("g++", ["-gdwarf-5", "-gz", "-no-pie"], "addr2line"),
        ("g++", ["-gdwarf-4", "-flto"], "addr2line"),
        ("g++", ["-gdwarf-5", "-flto"], "llvm-addr2line"),
        ("clang++", ["-gdwarf-4"], "addr2line"),
        ("clang++", ["-gdwarf-5", "-ffunction-sections", "-Wl,--gc-sections"], "llvm-addr2line"),
    ],
)
def test_lines_equal_addr2line(tracedock, ingest, db, tmp_path, compiler, flags, tool):
    program = build("names.cc", tmp_path / "app", INLINED, *flags, compiler=compiler)
    assert compiler != "g++" or "-flto" in flags or "main.cold" in run("nm", program)
    tracedock("symbols", "add", program)
    found = lines_of(db, ingest(everywhere(program)))
    assert max(map(len, found.values())) >= 3
    assert found == addr2line(program, code_of(program), tool)


def test_lines_come_late_from_a_debug_file_and_its_dwz_file(tracedock, ingest, db, inlined, tmp_path):
    other = build("names.cc", tmp_path / "other", INLINED, "-O1")
    debug, shared = tmp_path / "app.debug", tmp_path / "shared.debug"
    run("objcopy", "--only-keep-debug", inlined, debug)
    run("dwz", "-m", shared, debug, other)
    trace = ingest(everywhere(inlined))

    # The debug file names the other by its path here, which must not be followed.
    tracedock("symbols", "add", debug)
    assert db.rows("SELECT DISTINCT inlined, line FROM perf_callchain") == [(False, None)]
    tracedock("symbols", "add", shared)
    assert lines_of(db, trace) == addr2line(inlined, code_of(inlined))
    assert LOCAL in functions(db, trace)


def test_a_dwo_file_is_not_opened(tracedock, ingest, db, tmp_path):
    program = build("names.cc", tmp_path / "app", INLINED, "-gsplit-dwarf")
    [dwo] = tmp_path.glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)  # opening it would block
    tracedock("symbols", "add", program)
    ingest(everywhere(program))
    assert db.one("SELECT bool_or(inlined), bool_or(line > 0) FROM perf_callchain") == (False, True)


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists"])
def test_broken_dwarf_costs_only_the_lines(tracedock, ingest, db, inlined, tmp_path, section):
    [place] = re.findall(rf"{section} +PROGBITS +\w+ (\w+) (\w+)", run("readelf", "-SW", inlined))
    start, size = (int(number, 16) for number in place)
    data, dice = bytearray(inlined.read_bytes()), random.Random(1)
    for at in dice.sample(range(start + 12, start + size), size // 20):
        data[at] = dice.randrange(256)
    (tmp_path / "app").write_bytes(data)
    tracedock("symbols", "add", tmp_path / "app")
    ingest(everywhere(inlined))
    hosts = db.column("SELECT name FROM perf_callchain WHERE NOT inlined")
    assert (len(hosts), "gallery::run()" in hosts) == (len(code_of(inlined)), True)


@pytest.mark.parametrize(
    ("source", "compiler", "builds", "own", "least"),
    [
        ("names.cc", "g++", [[INLINED], [CALLED]], r"gallery|main|plain", 21),
        ("names.cc", "g++", [[INLINED, "-flto", "-gdwarf-4"], [CALLED, "-O0"]], r"gallery|main|plain", 21),
        ("names.cc", "clang++", [[INLINED], [CALLED]], r"gallery|main|plain", 21),
        pytest.param("names.rs", "", [["--cfg=inlined"], []], r"^<?names::", 5, marks=pytest.mark.long),
        pytest.param("names.go", "", [[], ["-gcflags=-l"]], r"^main\.", 6, marks=pytest.mark.long),
    ],
)
def test_a_function_has_one_name_inlined_or_not(tracedock, ingest, db, tmp_path, source, compiler, builds, own, least):
    names, symbols = [], []
    for side, flags in enumerate(builds):
        program = build(source, tmp_path / f"app{side}", *flags, compiler=compiler)
        tracedock("symbols", "add", program)
        trace = ingest(everywhere(program, own))
        names.append({name for name in functions(db, trace) if re.search(own, name)})
        symbols.append(
            db.value(f"SELECT count(DISTINCT name) FROM perf_callchain WHERE trace_id = {trace} AND NOT inlined")
        )
    assert symbols[0] <= 4 < least <= len(names[0])
    assert names[0] == names[1]


def test_the_gate_blames_the_inlined_function_and_not_the_inlining(tracedock, inlined, tmp_path):
    called = build("names.cc", tmp_path / "called", CALLED)
    tracedock("symbols", "add", inlined, called)
    for number, (name, program, cost) in enumerate(
        [("called", called, 1), ("inlined", inlined, 1), ("slow", inlined, 2)]
    ):
        lines = addr2line(program, code_of(program, r"^gallery::run\(\)$"))
        host, local = next(at for at in lines if len(lines[at]) == 1), in_local(program)
        stack = (local,) if program == inlined else (local, host + 1)
        files = [tmp_path / f"{name}{i}.data" for i in range(5)]
        for i, file in enumerate(files):
            file.write_bytes(recording(program, {(host,): 10**9 + i * 10**6, stack: cost * 10**9 - i * 10**5}, number))
        tracedock("ingest", *files, "--build", name)

    def gate(candidate):
        done = tracedock("gate", "--baseline", "called", "--candidate", candidate, "--format", "json", check=False)
        return json.loads(done.stdout)

    assert tracedock("export", "--build", "inlined").stdout == tracedock("export", "--build", "called").stdout
    assert gate("inlined")["verdict"] == "pass"
    result = gate("slow")
    assert result["verdict"] == "regression"
    assert [part["name"] for part in result["explanations"][0]["causes"][0]["parts"]] == [LOCAL]
    lead = result["explanations"][0]["lead"]
    assert (lead["path"], lead["source_file"], lead["line"]) == (["gallery::run()", LOCAL], str(SOURCE), LOCAL_LINE)


def test_exports_have_lines_and_inlined_frames(tracedock, ingest, inlined, tmp_path):
    tracedock("symbols", "add", inlined)
    leaf, caller = in_local(inlined), code_of(inlined, "^main$")[0]
    trace = ingest(recording(inlined, {(leaf, caller + 1): 70}))
    lines = addr2line(inlined, [leaf, caller])
    [(_, main_line)], [(_, run_line), _] = lines[caller], lines[leaf]
    assert tracedock("export", trace).stdout == f"app;main;gallery::run();{LOCAL} 70\n"

    tracedock("export", trace, "--output", tmp_path / "a.pprof")
    locations = run("go", "tool", "pprof", "-raw", tmp_path / "a.pprof").split("Locations")[1]
    assert re.findall(r"^ +(\d*):? .*?(main|gallery::.*\)) (/\S+?):(\d+)", locations, re.M) == [
        ("1", LOCAL, str(SOURCE), str(LOCAL_LINE)),
        ("", "gallery::run()", str(SOURCE), str(run_line)),
        ("2", "main", str(SOURCE), str(main_line)),
    ]

    tracedock("export", trace, "--output", tmp_path / "a.html")
    with browser.offline_page() as page:
        page.goto((tmp_path / "a.html").as_uri())
        page.locator("canvas").hover(position={"x": 50, "y": 4 * 20 + 10})
        expect(page.locator(".flame-tip")).to_contain_text(f"Heaviest line {SOURCE}:{LOCAL_LINE}\nInlined into")
