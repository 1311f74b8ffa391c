"""Devices, budgets, new metrics and what could not be judged: synthetic runs, as traces and as a file."""

import itertools
import json
import math
import random
from collections import Counter

import pytest

from tracegen import ftrace, text

MS = 1_000_000
APP = ftrace.Task(100, 100, "app")
JITTER = [1.0, 1.004, 0.996, 1.002, 0.998, 1.001, 0.997]
EXITS = {"pass": 0, "regression": 1, "inconclusive": 4, "missing": 5}
WORK = "slice_sum/work"
QUEUE = "counter_max/app/queue"


class Farm:
    """Takes runs, and gates build b against build a: through the database, or through --csv."""

    def __init__(self, tracedock, directory, *, is_file):
        self.tracedock, self.directory, self.is_file = tracedock, directory, is_file
        self.serials = itertools.count(1)
        self.rows = ["build,scenario,model,device,metric,value"]

    def run(self, build, device="", count=4, *, speed=1.0, model="phone", scenario="s", queue=None, **slices):
        """`slices` are in ms, and follow one another."""
        paths = []
        for serial in itertools.islice(self.serials, count):
            scale = speed * JITTER[serial % len(JITTER)] * MS
            spans = {name: round(ms * scale / 1000) * 1000 for name, ms in (slices or {"work": 120}).items()}
            values = {f"slice_sum/{name}": ns for name, ns in spans.items()} | ({QUEUE: queue} if queue else {})
            self.rows += [f"{build},{scenario},{model},{device},{name},{value}" for name, value in values.items()]
            now = serial * 10**10
            events = [ftrace.marker(now, APP, f"C|100|queue|{queue}")] if queue else []
            for name, ns in spans.items():
                events += [ftrace.begin(now, APP, name), ftrace.end(now + ns, APP)]
                now += ns
            paths.append(self.directory / f"{serial}.txt")
            paths[-1].write_bytes(text.encode(events))
        labels = ["--build", build, "--scenario", scenario, "--model", model, *(["--device", device] if device else [])]
        if not self.is_file:
            self.tracedock("ingest", *paths, *labels, "--branch", "topic" if build == "b" else "main")

    def call(self, *flags, rules=None, baseline="a"):
        if rules:
            (self.directory / "policy.json").write_text(json.dumps({"metrics": rules}))
            flags += ("--policy", self.directory / "policy.json")
        if self.is_file:
            (self.directory / "runs.csv").write_text("\n".join(self.rows))
            flags += ("--csv", self.directory / "runs.csv")
        flags += ("--baseline", baseline) if baseline else ()
        return self.tracedock("gate", "--candidate", "b", *flags, check=False)

    def gate(self, **options):
        done = self.call("--json", **options)
        result = json.loads(done.stdout)
        assert done.returncode == EXITS[result["verdict"]]
        return result | {metric["name"]: metric for metric in result["metrics"]}


@pytest.fixture(params=["database", "csv"])
def farm(request, tmp_path):
    is_file = request.param == "csv"
    return Farm(request.getfixturevalue("offline" if is_file else "tracedock"), tmp_path, is_file=is_file)


@pytest.fixture
def file(offline, tmp_path):
    return Farm(offline, tmp_path, is_file=True)


def test_a_candidate_on_one_slow_device_is_inconclusive(farm):
    for device in ("p1", "p2", "p3"):
        farm.run("a", device, 2)
    farm.run("b", "slow", speed=1.3)
    result = farm.gate()
    assert (result["verdict"], result["explanations"]) == ("inconclusive", [])
    assert 'the candidate ran on "slow" and the baseline on "p1", "p2", "p3"' in result[WORK]["reason"]
    assert farm.gate(rules=[{"name": WORK, "budget": 130 * MS}])["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"slow": 1.3}, {"p1": 1.3}, "inconclusive"),  # it may hide a regression
        ({"slow": 1.3}, {"p1": 1.0}, "inconclusive"),
        ({"p1": 1, "p2": 1.3, "p3": 0.8}, {"p4": 1, "p5": 1.2, "p6": 0.9}, "inconclusive"),
        ({"p1": 1}, {"p2": 3}, "regression"),
        (dict.fromkeys("abcd", 1), dict.fromkeys("efgh", 1), "pass"),
        (dict.fromkeys("abcd", 1), dict.fromkeys("efgh", 1.1), "regression"),
        (dict.fromkeys("abcd", 1), {"e": 1}, "pass"),
        ({"p1": 1}, {"p1": 1, "slow": 1.3}, "pass"),
        ({"p1": 1, "slow": 1.3}, {"p1": 1.1, "fast": 0.8}, "regression"),
        ({"": 1}, {"p1": 1.3}, "regression"),
    ],
)
def test_devices_neither_make_nor_hide_a_change(file, before, after, verdict):
    for build, speeds in [("a", before), ("b", after)]:
        for device, speed in speeds.items():
            file.run(build, device, speed=speed)
    assert file.gate()["verdict"] == verdict


def test_a_farm_with_one_run_on_each_device_gets_a_verdict(file):
    for number in range(5):
        file.run("a", f"old{number}", 1)
        file.run("b", f"new{number}" if number else "old0", 1, work=120, paint=55)
    assert file.gate()[WORK]["verdict"] == "pass"


def test_shared_devices_take_their_spread_out_of_the_noise(file):
    for device, speed in enumerate([0.7, 0.9, 1, 1.2, 1.5]):
        file.run("a", f"p{device}", 1, speed=speed)
        file.run("b", f"p{device}", 1, speed=speed * 1.05)
    work = file.gate()[WORK]
    assert (work["verdict"], work["change_percent"]) == ("regression", pytest.approx(5, abs=0.5))


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.2, "regression")])
def test_history_links_devices(farm, factor, verdict):
    for device, speed in [("p1", 1), ("p2", 1), ("slow", 1.3)]:
        farm.run("old", device, 2, speed=speed)
    farm.run("a", "p1")
    farm.run("b", "slow", speed=1.3 * factor)
    result = farm.gate(rules=[{"name": WORK, "budget": 150 * MS}])
    assert (result["verdict"], result[WORK]["candidate"]) == (verdict, pytest.approx(120 * MS * factor, rel=0.01))
    assert not any(explanation["causes"] for explanation in result["explanations"])


def test_the_mix_of_devices_does_not_choose_the_cause(tracedock, tmp_path):
    farm = Farm(tracedock, tmp_path, is_file=False)
    for build, paint, counts in [("a", 20, (5, 2)), ("b", 30, (2, 5))]:
        farm.run(build, "p1", counts[0], work=200, paint=paint)
        farm.run(build, "slow", counts[1], speed=1.5, work=200, paint=paint)
    result = farm.gate()
    assert (result[WORK]["verdict"], result["slice_sum/paint"]["verdict"]) == ("pass", "regression")
    [explanation] = result["explanations"]
    part = explanation["causes"][0]["parts"][0]
    assert (part["name"], part["change"]) == ("paint", pytest.approx(12.5 * MS, rel=0.02))
    assert explanation["baseline"]["device"] == explanation["candidate"]["device"]


@pytest.mark.parametrize("history", [0, 8])
@pytest.mark.plain_only
def test_a_pool_with_a_slow_device(file, history):
    """4 runs a side with 2% of noise, on any of three devices or all on one."""
    rng, speeds, verdicts = random.Random(history), {"p1": 1, "p2": 1.01, "slow": 1.3}, Counter()
    for factor in [1, 1.2] * 100:
        del file.rows[1:]
        for build in [*range(history), "a", "b"]:
            pool = [rng.choice(list(speeds))] if rng.random() < 0.15 else list(speeds)
            for device in rng.choices(pool, k=4):
                value = 200 * speeds[device] * (factor if build == "b" else 1) * math.exp(rng.gauss(0, 0.02))
                file.rows.append(f"{build},s,phone,{device},m,{value}")
        verdicts[factor, file.gate()["verdict"]] += 1
    assert verdicts[1.2, "pass"] == 0, verdicts
    assert verdicts[1, "regression"] <= 7, verdicts
    assert verdicts[1, "pass"] >= (93 if history else 75), verdicts


def test_a_budget_without_a_direction_is_an_upper_bound(farm):
    farm.run("a", queue=800)
    farm.run("b", queue=800)
    rule = {"name": QUEUE} | ({"direction": "none"} if farm.is_file else {})
    result = farm.gate(rules=[rule | {"budget": 500}])
    assert result["verdict"] == "regression"
    assert result[QUEUE]["reason"] == "its median on phone is 800, past the budget of 500"
    assert farm.gate(rules=[rule | {"budget": 900}])["verdict"] == "pass"
    assert any("can never fail: its metrics have no direction" in line for line in farm.gate(rules=[rule])["warnings"])


def test_a_budget_needs_no_baseline(farm):
    farm.run("b")
    for baseline in (None, "a"):
        for budget, verdict in [(100, "regression"), (130, "pass")]:
            assert farm.gate(rules=[{"name": WORK, "budget": budget * MS}], baseline=baseline)["verdict"] == verdict
    report = farm.call(rules=[{"name": WORK, "budget": 100 * MS}], baseline=None).stdout
    assert report.startswith("Regression: build b against its budgets")
    assert farm.is_file or "past the budget of 100 ms" in report
    assert farm.gate(rules=[{"name": "misspelt", "budget": 1}], baseline=None)["verdict"] == "missing"
    assert farm.call(rules=[WORK], baseline=None).returncode == 2


def test_a_budget_does_not_vouch_for_the_rest(file):
    file.run("b", work=120, paint=50)
    file.run("b", count=2, scenario="short", other=10)
    budget = {"name": WORK, "budget": 130 * MS}
    assert file.gate(rules=[budget, "*"], baseline="misspelt")["verdict"] == "missing"
    assert file.gate(rules=[budget | {"name": "*"}], baseline=None)["verdict"] == "inconclusive"


def test_rules_that_can_never_fail_get_a_warning(file):
    for build in "ab":
        file.run(build, work=120, paint=50)
    rules = [{"name": "*/paint", "mode": "report", "budget": 1}, "slice_sum/*", {"name": WORK, "budget": 1}]
    assert [line for line in file.gate(rules=rules)["warnings"] if "never" in line] == [
        'the rule metrics[0], "*/paint", can never fail: it sets a limit, but its mode is not "gate"',
        f'the rule metrics[2], "{WORK}", can never fail: an earlier rule takes every metric that it matches',
    ]


def test_a_large_new_slice_fails_and_a_small_one_is_shown(farm):
    farm.run("a")
    farm.run("b", work=120, decode=500, log=5)
    result = farm.gate()
    new = {
        name: (result[f"slice_sum/{name}"]["verdict"], result[f"slice_sum/{name}"]["candidate"])
        for name in ("decode", "log")
    }
    assert new == {
        "decode": ("regression", pytest.approx(500 * MS, rel=0.01)),
        "log": ("new", pytest.approx(5 * MS, rel=0.01)),
    }
    assert result["verdict"] == "regression"
    assert farm.is_file or "500.2 ms" in farm.call().stdout
    assert farm.gate(rules=[{"name": "*/decode", "required": False}, "slice_sum/*"])["verdict"] == "pass"


@pytest.mark.parametrize(("rare", "verdict"), [(2, "regression"), (400, "pass")])
def test_one_baseline_run_with_a_little_of_a_large_slice_does_not_excuse_it(tracedock, tmp_path, rare, verdict):
    farm = Farm(tracedock, tmp_path, is_file=False)
    farm.run("a", work=120)
    farm.run("a", count=1, work=120, blur=rare)
    farm.run("b", work=120, blur=500)
    assert farm.gate(rules=["slice_sum/*"])["verdict"] == verdict


def test_a_renamed_slice_is_no_new_cost(farm):
    farm.run("a", work=120, old=500)
    farm.run("b", work=120, renamed=500)
    result = farm.gate()
    assert (result["verdict"], result["slice_sum/renamed"]["verdict"]) == ("missing", "new")


@pytest.mark.parametrize("place", [{"model": "tablet"}, {"scenario": "launch"}], ids=["model", "scenario"])
def test_what_could_not_be_judged_does_not_pass(farm, place):
    farm.run("old")
    farm.run("a")
    farm.run("b")
    farm.run("b", speed=2, **place)
    assert farm.gate()["verdict"] == "pass"  # it has never run on the branch
    farm.run("old", **place)
    result = farm.gate()
    assert result["verdict"] == "missing"
    assert "0 usable runs of the baseline and 4 of the candidate" in result["*"]["reason"]


def test_too_few_runs_on_one_model_do_not_pass(farm):
    for build, count in [("a", 4), ("b", 1)]:
        farm.run(build)
        farm.run(build, count=count, model="tablet")
    result = farm.gate()
    assert (result["verdict"], result["*"]["more_runs"]) == ("inconclusive", 2)


def test_a_model_whose_runs_were_all_left_out_does_not_pass(tracedock, db, tmp_path):
    farm = Farm(tracedock, tmp_path, is_file=False)
    for build, device in [("a", "t1"), ("b", "hot")]:
        farm.run(build)
        farm.run(build, device, model="tablet")
    db.value("INSERT INTO store.quarantine (device, since) VALUES ('hot', '2000-01-01') RETURNING 1")
    assert farm.gate()["verdict"] == "missing"
    assert farm.gate(rules=[{"name": WORK, "budget": 1000 * MS}], baseline=None)["verdict"] == "missing"
