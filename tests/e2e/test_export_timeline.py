"""`tracedock export --format json`, on synthetic events."""

import json
from collections import Counter
from decimal import Decimal
from itertools import accumulate, pairwise

import test_frames as frames
from support.recordings import perf_recording
from tracegen import container, ftrace, hiperf
from tracegen.ftrace import IDLE, Task, begin, end, event, marker, switch, wakeup

MAIN, RENDER = Task(100, 100, "app"), Task(101, 100, 'a "b"\\')
START = 1_700_000_000_123_456_789  # a double would lose its last digits
CPUS, STATES, SAMPLES = 10_000_000, 20_000_000, 30_000_000


def exported(tracedock, trace, start=START):
    """Its events, with the times that Perfetto makes of them through a double, in ns after `start`."""
    whole = json.loads(
        tracedock("export", trace, "--format", "json").stdout, parse_float=lambda us: round(float(us) * 1e3)
    )
    for each in whole["traceEvents"]:
        if "ts" in each:
            each["ts"] += int(whole["metadata"]["ts_origin_ns"]) - start
    return whole["traceEvents"]


def of(category, written):
    return [e for e in written if e.get("cat") == category]


def track_names(written):
    return {e["tid"]: e["args"]["name"] for e in written if e["name"] == "thread_name"}


def arrows(written):
    """The waker, the time of the wake-up, the woken thread and the time at which it ran."""
    starts, ends = of("wakeup_flow", written)[::2], of("wakeup_flow", written)[1::2]
    assert [(e["ph"], e["id"]) for e in starts + ends] == [(ph, n + 1) for ph in "sf" for n in range(len(starts))]
    # Each end binds to what was begun on its track at that time.
    assert {(e["pid"], e["tid"], e["ts"]) for e in starts} <= {
        (e["pid"], e["tid"], e["ts"]) for e in of("wakeup", written)
    }
    runs = {(e["pid"], e["tid"], e["ts"]) for e in of("thread_state", written) if e["name"] == "Running"}
    assert {(e["pid"], e["tid"], e["ts"]) for e in ends} <= runs
    return [(s["tid"] - STATES, s["ts"], f["tid"] - STATES, f["ts"]) for s, f in zip(starts, ends, strict=True)]


def test_slices_scheduling_and_counters(ingest, tracedock):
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
    written = exported(tracedock, ingest(container.htrace(ftrace.record(events))))

    timed = [(e["ph"], e["name"], e["ts"], e.get("dur"), e["pid"], e.get("tid")) for e in written if "ts" in e]
    assert timed == [
        ("X", RENDER.name, 0, 1500, CPUS, CPUS + 5),
        ("B", "outer\t</script>", 1, None, 100, 101),
        ("X", "inner", 1, 4, 100, 101),
        ("X", "SCHED", 6, 2, CPUS, CPUS + 7),
        ("b", "load", 10, None, 100, 100),
        ("e", "load", 30, None, 100, 100),
        ("C", "queue", 20, None, 100, None),
        ("C", "cpu_frequency 1", 40, None, CPUS, None),
        ("X", "Running", 0, 1500, 100, STATES + 101),
        ("i", "S", 1500, None, 100, STATES + 101),
    ]
    assert [e["args"] for e in written if e["ph"] == "C"] == [{"value": 3}, {"value": 1_800_000}]
    assert track_names(written) == {
        100: "app",
        101: RENDER.name,
        CPUS + 5: "CPU 1",
        CPUS + 7: "CPU 1 softirq",
        STATES + 101: f"{RENDER.name} 101 state",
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


def test_an_arrow_leads_from_the_true_waker_to_the_turn_on_a_cpu(ingest, tracedock):
    bystander = Task(200, 200, "bystander")

    def waking(ts, by):
        return event("sched_waking", START + ts, by, comm=RENDER.name, pid=RENDER.tid, prio=120, target_cpu=1)

    events = [
        switch(START, IDLE, MAIN),
        switch(START, IDLE, RENDER, cpu=1),
        switch(START + 10, RENDER, bystander, cpu=1),
        waking(20, MAIN),
        wakeup(START + 23, RENDER, by=bystander, cpu=1),  # on the woken thread's CPU
        switch(START + 30, bystander, RENDER, cpu=1),
        wakeup(START + 35, RENDER, by=MAIN),  # it is not asleep
        switch(START + 40, RENDER, IDLE, cpu=1),
        wakeup(START + 50, RENDER, cpu=1),  # an interrupt
        switch(START + 60, IDLE, RENDER, cpu=1),
        switch(START + 70, RENDER, IDLE, cpu=1),
        wakeup(START + 80, RENDER, by=MAIN),
        switch(START + 90, IDLE, RENDER, cpu=1),
        switch(START + 99, bystander, IDLE, cpu=1),  # a switch was lost
    ]
    written = exported(tracedock, ingest(container.htrace(ftrace.record(events))))
    assert arrows(written) == [(100, 20, 101, 30), (100, 80, 101, 90)]
    wakeups = [(e["ts"], e["tid"] - STATES, e["args"].get("in_interrupt")) for e in of("wakeup", written)]
    assert wakeups == [(20, 100, None), (23, 200, None), (35, 100, None), (50, 101, True), (80, 100, None)]
    states = [(e["name"], e["ts"], e.get("dur")) for e in of("thread_state", written) if e["args"]["tid"] == 101]
    assert states[:4] == [("Running", 0, 10), ("S", 10, 13), ("R", 23, 7), ("Running", 30, 10)]
    assert states[-1] == ("Running", 90, None)
    assert [(e["ph"], e["ts"]) for e in of("sched", written) if "dur" not in e] == [("B", 0), ("i", 90)]


def test_frames_may_overlap_and_late_ones_say_so(ingest, tracedock):
    events = [
        *frames.render_frame(16, 22, 1),
        *frames.gpu(20, 40, 1),
        *frames.render_frame(32, 38, 2),
        *frames.gpu(36, 44, 2),
    ]
    written = of("frame", exported(tracedock, ingest(frames.htrace(frames.in_order(events))), frames.START))
    assert [(e["ph"], e["name"], e["ts"] / frames.MS, e["pid"]) for e in written] == [
        ("b", "render frame, late", 16, 200),
        ("e", "render frame, late", 40, 200),
        ("b", "render frame", 32, 200),
        ("e", "render frame", 44, 200),
    ]
    assert written[0]["id2"] == written[1]["id2"] != written[2]["id2"] == written[3]["id2"]
    assert (written[0]["args"]["vsync_id"], written[0]["args"]["expected_dur_ns"]) == (1, 16 * frames.MS)


def test_a_profile_alone_gives_its_samples(ingest, tracedock):
    recording = hiperf.Recording()
    recording.comm(100, 100, "app")
    code = recording.library([100], "/system/bin/app", 0x10000, ["main", "draw"])
    recording.sample(1_001, 100, 100, [code["draw"], code["main"]])
    recording.sample(2_002, 100, 101, [code["main"]])
    written = exported(tracedock, ingest(recording.encode()), 0)
    assert [(e["ph"], e["name"], e["ts"], e["pid"], e["tid"], e["args"]["stack"]) for e in of("sample", written)] == [
        ("i", "draw", 1_001, 100, SAMPLES + 100, "main\ndraw"),
        ("i", "main", 2_002, 100, SAMPLES + 101, "main"),
    ]
    assert track_names(written) == {SAMPLES + 100: "app 100 samples", SAMPLES + 101: "Thread 101 samples"}
    assert {e["pid"]: e["args"]["name"] for e in written if e["name"] == "process_name"} == {CPUS: "CPUs", 100: "app"}


def test_on_a_real_trace_states_do_not_overlap_and_arrows_bind(ingest, tracedock, samples):
    written = exported(tracedock, ingest(samples / "htrace/derived_ftrace_hiperf.htrace"), 0)
    states = sorted((e["tid"], e["ts"], e.get("dur", 0)) for e in of("thread_state", written))
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] for a, b in pairwise(states))
    assert max(Counter(arrow[2:] for arrow in arrows(written)).values()) == 1
    expected = json.loads((samples / "htrace/derived_ftrace_hiperf.htrace.expected.json").read_text())
    assert len(of("wakeup", written)) == expected["plugins"]["ftrace-plugin"]["by_event"]["sched_wakeup"]


def test_without_a_timeline_nothing_is_written(ingest, tracedock, tmp_path):
    done = tracedock(
        "export",
        ingest(container.htrace(container.record("unknown-plugin", b"x"))),
        "--output",
        tmp_path / "t.json",
        check=False,
    )
    assert (done.returncode, (tmp_path / "t.json").exists()) == (5, False)
    assert tracedock("export", "--build", "1", "--format", "json", check=False).returncode == 2


def test_samples_on_another_clock_than_the_slices_say_so(ingest, tracedock):
    markers = ftrace.record([begin(1_000, MAIN, "draw"), end(3_000, MAIN)])
    written = exported(tracedock, ingest(container.htrace(markers) + container.hiperf_section(perf_recording())))
    assert track_names(written)[SAMPLES + 100] == "app 100 samples (own clock)"
