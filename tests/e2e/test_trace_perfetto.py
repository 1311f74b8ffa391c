"""A trace's page in Chromium. Perfetto's UI is a stand-in on another port, which keeps what it is sent."""

import json
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from support.browser import PATIENCE_MS, PHONE, overflows, shared_browser
from support.server import serving_new_database
from test_trace_page import load, only
from test_waits import APP, EVERY_STATE, htrace, in_ms
from tracegen import container, ftrace, perfetto_ftrace, text
from tracegen.ftrace import begin, end

pytestmark = pytest.mark.plain_only

# Like the real one, it hears only its opener, answers to any origin, and misses the first pings.
STAND_IN = b"""<link rel="icon" href="data:,"><script>
window.pings = 0, window.traces = [];
addEventListener("message", ({source, data}) => {
  if (source !== opener) return;
  if (data !== "PING") traces.push({...data.perfetto, buffer: new TextDecoder().decode(data.perfetto.buffer)});
  else if (++pings > 1) source.postMessage("PONG", "*");
});
</script>"""


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(STAND_IN)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def perfetto():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as ui:
        threading.Thread(target=ui.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{ui.server_port}/ui/"
        ui.shutdown()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return ["--archive", tmp_path_factory.mktemp("archive")]


@pytest.fixture(scope="module")
def server(postgres, template, archive, perfetto):
    with serving_new_database(postgres, template, *archive, "--perfetto-url", perfetto) as running:
        yield running


@pytest.fixture(scope="module")
def trace(server):
    return load(server, htrace(EVERY_STATE))


@pytest.fixture
def visit(server):
    """Opens a trace's page, with the token in the address or as if typed into the browser's dialog."""
    contexts = []

    def visit(trace, *, in_address=True):
        token = server.token("read")
        login = None if in_address else {"username": "me", "password": token}
        contexts.append(shared_browser().new_context(http_credentials=login, viewport={"width": PHONE, "height": 800}))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.goto(f"{server.url}/traces/{trace}".replace("//", f"//me:{token}@" if in_address else "//"))
        return page

    yield visit
    for context in contexts:
        context.close()


def opened_by(page, control):
    with page.expect_popup() as popup:
        control.click()
    return popup.value


def received(tab):
    tab.wait_for_function("window.traces?.length")
    (trace,) = tab.evaluate("traces")
    return trace


def button(page, name="Open in Perfetto"):
    return page.get_by_role("button", name=name)


def test_the_timeline_reaches_perfetto_and_a_row_opens_at_its_time(visit, trace, perfetto):
    page = visit(trace)
    assert not overflows(page)
    tab = opened_by(page, page.get_by_role("link", name="0.027 s").first)
    sent = received(tab)
    # The slice "join" takes 21 ms from 1,027 ms.
    assert tab.url == f"{perfetto}#!/?visStart=1024900000&visEnd=1050100000&ts=1027000000&dur=21000000"
    assert (sent["title"], sent["fileName"]) == (f"Trace {trace}", f"trace-{trace}.json")
    assert {"open 7", "join"} <= {event.get("name") for event in json.loads(sent["buffer"])["traceEvents"]}


def test_a_large_trace_opens_in_parts_also_after_months_of_uptime(visit, server, perfetto):
    uptime = 10**16
    events = in_ms([each for n in range(10) for each in (begin(10 * n, APP, f"s{n}"), end(10 * n + 1 + n % 6, APP))])
    late = [replace(event, ts=event.ts + uptime) for event in events]
    trace = load(server, container.htrace(ftrace.record(late)))
    server.db.execute(f"UPDATE store.trace SET events = 470000 WHERE trace_id = {trace}")  # 30 of 94 ms are a part

    def slices(tab):
        return [e["name"] for e in json.loads(received(tab)["buffer"])["traceEvents"] if e.get("cat") == "marker"]

    page = visit(trace)
    assert not overflows(page)
    tab = opened_by(page, page.get_by_role("link", name="0.050 s"))
    assert slices(tab) == ["s4", "s5", "s6"]
    assert tab.url.endswith("&ts=50000000&dur=6000000")
    page.get_by_label("from second").fill("0.065")
    assert slices(opened_by(page, button(page, "Open 30 ms in Perfetto"))) == ["s7", "s8", "s9"]
    assert len(slices(opened_by(page, button(page, "Open all, about 100 MB")))) == 10


def test_text_goes_as_it_is_after_a_login_by_the_dialog(visit, server, archive):
    data = text.encode(in_ms(EVERY_STATE), symbols={0xC000_1000: "io_schedule"})
    page = visit(load(server, data, *archive), in_address=False)
    assert received(opened_by(page, button(page, "Open the original in Perfetto")))["buffer"] == data.decode()


@pytest.mark.long
def test_a_perfetto_trace_goes_as_it_is(visit, server, archive):
    data = perfetto_ftrace.recording(in_ms(EVERY_STATE))
    page = visit(load(server, data, *archive))
    assert received(opened_by(page, button(page, "Open in Perfetto")))["fileName"].endswith(".pftrace")
    assert json.loads(received(opened_by(page, button(page, "Open the timeline in Perfetto")))["buffer"])["traceEvents"]


@pytest.mark.long
def test_each_failure_gives_a_message(visit, server, perfetto):
    trace = load(server, only("failures"))
    page = visit(trace)
    message = page.locator(".progress")

    # The tab is led to another origin, which calls out as Perfetto would.
    page.clock.install()
    page.evaluate("url => { window.open = (open => () => open(url))(window.open) }", f"{server.url}/healthz")
    stranger = opened_by(page, button(page))
    stranger.wait_for_load_state()
    stranger.evaluate("window.heard = []; onmessage = event => heard.push(event.data); opener.postMessage('PONG', '*')")
    page.clock.run_for(1000)
    assert stranger.evaluate("heard") == []
    page.clock.fast_forward(61_000)
    expect(message).to_have_text(f"Perfetto at {perfetto.removesuffix('/ui/')} did not answer.")

    server.db.execute(f"UPDATE store.trace SET on_demand = true WHERE trace_id = {trace}")
    button(page).click()
    expect(message).to_have_text(re.compile("could not be fetched: the events of trace .* are not in the database"))

    page.evaluate("window.open = () => null")
    button(page).click()
    expect(message).to_contain_text("Allow pop-ups")


def test_the_form_restores_the_detail(visit, server, archive):
    page = visit(load(server, only("restored"), *archive, "--detail", "on-demand"))
    button(page, "Restore the detail").click()
    expect(button(page)).to_be_visible()
    expect(page.get_by_role("link", name="0.027 s").first).to_be_visible()
