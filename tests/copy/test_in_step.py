"""Rows that are matched with each other are of one moment, or the result is partial."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pytest

from compare import TO_THE_COPY, used_copy
from conftest import Json
from data.tables import item, schema
from rig import cloud as clouds
from rig.athena import Execution, Failure
from rig.cloud import Cloud
from rig.trino import Trino
from rig.wire import Refusal, Request

CONFIG = """
timezone = "UTC"

[datasets.orders]
table = "Heads"
key = { id = "{id}" }
scan = true
fields = { id.type = "text", store.type = "text" }

[datasets.lines]
table = "Lines"
key = { id = "{id}" }
scan = true
links.order = { dataset = "orders", by = "order_id" }
fields = { id.type = "text", order_id.type = "text" }
"""
TABLES = ["Heads", "Lines"]
# At every moment, each order has a line and each line an order.
WITHOUT_LINES = ("aggregate_orders", {"where": "id not in (select order_id from lines)"})
WITHOUT_ORDER = ("aggregate_lines", {"where": "order.store is null"})


def sell(cloud: Cloud, name: str) -> None:
    cloud.dynamodb.put("Heads", item(id=name, store="a"))
    cloud.dynamodb.put("Lines", item(id=f"{name}1", order_id=name))
    cloud.clock.advance(minutes=30)


@pytest.fixture
def cloud(binary: Path, trino: Trino) -> Iterator[Cloud]:
    with clouds.running(binary, trino, behind=timedelta(hours=5)) as cloud:
        for table in TABLES:
            cloud.dynamodb.create(schema(table, "id"), [])
        cloud.configure(CONFIG, tables=TABLES)
        sell(cloud, "first")
        cloud.sync()
        yield cloud


def outcome(cloud: Cloud, call: tuple[str, Json]) -> tuple[int, str | None]:
    result = cloud.tool(*call, **TO_THE_COPY)
    assert result["complete"] == ("reason" not in result)
    return result["rows"][0][0], result.get("reason")


def sync_only_heads(cloud: Cloud) -> None:
    def refuse(request: Request) -> None:
        if request.operation == "ExportTableToPointInTime" and b"table/Lines" in request.body:
            raise Refusal("AccessDeniedException", "Not this table")

    cloud.traffic.before.append(refuse)
    assert cloud.try_sync().code == 1
    cloud.traffic.before.remove(refuse)


def test_tables_share_a_watermark_though_time_passes_between_them(cloud: Cloud) -> None:
    sell(cloud, "second")

    def pass_time(request: Request) -> None:
        if request.operation == "DescribeContinuousBackups":
            sell(cloud, f"at {cloud.clock.now}")

    cloud.traffic.after.append(pass_time)
    cloud.sync()

    assert [outcome(cloud, call) for call in (WITHOUT_LINES, WITHOUT_ORDER)] == [(0, None)] * 2


def test_a_table_that_is_ahead_is_read_at_the_shared_window_or_the_result_is_partial(cloud: Cloud) -> None:
    sell(cloud, "second")
    sync_only_heads(cloud)
    assert [outcome(cloud, call) for call in (WITHOUT_LINES, WITHOUT_ORDER)] == [(0, None)] * 2

    sell(cloud, "third")
    sync_only_heads(cloud)
    assert outcome(cloud, WITHOUT_LINES) == (2, "stale_copy")
    assert outcome(cloud, WITHOUT_ORDER) == (0, "stale_copy")

    cloud.sync()
    assert outcome(cloud, WITHOUT_LINES) == (0, None)


def test_live_rows_beside_a_copied_subquery_are_partial(cloud: Cloud) -> None:
    sell(cloud, "second")

    def fail_the_outer(_: Execution) -> None:
        if len(cloud.athena.asked()) > 1:
            raise Failure("Too busy")

    cloud.athena.before.append(fail_the_outer)
    assert outcome(cloud, WITHOUT_LINES) == (1, "stale_copy")

    cloud.athena.before.clear()
    cloud.configure(CONFIG, tables=["Lines"])
    assert outcome(cloud, WITHOUT_LINES) == (1, "stale_copy")
    assert not used_copy(cloud.tool("aggregate_orders", {}, **TO_THE_COPY))
