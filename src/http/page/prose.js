// The text of questions and answers as elements.
/* exported languageOf, prose */

/**
 * Questions and answers come in either language, whatever the page's own; fonts and screen readers need to know which.
 * @param {string} text
 */
function languageOf(text) {
  return /[\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Han}]/u.test(text) ? "ja" : "en";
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
