"""A year of orders, of any size. They are in export files, and the last day's are in the embedded DynamoDB too."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import duckdb

from data import archives
from data.archives import attributes, number, text
from data.tables import schema
from rig.cloud import Cloud
from rig.history import Archive

TABLE = "Year"
LAST_DAY = date(datetime.now(UTC).year - 1, 12, 31)
FIRST_DAY = LAST_DAY - timedelta(364)
DATES = {"from": str(FIRST_DAY), "to": str(LAST_DAY)}
# With this as DynamoDB's time, the last day is read live.
LAST_NOON = datetime.combine(LAST_DAY, time(12), UTC)
REVENUE = "sum(total) filter (where status <> 'cancelled')"
CONFIG = f"""
timezone = "UTC"

[datasets.orders]
table = "{TABLE}"
key = {{ order_id = "{{order_id}}" }}
date_field = "order_date"
metrics.revenue = "{REVENUE}"
indexes = [{{ name = "ByDate", partition.order_date = "{{order_date}}", sort.ordered_at = "{{ordered_at}}" }}]

[datasets.orders.fields]
order_id = {{ type = "text" }}
order_date = {{ type = "date", day_of = "ordered_at" }}
ordered_at = {{ type = "time", stored = "utc", required = true }}
status = {{ type = "text", values = ["delivered", "shipped", "pending", "cancelled"], required = true }}
customer_id = {{ type = "text" }}
store_id = {{ type = "text" }}
country = {{ type = "text" }}
total = {{ type = "number" }}
"""
ITEM = attributes(
    {
        "order_id": text("order_id"),
        "order_date": text("order_date"),
        "ordered_at": text("strftime(ordered_at, '%Y-%m-%dT%H:%M:%SZ')"),
        "status": text("status"),
        "customer_id": text("customer_id"),
        "store_id": text("store_id"),
        "country": text("country"),
        "total": number("total"),
    }
)


def draw(salt: int, count: int) -> str:
    """SQL for a number below `count`, which depends only on the order."""
    return f"(hash(n * 8 + {salt}) % {count})::bigint"


@dataclass(frozen=True)
class Year:
    orders: int
    customers: int

    @property
    def rows(self) -> str:
        """SQL for the orders, in DuckDB."""
        return f"""
            select printf('O%09d', n) as order_id,
                timestamp '{FIRST_DAY}' + to_seconds({draw(0, 365 * 86400)}) as ordered_at,
                ordered_at::date as order_date,
                ['delivered', 'delivered', 'delivered', 'shipped', 'pending', 'cancelled'][{draw(1, 6)} + 1] as status,
                printf('C%07d', {draw(2, self.customers)}) as customer_id,
                'S' || {draw(3, 20)} as store_id,
                ['Japan', 'France', 'Peru', 'Canada', 'Kenya'][{draw(4, 5)} + 1] as country,
                ({draw(5, 50_000)} + 100) * 0.01 as total
            from range({self.orders}) as numbers(n)"""

    @property
    def items(self) -> str:
        return f"select order_date, {ITEM} as item from ({self.rows})"

    def archive(self) -> Archive:
        return archives.archive(f"year-{self.orders}", self.items, duckdb.connect)

    def load(self, cloud: Cloud) -> None:
        cloud.clock.now = LAST_NOON
        last_day = archives.items(duckdb.connect(), self.items, f"order_date = '{LAST_DAY}'")
        cloud.dynamodb.create(schema(TABLE, "order_id", ByDate="order_date/ordered_at"), last_day, self.archive())
        cloud.configure(CONFIG, tables=[TABLE])
