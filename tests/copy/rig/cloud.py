"""All the stand-ins together, for one copy, and the binary pointed at them."""

import json
import re
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conftest import Json, clean_environment, serving
from rig.athena import Athena
from rig.dynamodb import DynamoDb
from rig.history import Clock
from rig.s3 import S3
from rig.trino import Trino
from rig.wire import Traffic, offering

COMMAND_SECONDS = 3600
# The access keys tell the two roles apart in the traffic.
ASKER = "asker"
SYNCER = "syncer"
ACCOUNT = {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": ASKER, "AWS_SECRET_ACCESS_KEY": "dummy"}


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str
    errors: str

    @property
    def text(self) -> str:
        return self.output + self.errors


def finished(process: subprocess.Popen[str]) -> Outcome:
    try:
        output, errors = process.communicate(timeout=COMMAND_SECONDS)
    finally:
        process.kill()
    return Outcome(process.returncode, output, errors)


@dataclass
class Cloud:
    binary: Path
    folder: Path
    clock: Clock
    traffic: Traffic
    s3: S3
    athena: Athena
    dynamodb: DynamoDb
    # What the binary needs to use the copy.
    variables: dict[str, str]

    def configure(self, config: str, *, tables: list[str], max_age_hours: int | None = 24 * 1000) -> None:
        """By default no copy is stale, though the clock may be set a year back."""
        age = "" if max_age_hours is None else f"max_age_hours = {max_age_hours}\n"
        (self.folder / "dynask.toml").write_text(f"{config}\n[copy]\ntables = {json.dumps(tables)}\n{age}")

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.binary, *arguments],
            cwd=self.folder,
            env=clean_environment(**self.variables | variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments: str, **variables: str) -> Outcome:
        return finished(self.start(*arguments, **variables))

    def start_sync(self, caller: str = SYNCER) -> subprocess.Popen[str]:
        return self.start("sync", AWS_ACCESS_KEY_ID=caller)

    def try_sync(self) -> Outcome:
        return finished(self.start_sync())

    def sync(self) -> Outcome:
        outcome = self.try_sync()
        assert outcome.code == 0, outcome.text
        return outcome

    def tool(self, name: str, arguments: Json, *options: str, **variables: str) -> Json:
        """The result of one call, in a new process, which has cached nothing of the copy."""
        outcome = self.run("tool", name, json.dumps(arguments), *options, **variables)
        assert outcome.code in (0, 3), outcome.text
        return json.loads(outcome.output)

    @property
    def live_only(self) -> dict[str, str]:
        """Variables that turn the copy off, and pass the front by."""
        return {"DYNASK_COPY": "", "AWS_ENDPOINT_URL_DYNAMODB": self.dynamodb.embedded_url}

    @contextmanager
    def serving(self, *options: str, **variables: str) -> Iterator[str]:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        config = str(self.folder / "dynask.toml")
        with serving(self.binary, folder, "--config", config, *options, **self.variables | variables) as server:
            yield server.url


@contextmanager
def running(binary: Path, trino: Trino, *, behind: timedelta) -> Iterator[Cloud]:
    """`behind` is how long before the real time DynamoDB's clock starts."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dynask-copy-")))
        demo = stack.enter_context(serving(binary, folder, "--demo"))
        embedded = re.search(r"The embedded DynamoDB is at (http://127\.0\.0\.1:\d+)", demo.greeting)
        assert embedded, demo.greeting

        name = f"copy-{uuid.uuid4().hex[:12]}"
        # DynamoDB's times have milliseconds.
        clock = Clock((datetime.now(UTC) - behind).replace(microsecond=123_000))
        traffic = Traffic()
        s3 = S3(name, folder / "bucket")
        athena = Athena(trino, s3)
        stack.callback(athena.close)
        dynamodb = DynamoDb(embedded[1], s3, clock)
        variables = ACCOUNT | {"DYNASK_COPY": name}
        for service in (s3, athena, dynamodb):
            variables[f"AWS_ENDPOINT_URL_{service.name.upper()}"] = stack.enter_context(offering(service, traffic))
        yield Cloud(binary, folder, clock, traffic, s3, athena, dynamodb, variables)
        assert not traffic.crashes, traffic.crashes[0]
