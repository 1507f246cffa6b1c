"""TPC-H's 22 questions from the copy, under default budgets, against the published answers. This is no audited run.

With --full the scale is 1 and dynask chooses each source. Otherwise it is 0.01, and all that can goes to the copy.
Every row is in the export files. The embedded DynamoDB has only those in LIVE_ROWS, so any other live read gives a
wrong answer and fails the test.
"""

import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pytest

from compare import TO_THE_COPY
from data import tpch
from rig import cloud as clouds
from rig.cloud import Cloud
from rig.trino import Trino
from test_tpch import CALLS, assert_same, exported

# The tables that are small enough to be read live, and the orders that question 18 names by key.
LIVE_ROWS = dict.fromkeys(["region", "nation", "supplier", "customer", "part", "partsupp"], "true") | {
    "orders": "o_orderkey in (select l_orderkey from lineitem group by 1 having sum(l_quantity) > 300)"
}
WITHOUT_ORDERS = {2, 11, 16}


@pytest.fixture(scope="module")
def scale(is_full: bool) -> float:
    return 1 if is_full else 0.01


@pytest.fixture(scope="module")
def cloud(binary: Path, trino: Trino, scale: float) -> Iterator[Cloud]:
    with clouds.running(binary, trino, behind=timedelta(0)) as cloud:
        tpch.load(cloud, scale, LIVE_ROWS)
        cloud.sync()
        yield cloud


@pytest.mark.parametrize("number", CALLS)
def test_the_published_answer(cloud: Cloud, scale: float, number: int) -> None:
    query = "select answer from tpch_answers() where query_nr = ? and scale_factor = ?"
    [(answer,)] = tpch.database(0).execute(query, [number, scale]).fetchall()
    published = [line.replace("NULL", "").split("|") for line in answer.removesuffix("\n").split("\n")[1:]]
    earlier = len(cloud.athena.asked())

    with cloud.serving(**{} if scale == 1 else TO_THE_COPY) as url:
        rows = exported(url, json.dumps(CALLS[number]))

    assert_same(rows, published)
    states = {execution.state for execution in cloud.athena.asked()[earlier:]}
    assert states == {"SUCCEEDED"} or (not states and scale == 1 and number in WITHOUT_ORDERS)
