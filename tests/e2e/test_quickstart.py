"""The generator's traces load as described, and the quick start's queries find what is in them."""

import hashlib
import os
import random
import re
import subprocess

import pytest
from playwright.sync_api import expect

from support import browser
from support.program import BINARY
from support.server import serving
from support.stack import ROOT
from tracegen import bulk, fleet, scenario


def psql(db, script, *options):
    command = [
        "psql",
        "-XqAt",
        "--set=ON_ERROR_STOP=1",
        *options,
        "--file",
        ROOT / "deploy/quickstart" / script,
        db.url,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [line.split("|") for line in done.stdout.splitlines()]


@pytest.fixture
def server(db, tmp_path):
    """As the local stack runs it."""
    (tmp_path / "archive").mkdir()
    with serving(db, "--anonymous-read", "default", "--archive", tmp_path / "archive") as running:
        yield running


def gate_step(db, server, name):
    environment = {**os.environ, "TRACEDOCK_BIN": str(BINARY), "TRACEDOCK_DATABASE_URL": db.url}
    environment["TRACEDOCK_PUBLIC_URL"] = server.url
    command = [ROOT / "deploy/quickstart/gate.sh", name]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.plain_only
def test_the_gate_catches_the_planted_regression_and_names_its_function_first(ingest, db, server, tmp_path):
    assert gate_step(db, server, tmp_path / "empty").returncode == 1
    for run in fleet.write(tmp_path, runs=3):
        ingest(run.path, *run.flags, "--archive", tmp_path / "archive")
    done = gate_step(db, server, tmp_path / "fleet")
    assert done.returncode == 0, done.stderr
    _, title, counts, _, _, suspect, _, _, worst, *_ = done.stdout.splitlines()
    assert title == "Regression: build 104 against build 103"
    assert "6 runs against 6, with 12 of history; 0 left out" in counts
    assert suspect.startswith(
        "  Grew most in gallery-scroll: function gallery::ThumbnailCache::Decode in libgallery.so"
    )
    assert float(re.search(r"\(\+([\d.]+)%\)", suspect)[1]) == pytest.approx(60, abs=8)
    # Decode's 1.4 ms are half of the 2.8 ms of the innermost slice around it.
    assert worst.startswith("  regression: slice_sum/H:FlushBuild")
    assert float(re.search(r": \+([\d.]+)% \(", worst)[1]) == pytest.approx(30, abs=5)
    assert 'class="flame"' in (tmp_path / "fleet.html").read_text()

    # From the last word printed to a trace's file, by links and without a token.
    with browser.served_page(server.url, None) as page:
        page.goto(done.stdout.split()[-1])
        page.locator("ol").get_by_role("link", name=scenario.PLANTED_FUNCTION).click()
        expect(page.locator(".flame")).to_be_in_viewport()
        expect(page.locator(".flame-zoomed")).to_contain_text(scenario.PLANTED_FUNCTION)
        page.go_back()
        worst_run = page.locator("ol li", has_text="worst run")
        device = re.search(r"synthetic-\w+-\d", worst_run.inner_text())[0]
        worst_run.get_by_role("link").click()
        expect(page.locator("header")).to_contain_text(device)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the original").click()
        assert download.value.path().read_bytes() == (tmp_path / f"104-{device}.htrace").read_bytes()

    rows = psql(db, "fleet.sql")
    # 60 frames on two threads: two switches each, and 5 markers a frame on either thread.
    # The GPU's 60 turns and the start-up's 7 markers each add a slice and two switches.
    assert rows[0][:5] == ["101", "synthetic-phone", "3", str(3 * 374), str(3 * 667)]


def test_trace_queries_describe_one_run(ingest, db):
    trace = scenario.record_run(random.Random(0), fleet.MODELS[0], {})
    ingest(trace)
    loaded, *rows = psql(db, "traces.sql", f"--set=digests={hashlib.sha256(trace).hexdigest()}")
    assert loaded[2:5] == ["verified", "374", "667"]
    app, render = rows[:2]
    # The work table gives the two threads 5.5 and 3.6 ms a frame.
    assert (app[2], float(app[3])) == ("com.example.gal", pytest.approx(60 * 5.5, rel=0.05))
    assert (render[2], float(render[3])) == ("render_service", pytest.approx(60 * 3.6, rel=0.05))
    assert rows[5][1] == "SkCanvas::drawImageRect"
    assert [row[2] for row in rows[-2:]] == ["com.example.gal", "render_service"]


def test_bulk_trace_has_its_stated_mix_across_repeats(ingest, db, tmp_path):
    written = bulk.write(tmp_path / "bulk.htrace", events=60_000)
    ingest(tmp_path / "bulk.htrace")
    assert db.value("SELECT header_digest FROM trace") == "verified"
    assert written.size / written.events == pytest.approx(68, abs=2)
    switches, span = db.one("SELECT count(*), max(ts) - min(ts) FROM sched_slice")
    assert switches / written.events == pytest.approx(0.45, abs=0.01)
    assert span > 2 * bulk.STRETCH
    assert 2 * db.value("SELECT count(dur) FROM slice") / written.events == pytest.approx(0.22, abs=0.01)
    assert db.value("SELECT max(depth) FROM slice") == 0
