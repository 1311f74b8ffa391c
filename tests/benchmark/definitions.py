"""What ten metric definitions add to a small load and to a large one."""

import json
from collections.abc import Callable
from functools import partial

from benchmark import ftrace, kafka
from benchmark.harness import Bench, Store

MOST_ADDED = 15  # percent

DRAW = {"slice": "H:Image::Draw*", "process": "ohos.svc.20000"}
OPENING = {"from": {"slice": "H:Window::Prepare*"}, "to": {"slice": "H:Surface::Commit node:1"}}

# Those of the manual with the synthetic recording's names, and six more. It has no profile.
TEN = [
    {"name": "opening", **OPENING},
    {"name": "draw_cpu", "measure": "cpu_time", "during": DRAW},
    {"name": "decode_cycles", "measure": "period", "event": "cycles", "function": "*::Decode*"},
    {"name": "long_calls", "unit": "count", "sql": "SELECT count(*) FROM slice WHERE trace_id = $1 AND dur > 8e5"},
    {"name": "draw_time", **DRAW},
    {"name": "layout_p90", "measure": "p90", "slice": "H:Layout::Measure*"},
    {"name": "flushes", "measure": "count", "slice": "H:Buffer::Flush*"},
    {"name": "draw_runnable", "measure": "runnable_time", "during": DRAW},
    {"name": "opening_blocked", "measure": "blocked_time", **OPENING},
    {"name": "opening_clock", "measure": "mean", "counter": "cpu_frequency", **OPENING},
]


def define(store: Store) -> None:
    store.program("metrics", "add", "-", input=json.dumps({"metrics": TEN}))


def require_values(store: Store) -> None:
    """A definition that matches nothing would be too cheap."""
    lacking = "SELECT DISTINCT name FROM defined_metric WHERE status NOT IN ('measured', 'pending')"
    assert store.db.column(lacking) == ["decode_cycles"]


def definitions(bench: Bench) -> None:
    large, _ = ftrace.recording(bench)
    small, _ = kafka.copies(bench, bench.scaled(150), 500_000)
    with bench.database() as plain, bench.database() as defined:
        define(defined)
        loads: dict[str, tuple[Callable[[Store], float], int]] = {
            "2.1 million events": (lambda store: store.ingest(large), bench.rounds),
            "a small trace through a worker": (
                lambda store: kafka.drain(bench, store, small) / len(small),
                min(bench.rounds, 3),
            ),
        }
        for what, (load, rounds) in loads.items():
            took = bench.medians({"with": partial(load, defined), "without": partial(load, plain)}, rounds)
            measured = f"{took['with'] * 1000:.0f} ms; {took['without'] * 1000:.0f} ms"
            added = 100 * (took["with"] / took["without"] - 1)
            bench.report(f"Added by ten definitions to {what}", measured, added, "≤", MOST_ADDED, "%")
        require_values(defined)
