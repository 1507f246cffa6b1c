// Values and model text as DOM nodes. Nothing on this page parses a string as markup, so rows and answers stay text.
/* exported html, svg, formatNumber, formatDays, formatName, columnFormat, prose */

/** @typedef {Node | string | false | null | undefined} Child An absent child is left out. */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const DECIMAL = /^(-?\d+)(?:\.(\d+))?$/;
const LONGEST_WHOLE_FRACTION = 6;

/**
 * Works on the digits, since a float holds 15 and DynamoDB 38. A quotient's long tail ends in "…", never rounded.
 * @param {unknown} value
 * @param {number} places Decimal places to pad to, so that a column lines up.
 */
function formatNumber(value, places = 0) {
  const [, whole, fraction = ""] = DECIMAL.exec(String(value)) ?? [];
  if (whole === undefined) return String(value);
  const leadingZeros = /^-?0$/.test(whole) ? fraction.search(/[1-9]|$/) : 0;
  const digits =
    fraction.length > leadingZeros + LONGEST_WHOLE_FRACTION
      ? `${fraction.slice(0, Math.max(4, leadingZeros + 2))}…`
      : fraction.padEnd(places, "0");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (digits && `.${digits}`);
}

/**
 * A day is already in the shop's zone. Reading and printing it as UTC keeps the browser's zone from shifting it.
 * @param {string | undefined} day
 */
function formatDay(day = "") {
  if (!/^\d{4}-\d\d-\d\d$/.test(day)) return day;
  return new Date(day).toLocaleDateString(language, {
    year: "numeric",
    month: "short",
    day: "numeric",
    timeZone: "UTC",
  });
}

/**
 * @param {string | undefined} from
 * @param {string | undefined} to
 */
function formatDays(from, to) {
  if (!from && !to) return "";
  return from === to ? formatDay(from) : words.range(formatDay(from ?? ""), formatDay(to ?? ""));
}

/**
 * `cancel_rate` reads better as "cancel rate"; an expression is left as it was written.
 * @param {string} name
 */
function formatName(name) {
  return /^[\w.]+$/.test(name) ? name.replace(/[_.]/g, " ") : name;
}

/**
 * How the cells of one column are written.
 * @param {Table} table
 * @param {number} column
 * @returns {(value: unknown) => string}
 */
function columnFormat(table, column) {
  const type = table.types[column];
  // Order 10248 and the year 2026 are names, not amounts.
  const isAmount = type === "number" && !/(^|[_.])(id|no|code|year)$|^extract\(year/i.test(table.columns[column] ?? "");
  const scales = table.rows.map((row) => DECIMAL.exec(String(row[column]))?.[2]?.length ?? 0);
  const places = Math.max(0, ...scales.filter((scale) => scale <= LONGEST_WHOLE_FRACTION));
  return (value) => {
    if (value === null || value === undefined) return "—";
    if (typeof value === "boolean") return value ? words.yes : words.no;
    if (typeof value === "object") return JSON.stringify(value);
    if (type === "time") return String(value).replace(/T([\d:]+).*/, " $1");
    return isAmount ? formatNumber(value, places) : String(value);
  };
}

/**
 * Marks each of `figures` where it stands as a number of its own: 12, but not the 12 in 3,120 or 12.5.
 * @param {string} text
 * @param {string[]} figures
 * @returns {Child[]}
 */
function markFigures(text, figures) {
  if (figures.length === 0) return [text];
  const choices = [...figures]
    .sort((a, b) => b.length - a.length)
    .map((figure) => figure.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return text
    .split(new RegExp(`(?<!\\d[.,]?)(${choices.join("|")})(?![.,]?\\d)`))
    .map((part, i) => (i % 2 ? html("mark", { title: words.unverified }, part) : part));
}

/**
 * The model's text as paragraphs, simple lists and bold. Any other Markdown, links and images above all, stays as typed.
 * @param {string} text
 * @param {string[]} unverified Figures to mark.
 */
function prose(text, unverified = []) {
  const inline = (/** @type {string} */ line) =>
    line.split(/\*\*(.+?)\*\*/).flatMap((part, i) => {
      const marked = markFigures(part, unverified);
      return i % 2 ? [html("strong", {}, ...marked)] : marked;
    });

  /** @type {HTMLElement[]} */
  const blocks = [];
  /** @type {HTMLElement | undefined} */
  let block;
  for (const line of text.split(/\r?\n/)) {
    if (!line.trim()) {
      block = undefined;
      continue;
    }
    const [, number, item] = /^\s*(?:(?:[-*•]|(\d{1,3})[.)])\s+|・)(.*)/s.exec(line) ?? [];
    const tag = item === undefined ? "p" : number ? "ol" : "ul";
    if (block?.localName !== tag) {
      block = html(tag);
      blocks.push(block);
    }
    // An item keeps the number that the model gave it: two may share a rank.
    if (item !== undefined) block.append(html("li", number ? { value: number } : {}, ...inline(item)));
    else fill(block, {}, [block.hasChildNodes() && html("br"), ...inline(line)]);
  }
  return blocks;
}
