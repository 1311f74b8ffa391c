"""The lint check that holds the folders to the architecture."""

import pytest

import layout

pytestmark = pytest.mark.plain_only


def faults(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name.split("/")[0] / "CMakeLists.txt").touch()
    return list(layout.faults(root))


def test_includes_of_earlier_folders_pass(tmp_path):
    files = {
        "codec/decode.c": '#include "codec/formats/perf/perf.h"\n#include <glib.h>\n',
        "codec/formats/perf/perf.h": '#include "base/bytes.h"\n#include <ftrace.pb-c.h>\n',
        "store/runs.c": '#include "codec/decode.h"\nconst char *sql = "SELECT 1";\n',
    }
    assert faults(tmp_path, files) == []


@pytest.mark.parametrize(
    ("source", "text", "fault"),
    [
        ("codec/model/a.c", '#include "store/db.h"', "codec/model/ may not include store/db.h"),
        ("codec/model/a.c", "#include <store/db.h>", "codec/model/ may not include store/db.h"),
        ("codec/core/a.h", '#include "codec/decode.h"', "codec/core/ may not include codec/decode.h"),
        ("recipe/a.c", '#include "export/page.h"', "recipe/ may not include export/page.h"),
        ("base/a.c", "#include <ftrace.pb-c.h>", "base/ may not include proto/ftrace.pb-c.h"),
        ("base/a.c", '#include "base/../store/db.h"', "from the top of the checkout"),
        ("codec/extra/a.c", "", "no place in the layout"),
        ("cli/a.c", 'run("DELETE FROM store.pin");', "SQL text belongs in store/"),
        ("gate/a.c", "PQclear(result);", "libpq belongs in store/"),
    ],
)
def test_a_step_outside_the_layout_fails(tmp_path, source, text, fault):
    (found,) = faults(tmp_path, {source: text, "store/db.h": ""})
    assert found.startswith(source)
    assert fault in found


def test_a_circle_inside_one_part_fails(tmp_path):
    files = {"gate/gate.c": '#include "gate/judge/judge.h"', "gate/judge/judge.h": '#include "gate/runs.h"'}
    (found,) = faults(tmp_path, files)
    assert "circle" in found
    assert "gate/judge" in found
