// What can go wrong with a request, in the page's own words. The server's messages are for programs and operators.
/* exported Failure, explain, failureOfResponse */

/** @typedef {keyof typeof words.failures} FailureKind */
/** @typedef {{kind: FailureKind, reference?: string}} Fault A failure as it is stored. */

/** @type {Record<string, FailureKind>} By the server's error code, or else the HTTP status. */
const FAILURE_KINDS = {
  401: "signInExpired",
  403: "forbidden",
  413: "tooMuch",
  429: "busy",
  504: "timeout",
  bad_call: "outdated",
  forbidden: "forbidden",
  misconfigured: "setup",
  model_failed: "setup",
  model_unavailable: "busy",
  over_budget: "tooMuch",
  rate_limited: "busy",
  table_failed: "unreadable",
  timeout: "timeout",
  too_large: "tooMuch",
};

class Failure extends Error {
  /**
   * @param {FailureKind} kind
   * @param {string} [reference] The request's id, by which an operator finds it in the log.
   */
  constructor(kind, reference) {
    super(kind);
    this.kind = kind;
    this.reference = reference;
  }

  /** @param {unknown} error Anything that was thrown. */
  static of(error) {
    if (error instanceof Failure) return error;
    console.error(error);
    return new Failure("server");
  }
}

/**
 * dynask refuses with its own error. The gateway sends `{message}`, and a proxy anything.
 * @param {Response} response
 * @param {{error?: {code?: string, request_id?: string}} | null} body
 */
function failureOfResponse({ status, headers }, body) {
  const kind = FAILURE_KINDS[body?.error?.code ?? status] ?? "server";
  return new Failure(kind, body?.error?.request_id ?? headers.get("x-request-id") ?? undefined);
}

/** @param {Fault} fault */
function explain({ kind, reference }) {
  return [words.failures[kind], reference && words.reference(reference)].filter(Boolean).join(" ");
}
