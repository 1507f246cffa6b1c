"""Times questions about a year of orders: dynask with its copy, and SQL over the raw export files, on one Trino.

dynask has its default budgets, and reads the last day live. Its times are of whole calls through the stand-ins, and the
baseline's of bare statements. The two take turns, and must give the same rows. Each time is a median of the last runs, since
Trino is still compiling itself in the first ones.
"""

import argparse
import math
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import duckdb

import raw
from conftest import Json, call_tool
from data import archives
from data.year import DATES, LAST_DAY, TABLE, Year
from rig import cloud as clouds
from rig import trino as trinos
from rig.cloud import Cloud
from test_calls import typed_rows

ORDERS_A_CUSTOMER = 10
CHANGED_ORDERS = 2000
# Each side reads this many orders for each question before it is timed.
WARM_UP_ORDERS = 10_000_000
QUESTIONS: dict[str, tuple[Json, str]] = {
    "By month": ({"group_by": ["month"], "metrics": ["count(*)", "revenue"]}, raw.BY_MONTH),
    "Top ten customers": (
        {"group_by": ["customer_id"], "metrics": ["revenue"], "order_by": ["revenue desc", "customer_id"], "limit": 10},
        raw.RANKING,
    ),
    "Median": ({"metrics": ["median(total)"]}, raw.MEDIAN),
}


@dataclass
class Timer:
    seconds: list[float] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)

    def median_of_last(self, runs: int) -> float:
        return statistics.median(self.seconds[-runs:])


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def timed_sync(cloud: Cloud) -> str:
    earlier = len(cloud.athena.executions)
    timer = Timer()
    with timer.running():
        cloud.sync()
    in_trino = sum(execution.seconds for execution in list(cloud.athena.executions.values())[earlier:])
    return f"{timer.seconds[0]:.1f} s, of which {in_trino:.1f} s in Trino"


def live_read_units(cloud: Cloud, url: str, year: Year) -> float:
    """What the whole year would take, from a live read of its last day."""
    before = cloud.dynamodb.read_units
    result = call_tool(url, "aggregate_orders", {"date": str(LAST_DAY), "metrics": ["count(*)"]})
    assert isinstance(result, dict) and "copy" not in result["read"], result
    return (cloud.dynamodb.read_units - before) * year.orders / int(result["rows"][0][0])


def compare_questions(cloud: Cloud, url: str, year: Year, runs: int) -> None:
    baseline = raw.RawExport(cloud)
    baseline.create()
    live_units = live_read_units(cloud, url, year)
    print(f"A live read of the year would take {live_units:,.0f} read units.\n")
    print_row("Question", "Raw SQL, s", "dynask, s", "Ratio", "Raw MB", "dynask MB", "Read units", "Of a live read")
    print_row("---", *["--:"] * 7)
    for name, (arguments, statement) in QUESTIONS.items():
        theirs = Timer()
        ours = Timer()
        for _ in range(math.ceil(WARM_UP_ORDERS / year.orders) + runs):
            with theirs.running():
                rows, raw_bytes = baseline.run(statement)
            units_before = cloud.dynamodb.read_units
            statements_before = len(cloud.athena.asked())
            with ours.running():
                result = call_tool(url, "aggregate_orders", DATES | arguments)
            assert isinstance(result, dict) and result["complete"] and "copy" in result["read"], result
            assert typed_rows(result) == rows, f"{name}: {result['rows']} for {rows}"
        units = cloud.dynamodb.read_units - units_before
        our_bytes = sum(execution.scanned_bytes for execution in cloud.athena.asked()[statements_before:])
        their_time = theirs.median_of_last(runs)
        our_time = ours.median_of_last(runs)
        times = (f"{their_time:.2f}", f"{our_time:.2f}", f"{their_time / our_time:.1f}x")
        sizes = (f"{raw_bytes / 1e6:.0f}", f"{our_bytes / 1e6:.0f}")
        print_row(name, *times, *sizes, f"{units:,.0f}", f"{units / live_units:.2%}")


def change_orders(cloud: Cloud, year: Year) -> None:
    """The changes are spread over the year, so that every month's files are touched."""
    numbers = random.Random(1).sample(range(year.orders), CHANGED_ORDERS)
    chosen = ", ".join(f"'O{number:09}'" for number in numbers)
    for stored in archives.items(duckdb.connect(), year.items, f"item.order_id.S in ({chosen})"):
        cloud.dynamodb.put(TABLE, stored | {"status": {"S": "cancelled"}})
    cloud.clock.advance(hours=1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/test-copy --bench", description=__doc__)
    parser.add_argument("--orders", type=int, nargs="+", default=[1_000_000, 10_000_000], help="the sizes to time")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each question (default: 5)")
    options = parser.parse_args()
    binary = Path(os.environ["DYNASK_BINARY"])

    with trinos.running(for_large_data=True) as trino:
        for orders in options.orders:
            year = Year(orders, orders // ORDERS_A_CUSTOMER)
            with clouds.running(binary, trino, behind=timedelta(0)) as cloud:
                year.load(cloud)
                print(f"\n## {orders:,} orders\n\nFull sync: {timed_sync(cloud)}.", flush=True)
                with cloud.serving() as url:
                    compare_questions(cloud, url, year, options.runs)
                change_orders(cloud, year)
                print(f"\nIncremental sync of {CHANGED_ORDERS:,} changes: {timed_sync(cloud)}.", flush=True)


if __name__ == "__main__":
    main()
