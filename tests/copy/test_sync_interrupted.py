"""A sync can die, stall or meet another at any point. The copy is then still true as of its watermark, and recovers."""

import subprocess
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from conftest import PATIENCE_SECONDS
from data.ledger import Ledger
from rig.athena import Execution, Failure
from rig.cloud import ASKER, Cloud, finished
from rig.wire import Refusal, Request
from test_sync import leftovers

# To stop at any other request is to stop after the last of these, since it leaves the same behind.
CHANGES = {"ExportTableToPointInTime", "PutObject", "DeleteObject", "DeleteObjects", "StartQueryExecution"}
QUICK_STEPS = 1


def make_a_window_due(ledger: Ledger) -> None:
    ledger.churn()


def make_compaction_due(ledger: Ledger) -> None:
    ledger.churn(hours=24.1)


def make_a_rebuild_due(ledger: Ledger) -> None:
    ledger.cloud.clock.advance(hours=1)
    ledger.create()


WORK = {"window": make_a_window_due, "compaction": make_compaction_due, "rebuild": make_a_rebuild_due}


@dataclass
class HeldSync:
    """A sync that is held at its nth change, until it is released or killed."""

    cloud: Cloud
    step: int
    caller: str = field(default_factory=lambda: uuid.uuid4().hex)
    changes: int = 0
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def hook(self, request: Request) -> None:
        if request.caller == self.caller and request.operation in CHANGES:
            self.changes += 1
            if self.changes >= self.step:
                self.arrived.set()
                self.released.wait(5 * PATIENCE_SECONDS)

    def start(self) -> subprocess.Popen[str]:
        """Returns once it is held, or has ended in fewer steps."""
        process = self.cloud.start_sync(self.caller)
        while process.poll() is None and not self.arrived.wait(0.02):
            pass
        return process


def killed(ledger: Ledger, step: int) -> None:
    """It dies just after a change. A statement that it has started goes on."""
    cloud = ledger.cloud
    held = HeldSync(cloud, step)
    cloud.traffic.after.append(held.hook)
    process = held.start()
    process.kill()
    finished(process)
    held.released.set()
    if ledger.chance.random() < 0.5:
        cloud.athena.settle()
        ledger.assert_sound()


def overtaken(ledger: Ledger, step: int) -> None:
    """It stalls just before a change, and wakes after another has done that work and a later window too."""
    cloud = ledger.cloud
    held = HeldSync(cloud, step)
    cloud.traffic.before.append(held.hook)
    process = held.start()
    try:
        cloud.sync()
        ledger.churn()
        cloud.sync()
    finally:
        held.released.set()
        outcome = finished(process)
    assert outcome.code in (0, 1), outcome.text
    cloud.athena.settle()
    ledger.assert_caught_up()


def refused(ledger: Ledger, step: int) -> None:
    """From one change on, AWS refuses every change."""
    cloud = ledger.cloud
    changes = []

    def refuse(request: Request) -> None:
        if request.operation in CHANGES:
            changes.append(request)
            if len(changes) >= step:
                raise Refusal("AccessDenied", "The role may not do that", 403)

    cloud.traffic.before.append(refuse)
    outcome = cloud.try_sync()
    cloud.traffic.before.remove(refuse)
    if len(changes) >= step:
        assert outcome.code == 1, outcome.text
        assert "The role may not do that" in outcome.text
    ledger.assert_sound()


def count_changes(cloud: Cloud) -> int:
    return sum(1 for request in cloud.traffic.requests if request.operation in CHANGES and request.caller != ASKER)


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("interrupt", [killed, overtaken, refused])
def test_at_each_step(
    cloud: Cloud, ledger: Ledger, work: str, interrupt: Callable[[Ledger, int], None], is_full: bool
) -> None:
    if not is_full and interrupt is not killed and work != "window":
        pytest.skip("needs --full")
    cloud.sync()
    before = count_changes(cloud)
    WORK[work](ledger)
    cloud.sync()
    steps = list(range(1, count_changes(cloud) - before + 1))

    for step in steps if is_full else ledger.chance.sample(steps, QUICK_STEPS):
        print(f"step {step} of {len(steps)}")
        WORK[work](ledger)
        interrupt(ledger, step)
        if ledger.chance.random() < 0.5:
            ledger.churn()
        cloud.sync()
        cloud.athena.settle()
        ledger.assert_caught_up()

    ledger.churn()
    cloud.sync()
    assert not leftovers(cloud)


def test_killed_ever_later_in_its_first_load(cloud: Cloud, ledger: Ledger, is_full: bool) -> None:
    for step in range(1, 100, 1 if is_full else 3):
        killed(ledger, step)
        cloud.athena.settle()
        if ledger.check("entries"):
            break
    cloud.sync()
    ledger.assert_caught_up()


def test_two_at_once(cloud: Cloud, ledger: Ledger, is_full: bool) -> None:
    for work in [lambda _: None, make_a_window_due, *(list(WORK.values()) * 4 if is_full else [])]:
        work(ledger)
        outcomes = [finished(process) for process in (cloud.start_sync("one"), cloud.start_sync("two"))]
        assert all(outcome.code in (0, 1) for outcome in outcomes), outcomes
        ledger.assert_sound()
        cloud.sync()
        ledger.assert_caught_up()


def test_a_merge_that_runs_long_after_its_sync_died(cloud: Cloud, ledger: Ledger) -> None:
    """Athena can keep a statement in its queue until later windows are in."""
    cloud.sync()
    ledger.churn()
    queued = threading.Event()
    released = threading.Event()

    def hold(execution: Execution) -> None:
        if execution.statement.startswith("MERGE") and not queued.is_set():
            queued.set()
            released.wait(PATIENCE_SECONDS)

    cloud.athena.before.append(hold)
    process = cloud.start_sync()
    assert queued.wait(PATIENCE_SECONDS)
    process.kill()
    finished(process)
    ledger.churn()
    # A sync may wait for that statement, or pass it.
    timer = threading.Timer(10, released.set)
    timer.start()
    cloud.sync()
    timer.cancel()
    released.set()
    cloud.athena.settle()

    ledger.assert_caught_up()
    ledger.churn()
    cloud.sync()
    ledger.assert_caught_up()


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_statement_fails(cloud: Cloud, ledger: Ledger, moment: str) -> None:
    """Athena can report a failure after the statement has had its effect."""

    def fail(execution: Execution) -> None:
        if execution.statement.startswith(("MERGE", "CREATE TABLE")):
            raise Failure("Athena ran out of resources")

    hooks = getattr(cloud.athena, moment)
    for _ in range(2):
        hooks.append(fail)
        outcome = cloud.try_sync()
        hooks.remove(fail)
        assert outcome.code == 1
        assert "Athena ran out of resources" in outcome.text
        ledger.assert_sound()

        cloud.sync()
        ledger.assert_caught_up()
        ledger.churn()
