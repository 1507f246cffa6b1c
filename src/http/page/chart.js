// Which chart suits a result, and the frame around it. Floats place the marks; every value shown is the table's own text.
// Positions are percentages, so a chart follows its width without being drawn again, and its text keeps its size.
/* exported planChart, chart, percent, extent, keyText, legendEntry, MOST_COLOURS */

/**
 * @typedef {object} ChartPlan
 * @property {Column[]} keys
 * @property {Column[]} figures
 * @property {boolean} needsAllRows Whether the chart would mislead if rows were missing.
 * @property {(figure: Column, rows: Row[], readout: HTMLElement) => Drawing} draw
 */

/** @typedef {{plot: HTMLElement, legend?: HTMLElement[], omissions?: (string | false)[]}} Drawing */

/** As many as the style sheet has. */
const MOST_COLOURS = 8;
/** Fewer dates than this read better as bars. */
const FEWEST_LINE_DATES = 4;
/** So do the days of a week and the months of a year. */
const FEWEST_LINE_DATE_PARTS = 13;
const MOST_HEAT_ROWS = 31;

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {Description} description
 * @returns {ChartPlan | null}
 */
function planChart(columns, rows, description) {
  const hasAllRows = description.rows === rows.length;
  // A key with one value tells no rows apart.
  const isConstant = (/** @type {Column} */ key) => hasAllRows && key.distinctValues().length === 1;
  const keys = columns.filter((column) => column.role === "key" && !isConstant(column));
  const figures = columns.filter((column) => isChartable(column, rows));
  if (keys.length === 0 || figures.length === 0 || rows.length < 2) return null;

  const grid = heatAxes(keys);
  // The five busiest hours are a ranking. All the hours, however sorted, are a map.
  if (grid && (!description.is_ranking || (hasAllRows && rows.length > MOST_BARS))) {
    return { keys, figures, needsAllRows: true, draw: (...parts) => heatMap(grid, ...parts) };
  }
  const axis = description.is_ranking ? undefined : timeAxis(keys);
  if (axis) {
    const others = keys.filter((key) => key !== axis);
    return { keys, figures, needsAllRows: true, draw: (...parts) => lineChart(axis, others, ...parts) };
  }
  const order = description.is_ranking ? "ranked" : "unranked";
  return { keys, figures, needsAllRows: false, draw: (figure, all) => barChart(keys, order, figure, all) };
}

/**
 * @param {Column} column
 * @param {Row[]} rows
 */
function isChartable(column, rows) {
  if (column.role !== "figure" || !column.isQuantity || column.values.every((value) => value === null)) return false;
  // On one scale, 100 yen would look as large as 100 dollars.
  return new Set(rows.map((row) => column.currency(row))).size === 1;
}

/**
 * Hours of the day go across, and another period down: weekday by hour, for one.
 * @param {Column[]} keys
 */
function heatAxes(keys) {
  const across = keys.find((key) => key.period === "hour_of_day");
  const down = keys.find((key) => key !== across && key.period !== null);
  return keys.length === 2 && across && down && down.distinctValues().length <= MOST_HEAT_ROWS
    ? { across, down }
    : null;
}

/**
 * The key that a line runs along: of those that are periods, the one with the most values.
 * @param {Column[]} keys
 */
function timeAxis(keys) {
  const periods = keys.filter((key) => key.period !== null);
  const [axis] = periods.sort((a, b) => b.distinctValues().length - a.distinctValues().length);
  if (!axis) return undefined;
  const fewestAlone = isSpan(axis.period) ? FEWEST_LINE_DATES : FEWEST_LINE_DATE_PARTS;
  const count = axis.distinctValues().filter((value) => value !== null).length;
  return count >= (keys.length > 1 ? 2 : fewestAlone) ? axis : undefined;
}

/**
 * @param {ChartPlan} plan
 * @param {Row[]} rows
 * @param {Description} description
 */
function chart({ keys, figures, draw }, rows, description) {
  const keyLabels = keys.map((key) => key.label).join(words.comma);
  const readout = html("span", { class: "readout", "aria-hidden": "true" });
  const body = html("div");
  // Figures seldom share a unit, so they take turns and never share an axis.
  const choices = figures.map((figure) => button({}, () => show(figure), figure.label));

  const show = (/** @type {Column} */ figure) => {
    choices.forEach((choice, i) => choice.setAttribute("aria-pressed", String(figures[i] === figure)));
    readout.replaceChildren();
    const { plot, legend = [], omissions = [] } = draw(figure, rows, readout);
    showChildren(
      body,
      html("div", { role: "img", "aria-label": words.chartOf(figure.label, keyLabels) }, plot),
      legend.length > 0 && html("ul", { class: "legend", "aria-label": words.legend }, ...legend),
      ...omissions.map((omission) => omission && html("p", { class: "omission" }, omission)),
    );
  };
  const rankedBy = description.is_ranking ? figures.find((figure) => isSortedBy(figure, rows)) : undefined;
  const first = rankedBy ?? figures[0];
  if (first) show(first);

  const caption =
    choices.length > 1
      ? html("span", { class: "choices", role: "group", "aria-label": words.chartFigure }, ...choices)
      : html("span", {}, first?.label);
  return html("figure", { class: "chart" }, html("figcaption", {}, caption, readout), body);
}

/**
 * @param {Column} figure
 * @param {Row[]} rows
 */
function isSortedBy(figure, rows) {
  const sizes = rows.flatMap((row) => figure.magnitude(row) ?? []);
  const steps = sizes.slice(1).map((size, i) => size - (sizes[i] ?? size));
  return steps.every((step) => step <= 0) || steps.every((step) => step >= 0);
}

/**
 * The least and greatest value, zero included: an axis that starts elsewhere makes a small change look large.
 * @param {(number | null)[]} sizes
 */
function extent(sizes) {
  const known = sizes.map((size) => size ?? 0);
  const low = Math.min(0, ...known);
  const high = Math.max(0, ...known);
  return { low, high: low === high ? 1 : high };
}

/** @param {number} share */
function percent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/**
 * @param {Column[]} keys
 * @param {Row} row
 */
function keyText(keys, row) {
  return keys.map((key) => key.text(row)).join(" · ");
}

/**
 * @param {number} colour
 * @param {Child[]} children
 */
function legendEntry(colour, ...children) {
  return html("li", { class: `colour-${colour}` }, ...children);
}
