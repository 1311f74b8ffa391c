"""`tracedock export --format json`, on synthetic events."""

import json
from decimal import Decimal
from itertools import accumulate, pairwise

from support.recordings import perf_recording
from tracegen import container, ftrace
from tracegen.ftrace import IDLE, Task, begin, end, event, marker, switch

MAIN, RENDER = Task(100, 100, "app"), Task(101, 100, 'a "b"\\')
START = 1_700_000_000_123_456_789  # a double would lose its last digits
CPUS = 10_000_000


def test_slices_scheduling_and_counters(ingest, tracedock, tmp_path):
    events = [
        switch(START, IDLE, RENDER, cpu=1),
        begin(START + 1, RENDER, "outer\t</script>", cpu=1),
        begin(START + 1, RENDER, "inner", cpu=1),
        end(START + 5, RENDER, cpu=1),
        event("softirq_entry", START + 6, RENDER, cpu=1, vec=7),
        event("softirq_exit", START + 8, RENDER, cpu=1, vec=7),
        marker(START + 10, MAIN, "S|100|load|7"),
        marker(START + 20, MAIN, "C|100|queue|3"),
        marker(START + 30, MAIN, "F|100|load|7"),
        ftrace.frequency(START + 40, 1_800_000, cpu=1),
        switch(START + 1500, RENDER, IDLE, cpu=1),
    ]
    tracedock("export", ingest(container.htrace(ftrace.record(events))), "--output", tmp_path / "t.json")
    written = json.loads((tmp_path / "t.json").read_text(), parse_float=lambda us: Decimal(us) * 1000)["traceEvents"]

    timed = [(e["ph"], e["name"], e["ts"] - START, e.get("dur"), e["pid"], e.get("tid")) for e in written if "ts" in e]
    assert timed == [
        ("X", RENDER.name, 0, 1500, CPUS, CPUS + 5),
        ("B", "outer\t</script>", 1, None, 100, 101),
        ("X", "inner", 1, 4, 100, 101),
        ("X", "SCHED", 6, 2, CPUS, CPUS + 7),
        ("b", "load", 10, None, 100, 100),
        ("e", "load", 30, None, 100, 100),
        ("C", "queue", 20, None, 100, None),
        ("C", "cpu_frequency 1", 40, None, CPUS, None),
    ]
    assert [e["args"] for e in written if e["ph"] == "C"] == [{"value": 3}, {"value": 1_800_000}]
    assert {e["tid"]: e["args"]["name"] for e in written if e["name"] == "thread_name"} == {
        100: "app",
        101: RENDER.name,
        CPUS + 5: "CPU 1",
        CPUS + 7: "CPU 1 softirq",
    }


def test_events_of_one_instant_keep_their_order(ingest, tracedock):
    """Viewers pair an end with the latest begin, but a block puts its short rows before its long ones."""
    times = list(accumulate([10**9, 0, 1000] * 50, initial=START))
    events = []
    for step, (begun, ended) in enumerate(pairwise(times)):
        events += [
            switch(begun, *([IDLE, MAIN], [MAIN, RENDER], [RENDER, IDLE])[step % 3]),
            marker(begun, MAIN, f"C|100|step|{step}"),
            marker(begun, MAIN, "S|100|load|7"),
            begin(begun, MAIN, f"step {step}"),
            end(ended, MAIN),
            marker(ended, MAIN, "F|100|load|7"),
        ]
    done = tracedock("export", ingest(container.htrace(ftrace.record(events))), "--format", "json")
    written = [e for e in json.loads(done.stdout, parse_float=Decimal)["traceEvents"] if "ts" in e]
    written.sort(key=lambda e: e["ts"])

    assert [e["ph"] for e in written if e["name"] == "load"] == ["b", "e"] * 150
    assert [e["args"]["value"] for e in written if e["ph"] == "C"] == list(range(150))
    assert [e["name"] for e in written if e.get("cat") == "marker"] == [f"step {step}" for step in range(150)]
    assert [e["name"] for e in written if e.get("cat") == "sched"] == [MAIN.name, RENDER.name] * 50


def test_without_a_timeline_nothing_is_written(ingest, tracedock, tmp_path):
    done = tracedock("export", ingest(perf_recording()), "--output", tmp_path / "t.json", check=False)
    assert (done.returncode, (tmp_path / "t.json").exists()) == (5, False)
    assert tracedock("export", "--build", "1", "--format", "json", check=False).returncode == 2
