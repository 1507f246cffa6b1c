// A result's rows: a table, or large figures where there is only one row of them.
/* exported rowsView, isHeadline */

const LONGEST_UNWRAPPED = 40;
/** A table with no more rows is shown whole, and one with no more columns wraps its text before it scrolls sideways. */
const SMALL_TABLE = { rows: 12, columns: 4 };
/** How much of a column may be out of sight, in pixels, before it counts as cut off. It is less than a cell's padding. */
const CUT_TOLERANCE = 8;

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {string} title
 * @returns {{element: HTMLElement, exactSwitch: HTMLElement | null}} There is a switch if any value is rounded.
 */
function rowsView(columns, rows, title) {
  /** @type {Map<HTMLElement, {short: string, exact: string}>} */
  const rounded = new Map();

  /** @type {FillCell} */
  const fillCell = (cell, column, row) => {
    const short = column.text(row);
    cell.textContent = short;
    if (short.length > LONGEST_UNWRAPPED) cell.classList.add("long");
    if (column.format(row).isRounded) {
      const exact = String(column.value(row));
      cell.classList.add("rounded");
      cell.title = exact;
      rounded.set(cell, { short, exact });
    }
    return cell;
  };
  const element = (isHeadline(columns, rows) ? headline : scrollingTable)(columns, rows, title, fillCell);
  if (rounded.size === 0) return { element, exactSwitch: null };

  let isExact = false;
  const toggle = () => {
    isExact = !isExact;
    exactSwitch.setAttribute("aria-pressed", String(isExact));
    element.classList.toggle("exact", isExact);
    for (const [cell, { short, exact }] of rounded) cell.textContent = isExact ? exact : short;
  };
  const exactSwitch = button({ class: "quiet", "aria-pressed": "false" }, toggle, words.exactValues);
  element.addEventListener("click", ({ target }) => {
    // Dragging over a value to copy it also ends in a click.
    if (target instanceof HTMLElement && rounded.has(target) && getSelection()?.type !== "Range") toggle();
  });
  return { element, exactSwitch };
}

/** @typedef {(cell: HTMLElement, column: Column, row: Row) => HTMLElement} FillCell */

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 */
function isHeadline(columns, rows) {
  return rows.length === 1 && columns.every((column) => column.role === "figure");
}

/**
 * The figures wrap onto further lines, so none is ever out of sight.
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {string} title A label that only repeats it is left to screen readers.
 * @param {FillCell} fillCell
 */
function headline(columns, [row = []], title, fillCell) {
  const figures = columns.map((column) =>
    html(
      "div",
      {},
      html("dt", column.label === title ? { class: "unseen" } : {}, column.label),
      fillCell(html("dd"), column, row),
    ),
  );
  return html("dl", { class: "headline" }, ...figures);
}

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {string} title
 * @param {FillCell} fillCell
 */
function scrollingTable(columns, rows, title, fillCell) {
  /** @type {(column: Column) => Attributes} */
  const alignment = (column) => ({ class: column.isQuantity && column.role !== "key" ? "number" : "" });
  const headings = columns.map((column) => html("th", { scope: "col", ...alignment(column) }, column.label));
  const body = html("tbody");
  for (const row of rows) {
    body.append(html("tr", {}, ...columns.map((column) => fillCell(html("td", alignment(column)), column, row))));
  }
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body);
  // The frame takes focus so that the keyboard can scroll it.
  const frame = html("div", { class: "rows", role: "group", "aria-label": title, tabindex: 0 }, table);
  frame.classList.toggle("tall", rows.length > SMALL_TABLE.rows);
  frame.classList.toggle("wraps", columns.length <= SMALL_TABLE.columns);
  return html("div", { class: "table" }, columnPager(frame, headings), frame);
}

/**
 * Says how many columns are cut off on each side, and scrolls to them. A phone shows no scroll bar that would.
 * @param {HTMLElement} frame
 * @param {HTMLElement[]} headings
 */
function columnPager(frame, headings) {
  const edges = () => frame.getBoundingClientRect();
  const before = () => headings.filter((th) => th.getBoundingClientRect().left < edges().left - CUT_TOLERANCE);
  const after = () => headings.filter((th) => th.getBoundingClientRect().right > edges().right + CUT_TOLERANCE);
  const scrollByPages = (/** @type {number} */ pages) => frame.scrollBy({ left: pages * 0.7 * frame.clientWidth });
  const back = button({ class: "quiet back" }, () => scrollByPages(-1));
  const forward = button({ class: "quiet forward" }, () => scrollByPages(1));
  const pager = html("div", { class: "pager", hidden: "" }, back, forward);

  const update = () => {
    const countBefore = before().length;
    const countAfter = after().length;
    back.textContent = words.moreColumns(countBefore);
    back.hidden = countBefore === 0;
    forward.textContent = words.moreColumns(countAfter);
    forward.hidden = countAfter === 0;
    pager.hidden = countBefore + countAfter === 0;
    frame.classList.toggle("cut", countAfter > 0);
  };
  frame.addEventListener("scroll", update, { passive: true });
  const observer = new ResizeObserver(update);
  for (const element of [frame, ...headings]) observer.observe(element);
  return pager;
}
