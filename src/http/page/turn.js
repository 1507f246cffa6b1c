// One question and what came of it, on screen.
/* exported TurnView */

/**
 * @typedef {object} TurnActions
 * @property {() => void} retry
 * @property {() => void} save Stores the turn again, since its evidence has changed.
 * @property {(evidence: Evidence) => HTMLElement} pinButton
 */

/** @type {(string | null)[]} The reasons for a partial reply that concern the answer itself, and so are on no card. */
const ANSWER_REASONS = ["answer_cut", "max_tokens", "max_turns", "model_fault"];

/** @implements {Listener} */
class TurnView {
  notice = html("div");
  answer = html("div", { class: "answer" });
  progress = html("p", { class: "working" }, words.thinking);
  cards = html("div", { class: "cards" });
  /** @type {Map<string | undefined, HTMLElement>} By the call's id. */
  pending = new Map();
  /** @type {Map<string, {evidence: Evidence, card: HTMLElement | null}>} By the evidence as it arrived. */
  shown = new Map();

  /**
   * @param {TurnRecord} record
   * @param {TurnActions} actions
   */
  constructor(record, actions) {
    this.record = record;
    this.actions = actions;
    const lang = languageOf(record.question);
    this.answer.lang = lang;
    const parts = [html("h2", { lang }, record.question), this.notice, this.answer, this.progress, this.cards];
    this.element = html("article", { class: "turn", "aria-busy": "true" }, ...parts);
  }

  /** @param {string} id */
  onCall(id) {
    this.pending.set(id, this.cards.appendChild(pendingCard()));
  }

  /** @param {Evidence} arrived */
  onResult(arrived) {
    const { evidence, card } = this.cardFor(arrived);
    this.record.evidence.push(evidence);
    this.pending.get(arrived.id)?.replaceWith(card ?? "");
    this.pending.delete(arrived.id);
  }

  /** @param {string} text */
  onText(text) {
    this.answer.replaceChildren(...prose(text));
    this.progress.textContent = text ? words.writing : words.thinking;
  }

  /**
   * A card already on screen is kept, with whatever the reader has opened in it and the rows that it has fetched.
   * @param {Evidence} evidence
   */
  cardFor(evidence) {
    const key = JSON.stringify([evidence.tool, evidence.input, evidence.result, evidence.description.warnings]);
    const known = this.shown.get(key) ?? [...this.shown.values()].find((entry) => entry.evidence === evidence);
    if (known) return known;
    const actions = tableOf(evidence) ? [this.actions.pinButton(evidence)] : [];
    const entry = { evidence, card: resultCard(evidence, { actions, onChange: this.actions.save }) };
    this.shown.set(key, entry);
    return entry;
  }

  /** Shows the record as it ended. Without a reply, the text so far is withdrawn: nothing has checked its figures. */
  finish() {
    const { record } = this;
    const entries = record.evidence.map((evidence) => this.cardFor(evidence));
    record.evidence = entries.map(({ evidence }) => evidence);
    showChildren(this.cards, ...entries.map(({ card }) => card));
    this.answer.replaceChildren(...(record.reply ? answerProse(record.reply) : []));
    showChildren(this.notice, outcomeBanner(record, this.actions.retry));
    this.progress.remove();
    // Someone may need to report a turn that went wrong, and the log is searched by this.
    const reference = record.fault?.reference ?? (record.reply?.status !== "complete" && record.reply?.request_id);
    const asked = html("span", {}, words.askedAt(formatMoment(record.askedAt)));
    this.element.append(html("footer", {}, asked, reference && html("span", {}, words.reference(reference))));
    this.element.removeAttribute("aria-busy");
  }
}

/** @param {NonNullable<TurnRecord["reply"]>} reply */
function answerProse({ answer, notice, is_worded: isWorded, unverified_figures: figures }) {
  // An answer that only lists the results says nothing that the cards do not say better.
  if (isWorded === false) return [];
  return prose(notice && answer.startsWith(notice) ? answer.slice(notice.length) : answer, figures);
}

/**
 * Says why a turn has less than a complete answer, if it has.
 * @param {TurnRecord} record
 * @param {() => void} retry
 */
function outcomeBanner({ reply, fault, evidence }, retry) {
  const banner = (/** @type {string} */ kind, /** @type {Child[]} */ ...lines) =>
    html(
      "div",
      { class: `banner ${kind}`, role: kind === "stopped" ? "status" : "alert" },
      html("div", {}, ...lines),
      reply?.status !== "refused" && button({ class: "retry" }, retry, icon("refresh"), words.retry),
    );
  const heading = (/** @type {string} */ text) => html("strong", {}, text);

  if (fault) return banner("bad", heading(words.failed), html("p", {}, words.failures[fault.kind]));
  if (!reply) return banner("stopped", words.stopped);
  if (reply.status === "complete") return null;
  if (reply.status === "refused") return banner("bad", heading(words.refused));

  const marks = reply.unverified_figures.map((figure) => html("mark", {}, figure));
  const figures = marks.length > 0 && html("p", { class: "figures" }, words.unverifiedFigures, ...marks);
  if (reply.status === "unverified") return banner("warn", heading(words.unverified), figures);
  // Each reason is given once: on the card that it concerns, or else here. A notice comes in square brackets.
  const hasWarning = evidence.some(({ description }) => description.warnings.length > 0);
  if (hasWarning && !ANSWER_REASONS.includes(reply.reason)) {
    return banner("warn", heading(words.partial), html("p", {}, words.partialBelow), figures);
  }
  return banner("warn", heading(reply.notice?.replace(/^\[(.*)\]$/s, "$1") ?? words.partial));
}
