// Numbers and durations as text, by their unit.
/* exported formatCount, numberFormat, tickFormat, durationSeconds, formatDuration, durationUnit */

/** @typedef {{text: string, isRounded: boolean}} Formatted */

const DECIMAL = /^-?\d+(?:\.(\d+))?$/;
/** A number with no more places than this was stored or rounded so on purpose. One with more is a quotient. */
const MOST_KEPT_PLACES = 4;
const QUOTIENT_PLACES = 2;

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString(language);
}

/** @param {unknown} value */
function decimalPlaces(value) {
  return DECIMAL.exec(String(value))?.[1]?.replace(/0+$/, "").length ?? 0;
}

/** @type {Map<string, Intl.NumberFormat>} Making a formatter takes far longer than using it. */
const numberFormatters = new Map();

/** @param {Intl.NumberFormatOptions} options */
function numberFormatter(options) {
  const key = JSON.stringify(options);
  const formatter = numberFormatters.get(key) ?? new Intl.NumberFormat(language, options);
  numberFormatters.set(key, formatter);
  return formatter;
}

/**
 * @param {ColumnDescription["unit"]} unit
 * @param {string | null} currency
 * @returns {Intl.NumberFormatOptions}
 */
function unitStyle(unit, currency) {
  if (unit === "ratio") return { style: "percent" };
  if (unit === "percent") return { style: "unit", unit: "percent" };
  // Intl throws on anything but three letters, and a row may hold anything.
  if (unit === "money" && currency && /^[a-z]{3}$/i.test(currency)) return { style: "currency", currency };
  return {};
}

/**
 * How a column's numbers are written. They all get the same places, so that they line up.
 * @param {ColumnDescription} column
 * @param {unknown[]} values All of the column's.
 * @returns {(value: unknown, currency: string | null) => Formatted}
 */
function numberFormat({ unit, role }, values) {
  const longest = values.reduce((/** @type {number} */ most, value) => Math.max(most, decimalPlaces(value)), 0);
  const columnPlaces = longest > MOST_KEPT_PLACES ? QUOTIENT_PLACES : longest;
  // Order 10248 is a name, not an amount.
  const isAmount = unit !== null || role === "figure";

  /** @param {Intl.NumberFormatOptions} style */
  const placesFor = (style) => {
    if (style.currency) return numberFormatter(style).resolvedOptions().maximumFractionDigits ?? 0;
    if (unit === "money") return longest === 0 ? 0 : 2;
    return unit === "ratio" || unit === "percent" ? 1 : columnPlaces;
  };

  return (value, currency) => {
    const digits = /** @type {`${number}`} */ (String(value));
    if (!DECIMAL.test(digits) || (!isAmount && decimalPlaces(digits) <= MOST_KEPT_PLACES)) {
      return { text: digits, isRounded: false };
    }
    const style = unitStyle(unit, currency);
    const places = placesFor(style);
    const keptPlaces = unit === "ratio" ? places + 2 : places;
    const isRounded = decimalPlaces(digits) > keptPlaces;
    // A small amount must not read as none.
    const wouldVanish = isRounded && Math.abs(Number(digits)) < 0.5 * 10 ** -keptPlaces;
    const precision = wouldVanish
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: places, maximumFractionDigits: places };
    // Given a string, Intl keeps every digit. A float holds 15, and DynamoDB 38.
    return { text: numberFormatter({ ...style, ...precision }).format(digits), isRounded };
  };
}

/**
 * The short form for a chart's axis, such as $1.5K.
 * @param {Intl.NumberFormatOptions} style
 */
function tickFormat(style) {
  return numberFormatter({ ...style, notation: "compact", maximumSignificantDigits: 3 }).format;
}

/** As in PostgreSQL, a month of an interval is 30 days where it must be compared. */
const DURATION_UNITS = [
  { unit: "month", seconds: 30 * 86_400 },
  { unit: "day", seconds: 86_400 },
  { unit: "hour", seconds: 3600 },
  { unit: "minute", seconds: 60 },
  { unit: "second", seconds: 1 },
];

/**
 * @param {string} interval Such as "1 day 04:11:41.5".
 * @returns {number[]} An amount for each of `DURATION_UNITS`.
 */
function durationParts(interval) {
  const months = Number(/(-?[\d.]+) month/.exec(interval)?.[1] ?? 0);
  const days = Number(/(-?[\d.]+) day/.exec(interval)?.[1] ?? 0);
  const [, minus, ...clock] = /(-?)(\d+):(\d+):([\d.]+)/.exec(interval) ?? ["", "", "0", "0", "0"];
  return [months, days, ...clock.map((part) => (minus ? -Number(part) : Number(part)))];
}

/** @param {string} interval */
function durationSeconds(interval) {
  const parts = durationParts(interval);
  return DURATION_UNITS.reduce((sum, { seconds }, i) => sum + seconds * (parts[i] ?? 0), 0);
}

/**
 * The largest unit, up to a day, of which a duration holds at least two.
 * @param {number} length In seconds.
 */
function durationUnit(length) {
  return DURATION_UNITS.slice(1).find(({ seconds }) => length >= 2 * seconds) ?? { unit: "second", seconds: 1 };
}

/**
 * The two largest units of an interval, such as "1 day 4 hr".
 * @param {string} interval
 * @returns {Formatted}
 */
function formatDuration(interval) {
  const parts = durationParts(interval);
  const first = parts.findIndex((amount) => amount !== 0);
  if (first < 0) return { text: "0", isRounded: false };
  const texts = DURATION_UNITS.flatMap(({ unit }, i) => {
    const amount = parts[i] ?? 0;
    const isShown = amount !== 0 && i <= first + 1;
    return isShown ? [numberFormatter({ style: "unit", unit, maximumFractionDigits: 1 }).format(amount)] : [];
  });
  const isRounded = parts.some((amount, i) => (i > first + 1 ? amount !== 0 : decimalPlaces(amount) > 1));
  return { text: words.duration(texts), isRounded };
}
