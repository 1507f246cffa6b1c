// Lines over time: one for each combination of the other keys.
/* exported lineChart */

/** @typedef {{row: Row, position: number, size: number | null, isClipped: boolean}} Point */
/** @typedef {{name: string, points: Point[]}} Series Its points are in the order of time. */
/** @typedef {{x: (position: number) => number, y: (size: number | null) => number}} Scales Both give shares of the plot. */

const MOST_DOTS = 45;
const MOST_TIME_LABELS = 7;
const LABEL_GAP_PIXELS = 12;

/**
 * @param {Column} axis
 * @param {Column[]} others
 * @param {Column} figure
 * @param {Row[]} rows
 * @param {HTMLElement} readout Shows the period nearest the pointer.
 * @returns {Drawing}
 */
function lineChart(axis, others, figure, rows, readout) {
  const dated = rows.filter((row) => !Number.isNaN(axis.position(row)));
  const allSeries = splitSeries(axis, others, figure, dated);
  const series = largestSeries(allSeries);
  const points = series.flatMap((one) => one.points).sort((a, b) => a.position - b.position);
  const periods = [...new Map(points.map((point) => [point.position, point])).values()];
  const start = periods[0]?.position ?? 0;
  const length = (periods.at(-1)?.position ?? 0) - start || 1;
  const { ticks, bottom, top } = valueAxis(figure, points);
  /** @type {Scales} */
  const scales = { x: (position) => (position - start) / length, y: (size) => (top - (size ?? 0)) / (top - bottom) };

  const grid = ticks.flatMap(({ size, text }) => {
    const at = percent(scales.y(size));
    return [
      svg("line", { class: size === 0 ? "zero" : "grid", x2: "100%", y1: at, y2: at }),
      svg("text", { x: -10, y: at, dy: "0.35em", "text-anchor": "end" }, text),
    ];
  });
  const longestStep = 1.5 * (isSpan(axis.period) ? SPAN_MILLISECONDS[axis.period] : 1);
  const lines = series.map((one, colour) =>
    svg("g", { class: `series colour-${colour}` }, ...seriesMarks(one.points, scales, longestStep)),
  );
  const cursor = svg("g");
  const labels = timeLabels(axis, periods, scales);
  const plot = svg("svg", {}, ...grid, ...lines, ...labels, cursor);
  const frame = html("div", { class: others.length ? "lines" : "lines single" }, plot);
  frame.classList.toggle("dense", periods.length > MOST_DOTS);
  new ResizeObserver(() => thinLabels(labels)).observe(frame);

  const legendValues = series.map(() => html("strong"));
  const follow = (/** @type {PointerEvent} */ event) => {
    const box = plot.getBoundingClientRect();
    const nearest = nearestPoint(periods, scales, (event.clientX - box.left) / box.width);
    const at = percent(scales.x(nearest.position));
    cursor.replaceChildren(svg("line", { class: "zero", x1: at, x2: at, y2: "100%" }));
    series.forEach((one, colour) => {
      const point = one.points.find(({ position }) => position === nearest.position);
      legendValues[colour]?.replaceChildren(point ? figure.text(point.row) : "—");
      if (point && point.size !== null) cursor.append(dot(point, scales, `cursor colour-${colour}`, 5));
    });
    showChildren(readout, `${axis.text(nearest.row)} `, others.length === 0 && legendValues[0]);
  };
  frame.addEventListener("pointerdown", follow);
  frame.addEventListener("pointermove", follow);

  return {
    plot: frame,
    legend: others.length ? series.map(({ name }, colour) => legendEntry(colour, name, legendValues[colour])) : [],
    omissions: [
      series.length < allSeries.length && words.largestLines(series.length, formatCount(allSeries.length)),
      dated.length < rows.length && words.undatedRows,
    ],
  };
}

/**
 * @param {Column} axis
 * @param {Column[]} others
 * @param {Column} figure
 * @param {Row[]} rows
 */
function splitSeries(axis, others, figure, rows) {
  /** @type {Map<string, Series[]>} Namesakes have the same keys, and each needs a line of its own. */
  const byKeys = new Map();
  for (const row of rows) {
    const keys = JSON.stringify(others.map((key) => key.value(row)));
    const position = axis.position(row);
    const namesakes = byKeys.get(keys) ?? [];
    byKeys.set(keys, namesakes);
    let series = namesakes.find(({ points }) => points.every((point) => point.position !== position));
    if (!series) namesakes.push((series = { name: keyText(others, row), points: [] }));
    series.points.push({ row, position, size: figure.magnitude(row), isClipped: axis.isClipped(row) });
  }
  const all = [...byKeys.values()].flat();
  for (const { points } of all) points.sort((a, b) => a.position - b.position);
  return all;
}

/**
 * As many as there are colours, in the order of their names, so that a store keeps its colour from chart to chart.
 * @param {Series[]} all
 */
function largestSeries(all) {
  const total = (/** @type {Series} */ { points }) => points.reduce((sum, { size }) => sum + Math.abs(size ?? 0), 0);
  const largest = [...all].sort((a, b) => total(b) - total(a)).slice(0, MOST_COLOURS);
  return largest.sort((a, b) => a.name.localeCompare(b.name, language, { numeric: true }));
}

/**
 * Round values that enclose the points.
 * @param {Column} figure
 * @param {Point[]} points
 */
function valueAxis(figure, points) {
  const { low, high } = extent(points.map(({ size }) => size));
  const duration = figure.type === "interval" ? durationUnit(high - low) : null;
  const unitSize = duration?.seconds ?? 1;
  const format = tickFormat(
    duration
      ? { style: "unit", unit: duration.unit }
      : unitStyle(figure.described.unit, figure.currency(points[0]?.row ?? [])),
  );

  const rough = (high - low) / unitSize / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const finest = points.every(({ size }) => Number.isInteger(size ?? 0)) ? 1 : 0;
  const step = Math.max(finest, unitSize * power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10));
  const first = Math.floor(low / step);
  const last = Math.ceil(high / step);
  const sizes = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return {
    ticks: sizes.map((size) => ({ size, text: format(size / unitSize) })),
    bottom: first * step,
    top: last * step,
  };
}

/**
 * A line breaks at a missing period or value, where joining up would draw data that nobody read.
 * @param {Point[]} points
 * @param {Scales} scales
 * @param {number} longestStep
 */
function seriesMarks(points, scales, longestStep) {
  const { x, y } = scales;
  const paths = { area: "", line: "", "line clipped": "" };
  const joined = new Set();
  points.forEach((to, i) => {
    const from = points[i - 1];
    if (!from || from.size === null || to.size === null || to.position - from.position > longestStep) return;
    const segment = `M${x(from.position)} ${y(from.size)}L${x(to.position)} ${y(to.size)}`;
    paths[from.isClipped || to.isClipped ? "line clipped" : "line"] += segment;
    paths.area += `${segment}V${y(0)}H${x(from.position)}Z`;
    joined.add(from).add(to);
  });
  const strokes = Object.entries(paths).map(([kind, d]) => svg("path", { class: kind, d }));
  const dots = points
    .filter((point) => point.size !== null && (points.length <= MOST_DOTS || point.isClipped || !joined.has(point)))
    .map((point) => dot(point, scales, point.isClipped ? "dot clipped" : "dot", 3));
  return [svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ...strokes), ...dots];
}

/**
 * @param {Point} point
 * @param {Scales} scales
 * @param {string} kind
 * @param {number} radius
 */
function dot({ position, size }, { x, y }, kind, radius) {
  return svg("circle", { class: kind, cx: percent(x(position)), cy: percent(y(size)), r: radius });
}

/**
 * @param {Point[]} points At least one.
 * @param {Scales} scales
 * @param {number} share How far along the axis.
 */
function nearestPoint(points, { x }, share) {
  const distance = (/** @type {Point} */ point) => Math.abs(x(point.position) - share);
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
}

/**
 * Both ends, and periods at even steps between them.
 * @param {Column} axis
 * @param {Point[]} periods
 * @param {Scales} scales
 */
function timeLabels(axis, periods, scales) {
  const gaps = Math.max(1, periods.length - 1);
  const stride = Math.ceil(gaps / (MOST_TIME_LABELS - 1));
  const shares = Array.from({ length: Math.floor(gaps / stride) }, (_, i) => (i * stride) / gaps);
  const labelled = new Set([...shares, 1].map((share) => nearestPoint(periods, scales, share)));
  // Over more than a year, "Jan 1" could be either of two days.
  const isLong = scales.x((periods[0]?.position ?? 0) + SPAN_MILLISECONDS.year) < 1;
  return [...labelled].map(({ row, position }, i) => {
    const hasYear = isLong && (axis.period === "day" || axis.period === "week");
    const text = hasYear ? formatTime(String(axis.value(row))).text : axis.shortText(row);
    const place = i === 0 ? "first" : i === labelled.size - 1 ? "last" : "between";
    return svg("text", { class: place, x: percent(scales.x(position)), y: "100%", dy: "1.7em" }, text);
  });
}

/**
 * Keeps both ends, and every label between, or every second or third, so that none touches the next.
 * @param {SVGTextElement[]} labels
 */
function thinLabels(labels) {
  const last = labels.length - 1;
  for (let stride = 1; stride <= last; stride++) {
    const kept = labels.filter((_, i) => i === last || (i % stride === 0 && i + stride <= last));
    for (const label of labels) label.setAttribute("visibility", kept.includes(label) ? "visible" : "hidden");
    const boxes = kept.map((label) => label.getBoundingClientRect());
    if (boxes.every((box, i) => box.left >= (boxes[i - 1]?.right ?? -Infinity) + LABEL_GAP_PIXELS)) return;
  }
}
