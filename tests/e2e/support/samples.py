"""The place and the names of the real samples."""

import os
from pathlib import Path

from support.stack import ROOT

FOLDER = Path(os.environ.get("TRACEDOCK_SAMPLES", ROOT.parent / "shared/samples")).resolve()

HTRACE = [
    "Mmap.htrace",
    "converted_ftrace.htrace",
    "derived_ftrace_hiperf.htrace",
    "hiprofiler_data_ability.htrace",
    "pbreader_ffrt.htrace",
    "record_trace_20250320.sys",
]
FTRACE_TEXT = ["zlib.htrace", "htrace.zip", "servo_v1.ftrace", "servo_v5_1_1.ftrace", "ut_bytrace_input_full.txt"]
PERF_BY_DIALECT = {
    "hiperf": """arm32-flat arm32-systemwide arm64-dedup196 dedup196-narrow dedup197 dwarf fp fp-gzip
        x86_64-early""",
    "linux": """arm64-zstd armv7-multievent auxtrace bigendian callgraph group-lost-samples group-read lbr lost
        pipe-bare pipe-zstd-tracepoint pipe-zstd2 tracepoint zstd-span""",
    "simpleperf": "counters tracepoint",
}
PERF = [f"{dialect}-{name}" for dialect, names in PERF_BY_DIALECT.items() for name in names.split()]
