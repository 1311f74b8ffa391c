"""What is planted, and the answer that each gate should give. Nothing here depends on tracedock."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomllib

PROGRAMS = Path(__file__).parent / "programs"
PARTS = ("tuning", "held-out")
BOTH_MODELS = ("phone", "tablet")

# Budgets, as a multiple of the baseline's median.
ROOMY_BUDGET, TIGHT_BUDGET = 1.3, 0.5

Pairs = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Build:
    """One side of a gate: a program's source, and the conditions that it runs under."""

    name: str
    file: str
    source: str = field(repr=False)
    environment: dict[str, str] = field(default_factory=dict)
    models: tuple[str, ...] = ("phone",)

    @property
    def program(self) -> str:
        return Path(self.file).stem


@dataclass(frozen=True)
class Case:
    kind: str
    part: str
    baseline: Build
    candidate: Build
    expect: tuple[str, ...] = ()  # the functions whose source changed; none if no function is to blame
    gate: str = "cpu"  # or "wall"
    budget: float | None = None


def edited(source: str, edits: Pairs = (), renames: Pairs = ()) -> str:
    """An edit's old text must occur once, however it is laid out."""
    for old, new in edits:
        found = list(re.finditer(r"\s+".join(map(re.escape, old.split())), source))
        if len(found) != 1:
            raise ValueError(f"{old!r} occurs {len(found)} times")
        source = source[: found[0].start()] + new + source[found[0].end() :]
    for old, new in renames:
        source, count = re.subn(rf"\b{old}\b", new, source)
        if not count:
            raise ValueError(f"no function is named {old}")
    return source


def unchanged(file: str) -> Build:
    return Build(f"{Path(file).stem}-base", file, (PROGRAMS / file).read_text())


def beside_syncd(build: Build, blocks: int) -> Build:
    return replace(build, environment={"SYNC_BLOCKS": str(blocks)}, models=BOTH_MODELS)


def two_model_baseline(base: Build) -> Build:
    return beside_syncd(replace(base, name=f"{base.name}-two-models"), 50)


def regressions(base: Build, plan: dict[str, Any]) -> Iterator[Case]:
    for number, planted in enumerate(plan["regression"], 1):
        name = f"{base.program}-{number}-{planted['kind'].lower().replace(' ', '-')}"
        source = edited(base.source, planted["edits"], planted.get("renames", ()))
        candidate = Build(name, base.file, source)
        case = Case(
            planted["kind"], plan["part"], base, candidate, tuple(planted["expect"]), planted.get("gate", "cpu")
        )
        if case.kind == "one model":
            case = replace(
                case, baseline=two_model_baseline(base), candidate=beside_syncd(candidate, 100), budget=ROOMY_BUDGET
            )
        yield case


def unexplained(base: Build, plan: dict[str, Any]) -> Iterator[Case]:
    renamed = edited(base.source, renames=[plan["rename"]])
    slightly_slower = edited(base.source, [plan["slight"]])

    def case(kind: str, name: str, source: str, **environment: str) -> Case:
        return Case(kind, plan["part"], base, Build(f"{base.program}-{name}", base.file, source, environment))

    yield replace(case("wait", "sleep", base.source, SLEEP_MS="80"), gate="wall")
    yield replace(case("wait", "pipe-renamed", renamed, PIPE_MS="200"), gate="wall")
    yield replace(case("wait", "lock-slightly-slower", slightly_slower, LOCK_MS="400"), gate="wall")
    yield case("slow device", "slow-device", base.source, INTERRUPT_NS="90000")
    yield case("slow device", "slow-device-renamed", renamed, INTERRUPT_NS="40000")
    yield replace(case("budget", "budget-renamed", renamed), budget=TIGHT_BUDGET)
    busier = beside_syncd(replace(base, name=f"{base.program}-budget-busier-syncd"), 200)
    yield Case("budget", plan["part"], two_model_baseline(base), busier, budget=TIGHT_BUDGET)


def all_cases() -> list[Case]:
    cases: list[Case] = []
    for path in sorted(PROGRAMS.glob("*.toml")):
        plan = tomllib.loads(path.read_text())
        base = unchanged(plan["source"])
        cases += [*regressions(base, plan), *unexplained(base, plan)]
    return cases
