//! The page: one response, with a policy that lets only its own script and style run.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Body, Response, response};
use crate::app::App;
use crate::settings::SignIn;

const STYLE: &str = concat!(
    include_str!("page/base.css"),
    include_str!("page/frame.css"),
    include_str!("page/turn.css"),
    include_str!("page/card.css"),
    include_str!("page/chart.css"),
);
const SCRIPT: &str = concat!(
    include_str!("page/english.js"),
    include_str!("page/japanese.js"),
    include_str!("page/words.js"),
    include_str!("page/dom.js"),
    include_str!("page/prose.js"),
    include_str!("page/reply.js"),
    include_str!("page/numbers.js"),
    include_str!("page/dates.js"),
    include_str!("page/column.js"),
    include_str!("page/table.js"),
    include_str!("page/chart.js"),
    include_str!("page/bars.js"),
    include_str!("page/lines.js"),
    include_str!("page/heat.js"),
    include_str!("page/card.js"),
    include_str!("page/signin.js"),
    include_str!("page/failure.js"),
    include_str!("page/api.js"),
    include_str!("page/store.js"),
    include_str!("page/turn.js"),
    include_str!("page/conversation.js"),
    include_str!("page/pins.js"),
    include_str!("page/sidebar.js"),
    include_str!("page/composer.js"),
    include_str!("page/desk.js"),
    include_str!("page/main.js"),
);

pub fn respond(app: &App, sign_in: Option<&SignIn>) -> Response {
    // A browser turns CRLF into LF before it hashes, and a checkout on Windows may have CRLF.
    let style = STYLE.replace('\r', "");
    let script = SCRIPT.replace('\r', "");
    let html = include_str!("page/index.html")
        .replacen("/*STYLE*/", &style, 1)
        .replacen("/*SCRIPT*/", &script, 1)
        .replacen("/*SETTINGS*/", &settings_json(app, sign_in), 1);

    let mut response = response(200, "text/html; charset=utf-8", Body::Whole(html.into()));
    let headers = response.headers_mut();
    headers.insert("content-security-policy", policy(&script, &style, sign_in));
    headers.insert("referrer-policy", HeaderValue::from_static("no-referrer"));
    response
}

/// What the page's script is told of this deployment.
fn settings_json(app: &App, sign_in: Option<&SignIn>) -> String {
    let settings = json!({
        "samples": app.samples,
        "demo": app.is_scripted,
        "follow_ups": app.follow_ups,
        "signIn": sign_in.map(|sign_in| json!({"url": sign_in.url, "clientId": sign_in.client_id})),
    });
    // Otherwise a `</script>` in a value would end the element that holds it.
    settings.to_string().replace('<', "\\u003c")
}

/// The page may run this script and this style, and may call only its own origin and the one that signs people in.
fn policy(script: &str, style: &str, sign_in: Option<&SignIn>) -> HeaderValue {
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self' {}; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        hash(script),
        hash(style),
        sign_in.and_then(origin).unwrap_or_default(),
    );
    HeaderValue::try_from(policy).unwrap_or(HeaderValue::from_static("default-src 'none'"))
}

fn hash(text: &str) -> String {
    BASE64_STANDARD.encode(Sha256::digest(text))
}

fn origin(sign_in: &SignIn) -> Option<String> {
    let url = reqwest::Url::parse(&sign_in.url).ok()?;
    Some(url.origin().ascii_serialization())
}
