//! The Lambda handler. It only translates: an event and a deadline in, a reply or an error code out.

mod claims;
mod gateway;
mod sync;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt};
use lambda_runtime::{
    Context, Diagnostic, FunctionResponse, LambdaEvent, MetadataPrelude, StreamResponse, service_fn,
};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::agent::Request;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{Code, Error};
use crate::http::{self, Route};
use crate::log::{Entry, Log};
use crate::settings::Settings;
use crate::tools::Tool;

/// `cargo lambda watch` sends a deadline in 1970, which stands for none.
const EARLIEST_REAL_DEADLINE_MS: u64 = 1_000_000_000_000;

pub type Response = FunctionResponse<Json, BoxStream<'static, Result<Bytes, Infallible>>>;

/// A function that could not start still answers, with the reason: if it exited, callers would learn nothing.
pub type Started = Result<Arc<App>, Error>;

pub async fn serve(by_hand: Vec<Box<dyn Tool>>) -> Result<(), lambda_runtime::Error> {
    let started = match Settings::from_environment() {
        Ok(settings) if settings.is_sync => return Box::pin(sync::serve(settings)).await,
        Ok(settings) => start(settings, by_hand).await,
        Err(problem) => Err(Code::Misconfigured.with(problem)),
    };
    if let Ok(app) = &started {
        app.agent.claude.prepare().await;
    }
    lambda_runtime::run_concurrent(service_fn(move |event: LambdaEvent<Box<RawValue>>| {
        let started = started.clone();
        async move { Box::pin(handle(&started, event.payload.get(), &event.context)).await }
    }))
    .await
}

/// A config's error can quote the config, so HTTP callers are not given it.
async fn start(settings: Settings, by_hand: Vec<Box<dyn Tool>>) -> Started {
    let unusable = |problem| {
        Code::Misconfigured
            .with("The config, or a setting that names it or its tables, is broken. The log has the line and the fix.")
            .because(problem)
    };
    crate::start::app(settings, by_hand, Log::Stdout)
        .await
        .map(Arc::new)
        .map_err(unusable)
}

pub async fn handle(
    started: &Started,
    event: &str,
    context: &Context,
) -> Result<Response, Diagnostic> {
    let caller = caller_of(context);
    if let Err(error) = started {
        let entry = Entry {
            route: "start",
            error: Some(error),
            ..Entry::default()
        };
        Log::Stdout.write(Some(&context.env_config.function_name), &caller, &entry);
    }
    let json: Json = serde_json::from_str(event).unwrap_or_default();
    if let Some(event) = gateway::Event::of(&json) {
        return Ok(through_gateway(started, &event, caller).await);
    }
    match invoked_directly(started, event, &caller).await {
        Ok(reply) => Ok(FunctionResponse::BufferedResponse(reply)),
        Err(error) => Err(Diagnostic {
            error_type: error.code.name().into(),
            error_message: error.message,
        }),
    }
}

/// A caller with the invocation's id and deadline, and no claims yet.
fn caller_of(context: &Context) -> Caller {
    let mut caller = Caller {
        request_id: context.request_id.clone(),
        ..Caller::new(Default::default())
    };
    if context.deadline > EARLIEST_REAL_DEADLINE_MS {
        let now = caller.now.as_millisecond() as u64;
        caller.limit_to(Duration::from_millis(context.deadline.saturating_sub(now)));
    }
    caller
}

async fn invoked_directly(started: &Started, event: &str, caller: &Caller) -> Result<Json, Error> {
    let app = match started {
        Ok(app) => app,
        // Whoever may invoke the function itself is given the detail, which HTTP callers are not.
        Err(error) => {
            let reason = error.detail.as_ref().unwrap_or(&error.message);
            return Err(error.code.with(reason));
        }
    };
    let request = Request::from_json(event.as_bytes())
        .inspect_err(|error| app.log_refusal("ask", caller, error))?;
    let reply = app.ask(&request, caller, &|_| ()).await?;
    Ok(json!(reply))
}

async fn through_gateway(
    started: &Started,
    event: &gateway::Event<'_>,
    mut caller: Caller,
) -> Response {
    let route = Route::of(event.path());
    let is_streamed = route.is_some_and(Route::is_streamed) && event.can_stream();
    event.identify(&mut caller);
    let response = match started {
        Ok(app) => {
            // API Gateway gives up on a buffered reply, and its clock started before ours.
            if !is_streamed && !event.is_function_url() {
                let time_left = app
                    .settings
                    .limits
                    .gateway
                    .saturating_sub(event.age(&caller));
                caller.limit_to(time_left);
            }
            match event.request(caller) {
                Ok(request) => http::handle(app, request).await,
                Err(error) => http::refusal(route, &error),
            }
        }
        Err(error) => not_started(route, event.method(), error),
    };
    if is_streamed {
        streamed(response)
    } else {
        buffered(response).await
    }
}

fn not_started(route: Option<Route>, method: &str, error: &Error) -> http::Response {
    // The gateway lets anyone make a GET, so those are not given the reason.
    if route.is_none() || method == "GET" {
        let vague = Code::Misconfigured.with("The function could not start. Its log says why.");
        return http::refusal(route, &vague);
    }
    http::refusal(route, error)
}

fn streamed(response: http::Response) -> Response {
    let (head, body) = response.into_parts();
    let metadata_prelude = MetadataPrelude {
        status_code: head.status,
        headers: head.headers,
        cookies: Vec::new(),
    };
    FunctionResponse::StreamingResponse(StreamResponse {
        metadata_prelude,
        stream: body.into_stream().map(Ok).boxed(),
    })
}

async fn buffered(response: http::Response) -> Response {
    let (head, body) = response.into_parts();
    let headers: Json = head
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()))
        .collect();
    let body = body.into_stream().collect::<Vec<_>>().await.concat();
    FunctionResponse::BufferedResponse(json!({
        "statusCode": head.status.as_u16(),
        "headers": headers,
        "body": String::from_utf8_lossy(&body),
        "isBase64Encoded": false,
    }))
}
