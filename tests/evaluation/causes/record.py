"""Builds the cases' programs and records them into a corpus. This step does not run tracedock."""

import gzip
import hashlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evaluation.causes.cases import PROGRAMS, Build, Case

SAMPLE_PERIOD_NS = 250_000
FLAGS = ["-O2", "-g", "-pthread", "-Wl,--build-id", f"-I{PROGRAMS}"]

Run = dict[str, Any]  # file, model, wall_ns, cpu_ns


def call(*command: object, **options: Any) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} exited with {done.returncode}: {done.stderr}")
    return str(done.stdout)


def compiled(corpus: Path, file: str, source: str) -> Path:
    """Each version has a folder of its own, so that all have the same process name."""
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    program = corpus / "binaries" / digest / Path(file).stem
    if program.exists():
        return program
    program.parent.mkdir(parents=True, exist_ok=True)
    (program.parent / file).write_text(source)
    if file.endswith(".go"):
        shutil.copy(PROGRAMS / "startup.go", program.parent)
        command = ["go", "build", f"-ldflags=-B=0x{digest:0>40}", "-o", program.name, file, "startup.go"]
    else:
        command = ["gcc" if file.endswith(".c") else "g++", *FLAGS, "-o", program.name, file, "-lm"]
    call(*command, cwd=program.parent)
    return program


def keep_libraries(corpus: Path, programs: Sequence[Path]) -> None:
    """Unwinding needs them, and the machine that judges may have others."""
    (corpus / "binaries/system").mkdir(exist_ok=True)
    dynamic = {program.name: program for program in programs if not program.with_suffix(".go").exists()}
    for library in set(re.findall(r"(/\S+) \(0x", call("ldd", *dynamic.values()))):
        shutil.copy(library, corpus / "binaries/system")


def access_log() -> str:
    """The programs' input, which is synthetic."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmpg", k=rng.randint(4, 9))) for _ in range(600)]
    paths = ["/api/{}/{}/orders?id={}", "/static/{}/{}.png?v={}", "/{}/search?q={}&page={}", "/blog/{}/{}-{}.html"]
    agents = ["Mozilla/5.0 (X11; Linux x86_64) Firefox/1{}.0", "Mozilla/5.0 (compatible; Searchbot/2.{})", "curl/8.{}"]
    return "".join(
        f"10.{rng.randrange(32)}.0.{rng.randrange(24)} 2026-03-01T12:{line // 600 % 60:02}:{line // 10 % 60:02} GET "
        f"{rng.choice(paths).format(rng.choice(words), rng.choice(words), rng.randrange(500))} "
        f"{rng.choice([200, 200, 200, 304, 404, 500])} {round(rng.lognormvariate(8, 1.5))} "
        f"{rng.choice(agents).format(rng.randrange(30))}\n"
        for line in range(30_000)
    )


def perf_record(build: Build, output: Path) -> list[object]:
    """Go keeps frame pointers, and its build id where the kernel does not look. DWARF gets the others through libc."""
    stacks = ["-g"] if build.file.endswith(".go") else ["--call-graph", "dwarf", "--buildid-mmap"]
    command = ["perf", "record", "-q", "-N", "--no-bpf-event", *stacks, "-o", output]
    command += ["-e", "cpu-clock:u", "-c", SAMPLE_PERIOD_NS]
    if os.geteuid() == 0:
        # Root's larger buffer loses no samples on a busy machine. Without CAP_SYSLOG, perf does not
        # read the kernel's symbols, which takes longer than the programs run.
        return ["setpriv", "--bounding-set=-syslog", *command, "-m", "8M"]
    return [*command]


class Recorder:
    def __init__(self, corpus: Path, builds: Mapping[str, Build], scratch: Path) -> None:
        self.corpus = corpus
        self.harness = compiled(corpus, "harness.c", (PROGRAMS / "harness.c").read_text())
        self.syncd = compiled(corpus, "syncd.c", (PROGRAMS / "syncd.c").read_text())
        self.programs = {name: compiled(corpus, build.file, build.source) for name, build in builds.items()}
        keep_libraries(corpus, [self.harness, *self.programs.values()])
        self.recording = scratch / "perf.data"
        self.log = scratch / "access.log"
        self.log.write_text(access_log())

    def run(self, build: Build, model: str, number: int) -> Run:
        file = Path("runs") / f"{build.name}-{model}-{number}.data.gz"
        environment = {"PATH": os.environ["PATH"], "MODEL": model, "GOMAXPROCS": "2", **build.environment}
        if "SYNC_BLOCKS" in environment:
            environment["BESIDE"] = str(self.syncd)
        command = [*perf_record(build, self.recording), "--", self.harness, self.programs[build.name]]
        with self.log.open() as log:
            wall, cpu = map(int, call(*command, stdin=log, env=environment).split())
        # Now and then `perf record -z` cuts its last record, and the gate would leave that run out.
        (self.corpus / file).write_bytes(gzip.compress(self.recording.read_bytes(), compresslevel=1))
        self.recording.unlink()
        return {"file": str(file), "model": model, "wall_ns": wall, "cpu_ns": cpu}


def median(runs: Sequence[Run], model: str, measure: str) -> float:
    return float(statistics.median(run[f"{measure}_ns"] for run in runs if run["model"] == model))


def described(case: Case, runs: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    model = case.candidate.models[-1]
    before, after = (median(runs[build.name], model, "cpu") for build in (case.baseline, case.candidate))
    rule: dict[str, Any] = {"name": "wall" if case.gate == "wall" else f"period/*/{case.baseline.program}"}
    if case.budget:
        rule["budget"] = round(case.budget * median(runs[case.baseline.name], model, case.gate))
    return {
        "name": case.candidate.name,
        "baseline": case.baseline.name,
        "kind": case.kind,
        "part": case.part,
        "expect": case.expect,
        "rule": rule,
        "cpu_growth_percent": round(100 * (after / before - 1)),
    }


def record(cases: Sequence[Case], corpus: Path, run_count: int) -> None:
    """Records in rounds, a program at a time, so that a machine's moods meet both sides of a gate alike."""
    corpus = corpus.resolve()
    (corpus / "runs").mkdir(parents=True)
    builds = {build.name: build for case in cases for build in (case.baseline, case.candidate)}
    runs: dict[str, list[Run]] = {name: [] for name in builds}
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        recorder = Recorder(corpus, builds, Path(scratch))
        for program in sorted({build.program for build in builds.values()}):
            turns = [(build, model) for build in builds.values() if build.program == program for model in build.models]
            for number in range(run_count):
                for build, model in rng.sample(turns, len(turns)):
                    runs[build.name].append(recorder.run(build, model, number))
    manifest = {"cases": [described(case, runs) for case in cases], "runs": runs}
    (corpus / "corpus.json").write_text(json.dumps(manifest, indent=1))
