"""Measures the gate's false alarms and finds on real same-code runs, beside three usual tests.

Usage: .venv/bin/python tests/evaluation/gate.py REPEATS.CSV [--gates N] [--max-runs N] ...
       .venv/bin/python tests/evaluation/gate.py --drift [--gates N] [--build-noise SIGMA]
docs/gate-method.md has the method and the current figures.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scipy import stats

BINARY = os.environ.get("TRACEDOCK_BIN", Path(__file__).resolve().parents[2] / "build/tracedock")
METRICS, RUNS, HISTORY_NIGHTS = 20, 5, 8
SLOWDOWNS = (0.05, 0.10)
ALPHA = 0.05
DRIFT, DRIFT_RUN_NOISE, DRIFT_METRICS, DRIFT_RUNS = 0.148, 0.1, 5, 20
DRIFT_HISTORIES = (0, 2, 4, 8, 20)

Runs = dict[str, list[float]]  # by metric
Nights = dict[str, list[list[float]]]  # by metric, then by night


@dataclass(frozen=True)
class Case:
    history: list[Runs]
    baseline: Runs
    candidate: Runs


def read(path: Path, *, builds: bool = True) -> Nights:
    """The fixed toolchain's rows: the times of builds, or else those of the suites' benchmarks."""
    nights: Nights = defaultdict(list)
    with path.open(newline="") as table:
        for row in sorted(csv.DictReader(table), key=lambda row: row["night"]):
            if row["side"] == "base" and (row["benchmark"] == "build" if builds else row["unit"] == "ns_per_op"):
                name = f"{row['suite']}/{row['benchmark']}/{row['unit']}"
                nights[name].append([float(row[f"r{run}"]) for run in range(1, 26)])
    return nights


def draw(
    nights: Nights,
    rng: random.Random,
    turn: int,
    *,
    history: int = HISTORY_NIGHTS,
    apart: int = 0,
    side: int = RUNS,
) -> Case:
    """A run is drawn for all metrics at once, which keeps their correlation. Metrics take turns to come first."""
    others = sorted(nights)
    names = [others.pop(turn % len(others)), *rng.sample(others, METRICS - 1)]
    night = rng.randrange(HISTORY_NIGHTS + apart, len(nights[names[0]]))

    def runs(night: int, picks: list[int]) -> Runs:
        return {name: [nights[name][night][pick] for pick in picks] for name in names}

    picks = rng.sample(range(25), 2 * side)
    earlier = [runs(night - apart - age, rng.sample(range(25), RUNS)) for age in range(history, 0, -1)]
    return Case(earlier, runs(night - apart, picks[:side]), runs(night, picks[side:]))


def draw_drifting(rng: random.Random, history: int, build_noise: float = DRIFT) -> Case:
    """Synthetic builds of the same code, each of which moves all runs of a metric together."""

    def values() -> list[float]:
        level = 100 * rng.lognormvariate(0, build_noise)
        return [round(level * rng.lognormvariate(0, DRIFT_RUN_NOISE), 3) for _ in range(DRIFT_RUNS)]

    baseline, candidate, *earlier = ({f"m{i}": values() for i in range(DRIFT_METRICS)} for _ in range(history + 2))
    return Case(earlier, baseline, candidate)


def gate(case: Case, *flags: str) -> Any:
    builds = {f"night {age}": runs for age, runs in enumerate(case.history)} | {"a": case.baseline, "b": case.candidate}
    rows = [f"{build},{name},{v}\n" for build, runs in builds.items() for name, values in runs.items() for v in values]
    command = [BINARY, "gate", "--csv", "-", "--baseline", "a", "--candidate", "b", "--json", *flags]
    done = subprocess.run(
        command, input="build,metric,value\n" + "".join(rows), capture_output=True, text=True, check=False
    )
    return json.loads(done.stdout)


def flagged(result: Any) -> set[str]:
    """Any other verdict than a pass counts against the gate."""
    names = {metric["name"] for metric in result["metrics"] if metric["verdict"] == "regression"}
    return names or (set() if result["verdict"] == "pass" else {"not green"})


def tracedock(case: Case) -> set[str]:
    """Each method returns the metrics that it flags."""
    return flagged(gate(case))


@dataclass(frozen=True)
class Farm:
    """Starts with a few of a case's runs, and adds more for as long as the gate asks."""

    max_runs: int
    most_added: int | None = None  # at a time
    reruns_baseline: bool = True

    def run(self, case: Case) -> tuple[set[str], int]:
        """What is flagged in the end, and the candidate's runs by then."""
        count = RUNS
        while True:
            baseline = {name: runs[: count if self.reruns_baseline else RUNS] for name, runs in case.baseline.items()}
            candidate = {name: runs[:count] for name, runs in case.candidate.items()}
            result = gate(Case(case.history, baseline, candidate), "--max-runs", str(self.max_runs))
            if not result["more_runs"]:
                return flagged(result), count
            count += min(result["more_runs"], self.most_added or self.max_runs)
            if count > self.max_runs:
                raise RuntimeError(f"the gate asked for {count} runs")

    def evaluate(self, cases: list[Case]) -> list[float]:
        """As evaluate(), then the mean runs of a clean gate."""
        clean = [self.run(case) for case in cases]
        alarms = 100 * statistics.fmean(bool(names) for names, _ in clean)
        return [alarms, *found(cases, lambda case: self.run(case)[0]), statistics.fmean(runs for _, runs in clean)]


def threshold(case: Case) -> set[str]:
    mean = statistics.fmean
    return {name for name in case.baseline if mean(case.candidate[name]) > 1.05 * mean(case.baseline[name])}


def mann_whitney(case: Case) -> set[str]:
    result = stats.mannwhitneyu([*case.candidate.values()], [*case.baseline.values()], axis=1)
    slower = result.statistic > RUNS**2 / 2
    return {name for name, flag in zip(case.baseline, slower & (result.pvalue < ALPHA), strict=True) if flag}


def welch(case: Case) -> set[str]:
    result = stats.ttest_ind([*case.candidate.values()], [*case.baseline.values()], axis=1, equal_var=False)
    flags = (result.statistic > 0) & (result.pvalue < ALPHA / METRICS)
    return {name for name, flag in zip(case.baseline, flags, strict=True) if flag}


METHODS: dict[str, Callable[[Case], set[str]]] = {
    "tracedock": tracedock,
    "Fixed 5% threshold": threshold,
    "Mann-Whitney, uncorrected": mann_whitney,
    "Welch, two-sided, corrected": welch,
}


def not_green(cases: list[Case], method: Callable[[Case], set[str]]) -> float:
    return 100 * statistics.fmean(bool(method(case)) for case in cases)


def found(cases: list[Case], method: Callable[[Case], set[str]]) -> list[float]:
    """For each slowdown of one metric, the percentage of gates that name it."""
    counts: Counter[float] = Counter()
    for case in cases:
        name = next(iter(case.candidate))
        for slowdown in SLOWDOWNS:
            slower = case.candidate | {name: [round(value * (1 + slowdown), 4) for value in case.candidate[name]]}
            counts[slowdown] += name in method(replace(case, candidate=slower))
    return [100 * counts[slowdown] / len(cases) for slowdown in SLOWDOWNS]


def evaluate(cases: list[Case], method: Callable[[Case], set[str]]) -> list[float]:
    """Percentages: clean gates that are not green, then the slowdowns found."""
    return [not_green(cases, method), *found(cases, method)]


def print_drift(rng: random.Random, gates: int, build_noise: float) -> None:
    print("| Builds of history | Clean gates not green |\n|---|---|")
    for history in DRIFT_HISTORIES:
        cases = [draw_drifting(rng, history, build_noise) for _ in range(gates)]
        print(f"| {history} | {not_green(cases, tracedock):.1f}% |", flush=True)


def print_farm(cases: list[Case], farm: Farm) -> None:
    *percents, runs = farm.evaluate(cases)
    print("| Clean gates not green | 5% slowdowns found | 10% found | Mean runs when clean |\n|---|---|---|---|")
    print("|", *(f"{percent:.1f}% |" for percent in percents), f"{runs:.2f} |")


def print_methods(cases: list[Case]) -> None:
    print("| Method | Clean gates not green | 5% slowdowns found | 10% found |\n|---|---|---|---|")
    for name, method in METHODS.items():
        print(f"| {name} |", *(f"{percent:.1f}% |" for percent in evaluate(cases, method)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repeats", type=Path, nargs="?")
    parser.add_argument("--gates", type=int, default=2200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--history", type=int, default=HISTORY_NIGHTS, choices=range(HISTORY_NIGHTS + 1))
    parser.add_argument("--apart", action="store_true", help="take the baseline from the night before the candidate")
    parser.add_argument("--benchmarks", action="store_true", help="use the ns_per_op rows, not the build rows")
    parser.add_argument("--max-runs", type=int, choices=range(RUNS, 13), help="add runs while the gate asks for them")
    parser.add_argument("--most-added", type=int, help="with --max-runs, add no more than this at a time")
    parser.add_argument("--candidate-only", action="store_true", help="with --max-runs, add none to the baseline")
    parser.add_argument("--drift", action="store_true", help="use synthetic builds that drift, and no file")
    parser.add_argument("--build-noise", type=float, default=DRIFT, help="with --drift, each build's lognormal sigma")
    options = parser.parse_args()
    if options.drift == bool(options.repeats):
        parser.error("give either the file or --drift")

    rng = random.Random(options.seed)
    if options.drift:
        print_drift(rng, options.gates, options.build_noise)
        return
    nights = read(options.repeats, builds=not options.benchmarks)
    shape = {"history": options.history, "apart": options.apart, "side": options.max_runs or RUNS}
    cases = [draw(nights, rng, turn, **shape) for turn in range(options.gates)]
    if options.max_runs:
        print_farm(cases, Farm(options.max_runs, options.most_added, reruns_baseline=not options.candidate_only))
    else:
        print_methods(cases)


if __name__ == "__main__":
    main()
