"""DynamoDB's exports to S3: what may be asked, and the files that it gives."""

import gzip
import json
import re
import shutil
import threading
import uuid
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from conftest import Json
from rig.history import Change, Clock, History
from rig.s3 import S3
from rig.wire import Refusal

SHORTEST_WINDOW = timedelta(minutes=15)
LONGEST_WINDOW = timedelta(hours=24)
TOKEN_LIFE = timedelta(hours=8)
EXPRESSION_BYTES = 4096
FILES_WITH_LINES = 3


class Fault(Enum):
    FAILED = auto()
    MISSING_FILE = auto()
    # The file ends in the middle of its compressed stream.
    CUT_FILE = auto()
    # The file is sound, and lacks its last line.
    MISSING_LINE = auto()


@dataclass
class Export:
    id: str
    asked: Json
    history: History
    started: datetime
    # A full export has no start.
    start: datetime | None
    end: datetime
    attributes: set[str] | None
    fault: Fault | None
    polls_left: int
    item_count: int | None = None

    @property
    def arn(self) -> str:
        return f"{self.asked['TableArn']}/export/{self.id}"

    @property
    def root(self) -> str:
        return f"{self.asked.get('S3Prefix', '').rstrip('/')}/AWSDynamoDB".lstrip("/")

    def projected(self, item: Json) -> Json:
        return {name: value for name, value in item.items() if self.attributes is None or name in self.attributes}

    def change_line(self, change: Change) -> Json:
        micros = round(change.last.at.timestamp() * 1e6)
        line = {"Metadata": {"WriteTimestampMicros": {"N": str(micros)}}, "Keys": change.last.key}
        if change.last.item:
            line["NewImage"] = self.projected(change.last.item)
        if change.old and self.asked["IncrementalExportSpecification"].get("ExportViewType") != "NEW_IMAGE":
            # AWS does not say that old images are projected.
            line["OldImage"] = change.old
        return line

    def lines(self) -> list[Json]:
        if self.start:
            return [self.change_line(change) for change in self.history.changes(self.start, self.end)]
        return [{"Item": self.projected(item)} for item in self.history.items_before(self.end).values()]


def invalid(message: str) -> Refusal:
    return Refusal("ValidationException", message)


def projection(specification: Json | None) -> set[str] | None:
    """The attributes to keep. The stand-in takes whole attributes, each by a placeholder."""
    if specification is None:
        return None
    if specification.keys() != {"ProjectionExpression", "ExpressionAttributeNames"}:
        raise invalid(f"The stand-in takes only a projection with names, not {list(specification)}.")
    expression = specification["ProjectionExpression"]
    names = specification["ExpressionAttributeNames"]
    placeholders = [part.strip() for part in expression.split(",")]
    if len(expression.encode()) > EXPRESSION_BYTES:
        raise invalid("Invalid ProjectionExpression: Expression size has exceeded the maximum allowed size")
    if set(placeholders) != names.keys() or not all(re.fullmatch(r"#\w+", name, re.ASCII) for name in names):
        raise invalid("ExpressionAttributeNames must define just the names that the expression uses")
    if len(set(names.values())) < len(placeholders):
        raise invalid("Invalid ProjectionExpression: Two document paths overlap with each other")
    return set(names.values())


def packed(lines: list[Json], fault: Fault | None = None) -> bytes:
    if fault is Fault.MISSING_LINE:
        lines = lines[:-1]
    text = "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
    body = gzip.compress(text.encode(), compresslevel=1)
    return body[: len(body) // 2] if fault is Fault.CUT_FILE else body


class Exports:
    def __init__(self, s3: S3, clock: Clock) -> None:
        self.s3 = s3
        self.clock = clock
        self.started: list[Export] = []
        # Each new export takes the first of these.
        self.faults: deque[Fault] = deque()
        # How often DescribeExport says IN_PROGRESS. The reply that starts an export always does.
        self.polls = 0
        self.lock = threading.Lock()

    def start(self, asked: Json, history: History) -> Json:
        with self.lock:
            export = self.replayed(asked) or self.begin(asked, history)
            return self.description(export, "IN_PROGRESS")

    def replayed(self, asked: Json) -> Export | None:
        for export in self.started:
            is_remembered = self.clock.now - export.started < TOKEN_LIFE
            if is_remembered and "ClientToken" in asked and export.asked.get("ClientToken") == asked["ClientToken"]:
                if export.asked != asked:
                    raise Refusal("ExportConflictException", "Duplicate request detected with conflicting parameters")
                return export
        return None

    def begin(self, asked: Json, history: History) -> Export:
        if asked.get("ExportFormat", "DYNAMODB_JSON") != "DYNAMODB_JSON":
            raise invalid("The stand-in writes only DYNAMODB_JSON.")
        if not re.fullmatch(r"[^$]+", asked.get("ClientToken", "none")):
            raise invalid("clientToken must not be empty or hold a $")
        start, end = self.times(asked, history)
        attributes = projection(asked.get("FilterSpecification"))
        fault = self.faults.popleft() if self.faults else None
        export = Export(
            id=f"{round(self.clock.now.timestamp() * 1000):014}-{uuid.uuid4().hex[:8]}",
            asked=asked,
            history=history,
            started=self.clock.now,
            start=start,
            end=end,
            attributes=attributes,
            fault=fault if asked["S3Bucket"] == self.s3.bucket else Fault.FAILED,
            polls_left=self.polls,
        )
        self.started.append(export)
        self.s3.write(f"{export.root}/{export.id}/_started", b"")
        if not export.polls_left:
            self.write_files(export)
        return export

    def times(self, asked: Json, history: History) -> tuple[datetime | None, datetime]:
        earliest = history.earliest_restorable(self.clock)
        if earliest is None:
            raise Refusal("PointInTimeRecoveryUnavailableException", "Point in time recovery is not enabled")

        def restorable(seconds: float | None) -> datetime:
            latest = self.clock.latest_restorable
            moment = latest if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)
            if not earliest <= moment <= latest:
                raise Refusal("InvalidExportTimeException", f"{moment} is not between {earliest} and {latest}")
            return moment

        window = asked.get("IncrementalExportSpecification")
        if (window is not None) != (asked.get("ExportType") == "INCREMENTAL_EXPORT"):
            raise invalid("IncrementalExportSpecification goes with INCREMENTAL_EXPORT, and only with that")
        if window is None:
            return None, restorable(asked.get("ExportTime"))
        if "ExportTime" in asked or "ExportFromTime" not in window:
            raise invalid("An incremental export takes ExportFromTime, and no ExportTime")
        start = restorable(window["ExportFromTime"])
        end = restorable(window.get("ExportToTime"))
        if not SHORTEST_WINDOW <= end - start <= LONGEST_WINDOW:
            raise Refusal("InvalidExportTimeException", f"A window is 15 minutes to 24 hours, not {end - start}")
        return start, end

    def write_files(self, export: Export) -> None:
        lines = export.lines()
        export.item_count = len(lines)
        # Incremental exports with one prefix share a folder.
        data = f"{export.root}/data" if export.start else f"{export.root}/{export.id}/data"
        files = {}
        shares = [lines[number::FILES_WITH_LINES] for number in range(FILES_WITH_LINES)] + [[]]
        for number, share in enumerate(shares):
            key = f"{data}/{uuid.uuid4().hex[:26]}.json.gz"
            files[key] = len(share)
            fault = export.fault if number == 0 else None
            if fault not in (Fault.MISSING_FILE, Fault.FAILED) and (share or not export.start):
                self.s3.write(key, packed(share, fault))
        if export.fault is Fault.FAILED:
            return
        if (archive := export.history.archive) and not export.start:
            export.item_count += archive.item_count
            for file in archive.files:
                shutil.copyfile(file, self.s3.path(f"{data}/{uuid.uuid4().hex[:26]}.json.gz"))

        listing = [{"itemCount": count, "dataFileS3Key": key} for key, count in files.items()]
        manifests = {"files": listing, "summary": [{"exportArn": export.arn, "itemCount": export.item_count}]}
        for name, entries in manifests.items():
            text = "\n".join(map(json.dumps, entries))
            self.s3.write(f"{export.root}/{export.id}/manifest-{name}.json", text.encode())
            self.s3.write(f"{export.root}/{export.id}/manifest-{name}.md5", uuid.uuid4().hex.encode())

    def describe(self, asked: Json) -> Json:
        with self.lock:
            export = next((export for export in self.started if export.arn == asked["ExportArn"]), None)
            if export is None:
                raise Refusal("ExportNotFoundException", f"Export not found: {asked['ExportArn']}")
            if export.polls_left:
                export.polls_left -= 1
                return self.description(export, "IN_PROGRESS")
            if export.item_count is None:
                self.write_files(export)
            return self.description(export, "FAILED" if export.fault is Fault.FAILED else "COMPLETED")

    def description(self, export: Export, status: str) -> Json:
        description = export.asked | {
            "ExportArn": export.arn,
            "ExportStatus": status,
            "TableId": export.history.table_id,
            "StartTime": export.started.timestamp(),
        }
        if export.start:
            window = export.asked["IncrementalExportSpecification"]
            description["IncrementalExportSpecification"] = window | {"ExportToTime": export.end.timestamp()}
        else:
            description["ExportTime"] = export.end.timestamp()
        if status == "COMPLETED":
            description["ItemCount"] = export.item_count
            description["ExportManifest"] = f"{export.root}/{export.id}/manifest-summary.json"
        if status == "FAILED":
            description |= {"FailureCode": "S3AccessDenied", "FailureMessage": "The bucket refused the export"}
        return {"ExportDescription": description}
