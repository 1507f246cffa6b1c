"""A single table of several kinds of item, with lines as items of their own, gives the same rows from the copy."""

import json
import random
import time
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from compare import Pair, ask_both, assert_same
from conftest import Json
from data.tables import item, schema
from plugin import SEED
from rig.cloud import Cloud

CONFIG = """
timezone = "Asia/Kathmandu"
week_starts = "sunday"

[datasets.orders]
table = "Everything"
key = { PK = "O#{id}", SK = "META" }
date_field = "placed"
except = { deleted = true }
ttl = "expires"
scope = { field = "store", claim = "store", all = "*" }
links.buyer = { dataset = "buyers", by = "buyer_id" }
indexes = [{ name = "ByMonth", partition.month = "O#{placed:%Y-%m@UTC}#{0..1}", sort.at = "{placed}" }]
fields.id = { type = "text", attribute = "PK", prefix = "O#" }
fields.placed = { type = "time", attribute = "at", stored = "utc" }
fields.paid = { type = "time", stored = "epoch" }
fields.store = { type = "number" }
fields.buyer_id = { type = "text", also = ["customer"] }
fields.total = { type = "number", stored = "$1,200.50", currency = "currency" }
fields.currency = { type = "text", case = "upper", default = "USD" }
fields.city = { type = "text", attribute = ["address", "city"] }

[datasets.lines]
table = "Everything"
key = { PK = "O#{order_id}", SK = "L#{part}" }
parent = "order"
scope = "shared"
links.order = { dataset = "orders", by = "order_id" }
links.stock = { dataset = "stock", by = ["part", "size"] }
fields.order_id = { type = "text", attribute = "PK", prefix = "O#" }
fields.part = { type = "text", attribute = "SK", prefix = "L#" }
fields.size = { type = "number" }
fields.quantity = { type = "number" }

[datasets.buyers]
table = "Everything"
key = { PK = "B#{id}", SK = "META" }
only = { kind = ["person", "firm*"] }
ttl = "expires"
scan = true
scope = { field = "store", claim = "store", all = "*" }
links.boss = { dataset = "buyers", by = "boss_id" }
fields.id = { type = "text", attribute = "PK", prefix = "B#" }
fields.name = { type = "text" }
fields.store = { type = "number" }
fields.boss_id = { type = "text" }
fields.team = { type = "text", compute = "coalesce(boss.name, 'none')" }

[datasets.stock]
table = "Stock"
key = { part = "{part}", size = "{size}" }
number_keys = ["size"]
scope = "shared"
fields = { part.type = "text", size.type = "number", cost.type = "number" }
"""
PARTS = ["bolt", "nut", "gear"]
SIZES = [4, 4.5, 6]
BUYERS = 8
DAYS = 45
# Some items expire this soon, so they are in the copy and gone when the calls are made.
SECONDS_TO_LIVE = 2


def calls(today: date) -> list[tuple[str, Json]]:
    of_orders = [
        {"group_by": ["week", "currency"], "metrics": ["count(*)", "sum(total)"]},
        {"group_by": ["hour"], "metrics": ["count(paid)", "max(paid)"]},
        {"group_by": ["buyer.team", "city"], "metrics": ["count(*)"]},
        {"where": "buyer.boss.name is null", "metrics": ["count(*)", "count(buyer.name)"]},
        {"where": "any_line(part = 'nut' and quantity > 1)", "metrics": ["count(*)"]},
        {"where": "not any_line(stock.cost > 1)", "group_by": ["store"], "metrics": ["count(*)"]},
        {"where": "buyer_id in (select id from buyers where boss_id is not null)", "metrics": ["count(*)"]},
    ]
    of_lines = [
        {"group_by": ["month"], "metrics": ["count(*)", "sum(quantity)"]},
        {"group_by": ["order.buyer.boss.name"], "metrics": ["sum(quantity * stock.cost)"]},
        {"where": "city <> 'Lima'", "group_by": ["part"], "metrics": ["count(distinct order_id)"]},
    ]
    listed_orders = {"fields": ["id", "placed", "paid", "total", "currency", "buyer.team"], "order_by": ["id"]}
    listed_lines = {"fields": ["order_id", "part", "placed", "stock.cost"], "order_by": ["order_id", "part"]}
    dates = {"from": str(today - timedelta(DAYS - 5)), "to": str(today)}
    return [
        *(("aggregate_orders", dates | arguments) for arguments in of_orders),
        *(("aggregate_lines", dates | arguments) for arguments in of_lines),
        ("query_orders", dates | listed_orders | {"limit": 100}),
        ("query_lines", dates | listed_lines | {"limit": 100}),
        ("query_buyers", {"fields": ["id", "name", "team"], "order_by": ["id"]}),
    ]


def expiry(chance: random.Random) -> int | None:
    now = int(time.time())
    return chance.choice([None, None, None, 0, now + 86_400, now - 86_400, now + SECONDS_TO_LIVE])


def order_items(chance: random.Random, number: int, placed: datetime) -> list[Json]:
    """An order and its lines. Now and then the lines are without their order."""
    seconds = int(placed.timestamp()) + 90
    order = item(
        PK=f"O#{number}",
        SK="META",
        month=f"O#{placed:%Y-%m}#{number % 2}",
        at=f"{placed:%Y-%m-%dT%H:%M:%SZ}",
        paid=chance.choice([None, 0, seconds, seconds * 1000 + 7]),
        store=chance.choice([1, 1, 2, None]),
        total=chance.choice(["$5", "$1,200.50", "$0.99", None]),
        currency=chance.choice(["usd", "EUR", None]),
        address=chance.choice([None, {"city": "Oslo"}, json.dumps({"city": "Lima"})]),
        expires=expiry(chance),
        **{chance.choice(["buyer_id", "customer"]): str(chance.randrange(BUYERS + 1))},
    )
    if chance.random() < 0.2:
        order["deleted"] = {"BOOL": chance.random() < 0.6}
    lines = [
        item(PK=f"O#{number}", SK=f"L#{part}", size=chance.choice(SIZES), quantity=chance.randint(1, 4))
        for part in chance.sample(PARTS, chance.randrange(4))
    ]
    return lines if chance.random() < 0.05 else [order, *lines]


def buyer(chance: random.Random, number: int) -> Json:
    return item(
        PK=f"B#{number}",
        SK="META",
        kind=chance.choice(["person", "person", "firm", "firm-abroad", "robot"]),
        name=f"Buyer {number}",
        store=chance.choice([1, 1, 2]),
        boss_id=chance.choice([None, "0", "1", "2"]),
        expires=expiry(chance),
    )


def has_live_days(pair: Pair) -> bool:
    assert isinstance(pair.copied, dict)
    return pair.copied["read"]["index"] != "copy"


@pytest.mark.parametrize("copied", [["Everything", "Stock"], ["Everything"]], ids=["stock copied", "stock live"])
def test_the_same_rows(cloud: Cloud, copied: list[str], is_full: bool) -> None:
    if not is_full and "Stock" not in copied:
        pytest.skip("needs --full")
    chance = random.Random(SEED)
    now = datetime.now(UTC)
    early = [buyer(chance, number) for number in range(BUYERS)]
    late: list[Json] = []
    for number in range(120):
        placed = now - timedelta(seconds=chance.randrange(DAYS * 86_400))
        (early if placed < cloud.clock.latest_restorable else late).extend(order_items(chance, number, placed))
    stock = [item(part=part, size=size, cost=chance.choice([0.5, 10])) for part in PARTS for size in SIZES[:2]]
    cloud.dynamodb.create(schema("Everything", "PK/SK", ByMonth="month/at"), early)
    cloud.dynamodb.create(schema("Stock", "part/size:N"), stock)
    cloud.configure(CONFIG, tables=copied)
    cloud.sync()
    time.sleep(max(0, now.timestamp() + SECONDS_TO_LIVE + 2 - time.time()))

    def ask() -> list[Pair]:
        claims = ("store=*", "store=1")
        return [pair for claim in claims for pair in ask_both(cloud, calls(now.date()), "--claim", claim)]

    at_the_watermark = ask()
    assert assert_same(cloud, at_the_watermark) == {"from the copy": len(at_the_watermark)}

    for stored in late:
        cloud.dynamodb.put("Everything", stored)
    # A call that has no live days says so, and still gives the table as of the watermark.
    pairs = [
        pair if has_live_days(pair) else replace(pair, live=earlier.live)
        for pair, earlier in zip(ask(), at_the_watermark, strict=True)
    ]
    assert_same(cloud, pairs)
    assert {has_live_days(pair) for pair in pairs} == {True, False}
