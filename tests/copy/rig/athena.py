"""Athena's API in front of Trino, with the copy's two workgroups and its one database."""

import re
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from conftest import PATIENCE_SECONDS, Json
from rig import results
from rig.dialect import Dialect, is_query
from rig.s3 import S3
from rig.trino import Trino, TrinoError
from rig.wire import JsonService, Refusal, Request, Response

STATEMENT_BYTES = 262_144
TABLES_A_PAGE = 50
SYSTEM_ERROR = 1
USER_ERROR = 2


class Failure(Exception):
    """Raised by a hook, it fails the statement as a fault of Athena's own would."""


@dataclass
class Execution:
    id: str
    statement: str
    workgroup: str
    state: str = "QUEUED"
    error: Json | None = None
    scanned_bytes: int = 0
    submitted: float = field(default_factory=time.time)
    seconds: float = 0
    stopped: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)


def invalid(message: str) -> Refusal:
    return Refusal("InvalidRequestException", message)


class Athena(JsonService):
    name = "athena"
    content_type = "application/x-amz-json-1.1"

    def __init__(self, trino: Trino, s3: S3) -> None:
        self.trino = trino
        self.s3 = s3
        self.database = s3.bucket.replace("-", "_")
        self.ask_workgroup = f"{s3.bucket}-ask"
        self.sync_workgroup = f"{s3.bucket}-sync"
        self.dialect = Dialect(s3, self.database)
        self.executions: dict[str, Execution] = {}
        self.tokens: dict[str, tuple[Json, Execution]] = {}
        # These run in a statement's own thread, before Trino sees it and after Trino has finished it.
        self.before: list[Callable[[Execution], None]] = []
        self.after: list[Callable[[Execution], None]] = []
        self.lock = threading.Lock()
        trino.rows(f"CREATE SCHEMA {self.database}")

    def close(self) -> None:
        for execution in self.executions.values():
            execution.stopped.set()
        self.settle()

    def settle(self) -> None:
        """Waits for the statements that outlived their callers."""
        for execution in list(self.executions.values()):
            assert execution.ended.wait(PATIENCE_SECONDS), execution.statement

    def asked(self) -> list[Execution]:
        """The statements of questions, oldest first."""
        return [each for each in list(self.executions.values()) if each.workgroup == self.ask_workgroup]

    def tables(self) -> list[str]:
        """A catalog's listing is cached, and is up to date only for the tables that it made itself."""
        listings = [f"hive.{self.database} LIKE 's%'", f"iceberg.{self.database} LIKE 't%'"]
        return sorted(name for listing in listings for [name] in self.trino.rows(f"SHOW TABLES FROM {listing}"))

    def answer(self, request: Request) -> Response:
        operations = {
            "StartQueryExecution": self.start,
            "GetQueryExecution": self.describe,
            "StopQueryExecution": self.stop,
            "ListTableMetadata": self.list_tables,
        }
        if request.operation not in operations:
            raise Refusal("UnknownOperationException", f"The stand-in lacks {request.operation}.")
        return self.reply(operations[request.operation](request.json))

    def check(self, asked: Json) -> None:
        if unknown := asked.keys() - {"QueryString", "ClientRequestToken", "QueryExecutionContext", "WorkGroup"}:
            raise invalid(f"The stand-in lacks {unknown}.")
        if not 32 <= len(asked.get("ClientRequestToken", "")) <= 128:
            raise invalid("clientRequestToken must have 32 to 128 characters")
        if not 1 <= len(asked["QueryString"].encode()) <= STATEMENT_BYTES:
            raise invalid(f"queryString must have 1 to {STATEMENT_BYTES} bytes")
        if asked.get("WorkGroup") not in (self.ask_workgroup, self.sync_workgroup):
            raise invalid(f"WorkGroup {asked.get('WorkGroup')} is not found.")
        if asked.get("QueryExecutionContext", {}).get("Database") != self.database:
            raise Refusal("AccessDeniedException", f"Only the database {self.database} may be used.")
        if asked["WorkGroup"] == self.ask_workgroup and not is_query(asked["QueryString"]):
            raise Refusal("AccessDeniedException", "A question may only read.")

    def start(self, asked: Json) -> Json:
        self.check(asked)
        token = asked["ClientRequestToken"]
        with self.lock:
            if token not in self.tokens:
                steps = self.dialect.translate(asked["QueryString"])
                execution = Execution(str(uuid.uuid4()), asked["QueryString"], asked["WorkGroup"])
                self.executions[execution.id] = execution
                self.tokens[token] = (asked, execution)
                threading.Thread(target=self.run, args=(execution, steps), daemon=True).start()
        first_asked, execution = self.tokens[token]
        if asked != first_asked:
            raise invalid("Idempotent parameters do not match")
        return {"QueryExecutionId": execution.id}

    def run(self, execution: Execution, steps: list[str]) -> None:
        try:
            execution.state = "RUNNING"
            for hook in list(self.before):
                hook(execution)
            for step in steps:
                if not self.run_step(execution, step):
                    execution.state = "CANCELLED"
                    return
            for hook in list(self.after):
                hook(execution)
            execution.state = "SUCCEEDED"
        except (TrinoError, Failure, OSError) as error:
            is_users = isinstance(error, TrinoError) and error.is_users
            execution.error = {
                "ErrorCategory": USER_ERROR if is_users else SYSTEM_ERROR,
                "ErrorType": 1000 if is_users else 100,
                "Retryable": False,
                "ErrorMessage": str(error),
            }
            execution.state = "FAILED"
        finally:
            execution.seconds = time.time() - execution.submitted
            execution.ended.set()

    def run_step(self, execution: Execution, step: str) -> bool:
        """Says whether it ran to its end."""
        if execution.stopped.is_set():
            return False
        has_result = is_query(execution.statement)
        parts = []
        with closing(self.trino.pages(step, self.database)) as pages:
            for page in pages:
                execution.scanned_bytes = max(execution.scanned_bytes, page["stats"]["physicalInputBytes"])
                if execution.stopped.is_set():
                    return False
                if has_result and page.get("data"):
                    parts.append(results.lines(page["columns"], page["data"]).encode())
        if has_result:
            self.s3.write(f"results/{execution.id}.csv", b"".join([results.header(page["columns"]).encode(), *parts]))
        return True

    def execution(self, asked: Json) -> Execution:
        if asked["QueryExecutionId"] not in self.executions:
            raise invalid(f"QueryExecution {asked['QueryExecutionId']} was not found")
        return self.executions[asked["QueryExecutionId"]]

    def describe(self, asked: Json) -> Json:
        execution = self.execution(asked)
        status: Json = {"State": execution.state, "SubmissionDateTime": execution.submitted}
        if status["State"] == "FAILED" and execution.error:
            status |= {"StateChangeReason": execution.error["ErrorMessage"], "AthenaError": execution.error}
        if status["State"] == "CANCELLED":
            status["StateChangeReason"] = "Query cancelled by user"
        ending = ".csv" if is_query(execution.statement) else ""
        description = {
            "QueryExecutionId": execution.id,
            "Query": execution.statement,
            "WorkGroup": execution.workgroup,
            "QueryExecutionContext": {"Database": self.database},
            "ResultConfiguration": {"OutputLocation": f"s3://{self.s3.bucket}/results/{execution.id}{ending}"},
            "Status": status,
            "Statistics": {"DataScannedInBytes": execution.scanned_bytes},
        }
        return {"QueryExecution": description}

    def stop(self, asked: Json) -> Json:
        self.execution(asked).stopped.set()
        return {}

    def list_tables(self, asked: Json) -> Json:
        if (asked.get("CatalogName", "").lower(), asked.get("DatabaseName")) != ("awsdatacatalog", self.database):
            raise Refusal("MetadataException", f"Database {asked.get('DatabaseName')} not found.")
        if not 1 <= asked.get("MaxResults", TABLES_A_PAGE) <= TABLES_A_PAGE:
            raise invalid(f"maxResults must be 1 to {TABLES_A_PAGE}")
        pattern = asked.get("Expression") or ".*"
        names = [name for name in self.tables() if re.fullmatch(pattern, name) and name > asked.get("NextToken", "")]
        page = names[: asked.get("MaxResults", TABLES_A_PAGE)]
        more = {"NextToken": page[-1]} if len(page) < len(names) else {}
        return {"TableMetadataList": [{"Name": name, "TableType": "EXTERNAL_TABLE"} for name in page], **more}
