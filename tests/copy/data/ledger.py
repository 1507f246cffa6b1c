"""A small table that keeps changing. It has no date index, so the copy answers for all of it."""

import random
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from compare import TO_THE_COPY
from conftest import Json
from data.tables import item, schema
from rig.cloud import Cloud
from rig.history import RECOVERY_LAG

TABLE = "Ledger"
SECRET = "Unconfigured-secret"
CONFIG = """
timezone = "Europe/Paris"

[datasets.entries]
table = "Ledger"
key = { book = "{book}", line = "{line}" }
number_keys = ["line"]
only = { kind = "entry" }
date_field = "booked"
scan = true
fields.book = { type = "text" }
fields.line = { type = "number" }
fields.booked = { type = "date", required = false }
fields.memo = { type = "text" }
fields.amount = { type = "number" }

[datasets.parts]
lines = { of = "entries", attribute = "parts" }
fields.share = { type = "number" }

[datasets.remarks]
table = "Ledger"
key = { book = "{book}", line = "{line}" }
number_keys = ["line"]
only = { kind = "remark" }
scan = true
fields = { book.type = "text", line.type = "number", memo.type = "text" }
"""
FIELDS = {
    "entries": ["book", "line", "booked", "memo", "amount"],
    "parts": ["book", "line", "share"],
    "remarks": ["book", "line", "memo"],
}
# Keys that would collide if their parts were joined carelessly.
BOOKS = ["a", "a1", "a|1", 'q"\\']
LINES = [1, 2, 3, 11, 12, 13, 1.5, -1]
# Later amounts have more decimals than the first load has seen.
FIRST_AMOUNTS = [5, 12.5, 100, None]
LATER_AMOUNTS = [*FIRST_AMOUNTS, 0.125, 123456789012.25]


def plain(value: Json | None) -> Any:
    if value is None:
        return None
    return Decimal(value["N"]) if "N" in value else value["S"]


def expected_rows(dataset: str, items: list[Json]) -> list[list[Any]]:
    kind = "remark" if dataset == "remarks" else "entry"
    rows = [stored for stored in items if stored["kind"] == {"S": kind}]
    if dataset == "parts":
        rows = [stored | part["M"] for stored in rows for part in stored["parts"]["L"]]
    return sorted([plain(row.get(name)) for name in FIELDS[dataset]] for row in rows)


def watermark(result: Json) -> datetime:
    return datetime.fromisoformat(result["read"]["copy"]["as_of"])


@dataclass
class Ledger:
    cloud: Cloud
    chance: random.Random
    memos: int = field(default=0, init=False)

    def draw(self, book: str, line: float, amounts: list[Any]) -> Json:
        chance = self.chance
        self.memos += 1
        return item(
            book=book,
            line=line,
            kind=chance.choice(["entry", "entry", "entry", "remark", "other"]),
            booked=chance.choice([None, *[str(date(2024, 11, 15) + timedelta(chance.randrange(100)))] * 9]),
            memo=f"memo {self.memos}",
            amount=chance.choice(amounts),
            parts=[{"share": chance.randint(1, 9), "pin": SECRET} for _ in range(chance.randrange(3))],
            token=SECRET,
            author=chance.choice(["Ann", "Bo"]),
        )

    def create(self) -> None:
        items = [self.draw(book, line, FIRST_AMOUNTS) for book in BOOKS for line in self.chance.sample(LINES, 5)]
        self.cloud.dynamodb.create(schema(TABLE, "book/line:N"), items)

    def write(self) -> None:
        """An insert, a deletion, or an update, which moves the item to another date and perhaps another dataset."""
        stored = self.draw(self.chance.choice(BOOKS), self.chance.choice(LINES), LATER_AMOUNTS)
        if self.chance.random() < 0.3:
            self.cloud.dynamodb.delete(TABLE, stored)
        else:
            self.cloud.dynamodb.put(TABLE, stored)

    def churn(self, hours: float = 1) -> None:
        """Writes through those hours, also at the very moment where the next export will end, and after it."""
        step = (timedelta(hours=hours) - RECOVERY_LAG) // 6
        for _ in range(6):
            self.cloud.clock.advance(seconds=step // timedelta(seconds=1))
            self.write()
            self.write()
        self.cloud.clock.now += RECOVERY_LAG
        self.write()

    def listing(self, dataset: str) -> Json:
        fields = FIELDS[dataset]
        return self.cloud.tool(f"query_{dataset}", {"fields": fields, "order_by": fields, "limit": 200}, **TO_THE_COPY)

    def items_as_of(self, moment: datetime) -> list[Json]:
        """A result gives its time to the second, so the export that ended then says which moment it was."""
        for export in reversed(self.cloud.dynamodb.exports.started):
            if export.end.replace(microsecond=0) == moment.replace(microsecond=0):
                return list(export.history.items_before(export.end).values())
        raise AssertionError(f"No export ended at {moment}.")

    def check(self, dataset: str) -> datetime | None:
        """Holds a dataset against the table as of the time that its result states. That is None if it was read live."""
        result = self.listing(dataset)
        as_of = watermark(result) if "copy" in result["read"] else None
        items = self.items_as_of(as_of) if as_of else self.cloud.dynamodb.scan(TABLE)
        rows = [
            [Decimal(cell) if kind == "number" and cell else cell for cell, kind in zip(row, result["types"])]
            for row in result["rows"]
        ]
        assert result["complete"], result
        assert rows == expected_rows(dataset, items), (
            f"{dataset} as of {as_of}\n{rows}\n{expected_rows(dataset, items)}"
        )
        return as_of

    def assert_sound(self) -> None:
        for dataset in FIELDS:
            self.check(dataset)

    def assert_caught_up(self) -> None:
        for dataset in FIELDS:
            as_of = self.check(dataset)
            assert as_of, f"{dataset} was read live"
            assert self.cloud.clock.latest_restorable - as_of < timedelta(minutes=15, seconds=1)
