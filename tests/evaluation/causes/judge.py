"""Loads a corpus, runs each case's gate, and compares its lead with what was planted."""

import json
import os
import re
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

VERDICT_STATUSES = (0, 1, 4, 5)


def bare_name(symbol: str) -> str:
    """Without C++'s parameters and tags, and the suffix of a compiler's clone. A Go method keeps its receiver."""
    return re.sub(r"(?<!\.)\(.*|\[abi:\w+\]|\.(constprop|isra|part|cold)\b.*", "", symbol)


@dataclass(frozen=True)
class Outcome:
    case: dict[str, Any]
    verdict: str
    leads: list[dict[str, Any]]

    @property
    def is_red(self) -> bool:
        return self.verdict == "regression"

    @property
    def functions(self) -> set[str]:
        return {bare_name(lead["name"]) for lead in self.leads if lead["kind"] == "function"}

    @property
    def is_right(self) -> bool:
        expected = set(self.case["expect"])
        return self.is_red and self.functions <= expected and bool(self.functions) == bool(expected)

    def __str__(self) -> str:
        expected = " or ".join(self.case["expect"]) or "no function"
        said = ", ".join(f"{lead['kind']} {lead['name']}" for lead in self.leads) or "no lead"
        got = said if self.is_red else f"the verdict {self.verdict}"
        return f"{self.case['name']} (CPU {self.case['cpu_growth_percent']:+}%): expected {expected}, got {got}"


class Judge:
    def __init__(self, binary: Path, database_url: str, corpus: Path, results: Path) -> None:
        """Each gate's policy and JSON go to `results`."""
        self.binary = binary
        self.corpus = corpus
        self.results = results
        self.manifest = json.loads((corpus / "corpus.json").read_text())
        self.project = f"causes-{uuid.uuid4().hex[:8]}"
        self.environment = os.environ | {"TRACEDOCK_DATABASE_URL": database_url, "TRACEDOCK_PROJECT": self.project}

    def tracedock(self, *arguments: object, statuses: tuple[int, ...] = (0,)) -> str:
        command = [str(self.binary), *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    def load(self, build: str, *, with_wall: bool) -> None:
        files: dict[tuple[str, ...], list[Path]] = {}  # by their flags
        for run in self.manifest["runs"][build]:
            wall = ("--metric", f"wall={run['wall_ns']}ns") if with_wall else ()
            files.setdefault(("--model", run["model"], *wall), []).append(self.corpus / run["file"])
        for flags, paths in files.items():
            self.tracedock("ingest", *paths, "--build", build, "--scenario", "run", *flags)

    def gate(self, case: dict[str, Any]) -> Outcome:
        # The other builds are planted regressions, and no history of this one.
        policy = self.results / f"{case['name']}.policy.json"
        policy.write_text(json.dumps({"history_builds": 0, "metrics": [case["rule"]]}))
        flags = ["--baseline", case["baseline"], "--candidate", case["name"], "--policy", policy, "--json"]
        text = self.tracedock("gate", *flags, statuses=VERDICT_STATUSES)
        (self.results / f"{case['name']}.json").write_text(text)
        result = json.loads(text)
        return Outcome(case, result["verdict"], [each["lead"] for each in result["explanations"] if each["lead"]])

    def outcomes(self, cases: Sequence[dict[str, Any]]) -> Iterator[Outcome]:
        timed = {case[side] for case in cases if case["rule"]["name"] == "wall" for side in ("baseline", "name")}
        loaded = set()
        self.tracedock("symbols", "add", self.corpus / "binaries")
        for case in cases:
            for build in (case["baseline"], case["name"]):
                if build not in loaded:
                    self.load(build, with_wall=build in timed)
                    loaded.add(build)
            yield self.gate(case)
