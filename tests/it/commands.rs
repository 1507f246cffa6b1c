//! `ask`, `tool`, `serve` and `eval`, through the binary.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;

use crate::net::Net;
use serde_json::{Value as Json, json};

use crate::support::model::*;
use crate::support::{assert_has, binary, run, saved, shop};

fn with_model(acts: &[Act], arguments: &[&str]) -> (i32, String, String) {
    let model = Arc::new(Model::default());
    model.play(acts);
    run(
        arguments,
        &[
            ("ANTHROPIC_BASE_URL", &model.serve()),
            ("ANTHROPIC_API_KEY", KEY),
            ("DYNASK_CONFIG", &saved(shop::config())),
        ],
    )
}

#[test]
fn the_demo_says_that_no_model_was_called() {
    let (code, answer, errors) = run(&["ask", "--demo", "what was the revenue last week"], &[]);
    assert_has(&answer, &["Revenue from", "no model was called"]);
    assert_eq!((code, errors.as_str()), (0, ""));
    assert_has(
        &run(&["ask", "--demo", "What was the revenue last year?"], &[]).1,
        &["今日の発送済み注文", "ANTHROPIC_API_KEY"],
    );
}

#[test]
fn ask_tells_outcomes_apart_and_keeps_control_characters_off_the_terminal() {
    let outcomes = [
        (says("Fine\u{1b}[J\u{9b}"), 0, "Fine\\u{1b}[J\\u{9b}\n"),
        (says("Half").stopping("max_tokens"), 3, "Half\n"),
        (says("").stopping("refusal"), 4, "question.]\n"),
        (fails(404, "not_found_error"), 1, ""),
    ];
    for (act, code, ending) in outcomes {
        let (exit, answer, _) = with_model(&[act], &["ask", "How", "many?"]);
        assert!(exit == code && answer.ends_with(ending), "{exit}: {answer}");
    }
    let (_, reply, _) = with_model(&[says("Fine\u{9b}")], &["ask", "--json", "?"]);
    assert!(
        serde_json::from_str::<Json>(&reply).unwrap()["answer"] == "Fine\u{9b}"
            && !reply.contains('\u{9b}')
    );
    assert_has(&run(&["ask", "?"], &[]).2, &["Set ANTHROPIC_API_KEY"]);
}

#[test]
fn tool_runs_one_call_as_the_claimed_caller_and_explain_reads_nothing() {
    let config = saved(&shop::scoped_config());
    let call = [
        "tool",
        "aggregate_orders",
        r#"{"from": "2026-12-01", "to": "2026-12-02", "group_by": ["store_id"]}"#,
        "--config",
        &config,
    ];
    assert_has(&run(&call, &[]).2, &["the claim store"]);
    let claimed = [&call[..], &["--claim", "store=S1"]].concat();
    assert_eq!(
        serde_json::from_str::<Json>(&run(&claimed, &[]).1).unwrap()["rows"],
        json!([["S1"]])
    );
    let (code, plan, _) = run(
        &[&claimed[..], &["--explain"]].concat(),
        &[("DYNASK_TABLES", "TestOrders=Absent")],
    );
    assert_eq!(
        (code, plan.as_str()),
        (
            0,
            "table       Absent\nattributes  store_id\nindex       DateIndex\nreads       2\n  order_date = '2026-12-01'\n  order_date = '2026-12-02'\n"
        )
    );
}

#[test]
fn eval_scores_answers_and_fails_under_the_threshold() {
    let file = saved(
        "[[questions]]\nquestion = 'a'\ncall = { tool = 'aggregate_products', input = {} }\n[[questions]]\nquestion = 'b'\nfigures = [16]",
    );
    let count = calls(&[("aggregate_products", json!({}))]);
    let acts = [
        count.clone(),
        says("15 products."),
        count,
        says("15 products."),
    ];
    let (code, report, _) = with_model(&acts, &["eval", &file]);
    assert_has(&report, &["right ", "WRONG", "lacks 16", "1 of 2 right"]);
    assert_eq!(
        (
            code,
            with_model(&acts, &["eval", &file, "--threshold", "0.5"]).0
        ),
        (1, 0)
    );
    assert_has(&run(&["eval", "--demo", &file], &[]).2, &["real model"]);
    // Every reference of the shipped set runs, and a model that knows nothing gets none right.
    assert_has(
        &with_model(
            &[says("No idea.")],
            &[
                "eval",
                "--demo",
                concat!(env!("CARGO_MANIFEST_DIR"), "/examples/eval.toml"),
            ],
        )
        .1,
        &["0 of 11 right"],
    );
}

#[tokio::test]
async fn serve_answers_only_its_own_origin_and_logs_no_rows() {
    let model = Arc::new(Model::default());
    model.play(&[
        calls(&[(
            "query_orders",
            json!({"date": "2026-12-01", "fields": ["prefecture"]}),
        )]),
        says("The secret answer."),
    ]);
    let variables = [
        ("ANTHROPIC_BASE_URL", &*model.serve()),
        ("ANTHROPIC_API_KEY", KEY),
        ("DYNASK_CONFIG", &saved(shop::config())),
    ];
    let mut server = tokio::process::Command::from(binary(&variables));
    let (reader, writer) = std::io::pipe().unwrap();
    let _server = server
        .args(["serve", "--port", "0"])
        .stderr(Stdio::from(writer))
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut log = BufReader::new(reader).lines().map(Result::unwrap);
    let url = log.next().unwrap().rsplit(' ').next().unwrap().to_string();
    let ask = async |(name, value): (&str, &str)| {
        let request = http::Request::post(format!("{url}/ask"))
            .header(name, value)
            .body(r#"{"question": "Where?"}"#)
            .unwrap();
        Net::direct()
            .unwrap()
            .0
            .send(request.try_into().unwrap())
            .await
            .unwrap()
            .status()
    };
    for foreign in [
        ("host", "rebound.example.com"),
        ("origin", "https://example.com"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(ask(foreign).await, 403, "{foreign:?}");
    }
    assert_eq!(ask(("origin", &url)).await, 200);

    let line = log.next().unwrap();
    assert_has(
        &line,
        &[
            "\"question\":\"Where?\"",
            "\"input\":{\"date\":\"2026-12-01\"",
            "\"status\":\"complete\"",
            "req_1",
        ],
    );
    assert!(
        [
            KEY,
            "secret answer",
            shop::placed("2026-12-01", "2026-12-01")[0].prefecture
        ]
        .iter()
        .all(|private| !line.contains(private)),
        "{line}"
    );
    let line: Json = serde_json::from_str(&line).unwrap();
    let metrics = line["_aws"]["CloudWatchMetrics"][0]["Metrics"]
        .as_array()
        .unwrap();
    assert!(
        metrics
            .iter()
            .all(|metric| line[metric["Name"].as_str().unwrap()].is_number())
            && line["Tokens"].as_u64() > Some(0)
    );
}

#[test]
fn the_operator_is_shown_what_the_api_said() {
    let refusal = json!({"error": {"message": "The anthropic-workspace-id header is required."}});
    let (code, _, errors) = with_model(&[Act::Status(400, refusal, vec![])], &["ask", "How many?"]);
    assert_eq!(code, 1);
    assert_has(&errors, &["header is required", "ANTHROPIC_WORKSPACE_ID"]);
}

#[test]
fn a_profile_from_aws_login_signs_requests() {
    use sha2::Digest;

    let session = "arn:aws:iam::123456789012:user/dev";
    let cache = format!("{}/login", env!("CARGO_TARGET_TMPDIR"));
    let hash: String = sha2::Sha256::digest(session)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let keys = json!({"accessKeyId": "FROMLOGIN", "secretAccessKey": "local", "sessionToken": "local",
        "accountId": "123456789012", "expiresAt": "2999-01-01T00:00:00Z"});
    let token = json!({"accessToken": keys, "clientId": "local", "dpopKey": "unused", "refreshToken": "unused"});
    std::fs::create_dir_all(&cache).unwrap();
    std::fs::write(format!("{cache}/{hash}.json"), token.to_string()).unwrap();

    let model = Arc::new(Model::default());
    model.play(&[says("Hello.")]);
    let variables = [
        (
            "AWS_CONFIG_FILE",
            &*saved(&format!("[default]\nlogin_session = {session}\n")),
        ),
        ("AWS_LOGIN_CACHE_DIRECTORY", &cache),
        ("DYNASK_PROVIDER", "bedrock"),
        (
            "ANTHROPIC_BEDROCK_BASE_URL",
            &format!("{}/bedrock", model.serve()),
        ),
    ];
    let mut command = binary(&variables);
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY");
    let output = command.args(["ask", "Hello?"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_has(
        model.headers()[0]["authorization"].to_str().unwrap(),
        &["Credential=FROMLOGIN/"],
    );
}
