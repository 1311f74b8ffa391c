"""The server's pages on the long synthetic history of fleet.py, and on a large trace."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmark.fleet import BUILDS, DAYS, RUNS, add_builds, add_commits
from benchmark.ftrace import recording
from benchmark.harness import Bench, Store, timed
from benchmark.storage import SAMPLE
from support.server import Server, serving
from tracegen import fleet as farm

JUDGED_BUILDS = 100  # as many as a history shows

COPIED_VERDICTS = """
INSERT INTO store.verdict (baseline, candidate, branch, verdict, result)
SELECT baseline, 'b' || age, branch, verdict, result FROM store.verdict, generate_series(1, %s::integer) AS age"""


def fill(bench: Bench, store: Store, builds: int) -> None:
    for run in farm.write(bench.folder / "pages", builds=2, runs=RUNS):
        run.labels["branch"] = "originals"
        store.program("ingest", run.path, *run.flags)
    add_commits(store, bench.folder / "commits", builds)
    add_builds(store.db, 0, builds - 1, timedelta(days=DAYS) / builds)
    store.program("detect", timeout=3600)
    store.program("quarantine", "add", store.db.value("SELECT min(device) FROM run"), "--since", "3d")
    assert store.program("gate", "--baseline", "b1", "--candidate", "b0", check=False).returncode == 1
    store.db.execute(COPIED_VERDICTS, JUDGED_BUILDS - 1)


def larger_traces(bench: Bench) -> dict[str, Path]:
    path, events = recording(bench)
    traces = {f"A trace of {events:,} events": path}
    if SAMPLE.exists():
        return traces | {f"The trace {SAMPLE.name}": SAMPLE}
    bench.notes.append(f"The page of {SAMPLE.name} was left out, since it is absent; set TRACEDOCK_SAMPLES.")
    return traces


def open_page(server: Server, path: str, expected: str) -> None:
    reply = server.get(path, server.token("read"))
    assert reply.status == 200 and expected in reply.text, f"{path} lacks {expected!r}, and an empty page is quick"


def pages(bench: Bench) -> None:
    builds = max(bench.scaled(BUILDS), JUDGED_BUILDS)
    with bench.database() as store:
        fill(bench, store, builds)
        verdict = store.db.value("SELECT min(verdict_id) FROM verdict")
        small = store.db.value("SELECT min(trace_id) FROM run_trace JOIN run USING (run_id) WHERE build = '102'")
        # What each is called, and for each of its forms the address and some text that it must have.
        forms = {
            "The overview": {"/": "quarantined", "/?build=b0": "trace ", "/?search=b1": "b19"},
            "The list of metrics": {"/metrics/": "cpu_time", "/metrics/?search=CPU": "cpu_time"},
            "A metric's history": {
                "/metrics/cpu_time": "a step (regression)",
                f"/metrics/cpu_time?build=b{builds - 1}": "<circle",
            },
            "A verdict": {f"/verdicts/{verdict}": "regression"},
            "A small trace with a profile": {f"/traces/{small}": 'class="flame"'},
        }
        for name, path in larger_traces(bench).items():
            loaded = json.loads(store.program("ingest", path, "--json", timeout=3600).stdout)
            forms[name] = {f"/traces/{loaded['trace_id']}": "cpu_time"}
        with serving(store.db) as server:
            server.token("read")
            took = bench.medians(
                {
                    path: partial(timed, partial(open_page, server, path, expected))
                    for paths in forms.values()
                    for path, expected in paths.items()
                }
            )
        runs = store.db.value("SELECT count(*) FROM run WHERE branch = 'main'")
    for name, paths in forms.items():
        slowest = max(paths, key=took.__getitem__)
        bench.report(f"{name}, with {runs:,} runs stored", f"`{slowest}`", 1000 * took[slowest], "≤", 500, " ms")
