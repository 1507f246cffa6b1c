//! A question's progress as server-sent events.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use serde_json::json;

use crate::agent::{Event, Request};
use crate::app::App;
use crate::caller::Caller;
use crate::claude::Text;

pub const CONTENT_TYPE: &str = "text/event-stream";
/// A comment is sent after this long, so that a client can tell a long think from a dead connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const HEARTBEAT: &[u8] = b":\n\n";

/// JSON has no bare line break, so no text can end its event early.
pub fn event(name: &str, data: &impl serde::Serialize) -> Bytes {
    let data = serde_json::to_string(data).unwrap_or_default();
    Bytes::from(format!("event: {name}\ndata: {data}\n\n"))
}

/// The stream itself does the work, so dropping it, when the client leaves, stops the work.
pub fn answer(app: Arc<App>, request: Request, caller: Caller) -> BoxStream<'static, Bytes> {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    let work = async move {
        let report = |progress: Event| {
            let _ = sender.send(progress_event(progress));
        };
        let last = match app.ask(&request, &caller, &report).await {
            Ok(reply) => event("done", &reply),
            Err(error) => {
                let mut body = error.body();
                body["error"]["request_id"] = caller.request_id.as_str().into();
                event("error", &body)
            }
        };
        let _ = sender.send(last);
    };
    // The work yields nothing itself. It is merged in so that polling for events drives it, and the events end when it
    // drops the sender.
    let work = work.into_stream().filter_map(|()| std::future::ready(None));
    let events = stream::unfold(receiver, async |mut receiver| {
        let next = tokio::time::timeout(LONGEST_SILENCE, receiver.recv()).await;
        Some((
            next.unwrap_or(Some(Bytes::from_static(HEARTBEAT)))?,
            receiver,
        ))
    });
    stream::select(events, work).boxed()
}

fn progress_event(progress: Event) -> Bytes {
    match progress {
        Event::ToolCall { id, tool, input } => event(
            "tool_call",
            &json!({"id": id, "tool": tool, "input": input}),
        ),
        Event::ToolResult { id, evidence } => {
            let mut data = json!(evidence);
            data["id"] = id.into();
            event("tool_result", &data)
        }
        Event::Text(Text::More(text)) => event("text", &json!({"text": text})),
        Event::Text(Text::Withdrawn) => event("text", &json!({"text": "", "reset": true})),
    }
}
