// The open conversation: asking, stopping and trying again, and what the model is told of earlier turns.
/* exported Conversation, announce */

const MOST_HISTORY_TURNS = 10;
/** The server takes 256 KB, and the longest question is under 50 KB as JSON. */
const MOST_HISTORY_BYTES = 200_000;
/** The server drops a turn with a blank answer, and a follow-up may well refer to its question. */
const NO_ANSWER = "(This question was stopped or failed before it had an answer.)";

class Conversation {
  element = html("div");
  /** @type {AbortController | null} */
  running = null;
  /** A deleted conversation must not be stored again by an answer that ends later. */
  isDeleted = false;
  isKept = true;

  /**
   * @param {ConversationRecord | null} record Null for a new one.
   * @param {{store: Store, pins: Pins, onChange: () => void}} desk
   */
  constructor(record, desk) {
    this.record = record ?? { id: randomSecret(), updatedAt: Date.now(), turns: [] };
    this.desk = desk;
    for (const turn of this.record.turns) {
      const view = this.viewOf(turn);
      view.finish();
      this.element.append(view.element);
    }
  }

  /** @param {TurnRecord} turn */
  viewOf(turn) {
    return new TurnView(turn, {
      retry: () => this.ask(turn.question, this.record.turns.indexOf(turn)),
      save: () => this.save(),
      pinButton: (evidence) => this.desk.pins.toggleButton(evidence),
    });
  }

  /**
   * @param {string} question
   * @param {number} place Its index. A turn that is there is replaced, and the model is told only of those before it.
   */
  async ask(question, place = this.record.turns.length) {
    if (this.running) return;
    this.running = new AbortController();
    const { signal } = this.running;
    const history = recentHistory(this.record.turns.slice(0, place));
    /** @type {TurnRecord} */
    const turn = { question, askedAt: Date.now(), evidence: [] };
    const view = this.viewOf(turn);
    const replaced = this.element.children[place];
    if (replaced) replaced.replaceWith(view.element);
    else this.element.append(view.element);
    this.record.turns[place] = turn;
    this.record.updatedAt = turn.askedAt;
    // Stored at once, so that after a reload it is there as a stopped question.
    this.save();
    if (place === 0) scrollTo(0, 0);
    else view.element.scrollIntoView();
    announce(words.thinking);

    try {
      const { evidence, ...reply } = await askServer(question, history, view, signal);
      Object.assign(turn, { evidence, reply });
    } catch (error) {
      const { kind, reference } = Failure.of(error);
      if (!signal.aborted) turn.fault = { kind, reference };
    }
    this.running = null;
    view.finish();
    this.save();
    // The reader may by now have scrolled down to the rows.
    view.notice.firstElementChild?.scrollIntoView({ block: "nearest" });
    // Announced once it is whole, since a screen reader would start again at every streamed word.
    announce(view.answer.innerText);
    // The question is not sent again unasked, so a token that never works cannot cause a loop.
    if (turn.fault) signInIfExpired(turn.fault);
  }

  stop() {
    this.running?.abort();
  }

  save() {
    if (!this.isDeleted) this.isKept = this.desk.store.saveConversation(this.record);
    this.desk.onChange();
  }
}

/** @param {string} text */
function announce(text) {
  byId("announcer").textContent = text;
}

/**
 * The newest turns that fit. A refused question would be refused again, and a failed call would be copied.
 * @param {TurnRecord[]} turns
 * @returns {Exchange[]}
 */
function recentHistory(turns) {
  const exchanges = turns
    .filter(({ reply }) => reply?.status !== "refused")
    .slice(-MOST_HISTORY_TURNS)
    .map(({ question, reply, evidence }) => ({
      question,
      answer: reply?.answer ?? NO_ANSWER,
      calls: evidence.filter(({ error }) => error === undefined).map(({ tool, input }) => ({ tool, input })),
    }));
  while (new Blob([JSON.stringify(exchanges)]).size > MOST_HISTORY_BYTES) exchanges.shift();
  return exchanges;
}
