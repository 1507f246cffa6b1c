"""The page in headless Chromium, against `dynask serve --demo`. Replies that it cannot be made to give are faked."""

import base64
import csv
import hashlib
import io
import json
import re
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import Browser, Locator, Page, Route, expect, sync_playwright

from conftest import Handler, Json, ScriptedClaude, listening

# A debug build reads the sample shop slowly on a busy CI machine.
expect.set_options(timeout=30_000)

Serve = Callable[..., str]
Visit = Callable[..., Page]

HOSTILE = "<img src=x onerror=document.title=1><script>document.title=2</script>"


def day(days_ago: int) -> str:
    return (datetime.now(ZoneInfo("Asia/Tokyo")).date() - timedelta(days=days_ago)).isoformat()


def last_days(n: int, **arguments: Any) -> Json:
    """Ends yesterday, since today may have no orders yet."""
    return {"from": day(n), "to": day(1), **arguments}


BY_DAY = last_days(14, group_by=["order_date"], metrics=["count(*) as orders", "revenue"], order_by=["order_date"])
BY_STATUS = last_days(30, group_by=["status"], metrics=["count(*) as orders"], order_by=["orders desc"])


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.fail("chromium is not on PATH", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser: Browser) -> Iterator[Visit]:
    """Opens a URL in a new profile. An uncaught error or a breach of the page's own CSP fails the test."""
    faults: list[str] = []

    def open_page(url: str, **options: Any) -> Page:
        page = browser.new_page(**{"locale": "en-US", **options})
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit: Visit, serve: Serve, claude: ScriptedClaude) -> Page:
    return visit(serve(**claude.environment))


@pytest.fixture
def hold() -> Iterator[threading.Event]:
    event = threading.Event()
    yield event
    event.set()


def send(page: Page, question: str) -> Locator:
    turns = page.get_by_role("article")
    page.get_by_role("textbox").fill(question)
    before = turns.count()
    page.get_by_role("textbox").press("Enter")
    return turns.nth(before)


def finished(turn: Locator) -> Locator:
    expect(turn).to_be_visible()
    expect(turn).not_to_have_attribute("aria-busy", "true")
    return turn


def ask(page: Page, question: str) -> Locator:
    return finished(send(page, question))


def show(page: Page, claude: ScriptedClaude, tool: str, arguments: Json, answer: str = "Here it is.") -> Locator:
    claude.will_call(tool, arguments)
    claude.will_say(answer)
    return ask(page, "Show me.")


def column(turn: Locator, n: int) -> list[str]:
    return turn.locator(f"td:nth-child({n})").all_text_contents()


def stream(page: Page, *events: tuple[str, Json], status: int = 200) -> None:
    """Answers the next question in the server's place."""
    body = "".join(f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n" for name, data in events)
    page.route(
        "**/ask/stream",
        lambda route: route.fulfill(status=status, content_type="text/event-stream", body=body),
        times=1,
    )


# Asking


def test_the_demo_says_what_it_is_and_answers_every_sample(visit: Visit, serve: Serve) -> None:
    page = visit(serve())
    expect(page.get_by_text("No model is called")).to_be_visible()
    samples = page.get_by_role("list", name="Sample questions").get_by_role("button").all()
    assert samples
    for i, sample in enumerate(samples):
        sample.click()
        turn = finished(page.get_by_role("article").nth(i))
        expect(turn.get_by_role("heading", level=2)).to_have_text(sample.inner_text())
        expect(turn.locator(".answer")).not_to_be_empty()
        expect(turn.get_by_text("How this was worked out").first).to_be_visible()
        expect(turn.get_by_role("alert")).to_have_count(0)


def test_rows_and_text_show_before_the_reply_ends(page: Page, claude: ScriptedClaude, hold: threading.Event) -> None:
    claude.will_call("aggregate_orders", BY_STATUS)
    claude.will_say("Most were **delivered**.\n\n- few are pending\n- fewer came back", hold=hold)
    turn = send(page, "How do orders stand?")
    expect(turn.get_by_role("listitem")).to_have_text(["few are pending", "fewer came back"])
    expect(turn).to_have_attribute("aria-busy", "true")
    turn.get_by_text("How this was worked out").click()

    hold.set()
    expect(finished(turn).locator(".answer strong")).to_have_text("delivered")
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


def test_stopping_withdraws_the_unchecked_text(page: Page, claude: ScriptedClaude, hold: threading.Event) -> None:
    claude.will_say("Sales were about", hold=hold)
    turn = send(page, "Sales?")
    expect(turn).to_contain_text("Sales were about")
    page.get_by_role("button", name="Stop").click()
    expect(turn).to_contain_text("Stopped")
    expect(turn).not_to_contain_text("Sales were about")
    expect(page.get_by_role("textbox")).to_be_focused()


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


# Results


def test_days_are_a_line_whose_figure_can_be_chosen(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", BY_DAY)
    assert column(turn, 1) == [day(n) for n in range(14, 0, -1)]
    expect(turn.get_by_role("img", name="Chart of orders by order date").locator(".dot")).to_have_count(14)

    turn.get_by_role("button", name="revenue").press("Enter")
    turn.get_by_role("img", name="Chart of revenue by order date").locator(".dot").last.hover()
    expect(turn.locator(".readout")).to_have_text(f"{day(1)} {column(turn, 3)[-1]}")


def test_groups_are_bars_in_proportion(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", BY_STATUS)
    counts = [int(text.replace(",", "")) for text in column(turn, 2)]
    widths = turn.locator(".bar").evaluate_all("bars => bars.map(bar => bar.getBBox().width)")
    assert len(counts) > 1
    assert [width / widths[0] for width in widths] == pytest.approx([n / counts[0] for n in counts], abs=0.005)


def test_a_line_breaks_over_days_that_were_not_read(page: Page, claude: ScriptedClaude) -> None:
    where = f"order_date <= '{day(12)}' or order_date >= '{day(3)}'"
    turn = show(page, claude, "aggregate_orders", {**BY_DAY, "where": where})
    expect(turn.locator(".dot")).to_have_count(6)
    segments = turn.locator(".line:not(.clipped)").get_attribute("d") or ""
    assert segments.count("L") == 4


def test_a_ranking_of_days_is_not_drawn_as_a_line(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", {**BY_DAY, "order_by": ["revenue desc"], "limit": 10})
    expect(turn.locator(".bar")).to_have_count(10)
    expect(turn).to_contain_text("10 of 14 rows")


def test_numbers_and_times_are_shown_as_the_server_gave_them(
    visit: Visit, serve: Serve, claude: ScriptedClaude
) -> None:
    page = visit(serve(**claude.environment), timezone_id="America/Los_Angeles")
    fields = ["12345678901234567890.12 as big", "2 / 3 as share", "ordered_at"]
    turn = show(page, claude, "query_orders", last_days(1, fields=fields, limit=1))
    cells = turn.get_by_role("cell")
    exact = cells.last.get_attribute("title") or ""
    assert exact.endswith("+09:00")
    expect(cells).to_have_text(["12,345,678,901,234,567,890.12", "0.6666…", f"{day(1)} {exact[11:19]}"])
    yesterday = datetime.fromisoformat(day(1))
    expect(turn.locator("header")).to_contain_text(f"{yesterday:%b} {yesterday.day}, {yesterday.year}")
    expect(turn.get_by_role("img")).to_have_count(0)


def test_the_workings_give_zone_filters_index_and_cost(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "aggregate_orders", last_days(7, metrics=["count(*) as orders"], where="total > 10"))
    turn.get_by_text("How this was worked out").press("Enter")
    facts = dict(zip(turn.locator("dt").all_inner_texts(), turn.locator("dd").all_inner_texts(), strict=True))
    assert facts["Dates"].endswith("(order date)")
    assert (facts["Time zone"], facts["Filters"], facts["Index"]) == ("Asia/Tokyo", "total > 10", "DateIndex")
    assert re.fullmatch(r"[\d,]+ items read, [\d,.]+ read units?", facts["Cost"])
    expect(turn.locator("footer")).to_contain_text("2 model calls")


def test_a_failed_call_shows_its_error_on_request(page: Page, claude: ScriptedClaude) -> None:
    turn = show(page, claude, "query_orders", last_days(1, where="status = 'Shiped'"))
    turn.get_by_text("This lookup failed").click()
    expect(turn.locator(".failed > p")).to_contain_text("delivered")


def test_any_other_result_is_shown_as_text(page: Page) -> None:
    call = {"id": "1", "tool": "track_parcel", "input": {}}
    result = {"number": 12345678901234567891, "note": f"line\u2028break {HOSTILE}"}
    stream(page, ("tool_call", call), ("tool_result", {**call, "result": result}))
    turn = ask(page, "Where is it?")
    expect(turn.locator("pre")).to_contain_text("12345678901234567891")
    expect(turn.locator("pre")).to_contain_text(HOSTILE)
    expect(turn.get_by_role("button", name="Download CSV")).to_have_count(0)


def test_hostile_rows_and_answers_stay_text(page: Page, claude: ScriptedClaude) -> None:
    answer = f"**{HOSTILE}** [sign in](/here) ![chart](/there.png)"
    turn = show(page, claude, "query_orders", last_days(1, fields=["order_id", f"'{HOSTILE}' as note"]), answer)
    expect(turn.get_by_role("cell").nth(1)).to_have_text(HOSTILE)
    expect(turn.locator(".answer")).to_have_text(answer.replace("**", ""))
    expect(turn.locator("img, script, a")).to_have_count(0)
    expect(page).to_have_title("dynask")


# Downloads


def test_the_download_has_every_row_and_suits_excel(page: Page, claude: ScriptedClaude) -> None:
    fields = ["order_id", "'山田' as who", "'=1+1' as formula"]
    turn = show(page, claude, "query_orders", last_days(7, fields=fields, order_by=["total desc"], limit=3))
    count = re.search(r"3 of ([\d,]+) rows", turn.inner_text())
    assert count
    with page.expect_download() as download:
        turn.get_by_role("button", name="Download CSV").click()

    assert download.value.suggested_filename == f"orders_{day(7)}_{day(1)}.csv"
    text = download.value.path().read_bytes().decode()
    assert text.startswith("\ufeff")
    header, *rows = csv.reader(io.StringIO(text[1:]))
    assert header == ["order_id", "who", "formula"]
    assert len(rows) == int(count[1].replace(",", ""))
    assert rows[0][1] == "山田"
    assert not rows[0][2].startswith("=")


def test_a_cut_download_is_not_saved(page: Page, claude: ScriptedClaude) -> None:
    def cut(route: Route) -> None:
        whole = route.fetch()
        route.fulfill(headers={"x-dynask-bytes": whole.headers["x-dynask-bytes"]}, body=whole.body()[:-5])

    saved = []
    page.on("download", lambda download: saved.append(download))
    page.route("**/export", cut)
    turn = show(page, claude, "aggregate_orders", BY_STATUS)
    turn.get_by_role("button", name="Download CSV").click()
    expect(turn.get_by_role("alert")).to_have_text("Nothing was saved. The file did not arrive whole.")
    assert saved == []


# Replies that are less than complete


def test_a_partial_reply_is_flagged_and_cannot_be_downloaded(
    visit: Visit, serve: Serve, claude: ScriptedClaude
) -> None:
    page = visit(serve(**claude.environment, DYNASK_MAX_READ_UNITS="3"))
    turn = show(page, claude, "aggregate_orders", {**BY_DAY, "from": day(60)}, "Here is what was read.")
    expect(turn.get_by_role("alert")).to_contain_text("This answer is partial")
    expect(turn.get_by_role("alert")).to_be_in_viewport()
    expect(turn.locator(".answer")).to_have_text("Here is what was read.")
    expect(turn.get_by_text("Incomplete: ")).to_be_visible()

    turn.get_by_role("button", name="Download CSV").click()
    expect(turn.get_by_text("Nothing was saved.")).to_be_visible()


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


@pytest.mark.parametrize("status", [200, 400])
def test_an_error_event_is_shown(page: Page, status: int) -> None:
    stream(page, ("error", {"error": {"code": "some_code", "message": "It went wrong."}}), status=status)
    expect(ask(page, "Sales?").get_by_role("alert")).to_contain_text("It went wrong. (some_code)")


@pytest.mark.parametrize(
    ("status", "body", "shown"),
    [(429, '{"message": "Too Many Requests"}', "Wait a moment"), (502, "<html>", "could not answer. (502)")],
)
def test_a_gateway_error_is_explained(page: Page, status: int, body: str, shown: str) -> None:
    page.route("**/ask/stream", lambda route: route.fulfill(status=status, body=body))
    expect(ask(page, "Sales?").get_by_role("alert")).to_contain_text(shown)


# Languages and devices


def test_a_japanese_phone_in_the_dark(visit: Visit, serve: Serve, claude: ScriptedClaude) -> None:
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True}
    page = visit(serve(**claude.environment), locale="ja-JP", color_scheme="dark", **phone)
    show(page, claude, "aggregate_orders", BY_DAY)
    turn = show(page, claude, "query_orders", last_days(1), "x" * 200)
    turn.get_by_text("算出方法").tap()
    expect(page.locator("html")).to_have_attribute("lang", "ja-JP")
    expect(page.get_by_role("button", name="送信")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


# Signing in


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Cognito:
    """The hosted pages, with `user` already signed in. A code works once, and only with its own PKCE verifier."""

    CLIENT_ID = "the-client"

    def __init__(self) -> None:
        self.environment: dict[str, str] = {}
        self.user = "hanako"
        self.tokens: list[str] = []
        self.grants: dict[str, dict[str, str]] = {}
        self.tampering: dict[str, str] = {}

    def authorize(self, handler: Handler, query: dict[str, str]) -> None:
        required = {
            "response_type": "code",
            "client_id": self.CLIENT_ID,
            "scope": "openid",
            "code_challenge_method": "S256",
        }
        if not required.items() <= query.items():
            handler.send_json(400, {"error": "invalid_request"})
            return
        code = secrets.token_hex()
        grant = self.grants[code] = query | self.tampering
        handler.begin(
            302, {"Location": f"{grant['redirect_uri']}?{urlencode({'code': code, 'state': grant['state']})}"}
        )

    def token(self, handler: Handler, form: dict[str, str]) -> None:
        cors = {"Access-Control-Allow-Origin": "*"}
        proof = {
            "client_id": form["client_id"],
            "redirect_uri": form["redirect_uri"],
            "code_challenge": base64url(hashlib.sha256(form["code_verifier"].encode()).digest()),
        }
        well_formed = form["grant_type"] == "authorization_code" and 43 <= len(form["code_verifier"]) <= 128
        if not (well_formed and proof.items() <= self.grants.pop(form["code"], {}).items()):
            handler.send_json(400, {"error": "invalid_grant"}, cors)
            return
        self.tokens.append(f"header.{base64url(json.dumps({'sub': self.user}).encode())}.{secrets.token_hex()}")
        handler.send_json(200, {"id_token": self.tokens[-1], "access_token": "not-this-one"}, cors)


@pytest.fixture
def cognito() -> Iterator[Cognito]:
    pool = Cognito()

    class HostedPages(Handler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            if url.path == "/oauth2/authorize":
                pool.authorize(self, dict(parse_qsl(url.query)))
            else:
                self.send_json(200 if url.path == "/logout" else 404, {})

        def do_POST(self) -> None:
            if self.path == "/oauth2/token":
                pool.token(self, dict(parse_qsl(self.body().decode())))
            else:
                self.send_json(404, {})

    with listening(HostedPages) as url:
        pool.environment = {"DYNASK_SIGN_IN_URL": url, "DYNASK_SIGN_IN_CLIENT_ID": pool.CLIENT_ID}
        yield pool


def test_signing_in_and_out(visit: Visit, serve: Serve, claude: ScriptedClaude, cognito: Cognito) -> None:
    url = serve(**claude.environment, **cognito.environment)
    page = visit(url)
    with page.expect_request(f"{url}/app/ask/stream") as question:
        turn = show(page, claude, "aggregate_orders", BY_STATUS)
    with page.expect_request(f"{url}/app/export") as export, page.expect_download():
        turn.get_by_role("button", name="Download CSV").click()

    [token] = cognito.tokens
    assert question.value.headers["authorization"] == export.value.headers["authorization"] == token
    assert page.url == f"{url}/"
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(re.compile(r"/logout\?"))
    assert dict(parse_qsl(urlsplit(page.url).query)) == {"client_id": cognito.CLIENT_ID, "logout_uri": f"{url}/"}


@pytest.mark.parametrize("field", ["state", "code_challenge"])
def test_a_sign_in_that_the_page_did_not_start_fails(visit: Visit, serve: Serve, cognito: Cognito, field: str) -> None:
    cognito.tampering = {field: "another"}
    page = visit(serve(**cognito.environment))
    expect(page.get_by_text("Sign-in did not finish.")).to_be_visible()
    expect(page.get_by_role("textbox")).to_be_hidden()
    assert cognito.tokens == []

    cognito.tampering = {}
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("textbox")).to_be_visible()


@pytest.mark.parametrize(("returning", "turns_kept"), [("hanako", 1), ("taro", 0)])
def test_signing_in_again_keeps_the_question_and_only_ones_own_rows(
    visit: Visit, serve: Serve, claude: ScriptedClaude, cognito: Cognito, returning: str, turns_kept: int
) -> None:
    page = visit(serve(**claude.environment, **cognito.environment))
    show(page, claude, "aggregate_orders", BY_STATUS)
    cognito.user = returning
    page.route("**/app/ask/stream", lambda route: route.fulfill(status=401, json={"message": "Unauthorized"}), times=1)
    send(page, "And the month before?")
    expect(page.get_by_role("textbox")).to_have_value("And the month before?")
    expect(page.get_by_role("table")).to_have_count(turns_kept)

    claude.will_say("Much the same.")
    with page.expect_request("**/app/ask/stream") as request:
        page.get_by_role("textbox").press("Enter")
    assert request.value.headers["authorization"] == cognito.tokens[1]
    assert len(request.value.post_data_json["history"]) == turns_kept
