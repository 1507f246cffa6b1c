"""Fixtures for tests that drive the real binary from outside, on loopback and with no credentials."""

import json
import os
import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import postgres

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 60

Json = dict[str, Any]


def clean_environment(**variables: str) -> dict[str, str]:
    """Inherits nothing, so that a developer's keys and AWS profile cannot reach the binary."""
    return {"AWS_EC2_METADATA_DISABLED": "true", **variables}


def post(url: str, body: Json, headers: dict[str, str]) -> Json:
    request = Request(url, json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_SECONDS) as response:
        return json.load(response)


def call_tool(url: str, tool: str, arguments: Json) -> Json | str:
    """Runs one call on a server, through MCP. A refusal comes back as its message."""
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    result = post(f"{url}/mcp", body, headers)["result"]
    text = result["content"][0]["text"]
    return text if result["isError"] else json.loads(text)


class Handler(BaseHTTPRequestHandler):
    """What the loopback stand-ins share."""

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"]))

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        self.begin(status, {"Content-Type": "application/json", **(headers or {})})
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps request lines out of a failing test's output."""


@contextmanager
def listening(handler: type[Handler]) -> Iterator[str]:
    """Serves on a free loopback port, and gives the URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class Turn:
    """One scripted reply: its content blocks, each as it starts and with its deltas."""

    blocks: list[tuple[Json, list[Json]]]
    stop_reason: str
    delay: float
    hold: threading.Event | None = None

    def events(self, model: str) -> Iterator[Json]:
        usage = {"input_tokens": 100, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
        yield {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}
        for index, (block, deltas) in enumerate(self.blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        if self.hold:
            self.hold.wait(PATIENCE_SECONDS)
        yield {"type": "message_delta", "delta": {"stop_reason": self.stop_reason}, "usage": {"output_tokens": 20}}
        yield {"type": "message_stop"}


class ScriptedClaude:
    """A Messages API that streams the turns it was given, in order, and answers 400 once they run out."""

    def __init__(self) -> None:
        self.requests: list[Json] = []
        self.environment: dict[str, str] = {}
        self.turns: deque[Turn] = deque()
        self.calls = 0

    def will_call(self, tool: str, arguments: Json, *, delay: float = 0) -> None:
        """`delay` is the seconds to wait before each event."""
        self.calls += 1
        block = {"type": "tool_use", "id": f"toolu_{self.calls}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        self.turns.append(Turn([(block, [delta])], "tool_use", delay))

    def will_say(
        self, text: str, *, stop_reason: str = "end_turn", delay: float = 0, hold: threading.Event | None = None
    ) -> None:
        """Streams a word at a time. With `hold`, the turn stays open after its last word until that is set."""
        deltas = [{"type": "text_delta", "text": word} for word in re.findall(r"\s*\S+", text)]
        self.turns.append(Turn([({"type": "text", "text": ""}, deltas)], stop_reason, delay, hold))

    def answer(self, handler: Handler) -> None:
        request = json.loads(handler.body())
        self.requests.append(request)
        if not self.turns:
            error = {"type": "invalid_request_error", "message": "the script has no more turns"}
            handler.send_json(400, {"type": "error", "error": error})
            return
        turn = self.turns.popleft()
        handler.begin(200, {"Content-Type": "text/event-stream"})
        # dynask hangs up when its own client leaves.
        with suppress(ConnectionError):
            for event in turn.events(request["model"]):
                time.sleep(turn.delay)
                handler.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


@pytest.fixture
def claude() -> Iterator[ScriptedClaude]:
    """Give its `environment` to the binary to use it."""
    script = ScriptedClaude()

    class Messages(Handler):
        def do_POST(self) -> None:
            script.answer(self)

    with listening(Messages) as url:
        script.environment = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url}
        yield script


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("DYNASK_BINARY", ROOT / "target/debug/dynask")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} is missing: run `cargo build`, or set DYNASK_BINARY", pytrace=False)
    return path


@dataclass
class Server:
    url: str
    # What it wrote to standard error while it started.
    greeting: str


@contextmanager
def serving(binary: Path, folder: Path, *options: str, **variables: str) -> Iterator[Server]:
    """Runs `dynask serve` in a folder, on a free port."""
    log = folder / "stderr"
    with log.open("wb") as stderr:
        command = [binary, "serve", *options, "--port", "0"]
        process = subprocess.Popen(command, env=clean_environment(**variables), cwd=folder, stderr=stderr)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            greeting = log.read_text(errors="replace")
            # The line must have ended, or the port might be only half written.
            if ready := re.search(r"dynask is at (http://127\.0\.0\.1:\d+).*\n", greeting):
                yield Server(ready[1], greeting)
                return
            time.sleep(0.05)
        pytest.fail(f"dynask serve did not start:\n{log.read_text()}", pytrace=False)
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving_tables(
    binary: Path, folders: pytest.TempPathFactory, config: str, load: Callable[[str], None]
) -> Iterator[str]:
    """Serves a config whose tables `load` puts in the embedded DynamoDB of a demo, and gives the server's URL."""
    with serving(binary, folders.mktemp("demo"), "--demo") as demo:
        dynamodb = re.search(r"The embedded DynamoDB is at (http://127\.0\.0\.1:\d+)", demo.greeting)
        assert dynamodb, demo.greeting
        load(dynamodb[1])
        folder = folders.mktemp("tables")
        (folder / "dynask.toml").write_text(config)
        variables = {
            "AWS_ENDPOINT_URL": dynamodb[1],
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }
        with serving(binary, folder, "--config", "dynask.toml", **variables) as server:
            yield server.url


@pytest.fixture
def serve(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., str]]:
    """`serve(NAME=value, ...)` starts the demo with those variables, and gives its URL."""

    def start(**variables: str) -> str:
        # An empty folder, so that no dynask.toml is picked up.
        folder = tmp_path_factory.mktemp("serve")
        return cleanup.enter_context(serving(binary, folder, "--demo", **variables)).url

    with ExitStack() as cleanup:
        yield start


@pytest.fixture(scope="module")
def psql() -> Iterator[postgres.Psql]:
    with postgres.running() as run:
        yield run
