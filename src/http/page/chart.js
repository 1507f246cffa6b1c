// A line or bar chart for a grouped result. Floats place the marks; every value shown is the table's own text.
// Positions are percentages, so a chart follows its width with no script and its text keeps its size.
/* exported chart, isClipped */

/**
 * @typedef {object} Point
 * @property {string} label
 * @property {number} time Milliseconds, or NaN where the label is not a date.
 * @property {number | null} value
 * @property {string} text
 * @property {boolean} clipped
 */

const MOST_BARS = 31;
const MOST_DOTS = 45;

/**
 * Whether a cell names a week or month of which only a part was counted.
 * @param {Table} table
 * @param {unknown} cell
 */
function isClipped(table, cell) {
  return table.clipped?.includes(cell) ?? false;
}

/**
 * The chart that suits a result, if one does.
 * @param {Table} table
 * @param {number} keys How many leading columns the rows are grouped by.
 */
function chart(table, keys) {
  const metrics = [...table.columns.keys()].filter(
    (column) => column >= keys && table.types[column] === "number" && table.rows.some((row) => row[column] !== null),
  );
  const first = metrics[0];
  if (keys === 0 || first === undefined || table.rows.length < 2) return null;
  const draw = isSeries(points(table, keys, first)) ? lineChart : barChart;
  if (draw === barChart && table.rows.length > MOST_BARS) return null;

  const nameOf = (/** @type {number} */ column) => formatName(table.columns[column] ?? "");
  const keyNames = table.columns.slice(0, keys).map(formatName).join(words.comma);
  const plot = html("div", { role: "img" });
  const readout = html("span", { class: "readout", "aria-hidden": "true" });
  // Metrics seldom share a unit, so they take turns and never share an axis.
  const choices = metrics.map((column) => {
    const choice = html("button", { type: "button" }, nameOf(column));
    choice.addEventListener("click", () => show(column));
    return choice;
  });
  const show = (/** @type {number} */ column) => {
    choices.forEach((choice, i) => choice.setAttribute("aria-pressed", String(metrics[i] === column)));
    plot.setAttribute("aria-label", words.chartOf(nameOf(column), keyNames));
    plot.replaceChildren(draw(points(table, keys, column), readout));
  };
  show(first);

  const legend =
    choices.length > 1
      ? html("span", { class: "choices", role: "group", "aria-label": words.chartMetric }, ...choices)
      : html("span", { class: "metric" }, nameOf(first));
  return html("figure", { class: "chart" }, html("figcaption", {}, legend, readout), plot);
}

/**
 * @param {Table} table
 * @param {number} keys
 * @param {number} metric
 * @returns {Point[]}
 */
function points(table, keys, metric) {
  const labels = table.columns.slice(0, keys).map((_, column) => columnFormat(table, column));
  const format = columnFormat(table, metric);
  const isDated = keys === 1 && ["date", "time", "text"].includes(table.types[0] ?? "");
  return table.rows.map((row) => {
    const clipped = row.slice(0, keys).some((cell) => isClipped(table, cell));
    const key = String(row[0]);
    return {
      label: labels.map((label, column) => label(row[column])).join(" · ") + (clipped ? " *" : ""),
      // Text counts too, since to_char gives months as 2026-12.
      time: isDated && /^\d{4}-\d\d(-\d\d(T.+)?)?$/.test(key) ? Date.parse(key) : NaN,
      value: row[metric] === null ? null : Number(row[metric]),
      text: format(row[metric]),
      clipped,
    };
  });
}

/**
 * Dates in order make a series. Dates in any other order are a ranking, such as the five best days.
 * @param {Point[]} all
 */
function isSeries(all) {
  const steps = timeSteps(all);
  return all.length > 3 && (steps.every((step) => step > 0) || steps.every((step) => step < 0));
}

/** @param {Point[]} all */
function timeSteps(all) {
  return all.slice(1).map((point, i) => point.time - (all[i]?.time ?? NaN));
}

/**
 * The least and greatest value, zero included: an axis that starts elsewhere makes a small change look large.
 * @param {Point[]} all
 */
function extent(all) {
  const values = all.map((point) => point.value ?? 0);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  return { low, high: low === high ? 1 : high };
}

/** @param {number} share */
function percent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/** @param {Point[]} all */
function barChart(all) {
  const { low, high } = extent(all);
  const rows = all.flatMap(({ label, value, text, clipped }) => {
    const bar = svg("rect", {
      class: clipped ? "bar clipped" : (value ?? 0) < 0 ? "bar negative" : "bar",
      x: percent((Math.min(0, value ?? 0) - low) / (high - low)),
      width: percent(Math.abs(value ?? 0) / (high - low)),
      height: "100%",
      rx: 3,
    });
    return [html("span", { title: label }, label), svg("svg", {}, bar), html("span", { class: "number" }, text)];
  });
  return html("div", { class: "bars" }, ...rows);
}

/**
 * Round axis values that enclose the points.
 * @param {Point[]} all
 */
function axis(all) {
  const { low, high } = extent(all);
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const finest = all.every((point) => Number.isInteger(point.value ?? 0)) ? 1 : 0;
  const step = Math.max(finest, power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10));
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return { ticks, bottom: first * step, top: last * step };
}

/**
 * @param {Point[]} unsorted
 * @param {HTMLElement} readout Shows the point nearest the pointer.
 */
function lineChart(unsorted, readout) {
  const all = [...unsorted].sort((a, b) => a.time - b.time);
  const [start, end] = [all[0]?.time ?? 0, all.at(-1)?.time ?? 1];
  const { ticks, bottom, top } = axis(all);
  const x = (/** @type {Point} */ point) => (point.time - start) / (end - start);
  const y = (/** @type {number | null} */ value) => (top - (value ?? 0)) / (top - bottom);

  const compact = new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 3 });
  const grid = ticks.flatMap((tick) => {
    const at = percent(y(tick));
    return [
      svg("line", { class: tick === 0 ? "zero" : "grid", x2: "100%", y1: at, y2: at }),
      svg("text", { x: -10, y: at, dy: "0.35em", "text-anchor": "end" }, compact.format(tick)),
    ];
  });

  // The line breaks at a missing period or value, where joining up would draw data that nobody read.
  const longestStep = 1.5 * Math.min(...timeSteps(all));
  const paths = { area: "", line: "", "line clipped": "" };
  const joined = new Set();
  all.forEach((to, i) => {
    const from = all[i - 1];
    if (!from || from.value === null || to.value === null || to.time - from.time > longestStep) return;
    const segment = `M${x(from)} ${y(from.value)}L${x(to)} ${y(to.value)}`;
    paths[from.clipped || to.clipped ? "line clipped" : "line"] += segment;
    paths.area += `${segment}V${y(0)}H${x(from)}Z`;
    joined.add(from).add(to);
  });
  const lines = svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    ...Object.entries(paths).map(([kind, d]) => svg("path", { class: kind, d })),
  );

  const dot = (/** @type {Point} */ point, /** @type {string} */ kind) =>
    svg("circle", { class: kind, cx: percent(x(point)), cy: percent(y(point.value)), r: kind === "cursor" ? 6 : 3 });
  const known = all.filter((point) => point.value !== null);
  const dots = known
    .filter((point) => all.length <= MOST_DOTS || point.clipped || !joined.has(point))
    .map((point) => dot(point, point.clipped ? "dot clipped" : "dot"));

  const nearest = (/** @type {Point[]} */ among, /** @type {number} */ share) =>
    among.reduce((best, point) => (Math.abs(x(point) - share) < Math.abs(x(best) - share) ? point : best));
  const dates = [...new Set([0, 1, 0.5].map((share) => nearest(all, share)))].map((point, i) =>
    svg(
      "text",
      { class: ["first", "last", "middle"][i] ?? "", x: percent(x(point)), y: "100%", dy: "1.7em" },
      point.label,
    ),
  );

  const cursor = svg("g");
  const plot = svg("svg", {}, ...grid, lines, ...dots, ...dates, cursor);
  const frame = html("div", { class: "lines" }, plot);
  const follow = (/** @type {PointerEvent} */ event) => {
    const box = plot.getBoundingClientRect();
    const point = nearest(known, (event.clientX - box.left) / box.width);
    cursor.replaceChildren(dot(point, "cursor"));
    readout.replaceChildren(`${point.label} `, html("strong", {}, point.text));
  };
  frame.addEventListener("pointerdown", follow);
  frame.addEventListener("pointermove", follow);
  readout.replaceChildren();
  return frame;
}
