// Pinned results. Only the call is kept: it is run afresh, with no model, when the pins come into view.
/* exported Pins */

/** @typedef {{element: HTMLElement, readAt: number | null, timezone?: string}} PinView */

/** Coming back to the pins within this time does not read them again. */
const FRESH_MILLISECONDS = 5 * 60_000;

/** @param {Call} call */
function pinKey({ tool, input }) {
  return JSON.stringify([tool, input]);
}

class Pins {
  /** @type {Map<string, PinView>} By `pinKey`. */
  views = new Map();
  /** Pins are read one at a time, so that a morning's visit does not meet the gateway's rate limit. */
  queue = Promise.resolve();

  /**
   * @param {Store} store
   * @param {() => void} onChange
   */
  constructor(store, onChange) {
    this.store = store;
    this.onChange = onChange;
  }

  /** @param {Call} call */
  has(call) {
    return this.store.pins().some((pin) => pinKey(pin) === pinKey(call));
  }

  /** @param {Pin} pin */
  toggle(pin) {
    const others = this.store.pins().filter((other) => pinKey(other) !== pinKey(pin));
    const wasPinned = this.has(pin);
    const isKept = this.store.savePins(wasPinned ? others : [...others, pin]);
    if (!wasPinned) announce(isKept ? words.pinnedWhere : words.notKept);
    this.onChange();
  }

  /** @param {Evidence} evidence */
  toggleButton({ tool, input, description }) {
    const pin = { tool, input, title: description.title };
    const attributes = { "data-pin": pinKey(pin), title: words.pinExplained };
    return showPinState(
      button(attributes, () => this.toggle(pin)),
      this.has(pin),
    );
  }

  /** Brings every card's button up to date, since one call can be on several cards and in several tabs. */
  updateButtons() {
    const keys = this.store.pins().map(pinKey);
    for (const element of document.querySelectorAll("[data-pin]")) {
      showPinState(element, keys.includes(element.getAttribute("data-pin") ?? ""));
    }
  }

  /** Lists the pins, and reads those that are new to the list. */
  show() {
    const pins = this.store.pins();
    const keys = pins.map(pinKey);
    for (const [key, { element }] of this.views) {
      if (keys.includes(key)) continue;
      element.remove();
      this.views.delete(key);
    }
    for (const pin of pins.filter((one) => !this.views.has(pinKey(one)))) {
      const view = { element: byId("pin-list").appendChild(html("div")), readAt: null };
      this.views.set(pinKey(pin), view);
      this.read(pin, view);
    }
  }

  /**
   * Reads again the pins that are older than some age, or were read before the shop's last midnight.
   * @param {number} mostAge In milliseconds.
   */
  refresh(mostAge = FRESH_MILLISECONDS) {
    const now = Date.now();
    for (const pin of this.store.pins()) {
      const view = this.views.get(pinKey(pin));
      // It has no time while it is being read.
      if (!view || view.readAt === null) continue;
      const isOfAnotherDay = dayIn(view.timezone, view.readAt) !== dayIn(view.timezone, now);
      if (isOfAnotherDay || now - view.readAt >= mostAge) this.read(pin, view);
    }
  }

  /**
   * The old figures go at once, so that yesterday's are never taken for today's.
   * @param {Pin} pin
   * @param {PinView} view
   */
  read(pin, view) {
    const unpin = button({}, () => this.toggle(pin), icon("pin"), words.unpin);
    /** @type {(...body: Child[]) => HTMLElement} */
    const bareCard = (...body) => {
      const header = html("header", {}, html("h3", {}, pin.title), html("div", { class: "actions" }, unpin));
      return html("section", { class: "card" }, header, ...body);
    };
    const failedCard = (/** @type {string} */ why) => {
      const retry = button({}, () => this.read(pin, view), words.retry);
      return bareCard(html("p", { class: "caveat bad", role: "alert" }, why, retry));
    };
    view.readAt = null;
    showChildren(view.element, bareCard(html("p", { class: "empty working" }, words.reading)));

    this.queue = this.queue.then(async () => {
      const startedAt = Date.now();
      try {
        const evidence = await runAfresh(pin);
        const { is_relative: isRelative, periods, warnings } = evidence.description;
        const table = tableOf(evidence);
        const isFixed = !isRelative && periods.length > 0 && periods.every(([, last]) => last !== null);
        const scope = [isFixed && words.fixedDates, words.readAt(formatMoment(startedAt))];
        view.timezone = table?.read.timezone;
        const card = table
          ? resultCard(evidence, { actions: [unpin], scope })
          : failedCard(warnings.join(" ") || words.failures.outdated);
        showChildren(view.element, card);
      } catch (error) {
        showChildren(view.element, failedCard(explain(Failure.of(error))));
        // Pins are read unasked after each sign-in, so a new token that is refused must not lead to another.
        if (Date.now() - signedInAt > FRESH_MILLISECONDS) signInIfExpired(Failure.of(error));
      }
      view.readAt = startedAt;
    });
  }
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {boolean} isPinned
 */
function showPinState(element, isPinned) {
  if (element.getAttribute("aria-pressed") === String(isPinned)) return element;
  element.setAttribute("aria-pressed", String(isPinned));
  element.replaceChildren(icon("pin"), isPinned ? words.pinned : words.pin);
  return element;
}
