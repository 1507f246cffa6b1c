"""What an owner meets: `check`, `--explain`, and the sync as a scheduled function."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime

import function
from compare import TO_THE_COPY
from conftest import Json
from data.ledger import CONFIG, TABLE, Ledger
from data.tables import item
from rig.athena import Execution, Failure
from rig.cloud import Cloud
from rig.history import Archive

HUNDRED_GIGABYTES = Archive([], item_count=10_000, size_bytes=100_000_000_000)


def advice(cloud: Cloud) -> str:
    """What `check` says of the copy."""
    lines = cloud.run("check").output.splitlines()
    return "\n".join(line for line in lines if "copy" in line)


def monthly_dollars(advice: str) -> float:
    cost = re.search(r"\$([\d.]+) a month", advice)
    assert cost, advice
    return float(cost[1])


def test_check_says_when_a_table_has_outgrown_live_reads(cloud: Cloud, ledger: Ledger) -> None:
    (cloud.folder / "dynask.toml").write_text(CONFIG)
    history = cloud.dynamodb.history(TABLE)
    assert advice(cloud) == ""
    # A stated size counts only where the sample is not the whole table.
    for line in range(40):
        cloud.dynamodb.put(TABLE, item(book=f"large {line}", line=line, kind="remark", filler="x" * 390_000))

    history.archive = HUNDRED_GIGABYTES
    large = advice(cloud)
    assert "outgrown" in large
    assert "recovery is on" in large

    history.archive = replace(HUNDRED_GIGABYTES, size_bytes=10_000_000_000)
    history.recoverable_since = None
    smaller = advice(cloud)
    assert "recovery is off" in smaller
    assert "$2.00 for recovery" in smaller
    assert 0 < monthly_dollars(smaller) < monthly_dollars(large)


def test_check_says_where_a_copy_stands(cloud: Cloud, ledger: Ledger) -> None:
    assert re.match(r"hint .*not built yet", advice(cloud))

    cloud.sync()
    assert re.match(f"ok .*as of {cloud.clock.latest_restorable:%Y-%m-%dT%H:%M:%S}", advice(cloud))

    cloud.configure(CONFIG, tables=[TABLE], max_age_hours=None)
    assert re.match(r"FIX .*too old", advice(cloud))

    cloud.dynamodb.history(TABLE).recoverable_since = None
    assert re.match(r"FIX .*update-continuous-backups", advice(cloud))

    statements = len(cloud.athena.executions)
    plan = cloud.run("tool", "aggregate_entries", '{"metrics": ["sum(amount)"]}', "--explain", **TO_THE_COPY)
    assert "SELECT" in plan.output
    assert len(cloud.athena.executions) == statements


def test_the_function_leaves_an_export_to_its_next_run(cloud: Cloud, ledger: Ledger) -> None:
    cloud.clock.now = datetime.now(UTC)
    cloud.dynamodb.exports.polls = 1

    with function.running([cloud.binary], cloud.folder, cloud.variables | {"DYNASK_SYNC": "1"}) as sync:

        def standing() -> Json:
            [copy] = json.loads(sync.invoke({}).payload)["copies"]
            return copy

        assert standing() == {"table": TABLE, "as_of": None, "is_behind": True}
        assert standing()["is_behind"] is False

    assert len(cloud.dynamodb.exports.started) == 1
    ledger.assert_caught_up()


def fail_statements(cloud: Cloud, start: str, reasons: list[str]) -> None:
    """Each statement with this start fails, for as long as there are reasons."""

    def fail(execution: Execution) -> None:
        if execution.statement.startswith(start) and reasons:
            raise Failure(reasons.pop(0))

    cloud.athena.after.append(fail)


def test_a_full_load_that_keeps_failing_is_tried_seldom_and_leaves_nothing(cloud: Cloud, ledger: Ledger) -> None:
    reasons = ["Query timeout"] * 5
    fail_statements(cloud, "CREATE TABLE", reasons)

    with function.running([cloud.binary], cloud.folder, cloud.variables | {"DYNASK_SYNC": "1"}) as sync:

        def attempts_left_after(hours: float) -> int:
            cloud.clock.advance(hours=hours)
            sync.invoke({})
            return len(reasons)

        assert [attempts_left_after(hours) for hours in (0, 0.5, 0.5, 0.5, 0.5, 4.5, 0.5)] == [4, 3, 2, 2, 2, 1, 1]
        assert not [table for table in cloud.athena.tables() if table.startswith("t_")]
        attempts_left_after(20)

    assert len(cloud.dynamodb.exports.started) == 2


def test_expiry_goes_on_until_it_ends_and_its_fault_is_reported(cloud: Cloud, ledger: Ledger) -> None:
    cloud.sync()
    reasons = ["ICEBERG_VACUUM_MORE_RUNS_NEEDED: Removed 20000 files"] * 2
    fail_statements(cloud, "VACUUM", reasons)
    ledger.churn()
    cloud.sync()
    assert not reasons

    reasons.append("Access denied")
    ledger.churn()
    assert "Access denied" in cloud.try_sync().text
    ledger.assert_caught_up()
