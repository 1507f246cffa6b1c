"""The shop of tests/outside/calls, with more fields, links and the values on which two engines are likely to differ."""

import json
import random
import tomllib
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from calls import shop
from conftest import Json
from data.tables import item, schema, toml
from rig.cloud import Cloud

# Each text that would be an attack in a statement holds this word.
MARK = "Hostile"
HOSTILE_TEXTS = [
    f"{MARK}'); DROP TABLE orders; --",
    f'{MARK} "quoted", with a comma',
    f"{MARK}\nsecond line\r\n",
    f"{MARK}\\ 100% a_b \\N",
    f'{MARK}\x01\t\u2028{{"S": 1}}',
]
ODD_TEXTS = [
    "",
    " ",
    "\\N",
    "null",
    "a\x00b",
    "Straße",
    "ΟΔΟΣ",
    "İstanbul",
    "ﾔﾏﾀﾞ",
    "ヤマダ",
    "\u3000pad\u3000",
    "～",
    "😀",
]
PLAIN_TEXTS = ["gift", "Gift wrap", "a_b", "axb", "rush", "12", "zebra "]
TAGS = ["gift", "rush", "a, b", "[x]", HOSTILE_TEXTS[0], HOSTILE_TEXTS[1]]
OWN_STORES = [f"{MARK}' or 'a'='a", "S1"]
STORES = [*OWN_STORES, "S2", "s1", "S1 "]
WEIGHTS = ["0", "1", "0.001", "2.5", "-3.125", "1.23456", "1000000"]
WIDE_NUMBERS = [
    "9" * 38,
    "-" + "9" * 38,
    "0." + "1234567890" * 3 + "12345678",
    "1234567890123456789.0123456789012345678",
]
WIDE_NUMBERS += ["1E+125", "1E-130"]
WRONG_VALUES = [
    {"S": "n/a"},
    {"BOOL": True},
    {"L": []},
    {"M": {}},
    {"B": "AAE="},
    {"NULL": True},
    {"N": "7"},
    {"S": "7.5"},
]
FRACTIONS = ["", ".5", ".9996", ".000000001", ".123456789", ".999999999"]
OFFSETS = [timedelta(0), timedelta(hours=9), timedelta(hours=-3, minutes=-30)]
# No index has these in its key, so DynamoDB lets them be of any type.
LOOSE_ATTRIBUTES = ["total", "country", "weight", "note", "paid_at", "due", "is_gift", "tags", "sizes", "lines"]

MORE_FIELDS = {
    "store_id": {"type": "text"},
    "note": {"type": "text"},
    "weight": {"type": "number"},
    "fee": {"type": "number", "attribute": ["payment", "cents"], "stored": "cents", "default": 0},
    "brand": {"type": "text", "attribute": ["payment", "brand"], "case": "lower"},
    "taxed": {"type": "number", "compute": "total * 1.1"},
    "paid_at": {"type": "time"},
    "due": {"type": "date"},
    "is_gift": {"type": "bool"},
    "tags": {"type": "text[]"},
    "sizes": {"type": "number[]"},
}
LINKED_DATASETS = """
[customers]
table = "Buyers"
key = { customer_id = "{customer_id}" }
label = "name"
scan = true
links.favourite = { dataset = "products", by = "favourite_id" }
fields.customer_id.type = "text"
fields.name.type = "text"
fields.store_id.type = "text"
fields.credit.type = "number"
fields.joined.type = "date"
fields.favourite_id.type = "text"

[products]
table = "Wares"
key = { product_id = "{product_id}" }
scan = true
fields = { product_id.type = "text", category.type = "text", cost.type = "number" }
"""


@dataclass(frozen=True)
class Variant:
    zone: str
    copied: list[str]
    has_wrong_types: bool = False
    # The field that has numbers of 38 digits.
    wide_field: str | None = None
    is_scoped: bool = False

    @property
    def claim_options(self) -> list[str]:
        return ["--claim", f"store={json.dumps(OWN_STORES)}"] if self.is_scoped else []


# Santiago's clocks change at midnight, and Lord Howe's by half an hour.
VARIANTS = {
    "sound": Variant("Asia/Tokyo", ["Calls", "Buyers", "Wares"]),
    "wrong-types": Variant("America/Santiago", ["Calls", "Buyers"], has_wrong_types=True, wide_field="weight"),
    "wide-totals": Variant("Australia/Lord_Howe", ["Calls"], wide_field="total"),
    "scoped": Variant("America/New_York", ["Calls", "Buyers", "Wares"], is_scoped=True),
}


def config(variant: Variant) -> str:
    settings = tomllib.loads(shop.config())
    settings["timezone"] = variant.zone
    datasets = settings["datasets"]
    datasets |= tomllib.loads(LINKED_DATASETS)
    for prefix in ("", "scanned_"):
        datasets[f"{prefix}orders"]["fields"] |= MORE_FIELDS
        datasets[f"{prefix}orders"]["links"] = {"customer": {"dataset": "customers", "by": "customer_id"}}
        datasets[f"{prefix}lines"]["links"] = {"ware": {"dataset": "products", "by": "product"}}
    if variant.is_scoped:
        for name in ("orders", "scanned_orders", "customers"):
            datasets[name]["scope"] = {"field": "store_id", "claim": "store"}
        datasets["products"]["scope"] = "shared"
    return toml(settings)


def eventful_days(zone: ZoneInfo, today: date) -> list[date]:
    """The days of the last year on which the clocks changed, and the last New Year's Day before the shop's own days."""
    days = [today - timedelta(age) for age in range(shop.DAYS + 10, shop.DAYS + 376)]

    def offset(day: date) -> timedelta | None:
        return datetime.combine(day, time(12), zone).utcoffset()

    return [day for day in days if offset(day) != offset(day - timedelta(1)) or (day.month, day.day) == (1, 1)]


@dataclass
class AwkwardShop:
    variant: Variant
    chance: random.Random
    now: datetime

    def orders(self) -> list[shop.Order]:
        zone = ZoneInfo(self.variant.zone)
        orders = shop.draw_orders(self.chance, self.now.astimezone(zone))
        for day in eventful_days(zone, self.now.astimezone(zone).date()):
            midnight = datetime.combine(day, time(0), zone).astimezone(UTC)
            for half_hours in range(-6, 10):
                moment = midnight + timedelta(minutes=30 * half_hours, seconds=self.chance.choice([-1, 0]))
                orders.append(shop.draw_order(self.chance, moment.astimezone(zone)))
        return orders

    def maybe(self, values: list) -> object:
        return self.chance.choice(values) if self.chance.random() < 0.8 else None

    def paid_at(self, order: shop.Order) -> str:
        wait = timedelta(seconds=self.chance.choice([0, 0, 1, 3600, 86_400, 100_000]))
        moment = datetime.fromisoformat(order.ordered_at) + wait
        spelt = moment.astimezone(timezone(self.chance.choice(OFFSETS))).isoformat()
        return spelt[:19] + self.chance.choice(FRACTIONS) + spelt[19:]

    def order_item(self, order: shop.Order) -> Json:
        chance = self.chance
        stored = item(
            **asdict(order),
            store_id=self.maybe(OWN_STORES * 4 + STORES),
            note=self.maybe(HOSTILE_TEXTS + ODD_TEXTS + PLAIN_TEXTS),
            payment={"cents": self.maybe([0, 5, 199, 12345]), "brand": self.maybe(["Visa", "VISA", "jcb"])},
            paid_at=self.maybe([self.paid_at(order)]),
            due=self.maybe([str(date.fromisoformat(order.order_date) + timedelta(chance.randrange(40)))]),
            sizes=self.maybe([[], [1], [2, 2, 3.5], [10, 1]]),
        )
        optional = {
            "weight": {"N": chance.choice(WEIGHTS)},
            "is_gift": chance.choice([{"BOOL": True}, {"BOOL": False}, {"N": "1"}, {"S": "N"}]),
            "tags": {"SS": chance.sample(TAGS, chance.randint(1, 3))},
        }
        stored |= {name: value for name, value in optional.items() if chance.random() < 0.7}
        if self.variant.wide_field and chance.random() < 0.1:
            stored[self.variant.wide_field] = {"N": chance.choice(WIDE_NUMBERS)}
        if self.variant.has_wrong_types:
            self.spoil(stored)
        return stored

    def spoil(self, stored: Json) -> None:
        chance = self.chance
        lines = stored.get("lines", {}).get("L")
        if lines and chance.random() < 0.04:
            lines[0]["M"][chance.choice(["quantity", "product"])] = chance.choice(WRONG_VALUES)
        if lines and chance.random() < 0.02:
            lines.append({"S": "no line"})
        if chance.random() < 0.12:
            stored[chance.choice(LOOSE_ATTRIBUTES)] = chance.choice(WRONG_VALUES)

    def customers(self) -> list[Json]:
        """Two share a name, one has no orders, and orders name one that is not here."""
        names = {"C1": "山田", "C2": "山田", "C3": HOSTILE_TEXTS[0], "C4": None, "C5": "Eve", "C7": "Ann", "C9": "Idle"}
        customers = [
            item(
                customer_id=key,
                name=name,
                store_id=STORES[number % 3],
                credit=self.maybe([0, 50, 120.5]),
                joined=self.maybe(["2019-12-31", "2020-02-29"]),
                favourite_id=self.maybe([*shop.PRODUCTS, "Gone"]),
            )
            for number, (key, name) in enumerate(names.items())
        ]
        if self.variant.has_wrong_types:
            customers[4]["credit"] = {"S": "plenty"}
        return customers

    def load(self, cloud: Cloud) -> list[Json]:
        """Syncs at the cloud's time, and gives the later orders, which are not in the table yet."""
        early: list[Json] = []
        late: list[Json] = []
        for order in self.orders():
            is_early = datetime.fromisoformat(order.ordered_at) < cloud.clock.latest_restorable
            (early if is_early else late).append(self.order_item(order))
        indexes = {name: f"{partition}/ordered_at" for name, partition in shop.INDEXES.items()}
        products = [
            item(product_id="Matcha", category="Tea", cost=3.5),
            item(product_id="Sencha", category="Tea"),
            item(product_id="Teapot", category=HOSTILE_TEXTS[1], cost=12),
        ]
        cloud.dynamodb.create(schema("Calls", "order_id", **indexes), early)
        cloud.dynamodb.create(schema("Buyers", "customer_id"), self.customers())
        cloud.dynamodb.create(schema("Wares", "product_id"), products)
        cloud.configure(config(self.variant), tables=self.variant.copied)
        cloud.sync()
        return late
