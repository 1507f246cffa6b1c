"""What the page's tests share: Chromium, a clock that the server and the browser both follow, and a user's steps."""

import csv
import io
import json
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from conftest import Json, ScriptedClaude, call_tool

# A debug build reads the sample shop slowly on a busy CI machine.
expect.set_options(timeout=30_000)

Shop = Callable[..., str]
Visit = Callable[..., Page]

# A Tuesday, late in the shop's evening.
START = datetime.fromisoformat("2027-01-05T23:30:00+09:00")
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True}
HOSTILE = "<img src=x onerror=document.title=1><script>document.title=2</script>"


def day(days_ago: int) -> date:
    return START.date() - timedelta(days=days_ago)


def last_days(n: int, **arguments: Any) -> Json:
    """Ends yesterday."""
    return {"from": day(n).isoformat(), "to": day(1).isoformat(), **arguments}


BY_DAY = last_days(14, group_by=["order_date"], metrics=["count(*)", "revenue"], order_by=["order_date"])
BY_STATUS = last_days(30, group_by=["status"], metrics=["count(*) as n"], order_by=["n desc"])


class Clock:
    """Starts at `START` and runs. The server reads it through libfaketime, and each page through Playwright."""

    def __init__(self, folder: Path) -> None:
        libraries = sorted(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))
        if not libraries:
            pytest.fail("libfaketime is not installed", pytrace=False)
        self.file = folder / "offset"
        self.pages: list[Page] = []
        self.offset = 0
        self.move_server(round(START.timestamp() - time.time()))
        self.environment = {
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            # Deadlines go by the real clock.
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def move_server(self, seconds: int) -> None:
        self.offset += seconds
        # The server may read the file at any moment, so it is replaced whole.
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{self.offset:+d}")
        draft.replace(self.file)

    def attach(self, page: Page) -> None:
        page.clock.install(time=time.time() + self.offset)
        self.pages.append(page)

    def advance(self, seconds: int) -> None:
        self.move_server(seconds)
        for page in self.pages:
            page.clock.fast_forward(seconds * 1000)

    def pass_midnight(self) -> None:
        self.advance(3600)


@pytest.fixture
def clock(tmp_path: Path) -> Clock:
    return Clock(tmp_path)


@pytest.fixture
def shop(serve: Callable[..., str], claude: ScriptedClaude, clock: Clock) -> Shop:
    """`shop(NAME=value, ...)` serves the sample shop with the scripted Claude and the clock, and gives its URL."""
    return lambda **variables: serve(**claude.environment, **clock.environment, **variables)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.fail("chromium is not on PATH", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser: Browser, clock: Clock) -> Iterator[Visit]:
    """Opens a URL in a new profile. An error in the page's script or a breach of its CSP fails the test."""
    faults: list[str] = []

    def watch(page: Page) -> None:
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: faults.append(line.text) if is_fault(line.type, line.text) else None)

    def is_fault(kind: str, text: str) -> bool:
        return kind == "error" and not text.startswith("Failed to load resource")

    def open_page(url: str, **options: Any) -> Page:
        # The browser is far from the shop, so a date that went by its zone would show.
        context = browser.new_context(**{"locale": "en-US", "timezone_id": "America/Los_Angeles", **options})
        context.on("page", watch)
        page = context.new_page()
        clock.attach(page)
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit: Visit, shop: Shop) -> Page:
    return visit(shop())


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


def chat(page: Page, claude: ScriptedClaude, question: str, answer: str) -> Locator:
    """A turn with no call."""
    claude.will_say(answer)
    return ask(page, question)


def show(page: Page, claude: ScriptedClaude, tool: str, arguments: Json, answer: str = "Here it is.") -> Locator:
    claude.will_call(tool, arguments)
    return chat(page, claude, "Show me.", answer)


def last_prompt(claude: ScriptedClaude) -> str:
    return json.dumps(claude.requests[-1]["messages"], ensure_ascii=False)


def stream(page: Page, *events: tuple[str, Json], status: int = 200) -> None:
    """Answers the next question in the server's place."""
    body = "".join(f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n" for name, data in events)
    page.route(
        "**/ask/stream",
        lambda route: route.fulfill(status=status, content_type="text/event-stream", body=body),
        times=1,
    )


def column(card: Locator, n: int) -> list[str]:
    return card.locator(f"td:nth-child({n})").all_text_contents()


def scope(card: Locator) -> Locator:
    """The line under a card's title, with its days and its number of rows."""
    return card.locator("header p")


def dollars(amount: str | Decimal) -> str:
    return f"${Decimal(amount):,.2f}"


def revenue(url: str, first: date | str, last: date | str) -> Decimal:
    """Asked of the server by another way than the page's."""
    arguments = {"from": str(first), "to": str(last), "metrics": ["revenue"]}
    result = call_tool(url.rstrip("/"), "aggregate_orders", arguments)
    assert isinstance(result, dict) and result["complete"], result
    return Decimal(result["rows"][0][0])


@dataclass
class Saved:
    name: str
    header: list[str]
    rows: list[list[str]]


def download(card: Locator) -> Saved:
    with card.page.expect_download() as saving:
        card.get_by_role("button", name="Download").click()
    text = saving.value.path().read_bytes().decode()
    assert text.startswith("\ufeff"), "Excel needs the byte order mark"
    header, *rows = csv.reader(io.StringIO(text[1:]))
    return Saved(saving.value.suggested_filename, header, rows)
