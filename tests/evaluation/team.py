"""A seeded, synthetic team that lets the gate block its merges, with planted regressions.

Usage: PYTHONPATH=tests .venv/bin/python tests/evaluation/team.py [--commits N] [--seed N]
It loads into the database of TRACEDOCK_DATABASE_URL, under a new project. docs/gate-method.md has the figures.
"""

import argparse
import itertools
import math
import os
import random
import subprocess
import tempfile
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tracegen import ftrace, text

BINARY = Path(os.environ.get("TRACEDOCK_BIN", Path(__file__).resolve().parents[2] / "build/tracedock"))
APP = ftrace.Task(1000, 1000, "app")
VERDICTS = {0: "pass", 1: "regression", 4: "inconclusive", 5: "missing"}

RUNS = 4  # of a scenario on a model
RUN_NOISE = 0.02
PARTS = {"scroll": 1, "launch": 2}  # traces a run
MILLISECONDS = {"phone": 200, "tablet": 140}
DEVICES = {"phone": {"p1": 1.0, "p2": 1.01, "slow": 1.3}, "tablet": {"t1": 0.995, "t2": 1.005}}

# Chances.
PLANTED = 0.2  # that a pull request has a regression
MERGED_ANYWAY = 0.3  # that such a one is merged; two in three of those are accepted first
REVERTED = 0.15  # at each step, that main reverts a regression that it holds
ON_ONE_DEVICE = 0.15  # that a job's runs all go to one device
GATED_EARLY = 0.15  # that a gate runs when only some uploads are there
LATE, PARTIAL, UNMEASURED = 0.12, 0.08, 0.05  # of main's builds
BISECTED = 0.05  # at each step, that an old commit is first measured


@dataclass(frozen=True)
class Slowdown:
    scenario: str
    models: tuple[str, ...]
    factor: float


@dataclass(frozen=True)
class Commit:
    name: str
    parents: tuple["Commit", ...] = field(repr=False, compare=False)
    slowdowns: frozenset[Slowdown]

    @property
    def build(self) -> str:
        return f"build-{self.name[-4:]}"


@dataclass(frozen=True)
class Upload:
    labels: tuple[str, ...]
    scenario: str
    part: int
    milliseconds: float


class Team:
    def __init__(self, binary: Path, database_url: str, seed: int, scratch: Path) -> None:
        self.binary = binary
        self.random = random.Random(seed)
        self.environment = os.environ | {
            "TRACEDOCK_DATABASE_URL": database_url,
            "TRACEDOCK_PROJECT": f"team-{uuid.uuid4().hex[:8]}",
        }
        self.scratch = scratch
        self.serials = itertools.count(self.random.getrandbits(20))
        self.commits: list[Commit] = []
        self.main: list[Commit] = []
        self.unmeasured: list[Commit] = []
        self.late: dict[int, list[Upload]] = defaultdict(list)  # by the step at which they arrive
        self.step = 0
        self.verdicts: dict[str, Counter[str]] = {"planted": Counter(), "innocent": Counter(), "early": Counter()}

    def chance(self, chance: float) -> bool:
        return self.random.random() < chance

    def tracedock(self, *arguments: object, given: str = "", statuses: tuple[int, ...] = (0,)) -> int:
        command = [str(self.binary), *map(str, arguments)]
        done = subprocess.run(command, input=given, env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}: {done.stderr}")
        return done.returncode

    def commit(self, parents: tuple[Commit, ...], slowdowns: frozenset[Slowdown]) -> Commit:
        self.commits.append(Commit(f"{self.random.getrandbits(144):036x}{len(self.commits):04}", parents, slowdowns))
        return self.commits[-1]

    def send_ancestry(self, head: Commit, *flags: str) -> None:
        """As `git rev-list --parents HEAD` prints it."""
        reached, waiting = {head}, [head]
        while waiting:
            parents = set(waiting.pop().parents) - reached
            reached |= parents
            waiting += parents
        newest_first = [commit for commit in reversed(self.commits) if commit in reached]
        lines = [" ".join(each.name for each in (commit, *commit.parents)) for commit in newest_first]
        self.tracedock("commits", "add", *flags, given="\n".join(lines) + "\n")

    def measure(self, commit: Commit, branch: str) -> list[Upload]:
        uploads = []
        for (scenario, parts), (model, devices) in itertools.product(PARTS.items(), DEVICES.items()):
            factor = math.prod(s.factor for s in commit.slowdowns if s.scenario == scenario and model in s.models)
            pool = [self.random.choice(list(devices))] if self.chance(ON_ONE_DEVICE) else list(devices)
            for run in range(RUNS):
                device = self.random.choice(pool)
                labels = ["--build", commit.build, "--commit", commit.name, "--branch", branch]
                labels += ["--scenario", scenario, "--model", model, "--device", device]
                labels += ["--run", str(run), "--parts", str(parts)] if parts > 1 else []
                level = MILLISECONDS[model] * devices[device] * factor * self.random.lognormvariate(0, RUN_NOISE)
                uploads += [Upload(tuple(labels), scenario, part, level / parts) for part in range(parts)]
        return uploads

    def write(self, upload: Upload) -> Path:
        serial = next(self.serials)
        start = serial * 10**9
        end = start + round(upload.milliseconds * 1000) * 1000
        events = [
            ftrace.switch(start, ftrace.IDLE, APP),
            ftrace.begin(start, APP, upload.scenario),
            ftrace.end(end, APP),
            ftrace.switch(end, APP, ftrace.IDLE),
        ]
        path = self.scratch / f"{serial}.txt"
        path.write_bytes(text.encode(events))
        return path

    def load(self, uploads: list[Upload]) -> None:
        by_labels = defaultdict(list)
        for upload in uploads:
            by_labels[upload.labels].append(self.write(upload))
        for labels, paths in by_labels.items():
            self.tracedock("ingest", *paths, *labels)

    def split(self, uploads: list[Upload]) -> tuple[list[Upload], list[Upload]]:
        """Those that come first, and the rest: all of `launch`, or the second trace of each of its runs."""
        first_late_part = self.random.randint(0, 1)
        rest = [upload for upload in uploads if upload.scenario == "launch" and upload.part >= first_late_part]
        return [upload for upload in uploads if upload not in rest], rest

    def push(self, commit: Commit, *, is_measured: bool = False) -> None:
        self.main.append(commit)
        self.send_ancestry(commit, "--branch", "main")
        if is_measured:
            return
        fate, uploads = self.random.random() if self.step else 1, self.measure(commit, "main")
        if fate < UNMEASURED:
            self.unmeasured.append(commit)
        elif fate < UNMEASURED + LATE + PARTIAL:
            early, rest = self.split(uploads) if fate < UNMEASURED + PARTIAL else ([], uploads)
            self.load(early)
            self.late[self.step + self.random.randint(1, 4)] += rest
        else:
            self.load(uploads)

    def gate(self, commit: Commit) -> str:
        flags = ["--candidate", commit.build, "--baseline-branch", "main"]
        return VERDICTS[self.tracedock("gate", *flags, statuses=tuple(VERDICTS))]

    def merge(self, request: Commit) -> None:
        head, (base,) = self.main[-1], request.parents
        if base is head and self.chance(0.5):
            self.push(request, is_measured=True)  # fast-forward: its runs are there, under its own branch
        else:
            self.push(self.commit((head, request), head.slowdowns | (request.slowdowns - base.slowdowns)))

    def pull_request(self) -> None:
        base = self.random.choice(self.main[-4:] + self.main[-1:] * 3)
        planted = set()
        if self.chance(PLANTED):
            models = self.random.choice([("phone",), ("tablet",), ("phone", "tablet")])
            planted.add(Slowdown(self.random.choice(list(PARTS)), models, 1.2 + self.random.expovariate(5)))
        request = self.commit((base,), base.slowdowns | planted)
        self.send_ancestry(request)

        uploads = self.measure(request, f"pr-{self.step}")
        if self.chance(GATED_EARLY):
            early, uploads = self.split(uploads)
            self.load(early)
            self.verdicts["early"][self.gate(request)] += 1
        self.load(uploads)
        verdict = self.gate(request)
        self.verdicts["planted" if planted else "innocent"][verdict] += 1

        if planted and not self.chance(MERGED_ANYWAY):
            return
        if planted and verdict == "regression" and self.chance(2 / 3):
            self.tracedock("accept", request.build, "--reason", "intended")
        self.merge(request)

    def work(self, commits: int) -> None:
        self.push(self.commit((), frozenset()))
        while len(self.commits) < commits:
            self.step += 1
            self.load(self.late.pop(self.step, []))
            if self.unmeasured and self.chance(BISECTED):
                self.load(self.measure(self.unmeasured.pop(0), "main"))
            head = self.main[-1]
            if head.slowdowns and self.chance(REVERTED):
                reverted = self.random.choice(sorted(head.slowdowns, key=lambda slowdown: slowdown.factor))
                self.push(self.commit((head,), head.slowdowns - {reverted}))
            self.pull_request()


def simulate(binary: Path, database_url: str, *, commits: int, seed: int) -> dict[str, Counter[str]]:
    """The gate's verdicts on planted regressions, on innocent builds, and on builds that had only partly arrived."""
    with tempfile.TemporaryDirectory() as scratch:
        team = Team(binary, database_url, seed, Path(scratch))
        team.work(commits)
    return team.verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    verdicts = simulate(BINARY, os.environ["TRACEDOCK_DATABASE_URL"], commits=options.commits, seed=options.seed)
    print("| Builds | All |", *(f"{name} |" for name in VERDICTS.values()))
    print("|---" * (len(VERDICTS) + 2) + "|")
    for kind, counts in verdicts.items():
        print(f"| {kind} | {counts.total()} |", *(f"{counts[name]} |" for name in VERDICTS.values()))


if __name__ == "__main__":
    main()
