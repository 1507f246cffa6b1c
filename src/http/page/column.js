// One column of a result: its description joined to its values, for the table and the charts to share.
/* exported Column */

/** @type {(Period | null)[]} The periods that a range of whole days can hold only a part of. */
const CLIPPABLE = [
  "year",
  "quarter",
  "month",
  "week",
  "year_number",
  "quarter_of_year",
  "month_of_year",
  "week_of_year",
];

class Column {
  /**
   * @param {Table} table
   * @param {ColumnDescription} described
   * @param {number} index
   */
  constructor(table, described, index) {
    this.index = index;
    this.described = described;
    this.label = described.label;
    this.role = described.role;
    this.period = described.period;
    this.type = table.types[index] ?? "text";
    this.values = table.rows.map((row) => row[index] ?? null);
    this.clipped = CLIPPABLE.includes(this.period) ? (table.clipped ?? []) : [];
    this.formatNumber = numberFormat(described, this.values);
    this.isQuantity = this.period === null && (this.type === "number" || this.type === "interval");
  }

  /** @param {Row} row */
  value(row) {
    return row[this.index] ?? null;
  }

  distinctValues() {
    return [...new Set(this.values.map((value) => JSON.stringify(value)))].map((text) => JSON.parse(text));
  }

  /** @param {Row} row */
  currency(row) {
    const { currency, currency_column: holder } = this.described;
    return typeof holder === "number" ? String(row[holder] ?? "") : currency;
  }

  /**
   * Whether the cell names a period of which only a part was counted.
   * @param {Row} row
   */
  isClipped(row) {
    return this.role === "key" && this.clipped.includes(this.value(row));
  }

  /**
   * The cell's size, for placing a mark. A float will do for that, but is never shown.
   * @param {Row} row
   */
  magnitude(row) {
    const value = this.value(row);
    if (value === null) return null;
    return this.type === "interval" ? durationSeconds(String(value)) : Number(value);
  }

  /**
   * Where the cell's period lies along an axis: in milliseconds for a span, and as its number for a part of a date.
   * @param {Row} row
   * @returns {number} NaN if the row has no such period.
   */
  position(row) {
    const value = this.value(row);
    return isSpan(this.period) ? wallTime(value) : Number(value ?? NaN);
  }

  /** @param {Row} row */
  text(row) {
    const { text } = this.format(row);
    return this.isClipped(row) ? words.partOf(text) : text;
  }

  /**
   * For an axis.
   * @param {Row} row
   */
  shortText(row) {
    return this.period ? formatShortPeriod(this.period, this.value(row)) : this.text(row);
  }

  /**
   * @param {Row} row
   * @returns {Formatted}
   */
  format(row) {
    const value = this.value(row);
    const plain = (/** @type {string} */ text) => ({ text, isRounded: false });
    if (value === null) return plain(this.role === "key" ? words.none : "—");
    if (Array.isArray(value)) return plain(value.map((item) => this.labelOf(item)).join(words.comma));
    if (Object.hasOwn(this.described.values, String(value))) return plain(this.labelOf(value));
    if (typeof value === "boolean") return plain(value ? words.yes : words.no);
    if (this.period) return plain(formatPeriod(this.period, value));
    if (this.type === "date" || this.type === "time") return formatTime(String(value));
    if (this.type === "interval") return formatDuration(String(value));
    if (this.type === "number") return this.formatNumber(value, this.currency(row));
    return plain(String(value));
  }

  /** @param {unknown} value */
  labelOf(value) {
    const { values } = this.described;
    const name = String(value);
    // A row may hold "constructor", which every object has.
    return (Object.hasOwn(values, name) && values[name]) || name;
  }
}
