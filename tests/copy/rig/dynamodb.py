"""A front for the embedded DynamoDB, which adds recovery and exports, and counts read units."""

import json
import re
import threading
from datetime import timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

from calls.shop import dynamodb_headers
from conftest import Json
from rig.exports import Exports
from rig.history import Archive, Clock, History, Write
from rig.s3 import S3
from rig.wire import JsonService, Refusal, Request, Response

ARN_PREFIX = "arn:aws:dynamodb:us-east-1:123456789012:table/"
READS = {"Query", "Scan", "GetItem", "BatchGetItem"}
WRITES = {"PutItem", "UpdateItem", "DeleteItem"}
BATCH_ITEMS = 25
# How long a new table is said to have had recovery, so that it can be exported at once.
TABLE_AGE = timedelta(hours=1)


class DynamoDb(JsonService):
    """A table's history starts when the front first meets it, with the items that it has then.

    Only writes that pass through the front are in it.
    """

    name = "dynamodb"
    content_type = "application/x-amz-json-1.0"

    def __init__(self, embedded_url: str, s3: S3, clock: Clock) -> None:
        self.embedded_url = embedded_url
        self.clock = clock
        self.exports = Exports(s3, clock)
        self.histories: dict[str, History] = {}
        self.read_units = 0.0
        self.lock = threading.RLock()
        self.threads = threading.local()

    def send(self, body: bytes, headers: dict[str, str]) -> Response:
        """To the embedded DynamoDB, on this thread's own connection."""
        if not hasattr(self.threads, "connection"):
            self.threads.connection = HTTPConnection(urlsplit(self.embedded_url).netloc)
        self.threads.connection.request("POST", "/", body, headers)
        response = self.threads.connection.getresponse()
        return Response(response.status, response.read(), {"Content-Type": self.content_type})

    def embedded(self, operation: str, body: Json) -> Json:
        response = self.send(json.dumps(body).encode(), dynamodb_headers(operation))
        assert response.status == 200, response.body
        return json.loads(response.body)

    def create(self, schema: Json, items: list[Json], archive: Archive | None = None) -> None:
        """Makes a table that has these items from the start, in place of any that has its name.

        With an archive, the items are just the part of it that live reads can find.
        """
        table = schema["TableName"]
        if table in self.embedded("ListTables", {})["TableNames"]:
            self.embedded("DeleteTable", {"TableName": table})
        self.histories.pop(table, None)
        self.embedded("CreateTable", schema)
        for start in range(0, len(items), BATCH_ITEMS):
            puts = [{"PutRequest": {"Item": item}} for item in items[start : start + BATCH_ITEMS]]
            self.embedded("BatchWriteItem", {"RequestItems": {table: puts}})
        if archive:
            names = [key["AttributeName"] for key in schema["KeySchema"]]
            self.histories[table] = History(names, [], self.clock.now - TABLE_AGE, archive=archive)

    def put(self, table: str, item: Json) -> None:
        history = self.history(table)
        self.embedded("PutItem", {"TableName": table, "Item": item})
        self.record(table, history.key(item))

    def delete(self, table: str, item: Json) -> None:
        key = self.history(table).key(item)
        self.embedded("DeleteItem", {"TableName": table, "Key": key})
        self.record(table, key)

    def record(self, table: str, key: Json) -> None:
        """Reads the item back, since DynamoDB respells numbers."""
        item = self.embedded("GetItem", {"TableName": table, "Key": key}).get("Item")
        self.history(table).writes.append(Write(self.clock.now, key, item))

    def scan(self, table: str) -> list[Json]:
        page = self.embedded("Scan", {"TableName": table})
        items = page["Items"]
        while "LastEvaluatedKey" in page:
            page = self.embedded("Scan", {"TableName": table, "ExclusiveStartKey": page["LastEvaluatedKey"]})
            items += page["Items"]
        return items

    def history(self, table: str) -> History:
        with self.lock:
            if table not in self.histories:
                if table not in self.embedded("ListTables", {})["TableNames"]:
                    raise Refusal("TableNotFoundException", f"Table not found: {table}")
                keys = self.embedded("DescribeTable", {"TableName": table})["Table"]["KeySchema"]
                names = [key["AttributeName"] for key in keys]
                self.histories[table] = History(names, self.scan(table), self.clock.now - TABLE_AGE)
            return self.histories[table]

    def answer(self, request: Request) -> Response:
        match request.operation:
            case "DescribeContinuousBackups":
                return self.reply(self.describe_backups(request.json["TableName"].removeprefix(ARN_PREFIX)))
            case "ExportTableToPointInTime":
                if not request.json["TableArn"].startswith(ARN_PREFIX):
                    raise Refusal("ValidationException", "Invalid TableArn")
                history = self.history(request.json["TableArn"].removeprefix(ARN_PREFIX))
                return self.reply(self.exports.start(request.json, history))
            case "DescribeExport":
                return self.reply(self.exports.describe(request.json))
            case "DescribeTable":
                return self.describe_table(request)
            case "DeleteTable":
                self.histories.pop(request.json["TableName"], None)
            case operation if operation in WRITES:
                return self.write(request)
        return self.forward(request)

    def forward(self, request: Request) -> Response:
        response = self.send(request.body, dict(request.headers))
        if request.operation in READS and response.status == 200:
            consumed = response.body[response.body.rfind(b'"ConsumedCapacity"') :]
            with self.lock:
                self.read_units += sum(map(float, re.findall(rb'"CapacityUnits":\s*([\d.]+)', consumed)))
        return response

    def write(self, request: Request) -> Response:
        table = request.json["TableName"]
        history = self.history(table)
        response = self.forward(request)
        if response.status == 200:
            self.record(table, history.key(request.json.get("Key") or request.json["Item"]))
        return response

    def describe_table(self, request: Request) -> Response:
        response = self.forward(request)
        if response.status != 200:
            return response
        table = json.loads(response.body)["Table"]
        history = self.history(table["TableName"])
        table |= {"TableArn": ARN_PREFIX + table["TableName"], "TableId": history.table_id}
        if history.archive:
            indexes = table.get("GlobalSecondaryIndexes", [])
            for part, size_name in [(table, "TableSizeBytes"), *((index, "IndexSizeBytes") for index in indexes)]:
                part["ItemCount"] = history.archive.item_count
                part[size_name] = history.archive.size_bytes
        return self.reply({"Table": table})

    def describe_backups(self, table: str) -> Json:
        recovery: Json = {"PointInTimeRecoveryStatus": "DISABLED"}
        if earliest := self.history(table).earliest_restorable(self.clock):
            recovery = {
                "PointInTimeRecoveryStatus": "ENABLED",
                "RecoveryPeriodInDays": 35,
                "EarliestRestorableDateTime": earliest.timestamp(),
                "LatestRestorableDateTime": max(earliest, self.clock.latest_restorable).timestamp(),
            }
        description = {"ContinuousBackupsStatus": "ENABLED", "PointInTimeRecoveryDescription": recovery}
        return {"ContinuousBackupsDescription": description}
