"""Draws whole calls."""

import random
from dataclasses import dataclass, replace
from datetime import date, timedelta

from calls.filters import Filters
from calls.model import (
    OWN_DATE,
    SHIP_DATE,
    Call,
    Comparison,
    Condition,
    Either,
    Key,
    Kind,
    LimitBy,
    Listing,
    Metric,
    Role,
    Stage,
    Window,
)
from calls.shop import REVENUE, weighted

SIZE = "count(*)"
BUCKETS = {
    (): 6,
    (Kind.DAY,): 8,
    (Kind.WEEK,): 3,
    (Kind.MONTH,): 1,
    (Kind.WEEKDAY,): 1.5,
    (Kind.WEEK, Kind.WEEKDAY): 0.5,
    (Kind.HOUR_OF_DAY,): 1.5,
    (Kind.HOUR,): 0.5,
    (Kind.DAY, Kind.HOUR_OF_DAY): 0.5,
    (Kind.WEEKDAY, Kind.HOUR_OF_DAY): 0.5,
}
# Each bucket's name, and its expression over a date or a time.
BUCKET_FORMS = {
    Kind.HOUR_OF_DAY: ("hour", "extract(hour from {})"),
    Kind.WEEKDAY: ("weekday", "extract(isodow from {})"),
    Kind.HOUR: ("began_at", "date_trunc('hour', {})"),
    Kind.DAY: ("day", "{}::date"),
    Kind.WEEK: ("week", "@as_date(date_trunc('week', {}))"),
    Kind.MONTH: ("month", "@as_date(date_trunc('month', {}))"),
}
# The buckets that `then` can compute from each.
COARSER = {
    Kind.HOUR: [Kind.DAY, Kind.HOUR_OF_DAY],
    Kind.DAY: [Kind.WEEK, Kind.MONTH, Kind.WEEKDAY],
}
ORDER_KEYS = [
    Key("status", "status", Kind.CLOSED),
    Key("channel", "channel", Kind.CLOSED),
    Key("customer_id", "customer_id", Kind.OPEN),
    Key("country", "country", Kind.OPEN),
    Key("band", "floor(total / 100)", Kind.OPEN),
]
OTHER_KEYS = {"orders": ORDER_KEYS, "lines": [*ORDER_KEYS[:4], Key("product", "product", Kind.OPEN)]}
KEY_CONDITIONS = {
    "status": "status in ('delivered', 'pending')",
    "channel": "channel = 'web'",
    "customer_id": "customer_id < 'C4'",
    "country": "country is not null",
}
METRICS = {
    "orders": [
        Metric("amount", "sum(total)"),
        Metric("sales", "revenue", REVENUE),
        Metric("mean", "round(avg(total), 2)"),
        Metric("middle", "round(median(total)::numeric, 4)"),
        Metric("largest", "max(total)"),
        Metric("shipped", "count(ship_date)"),
        Metric("buyers", "count(distinct customer_id)"),
        Metric("abroad", "count(*) filter (where country <> 'Japan')"),
        Metric("first_day", "min(order_date)", is_number=False),
        Metric("last_shipped", "max(ship_date)", is_number=False),
    ],
    "lines": [
        Metric("units", "sum(quantity)"),
        Metric("amount", "sum(quantity * unit_price)"),
        Metric("mean", "round(avg(unit_price), 2)"),
        Metric("baskets", "count(distinct order_id)"),
        Metric("matcha", "count(*) filter (where product = 'Matcha')"),
        Metric("first_day", "min(order_date)", is_number=False),
    ],
}
LATER_METRICS = [
    "sum({})",
    "round(avg({}), 2)",
    "min({})",
    "max({})",
    "round(median({})::numeric, 6)",
    "count(*) filter (where {} >= 2)",
    "round(@exact(count(*) filter (where {} > 1)) / count(*), 4)",
]
ORDER_FIELDS = ["order_date", "ordered_at", "ship_date", "status", "channel", "customer_id", "country", "total"]
LINE_FIELDS = ["product", "quantity", "unit_price"]


def bucket(kind: Kind, source: str) -> Key:
    name, form = BUCKET_FORMS[kind]
    return Key(name, form.format(source), kind)


def size_of(stage: Stage) -> str | None:
    """The name of its `count(*)`."""
    return next((metric.name for metric in stage.metrics if metric.text == SIZE), None)


@dataclass
class Calls:
    chance: random.Random
    today: date

    def happens(self, probability: float) -> bool:
        return self.chance.random() < probability

    def draw(self) -> Call:
        table = weighted(self.chance, {"orders": 3, "lines": 1})
        may_scan = self.happens(0.3)
        is_list = self.happens(0.15)
        kinds = () if is_list else weighted(self.chance, BUCKETS)
        is_hourly = Kind.HOUR in kinds or Kind.HOUR_OF_DAY in kinds
        ranged_date = weighted(self.chance, {OWN_DATE: 3, SHIP_DATE: 1})
        calendar = ranged_date
        if self.happens(0.08):
            calendar = self.chance.choice([OWN_DATE, SHIP_DATE])
        if is_hourly:
            calendar = OWN_DATE

        filters = Filters(self.chance, self.today)
        days = filters.range(ranged_date, in_weeks=Kind.WEEK in kinds and self.happens(0.6))
        rows = filters.draw(days, table=table, calendar=calendar, may_scan=may_scan, is_list=is_list)
        call = Call(table, may_scan, rows, calendar)
        if is_list:
            return replace(call, listing=self.listing(table))

        stages = [self.first_stage(call, kinds)]
        while len(stages) < 3 and stages[-1].keys and self.happens(0.35):
            self.finish(call, stages[-1], len(stages), is_last=False)
            stages.append(self.later_stage(call, stages[-1], len(stages) + 1))
        self.finish(call, stages[-1], len(stages), is_last=True)
        return replace(call, stages=stages)

    def listing(self, table: str) -> Listing:
        fields = ORDER_FIELDS + LINE_FIELDS if table == "lines" else ORDER_FIELDS
        columns = self.chance.sample(fields, self.chance.randint(1, 4))
        sorted_by = self.chance.sample(fields, self.chance.choice([0, 0, 1, 2]))
        # Rows that tie on all of these look alike.
        sorted_by.append("ordered_at")
        if table == "lines":
            sorted_by += LINE_FIELDS
        order_by = [self.directed(name) for name in dict.fromkeys(sorted_by)]
        return Listing(["order_id", *columns], order_by, self.chance.choice([None, 1, 5, 200]))

    def directed(self, name: str) -> str:
        return name + weighted(self.chance, {"": 5, " desc": 4, " nulls first": 0.5, " desc nulls first": 0.5})

    def first_stage(self, call: Call, kinds: tuple[Kind, ...]) -> Stage:
        keys = [self.first_bucket(call, kind) for kind in kinds]
        count = self.chance.choice([0, 0, 0, 1, 1, 2] if kinds else [0, 1, 1, 2])
        keys += self.chance.sample(OTHER_KEYS[call.table], count)
        self.chance.shuffle(keys)
        metrics = self.chance.sample(METRICS[call.table], self.chance.randint(0, 2))
        if self.happens(0.7) or not any(metric.is_number for metric in metrics):
            metrics.insert(0, Metric("n", SIZE))
        return Stage(keys, metrics)

    def first_bucket(self, call: Call, kind: Kind) -> Key:
        needs_time = kind in (Kind.HOUR, Kind.HOUR_OF_DAY)
        is_of_time = call.calendar == OWN_DATE and (needs_time or self.happens(0.2))
        key = bucket(kind, "ordered_at" if is_of_time else call.calendar)
        if kind is Kind.DAY and self.happens(0.3):
            return Key(call.calendar, call.calendar, kind)
        named_date = call.filter.range.parameters.get("date_field", OWN_DATE)
        may_be_bare = named_date == call.calendar and kind is not Kind.HOUR
        return replace(key, is_bare=may_be_bare and self.happens(0.7))

    def later_stage(self, call: Call, before: Stage, depth: int) -> Stage:
        kept = self.chance.sample(before.keys, self.chance.randint(0, len(before.keys)))
        keys = [self.later_key(key, depth) for key in kept]
        if self.happens(0.12):
            # A figure is no time bucket, even if it is a date.
            figure = self.chance.choice(before.metrics).name
            keys.append(Key(figure, figure, Kind.OPEN))

        metrics = []
        for letter in "ab"[: self.chance.randint(1, 2)]:
            text = self.chance.choice(LATER_METRICS).format(self.chance.choice(before.numbers))
            metrics.append(Metric(f"{letter}{depth}", text))
        if self.happens(0.5):
            metrics.append(Metric(f"n{depth}", SIZE))

        where = self.group_conditions(call, before, size_of(before)) if self.happens(0.4) else []
        return Stage(keys, metrics, where)

    def later_key(self, key: Key, depth: int) -> Key:
        if key.kind in COARSER and self.happens(0.6):
            coarser = bucket(self.chance.choice(COARSER[key.kind]), key.name)
            return replace(coarser, name=f"{coarser.name}{depth}")
        return Key(key.name, key.name, key.kind)

    def finish(self, call: Call, stage: Stage, depth: int, *, is_last: bool) -> None:
        """Adds what comes after the grouping."""
        if not stage.keys:
            return
        if self.happens(0.35):
            stage.windows = [self.window(stage, f"w{depth}")]
        if self.happens(0.3):
            stage.having = self.group_conditions(call, stage, self.chance.choice([SIZE, size_of(stage) or SIZE]))
        if stage.buckets:
            stage.fill = self.fill(call, stage)

        if len(stage.keys) > 1 and self.happens(0.2):
            stage.limit_by = LimitBy(self.chance.randint(1, 3), self.chance.choice(stage.keys).name)
        # Before `then`, a limit beside limit_by would apply to the last stage.
        if self.happens(0.25) and (is_last or not stage.limit_by):
            stage.limit = self.chance.choice([1, 3, 10])
        if is_last or stage.limit or stage.limit_by:
            # The keys make the order total.
            sorted_by = self.chance.sample(stage.numbers, self.chance.randint(0, 1))
            sorted_by += self.chance.sample([key.name for key in stage.keys], len(stage.keys))
            stage.order_by = [self.directed(name) for name in sorted_by]

    def fill(self, call: Call, stage: Stage) -> bool | None:
        """Leaves out the series whose buckets the rules do not settle."""
        if call.has_start and not call.filter.range.has_end and call.calendar != OWN_DATE:
            # It has no last bucket.
            return False
        is_one_line = len(stage.buckets) == 1 and stage.buckets[0].kind not in (Kind.WEEKDAY, Kind.HOUR_OF_DAY)
        if not call.has_start and not is_one_line:
            # It has no first bucket with rows.
            return self.chance.choice([False, None])
        return weighted(self.chance, {True: 4, False: 2, None: 4})

    def window(self, stage: Stage, name: str) -> Window:
        figure = self.chance.choice(stage.numbers)
        along = stage.buckets or stage.keys[:1]
        apart = ", ".join(key.name for key in stage.keys if key not in along)
        partition = f"partition by {apart}" if apart else ""
        direction = weighted(self.chance, {"": 6, " desc": 1})
        series = f"{partition} order by {', '.join(key.name + direction for key in along)}".strip()
        moving = f"{series} rows between {self.chance.choice([1, 2, 6])} preceding and current row"
        among = self.chance.choice([partition, ""])
        windows = [
            Window(name, f"lag({figure}) over ({series})", f"lag(clipped) over ({series})"),
            Window(name, f"{figure} - lag({figure}) over ({series})", f"lag(clipped) over ({series})"),
            Window(name, f"lag({figure}, 2, 0) over ({series})", f"lag(clipped, 2) over ({series})"),
            Window(name, f"lead({figure}) over ({series})", f"lead(clipped) over ({series})"),
            Window(
                name,
                f"round(avg({figure}) over ({moving}), 2)",
                f"bool_or(clipped) over ({moving} exclude current row)",
            ),
            Window(name, f"sum({figure}) over ({moving})", f"bool_or(clipped) over ({moving} exclude current row)"),
            Window(name, f"sum({figure}) over ({series})"),
            Window(name, f"row_number() over ({series})"),
            Window(name, f"rank() over ({among} order by {figure} desc)"),
            Window(name, f"dense_rank() over ({among} order by {figure})"),
            Window(name, f"round({figure} / sum({figure}) over ({among}), 4)"),
            Window(name, f"round(avg({figure}) over ({among}), 2)"),
        ]
        return self.chance.choice(windows)

    def group_conditions(self, call: Call, stage: Stage, size: str | None) -> list[Condition]:
        """Conditions on a stage's groups, for its `having` or the next `where`. `size` spells their `count(*)`."""
        on_figure = self.figure_condition(stage, size)
        on_key = self.key_condition(call, self.chance.choice(stage.keys))
        if on_key is None or self.happens(0.6):
            return [on_figure]
        choices: list[list[Condition]] = [[on_key], [on_key, on_figure]]
        if on_figure.role is Role.ORDINARY:
            choices.append([Either([on_key], [on_figure])])
        return self.chance.choice(choices)

    def figure_condition(self, stage: Stage, size: str | None) -> Comparison:
        if size and self.happens(0.2):
            return Comparison(f"{size} > 0", role=Role.HAS_ROWS)
        if size and self.happens(0.15):
            return Comparison(f"{size} {self.chance.choice(['= 0', '< 1'])}", role=Role.HAS_NO_ROWS)
        # A group that has rows can meet this one.
        filtered = [metric.name for metric in stage.metrics if metric.text.startswith(f"{SIZE} filter")]
        if filtered and self.happens(0.5):
            return Comparison(f"{filtered[0]} = 0")
        figure = self.chance.choice(stage.numbers)
        return Comparison(f"{figure} {self.chance.choice(['> 1', '>= 3', '> 20', '< 2', '<= 5', '< 100'])}")

    def key_condition(self, call: Call, key: Key) -> Comparison | None:
        if not key.is_bucket:
            return Comparison(KEY_CONDITIONS[key.name]) if key.name in KEY_CONDITIONS else None
        if key.kind in (Kind.WEEKDAY, Kind.HOUR_OF_DAY):
            texts = [f"{key.name} <= 5", f"{key.name} in (1, 6, 9)"]
        else:
            texts = [f"extract(day from {key.name}) > 10", f"extract(isodow from {key.name}) <= 5"]
        if key.kind in (Kind.DAY, Kind.WEEK) and call.has_start:
            day = self.today - timedelta(self.chance.randrange(25))
            texts += [f"{key.name} >= '{day}'", f"{key.name} < '{day}'"]
        return Comparison(self.chance.choice(texts), calendar=call.calendar)
