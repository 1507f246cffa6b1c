//! MCP over HTTP. Each request gets a server of its own and no session, since the next may reach another instance.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::{Body, Response};
use crate::agent::{self, MAX_BODY_BYTES};
use crate::app::App;
use crate::caller::Caller;
use crate::error::Error;

pub async fn respond(
    app: &Arc<App>,
    mut request: http::Request<Bytes>,
    caller: Caller,
) -> Result<Response, Error> {
    if request.body().len() > MAX_BODY_BYTES {
        return Err(agent::too_large());
    }
    let app = app.clone();
    let new_server = move || {
        let caller = caller.clone();
        Ok(crate::mcp::Server {
            app: app.clone(),
            caller: Box::new(move || caller.clone()),
        })
    };
    // The host is the gateway's to check, or `serve`'s.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    request
        .headers_mut()
        .entry("host")
        .or_insert(HeaderValue::from_static("localhost"));
    let service =
        StreamableHttpService::new(new_server, Arc::new(NeverSessionManager::default()), config);
    let response = Box::pin(service.handle(request.map(Full::new))).await;
    let (head, body) = response.into_parts();
    let Ok(body) = body.collect().await;
    Ok(Response::from_parts(head, Body::Whole(body.to_bytes())))
}
