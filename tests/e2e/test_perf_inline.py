"""Optimised programs in three languages, recorded with DWARF, against `perf script --inline` and addr2line."""

import os
import re
import subprocess
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest

from support.lines import addr2line, build, build_id, code_segment, place_of, run

pytestmark = [pytest.mark.long, pytest.mark.plain_only]

LEAST_SHARE = 0.99
Frame = namedtuple("Frame", "offset name path inlined file line", defaults=[None] * 3)


@pytest.fixture(scope="module", params=["gallery.cc", "gallery.rs", "gallery.go"])
def program(request, tmp_path_factory):
    return build(request.param, tmp_path_factory.mktemp("program") / request.param.replace(".", "-"))


def record(program, data, flags):
    options = ["-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-c", "150000", "--call-graph", "dwarf", *flags]
    # Where Go's scheduler switches stacks neither unwinder is reliable, and a busy machine makes it do so more often.
    calm = os.environ | {"GOGC": "off", "GODEBUG": "asyncpreemptoff=1"}
    if subprocess.run(["perf", "record", *options, "-o", data, program], env=calm, check=False).returncode:
        pytest.skip("perf cannot record here")


def perf_stacks(data, inline):
    """By thread and time, outermost first."""
    found = {}
    for sample in run("perf", "script", "-i", data, inline, "--ns", "-F", "tid,time,ip,sym,dso").strip().split("\n\n"):
        head, *rows = sample.splitlines()
        tid, time = head.replace(".", "").replace(":", "").split()
        frames = [re.fullmatch(r"\s*(\w+) (.*) \((.*)\)", row).groups() for row in reversed(rows)]
        found[int(tid), int(time)] = [Frame(int(offset, 16), name, path) for offset, name, path in frames]
    return found


def our_stacks(db):
    """The same. perf prints a caller's address less one, which is inside the call."""
    chains = defaultdict(list)
    columns = "callchain_id, file_offset, name, path, inlined, source_file, line"
    for chain, *frame in db.rows(f"SELECT {columns} FROM perf_callchain ORDER BY id"):
        chains[chain].append(Frame(*frame))
    for frames in chains.values():
        leaf = max(i for i, frame in enumerate(frames) if not frame.inlined)
        frames[:leaf] = [frame._replace(offset=frame.offset and frame.offset - 1) for frame in frames[:leaf]]
    samples = db.rows("SELECT tid, ts - clock_shift, callchain_id FROM perf_sample")
    return {(tid, time): chains[chain] for tid, time, chain in samples}


def debug_file(path):
    identity = build_id(path)
    found = Path("/usr/lib/debug/.build-id", identity[:2], identity[2:] + ".debug")
    return found if found.exists() else path


def bare(name):
    """The last part of a name, less its arguments: perf prints a function without a linkage name so."""
    name = re.sub(r"operator ?(\(\)|[<>=-]+)", lambda found: "operator" + found[1].encode().hex(), name)
    name = re.sub(r" \[clone .*|::h[0-9a-f]{16}$|@.*GLIBC.*", "", name).replace("->", "")
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\[abi:\w+\]", "", name)) != name:
        name = shorter
    return re.sub(r"( const| &+|::| )+$", "", name).split("::")[-1].split(" ")[-1]


def has_calls(ours, theirs):
    calls = [frame for frame in ours if not frame.inlined]
    return len(calls) == len(theirs) and all(
        (a.offset, a.path) == (b.offset, b.path) and (b.name == "[unknown]" or bare(a.name) == bare(b.name))
        for a, b in zip(calls, theirs, strict=True)
    )


def has_inlined(ours, theirs):
    """Other frames are named by has_calls: with --inline, perf prefers DWARF's alias to the symbol."""
    if [frame.offset for frame in ours] != [frame.offset for frame in theirs]:
        return False
    host = None
    for a, b in zip(ours, theirs, strict=True):
        host = host if a.inlined else a
        # Where the innermost C++ function has no linkage name, addr2line gives the symbol's name in its place.
        if a.inlined and bare(b.name) not in (bare(a.name), bare(host.name)):
            return False
    return True


def callees(program):
    """By the offset of a call's last byte, the function that it calls."""
    offset, vaddr, _ = code_segment(program)
    code = run("objdump", "-d", "--no-show-raw-insn", program)
    calls = re.findall(r"\t(?:call|bl)\s+\w+ <(.+)>\n(?= *(\w+):)", code)
    return {int(after, 16) - 1 - vaddr + offset: name for name, after in calls}


def as_perf_sees_go(ours, theirs, callee_at, can_read):
    """Go's code has no .eh_frame, and Debian's perf reads no .debug_frame on x86, so it follows the frame pointer.
    That skips the caller of a function which has not set up a frame. It is left out of our stack if the machine code
    proves perf wrong: the frame above calls that function, and not the one which perf shows below it."""
    calls = [i for i, frame in enumerate(ours) if not frame.inlined]
    if len(calls) == len(theirs) + 1 > 2 and callee_at.get(ours[calls[-3]].offset) == ours[calls[-2]].name:
        ours = ours[: calls[-2]] + ours[calls[-1] :]
    return [frame for frame in ours if can_read or not (frame.inlined and frame.file.endswith(".go"))]


def lines_in(path, stacks):
    offset, vaddr, _ = code_segment(path)
    found = {}
    for frames in stacks:
        for frame in frames:
            if not frame.inlined:
                lines = []
            lines.append(place_of(frame.file, frame.line))
            if frame.path == str(path):
                found[frame.offset - offset + vaddr] = lines
    return found


def numbers(lines):
    return {address: [line for _, line in places] for address, places in lines.items()}


@pytest.mark.parametrize("flags", [[], ["-z", "--buildid-mmap"]], ids=["plain", "compressed"])
def test_stacks_equal_perf_script_and_lines_addr2line(program, flags, tracedock, ingest, db, tmp_path):
    data = tmp_path / "perf.data"
    record(program, data, flags)
    calls, inlined = perf_stacks(data, "--no-inline"), perf_stacks(data, "--inline")
    files = {Path(frame.path) for frames in calls.values() for frame in frames if frame.path.startswith("/")}
    files.discard(Path("//anon"))
    [libc] = [path for path in files if path.name.startswith("libc.so")]
    tracedock("symbols", "add", *files, *map(debug_file, files))
    ingest(data)
    ours = our_stacks(db)
    assert ours.keys() == calls.keys()
    assert sum(frames[-1].path == str(libc) for frames in ours.values()) > len(ours) / 10
    assert sum(any(f.inlined and f.path == str(program) for f in frames) for frames in ours.values()) > len(ours) / 50

    # binutils 2.40 cannot read the DWARF 5 of Go 1.25 and later: it answers "go.go:?" everywhere, and so perf, which
    # runs it, shows nothing inlined. LLVM's addr2line is then the only judge of the inlined frames.
    own = lines_in(program, ours.values())
    by_binutils = addr2line(program, own)
    can_read = any(len(places) > 1 for places in by_binutils.values())
    assert can_read or program.name == "gallery-go"
    in_libc = lines_in(libc, ours.values())
    if program.name == "gallery-go":
        callee_at = callees(program)
        ours = {key: as_perf_sees_go(frames, calls[key], callee_at, can_read) for key, frames in ours.items()}
    wrong = [key for key in ours if not (has_calls(ours[key], calls[key]) and has_inlined(ours[key], inlined[key]))]
    print(f"{program.name}: {len(wrong)} of {len(ours)} stacks differ; {len(own)} addresses")
    assert len(wrong) <= (1 - LEAST_SHARE) * len(ours), (ours[wrong[0]], inlined[wrong[0]])

    assert own == addr2line(program, own, "llvm-addr2line")
    # In DWARF 5 binutils takes file 1 to be file 0, which is wrong for cgo and where libc's sources include each other.
    assert not can_read or numbers(own) == numbers(by_binutils)
    assert program.name == "gallery-go" or own == by_binutils
    assert numbers(in_libc) == numbers(addr2line(debug_file(libc), in_libc))
