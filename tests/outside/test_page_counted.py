"""The page: a card says what was counted, and its download holds just that. The shop's midnight changes neither."""

import re
from datetime import date, datetime
from decimal import Decimal

import pytest
from playwright.sync_api import Locator, Page, Route, expect

from browsing import BY_STATUS, Clock, Shop, Visit, column, day, dollars, download, last_days, revenue, scope, show
from conftest import Json, ScriptedClaude

pytest_plugins = ["browsing"]


READ_LIMIT = "20"


def covered_days(card: Locator) -> tuple[date, date]:
    """The one period in a card's heading, where it lies within a year."""
    dates = re.match(r"(\w+ \d+) – (\w+ \d+), (\d{4})", scope(card).inner_text())
    assert dates, scope(card).inner_text()
    first, last = (datetime.strptime(f"{text} {dates[3]}", "%b %d %Y").date() for text in (dates[1], dates[2]))
    return first, last


def test_two_periods_are_both_named(page: Page, claude: ScriptedClaude, clock: Clock) -> None:
    where = "order_date between '2026-04-01' and '2026-04-30' or order_date between '2026-12-01' and '2026-12-31'"
    card = show(page, claude, "aggregate_orders", {"where": where, "metrics": ["revenue"]})
    both = revenue(page.url, "2026-04-01", "2026-04-30") + revenue(page.url, "2026-12-01", "2026-12-31")
    expect(scope(card)).to_have_text("Apr 1 – Apr 30, 2026 and Dec 1 – Dec 31, 2026")
    expect(card.locator(".headline dd")).to_have_text(dollars(both))

    clock.pass_midnight()
    assert Decimal(download(card).rows[0][0]) == both


@pytest.mark.parametrize(
    ("dates", "days_ago"),
    [({"date": "today"}, 0), ({"date": "yesterday"}, 1), ({"where": "order_date = current_date - 1"}, 1)],
    ids=["today", "yesterday", "yesterday in where"],
)
def test_a_download_after_midnight_has_the_cards_day(
    page: Page, claude: ScriptedClaude, clock: Clock, dates: Json, days_ago: int
) -> None:
    card = show(page, claude, "query_orders", {**dates, "fields": ["order_id", "order_date"], "limit": 200})
    orders = column(card, 1)
    assert orders

    clock.pass_midnight()
    page.reload()
    expect(scope(card)).to_contain_text(f"Jan {day(days_ago).day}, 2027")
    saved = download(card)
    assert saved.rows == [[order, day(days_ago).isoformat()] for order in orders]
    assert day(days_ago).isoformat() in saved.name

    # The same call, asked anew, shows that the server's day has indeed changed.
    again = show(page, claude, "query_orders", dates)
    expect(scope(again)).to_contain_text(f"Jan {day(days_ago - 1).day}, 2027")


def test_a_partial_cards_heading_has_the_days_covered(
    visit: Visit, shop: Shop, claude: ScriptedClaude, clock: Clock
) -> None:
    page = visit(shop(DYNASK_MAX_READ_UNITS=READ_LIMIT))
    card = show(page, claude, "aggregate_orders", {"from": "2026-09-01", "to": "2026-12-31", "metrics": ["revenue"]})
    first, last = covered_days(card)
    assert first == date(2026, 9, 1) and last < date(2026, 12, 1)
    expect(card.locator(".headline dd")).to_have_text(dollars(revenue(shop(), first, last)))
    clock.pass_midnight()
    page.reload()
    assert covered_days(card) == (first, last)


@pytest.mark.parametrize("group_by", [[], ["order_date"]], ids=["one figure", "by day"])
def test_a_partial_card_downloads_its_own_rows(
    visit: Visit, shop: Shop, claude: ScriptedClaude, clock: Clock, group_by: list[str]
) -> None:
    page = visit(shop(DYNASK_MAX_READ_UNITS=READ_LIMIT))
    call = {"where": "order_date >= current_date - 120", "group_by": group_by, "metrics": ["revenue"]}
    card = show(page, claude, "aggregate_orders", call)
    expect(card.get_by_role("alert")).to_contain_text("partial")
    shown = card.locator(".headline dd, td.number").all_text_contents()
    assert shown

    clock.pass_midnight()
    assert [dollars(row[-1]) for row in download(card).rows] == shown


@pytest.mark.parametrize(
    ("call", "phrases"),
    [
        ({"metrics": ["revenue"]}, ["leaves out cancelled and returned"]),
        (
            {
                "group_by": ["customer_id"],
                "metrics": ["revenue"],
                "order_by": ["revenue desc"],
                "limit": 10,
                "then": {"metrics": ["sum(revenue)"]},
            },
            ["leaves out cancelled and returned", "the top 10"],
        ),
        ({"metrics": ["count(*)"], "where": "total > 100 and country in ('USA', 'France')"}, ["100", "USA", "France"]),
    ],
    ids=["revenue", "a top ten's total", "filters"],
)
def test_the_workings_say_in_words_what_was_counted(
    page: Page, claude: ScriptedClaude, clock: Clock, call: Json, phrases: list[str]
) -> None:
    card = show(page, claude, "aggregate_orders", {"date": "yesterday", **call})
    clock.pass_midnight()
    card.get_by_text("How this was worked out").press("Enter")
    workings = card.locator(".workings")
    for phrase in [*phrases, "Order date: Jan 4, 2027", "Asia/Tokyo"]:
        expect(workings).to_contain_text(phrase, ignore_case=True, use_inner_text=True)
    expect(workings).not_to_contain_text(re.compile(r"[{}_>']|sum\(|count\("))


TREND = {
    "where": "order_date >= current_date - 300 and order_date < current_date",
    "group_by": ["order_date"],
    "metrics": ["revenue"],
}


def test_a_trend_of_300_days_is_drawn_whole_though_midnight_passes(
    page: Page, claude: ScriptedClaude, clock: Clock
) -> None:
    held: list[Route] = []
    page.route("**/call", lambda route: held.append(route))
    with page.expect_request("**/call"):
        card = show(page, claude, "aggregate_orders", TREND)
    expect(card.get_by_text("Reading the whole range")).to_be_visible()
    expect(card.get_by_role("img")).to_have_count(0)

    clock.move_server(3600)
    held[0].continue_()
    expect(card.locator(".lines text.first")).to_have_text("Mar 11")
    expect(card.locator(".lines text.last")).to_have_text("Jan 4")
    assert (card.locator(".line:not(.clipped)").get_attribute("d") or "").count("L") == 299
    expect(scope(card)).to_have_text("Mar 11, 2026 – Jan 4, 2027 · 300 rows")
    assert column(card, 2)[-1] == dollars(revenue(page.url, day(1), day(1)))

    page.reload()
    expect(card.locator(".lines text.last")).to_have_text("Jan 4")
    assert len(held) == 1


def test_a_trend_that_cannot_be_read_whole_is_not_drawn_short(page: Page, claude: ScriptedClaude) -> None:
    page.route("**/call", lambda route: route.abort(), times=1)
    card = show(page, claude, "aggregate_orders", TREND)
    expect(card.get_by_text("The whole range could not be read")).to_be_visible()
    expect(card.get_by_role("img")).to_have_count(0)
    expect(scope(card)).to_contain_text("of 300 rows")

    card.get_by_role("button", name="Try again").click()
    expect(card.locator(".lines text.last")).to_have_text("Jan 4")


def test_the_top_three_for_each_store_have_one_count(page: Page, claude: ScriptedClaude, clock: Clock) -> None:
    call = {
        "where": "order_date >= current_date - 60",
        "group_by": ["store_id", "customer.name"],
        "metrics": ["revenue"],
        "order_by": ["store_id", "revenue desc"],
        "limit_by": {"n": 3, "per": ["store_id"]},
    }
    card = show(page, claude, "aggregate_orders", call)
    expect(scope(card)).to_have_text(re.compile(r" · 9 rows$"))
    expect(card.get_by_role("button", name="Download 9 rows")).to_be_visible()
    clock.pass_midnight()
    assert [dollars(row[-1]) for row in download(card).rows] == column(card, 3)


# Downloads


def test_the_download_has_as_many_rows_as_its_button_says_and_suits_excel(page: Page, claude: ScriptedClaude) -> None:
    fields = ["order_id", "'山田' as who", "'=1+1' as formula"]
    card = show(page, claude, "query_orders", last_days(7, fields=fields, order_by=["total desc"]))
    saved = download(card)
    assert len(saved.rows) > 20
    expect(scope(card)).to_contain_text(f"20 of {len(saved.rows)} rows")
    expect(card.get_by_role("button", name=f"Download {len(saved.rows)} rows")).to_be_visible()
    assert saved.header == card.locator("th").all_text_contents()
    assert saved.rows[0][1] == "山田"
    assert not saved.rows[0][2].startswith("=")


def test_different_results_get_different_file_names(page: Page, claude: ScriptedClaude) -> None:
    calls = [
        ("query_orders", last_days(7)),
        ("query_orders", last_days(7, status="pending")),
        ("query_orders", last_days(7, where="total > 100")),
        ("query_orders", last_days(6)),
        ("aggregate_orders", last_days(7, metrics=["revenue"])),
    ]
    names = [download(show(page, claude, *call)).name for call in calls]
    assert len(set(names)) == len(calls), names


def test_a_download_whose_rows_have_changed_says_so(page: Page, claude: ScriptedClaude) -> None:
    def with_one_more(route: Route) -> None:
        whole = route.fetch()
        route.fulfill(response=whole, headers={**whole.headers, "x-dynask-rows": "6"})

    card = show(page, claude, "aggregate_orders", BY_STATUS)
    download(card)
    expect(card.get_by_role("alert")).to_have_count(0)
    page.route("**/export", with_one_more)
    download(card)
    expect(card.get_by_role("alert")).to_contain_text("Rows in the file: 6")


def test_a_cut_download_is_not_saved(page: Page, claude: ScriptedClaude) -> None:
    def cut(route: Route) -> None:
        whole = route.fetch()
        route.fulfill(headers={"x-dynask-bytes": whole.headers["x-dynask-bytes"]}, body=whole.body()[:-5])

    saved = []
    page.on("download", lambda file: saved.append(file))
    page.route("**/export", cut)
    turn = show(page, claude, "aggregate_orders", BY_STATUS)
    turn.get_by_role("button", name="Download").click()
    expect(turn.get_by_role("alert")).to_have_text("Nothing was saved. The file did not arrive whole.")
    assert saved == []
