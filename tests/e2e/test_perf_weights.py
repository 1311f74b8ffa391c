"""What samples weigh and whose they are: hybrid CPUs, absurd periods, off-CPU time and nameless processes."""

import json

import pytest

from tracegen import container, ftrace, hiperf
from tracegen.ftrace import IDLE, Task, switch
from tracegen.linux_perf import (
    EXCLUDE_KERNEL,
    SOFTWARE,
    SWITCH,
    SWITCH_CPU_WIDE,
    SWITCH_OUT,
    TRACEPOINT,
    Event,
    Recording,
)

M = 1_000_000
PMUS = {4: "cpu_core", 10: "cpu_atom", 8: "armv8_cortex_a53", 9: "armv8_cortex_a72", 20: "imc_0", 21: "imc_1"}
INTEL = [Event("cpu_atom/cycles/", config=10 << 32), Event("cpu_core/cycles/", config=4 << 32)]


def recording(events, *periods, start=1):
    """One list of periods for each event."""
    made = Recording(events, PMUS)
    made.comm(7, 7, "app")
    for event, of_event in enumerate(periods):
        for index, period in enumerate(of_event):
            made.sample(start + index, 7, 7, period, event)
    return made.encode()


def metrics(db):
    return dict(db.rows("SELECT name, value FROM metric"))


def test_hybrid_cycles_are_one_event_beside_the_per_core_ones(ingest, db, tracedock):
    trace = ingest(recording(INTEL, [1000] * 2, [M] * 100))
    sums = {"cycles": 100_002_000, "cpu_atom/cycles/": 2000, "cpu_core/cycles/": 100 * M}
    assert metrics(db) == {f"period/{event}{of}": value for event, value in sums.items() for of in ("", "/app")}
    for view in ["profile_process", "profile_thread", "profile_stack", "perf_weight"]:
        assert dict(db.rows(f"SELECT event, sum(period) FROM {view} GROUP BY 1")) == sums
    assert db.one("SELECT count(*), sum(event_count) FROM perf_sample") == (102, 100_002_000)
    assert tracedock("export", trace).stdout.split() == ["app;[unknown]", "100002000"]
    assert tracedock("export", trace, "--event", "cpu_atom/cycles/").stdout.split()[-1] == "2000"


@pytest.mark.parametrize(
    ("little", "big", "combined"),
    [
        (Event("armv8_cortex_a53/cycles/", 0, 8 << 32), Event("armv8_cortex_a72/cycles/", 0, 9 << 32), "cycles"),
        (Event("armv8_cortex_a53/cpu_cycles/", 8, 0x11), Event("armv8_cortex_a72/r11/", 9, 0x11), "cycles"),
        (Event("armv8_cortex_a53/l2d_cache/", 8, 22), Event("armv8_cortex_a72/l2d_cache/", 9, 22), "l2d_cache"),
        (Event("cpu_atom/cpu-cycles/", 10, 0x3C), Event("cpu_core/cpu-cycles/", 4, 0x3C), "cycles"),
        (Event("cpu_atom/mem-loads,ldlat=30/", 10, 0x5D0), Event("cpu_core/mem-loads/", 4, 0x1CD), "mem-loads"),
        (Event("a", 0, 30 << 32 | 1, EXCLUDE_KERNEL), Event("b", 0, 31 << 32 | 1, EXCLUDE_KERNEL), "instructions:u"),
        (Event("a", 3, 10 << 32 | 2), Event("b", 3, 4 << 32 | 2), "LLC-loads"),
        (Event("a", 0, 10 << 32, EXCLUDE_KERNEL), Event("b", 0, 4 << 32), None),
        (Event("a", 0, 4 << 32), Event("b", 0, 4 << 32), None),
        (Event("a", 0, 10 << 32), Event("b", 0, 4 << 32 | 1), None),
        (Event("imc_0/reads/", 20, 1), Event("imc_1/reads/", 21, 1), None),
    ],
)
def test_only_the_same_event_on_other_cores_is_summed(ingest, db, little, big, combined):
    ingest(recording([little, big], [1], [10]))
    assert db.column("SELECT combined_name FROM perf_event") == [combined] * 2
    assert [name for name, value in metrics(db).items() if value == 11 and not name.endswith("/app")] == (
        [f"period/{combined}"] if combined else []
    )


@pytest.fixture
def gate(ingest, tracedock):
    def call(before=None, after=None, *flags):
        for build, make in {"a": before, "b": after}.items():
            for run in range(5 if make else 0):
                ingest(make(run, (ord(build) * 10 + run) * M), "--build", build)
        done = tracedock("gate", "--baseline", "a", "--candidate", "b", "--format", "json", *flags, check=False)
        return json.loads(done.stdout)

    return call


def hybrid(atom, core):
    return lambda run, start: recording(INTEL, [M + run * 1000] * atom, [M + run * 1000] * core, start=start)


def test_the_gate_sees_growth_over_both_types_of_core(gate):
    result = gate(hybrid(30, 70), hybrid(78, 52))
    regressed = {metric["name"] for metric in result["metrics"] if metric["verdict"] == "regression"}
    assert result["verdict"] == "regression"
    assert "period/cycles" in regressed
    [explanation] = result["explanations"]
    assert explanation["metric"].startswith("period/cycles")
    assert {cause["measure"] for cause in explanation["causes"]} == {"cycles"}
    assert explanation["causes"][0]["parts"][0]["change"] == pytest.approx(30 * M, rel=0.01)


def test_work_that_moves_between_types_of_core_passes(gate, db, tmp_path):
    assert gate(hybrid(20, 80), hybrid(80, 20))["verdict"] == "pass"
    for rule, verdict in {"period/*": "pass", "period/cpu_atom/*": "regression"}.items():
        (tmp_path / "policy.json").write_text(json.dumps({"metrics": [rule]}))
        assert gate(None, None, "--policy", tmp_path / "policy.json")["verdict"] == verdict


@pytest.mark.parametrize(
    ("event", "periods", "flagged"),
    [
        (Event("cycles"), [M] * 100 + [10**13], [("99.999% of the weight of cycles", 1)]),
        (Event("cycles"), [M] * 100 + [2**32] * 2, [("98.849% of the weight of cycles", 2)]),
        (Event("cycles"), [2**47], [("100.000% of the weight of cycles", 1)]),
        (Event("cycles"), [1] * 20 + [3 * M], []),  # the kernel is still finding the period
        (Event("cycles"), [1] * 10 + [3000 * M] * 20, []),  # one sample a second
        (Event("sched:sched_stat_sleep", TRACEPOINT, 5), [M] * 100 + [10**13], []),
    ],
)
def test_absurd_periods_are_counted(ingest, db, event, periods, flagged):
    ingest(recording([event], periods))
    assert db.rows("SELECT subject, count FROM quality WHERE kind = 'absurd_periods'") == flagged


def test_an_absurd_period_is_flagged_where_it_is_used(tracedock, gate, tmp_path):
    def build(*more):
        return lambda run, start: recording([Event("cycles")], [M + run] * 100 + list(more), start=start)

    path = tmp_path / "huge.data"
    path.write_bytes(build(10**13)(0, 1))
    assert "99.999% of the weight of cycles" in tracedock("inspect", path).stdout
    assert "1 with an absurd period" in tracedock("ingest", path).stdout
    assert "absurd period in 1 sample" in tracedock("export", path).stderr
    assert "absurd period in 1 sample" in tracedock("export", path, "--format", "html").stdout
    result = gate(build(), build(10**13))
    assert result["verdict"] not in ("pass", "regression")
    assert "absurd period" in json.dumps(result)


@pytest.mark.parametrize("kind", [SWITCH, SWITCH_CPU_WIDE, None])
def test_simpleperf_waits_end_at_the_switch_in(ingest, db, tracedock, kind):
    events = [Event("cpu-clock", SOFTWARE), Event("sched:sched_switch", TRACEPOINT, 91)]
    made = Recording(events, meta_info={"trace_offcpu": "true"})
    made.comm(7, 7, "app")
    made.sample(1 * M, 7, 8, M)
    made.sample(2 * M, 7, 8, 1, event=1)
    if kind:  # older kernels have no such records
        made.switch(2 * M + 5, 7, 8, SWITCH_OUT, kind)
        made.switch(4 * M, 7, 7, kind=kind)
        made.switch(9 * M, 7, 8, kind=kind)
    made.sample(10 * M, 7, 8, M)
    made.sample(11 * M, 7, 8, 1, event=1)
    trace = ingest(made.encode())
    wait = 7 * M if kind else 8 * M
    assert db.rows("SELECT ts, dur FROM perf_off_cpu ORDER BY ts") == [(2 * M, wait), (11 * M, None)]
    assert (metrics(db)["period/off-cpu/app"], metrics(db)["period/cpu-clock/app"]) == (wait, 2 * M)
    assert tracedock("export", trace).stdout.split()[-1] == str(2 * M)


@pytest.mark.parametrize("first", [800, 3100])
def test_processes_without_a_name_stay_apart(ingest, db, first):
    made = Recording([Event("cycles")])
    for pid, name, period in [(first, "render", 30), (first + 100, "audio", 10)]:
        made.comm(pid, pid + 1, name)
        made.sample(period, pid, pid + 1, period)
    made.sample(50, 5, 6, 1)
    ingest(made.encode())
    assert dict(db.rows("SELECT process, period FROM profile_process")) == {
        "[process of render]": 30,
        "[process of audio]": 10,
        "[unknown]": 1,
    }


def test_the_rest_of_a_trace_names_a_process(ingest, db):
    shop, other = Task(800, 800, "shop"), Task(900, 900, "kernel's name")
    profile = hiperf.Recording()
    profile.comm(800, 801, "worker")
    profile.comm(900, 900, "recorded")
    profile.sample(5, 800, 801, [0x1000], period=30)
    profile.sample(6, 900, 900, [0x1000], period=10)
    kernel = ftrace.record([switch(1, IDLE, shop), switch(2, shop, other), switch(9, other, IDLE)])
    ingest(container.htrace(kernel) + container.hiperf_section(profile.encode()))
    assert dict(db.rows("SELECT process, period FROM profile_process")) == {"shop": 30, "recorded": 10}
