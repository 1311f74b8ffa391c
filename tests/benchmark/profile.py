"""Call-graph samples of a real program, recorded with Linux perf."""

import re
import subprocess
import tempfile
from pathlib import Path

from benchmark.ftrace import peak_memory
from benchmark.harness import Bench, command

SAMPLES, FREQUENCY = 400_000, 20_000
DWARF_SAMPLES, DWARF_FREQUENCY = 20_000, 2_000
LAYERS, WIDTH = 8, 12


def source(seconds: float, outer_calls: int) -> str:
    """Layers of functions that each spin and then call one of three in the next: thousands of distinct stacks."""
    lines = ["#include <time.h>", "volatile unsigned sink; unsigned state = 1;"]
    for layer in reversed(range(LAYERS)):
        for index in range(WIDTH):
            callees = [f"f{layer + 1}_{(index * 5 + step) % WIDTH}()" for step in range(3)]
            call = "state = state * 1664525 + 1013904223; unsigned pick = (state >> 16) % 3; "
            call += "pick == 0 ? {} : pick == 1 ? {} : {};".format(*callees)
            spin = f"for (int i = 0; i < {50 + 20 * index}; i++) sink += i;"
            lines.append(f"void f{layer}_{index}(void) {{ {spin} {call if layer < LAYERS - 1 else ''} }}")
    loop = f"while (clock() < {seconds} * CLOCKS_PER_SEC) for (int i = 0; i < 999; i++) f0_0();"
    for index in range(outer_calls):
        lines.append(f"void outer{index}(void) {{ {loop} }}")
        loop = f"outer{index}();"
    lines.append(f"int main(void) {{ {loop} }}")
    return "\n".join(lines)


def record(bench: Bench, text: str, frequency: int, call_graph: str, *flags: str) -> tuple[Path, Path]:
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    program, data = folder / "spin", folder / "perf.data"
    subprocess.run(["cc", *flags, "-Wl,--build-id", "-x", "c", "-", "-o", program], input=text, text=True, check=True)
    event = ["-e", "cpu-clock", "-c", str(10**9 // frequency), "--call-graph", call_graph]
    # perf otherwise leaves out the build id of a library that no sample hit, as can happen to libc.
    options = ["-q", "-N", "--no-bpf-event", "--buildid-all"]
    subprocess.run(["perf", "record", *options, *event, "-o", data, program], check=True)
    return program, data


def profile(bench: Bench) -> None:
    text = source(bench.scaled(SAMPLES) / FREQUENCY, 0)
    program, data = record(bench, text, FREQUENCY, "fp", "-O0", "-fno-omit-frame-pointer")
    with bench.database() as store:
        store.program("symbols", "add", program)
        # Like us, it then names frames from the symbol table alone.
        script = command("perf", "script", "-f", "--no-inline", "-i", data)
        took = bench.medians({"script": script, "ours": lambda: store.ingest(data)}, bench.short_rounds)
        named = store.db.value(r"SELECT count(DISTINCT name) FROM perf_callchain WHERE name ~ '^f\d_'")
        assert named > LAYERS
    samples, stacks = (store.outcome["rows"][table] for table in ("perf_sample", "perf_chain"))
    measured = f"{took['ours']:.2f} s; {took['script']:.2f} s"
    bench.report("`ingest` of samples against `perf script`", measured, took["script"] / took["ours"], "≥", 4)
    bench.notes.append(f"The profile has {samples:,} samples with {stacks:,} distinct stacks.")


def dwarf_at_depth(bench: Bench, depth: int) -> None:
    """The layers, `main` and libc's start make 12 frames; further calls lie between them."""
    text = source(bench.scaled(DWARF_SAMPLES) / DWARF_FREQUENCY, depth - 12)
    flags = ["-O2", "-g", "-fomit-frame-pointer", "-fno-inline", "-fno-optimize-sibling-calls"]
    program, data = record(bench, text, DWARF_FREQUENCY, "dwarf", *flags)
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", program], text=True))
    with bench.database() as store:
        store.program("symbols", "add", program, *libraries)
        script = command("perf", "script", "-f", "--no-inline", "-i", data)
        took = bench.medians({"script": script, "ours": lambda: store.ingest(data)})
        samples = store.outcome["rows"]["perf_sample"]
        whole = store.db.value(
            "SELECT count(*) FROM perf_sample JOIN perf_callchain USING (trace_id, callchain_id)"
            f" WHERE trace_id = {store.outcome['trace_id']} AND depth = 0 AND name = '_start'"
        )
        assert whole > 0.99 * samples
        file_size = data.stat().st_size / 2**20
        memory = peak_memory(store, data) + file_size
    measured = f"{took['ours']:.2f} s; {took['script']:.2f} s"
    what = f"`ingest` of DWARF samples, up to {depth} frames deep, against `perf script`"
    bench.report(what, measured, took["script"] / took["ours"], "≥", 5)
    bench.report("Its peak memory with the file", f"the file has {file_size:.0f} MiB", memory, "≤", 512, " MiB")
    bench.notes.append(f"Of {samples:,} DWARF samples at depth {depth}, {whole:,} were unwound to `_start`.")


def dwarf(bench: Bench) -> None:
    """perf's time grows with the depth of the stacks, and ours with the size of the file, which is the same."""
    for depth in (12, 40):
        dwarf_at_depth(bench, depth)
