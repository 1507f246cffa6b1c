"""More groups than a question may hold, under default budgets and with live days merged, against DuckDB."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pytest

from conftest import Json, call_tool, post
from data.year import DATES, LAST_DAY, REVENUE, Year
from rig import cloud as clouds
from rig.cloud import Cloud
from rig.trino import Trino
from test_calls import typed_rows
from test_tpch import exported

YEAR = Year(orders=400_000, customers=1_000_000)
GROUP_LIMIT = 250_000
BY_CUSTOMER = {"group_by": ["customer_id"], "metrics": ["count(*) as n", "revenue"]}
CUSTOMERS = f"(select customer_id, count(*) as n, coalesce({REVENUE}, 0) as revenue from orders group by 1)"
# Each has a call's arguments, and SQL for its rows.
QUESTIONS: dict[str, tuple[Json, str]] = {
    "a ranking": (
        BY_CUSTOMER | {"order_by": ["revenue desc", "customer_id"], "limit": 200},
        f"from {CUSTOMERS} order by revenue desc, customer_id limit 200",
    ),
    "a ranking from the bottom": (
        BY_CUSTOMER | {"order_by": ["n", "revenue desc", "customer_id"], "limit": 200},
        f"from {CUSTOMERS} order by n, revenue desc, customer_id limit 200",
    ),
    "a ranking that the live day decides": (
        {"group_by": ["customer_id"], "metrics": ["max(order_date) as last", "count(*) as n"]}
        | {"order_by": ["last desc", "n desc", "customer_id"], "limit": 50},
        (
            "select customer_id, max(order_date)::varchar, count(*) from orders group by 1"
            " order by 2 desc, 3 desc, 1 limit 50"
        ),
    ),
    "having": (
        BY_CUSTOMER | {"having": "n >= 5", "order_by": ["customer_id"]},
        f"from {CUSTOMERS} where n >= 5 order by customer_id limit 200",
    ),
    "limit_by": (
        {"group_by": ["country", "customer_id"], "metrics": ["sum(total) as amount"]}
        | {"order_by": ["country", "amount desc", "customer_id"], "limit_by": {"n": 20, "per": ["country"]}},
        (
            "select country, customer_id, sum(total) as amount from orders group by 1, 2"
            " qualify row_number() over (partition by country order by amount desc, customer_id) <= 20"
            " order by 1, 3 desc, 2"
        ),
    ),
    "a distinct count": (
        {"metrics": ["count(distinct customer_id)"]},
        "select count(distinct customer_id) from orders",
    ),
    "medians": (
        {"group_by": ["country"], "metrics": ["median(total)"], "order_by": ["country"]},
        "select country, median(total::decimal(18, 3)) from orders group by 1 order by 1",
    ),
    "by month": (
        {"group_by": ["month"], "metrics": ["revenue"]},
        f"select strftime(order_date, '%Y-%m-01'), {REVENUE} from orders group by 1 order by 1",
    ),
}


@dataclass(frozen=True)
class Shop:
    cloud: Cloud
    url: str
    duck: duckdb.DuckDBPyConnection

    def expected(self, query: str) -> list[list[Any]]:
        return [list(row) for row in self.duck.execute(query).fetchall()]


@pytest.fixture(scope="module")
def shop(binary: Path, trino: Trino) -> Iterator[Shop]:
    duck = duckdb.connect()
    duck.execute(f"create table orders as {YEAR.rows}")
    with clouds.running(binary, trino, behind=timedelta(0)) as cloud:
        YEAR.load(cloud)
        cloud.sync()
        with cloud.serving() as url:
            yield Shop(cloud, url, duck)


@pytest.mark.parametrize("name", QUESTIONS)
def test_figures(shop: Shop, name: str) -> None:
    arguments, query = QUESTIONS[name]

    result = call_tool(shop.url, "aggregate_orders", DATES | arguments)

    assert isinstance(result, dict), result
    assert result["complete"]
    assert result["read"]["copy"]["days"] == [[DATES["from"], str(LAST_DAY - timedelta(1))]]
    assert typed_rows(result) == shop.expected(query)
    if name == "a ranking":
        assert [[result["count"]]] == shop.expected("select count(distinct customer_id) from orders")
        assert result["count"] > GROUP_LIMIT


def test_a_second_stage_over_too_many_groups_is_refused(shop: Shop) -> None:
    arguments = BY_CUSTOMER | {"then": {"group_by": ["n"], "metrics": ["count(*)"]}}

    assert f"over {GROUP_LIMIT} groups" in call_tool(shop.url, "aggregate_orders", DATES | arguments)


def test_a_list_has_the_first_rows_and_counts_all(shop: Shop) -> None:
    arguments = {"where": "total > 10", "fields": ["order_id", "total"], "order_by": ["total desc", "order_id"]}

    result = call_tool(shop.url, "query_orders", DATES | arguments)

    assert isinstance(result, dict), result
    assert typed_rows(result) == shop.expected("select order_id, total from orders order by 2 desc, 1 limit 20")
    assert [[result["count"]]] == shop.expected("select count(*) from orders where total > 10")


def test_a_list_that_is_too_long_to_export_is_described_with_its_true_count(shop: Shop) -> None:
    description = post(f"{shop.url}/call", {"tool": "query_orders", "input": DATES}, {})["description"]

    assert (description["rows"], description["is_too_long_to_export"]) == (YEAR.orders, True)


def test_an_export(shop: Shop) -> None:
    arguments = {"where": "store_id = 'S3'", "fields": ["order_id", "total"], "order_by": ["order_id"]}

    rows = exported(shop.url, json.dumps({"tool": "query_orders", "input": DATES | arguments}))

    expected = shop.expected("select order_id, total from orders where store_id = 'S3' order by 1")
    assert [[order, Decimal(total)] for order, total in rows] == expected
