"""`dynask ask` on a terminal, and the example of a tool written by hand as a program."""

import os
import pty
import subprocess
import unicodedata
from contextlib import suppress
from pathlib import Path

from conftest import ScriptedClaude, clean_environment


def on_a_terminal(command: list[str | Path], **variables: str) -> str:
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, env=clean_environment(TERM="xterm", **variables), stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    return shown.decode()


def test_a_table_lines_up_with_japanese_and_rows_stay_text(binary: Path, claude: ScriptedClaude) -> None:
    fields = ["name", "E'\\x1b]0;title' as note"]
    claude.will_call("query_customers", {"where": "customer_id in ('C001', 'C100')", "fields": fields})
    claude.will_say("Here they are.")
    shown = on_a_terminal([binary, "ask", "--demo", "Who?"], **claude.environment)
    table = [line for line in shown.splitlines() if line.startswith(("|", "+"))]
    widths = {sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in line) for line in table}
    assert len(widths) == 1
    assert "山田 花子" in "".join(table)
    assert "→ query_customers" in shown
    assert "\x1b]0" not in shown


def test_a_table_says_what_it_holds(binary: Path, claude: ScriptedClaude) -> None:
    claude.will_call("aggregate_orders", {"from": "2026-11-01", "group_by": ["store_id"], "metrics": ["revenue"]})
    claude.will_say("Here it is.")
    shown = on_a_terminal([binary, "ask", "--demo", "How much?"], **claude.environment)
    for words in ("Revenue by store  2026-11-01 – ", "| Store ", "Revenue leaves out cancelled and returned."):
        assert words in shown


def test_the_example_offers_its_tool(binary: Path, claude: ScriptedClaude) -> None:
    claude.will_call("check_room", {"room": "Attic", "from": "2027-01-04T14:00", "to": "2027-01-04T15:00"})
    claude.will_say("No such room.")
    on_a_terminal([binary.parent / "examples/meeting_rooms", "ask", "--demo", "Is it free?"], **claude.environment)
    assert claude.requests[0]["tools"][-1]["name"] == "check_room"
    assert "Sakura" in claude.requests[1]["messages"][-1]["content"][0]["content"]
