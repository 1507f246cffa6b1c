"""TPC-H's 22 questions at scale 0.01, each as one call under default budgets, against the published answers.

The data, the reference queries and their answers come from DuckDB's tpch extension. TPC-H is the TPC's benchmark, and
this is no audited run of it.
"""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import duckdb
import pytest

from calls.shop import attribute, dynamodb
from conftest import Json, serving_tables

KEYS = {
    "orders": ["o_orderkey"],
    "customer": ["c_custkey"],
    "supplier": ["s_suppkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "nation": ["n_nationkey"],
    "region": ["r_regionkey"],
}
NET = "l_extendedprice * (1 - l_discount)"
IN_1994 = "l_shipdate >= '1994-01-01' and l_shipdate < '1995-01-01'"
CODES = "substring(c_phone, 1, 2) in ('13', '31', '23', '29', '30', '18', '17')"


def aggregate(dataset: str, where: str, group_by: str, metrics: list[str], order_by: str = "", **more: Any) -> Json:
    """Keys and sort keys have semicolons between them."""
    lists = {"group_by": group_by.split("; "), "order_by": order_by.split("; ")}
    arguments = {"where": where, "metrics": metrics, **{name: items for name, items in lists.items() if any(items)}}
    return {"tool": f"aggregate_{dataset}", "input": arguments | more}


def listing(dataset: str, where: str, fields: str, order_by: str, **more: Any) -> Json:
    arguments = {"where": where, "fields": fields.split("; "), "order_by": order_by.split("; ")}
    return {"tool": f"query_{dataset}", "input": arguments | more}


def small_order(brand: str, size: str, containers: str, least: int, largest: int) -> str:
    listed = ", ".join(f"'{size} {container}'" for container in containers.split())
    return (
        f"(part.p_brand = '{brand}' and part.p_container in ({listed}) and l_quantity between {least} and {least + 10}"
        f" and part.p_size between 1 and {largest})"
    )


CALLS = {
    1: aggregate(
        "lineitem",
        "l_shipdate <= date '1998-12-01' - interval '90 days'",
        "l_returnflag; l_linestatus",
        ["sum(l_quantity)", "sum(l_extendedprice)", f"sum({NET})", f"sum({NET} * (1 + l_tax))"]
        + ["avg(l_quantity)", "avg(l_extendedprice)", "avg(l_discount)", "count(*)"],
    ),
    2: listing(
        "partsupp",
        "part.p_size = 15 and part.p_type like '%BRASS' and supplier.nation.region.r_name = 'EUROPE' and ps_supplycost ="
        " (select min(p.ps_supplycost) from partsupp p where p.ps_partkey = partsupp.ps_partkey"
        " and p.supplier.nation.region.r_name = 'EUROPE')",
        "supplier.s_acctbal; supplier.s_name; supplier.nation.n_name; ps_partkey; part.p_mfgr; supplier.s_address; "
        "supplier.s_phone; supplier.s_comment",
        "1 desc; 3; 2; 4",
        limit=100,
    ),
    3: aggregate(
        "lineitem",
        "customer.c_mktsegment = 'BUILDING' and o_orderdate < '1995-03-15' and l_shipdate > '1995-03-15'",
        "o_orderkey",
        [f"sum({NET}) as revenue", "min(o_orderdate) as day", "min(o_shippriority)"],
        "revenue desc; day",
        limit=10,
    ),
    4: aggregate(
        "orders",
        "o_orderdate >= '1993-07-01' and o_orderdate < '1993-10-01' and exists (select * from lineitem l"
        " where l.o_orderkey = orders.o_orderkey and l_commitdate < l_receiptdate)",
        "o_orderpriority",
        ["count(*)"],
    ),
    5: aggregate(
        "lineitem",
        "customer.c_nationkey = supplier.s_nationkey and supplier.nation.region.r_name = 'ASIA'"
        " and o_orderdate >= '1994-01-01' and o_orderdate < '1995-01-01'",
        "supplier.nation.n_name",
        [f"sum({NET})"],
        "2 desc",
    ),
    6: aggregate(
        "lineitem",
        f"{IN_1994} and l_discount between 0.05 and 0.07 and l_quantity < 24",
        "",
        ["sum(l_extendedprice * l_discount)"],
    ),
    7: aggregate(
        "lineitem",
        "(supplier.nation.n_name, customer.nation.n_name) in (('FRANCE', 'GERMANY'), ('GERMANY', 'FRANCE'))"
        " and l_shipdate between '1995-01-01' and '1996-12-31'",
        "supplier.nation.n_name; customer.nation.n_name; extract(year from l_shipdate)",
        [f"sum({NET})"],
    ),
    8: aggregate(
        "lineitem",
        "customer.nation.region.r_name = 'AMERICA' and o_orderdate between '1995-01-01' and '1996-12-31'"
        " and part.p_type = 'ECONOMY ANODIZED STEEL'",
        "extract(year from o_orderdate)",
        [f"sum(case when supplier.nation.n_name = 'BRAZIL' then {NET} else 0 end) / sum({NET})"],
    ),
    9: aggregate(
        "lineitem",
        "part.p_name like '%green%'",
        "supplier.nation.n_name; extract(year from o_orderdate)",
        [f"sum({NET} - partsupp.ps_supplycost * l_quantity)"],
        "1; 2 desc",
    ),
    10: aggregate(
        "lineitem",
        "o_orderdate >= '1993-10-01' and o_orderdate < '1994-01-01' and l_returnflag = 'R'",
        "o_custkey",
        ["customer.c_name", f"sum({NET}) as revenue", "customer.c_acctbal", "customer.nation.n_name"]
        + ["customer.c_address", "customer.c_phone", "customer.c_comment"],
        "revenue desc",
        limit=20,
    ),
    11: aggregate(
        "partsupp",
        "supplier.nation.n_name = 'GERMANY'",
        "ps_partkey",
        ["sum(ps_supplycost * ps_availqty) as worth"],
        "worth desc",
        having="worth > (select sum(ps_supplycost * ps_availqty) * 0.0001 from partsupp"
        " where supplier.nation.n_name = 'GERMANY')",
    ),
    12: aggregate(
        "lineitem",
        "l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate"
        " and l_receiptdate >= '1994-01-01' and l_receiptdate < '1995-01-01'",
        "l_shipmode",
        [f"count(*) filter (where o_orderpriority {test} ('1-URGENT', '2-HIGH'))" for test in ("in", "not in")],
    ),
    13: aggregate(
        "customer",
        "true",
        "(select count(*) from orders where o_custkey = c_custkey and o_comment not like '%special%requests%') as n",
        ["count(*)"],
        "2 desc; 1 desc",
    ),
    14: aggregate(
        "lineitem",
        "l_shipdate >= '1995-09-01' and l_shipdate < '1995-10-01'",
        "",
        [f"100 * sum(case when part.p_type like 'PROMO%' then {NET} else 0 end) / sum({NET})"],
    ),
    15: aggregate(
        "lineitem",
        "l_shipdate >= '1996-01-01' and l_shipdate < '1996-04-01'",
        "l_suppkey",
        ["supplier.s_name", "supplier.s_address", "supplier.s_phone", f"sum({NET}) as revenue"],
        having=f"revenue = (select sum({NET}) from lineitem where l_shipdate >= '1996-01-01'"
        " and l_shipdate < '1996-04-01' group by l_suppkey order by 1 desc limit 1)",
    ),
    16: aggregate(
        "partsupp",
        "part.p_brand <> 'Brand#45' and part.p_type not like 'MEDIUM POLISHED%'"
        " and part.p_size in (49, 14, 23, 45, 19, 3, 36, 9)"
        " and ps_suppkey not in (select s_suppkey from supplier where s_comment like '%Customer%Complaints%')",
        "part.p_brand; part.p_type; part.p_size",
        ["count(distinct ps_suppkey)"],
        "4 desc; 1; 2; 3",
    ),
    17: aggregate(
        "lineitem",
        "part.p_brand = 'Brand#23' and part.p_container = 'MED BOX'"
        " and l_quantity < (select 0.2 * avg(l.l_quantity) from lineitem l where l.l_partkey = lineitem.l_partkey)",
        "",
        ["sum(l_extendedprice) / 7"],
    ),
    18: aggregate(
        "lineitem",
        "o_orderkey in (select o_orderkey from lineitem group by o_orderkey having sum(l_quantity) > 300)",
        "customer.c_name; o_custkey; o_orderkey; o_orderdate; o_totalprice",
        ["sum(l_quantity)"],
        "o_totalprice desc; o_orderdate",
        limit=100,
    ),
    19: aggregate(
        "lineitem",
        "l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'"
        f" and ({small_order('Brand#12', 'SM', 'CASE BOX PACK PKG', 1, 5)}"
        f" or {small_order('Brand#23', 'MED', 'BAG BOX PKG PACK', 10, 10)}"
        f" or {small_order('Brand#34', 'LG', 'CASE BOX PACK PKG', 20, 15)})",
        "",
        [f"sum({NET})"],
    ),
    20: listing(
        "supplier",
        "nation.n_name = 'CANADA' and s_suppkey in (select ps_suppkey from partsupp"
        " where ps_partkey in (select p_partkey from part where p_name like 'forest%')"
        " and ps_availqty > (select 0.5 * sum(l_quantity) from lineitem"
        f" where l_partkey = ps_partkey and l_suppkey = ps_suppkey and {IN_1994}))",
        "s_name; s_address",
        "s_name",
    ),
    21: aggregate(
        "lineitem",
        "o_orderstatus = 'F' and l_receiptdate > l_commitdate and supplier.nation.n_name = 'SAUDI ARABIA'"
        " and exists (select * from lineitem l2 where l2.o_orderkey = lineitem.o_orderkey"
        " and l2.l_suppkey <> lineitem.l_suppkey)"
        " and not exists (select * from lineitem l3 where l3.o_orderkey = lineitem.o_orderkey"
        " and l3.l_suppkey <> lineitem.l_suppkey and l3.l_receiptdate > l3.l_commitdate)",
        "supplier.s_name",
        ["count(*)"],
        "2 desc; 1",
        limit=100,
    ),
    22: aggregate(
        "customer",
        f"{CODES} and c_acctbal > (select avg(c_acctbal) from customer where c_acctbal > 0 and {CODES})"
        " and not exists (select * from orders where o_custkey = c_custkey)",
        "substring(c_phone, 1, 2)",
        ["count(*)", "sum(c_acctbal)"],
    ),
}
# With the published parameters, part of each of these finds nothing at this scale.
OTHER_PARAMETERS = {
    8: ("BRAZIL", "UNITED STATES"),
    16: ("%Customer%Complaints%", "%carefully%"),
    17: ("MED BOX", "LG BOX"),
}


@pytest.fixture(scope="module")
def duck() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    [extension] = Path(str(files("duckdb_extension_tpch"))).rglob("*.duckdb_extension")
    connection.execute(f"load '{extension}'; call dbgen(sf = 0.01)")
    return connection


def items(duck: duckdb.DuckDBPyConnection, table: str) -> list[Json]:
    cursor = duck.execute(f"select * from {table}")
    names = [column[0] for column in cursor.description]
    rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    return [{name: str(value) if "date" in name else value for name, value in row.items()} for row in rows]


def load(url: str, duck: duckdb.DuckDBPyConnection) -> None:
    lines = defaultdict(list)
    for line in items(duck, "lineitem"):
        lines[line.pop("l_orderkey")].append(line)
    for table, key in KEYS.items():
        schema = {
            "TableName": f"tpch_{table}",
            "BillingMode": "PAY_PER_REQUEST",
            "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "N"} for name in key],
            "KeySchema": [{"AttributeName": name, "KeyType": kind} for name, kind in zip(key, ("HASH", "RANGE"))],
        }
        rows = items(duck, table)
        if table == "orders":
            rows = [row | {"lines": lines[row["o_orderkey"]]} for row in rows]
            schema["AttributeDefinitions"].append({"AttributeName": "o_orderdate", "AttributeType": "S"})
            by_date = [{"AttributeName": "o_orderdate", "KeyType": "HASH"}]
            index = {"IndexName": "ByDate", "KeySchema": by_date, "Projection": {"ProjectionType": "ALL"}}
            schema["GlobalSecondaryIndexes"] = [index]
        dynamodb(url, "CreateTable", schema)
        for start in range(0, len(rows), 25):
            puts = [{"PutRequest": {"Item": attribute(row)["M"]}} for row in rows[start : start + 25]]
            dynamodb(url, "BatchWriteItem", {"RequestItems": {schema["TableName"]: puts}})


@pytest.fixture(scope="module")
def url(binary: Path, duck: duckdb.DuckDBPyConnection, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    config = Path(__file__).with_name("tpch.toml").read_text()
    with serving_tables(binary, tmp_path_factory, config, lambda url: load(url, duck)) as url:
        yield url


def exported(url: str, call: str) -> list[list[str]]:
    """An export, since two answers have more rows than a result shows. It is whole, or it is refused."""
    with build_opener(ProxyHandler({})).open(Request(f"{url}/export", call.encode()), timeout=120) as response:
        assert not response.headers["x-dynask-skipped"] or response.headers["x-dynask-skipped"] == "0"
        return list(csv.reader(io.StringIO(response.read().decode("utf-8-sig"))))[1:]


def is_same(ours: str, theirs: str) -> bool:
    """The published figures are floats, and there a sum of no rows is null."""
    try:
        return abs(Decimal(ours) - Decimal(theirs or 0)) <= abs(Decimal(theirs or 0)) * Decimal("1e-13")
    except InvalidOperation:
        return ours.removeprefix("'").strip() == theirs.strip()


def assert_same(ours: list[list[str]], theirs: list[list[str]]) -> None:
    assert len(ours) == len(theirs)
    for our_row, their_row in zip(ours, theirs, strict=True):
        assert all(is_same(*pair) for pair in zip(our_row, their_row, strict=True)), f"{our_row} for {their_row}"


@pytest.mark.parametrize("number", CALLS)
def test_the_published_answer(url: str, duck: duckdb.DuckDBPyConnection, number: int) -> None:
    query = "select answer from tpch_answers() where query_nr = ? and scale_factor = 0.01"
    [(answer,)] = duck.execute(query, [number]).fetchall()
    published = [line.replace("NULL", "").split("|") for line in answer.removesuffix("\n").split("\n")[1:]]
    assert_same(exported(url, json.dumps(CALLS[number])), published)


@pytest.mark.parametrize("number", OTHER_PARAMETERS)
def test_other_parameters(url: str, duck: duckdb.DuckDBPyConnection, number: int) -> None:
    [(query,)] = duck.execute("select query from tpch_queries() where query_nr = ?", [number]).fetchall()
    rows = duck.execute(query.replace(*OTHER_PARAMETERS[number])).fetchall()
    assert rows != duck.execute(query).fetchall()
    call = json.dumps(CALLS[number]).replace(*OTHER_PARAMETERS[number])
    assert_same(exported(url, call), [[str(cell) for cell in row] for row in rows])
