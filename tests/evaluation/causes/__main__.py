"""Plants regressions in real programs, and counts how often a red gate's lead is the changed function.

Usage: PYTHONPATH=tests .venv/bin/python -m evaluation.causes record CORPUS
       PYTHONPATH=tests .venv/bin/python -m evaluation.causes judge CORPUS
`judge` loads into the database of TRACEDOCK_DATABASE_URL, under a new project. docs/cause-accuracy.md has the figures.
"""

import argparse
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from evaluation.causes.cases import PARTS, all_cases
from evaluation.causes.judge import Judge, Outcome
from evaluation.causes.record import record

BINARY = Path(os.environ.get("TRACEDOCK_BIN", Path(__file__).resolve().parents[3] / "build/tracedock"))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_table(title: str, outcomes: Sequence[Outcome]) -> None:
    groups = {
        kind: [o for o in outcomes if o.case["kind"] == kind] for kind in sorted({o.case["kind"] for o in outcomes})
    }
    groups |= {f"All, {part}": [o for o in outcomes if o.case["part"] == part] for part in PARTS}
    groups["All"] = list(outcomes)
    print()
    print_row(title, "Cases", "Changed function", "Innocent function", "No function", "Not red")
    print_row(*["---"] * 6)
    for name, group in groups.items():
        red = [outcome for outcome in group if outcome.is_red]
        named = [outcome for outcome in red if outcome.functions]
        right = sum(outcome.is_right for outcome in named)
        print_row(name, len(group), right, len(named) - right, len(red) - len(named), len(group) - len(red))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("record", "judge"))
    parser.add_argument("corpus", type=Path, help="a folder, which record creates")
    parser.add_argument("--part", choices=PARTS, help="only that half of the programs")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases whose names match")
    parser.add_argument("--runs", type=int, default=6, help="how many to record of each build on each model")
    parser.add_argument("--results", type=Path, help="a folder in which to keep each gate's policy and JSON")
    options = parser.parse_args()

    def is_chosen(name: str, part: str) -> bool:
        return options.part in (None, part) and bool(re.search(options.only, name))

    if options.step == "record":
        record(
            [case for case in all_cases() if is_chosen(case.candidate.name, case.part)], options.corpus, options.runs
        )
        return
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        judge = Judge(BINARY, os.environ["TRACEDOCK_DATABASE_URL"], options.corpus, options.results or Path(scratch))
        judge.results.mkdir(parents=True, exist_ok=True)
        print(f"Project: {judge.project}")
        for outcome in judge.outcomes([c for c in judge.manifest["cases"] if is_chosen(c["name"], c["part"])]):
            print("ok  " if outcome.is_right else "MISS", outcome, flush=True)
            outcomes.append(outcome)
    print_table("Planted", [outcome for outcome in outcomes if outcome.case["expect"]])
    print_table("No function to blame", [outcome for outcome in outcomes if not outcome.case["expect"]])


if __name__ == "__main__":
    main()
