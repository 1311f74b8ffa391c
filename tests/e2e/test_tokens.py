"""`tracedock token`, and whom the server lets into which project."""

import base64
import hashlib
import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from support.browser import shared_browser
from support.kafka import small_trace
from support.roles import AS_MAINTAINER
from support.server import serving, serving_new_database

COMMITS = "/api/v1/commits"
COMMIT = b"1" * 40 + b"\n"


@pytest.fixture(scope="module")
def server(postgres, template):
    with serving_new_database(postgres, template, "--anonymous-read", "first,second") as running:
        yield running


@pytest.fixture(scope="module")
def uploads(server, tmp_path_factory):
    """The address of an upload in each project."""
    path = tmp_path_factory.mktemp("tokens") / "trace"
    addresses = {}
    for project in ["first", "second", "private"]:
        path.write_bytes(small_trace(project))
        outcome = server.run.json("ingest", path, "--project", project, "--build", f"of-{project}")
        addresses[project] = f"/api/v1/uploads/{outcome['upload_id']}"
    return addresses


def basic(token, user="anyone"):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()}


def test_a_token_is_printed_once_stored_hashed_and_works_until_it_is_removed(server):
    def token_command(*words):
        return server.run("token", *words, env=AS_MAINTAINER).stdout

    printed = token_command("add", "lab", "--scope", "read", "--scope", "upload", "--project", "p")
    assert re.fullmatch(r"tdk_[0-9a-f]{64}\n", printed)
    token = printed.strip()
    digest, row = server.db.one("SELECT sha256, token::text FROM store.token WHERE name = 'lab'")
    assert (digest, token in row) == (hashlib.sha256(token.encode()).hexdigest(), False)
    assert token_command("list", "--project", "p").endswith("  lab  project=p  scope=upload,read\n")

    assert server.get("/", token).status == 200
    assert server.get("/", headers=basic(token)).status == 200
    assert token_command("remove", "lab") == "Removed the token lab of project p.\n"
    refused = server.get("/", token)
    assert (refused.status, refused.headers["WWW-Authenticate"].split()[0]) == (401, "Basic")
    assert token_command("list", "--project", "p") == "There is no token.\n"
    for address in [f"/?search={token}", f"/?search=token%3D{token}+", f"/metrics/{token}", f"/&token={token}"]:
        assert server.get(address, server.token("read")).status == 400
    server.await_log("GET - 400")
    assert "token lab of p" in server.log
    assert token not in server.log


def test_names_are_unique_within_a_project(server):
    added = server.run.json("token", "add", "twin", "--scope", "write,read")
    assert (added["project"], added["scopes"]) == ("default", ["read", "write"])
    other = server.new_token("read", "q", name="twin")
    for words, status, complaint in [
        (["add", "twin", "--scope", "read"], 2, "already"),
        (["add", "new"], 2, "give --scope"),
        (["add", "new", "--scope", "admin"], 2, '"admin"'),
        (["add", "a\nb", "--scope", "read"], 2, "plain text"),
        (["add", "new", "--scope", "read", "--project", ""], 2, "--project is empty"),
        (["remove", "twin"], 2, "give --project"),
        (["remove", "nobody"], 5, "no token"),
    ]:
        done = server.run("token", *words, check=False)
        assert (done.returncode, done.stdout, complaint in done.stderr) == (status, "", True), done.stderr
    server.run("token", "remove", "twin", "--project", "q")
    assert [server.get("/", token).status for token in (added["token"], other)] == [200, 401]


def test_a_deployment_adds_its_token_at_every_start_but_cannot_revive_it(server, tmp_path):
    path = tmp_path / "token"
    add = ["token", "add", "start", "--scope", "read", "--token-file", path]
    assert server.run(*add).stdout == ""
    token = path.read_text().strip()
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(b"\xef\xbb\xbf" + token.encode() + b"\r\n")
    assert "token" not in server.run.json(*add)
    assert server.get("/", token).status == 200
    assert server.run(*add, "--scope", "write", check=False).returncode == 2

    server.run("token", "remove", "start")
    assert "was removed" in server.run(*add).stderr
    assert server.get("/", token).status == 401
    path.write_text("password")
    assert "32 to 256" in server.run(*add, check=False).stderr


@pytest.mark.parametrize(
    "login", ["", "Bearer", "Basic", "Basic !", "Basic AA==", "Basic Og==", "Digest x", "Bearer ÿ"]
)
def test_a_broken_login_is_not_taken_for_none(server, uploads, login):
    assert server.get(uploads["first"], headers={"Authorization": login}).refusal == (401, "unauthorized")


def test_open_projects_are_read_without_a_token_and_objects_lead_to_theirs(server, uploads):
    def statuses(token):
        return {project: server.get(address, token).status for project, address in uploads.items()}

    # 401, so that a browser asks; and the same for what does not exist.
    assert statuses(None) == {"first": 200, "second": 200, "private": 401}
    assert server.get("/api/v1/uploads/none").status == 401
    assert statuses(server.token("read", "private")) == {"first": 200, "second": 200, "private": 200}
    assert statuses(server.token("read", "other")) == {"first": 200, "second": 200, "private": 404}
    assert server.get(uploads["second"], params={"project": "first"}).status == 404

    assert "of-first" in server.get("/").text
    assert "of-second" in server.get("/?project=second").text
    assert server.get("/?project=private").status == 401
    assert server.get("/?project=private", server.token("read", "other")).status == 404
    assert server.get("/?project=first&project=private").status == 400


def test_a_site_that_points_its_name_at_the_loopback_reads_nothing(server, uploads):
    def status(server, host, token=None):
        return server.get(uploads["first"], token, headers={"Host": host}).status

    for host in ["localhost:8080", "LOCALHOST", "dock.localhost", "127.0.0.1", "[::1]:80", "upstream_1"]:
        assert status(server, host) == 200, host
    for host in ["evil.invalid", "localhost.evil.invalid:8080", "127.0.0.1.evil.invalid", "dock.invalid"]:
        assert status(server, host) == 401, host
    assert status(server, "evil.invalid", server.token("read", "first")) == 200
    with serving(server.db, "--anonymous-read", "first", "--public-url", "https://Dock.invalid:8443/a") as proxied:
        assert [status(proxied, host) for host in ["dock.invalid", "127.0.0.1:1", "evil.invalid"]] == [200, 200, 401]


def test_nobody_changes_a_project_but_with_its_token(server):
    token = server.token("write", "other")
    assert server.post(COMMITS, None, COMMIT, params={"project": "first"}).refusal == (401, "unauthorized")
    for project in ["first", "private"]:
        assert server.post(COMMITS, token, COMMIT, params={"project": project}).refusal == (403, "forbidden")
    assert server.post(COMMITS, token, COMMIT, params={"project": "other"}).json["project"] == "other"


def test_another_site_cannot_post_with_a_browsers_login(server):
    login = basic(server.token("write"))
    for headers in [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": server.url},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        assert server.post(COMMITS, None, COMMIT, headers=login | headers).refusal == (403, "cross_site")
    assert server.db.value("SELECT count(*) FROM commit WHERE project = 'default'") == 0
    for headers in [{"Sec-Fetch-Site": "same-origin"}, {"Origin": server.url}]:
        assert server.post(COMMITS, None, COMMIT, headers=login | headers).status == 200
    assert server.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status == 200
    preflight = server.request("OPTIONS", COMMITS, headers={"Origin": "http://127.0.0.1:1"})
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (405, None)


def test_signing_in_refuses_the_old_token_and_returns_to_the_page(server):
    old, new = server.token("read", "other"), server.token("read", "private")
    page = server.get("/metrics/?project=private", old)
    link = urljoin("/metrics/", re.findall(r'href="([^"]*sign-in[^"]*)"', page.text)[0].replace("&amp;", "&"))
    assert [server.get(link, token).status for token in (None, old)] == [401, 401]
    assert server.get(link, new).headers["Location"] == "./metrics/?project=private"
    for elsewhere in ["//example.invalid", "https://example.invalid", "\\\\example.invalid", "a\r\nb: c"]:
        location = server.get("/sign-in", new, params={"next": elsewhere}).headers["Location"]
        assert re.fullmatch(r"\./[\w/%.]+", location)


def test_rates_hold_for_each_token_and_wrong_ones_lock_nobody_out(server):
    busy, calm = server.token("read"), server.token("read", "other")
    with serving(server.db, "--max-requests", 2, "--max-failed-logins", 2) as strict:
        assert [strict.get("/", "wrong").status for _ in range(3)] == [401, 401, 429]
        replies = [strict.get("/", busy) for _ in range(3)]
        assert [reply.status for reply in replies] == [200, 200, 429]
        assert 1 <= int(replies[2].headers["Retry-After"]) <= 60
        assert strict.get("/", calm).status == 200
        assert strict.get("/healthz").status == 200


@pytest.mark.long
@pytest.mark.plain_only
def test_in_a_browser_a_login_can_be_changed_and_no_other_site_can_use_it(server):
    answers = [server.token("read,write", "old"), server.token("read", "new")]

    def give_token(event):
        login = {"response": "ProvideCredentials", "username": "me", "password": answers.pop(0)}
        devtools.send("Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": login})

    form = f'<form method="post" enctype="text/plain" action="{server.url}{COMMITS}"><button>Send</button></form>'
    with shared_browser().new_context() as context:
        page = context.new_page()
        devtools = context.new_cdp_session(page)  # which stands in for the dialog that asks for a password
        devtools.on("Fetch.authRequired", give_token)
        devtools.on(
            "Fetch.requestPaused",
            lambda event: devtools.send("Fetch.continueRequest", {"requestId": event["requestId"]}),
        )
        devtools.send("Fetch.enable", {"handleAuthRequests": True})
        assert page.goto(f"{server.url}/?project=old").status == 200

        page.goto(f"data:text/html,{form}")
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("cross_site")

        assert page.goto(f"{server.url}/metrics/?project=new").status == 404
        page.get_by_role("link", name="Sign in with another").click()
        page.wait_for_url(f"{server.url}/metrics/?project=new")
        assert (page.reload().status, answers) == (200, [])
