"""`dynask sync` keeps the copy equal to the table as of its watermark, and keeps nothing that it should not."""

from datetime import timedelta
from itertools import pairwise

from compare import TO_THE_COPY, used_copy
from contents import holding
from data.ledger import CONFIG, SECRET, TABLE, Ledger
from data.tables import item, schema
from rig.cloud import Cloud
from rig.exports import Fault
from rig.wire import Request


def full_exports(cloud: Cloud) -> int:
    return sum(1 for export in cloud.dynamodb.exports.started if not export.start)


def leftovers(cloud: Cloud) -> list[str]:
    """Export files and staged rows."""
    return [key for key in cloud.s3.listed() if "AWSDynamoDB/" in key or key.endswith(".json.gz")]


def test_it_follows_the_table(cloud: Cloud, ledger: Ledger) -> None:
    cloud.s3.page_keys = 2
    assert ledger.check("entries") is None

    assert TABLE in cloud.sync().output
    ledger.assert_caught_up()

    ledger.churn()
    cloud.sync()
    ledger.assert_caught_up()

    # A window in which nothing changed still moves the watermark.
    cloud.clock.advance(minutes=20)
    cloud.sync()
    cloud.clock.advance(minutes=20)
    cloud.sync()
    ledger.assert_caught_up()
    assert cloud.dynamodb.exports.started[-1].item_count == 0
    assert full_exports(cloud) == 1
    assert not leftovers(cloud)


def test_with_nothing_due_it_does_nothing(cloud: Cloud, ledger: Ledger) -> None:
    cloud.dynamodb.exports.polls = 1
    cloud.sync()
    statements = len(cloud.athena.executions)
    cloud.clock.advance(minutes=14)

    cloud.sync()

    assert len(cloud.dynamodb.exports.started) == 1
    assert len(cloud.athena.executions) == statements
    assert not [request for request in cloud.traffic.requests if request.operation in ("Scan", "Query")]
    ledger.assert_caught_up()


def test_it_catches_up_window_by_window(cloud: Cloud, ledger: Ledger) -> None:
    cloud.sync()
    ledger.churn(hours=48.1)

    cloud.sync()

    ledger.assert_caught_up()
    exports = cloud.dynamodb.exports.started
    assert len(exports) >= 3
    for earlier, later in pairwise(exports):
        assert later.start is not None
        assert timedelta(0) <= earlier.end - later.start < timedelta(seconds=1)


def test_an_empty_table_is_copied_and_then_filled(cloud: Cloud, ledger: Ledger) -> None:
    cloud.dynamodb.create(schema(TABLE, "book/line:N"), [])
    cloud.sync()
    ledger.assert_caught_up()

    ledger.churn()
    cloud.sync()
    ledger.assert_caught_up()


def test_a_bad_export_changes_nothing_and_the_next_run_mends_it(cloud: Cloud, ledger: Ledger) -> None:
    """First for a full export, and then for an incremental one."""
    for _ in range(2):
        before = ledger.check("entries")
        for fault in Fault:
            # Only a few full exports a day are paid for.
            cloud.clock.advance(hours=13)
            cloud.dynamodb.exports.faults.append(fault)
            outcome = cloud.try_sync()
            assert not cloud.dynamodb.exports.faults, f"No new export followed the bad one: {outcome.text}"
            assert outcome.code == 1, f"{fault}: {outcome.text}"
            assert ("The bucket refused the export" if fault is Fault.FAILED else TABLE) in outcome.text
        assert ledger.check("entries") == before

        cloud.sync()
        ledger.assert_caught_up()
        assert not leftovers(cloud)
        ledger.churn()
    # The third bad window in a row gave way to a full export.
    assert [bool(export.start) for export in cloud.dynamodb.exports.started[-5:]] == [True] * 3 + [False] * 2


def test_a_gap_in_recovery_is_mended_by_a_full_export(cloud: Cloud, ledger: Ledger) -> None:
    cloud.sync()
    history = cloud.dynamodb.history(TABLE)
    history.recoverable_since = None
    ledger.churn()

    refused = cloud.try_sync()
    assert refused.code == 1
    assert "point-in-time recovery" in refused.text.lower()
    assert ledger.check("entries")

    history.recoverable_since = cloud.clock.now
    ledger.churn()
    cloud.sync()
    ledger.assert_caught_up()
    assert full_exports(cloud) == 2


def test_a_recreated_table_is_copied_anew_and_the_old_copy_goes(cloud: Cloud, ledger: Ledger) -> None:
    cloud.dynamodb.put(TABLE, item(book="old", line=1, kind="remark", memo="Of the first table"))
    ledger.churn()
    cloud.sync()
    old_tables = cloud.athena.tables()
    assert holding(cloud.s3, "Of the first table")
    cloud.clock.advance(minutes=30)
    ledger.create()

    cloud.sync()
    ledger.assert_caught_up()
    # A question that began before the change may still be reading these.
    assert set(old_tables) & set(cloud.athena.tables())

    cloud.clock.advance(hours=1)
    cloud.sync()
    ledger.assert_caught_up()
    assert len(cloud.athena.tables()) == len(old_tables)
    assert not holding(cloud.s3, "Of the first table")


def test_after_a_changed_config_the_old_copy_serves_unchanged_fields(cloud: Cloud, ledger: Ledger) -> None:
    cloud.sync()
    changed = CONFIG.replace(
        'fields.amount = { type = "number" }',
        'fields.amount = { type = "number", stored = "cents" }\nfields.author = { type = "text" }',
    )
    cloud.configure(changed, tables=[TABLE])

    def sources() -> list[bool]:
        used = []
        for metric in ("max(memo)", "sum(amount)", "count(author)"):
            result = cloud.tool("aggregate_entries", {"metrics": [metric]}, **TO_THE_COPY)
            assert result["rows"] == cloud.tool("aggregate_entries", {"metrics": [metric]}, **cloud.live_only)["rows"]
            used.append(used_copy(result))
        return used

    assert sources() == [True, False, False]
    cloud.clock.advance(minutes=1)
    cloud.sync()
    assert sources() == [True, True, True]


def test_after_a_change_of_zone_or_of_rows_the_old_copy_gives_no_wrong_figure(cloud: Cloud) -> None:
    config = """
        timezone = "Asia/Tokyo"
        [datasets.events]
        table = "Events"
        key = { id = "{id}" }
        date_field = "at"
        scan = true
        fields = { id.type = "text", at.type = "time" }
    """
    items = [item(id=str(hour), at=f"2025-01-31T{hour:02}:00:00Z", kind="ab"[hour % 2]) for hour in range(24)]
    cloud.dynamodb.create(schema("Events", "id"), items)
    cloud.configure(config, tables=["Events"])
    cloud.sync()
    call = {"from": "2025-01-01", "to": "2025-01-31", "group_by": ["day"], "metrics": ["count(*)"], "fill": False}

    def counted(config: str) -> list[list[object]]:
        cloud.configure(config, tables=["Events"])
        return cloud.tool("aggregate_events", call, **TO_THE_COPY)["rows"]

    assert counted(config) == [["2025-01-31", 15]]
    assert counted(config.replace("Asia/Tokyo", "UTC")) == [["2025-01-31", 24]]
    assert counted(config + 'only = { kind = "a" }') == [["2025-01-31", 8]]


def test_attributes_outside_the_config_stay_out(cloud: Cloud, ledger: Ledger) -> None:
    """An export takes whole attributes, so one inside a configured list is in its files, and must go with them."""
    found = []

    def look(request: Request) -> None:
        if request.operation in ("DescribeExport", "PutObject"):
            found.extend(holding(cloud.s3, '"token"'))
            found.extend(key for key in holding(cloud.s3, SECRET) if "AWSDynamoDB/" not in key)

    cloud.traffic.after.append(look)
    cloud.sync()
    ledger.churn()
    cloud.sync()

    assert not found
    assert not holding(cloud.s3, SECRET)
    assert holding(cloud.s3, "memo ")


def test_a_deleted_item_is_in_no_file_after_compaction_and_expiry(cloud: Cloud, ledger: Ledger) -> None:
    # These sort last, so that they are also among the bounds that Iceberg keeps for each file.
    doomed = item(book="zzForgotten", line=1, kind="entry", booked="2024-12-01", memo="zzErased", parts=[{"share": 1}])
    alone = doomed | item(line=2, booked="2020-01-01")
    reworded = doomed | item(book="kept")
    for stored in (doomed, alone, reworded):
        cloud.dynamodb.put(TABLE, stored)
    cloud.clock.advance(hours=1)
    cloud.sync()
    cloud.dynamodb.delete(TABLE, doomed)
    cloud.dynamodb.delete(TABLE, alone)
    cloud.dynamodb.put(TABLE, reworded | item(memo="another"))
    cloud.clock.advance(hours=1)
    cloud.sync()
    assert holding(cloud.s3, "zzForgotten")
    assert holding(cloud.s3, "zzErased")

    cloud.athena.dialect.snapshots_have_aged = True
    cloud.clock.advance(hours=23.5)
    cloud.sync()
    # Compaction's own manifest lists the files that it removed, with their bounds, until the next window replaces it.
    cloud.clock.advance(hours=1)
    cloud.sync()

    assert holding(cloud.s3, "zzForgotten") + holding(cloud.s3, "zzErased") == []
    ledger.assert_caught_up()


def test_more_months_than_one_statement_may_write(cloud: Cloud, ledger: Ledger) -> None:
    def dated(first_year: int) -> list[dict[str, object]]:
        days = [f"{first_year + number // 12}-{number % 12 + 1:02}-01" for number in range(130)]
        return [item(book="many", line=line, kind="entry", booked=day, amount=1) for line, day in enumerate(days)]

    def span() -> list[list[object]]:
        call = {"metrics": ["count(*)", "min(booked)", "max(booked)"]}
        result = cloud.tool("aggregate_entries", call, **TO_THE_COPY)
        assert used_copy(result)
        return result["rows"]

    cloud.dynamodb.create(schema(TABLE, "book/line:N"), dated(2010))
    cloud.sync()
    assert span() == [[130, "2010-01-01", "2020-10-01"]]

    for stored in dated(1990):
        cloud.dynamodb.put(TABLE, stored)
    cloud.clock.advance(hours=1)
    cloud.sync()
    assert span() == [[130, "1990-01-01", "2000-10-01"]]


def test_a_fault_in_one_table_does_not_hold_up_another(cloud: Cloud, ledger: Ledger) -> None:
    absent = '[datasets.absent]\ntable = "Absent"\nkey = { id = "{id}" }\nfields.id.type = "text"\n'
    cloud.configure(CONFIG + absent, tables=["Absent", TABLE])

    outcome = cloud.try_sync()

    assert outcome.code == 1
    assert "Absent" in outcome.text
    ledger.assert_caught_up()
