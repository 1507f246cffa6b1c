// The two calls to the server: a question as a stream of events, and a result as a CSV file.
/* exported Failure, explain, askServer, saveCsv */

/** @typedef {{[name: string]: unknown, then?: Input}} Input */
/** @typedef {{id?: string, tool: string, input: Input}} Call */
/** @typedef {Call & {result?: unknown, error?: string, items_read?: number, read_units?: number}} Evidence */
/** @typedef {{question: string, reply: Reply}} Exchange */

/**
 * @typedef {object} Reply
 * @property {string} answer
 * @property {"complete" | "partial" | "refused" | "unverified"} status
 * @property {string | null} notice How `answer` starts, unless the reply is complete.
 * @property {string | null} reason
 * @property {string[]} unverified_figures
 * @property {Evidence[]} evidence
 * @property {Usage} usage
 * @property {string} model
 * @property {string} request_id
 */

/**
 * @typedef {object} Usage
 * @property {number} model_calls
 * @property {number} input_tokens
 * @property {number} cached_tokens
 * @property {number} output_tokens
 * @property {number | null} read_units Null for a scoped caller.
 */

/**
 * @typedef {object} Listener
 * @property {(call: Call) => void} onCall
 * @property {(evidence: Evidence) => void} onResult
 * @property {(text: string) => void} onText Gets all the text so far.
 */

const MOST_HISTORY_TURNS = 10;
/** The server takes 256 KB, and the longest question is under 50 KB as JSON. */
const MOST_HISTORY_BYTES = 200_000;

/** A failure whose message is fit to show. */
class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} [status]
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} route
 * @param {unknown} body
 * @param {AbortSignal | null} signal
 */
async function post(route, body, signal = null) {
  // A gateway method has one authorizer: people use the routes under app/, while programs keep IAM on the others.
  const response = await fetch(pageBase + (idToken ? "app/" : "") + route, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(idToken && { Authorization: idToken }) },
    body: JSON.stringify(body),
    signal,
  }).catch(() => {
    throw new Failure(words.unreachable);
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

/**
 * dynask refuses with its own error, as JSON or as one event. The gateway sends `{message}`, and a proxy anything.
 * @param {Response} response
 */
async function refusal(response) {
  const { status } = response;
  const body = await response
    .text()
    .then((text) => JSON.parse(/^data:(.*)$/m.exec(text)?.[1] ?? text))
    .catch(() => null);
  if (body?.error?.message) return new Failure(`${body.error.message} (${body.error.code})`, status);
  const meaning = { 401: words.signInExpired, 403: words.forbidden, 429: words.busy }[status] ?? words.serverFault;
  return new Failure(`${meaning} (${[status, body?.message].filter(Boolean).join(" ")})`, status);
}

/**
 * Keeps the digits of an integer too long for a float, such as a tracking number from a tool written by hand.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/**
 * Server-sent events, read by hand because EventSource can neither POST nor send a token.
 * @param {Response} response
 */
async function* serverEvents(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    // A broken connection is one more way for the stream to end early.
    const chunk = await reader?.read().catch(() => undefined);
    if (chunk?.value === undefined) return;
    const blocks = (unfinished + chunk.value).split(/\r?\n\r?\n/);
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      // Not a multiline regular expression, which would also end a line at a U+2028 inside the JSON.
      const lines = block.split(/\r?\n/);
      const field = (/** @type {string} */ name) =>
        lines.flatMap((line) => (line.startsWith(name) ? [line.slice(name.length).trim()] : [])).join("\n");
      const data = field("data:");
      if (data) yield { name: field("event:"), data: JSON.parse(data, keepDigits) };
    }
  }
}

/**
 * The newest exchanges that fit. A refused question would be refused again, and a failed call would be copied.
 * @param {Exchange[]} exchanges
 */
function recentHistory(exchanges) {
  const turns = exchanges
    .filter(({ reply }) => reply.status !== "refused")
    .slice(-MOST_HISTORY_TURNS)
    .map(({ question, reply }) => ({
      question,
      answer: reply.answer,
      calls: reply.evidence.filter(({ error }) => error === undefined).map(({ tool, input }) => ({ tool, input })),
    }));
  while (new Blob([JSON.stringify(turns)]).size > MOST_HISTORY_BYTES) turns.shift();
  return turns;
}

/**
 * @param {string} question
 * @param {Exchange[]} exchanges
 * @param {Listener} listener
 * @param {AbortSignal} signal
 * @returns {Promise<Reply>}
 */
async function askServer(question, exchanges, listener, signal) {
  const response = await post("ask/stream", { question, history: recentHistory(exchanges) }, signal);
  let text = "";
  for await (const { name, data } of serverEvents(response)) {
    if (name === "done") return data;
    if (name === "error") throw new Failure(`${data.error.message} (${data.error.code})`);
    if (name === "tool_call") listener.onCall(data);
    if (name === "tool_result") listener.onResult(data);
    if (name === "text") {
      text = (data.reset ? "" : text) + data.text;
      listener.onText(text);
    }
  }
  throw new Failure(words.cutOff);
}

/**
 * @param {Input} input
 * @returns {Input}
 */
function withoutLimit(input) {
  if (!input.then) return { ...input, limit: undefined };
  // With an order, a limit before `then` picks the groups that the figure is made of, so it stays.
  return { ...input, limit: input.order_by ? input.limit : undefined, then: withoutLimit(input.then) };
}

/**
 * Runs a call again for all its rows, and saves them only if every byte arrived.
 * @param {Call} call
 */
async function saveCsv({ tool, input }) {
  const response = await post("export", { tool, input: withoutLimit(input) });
  // A stream that is cut can look finished once a gateway has passed it on; only the length tells.
  const file = await response.blob().catch(() => null);
  if (!file || String(file.size) !== response.headers.get("x-dynask-bytes")) throw new Failure(words.downloadCut);

  const name = [tool.replace(/^(query|aggregate)_/, ""), input.date, input.from, input.to].filter(Boolean).join("_");
  const url = URL.createObjectURL(file);
  html("a", { href: url, download: `${name}.csv` }).click();
  // Some browsers read the file only after their "save as" dialog closes.
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
