"""Spells tables for DynamoDB and configs for dynask."""

import json
from typing import Any

from calls.shop import attribute
from conftest import Json


def item(**attributes: Any) -> Json:
    return attribute(attributes)["M"]


def schema(table: str, key: str, **indexes: str) -> Json:
    """A key is `partition` or `partition/sort`. An attribute is a text unless `:N` follows its name."""

    def key_schema(key: str) -> list[Json]:
        names = [part.removesuffix(":N") for part in key.split("/")]
        return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"))]

    parts = sorted({part for each in (key, *indexes.values()) for part in each.split("/")})
    definitions = [
        {"AttributeName": part.removesuffix(":N"), "AttributeType": "N" if part.endswith(":N") else "S"}
        for part in parts
    ]
    request = {
        "TableName": table,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": definitions,
        "KeySchema": key_schema(key),
    }
    secondary = [
        {"IndexName": name, "KeySchema": key_schema(each), "Projection": {"ProjectionType": "ALL"}}
        for name, each in indexes.items()
    ]
    return request | ({"GlobalSecondaryIndexes": secondary} if secondary else {})


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{inline(name)} = {inline(part)}" for name, part in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def toml(config: Json) -> str:
    """Writes back a config that a test has read and changed."""
    lines = [f"{name} = {inline(value)}" for name, value in config.items() if name != "datasets"]
    for dataset, settings in config["datasets"].items():
        lines.append(f"\n[datasets.{dataset}]")
        lines += [f"{name} = {inline(value)}" for name, value in settings.items()]
    return "\n".join(lines) + "\n"
