"""Puts the same calls to the live table and to the copy, and says where the results differ."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest

from conftest import Json, call_tool
from rig.cloud import Cloud

CALLS_AT_ONCE = 3
FAULTS_SHOWN = 12
TO_THE_COPY = {"DYNASK_COPY_LIVE_SECONDS": "0"}
# The copy answers such a call. It is held against the same dataset with `scanned_` before its name.
NEEDS_A_SCAN = "Nothing bounds this read"
SAME_KEYS = ["columns", "types", "units", "rows", "complete", "reason", "covered", "filled", "clipped"]


def used_copy(result: Json) -> bool:
    return '"copy":' in json.dumps(result["read"])


@dataclass(frozen=True)
class Pair:
    tool: str
    arguments: Json
    live: Json | str
    copied: Json | str

    @property
    def kind(self) -> str:
        if isinstance(self.copied, str):
            return "refused"
        return "from the copy" if used_copy(self.copied) else "live"

    def difference(self) -> str | None:
        live = self.live
        copied = self.copied
        if isinstance(live, str) or isinstance(copied, str):
            return None if live == copied else f"live: {str(live)[:400]}\n  copy: {str(copied)[:400]}"
        if len(live["rows"]) == len(copied["rows"]):
            for number, (ours, theirs) in enumerate(zip(live["rows"], copied["rows"], strict=True)):
                if ours != theirs:
                    return f"row {number} is {ours} live, and {theirs} from the copy"
        # A list that stops early has no count, and has not met all the values that are missing or unreadable.
        has_met_all = live["count"] is not None and copied["count"] is not None
        keys = SAME_KEYS + (["count", "left_out"] if has_met_all else [])
        # Where lines or links repeat an unreadable value, the sources may count it more or less often.
        if has_met_all and not re.search(r"line|customer\.|favourite\.", f"{self.tool} {self.arguments}"):
            keys.append("skipped")
        for key in keys:
            if live.get(key) != copied.get(key):
                return f"{key} is {str(live.get(key))[:300]} live, and {str(copied.get(key))[:300]} from the copy"
        return None

    def __str__(self) -> str:
        return f"{self.tool} '{json.dumps(self.arguments, ensure_ascii=False)}'\n  {self.difference()}"


def ask_both(cloud: Cloud, calls: Sequence[tuple[str, Json]], *options: str) -> list[Pair]:
    with cloud.serving(*options, **cloud.live_only) as live, cloud.serving(*options, **TO_THE_COPY) as copied:

        def ask(call: tuple[str, Json]) -> Pair:
            """Asks again if the hour turned meanwhile, since the buckets depend on it."""
            while True:
                hour = datetime.now(UTC).hour
                pair = Pair(*call, call_tool(live, *call), call_tool(copied, *call))
                if NEEDS_A_SCAN in pair.live and pair.live != pair.copied:
                    scanning = pair.tool.replace("_", "_scanned_", 1)
                    pair = replace(pair, live=call_tool(live, scanning, pair.arguments))
                if datetime.now(UTC).hour == hour:
                    return pair

        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            return list(pool.map(ask, calls))


def assert_same(cloud: Cloud, pairs: list[Pair]) -> Counter[str]:
    """Gives the number of pairs of each kind."""
    kinds = Counter(pair.kind for pair in pairs)
    print(dict(kinds))
    faults = sorted((str(pair) for pair in pairs if pair.difference()), key=len)
    # The live table answers when a statement fails, so equal rows would hide that.
    failed = [f"{each.error['ErrorMessage']}\n  {each.statement}" for each in cloud.athena.asked() if each.error]
    if faults or failed:
        summary = f"Of {len(pairs)} calls, {len(faults)} differ, and {len(failed)} statements failed."
        shown = faults[:FAULTS_SHOWN] + sorted(failed, key=len)[:FAULTS_SHOWN]
        pytest.fail("\n".join([summary, *shown]), pytrace=False)
    return kinds
