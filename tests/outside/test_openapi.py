"""Holds openapi.yaml to the real requests and replies."""

import json
from collections.abc import Callable
from http.client import HTTPConnection

import yaml
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from conftest import ROOT, Json, ScriptedClaude
from stack import Stack

SPEC = yaml.safe_load((ROOT / "openapi.yaml").read_text())
WEEKS = {"where": "order_date > current_date - 40", "group_by": ["week"], "metrics": ["avg(ship_date - order_date)"]}
QUESTION = {
    "question": "And by week?",
    "history": [{"question": "a", "answer": "b", "calls": [{"tool": "query_orders", "input": {}}]}],
    "tool_choice": {"type": "auto"},
    "language": "ja",
}


def resolved(part: Json) -> Json:
    if "$ref" not in part:
        return part
    _, components, kind, name = part["$ref"].split("/")
    return SPEC[components][kind][name]


def conform(value: object, schema: Json) -> None:
    Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


def exchange(url: str, path: str, body: Json | None) -> tuple[int, list]:
    """Checks one reply against the spec, and gives its status and its values."""
    connection = HTTPConnection(url.removeprefix("http://"))
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    method = "get" if body is None else "post"
    connection.request(method.upper(), path, body if body is None else json.dumps(body), headers)
    reply, operation = connection.getresponse(), SPEC["paths"][path][method]
    text, kind = reply.read().decode(), reply.headers.get_content_type()
    promised = resolved(operation["responses"].get(str(reply.status)) or operation["responses"]["default"])
    headers = promised.get("headers", {})
    assert all(name in reply.headers for name in headers if headers[name].get("required"))
    assert all(name in headers for name in reply.headers if name.startswith("x-dynask-"))
    assert "x-request-id" in reply.headers
    if kind == "text/event-stream":
        events = (event.removeprefix("event: ").split("\ndata: ") for event in text.strip().split("\n\n"))
        values = [{"event": name, "data": json.loads(data)} for name, data in events]
    else:
        values = [json.loads(text) if kind == "application/json" else text]
    for value in values:
        conform(value, promised["content"][kind]["schema"])
    if reply.status == 200 and body:
        conform(body, resolved(operation["requestBody"])["content"]["application/json"]["schema"])
    return reply.status, values


def test_the_spec_is_valid() -> None:
    validate(SPEC)


def test_replies_and_events_of_each_status(serve: Callable[..., str], claude: ScriptedClaude) -> None:
    cases = [("50000", "Done.", "complete"), ("50000", "It was 98765.", "unverified"), ("3", "Done.", "partial")]
    for cap, text, status in cases:
        url = serve(**claude.environment, DYNASK_MAX_READ_UNITS=cap)
        for _ in range(2):
            claude.will_call("query_orders", {"date": "never"})
            claude.will_call("aggregate_orders", WEEKS)
            claude.will_say(text)
        assert exchange(url, "/ask", QUESTION)[1][0]["status"] == status
        names = {event["event"] for event in exchange(url, "/ask/stream", QUESTION)[1]}
        assert names == {"tool_call", "tool_result", "text", "done"}


def test_other_routes_and_failures(serve: Callable[..., str], claude: ScriptedClaude) -> None:
    url = serve(**claude.environment)
    cases = [
        ("/", None, 200),
        ("/export", {"tool": "aggregate_orders", "input": WEEKS}, 200),
        ("/call", {"tool": "aggregate_orders", "input": WEEKS, "whole": True}, 200),
        ("/call", {"tool": "query_orders", "input": {"date": "never"}}, 200),
        ("/call", {"tool": "query_orders"}, 400),
        ("/export", {"tool": "none", "input": {}}, 400),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, 200),
        ("/ask", {}, 400),
        ("/ask", {"question": "x" * 8001}, 413),
        ("/ask", QUESTION, 502),
        ("/ask/stream", {}, 400),
        ("/ask/stream", QUESTION, 200),
    ]
    assert [exchange(url, path, body)[0] for path, body, _ in cases] == [status for *_, status in cases]
    assert {path for path, *_ in cases} == set(SPEC["paths"])


def test_a_descriptions_call_can_be_sent_back(serve: Callable[..., str]) -> None:
    url = serve()
    _, (first,) = exchange(url, "/call", {"tool": "aggregate_orders", "input": WEEKS, "language": "ja"})
    call = first["description"]["call"]
    _, (again,) = exchange(url, "/call", call)
    assert again["result"]["rows"] == first["result"]["rows"]
    _, (csv,) = exchange(url, "/export", {**call, "labels": True})
    assert first["description"]["columns"][0]["label"] in csv.splitlines()[0]


def test_the_stack_has_just_these_routes() -> None:
    deployed = {route.split()[1].removeprefix("/app") for route in Stack({}).routes}
    assert deployed == set(SPEC["paths"])
