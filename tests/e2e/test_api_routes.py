"""Every operation of the OpenAPI file: that the server has it, and whom it lets in."""

import re

import pytest

from support.api_world import CANDIDATE, PROJECT, address, populate
from support.openapi import OPERATIONS, SPEC, STATUS_OF_CODE, check_response
from support.server import serving_new_database
from support.stack import ROOT

PUBLIC_URL = "https://ci.example/perf"
SCOPES = {"upload", "read", "write"}
GUARDED = [operation for operation in OPERATIONS if operation.scopes]
ABSENT = {"upload_id": "0" * 32, "trace_id": "202001010000001", "verdict_id": "999999", "metric": "no/such"}


@pytest.fixture(scope="module")
def world(postgres, template, tmp_path_factory):
    archive = tmp_path_factory.mktemp("archive")
    with serving_new_database(postgres, template, "--archive", archive, "--public-url", PUBLIC_URL) as server:
        yield server, populate(server, tmp_path_factory.mktemp("traces"), archive)


def ask(server, operation, subjects, token, **params):
    body = b"" if operation.method == "POST" else None
    return server.request(operation.method, address(operation, subjects), token, body=body, params=params)


def test_the_table_of_routes_and_the_file_agree():
    rows = re.findall(r'\{"([A-Z]+)", "([^"]+)"(.*?)\},\n', (ROOT / "server/routes.c").read_text(), re.DOTALL)
    table = {
        (method, re.sub(r"\{\w+\}", "{}", path)): {scope.lower() for scope in re.findall(r"TD_SCOPE_(\w+)", rest)}
        for method, path, rest in rows
    }
    assert table == {(each.method, re.sub(r"\{\w+\}", "{}", each.path)): each.scopes for each in OPERATIONS}


def test_the_file_has_every_error_code():
    codes = re.findall(r'X\(TD_E_\w+, "(\w+)"', (ROOT / "base/error.h").read_text())
    assert (
        sorted(codes)
        == sorted(STATUS_OF_CODE)
        == sorted(SPEC["components"]["schemas"]["Error"]["properties"]["code"]["enum"])
    )


def test_the_server_gives_the_file(world):
    assert world[0].get("/api/v1/openapi.json").json == SPEC | {"servers": [{"url": PUBLIC_URL}]}


@pytest.mark.parametrize(
    ("status", "body"),
    [(201, b"{}"), (200, b'{"project": "a", "listed": 1}'), (404, b'{"error": {"code": "usage", "message": ""}}')],
)
def test_an_answer_that_the_file_does_not_describe_fails_its_test(world, status, body):
    headers = world[0].get("/api/v1/openapi.json").headers
    with pytest.raises(AssertionError, match="openapi.json"):
        check_response("POST", "/api/v1/commits", status, headers, body)


def test_who_is_let_in(world, subtests):
    server, subjects = world
    revoked, stranger = server.revoked_token(PROJECT), server.token(project="other")
    for operation in GUARDED:
        with subtests.test(str(operation)):
            lacking = server.token(",".join(sorted(SCOPES - operation.scopes)), PROJECT)
            for token, status in (None, 401), (revoked, 401), (lacking, 403):
                assert ask(server, operation, subjects, token).status == status
                assert ask(server, operation, subjects, token, project=PROJECT).status == status
            for scope in operation.scopes:
                reply = ask(server, operation, subjects, server.token(scope, PROJECT))
                assert reply.status == 200 if operation.method == "GET" else reply.status not in (401, 403, 404)
            named = ask(server, operation, subjects, stranger, project=PROJECT)
            assert named.status == (404 if operation.method == "GET" else 403)


def test_an_object_of_another_project_is_like_one_that_does_not_exist(world, subtests):
    server, subjects = world
    stranger = server.token(project="other")
    for operation in GUARDED:
        with subtests.test(str(operation)):
            reply = ask(server, operation, subjects, stranger)
            assert CANDIDATE not in reply.text and PROJECT not in reply.text
            for name in operation.parameters("path"):
                absent = ask(server, operation, ABSENT, stranger)
                assert reply.status == absent.status == 404
                messages = [re.sub(r"<[^>]*>", "", each.text) for each in (reply, absent)]
                assert messages[0].replace(subjects[name], "") == messages[1].replace(ABSENT[name], "")


def test_the_parameters_are_those_of_the_file(world, subtests):
    server, subjects = world
    for operation in GUARDED:
        with subtests.test(str(operation)):
            reply = ask(server, operation, subjects, server.token(project=PROJECT), misspelt="1")
            assert reply.status == 400
            known = re.search(r"there are ([\w, ]+)", reply.text)
            assert set(known[1].split(", ") if known else []) | {"project"} == operation.parameters("query")
