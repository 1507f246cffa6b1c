"""Turns the statements in which Athena differs from Trino into Trino's. Any other shape is refused."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from rig.s3 import S3
from rig.wire import Refusal

NAME = r"(?P<table>[a-z0-9_]{1,255})"
LOCATION = r"s3://(?P<bucket>[^/']+)/(?P<prefix>[^']*[^'/])"


def shape(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", r"\s+"), re.IGNORECASE | re.DOTALL)


QUERY = shape(r"\(*(SELECT|WITH)\b.*")
MERGE = shape(rf"MERGE INTO {NAME} .*")
DROP = shape(rf"DROP TABLE IF EXISTS {NAME}")
OPTIMIZE = shape(rf"OPTIMIZE {NAME} REWRITE DATA USING BIN_PACK")
VACUUM = shape(rf"VACUUM {NAME}")
CREATE_TEXT = shape(
    rf"CREATE EXTERNAL TABLE IF NOT EXISTS {NAME} \(line string\) STORED AS TEXTFILE LOCATION '{LOCATION}/'"
)
CREATE_ICEBERG = shape(
    rf"CREATE TABLE {NAME} WITH \(table_type = 'ICEBERG', is_external = false, location = '{LOCATION}',"
    r" partitioning = (?P<partitioning>ARRAY\['period'\]), vacuum_max_snapshot_age_seconds = (?P<age>[1-9]\d*),"
    r" optimize_rewrite_delete_file_threshold = 1\) AS (?P<query>(SELECT|WITH)\b.*)"
)


def is_query(statement: str) -> bool:
    return bool(QUERY.fullmatch(statement.strip()))


@dataclass
class Dialect:
    s3: S3
    database: str
    # Makes VACUUM act as if every old snapshot had reached its table's age.
    snapshots_have_aged: bool = False
    snapshot_seconds: dict[str, int] = field(default_factory=dict)

    def translate(self, statement: str) -> list[str]:
        statement = statement.strip()
        if any(pattern.fullmatch(statement) for pattern in (QUERY, MERGE, DROP)):
            return [statement]
        if found := CREATE_TEXT.fullmatch(statement):
            folder = self.folder(found)
            folder.mkdir(parents=True, exist_ok=True)
            table = f"hive.{self.database}.{found['table']}"
            properties = f"format = 'TEXTFILE', external_location = 'file://{folder}'"
            return [f"CREATE TABLE IF NOT EXISTS {table} (line varchar) WITH ({properties})"]
        if found := CREATE_ICEBERG.fullmatch(statement):
            self.snapshot_seconds[found["table"]] = int(found["age"])
            properties = f"location = 'file://{self.folder(found)}', partitioning = {found['partitioning']}"
            return [f"CREATE TABLE {found['table']} WITH ({properties}) AS {found['query']}"]
        if found := OPTIMIZE.fullmatch(statement):
            return [f"ALTER TABLE {found['table']} EXECUTE optimize"]
        if found := VACUUM.fullmatch(statement):
            seconds = 0 if self.snapshots_have_aged else self.snapshot_seconds.get(found["table"], 0)
            return [
                f"ALTER TABLE {found['table']} EXECUTE {procedure}(retention_threshold => '{seconds}s')"
                for procedure in ("expire_snapshots", "remove_orphan_files")
            ]
        raise Refusal("InvalidRequestException", f"The stand-in knows no statement like: {statement[:400]}")

    def folder(self, location: re.Match[str]) -> Path:
        if location["bucket"] != self.s3.bucket:
            raise Refusal("InvalidRequestException", f"There is no bucket {location['bucket']}.")
        return self.s3.path(location["prefix"])
