"""Expressions mean what they mean in PostgreSQL: random ones are run in both, over the same demo orders.

POSTGRES_CASES sets how many are drawn, and POSTGRES_SEED which.
"""

import json
import os
import random
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pytest

from conftest import Json, call_tool
from postgres import Psql, for_dynask, for_postgres, quoted

CASES = int(os.environ.get("POSTGRES_CASES", "400"))
SEED = os.environ.get("POSTGRES_SEED", "1")
# Columns in one call: few enough that no row is dropped to keep the result small.
BATCH = 8

# Each deliberate difference is in postgres.py, in the next constant or, if only in how a value is shown, in `same`.
# What dynask refuses because it is nearly always a mistake.
REFUSALS = (
    "of the field's values",
    "`between` are reversed",
    "comparison with null",
    "count of a condition",
)

# `{kind}` is drawn from that kind, and `{a|b}` is a or b. Forms are parted by `;`. Those before `;;` end the recursion.
GRAMMAR = {
    "cmp": "=; <>; !=; <; <=; >; >=",
    "not": "; not",
    "zone": "'UTC'; 'America/New_York'; 'Europe/London'; 'Australia/Lord_Howe'; 'Asia/Kathmandu'; 'Asia/Tokyo'",
    # Clocks change on the first six: in Tokyo, New York and London.
    "day": """1950-05-07; 1950-09-10; 2026-03-08; 2026-11-01; 2026-03-29; 2026-10-25; 1950-05-06; 1950-09-09;
        2024-02-29; 2026-01-31; 2024-12-30; 2021-01-03; 2026-10-04; 2026-04-05""",
    "hour": "00:00; 00:30; 01:30; 02:00; 02:15; 06:59:59; 12:00; 23:59:59.25",
    "unit": "'day'; 'week'; 'month'; 'quarter'; 'year'",
    "part": "year; isoyear; quarter; month; week; day; dow; isodow; doy; epoch",
    "format": """YYYY-MM-DD; YYYY/MM; IYYY-IW-ID; YY"Q"Q; Dy DD Mon; Day, Month; FMDD FMMonth; DDD D; dy MON;
        YYYY年FMMM月; FMYY FMIW""",
    "pattern": r"'%a%'; 'J%'; '%N'; '_a%n'; '%'; ''; '__'; '%\%'; 'a\_b'; '%ヤマ%'; '%ﾀﾞ'; 'é%'; '%e%e%'; '%配達%'",
    "int": """0; 1; 2; 3; 7; (-1); (-2); 31;; length({text}); ({bool})::int; ({int} {+|-|*} {int});
        ({num} % 50)::int""",
    "num": """total; total; @exact({0|1|2|3|7|100|-1|-5}); 0.5; 2.50; (-2.5); 0.005; 1e2; 99.995; null::numeric;;
        @exact({int}); ({num} {+|-|*|%} {num}); ({num} {+|-|*|%} {num} {+|-|*|%} {num}); (- {num} {+|*} {num});
        round({num} {+|-} total / {num}, 3); ({num} {+|-} total / {4|0.5|0} {*|/|-} 2); mod({num}, {num});
        {round|trunc|floor|ceil|ceiling|abs}({num}); {round|trunc}({num}, {-2|-1|0|1|2}); {num}::numeric(60, 1);
        @exact({date} - {date}); extract({part} from {bare|time|wall}); {num}::{text::numeric|float};
        extract({hour|minute|second|epoch} from {time|wall|clock|span}); extract({year|month|day} from {span})""",
    "big": """99999999999999999999999999999999999999; 1234567890123456789.0123456789012345678; total;
        (-0.00000000000000000000000000000000000015); 9223372036854775807.0; (-9223372036854775808.0); 1e-18;;
        {num}; ({big} {+|-|*|%} {big}); {round|trunc}({big}, {-20|-1|0|18|37}); {floor|ceil|abs}({big}); (- {big})""",
    "quotient": "{big} / {big}; {num} / {num}; {num} / {num} {*|/} {num}",
    "text": """country; note; status; store_id; 'Japan'; ''; ' a_b '; '100%'; 'ﾔﾏﾀﾞ'; 'Éß'; 'it''s'; null::text;;
        {lower|upper|trim}({text}); {left|right}({text}, {int}); ({text} || {text}); (country || {int} {+|*} {int});
        @trimmed({num})::text; {date|bool|clock}::text; @iso({time|wall})::text; to_char({date|time|wall}, '{format}');
        to_char({time|wall}, '{HH24:MI:SS|HH12 AM|FMHH:MI pm|FMHH24}')""",
    "date": """order_date; ship_date; date '{day}'; '{day}'::date;; {time|wall}::date; date({time});
        ({date} {+|-} {int}); ({int} + {date}); @as_date(date_trunc({unit}, {date|time|wall}));
        @as_date({date} {+|-} interval '{1 month|1 year|2 weeks|1 month -1 day}')""",
    # Given a zone or a time of day, a date from date_trunc is the midnight that PostgreSQL has. These are plain dates.
    "bare": "{date}::date",
    "time": """ordered_at; timestamptz '{day} {hour}{|Z|-05|+05:30}';; {date|wall}::timestamptz; ({time} {+|-} {span});
        ({span} + {time}); ({wall} at time zone {zone}); date_trunc('{hour|minute|second}', {time});
        ({wall} at time zone {zone} {+|-} {span}); (date_trunc({unit}, {time|bare}) + interval '90 minutes');
        (date_trunc({unit}, {wall}) at time zone {zone})""",
    "wall": """timestamp '{day} {hour}'; (date '{day}' + ordered_at::time);; {date|time}::timestamp; ({date} + {clock});
        ({time|bare} at time zone {zone}); ({wall} {+|-} {span}); date_trunc('{hour|minute}', {wall});
        ({time} at time zone {zone} at time zone {zone} at time zone {zone}); ({bare} {+|-} interval '90 minutes')""",
    "clock": "ordered_at::time; time '{hour}';; {time|wall}::time; ({clock} {+|-} {span})",
    # These factors leave whole microseconds: PostgreSQL rounds half of one to even, and dynask away from zero.
    "span": """interval '{1 day|24 hours|1 month|-3 days|1.5 hours|1 year 2 months|1 day -02:30|0.5 months|1.5 weeks}';
        interval '2' {day|hour|month}; '45 min'::interval; (ship_date - ordered_at);; ({time} - {time|date|wall});
        ({wall} - {wall|date}); ({clock} - {clock}); ({span} {+|-} {span}); (- {span}); ({span} * {2|0.5|-1.5});
        ({span} / @exact({2|4|0})); (2 * {span} + {span})""",
    "bool": """true; false; null::boolean; (total > 150); (ship_date > order_date); (status = 'shipped');;
        ({bool} {and|or} {not} {bool} {and|or} {bool}); (not {bool} {and|or|=} {bool}); ({bool} is {not} {true|false});
        ({text} {not} like {pattern}); (@nfkc({text}) {not} ilike @nfkc({pattern})); ({text} || {text} like {pattern});
        (@by_day({time|wall}) {cmp} {date}); (@by_day({time}) {cmp} '{day}'); ({time|wall} {cmp} '{day} {hour}');
        ({time} {cmp} {wall}); ({num} + {num} {cmp} {num} * {num} {|is null|is not true|and true}); ({big} {cmp} {big});
        (not {num} {not} between {num} and {num} + {num} {and|or} {bool}); ({bool} = {num} {not} in ({num}, {num}));
        ({num} is {not} distinct from {num} {and|or} {bool}); ({bool} = {text} like {pattern});
        ({text} like {pattern} = {bool}); ({num} + {num} is {not} null)""",
    "value": "{num}; {num}; {big}; {quotient}; {text}; {bool}; {bool}; {date}; {time}; {wall}; {clock}; {span}",
    "key": "status; country; store_id; note; order_date; total > 150; ship_date - order_date; floor(total / 100)",
    "filter": "; filter (where {bool})",
    "way": "; desc; nulls first; desc nulls first",
    "figure": """@exact(count({*|ship_date}) {filter}); @exact(count({|distinct} {num|text|date|span}) {filter});
        {sum|min|max}({|distinct} {num|big}) {filter}""",
    "window": "; order by k {way}; partition by count(*) > 3; partition by k is null order by count(*) {way}",
    "metric": """{figure}; {figure} {+|-|*|/} {figure}; avg({|distinct} {num|big}) {filter}; median({num}) {filter};
        {min|max}({text|date|time|wall|clock|span}) {filter}; @in_days({sum|avg}(ship_date - ordered_at) {filter});
        percentile_cont({0|0.25|0.9|1}) within group (order by {num} {|desc}) {filter};
        string_agg({text}, ', ' order by {num|date} {way}, order_id) {filter};
        string_agg({|distinct }{country|note}, '/') {filter};
        {lag|lead}({figure}{|, 2|, 0|, 1, -1}) over (order by k {way}); row_number() over (order by {figure} {way}, k);
        {rank|dense_rank}() over ({|partition by count(*) > 3} order by {figure} {way});
        {sum|avg|min|max|count}({figure}) over ({window}); sum(total) / sum({figure}) over ();
        sum({figure}) over (order by count(*), k rows unbounded preceding)""",
}
TYPES = ("num", "text", "bool", "date", "time", "wall", "clock", "span")
# Forms that hold for any type T: those that give a T, and those that give a truth value.
CHOICES = """{coalesce|greatest|least}({T}, {T}{|, null}); nullif({T}, {T}); case when {bool} then {T} end;
    case when {bool} then {T} when {bool} then null else {T} end; case {int} when {int} then {T} else {T} end"""
TESTS = """({T} {cmp} {T}); ({T} {not} in ({T}, {T}{|, null})); ({T} {not} between {T} and {T}); ({T} is {not} null);
    ({T} is {not} distinct from {T})"""

# What people write, and chance would seldom or never draw.
IDIOMS = [
    "date_trunc('day', ordered_at at time zone 'America/New_York') at time zone 'America/New_York'",
    "(order_date + interval '1 day') at time zone 'UTC'",
    "ordered_at at time zone 'Europe/London' at time zone 'UTC'",
    "(date_trunc('day', ordered_at) + interval '9 hours') at time zone 'UTC'",
    "extract(epoch from date_trunc('day', ordered_at))",
    "timestamptz '1950-04-07 00:30' + interval '1 month 1 day'",
    "interval '1.3 years'",
    "null::text::numeric",
    "lower('ΟΔΟΣ')",
    "@exact(1) / 3",
    "-2.5::int + 2 * -3",
    "'a%' like 'a!%' escape '!'",
    "interval '1 month' / @exact(7)",
    "cast(total as decimal(10, 0)) + '1.5'",
]


def draw(chance: random.Random, kind: str, depth: int) -> str:
    forms, _, deeper = GRAMMAR[kind].partition(";;")
    if deeper and depth > 0 and chance.random() < 0.85:
        forms, depth = deeper, depth - 1
        if kind in TYPES and chance.random() < 0.2:
            forms = CHOICES.replace("{T}", f"{{{kind}}}")
        elif kind == "bool" and chance.random() < 0.4:
            forms = TESTS.replace("{T}", f"{{{chance.choice(TYPES)}}}")

    def fill(hole: re.Match[str]) -> str:
        options = hole[1].split("|")
        option = chance.choice(options)
        return draw(chance, option, depth) if all(option in GRAMMAR for option in options) else option

    return re.sub(r"\{(.*?)\}", fill, chance.choice(forms.split(";")).strip())


class Shop:
    """The same orders in both. A column of values comes back as a list, and a refusal as its message."""

    def __init__(self, url: str, psql: Psql) -> None:
        self.url, self.psql = url, psql
        recent = {"where": "order_date between current_date - 5 and current_date - 1", "limit": 24}
        # The few that have a note, and others from across those days.
        result = call_tool(self.url, "query_orders", {**recent, "order_by": ["note", "order_id::int % 7", "order_id"]})
        assert isinstance(result, dict), result
        self.orders = sorted((dict(zip(result["columns"], row)) for row in result["rows"]), key=lambda o: o["order_id"])
        ids, days = (", ".join(quoted(order[field]) for order in self.orders) for field in ("order_id", "order_date"))
        self.chosen = {"where": f"order_id in ({ids}) and order_date in ({days})", "limit": 200}

    def dynask(self, key: str | None, expressions: list[str]) -> list[list[Any] | str]:
        columns = [f"{for_dynask(expression)} as c{at}" for at, expression in enumerate(expressions)]
        rows = {"fields": columns, "order_by": ["order_id"]}
        groups = {"group_by": [f"{key} as k"], "metrics": columns, "order_by": ["k"]}
        result = call_tool(
            self.url, "aggregate_orders" if key else "query_orders", self.chosen | (groups if key else rows)
        )
        if isinstance(result, dict):
            return [list(column) for column in zip(*result["rows"])][-len(columns) :]
        return [result] if len(columns) == 1 else [self.dynask(key, [one])[0] for one in expressions]

    def postgres(self, cases: list[tuple[str | None, str]]) -> list[Json]:
        script = f"""begin;
            create table orders as select * from json_to_recordset({quoted(json.dumps(self.orders))}) as (
                order_id text, order_date date, ordered_at timestamptz, ship_date date, status text, store_id text,
                country text, total numeric, note text);
            create function attempt(query text) returns jsonb language plpgsql as $$declare result jsonb; begin
                execute 'select jsonb_build_object(''values'', json_agg(v), ''type'', min(pg_typeof(v)::text)) from ('
                    || query || ') q' into result;
                return result;
            exception when others then return jsonb_build_object('values', sqlerrm); end$$;"""
        for key, expression in cases:
            source = (
                f"(select *, {key} as k from orders) o group by k order by k" if key else "orders order by order_id"
            )
            script += f"select attempt({quoted(f'select {for_postgres(expression)} as v from {source}')});\n"
        return [json.loads(line, parse_float=Decimal) for line in self.psql(script).splitlines()]

    def check(self, batches: list[tuple[str | None, list[str]]]) -> None:
        """A batch is the key to group by, if any, and some expressions."""
        cases = [(key, expression) for key, expressions in batches for expression in expressions]
        answers = [answer for batch in batches for answer in self.dynask(*batch)]
        faults, refused = [], 0
        for (key, expression), ours, expected in zip(cases, answers, self.postgres(cases), strict=True):
            theirs, where = expected["values"], f"by {key}" if key else ""
            if isinstance(ours, str) and isinstance(theirs, list) and any(reason in ours for reason in REFUSALS):
                refused += 1
                continue
            if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
                wrong = [at for at in range(len(ours)) if not same(ours[at], theirs[at], expected["type"], expression)]
                if not wrong:
                    continue
                ours, theirs, where = ours[wrong[0]], theirs[wrong[0]], where or self.orders[wrong[0]]
            faults.append(f"{for_dynask(expression)}\n  dynask:     {ours}\n  PostgreSQL: {theirs}\n  {where}")
        summary = f"seed {SEED}: {len(cases)} expressions, {refused} refused on purpose, {len(faults)} differ"
        print(summary)
        if faults:
            pytest.fail("\n".join([summary, *sorted(faults, key=lambda fault: fault.index("\n"))[:40]]), pytrace=False)
        assert refused <= len(cases) // 10, "too few were compared"


def interval(text: str) -> tuple[int, int, Decimal]:
    """Months, days and seconds, from either spelling."""
    amounts = {unit: int(amount) for amount, unit in re.findall(r"([-+]?\d+) (year|mon|day)", text)}
    sign, hours, minutes, seconds = (re.findall(r"(-?)(\d+):(\d+):([\d.]+)", text) or [("", 0, 0, 0)])[0]
    elapsed = (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * (-1 if sign else 1)
    return amounts.get("year", 0) * 12 + amounts.get("mon", 0), amounts.get("day", 0), elapsed


def same(ours: Any, theirs: Any, kind: str, expression: str) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    if kind == "interval":
        # PostgreSQL divides in floats, so its mean can be a microsecond off.
        (*calendar, seconds), (*their_calendar, their_seconds) = interval(ours), interval(theirs)
        return calendar == their_calendar and abs(seconds - their_seconds) * 10**6 <= int("avg(" in expression)
    if isinstance(theirs, str):
        # Offsets are shown to the minute, which Tokyo's was not until 1888. A long text is cut, and marked.
        theirs = theirs.replace("+09:18:59", "+09:19")
        return theirs.startswith(ours[:-1]) if ours.endswith("…") else ours == theirs
    if kind not in ("numeric", "integer", "bigint", "double precision"):
        return ours == theirs
    # Each rounds a quotient at its own place past the 15th digit, and PostgreSQL's percentiles are floats.
    digits = 12 if kind == "double precision" else 15 if re.search(r" / |avg\(", expression) else None
    ours = Decimal(ours)
    return ours == theirs or (digits is not None and abs(ours - theirs) <= abs(ours).scaleb(-digits))


@pytest.fixture
def shop(serve: Callable[..., str], psql: Psql) -> Shop:
    return Shop(serve(), psql)


def test_expressions_over_rows(shop: Shop) -> None:
    chance, batches = random.Random(SEED), range(0, CASES * 3 // 4, BATCH)
    shop.check([(None, [draw(chance, "value", chance.randint(1, 3)) for _ in range(BATCH)]) for _ in batches])


def test_figures_over_groups(shop: Shop) -> None:
    chance, batches = random.Random(SEED), range(0, CASES // 4, BATCH)
    shop.check([(draw(chance, "key", 0), [draw(chance, "metric", 1) for _ in range(BATCH)]) for _ in batches])


def test_idioms(shop: Shop) -> None:
    shop.check([(None, [idiom]) for idiom in IDIOMS])
