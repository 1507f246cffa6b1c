"""Has DuckDB write the export files of tables that are too large to load item by item, and keeps them in the cache."""

import gzip
import hashlib
import json
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import duckdb

from conftest import Json
from rig.history import Archive
from rig.trino import CACHE

FOLDER = CACHE / "dynask-copy-data"
ITEMS_A_FILE = 250_000
SAMPLED_ITEMS = 1000


def text(expression: str) -> str:
    """SQL for a text in DynamoDB's JSON."""
    return f"{{'S': ({expression})::varchar}}"


def number(expression: str) -> str:
    """SQL for a number in DynamoDB's JSON, which has no zeros at the end of a fraction."""
    return rf"{{'N': regexp_replace(({expression})::varchar, '\.0*$|(\.\d*[1-9])0+$', '\1')}}"


def attributes(values: dict[str, str]) -> str:
    return "{" + ", ".join(f"'{name}': {value}" for name, value in values.items()) + "}"


def value_size(value: Json) -> int:
    """By DynamoDB's documented rules for the size of an item."""
    [(kind, content)] = value.items()
    if kind == "M":
        return 3 + len(content) + item_size(content)
    if kind == "L":
        return 3 + len(content) + sum(map(value_size, content))
    if kind == "N":
        return 1 + (len(content.replace(".", "").strip("-0")) + 1) // 2
    return len(content.encode())


def item_size(item: Json) -> int:
    return sum(len(name) + value_size(value) for name, value in item.items())


def items(duck: duckdb.DuckDBPyConnection, query: str, condition: str) -> list[Json]:
    return [
        json.loads(line) for [line] in duck.execute(f"select to_json(item) from ({query}) where {condition}").fetchall()
    ]


def archive(name: str, query: str, connect: Callable[[], duckdb.DuckDBPyConnection]) -> Archive:
    """The query gives a column `item`. It runs only if the cache lacks its files."""
    folder = FOLDER / f"{name}-{hashlib.sha256(query.encode()).hexdigest()[:12]}"
    if not folder.is_dir():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            write(connect(), query, Path(scratch) / "files")
            (Path(scratch) / "files").rename(folder)
    files = sorted(folder.glob("*.json.gz"))
    count = int((folder / "count").read_text())
    with gzip.open(max(files, key=lambda file: file.stat().st_size)) as lines:
        sizes = [item_size(json.loads(line)["Item"]) for line in islice(lines, SAMPLED_ITEMS)]
    return Archive(files, count, count * sum(sizes) // len(sizes))


def write(duck: duckdb.DuckDBPyConnection, query: str, folder: Path) -> None:
    """An export follows the hash of the key, so each file has items of every date."""
    folder.mkdir()
    duck.execute(f"set temp_directory = '{folder.parent}/spilled'")
    duck.execute(f"create or replace temp table lines as select to_json({{'Item': item}})::varchar line from ({query})")
    [(count,)] = duck.execute("select count(*) from lines").fetchall()
    file_count = count // ITEMS_A_FILE + 2
    options = "format csv, header false, quote '', escape '', delimiter '\x01', compression gzip"
    for file in range(file_count):
        share = f"select line from lines where hash(rowid) % {file_count} = {file} order by hash(line)"
        duck.execute(f"copy ({share}) to '{folder}/{file:04}.json.gz' ({options})")
    duck.execute("drop table lines")
    (folder / "count").write_text(str(count))
