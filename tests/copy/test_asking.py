"""Which source answers, how a reply says so, and what it holds when a budget ends or the copy fails."""

import json
import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from compare import TO_THE_COPY, used_copy
from conftest import PATIENCE_SECONDS, Json, ScriptedClaude, post
from data.tables import item, schema
from rig import cloud as clouds
from rig.athena import Execution, Failure
from rig.cloud import Cloud
from rig.trino import Trino
from rig.wire import Refusal, Request

CONFIG = """
timezone = "UTC"

[datasets.orders]
table = "Sales"
key = { id = "{id}" }
date_field = "placed"
indexes = [{ name = "ByDay", partition.placed = "{placed}" }]
fields = { id.type = "text", placed.type = "date", store.type = "text", total.type = "number" }
"""
SCOPED = CONFIG + 'scope = { field = "store", claim = "store" }\n'
UNINDEXED = CONFIG.replace('indexes = [{ name = "ByDay", partition.placed = "{placed}" }]', "scan = true")
DAYS = 10
LIVE_DAYS = 3
TODAY = datetime.now(UTC).date()
FIRST_DAY = TODAY - timedelta(DAYS - 1)
WATERMARK = datetime(TODAY.year, TODAY.month, TODAY.day, 11, 55, tzinfo=UTC) - timedelta(LIVE_DAYS - 1)
LAST_COPIED_DAY = WATERMARK.date() - timedelta(1)
CALL = {"from": str(FIRST_DAY), "to": str(TODAY), "metrics": ["count(*) as n", "sum(total) as amount"]}
# Each day has two orders. Each order was worth 1 when it was copied, and is worth 100 now.
MERGED = [[2 * DAYS, str(2 * (DAYS - LIVE_DAYS) + 200 * LIVE_DAYS)]]
ALL_LIVE = [[2 * DAYS, str(200 * DAYS)]]
LIVE_DAYS_ONLY = [[2 * LIVE_DAYS, str(200 * LIVE_DAYS)]]


def orders(total: int) -> list[Json]:
    days = [FIRST_DAY + timedelta(number) for number in range(DAYS)]
    return [item(id=f"{day}{store}", placed=str(day), store=store, total=total) for day in days for store in "ab"]


@pytest.fixture(scope="module")
def synced(binary: Path, trino: Trino) -> Iterator[Cloud]:
    with clouds.running(binary, trino, behind=timedelta(0)) as cloud:
        cloud.clock.now = WATERMARK + timedelta(minutes=5)
        cloud.dynamodb.create(schema("Sales", "id", ByDay="placed"), orders(1))
        cloud.configure(CONFIG, tables=["Sales"])
        cloud.sync()
        for stored in orders(100):
            cloud.dynamodb.put("Sales", stored)
        yield cloud


@pytest.fixture
def cloud(synced: Cloud) -> Cloud:
    """The same copy for each test, without what the last one set up."""
    synced.configure(CONFIG, tables=["Sales"])
    for leavings in (synced.traffic.before, synced.traffic.requests, synced.athena.before, synced.athena.after):
        leavings.clear()
    return synced


def ask(cloud: Cloud, claude: ScriptedClaude, *options: str, **variables: str) -> Json:
    claude.will_call("aggregate_orders", CALL)
    claude.will_say("Here it is.")
    with cloud.serving(*options, **claude.environment | TO_THE_COPY | variables) as url:
        return post(f"{url}/ask", {"question": "How much?"}, {})


def result_of(reply: Json) -> Json:
    assert "result" in reply["evidence"][0], reply
    return reply["evidence"][0]["result"]


def hold_statements(cloud: Cloud, scanned_bytes: int = 0) -> None:
    """No statement ends before it is stopped."""

    def hold(execution: Execution) -> None:
        execution.scanned_bytes = scanned_bytes
        execution.stopped.wait(PATIENCE_SECONDS)

    cloud.athena.before.append(hold)


def test_earlier_days_come_from_the_copy_and_the_rest_live(cloud: Cloud, claude: ScriptedClaude) -> None:
    reply = ask(cloud, claude)

    result = result_of(reply)
    assert (reply["status"], result["rows"]) == ("complete", MERGED)
    assert datetime.fromisoformat(result["read"]["copy"]["as_of"]) == WATERMARK
    assert result["read"]["copy"]["days"] == [[str(FIRST_DAY), str(LAST_COPIED_DAY)]]
    assert reply["evidence"][0]["items_read"] == 2 * LIVE_DAYS
    assert reply["usage"]["scanned_bytes"] == cloud.athena.asked()[-1].scanned_bytes > 0


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("Here it is.", f"{LAST_COPIED_DAY:%b %-d, %Y} are as of {WATERMARK:%b %-d, %Y} 11:55"),
        ("こちらが売上です。", f"{LAST_COPIED_DAY:%-d日}の数値は{WATERMARK:%Y年%-m月%-d日} 11:55時点"),
    ],
)
def test_the_answer_says_which_days_are_as_of_when(
    cloud: Cloud, claude: ScriptedClaude, words: str, label: str
) -> None:
    claude.will_call("aggregate_orders", CALL)
    claude.will_say(words)

    with cloud.serving(**claude.environment | TO_THE_COPY) as url:
        answer = post(f"{url}/ask", {"question": words}, {})["answer"]

    assert words in answer
    assert label in answer


def test_with_no_date_index_all_comes_from_the_copy(cloud: Cloud) -> None:
    cloud.configure(UNINDEXED, tables=["Sales"])

    result = cloud.tool("aggregate_orders", {"metrics": CALL["metrics"]}, **TO_THE_COPY)

    assert result["rows"] == [[2 * DAYS, str(2 * DAYS)]]
    assert result["read"]["copy"]["days"] == [[None, None]]
    assert not cloud.traffic.of("Scan")


def test_a_small_read_stays_live(cloud: Cloud) -> None:
    result = cloud.tool("aggregate_orders", CALL)

    assert (result["rows"], used_copy(result)) == (ALL_LIVE, False)
    assert not cloud.traffic.of("StartQueryExecution")


def test_days_after_the_watermark_need_no_statement(cloud: Cloud) -> None:
    result = cloud.tool("aggregate_orders", CALL | {"from": str(WATERMARK.date())}, **TO_THE_COPY)

    assert (result["rows"], used_copy(result)) == (LIVE_DAYS_ONLY, False)
    assert not cloud.traffic.of("StartQueryExecution")


def test_without_the_variable_nothing_but_dynamodb_is_asked(cloud: Cloud) -> None:
    assert cloud.tool("aggregate_orders", CALL, DYNASK_COPY="", **TO_THE_COPY)["rows"] == ALL_LIVE
    assert {request.service for request in cloud.traffic.requests} == {"dynamodb"}


def test_an_old_copy_makes_the_reply_partial(cloud: Cloud, claude: ScriptedClaude) -> None:
    cloud.configure(CONFIG, tables=["Sales"], max_age_hours=None)

    reply = ask(cloud, claude)

    assert (reply["status"], reply["reason"]) == ("partial", "stale_copy")
    assert (result_of(reply)["rows"], result_of(reply)["complete"]) == (MERGED, False)
    assert reply["answer"].startswith(reply["notice"])


def test_a_confined_caller_is_told_no_bytes(cloud: Cloud, claude: ScriptedClaude) -> None:
    cloud.configure(SCOPED, tables=["Sales"])

    reply = ask(cloud, claude, "--claim", "store=a")

    assert result_of(reply)["rows"] == [[DAYS, str(DAYS - LIVE_DAYS + 100 * LIVE_DAYS)]]
    assert reply["usage"]["scanned_bytes"] is None


def test_at_the_deadline_the_statement_is_stopped_and_the_live_days_remain(
    cloud: Cloud, claude: ScriptedClaude
) -> None:
    hold_statements(cloud)

    reply = ask(cloud, claude, DYNASK_TIMEOUT_SECONDS="4")

    assert (reply["status"], reply["reason"]) == ("partial", "deadline")
    assert result_of(reply)["rows"] == LIVE_DAYS_ONLY
    assert str(WATERMARK.date()) in json.dumps(result_of(reply)["covered"])
    assert not used_copy(result_of(reply))
    assert cloud.athena.asked()[-1].stopped.is_set()


def test_a_statement_that_passes_the_byte_cap_is_stopped(cloud: Cloud, claude: ScriptedClaude) -> None:
    hold_statements(cloud, scanned_bytes=30_000_000)

    reply = ask(cloud, claude, DYNASK_MAX_SCAN_MEGABYTES="20")

    assert cloud.athena.asked()[-1].stopped.is_set()
    assert reply["usage"]["scanned_bytes"] == 30_000_000
    assert_honest(reply)


def test_the_byte_cap_is_for_the_whole_question(cloud: Cloud, claude: ScriptedClaude) -> None:
    def inflate(execution: Execution) -> None:
        execution.scanned_bytes = 15_000_000

    cloud.athena.after.append(inflate)
    for metric in ("max(total)", "min(total)", "count(total)"):
        claude.will_call("aggregate_orders", CALL | {"metrics": [metric]})

    reply = ask(cloud, claude, DYNASK_MAX_SCAN_MEGABYTES="20")

    assert len(cloud.traffic.of("StartQueryExecution")) == 2
    assert reply["usage"]["scanned_bytes"] == 30_000_000


def assert_honest(reply: Json) -> None:
    """Either the live table gave all the days, or the reply says that it has only the last ones."""
    assert not used_copy(result_of(reply))
    assert (result_of(reply)["rows"], reply["status"]) in [(ALL_LIVE, "complete"), (LIVE_DAYS_ONLY, "partial")]


@pytest.mark.parametrize("part", ["state", "start", "statement", "poll", "result"])
def test_if_the_copy_fails_the_live_table_answers(cloud: Cloud, claude: ScriptedClaude, part: str) -> None:
    def refuse(request: Request) -> None:
        is_of_part = {
            "state": request.operation == "GetObject",
            "start": request.operation == "StartQueryExecution",
            "poll": request.operation == "GetQueryExecution",
            "result": request.operation == "GetObject" and "/results/" in request.target,
        }
        if is_of_part.get(part):
            raise Refusal("AccessDenied", "Words for the log alone", 403)

    def fail(_: Execution) -> None:
        if part == "statement":
            raise Failure("Words for the log alone")

    cloud.traffic.before.append(refuse)
    cloud.athena.before.append(fail)

    reply = ask(cloud, claude)

    assert (reply["status"], result_of(reply)["rows"]) == ("complete", ALL_LIVE)
    assert not used_copy(result_of(reply))
    assert "Words for the log alone" not in json.dumps(reply)


def test_a_result_file_that_ends_early_gives_no_false_figure(cloud: Cloud, claude: ScriptedClaude) -> None:
    def cut(execution: Execution) -> None:
        key = f"results/{execution.id}.csv"
        cloud.s3.write(key, cloud.s3.path(key).read_bytes()[:-3])

    cloud.athena.after.append(cut)

    assert_honest(ask(cloud, claude))


@pytest.mark.parametrize("operation", ["StartQueryExecution", "GetQueryExecution", "GetObject"])
def test_a_passing_fault_is_retried(cloud: Cloud, operation: str) -> None:
    def throttle(request: Request) -> None:
        if request.operation == operation and len(cloud.traffic.of(operation)) == 1:
            is_s3 = request.service == "s3"
            raise Refusal("SlowDown", "Slow down", 503) if is_s3 else Refusal("TooManyRequestsException", "Slow down")

    cloud.traffic.before.append(throttle)

    assert cloud.tool("aggregate_orders", CALL, **TO_THE_COPY)["rows"] == MERGED


def ask_with_silent(service: str, cloud: Cloud, claude: ScriptedClaude) -> Json:
    released = threading.Event()

    def stall(request: Request) -> None:
        if request.service == service:
            released.wait(PATIENCE_SECONDS)

    cloud.traffic.before.append(stall)
    try:
        return ask(cloud, claude, DYNASK_TIMEOUT_SECONDS="15")
    finally:
        released.set()


def test_a_bucket_that_never_answers_costs_no_reply(cloud: Cloud, claude: ScriptedClaude) -> None:
    reply = ask_with_silent("s3", cloud, claude)

    assert_honest(reply)


def test_slow_live_days_do_not_cost_the_copys(cloud: Cloud, claude: ScriptedClaude) -> None:
    reply = ask_with_silent("dynamodb", cloud, claude)

    assert reply["status"] == "partial"
    assert result_of(reply)["covered"] == [[str(FIRST_DAY), str(LAST_COPIED_DAY)]]
    assert result_of(reply)["rows"][0][0] == 2 * (DAYS - LIVE_DAYS)


def test_an_open_range_is_partial_where_the_copy_has_rows_beyond_it(binary: Path, trino: Trino) -> None:
    ahead = item(id="ahead", placed=str(TODAY + timedelta(30)), total=1)
    with clouds.running(binary, trino, behind=timedelta(0)) as cloud:
        cloud.dynamodb.create(schema("Sales", "id", ByDay="placed"), [*orders(1), ahead])
        cloud.configure(CONFIG + f'first_date = "{FIRST_DAY + timedelta(1)}"', tables=["Sales"])
        cloud.sync()

        def reason(dates: Json) -> str | None:
            return cloud.tool("aggregate_orders", dates, **TO_THE_COPY).get("reason")

        assert reason({"from": str(FIRST_DAY)}) == "future_rows"
        assert reason({"where": f"placed <= '{TODAY}'"}) == "incomplete"
        assert reason({"from": str(FIRST_DAY), "to": str(TODAY)}) is None
