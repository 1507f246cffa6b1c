"""Writes shop.json, which generate.mjs reads, and the PynamoDB, Amplify, Java and .NET fixtures.

PynamoDB is run, with its transport replaced. The other three are written from their source and documentation.
"""

import json
import random
import string
import sys
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pynamodb import attributes as attr
from pynamodb.connection.base import Connection
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex
from pynamodb.models import Model

Json = dict[str, Any]

DAY = "2026-12-29"
OPENED = datetime(2026, 12, 1, 9, 30, 15, 123456, UTC)
EXPIRY = datetime(2099, 1, 1, tzinfo=UTC)
STATUSES = ["PENDING", "PAID", "SHIPPED", "CANCELLED"]
NAMES = ["Ada Brandt", "Bo Tanaka", "Chloé Martin", "Dev Patel", "Eun-ji Kim"]
PRICES = {"MUG-01": "12.50", "Tee-XL": "19.99", "CAP-02": "15.00", "pen-3": "2.35", "BAG-10": "48.20"}
# A range over keys goes wrong at the ends of a day, so DAY has orders on both sides of each.
EDGES = [
    "2026-12-28T23:59:59.999Z",
    "2026-12-29T00:00:00Z",
    "2026-12-29T00:00:00.250Z",
    "2026-12-29T23:59:59.999999Z",
    "2026-12-30T00:00:00Z",
]


@dataclass
class Customer:
    id: str
    name: str
    email: str
    at: datetime


@dataclass
class Order:
    id: str
    customer: Customer
    status: str
    at: datetime
    gift: bool
    tags: list[str]
    lines: list[tuple[str, int]]

    @property
    def total(self) -> Decimal:
        return sum((Decimal(PRICES[sku]) * quantity for sku, quantity in self.lines), Decimal(0))

    @property
    def updates(self) -> int:
        return STATUSES.index(self.status)


def make_shop() -> tuple[list[Customer], list[Order]]:
    rng = random.Random(7)

    def new_id() -> str:
        return "".join(rng.choices(string.ascii_letters + string.digits, k=12))

    customers = [
        Customer(new_id(), name, f"{name.split()[1].lower()}@example.com", OPENED + timedelta(hours=31 * n))
        for n, name in enumerate(NAMES)
    ]
    start = datetime(2026, 12, 27, tzinfo=UTC)
    times = [start + timedelta(hours=6 * n + 6 * rng.random()) for n in range(19)]
    orders = [
        Order(
            id=new_id(),
            customer=customers[0 if n % 7 == 3 else n % 5],
            status=rng.choice(STATUSES),
            at=at,
            gift=n % 3 == 0,
            tags=sorted(rng.sample(["express", "promo", "web", "wholesale"], 0 if n % 8 == 5 else rng.randint(1, 2))),
            lines=[(sku, rng.randint(1, 4)) for sku in rng.sample(list(PRICES), 2 if n % 4 == 0 else 1)],
        )
        for n, at in enumerate(sorted(times + [datetime.fromisoformat(edge) for edge in EDGES]))
    ]
    return customers, orders


CUSTOMERS, ORDERS = make_shop()


def truth() -> Json:
    that_day = [order for order in ORDERS if order.at.date().isoformat() == DAY]
    return {
        "orders": len(ORDERS),
        "total": str(sum(order.total for order in ORDERS)),
        "day": DAY,
        "orders_that_day": len(that_day),
        "total_that_day": str(sum(order.total for order in that_day)),
        "first_customer": {"name": CUSTOMERS[0].name, "orders": sum(o.customer is CUSTOMERS[0] for o in ORDERS)},
    }


def guid(seed: str) -> str:
    return str(uuid.UUID(int=random.Random(seed).getrandbits(128), version=4))


def iso(at: datetime, precision: str = "milliseconds") -> str:
    return at.isoformat(timespec=precision).replace("+00:00", "Z")


def item(**attributes: object) -> Json:
    """Marshals an item. DynamoDB has no empty set, so one is left out."""
    return {name: marshal(value) for name, value in attributes.items() if value != set()}


def marshal(value: object) -> Json:
    match value:
        case None:
            return {"NULL": True}
        case bool():
            return {"BOOL": value}
        case int() | Decimal():
            return {"N": str(value)}
        case str():
            return {"S": value}
        case set():
            return {"SS": sorted(value)}
        case list():
            return {"L": [marshal(element) for element in value]}
    raise TypeError(value)


def table(name: str, key: str, items: list[Json], indexes: Json | None = None, ttl: str | None = None) -> Json:
    def key_schema(names: list[str]) -> list[Json]:
        return [{"AttributeName": n, "KeyType": kind} for n, kind in zip(names, ["HASH", "RANGE"], strict=False)]

    keyed = dict.fromkeys([key, *(n for names in (indexes or {}).values() for n in names)])
    schema = {
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": n, "AttributeType": "S"} for n in keyed],
        "KeySchema": key_schema([key]),
    }
    if indexes:
        schema["GlobalSecondaryIndexes"] = [
            {"IndexName": index, "KeySchema": key_schema(names), "Projection": {"ProjectionType": "ALL"}}
            for index, names in indexes.items()
        ]
    return {"schema": schema, "ttl": ttl, "items": items}


class PynamoCustomer(Model):
    class Meta:
        table_name = "pynamo-customers"

    id = attr.UnicodeAttribute(hash_key=True)
    name = attr.UnicodeAttribute()
    email = attr.UnicodeAttribute()


class ByCustomer(GlobalSecondaryIndex):
    class Meta:
        projection = AllProjection()

    customer_id = attr.UnicodeAttribute(hash_key=True)
    created_at = attr.UTCDateTimeAttribute(range_key=True)


class PynamoOrder(Model):
    class Meta:
        table_name = "pynamo-orders"

    id = attr.UnicodeAttribute(hash_key=True)
    customer_id = attr.UnicodeAttribute()
    status = attr.UnicodeAttribute()
    total = attr.NumberAttribute()
    created_at = attr.UTCDateTimeAttribute()
    gift = attr.BooleanAttribute()
    tags = attr.UnicodeSetAttribute(null=True)
    expires_at = attr.TTLAttribute(null=True)
    version = attr.VersionAttribute()
    by_customer = ByCustomer()


def pynamodb() -> list[Json]:
    tables: dict[str, Json] = {}

    def record(_: Connection, operation: str, request: Json) -> Json:
        name = request["TableName"]
        match operation:
            case "CreateTable":
                tables[name] = {"schema": request, "ttl": None, "items": []}
            case "UpdateTimeToLive":
                tables[name]["ttl"] = request["TimeToLiveSpecification"]["AttributeName"]
            case "PutItem":
                # The order of a set's members changes with Python's hash seed.
                put = {n: {"SS": sorted(v["SS"])} if "SS" in v else v for n, v in request["Item"].items()}
                tables[name]["items"].append(put)
            case _:
                raise NotImplementedError(operation)
        return {}

    with patch.object(Connection, "_make_api_call", record), patch.object(Model, "exists", return_value=False):
        for model in (PynamoCustomer, PynamoOrder):
            model.create_table(billing_mode="PAY_PER_REQUEST")
        for customer in CUSTOMERS:
            PynamoCustomer(guid(customer.id), name=customer.name, email=customer.email).save()
        for order in ORDERS:
            PynamoOrder(
                guid(order.id),
                customer_id=guid(order.customer.id),
                status=order.status,
                total=float(order.total),
                created_at=order.at,
                gift=order.gift,
                tags=set(order.tags),
                expires_at=EXPIRY if order.status == "CANCELLED" else None,
            ).save()
    return list(tables.values())


def amplify() -> list[Json]:
    """@model types with owner auth, a @hasMany and an @index, and conflict detection on, as DataStore needs."""

    def record(model: str, seed: str, owner: Customer, at: datetime, updates: int, fields: Json) -> Json:
        changed = at + timedelta(minutes=95 * updates)
        sub = guid(f"cognito {owner.id}")
        added = {
            "__typename": model,
            "createdAt": iso(at),
            "updatedAt": iso(changed),
            "owner": f"{sub}::{sub}",
            "_version": 1 + updates,
            "_lastChangedAt": int(changed.timestamp() * 1000) + 23,
        }
        return item(id=guid(seed), **fields, **added)

    def order_record(order: Order, seed: str) -> Json:
        fields = {
            "customerOrdersId": guid(order.customer.id),
            "status": order.status,
            "total": order.total,
            "gift": order.gift,
            "tags": order.tags or None,
            "status#createdAt": f"{order.status}#{iso(order.at)}",
        }
        return record("Order", seed, order.customer, order.at, order.updates, fields)

    customers = [record("Customer", c.id, c, c.at, 0, {"name": c.name, "email": c.email}) for c in CUSTOMERS]
    # A deleted record keeps its attributes, so it stays in every index until its TTL. These are not in the truth.
    tombstones = [
        order_record(order, f"deleted {order.id}")
        | item(_version=order.updates + 2, _deleted=True, _ttl=int(EXPIRY.timestamp()))
        for order in (ORDERS[2], ORDERS[10], ORDERS[12])
    ]
    orders = [order_record(order, order.id) for order in ORDERS] + tombstones
    indexes = {
        "gsi-Customer.orders": ["customerOrdersId"],
        "byCustomerStatus": ["customerOrdersId", "status#createdAt"],
    }
    suffix = "q7xk2mfz5rbhvn3wd6tjyc4lpa-dev"
    return [
        table(f"Customer-{suffix}", "id", customers, ttl="_ttl"),
        table(f"Order-{suffix}", "id", orders, indexes, ttl="_ttl"),
    ]


def java() -> list[Json]:
    """A shop that moved from the v1 DynamoDBMapper to the v2 enhanced client, so one table holds both spellings."""
    moved = datetime(2026, 12, 28, 12, tzinfo=UTC)

    def instant(at: datetime) -> str:
        """Instant.toString drops trailing zeros, three at a time."""
        if at.microsecond == 0:
            return iso(at, "seconds")
        return iso(at, "microseconds" if at.microsecond % 1000 else "milliseconds")

    customers = [item(id=guid(c.id), name=c.name, email=c.email, version=1) for c in CUSTOMERS]
    orders = [
        item(
            id=guid(order.id),
            customerId=guid(order.customer.id),
            status=order.status,
            total=order.total,
            createdAt=iso(order.at) if order.at < moved else instant(order.at),
            gift=int(order.gift) if order.at < moved else order.gift,
            tags=set(order.tags),
            version=1 + order.updates,
        )
        for order in ORDERS
    ]
    return [
        table("java-customers", "id", customers),
        table("java-orders", "id", orders, {"orders_by_customer": ["customerId", "createdAt"]}),
    ]


def dotnet() -> list[Json]:
    """DynamoDBContext with the V1 conversion. Status is a C# enum, which is stored as its number."""
    customers = [item(Id=guid(c.id), Name=c.name, Email=c.email, VersionNumber=0) for c in CUSTOMERS]
    orders = [
        item(
            Id=guid(order.id),
            CustomerId=guid(order.customer.id),
            Status=STATUSES.index(order.status),
            Total=order.total,
            CreatedAt=iso(order.at),
            IsGift=int(order.gift),
            Tags=set(order.tags),
            VersionNumber=order.updates,
        )
        for order in ORDERS
    ]
    return [
        table("DotnetCustomers", "Id", customers),
        table("DotnetOrders", "Id", orders, {"CustomerId-CreatedAt-index": ["CustomerId", "CreatedAt"]}),
    ]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def rows(values: list[Json]) -> str:
    return "[\n" + ",\n".join(map(compact, values)) + "\n]"


def write_shop(path: Path) -> None:
    customers = [{"id": c.id, "name": c.name, "email": c.email, "at": iso(c.at)} for c in CUSTOMERS]
    orders = [
        {
            "id": order.id,
            "customerId": order.customer.id,
            "at": iso(order.at),
            "fields": {"status": order.status, "total": float(order.total), "gift": order.gift},
            "tags": order.tags,
            "lines": [{"sku": sku, "quantity": n, "price": float(PRICES[sku])} for sku, n in order.lines],
        }
        for order in ORDERS
    ]
    path.write_text(compact({"customers": customers, "orders": orders, "truth": truth()}), encoding="utf-8")


def write_fixture(path: Path, library: str, tables: list[Json]) -> None:
    body = ",\n".join(
        f'{{"schema":{compact(t["schema"])},\n"ttl":{compact(t["ttl"])},\n"items":{rows(t["items"])}}}' for t in tables
    )
    text = f'{{"library":{compact(library)},\n"tables":[\n{body}\n],\n"truth":{compact(truth())}}}\n'
    path.write_text(text, encoding="utf-8")


def main(out: Path) -> None:
    write_shop(Path("shop.json"))
    write_fixture(out / "pynamodb.json", f"pynamodb {version('pynamodb')}", pynamodb())
    write_fixture(out / "amplify.json", "Amplify GraphQL transformer v2 (from source)", amplify())
    write_fixture(out / "java.json", "AWS SDK for Java 1.x mapper and 2.x enhanced client (from source)", java())
    write_fixture(out / "dotnet.json", "AWS SDK for .NET DynamoDBContext, V1 conversion (from source)", dotnet())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
