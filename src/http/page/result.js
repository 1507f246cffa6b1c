// One tool call as a card: its caveats, chart, table, download, and how it was worked out.
/* exported pendingCard, resultCard */

/**
 * What the built-in tools return. A tool written by hand may return any JSON.
 * @typedef {object} Table
 * @property {string[]} columns
 * @property {string[]} types
 * @property {unknown[][]} rows
 * @property {number | null} count Matches before the limit; null where the read stopped early.
 * @property {boolean} complete
 * @property {string} [reason]
 * @property {[string, string][]} [covered]
 * @property {Read} read
 * @property {Record<string, number>} [skipped]
 * @property {Record<string, number>} [left_out]
 * @property {unknown[]} [clipped]
 * @property {number} [filled]
 * @property {string[]} [notes]
 */

/**
 * @typedef {object} Read
 * @property {string} index
 * @property {string} timezone
 * @property {string} [date_field]
 * @property {string} [from]
 * @property {string} [to]
 * @property {Record<string, unknown[]>} [listed]
 */

const LONGEST_UNWRAPPED = 40;

/** The inputs that shape a result, in the order in which they apply. */
const SHAPING = {
  fields: words.fields,
  group_by: words.groupBy,
  fill: words.fill,
  metrics: words.metrics,
  having: words.having,
  order_by: words.orderBy,
  limit_by: words.limitBy,
  then: words.secondStage,
};

/** @param {Call} call */
function datasetOf(call) {
  return formatName(call.tool.replace(/^(query|aggregate)_/, ""));
}

/**
 * @param {unknown} result
 * @returns {result is Table}
 */
function isTable(result) {
  const { columns, types, rows, read } = Object(result);
  return [columns, types, rows].every(Array.isArray) && rows.every(Array.isArray) && Boolean(read);
}

/** @param {Call} call */
function pendingCard(call) {
  return html("p", { class: "card pending working" }, words.reading(datasetOf(call)));
}

/**
 * @param {Evidence} evidence
 * @param {() => Promise<void>} download Saves all the rows, or rejects with the reason why not.
 */
function resultCard(evidence, download) {
  const { result, error } = evidence;
  const title = html("h3", {}, datasetOf(evidence));
  if (error !== undefined) {
    // Folded, since the model mostly corrects its call; where it does not, the reply is marked partial.
    const summary = html("summary", {}, `${words.lookupFailed} (${datasetOf(evidence)})`);
    const facts = factList([[words.call, exactCall(evidence)]]);
    return html("details", { class: "card failed" }, summary, html("p", {}, error), facts);
  }
  if (!isTable(result)) {
    const text = typeof result === "string" ? result : JSON.stringify(result, null, 2);
    const body = html("pre", { tabindex: 0 }, text);
    return html("section", { class: "card" }, html("header", {}, title), body, workings(evidence));
  }

  const days = formatDays(result.read.from, result.read.to);
  const scope = html("p", {}, [days, rowCount(result)].filter(Boolean).join(" · "));
  const problem = html("p", { class: "caveat bad", role: "alert", hidden: "" });
  const hasRows = result.rows.length > 0;
  const { group_by: groups } = evidence.input.then ?? evidence.input;
  const keys = groups ? [groups].flat().length : 0;
  return html(
    "section",
    { class: result.complete ? "card" : "card incomplete" },
    html("header", {}, title, scope, hasRows && downloadButton(download, problem)),
    problem,
    ...caveats(result).map((caveat) => html("p", { class: "caveat" }, caveat)),
    chart(result, keys),
    hasRows ? dataTable(result, keys, datasetOf(evidence)) : html("p", { class: "aside" }, words.noRows),
    Boolean(result.clipped?.length) && html("p", { class: "aside" }, words.clipped),
    workings(evidence, result),
  );
}

/** @param {Table} table */
function rowCount({ rows, count }) {
  const shown = formatNumber(rows.length);
  if (count === null) return words.firstRows(shown);
  return count > rows.length ? words.rowsOf(shown, formatNumber(count)) : words.rows(shown);
}

/**
 * Whatever makes the figures less than they seem. These are never folded away.
 * @param {Table} table
 */
function caveats({ complete, reason, covered = [], skipped = {}, left_out = {} }) {
  const counts = (/** @type {Record<string, number>} */ byName) =>
    Object.entries(byName)
      .map(([name, n]) => `${formatName(name)} (${formatNumber(n)})`)
      .join(words.comma);
  const days = covered.map(([from, to]) => formatDays(from, to)).join(words.comma);
  return [
    !complete && (days ? words.covered(days) : reason !== "skipped_values" && words.incomplete),
    counts(skipped) && words.skipped(counts(skipped)),
    counts(left_out) && words.leftOut(counts(left_out)),
  ].filter(Boolean);
}

/**
 * @param {Table} table
 * @param {number} keys
 * @param {string} name
 */
function dataTable(table, keys, name) {
  const headings = table.columns.map((column, i) =>
    html("th", { scope: "col", class: table.types[i] ?? "" }, formatName(column)),
  );
  const formats = table.columns.map((_, i) => columnFormat(table, i));
  const rows = table.rows.map((row) => {
    const cells = formats.map((format, i) => {
      const text = format(row[i]);
      const cell = html("td", { class: table.types[i] ?? "" }, text, i < keys && isClipped(table, row[i]) && " *");
      if (text.length > LONGEST_UNWRAPPED) cell.classList.add("long");
      if (typeof row[i] === "string" && row[i] !== text) cell.title = row[i];
      return cell;
    });
    return html("tr", {}, ...cells);
  });
  const isHeadline = rows.length === 1 && headings.length <= 4 && table.types.every((type) => type === "number");
  const body = [html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows)];
  // The frame takes focus so that the keyboard can scroll it.
  return html(
    "div",
    { class: "rows", role: "group", "aria-label": name, tabindex: 0 },
    html("table", isHeadline ? { class: "headline" } : {}, ...body),
  );
}

/**
 * @param {() => Promise<void>} download
 * @param {HTMLElement} problem
 */
function downloadButton(download, problem) {
  const button = html("button", { type: "button" }, words.download);
  // Not `disabled`, which would take the keyboard's focus away.
  const setBusy = (/** @type {boolean} */ busy) => {
    button.setAttribute("aria-disabled", String(busy));
    button.textContent = busy ? words.downloading : words.download;
  };
  button.addEventListener("click", async () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    problem.hidden = true;
    setBusy(true);
    try {
      await download();
    } catch (error) {
      problem.textContent = `${words.downloadFailed} ${explain(error)}`;
      problem.hidden = false;
    }
    setBusy(false);
  });
  return button;
}

/**
 * "How this was worked out". Dates and index are what the server says it read, not what the model asked for.
 * @param {Evidence} evidence
 * @param {Table} [table]
 */
function workings(evidence, table) {
  const { items_read: items, read_units: units } = evidence;
  const cost = [
    typeof items === "number" && words.itemsRead(formatNumber(items)),
    typeof units === "number" && words.readUnits(formatNumber(units)),
  ];
  const facts = factList([
    ...(table ? tableFacts(evidence.input, table) : []),
    [words.cost, [cost.filter(Boolean).join(words.comma)]],
    [words.call, exactCall(evidence)],
  ]);
  return html("details", { class: "workings" }, html("summary", {}, words.how), facts);
}

/**
 * @param {Input} input
 * @param {Table} table
 * @returns {[string, Child[]][]}
 */
function tableFacts(input, { read, reason, filled, notes = [] }) {
  const days = formatDays(read.from, read.to);
  const equalities = (/** @type {[string, unknown][]} */ pairs) =>
    pairs.map(([field, values]) => `${field} = ${[values].flat().join(" | ")}`);
  // An input that not every tool has is the parameter of a field, such as `status`, and so a filter.
  const parameters = Object.entries(input).filter(
    ([name, value]) => !settings.parameters.includes(name) && value !== null,
  );
  return [
    [words.dates, [days && read.date_field ? `${days} (${formatName(read.date_field)})` : days]],
    [words.timezone, [read.timezone]],
    [words.filters, code([...equalities(parameters), input.where])],
    ...Object.entries(SHAPING).map(([name, label]) => /** @type {[string, Child[]]} */ ([label, code(input[name])])),
    [words.filled, [Boolean(filled) && formatNumber(filled)]],
    [words.index, [read.index]],
    [words.listed, code(equalities(Object.entries(read.listed ?? {})))],
    [words.stoppedBy, [reason]],
    [words.notes, notes],
  ];
}

/** @param {unknown} input One expression, a list of them, or none. */
function code(input) {
  return [input]
    .flat()
    .filter((part) => part === false || part)
    .map((part) => html("code", {}, typeof part === "string" ? part : JSON.stringify(part)));
}

/** @param {Call} call */
function exactCall(call) {
  return code(`${call.tool} ${JSON.stringify(call.input)}`);
}

/** @param {[string, Child[]][]} facts A fact with nothing to say is left out. */
function factList(facts) {
  const entries = facts.flatMap(([label, values]) => {
    const lines = values.filter(Boolean).map((value) => html("div", {}, value));
    return lines.length ? [html("dt", {}, label), html("dd", {}, ...lines)] : [];
  });
  return html("dl", {}, ...entries);
}
