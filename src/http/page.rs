//! The page: one response, with a policy that lets only its own script and style run.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Body, Response, response};
use crate::app::App;
use crate::settings::SignIn;

const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/words.js"),
    include_str!("page/format.js"),
    include_str!("page/chart.js"),
    include_str!("page/result.js"),
    include_str!("page/signin.js"),
    include_str!("page/api.js"),
    include_str!("page/main.js"),
);

pub fn respond(app: &App, sign_in: Option<&SignIn>) -> Response {
    let settings = json!({
        "samples": app.samples,
        "demo": app.is_scripted,
        "signIn": sign_in.map(|sign_in| json!({"url": sign_in.url, "clientId": sign_in.client_id})),
    });
    // A browser turns CRLF into LF before it hashes, and a checkout on Windows may have CRLF.
    let (style, script) = (STYLE.replace('\r', ""), SCRIPT.replace('\r', ""));
    let html = include_str!("page/index.html")
        .replacen("/*STYLE*/", &style, 1)
        .replacen("/*SCRIPT*/", &script, 1)
        .replacen(
            "/*SETTINGS*/",
            &settings.to_string().replace('<', "\\u003c"),
            1,
        );
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let origin = sign_in
        .and_then(|sign_in| reqwest::Url::parse(&sign_in.url).ok())
        .map(|url| url.origin().ascii_serialization());
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self' {}; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        hash(&script),
        hash(&style),
        origin.unwrap_or_default(),
    );
    let mut response = response(200, "text/html; charset=utf-8", Body::Whole(html.into()));
    let policy =
        HeaderValue::try_from(policy).unwrap_or(HeaderValue::from_static("default-src 'none'"));
    response
        .headers_mut()
        .insert("content-security-policy", policy);
    response
        .headers_mut()
        .insert("referrer-policy", HeaderValue::from_static("no-referrer"));
    response
}
