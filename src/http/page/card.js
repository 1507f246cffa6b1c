// One result as a card: what it is, its warnings, chart and rows, its download, and how it was worked out.
/* exported pendingCard, resultCard */

/**
 * @typedef {object} CardOptions
 * @property {Child[]} [actions] Buttons beside the download.
 * @property {Child[]} [scope] Added to the days and the number of rows.
 * @property {() => void} [onChange] Called once the evidence has been given all its rows.
 */

const MOST_HEADING_PERIODS = 3;

function pendingCard() {
  return html("p", { class: "card pending working" }, words.reading);
}

/**
 * @param {Evidence} evidence
 * @param {CardOptions} options
 * @returns {HTMLElement | null} Null for a call that was only wrongly written, which is for the model to mend.
 */
function resultCard(evidence, options) {
  const table = tableOf(evidence);
  if (table) return new TableCard(evidence, options).element;

  const { title, warnings } = evidence.description;
  const { result } = evidence;
  if (result === undefined && warnings.length === 0) return null;
  const text = typeof result === "string" ? result : JSON.stringify(result, null, 2);
  return html(
    "section",
    { class: warnings.length ? "card incomplete" : "card" },
    html("header", {}, html("h3", {}, title)),
    ...warnings.map(caveat),
    result !== undefined &&
      html("details", { class: "workings" }, html("summary", {}, words.showData), html("pre", { tabindex: 0 }, text)),
  );
}

/** @param {string} text */
function caveat(text) {
  return html("p", { class: "caveat" }, text);
}

class TableCard {
  element = html("section", { class: "card" });
  /** Says what came of a download, where the file alone does not. */
  message = html("p", { class: "caveat", role: "alert", hidden: "" });

  /**
   * @param {Evidence} evidence
   * @param {CardOptions} options
   */
  constructor(evidence, options) {
    this.evidence = evidence;
    this.options = options;
    this.download = this.downloadButton();
    this.workings = workings(evidence);
    if (this.draw().lacksRows) void this.fetchAllRows();
  }

  /**
   * @param {HTMLElement} [missingChart] Stands in for a chart that needs more rows than there are.
   * @returns {{lacksRows: boolean}}
   */
  draw(missingChart) {
    const { description } = this.evidence;
    const table = /** @type {Table} */ (this.evidence.result);
    const { rows } = table;
    const columns = description.columns.map((described, i) => new Column(table, described, i));
    const plan = planChart(columns, rows, description);
    const lacksRows = Boolean(plan?.needsAllRows) && (description.rows ?? Infinity) > rows.length;
    const view = rows.length > 0 ? rowsView(columns, rows, description.title) : null;
    const heading = cardHeading(description.title, [
      formatPeriods(description.periods, MOST_HEADING_PERIODS),
      view && !isHeadline(columns, rows) && rowCount(rows.length, description.rows),
      ...(this.options.scope ?? []),
    ]);
    const isTooLong = description.is_too_long_to_export;
    const download = view && !isTooLong && this.download;
    const actions = html("div", { class: "actions" }, ...(this.options.actions ?? []), download);
    const asides = [description.as_of, ...description.remarks, isTooLong && words.tooManyToSave].filter(Boolean);

    this.element.classList.toggle("incomplete", !table.complete);
    showChildren(
      this.element,
      html("header", {}, heading, actions),
      this.message,
      ...description.warnings.map(caveat),
      lacksRows ? missingChart : plan && chart(plan, rows, description),
      view?.element ?? html("p", { class: "empty" }, words.noRows),
      asides.length > 0 && html("div", { class: "aside" }, ...asides.map((aside) => html("p", {}, aside))),
      html("footer", {}, this.workings, view?.exactSwitch),
    );
    return { lacksRows };
  }

  /** The model is sent only a series' first rows, and a line of those would end early. */
  async fetchAllRows() {
    const standIn = (/** @type {Child[]} */ ...children) => html("p", { class: "no-chart" }, ...children);
    const { description } = this.evidence;
    if ((description.rows ?? 0) > MOST_WHOLE_ROWS) {
      this.draw(standIn(words.tooManyToChart));
      return;
    }
    this.draw(standIn(html("span", { class: "working" }, words.loadingChart)));
    const whole = await fetchWhole(description).catch(() => null);
    // A read that fell short this time covers other days than the answer speaks of.
    const isSameResult = whole && JSON.stringify(whole.description.periods) === JSON.stringify(description.periods);
    if (isSameResult && tableOf(whole)) {
      // The warnings stay, since a partial result's own days can be read whole.
      const warnings = [...new Set([...description.warnings, ...whole.description.warnings])];
      this.evidence.result = { ...tableOf(whole), complete: warnings.length === 0 };
      this.evidence.description = { ...description, rows: whole.description.rows, warnings };
      this.options.onChange?.();
      this.download = this.downloadButton();
    }
    this.draw(
      standIn(
        words.chartFailed,
        button({}, () => this.fetchAllRows(), words.retry),
      ),
    );
  }

  downloadButton() {
    const { rows } = this.evidence.description;
    const text = rows === null ? words.downloadAll : words.download(formatCount(rows));
    const label = html("span", {}, text);
    // Not `disabled`, which would take the keyboard's focus away.
    const setBusy = (/** @type {boolean} */ isBusy) => {
      element.setAttribute("aria-disabled", String(isBusy));
      label.textContent = isBusy ? words.downloading : text;
    };
    const save = async () => {
      if (element.getAttribute("aria-disabled") === "true") return;
      setBusy(true);
      await this.saveFile();
      setBusy(false);
    };
    const element = button({ title: words.asCsv }, save, icon("download"), label);
    return element;
  }

  async saveFile() {
    const { description } = this.evidence;
    const say = (/** @type {string} */ text, /** @type {string} */ kind) => {
      Object.assign(this.message, { textContent: text, className: kind, hidden: false });
    };
    this.message.hidden = true;
    try {
      const saved = await saveCsv(description);
      // The file is read afresh, and orders may have come in since the card was.
      if (description.rows !== null && saved !== description.rows) say(words.rowsChanged(formatCount(saved)), "caveat");
    } catch (error) {
      say(`${words.downloadFailed} ${explain(Failure.of(error))}`, "caveat bad");
      signInIfExpired(Failure.of(error));
    }
  }
}

/**
 * @param {string} title
 * @param {Child[]} scope Each part is kept on one line where it fits.
 */
function cardHeading(title, scope) {
  const parts = scope.filter(Boolean).flatMap((part, i) => [i > 0 && " · ", html("span", {}, part)]);
  return html("div", {}, html("h3", {}, title), html("p", {}, ...parts));
}

/**
 * @param {number} shown
 * @param {number | null} all
 */
function rowCount(shown, all) {
  if (all === null) return words.firstRows(formatCount(shown));
  return all > shown ? words.rowsOf(formatCount(shown), formatCount(all)) : words.rows(formatCount(shown));
}

/**
 * "How this was worked out".
 * @param {Evidence} evidence
 */
function workings(evidence) {
  const { periods, date_label: dateLabel, counted } = evidence.description;
  const days = formatPeriods(periods);
  /** @type {[string, (string | undefined)[]][]} */
  const facts = [
    [words.counted, counted],
    [words.dates, [dateLabel && periods.length > 0 ? words.datedBy(days, dateLabel) : days]],
    [words.timezone, [tableOf(evidence)?.read.timezone]],
    [words.recordsRead, [evidence.items_read?.toLocaleString(language)]],
  ];
  const entries = facts.flatMap(([label, values]) => {
    const lines = values.filter(Boolean).map((value) => html("div", {}, value));
    return lines.length ? [html("dt", {}, label), html("dd", {}, ...lines)] : [];
  });
  return html("details", { class: "workings" }, html("summary", {}, words.how), html("dl", {}, ...entries));
}
