"""Generated calls with subqueries and the less common functions, each compared with the same SQL in PostgreSQL.

SUBQUERY_CASES and CALLS_SEED give more or other calls.
"""

import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

from conftest import Json, call_tool
from postgres import Psql, for_postgres
from test_calls import SEED, clock, typed_rows, url  # noqa: F401

CASES = int(os.environ.get("SUBQUERY_CASES", "300"))
TIES = ["customer_id", "country", "status", "order_date", "channel"]
AGGREGATES = [
    "count(*)",
    "count(distinct {0}.country)",
    "count({0}.total)",
    "SUM({0}.total)",
    "max({0}.total)",
    "min({0}.total)",
    "round(avg({0}.total), 3)",
    "round(stddev({0}.total), 3)",
    "round(var_pop({0}.total), 3)",
    "percentile_disc(0.7) within group (order by {0}.total)",
    "percentile_disc(0.25) within group (order by {0}.total desc)",
    "mode() within group (order by {0}.total)",
    "count(*) filter (where {0}.total > 50)",
]
ROW_CONDITIONS = [
    "{0}.total > 40",
    "{0}.coupon is null",
    "{0}.status <> 'cancelled'",
    "{0}.ship_date is not null",
    "position('a' in {0}.country) = 2",
    "split_part({0}.country, ' ', 2) = ''",
    "replace({0}.customer_id, 'C', '') < '4'",
    "concat({0}.coupon, {0}.channel) <> 'web'",
    "({0}.status, {0}.country) in (('shipped', 'Japan'), ('delivered', 'France'))",
    "power({0}.total, 2) > 2500",
    "sqrt(abs({0}.total)) >= 10",
]


@dataclass(frozen=True)
class Call:
    dataset: str
    where: str
    keys: list[str]
    metrics: list[str]
    having: str | None

    def arguments(self) -> Json:
        keys = [f"{key} as k{n}" for n, key in enumerate(self.keys)]
        metrics = [f"{metric} as m{n}" for n, metric in enumerate(self.metrics)]
        arguments = {"where": self.where, "group_by": keys, "metrics": metrics, "fill": False}
        return arguments | ({"having": self.having} if self.having else {})

    def sql(self, today: str) -> str:
        columns = ", ".join(f"{text} as c{n}" for n, text in enumerate(self.keys + self.metrics))
        groups = f"group by {', '.join(str(n + 1) for n in range(len(self.keys)))}" if self.keys else ""
        rows = f"select {columns} from {self.dataset} where {self.where} {groups} having {self.having or 'true'}"
        row = ", ".join(f"c{n}" for n in range(len(self.keys + self.metrics)))
        order = ", ".join(f"c{n}" for n in range(len(self.keys))) or "1"
        query = f"select coalesce(jsonb_agg(jsonb_build_array({row}) order by {order}), '[]') from ({rows}) rows;"
        # In the tests' PostgreSQL a plain sum of no rows is 0, as dynask's is outside subqueries.
        return for_postgres(query).replace("SUM(", "pg_catalog.sum(").replace("current_date", f"date '{today}'")


class Calls:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.aliases = 0

    def alias(self) -> str:
        self.aliases += 1
        return f"s{self.aliases}"

    def bounds(self, row: str) -> str:
        last = self.chance.randint(0, 30)
        first = last + self.chance.choice([0, 2, 9, 30])
        conditions = [f"{row}.order_date between current_date - {first} and current_date - {last}"]
        conditions += self.chance.sample(ROW_CONDITIONS, self.chance.choice([0, 0, 1]))
        return " and ".join(conditions).format(row)

    def source(self, outer: str, inner: str, ties: list[str]) -> str:
        """`from` and `where` of a subquery on orders, which now and then has one of its own."""
        conditions = [self.bounds(inner), *(f"{inner}.{tie} = {outer}.{tie}" for tie in ties)]
        if self.aliases < 3 and self.chance.random() < 0.15:
            conditions.append(self.condition(inner))
        return f"from orders {inner} where {' and '.join(conditions)}"

    def ties(self) -> list[str]:
        return self.chance.sample(TIES, self.chance.choice([0, 1, 1, 1, 2]))

    def number(self, outer: str, ties: list[str]) -> str:
        inner = self.alias()
        source = self.source(outer, inner, ties)
        aggregate = self.chance.choice(AGGREGATES).format(inner)
        forms = [
            f"select {aggregate} {source}",
            f"select {aggregate} {source}",
            f"select {aggregate} {source} having count(*) <> 1",
            f"select {aggregate} {source} group by {inner}.coupon order by 1 desc limit 1",
            f"select {inner}.total {source} order by {inner}.ordered_at desc limit 1",
        ]
        return f"({self.chance.choice(forms)})"

    def condition(self, outer: str) -> str:
        chance = self.chance
        negation = chance.choice(["", "not "])
        if chance.random() < 0.35:
            return f"{outer}.total {chance.choice(['>', '<=', '<>'])} {self.number(outer, self.ties())}"
        inner = self.alias()
        source = self.source(outer, inner, self.ties())
        field = chance.choice(["customer_id", "country", "coupon", "total", "ship_date"])
        sought = f"{outer}.{field} {negation}in"
        forms = [
            f"{negation}exists (select 1 {source})",
            f"{negation}exists (select 1 {source} and {outer}.total > 50)",
            f"{negation}exists (select 1 {source} group by {inner}.status having count(*) >= 3)",
            f"{negation}exists (select count(*) {source} having count(*) < 2)",
            f"{sought} (select {inner}.{field} {source})",
            f"{sought} (select distinct {inner}.{field} {source} order by 1 limit 2)",
            f"{sought} (select {inner}.{field} {source} order by {inner}.{field} desc limit 4)",
            f"{sought} (select {inner}.{field} {source} group by 1 having count(*) > 2)",
            f"({outer}.country, {outer}.channel) {negation}in (select {inner}.country, {inner}.channel {source})",
        ]
        return chance.choice(forms)

    def among_lines(self, outer: str) -> str:
        chance = self.chance
        inner = self.alias()
        relations = ["true", f"{inner}.quantity > 1", f"{inner}.unit_price < {outer}.total"]
        if outer == "lines":
            relations += [f"{inner}.quantity > lines.quantity", f"{inner}.product <> lines.product"]
        source = f"from lines {inner} where {inner}.order_id = {outer}.order_id and {chance.choice(relations)}"
        negation = chance.choice(["", "not "])
        price = "lines.unit_price" if outer == "lines" else "10"
        forms = [
            f"{negation}exists (select 1 {source})",
            f"(select count(distinct {inner}.product) {source}) > 1",
            f"(select SUM({inner}.quantity * {inner}.unit_price) {source}) < {outer}.total",
            f"{price} {negation}in (select {inner}.unit_price {source})",
        ]
        return chance.choice(forms)

    def draw(self) -> Call:
        chance = self.chance
        dataset = chance.choice(["orders", "orders", "lines"])
        test = chance.choice([self.condition, self.condition, self.among_lines])
        where = [self.bounds(dataset), *(test(dataset) for _ in range(chance.choice([0, 1, 1, 1])))]
        if chance.random() < 0.15:
            where.append(f"{dataset}.customer_id in ('C2', 'C7')")
        metrics = ["count(*)", f"count(*) filter (where {test(dataset)})", f"bool_or({dataset}.total > 100)"]
        shape = chance.choice(["total", "by a subquery", "by a tie"])
        if shape == "total":
            return Call(dataset, " and ".join(where), [], [*metrics, f"max({self.number(dataset, self.ties())})"], None)
        if shape == "by a subquery":
            return Call(dataset, " and ".join(where), [self.number(dataset, ["customer_id"])], metrics, None)
        ranked = f"over (order by count(*), {dataset}.customer_id"
        metrics += [
            self.number(dataset, ["customer_id"]),
            f"ntile(3) {ranked})",
            f"first_value({dataset}.customer_id) {ranked})",
            f"last_value(count(*)) {ranked} rows between unbounded preceding and unbounded following)",
        ]
        # dynask works windows out before `having`, and SQL after.
        having = chance.choice([None, f"count(*) * 20 > {self.number(dataset, chance.choice([[], ['customer_id']]))}"])
        return Call(
            dataset, " and ".join(where), [f"{dataset}.customer_id"], metrics[:4] if having else metrics, having
        )


def test_subqueries(url: str, psql: Psql) -> None:  # noqa: F811
    calls = [Calls(random.Random(f"{SEED}/subquery/{number}")).draw() for number in range(CASES)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda call: call_tool(url, f"aggregate_{call.dataset}", call.arguments()), calls))
    lines = psql("\n".join(call.sql(str(clock().date())) for call in calls)).splitlines()

    kinds: Counter[str] = Counter()
    faults = []
    for call, result, line in zip(calls, results, lines, strict=True):
        expected = json.loads(line, parse_float=Decimal)
        if isinstance(result, dict) and result["complete"] and typed_rows(result) == expected:
            kinds["same"] += 1
        elif isinstance(result, str) and "Only a group with no rows" in result and not expected:
            kinds["only absent groups"] += 1
        else:
            got = result if isinstance(result, str) else result["rows"]
            faults.append(f"{call.dataset} {json.dumps(call.arguments())}\n  got {got}\n  for {line}")
    print(dict(kinds))
    assert not faults, f"{len(faults)} of {CASES} differ:\n" + "\n".join(faults[:8])
    assert kinds["same"] >= 0.95 * CASES
