"""Draws which rows a call is about: its days, and its other conditions."""

import random
from dataclasses import dataclass
from datetime import date, timedelta

from calls.model import OWN_DATE, SHIP_DATE, Comparison, Condition, Either, Filter, NearMiss, Range, Role
from calls.shop import CUSTOMERS, DAYS, STATUSES


def negative(text: str, calendar: str | None = None) -> Comparison:
    return Comparison(text, calendar=calendar, role=Role.NEGATIVE)


def any_line(condition: str, *, wanted: bool = True) -> Comparison:
    sign = "" if wanted else "not "
    lines = f"select from lines where lines.order_id = source.order_id and {condition}"
    return Comparison(f"{sign}any_line({condition})", f"{sign}exists ({lines})")


# A call takes one at most from each list, so that no two contradict each other.
ORDER_CONDITIONS: list[list[Condition]] = [
    [
        Comparison("channel = 'web'"),
        Comparison("channel = 'phone'"),
        Comparison("channel is null"),
        Comparison("channel is distinct from 'web'"),
        negative("channel <> 'web'"),
        negative("channel not in ('store', 'phone')"),
    ],
    [
        Comparison("country = 'Japan'"),
        Comparison("country in ('Peru', 'France')"),
        Comparison("country = 'Atlantis'"),
        Comparison("country ilike '%AN%'"),
        Comparison("coalesce(country, 'none') <> 'Japan'"),
        negative("country <> 'Japan'"),
        negative("country not like 'J%'"),
        negative("not (country = 'France' or total > 100)"),
        negative("not (country = 'Japan' and total < 50)"),
        Either([negative("country <> 'Japan'")], [Comparison("country is null")]),
    ],
    [
        Comparison("total >= 50"),
        Comparison("total between 5 and 100"),
        Comparison("total is not null"),
        negative("total <> 50"),
        negative("not (total > 100)"),
    ],
    [Comparison("coupon is null"), Comparison("coupon = 'WELCOME'"), negative("coupon != 'VIP10'")],
    [
        any_line("product = 'Matcha'"),
        any_line("product = 'Whisk'"),
        any_line("product = 'Sencha' and quantity >= 2"),
        any_line("unit_price > 5", wanted=False),
    ],
]
LINE_CONDITIONS: list[list[Condition]] = [
    [Comparison("product = 'Sencha'"), negative("product <> 'Matcha'")],
    [Comparison("quantity * unit_price > 15"), negative("unit_price <> 10"), Comparison("unit_price is null")],
]
STATUS_CONDITIONS: list[Condition] = [
    Comparison("status = 'returned'"),
    Comparison("status in ('shipped', 'delivered')"),
    negative("status <> 'cancelled'"),
]
# These would move the ends of a series by ship_date, so such a series goes without them.
SHIPPING_CONDITIONS: list[Condition] = [
    Comparison("ship_date is null"),
    Comparison("ship_date > current_date"),
    Comparison("ship_date >= current_date - 10"),
    Comparison("ship_date <= current_date"),
    Comparison("ship_date - order_date > 1"),
    negative("ship_date <> order_date"),
    negative("not (ship_date <= current_date)"),
]
TIMES_OF_DAY: list[Condition] = [
    Comparison("extract(hour from ordered_at) between 9 and 17", calendar=OWN_DATE),
    Comparison("ordered_at::time < '09:00'", calendar=OWN_DATE),
    Comparison("ordered_at::time >= '21:00'", calendar=OWN_DATE),
]
NEAR_MISSES = [
    NearMiss(Comparison("country = 'japan'"), "country", "Japan"),
    NearMiss(Comparison("country = 'Ｊａｐａｎ'"), "country", "Japan"),
    NearMiss(Comparison("country = 'France '"), "country", "France"),
    NearMiss(Comparison("country = 'New  Zealand'"), "country", "New Zealand"),
    NearMiss(Comparison("coupon = 'Welcome'"), "coupon", "WELCOME"),
]
# Rows still match beside these, so a list could stop before it meets the stored value.
NEAR_MISSES_IN_FIGURES = [
    NearMiss(Comparison("country in ('JAPAN', 'France')"), "country", "Japan"),
    NearMiss(negative("country <> 'japan'"), "country", "Japan"),
]


@dataclass(frozen=True)
class Span:
    first: date
    last: date


@dataclass
class Filters:
    chance: random.Random
    today: date

    def draw(self, days: Range, *, table: str, calendar: str, may_scan: bool, is_list: bool) -> Filter:
        """`calendar` is the date of the call's time buckets."""
        chance = self.chance
        topics = ORDER_CONDITIONS + [self.calendar_conditions(calendar)]
        if table == "lines":
            topics += LINE_CONDITIONS
        if SHIP_DATE not in (calendar, days.calendar):
            topics.append(SHIPPING_CONDITIONS)
        statuses = []
        if chance.random() < 0.1:
            statuses = chance.sample(list(STATUSES), chance.randint(1, 3))
        else:
            topics.append(STATUS_CONDITIONS)

        count = chance.choice([0, 0, 1, 1, 1, 2, 2, 3])
        others = [chance.choice(topic) for topic in chance.sample(topics, count)]
        if count >= 2 and chance.random() < 0.35:
            others = [Either(others[:1], others[1:])]
        needs_a_key = not days.has_start and not may_scan
        if needs_a_key or chance.random() < 0.08:
            others.append(self.customers())

        near_miss = None
        if not others and chance.random() < 0.08:
            near_miss = chance.choice(NEAR_MISSES if is_list else NEAR_MISSES + NEAR_MISSES_IN_FIGURES)
        return Filter(days, others, statuses, near_miss)

    def customers(self) -> Comparison:
        one, another = self.chance.sample(list(CUSTOMERS), 2)
        return Comparison(self.chance.choice([f"customer_id = '{one}'", f"customer_id in ('{one}', '{another}')"]))

    def calendar_conditions(self, calendar: str) -> list[Condition]:
        """Conditions that rule out days or hours within a range, and give it no new end."""
        day = self.today - timedelta(self.chance.randrange(10))
        conditions: list[Condition] = [
            Comparison(f"extract(isodow from {calendar}) in (6, 7)", calendar=calendar),
            Comparison(f"extract(isodow from {calendar}) <= 5", calendar=calendar),
            negative(f"extract(dow from {calendar}) <> 3", calendar),
            negative(f"{calendar} <> {self.spelt(day)}", calendar),
        ]
        return conditions + TIMES_OF_DAY if calendar == OWN_DATE else conditions

    def spelt(self, day: date) -> str:
        """A day as an expression whose type is date."""
        offset = (day - self.today).days
        sign = "+" if offset > 0 else "-"
        relative = f"current_date {sign} {abs(offset)}" if offset else "current_date"
        return self.chance.choice([relative, f"date '{day}'"])

    def span(self, calendar: str, *, in_weeks: bool) -> Span:
        chance = self.chance
        latest_start = 12 if calendar == SHIP_DATE else 0
        length = chance.choice([1, 2, 3, 5, 7, 10, 14, 21])
        if chance.random() < 0.3:
            last = self.today + timedelta(chance.choice([0, 0, 0, 3]))
            first = self.today - timedelta(length - 1)
        else:
            first = self.today + timedelta(chance.randint(-DAYS - 2, latest_start))
            last = first + timedelta(length - 1)
        if in_weeks:
            first -= timedelta(first.weekday() + 7)
            last -= timedelta(last.isoweekday() % 7)
        return Span(first, last)

    def range(self, calendar: str, *, in_weeks: bool) -> Range:
        """With `in_weeks`, the days that are drawn run from a Monday to a Sunday."""
        span = self.span(calendar, in_weeks=in_weeks)
        forms = {self.by_parameters: 5, self.by_dates: 4, self.in_pieces: 1, self.unbounded: 0.5}
        if calendar == OWN_DATE:
            forms[self.by_times] = 3
        form = self.chance.choices(list(forms), list(forms.values()))[0]
        return form(calendar, span)

    def bounded(self, calendar: str, start: str, end: str) -> Range:
        """The range between two conditions, or now and then one of them alone."""
        sides = self.chance.choices(["both", "start", "end"], [14, 5, 1])[0]
        texts = {"both": [start, end], "start": [start], "end": [end]}[sides]
        conditions: list[Condition] = [Comparison(text, calendar=calendar) for text in texts]
        return Range(calendar, conditions, has_start=sides != "end", has_end=sides != "start")

    def by_parameters(self, calendar: str, span: Span) -> Range:
        days = self.bounded(calendar, f"{calendar} >= '{span.first}'", f"{calendar} <= '{span.last}'")
        parameters = {
            "from": str(span.first) if days.has_start else None,
            "to": str(span.last) if days.has_end else None,
        }
        if parameters["from"] == parameters["to"]:
            parameters = {"date": str(span.first)}
        if calendar != OWN_DATE:
            parameters["date_field"] = calendar
        return Range(calendar, days.conditions, parameters, days.has_start, days.has_end)

    def by_dates(self, calendar: str, span: Span) -> Range:
        day = timedelta(1)
        starts = [
            f"{calendar} >= {self.spelt(span.first)}",
            f"{calendar} > {self.spelt(span.first - day)}",
            f"{self.spelt(span.first)} <= {calendar}",
            f"{calendar} >= date_trunc('week', {self.spelt(span.first)})",
            f"date_trunc('month', {calendar}) >= '{span.first.replace(day=1)}'",
        ]
        ends = [f"{calendar} <= {self.spelt(span.last)}", f"{calendar} < {self.spelt(span.last + day)}"]
        return self.bounded(calendar, self.chance.choice(starts), self.chance.choice(ends))

    def by_times(self, calendar: str, span: Span) -> Range:
        """A time goes by its day beside a plain date, and not beside a midnight."""
        day = timedelta(1)
        after = self.chance.choice([">", ">="])
        before = self.chance.choice(["<", "<="])
        age = (self.today - span.first).days
        starts = [
            f"@by_day(ordered_at) >= {self.spelt(span.first)}",
            f"@by_day(ordered_at) > '{span.first - day}'",
            f"ordered_at {after} '{span.first} 09:00'",
            f"ordered_at {after} date_trunc('day', now()) - interval '{age} days'",
            f"ordered_at {after} date_trunc('week', {self.spelt(span.first)})",
            f"ordered_at {after} current_date - interval '{age} days'",
        ]
        ends = [
            f"@by_day(ordered_at) <= {self.spelt(span.last)}",
            f"@by_day(ordered_at) < '{span.last + day}'",
            f"ordered_at {before} '{span.last} 21:00'",
            f"ordered_at {before} date_trunc('day', {self.spelt(span.last + day)})",
            f"ordered_at {before} date_trunc('week', {self.spelt(span.last + 7 * day)})",
            f"ordered_at {before} date '{span.last}' + interval '1 day'",
        ]
        return self.bounded(calendar, self.chance.choice(starts), self.chance.choice(ends))

    def in_pieces(self, calendar: str, span: Span) -> Range:
        """Two periods, or three single days."""
        earlier = span.first - timedelta(7)
        if self.chance.random() < 0.4:
            days = ", ".join(self.spelt(day) for day in (earlier, span.first, span.last))
            return Range(calendar, [Comparison(f"{calendar} in ({days})", calendar=calendar)])
        left = [Comparison(f"{calendar} between '{earlier}' and '{earlier + timedelta(2)}'", calendar=calendar)]
        right = [Comparison(f"{calendar} between '{span.first}' and '{span.last}'", calendar=calendar)]
        if self.chance.random() < 0.3:
            left.append(Comparison("total >= 50"))
        return Range(calendar, [Either(left, right)])

    def unbounded(self, calendar: str, _: Span) -> Range:
        return Range(calendar, [], has_start=False, has_end=False)
