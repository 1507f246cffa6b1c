"""The page: signing in and out, and keeping each person's conversations apart."""

import base64
import hashlib
import json
import re
import secrets
import threading
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import Page, expect

from browsing import (
    BY_STATUS,
    Clock,
    Shop,
    Visit,
    download,
    send,
    show,
)
from conftest import Handler, ScriptedClaude, listening

pytest_plugins = ["browsing"]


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


def stored(page: Page) -> str:
    return page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def refuse_token(page: Page, route: str, times: int | None = 1) -> None:
    page.route(f"**/app/{route}", lambda call: call.fulfill(status=401, json={"message": "Unauthorized"}), times=times)


def test_every_call_carries_the_token_and_none_is_stored(
    visit: Visit, shop: Shop, claude: ScriptedClaude, cognito: Cognito
) -> None:
    url = shop(**cognito.environment)
    page = visit(url)
    with page.expect_request(f"{url}/app/ask/stream") as question:
        turn = show(page, claude, "aggregate_orders", BY_STATUS)
    with page.expect_request(f"{url}/app/export") as export:
        download(turn)
    turn.get_by_role("button", name="Pin", exact=True).click()
    with page.expect_request(f"{url}/app/call") as pin:
        page.get_by_role("button", name="New conversation").click()

    [token] = cognito.tokens
    assert [request.value.headers["authorization"] for request in (question, export, pin)] == [token] * 3
    assert page.url == f"{url}/"
    assert token not in stored(page)


def test_signing_out_clears_conversations_and_pins_and_signs_out_other_tabs(
    visit: Visit, shop: Shop, claude: ScriptedClaude, cognito: Cognito, hold: threading.Event
) -> None:
    url = shop(**cognito.environment)
    page = visit(url)
    show(page, claude, "aggregate_orders", BY_STATUS).get_by_role("button", name="Pin", exact=True).click()
    page.reload()
    expect(page.get_by_role("article").get_by_role("table")).to_be_visible()
    other = page.context.new_page()
    other.goto(url)
    claude.will_say("Sales were about", hold=hold)
    expect(send(other, "Sales?")).to_contain_text("Sales were about")

    page.get_by_role("button", name="Sign out").click()
    for tab in (page, other):
        tab.wait_for_url(re.compile(r"/logout\?"))
    assert dict(parse_qsl(urlsplit(page.url).query)) == {"client_id": cognito.CLIENT_ID, "logout_uri": f"{url}/"}
    page.goto(url)
    expect(page.get_by_role("textbox")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize("field", ["state", "code_challenge"])
def test_a_sign_in_that_the_page_did_not_start_fails(visit: Visit, shop: Shop, cognito: Cognito, field: str) -> None:
    cognito.tampering = {field: "another"}
    page = visit(shop(**cognito.environment))
    expect(page.get_by_text("Sign-in did not finish.")).to_be_visible()
    expect(page.get_by_role("textbox")).to_be_hidden()
    assert cognito.tokens == []

    cognito.tampering = {}
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("textbox")).to_be_visible()


def test_an_expired_sign_in_comes_back_to_the_question(
    visit: Visit, shop: Shop, claude: ScriptedClaude, cognito: Cognito
) -> None:
    page = visit(shop(**cognito.environment))
    show(page, claude, "aggregate_orders", BY_STATUS)
    refuse_token(page, "ask/stream")
    with page.expect_response("**/oauth2/token"):
        turn = send(page, "And the month before?")

    claude.will_say("Much the same.")
    with page.expect_request("**/app/ask/stream") as request:
        turn.get_by_role("button", name="Try again").click()
    expect(turn).to_contain_text("Much the same.")
    assert request.value.headers["authorization"] == cognito.tokens[1]
    assert len(request.value.post_data_json["history"]) == 1


def test_each_person_sees_only_their_own_conversations_and_pins(
    visit: Visit, shop: Shop, claude: ScriptedClaude, cognito: Cognito
) -> None:
    page = visit(shop(**cognito.environment))
    show(page, claude, "aggregate_orders", BY_STATUS).get_by_role("button", name="Pin", exact=True).click()
    cognito.user = "taro"
    page.reload()
    expect(page.get_by_role("textbox")).to_be_visible()
    expect(page.get_by_text("Show me.")).to_have_count(0)
    expect(page.get_by_role("region", name="Pinned")).to_be_hidden()

    cognito.user = "hanako"
    page.reload()
    expect(page.get_by_role("article")).to_contain_text("Show me.")


def test_pins_renew_an_old_token_but_do_not_loop_on_one_that_never_works(
    visit: Visit, shop: Shop, claude: ScriptedClaude, cognito: Cognito, clock: Clock
) -> None:
    page = visit(shop(**cognito.environment))
    show(page, claude, "aggregate_orders", BY_STATUS).get_by_role("button", name="Pin", exact=True).click()
    clock.pass_midnight()
    refuse_token(page, "call", times=None)
    with page.expect_response("**/oauth2/token"):
        page.get_by_role("button", name="New conversation").click()
    with page.expect_response("**/app/call"):
        page.get_by_role("alert").get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("Your sign-in has expired.")
    assert len(cognito.tokens) == 2
