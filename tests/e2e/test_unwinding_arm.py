"""Arm stacks, captured at every instruction of a program under qemu-user and put into synthetic recordings."""

import re
import shutil

import pytest

from support.stepping import AARCH64, ARM, step_through
from support.unwinding import cut_stacks, run, stacks
from tracegen import hiperf

PROGRAM = """
#define KEEP __attribute__((noinline))
volatile long sink;
volatile double real;
/* A label in the body of each function, between its prologue and its epilogue. */
#define BODY(name) __asm__ volatile("body_" #name ": nop" ::: "memory")
KEEP void leaf(void) { BODY(leaf); sink++; }
KEEP void recurse(int depth) { if (depth) recurse(depth - 1); else leaf(); BODY(recurse); sink++; }
KEEP void grown(int size) { volatile char room[size]; room[0] = 1; recurse(2); BODY(grown); sink = room[0]; }
KEEP void large(void) { char room[1500]; __asm__ volatile("" :: "r"(room)); grown(sink + 9); BODY(large); }
KEEP void doubles(void) {
    double a = real, b = real;
    long c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;
    large();
    BODY(doubles);
    real = a, real = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h;
}
KEEP __attribute__((noreturn)) void leave(void) { BODY(leave); __builtin_trap(); }
KEEP void ends_in_a_call(void) { doubles(); BODY(ends_in_a_call); if (sink >= 0) leave(); }
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
"""
START = ".globl _start\n.type _start, %function\n_start: bl ends_in_a_call\nnop\n"
ARMV7 = ["--target=armv7a-linux-gnueabihf", "-mfpu=vfpv3"]
NO_TABLES = ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
BUILDS = {
    "aarch64": (AARCH64, ["--target=aarch64-linux-gnu", "-funwind-tables", "-fomit-frame-pointer"]),
    "signed": (
        AARCH64,
        ["--target=aarch64-linux-gnu", "-funwind-tables", "-march=armv8.3-a", "-msign-return-address=all"],
    ),
    "arm-exidx": (ARM, [*ARMV7, "-marm", "-funwind-tables"]),
    "thumb-exidx": (ARM, [*ARMV7, "-mthumb", "-funwind-tables", "-fomit-frame-pointer"]),
    "thumb-debug-frame": (ARM, [*ARMV7, "-mthumb", "-g", *NO_TABLES]),
}
PID = 7


def build(folder, flags):
    if not all(map(shutil.which, ["clang", "ld.lld", "qemu-arm", "qemu-aarch64"])):
        pytest.skip("needs clang, lld and qemu-user")
    (folder / "work.c").write_text(PROGRAM)
    (folder / "start.s").write_text(START)
    linking = ["-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    run("clang", "-O1", *linking, *flags, "-o", folder / "work", folder / "start.s", folder / "work.c")
    return folder / "work"


def labels(program):
    found = re.findall(r": (\w+) .* body_(\w+)$", run("readelf", "-sW", program), re.MULTILINE)
    return {name: int(address, 16) & ~1 for address, name in found}


def recording_of(program, machine):
    """As hiperf writes it under a 64-bit kernel, with `--disable-unwind`."""
    recording = hiperf.Recording(registers=2**machine.count - 1)
    identity = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    recording.files.append(hiperf.SymbolFile("/bin/work", [], build_id=identity))
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", program)):
        offset, start, size = (int(number, 16) for number in segment)
        recording.mmap(PID, start, size, "/bin/work", offset)
    return recording


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    done = {}

    def step(name):
        if name not in done:
            machine, flags = BUILDS[name]
            program = build(tmp_path_factory.mktemp(name), ["-static", *flags])
            done[name] = machine, program, step_through(program, machine, labels(program)["leave"])
        return done[name]

    return step


@pytest.mark.parametrize("name", BUILDS)
def test_stacks_are_the_calls_that_were_made(stepped, tracedock, ingest, db, name):
    machine, program, steps = stepped(name)
    recording = recording_of(program, machine)
    for ts, step in enumerate(steps):
        recording.raw_sample(ts, PID, step.pc, step.registers, step.stack, machine.width)
    tracedock("symbols", "add", program)
    trace = ingest(recording.encode())

    bodies = set(labels(program).values())
    found = list(zip(steps, stacks(db, trace, "ip"), strict=True))
    assert max(len(step.callers) for step in steps) == 8
    in_bodies = [(stack, [*step.callers, step.pc]) for step, stack in found if step.pc in bodies]
    assert len(in_bodies) == 9
    for ours, true in in_bodies:
        assert ours == true
    # Tables may be inexact in prologues and epilogues. A stack that does not reach _start must say so.
    cut = [stack for step, stack in found if stack[0] != [*step.callers, step.pc][0]]
    assert sum(cut_stacks(db, trace).values()) == len(cut)
    if name == "signed":
        assert any(step.registers[machine.lr] >> 48 for step in steps)


def test_a_32_bit_process_with_the_registers_of_a_64_bit_kernel(stepped, tracedock, ingest, db):
    """Linux perf and simpleperf ask for all 33. The last is the program counter, and old kernels leave r15 stale."""
    _, program, steps = stepped("thumb-exidx")
    step = next(step for step in steps if step.pc == labels(program)["leaf"])
    recording = recording_of(program, AARCH64)
    recording.raw_sample(1, PID, step.pc, [*step.registers[:15], *[0] * 17, step.pc], step.stack, width=32)
    tracedock("symbols", "add", program)
    assert stacks(db, ingest(recording.encode()), "ip") == [[*step.callers, step.pc]]


@pytest.mark.parametrize("name", ["signed", "arm-exidx"])
def test_a_short_or_overwritten_stack_gives_no_false_caller(stepped, tracedock, ingest, db, name):
    machine, program, steps = stepped(name)
    step = next(step for step in steps if step.pc == labels(program)["leaf"])
    recording = recording_of(program, machine)
    for ts, stack in enumerate([step.stack[:1000], step.stack[:1000].ljust(len(step.stack), b"\xa5")]):
        recording.raw_sample(ts, PID, step.pc, step.registers, stack, machine.width)
    tracedock("symbols", "add", program)
    trace = ingest(recording.encode())
    short, overwritten = stacks(db, trace, "ip")
    assert 4 < len(short) < 9
    assert short == [*step.callers, step.pc][-len(short) :]
    assert overwritten == short[-len(overwritten) :]
    assert cut_stacks(db, trace) == {"(end of the copied stack)": 1, "(bad return address)": 1}


@pytest.mark.parametrize("name", ["aarch64", "arm-exidx"])
def test_a_stub_of_the_plt_has_its_caller(tmp_path, tracedock, ingest, db, name):
    """Linkers write no rules for it."""
    machine, flags = BUILDS[name]
    library = build(tmp_path, ["-shared", "-fPIC", *flags])
    stub = int(re.search(r" \.plt +\w+ +(\w+)", run("readelf", "-SW", library))[1], 16) + 36  # past its header
    registers = [0] * machine.count
    registers[machine.lr], registers[-1] = labels(library)["recurse"], stub
    recording = recording_of(library, machine)
    recording.raw_sample(1, PID, stub, registers, b"", machine.width)
    tracedock("symbols", "add", library)
    assert stacks(db, ingest(recording.encode()), "ip") == [[registers[machine.lr], stub]]
