// The question box, with its buttons and the questions that it offers.
/* exported questionBox, Composer */

const MOST_QUESTION_CHARACTERS = 8000;

const questionBox = /** @type {HTMLTextAreaElement} */ (byId("question"));

class Composer {
  isBusy = false;
  /** @type {string[]} */
  offered = [];

  /** @param {{ask: (question: string) => void, stop: () => void}} actions */
  constructor(actions) {
    this.actions = actions;
    this.showHint(null);
    byId("stop").addEventListener("click", actions.stop);
    byId("composer").addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
    questionBox.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || isConverting(event)) return;
      event.preventDefault();
      this.submit();
    });
    questionBox.addEventListener("input", () => {
      if (questionBox.getAttribute("aria-invalid") === "true") this.showHint(null);
    });
  }

  /** @param {{isStarted: boolean, isBusy: boolean, offered: string[]}} state */
  show({ isStarted, isBusy, offered }) {
    this.isBusy = isBusy;
    // Stop appears beside Ask, never in its place, where the second half of a double tap would land on it.
    byId("stop").hidden = !isBusy;
    byId("send").setAttribute("aria-disabled", String(isBusy));
    questionBox.placeholder = isStarted ? words.nextQuestion : words.firstQuestion;
    byId("samples").hidden = offered.length === 0;
    if (offered.join("\n") === this.offered.join("\n")) return;
    this.offered = offered;
    const buttons = offered.map((question) =>
      button({ lang: languageOf(question) }, () => this.actions.ask(question), question),
    );
    byId("samples").replaceChildren(...buttons.map((one) => html("li", {}, one)));
    byId("samples").scrollLeft = 0;
  }

  /** On a phone, focus would raise the keyboard over the answer. */
  focusUnlessTouch() {
    if (matchMedia("(pointer: fine)").matches) questionBox.focus({ preventScroll: true });
  }

  /** @param {string | null} problem */
  showHint(problem) {
    byId("hint").textContent = problem ?? words.keys;
    questionBox.setAttribute("aria-invalid", String(problem !== null));
  }

  submit() {
    const question = questionBox.value.trim();
    if (!question || this.isBusy) return;
    // Not `maxlength`, which would cut a pasted question short without a word.
    if ([...question].length > MOST_QUESTION_CHARACTERS) {
      this.showHint(words.tooLong(formatCount(MOST_QUESTION_CHARACTERS)));
      return;
    }
    questionBox.value = "";
    this.actions.ask(question);
  }
}

/**
 * Whether a key belongs to an input method, such as the Enter that picks a kanji.
 * @param {KeyboardEvent} event
 */
function isConverting(event) {
  // Safari ends the composition before it sends the key that ended it, which only its key code gives away.
  return event.isComposing || event.keyCode === 229;
}
