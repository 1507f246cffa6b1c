"""The forty questions of tests/it/questions.rs and the demo's own, read from those files, and a shop to ask them of."""

import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone

from conftest import ROOT, Json
from data.tables import item, schema
from rig.cloud import Cloud

TOKYO = timezone(timedelta(hours=9))
# The days of the shop that the questions were written for.
FIRST_DAY = date(2025, 12, 1)
LAST_DAY = date(2027, 1, 2)
TABLES = ["TestOrders", "TestCustomers", "TestProducts", "TestCarriers"]
CUSTOMER_NAMES = {1: "QUICK-Stop", 2: "山田 花子", 3: "山田 花子", 4: "ﾔﾏﾀﾞ商店"}
CUSTOMERS = 260
PRODUCTS = range(30, 45)
STATUSES = ["pending", "shipped", "shipped", *["delivered"] * 5, "cancelled", "returned"]


def shifted(text: str, shift: timedelta) -> str:
    """The binary has only the real clock, so the dates move to meet it."""
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: str(date.fromisoformat(day[0]) + shift), text)


def forty(shift: timedelta) -> dict[str, tuple[str, Json]]:
    source = shifted((ROOT / "tests/it/questions.rs").read_text(), shift)
    periods = dict(re.findall(r"const (\w+): Days = (\(.*\));", source))
    questions = {}
    for found in re.finditer(r'(q\d\d_\w+): "(\w+)", (\w+|\(.*?\)),\s*', source):
        name, tool, period = found.groups()
        arguments, _ = json.JSONDecoder().raw_decode(source, found.end())
        first, last = re.findall(r'"(.*?)"', periods[period] if period.isidentifier() else period)
        questions[name] = (tool, arguments | ({"from": first, "to": last} if first else {}))
    assert len(questions) == 40
    return questions


def of_the_demo() -> list[tuple[str, Json]]:
    """Each without its dates."""
    source = (ROOT / "src/demo/questions.rs").read_text()
    named = dict(re.findall(r'const (\w+): &str = r#"(.*)"#;', source))
    samples = re.findall(r'tool: "(\w+)",\s*period: .*,\s*input: (?:r#"(.*)"#|(\w+)),', source)
    assert len(samples) == source.count("    Sample {")
    return [(tool, json.loads(text or named[name])) for tool, text, name in samples]


def customer_id(number: int) -> str:
    return f"C{number:03}" if number else "ALFKI"


@dataclass
class Shop:
    """It is drawn as tests/it/support/shop.rs draws its own, and has that one's config."""

    chance: random.Random
    shift: timedelta

    def order(self, number: int, placed: datetime) -> Json:
        chance = self.chance
        day = placed.date()
        status = chance.choice(STATUSES)
        shipped = min(day + timedelta(chance.randrange(5)), LAST_DAY + self.shift)
        lines: list[Json] = [
            {
                "product_id": str(chance.choice(PRODUCTS)),
                "quantity": chance.randint(1, 5),
                "unit_price": chance.randrange(99, 20_000) / 100,
                "discount": chance.choice([0, 0.05, 0.1]),
                "tax_rate": chance.choice([0.08, 0.1]),
            }
            for _ in range(chance.randint(1, 3))
        ]
        return {
            "order_id": str(number),
            "order_date": str(day),
            "ordered_at": placed.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "ship_date": None if status in ("pending", "cancelled") else str(shipped),
            "required_date": str(day + timedelta(3)),
            "order_status": status,
            "customer_id": customer_id(chance.randrange(chance.choice([6, CUSTOMERS, CUSTOMERS]))),
            "carrier_id": chance.randrange(3),
            "store_id": f"S{chance.randrange(3)}",
            "address": {"prefecture": chance.choice(["東京都", "大阪府", "京都府", "北海道", "福岡県", "沖縄県"])},
            "currency": chance.choice(["JPY", "USD"]),
            "total": round(sum(line["quantity"] * line["unit_price"] for line in lines), 2),
            "refund": chance.choice([None, None, None, 0.25]),
            "note": chance.choice(["A Gift, please", "=1+1 \x1b[31m<b>", None, None]),
            "lines": lines,
        }

    def orders(self) -> list[Json]:
        orders: list[Json] = []
        for age in reversed(range((LAST_DAY - FIRST_DAY).days + 1)):
            midnight = datetime.combine(LAST_DAY + self.shift - timedelta(age), time(0), TOKYO)
            count = self.chance.randint(8, 13) if age < 63 else self.chance.randint(1, 3)
            for second in self.chance.sample(range(0, 86_400, 2), count):
                orders.append(self.order(10_001 + len(orders), midnight + timedelta(seconds=second)))
        yesterday = str(LAST_DAY + self.shift - timedelta(1))
        twice = next(order for order in orders if order["order_date"] == yesterday)
        return [*orders, twice | {"order_id": "19999"}]

    def load(self, cloud: Cloud, copied: list[str]) -> None:
        """Syncs at the cloud's time, and then adds the later orders, which the copy therefore lacks."""
        early: list[Json] = []
        late: list[Json] = []
        for order in self.orders():
            is_early = datetime.fromisoformat(order["ordered_at"]) < cloud.clock.latest_restorable
            (early if is_early else late).append(item(**order))
        indexes = {
            "DateIndex": "order_date/ordered_at",
            "ShipDateIndex": "ship_date/ordered_at",
            "CustomerIndex": "customer_id/ordered_at",
        }
        customers = [
            item(customer_id=customer_id(n), name=CUSTOMER_NAMES.get(n, f"Customer {n:03}"), store_id=f"S{n % 3}")
            for n in range(CUSTOMERS - 1)
        ]
        products = [
            item(
                product_id=str(n),
                name="Chai" if n == 30 else f"Product {n}",
                category=["Tea", "Sweets", "Cloth"][n % 3],
            )
            for n in PRODUCTS
        ]
        carriers = [item(id=n, name=name) for n, name in enumerate(["Kite", "Otter", "Swift"])]
        cloud.dynamodb.create(schema("TestOrders", "order_id", **indexes), early)
        cloud.dynamodb.create(schema("TestCustomers", "customer_id"), customers)
        cloud.dynamodb.create(schema("TestProducts", "product_id"), products)
        cloud.dynamodb.create(schema("TestCarriers", "id:N"), carriers)
        cloud.configure(shifted((ROOT / "tests/it/support/shop.toml").read_text(), self.shift), tables=copied)
        cloud.sync()
        for stored in late:
            cloud.dynamodb.put("TestOrders", stored)
