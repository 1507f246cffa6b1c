//! `dynask serve`: the function's routes on loopback.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::{self, Body};
use axum::serve::ListenerExt;
use futures::StreamExt;

use crate::agent::{MAX_BODY_BYTES, too_large};
use crate::app::App;
use crate::caller::Caller;
use crate::error::{Code, Error};
use crate::http::{self, Route};
use crate::query::Claims;

#[derive(clap::Args)]
pub struct Options {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
}

pub async fn run(app: App, claims: Claims, options: Options) -> Result<ExitCode> {
    let port = options.port;
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("Port {port} cannot be used. Choose another with --port"))?;
    eprintln!("dynask is at http://{}", listener.local_addr()?);
    // Without this, a small event waits for the acknowledgement of the one before.
    let listener = listener.tap_io(|socket| {
        let _ = socket.set_nodelay(true);
    });
    let app = Arc::new(app);
    let routes = axum::Router::new()
        .fallback(move |request: axum::extract::Request| respond(app, claims, request));
    axum::serve(listener, routes).await?;
    Ok(ExitCode::SUCCESS)
}

async fn respond(
    app: Arc<App>,
    claims: Claims,
    request: axum::extract::Request,
) -> axum::response::Response {
    let route = Route::of(request.uri().path());
    let response = match accept(request, claims).await {
        Ok(request) => http::handle(&app, request).await,
        Err(error) => http::refusal(route, &error),
    };
    response.map(|body| match body {
        http::Body::Whole(bytes) => Body::from(bytes),
        http::Body::Stream(stream) => Body::from_stream(stream.map(Ok::<_, Infallible>)),
    })
}

/// Checks where a request comes from, and reads its body.
async fn accept(request: axum::extract::Request, claims: Claims) -> Result<http::Request, Error> {
    let caller = Caller::new(claims);
    let (head, body) = request.into_parts();
    if !is_own_request(&head.headers) {
        return Err(Code::Forbidden
            .with("dynask serve answers only its own address, and only its own page. Use http://127.0.0.1."));
    }
    let body = body::to_bytes(body, MAX_BODY_BYTES)
        .await
        .map_err(|_| too_large())?;
    Ok(http::Request {
        http: ::http::Request::from_parts(head, body),
        caller,
        sign_in: None,
        connector: None,
    })
}

/// Any web page can send to loopback, and this server holds your key. A page that sends directly shows in `origin`,
/// and one that points its own name here shows in `host`.
fn is_own_request(headers: &::http::HeaderMap) -> bool {
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = header("host").unwrap_or_default();
    let is_local = host
        .parse::<::http::uri::Authority>()
        .is_ok_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host()));
    let is_same_origin = match header("origin") {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        None => true,
    };
    is_local && is_same_origin
}
