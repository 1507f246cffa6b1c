"""Starts a Trino whose tables are local files, and runs statements on it."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from conftest import Json

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
INSTALLATION = CACHE / "dynask-trino"
START_SECONDS = 240

JAVA_OPTIONS = [
    "-Xmx8g",
    "-XX:+UseParallelGC",
    "-XX:ReservedCodeCacheSize=512m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dfile.encoding=UTF-8",
    "-Duser.timezone=UTC",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dcom.amazonaws.sdk.disableEc2Metadata=true",
]
# On few cores the optimising compiler takes more time from small statements than it gives back.
SMALL_DATA_OPTIONS = ["-XX:TieredStopAtLevel=1"]
SERVER = {
    "coordinator": "true",
    "node-scheduler.include-coordinator": "true",
    "node.environment": "test",
    "node.id": "only",
    "node.bind-ip": "127.0.0.1",
    "node.internal-address": "127.0.0.1",
    "http-server.log.enabled": "false",
    "web-ui.enabled": "false",
    "query.max-memory-per-node": "6GB",
    "memory.heap-headroom-per-node": "1GB",
    "query.max-history": "20",
    "query.min-expire-age": "30s",
    "query-results.compression-enabled": "false",
    "task.concurrency": "2",
    # With one writer, Trino's limit of 100 partitions a writer is Athena's limit of 100 a statement.
    "task.max-writer-count": "1",
}
HIVE = {
    "connector.name": "hive",
    "hive.metastore": "file",
    "hive.security": "allow-all",
    # Athena reads the folders below a table's location too.
    "hive.recursive-directories": "true",
}
ICEBERG = {
    "connector.name": "iceberg",
    "iceberg.catalog.type": "TESTING_FILE_METASTORE",
    "iceberg.hive-catalog-name": "hive",
    "iceberg.file-format": "PARQUET",
    "iceberg.expire_snapshots.min-retention": "0s",
    "iceberg.remove_orphan_files.min-retention": "0s",
    # Athena gathers no counts of distinct values as it writes, so its planner has none.
    "iceberg.extended-statistics.enabled": "false",
}


class TrinoError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(f"{error['errorName']}: {error['message']}")
        self.is_users = error["errorType"] == "USER_ERROR"


@dataclass(frozen=True)
class Trino:
    url: str

    def pages(self, statement: str, schema: str) -> Generator[Json, None, None]:
        """Each reply of Trino's protocol. Closing the iterator early cancels the statement."""
        headers = {
            "X-Trino-User": "test",
            "X-Trino-Catalog": "iceberg",
            "X-Trino-Schema": schema,
            "X-Trino-Time-Zone": "UTC",
            "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
        }
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request("POST", "/v1/statement", statement.encode(), headers)
            while True:
                page = json.load(connection.getresponse())
                if "error" in page:
                    raise TrinoError(page["error"])
                if "nextUri" not in page:
                    yield page
                    return
                path = urlsplit(page["nextUri"]).path
                try:
                    yield page
                except GeneratorExit:
                    connection.request("DELETE", path, headers=headers)
                    connection.getresponse().read()
                    raise
                connection.request("GET", f"{path}?targetResultSize=16MB", headers=headers)

    def rows(self, statement: str, schema: str = "information_schema") -> list[list[Any]]:
        return [row for page in self.pages(statement, schema) for row in page.get("data", [])]

    def is_ready(self) -> bool:
        """The node takes work on tables some seconds after it answers other statements."""
        try:
            self.rows("create schema if not exists ready")
            self.rows("create table if not exists ready.one as select 1 as n")
            return self.rows("select sum(n) from ready.one") == [[1]]
        except (OSError, ValueError, TrinoError):
            return False


def write_properties(path: Path, properties: dict[str, str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def configure(folder: Path) -> str:
    """Writes a server's files, and gives the URL that it will have."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    (folder / "plugin").mkdir()
    for plugin in ("hive", "iceberg"):
        (folder / "plugin" / plugin).symlink_to(INSTALLATION / "opt/trino-server/plugin" / plugin)
    places = {
        "http-server.http.port": str(port),
        "discovery.uri": url,
        "plugin.dir": str(folder / "plugin"),
        "catalog.config-dir": str(folder / "catalog"),
    }
    write_properties(folder / "config.properties", SERVER | places)
    metastore = {"hive.metastore.catalog.dir": f"file://{folder}/metastore"}
    write_properties(folder / "catalog/hive.properties", HIVE | metastore)
    write_properties(folder / "catalog/iceberg.properties", ICEBERG | metastore)
    return url


@contextmanager
def running(*, for_large_data: bool) -> Iterator[Trino]:
    """The Trino at DYNASK_TEST_TRINO, or else a new one."""
    if url := os.environ.get("DYNASK_TEST_TRINO"):
        yield Trino(url)
        return
    with tempfile.TemporaryDirectory(prefix="dynask-trino-") as name:
        folder = Path(name)
        trino = Trino(configure(folder))
        command = [
            str(INSTALLATION / "bin/java"),
            *JAVA_OPTIONS,
            *([] if for_large_data else SMALL_DATA_OPTIONS),
            f"-Dconfig={folder}/config.properties",
            *("-cp", f"{INSTALLATION}/opt/trino-server/lib/*"),
            "io.trino.server.TrinoServer",
        ]
        log = folder / "log"
        with log.open("wb") as output:
            environment = {"PATH": os.defpath, "LC_ALL": "C.UTF-8"}
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + START_SECONDS
            while "SERVER STARTED" not in log.read_text() or not trino.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Trino did not start:\n{log.read_text()[-4000:]}")
                time.sleep(0.25)
            yield trino
        finally:
            process.kill()
            process.wait()
