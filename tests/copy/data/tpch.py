"""TPC-H's tables as export files, laid out as tests/outside/tpch.toml says."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path

import duckdb

from conftest import ROOT
from data import archives
from data.archives import attributes, number, text
from data.tables import schema
from rig.cloud import Cloud
from rig.history import Archive
from test_tpch import KEYS

CONFIG = (ROOT / "tests/outside/tpch.toml").read_text()


@cache
def database(scale: float) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    [extension] = Path(str(files("duckdb_extension_tpch"))).rglob("*.duckdb_extension")
    connection.execute(f"load '{extension}'; call dbgen(sf = {scale})")
    return connection


def fields(dataset: str) -> dict[str, str]:
    declared = tomllib.loads(CONFIG)["datasets"][dataset]["fields"]
    return {name: number(name) if field["type"] == "number" else text(name) for name, field in declared.items()}


def query(table: str) -> str:
    if table != "orders":
        return f"select *, {attributes(fields(table))} as item from {table}"
    line = attributes({"M": attributes(fields("lineitem"))})
    lines = f"select l_orderkey, list({line}) as lines from lineitem group by 1"
    order = attributes(fields(table) | {"lines": "{'L': lines}"})
    return f"select orders.*, {order} as item from orders join ({lines}) on l_orderkey = o_orderkey"


def archive(table: str, scale: float) -> Archive:
    return archives.archive(f"tpch-{scale}-{table}", query(table), lambda: database(scale))


def load(cloud: Cloud, scale: float, live_rows: dict[str, str]) -> None:
    """`live_rows` has a condition for the rows of each table that go into the embedded DynamoDB as well."""
    for table, key in KEYS.items():
        indexes = {"ByDate": "o_orderdate"} if table == "orders" else {}
        request = schema(f"tpch_{table}", "/".join(f"{name}:N" for name in key), **indexes)
        items = archives.items(database(scale), query(table), live_rows[table]) if table in live_rows else []
        cloud.dynamodb.create(request, items, archive(table, scale))
    cloud.configure(CONFIG, tables=[f"tpch_{table}" for table in KEYS])
