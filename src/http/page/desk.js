// The signed-in page: it joins the open conversation, the list of others, the pins and the question box.
/* exported Desk */

const MIDNIGHT_CHECK_MILLISECONDS = 60_000;

class Desk {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.onChange = () => this.show();
    this.pins = new Pins(store, this.onChange);
    this.composer = new Composer({
      ask: (question) => void this.conversation.ask(question),
      stop: () => this.conversation.stop(),
    });
    this.sidebar = new Sidebar({
      open: (id) => this.open(id),
      remove: (id) => this.remove(id),
      restore: (record) => {
        store.saveConversation(record);
        this.open(record.id);
      },
    });
    /** @type {Conversation} */
    this.conversation = new Conversation(null, this);
    this.listen();
    this.open(store.openId);
  }

  get isStarted() {
    return this.conversation.record.turns.length > 0;
  }

  /** @param {string | null} id A conversation that is not stored is a new one. */
  open(id) {
    this.sidebar.closeDrawer();
    if (id === this.conversation.record.id) return;
    this.conversation.stop();
    this.load(id);
    if (this.conversation.record.turns.length > 1) this.conversation.element.lastElementChild?.scrollIntoView();
    else scrollTo(0, 0);
    this.refreshPins();
  }

  /** @param {string | null} id */
  load(id) {
    this.conversation = new Conversation(id ? this.store.conversation(id) : null, this);
    byId("thread").replaceChildren(this.conversation.element);
    this.show();
  }

  /** @param {string} id */
  remove(id) {
    this.sidebar.deleted = this.store.conversation(id);
    this.store.deleteConversation(id);
    if (id === this.conversation.record.id) {
      this.conversation.isDeleted = true;
      this.conversation.stop();
      this.load(null);
    }
    this.show();
  }

  /** Brings everything around the conversation up to date. */
  show() {
    const { isStarted, conversation, store } = this;
    const pinCount = store.pins().length;
    store.openId = conversation.record.id;
    byId("desk").classList.toggle("started", isStarted);
    byId("desk").classList.toggle("busy", conversation.running !== null);
    // Each of the demo's answers says the same.
    byId("demo").hidden = !settings.demo || isStarted;
    byId("not-kept").hidden = conversation.isKept;
    byId("pins").hidden = isStarted || pinCount === 0;
    byId("show-pins").hidden = pinCount === 0;
    byId("pin-count").textContent = formatCount(pinCount);
    this.composer.show({ isStarted, isBusy: conversation.running !== null, offered: this.offeredQuestions() });
    this.sidebar.show(store.conversations(), conversation.record.id);
    this.pins.updateButtons();
    if (!isStarted) this.pins.show();
    // Focus must not be lost with a button that has just gone, nor taken from text that the reader has selected.
    const focused = document.activeElement;
    const isLost = focused === document.body ? getSelection()?.type !== "Range" : focused?.closest("[hidden]");
    if (isLost) this.composer.focusUnlessTouch();
  }

  offeredQuestions() {
    const isForeign = (/** @type {string} */ sample) => Number(languageOf(sample) !== serverLanguage);
    const samples = [...settings.samples].sort((a, b) => isForeign(a) - isForeign(b));
    const last = this.conversation.record.turns.at(-1);
    if (!last) return samples;
    // The demo answers nothing else, so there the samples stay at hand.
    if (!settings.demo) return [];
    const { after = [], [languageOf(last.question)]: followUps = [] } = settings.follow_ups;
    return after.includes(last.question) ? [...followUps, ...samples] : samples;
  }

  /** @param {number} [mostAge] */
  refreshPins(mostAge) {
    if (!this.isStarted && !document.hidden) this.pins.refresh(mostAge);
  }

  /** Another tab has changed what is stored. */
  followStorage() {
    const { record, running, isKept } = this.conversation;
    const isOutdated = JSON.stringify(this.store.conversation(record.id)) !== JSON.stringify(record);
    // Otherwise the next question here would store this tab's turns over the other's.
    if (this.isStarted && !running && isKept && isOutdated) this.load(record.id);
    else this.show();
  }

  listen() {
    const startOver = () => {
      this.open(null);
      this.composer.focusUnlessTouch();
    };
    byId("start-over").addEventListener("click", startOver);
    byId("show-pins").addEventListener("click", startOver);
    byId("refresh-pins").addEventListener("click", () => this.refreshPins(0));
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !isConverting(event) && !this.sidebar.isDrawerOpen) this.conversation.stop();
    });
    document.addEventListener("visibilitychange", () => this.refreshPins());
    // A screen that is left on the pins reads them again after midnight, and no more often.
    setInterval(() => this.refreshPins(Infinity), MIDNIGHT_CHECK_MILLISECONDS);
    addEventListener("storage", () => this.followStorage());
  }
}
