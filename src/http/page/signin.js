// Sign-in through Cognito's hosted pages: the authorization code flow with PKCE (RFC 7636).
// The ID token lives in memory alone. After a reload, Cognito's own cookie gets a new one without a password.
/* exported pageBase, idToken, signedInAt, signedInUser, leaveToSignIn, finishSignIn, leaveToSignOut */

/** @typedef {{url: string, clientId: string}} Provider */

/** @typedef {{verifier: string, state: string, draft: string}} Trip */

const TRIP_KEY = "dynask.sign-in";

/** API Gateway serves the page at both /STAGE and /STAGE/, and relative URLs would work only from the second. */
const pageBase = location.origin + location.pathname.replace(/\/?$/, "/");

/** @type {string | null} */
let idToken = null;
/** When the token came, in milliseconds. */
let signedInAt = 0;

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
 * Who the token names. It only decides whose stored conversations are shown; the gateway checks the signature.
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
 * @param {string} draft The question in the box, which comes back with the token.
 */
async function leaveToSignIn(provider, draft) {
  /** @type {Trip} */
  const trip = { verifier: randomSecret(), state: randomSecret(), draft };
  sessionStorage.setItem(TRIP_KEY, JSON.stringify(trip));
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
 * Takes up a trip that has come back. With no token and no failure, no trip was under way.
 * @param {Provider} provider
 * @returns {Promise<{draft: string, hasFailed: boolean}>}
 */
async function finishSignIn(provider) {
  const query = new URLSearchParams(location.search);
  /** @type {Trip | null} */
  const trip = JSON.parse(sessionStorage.getItem(TRIP_KEY) ?? "null");
  sessionStorage.removeItem(TRIP_KEY);
  const draft = trip?.draft ?? "";
  if (!query.has("code") && !query.has("error")) return { draft, hasFailed: false };

  // A code works once, so it must not stay in the address for a reload or a bookmark.
  history.replaceState(null, "", pageBase);
  const grant = query.get("code");
  // Without the state, anyone could have made this link.
  if (!trip || query.get("state") !== trip.state || !grant) return { draft, hasFailed: true };

  const body = new URLSearchParams({
    grant_type: "authorization_code",
    client_id: provider.clientId,
    redirect_uri: pageBase,
    code: grant,
    code_verifier: trip.verifier,
  });
  const tokens = await fetch(providerUrl(provider, "/oauth2/token"), { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({}));
  idToken = tokens.id_token ?? null;
  signedInAt = Date.now();
  return { draft, hasFailed: idToken === null };
}

/** @param {Provider} provider */
function leaveToSignOut(provider) {
  idToken = null;
  const query = new URLSearchParams({ client_id: provider.clientId, logout_uri: pageBase });
  location.replace(providerUrl(provider, `/logout?${query}`));
}
