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
use crate::app::{App, Caller};
use crate::error::{Code, Error};
use crate::execute::Claims;
use crate::http::{self, Route};

#[derive(clap::Args)]
pub struct Options {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
}

pub async fn run(app: App, claims: Claims, options: Options) -> Result<ExitCode> {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await;
    let listener = listener.with_context(|| {
        format!(
            "Port {} cannot be used. Choose another with --port",
            options.port
        )
    })?;
    eprintln!("dynask is at http://{}", listener.local_addr()?);
    let app = Arc::new(app);
    let routes = axum::Router::new().fallback(move |request: axum::extract::Request| async move {
        let route = Route::of(request.uri().path());
        let response = match accept(request, claims).await {
            Ok(request) => http::handle(&app, request).await,
            Err(error) => http::refusal(route, &error),
        };
        response.map(|body| match body {
            http::Body::Whole(bytes) => Body::from(bytes),
            http::Body::Stream(stream) => Body::from_stream(stream.map(Ok::<_, Infallible>)),
        })
    });
    // Without this, a small event waits for the acknowledgement of the one before.
    axum::serve(
        listener.tap_io(|socket| drop(socket.set_nodelay(true))),
        routes,
    )
    .await?;
    Ok(ExitCode::SUCCESS)
}

/// Any web page can send to loopback, directly or by pointing its own name there, and this server holds your key.
async fn accept(request: axum::extract::Request, claims: Claims) -> Result<http::Request, Error> {
    let (caller, (head, body)) = (Caller::new(claims), request.into_parts());
    let header = |name: &str| {
        head.headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = header("host").unwrap_or_default();
    let is_local = host
        .parse::<::http::uri::Authority>()
        .is_ok_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host()));
    if !is_local
        || header("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
    {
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
    })
}
