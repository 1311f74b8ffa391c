"""The manual's queries run, and its links lead somewhere."""

import re
import subprocess

import pytest

from support import recordings
from support.stack import ROOT

pytestmark = pytest.mark.plain_only

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
CHOOSE_TRACE = "SELECT max(trace_id) AS trace FROM tracedock.trace \\gset\n"


def examples(page):
    return re.findall(r"^```sql\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_example_queries_run(ingest, db, page):
    ingest(recordings.perf_recording())
    # Only the pages of tables say to set the path. The stack's login would find our schema by its own name.
    schema = "tracedock" if page.parent.name == "tables" else "public"
    script = f"SET search_path = {schema};\n" + CHOOSE_TRACE + "".join(examples(page))
    command = ["psql", "-X", "-v", "ON_ERROR_STOP=1", db.url]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
