// The shapes that the server sends. openapi.yaml is their source.
/* exported tableOf */

/** @typedef {{tool: string, input: unknown}} Call */
/** @typedef {Call & {id?: string, result?: unknown, error?: string, items_read?: number, description: Description}} Evidence */

/**
 * @typedef {object} Reply
 * @property {string} answer
 * @property {"complete" | "partial" | "refused" | "unverified"} status
 * @property {string | null} reason
 * @property {string | null} notice How `answer` starts.
 * @property {boolean} [is_worded] False where the model failed, and `answer` only lists the results.
 * @property {string[]} unverified_figures
 * @property {Evidence[]} evidence
 * @property {string} request_id
 */

/**
 * What a result is, in the reader's language. The page presents this, and words nothing from a call or a column's name.
 * @typedef {object} Description
 * @property {string} title
 * @property {[string | null, string | null][]} periods The days that the figures cover. None means all time.
 * @property {string | null} date_label
 * @property {ColumnDescription[]} columns
 * @property {string[]} counted
 * @property {string[]} warnings Why the result is partial, or failed.
 * @property {string[]} remarks
 * @property {string | null} as_of
 * @property {number | null} rows Of the whole result, which may be more than were sent.
 * @property {boolean} is_too_long_to_export
 * @property {boolean} is_ranking
 * @property {boolean} is_relative Whether the call's dates move with the clock.
 * @property {string} file_name
 * @property {object | null} call The call with its dates resolved, to be sent back as it is.
 */

/**
 * @typedef {object} ColumnDescription
 * @property {string} label
 * @property {"key" | "figure" | "field"} role
 * @property {"count" | "money" | "ratio" | "percent" | "duration" | null} unit
 * @property {string | null} currency
 * @property {number | null} currency_column
 * @property {Period | null} period
 * @property {Record<string, string>} values Labels for the values of a closed list.
 */

/** @typedef {"year" | "quarter" | "month" | "week" | "day" | "hour" | "minute"} Span A value is the span's start. */
/** @typedef {"year_number" | "quarter_of_year" | "month_of_year" | "week_of_year" | "day_of_month" | "weekday" | "hour_of_day"} DatePart */
/** @typedef {Span | DatePart} Period */

/** @typedef {unknown[]} Row */

/**
 * What the built-in tools return. A tool written by hand may return any JSON.
 * @typedef {object} Table
 * @property {string[]} types
 * @property {Row[]} rows
 * @property {boolean} complete
 * @property {{timezone: string}} read
 * @property {unknown[]} [clipped] The periods of which only a part was counted.
 */

/**
 * @param {Evidence} evidence
 * @returns {Table | null} Null for a failed call, and for a tool written by hand.
 */
function tableOf({ description, result }) {
  return description.call && result ? /** @type {Table} */ (result) : null;
}
