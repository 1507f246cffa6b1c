"""The fixtures and options of the copy's tests."""

import os
import random
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pytest

from conftest import binary, claude  # noqa: F401
from data.ledger import CONFIG, TABLE, Ledger
from rig import cloud as clouds
from rig import trino as trinos
from rig.cloud import Cloud
from rig.trino import Trino

SEED = os.environ.get("DYNASK_TEST_SEED", "1")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="2,000 calls, a kill at every step, and TPC-H at scale 1")


@pytest.fixture(scope="session")
def is_full(request: pytest.FixtureRequest) -> bool:
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def trino(is_full: bool) -> Iterator[Trino]:
    with trinos.running(for_large_data=is_full) as engine:
        yield engine


@pytest.fixture
def cloud(binary: Path, trino: Trino) -> Iterator[Cloud]:  # noqa: F811
    """Its clock starts four and a half days ago."""
    with clouds.running(binary, trino, behind=timedelta(days=4.5)) as running:
        yield running


@pytest.fixture
def ledger(cloud: Cloud, request: pytest.FixtureRequest) -> Ledger:
    """A table whose copy is configured, and has not been made yet."""
    ledger = Ledger(cloud, random.Random(f"{SEED}/{request.node.name}"))
    ledger.create()
    cloud.configure(CONFIG, tables=[TABLE])
    return ledger
