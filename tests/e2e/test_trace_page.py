"""A trace's page, its timeline and restoring its detail. Synthetic traces have values worked out by hand."""

import html
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest

import test_frames as frames
from support.kafka import eventually
from support.server import serving, serving_new_database
from test_export import recording
from test_ftrace import MISSED_EVENTS, page
from test_integrity import KILLED
from test_waits import APP, EVERY_STATE, HOG, LOADER, MS, htrace, in_ms
from tracegen import container, ftrace
from tracegen.ftrace import IDLE, Task, begin, end, switch, wakeup

MARKUP = '<img src=x onerror="alert(1)">&amp;'


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


class Page:
    """Its text, and the text and table rows under each heading."""

    def __init__(self, server, trace, project="default", **params):
        reply = server.get(f"/traces/{trace}", server.token("read", project), params=params)
        assert reply.status == 200, reply.text[-2000:] + server.log
        self.html = re.sub(r"<(script|style)>.*?</\1>", "", reply.text, flags=re.DOTALL)
        self.text = plain(self.html)
        self.links = [urljoin(f"/traces/{trace}", html.unescape(to)) for to in re.findall(r'href="(.*?)"', self.html)]
        top, *parts = re.split(r"<h2 id.*?>(.*?)</h2>", self.html)
        self.sections = {"": top, **dict(zip(map(plain, parts[::2]), parts[1::2], strict=True))}

    def rows(self, heading):
        rows = re.findall(r"<tr data.*?</tr>", self.sections[heading])
        return [tuple(map(plain, re.findall(r"<td.*?</td>", row))) for row in rows]


def load(server, data, *flags):
    return server.run.json("ingest", "-", *flags, input=data, text=False)["trace_id"]


def only(name):
    """A trace that no other test has."""
    return htrace([*EVERY_STATE, begin(60, HOG, name, cpu=2), end(60.5, HOG, cpu=2)])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return ["--archive", tmp_path_factory.mktemp("archive")]


@pytest.fixture(scope="module")
def server(postgres, template, archive):
    with serving_new_database(postgres, template, *archive, "--anonymous-read", "open") as running:
        yield running


OPEN = "sleeping 22 ms (42%); running 8 ms (15%); blocked, not known to be on I/O 8 ms (15%); "
OPEN += "waiting for a CPU 7 ms (13%); blocked on I/O 7 ms (13%)"


def test_slices_say_where_their_time_went(server):
    shown = Page(server, load(server, htrace(EVERY_STATE)))
    assert shown.rows("Longest slices")[:2] == [
        ("52 ms", "open 7 on thread 100 app of app", "0.001 s", OPEN),
        ("21 ms", "join on thread 100 app of app", "0.027 s", "sleeping 20 ms (95%); waiting for a CPU 1 ms (5%)"),
    ]
    sums = shown.rows("Where the time went, by name")
    assert sums[0] == ("52 ms", "slice open #", "1", f"{OPEN}. Waited 20 ms for thread loader of app in slice parse")
    assert ("2 ms", "slice touch", "1", "not recorded 2 ms (100%)") in sums
    assert not {"Longest frames", "Flame graph", "Verdicts that used its build"} & shown.sections.keys()


def test_a_frame_waits_for_the_gpu_and_unknown_time_is_unknown(server):
    def at(ms):
        return frames.START + ms * MS

    events = [*frames.render_frame(33, 41, 2), *frames.gpu(38, 53, 1), *frames.app_frame(frames.APP, 17, 27, 1)]
    shown = Page(server, load(server, frames.htrace(events)))
    assert [row[-1] for row in shown.rows("Longest frames")] == ["not recorded"] * 2
    assert "the trace has no scheduler events" in shown.text

    events += [switch(at(35), IDLE, frames.RENDER), switch(at(42), frames.RENDER, IDLE)]
    render, app = Page(server, load(server, frames.htrace(events))).rows("Longest frames")
    assert render[:2] == ("20 ms", "render frame, late, on thread 200 render_service of render_service")
    assert render[3] == "waiting for the GPU 12 ms (60%); running 6 ms (30%); not recorded 2 ms (10%)"
    assert (app[0], app[3]) == ("10 ms", "not recorded 10 ms (100%)")


@pytest.mark.plain_only
def test_the_longest_of_many_slices_are_exact_and_costly_splits_say_so(server):
    rng, events, ts = random.Random(1), [], 10**9
    lengths = [rng.randrange(1, 200_000) for _ in range(10_500)] + [3 << 20, 1 << 20, (1 << 20) - 1]
    rng.shuffle(lengths)
    for length in lengths:
        events += [begin(ts, APP, "step"), end(ts + length, APP)]
        ts += length + 1
    events += [begin(10**9, LOADER, "all", cpu=1), end(ts, LOADER, cpu=1), switch(10**9, IDLE, APP)]
    trace = load(server, container.htrace(ftrace.record(sorted(events, key=lambda event: event.ts))))
    longest = [ts - 10**9, *sorted(lengths, reverse=True)[:9]]
    assert [int(dur) for dur in re.findall(r"#perfetto=\d+,(\d+)", Page(server, trace).html)] == longest

    trace = load(server, htrace(EVERY_STATE))
    is_split = server.db.column(f"SELECT running IS NOT NULL FROM store.longest_spans({trace}, 10, 250)")
    assert (is_split[0], is_split[-1]) == (False, True)


def test_quality_is_in_plain_words(server):
    assert "No loss or damage" in Page(server, load(server, htrace(EVERY_STATE))).text
    assert "The recording is unfinished" in Page(server, load(server, KILLED["last record cut"][0])).text

    before = in_ms([switch(0, IDLE, APP), begin(1, APP, "wait"), switch(2, APP, IDLE)])
    after = in_ms([wakeup(8, APP), switch(8, IDLE, APP), begin(9, APP, "late"), switch(10, APP, IDLE)])
    after += in_ms([switch(12, IDLE, APP), end(13, APP), switch(14, APP, IDLE)])
    pages = [page(before), page(after, overwrite=MISSED_EVENTS)]
    trace = load(server, container.htrace(ftrace.record(ftrace_cpu_detail=pages)), "--run", "r", "--parts", 2)
    server.db.execute(f"UPDATE store.trace SET decoder_version = 1 WHERE trace_id = {trace}")
    shown = Page(server, trace)
    assert "Events that the device lost: 1 (ftrace cpu 0). Times and counts are too low" in shown.text
    assert "An outdated decoder loaded it (version 1" in shown.text
    assert "it is incomplete: 1 of its 2 parts are loaded" in shown.text
    assert shown.rows("Longest slices")[0][3] == "running 2 ms (50%); not recorded 2 ms (50%)"


def test_a_run_that_gates_leave_out_for_its_device_says_so(server):
    trace = load(server, only("hot"), "--device", "hot")
    server.run("quarantine", "add", "hot", "--reason", "it overheats", "--since", "1h")
    assert re.search("gates leave out run [0-9]+: its device is quarantined", Page(server, trace).text)


def test_each_project_sees_only_its_own(server, tmp_path):
    trace = None
    for project in "red", "blue":
        definitions = [
            {"name": f"{project}_{end}", "from": {"slice": "open*"}, "to": {"slice": end}} for end in ("join", "x")
        ]
        (tmp_path / "metrics.json").write_text(json.dumps({"metrics": definitions}))
        server.run("metrics", "add", tmp_path / "metrics.json", "--project", project)
        labels = ["--project", project, "--build", 1, "--device", f"{project}-phone", "--label", f"by={project}"]
        trace = load(server, only("shared"), *labels, "--metric", f"{project}_launch=4ms")
    server.db.execute(
        "INSERT INTO store.verdict (project, candidate, baseline, verdict, result) VALUES ('red', '1', '{0}', "
        "'regression', '{}'), ('red', '2', '{1}', 'pass', '{}'), ('red', '3', '{2}', 'pass', '{}'), "
        "('blue', '1', '{blue}', 'pass', '{}')"
    )
    shown = Page(server, trace, "red")
    assert "blue" not in shown.html + Page(server, trace, "red", metrics="").html
    assert "by red" in shown.text
    assert [row[:3] for row in shown.rows("Verdicts that used its build")] == [
        ("regression", "build 1 against 0", "the candidate, without this run"),
        ("pass", "build 2 against 1", "a baseline"),
    ]
    server.db.execute(
        """UPDATE store.verdict SET result = jsonb_build_object('left_out', '[]'::jsonb, 'runs',
               (SELECT jsonb_agg(run) FROM store.run WHERE project = 'red')) WHERE candidate = '1'"""
    )
    assert Page(server, trace, "red").rows("Verdicts that used its build")[0][2] == "the candidate"
    assert shown.rows("Metrics")[:3] == [
        ("defined", "red_join", "26 ms"),
        ("uploaded", "red_launch", "4 ms"),
        ("defined", "red_x", "not measured: nothing matched"),
    ]
    assert "/metrics/red_join?project=red&scenario=&model=&build=1" in shown.links
    stranger = server.token("read", "green")
    assert server.get(f"/traces/{trace}", stranger).status == 404
    assert server.get(f"/api/v1/traces/{trace}/timeline", stranger).status == 404
    assert server.post(f"/traces/{trace}/restore", stranger).status == 404


def test_all_of_many_metrics_can_be_seen(server):
    names = [f"{a}{b}" for a in "ghijklmnop" for b in "qrstuvwxyz"]
    trace = load(server, htrace([e for n, name in enumerate(names) for e in (begin(n, APP, name), end(n + 0.5, APP))]))
    assert "These are 30. See all 700 metrics." in Page(server, trace).text  # seven families of slices
    first, second = Page(server, trace, metrics=""), Page(server, trace, metrics="", skip=500)
    assert f"/traces/{trace}?project=default&metrics=&skip=500" in first.links
    assert len({*first.rows(""), *second.rows("")}) == 700
    assert Page(server, trace, metrics="SUM/pz").rows("") == [("built-in", "slice_sum/pz", "500 µs")]
    assert server.get(f"/traces/{trace}?metrics=&skip=-1", server.token("read")).status == 400


def test_markup_stays_text(server):
    task = Task(7, 7, "<b>x</b>")
    events = [switch(0, IDLE, task), begin(1, task, MARKUP), end(2, task), switch(3, task, IDLE)]
    data = htrace(events) + container.hiperf_section(recording({(MARKUP,): 5}, process="<b>y</b>"))
    trace = load(server, data, "--build", MARKUP, "--label", f"note={MARKUP}")
    for shown in Page(server, trace), Page(server, trace, metrics=MARKUP[:20]):
        assert "<img" not in shown.html
        assert not re.search("<b>[xy]", shown.html)
        assert f"build {MARKUP}" in shown.text
    assert Page(server, trace).rows("Longest slices")[0][1].startswith(f"{MARKUP} on thread 7 <b>x</b>")


def test_a_large_profile_is_drawn_from_its_roll_up(server):
    trace = load(server, recording({("main", "draw"): 5}))
    assert "roll-up" not in Page(server, trace).sections["Flame graph"]
    server.db.execute(f"""UPDATE store.trace SET row_counts = '{{"perf_weight": 5001}}' WHERE trace_id = {trace}""")
    graph = Page(server, trace).sections["Flame graph"]
    assert "This is its roll-up" in graph
    assert '"draw"' in graph


def test_the_original_is_offered_only_if_it_can_be_had(server, archive):
    data = only("archived")
    trace = load(server, data, *archive)
    (link,) = (link for link in Page(server, trace).links if "/file" in link)
    assert server.get(link, server.token("read")).body == data

    server.db.execute("UPDATE store.original SET removed_at = now() WHERE stored_size > 0")
    for shown, why in [
        (Page(server, trace), "the archive's retention has removed it"),
        (Page(server, load(server, only("not archived"))), "it was loaded without an archive"),
    ]:
        assert f"The original cannot be downloaded: {why}" in shown.text
        assert "/file" not in shown.html


def test_the_timeline_is_the_export(server):
    trace = load(server, htrace(EVERY_STATE))
    reply = server.get(f"/api/v1/traces/{trace}/timeline", server.token("read"))
    assert reply.text == server.run("export", trace, "--format", "json").stdout


def test_a_part_of_a_timeline_has_what_overlaps_it_and_marks_the_rest(server):
    def get(**params):
        return server.get(f"/api/v1/traces/{trace}/timeline", server.token("read"), params=params)

    def timed(reply, category=None):
        return [e for e in reply.json["traceEvents"] if e["ph"] in "Xi" and (e["cat"] == "left_out") == bool(category)]

    trace, (first, last) = load(server, htrace(EVERY_STATE)), (1_020_000, 1_030_000)
    start, end = server.db.one(f"SELECT start_ts / 1000, end_ts / 1000 FROM trace WHERE trace_id = {trace}")
    part = get(from_ts=first * 1000, to_ts=last * 1000)
    overlapping = [
        e for e in timed(get()) if e["ts"] < last and (e["ts"] >= first or e["ts"] + e.get("dur", 0) > first)
    ]
    assert {"marker", "sched", "thread_state"} <= {e["cat"] for e in overlapping}
    assert [e for e in timed(part) if "dur" in e or e["ts"] >= first] == overlapping
    assert [(e["ts"], e["dur"]) for e in timed(part, "left_out")] == [(start, first - start), (last, end - last)]
    assert [get(from_ts="x").status, get(from_ts=5, to_ts=5).status] == [400, 400]


@pytest.mark.threads
def test_timelines_leave_a_job_to_others(server):
    trace, token = load(server, only("held up")), server.token()
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'store.sched_slice'::regclass"
    with ThreadPoolExecutor() as pool, server.db.connect() as holder, holder.transaction():
        holder.execute("LOCK TABLE store.sched_slice")
        timelines = [pool.submit(server.get, f"/api/v1/traces/{trace}/timeline", token) for _ in range(3)]
        eventually(lambda: server.db.value(waiting), "a timeline to wait")
        assert server.post("/api/v1/commits", token, b"a" * 40).status == 200
        assert server.db.value(waiting) == 1
    assert [timeline.result().status for timeline in timelines] == [200] * 3


@pytest.mark.threads
def test_detail_on_demand_is_flagged_and_restored_once(server, archive):
    trace = load(server, only("on demand"), *archive, "--detail", "on-demand", "--project", "open")
    token, restore = server.token("read", "open"), f"/traces/{trace}/restore"
    shown = Page(server, trace, "open")
    assert "It was loaded without its events" in shown.text
    assert "The file has 7 slices, which are not in the database now" in shown.text
    assert shown.rows("Where the time went, by name")[0][3].startswith(OPEN)
    assert "Open in Perfetto" not in shown.text
    assert server.get(f"/api/v1/traces/{trace}/timeline", token).refusal == (404, "not_found")

    assert "This asks for a token" in server.get(f"/traces/{trace}").text
    assert server.post(restore).status == 401
    assert server.post(f"{restore}?project=open", server.token("read")).status == 403
    assert server.post(restore, token, headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    assert server.get(restore, token).status == 405
    assert server.db.value(f"SELECT detail FROM trace WHERE trace_id = {trace}") == "on-demand"

    with ThreadPoolExecutor() as pool:
        for reply in pool.map(lambda _: server.post(restore, token), range(3)):
            assert reply.status == 303, server.log
            assert urljoin(restore, reply.headers["Location"]) == f"/traces/{trace}?project=open"
    assert server.db.value(f"SELECT count(*) FROM slice WHERE trace_id = {trace}") == 7
    assert Page(server, trace, "open").rows("Longest slices")[0][3] == OPEN


def test_expired_detail_is_restored_with_its_stacks(db, tracedock, ingest, calendar, maintain, tmp_path):
    archive = ["--archive", tmp_path / "archive"]
    (tmp_path / "archive").mkdir()
    data = htrace(EVERY_STATE) + container.hiperf_section(recording())
    trace, lost = ingest(data, *archive), ingest(only("lost"))
    calendar.turn_to(3)
    maintain(*archive)
    with serving(db, *archive) as server:
        shown = Page(server, trace)
        assert "Its detail has expired" in shown.text
        assert "The exact stacks expired" in shown.text
        assert server.post(f"/traces/{trace}/restore", server.token("read")).status == 303, server.log
        shown = Page(server, trace)
        assert not re.search("detail has expired|stacks expired", shown.text), shown.text
        assert shown.rows("Longest slices")[0][3] == OPEN

        assert 'class="restore"' not in Page(server, lost).html
        assert server.post(f"/traces/{lost}/restore", server.token("read")).status == 404
        assert f"uploaded again, as trace {ingest(only('lost'))}" in Page(server, lost).text


@pytest.mark.plain_only
def test_a_real_recording_has_the_longest_slices_of_its_view(server, samples):
    trace = load(server, (samples / "htrace/derived_ftrace_hiperf.htrace").read_bytes())
    shown = Page(server, trace)
    longest = server.db.rows(
        f"SELECT ts::text, dur::text FROM slice AS s WHERE trace_id = {trace} AND dur > 0 AND itid IS NOT NULL"
        " AND category <> 'async' ORDER BY s.dur DESC LIMIT 10"
    )
    assert re.findall(r"#perfetto=(\d+),(\d+)", shown.html) == longest
    assert "Stack frames with missing symbols" in shown.text
    assert "Flame graph" in shown.sections
