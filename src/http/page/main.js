// The start: the page's fixed words, sign-in, and then the desk.
// The server joins the scripts into one module, with this one last.
/* exported signInIfExpired */

/**
 * @typedef {object} Settings
 * @property {string[]} samples
 * @property {{en?: string[], ja?: string[], after?: string[]}} follow_ups The demo offers these after those questions.
 * @property {boolean} demo
 * @property {Provider | null} signIn
 */

/** @type {Settings} */
const settings = JSON.parse(byId("settings").textContent);

/** @param {Fault} fault */
function signInIfExpired({ kind }) {
  if (settings.signIn && kind === "signInExpired") void leaveToSignIn(settings.signIn, questionBox.value);
}

function showWords() {
  document.documentElement.lang = language;
  const texts = {
    headline: words.headline,
    promise: words.promise,
    send: words.send,
    stop: words.stop,
    "sign-in": words.signIn,
    "sign-out": words.signOut,
    "pins-heading": words.pins,
    "conversations-heading": words.conversations,
    "no-conversations": words.noConversations,
    "not-kept": words.notKept,
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  const labels = {
    question: words.question,
    samples: words.samples,
    sidebar: words.conversations,
    "open-sidebar": words.conversations,
  };
  for (const [id, label] of Object.entries(labels)) byId(id).setAttribute("aria-label", label);
  byId("open-sidebar").append(icon("list"));
  byId("start-over").append(icon("plus"), words.startOver);
  byId("show-pins").prepend(icon("pin"), words.pins);
  byId("refresh-pins").append(icon("refresh"), words.refresh);
  byId("demo").append(html("strong", {}, words.demo), words.demoExplained);
}

/** The first click changes the page, so the second would press whichever button has come under the pointer. */
function ignoreSecondClicks() {
  const ignore = (/** @type {MouseEvent} */ event) => {
    const target = event.target instanceof Element ? event.target.closest("button") : null;
    // Paging through a table's columns is the one thing that is meant to be pressed again and again.
    if (event.detail < 2 || !target || target.closest(".pager")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", ignore, { capture: true });
}

/** @param {string} draft */
function openDesk(draft) {
  byId("gate").hidden = true;
  for (const id of ["desk", "sidebar", "open-sidebar", "start-over"]) byId(id).hidden = false;
  questionBox.value = draft;
  return new Desk(new Store(signedInUser()));
}

/**
 * Signing out clears what is stored, and signs out this person's other tabs, which hold a token and rows of their own.
 * @param {Provider} provider
 * @param {Store} store
 */
function offerSignOut(provider, store) {
  const otherTabs = new BroadcastChannel(store.prefix);
  const signOut = () => {
    store.clearAndClose();
    // The page stays on screen until the provider's has loaded, which may be never.
    for (const id of ["desk", "sidebar"]) byId(id).hidden = true;
    leaveToSignOut(provider);
  };
  otherTabs.addEventListener("message", signOut);
  byId("sign-out").hidden = false;
  byId("sign-out").addEventListener("click", () => {
    otherTabs.postMessage("signed out");
    signOut();
  });
}

/** @param {Provider} provider */
async function passGate(provider) {
  byId("gate").hidden = false;
  byId("gate-message").textContent = words.signingIn;
  const { draft, hasFailed } = await finishSignIn(provider);
  if (idToken) {
    offerSignOut(provider, openDesk(draft).store);
  } else if (hasFailed) {
    // Leaving again at once would loop for as long as the fault lasts.
    byId("gate-message").textContent = words.signInFailed;
    byId("sign-in").hidden = false;
    byId("sign-in").addEventListener("click", () => leaveToSignIn(provider, draft));
  } else {
    await leaveToSignIn(provider, draft);
  }
}

showWords();
ignoreSecondClicks();
if (settings.signIn) {
  passGate(settings.signIn).catch((error) => {
    console.error(error);
    byId("gate-message").textContent = words.signInFailed;
  });
} else {
  openDesk("");
}
