// Dates, times and periods as text.
/* exported SPAN_MILLISECONDS, isSpan, wallTime, formatPeriod, formatShortPeriod, formatTime, formatPeriods, formatMoment, dayIn */

const DAY_MILLISECONDS = 86_400_000;

/** @type {Record<Span, number>} The longest that each can be. */
const SPAN_MILLISECONDS = {
  year: 366 * DAY_MILLISECONDS,
  quarter: 92 * DAY_MILLISECONDS,
  month: 31 * DAY_MILLISECONDS,
  week: 7 * DAY_MILLISECONDS,
  day: DAY_MILLISECONDS,
  hour: 3_600_000,
  minute: 60_000,
};

/** @type {Intl.DateTimeFormatOptions} */
const DAY_STYLE = { year: "numeric", month: "short", day: "numeric" };
/** @type {Intl.DateTimeFormatOptions} */
const CLOCK_STYLE = { hour: "numeric", minute: "2-digit" };

/**
 * @param {Period | null} period
 * @returns {period is Span}
 */
function isSpan(period) {
  return period !== null && period in SPAN_MILLISECONDS;
}

/**
 * The server's dates and times are already in the shop's zone. Reading and printing them as UTC, without their offset,
 * keeps the browser's zone from shifting them.
 * @param {unknown} value
 * @returns {number} Milliseconds, or NaN for what is not a date.
 */
function wallTime(value) {
  const parts = /^(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?).*)?)?)?$/.exec(String(value));
  if (!parts) return NaN;
  const [, year, month = "01", day = "01", clock = "00:00"] = parts;
  return Date.parse(`${year}-${month}-${day}T${clock}Z`);
}

/** @type {Map<string, Intl.DateTimeFormat>} */
const wallFormatters = new Map();

/** @param {Intl.DateTimeFormatOptions} style */
function wallFormatter(style) {
  const key = JSON.stringify(style);
  const formatter = wallFormatters.get(key) ?? new Intl.DateTimeFormat(language, { ...style, timeZone: "UTC" });
  wallFormatters.set(key, formatter);
  return formatter;
}

/**
 * @param {Span} span
 * @param {number} start
 */
function formatSpan(span, start) {
  const date = new Date(start);
  switch (span) {
    case "year":
      return wallFormatter({ year: "numeric" }).format(start);
    case "quarter":
      return words.quarterOf(Math.floor(date.getUTCMonth() / 3) + 1, date.getUTCFullYear());
    case "month":
      return wallFormatter({ year: "numeric", month: "short" }).format(start);
    case "week":
      return words.weekOf(wallFormatter(DAY_STYLE).format(start));
    case "day":
      return wallFormatter({ ...DAY_STYLE, weekday: "short" }).format(start);
    case "hour":
    case "minute":
      return wallFormatter({ ...DAY_STYLE, ...CLOCK_STYLE }).format(start);
  }
}

/**
 * @param {DatePart} part
 * @param {number} n
 * @param {"long" | "short"} length
 */
function formatDatePart(part, n, length) {
  // The year 2023 began on a Sunday.
  switch (part) {
    case "year_number":
      return formatSpan("year", Date.UTC(n, 0));
    case "quarter_of_year":
      return words.quarter(n);
    case "month_of_year":
      return wallFormatter({ month: length }).format(Date.UTC(2023, n - 1));
    case "week_of_year":
      return words.weekNumber(n);
    case "day_of_month":
      return wallFormatter({ day: "numeric" }).format(Date.UTC(2023, 0, n));
    case "weekday":
      return wallFormatter({ weekday: length }).format(Date.UTC(2023, 0, 1 + n));
    case "hour_of_day":
      return wallFormatter({ hour: "numeric" }).format(Date.UTC(2023, 0, 1, n));
  }
}

/**
 * A value that is not of the period's kind is left as it is.
 * @param {Period} period
 * @param {unknown} value
 */
function formatPeriod(period, value) {
  if (isSpan(period)) return Number.isNaN(wallTime(value)) ? String(value) : formatSpan(period, wallTime(value));
  return /^\d{1,4}$/.test(String(value)) ? formatDatePart(period, Number(value), "long") : String(value);
}

/**
 * For an axis, under a heading that gives the year.
 * @param {Period} period
 * @param {unknown} value
 */
function formatShortPeriod(period, value) {
  if (!isSpan(period)) return formatDatePart(period, Number(value), "short");
  if (SPAN_MILLISECONDS[period] > SPAN_MILLISECONDS.week) return formatPeriod(period, value);
  const clock = SPAN_MILLISECONDS[period] < DAY_MILLISECONDS ? CLOCK_STYLE : {};
  return wallFormatter({ month: "short", day: "numeric", ...clock }).format(wallTime(value));
}

/**
 * A date, or a time to the minute.
 * @param {string} value
 * @returns {Formatted}
 */
function formatTime(value) {
  const time = wallTime(value);
  if (Number.isNaN(time)) return { text: value, isRounded: false };
  const hasClock = value.includes(":");
  const text = wallFormatter(hasClock ? { ...DAY_STYLE, ...CLOCK_STYLE } : DAY_STYLE).format(time);
  return { text, isRounded: hasClock };
}

/** @param {Description["periods"][number]} days */
function formatDays([first, last]) {
  const day = (/** @type {string} */ date) => formatTime(date).text;
  if (first === null) return last === null ? words.allTime : words.until(day(last));
  if (last === null) return words.since(day(first));
  if (first === last) return day(first);
  const isOneYear = first.slice(0, 4) === last.slice(0, 4);
  const withoutYear = (/** @type {string} */ date) =>
    wallFormatter({ month: "short", day: "numeric" }).format(wallTime(date));
  // The year is said once, on the side where the language puts it.
  if (!isOneYear) return words.range(day(first), day(last));
  return words.yearComesFirst ? words.range(day(first), withoutYear(last)) : words.range(withoutYear(first), day(last));
}

/**
 * @param {Description["periods"]} periods
 * @param {number} most With more periods than this, the text gives their number and their bounds.
 */
function formatPeriods(periods, most = Infinity) {
  if (periods.length === 0) return words.allTime;
  if (periods.length <= most) return words.periods(periods.map(formatDays));
  const bounds = formatDays([periods[0]?.[0] ?? null, periods.at(-1)?.[1] ?? null]);
  return words.separatePeriods(formatCount(periods.length), bounds);
}

/**
 * When something happened in this browser, by its own clock.
 * @param {number} time
 */
function formatMoment(time) {
  const isThisYear = new Date(time).getFullYear() === new Date().getFullYear();
  return new Date(time).toLocaleString(language, {
    ...DAY_STYLE,
    ...CLOCK_STYLE,
    year: isThisYear ? undefined : "numeric",
  });
}

/**
 * Names the day that a moment falls on in a zone, or in the browser's if it does not know that zone.
 * @param {string | undefined} timeZone
 * @param {number} time
 */
function dayIn(timeZone, time) {
  try {
    return new Date(time).toLocaleDateString("en", { timeZone });
  } catch {
    return new Date(time).toLocaleDateString("en");
  }
}
