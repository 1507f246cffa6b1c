// What this browser keeps for one person: conversations and pins. Nothing is kept on the server.
/* exported Store */

/**
 * A question and what came of it. With neither a reply nor a fault, it was stopped.
 * @typedef {object} TurnRecord
 * @property {string} question
 * @property {number} askedAt
 * @property {Evidence[]} evidence
 * @property {Omit<Reply, "evidence">} [reply]
 * @property {Fault} [fault]
 */

/** @typedef {{id: string, updatedAt: number, turns: TurnRecord[]}} ConversationRecord */
/** @typedef {Call & {title: string}} Pin */

/** Raise this when a record's shape changes. Records of another version are left unread. */
const STORE_VERSION = 1;
const MOST_CONVERSATIONS = 50;

class Store {
  /** Once closed it writes nothing, so that an answer that ends after sign-out leaves no trace. */
  isClosed = false;

  /** @param {string | null} user Null where the page has no sign-in. */
  constructor(user) {
    // The stages of one API share an origin, and so its storage.
    this.prefix = `dynask:${JSON.stringify([new URL(pageBase).pathname, user])}:`;
  }

  /** @returns {ConversationRecord[]} The latest first. */
  conversations() {
    const records = this.names("conversation:").map((name) => this.read(name));
    return records.filter((record) => record?.turns?.length > 0).sort((a, b) => b.updatedAt - a.updatedAt);
  }

  /**
   * @param {string} id
   * @returns {ConversationRecord | null}
   */
  conversation(id) {
    return this.read(`conversation:${id}`);
  }

  /**
   * Each conversation has a key of its own, so that two tabs do not write over each other's.
   * @param {ConversationRecord} record
   * @returns {boolean} Whether it was kept.
   */
  saveConversation(record) {
    const others = this.conversations().filter(({ id }) => id !== record.id);
    for (const { id } of others.splice(MOST_CONVERSATIONS - 1)) this.deleteConversation(id);
    return this.writeMakingRoom(`conversation:${record.id}`, record, others);
  }

  /** @param {string} id */
  deleteConversation(id) {
    browserStorage("localStorage")?.removeItem(`${this.prefix}conversation:${id}`);
  }

  /** @returns {Pin[]} */
  pins() {
    return this.read("pins") ?? [];
  }

  /**
   * @param {Pin[]} pins
   * @returns {boolean} Whether they were kept.
   */
  savePins(pins) {
    return this.writeMakingRoom("pins", pins, this.conversations());
  }

  /** The conversation that this tab shows. It outlasts a reload, but a new tab starts at the pins. */
  get openId() {
    return browserStorage("sessionStorage")?.getItem(`${this.prefix}open`) ?? "";
  }

  set openId(id) {
    if (!this.isClosed) browserStorage("sessionStorage")?.setItem(`${this.prefix}open`, id);
  }

  clearAndClose() {
    this.isClosed = true;
    for (const name of this.names("")) localStorage.removeItem(this.prefix + name);
    browserStorage("sessionStorage")?.removeItem(`${this.prefix}open`);
  }

  /** @param {string} start */
  names(start) {
    const keys = Object.keys(browserStorage("localStorage") ?? {});
    return keys.filter((key) => key.startsWith(this.prefix + start)).map((key) => key.slice(this.prefix.length));
  }

  /** @param {string} name */
  read(name) {
    try {
      const { version, value } = JSON.parse(localStorage.getItem(this.prefix + name) ?? "{}");
      return version === STORE_VERSION ? value : null;
    } catch {
      return null;
    }
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  write(name, value) {
    try {
      if (!this.isClosed) localStorage.setItem(this.prefix + name, JSON.stringify({ version: STORE_VERSION, value }));
      return true;
    } catch {
      return false;
    }
  }

  /**
   * Where the storage is full, the oldest conversations give way. They are put back if that does not help.
   * @param {string} name
   * @param {unknown} value
   * @param {ConversationRecord[]} expendable The latest first.
   */
  writeMakingRoom(name, value, expendable) {
    if (this.write(name, value)) return true;
    for (const { id } of [...expendable].reverse()) {
      this.deleteConversation(id);
      if (this.write(name, value)) return true;
    }
    for (const record of expendable) this.write(`conversation:${record.id}`, record);
    return false;
  }
}

/**
 * A browser that is set to keep nothing throws at the very mention of its storage.
 * @param {"localStorage" | "sessionStorage"} kind
 */
function browserStorage(kind) {
  try {
    return window[kind];
  } catch {
    return null;
  }
}
