"""Writes Trino's rows as the CSV that Athena leaves in S3."""

import base64
import gc
from collections.abc import Sequence
from typing import Any

from conftest import Json

# Trino's JSON for these is already Athena's text, and holds no quote.
PLAIN_TYPES = {"bigint", "integer", "smallint", "tinyint", "decimal", "date", "timestamp", "unknown"}

# By default, the collector takes most of the time of a large result, whose rows are each a list.
gc.set_threshold(200_000)


def nested(value: Any) -> str:
    """Athena writes arrays and maps with no quotes inside, so they cannot be read back safely."""
    if isinstance(value, list):
        return f"[{', '.join(map(nested, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={nested(part)}" for key, part in value.items()) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def cells(values: Sequence[Any], kind: str) -> list[str]:
    """Works on a whole column, which is several times as fast as choosing a format for each cell."""
    if kind in PLAIN_TYPES:
        return ["" if value is None else f'"{value}"' for value in values]
    if kind == "varbinary":
        values = [None if value is None else base64.b64decode(value).hex(" ") for value in values]
    elif kind != "varchar":
        values = [None if value is None else nested(value) for value in values]
    return ["" if value is None else '"' + value.replace('"', '""') + '"' for value in values]


def header(columns: list[Json]) -> str:
    return ",".join(cells([column["name"] for column in columns], "varchar")) + "\n"


def lines(columns: list[Json], rows: list[list[Any]]) -> str:
    kinds = [column["typeSignature"]["rawType"] for column in columns]
    written = map(cells, zip(*rows), kinds)
    return "\n".join(map(",".join, zip(*written))) + "\n"
