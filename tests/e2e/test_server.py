"""The server's HTTP: addresses, bodies, limits, TLS, probes and stopping. Commits stand for any route with a body."""

import hashlib
import http.client
import json
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

from support.kafka import eventually, loads_held
from support.monitor import Monitor
from support.server import serving, serving_new_database
from support.tls import certificate

COMMITS = "/api/v1/commits"
WATCHED = ("--monitor-listen", "127.0.0.1:0")
KAFKA_UP = 'tracedock_server_dependency_up{dependency="kafka"}'
MIB = 1 << 20


@pytest.fixture(scope="module")
def server(postgres, template):
    with serving_new_database(postgres, template, *WATCHED, "--max-blob-size", "2MiB", "--spool-room", "3MiB") as own:
        yield own


@pytest.fixture(scope="module")
def token(server):
    return server.token()


def commits(seed, count=1):
    return "".join(hashlib.sha1(f"{seed} {n}".encode()).hexdigest() + "\n" for n in range(count)).encode()


def is_stored(server, lines):
    return server.db.value("SELECT count(*) > 0 FROM commit WHERE commit = %s", lines[:40].decode())


def begin_post(server, token, *headers):
    client = server.socket()
    lines = [f"POST {COMMITS} HTTP/1.1", "Host: h", f"Authorization: Bearer {token}", *headers, "", ""]
    client.sendall("\r\n".join(lines).encode())
    return client


def begin_body(server, token, size):
    """Returns once the server has admitted the request."""
    client = begin_post(server, token, f"Content-Length: {size}", "Expect: 100-continue")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return client


def answer(client):
    """The status, and the code if it is one of our errors."""
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        is_json = response.headers["Content-Type"] == "application/json"
        return response.status, json.load(response).get("error", {}).get("code") if is_json else None


def curl(*words):
    command = ["curl", "--disable", "--silent", "--noproxy", "*", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def test_unknown_addresses_methods_and_parameters(server, token):
    assert server.get("/api/v1/nothing", token).refusal == (404, "not_found")
    page = server.get("/verdicts/<blink>", token)
    assert (page.status, page.headers.get_content_type(), "<blink>" in page.text) == (404, "text/html", False)
    wrong = server.get(COMMITS, token)
    assert (wrong.refusal, wrong.headers["Allow"]) == ((405, "bad_method"), "POST")
    assert server.get(f"{server.url}/healthz").text == "ok\n"
    assert server.request("DELETE", "/", token).headers["Allow"] == "GET, HEAD"
    assert '"brunch"' in server.post(f"{COMMITS}?brunch=main", token).json["error"]["message"]


@pytest.mark.parametrize("bad", ["%00", "a%00b", "%ff", "%c0%af", "%ed%a0%80", "%", "%zz"])
def test_an_address_is_utf8_without_nul(server, token, bad):
    for path in [f"/api/v1/uploads/{bad}", f"/api/v1/uploads/1?wait={bad}", f"/api/v1/uploads/1?{bad}=1"]:
        assert server.get(path, token).refusal == (400, "usage")


def test_a_subject_may_hold_slashes_encoded_or_not(server, token):
    server.run("ingest", "--build", "1", "--metric", "a/b+c=1ms")
    for path, root in [("/metrics/a%2Fb+c", ".."), ("/metrics/a/b%2Bc", "../..")]:
        page = server.get(path, token)
        assert (page.status, "a/b+c" in page.text, f'href="{root}/sign-in' in page.text) == (200, True, True)


def test_head_and_get_share_their_headers_and_a_connection(server, token):
    with closing(server.connect()) as connection:
        replies = []
        for method, login in [("HEAD", token), ("GET", "wrong"), ("GET", token)]:
            connection.request(method, "/", headers={"Authorization": f"Bearer {login}"})
            response = connection.getresponse()
            replies.append((response.headers, response.read()))
            assert not response.will_close
    (head, nothing), _, (_, page) = replies
    assert (nothing, int(head["Content-Length"])) == (b"", len(page))
    for headers, _ in replies:
        assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
        assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")
        assert (headers["Referrer-Policy"], headers["Cross-Origin-Opener-Policy"]) == ("same-origin", None)


def test_a_body_is_the_file_with_or_without_a_length(server, token, tmp_path):
    lines = commits("chunked", 5000)
    assert server.post(COMMITS, token, (lines[at : at + 999] for at in range(0, len(lines), 999))).json["new"] == 5000
    (tmp_path / "list").write_bytes(commits("curl", 3))
    login = ["--user", f":{token}", server.url + COMMITS]
    assert json.loads(curl("--data-binary", f"@{tmp_path}/list", *login))["new"] == 3
    assert "not -F" in json.loads(curl("--form", f"file=@{tmp_path}/list", *login))["error"]["message"]


def test_a_client_that_is_still_sending_hears_its_refusal(server, token, tmp_path):
    big = bytes(24 * MIB)  # more than the sockets hold
    assert server.post(COMMITS, "wrong", big).refusal == (401, "unauthorized")
    assert server.post(COMMITS, token, big).refusal == (413, "too_large")
    assert server.post(COMMITS, token, iter([big])).refusal == (413, "too_large")
    (tmp_path / "big").write_bytes(big)
    post = ["--user", f":{token}", "--data-binary", f"@{tmp_path}/big", server.url + COMMITS]
    assert "too_large" in curl("--header", "Expect:", *post)
    assert curl("--expect100-timeout", 60, "--write-out", "%{http_code} %{size_upload}", *post).endswith("413 0")


def test_a_body_that_is_cut_short_reaches_no_handler(server, token):
    lines = commits("cut")
    monitor, series = Monitor(server), f'tracedock_server_requests_total{{route="{COMMITS}",method="POST",status="0"}}'
    before = monitor.metrics().get(series, 0)
    for header, sent in [("Content-Length: 82", lines), ("Transfer-Encoding: chunked", b"29\r\n" + lines + b"\r\n")]:
        with begin_post(server, token, header) as client:
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            assert client.recv(100) == b""
    monitor.await_metric(series, before + 2)
    monitor.await_metric("tracedock_server_spool_bytes", 0)
    assert not is_stored(server, lines)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["Content-Length: 1", "Content-Length: 2"], (400, "usage")),
        (["Content-Length: 0", "Content-Length: 2"], (400, "usage")),
        (["Content-Length: 1", "Transfer-Encoding: chunked"], (400, "usage")),
        (["Transfer-Encoding: gzip"], (400, "usage")),
        ([f"Content-Length: {2**64 - 1}"], (413, "too_large")),
        ([f"Padding: {'x' * 33000}"], (431, "headers_too_large")),
        (["Content-Length: -1"], (400, None)),
        ([f"Content-Length: {2**64}"], (413, None)),
        (["no colon"], (400, None)),
    ],
    ids=lambda value: str(value)[:40],
)
def test_doubtful_headers_are_refused(server, token, headers, expected):
    with begin_post(server, token, *headers) as client:
        assert answer(client) == expected


@pytest.mark.parametrize("target", ["/?" + "a&" * 10000, "/" + "a" * 200000, "*", "?", "/\xff"], ids=lambda t: t[:4])
def test_strange_first_lines_leave_the_server_standing(server, target):
    with server.socket() as client, suppress(ConnectionError):
        client.sendall(f"GET {target} HTTP/1.1\r\nHost: h\r\n\r\n".encode("latin-1"))
        assert answer(client)[0] in (401, 404, 414, 431)
    assert server.get("/healthz").text == "ok\n"
    Monitor(server).await_metric("tracedock_server_requests_in_flight", 0)


def test_bodies_share_the_spool_room(server, token):
    lines = commits("room")
    with begin_body(server, token, 2 * MIB):
        full = server.post(COMMITS, token, bytes(2 * MIB))
        assert (full.refusal, full.headers["Retry-After"]) == ((503, "busy"), "5")
        assert server.post(COMMITS, token, lines).status == 200
    Monitor(server).await_metric("tracedock_server_spool_bytes", 0)


def test_a_full_server_says_so_and_still_answers_probes(server, token):
    with serving(server.db, "--max-connections", 2) as small:
        with begin_body(small, token, 1), begin_body(small, token, 1):
            assert small.post(COMMITS, token, b"x").refusal == (503, "busy")
            assert small.get("/healthz").status == 200
        eventually(lambda: small.get("/", token).status == 200, "room for a connection")


@pytest.mark.threads
def test_many_clients_share_few_database_connections(server, token):
    with serving(server.db, "--database-connections", 2, env={"PGAPPNAME": "pooled"}) as small:
        with ThreadPoolExecutor(12) as threads:
            assert set(threads.map(lambda _: small.get("/metrics/", token).status, range(36))) == {200}
        connections = server.db.value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pooled'")
        assert 1 <= connections <= 2 + 2  # the probe has its own


@pytest.mark.long
def test_a_request_does_not_wait_for_ever_for_a_database_connection(server, token):
    with serving(server.db, "--database-connections", 1) as small, ThreadPoolExecutor() as threads:
        with loads_held(server.db, "store.run") as next_blocked:
            held = threads.submit(small.get, "/", token)
            next_blocked()
            assert small.get("/api/v1/uploads/1", token).refusal == (503, "busy")
        assert held.result().status == 200


@pytest.mark.long
def test_slow_clients_are_cut_off_and_steady_ones_are_not(server, token):
    def trickle(client, piece):
        with client, pytest.raises(ConnectionError):  # noqa: PT012 (any send may be the one that fails)
            for _ in range(300):
                client.sendall(piece)
                time.sleep(0.1)

    with serving(server.db, "--client-timeout", "2s", "--min-transfer-rate", 100) as strict, ExitStack() as stack:
        silent, headers = stack.enter_context(strict.socket()), strict.socket()
        headers.sendall(b"GET / HTTP/1.1\r\nPadding: ")
        body = begin_body(strict, token, MIB)
        body.sendall(bytes(MIB // 2))  # which must not pay for the rest
        threads = stack.enter_context(ThreadPoolExecutor())
        slow = [threads.submit(trickle, client, b"x") for client in (headers, body)]

        def steadily():
            for n in range(30):
                time.sleep(0.1)
                yield commits(f"steady {n}")

        assert strict.post(COMMITS, token, steadily()).json["new"] == 30
        assert [each.result() for each in slow] == [None, None]
        assert silent.recv(1) == b""


@pytest.mark.long
def test_a_token_that_is_removed_during_a_long_body_stores_nothing(server):
    lines = commits("revoked")
    with begin_body(server, server.new_token(name="leaked"), len(lines)) as client:
        server.run("token", "remove", "leaked")
        time.sleep(1)
        client.sendall(lines)
        assert answer(client) == (401, "unauthorized")


@pytest.mark.long
def test_a_long_body_counts_as_one_request(server, token):
    lines = commits("once")
    with serving(server.db, "--max-requests", 1) as strict, begin_body(strict, token, len(lines)) as client:
        time.sleep(1.1)
        client.sendall(lines)
        assert answer(client) == (200, None)


@pytest.mark.long
@pytest.mark.plain_only
def test_a_job_that_outgrows_its_memory_is_killed(server, token):
    with serving(server.db, "--max-memory", "1MiB") as small:
        reply = small.post(COMMITS, token, (b"\n" * MIB for _ in range(300)))
        assert (reply.refusal, "--max-memory" in reply.text) == ((422, "worker_crashed"), True)
        assert small.post(COMMITS, token, commits("after")).status == 200


def test_stopping_finishes_the_requests_in_flight(server, token):
    with serving(server.db, *WATCHED) as leaving:
        lines = commits("in flight")
        with begin_body(leaving, token, len(lines)) as client:
            leaving.process.send_signal(signal.SIGTERM)
            leaving.await_log("stopping, with 1 ")
            Monitor(leaving).await_unready("stopping")
            with pytest.raises(ConnectionRefusedError):
                leaving.socket()
            client.sendall(lines)
            assert answer(client) == (200, None)
        assert leaving.process.wait(60) == 0


@pytest.mark.plain_only
def test_stopping_waits_no_longer_than_its_grace(server, token):
    with serving(server.db, "--drain-timeout", "100ms") as leaving, begin_body(leaving, token, 1):
        assert leaving.stop() == 0
        assert "giving up 1 requests" in leaving.log


@pytest.mark.parametrize("prefix", ["/perf/dock", "/verdicts"])
def test_a_prefix_works_whether_or_not_the_proxy_strips_it(server, token, prefix):
    origin = "https://proxy.invalid"
    with serving(server.db, "--public-url", f"{origin}{prefix}/") as proxied:
        for path in [prefix, f"{prefix}/", "/"]:
            assert f'href="{prefix}/sign-in' in proxied.get(path, token).text
        for start in [prefix, ""]:
            assert f'href="{prefix}/sign-in' in proxied.get(f"{start}/metrics/", token).text
            assert proxied.get(f"{start}/verdicts/1").status == 401
            assert proxied.get(f"{start}/api/v1/nothing", token).refusal == (404, "not_found")
        assert proxied.post(COMMITS, token, commits("proxy"), headers={"Origin": origin}).status == 200


def test_tls(server, token, tmp_path):
    cert, key = certificate(tmp_path / "server")
    with serving(server.db, "--tls-cert-file", cert, "--tls-key-file", key) as secure:
        assert secure.post(COMMITS, token, commits("tls", 2000)).json["new"] == 2000
        assert secure.post(COMMITS, "wrong", bytes(24 * MIB)).refusal == (401, "unauthorized")
        with secure.socket() as plain, suppress(ConnectionError):
            plain.sendall(b"GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n")
            assert b"HTTP" not in plain.recv(100)
    other_key = certificate(tmp_path / "other")[1]
    for flags in [["--tls-cert-file", cert], ["--tls-cert-file", cert, "--tls-key-file", other_key]]:
        done = server.run("serve", "--listen", "127.0.0.1:0", *flags, check=False)
        assert (done.returncode, "--tls-key-file" in done.stderr) == (2, True)


def test_wrong_settings_stop_it_at_once(server):
    for flags in [
        ["--listen", f"127.0.0.1:{server.port}"],
        ["--max-connections", 0],
        ["--client-timeout", "10ms"],
        ["--public-url", "proxy.invalid/path"],
    ]:
        assert server.run("serve", *flags, env={"TRACEDOCK_LISTEN": "127.0.0.1:0"}, check=False).returncode == 2


def test_metrics_count_by_route_and_are_not_on_the_public_port(server, token):
    monitor = Monitor(server)
    monitor.await_ready()
    assert server.get("/readyz").text == "ok\n"
    assert server.get("/metrics", token).status == 404
    server.get("/api/v1/verdicts/7", server.token("upload"))
    route = 'route="/api/v1/verdicts/{verdict_id}",method="GET"'
    monitor.await_metric(f'tracedock_server_requests_total{{{route},status="403"}}', 1)
    metrics = monitor.metrics()
    assert metrics[f"tracedock_server_request_seconds_count{{{route}}}"] == 1
    assert metrics['tracedock_server_errors_total{code="forbidden"}'] == 1
    assert metrics['tracedock_server_errors_total{code="rate_limited"}'] == 0
    assert all(name.startswith("tracedock_server_") for name in metrics)


def test_without_its_database_it_starts_and_says_so(server, token):
    name = f"later_{server.db.name}"
    url = urlsplit(server.db.url)._replace(path=f"/{name}").geturl()
    with serving(server.db, *WATCHED, "--database-url", url) as early:
        early.await_log(f"not ready: .*{name}")
        assert [early.get(probe).status for probe in ("/healthz", "/readyz")] == [200, 503]
        outage = early.get("/api/v1/uploads/1", token)
        assert (outage.status, outage.headers["Retry-After"], name in outage.text) == (503, "5", False)


def test_a_lost_database_connection_costs_no_request(server, token):
    assert server.get("/", token).status == 200
    assert server.db.superuser.value(
        "SELECT bool_or(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name = 'tracedock'"
    )
    assert server.get("/", token).status == 200


def test_pages_work_while_kafka_is_down(server, token):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        brokers = f"127.0.0.1:{closed.getsockname()[1]}"
        with serving(server.db, *WATCHED, "--brokers", brokers, "--broker-timeout", "200ms") as alone:
            alone.await_log("kafka_unavailable")
            Monitor(alone).await_ready()
            assert Monitor(alone).metrics()[KAFKA_UP] == 0
            assert alone.get("/", token).status == 200


@pytest.mark.long
def test_a_kafka_that_no_worker_has_seen_is_no_outage(pipeline, db):
    with serving(db, *WATCHED, pipeline=pipeline) as first:
        Monitor(first).await_metric(KAFKA_UP, 1)
