"""Grouped thousands in the gate's CSV give the plain numbers' result, or a message where they could be fractions."""

import json
import re

import pytest


@pytest.fixture
def gate(offline, tmp_path):
    def call(values, separator):
        rows = [("build", "metric", "value"), *((build, "m", f'"{value}"') for build in "ab" for value in values)]
        (tmp_path / "runs.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
        flags = ["--baseline", "a", "--candidate", "b", "--json"]
        return offline("gate", "--csv", tmp_path / "runs.csv", *flags, check=False)

    return call


@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        (",", ["1,234", "1,240.5", "1,250"], [1234, 1240.5, 1250]),
        (",", ["1,234", "987", "1,001"], [1234, 987, 1001]),
        (",", ["1,234,567", "999,000", "12,34,568"], [1234567, 999000, 1234568]),
        (",", ["1,234", "1,25", "1,3"], [1.234, 1.25, 1.3]),
        (",", ["1.234", "987", "1.001"], [1.234, 987, 1.001]),
        (";", ["1,234", "1,240.5", "1,250"], [1234, 1240.5, 1250]),
        (";", ["1.234", "987,5", "1.001"], [1234, 987.5, 1001]),
        (";", ["-1.234,5", "-1.240", "-1.250"], [-1234.5, -1240, -1250]),
        (";", ["1.234", "1.235", "1.236"], [1.234, 1.235, 1.236]),
        (";", ["1 234,5", "1\u00a0240", "1\u202f250"], [1234.5, 1240, 1250]),
        ("\t", ["1'234.5", "1\u2019240", "1,250"], [1234.5, 1240, 1250]),
    ],
)
def test_grouped_thousands(gate, separator, written, meant):
    [values] = re.findall(r'"baseline_values":(\[.*?\])', gate(written, separator).stdout)
    assert json.loads(values) == meant


@pytest.mark.parametrize(
    ("separator", "written", "message"),
    [
        (
            ",",
            ["1,234", "1,250"],
            'line 2: the comma in "1,234" could mark decimals or thousands; write 1.2340 or 1234',
        ),
        (",", ["987", "1,234", "1250"], 'line 3: the comma in "1,234"'),
        (";", ["987", "1,234"], 'line 3: the comma in "1,234"'),
        (";", ["987", "1.234"], 'line 3: the point in "1.234"'),
        (";", ["1.5", "1,234"], 'line 3: the comma in "1,234"'),
        (",", ["1,5", "1.234"], 'line 3: the point in "1.234"'),
        (";", ["1.5", "1,5", "1.234"], 'line 4: the point in "1.234"'),
        (",", ["1,23,4"], 'line 2: "1,23,4" is no plain number'),
        (",", ["12 34"], 'line 2: "12 34" is no plain number'),
        (";", ["1.234.5"], 'line 2: "1.234.5" is no plain number'),
    ],
)
def test_what_is_ambiguous_is_refused(gate, separator, written, message):
    done = gate(written, separator)
    assert done.returncode == 2
    assert message in done.stderr
