// The conversation: the question box, and one turn for each question as its events arrive.
// The server joins the seven scripts into one module, with this one last.

/** @type {{samples: string[], demo: boolean, parameters: string[], signIn: Provider | null}} */
const settings = JSON.parse(byId("settings").textContent);

const MOST_QUESTION_CHARACTERS = 8000;

const questionBox = /** @type {HTMLTextAreaElement} */ (byId("question"));

/** @type {Exchange[]} */
let answered = [];
/** @type {AbortController | null} */
let running = null;

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Questions and answers come in either language, whatever the page's own; fonts and screen readers need to know which.
 * @param {string} text
 */
function languageOf(text) {
  return /[\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Han}]/u.test(text) ? "ja" : "en";
}

/** One question and what came of it, on screen. */
class Turn {
  notice = html("div");
  answer = html("div", { class: "answer" });
  progress = html("p", { class: "working" }, words.thinking);
  cards = html("div", { class: "cards" });
  /** @type {Map<string | undefined, HTMLElement>} By the call's id. */
  pending = new Map();
  /** @type {Map<string, HTMLElement>} By the evidence as JSON. */
  finished = new Map();

  /** @param {string} question */
  constructor(question) {
    const lang = languageOf(question);
    this.answer.lang = lang;
    const parts = [html("h2", { lang }, question), this.notice, this.answer, this.progress, this.cards];
    this.element = html("article", { class: "turn", "aria-busy": "true" }, ...parts);
    byId("thread").append(this.element);
  }

  /** @param {Call} call */
  onCall(call) {
    this.pending.set(call.id, this.cards.appendChild(pendingCard(call)));
  }

  /** @param {Evidence} evidence */
  onResult(evidence) {
    this.pending.get(evidence.id)?.replaceWith(this.card(evidence));
    this.pending.delete(evidence.id);
  }

  /** @param {string} text */
  onText(text) {
    this.answer.replaceChildren(...prose(text));
  }

  /**
   * A card already on screen is kept, with whatever the reader has opened or chosen in it.
   * @param {Evidence} evidence
   */
  card(evidence) {
    const key = JSON.stringify({ ...evidence, id: undefined });
    const card = this.finished.get(key) ?? resultCard(evidence, () => download(evidence));
    this.finished.set(key, card);
    return card;
  }

  /** @param {Reply} reply */
  finish(reply) {
    const { answer, notice, unverified_figures: figures } = reply;
    const text = notice && answer.startsWith(notice) ? answer.slice(notice.length) : answer;
    this.answer.replaceChildren(...prose(text, figures));
    this.cards.replaceChildren(...reply.evidence.map((evidence) => this.card(evidence)));
    this.element.append(receipt(reply));
    this.close(warning(reply));
  }

  /**
   * The text so far is withdrawn: nothing has checked its figures. Results that arrived whole stay.
   * @param {HTMLElement} why
   */
  abandon(why) {
    this.answer.replaceChildren();
    for (const card of this.pending.values()) card.remove();
    this.close(why);
  }

  /** @param {HTMLElement | null} banner */
  close(banner) {
    this.progress.remove();
    this.element.removeAttribute("aria-busy");
    if (!banner) return;
    this.notice.append(banner);
    // The reader may by now have scrolled down to the rows.
    banner.scrollIntoView({ block: "nearest" });
  }
}

/** @param {Reply} reply */
function warning({ status, notice, reason, unverified_figures: figures }) {
  if (status === "complete") return null;
  const marks = figures.map((figure) => html("mark", {}, figure));
  return html(
    "div",
    { class: status === "refused" ? "banner bad" : "banner", role: "alert" },
    html("strong", {}, words[status]),
    // The notice of an unverified reply only lists the figures, as the next line does in the reader's language.
    status !== "unverified" && html("p", {}, notice ?? reason),
    marks.length > 0 && html("p", { class: "figures" }, words.unverifiedFigures, ...marks),
  );
}

/** @param {Reply} reply */
function receipt({ usage, model, request_id }) {
  const parts = [
    model,
    words.modelCalls(formatNumber(usage.model_calls)),
    words.tokens(formatNumber(usage.input_tokens), formatNumber(usage.output_tokens)),
    usage.cached_tokens > 0 && words.cachedTokens(formatNumber(usage.cached_tokens)),
    usage.read_units !== null && words.readUnits(formatNumber(usage.read_units)),
    words.request(request_id),
  ];
  return html("footer", {}, ...parts.map((part) => part && html("span", {}, part)));
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
function failureBanner(error, retry) {
  const button = html("button", { type: "button" }, words.retry);
  button.addEventListener("click", retry);
  const message = html("p", {}, explain(error));
  return html("div", { class: "banner bad", role: "alert" }, html("strong", {}, words.failed), message, button);
}

/** @param {string} question */
async function ask(question) {
  running = new AbortController();
  const { signal } = running;
  const turn = new Turn(question);
  showState();
  if (turn.element.previousElementSibling) turn.element.scrollIntoView();
  byId("announcer").textContent = words.thinking;
  try {
    const reply = await askServer(question, answered, turn, signal);
    turn.finish(reply);
    answered.push({ question, reply });
  } catch (error) {
    const retry = () => {
      if (running) return;
      turn.element.remove();
      questionBox.focus();
      void ask(question);
    };
    turn.abandon(signal.aborted ? html("p", { class: "stopped" }, words.stopped) : failureBanner(error, retry));
    signInIfExpired(error, [question, questionBox.value].filter(Boolean).join("\n"));
  }
  // Announced once it is whole, since a screen reader would start again at every streamed word.
  byId("announcer").textContent = turn.answer.innerText;
  running = null;
  showState();
}

/** @param {Call} call */
async function download(call) {
  try {
    await saveCsv(call);
  } catch (error) {
    signInIfExpired(error, questionBox.value);
    throw error;
  }
}

/**
 * The question comes back in the box and is not sent again unasked, so a token that never works cannot cause a loop.
 * @param {unknown} error
 * @param {string} draft
 */
function signInIfExpired(error, draft) {
  if (settings.signIn && error instanceof Failure && error.status === 401) {
    void leaveToSignIn(settings.signIn, { draft, exchanges: answered });
  }
}

function showState() {
  const started = byId("thread").hasChildNodes();
  const focused = document.activeElement;
  byId("desk").classList.toggle("started", started);
  byId("start-over").hidden = !started;
  byId("send").hidden = running !== null;
  byId("stop").hidden = running === null;
  // The demo answers nothing else, so there the samples stay at hand.
  byId("samples").hidden = settings.samples.length === 0 || (started && !settings.demo);
  questionBox.placeholder = started ? words.nextQuestion : words.firstQuestion;
  // Focus must not be lost with a button that has just gone; on a phone, though, it would raise the keyboard.
  if (focused?.closest("[hidden]") && matchMedia("(pointer: fine)").matches) questionBox.focus();
}

/** @param {string | null} problem */
function showHint(problem) {
  byId("hint").textContent = problem ?? words.keys;
  questionBox.setAttribute("aria-invalid", String(problem !== null));
}

function submitQuestion() {
  const question = questionBox.value.trim();
  if (!question || running) return;
  // Not `maxlength`, which would cut a pasted question short without a word.
  if ([...question].length > MOST_QUESTION_CHARACTERS) {
    showHint(words.tooLong(formatNumber(MOST_QUESTION_CHARACTERS)));
    return;
  }
  questionBox.value = "";
  void ask(question);
}

function showWords() {
  document.documentElement.lang = language;
  const { headline, promise, send, stop, startOver, signIn, signOut: leave } = words;
  const byElement = { headline, promise, send, stop, "start-over": startOver, "sign-in": signIn, "sign-out": leave };
  for (const [id, text] of Object.entries(byElement)) byId(id).textContent = text;
  questionBox.setAttribute("aria-label", words.question);
  byId("samples").setAttribute("aria-label", words.samples);
  byId("demo").append(html("strong", {}, words.demo), words.demoExplained);
  byId("demo").hidden = !settings.demo;
  showHint(null);
}

function showSamples() {
  const foreign = (/** @type {string} */ sample) => Number(!language.startsWith(languageOf(sample)));
  for (const sample of [...settings.samples].sort((a, b) => foreign(a) - foreign(b))) {
    const button = html("button", { type: "button", lang: languageOf(sample) }, sample);
    button.addEventListener("click", () => running || ask(sample));
    byId("samples").append(html("li", {}, button));
  }
}

function listen() {
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    submitQuestion();
  });
  questionBox.addEventListener("keydown", (event) => {
    // Safari ends the composition before it sends the Enter that ended it, which only its key code gives away.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    submitQuestion();
  });
  questionBox.addEventListener("input", () => {
    if (questionBox.getAttribute("aria-invalid") === "true") showHint(null);
  });
  byId("stop").addEventListener("click", () => running?.abort());
  byId("start-over").addEventListener("click", () => {
    running?.abort();
    answered = [];
    byId("thread").replaceChildren();
    showState();
  });
}

/** @param {Work} work */
function openDesk({ draft, exchanges }) {
  byId("gate").hidden = true;
  byId("desk").hidden = false;
  answered = exchanges;
  for (const { question, reply } of exchanges) new Turn(question).finish(reply);
  questionBox.value = draft;
  showState();
  if (exchanges.length > 1) byId("thread").lastElementChild?.scrollIntoView();
  questionBox.focus();
}

/** @param {Provider} provider */
async function passGate(provider) {
  byId("gate").hidden = false;
  byId("gate-message").textContent = words.signingIn;
  const { work, failure } = await finishSignIn(provider);
  if (idToken) {
    byId("sign-out").hidden = false;
    byId("sign-out").addEventListener("click", () => signOut(provider));
    openDesk(work);
  } else if (failure) {
    // Leaving again at once would loop for as long as the fault lasts.
    byId("gate-message").textContent = failure;
    byId("sign-in").hidden = false;
    byId("sign-in").addEventListener("click", () => leaveToSignIn(provider, work));
  } else {
    await leaveToSignIn(provider, work);
  }
}

showWords();
showSamples();
listen();
if (settings.signIn) {
  passGate(settings.signIn).catch((error) => {
    byId("gate-message").textContent = `${words.signInFailed} ${explain(error)}`;
  });
} else {
  openDesk({ draft: "", exchanges: [] });
}
