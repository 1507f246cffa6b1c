"""A call as a structure, from which both its JSON and its SQL are written.

Each `text` is an expression for both systems, with the `@` marks of postgres.py. `sql` stands in where they differ more.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from conftest import Json
from postgres import for_dynask

OWN_DATE = "order_date"
SHIP_DATE = "ship_date"


class Role(Enum):
    """What a comparison is to the rules, beyond its truth."""

    ORDINARY = auto()
    # `<>`, `not`, `not in` or `not like`.
    NEGATIVE = auto()
    # `count(*) > 0`.
    HAS_ROWS = auto()
    # Only a group with no rows meets it.
    HAS_NO_ROWS = auto()


@dataclass(frozen=True)
class Comparison:
    text: str
    sql: str | None = None
    # The date that alone decides it, if one does.
    calendar: str | None = None
    role: Role = Role.ORDINARY


@dataclass(frozen=True)
class Either:
    """An `or` of two lists of conditions."""

    left: list["Condition"]
    right: list["Condition"]

    @property
    def text(self) -> str:
        return f"({all_of(self.left)} or {all_of(self.right)})"


# A list of these is their `and`.
Condition = Comparison | Either


def all_of(conditions: list[Condition]) -> str:
    return " and ".join(condition.text for condition in conditions)


def has_role(conditions: list[Condition], role: Role) -> bool:
    return any(isinstance(condition, Comparison) and condition.role is role for condition in conditions)


@dataclass(frozen=True)
class Range:
    """The days asked for."""

    calendar: str
    conditions: list[Condition]
    # If there are any, they say what the conditions do, and stand in the call in their place.
    parameters: Json = field(default_factory=dict)
    has_start: bool = True
    has_end: bool = True


@dataclass(frozen=True)
class NearMiss:
    """A literal in `where` that is a stored value but for case, width or spaces."""

    condition: Comparison
    field: str
    stored: str


@dataclass(frozen=True)
class Filter:
    range: Range
    others: list[Condition]
    statuses: list[str]
    near_miss: NearMiss | None


class Kind(Enum):
    """What a key is. All but the first two are time buckets."""

    OPEN = auto()
    CLOSED = auto()
    HOUR_OF_DAY = auto()
    WEEKDAY = auto()
    HOUR = auto()
    DAY = auto()
    WEEK = auto()
    MONTH = auto()


@dataclass(frozen=True)
class Key:
    name: str
    text: str
    kind: Kind
    # Whether the call has only the name, as in a bare `week`.
    is_bare: bool = False

    @property
    def is_bucket(self) -> bool:
        return self.kind not in (Kind.OPEN, Kind.CLOSED)

    @property
    def is_period(self) -> bool:
        return self.kind in (Kind.WEEK, Kind.MONTH)

    def spelt(self) -> str:
        return self.name if self.is_bare or self.name == self.text else f"{self.text} as {self.name}"


@dataclass(frozen=True)
class Metric:
    name: str
    text: str
    sql: str | None = None
    is_number: bool = True


@dataclass(frozen=True)
class Window:
    name: str
    text: str
    # For lag, lead and moving figures: SQL for whether a group that it reads is `clipped`.
    reads_clipped: str | None = None


@dataclass(frozen=True)
class LimitBy:
    n: int
    per: str


@dataclass
class Stage:
    """The top level of an aggregate call, or a `then`. Only a `then` has its `where` here."""

    keys: list[Key]
    metrics: list[Metric]
    where: list[Condition] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    having: list[Condition] = field(default_factory=list)
    order_by: list[str] = field(default_factory=list)
    limit: int | None = None
    limit_by: LimitBy | None = None
    fill: bool | None = None

    @property
    def buckets(self) -> list[Key]:
        return [key for key in self.keys if key.is_bucket]

    @property
    def other_keys(self) -> list[Key]:
        return [key for key in self.keys if not key.is_bucket]

    @property
    def columns(self) -> list[str]:
        return [column.name for column in [*self.keys, *self.metrics, *self.windows]]

    @property
    def numbers(self) -> list[str]:
        return [metric.name for metric in self.metrics if metric.is_number] + [window.name for window in self.windows]

    def arguments(self) -> Json:
        return {
            "where": all_of(self.where),
            "group_by": [key.spelt() for key in self.keys],
            "metrics": [f"{figure.text} as {figure.name}" for figure in [*self.metrics, *self.windows]],
            "having": all_of(self.having),
            "order_by": self.order_by,
            "limit": self.limit,
            "limit_by": self.limit_by and {"n": self.limit_by.n, "per": [self.limit_by.per]},
            "fill": self.fill,
        }


@dataclass(frozen=True)
class Listing:
    columns: list[str]
    order_by: list[str]
    limit: int | None


@dataclass(frozen=True)
class Call:
    """It has either stages or a listing."""

    # `orders` or `lines`.
    table: str
    may_scan: bool
    filter: Filter
    # The date that its time buckets are of.
    calendar: str
    stages: list[Stage] = field(default_factory=list)
    listing: Listing | None = None

    @property
    def tool(self) -> str:
        verb = "query" if self.listing else "aggregate"
        prefix = "scanned_" if self.may_scan else ""
        return f"{verb}_{prefix}{self.table}"

    @property
    def has_start(self) -> bool:
        """Whether the date of its time buckets has a first day."""
        return self.filter.range.calendar == self.calendar and self.filter.range.has_start

    def arguments(self) -> Json:
        if self.listing:
            shape = {"fields": self.listing.columns, "order_by": self.listing.order_by, "limit": self.listing.limit}
        else:
            shape = None
            for stage in reversed(self.stages):
                shape = stage.arguments() | {"then": shape}
        days = self.filter.range
        where = [] if days.parameters else list(days.conditions)
        where += self.filter.others
        if self.filter.near_miss:
            where.append(self.filter.near_miss.condition)
        return tidied(days.parameters | shape | {"where": all_of(where), "status": self.filter.statuses})


def tidied(arguments: Json) -> Json:
    """Without empty parameters and `@` marks."""
    kept = {}
    for name, value in arguments.items():
        if value in (None, "", []):
            continue
        if isinstance(value, dict):
            kept[name] = tidied(value)
        elif isinstance(value, list):
            kept[name] = [for_dynask(item) for item in value]
        elif isinstance(value, str):
            kept[name] = for_dynask(value)
        else:
            kept[name] = value
    return kept
