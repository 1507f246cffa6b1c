"""A small shop with awkward rows, and how it gets into DynamoDB and PostgreSQL."""

import json
import random
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time, timedelta
from string import Template
from typing import Any

from conftest import Json, post
from postgres import ZONE, Psql, quoted

DAYS = 40
# Each value with its weight. None is a missing attribute.
STATUSES = {"delivered": 10, "shipped": 6, "pending": 4, "cancelled": 2, "returned": 0.4}
CHANNELS = {"web": 10, "store": 5, "phone": 0.5, None: 3}
COUNTRIES = {"Japan": 10, "France": 4, "New Zealand": 3, "Peru": 0.4, None: 4}
COUPONS = {"WELCOME": 1, "VIP10": 0.3, None: 15}
CUSTOMERS = {"C1": 8, "C2": 5, "C3": 4, "C4": 3, "C5": 2, "C6": 1, "C7": 0.3}
PRODUCTS = {"Matcha": 6, "Sencha": 5, "Teapot": 2, "Whisk": 0.4}
# Few, so that figures tie.
TOTALS = {0: 1, 5: 3, 19.99: 3, 50: 3, 100: 3, 120.5: 2, 250: 1, 999.95: 0.3, -20: 0.5, None: 2}
PRICES = {4.5: 3, 10: 3, 32.25: 1, None: 1}
# The ends of a day in the shop's zone and in UTC, where a bound that is off by one shows.
EDGES = (time(0), time(0, 0, 1), time(8, 59, 59), time(9), time(23, 59, 59))

REVENUE = "sum(total) filter (where status not in ('cancelled', 'returned'))"
DATASETS = Template("""
[datasets.${prefix}orders]
table = "Calls"
key = { order_id = "{order_id}" }
date_field = "order_date"
scan = $scan
metrics.revenue = "$revenue"
indexes = [
    { name = "ByDate", partition.order_date = "{order_date}", sort.ordered_at = "{ordered_at}" },
    { name = "ByShipDate", partition.ship_date = "{ship_date}", sort.ordered_at = "{ordered_at}" },
    { name = "ByCustomer", partition.customer_id = "{customer_id}", sort.ordered_at = "{ordered_at}" },
]

[datasets.${prefix}orders.fields]
order_id = { type = "text" }
order_date = { type = "date", day_of = "ordered_at" }
ordered_at = { type = "time", stored = "utc", required = true }
ship_date = { type = "date" }
status = { type = "text", values = $statuses, parameter = true, required = true }
channel = { type = "text", values = $channels }
customer_id = { type = "text", required = true }
country = { type = "text" }
coupon = { type = "text" }
total = { type = "number" }

[datasets.${prefix}lines]
lines = { of = "${prefix}orders", attribute = "lines" }
fields.product = { type = "text" }
fields.quantity = { type = "number" }
fields.unit_price = { type = "number" }
""")
INDEXES = {"ByDate": "order_date", "ByShipDate": "ship_date", "ByCustomer": "customer_id"}

TABLES = Template("""
create table orders as select * from jsonb_to_recordset($orders) as (
    order_id text, order_date date, ordered_at timestamptz, ship_date date, status text, channel text,
    customer_id text, country text, coupon text, total numeric, lines jsonb);
create table lines as select orders.*, line.*
    from orders, jsonb_to_recordset(lines) as line (product text, quantity numeric, unit_price numeric);
create index on lines (order_id);
-- The first and last second of each hour that a call can ask for, under the name of each field that holds a date.
create table moments as select began, moment as ordered_at, moment::date as order_date, moment::date as ship_date
    from generate_series(timestamptz '$first', timestamptz '$last', '1 hour') as began,
    unnest(array[began, began + interval '59:59.0']) as moment;
create index on moments (order_date);
create index on moments (ship_date);
create index on moments (ordered_at);
analyze;
""")


@dataclass(frozen=True)
class Line:
    product: str
    quantity: int
    unit_price: float | None


@dataclass(frozen=True)
class Order:
    order_id: str
    order_date: str
    ordered_at: str
    ship_date: str | None
    status: str
    channel: str | None
    customer_id: str
    country: str | None
    coupon: str | None
    total: float | None
    lines: list[Line] | None


def weighted(chance: random.Random, weights: dict[Any, float]) -> Any:
    return chance.choices(list(weights), list(weights.values()))[0]


def draw_orders(chance: random.Random, now: datetime) -> list[Order]:
    """Orders up to now. Some days have none, and nor do eight days in a row, so that a week can be empty."""
    quiet_from = chance.randint(12, 25)
    orders = []
    for age in range(DAYS):
        if quiet_from <= age < quiet_from + 8:
            continue
        day = now.date() - timedelta(age)
        count = chance.choice([0, 1, 3, 8, 12, 16, 20])
        # No two orders share a time, so an order by time is total.
        times = {draw_time(chance) for _ in range(count)}
        for clock in sorted(times):
            moment = datetime.combine(day, clock, now.tzinfo)
            order = draw_order(chance, moment)
            if moment <= now:
                orders.append(order)
    return orders


def draw_time(chance: random.Random) -> time:
    if chance.random() < 0.25:
        return chance.choice(EDGES)
    return time(chance.randrange(24), chance.randrange(60), chance.randrange(60))


def draw_order(chance: random.Random, moment: datetime) -> Order:
    wait = chance.choice([None, None, 0, 1, 1, 2, 5, 9, 14])
    line_count = chance.choice([0, 1, 1, 1, 2, 2, 4])
    lines = [
        Line(weighted(chance, PRODUCTS), chance.randint(1, 4), weighted(chance, PRICES)) for _ in range(line_count)
    ]
    return Order(
        order_id=f"{chance.getrandbits(40):010x}",
        order_date=str(moment.date()),
        ordered_at=moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        ship_date=None if wait is None else str(moment.date() + timedelta(wait)),
        status=weighted(chance, STATUSES),
        channel=weighted(chance, CHANNELS),
        customer_id=weighted(chance, CUSTOMERS),
        country=weighted(chance, COUNTRIES),
        coupon=weighted(chance, COUPONS),
        total=weighted(chance, TOTALS),
        lines=lines or chance.choice([[], None]),
    )


def config() -> str:
    """The table twice: as `orders` and `lines`, and with `scanned_` before those names, where a scan is allowed."""
    shared = {
        "revenue": REVENUE,
        "statuses": json.dumps(list(STATUSES)),
        "channels": json.dumps([channel for channel in CHANNELS if channel]),
    }
    indexed = DATASETS.substitute(shared, prefix="", scan="false")
    scanned = DATASETS.substitute(shared, prefix="scanned_", scan="true")
    return f'timezone = "{ZONE}"\n{indexed}{scanned}'


def attribute(value: Any) -> Json:
    """A value in DynamoDB's JSON, with nulls left out."""
    if isinstance(value, dict):
        return {"M": {name: attribute(part) for name, part in value.items() if part is not None}}
    if isinstance(value, list):
        return {"L": [attribute(part) for part in value]}
    if isinstance(value, str):
        return {"S": value}
    return {"N": str(value)}


def dynamodb_headers(operation: str) -> dict[str, str]:
    return {
        "Content-Type": "application/x-amz-json-1.0",
        "X-Amz-Target": f"DynamoDB_20120810.{operation}",
        "X-Amz-Date": "20200101T000000Z",
        "Authorization": "AWS4-HMAC-SHA256 Credential=dummy/20200101/us-east-1/dynamodb/aws4_request, "
        "SignedHeaders=host, Signature=dummy",
    }


def dynamodb(url: str, operation: str, body: Json) -> Json:
    return post(url, body, dynamodb_headers(operation))


def load_dynamodb(url: str, orders: list[Order]) -> None:
    def index(name: str, partition: str) -> Json:
        keys = [{"AttributeName": partition, "KeyType": "HASH"}, {"AttributeName": "ordered_at", "KeyType": "RANGE"}]
        return {"IndexName": name, "KeySchema": keys, "Projection": {"ProjectionType": "ALL"}}

    key_names = ["order_id", "ordered_at", *INDEXES.values()]
    table = {
        "TableName": "Calls",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in key_names],
        "KeySchema": [{"AttributeName": "order_id", "KeyType": "HASH"}],
        "GlobalSecondaryIndexes": [index(name, partition) for name, partition in INDEXES.items()],
    }
    dynamodb(url, "CreateTable", table)
    for order in orders:
        dynamodb(url, "PutItem", {"TableName": "Calls", "Item": attribute(asdict(order))["M"]})


def load_postgres(psql: Psql, orders: list[Order], today: date) -> None:
    rows = json.dumps([asdict(order) for order in orders])
    psql(TABLES.substitute(orders=quoted(rows), first=today - timedelta(90), last=today + timedelta(60)))
