"""The connector, from the official MCP client to the rows, through stand-ins for its gateway and for Cognito."""

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.oauth import Challenge, InMemoryOAuthStore, OAuthApp, RegisteredClient, ServerSettings, UserAuth
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken

from conftest import ROOT
from function import sample_tables
from gateways import Deployment, deployed
from stack import OWN_POOL

CLAUDES_CALLBACK = "https://claude.ai/api/mcp/auth_callback"
CLAIM = "custom:store_id"
SCOPED_SHOP = (
    (ROOT / "examples/shop.toml")
    .read_text()
    .replace('table = "Orders"', f'table = "Orders"\nscope = {{ field = "store_id", claim = "{CLAIM}", all = "*" }}')
    .replace('label = "name"', 'label = "name"\nscope = "shared"')
)
BY_STORE = {"group_by": ["store_id"], "metrics": ["count(*)"], "where": "order_date > current_date - 60"}
POOLS = {"the stack's pool": {}, "an existing pool": {**OWN_POOL, "UserPoolReadable": CLAIM}}


@pytest.fixture(scope="module")
def tables(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    with sample_tables(binary, tmp_path_factory.mktemp("tables")) as variables:
        yield variables


@pytest.fixture(params=POOLS)
def aws(
    request: pytest.FixtureRequest,
    binary: Path,
    tmp_path: Path,
    tables: dict[str, str],
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator[Deployment]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with deployed(binary, tmp_path, {"Connector": "on", **POOLS[request.param]}, SCOPED_SHOP, tables) as deployment:
        deployment.pool.people = {"alice": {CLAIM: "S1"}, "owner": {CLAIM: "*"}, "newcomer": {}}
        yield deployment


def sign_in(authorization_url: str, person: str) -> str:
    """Does what a person's browser does, and gives the address that it is sent back to, without going there."""
    form = httpx2.get(authorization_url).headers["Location"]
    return httpx2.post(form, data={"username": person}).headers["Location"]


def current_client(url: str, client_id: str, person: str) -> UserAuth:
    async def authorize(auth: UserAuth, challenge: Challenge | None) -> None:
        request = await auth.start_authorization(challenge, session_id="browser")
        await auth.finish_authorization(sign_in(request.url, person), session_id="browser")

    # This client wants to be told whose id it holds, which is the address's own host.
    client = RegisteredClient(issuer=url.removesuffix(urlsplit(url).path), client_id=client_id)
    settings = ServerSettings(client=client, redirect_uri=CLAUDES_CALLBACK, allow_fixed_redirect_uri=True)
    app = OAuthApp("test", store=InMemoryOAuthStore(), authorization_handler=authorize, server_settings={url: settings})
    return app.auth(url, user_id=person)


class OnlyAnId:
    """The older client's storage, which starts with nothing but the client's id."""

    def __init__(self, client_id: str) -> None:
        self.client = OAuthClientInformationFull(client_id=client_id, redirect_uris=[CLAUDES_CALLBACK])
        self.tokens: OAuthToken | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


def older_client(url: str, client_id: str, person: str) -> httpx2.Auth:
    returned: dict[str, str] = {}

    async def redirect(authorization_url: str) -> None:
        returned.update(parse_qsl(urlsplit(sign_in(authorization_url, person)).query))

    async def callback() -> AuthorizationCodeResult:
        return AuthorizationCodeResult(**returned)

    metadata = OAuthClientMetadata(redirect_uris=[CLAUDES_CALLBACK])
    return OAuthClientProvider(url, metadata, OnlyAnId(client_id), redirect, callback)


async def orders_by_store(url: str, auth: httpx2.Auth) -> dict[str, int]:
    async with Client(url, auth=auth) as client:
        result = await client.call_tool("aggregate_orders", BY_STORE)
    assert not result.is_error, result
    return dict(json.loads(result.content[0].text)["rows"])


def call(aws: Deployment, token: str | None) -> httpx2.Response:
    params = {"name": "aggregate_orders", "arguments": BY_STORE}
    headers = {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return httpx2.post(aws.output("ConnectorUrl"), json=body, headers=headers)


def stores(response: httpx2.Response) -> list[str]:
    return [store for store, _ in json.loads(response.json()["result"]["content"][0]["text"])["rows"]]


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
@pytest.mark.parametrize("is_managed_login", [False, True])
@pytest.mark.parametrize("client", [current_client, older_client])
def test_a_client_with_only_the_url_and_the_id_signs_in_and_sees_its_scope(aws, client, is_managed_login) -> None:
    aws.pool.is_managed_login = is_managed_login
    url, client_id = aws.output("ConnectorUrl"), aws.output("ConnectorClient")
    everything = asyncio.run(orders_by_store(url, client(url, client_id, "owner")))
    assert len(everything) > 1
    assert asyncio.run(orders_by_store(url, client(url, client_id, "alice"))) == {"S1": everything["S1"]}


def test_a_refused_token_is_renewed_with_no_new_sign_in(aws: Deployment) -> None:
    url = aws.output("ConnectorUrl")
    auth = current_client(url, aws.output("ConnectorClient"), "alice")

    async def twice() -> None:
        before = await orders_by_store(url, auth)
        aws.pool.key = aws.pool.key[::-1]
        aws.pool.clients[aws.output("ConnectorClient")]["CallbackURLs"] = []
        assert await orders_by_store(url, auth) == before

    asyncio.run(twice())


def test_a_missing_expired_or_foreign_token_never_reaches_the_function(aws: Deployment) -> None:
    ours, page = aws.output("ConnectorClient"), aws.output("PageClient")
    refused = {
        "missing": (None, 401),
        "expired": (aws.pool.token("alice", ours, exp=int(time.time()) - 1), 401),
        "another pool's": (aws.pool.token("alice", ours, iss=f"{aws.pool.issuer}x"), 401),
        "another app's": (aws.pool.token("alice", page), 401),
        "for another resource": (aws.pool.token("alice", ours, aud="https://other.example.com"), 401),
        "an ID token": (aws.pool.token("alice", ours, token_use="id", aud=ours, scope=None), 403),
    }
    for name, (token, status) in refused.items():
        assert call(aws, token).status_code == status, name
    assert aws.function.invocations == 0
    assert stores(call(aws, aws.pool.token("alice", ours))) == ["S1"]


def test_another_apps_token_is_refused_even_when_bound_to_this_address(aws: Deployment) -> None:
    reply = call(aws, aws.pool.token("alice", aws.output("PageClient"), aud=aws.output("ConnectorUrl")))
    assert (reply.status_code, reply.json()["error"]["code"]) == (401, "unauthorized")


def test_a_move_or_a_dismissal_counts_from_the_next_call(aws: Deployment) -> None:
    token = aws.pool.token("alice", aws.output("ConnectorClient"))
    assert stores(call(aws, token)) == ["S1"]
    aws.pool.people["alice"][CLAIM] = "S2"
    assert stores(call(aws, token)) == ["S2"]
    del aws.pool.people["alice"]
    assert call(aws, token).status_code == 401


def test_without_the_claim_there_are_no_rows(aws: Deployment) -> None:
    client_id = aws.output("ConnectorClient")
    assert call(aws, aws.pool.token("newcomer", client_id)).status_code == 403
    aws.pool.is_down = True
    reply = call(aws, aws.pool.token("alice", client_id))
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "sign_in_failed")


def test_the_log_names_the_person_and_the_scope_but_not_the_token(aws: Deployment, tmp_path: Path) -> None:
    token = aws.pool.token("alice", aws.output("ConnectorClient"))
    call(aws, token)
    log = (tmp_path / "log").read_text()
    line = json.loads(log.splitlines()[-1])
    assert (line["caller"], line["scope"]) == ("alice", {CLAIM: "S1"})
    assert token not in log


def test_the_open_route_gives_only_the_documents(aws: Deployment) -> None:
    url = aws.output("ConnectorUrl")
    origin = url.removesuffix("/mcp")
    for document in ("oauth-protected-resource", "oauth-protected-resource/mcp"):
        assert httpx2.get(f"{origin}/.well-known/{document}").json()["resource"] == url
    for other in ("/.well-known/openid-configuration", "/.well-known/mcp", "/", "/ask"):
        assert httpx2.get(origin + other).status_code == 404, other
    token = aws.pool.token("alice", aws.output("ConnectorClient"))
    assert httpx2.get(url, headers={"Authorization": f"Bearer {token}"}).status_code == 405
