"""The page: the conversations and pins that the browser keeps."""

import threading
from collections.abc import Callable
from decimal import Decimal

import pytest
from playwright.sync_api import Locator, Page, expect

from browsing import (
    BY_DAY,
    BY_STATUS,
    HOSTILE,
    PHONE,
    Clock,
    Shop,
    Visit,
    ask,
    chat,
    day,
    dollars,
    download,
    finished,
    last_prompt,
    revenue,
    scope,
    send,
    show,
)
from conftest import Json, ScriptedClaude

pytest_plugins = ["browsing"]


YESTERDAY = {"date": "yesterday", "metrics": ["revenue"]}


def listed(page: Page) -> Locator:
    return page.get_by_role("navigation").locator(".open span")


def start_over(page: Page) -> None:
    page.get_by_role("button", name="New conversation").click()


def pin(page: Page, claude: ScriptedClaude, call: Json) -> Locator:
    """Pins a call's result, and goes to the pins."""
    show(page, claude, "aggregate_orders", call).get_by_role("button", name="Pin", exact=True).click()
    start_over(page)
    return page.get_by_role("region", name="Pinned")


def test_a_reload_keeps_the_conversation_and_its_context(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", BY_STATUS, "Mostly delivered.")
    before = turn.inner_text()
    page.reload()
    expect(turn).to_have_text(before, use_inner_text=True)
    chat(page, claude, "And before?", "The same.")
    assert "Mostly delivered." in last_prompt(claude)


def test_a_question_that_a_reload_cut_can_be_tried_again(
    page: Page, claude: ScriptedClaude, hold: threading.Event
) -> None:
    claude.will_say("Sales were about", hold=hold)
    turn = send(page, "Sales?")
    expect(turn).to_contain_text("Sales were about")
    page.reload()
    expect(finished(turn)).not_to_contain_text("Sales were about")
    claude.will_say("Good.")
    turn.get_by_role("button", name="Try again").click()
    expect(page.locator(".answer")).to_have_text(["Good."])


def test_conversations_are_listed_opened_and_deleted(page: Page, claude: ScriptedClaude) -> None:
    chat(page, claude, "Tea?", "Green.")
    start_over(page)
    chat(page, claude, HOSTILE, "Iron.")
    expect(listed(page)).to_have_text([HOSTILE, "Tea?"])
    listed(page).last.click()
    expect(page.locator(".answer")).to_have_text(["Green."])

    page.get_by_role("button", name="Delete: Tea?").click()
    expect(page.get_by_role("article")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".answer")).to_have_text(["Green."])

    page.get_by_role("button", name="Delete: Tea?").click()
    page.reload()
    expect(listed(page)).to_have_text([HOSTILE])
    assert "Green." not in page.evaluate("JSON.stringify(localStorage)")


def test_a_conversation_deleted_in_mid_answer_stays_deleted(
    page: Page, claude: ScriptedClaude, hold: threading.Event
) -> None:
    claude.will_say("Sales were about", hold=hold)
    expect(send(page, "Sales?")).to_contain_text("Sales were about")
    page.get_by_role("button", name="Delete: Sales?").click()
    chat(page, claude, "Tea?", "Green.")
    page.reload()
    expect(listed(page)).to_have_text(["Tea?"])


def test_on_a_phone_the_list_is_a_drawer_and_a_new_conversation_stays_in_reach(
    visit: Visit, shop: Shop, claude: ScriptedClaude
) -> None:
    page = visit(shop(), **PHONE)
    show(page, claude, "aggregate_orders", BY_DAY)
    show(page, claude, "aggregate_orders", BY_STATUS)
    assert page.evaluate("scrollY") > 500
    expect(page.get_by_role("button", name="New conversation")).to_be_in_viewport()
    start_over(page)

    page.get_by_role("button", name="Conversations").tap()
    listed(page).tap()
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.get_by_role("article")).to_have_count(2)


def test_two_tabs_do_not_lose_each_others_turns(page: Page, claude: ScriptedClaude) -> None:
    chat(page, claude, "First?", "One.")
    other = page.context.new_page()
    other.goto(page.url)
    listed(other).click()
    chat(other, claude, "Second?", "Two.")
    expect(page.locator(".answer")).to_have_text(["One.", "Two."])
    chat(page, claude, "Third?", "Three.")
    expect(other.locator(".answer")).to_have_text(["One.", "Two.", "Three."])


@pytest.mark.parametrize("change", ['"version":2', '"version":1,,'], ids=["another version", "broken"])
def test_records_that_cannot_be_read_are_passed_over(page: Page, claude: ScriptedClaude, change: str) -> None:
    pin(page, claude, YESTERDAY)
    page.evaluate(
        """change => Object.entries(localStorage).forEach(([key, text]) =>
            localStorage.setItem(key, text.replace('"version":1', change)))""",
        change,
    )
    page.reload()
    expect(page.get_by_role("region", name="Pinned")).to_be_hidden()
    chat(page, claude, "Tea?", "Green.")
    expect(listed(page)).to_have_text(["Tea?"])


def fill_storage(page: Page) -> None:
    page.evaluate(
        """() => {
            for (let size = 2 ** 23; size >= 1; size /= 2) {
                try { localStorage.setItem(`filler ${size}`, "x".repeat(size)); } catch {}
            }
        }"""
    )


def test_in_a_full_storage_the_oldest_conversation_gives_way_if_that_helps(page: Page, claude: ScriptedClaude) -> None:
    for question in ["Oldest?", "Older?"]:
        chat(page, claude, question, "x" * 2000)
        start_over(page)
    fill_storage(page)
    chat(page, claude, "Newest?", "Short.")
    expect(listed(page)).to_have_text(["Newest?", "Older?"])

    turn = chat(page, claude, "More?", "y" * 9000)
    expect(turn).to_contain_text("yyy")
    expect(page.get_by_text("could not store this")).to_be_visible()
    expect(listed(page)).to_have_text(["Newest?", "Older?"])


def test_the_page_works_in_a_browser_that_keeps_nothing(page: Page, claude: ScriptedClaude) -> None:
    page.add_init_script(
        """for (const name of ["localStorage", "sessionStorage"]) {
            Object.defineProperty(window, name, { get() { throw new DOMException("denied", "SecurityError"); } });
        }"""
    )
    page.reload()
    expect(chat(page, claude, "Tea?", "Green.")).to_contain_text("Green.")
    expect(page.get_by_text("could not store this")).to_be_visible()


# Pins


def test_a_pin_shows_the_new_yesterday_next_morning_with_no_model_call(
    page: Page, claude: ScriptedClaude, clock: Clock
) -> None:
    pins = pin(page, claude, YESTERDAY)
    expect(pins.locator(".headline dd")).to_have_text(dollars(revenue(page.url, day(1), day(1))))
    model_calls = len(claude.requests)

    clock.advance(9 * 3600)
    page.reload()
    expect(scope(pins)).to_contain_text("Jan 5, 2027")
    expect(scope(pins)).not_to_contain_text("Fixed dates")
    amount = revenue(page.url, day(0), day(0))
    expect(pins.locator(".headline dd")).to_have_text(dollars(amount))
    assert Decimal(download(pins).rows[0][0]) == amount
    assert len(claude.requests) == model_calls


def test_pins_left_on_screen_are_read_again_at_the_shops_midnight_and_not_before(
    page: Page, claude: ScriptedClaude, clock: Clock
) -> None:
    reads: list[str] = []
    page.on("request", lambda request: reads.append(request.url) if request.url.endswith("/call") else None)
    pins = pin(page, claude, YESTERDAY)
    expect(scope(pins)).to_contain_text("Jan 4, 2027")
    clock.advance(20 * 60)
    expect(scope(pins)).to_contain_text("Jan 4, 2027")
    clock.advance(20 * 60)
    expect(scope(pins)).to_contain_text("Jan 5, 2027")
    assert len(reads) == 2


def test_the_demos_last_week_moves_on_when_pinned(visit: Visit, serve: Callable[..., str], clock: Clock) -> None:
    page = visit(serve(**clock.environment))
    ask(page, "What was the revenue last week?").get_by_role("button", name="Pin", exact=True).click()
    clock.advance(7 * 24 * 3600)
    start_over(page)
    expect(scope(page.get_by_role("region", name="Pinned"))).to_contain_text("Jan 4 – Jan 10, 2027")


def test_a_pin_whose_dates_do_not_move_says_so(page: Page, claude: ScriptedClaude) -> None:
    expect(scope(pin(page, claude, BY_STATUS))).to_contain_text("Fixed dates")


def test_a_pin_outlasts_its_conversation_until_it_is_unpinned(page: Page, claude: ScriptedClaude) -> None:
    pins = pin(page, claude, YESTERDAY)
    listed(page).click()
    expect(page.get_by_role("article").get_by_role("button", name="Pinned")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Delete: Show me.").click()
    expect(pins.locator(".headline")).to_be_visible()
    pins.get_by_role("button", name="Unpin").click()
    expect(pins).to_be_hidden()
    page.reload()
    expect(page.get_by_role("textbox")).to_be_visible()
    expect(pins).to_be_hidden()


def test_a_pin_that_fails_shows_no_old_figure_and_can_be_tried_again(page: Page, claude: ScriptedClaude) -> None:
    pins = pin(page, claude, YESTERDAY)
    expect(pins.locator(".headline")).to_be_visible()
    page.route("**/call", lambda route: route.abort(), times=1)
    pins.get_by_role("button", name="Refresh").click()
    expect(pins.get_by_role("alert")).to_contain_text("could not be reached")
    expect(pins.locator(".headline")).to_have_count(0)
    pins.get_by_role("button", name="Try again").click()
    expect(pins.locator(".headline")).to_be_visible()


def test_a_pin_that_the_config_no_longer_allows_says_so_in_plain_words(page: Page, claude: ScriptedClaude) -> None:
    pins = pin(page, claude, YESTERDAY)
    page.evaluate(
        """() => Object.entries(localStorage).forEach(([key, text]) =>
            localStorage.setItem(key, text.replace('["revenue"]', '["retired_metric"]')))"""
    )
    page.reload()
    expect(pins.get_by_role("alert")).to_contain_text("Ask the question again")
    expect(pins).not_to_contain_text("retired_metric")
