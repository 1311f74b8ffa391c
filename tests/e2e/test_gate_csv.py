"""The gate's verdicts on plain measurements, all synthetic but for the evaluation's."""

import gzip
import json
import math
import random

import pytest
from scipy import stats

from evaluation import gate as evaluation
from support.gate_warnings import other_warnings

HEADER = "build,scenario,model,metric,value\n"
STEADY = [100.1, 99.2, 100.9, 99.6, 100.3]
EXITS = {"pass": 0, "regression": 1, "inconclusive": 4, "missing": 5}


def rows(build, values, metric="m", model="", scenario="s"):
    return "".join(f"{build},{scenario},{model},{metric},{value}\n" for value in values)


def times(factor, values=STEADY):
    return [value * factor for value in values]


def noise(rng, count, level=100, spread=0.03):
    return [level * math.exp(rng.gauss(0, spread)) for _ in range(count)]


def not_a_number(name):
    raise AssertionError(name)


@pytest.fixture
def run(offline, tmp_path):
    def call(table, *flags, policy=None):
        (tmp_path / "runs.csv").write_bytes(table if isinstance(table, bytes) else (HEADER + table).encode())
        if policy is not None:
            (tmp_path / "policy.json").write_text(policy if isinstance(policy, str) else json.dumps(policy))
            flags += ("--policy", tmp_path / "policy.json")
        return offline("gate", "--csv", tmp_path / "runs.csv", "--json", *flags, check=False)

    return call


@pytest.fixture
def gate(run):
    """Compares build b with build a. The result also has each metric under its name."""

    def call(table, **policy):
        done = run(table, "--baseline", "a", "--candidate", "b", policy=policy or None)
        result = json.loads(done.stdout, parse_constant=not_a_number)
        assert done.returncode == EXITS[result["verdict"]]
        return result | {metric["name"]: metric for metric in result["metrics"]}

    return call


def test_one_metric_is_students_test_on_logarithms(gate):
    before, after = [100.5, 104.5, 96.5, 102.5, 98.5], [110.5, 108.5, 114.5, 106.5, 112.5]
    result = gate(rows("a", before) + rows("b", after), metrics=[{"name": "m", "floor_percent": 0}])
    test = stats.ttest_ind([*map(math.log, after)], [*map(math.log, before)])
    interval = test.confidence_interval(1 - 2 * 0.04)
    error = (interval.high - interval.low) / 2 / stats.t.isf(0.04, 8)
    expected = {
        "baseline": stats.gmean(before),
        "change_percent": 100 * (stats.gmean(after) / stats.gmean(before) - 1),
        "p": test.pvalue / 2,
        "low_percent": 100 * math.expm1(interval.low),
        "high_percent": 100 * math.expm1(interval.high),
        "detectable_percent": 100 * math.expm1(error * (stats.t.isf(0.04, 8) + stats.t.isf(0.2, 8))),
    }
    assert {key: result["m"][key] for key in expected} == pytest.approx(expected)
    assert result["verdict"] == "regression"


@pytest.mark.parametrize(
    ("factor", "rule", "verdict"),
    [
        (1.05, {}, "regression"),
        (0.95, {}, "improvement"),
        (1.015, {}, "pass"),
        (1.015, {"floor_percent": 1}, "regression"),
        (1.05, {"absolute_floor": 6}, "pass"),
        (1.05, {"budget_percent": 5}, "pass"),
        (1.08, {"budget_percent": 5}, "regression"),
        (1.0, {"budget": 99}, "regression"),
        (1.0, {"budget": 99, "direction": "higher"}, "pass"),
        (1.05, {"direction": "higher"}, "improvement"),
        (0.95, {"direction": "higher"}, "regression"),
    ],
)
def test_floors_budgets_and_directions(gate, factor, rule, verdict):
    result = gate(rows("a", STEADY) + rows("b", times(factor)), metrics=[{"name": "m", **rule}])
    assert (result["m"]["verdict"], result["verdict"]) == (verdict, verdict.replace("improvement", "pass"))


def test_the_policy_chooses_metrics(gate):
    table = "".join(rows("a", STEADY, name) + rows("b", times(1.2), name) for name in ("shown", "hidden", "other"))
    table += rows("a", STEADY, "cpu/app") + rows("b", STEADY, "cpu/app")
    rules = [{"name": "shown", "mode": "report"}, {"name": "h?dden", "mode": "ignore"}, "cpu/*"]
    result = gate(table, metrics=rules)
    assert result["verdict"] == "pass"
    assert [(m["name"], m["gated"]) for m in result["metrics"]] == [
        ("cpu/app", True),
        ("shown", False),
        ("other", False),
    ]
    assert gate(table, metrics=rules, others="gate")["verdict"] == "regression"
    assert gate(table, metrics=rules[:2])["other"]["gated"]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([1, 1, 2, 1, 1], [2, 1, 2, 1, 2], "pass"),
        ([1e-9, 3e-9, 2e-9, 1e-9, 2e-9], [2e-9, 3e-9, 1e-9, 3e-9, 2e-9], "pass"),
        ([0] * 5, [0] * 5, "pass"),
        ([0] * 5, [0, 0, 1, 0, 0], "pass"),
        ([0.1] * 5, [0.1] * 5, "pass"),
        ([1000] * 5, [1001] * 5, "pass"),
        ([-5, -4, -6, -5, -5], [-5, -6, -4, -5, -4], "pass"),
        ([0] * 5, [40] * 5, "regression"),
        ([0.5] * 5, [0.6] * 5, "regression"),
    ],
)
def test_tiny_zero_and_constant_values(gate, before, after, verdict):
    """Row 14 of the field reports."""
    metric = gate(rows("a", before) + rows("b", after))["m"]
    assert metric["verdict"] == verdict
    assert None not in [metric[key] for key in ("change", "low", "high", "detectable", "p")]


def test_missing_is_neither_a_gain_nor_a_pass(gate):
    """Row 15 of the field reports."""
    both = rows("a", STEADY) + rows("b", STEADY)
    result = gate(both + rows("a", STEADY, "old name") + rows("b", STEADY, "new name"))
    assert [result["verdict"], result["old name"]["verdict"], result["new name"]["verdict"]] == ["missing"] * 2 + [
        "new"
    ]
    assert "change" not in result["old name"]

    assert gate(both + rows("a", STEADY, "x") + rows("b", ["", "NA", "nan"], "x"))["verdict"] == "missing"
    assert gate(both + rows("a", STEADY, scenario="not run"))["verdict"] == "missing"
    assert gate(rows("a", STEADY))["verdict"] == gate(rows("b", STEADY))["verdict"] == "missing"
    assert gate(rows("a", STEADY, model="x") + rows("b", STEADY, model="y"))["verdict"] == "missing"
    assert gate(both, metrics=["m", "misspelt*"])["misspelt*"]["verdict"] == "missing"
    assert gate(both + rows("a", STEADY, "x"), metrics=["m", {"name": "x", "required": False}])["verdict"] == "pass"


def test_too_few_runs(gate):
    result = gate(rows("a", STEADY) + rows("b", [200]))
    assert (result["verdict"], result["m"]["more_runs"]) == ("inconclusive", 2)


def test_the_runs_that_it_asks_for_are_enough(gate):
    noisy = [95.5, 105.5, 100.5, 92.5, 108.5]
    rules = [{"name": "m", "sensitivity_percent": 5}]
    first = gate(rows("a", noisy) + rows("b", noisy), metrics=rules)
    assert first["verdict"] == "inconclusive"
    repeats = math.ceil((5 + first["m"]["more_runs"]) / 5)
    assert gate(rows("a", noisy * repeats) + rows("b", noisy * repeats), metrics=rules)["verdict"] == "pass"
    half = repeats // 2
    assert gate(rows("a", noisy * half) + rows("b", noisy * half), metrics=rules)["verdict"] == "inconclusive"


def test_an_uneven_mix_of_models_is_no_change(gate):
    table = rows("a", STEADY * 2, model="fast") + rows("a", times(2)[:2], model="slow")
    table += rows("b", STEADY[:2], model="fast") + rows("b", times(2) * 2, model="slow")
    result = gate(table + rows("b", times(9), model="new"))
    assert result["verdict"] == "pass"
    assert abs(result["m"]["change_percent"]) < 0.5
    assert other_warnings(result) == ['only the candidate ran scenario "s" on model "new"']


def test_one_model_is_not_averaged_away(gate):
    table = "".join(rows(build, STEADY, model=model) for build in "ab" for model in "wxyz")
    result = gate(table + rows("a", STEADY, model="old") + rows("b", times(1.06), model="old"))
    assert (result["verdict"], result["m"]["reason"]) == ("regression", 'on model "old"')


def test_one_stalled_run_neither_raises_nor_hides_an_alarm(gate):
    history = "".join(rows(f"h{age}", STEADY) for age in range(4))
    assert gate(history + rows("a", STEADY) + rows("b", [*STEADY[:4], 180]))["verdict"] == "pass"
    assert gate(history + rows("a", [*STEADY[:4], 180]) + rows("b", times(1.08)))["verdict"] == "regression"


def test_history_shows_how_much_builds_differ_anyway(gate):
    compared = rows("a", STEADY) + rows("b", times(1.05))
    scattered = [1, 1.05, 0.96, 1.03, 0.98, 1.06, 1.0, 0.95]
    one_step = [1] * 4 + [1.5] * 4
    for levels, verdict in [(scattered, "pass"), (one_step, "regression")]:
        history = "".join(rows(f"h{age}", times(level)) for age, level in enumerate(levels))
        assert gate(history + compared)["verdict"] == verdict


def test_two_peaks_are_pointed_out(gate):
    result = gate(rows("a", [100.5, 101, 150, 99, 100]) + rows("b", [151.5, 149, 100, 150, 101]))
    assert (result["verdict"], result["m"]["two_peaked"]) == ("pass", True)
    assert "two peaks" in result["warnings"][0]
    assert other_warnings(gate(rows("a", STEADY) + rows("b", times(1.5)))) == []


def test_calibration_finds_the_policys_rate_on_normal_noise(run):
    rng = random.Random(1)
    table = "".join(rows(build, noise(rng, 12, spread=0.1), f"m{i}") for build in "abc" for i in range(10))
    rates = [
        json.loads(run(table, "--calibrate", policy={"false_alarm_percent": rate}).stdout)["false_alarm_percent"]
        for rate in (2, 20)
    ]
    assert rates[0] < 4 and 12 < rates[1] < 24
    assert run(rows("a", STEADY), "--calibrate").returncode == 5


def test_a_metric_lost_on_one_model_is_missing(gate):
    table = rows("a", STEADY, model="x") + rows("a", STEADY, model="y")
    table += rows("a", STEADY, "other", "y") + rows("b", STEADY, "other", "y")
    same = table + rows("b", STEADY, model="x")
    result = gate(same)
    assert (result["verdict"], result["m"]["reason"]) == ("missing", 'no run of the candidate on model "y" has it')
    assert gate(same, metrics=[{"name": "*", "required": False}])["verdict"] == "pass"
    assert gate(table + rows("b", times(2), model="x"))["verdict"] == "regression"


def test_a_build_without_any_run_is_named(run):
    def unknown(baseline, candidate, *flags):
        table = rows("a", STEADY) + rows("b", STEADY) + rows("c", STEADY, scenario="other")
        done = run(table, "--baseline", baseline, "--candidate", candidate, *flags)
        return done.returncode, [line for line in json.loads(done.stdout)["warnings"] if "is known" in line]

    assert unknown("a", "b") == (0, [])
    assert unknown("typo", "b") == (5, ['no run of the baseline, build "typo", is known'])
    assert unknown("a", "c", "--scenario", "s") == (
        5,
        ['no run of the candidate, build "c", is known in this scenario'],
    )


@pytest.mark.parametrize(("change", "text"), [(-400, "-0.00004%"), (2, "+0.0000002%"), (3000, "+0.0003%"), (0, "+0%")])
def test_a_tiny_change_has_no_exponent(offline, change, text):
    table = HEADER + rows("a", [10**9] * 5) + rows("b", [10**9 + change] * 5)
    report = offline("gate", "--csv", "-", "--baseline", "a", "--candidate", "b", input=table).stdout
    assert f" {text} " in report and "e-" not in report


def test_calibration_refuses_what_it_cannot_do(run):
    table = rows("a", STEADY * 2)
    assert run(table, "--calibrate", "--baseline", "a").returncode == 0
    assert run(table, "--calibrate", "--baseline", "typo").returncode == 5
    for form in ("markdown", "junit"):
        done = run(table, "--calibrate", "--format", form)
        assert done.returncode == 2 and "text or json" in done.stderr


def test_an_open_quote_does_not_hide_the_rows_after_it(run):
    table = rows("a", STEADY) + rows("b", STEADY) + 'a,s,,"slow,100\n'
    table += rows("a", STEADY, "slow") + rows("b", times(2), "slow")
    done = run(table, "--baseline", "a", "--candidate", "b")
    assert done.returncode == 2 and "after line 11 never closes its quote" in done.stderr


@pytest.mark.parametrize(("factor", "verdict", "status"), [(1, "pass", 2), (2, "regression", 1)])
def test_the_verdict_outlives_a_page_that_cannot_be_written(run, tmp_path, factor, verdict, status):
    flags = ("--baseline", "a", "--candidate", "b", "--report", tmp_path / "absent/page.html")
    done = run(rows("a", STEADY) + rows("b", times(factor)), *flags)
    assert (json.loads(done.stdout)["verdict"], done.returncode) == (verdict, status)
    assert "page.html" in done.stderr


@pytest.mark.long
def test_real_same_code_runs(samples):
    """Row 13 of the field reports. The seed is fixed, so this is no game of chance; the docs have a larger run."""
    nights, rng = evaluation.read(samples / "gate/repeats.csv"), random.Random(1)
    cases = [evaluation.draw(nights, rng, turn) for turn in range(220)]
    not_green, found_5, found_10 = evaluation.evaluate(cases, evaluation.tracedock)
    assert (not_green <= 5, found_5 >= 58, found_10 >= 78) == (True, True, True), (not_green, found_5, found_10)


TABLE = HEADER + rows("a", STEADY, '"x, y"') + rows("b", times(1.5, [100.25] * 5), '"x, y"')


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace("\n", "\r\n").encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        f"Nightly, by build\n\n{TABLE}\n,,,,\n# end\n".encode(),
        TABLE.replace(HEADER, HEADER.upper()).replace(",", "\t").replace("x\t", "x,").encode(),
        TABLE.replace(",", ";").replace("x;", "x,").replace(".", ",").encode(),
        TABLE.replace("b,s", f"{HEADER}b,s", 1).encode(),
        gzip.compress(TABLE.encode()),
    ],
    ids=["CRLF", "BOM", "UTF-16", "title and fillers", "tabs and capitals", "decimal commas", "two files", "gzip"],
)
def test_a_table_as_users_save_it(gate, saved):
    assert gate(saved) == gate(TABLE.encode())


@pytest.mark.parametrize(
    ("table", "policy", "cause"),
    [
        ('a,s,,m,"1,234"\n', None, "line 2: the comma"),
        ("\na,s,,m,1,5\n", None, "line 3: it has 6 cells"),
        ("a,s,,m,12 ms\n", None, '"12 ms" is no plain number'),
        ("a,s,,m,inf\n", None, "no plain number"),
        (TABLE.replace("x", "é").encode("latin-1"), None, "not UTF-8"),
        (b"build,name,value\n", None, "columns build, metric and value"),
        ("", {"metric": []}, 'no key "metric"'),
        ("", {"metrics": [{"name": "m", "floor_percent": "2%"}]}, "metrics[0]: floor_percent takes a number"),
        ("", '{\n"min_runs": 3,\n}', "line 3 is not JSON"),
        ("", '{"min_runs": 3, "min_runs": 4}', "given twice"),
    ],
)
def test_bad_files_are_refused_by_their_cause(run, table, policy, cause):
    done = run(table, "--baseline", "a", "--candidate", "b", policy=policy)
    assert done.returncode == 2
    assert cause in done.stderr
