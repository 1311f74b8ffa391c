"""Holds the server's answers to server/openapi.json."""

import functools
import json
import re
from dataclasses import dataclass
from email.message import Message
from typing import Any

import jsonschema_rs

from support.stack import ROOT

FILE = ROOT / "server/openapi.json"
SPEC = json.loads(FILE.read_text())
STATUS_OF_CODE = {
    code: int(status)
    for status, codes in SPEC["components"]["schemas"]["Error"]["x-statuses"].items()
    for code in codes
}


def resolve(node: Any) -> Any:
    if "$ref" not in node:
        return node
    return functools.reduce(lambda parent, name: parent[name], node["$ref"].split("/")[1:], SPEC)


@dataclass(frozen=True)
class Operation:
    method: str
    path: str

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def spec(self) -> Any:
        return SPEC["paths"][self.path][self.method.lower()]

    @property
    def scopes(self) -> set[str]:
        return set(self.spec["x-scopes"])

    def parameters(self, place: str) -> set[str]:
        return {each["name"] for each in map(resolve, self.spec.get("parameters", [])) if each["in"] == place}

    def matches(self, method: str, path: str) -> bool:
        pattern = ".+".join(map(re.escape, re.split(r"\{\w+\}", self.path)))
        return self.method == method.replace("HEAD", "GET") and bool(re.fullmatch(pattern, path))


OPERATIONS = [Operation(method.upper(), path) for path, methods in SPEC["paths"].items() for method in methods]


def operation_for(method: str, path: str) -> Operation | None:
    """The path may begin with the prefix of a --public-url. The longest route that fits is taken."""
    tails = [path[slash.start() :] for slash in re.finditer("/", path)] + ["/"]
    fitting = (
        each for tail in tails for each in sorted(OPERATIONS, key=lambda o: -len(o.path)) if each.matches(method, tail)
    )
    return next(fitting, None)


@functools.cache
def validator(schema: str) -> Any:
    return jsonschema_rs.Draft202012Validator({**json.loads(schema), "components": SPEC["components"]})


def validate(value: object, schema: object, what: str) -> None:
    faults = [
        f"{fault.instance_path}: {fault.message[:500]}" for fault in validator(json.dumps(schema)).iter_errors(value)
    ]
    assert not faults, f"{what} does not fit {FILE.name}: {faults}"


def described(method: str, path: str, status: int) -> Any:
    operation = operation_for(method, path)
    refusals = {"4XX": {"$ref": "#/components/responses/Refusal"}}
    responses = operation.spec["responses"] if operation else refusals
    response = responses.get(str(status)) or responses.get(f"{status // 100}XX")
    assert response, f"{FILE.name} has no {status} for {method} {path}"
    return resolve(response)


def check_response(method: str, path: str, status: int, headers: Message, body: bytes) -> None:
    what = f"the {status} for {method} {path}"
    response = described(method, path.partition("?")[0], status)
    for name, header in response.get("headers", {}).items():
        assert name in headers or not header.get("required"), f"{what} lacks {name}"
        if name in headers:
            is_number = header["schema"]["type"] == "integer"
            validate(int(headers[name]) if is_number else headers[name], header["schema"], f"{name} of {what}")
    if "content" not in response:
        assert not body, f"{what} has a body"
        return
    content_type = headers.get_content_type()
    assert content_type in response["content"], f"{FILE.name} has no {content_type} as {what}"
    if content_type != "application/json" or method == "HEAD":
        return
    value = json.loads(body)
    validate(value, response["content"][content_type].get("schema", {}), what)
    if list(value) == ["error"]:
        assert STATUS_OF_CODE[value["error"]["code"]] == status, f"{FILE.name} has another status for {value}"
