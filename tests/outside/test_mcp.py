"""The official MCP client, over both transports."""

import asyncio
import json
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from conftest import clean_environment


async def use(server: str | StdioServerParameters) -> None:
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        assert {"query_orders", "aggregate_order_lines"} <= {tool.name for tool in tools}
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert "Asia/Tokyo" in client.instructions

        counted = await client.call_tool("aggregate_products", {"where": "category = 'Tea'"})
        assert not counted.is_error
        assert json.loads(counted.content[0].text)["rows"] == [[5]]

        refused = await client.call_tool("query_orders", {"where": "totl > 5"})
        assert refused.is_error
        assert "Did you mean total?" in refused.content[0].text


def test_over_stdio(binary: Path) -> None:
    asyncio.run(use(StdioServerParameters(command=str(binary), args=["mcp", "--demo"], env=clean_environment())))


def test_over_http(serve: Callable[..., str], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asyncio.run(use(f"{serve()}/mcp"))


def today_in_tokyo() -> str:
    return datetime.now(timezone(timedelta(hours=9))).date().isoformat()


def test_a_client_is_told_what_our_own_prompt_tells_claude(binary: Path) -> None:
    environment = clean_environment(DYNASK_MAX_READ_UNITS="3")
    server = StdioServerParameters(command=str(binary), args=["mcp", "--demo"], env=environment)

    async def read() -> tuple[str, str, str]:
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            result = await client.call_tool("aggregate_orders", {"where": "order_date > current_date - 60"})
            return client.instructions, "".join(tool.description for tool in tools), result.content[0].text

    day_before = today_in_tokyo()
    instructions, descriptions, result = asyncio.run(read())
    days = {day_before, today_in_tokyo()}
    # Claude's apps drop a server's instructions, so the notes and the date must also come another way.
    for text in (instructions, descriptions):
        assert "The fiscal year starts in April." in text
    for text in (instructions, json.loads(result)["now"]):
        assert any(day in text for day in days)
    assert result.startswith('{"partial":"PARTIAL RESULT')
