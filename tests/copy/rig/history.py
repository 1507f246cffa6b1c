"""What point-in-time recovery knows of a table: its items at any time, by a clock that the test moves."""

import json
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from conftest import Json

RECOVERY_LAG = timedelta(minutes=5)
RECOVERY_PERIOD = timedelta(days=35)


@dataclass
class Clock:
    """DynamoDB's time. It stands still between moves."""

    now: datetime

    def advance(self, **span: float) -> None:
        self.now += timedelta(**span)

    @property
    def latest_restorable(self) -> datetime:
        return self.now - RECOVERY_LAG


@dataclass(frozen=True)
class Write:
    at: datetime
    key: Json
    # None is a deletion.
    item: Json | None


@dataclass(frozen=True)
class Change:
    """An item's last write in a window, and what the item was before the window."""

    last: Write
    old: Json | None


@dataclass(frozen=True)
class Archive:
    """A table's first items as the files of a full export, where they are too many for the embedded DynamoDB."""

    files: list[Path]
    item_count: int
    size_bytes: int


@dataclass
class History:
    key_names: list[str]
    first_items: list[Json]
    # None while recovery is off.
    recoverable_since: datetime | None
    table_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    writes: list[Write] = field(default_factory=list)
    archive: Archive | None = None

    def key(self, item: Json) -> Json:
        return {name: item[name] for name in self.key_names}

    def identity(self, item: Json) -> str:
        return json.dumps(self.key(item))

    def items_before(self, moment: datetime) -> dict[str, Json]:
        """A write at that very moment is left to the window that starts there."""
        items: dict[str, Json | None] = {self.identity(item): item for item in self.first_items}
        items |= {self.identity(write.key): write.item for write in self.writes if write.at < moment}
        return {identity: item for identity, item in items.items() if item}

    def changes(self, start: datetime, end: datetime) -> list[Change]:
        old = self.items_before(start)
        last = {self.identity(write.key): write for write in self.writes if start <= write.at < end}
        changes = [Change(write, old.get(identity)) for identity, write in last.items()]
        # An item that came and went within the window leaves no trace. One of the archive may have been there before.
        return [change for change in changes if change.last.item or change.old or self.archive]

    def earliest_restorable(self, clock: Clock) -> datetime | None:
        return self.recoverable_since and max(self.recoverable_since, clock.now - RECOVERY_PERIOD)
