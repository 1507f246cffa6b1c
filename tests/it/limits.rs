//! A question's memory and its time for computing.

use std::sync::Once;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::budget::Limit;
use crate::coverage::Reason;
use crate::demo::table_schema;
use crate::error::Code;
use crate::support::model::{calls, says};
use crate::support::tables::{Fault, load};
use crate::support::{World, assert_has, shop};
use crate::tools::DirectCall;

fn with_megabytes(megabytes: &str) -> World {
    World::in_memory(
        shop::config(),
        &[("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", megabytes)],
    )
}

/// `a0` is `start`, and each further column is ten of the one before.
fn tenfold(start: &str, columns: usize) -> Vec<String> {
    let later =
        (1..columns).map(|n| format!("{} as a{n}", vec![format!("a{}", n - 1); 10].join(" || ")));
    [format!("{start} as a0")]
        .into_iter()
        .chain(later)
        .collect()
}

/// About 1.4 KB for each order.
fn long_text() -> String {
    format!("order_id{}", format!(" || '{}'", "x".repeat(70)).repeat(20))
}

#[tokio::test]
async fn text_cannot_multiply_through_aliases() {
    for start in ["'xxxxxxxxxx'", "order_id"] {
        let input = json!({"date": "2026-12-01", "fields": tenfold(start, 8)});
        assert_has(
            &World::shop().error("query_orders", input).await,
            &["Your input was wrong", "over 5000 parts"],
        );
    }
}

#[tokio::test]
async fn a_computed_text_has_a_greatest_length() {
    let joined = format!("string_agg({}, ',') as a0", long_text());
    let input = json!({"from": "2026-12-01", "metrics": [joined, "a0 || a0 || a0"]});
    assert_has(
        &World::shop().error("aggregate_orders", input).await,
        &["a text grew past 1 MB"],
    );
}

#[tokio::test]
async fn groups_kept_values_lists_and_exports_all_count_against_the_memory() {
    let world = with_megabytes("1");
    let text = long_text();
    let dated = |mut input: Json| {
        input["from"] = "2026-11-01".into();
        input
    };
    for input in [
        json!({"group_by": [text]}),
        json!({"metrics": [format!("count(distinct {text})")]}),
    ] {
        assert_has(
            &world.error("aggregate_orders", dated(input)).await,
            &["more memory than a question has"],
        );
    }
    let list = dated(json!({"fields": [text]}));
    assert_eq!(
        world
            .app
            .export(&DirectCall::new("query_orders", &list), &world.caller())
            .await
            .unwrap_err()
            .code,
        Code::OverBudget
    );
    assert_eq!(
        world
            .rows("query_orders", list)
            .await
            .as_array()
            .map(|rows| rows.is_empty()),
        Some(false)
    );
}

#[tokio::test(start_paused = true)]
async fn parallel_calls_share_one_budget() {
    let world = with_megabytes("6");
    let call = |n| {
        (
            "aggregate_orders",
            json!({"from": "2026-11-01", "metrics": [format!("count(distinct {}) as n{n}", long_text())]}),
        )
    };
    world.rows(call(0).0, call(0).1).await;

    // The last day is slow, so each call holds its values while the others gather theirs.
    world.front.fail(|_, body| {
        body.to_string()
            .contains("2027-01-02")
            .then_some(Fault::Delay(Duration::from_secs(1)))
    });
    world
        .model
        .play(&[calls(&Vec::from_iter((0..8).map(call))), says("Some.")]);
    let reply = world.ask().await.unwrap();
    assert!(
        reply
            .evidence
            .iter()
            .any(|call| call.content().contains("more memory"))
    );
    assert_eq!(reply.reason, Some(Reason::FailedCalls));
}

fn long_orders(variables: &[(&str, &str)]) -> World {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let lines = Json::from_iter((0..6000).map(|n| json!({"sku": format!("P{n}")})));
        load(
            table_schema("LongOrders", "id", &[]),
            &Vec::from_iter((0..4).map(|id| json!({"id": id.to_string(), "lines": lines}))),
        );
    });
    let config = "timezone = 'UTC'
        [datasets.orders]
        table = 'LongOrders'
        scan = true
        fields.id.type = 'text'
        [datasets.lines]
        lines = { of = 'orders', attribute = 'lines' }
        fields.sku.type = 'text'";
    World::in_memory(config, variables)
}

/// Worked out afresh for each line, this would be 144 million comparisons, and would meet the deadline.
#[tokio::test]
async fn any_line_is_worked_out_once_an_order() {
    let input = json!({"metrics": ["count(*) filter (where any_line(sku ilike '%x%'))", "count(*) filter (where any_line(sku = 'P5999'))"]});
    assert_eq!(
        long_orders(&[]).rows("aggregate_lines", input).await,
        json!([[0, 24_000]])
    );
}

#[tokio::test]
async fn computing_stops_at_the_deadline_and_is_not_blamed_on_the_table() {
    let mut fields = tenfold(&format!("sku || '{}'", "x".repeat(50)), 3);
    fields.extend((0..8).map(|n| format!("a2 ilike '%{}y{n}%'", "x_".repeat(100))));
    let input = json!({"fields": fields, "order_by": ["4", "5", "6", "7", "8", "9", "10", "11"]});
    let call = long_orders(&[("DYNASK_TIMEOUT_SECONDS", "2")])
        .call("query_lines", input)
        .await;
    assert_eq!(
        call.shortfall().map(|shortfall| shortfall.reason),
        Some(Reason::Limit(Limit::Time)),
        "{}",
        call.content()
    );
}
