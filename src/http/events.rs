//! A question's progress as server-sent events.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use serde_json::json;

use crate::agent::{Event, Request};
use crate::app::{App, Caller};
use crate::claude::Text;

pub const CONTENT_TYPE: &str = "text/event-stream";

/// JSON has no bare line break, so no text can end its event early.
pub fn event(name: &str, data: &impl serde::Serialize) -> Bytes {
    format!(
        "event: {name}\ndata: {}\n\n",
        serde_json::to_string(data).unwrap_or_default()
    )
    .into()
}

/// The stream itself does the work, so dropping it, when the client leaves, stops the work.
pub fn answer(app: Arc<App>, request: Request, caller: Caller) -> BoxStream<'static, Bytes> {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let work = async move {
        let last = match app
            .ask(&request, &caller, &|progress| {
                drop(sender.send(progress_event(progress)))
            })
            .await
        {
            Ok(reply) => event("done", &reply),
            Err(error) => event("error", &error.body()),
        };
        drop(sender.send(last));
    };
    let silent = work.into_stream().filter_map(|()| std::future::ready(None));
    stream::select(
        stream::poll_fn(move |context| receiver.poll_recv(context)),
        silent,
    )
    .boxed()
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
