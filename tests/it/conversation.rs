//! The tool loop, against a Messages server that refuses what the real one refuses.

use std::time::Duration;

use crate::claude::{Assembly, Fault as ApiFault};
use crate::coverage::{Reason, Status};
use crate::demo::{script, table_schema};
use crate::error::Code;
use crate::execute::Failure;
use crate::tools::{Session, Spec, Tool};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::support::model::*;
use crate::support::tables::{Fault, load};
use crate::support::{World, assert_has, shop};

#[path = "../../examples/meeting_rooms/rooms.rs"]
mod rooms;

fn count() -> (&'static str, Json) {
    (
        "aggregate_orders",
        json!({"from": "2026-12-01", "to": "2026-12-31", "metrics": ["count(*) as n"]}),
    )
}

pub fn paused(variables: &[(&str, &str)]) -> World {
    World::in_memory(shop::config(), variables)
}

/// Calls a tool on a new day each turn, until tools are switched off.
fn endless(request: &Json, at: usize) -> Act {
    let call = (
        "query_orders",
        json!({"date": format!("2026-12-{:02}", at + 1)}),
    );
    if request["tool_choice"]["type"] == "none" {
        says("So far.")
    } else {
        calls(&[call])
    }
}

#[tokio::test]
async fn a_question_that_needs_no_tool_costs_one_call_and_no_read() {
    let world = World::shop();
    world.model.play(&[says("こんにちは")]);
    let reply = world.ask().await.unwrap();
    assert_eq!(
        (
            reply.answer.as_str(),
            reply.status,
            reply.usage.model_calls,
            world.front.count()
        ),
        ("こんにちは", Status::Complete, 1, 0)
    );
    let request = &world.model.requests()[0];
    assert_has(
        &request["messages"].to_string(),
        &["Saturday 2027-01-02 15:00", "Asia/Tokyo"],
    );
    assert!(
        !json!([request["system"], request["tools"]])
            .to_string()
            .contains("2027")
    );
    assert_eq!(
        (&request["stream"], &request["output_config"]["effort"]),
        (&json!(true), &json!("low"))
    );
    assert!(request["system"][0]["cache_control"].is_object());
}

#[tokio::test]
async fn a_turns_calls_are_answered_together_and_its_blocks_go_back_untouched() {
    let world = World::shop();
    let Act::Turn(mut blocks, reason) =
        calls(&[count(), ("query_orders", json!({"date": "soon"})), count()])
    else {
        unreachable!()
    };
    blocks.splice(
        0..0,
        [
            json!({"type": "from_the_future", "data": [1]}),
            json!({"type": "text", "text": "調べます。"}),
        ],
    );
    world.model.play(&[
        Act::Turn(blocks.clone(), reason),
        calls(&[count()]),
        says("Done."),
    ]);
    let reply = world.ask().await.unwrap();
    assert_eq!(
        world.model.requests()[1]["messages"][1]["content"]
            .as_array()
            .unwrap()[1..],
        blocks
    );
    let results = world.model.tool_results();
    assert_eq!(
        Json::from_iter(results.iter().map(|result| result["is_error"].clone())),
        json!([false, true, false, false])
    );
    assert_eq!(results[0]["content"], results[3]["content"]);
    assert_eq!(
        (world.front.count(), reply.usage.read_units),
        (31, Some(world.front.units())),
        "the same call is read once"
    );
    assert_eq!(
        (reply.answer.as_str(), reply.status),
        ("Done.", Status::Complete)
    );
}

#[tokio::test(start_paused = true)]
async fn a_turns_calls_run_at_once() {
    let (world, started) = (paused(&[]), Instant::now());
    world
        .front
        .fail(|action, _| (action == "Query").then_some(Fault::Delay(Duration::from_secs(1))));
    world.model.play(&[
        calls(
            &["2026-12-01", "2026-12-02", "2026-12-03"]
                .map(|day| ("query_orders", json!({"date": day}))),
        ),
        says("Done."),
    ]);
    world.ask().await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 1);
}

#[tokio::test]
async fn tool_choice_is_enforced_in_words_and_asked_for_once_more() {
    let world = World::shop();
    let forced = json!({"question": "?", "tool_choice": {"type": "tool", "name": "aggregate_orders", "disable_parallel_tool_use": true}});
    world
        .model
        .play(&[says("Some."), calls(&[count()]), says("Counted.")]);
    assert_eq!(
        world.ask_json(forced.clone()).await.unwrap().answer,
        "Counted."
    );
    assert_eq!(
        world.model.requests()[0]["tool_choice"],
        json!({"type": "auto", "disable_parallel_tool_use": true})
    );
    assert_has(
        &world.model.requests()[0]["messages"].to_string(),
        &["must call the tool aggregate_orders"],
    );

    world.model.play(&[says("No.")]);
    let reply = world.ask_json(forced).await.unwrap();
    assert_eq!(
        (
            reply.reason.as_ref().map(Reason::code),
            reply.usage.model_calls
        ),
        (Some("tool_choice_ignored"), 2)
    );
    world
        .ask_json(json!({"question": "?", "tool_choice": {"type": "none", "disable_parallel_tool_use": true}}))
        .await
        .unwrap();
    assert_eq!(
        world.model.requests().pop().unwrap()["tool_choice"],
        json!({"type": "none"})
    );
}

#[tokio::test]
async fn history_is_replayed_as_text_and_the_oldest_goes_first() {
    let world = World::shop();
    let turn = |n| json!({"question": format!("q{n}"), "answer": format!("a{n}"), "calls": [{"tool": "query_orders", "input": {"date": format!("d{n}")}}]});
    world
        .ask_json(
            json!({"question": "And before?", "history": Json::from_iter((10..30).map(turn))}),
        )
        .await
        .unwrap();
    let messages = world.model.requests()[0]["messages"].to_string();
    assert_has(&messages, &["q20", "a29", "d29", "And before?"]);
    assert!(!messages.contains("q19") && !messages.contains("tool_use"));
}

#[tokio::test(start_paused = true)]
async fn each_limit_ends_in_a_closing_turn() {
    for (variable, reason) in [
        (("DYNASK_MAX_TURNS", "4"), "max_turns"),
        (("DYNASK_MAX_TOKENS", "20000"), "max_tokens"),
        (("DYNASK_MAX_READ_UNITS", "0.5"), "max_read_units"),
    ] {
        let world = paused(&[variable]);
        world.model.script(endless);
        let reply = world.ask().await.unwrap();
        assert_eq!(
            (reply.status, reply.reason.as_ref().map(Reason::code)),
            (Status::Partial, Some(reason))
        );
        assert_eq!(
            reply.answer,
            format!("{}\n\nSo far.", reply.notice.unwrap())
        );
        assert!(
            reply.usage.model_calls <= 4
                && reply.usage.tokens.total() <= world.app.settings.limits.tokens
        );
    }
    let world = paused(&[("DYNASK_MAX_TOKENS", "2000")]);
    assert_eq!(
        (
            world.ask().await.unwrap_err().code,
            world.model.requests().len()
        ),
        (Code::OverBudget, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn time_is_kept_for_the_answer_when_a_read_hangs() {
    let (world, started) = (paused(&[("DYNASK_TIMEOUT_SECONDS", "15")]), Instant::now());
    world.front.fail(|_, body| {
        body.to_string()
            .contains("2026-12-31")
            .then_some(Fault::Delay(Duration::from_secs(99)))
    });
    world.model.play(&[
        calls(&[count()]),
        Act::Slow(Duration::from_millis(400), Box::new(says("途中まで。"))),
    ]);
    let reply = world
        .ask_json(json!({"question": "12月は何件？"}))
        .await
        .unwrap();
    assert_has(
        &reply.answer,
        &[
            "[不完全な回答です",
            "DynamoDB did not answer",
            "2026-12-01 – 2026-12-30",
            "途中まで。",
        ],
    );
    assert!(
        started.elapsed() < Duration::from_secs(15)
            && world.model.requests()[1]["tool_choice"]["type"] == "none"
    );
}

#[tokio::test(start_paused = true)]
async fn the_figures_are_given_when_claude_never_words_them() {
    for (act, reason) in [
        (hangs(), "deadline"),
        (fails(400, "invalid_request_error"), "model_fault"),
    ] {
        let (world, started) = (paused(&[("DYNASK_TIMEOUT_SECONDS", "12")]), Instant::now());
        world.model.play(&[calls(&[count()]), act]);
        let reply = world.ask().await.unwrap();
        assert_has(
            &reply.answer,
            &[
                "[Partial answer",
                &shop::placed("2026-12-01", "2026-12-31").len().to_string(),
            ],
        );
        assert!(
            reply.reason.as_ref().map(Reason::code) == Some(reason)
                && started.elapsed() < Duration::from_secs(12)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_tool_use_runs_tools() {
    for reason in [
        "max_tokens",
        "refusal",
        "schema_enforcement_failed",
        "model_context_window_exceeded",
        "pause_turn",
        "end_turn",
        "from_the_future",
    ] {
        let world = paused(&[]);
        world.model.play(&[calls(&[count()]).stopping(reason)]);
        let status = world
            .ask()
            .await
            .map(|reply| reply.status)
            .map_err(|error| error.code);
        assert_eq!(
            (status, world.front.count()),
            (
                if reason == "refusal" {
                    Ok(Status::Refused)
                } else {
                    Err(Code::ModelFailed)
                },
                0
            ),
            "{reason}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn odd_endings_are_labelled_or_asked_again() {
    let endings = [
        (
            says("Half").stopping("max_tokens"),
            "[Partial answer: the answer was cut off.]\n\nHalf",
        ),
        (
            says("Secret").stopping("refusal"),
            "[Claude declined to answer this question.]",
        ),
        (says("Wait").stopping("pause_turn"), "Here."),
        (Act::Turn(Vec::new(), "end_turn"), "Here."),
        (
            says("There were 77,341."),
            "[Unverified: no result bears out 77,341.]\n\nThere were 77,341.",
        ),
    ];
    for (ending, answer) in endings {
        let world = paused(&[]);
        world
            .model
            .play(&[calls(&[count()]), ending, says("Here.")]);
        assert_eq!(world.ask().await.unwrap().answer, answer);
    }
}

#[tokio::test]
async fn a_tool_written_by_hand_is_called_again_when_the_first_room_is_taken() {
    load(
        table_schema("RoomBookings", "room/starts_at", &[]),
        &[
            json!({"room": "Fuji", "starts_at": "2027-01-04T13:30", "ends_at": "2027-01-04T14:30"}),
            json!({"room": "Sakura", "starts_at": "2027-01-04T13:00", "ends_at": "2027-01-04T14:00"}),
        ],
    );
    let world = World::with_tools(shop::config(), &[], vec![Box::new(rooms::TOOL)]);
    world.model.script(|request, at| {
        let last = of_type(request["messages"].as_array().unwrap().last().unwrap(), "tool_result").next();
        match last.map(|result| serde_json::from_str::<Json>(result["content"].as_str().unwrap()).unwrap()) {
            Some(result) if result["free"] == true => says(&format!("{} is free.", result["room"].as_str().unwrap())),
            _ => calls(&[(
                "check_room",
                json!({"room": (["Fuji", "Sakura"][at]), "from": "2027-01-04T14:00", "to": "2027-01-04T15:00"}),
            )]),
        }
    });
    let reply = world.ask().await.unwrap();
    assert_eq!(
        (reply.answer.as_str(), reply.evidence.len()),
        ("Sakura is free.", 2)
    );
}

struct Panics;

impl Tool for Panics {
    fn spec(&self) -> Spec {
        Spec {
            name: "panics".into(),
            description: "It does.".into(),
            input_schema: json!({"type": "object"}),
        }
    }

    fn call<'a>(&'a self, _: &'a Json, _: &'a Session<'a>) -> BoxFuture<'a, Result<Json, Failure>> {
        panic!("on purpose")
    }
}

#[tokio::test]
async fn a_panic_fails_one_request() {
    let world = World::with_tools(shop::config(), &[], vec![Box::new(Panics)]);
    world
        .model
        .play(&[calls(&[("panics", json!({}))]), says("Alive.")]);
    assert_eq!(world.ask().await.unwrap_err().code, Code::Internal);
    assert_eq!(world.ask().await.unwrap().answer, "Alive.");
}

/// Streams are `.sse` files, and whole messages and errors `.json`.
#[tokio::test]
#[ignore = "needs a folder of recorded responses in DYNASK_TEST_RECORDINGS"]
async fn recorded_responses_are_read() {
    let paths = std::fs::read_dir(std::env::var("DYNASK_TEST_RECORDINGS").unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|kind| kind == "sse" || kind == "json")
        })
        .collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        let whole: Json = serde_json::from_str(&text).unwrap_or_default();
        if whole["type"] == "error" {
            let fault = ApiFault::in_stream(&whole);
            assert!(
                !fault
                    .error
                    .message
                    .contains(whole["error"]["message"].as_str().unwrap())
            );
            println!(
                "{}: {} {:?}",
                path.display(),
                fault.error.code.name(),
                fault.retry
            );
            continue;
        }
        let blocks = whole["content"].as_array();
        let text = blocks.map_or(text + "\n\n", |blocks| {
            script::events(
                blocks,
                whole["stop_reason"].as_str().unwrap(),
                &whole["usage"],
            )
            .concat()
        });
        let bytes = stream::iter(
            text.bytes()
                .map(|byte| Ok::<_, std::io::Error>(bytes::Bytes::from(vec![byte]))),
        );
        let (mut assembly, mut events) =
            (Assembly::default(), sse_stream::SseByteStream::new(bytes));
        while let Some(event) = events.next().await {
            assembly.take(&event.unwrap().data.unwrap()).unwrap();
        }
        let turn = assembly.finish().unwrap();
        assert!(
            blocks.is_none_or(|blocks| *blocks == turn.content) && turn.tokens.total() > 0,
            "{}",
            path.display()
        );
        println!(
            "{}: {}, {} blocks, {} calls, {:?}",
            path.display(),
            turn.stop_reason,
            turn.content.len(),
            turn.calls().len(),
            turn.tokens
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_later_goes_through_whole_mends_the_reply() {
    let (world, mut is_first) = (paused(&[]), true);
    let fault = Fault::Error(400, "AccessDeniedException");
    world.front.fail(move |_, body| {
        (body.to_string().contains("12-25") && std::mem::take(&mut is_first)).then(|| fault.clone())
    });
    world
        .model
        .play(&[calls(&[count()]), calls(&[count()]), says("Done.")]);
    let reply = world.ask().await.unwrap();
    assert_eq!(
        (
            reply.evidence[0].shortfall().unwrap().reason,
            reply.answer.as_str()
        ),
        (Reason::TableFault, "Done.")
    );
}

#[tokio::test(start_paused = true)]
async fn large_results_are_cut_to_leave_tokens_for_the_closing_turn() {
    let world = paused(&[("DYNASK_MAX_TOKENS", "30000")]);
    let lists: Vec<_> = (1..7)
        .map(|day| {
            (
                "query_orders",
                json!({"from": format!("2026-12-0{day}"), "limit": 200}),
            )
        })
        .collect();
    world.model.play(&[calls(&lists), says("Here.")]);
    let reply = world.ask().await.unwrap();
    assert_has(&world.model.tool_results()[0].to_string(), &["rows_cut"]);
    assert!(
        reply.answer.ends_with("Here.") && reply.usage.tokens.total() <= 30_000,
        "{}",
        reply.answer
    );
}
