// The calls to the server: a question as a stream of events, one call with no model, and a result as a CSV file.
/* exported MOST_WHOLE_ROWS, askServer, runAfresh, fetchWhole, saveCsv */

/** @typedef {{question: string, answer: string, calls: Call[]}} Exchange An earlier turn, as the model is told of it. */

/**
 * @typedef {object} Listener
 * @property {(id: string) => void} onCall
 * @property {(evidence: Evidence) => void} onResult
 * @property {(text: string) => void} onText Gets all the text so far.
 */

const MOST_WHOLE_ROWS = 5000;
/** A stream gets a sign of life every 10 seconds, and a buffered route ends within the gateway's 29. */
const MOST_SILENCE_MILLISECONDS = 45_000;
/** An export sends nothing until all is read, for which the gateway allows 250 seconds. */
const MOST_EXPORT_SILENCE_MILLISECONDS = 260_000;

const serverLanguage = language.slice(0, 2);

/** One request, which is given up if the server falls silent. A browser would wait on a dead connection for ever. */
class Connection {
  controller = new AbortController();

  /**
   * @param {number} patience In milliseconds.
   * @param {AbortSignal} [signal]
   */
  constructor(patience, signal) {
    this.patience = patience;
    signal?.addEventListener("abort", () => this.controller.abort());
  }

  /**
   * @template T
   * @param {Promise<T>} step
   * @param {FailureKind} ifBroken
   */
  async wait(step, ifBroken) {
    const timer = setTimeout(() => this.controller.abort(), this.patience);
    try {
      return await step;
    } catch {
      throw new Failure(this.controller.signal.aborted ? "silent" : ifBroken);
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * @param {string} route
   * @param {unknown} body
   */
  async post(route, body) {
    // A gateway method has one authorizer: people use the routes under app/, while programs keep IAM on the others.
    const request = fetch(pageBase + (idToken ? "app/" : "") + route, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(idToken && { Authorization: idToken }) },
      body: JSON.stringify(body),
      signal: this.controller.signal,
    });
    const response = await this.wait(request, "unreachable");
    if (response.ok) return response;
    // On the streamed route, a refusal is one event.
    const refusal = await this.wait(response.text(), "cutOff")
      .then((text) => JSON.parse(/^data:(.*)$/m.exec(text)?.[1] ?? text))
      .catch(() => null);
    throw failureOfResponse(response, refusal);
  }

  /**
   * Server-sent events, read by hand because EventSource can neither POST nor send a token.
   * @param {Response} response
   */
  async *events(response) {
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    while (reader) {
      const chunk = await this.wait(reader.read(), "cutOff");
      if (chunk.done) return;
      const blocks = (unfinished + chunk.value).split(/\r?\n\r?\n/);
      unfinished = blocks.pop() ?? "";
      for (const block of blocks) {
        const data = eventField(block, "data:");
        if (data) yield { name: eventField(block, "event:"), data: JSON.parse(data, keepDigits) };
      }
    }
  }
}

/**
 * @param {string} event
 * @param {string} name
 */
function eventField(event, name) {
  // Not a multiline regular expression, which would also end a line at a U+2028 inside the JSON.
  const lines = event.split(/\r?\n/).filter((line) => line.startsWith(name));
  return lines.map((line) => line.slice(name.length).trim()).join("\n");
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
 * @param {string} question
 * @param {Exchange[]} history
 * @param {Listener} listener
 * @param {AbortSignal} signal
 * @returns {Promise<Reply>}
 */
async function askServer(question, history, listener, signal) {
  const connection = new Connection(MOST_SILENCE_MILLISECONDS, signal);
  const response = await connection.post("ask/stream", { question, history, language: serverLanguage });
  let text = "";
  for await (const { name, data } of connection.events(response)) {
    if (name === "done") return data;
    if (name === "error") throw failureOfResponse(response, data);
    if (name === "tool_call") listener.onCall(data.id);
    if (name === "tool_result") listener.onResult(data);
    if (name === "text") {
      text = (data.reset ? "" : text) + data.text;
      listener.onText(text);
    }
  }
  throw new Failure("cutOff");
}

/**
 * @param {object} body
 * @returns {Promise<Evidence>}
 */
async function postCall(body) {
  const connection = new Connection(MOST_SILENCE_MILLISECONDS);
  const response = await connection.post("call", body);
  return JSON.parse(await connection.wait(response.text(), "cutOff"), keepDigits);
}

/**
 * Runs a call as the model wrote it, so that "yesterday" is the day before this one.
 * @param {Call} call
 */
function runAfresh({ tool, input }) {
  return postCall({ tool, input, language: serverLanguage });
}

/**
 * A result's own days again, with up to `MOST_WHOLE_ROWS` rows.
 * @param {Description} description
 */
function fetchWhole({ call }) {
  return postCall({ ...call, whole: true });
}

/**
 * Reads a result's own days again for all its rows, and saves them only if every byte arrived.
 * @param {Description} description
 * @returns {Promise<number>} How many rows were saved.
 */
async function saveCsv({ call, file_name: name }) {
  const connection = new Connection(MOST_EXPORT_SILENCE_MILLISECONDS);
  const response = await connection.post("export", { ...call, labels: true });
  const file = await connection.wait(response.blob(), "fileCut");
  // A stream that is cut can look finished once a gateway has passed it on; only the length tells.
  if (String(file.size) !== response.headers.get("x-dynask-bytes")) throw new Failure("fileCut");

  const url = URL.createObjectURL(file);
  html("a", { href: url, download: name }).click();
  // Some browsers read the file only after their "save as" dialog closes.
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  return Number(response.headers.get("x-dynask-rows"));
}
