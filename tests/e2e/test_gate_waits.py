"""What a red gate says of waits, CPU frequency and other load, on synthetic start-ups."""

import json
from dataclasses import replace

import pytest
from pytest import approx

from tracegen import container, ftrace, hiperf
from tracegen.ftrace import IDLE, PREEMPTED, Task, begin, end, switch, wakeup

MS = 1_000_000
APP, LOADER, HOG = Task(100, 100, "app"), Task(101, 100, "loader"), Task(300, 300, "indexer")
JITTER = [1.0, 1.01, 0.99, 1.0]  # the mean is 1
STARTUP = "startup/com.x"
DEFINITIONS = [
    {"name": "launch", "from": {"slice": "*HandleLaunchAbility*"}, "to": {"slice": "H:ReceiveVsync*"}},
    {"name": "configure", "measure": "duration", "slice": "H:Conf*"},
]


def start_up(
    serial, *, load=20, work=100, queue=1, khz=2_000_000, scheduled=True, loader=LOADER, reading="H:ReadSettings"
):
    """The application works, sleeps while a loader works, and waits for the CPU, which an indexer has."""
    jitter, start = JITTER[serial % len(JITTER)] * MS, (serial + 1) * 10**9
    slept = start + round(work * jitter)
    woken = slept + round(load * jitter)
    back = woken + round(queue * jitter)
    markers = [
        begin(start, APP, "H:MainThread::HandleLaunchAbility(Record)##com.x"),
        end(start, APP),
        begin(slept, APP, "H:Configure"),
        begin(slept, loader, reading, cpu=1),
        end(woken, loader, cpu=1),
        end(back, APP),
        begin(back, APP, "H:ReceiveVsync vsyncId:1"),
        begin(back, APP, "H:MarshRSTransactionData cmdCount:1 transactionFlag:[100,1]"),
        end(back + MS, APP),
        end(back + MS, APP),
    ]
    scheduling = [
        ftrace.frequency(start - 1, khz),
        replace(wakeup(start - 1, APP), flags=ftrace.HARD_INTERRUPT),
        switch(start - 1, IDLE, APP),
        switch(slept + 1, APP, IDLE),
        switch(slept - 1, IDLE, loader, cpu=1),
        switch(woken - 1, IDLE, HOG),
        wakeup(woken + 1, APP, by=loader, cpu=1),
        switch(back - 1, HOG, APP, state=PREEMPTED),
        switch(back + 2 * MS, APP, IDLE),
    ]
    if loader != LOADER:  # another thread of its process, whose share of the work the loader's decides
        helper = Task(202, 200, "helper")
        scheduling += [switch(start, IDLE, helper, cpu=2), begin(start, helper, "H:Help", cpu=2)]
        scheduling += [switch(start + 5 * MS, helper, IDLE, cpu=2), switch(woken + 2, loader, IDLE, cpu=1)]
    profile = hiperf.Recording()
    profile.comm(100, 100, "app")
    at = profile.library([100], "/system/lib64/libapp.so", 0x10000, ["main", "prepare"])
    for sample in range(50):  # 1.8% more in every later build
        period = round(work * jitter / 50 * (1.018 if serial >= len(JITTER) else 1))
        profile.sample(start + sample, 100, 100, [at["prepare"], at["main"]], period=period)
    events = sorted(markers + scheduling * scheduled, key=lambda item: item.ts)
    return container.htrace(ftrace.record(events)) + container.hiperf_section(profile.encode())


@pytest.fixture
def load(tracedock, tmp_path):
    serials = iter(range(1000))

    def runs(build, **options):
        paths = []
        for serial in (next(serials) for _ in JITTER):
            paths.append(tmp_path / f"{serial}.htrace")
            paths[-1].write_bytes(start_up(serial, **options))
        tracedock("ingest", *paths, "--build", build, "--scenario", "cold", "--model", "phone")

    return runs


@pytest.fixture
def gate(tracedock, tmp_path):
    def call(candidate, metric=STARTUP, form="json", *flags):
        flags = ["--baseline", "base", "--candidate", candidate, "--format", form, *flags]
        if metric:
            (tmp_path / "policy.json").write_text(json.dumps({"metrics": [metric], "others": "ignore"}))
            flags += ["--policy", tmp_path / "policy.json"]
        done = tracedock("gate", *flags, check=False)
        assert done.returncode == 1, done.stdout + done.stderr
        return json.loads(done.stdout)["explanations"][0] if form == "json" else done.stdout

    return call


def changes(explanation):
    """The parts that stand out, in ms."""
    parts = explanation["waits"]["split"]["parts"]
    assert sum(part["change"] for part in parts.values()) == approx(explanation["waits"]["split"]["whole"]["change"])
    return {name: round(part["change"] / MS, 1) for name, part in parts.items() if part["stands_out"]}


def waited_for(explanation):
    return [
        (wait["kind"], wait["process"], wait["thread"], wait["slice"], round(wait["change"] / MS))
        for wait in explanation["waits"]["waited_for"]
    ]


def test_a_wait_is_the_lead_and_outlives_the_detail(load, gate, tracedock, tmp_path, calendar, maintain, db):
    (tmp_path / "metrics.json").write_text(json.dumps({"metrics": DEFINITIONS}))
    tracedock("metrics", "add", tmp_path / "metrics.json")
    load("base")
    load("waits", load=100)

    def check():
        for metric in (STARTUP, "launch", "configure"):
            explanation = gate("waits", metric)
            assert (explanation["lead"]["kind"], explanation["lead"]["name"]) == ("wait", "sleeping")
            assert explanation["lead"]["share_percent"] == approx(100)
            assert changes(explanation) == {"sleeping": 80}
            assert waited_for(explanation) == [("thread", "app", "loader", "H:ReadSettings", 80)]
            assert [explanation["waits"][key] for key in ("cpu_frequency", "other_load", "notes")] == [[], [], []]

    check()
    assert gate("waits", metric=None)["lead"]["kind"] == "wait"
    assert "it waited for thread loader of app in slice H:ReadSettings" in gate("waits", form="text").splitlines()[3]
    page = tmp_path / "report.html"
    for report in (gate("waits", STARTUP, "markdown", "--report", page), page.read_text(), gate("waits", form="junit")):
        assert "Waited longer for thread" in report
        assert "waiting for a CPU" in report

    calendar.turn_to(3)
    maintain()
    assert db.one("SELECT (SELECT count(*) FROM slice), (SELECT every(expired) FROM trace)") == (0, True)
    check()


def test_the_device_and_what_cannot_be_told(load, gate, db):
    load("base")
    load("busy", queue=41)
    busy = gate("busy")
    assert (busy["lead"]["kind"], busy["lead"]["name"], changes(busy)) == ("wait", "runnable", {"runnable": 40})
    assert [(item["process"], round(item["change"] / MS)) for item in busy["waits"]["other_load"]] == [("indexer", 40)]
    assert "process indexer used more CPU time, +40" in gate("busy", form="text").splitlines()[3]

    load("throttled", work=125, khz=1_600_000)
    for metric in (STARTUP, "cpu_time/app"):
        throttled = gate("throttled", metric)
        assert (throttled["lead"]["kind"], throttled["lead"]["name"]) == ("device", "cpu_frequency")
        assert [(cpu["cpu"], cpu["change"]) for cpu in throttled["waits"]["cpu_frequency"]] == [(0, approx(-400_000))]
    assert "on CPU 0 was lower: 1600 MHz against the baseline's 2000 MHz" in gate("throttled", form="text")

    load("works", work=150, load=20.1)  # a tenth of a millisecond is within the noise
    works = gate("works")
    assert (works["lead"]["kind"], changes(works), waited_for(works)) == ("function", {"running": 50}, [])
    assert (works["lead"]["metric"], works["lead"]["path"]) == (STARTUP, ["main", "prepare"])

    load("blind", load=100, scheduled=False)
    blind = gate("blind")["waits"]
    assert blind["split"] is None
    assert blind["notes"] == ["4 of 8 runs have no scheduler events, so their waits were not recorded"]

    db.execute("TRUNCATE store.wait_split")  # as if an older release had loaded them
    assert "8 of 8 runs were loaded before waits and CPU frequency were kept; tracedock reload" in gate(
        "busy", form="text"
    )


def test_a_server_without_a_name_and_a_long_slice(load, gate):
    reading = "H:virtual ErrCode Settings::Read(const std::string &, int32_t, Settings::Options &)"
    server = {"loader": Task(201, 200, "loader"), "reading": reading}
    load("base", **server)
    load("waits", load=100, **server)
    assert waited_for(gate("waits")) == [("thread", "[process of loader]", "loader", reading, 80)]
    assert "in slice H:virtual ErrCode Settings::Read(…)" in gate("waits", form="text")
