"""The binary as a Lambda function: a stand-in for the Runtime API, which hands it one event at a time."""

import json
import re
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Queue

from conftest import PATIENCE_SECONDS, Handler, Json, clean_environment, listening, serving

# A streamed reply is its head as JSON, these bytes, and its body.
END_OF_HEAD = bytes(8)


@dataclass
class Reply:
    payload: bytes
    is_streamed: bool


class Function:
    def __init__(self) -> None:
        self.events: Queue[Json | None] = Queue()
        self.replies: Queue[Reply] = Queue()
        self.invocations = 0
        self._turn = threading.Lock()

    def invoke(self, event: Json) -> Reply:
        with self._turn:
            self.invocations += 1
            self.events.put(event)
            return self.replies.get(timeout=PATIENCE_SECONDS)


class RuntimeApi(Handler):
    protocol_version = "HTTP/1.1"
    function: Function

    def do_GET(self) -> None:
        event = self.function.events.get()
        if event is None:
            self.close_connection = True
            return
        body = json.dumps(event).encode()
        headers = {
            "Content-Length": str(len(body)),
            "Lambda-Runtime-Aws-Request-Id": str(uuid.uuid4()),
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + PATIENCE_SECONDS) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:dynask",
        }
        self.begin(200, headers)
        self.wfile.write(body)

    def do_POST(self) -> None:
        payload = self.body() if "Content-Length" in self.headers else self.chunks()
        self.begin(202, {"Content-Length": "0"})
        self.function.replies.put(Reply(payload, self.headers["Lambda-Runtime-Function-Response-Mode"] == "streaming"))

    def chunks(self) -> bytes:
        whole = b""
        while size := int(self.rfile.readline(), 16):
            whole += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return whole

    def handle(self) -> None:
        # The function is killed with its connection open.
        with suppress(ConnectionError):
            super().handle()


@contextmanager
def running(command: Sequence[str | Path], folder: Path, variables: dict[str, str]) -> Iterator[Function]:
    """Starts a function in `folder`, where its log goes to the file `log`."""
    function = Function()
    with listening(type("Api", (RuntimeApi,), {"function": function})) as url, (folder / "log").open("wb") as log:
        env = clean_environment(
            AWS_LAMBDA_RUNTIME_API=url.removeprefix("http://"),
            AWS_LAMBDA_FUNCTION_NAME="dynask",
            AWS_LAMBDA_FUNCTION_VERSION="1",
            AWS_LAMBDA_FUNCTION_MEMORY_SIZE="512",
            LAMBDA_TASK_ROOT=str(folder),
            **variables,
        )
        process = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log)
        try:
            yield function
        finally:
            process.kill()
            process.wait()
            function.events.put(None)


@contextmanager
def sample_tables(binary: Path, folder: Path) -> Iterator[dict[str, str]]:
    """Gives the variables with which a function reads the sample shop from a demo's embedded DynamoDB."""
    with serving(binary, folder, "--demo") as demo:
        dynamodb = re.search(r"The embedded DynamoDB is at (http://127\.0\.0\.1:\d+)", demo.greeting)
        assert dynamodb, demo.greeting
        yield {
            "AWS_ENDPOINT_URL": dynamodb[1],
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }
