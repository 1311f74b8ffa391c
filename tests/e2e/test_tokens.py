"""`tracedock token`, and what the server makes of tokens."""

import pytest

from support.server import serving_new_database


@pytest.fixture(scope="module")
def server(postgres, template):
    with serving_new_database(postgres, template) as running:
        yield running


def test_a_token_works_until_it_is_removed(server):
    token = server.new_token("read", name="short-lived")
    assert server.get("/sign-in", token).status == 303
    server.run("token", "remove", "short-lived")
    assert server.get("/sign-in", token).status == 401
