// The list of conversations: beside the page where there is room, and otherwise a drawer.
/* exported Sidebar */

/**
 * @typedef {object} SidebarActions
 * @property {(id: string) => void} open
 * @property {(id: string) => void} remove
 * @property {(record: ConversationRecord) => void} restore
 */

class Sidebar {
  element = byId("sidebar");
  /** @type {ConversationRecord | null} The last one deleted, which can be brought back until the page is left. */
  deleted = null;
  /** What the list was last drawn from. */
  drawn = "";

  /** @param {SidebarActions} actions */
  constructor(actions) {
    this.actions = actions;
  }

  get isDrawerOpen() {
    return this.element.matches(":popover-open");
  }

  closeDrawer() {
    if (this.isDrawerOpen) this.element.hidePopover();
  }

  /**
   * @param {ConversationRecord[]} records
   * @param {string} openId
   */
  show(records, openId) {
    // Drawing it again would take the keyboard's focus, and lose a click that is under way.
    const state = JSON.stringify([records.map(({ id, updatedAt }) => [id, updatedAt]), openId, this.deleted?.id]);
    if (state === this.drawn) return;
    this.drawn = state;

    const hadFocus = byId("conversations").contains(document.activeElement);
    const all = [...records, ...(this.deleted ? [this.deleted] : [])].sort((a, b) => b.updatedAt - a.updatedAt);
    const items = all.map((record) => (record === this.deleted ? this.undoItem(record) : this.item(record, openId)));
    byId("conversations").replaceChildren(...items);
    byId("no-conversations").hidden = items.length > 0;
    const nextFocus = this.element.querySelector(".undo button") ?? this.element.querySelector('[aria-current="true"]');
    if (hadFocus && nextFocus instanceof HTMLElement) nextFocus.focus();
  }

  /**
   * @param {ConversationRecord} record
   * @param {string} openId
   */
  item(record, openId) {
    const title = record.turns[0]?.question ?? "";
    const open = button(
      { class: "open", "aria-current": String(record.id === openId) },
      () => this.actions.open(record.id),
      html("span", { lang: languageOf(title) }, title),
      html("small", {}, formatMoment(record.updatedAt)),
    );
    const remove = () => this.actions.remove(record.id);
    return html("li", {}, open, button({ class: "quiet", "aria-label": words.delete(title) }, remove, icon("trash")));
  }

  /** @param {ConversationRecord} record */
  undoItem(record) {
    const undo = () => {
      this.deleted = null;
      this.actions.restore(record);
    };
    return html("li", { class: "undo" }, words.deleted, button({}, undo, words.undo));
  }
}
