// A bar for each row.
/* exported MOST_BARS, barChart */

const MOST_BARS = 20;
/** How many are drawn of a result with more rows than that. */
const TOP_BARS = 10;

/**
 * @param {Column[]} keys
 * @param {"ranked" | "unranked"} order Whether the rows already come with the most telling first.
 * @param {Column} figure
 * @param {Row[]} all
 * @returns {Drawing}
 */
function barChart(keys, order, figure, all) {
  const size = (/** @type {Row} */ row) => figure.magnitude(row) ?? 0;
  let rows = all;
  /** @type {string | false} */
  let omission = false;
  if (all.length > MOST_BARS) {
    const ranked = order === "ranked" ? all : [...all].sort((a, b) => size(b) - size(a));
    rows = ranked.slice(0, TOP_BARS);
    omission = order === "ranked" ? words.firstBars(TOP_BARS) : words.largestBars(TOP_BARS);
  }

  const kinds = barKinds(keys, rows);
  const { low, high } = extent(rows.map(size));
  const cells = rows.flatMap((row) => {
    const bar = svg("rect", {
      class: `bar colour-${kinds ? kinds.names.indexOf(kinds.key.text(row)) : 0}`,
      x: percent((Math.min(0, size(row)) - low) / (high - low)),
      width: percent(Math.abs(size(row)) / (high - low)),
      height: "100%",
      rx: 3,
    });
    const isClipped = keys.some((key) => key.isClipped(row));
    bar.classList.toggle("clipped", isClipped);
    bar.classList.toggle("negative", size(row) < 0 && !kinds);
    const label = keyText(keys, row);
    return [
      html("span", { title: label }, label),
      svg("svg", {}, bar),
      html("span", { class: "number" }, figure.text(row)),
    ];
  });
  return {
    plot: html("div", { class: "bars" }, ...cells),
    legend: kinds?.names.map((name, colour) => legendEntry(colour, name)),
    omissions: [omission],
  };
}

/**
 * With several keys, the one with the fewest values gives the bars their colours: the store, in each store's top three.
 * @param {Column[]} keys
 * @param {Row[]} rows
 */
function barKinds(keys, rows) {
  const candidates = keys.map((key) => ({ key, names: [...new Set(rows.map((row) => key.text(row)))] }));
  const [fewest] = candidates.sort((a, b) => a.names.length - b.names.length);
  const isUseful = fewest && fewest.names.length <= MOST_COLOURS && fewest.names.length < rows.length;
  return keys.length > 1 && isUseful ? fewest : null;
}
