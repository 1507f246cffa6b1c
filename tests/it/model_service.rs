//! Reaching Claude's API: keys, signing, retries and stalls.

use std::time::Duration;

use crate::conversation::paused;
use crate::gateway::{rest, send_to};
use crate::support::model::*;
use crate::support::tables::Fault;
use crate::support::{World, assert_has};
use serde_json::{Value as Json, json};
use tokio::time::Instant;

#[tokio::test(start_paused = true)]
async fn passing_faults_are_retried_and_their_tokens_counted() {
    let broken = |ending| Act::Broken(Box::new(says("Half an ans")), 6, ending);
    for fault in [
        fails(529, "overloaded_error"),
        fails(429, "rate_limit_error"),
        broken(Some("")),
        broken(Some(OVERLOADED_EVENT)),
        broken(Some("data: {\n\n")),
        Act::Broken(Box::new(says("Never begun")), 0, None),
    ] {
        let (world, was_billed) = (paused(&[]), matches!(fault, Act::Broken(_, 1.., _)));
        world.model.play(&[fault, says("Here.")]);
        let reply = world.ask().await.unwrap();
        let one_input = world.model.requests()[0].to_string().len() as u64 / 4;
        assert_eq!(
            (reply.answer.as_str(), reply.usage.tokens.input_tokens),
            ("Here.", one_input * if was_billed { 2 } else { 1 })
        );
    }
}

#[tokio::test(start_paused = true)]
async fn silence_after_the_start_is_waited_for_and_paid_for_once() {
    let world = paused(&[]);
    let thinking = Act::Broken(Box::new(says("Unfinished")), 1, None);
    world.model.play(&[thinking, says("Asked twice.")]);
    let outcome = world.ask().await;
    assert!(!outcome.is_ok_and(|reply| reply.answer == "Asked twice."));
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_long_think_is_answered_and_the_client_hears_heartbeats_meanwhile() {
    let world = paused(&[]);
    let think = Duration::from_secs(65);
    world
        .model
        .play(&[Act::Thinking(think, Box::new(says("Here.")))]);
    let event = rest("POST", "/ask/stream", r#"{"question": "Why?"}"#);
    let sent = send_to(&Ok(world.app.clone()), &event, &Default::default()).await;
    let events = sent.body.trim_start_matches(":\n\n");
    assert_eq!(sent.body.len() - events.len(), 6 * ":\n\n".len());
    assert_has(events, &["event: done", r#""answer":"Here.""#]);
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_workspace_is_sent_if_set_and_named_if_missing() {
    let world = paused(&[("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")]);
    world.model.play(&[says("Here.")]);
    world.ask().await.unwrap();
    assert_eq!(
        world.model.headers()[0]["anthropic-workspace-id"],
        "wrkspc_1"
    );

    let world = paused(&[]);
    let refusal = json!({"error": {"message": "The anthropic-workspace-id header is required."}});
    world.model.play(&[Act::Status(400, refusal, Vec::new())]);
    let error = world.ask().await.unwrap_err();
    assert!(error.message.contains("ANTHROPIC_WORKSPACE_ID"));
    assert!(!world.model.headers()[0].contains_key("anthropic-workspace-id"));
}

#[tokio::test(start_paused = true)]
async fn lasting_faults_get_a_status_and_never_the_services_words() {
    let limited = |headers, code| {
        Act::Status(
            429,
            json!({"error": {"message": "org 1234-abcd", "details": {"error_code": code}}}),
            headers,
        )
    };
    let faults = [
        (fails(400, "invalid_request_error"), 502, 1, 0),
        (fails(401, "authentication_error"), 502, 1, 0),
        (limited(vec![], "enforced_spend_limit_reached"), 429, 1, 0),
        (limited(vec![("retry-after", "500")], ""), 429, 1, 0),
        (limited(vec![("retry-after", "7")], ""), 429, 4, 21),
        (limited(vec![("x-should-retry", "false")], ""), 429, 1, 0),
        (
            Act::Status(529, Json::Null, vec![("retry-after-ms", "1000")]),
            503,
            4,
            3,
        ),
    ];
    for (fault, status, requests, seconds) in faults {
        let (world, started) = (paused(&[]), Instant::now());
        world.model.play(&[fault]);
        let error = world.ask().await.unwrap_err();
        assert_eq!(
            (
                error.code.status(),
                world.model.requests().len(),
                started.elapsed().as_secs()
            ),
            (status, requests, seconds),
            "{error:?}"
        );
        assert!(!error.body().to_string().contains("1234"));
    }
}

#[tokio::test]
async fn a_rotated_key_is_fetched_again() {
    let world = World::shop_with(&[("DYNASK_API_KEY_SECRET", "dynask-key")]);
    let mut keys = ["old".to_string(), json!({"key": KEY}).to_string()].into_iter();
    world
        .front
        .fail(move |_, _| Some(Fault::Reply(json!({"SecretString": keys.next().unwrap()}))));
    world.ask().await.unwrap();
    world.ask().await.unwrap();
    assert_eq!(
        (
            world.front.requests("GetSecretValue").len(),
            world.model.requests().len()
        ),
        (2, 3)
    );

    let world = World::shop_with(&[("DYNASK_API_KEY_SECRET", "dynask-key")]);
    world
        .front
        .fail(|_, _| Some(Fault::Error(400, "ResourceNotFoundException")));
    assert_has(
        &world.ask().await.unwrap_err().message,
        &["DYNASK_API_KEY_SECRET", "put the API key in it"],
    );
}

#[tokio::test]
async fn bedrock_is_signed_with_the_role_and_no_key() {
    let world = World::shop_with(&[("DYNASK_PROVIDER", "bedrock")]);
    assert_eq!(
        world.ask().await.unwrap().model,
        "global.anthropic.claude-sonnet-5-6"
    );
    let headers = &world.model.headers()[0];
    assert_has(
        headers["authorization"].to_str().unwrap(),
        &[
            "AWS4-HMAC-SHA256 Credential=local/",
            "/us-east-1/bedrock/aws4_request",
            "host",
        ],
    );
    assert!(!headers.contains_key("x-api-key"));
}
