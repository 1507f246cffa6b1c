"""The page: asking, stopping and trying again, and replies that are less than complete."""

import json
import re
import threading
from collections.abc import Callable

import pytest
from playwright.sync_api import Page, Route, expect

from browsing import (
    BY_DAY,
    BY_STATUS,
    Clock,
    Shop,
    Visit,
    ask,
    chat,
    finished,
    last_days,
    last_prompt,
    scope,
    send,
    show,
    stream,
)
from conftest import Json, ScriptedClaude

pytest_plugins = ["browsing"]


def test_the_demo_says_what_it_is_and_answers_every_sample(visit: Visit, serve: Callable[..., str]) -> None:
    page = visit(serve())
    expect(page.get_by_text("No model is called")).to_be_visible()
    offered = page.get_by_role("list", name="Sample questions").get_by_role("button")
    samples = offered.all_inner_texts()
    assert samples
    for i, sample in enumerate(samples):
        offered.get_by_text(sample, exact=True).click()
        turn = finished(page.get_by_role("article").nth(i))
        expect(turn.get_by_role("heading", level=2)).to_have_text(sample)
        expect(turn.locator(".answer")).not_to_be_empty()
        expect(turn.get_by_text("How this was worked out").first).to_be_visible()
        expect(turn.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("locale", "question", "follow_up", "weeks"),
    [
        (
            "en-US",
            "What was the revenue last week?",
            "And the week before?",
            ["Dec 21 – Dec 27, 2026", "Dec 14 – Dec 20, 2026"],
        ),
        (
            "ja-JP",
            "先週の注文件数を日別に出して。",
            "その前の週は？",
            ["2026年12月21日〜12月27日", "2026年12月14日〜12月20日"],
        ),
    ],
    ids=["English", "Japanese"],
)
def test_the_demo_offers_the_week_before_and_goes_back_each_time(
    visit: Visit, serve: Callable[..., str], clock: Clock, locale: str, question: str, follow_up: str, weeks: list[str]
) -> None:
    page = visit(serve(**clock.environment), locale=locale)
    offer = page.get_by_role("main").get_by_role("button", name=follow_up)
    ask(page, "Break down today's orders by status.")
    expect(offer).to_have_count(0)
    ask(page, question)
    for i, week in enumerate(weeks, start=2):
        offer.click()
        expect(scope(finished(page.get_by_role("article").nth(i)))).to_contain_text(week)


def test_rows_and_text_show_before_the_reply_ends_and_look_unfinished(
    page: Page, claude: ScriptedClaude, hold: threading.Event
) -> None:
    claude.will_call("aggregate_orders", BY_STATUS)
    claude.will_say("Most were **delivered**.\n\n- few are pending\n- fewer came back", hold=hold)
    turn = send(page, "How do orders stand?")
    answer = turn.locator(".answer")
    expect(answer.get_by_role("listitem")).to_have_text(["few are pending", "fewer came back"])
    expect(turn.get_by_text("Still writing")).to_be_visible()
    unfinished_colour = answer.evaluate("answer => getComputedStyle(answer).color")
    turn.get_by_text("How this was worked out").click()

    hold.set()
    expect(finished(turn).locator(".answer strong")).to_have_text("delivered")
    expect(turn.get_by_text("Still writing")).to_have_count(0)
    expect(answer).not_to_have_css("color", unfinished_colour)
    expect(turn.get_by_role("table")).to_have_count(1)
    expect(turn.get_by_text("Asia/Tokyo", exact=True)).to_be_visible()


def test_a_follow_up_carries_the_conversation_until_a_new_one_starts(page: Page, claude: ScriptedClaude) -> None:
    show(page, claude, "aggregate_orders", {**BY_STATUS, "where": "country <> 'Atlantis'"}, "Mostly delivered.")
    claude.will_say("Much the same.")
    expect(ask(page, "And the month before?")).to_contain_text("Much the same.")
    sent = json.dumps(claude.requests[-1]["messages"])
    for part in ["Show me.", "Mostly delivered.", "Atlantis", "And the month before?"]:
        assert part in sent

    page.get_by_role("button", name="New conversation").click()
    expect(page.get_by_role("article")).to_have_count(0)
    claude.will_say("Hello.")
    ask(page, "Hello?")
    assert "Mostly delivered." not in json.dumps(claude.requests[-1]["messages"])


def test_a_long_conversation_drops_its_oldest_turns_to_fit_the_request(page: Page, claude: ScriptedClaude) -> None:
    for letter in "あいうえおかきくけこ":
        claude.will_say("ん" * 1000)
        ask(page, letter * 8000)
    claude.will_say("Still here.")
    with page.expect_request("**/ask/stream") as request:
        expect(ask(page, "さ" * 8000)).to_contain_text("Still here.")
    assert "".join(turn["question"][0] for turn in request.value.post_data_json["history"]) == "えおかきくけこ"


def test_typing_a_follow_up_leaves_the_answer_where_it_is(page: Page, claude: ScriptedClaude) -> None:
    show(page, claude, "aggregate_orders", BY_DAY)
    assert page.evaluate("document.documentElement.scrollHeight > innerHeight")
    page.keyboard.type("And before that?")
    expect(page.get_by_role("textbox")).to_have_value("And before that?")
    assert page.evaluate("scrollY") == 0


def test_a_question_that_is_too_long_stays_in_the_box(page: Page) -> None:
    send(page, "x" * 8001)
    expect(page.get_by_text("8,000 characters at most")).to_be_visible()
    expect(page.get_by_role("textbox")).to_have_value("x" * 8001)
    expect(page.get_by_role("article")).to_have_count(0)


@pytest.mark.parametrize(
    "key",
    [{"isComposing": True}, {"keyCode": 229}, {"shiftKey": True}],
    ids=["ending a conversion", "ending a conversion in Safari", "with shift"],
)
def test_enter_does_not_send(page: Page, key: Json) -> None:
    box = page.get_by_role("textbox")
    box.fill("今日の注文")
    box.dispatch_event("keydown", {"key": "Enter", **key})
    expect(box).to_have_value("今日の注文")
    box.dispatch_event("keydown", {"key": "Enter"})
    expect(page.get_by_role("article")).to_have_count(1)


@pytest.mark.parametrize("path", ["/prod", "/prod/"])
def test_routes_are_found_under_a_stage(page: Page, claude: ScriptedClaude, path: str) -> None:
    origin = page.url.rstrip("/")

    def gateway(route: Route) -> None:
        route.fulfill(response=route.fetch(url=route.request.url.replace("/prod", "", 1)))

    page.route(re.compile("/prod"), gateway)
    page.goto(origin + path)
    claude.will_say("Hello.")
    with page.expect_request(f"{origin}/prod/ask/stream"):
        expect(ask(page, "Hello?")).to_contain_text("Hello.")


# Stopping


def test_stopping_withdraws_the_unchecked_text(page: Page, claude: ScriptedClaude, hold: threading.Event) -> None:
    claude.will_say("Sales were about", hold=hold)
    turn = send(page, "Sales?")
    expect(turn).to_contain_text("Sales were about")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(turn).to_contain_text("Stopped")
    expect(turn).not_to_contain_text("Sales were about")
    expect(page.get_by_role("textbox")).to_be_focused()


def test_escape_stops_an_answer_but_not_while_it_cancels_a_conversion(
    page: Page, claude: ScriptedClaude, hold: threading.Event
) -> None:
    claude.will_say("Sales were about", hold=hold)
    turn = send(page, "Sales?")
    expect(turn).to_contain_text("Sales were about")
    page.get_by_role("textbox").dispatch_event("keydown", {"key": "Escape", "isComposing": True})
    expect(turn).to_have_attribute("aria-busy", "true")
    page.keyboard.press("Escape")
    expect(turn).to_contain_text("Stopped")


def test_a_double_click_on_ask_asks_once(page: Page, claude: ScriptedClaude) -> None:
    chat(page, claude, "Hello?", "Hello.")
    claude.will_say("Sales were good.", delay=0.1)
    page.get_by_role("textbox").fill("Sales?")
    page.get_by_role("button", name="Ask", exact=True).dblclick()
    expect(finished(page.get_by_role("article").nth(1))).to_contain_text("Sales were good.")
    expect(page.get_by_role("article")).to_have_count(2)


def test_a_stopped_question_is_in_the_next_ones_context(
    page: Page, claude: ScriptedClaude, hold: threading.Event
) -> None:
    claude.will_say("Sales were about", hold=hold)
    expect(send(page, "Sales in Osaka?")).to_contain_text("Sales were about")
    page.keyboard.press("Escape")
    finished(page.get_by_role("article"))
    chat(page, claude, "I meant last month.", "Good.")
    assert "Sales in Osaka?" in last_prompt(claude)
    assert "Sales were about" not in last_prompt(claude)


def test_a_connection_that_never_answers_is_given_up(page: Page, clock: Clock) -> None:
    page.route("**/ask/stream", lambda _: None)
    with page.expect_request("**/ask/stream"):
        turn = send(page, "Sales?")
    clock.advance(30)
    expect(turn).to_have_attribute("aria-busy", "true")
    clock.advance(20)
    expect(turn.get_by_role("alert")).to_contain_text("stopped responding")


def test_a_stream_is_given_up_for_silence_and_not_for_its_length(page: Page, clock: Clock) -> None:
    # The test writes the stream itself, so that it alone decides how much time passes between bytes.
    page.evaluate(
        """() => {
            const { readable, writable } = new TextEncoderStream();
            window.server = writable.getWriter();
            window.fetch = async (_, { signal }) =>
                new Response(readable.pipeThrough(new TransformStream(), { signal }));
        }"""
    )
    turn = send(page, "Sales?")
    for word in ["One", "Two", "Three"]:
        page.evaluate("text => server.write(text)", f': \n\nevent: text\ndata: {{"text": "{word}"}}\n\n')
        expect(turn).to_contain_text(word)
        clock.advance(30)
    expect(turn).to_have_attribute("aria-busy", "true")
    clock.advance(20)
    expect(turn.get_by_role("alert")).to_contain_text("stopped responding")
    expect(turn).not_to_contain_text("Three")


# Trying again


@pytest.mark.parametrize("outcome", ["stopped", "partial", "unverified", "failed"])
def test_trying_again_is_in_place_and_with_the_turns_own_context(
    page: Page, claude: ScriptedClaude, hold: threading.Event, outcome: str
) -> None:
    chat(page, claude, "Earlier?", "Before.")
    match outcome:
        case "stopped":
            claude.will_say("Doubtful", hold=hold)
            expect(send(page, "Sales?")).to_contain_text("Doubtful")
            page.keyboard.press("Escape")
        case "partial":
            claude.will_say("Doubtful", stop_reason="max_tokens")
            send(page, "Sales?")
        case "unverified":
            claude.will_call("aggregate_orders", BY_STATUS)
            chat(page, claude, "Sales?", "Doubtful 987654.")
        case "failed":
            send(page, "Sales?")
    turn = finished(page.get_by_role("article").nth(1))
    chat(page, claude, "Later?", "After.")

    claude.will_say("Good.")
    turn.get_by_role("button", name="Try again").click()
    expect(page.locator(".answer")).to_have_text(["Before.", "Good.", "After."])
    expect(finished(turn).get_by_role("button", name="Try again")).to_have_count(0)
    prompt = last_prompt(claude)
    assert "Before." in prompt and prompt.count("Sales?") == 1
    assert "Later?" not in prompt and "Doubtful" not in prompt


# Replies that are less than complete


def test_a_partial_result_gives_its_reason_once(visit: Visit, shop: Shop, claude: ScriptedClaude) -> None:
    page = visit(shop(DYNASK_MAX_READ_UNITS="20"))
    turn = show(page, claude, "aggregate_orders", last_days(90, metrics=["revenue"]), "Here is what was read.")
    expect(turn.get_by_role("alert")).to_contain_text("This answer is partial")
    expect(turn.get_by_role("alert")).to_be_in_viewport()
    expect(turn.locator(".answer")).to_have_text("Here is what was read.")
    expect(turn.locator(".card .caveat:visible", has_text="limit")).to_have_count(1)
    assert turn.inner_text().count("limit") == 1


def test_an_answer_that_was_cut_off_says_so_once(page: Page, claude: ScriptedClaude) -> None:
    claude.will_say("Sales were", stop_reason="max_tokens")
    turn = ask(page, "Sales?")
    expect(turn.get_by_role("alert")).to_contain_text("cut off")
    assert turn.inner_text().count("cut off") == turn.inner_text().lower().count("partial") == 1


def test_an_unverified_figure_is_marked_where_it_stands(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", BY_STATUS, "There were **987654** orders.")
    expect(turn.get_by_role("alert")).to_contain_text("Some figures could not be verified")
    expect(turn.get_by_role("alert").locator("mark")).to_have_text("987654")
    expect(turn.locator(".answer mark")).to_have_text("987654")


def test_a_refusal_takes_back_what_was_written(page: Page, claude: ScriptedClaude, hold: threading.Event) -> None:
    claude.will_say("Certainly, here is", stop_reason="refusal", hold=hold)
    turn = send(page, "Something else?")
    expect(turn).to_contain_text("Certainly")
    hold.set()
    expect(turn.get_by_role("alert")).to_contain_text("declined")
    expect(turn).not_to_contain_text("Certainly")


def test_a_stream_that_ends_early_is_a_failure_and_can_be_retried(page: Page, claude: ScriptedClaude) -> None:
    stream(page, ("text", {"text": "Sales were 12"}))
    turn = ask(page, "Sales?")
    expect(turn.get_by_role("alert")).to_contain_text("ended before the answer was whole")
    expect(turn).not_to_contain_text("Sales were")

    claude.will_say("Good.")
    turn.get_by_role("button", name="Try again").click()
    expect(page.locator(".answer")).to_have_text(["Good."])


# Text that is not for staff


def test_a_wrong_call_that_the_model_mends_leaves_no_trace(page: Page, claude: ScriptedClaude) -> None:
    claude.will_call("aggregate_orders", last_days(1, where="status = 'Shiped'", metrics=["count(*)"]))
    turn = show(page, claude, "aggregate_orders", last_days(1, where="status = 'shipped'", metrics=["count(*)"]))
    assert "Shiped" in last_prompt(claude)
    expect(turn.locator(".card")).to_have_count(1)
    expect(turn).not_to_contain_text(re.compile(r"Shiped|aggregate_|count\(|status =|[{}]|DateIndex|token"))


def test_results_that_the_model_failed_to_word_show_as_cards_alone(page: Page, claude: ScriptedClaude) -> None:
    claude.will_call("aggregate_orders", BY_STATUS)
    turn = ask(page, "How do orders stand?")
    expect(turn.get_by_role("alert")).to_be_visible()
    expect(turn.get_by_role("table")).to_be_visible()
    expect(turn).not_to_contain_text(re.compile(r"aggregate_|[{}|]|DYNASK"))


@pytest.mark.parametrize(
    ("locale", "shown"), [("en-US", "tell your administrator"), ("ja-JP", "管理者にご連絡ください")]
)
def test_an_operators_error_is_put_in_the_pages_words(visit: Visit, shop: Shop, locale: str, shown: str) -> None:
    # The script has no turns, so Claude's API refuses the request.
    turn = ask(visit(shop(), locale=locale), "Sales?")
    expect(turn.get_by_role("alert")).to_contain_text(shown)
    expect(turn).not_to_contain_text(re.compile("DYNASK|Claude|model_failed"))
    expect(turn.locator("footer")).to_contain_text(re.compile("[0-9a-f]{16}"))


@pytest.mark.parametrize(
    ("status", "body", "shown"),
    [
        (429, '{"message": "Too Many Requests"}', "Wait a moment"),
        (502, "<html>", "could not answer"),
        (413, 'event: error\ndata: {"error": {"code": "too_large", "message": "Send less."}}\n\n', "too much"),
        (200, 'event: error\ndata: {"error": {"code": "of_a_later_version", "message": "?"}}\n\n', "could not answer"),
    ],
    ids=["the gateway", "a proxy", "a refusal", "an unknown code"],
)
def test_other_errors_are_explained(page: Page, status: int, body: str, shown: str) -> None:
    page.route("**/ask/stream", lambda route: route.fulfill(status=status, body=body))
    expect(ask(page, "Sales?").get_by_role("alert")).to_contain_text(shown)
