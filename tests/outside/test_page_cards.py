"""The page: how a card writes its values and fits its screen, in both languages."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any

import pytest
from playwright.sync_api import Locator, Page, expect

from browsing import BY_DAY, HOSTILE, PHONE, Shop, Visit, ask, column, dollars, download, last_days, show, stream
from conftest import Json, ScriptedClaude

pytest_plugins = ["browsing"]


def described(
    page: Page, columns: list[Json], types: list[str], rows: list[list[Any]], /, **description: Any
) -> Locator:
    """Shows a result that the sample shop cannot give."""
    plain = {
        "label": "Figure",
        "role": "figure",
        "unit": None,
        "currency": None,
        "currency_column": None,
        "period": None,
        "values": {},
    }
    evidence = {
        "tool": "aggregate_orders",
        "input": {},
        "result": {"types": types, "rows": rows, "complete": True, "read": {"timezone": "Asia/Tokyo"}},
        "description": {
            **BARE_DESCRIPTION,
            "columns": [{**plain, **one} for one in columns],
            "rows": len(rows),
            "call": {},
            **description,
        },
    }
    return replied(page, evidence)


def replied(page: Page, evidence: Json) -> Locator:
    reply = {"answer": "Here.", "status": "complete", "unverified_figures": [], "evidence": [evidence]}
    stream(page, ("done", reply))
    return ask(page, "Show me.")


BARE_DESCRIPTION = {
    "title": "A result",
    "periods": [],
    "columns": [],
    "counted": [],
    "warnings": [],
    "remarks": [],
    "call": None,
}
HEADLINE = last_days(
    7,
    metrics=[
        "count(*)",
        "revenue",
        "avg(total)",
        "count(*) filter (where status = 'cancelled') / count(*) as x",
        "max(total)",
    ],
)


def test_figures_are_written_by_their_unit_and_the_exact_value_is_a_tap_away(
    page: Page, claude: ScriptedClaude
) -> None:
    card = show(page, claude, "aggregate_orders", HEADLINE)
    [[orders, amount, mean, share, largest]] = download(card).rows
    figures = card.locator(".headline dd")
    rounded = [orders, dollars(amount), dollars(mean), f"{Decimal(share):.1%}", dollars(largest)]
    expect(figures).to_have_text(rounded)
    expect(card.locator(".headline dt").first).to_have_text("Orders")

    figures.nth(2).click()
    expect(figures).to_have_text([orders, dollars(amount), mean, share, dollars(largest)])
    card.get_by_role("button", name="Exact values").press("Enter")
    expect(figures).to_have_text(rounded)


def test_an_alias_does_not_decide_a_format(page: Page, claude: ScriptedClaude) -> None:
    card = show(
        page, claude, "aggregate_orders", last_days(30, metrics=["revenue as year", "count(*) as revenue_rate"])
    )
    expect(card.locator(".headline dd")).to_have_text([re.compile(r"^\$\d+,\d{3}\.\d\d$"), re.compile(r"^\d+$")])


@pytest.mark.parametrize(
    ("locale", "texts"),
    [
        ("en-US", ["Q1 2026", "Mar 2026", "Week of Mar 2, 2026", "Mon, Mar 2, 2026", "Monday", "2026", "March"]),
        ("ja-JP", ["2026年1〜3月", "2026年3月", "2026年3月2日の週", "2026年3月2日(月)", "月曜日", "2026年", "3月"]),
    ],
    ids=["English", "Japanese"],
)
def test_periods_go_by_their_names(
    visit: Visit, shop: Shop, claude: ScriptedClaude, locale: str, texts: list[str]
) -> None:
    keys = [
        "quarter",
        "month",
        "week",
        "order_date",
        "weekday",
        "extract(year from order_date) as y",
        "extract(month from order_date) as m",
    ]
    call = {"from": "2026-01-01", "to": "2026-12-31", "group_by": keys, "metrics": ["count(*)"], "fill": False}
    call["having"] = "min(order_date) = '2026-03-02'"
    card = show(visit(shop(), locale=locale), claude, "aggregate_orders", call)
    assert card.get_by_role("cell").all_text_contents()[:-1] == texts


def test_a_period_that_is_counted_in_part_says_so(page: Page, claude: ScriptedClaude) -> None:
    call = {"from": "2026-11-10", "to": "2026-12-31", "group_by": ["month"], "metrics": ["revenue"]}
    assert column(show(page, claude, "aggregate_orders", call), 1) == ["Nov 2026 (part)", "Dec 2026"]


def test_long_numbers_keep_their_digits_and_times_stay_the_shops(page: Page, claude: ScriptedClaude) -> None:
    fields = ["total * 0 + 12345678901234567890.12 as big", "ordered_at"]
    card = show(page, claude, "query_orders", last_days(1, fields=fields, order_by=["ordered_at"], limit=1))
    big, time = card.get_by_role("cell").all()
    assert re.sub("[$,]", "", big.inner_text()) == "12345678901234567890.12"
    exact = datetime.fromisoformat(time.get_attribute("title") or "")
    expect(time).to_have_text(f"Jan 4, 2027, {exact:%-I:%M %p}")


def test_each_unit_has_its_form(page: Page) -> None:
    cases = [
        ({"unit": "money", "currency": "USD"}, "number", "2161.9", "$2,161.90"),
        ({"unit": "money", "currency": "USD"}, "number", "1.005", "$1.01"),
        ({"unit": "money", "currency": "USD"}, "number", "-0.0004", "-$0.0004"),
        ({"unit": "money", "currency": "JPY"}, "number", "2161.5", "¥2,162"),
        ({"unit": "money"}, "number", "2161.9", "2,161.90"),
        ({"unit": "ratio"}, "number", "0.09090909090909091", "9.1%"),
        ({"unit": "ratio"}, "number", "0.00012345", "0.012%"),
        ({"unit": "percent"}, "number", "9.09", "9.1%"),
        ({"unit": "count"}, "number", 12345, "12,345"),
        ({"unit": "duration"}, "interval", "1 day 04:11:41.5", "1 day 4 hr"),
        ({"unit": "duration"}, "interval", "-00:01:30", "-1 min -30 sec"),
        ({}, "number", "0.66666666666666667", "0.67"),
        ({}, "number", None, "—"),
        ({"role": "field"}, "number", "10248", "10248"),
        ({"role": "key", "period": "weekday"}, "number", "0", "Sunday"),
        ({"role": "key", "values": {"pending": "Waiting"}}, "text", "constructor", "constructor"),
    ]
    columns, types, row, texts = map(list, zip(*cases, strict=True))
    expect(described(page, columns, types, [row]).get_by_role("cell")).to_have_text(texts)


def test_each_row_has_its_own_currency_and_they_share_no_chart(page: Page) -> None:
    columns = [{"role": "key"}, {"unit": "money", "currency_column": 0}]
    card = described(page, columns, ["text", "number"], [["JPY", "1200"], ["EUR", "12.5"], ["points", "3"]])
    assert column(card, 2) == ["¥1,200", "€12.50", "3.00"]
    expect(card.get_by_role("img")).to_have_count(0)


def test_the_age_of_copied_figures_is_never_folded_away(page: Page) -> None:
    as_of = "Figures up to 2026-12-31 are as of 2027-01-01 09:00."
    card = described(page, [{}], ["number"], [["1"]], as_of=as_of, remarks=["2 rows have no total."])
    expect(card.get_by_text(as_of)).to_be_visible()
    expect(card.get_by_text("2 rows have no total.")).to_be_visible()


def test_a_result_that_is_too_long_to_save_offers_no_download(page: Page) -> None:
    card = described(page, [{}], ["number"], [["1"], ["2"]], rows=250_000, is_too_long_to_export=True)
    expect(card).to_contain_text("2 of 250,000 rows")
    expect(card).to_contain_text("too many rows to download")
    expect(card.get_by_role("button", name="Download")).to_have_count(0)


def test_a_hand_written_tools_result_is_shown_as_text_on_request(page: Page) -> None:
    result = {"number": 12345678901234567891, "note": f"line\u2028break {HOSTILE}"}
    card = replied(page, {"tool": "track_parcel", "input": {}, "result": result, "description": BARE_DESCRIPTION})
    card.get_by_text("Show the data").click()
    expect(card.locator("pre")).to_contain_text("12345678901234567891")
    expect(card.locator("pre")).to_contain_text(HOSTILE)
    expect(card.get_by_role("button")).to_have_count(0)


def test_hostile_rows_and_answers_stay_text(page: Page, claude: ScriptedClaude) -> None:
    answer = f"**{HOSTILE}** [sign in](/here) ![chart](/there.png)"
    turn = show(page, claude, "query_orders", last_days(1, fields=["order_id", f"'{HOSTILE}' as note"]), answer)
    expect(turn.get_by_role("cell").nth(1)).to_have_text(HOSTILE)
    expect(turn.locator(".answer")).to_have_text(answer.replace("**", ""))
    expect(turn.locator("img, script, a")).to_have_count(0)
    expect(page).to_have_title("dynask")


def test_a_card_says_what_it_holds(page: Page, claude: ScriptedClaude) -> None:
    card = show(page, claude, "query_orders", {"date": "today", "status": "pending"})
    expect(card.get_by_role("heading", level=3)).to_have_text("Pending orders")


# On a phone


def test_cut_off_columns_are_counted_and_can_be_reached(visit: Visit, shop: Shop, claude: ScriptedClaude) -> None:
    card = show(visit(shop(), **PHONE), claude, "query_orders", last_days(1, limit=3))
    last = card.get_by_role("columnheader").last
    more = card.locator(".pager .forward")
    expect(more).to_have_text(re.compile(r"^\d more columns$"))
    expect(last).not_to_be_in_viewport()
    for _ in range(card.get_by_role("columnheader").count()):
        if more.is_visible():
            more.dispatch_event("click")
    expect(last).to_be_in_viewport(ratio=0.9)
    expect(more).to_be_hidden()
    expect(card.locator(".pager .back")).to_be_visible()


def test_every_headline_figure_is_in_sight(visit: Visit, shop: Shop, claude: ScriptedClaude) -> None:
    card = show(visit(shop(), **PHONE), claude, "aggregate_orders", HEADLINE)
    figures = card.locator(".headline dd")
    expect(figures).to_have_count(5)
    for figure in figures.all():
        expect(figure).to_be_in_viewport(ratio=1)


def test_a_japanese_phone_in_the_dark(visit: Visit, shop: Shop, claude: ScriptedClaude) -> None:
    small = {**PHONE, "viewport": {"width": 320, "height": 640}}
    page = visit(shop(), locale="ja-JP", color_scheme="dark", **small)
    show(page, claude, "aggregate_orders", BY_DAY)
    turn = show(page, claude, "query_orders", last_days(1), "x" * 200)
    turn.get_by_text("算出方法").tap()
    expect(page.locator("html")).to_have_attribute("lang", "ja-JP")
    expect(page.get_by_role("button", name="送信")).to_be_in_viewport()
    expect(page.get_by_role("button", name="新しい会話")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


def test_the_japanese_page_has_no_english_of_its_own(visit: Visit, shop: Shop, claude: ScriptedClaude) -> None:
    page = visit(shop(DYNASK_MAX_READ_UNITS="20"), locale="ja-JP")
    call = last_days(
        120, group_by=["week", "status"], metrics=["count(*)", "revenue", "avg(total)"], where="total > 10"
    )
    # The question is in English: the page's language decides, and not the question's.
    turn = show(page, claude, "aggregate_orders", call, "こちらです。")
    expect(turn.get_by_role("alert")).to_contain_text("不完全")
    text = " ".join(turn.locator(".banner, .card").all_text_contents())
    assert "売上" in text
    assert set(re.findall("[A-Za-z]+", text)) == {"Asia", "Tokyo"}
