"""Whole calls mean what they mean in PostgreSQL: random ones are run in both, over the same rows.

A complete result must have PostgreSQL's rows and count. A call must be refused where the rules say so, and nowhere else.
CALLS_CASES sets how many are drawn, and CALLS_SEED which. Rows and calls are dated from today.
"""

import json
import os
import random
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pytest

from calls import shop
from calls.draw import Calls
from calls.model import OWN_DATE, Call, Role, has_role
from calls.sql import Filling, Query, filling
from conftest import Json, call_tool, serving_tables
from postgres import ZONE, Psql

CASES = int(os.environ.get("CALLS_CASES", "300"))
SEED = os.environ.get("CALLS_SEED", "1")
# Queries in one run of psql.
BATCH = 200
CALLS_AT_ONCE = 3
LEAST_COMPARED = 0.7
FAULTS_SHOWN = 15


class Refusal(Enum):
    """Each way not to answer in full, with a pattern for its error message or its `reason`."""

    NEEDS_FILL = r"figures depend on whether"
    ONLY_ABSENT_GROUPS = r"Only a group with no rows"
    NEEDS_LAST_DAY = r"last day"
    NEAR_MISS = r"Japan|France|New Zealand|WELCOME"
    CLIPPED_PERIOD = r"^clipped_period$"


@dataclass(frozen=True)
class Answer:
    """What dynask said, and when."""

    call: Call
    now: datetime
    result: Json | str


@dataclass(frozen=True)
class Expected:
    """What PostgreSQL said."""

    rows: list[list[Any]]
    count: int
    left_out: int
    nearly_matches: bool = False
    needs_fill: bool = False
    has_gap: bool = False
    reads_clipped: bool = False


@dataclass(frozen=True)
class Verdict:
    kind: str
    fault: str | None = None


def clock() -> datetime:
    return datetime.now(ZoneInfo(ZONE))


@pytest.fixture
def url(binary: Path, psql: Psql, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A server for the shop, which is in PostgreSQL too. Its table is in the embedded DynamoDB of a demo."""
    now = clock()
    orders = shop.draw_orders(random.Random(SEED), now)
    shop.load_postgres(psql, orders, now.date())
    with serving_tables(binary, tmp_path_factory, shop.config(), lambda url: shop.load_dynamodb(url, orders)) as url:
        yield url


def ask(url: str, call: Call) -> Answer:
    """Asks again if the hour turned meanwhile, since the buckets depend on it."""
    while True:
        now = clock()
        result = call_tool(url, call.tool, call.arguments())
        if clock().hour == now.hour:
            return Answer(call, now, result)


def expectations(psql: Psql, answers: list[Answer]) -> list[Expected]:
    script = "\n".join(Query(answer.call).text(answer.now) for answer in answers)
    return [Expected(**json.loads(line, parse_float=Decimal)) for line in psql(script).splitlines()]


def absent_groups_sought(call: Call) -> list[Filling]:
    """How each stage is filled whose groups are asked to have no rows."""
    stages = [stage for stage in call.stages if has_role(stage.having, Role.HAS_NO_ROWS)]
    # After a `having`, which may have turned such groups away, the question no longer arises.
    stages += [
        stage for stage, then in pairwise(call.stages) if has_role(then.where, Role.HAS_NO_ROWS) and not stage.having
    ]
    return [filling(call, stage) for stage in stages]


def required_refusals(call: Call, expected: Expected) -> list[Refusal]:
    applies = {
        Refusal.NEEDS_FILL: expected.needs_fill and call.has_start,
        Refusal.ONLY_ABSENT_GROUPS: Filling.PLAIN in absent_groups_sought(call),
        Refusal.NEAR_MISS: expected.nearly_matches,
        Refusal.CLIPPED_PERIOD: expected.reads_clipped,
    }
    return [refusal for refusal in applies if applies[refusal]]


def allowed_refusals(call: Call, expected: Expected) -> list[Refusal]:
    """Those that are required, and those that the rules leave open."""
    days = call.filter.range
    is_unsaid = any(filling(call, stage) is Filling.UNSAID for stage in call.stages)
    has_period = any(stage.buckets for stage in call.stages)
    has_shift = any(window.reads_clipped for stage in call.stages for window in stage.windows)
    conditions = [condition.text for stage in call.stages for condition in stage.having + stage.where]
    seeks_a_zero = any(re.search(r"(= 0|< 1)\b", text) for text in conditions)
    applies = {
        Refusal.NEEDS_FILL: expected.has_gap or (is_unsaid and not call.has_start),
        Refusal.ONLY_ABSENT_GROUPS: seeks_a_zero,
        Refusal.NEEDS_LAST_DAY: days.calendar != OWN_DATE and not days.has_end and not call.may_scan,
        Refusal.NEAR_MISS: call.filter.near_miss is not None,
        Refusal.CLIPPED_PERIOD: has_period and has_shift,
    }
    return [refusal for refusal in applies if applies[refusal]]


def typed_rows(result: Json) -> list[list[Any]]:
    def typed(cell: Any, kind: str) -> Any:
        return Decimal(cell) if kind == "number" and cell is not None else cell

    return [list(map(typed, row, result["types"])) for row in result["rows"]]


def shown(row: list[Any] | None) -> str:
    return json.dumps(row, default=str)


def compare(call: Call, result: Json, expected: Expected) -> Verdict:
    may_have_stopped = call.listing is not None and result["count"] is None
    if result["count"] != expected.count and not may_have_stopped:
        return Verdict("wrong count", f"count is {result['count']}, and in PostgreSQL {expected.count}")

    rows = typed_rows(result)
    was_cut = any("rows fit in a result" in note for note in result.get("notes", []))
    if len(rows) != len(expected.rows) and not (was_cut and len(rows) < len(expected.rows)):
        return Verdict("wrong rows", f"{len(rows)} rows, and in PostgreSQL {len(expected.rows)}")
    for at, (ours, theirs) in enumerate(zip(rows, expected.rows)):
        if ours != theirs:
            return Verdict("wrong rows", f"row {at} is {shown(ours)}, and in PostgreSQL {shown(theirs)}")

    # Other reads need not see the rows that lack a value.
    days = call.filter.range
    sees_all = not call.listing and days.calendar == OWN_DATE and days.has_start
    left_out = result.get("left_out", {}).get("where")
    if sees_all and left_out != (expected.left_out or None):
        return Verdict("wrong left_out", f"left_out.where is {left_out}, and in PostgreSQL {expected.left_out}")
    return Verdict("same")


def judge(answer: Answer, expected: Expected) -> Verdict:
    call = answer.call
    result = answer.result
    if isinstance(result, dict) and result["complete"]:
        if required := required_refusals(call, expected):
            return Verdict(f"missed {required[0].name}", "the result says that it is complete")
        return compare(call, result, expected)

    message = result if isinstance(result, str) else result["reason"]
    for refusal in allowed_refusals(call, expected):
        if re.search(refusal.value, message):
            return Verdict(refusal.name)
    return Verdict("unexpected refusal", message)


def test_calls(url: str, psql: Psql) -> None:
    today = clock().date()
    kinds: Counter[str] = Counter()
    faults = []
    for start in range(0, CASES, BATCH):
        numbers = range(start, min(start + BATCH, CASES))
        calls = [Calls(random.Random(f"{SEED}/{number}"), today).draw() for number in numbers]
        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            answers = list(pool.map(lambda call: ask(url, call), calls))
        for answer, expected in zip(answers, expectations(psql, answers), strict=True):
            verdict = judge(answer, expected)
            kinds[verdict.kind] += 1
            if verdict.fault:
                arguments = json.dumps(answer.call.arguments(), ensure_ascii=False)
                faults.append(f"{answer.call.tool} {arguments}\n  {verdict.kind}: {verdict.fault}")

    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
    summary = f"seed {SEED} on {today}, {CASES} calls: {counts}"
    print(summary)
    if faults:
        shortest = sorted(faults, key=len)[:FAULTS_SHOWN]
        pytest.fail("\n".join([summary, *shortest]), pytrace=False)
    assert kinds["same"] >= CASES * LEAST_COMPARED, f"too few were compared: {summary}"
