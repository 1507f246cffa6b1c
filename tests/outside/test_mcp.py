"""The official MCP client, over both transports."""

import asyncio
import json
from collections.abc import Callable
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
