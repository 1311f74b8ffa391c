"""Measures `tracedock detect` with its defaults: on labelled series, same-code runs and synthetic noise.

Usage: python tests/evaluation/detect.py SAMPLES/gate [--program build/tracedock]
"""

import argparse
import csv
import json
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MARGIN = 5
TRIALS = 500

Values = NDArray[np.float64]
Series = Mapping[str, Sequence[float] | Values]
Noise = Callable[[np.random.Generator, int], Values]


def wandering(rng: np.random.Generator, count: int, autocorrelation: float = 0.5) -> Values:
    values = rng.normal(0, 1, count)
    for i in range(1, count):
        values[i] = autocorrelation * values[i - 1] + (1 - autocorrelation**2) ** 0.5 * values[i]
    return 100 + 5 * values


# Each is well above the default floor, which therefore hides nothing.
NOISES: dict[str, Noise] = {
    "normal": lambda rng, n: rng.normal(100, 5, n),
    "heavy tails": lambda rng, n: 100 + 5 * rng.standard_t(2, n),
    "skewed": lambda rng, n: 100 * rng.lognormal(0, 0.5, n),
    "two peaks": lambda rng, n: rng.normal(100, 1, n) + 100 * (rng.random(n) < 0.4),
    "10% outliers": lambda rng, n: rng.normal(100, 1, n) + 100 * (rng.random(n) < 0.1),
    "small counts": lambda rng, n: rng.poisson(2, n).astype(float),
    "autocorrelated (0.5)": wandering,
    **{f"autocorrelated ({r})": partial(wandering, autocorrelation=r) for r in (0.3, 0.7, 0.9)},
}


def detect(program: Path, series: Series, kind: str = "step") -> dict[str, list[int]]:
    """Where each series changes. Drift is against its first point."""
    rows = "".join(f"{i},{name},{value}\n" for name, values in series.items() for i, value in enumerate(values))
    done = subprocess.run(
        [program, "detect", "--csv", "-", "--json", "--baseline", "0"],
        input="build,metric,value\n" + rows,
        capture_output=True,
        text=True,
        check=True,
    )
    found: dict[str, list[int]] = {name: [] for name in series}
    for change in json.loads(done.stdout)["change_points"]:
        if change["kind"] == kind:
            found[change["metric"]].append(change["index"])
    return found


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def labelled_series(folder: Path) -> dict[str, list[float]]:
    series = defaultdict(list)
    for path in sorted(folder.glob("series_*.csv")):
        for row in read(path):
            series[row["series"]].append(float(row["value"]))
    return series


def labels(folder: Path, kind: str) -> dict[str, list[list[int]]]:
    """For each series, what each labeller marked."""
    marked = defaultdict(list)
    for row in read(folder / "labels.csv"):
        if row["kind"] == kind:
            marked[row["series"]].append([int(index) for index in row["change_indexes"].split()])
    return marked


def matches(marked: Sequence[int], found: Sequence[int]) -> int:
    """How many marks have a finding of their own within the margin."""
    free = sorted(found)
    for mark in sorted(marked):
        near = [index for index in free if abs(index - mark) <= MARGIN]
        if near:
            free.remove(near[0])
    return len(found) - len(free)


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.1%})" if whole else "0/0"


def score(found: Mapping[str, list[int]], marked: Mapping[str, list[list[int]]]) -> Iterator[str]:
    """A finding is right if any labeller marked it; recall counts each labeller's marks."""
    yield "| Series | Precision | Recall | Found at |\n|---|---|---|---|"
    totals = np.zeros(4, dtype=int)
    for name, labellers in marked.items():
        right = matches(sorted({mark for marks in labellers for mark in marks}), found[name])
        recalled = sum(matches(marks, found[name]) for marks in labellers)
        wanted = sum(map(len, labellers))
        totals += (right, len(found[name]), recalled, wanted)
        yield f"| {name} | {share(right, len(found[name]))} | {share(recalled, wanted)} | {found[name]} |"
    yield f"| All | {share(*totals[:2])} | {share(*totals[2:])} | |"


def same_code(folder: Path, runs: int) -> dict[str, list[float]]:
    """For each metric, the median of each night's first runs with the fixed toolchain."""
    series = defaultdict(list)
    for row in sorted(read(folder / "repeats.csv"), key=lambda row: row["night"]):
        if row["side"] == "base":
            name = "/".join(row[key] for key in ("suite", "benchmark", "unit")).replace(",", " ")
            series[name].append(float(np.median([float(row[f"r{i + 1}"]) for i in range(runs)])))
    return series


def alarms(program: Path, series: Series, kind: str) -> str:
    return share(sum(map(bool, detect(program, series, kind).values())), len(series))


def false_alarms(program: Path, folder: Path) -> Iterator[str]:
    yield "| Unchanged series | Points | With a step | With drift |\n|---|---|---|---|"
    cases: list[tuple[str, Series]] = [(f"same code, {n} runs a night", same_code(folder, n)) for n in (1, 5, 25)]
    rng = np.random.default_rng(1)
    for name, noise in NOISES.items():
        cases += [(f"synthetic, {name}", {f"m{i}": noise(rng, n) for i in range(TRIALS)}) for n in (20, 200)]
    for name, series in cases:
        points = max(map(len, series.values()))
        yield f"| {name} | {points} | {alarms(program, series, 'step')} | {alarms(program, series, 'drift')} |"


def power(program: Path) -> Iterator[str]:
    yield "| Synthetic step, in standard deviations | Points since | Found within 5 |\n|---|---|---|"
    rng = np.random.default_rng(2)
    for size, since in ((1, 50), (2, 50), (2, 10), (3, 5), (5, 3)):
        step = np.repeat([0, 5 * size], [100, since])
        found = detect(program, {f"m{i}": rng.normal(100, 5, len(step)) + step for i in range(TRIALS)})
        yield f"| {size} | {since} | {share(sum(matches([100], at) for at in found.values()), TRIALS)} |"
    for size in (2, 3, 5):
        step = np.repeat([0, 5 * size], [100, 50])
        found = detect(program, {f"m{i}": wandering(rng, len(step)) + step for i in range(TRIALS)})
        hits = sum(matches([100], at) for at in found.values())
        yield f"| {size}, autocorrelated (0.5) | 50 | {share(hits, TRIALS)} |"
    for size in (6, 10):
        step = np.repeat([0, 5 * size, 0], [30, 4, 10])
        found = detect(program, {f"m{i}": rng.normal(100, 5, len(step)) + step for i in range(TRIALS)})
        hits = sum(matches([30, 34], at) == 2 for at in found.values())
        yield f"| {size}, and its revert 4 points later | 14 | {share(hits, TRIALS)} |"
    for size in (10, 20):
        step = np.repeat([0, 5 * size, 10 * size], [5, 6, 3])
        found = detect(program, {f"m{i}": rng.normal(100, 5, len(step)) + step for i in range(TRIALS)})
        hits = sum(at == [5, 11] for at in found.values())
        yield f"| {size} twice in 14 points, both at their exact places | 3 | {share(hits, TRIALS)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds labels.csv, repeats.csv and series_*.csv")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/tracedock")
    args = parser.parse_args()
    found = detect(args.program, labelled_series(args.folder))
    tables = {
        "Against other detectors' accepted changes": score(found, labels(args.folder, "detector_accepted")),
        "Against people's labels": score(found, labels(args.folder, "human")),
        "False alarms": false_alarms(args.program, args.folder),
        "Power": power(args.program),
    }
    for title, lines in tables.items():
        print(f"{title}\n", *lines, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
