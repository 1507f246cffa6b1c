//! The routes, written once for Lambda and for `dynask serve`.

mod connector;
mod events;
mod export;
mod mcp;
mod page;

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::{HeaderValue, StatusCode};
use jiff::{SignedDuration, Timestamp};

pub use connector::Connector;

use crate::agent;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{Code, Error};
use crate::settings::SignIn;
use crate::tools::DirectCall;

pub struct Request {
    /// Its path is without the gateway's stage.
    pub http: http::Request<Bytes>,
    pub caller: Caller,
    /// From the gateway's stage variables, where the template puts it.
    pub sign_in: Option<SignIn>,
    /// Set for each request that came through the connector's gateway.
    pub connector: Option<Connector>,
}

pub enum Body {
    Whole(Bytes),
    Stream(BoxStream<'static, Bytes>),
}

pub type Response = http::Response<Body>;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Page,
    Ask,
    AskStream,
    Call,
    Export,
    Mcp,
    ResourceMetadata,
    ServerMetadata,
}

impl Route {
    /// The page calls its routes under `/app`, since a gateway method has one authorizer.
    pub fn of(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        match path.strip_prefix("/app").unwrap_or(path) {
            "" => Some(Self::Page),
            "/ask" => Some(Self::Ask),
            "/ask/stream" => Some(Self::AskStream),
            "/call" => Some(Self::Call),
            "/export" => Some(Self::Export),
            "/mcp" => Some(Self::Mcp),
            "/.well-known/oauth-protected-resource"
            | "/.well-known/oauth-protected-resource/mcp" => Some(Self::ResourceMetadata),
            "/.well-known/oauth-authorization-server" => Some(Self::ServerMetadata),
            _ => None,
        }
    }

    /// The gateway streams these, and fails a buffered reply on them, even a refusal.
    pub fn is_streamed(self) -> bool {
        matches!(self, Self::AskStream | Self::Export)
    }

    fn method(self) -> &'static str {
        match self {
            Self::Page | Self::ResourceMetadata | Self::ServerMetadata => "GET",
            _ => "POST",
        }
    }
}

pub async fn handle(app: &Arc<App>, request: Request) -> Response {
    let route = Route::of(request.http.uri().path());
    let caller = request.caller.clone();
    let mut response = dispatch(app, route, request).await.unwrap_or_else(|error| {
        app.log_refusal("http", &caller, &error);
        refusal(route, &error)
    });
    if let Ok(id) = HeaderValue::try_from(caller.request_id) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}

/// An error here is one that nothing else has logged. A question or an export logs its own failure, so that comes back
/// as a response, or it would be logged twice.
async fn dispatch(
    app: &Arc<App>,
    route: Option<Route>,
    request: Request,
) -> Result<Response, Error> {
    let route = route.ok_or_else(|| {
        Code::NotFound.with("There is no such route. There are POST /ask, /ask/stream, /call, /export and /mcp, and GET /.")
    })?;
    let method = route.method();
    if request.http.method().as_str() != method {
        return Err(Code::MethodNotAllowed.with(format!("This route takes {method}.")));
    }
    check_audience(&request)?;
    let Request {
        http,
        mut caller,
        sign_in,
        connector,
    } = request;
    if let Some(connector) = &connector {
        match route {
            Route::ResourceMetadata => return Ok(json(200, &connector.resource_metadata())),
            Route::ServerMetadata => return Ok(json(200, &connector.server_metadata())),
            _ => connector.identify(app, http.headers(), &mut caller).await?,
        }
    }
    match route {
        Route::Page => {
            let sign_in = sign_in.as_ref().or(app.settings.sign_in.as_ref());
            Ok(page::respond(app, sign_in))
        }
        Route::Ask => ask(app, http.body(), &caller).await,
        Route::AskStream => ask_streamed(app, http.body(), caller),
        Route::Call => call_tool(app, http.body(), &caller).await,
        Route::Export => export_table(app, http.body(), &caller).await,
        Route::Mcp => {
            // A caller whose claims give no access is refused here, with an HTTP status.
            app.access(&caller)?;
            mcp::respond(app, http, caller).await
        }
        Route::ResourceMetadata | Route::ServerMetadata => {
            Err(Code::NotFound.with("Only the connector's address signs in with OAuth."))
        }
    }
}

/// The gateway takes a token from any client of the pool, and another client may let users write their own claims.
fn check_audience(request: &Request) -> Result<(), Error> {
    if let Some(sign_in) = &request.sign_in
        && let Some(audience) = request.caller.claims.get("aud")
        && *audience != sign_in.client_id
    {
        return Err(
            Code::Forbidden.with("The token was issued to another app. Sign in through this page.")
        );
    }
    Ok(())
}

async fn ask(app: &Arc<App>, body: &[u8], caller: &Caller) -> Result<Response, Error> {
    let question = agent::Request::from_json(body)?;
    match app.ask(&question, caller, &|_| ()).await {
        Ok(reply) => Ok(json(200, &reply)),
        Err(error) => Ok(refusal(Some(Route::Ask), &error)),
    }
}

fn ask_streamed(app: &Arc<App>, body: &[u8], caller: Caller) -> Result<Response, Error> {
    let question = agent::Request::from_json(body)?;
    // Once the stream starts its status is 200, so whatever can be refused is refused first.
    app.admit(&question, &caller)?;
    let progress = events::answer(app.clone(), question, caller);
    Ok(response(200, events::CONTENT_TYPE, Body::Stream(progress)))
}

fn direct_call(body: &[u8], caller: &Caller) -> Result<DirectCall, Error> {
    let example = r#"{"tool": "query_orders", "input": {"date": "2026-12-01"}}"#;
    let call: DirectCall = agent::read_body(body, example)?;
    let plausible = Timestamp::UNIX_EPOCH..caller.now + SignedDuration::from_hours(24);
    if call.now.is_some_and(|now| !plausible.contains(&now)) {
        return Err(Code::BadRequest.with("now must be a time that has passed."));
    }
    Ok(call)
}

async fn call_tool(app: &Arc<App>, body: &[u8], caller: &Caller) -> Result<Response, Error> {
    let mut call = direct_call(body, caller)?;
    call.language.get_or_insert_default();
    match app.call_tool(&call, caller).await {
        Ok(evidence) => Ok(json(200, &evidence)),
        Err(error) => Ok(refusal(Some(Route::Call), &error)),
    }
}

async fn export_table(app: &Arc<App>, body: &[u8], caller: &Caller) -> Result<Response, Error> {
    let mut call = direct_call(body, caller)?;
    // Its headings are labels just where it is described.
    call.language = call.labels.then(|| call.language.unwrap_or_default());
    match app.export(&call, caller).await {
        Ok(evidence) => export::respond(&evidence),
        Err(error) => Ok(refusal(Some(Route::Export), &error)),
    }
}

/// An error in the form that the route's clients read: an event on the streamed route, and JSON elsewhere.
pub fn refusal(route: Option<Route>, error: &Error) -> Response {
    let status = error.code.status();
    let mut refusal = if route == Some(Route::AskStream) {
        let event = events::event("error", &error.body());
        response(status, events::CONTENT_TYPE, Body::Whole(event))
    } else {
        json(status, &error.body())
    };
    if error.code == Code::MethodNotAllowed {
        let allowed = route.map_or("POST", Route::method);
        refusal
            .headers_mut()
            .insert("allow", HeaderValue::from_static(allowed));
    }
    if error.code == Code::Unauthorized {
        let challenge = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
        refusal.headers_mut().insert("www-authenticate", challenge);
    }
    refusal
}

fn json(status: u16, body: &impl serde::Serialize) -> Response {
    let bytes = serde_json::to_vec(body).unwrap_or_default();
    response(status, "application/json", Body::Whole(bytes.into()))
}

fn response(status: u16, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = response.headers_mut();
    headers.insert("content-type", HeaderValue::from_static(content_type));
    headers.insert("cache-control", HeaderValue::from_static("no-store"));
    headers.insert(
        "x-content-type-options",
        HeaderValue::from_static("nosniff"),
    );
    response
}

impl Body {
    pub fn into_stream(self) -> BoxStream<'static, Bytes> {
        match self {
            Self::Whole(bytes) => stream::iter([bytes]).boxed(),
            Self::Stream(stream) => stream,
        }
    }
}
