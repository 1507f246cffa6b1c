"""The page: which chart a result gets, and that its marks agree with the table."""

from collections import Counter
from statistics import correlation

import pytest
from playwright.sync_api import Locator, Page, expect

from browsing import BY_DAY, BY_STATUS, Shop, Visit, column, day, download, last_days, show
from conftest import ScriptedClaude

pytest_plugins = ["browsing"]


def styles(marks: Locator, name: str) -> list[str]:
    return marks.evaluate_all("(marks, name) => marks.map(mark => getComputedStyle(mark)[name])", name)


def test_days_are_a_line_whose_figure_can_be_chosen(page: Page, claude: ScriptedClaude) -> None:
    card = show(page, claude, "aggregate_orders", BY_DAY)
    assert column(card, 1) == [f"{day(n):%a, %b %-d, %Y}" for n in range(14, 0, -1)]
    expect(card.get_by_role("img", name="Chart of orders by").locator(".dot")).to_have_count(14)

    card.get_by_role("button", name="Revenue").press("Enter")
    card.get_by_role("img", name="Chart of revenue by").locator(".dot").last.hover()
    expect(card.locator(".readout")).to_have_text(f"Mon, Jan 4, 2027 {column(card, 3)[-1]}")


@pytest.mark.parametrize("width", [320, 1280])
def test_the_dates_under_a_line_never_overlap(visit: Visit, shop: Shop, claude: ScriptedClaude, width: int) -> None:
    page = visit(shop(), locale="ja-JP", viewport={"width": width, "height": 700})
    call = {"from": "2026-06-01", "to": "2026-12-31", "group_by": ["month"], "metrics": ["revenue"]}
    labels = show(page, claude, "aggregate_orders", call).locator(".lines text[visibility=visible]")
    expect(labels.last).to_have_text("2026年12月")
    edges = labels.evaluate_all("all => all.map(one => one.getBoundingClientRect()).flatMap(b => [b.left, b.right])")
    assert edges == sorted(edges)
    assert (labels.count() == 7) == (width == 1280)


def test_a_line_breaks_over_days_that_were_not_read(page: Page, claude: ScriptedClaude) -> None:
    where = f"order_date <= '{day(12)}' or order_date >= '{day(3)}'"
    turn = show(page, claude, "aggregate_orders", {**BY_DAY, "where": where})
    expect(turn.locator(".dot")).to_have_count(6)
    segments = turn.locator(".line:not(.clipped)").get_attribute("d") or ""
    assert segments.count("L") == 4


def test_each_store_has_a_line_in_its_legends_colour(page: Page, claude: ScriptedClaude) -> None:
    call = {"from": "2026-08-01", "to": "2026-12-31", "group_by": ["month", "store_id"], "metrics": ["revenue"]}
    card = show(page, claude, "aggregate_orders", call)
    legend = card.get_by_role("list", name="Legend").get_by_role("listitem")
    expect(legend).to_have_text(["S1", "S2", "S3"])
    colours = styles(card.locator(".line:not(.clipped)"), "stroke")
    assert len(set(colours)) == 3
    assert legend.evaluate_all("all => all.map(one => getComputedStyle(one, '::before').backgroundColor)") == colours

    card.locator(".dot").last.hover()
    expect(card.locator(".readout")).to_have_text("Dec 2026")
    expect(legend.locator("strong")).to_have_text(column(card, 3)[-3:])


def test_of_many_lines_the_largest_are_drawn_and_the_rest_owned_up_to(page: Page, claude: ScriptedClaude) -> None:
    call = {"from": "2026-10-01", "to": "2026-12-31", "group_by": ["month", "product.name"], "metrics": ["revenue"]}
    card = show(page, claude, "aggregate_order_lines", call)
    totals: Counter[str] = Counter()
    for _, product, amount in download(card).rows:
        totals[product] += float(amount)
    largest = sorted(product for product, _ in totals.most_common(8))
    expect(card.get_by_role("list", name="Legend").get_by_role("listitem")).to_have_text(largest)
    expect(card.get_by_text("the 8 largest of 16")).to_be_visible()


def test_groups_are_bars_in_proportion(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", BY_STATUS)
    counts = [int(text.replace(",", "")) for text in column(turn, 2)]
    widths = turn.locator(".bar").evaluate_all("bars => bars.map(bar => bar.getBBox().width)")
    assert len(counts) > 1
    assert [width / widths[0] for width in widths] == pytest.approx([n / counts[0] for n in counts], abs=0.005)


def test_a_ranking_of_days_is_not_drawn_as_a_line(page: Page, claude: ScriptedClaude) -> None:
    card = show(page, claude, "aggregate_orders", {**BY_DAY, "order_by": ["revenue desc"], "limit": 10})
    expect(card.get_by_role("img", name="Chart of revenue by").locator(".bar")).to_have_count(10)


def test_a_long_ranking_charts_its_top(page: Page, claude: ScriptedClaude) -> None:
    call = last_days(60, group_by=["customer.name"], metrics=["revenue"], order_by=["revenue desc"])
    card = show(page, claude, "aggregate_orders", call)
    assert len(column(card, 2)) > 100
    expect(card.locator(".bars .number")).to_have_text(column(card, 2)[:10])
    expect(card.get_by_text("The chart shows the first 10 rows.")).to_be_visible()


def test_the_best_of_each_store_are_coloured_by_store(page: Page, claude: ScriptedClaude) -> None:
    call = last_days(30, group_by=["store_id", "country"], metrics=["revenue"], order_by=["revenue desc"])
    card = show(page, claude, "aggregate_orders", {**call, "limit_by": {"n": 2, "per": ["store_id"]}})
    colours = styles(card.locator(".bar"), "fill")
    assert len(set(colours)) == len(set(zip(column(card, 1), colours, strict=True))) == 3


def test_weekday_by_hour_is_a_heat_map(page: Page, claude: ScriptedClaude) -> None:
    card = show(page, claude, "aggregate_orders", last_days(90, group_by=["weekday", "hour"], metrics=["count(*)"]))
    expect(card.locator(".heat .side")).to_have_text(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    counts = [int(text) for text in column(card, 3)]
    shades = [float(shade) for shade in styles(card.locator(".heat rect"), "fillOpacity")]
    assert len(shades) == 7 * 24
    assert correlation(counts, shades) == pytest.approx(1, abs=0.001)

    card.locator(".heat .cell").nth(24 + 15).hover()
    expect(card.locator(".readout")).to_have_text(f"Tuesday · 3 PM {counts[24 + 15]}")


def test_a_null_date_does_not_remove_the_line(page: Page, claude: ScriptedClaude) -> None:
    card = show(page, claude, "aggregate_orders", last_days(14, group_by=["ship_date"], metrics=["count(*)"]))
    assert column(card, 1)[-1] == "(none)"
    expect(card.locator(".dot")).to_have_count(len(column(card, 1)) - 1)
    expect(card.get_by_text("Rows with no date are in the table only.")).to_be_visible()


def test_a_null_key_has_its_own_bar(page: Page, claude: ScriptedClaude) -> None:
    call = last_days(14, group_by=["nullif(store_id, 'S3') as store"], metrics=["count(*)"])
    card = show(page, claude, "aggregate_orders", call)
    expect(card.locator(".bars [title]")).to_have_text(["S1", "S2", "(none)"])
