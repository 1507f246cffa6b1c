"""MCP on the route that IAM guards, through a stand-in for the REST API that checks signatures."""

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from conftest import ROOT, clean_environment
from function import sample_tables
from gateways import CALLER, Deployment, deployed
from stack import REGION

SHOP = (ROOT / "examples/shop.toml").read_text()


@pytest.fixture(scope="module")
def aws(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    with (
        sample_tables(binary, tmp_path_factory.mktemp("tables")) as tables,
        deployed(binary, tmp_path_factory.mktemp("function"), {}, SHOP, tables) as deployment,
    ):
        yield deployment


def documented_proxy(aws: Deployment) -> StdioServerParameters:
    """The entry in docs/connector.md, with the installed package in the place of `uvx`."""
    (entry,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs/connector.md").read_text(), re.DOTALL)
    filled = entry.replace("URL/", aws.output("Url")).replace('"REGION"', f'"{REGION}"')
    server = json.loads(filled)["mcpServers"]["shop"]
    package, *arguments = server["args"]
    assert package.replace("@", "==") in (ROOT / "tests/outside/requirements.txt").read_text().split()
    command = Path(sys.executable).with_name(package.partition("@")[0])
    return StdioServerParameters(command=str(command), args=arguments, env=clean_environment(**CALLER, **server["env"]))


def test_the_documented_proxy_makes_calls_in_parallel_within_one_burst(aws: Deployment) -> None:
    async def count_teas_six_times() -> list[str]:
        async with Client(documented_proxy(aws)) as client:
            calls = [client.call_tool("aggregate_products", {"where": "category = 'Tea'"}) for _ in range(6)]
            return [result.content[0].text for result in await asyncio.gather(*calls)]

    before = aws.function.invocations
    assert [json.loads(text)["rows"] for text in asyncio.run(count_teas_six_times())] == [[[5]]] * 6
    _, burst = aws.stack.throttle("POST /mcp")
    assert aws.function.invocations - before <= burst


def test_an_unsigned_client_is_told_that_there_is_no_stream_and_nothing_else(aws: Deployment) -> None:
    url = f"{aws.output('Url')}mcp"
    reply = httpx2.get(url, trust_env=False)
    assert (reply.status_code, reply.headers["Allow"]) == (405, "POST")
    assert httpx2.post(url, json={}, trust_env=False).status_code == 403


def test_a_function_that_cannot_start_does_not_tell_strangers_why(binary: Path, tmp_path: Path) -> None:
    with deployed(binary, tmp_path, {}, SHOP, {"DYNASK_MAX_TURNS": "private"}) as broken:
        reply = httpx2.get(f"{broken.output('Url')}mcp", trust_env=False)
    assert reply.status_code == 500
    assert "private" not in reply.text
