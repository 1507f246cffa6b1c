//! A tool written by hand: whether a meeting room is free.
//!
//! It reads the table `RoomBookings`, keyed by `room` and `starts_at`, whose items also have `ends_at`. Times are the
//! shop's, as `2026-12-01T14:00`.

use aws_sdk_dynamodb::types::AttributeValue::S;
use dynask::dynamo::Stop;
use dynask::execute::Failure;
use dynask::tools::{Session, Spec, Tool};
use futures::future::BoxFuture;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::{Value as Json, json};

pub const TOOL: Rooms = Rooms;
const ROOMS: [&str; 3] = ["Fuji", "Sakura", "Momiji"];

pub struct Rooms;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    room: String,
    from: DateTime,
    to: DateTime,
}

impl Tool for Rooms {
    fn spec(&self) -> Spec {
        Spec {
            name: "check_room".into(),
            description: "Says whether one meeting room is free for a span of one day. If it is taken, call again for \
                another room. It returns the bookings in the way, and books nothing."
                .into(),
            input_schema: json!({"type": "object", "required": ["room", "from", "to"], "properties": {
                "room": {"type": "string", "enum": ROOMS, "description": "The room."},
                "from": {"type": "string", "description": "The start, such as 2026-12-01T14:00."},
                "to": {"type": "string", "description": "The end, on the same day."},
            }}),
        }
    }

    fn call<'a>(
        &'a self,
        input: &'a Json,
        session: &'a Session<'a>,
    ) -> BoxFuture<'a, Result<Json, Failure>> {
        Box::pin(check(input, session))
    }
}

async fn check(input: &Json, session: &Session<'_>) -> Result<Json, Failure> {
    let Wanted { room, from, to } =
        Wanted::deserialize(input).map_err(|error| Failure::Input(error.to_string()))?;
    if !ROOMS.contains(&room.as_str()) || from >= to || from.date() != to.date() {
        return Err(Failure::Input(format!(
            "Give one of {ROOMS:?}, and a span within one day."
        )));
    }
    let minute = |time: DateTime| time.strftime("%Y-%m-%dT%H:%M").to_string();
    let query = session
        .dynamo
        .client()
        .query()
        .table_name("RoomBookings")
        .key_condition_expression("room = :room AND begins_with(starts_at, :day)")
        .expression_attribute_values(":room", S(room.clone()))
        .expression_attribute_values(":day", S(from.date().to_string()));
    let bookings = query
        .into_paginator()
        .items()
        .send()
        .try_collect()
        .await
        .map_err(|error| Stop::Fault {
            message: "The table RoomBookings could not be read.".into(),
            detail: dynask::net::describe(&error),
        })?;
    let spans = bookings.iter().filter_map(|item| {
        Some([
            item.get("starts_at")?.as_s().ok()?,
            item.get("ends_at")?.as_s().ok()?,
        ])
    });
    let in_the_way: Vec<_> = spans
        .filter(|[start, end]| **start < minute(to) && **end > minute(from))
        .collect();
    Ok(json!({"room": room, "free": in_the_way.is_empty(), "booked": in_the_way}))
}
