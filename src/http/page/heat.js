// A heat map: the hours of the day across, and another period down.
/* exported heatMap */

const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const HOURS_BETWEEN_LABELS = 6;
/** The opacity of the smallest value, which must still differ from an hour with no row. */
const FAINTEST = 0.07;

/**
 * @param {{across: Column, down: Column}} axes
 * @param {Column} figure
 * @param {Row[]} rows
 * @param {HTMLElement} readout Shows the cell under the pointer.
 * @returns {Drawing}
 */
function heatMap({ across, down }, figure, rows, readout) {
  const dated = rows.filter((row) => !Number.isNaN(across.position(row) + down.position(row)));
  const measured = dated.filter((row) => figure.magnitude(row) !== null);
  const size = (/** @type {Row} */ row) => figure.magnitude(row) ?? 0;
  const { low, high } = extent(measured.map(size));
  const describe = (/** @type {Row} */ row) => [
    `${keyText([down, across], row)} `,
    html("strong", {}, figure.text(row)),
  ];

  /** @param {Row | undefined} row */
  const cell = (row) => {
    if (!row) return svg("svg", { class: "cell" });
    const strength = FAINTEST + (1 - FAINTEST) * (Math.abs(size(row)) / Math.max(high, -low));
    const shade = svg("rect", { width: "100%", height: "100%", "fill-opacity": strength.toFixed(3) });
    const element = svg("svg", { class: size(row) < 0 ? "cell colour-1" : "cell colour-0" }, shade);
    element.addEventListener("pointerenter", () => readout.replaceChildren(...describe(row)));
    return element;
  };

  const positions = [...new Set(dated.map((row) => down.position(row)))].sort((a, b) => a - b);
  const lines = positions.flatMap((position) => {
    const own = dated.filter((row) => down.position(row) === position);
    const label = down.shortText(own[0] ?? []);
    const rowAt = (/** @type {number} */ hour) =>
      own.find((row) => across.position(row) === hour && figure.magnitude(row) !== null);
    return [html("span", { class: "side" }, label), ...HOURS.map((hour) => cell(rowAt(hour)))];
  });
  const hourLabels = HOURS.filter((hour) => hour % HOURS_BETWEEN_LABELS === 0).map((hour) =>
    html("span", { class: "hour" }, formatShortPeriod("hour_of_day", hour)),
  );

  const bySize = [...measured].sort((a, b) => size(a) - size(b));
  const least = bySize[0];
  const greatest = bySize.at(-1);
  if (greatest) readout.replaceChildren(words.highest, ...describe(greatest));
  const scale =
    least &&
    greatest &&
    html("p", { class: "scale" }, figure.text(least), cell(least), cell(greatest), figure.text(greatest));
  return {
    plot: html("div", {}, html("div", { class: "heat" }, ...lines, html("span"), ...hourLabels), scale),
    omissions: [dated.length < rows.length && words.undatedRows],
  };
}
