"""A call as one SQL query. It gives a JSON object of the rows, and of the facts that decide whether to refuse."""

from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto

from calls.model import OWN_DATE, Call, Comparison, Condition, Either, Key, Kind, Listing, Role, Stage, has_role
from postgres import for_postgres, quoted

DEFAULT_LIST_ROWS = 20
MAX_ROWS = 200


class Filling(Enum):
    PLAIN = auto()
    FILLED = auto()
    # Plain, but an error if an empty bucket would matter.
    UNSAID = auto()


def filling(call: Call, stage: Stage) -> Filling:
    if not stage.buckets or stage.fill is False:
        return Filling.PLAIN
    if stage.fill:
        return Filling.FILLED
    if has_role(stage.having, Role.HAS_ROWS) or any(key.kind is Kind.OPEN for key in stage.keys):
        return Filling.PLAIN
    if stage.windows or stage.having or stage is not call.stages[-1]:
        return Filling.UNSAID
    return Filling.FILLED if call.has_start else Filling.PLAIN


def written(conditions: list[Condition], write: Callable[[Comparison], str]) -> str:
    parts = []
    for condition in conditions:
        if isinstance(condition, Either):
            parts.append(f"({written(condition.left, write)} or {written(condition.right, write)})")
        else:
            parts.append(f"({write(condition)})")
    return " and ".join(parts) or "true"


def holds(conditions: list[Condition]) -> str:
    return written(conditions, lambda comparison: comparison.sql or comparison.text)


def holds_but_for_nulls(conditions: list[Condition]) -> str:
    """As if a negative condition that is null were true."""

    def write(comparison: Comparison) -> str:
        return f"{holds([comparison])} is not false" if comparison.role is Role.NEGATIVE else holds([comparison])

    return written(conditions, write)


def may_hold(conditions: list[Condition], calendar: str) -> str:
    """False where the calendar alone rules them out."""
    return written(conditions, lambda comparison: holds([comparison]) if comparison.calendar == calendar else "true")


def having(stage: Stage) -> str:
    return holds(stage.having).replace("count(*)", "size")


def row_conditions(call: Call) -> list[Condition]:
    """All but the near miss."""
    conditions = call.filter.range.conditions + call.filter.others
    if call.filter.statuses:
        conditions.append(Comparison(f"status in ({', '.join(map(quoted, call.filter.statuses))})"))
    return conditions


def names(keys: list[Key]) -> list[str]:
    return [key.name for key in keys]


def definitions(keys: list[Key]) -> list[str]:
    return [f"{key.text} as {key.name}" for key in keys]


def select(columns: list[str], rest: str) -> str:
    return f"select {', '.join(columns)} {rest}"


class Query:
    """Builds the query a named step at a time."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.steps: list[str] = []
        self.facts: dict[str, str] = {}
        # For each stage that leaves `fill` unsaid, whether that matters, and whether some bucket is empty.
        self.doubts: list[str] = []
        self.gaps: list[str] = []

    def step(self, name: str, query: str) -> str:
        """Gives the name that later steps know it by."""
        numbered = f"{name}_{len(self.steps)}"
        self.steps.append(f"{numbered} as ({query})")
        return numbered

    def text(self, now: datetime) -> str:
        call = self.call
        conditions = row_conditions(call)
        source = f"from {call.table} source"
        if near_miss := call.filter.near_miss:
            meant = f"{holds(conditions)} and {near_miss.field} = {quoted(near_miss.stored)}"
            self.facts["nearly_matches"] = f"exists (select {source} where {meant})"
            conditions.append(near_miss.condition)
        dropped = f"({holds(conditions)}) is not true and {holds_but_for_nulls(conditions)}"
        self.facts["left_out"] = f"select count(*) {source} where {dropped}"

        rows = self.step("rows", f"select * {source} where {holds(conditions)}")
        if call.listing:
            self.list_rows(call.listing, rows)
        else:
            self.aggregate(rows)

        facts = ", ".join(f"'{name}', ({query})" for name, query in self.facts.items())
        steps = ",\n".join(self.steps)
        query = for_postgres(f"with {steps}\nselect jsonb_build_object({facts});")
        return query.replace("now()", f"timestamptz '{now}'").replace("current_date", f"date '{now.date()}'")

    def show(self, shown: str, columns: list[str], order_by: list[str]) -> None:
        order = f"order by {', '.join(order_by)}" if order_by else ""
        row = f"jsonb_build_array({', '.join(columns)})"
        self.facts["rows"] = f"select coalesce(jsonb_agg({row} {order}), '[]') from {shown}"

    def list_rows(self, listing: Listing, rows: str) -> None:
        limit = listing.limit or DEFAULT_LIST_ROWS
        shown = self.step("shown", f"select * from {rows} order by {', '.join(listing.order_by)} limit {limit}")
        self.show(shown, listing.columns, listing.order_by)
        self.facts["count"] = f"select count(*) from {rows}"

    def aggregate(self, rows: str) -> None:
        call = self.call
        asked = may_hold(row_conditions(call), call.calendar)
        has_come = "began <= now()" if call.calendar == OWN_DATE else "true"
        # The moments, and later the buckets, that the calendar has not ruled out.
        timeline = self.step("timeline", f"select * from moments where {asked} and {has_come}")
        for stage in call.stages:
            rows = self.step("rows", f"select * from {rows} where {holds(stage.where)}")
            if stage.buckets:
                allowed = f"from {timeline} where {may_hold(stage.where, call.calendar)}"
                timeline = self.step("timeline", f"select distinct {', '.join(definitions(stage.buckets))} {allowed}")
            groups = self.group(stage, rows, timeline)
            matched = self.step("matched", f"select * from {self.add_windows(stage, groups)} where {having(stage)}")
            rows = self.choose(stage, matched)
            if stage.buckets:
                allowed = f"from {timeline} where {may_hold(stage.having, call.calendar)}"
                timeline = self.step("timeline", f"select * {allowed}")

        self.show(rows, stage.columns, stage.order_by)
        self.facts["count"] = f"select count(*) from {matched}"
        self.facts["reads_clipped"] = f"exists (select from {rows} where reads_clipped)"
        self.facts["has_gap"] = " or ".join(self.gaps) or "false"
        self.facts["needs_fill"] = " or ".join(self.doubts) or "false"

    def group(self, stage: Stage, rows: str, timeline: str) -> str:
        figures = ["count(*) as size"]
        for metric in stage.metrics:
            cast = "::numeric" if metric.is_number else ""
            figures.append(f"({metric.sql or metric.text}){cast} as {metric.name}")
        positions = ", ".join(str(at + 1) for at in range(len(stage.keys))) or "()"
        groups = self.step("groups", select(definitions(stage.keys) + figures, f"from {rows} group by {positions}"))
        how = filling(self.call, stage)
        if how is Filling.PLAIN:
            return groups

        nothing = select(figures, f"from {rows} where false")
        empty = self.step(
            "empty", f"select * from ({self.empty_keys(stage, groups, timeline)}) keys, ({nothing}) zeros"
        )
        if how is Filling.FILLED:
            return self.step("filled", f"select * from {groups} union all select * from {empty}")
        self.gaps.append(f"exists (select from {empty})")
        matters = "true" if stage.windows else having(stage)
        self.doubts.append(f"exists (select from {empty} where {matters})")
        return groups

    def empty_keys(self, stage: Stage, groups: str, timeline: str) -> str:
        """Each bucket with each combination of the other keys that occurs, less the groups that have rows."""
        every = f"from {timeline}"
        if stage.other_keys:
            every += f", (select distinct {', '.join(names(stage.other_keys))} from {groups}) kinds"
        if not self.call.has_start:
            bucket = stage.buckets[0].name
            first = f"select min({bucket}) from {groups}"
            last = f"select max({bucket}) from {groups}"
            every += f" where {bucket} between ({first}) and ({last})"
        keys = names(stage.keys)
        return f"{select(keys, every)} except {select(keys, f'from {groups}')}"

    def add_windows(self, stage: Stage, groups: str) -> str:
        marks = [window.reads_clipped for window in stage.windows if window.reads_clipped]
        clipped = self.is_clipped(stage) if marks else "false"
        columns = ["*", f"{' or '.join(marks) or 'false'} as reads_clipped"]
        columns += [f"({window.text})::numeric as {window.name}" for window in stage.windows]
        return self.step("windowed", select(columns, f"from (select *, {clipped} as clipped from {groups}) marked"))

    def is_clipped(self, stage: Stage) -> str:
        """Whether a group's week or month has a past day outside the range. Known only for a lone key of a lone stage."""
        call = self.call
        days = call.filter.range
        if len(call.stages) > 1 or len(stage.buckets) != 1 or not stage.buckets[0].is_period or not call.has_start:
            return "false"
        period = stage.buckets[0]
        asked = f"select {days.calendar} from moments where {may_hold(days.conditions, days.calendar)}"
        unasked = f"{days.calendar} < current_date and {days.calendar} not in ({asked})"
        return f"{period.name} in (select {period.text} from moments where {unasked})"

    def choose(self, stage: Stage, matched: str) -> str:
        """Applies limit_by, and then limit."""
        order = f"order by {', '.join(stage.order_by)}" if stage.order_by else ""
        source = matched
        if stage.limit_by:
            place = f"row_number() over (partition by {stage.limit_by.per} {order})"
            source = f"(select *, {place} as place from {matched}) placed where place <= {stage.limit_by.n}"
        most = MAX_ROWS if stage is self.call.stages[-1] else "all"
        columns = [*stage.columns, "reads_clipped"]
        return self.step("chosen", select(columns, f"from {source} {order} limit {stage.limit or most}"))
