// Sign-in through Cognito's hosted pages: the authorization code flow with PKCE (RFC 7636).
// The ID token lives in memory alone. After a reload, Cognito's own cookie gets a new one without a password.
/* exported pageBase, idToken, leaveToSignIn, finishSignIn, signOut */

/** @typedef {{url: string, clientId: string}} Provider */

/**
 * What the page needs back after the trip to Cognito.
 * @typedef {{draft: string, exchanges: Exchange[]}} Work
 */

/** @typedef {{verifier: string, state: string, user: string | null, work: Work}} Trip */

const TRIP_KEY = "dynask.sign-in";

/** API Gateway serves the page at both /STAGE and /STAGE/, and relative URLs would work only from the second. */
const pageBase = location.origin + location.pathname.replace(/\/?$/, "/");

/** @type {string | null} */
let idToken = null;

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

function randomSecret() {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

/**
 * Who the token names. It only decides whether a conversation is shown again; the gateway checks the signature.
 * @returns {string | null}
 */
function signedInUser() {
  const claims = idToken?.split(".")[1];
  return claims ? JSON.parse(atob(claims.replaceAll("-", "+").replaceAll("_", "/"))).sub : null;
}

/**
 * @param {Provider} provider
 * @param {string} path
 */
function providerUrl(provider, path) {
  return provider.url.replace(/\/$/, "") + path;
}

/**
 * @param {Provider} provider
 * @param {Work} work
 */
async function leaveToSignIn(provider, work) {
  /** @type {Trip} */
  const trip = { verifier: randomSecret(), state: randomSecret(), user: signedInUser(), work };
  try {
    sessionStorage.setItem(TRIP_KEY, JSON.stringify(trip));
  } catch {
    // A long conversation can pass the storage quota; the typed question still fits.
    sessionStorage.setItem(TRIP_KEY, JSON.stringify({ ...trip, work: { ...work, exchanges: [] } }));
  }
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(trip.verifier));
  const query = new URLSearchParams({
    response_type: "code",
    client_id: provider.clientId,
    redirect_uri: pageBase,
    scope: "openid",
    state: trip.state,
    code_challenge_method: "S256",
    code_challenge: base64url(new Uint8Array(digest)),
  });
  location.replace(providerUrl(provider, `/oauth2/authorize?${query}`));
}

/**
 * Takes up a trip that has come back. `failure` says why there is no token; with neither, no trip was under way.
 * @param {Provider} provider
 * @returns {Promise<{work: Work, failure?: string}>}
 */
async function finishSignIn(provider) {
  const query = new URLSearchParams(location.search);
  /** @type {Trip | null} */
  const trip = JSON.parse(sessionStorage.getItem(TRIP_KEY) ?? "null");
  sessionStorage.removeItem(TRIP_KEY);
  const work = { draft: trip?.work.draft ?? "", exchanges: [] };
  if (!query.has("code") && !query.has("error")) return { work };

  // A code works once, so it must not stay in the address for a reload or a bookmark.
  history.replaceState(null, "", pageBase);
  const failed = (detail = "") => ({ work, failure: `${words.signInFailed} ${detail}`.trim() });
  // Without the state, anyone could have made this link: neither its code nor its error text is used.
  if (!trip || query.get("state") !== trip.state) return failed();
  const grant = query.get("code");
  if (!grant) return failed(query.get("error_description") ?? query.get("error") ?? "");

  const body = new URLSearchParams({
    grant_type: "authorization_code",
    client_id: provider.clientId,
    redirect_uri: pageBase,
    code: grant,
    code_verifier: trip.verifier,
  });
  const tokens = await fetch(providerUrl(provider, "/oauth2/token"), { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: words.unreachable }));
  if (!tokens.id_token) return failed(tokens.error);
  idToken = tokens.id_token;
  // Someone else may have a narrower scope, and must not get the last person's rows.
  return { work: signedInUser() === trip.user ? trip.work : work };
}

/** @param {Provider} provider */
function signOut(provider) {
  idToken = null;
  const query = new URLSearchParams({ client_id: provider.clientId, logout_uri: pageBase });
  location.replace(providerUrl(provider, `/logout?${query}`));
}
