"""Draws calls on the awkward shop's own fields, with the expressions that mean something else in Trino."""

import random
from dataclasses import dataclass
from datetime import date, timedelta

from conftest import Json
from data.awkward import HOSTILE_TEXTS, MARK, ODD_TEXTS, TAGS
from postgres import quoted


@dataclass(frozen=True)
class Vocabulary:
    """`{text}` and `{tag}` stand for a drawn literal, and `{day}` for one of the call's days."""

    conditions: list[str]
    # Each can be a key, a listed field, or the argument of count, min and max.
    values: list[str]
    numbers: list[str]
    metrics: list[str]


ORDERS = Vocabulary(
    conditions=[
        "note = {text}",
        "note <> {text}",
        "note in ({text}, {text}, 'gift')",
        "note > {text}",
        f"note like '{MARK}%'",
        r"note like 'a\_b'",
        "note like '_'",
        "note not like '%e%'",
        "note ilike '%ヤマダ%'",
        "note ilike 'gift%'",
        "upper(note) = 'STRASSE'",
        "lower(note) = 'οδος'",
        "trim(note) = note",
        "length(note) < 2",
        "position({text} in note) > 0",
        "coalesce(note, {text}) = {text}",
        "brand = 'VISA'",
        "weight / 3 > 0.3",
        "weight = 1.23456",
        "weight < 0.0010000000000000000000000000000000000001",
        "weight * weight >= total",
        "total > 99999999999999999999999999999999999998",
        "total % 7 = 1",
        "total / nullif(weight, 0) between 1 and 100",
        "total / weight is null",
        "greatest(total, weight) > 2",
        "fee = 1.99",
        "taxed > 55",
        "is_gift",
        "not is_gift",
        "is_gift is null",
        "{tag} = any(tags)",
        "{tag} <> all(tags)",
        "cardinality(tags) >= 2",
        "2 = any(sizes)",
        "paid_at > ordered_at",
        "paid_at = ordered_at",
        "paid_at <= '{day}'",
        "paid_at >= '{day} 00:30'",
        "paid_at::date <> order_date",
        "paid_at - ordered_at >= interval '1 day'",
        "ordered_at + interval '1 day' <= paid_at",
        "ordered_at::time < '02:30'",
        "due - order_date > 20",
        "due > '{day}'",
        "extract(dow from due) = 0",
        "customer.name = '山田'",
        "customer.name <> {text}",
        "customer.name is null",
        "customer.credit < total",
        "customer.favourite.category = 'Tea'",
        "any_line(ware.category = 'Tea' and quantity > 1)",
        "not any_line(ware.cost > unit_price)",
        "customer_id in (select customer_id from customers where credit > 10)",
    ],
    values=[
        "note",
        "brand",
        "store_id",
        "due",
        "paid_at",
        "weight",
        "total",
        "upper(note)",
        "trim(note)",
        "substring(note, 2, 3)",
        "left(note, -2)",
        "note || {text}",
        "weight::text",
        "round(weight, 2)",
        "case when is_gift then {text} else note end",
        "paid_at::date",
        "paid_at - ordered_at",
        "date_trunc('hour', ordered_at)",
        "date_trunc('day', paid_at)",
        "date_trunc('week', due)",
        "date_trunc('quarter', order_date)",
        "extract(hour from ordered_at)",
        "extract(second from paid_at)",
        "extract(week from order_date)",
        "ordered_at at time zone 'Europe/London'",
        "ordered_at + interval '1 day'",
        "order_date + interval '1 month'",
        "to_char(ordered_at, 'YYYY-MM-DD HH24:MI')",
        "customer.name",
        "customer.joined",
        "customer.favourite.category",
    ],
    numbers=[
        "total",
        "weight",
        "fee",
        "taxed",
        "total * weight",
        "weight * weight * weight",
        "total / 3",
        "total - fee",
        "-abs(weight)",
        "round(total, -1)",
        "floor(weight)",
        "least(total, weight)",
        "coalesce(weight, 0.5)",
        "case when is_gift then total else weight end",
        "cardinality(tags)",
        "due - order_date",
    ],
    metrics=[
        "revenue",
        "bool_and(is_gift)",
        "bool_or(is_gift)",
        "avg(paid_at - ordered_at)",
        "string_agg(distinct brand, '/')",
        "mode() within group (order by note)",
        "count(distinct customer.name)",
    ],
)
LINES = Vocabulary(
    conditions=[
        "ware.category = 'Tea'",
        "ware.category <> {text}",
        "ware.cost < unit_price",
        "ware.cost is null",
        "product = customer.favourite_id",
        "customer.name ilike '%山%'",
        "note > {text}",
        "{tag} = any(tags)",
        "quantity * unit_price > total",
        "any_line(product = 'Teapot')",
    ],
    values=["product", "ware.category", "customer.name", "note", "quantity", "unit_price", "paid_at::date"],
    numbers=["quantity", "quantity * unit_price", "quantity * (unit_price - ware.cost)", "unit_price / quantity"],
    metrics=["count(distinct order_id)", "count(distinct ware.category)"],
)
CUSTOMERS = Vocabulary(
    conditions=[
        "name <> {text}",
        "credit > 10",
        "favourite.category = 'Tea'",
        "joined >= '2020-01-01'",
        "not exists (select 1 from orders o where o.customer_id = customers.customer_id and o.order_date = '{day}')",
    ],
    values=["name", "joined", "favourite.category", "store_id"],
    numbers=["credit", "credit / 7"],
    metrics=["count(distinct favourite_id)"],
)
VOCABULARIES = {"orders": ORDERS, "lines": LINES, "customers": CUSTOMERS}
ROW_KEYS = {
    "orders": ["order_id"],
    "lines": ["order_id", "product", "quantity", "unit_price"],
    "customers": ["customer_id"],
}
OF_NUMBERS = [
    "sum({})",
    "sum({})",
    "avg({})",
    "max({})",
    "median({})",
    "sum(distinct {})",
    "round(stddev({}), 6)",
    "percentile_disc(0.9) within group (order by {})",
]
OF_VALUES = ["count({})", "count(distinct {})", "min({})", "max({})"]
# These can be keys, but have no least or greatest.
OTHER_KEYS = {"orders": ["is_gift", "unnest(tags)", "unnest(sizes)", "hour", "week", "month"], "lines": ["weekday"]}


@dataclass
class AwkwardCalls:
    chance: random.Random
    today: date
    eventful_days: list[date]

    def draw(self) -> tuple[str, Json]:
        chance = self.chance
        [dataset] = chance.choices(list(VOCABULARIES), [14, 5, 1])
        first = self.today - timedelta(chance.choice([12, 25, 45]))
        last = self.today - timedelta(chance.choice([0, 0, 8]))
        if chance.random() < 0.25:
            first = chance.choice(self.eventful_days) - timedelta(1)
            last = first + timedelta(chance.choice([0, 1, 2]))
        day = first + timedelta(chance.randint(0, (last - first).days))

        is_list = chance.random() < 0.2
        arguments = self.listing(dataset) if is_list else self.figures(dataset)
        if conditions := chance.sample(VOCABULARIES[dataset].conditions, chance.choice([0, 1, 1, 1, 2])):
            arguments["where"] = chance.choice([" and ", " or "]).join(conditions)
        if dataset != "customers":
            arguments |= {"from": str(first), "to": str(last)}

        def filled(template: str) -> str:
            # A call cannot hold a NUL.
            texts = [text for text in HOSTILE_TEXTS + ODD_TEXTS if "\x00" not in text]
            return template.format(text=quoted(chance.choice(texts)), tag=quoted(chance.choice(TAGS)), day=day)

        for slot in sorted(arguments.keys() & {"fields", "group_by", "metrics"}):
            arguments[slot] = [filled(template) for template in arguments[slot]]
        if "where" in arguments:
            arguments["where"] = filled(arguments["where"])
        return f"{'query' if is_list else 'aggregate'}_{dataset}", arguments

    def listing(self, dataset: str) -> Json:
        words = VOCABULARIES[dataset]
        lists = ["tags", "sizes", "is_gift"] if dataset == "orders" else []
        shown = [self.chance.choice(words.values + words.numbers) for _ in range(2)]
        fields = [f"{value} as v{number}" for number, value in enumerate(shown)]
        fields += ROW_KEYS[dataset] + self.chance.sample(lists, min(1, len(lists)))
        order_by = [self.chance.choice(["v0", "v0 desc", "v0 nulls first"]), *ROW_KEYS[dataset]]
        return {"fields": fields, "order_by": order_by, "limit": self.chance.choice([3, 20, 60])}

    def figures(self, dataset: str) -> Json:
        chance = self.chance
        words = VOCABULARIES[dataset]
        keys = chance.sample(words.values + OTHER_KEYS.get(dataset, []), chance.choice([0, 1, 1, 1, 2]))
        metrics = ["count(*)"]
        if not any("unnest" in key for key in keys):
            metrics += [self.metric(words) for _ in range(chance.randint(1, 3))]
        arguments: Json = {
            "group_by": [key if key.isidentifier() else f"{key} as k{number}" for number, key in enumerate(keys)],
            "metrics": [f"{metric} as m{number}" for number, metric in enumerate(metrics)],
            "fill": False,
        }
        if keys and chance.random() < 0.3:
            ranked = chance.randrange(len(metrics))
            arguments |= {"order_by": [f"m{ranked} desc", *range(1, len(keys) + 1)], "limit": 4}
        if keys and chance.random() < 0.15:
            arguments["having"] = "m0 > 1"
        return arguments

    def metric(self, words: Vocabulary) -> str:
        chance = self.chance
        if chance.random() < 0.15:
            return chance.choice(words.metrics)
        forms, operands = (OF_NUMBERS, words.numbers) if chance.random() < 0.6 else (OF_VALUES, words.values)
        metric = chance.choice(forms).replace("{}", chance.choice(operands))
        if not metric.startswith("round") and chance.random() < 0.2:
            metric += f" filter (where {chance.choice(words.conditions)})"
        return metric
