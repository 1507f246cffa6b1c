"""A throwaway PostgreSQL that has dynask's deliberate differences. Needs Debian's `postgresql`, 14 or later."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

# Runs a script, and gives what it printed.
Psql = Callable[[str], str]

ZONE = "Asia/Tokyo"
SETTINGS = {"listen_addresses": "", "fsync": "off", "jit": "off", "timezone": ZONE, "search_path": "dynask,pg_catalog"}

# `@name(x)` in an expression is `(x)` to dynask, and a call of that function to PostgreSQL.
TRANSLATIONS = """
create schema dynask;
-- There is one type of number, so 1 / 3 is not 0.
create function exact(numeric) returns numeric return $1;
-- Division by zero is null.
create function divide(numeric, numeric) returns numeric return numeric_div($1, nullif($2, 0));
create function mod(numeric, numeric) returns numeric return numeric_mod($1, nullif($2, 0));
create operator / (function = divide, leftarg = numeric, rightarg = numeric);
create operator % (function = mod, leftarg = numeric, rightarg = numeric);
-- A fraction of a month is kept to the microsecond, where PostgreSQL rounds it to a millionth of a day.
create function divide(interval, numeric) returns interval return (
    select interval '1 month' * div(m, d) + interval_div($1 - interval '1 month' * m + interval '30 days' * (m % d), d)
    from (select extract(year from $1) * 12 + extract(month from $1) as m, nullif($2, 0) as d) parts);
create operator / (function = divide, leftarg = interval, rightarg = numeric);
-- A sum or mean of intervals shows each 24 hours as a day.
create function in_days(interval) returns interval return justify_hours($1);
-- A time compared with a date is compared by its day.
create function by_day(timestamptz) returns date return $1::date;
-- date_trunc to a day or more, and a date plus a constant of whole days or months, are dates.
create function as_date(anyelement) returns date language sql as 'select $1::date';
-- A sum of no rows is 0.
create aggregate sum(numeric) (sfunc = numeric_add, stype = numeric, initcond = 0);
create aggregate sum(interval) (sfunc = interval_pl, stype = interval, initcond = 0);
-- ilike compares after NFKC.
create function nfkc(text) returns text return normalize($1, nfkc);
-- As text, a number has no trailing zeros, and a time is in ISO 8601.
create function trimmed(numeric) returns numeric return trim_scale($1);
create function iso(anyelement) returns text language sql as $$select to_json($1) #>> '{}'$$;
-- Letter case follows Unicode's full rules, as under an ICU collation: ß becomes SS.
create function upper(text) returns text strict language plpgsql
    as 'begin return pg_catalog.upper($1 collate "und-x-icu"); end';
create function lower(text) returns text strict language plpgsql
    as 'begin return pg_catalog.lower($1 collate "und-x-icu"); end';
"""
REWRITES = {
    "nulls come last either way": (r" desc\b(?! nulls)", " desc nulls last"),
    "names of days and months are not padded": (r"(?<!FM)\b(Month|MONTH|Day|DAY)\b", r"FM\1"),
    "floats are exact": (r"::float\b", "::numeric"),
    "median exists": (r"median\(", "percentile_cont(0.5) within group (order by "),
    "string_agg sorts unless told how": (
        r"string_agg\(((?:distinct )?)(\w+), '/'\)",
        r"string_agg(\1\2, '/' order by \2)",
    ),
}


def for_dynask(expression: str) -> str:
    return re.sub(r"@\w+", "", expression)


def for_postgres(expression: str) -> str:
    for pattern, replacement in REWRITES.values():
        expression = re.sub(pattern, replacement, expression)
    return expression.replace("@", "")


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@contextmanager
def running() -> Iterator[Psql]:
    """Starts a throwaway server, which listens only on a socket in a private folder."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not found:
        pytest.fail("PostgreSQL is missing: run `apt-get install postgresql`", pytrace=False)
    # PostgreSQL will not run as root, and its own user cannot enter pytest's folders.
    user = "postgres" if os.geteuid() == 0 else None
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dynask-pg-", dir="/tmp"))
        if user:
            shutil.chown(folder, user)
        env = {"PGDATA": f"{folder}/data", "PGHOST": folder, "PGUSER": "postgres", "PGCLIENTENCODING": "UTF8"}

        def run(program: str, *arguments: str, script: str = "") -> str:
            command = [found[-1].with_name(program), *arguments]
            done = subprocess.run(
                command,
                input=script,
                env=env,
                cwd=folder,
                user=user,
                capture_output=True,
                encoding="utf-8",
                check=False,
            )
            assert done.returncode == 0, done.stdout[-1000:] + done.stderr
            return done.stdout

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--lc-ctype=C.UTF-8", "--no-sync")
        options = " ".join(f"-c {name}={value}" for name, value in SETTINGS.items())
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} {options}")
        cleanup.callback(run, "pg_ctl", "stop", "-m", "immediate")

        def psql(script: str) -> str:
            return run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", script=script)

        psql(TRANSLATIONS)
        yield psql
