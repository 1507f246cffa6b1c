"""The baseline: SQL over the files of a full export, through the JSON SerDe, as AWS documents it for Athena."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from data.year import FIRST_DAY, LAST_DAY, TABLE
from rig.cloud import Cloud
from rig.dynamodb import ARN_PREFIX

TEXTS = ["order_id", "order_date", "ordered_at", "status", "customer_id", "store_id", "country"]
ITEM_TYPE = f"row({', '.join(f'{name} row(s varchar)' for name in TEXTS)}, total row(n varchar))"
TOTAL = "cast(item.total.n as decimal(18, 2))"
REVENUE = f"coalesce(sum({TOTAL}) filter (where item.status.s <> 'cancelled'), 0)"
THE_YEAR = f"from hive.{{schema}}.raw where item.order_date.s between '{FIRST_DAY}' and '{LAST_DAY}'"

BY_MONTH = f"select substr(item.order_date.s, 1, 7) || '-01', count(*), {REVENUE} {THE_YEAR} group by 1 order by 1"
RANKING = f"select item.customer_id.s, {REVENUE} {THE_YEAR} group by 1 order by 2 desc, 1 limit 10"
# Trino has no exact median, so this counts each amount and finds the middle ones in the running count.
MEDIAN = f"""
    with amounts as (select {TOTAL} as amount, count(*) as n {THE_YEAR} group by 1),
    ranked as (select amount, sum(n) over (order by amount) as reached, sum(n) over () as size from amounts)
    select (min(amount) filter (where reached >= (size + 1) / 2) + min(amount) filter (where reached >= size / 2 + 1)) * 0.5
    from ranked"""


@dataclass(frozen=True)
class RawExport:
    cloud: Cloud

    def create(self) -> None:
        cloud = self.cloud
        request = {"TableArn": ARN_PREFIX + TABLE, "S3Bucket": cloud.s3.bucket, "S3Prefix": "raw"}
        cloud.dynamodb.exports.start(request, cloud.dynamodb.history(TABLE))
        export = cloud.dynamodb.exports.started[-1]
        folder = cloud.s3.path(f"{export.root}/{export.id}/data")
        cloud.athena.trino.rows(f"create schema {self.schema}")
        properties = f"format = 'OPENX_JSON', external_location = 'file://{folder}'"
        cloud.athena.trino.rows(f"create table hive.{self.schema}.raw (item {ITEM_TYPE}) with ({properties})")

    @property
    def schema(self) -> str:
        return f"{self.cloud.athena.database}_raw"

    def run(self, statement: str) -> tuple[list[list[Any]], int]:
        """Gives the rows, and the bytes that were scanned."""
        rows = []
        for page in self.cloud.athena.trino.pages(statement.format(schema=self.schema), self.schema):
            for row in page.get("data", []):
                kinds = [column["typeSignature"]["rawType"] for column in page["columns"]]
                rows.append([Decimal(cell) if kind == "decimal" else cell for cell, kind in zip(row, kinds)])
        return rows, page["stats"]["physicalInputBytes"]
