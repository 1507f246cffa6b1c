// Building elements. Nothing on this page parses a string as markup, so rows and answers stay text.
/* exported html, svg, byId, button, icon, showChildren */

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

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children They take the place of those that it has.
 */
function showChildren(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/**
 * @param {Attributes} attributes
 * @param {() => unknown} onClick
 * @param {Child[]} children
 */
function button(attributes, onClick, ...children) {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** Strokes on a square of 24. */
const ICON_PATHS = {
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  list: "M4 7h16M4 12h16M4 17h16",
  pin: "M9 4h6l-.5 6 3.5 4H6l3.5-4zM12 14v7",
  plus: "M12 5v14M5 12h14",
  refresh: "M19.5 13a7.5 7.5 0 1 1-1.7-5.8L20 9.5M20 4.5v5h-5",
  trash: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
};

/** @param {keyof typeof ICON_PATHS} name */
function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: ICON_PATHS[name] }),
  );
}
