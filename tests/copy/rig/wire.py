"""The HTTP side of the stand-ins, and the one place where tests watch and disturb their requests."""

import io
import json
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from typing import Protocol

from conftest import Handler, Json, listening


@dataclass
class Request:
    service: str
    method: str
    target: str
    headers: Message
    body: bytes
    operation: str = ""

    @cached_property
    def json(self) -> Json:
        return json.loads(self.body)

    @property
    def caller(self) -> str:
        """The access key that signed it."""
        credential = re.search(r"Credential=([^/]+)/", self.headers.get("Authorization", ""))
        return credential[1] if credential else ""


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """An error as AWS names it. A stand-in or a hook raises it, and the service words it in its own protocol."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Service(Protocol):
    name: str

    def operation(self, request: Request) -> str: ...

    def answer(self, request: Request) -> Response: ...

    def refuse(self, refusal: Refusal) -> Response: ...


class JsonService:
    """What DynamoDB's and Athena's protocols share."""

    content_type: str

    def operation(self, request: Request) -> str:
        return request.headers.get("X-Amz-Target", "").rpartition(".")[2]

    def reply(self, body: Json, status: int = 200) -> Response:
        return Response(status, json.dumps(body).encode(), {"Content-Type": self.content_type})

    def refuse(self, refusal: Refusal) -> Response:
        return self.reply({"__type": refusal.code, "Message": str(refusal)}, refusal.status)


Hook = Callable[[Request], None]


@dataclass
class Traffic:
    """The requests to all the stand-ins of one test. A hook may wait, act or raise a Refusal."""

    requests: list[Request] = field(default_factory=list)
    before: list[Hook] = field(default_factory=list)
    # These run once a request has had its effect, and before its caller hears of it.
    after: list[Hook] = field(default_factory=list)
    # Bugs in a stand-in or a hook, which the product would take for a passing fault.
    crashes: list[str] = field(default_factory=list)

    def of(self, operation: str) -> list[Request]:
        return [request for request in self.requests if request.operation == operation]

    def serve(self, service: Service, request: Request) -> Response:
        try:
            request.operation = service.operation(request)
            self.requests.append(request)
            for hook in list(self.before):
                hook(request)
            response = service.answer(request)
            for hook in list(self.after):
                hook(request)
            return response
        except Refusal as refusal:
            return service.refuse(refusal)
        except Exception:  # noqa: BLE001
            self.crashes.append(traceback.format_exc())
            return service.refuse(Refusal("StandInCrashed", self.crashes[-1]))


def unchunked(stream: io.BufferedIOBase) -> bytes:
    """Reads HTTP's chunked encoding, or S3's, which has the same frames."""
    body = bytearray()
    while size := int(stream.readline().split(b";")[0], 16):
        body += stream.read(size)
        stream.readline()
    while stream.readline().strip():
        pass
    return bytes(body)


@contextmanager
def offering(service: Service, traffic: Traffic) -> Iterator[str]:
    """Serves on a free loopback port, and gives the URL."""
    closed = threading.Event()

    class Connection(Handler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def setup(self) -> None:
            # The default backlog of five would drop some of dynask's 64 connections, each for a second.
            self.server.socket.listen(256)  # type: ignore[attr-defined]
            super().setup()

        def handle(self) -> None:
            # Tests kill the caller.
            with suppress(ConnectionError):
                super().handle()

        def exchange(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            is_chunked = self.headers.get("Transfer-Encoding") == "chunked"
            body = unchunked(self.rfile) if is_chunked else self.rfile.read(length)
            if len(body) < length or closed.is_set():
                raise ConnectionAbortedError
            response = traffic.serve(service, Request(service.name, self.command, self.path, self.headers, body))
            self.begin(response.status, {"Content-Length": str(len(response.body)), **response.headers})
            if self.command != "HEAD":
                self.wfile.write(response.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = exchange

    with listening(Connection) as url:
        try:
            yield url
        finally:
            closed.set()
