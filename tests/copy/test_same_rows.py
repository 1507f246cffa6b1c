"""A call gives the same result from the copy as from the live table."""

import os
import random
import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import test_subqueries
from calls.draw import Calls
from compare import ask_both, assert_same
from conftest import ROOT, Json
from data import questions
from data.awkward import MARK, OWN_STORES, VARIANTS, AwkwardShop, eventful_days
from data.awkward_calls import AwkwardCalls
from plugin import SEED
from rig.cloud import ASKER, Cloud

QUICK_CASES = 160
FULL_CASES = 2000
# The others are refused, name their rows by key, or ask only for days after the watermark.
LEAST_FROM_THE_COPY = 0.5


def draw_call(chance: random.Random, today: date, zone: ZoneInfo) -> tuple[str, Json]:
    [kind] = chance.choices(["whole call", "subqueries", "awkward"], [2, 1, 2])
    if kind == "whole call":
        call = Calls(chance, today).draw()
        return call.tool, call.arguments()
    if kind == "subqueries":
        nesting = test_subqueries.Calls(chance).draw()
        return f"aggregate_{nesting.dataset}", nesting.arguments()
    return AwkwardCalls(chance, today, eventful_days(zone, today)).draw()


@pytest.mark.parametrize("name", VARIANTS)
def test_generated_calls(cloud: Cloud, name: str, is_full: bool) -> None:
    variant = VARIANTS[name]
    zone = ZoneInfo(variant.zone)
    now = datetime.now(zone)
    late_orders = AwkwardShop(variant, random.Random(f"{SEED}/{name}"), now).load(cloud)
    cases = int(os.environ.get("DYNASK_TEST_CASES", FULL_CASES if is_full else QUICK_CASES)) // len(VARIANTS)
    calls = [draw_call(random.Random(f"{SEED}/{name}/{number}"), now.date(), zone) for number in range(cases)]

    # Customers have no date, so a call with a subquery on them is wholly as of the watermark.
    wholly_copied = [call for call in calls if "from customers" in str(call)]
    pairs = ask_both(cloud, wholly_copied, *variant.claim_options)
    for stored in late_orders:
        cloud.dynamodb.put("Calls", stored)
    pairs += ask_both(cloud, [call for call in calls if call not in wholly_copied], *variant.claim_options)

    kinds = assert_same(cloud, pairs)

    assert kinds["from the copy"] >= cases * LEAST_FROM_THE_COPY
    for execution in cloud.athena.executions.values():
        # A text of plain letters may stand in quotes.
        assert MARK.lower() not in re.sub(r"'[a-z]+'", "", execution.statement.lower())
    if variant.is_scoped:
        for execution in cloud.athena.asked():
            assert OWN_STORES[0].encode().hex() in execution.statement.lower()
    of_questions = [request for request in cloud.traffic.requests if request.caller == ASKER]
    assert {request.operation for request in of_questions if request.service == "s3"} == {"GetObject"}
    assert {request.json["WorkGroup"] for request in of_questions if request.operation == "StartQueryExecution"} == {
        cloud.athena.ask_workgroup
    }


@pytest.mark.parametrize(
    ("live_days", "copied", "least_from_the_copy"),
    [
        pytest.param(0, questions.TABLES, 38, id="all from the copy"),
        pytest.param(9, ["TestOrders"], 28, id="with live days and links"),
    ],
)
def test_the_forty_questions(cloud: Cloud, live_days: int, copied: list[str], least_from_the_copy: int) -> None:
    last_day = datetime.now(questions.TOKYO).date() - timedelta(0 if live_days else 2)
    shift = last_day - questions.LAST_DAY
    cloud.clock.now = datetime.now(UTC).replace(microsecond=0) - timedelta(live_days)
    questions.Shop(random.Random(SEED), shift).load(cloud, copied)

    pairs = ask_both(cloud, list(questions.forty(shift).values()))

    kinds = assert_same(cloud, pairs)
    assert kinds["from the copy"] >= least_from_the_copy
    results = [pair.copied for pair in pairs if isinstance(pair.copied, dict)]
    # One compares today with a week ago, and is refused if today has no orders yet. Others can find nothing by chance.
    assert sum(1 for result in results if result["complete"] and result["rows"]) >= 37


def test_the_questions_of_the_demo(cloud: Cloud) -> None:
    cloud.configure((ROOT / "examples/shop.toml").read_text(), tables=["Orders", "Customers"])
    cloud.sync()
    days = {"from": str(datetime.now(UTC).date() - timedelta(30)), "to": "today"}
    calls = [(tool, arguments | days) for tool, arguments in questions.of_the_demo()]

    assert assert_same(cloud, ask_both(cloud, calls)) == {"from the copy": len(calls)}
