//! The routes, written once for Lambda and for `dynask serve`.

mod events;
mod export;
mod page;

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::agent::{self, MAX_BODY_BYTES};
use crate::app::{App, Caller};
use crate::error::{Code, Error};
use crate::settings::SignIn;

pub struct Request {
    /// Its path is without the gateway's stage.
    pub http: http::Request<Bytes>,
    pub caller: Caller,
    /// From the gateway's stage variables, where the template puts it.
    pub sign_in: Option<SignIn>,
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
    Export,
    Mcp,
}

impl Route {
    /// The page calls its routes under `/app`, since a gateway method has one authorizer.
    pub fn of(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        match path.strip_prefix("/app").unwrap_or(path) {
            "" => Some(Self::Page),
            "/ask" => Some(Self::Ask),
            "/ask/stream" => Some(Self::AskStream),
            "/export" => Some(Self::Export),
            "/mcp" => Some(Self::Mcp),
            _ => None,
        }
    }

    /// The gateway streams these, and fails a buffered reply on them, even a refusal.
    pub fn is_streamed(self) -> bool {
        matches!(self, Self::AskStream | Self::Export)
    }
}

pub async fn handle(app: &Arc<App>, request: Request) -> Response {
    let (route, caller) = (Route::of(request.http.uri().path()), request.caller.clone());
    dispatch(app, route, request).await.unwrap_or_else(|error| {
        app.log_refusal("http", &caller, &error);
        refusal(route, &error)
    })
}

/// An error here is one that nothing else has logged.
async fn dispatch(
    app: &Arc<App>,
    route: Option<Route>,
    request: Request,
) -> Result<Response, Error> {
    let route = route.ok_or_else(|| {
        Code::NotFound.with("There is no such route. There are POST /ask, /ask/stream, /export and /mcp, and GET /.")
    })?;
    let method = if route == Route::Page {
        Method::GET
    } else {
        Method::POST
    };
    if request.http.method() != method {
        return Err(Code::MethodNotAllowed.with(format!("This route takes {method}.")));
    }
    let Request {
        http,
        caller,
        sign_in,
    } = request;
    // The gateway takes a token from any client of the pool, and another client may let users write their own claims.
    if let (Some(sign_in), Some(audience)) = (&sign_in, caller.claims.get("aud"))
        && *audience != sign_in.client_id
    {
        return Err(
            Code::Forbidden.with("The token was issued to another app. Sign in through this page.")
        );
    }
    Ok(match route {
        Route::Page => page::respond(app, sign_in.as_ref().or(app.settings.sign_in.as_ref())),
        Route::Ask => match app
            .ask(&agent::Request::from_json(http.body())?, &caller, &|_| ())
            .await
        {
            Ok(reply) => json(200, &reply),
            Err(error) => refusal(Some(route), &error),
        },
        Route::AskStream => {
            let question = agent::Request::from_json(http.body())?;
            app.admit(&question, &caller)?;
            response(
                200,
                events::CONTENT_TYPE,
                Body::Stream(events::answer(app.clone(), question, caller)),
            )
        }
        Route::Export => {
            let call: agent::Call = agent::read_body(
                http.body(),
                r#"{"tool": "query_orders", "input": {"date": "2026-12-01"}}"#,
            )?;
            let table = app.export(&call.tool, &call.input, &caller).await;
            table.map_or_else(
                |error| refusal(Some(route), &error),
                |table| export::respond(&table, &call.tool, &app.catalog.zone),
            )
        }
        Route::Mcp => {
            app.session(&caller)?;
            mcp(app, http, caller).await?
        }
    })
}

pub fn refusal(route: Option<Route>, error: &Error) -> Response {
    let mut refusal = match route {
        Some(Route::AskStream) => response(
            error.code.status(),
            events::CONTENT_TYPE,
            Body::Whole(events::event("error", &error.body())),
        ),
        _ => json(error.code.status(), &error.body()),
    };
    if error.code == Code::MethodNotAllowed {
        refusal.headers_mut().insert(
            "allow",
            HeaderValue::from_static(if route == Some(Route::Page) {
                "GET"
            } else {
                "POST"
            }),
        );
    }
    refusal
}

fn json(status: u16, body: &impl serde::Serialize) -> Response {
    response(
        status,
        "application/json",
        Body::Whole(serde_json::to_vec(body).unwrap_or_default().into()),
    )
}

fn response(status: u16, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    for (name, value) in [
        ("content-type", content_type),
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn mcp(
    app: &Arc<App>,
    mut request: http::Request<Bytes>,
    caller: Caller,
) -> Result<Response, Error> {
    if request.body().len() > MAX_BODY_BYTES {
        return Err(agent::too_large());
    }
    let app = app.clone();
    let server = move || {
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
        StreamableHttpService::new(server, Arc::new(NeverSessionManager::default()), config);
    let (head, body) = Box::pin(service.handle(request.map(Full::new)))
        .await
        .into_parts();
    let Ok(body) = body.collect().await;
    Ok(Response::from_parts(head, Body::Whole(body.to_bytes())))
}

impl Body {
    pub fn into_stream(self) -> BoxStream<'static, Bytes> {
        match self {
            Self::Whole(bytes) => stream::iter([bytes]).boxed(),
            Self::Stream(stream) => stream,
        }
    }
}
