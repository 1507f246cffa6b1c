//! Results in words for staff, and the calls that give a result again.

use jiff::SignedDuration;
use serde_json::{Value as Json, json};

use crate::caller::Caller;
use crate::log::Log;
use crate::support::{World, assert_has, settings, shop};
use crate::tools::{DirectCall, Evidence};
use crate::wording::Language;

fn in_english(tool: &str, input: &Json) -> DirectCall {
    DirectCall {
        language: Some(Language::English),
        ..DirectCall::new(tool, input)
    }
}

async fn described(world: &World, tool: &str, input: Json) -> (Evidence, Json) {
    let evidence = world
        .app
        .call_tool(&in_english(tool, &input), &world.caller())
        .await
        .unwrap();
    let description = json!(evidence)["description"].take();
    (evidence, description)
}

/// The export of a description's `call`, this many hours after it was made.
async fn exported_later(world: &World, description: &Json, hours: i64) -> Evidence {
    let call: DirectCall = serde_json::from_value(description["call"].clone()).unwrap();
    let mut caller = world.caller();
    caller.now += SignedDuration::from_hours(hours);
    world.app.export(&call, &caller).await.unwrap()
}

#[tokio::test]
async fn the_documented_calls_read_well_in_both_languages() {
    let demo_settings = settings(&[("DYNASK_DEMO", "1")]).unwrap();
    let demo = crate::start::app(demo_settings, Vec::new(), Log::Details)
        .await
        .unwrap();
    let caller = Caller::new(Default::default());
    let docs = std::fs::read_to_string("docs/tools.md").unwrap();
    let calls = docs
        .lines()
        .filter(|line| line.starts_with("query_") || line.starts_with("aggregate_"));
    let mut text = String::new();
    for (tool, input) in calls.filter_map(|line| line.split_once(' ')) {
        for language in [Language::English, Language::Japanese] {
            let call = DirectCall {
                now: Some("2026-12-20T06:00:00Z".parse().unwrap()),
                language: Some(language),
                ..DirectCall::new(tool, &serde_json::from_str(input).unwrap())
            };
            let evidence = demo.call_tool(&call, &caller).await.unwrap();
            let description = evidence.description.as_ref().unwrap();
            text += &format!(
                "{}\n  {}\n",
                description.title,
                evidence.headings().join(" | ")
            );
            text.extend(
                description
                    .counted
                    .iter()
                    .map(|sentence| format!("  {sentence}\n")),
            );
        }
        text.push('\n');
    }
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("descriptions", text);
    });
}

#[tokio::test]
async fn two_periods_stay_two() {
    let filter = "order_date between '2026-04-01' and '2026-04-30' or order_date between '2026-12-01' and '2026-12-31'";
    let (_, description) = described(
        &World::shop(),
        "aggregate_orders",
        json!({"where": filter, "metrics": ["revenue"]}),
    )
    .await;
    assert_eq!(
        description["periods"],
        json!([["2026-04-01", "2026-04-30"], ["2026-12-01", "2026-12-31"]])
    );
    assert_eq!(description["is_relative"], false);
    assert_has(
        &description["counted"].to_string(),
        &["Revenue leaves out cancelled and returned."],
    );
}

#[tokio::test]
async fn an_alias_cannot_pass_a_figure_off_as_a_metric() {
    let input = json!({"date": "yesterday", "metrics": ["sum(total) as revenue"]});
    let (_, description) = described(&World::shop(), "aggregate_orders", input).await;
    assert_eq!(description["columns"][0]["label"], "Total");
}

#[tokio::test]
async fn a_result_is_exported_the_same_after_midnight() {
    let mut world = World::shop();
    world.caller.now = shop::now() - SignedDuration::from_hours(72);
    for dates in [
        json!({"date": "today"}),
        json!({"from": "yesterday"}),
        json!({"where": "order_date > current_date - 3"}),
    ] {
        let (evidence, description) = described(&world, "aggregate_orders", dates).await;
        assert_eq!(description["is_relative"], true);
        let later = exported_later(&world, &description, 48).await;
        assert_eq!(later.table().unwrap().rows, evidence.table().unwrap().rows);
        assert_ne!(evidence.result().unwrap()["rows"], json!([[0]]));
    }
}

#[tokio::test]
async fn a_partial_result_is_exported_with_just_its_days() {
    let short_of_units = World::shop_with(&[("DYNASK_MAX_READ_UNITS", "20")]);
    let year = json!({"from": "2026-01-01", "to": "2026-12-31", "metrics": ["revenue"]});
    let (evidence, description) = described(&short_of_units, "aggregate_orders", year).await;
    assert_eq!(
        description["periods"],
        evidence.result().unwrap()["covered"]
    );
    assert_has(
        &description["warnings"].to_string(),
        &["partial", "limit on reads"],
    );
    let later = exported_later(&World::shop(), &description, 0).await;
    assert_eq!(later.table().unwrap().rows, evidence.table().unwrap().rows);
}

#[tokio::test]
async fn the_top_of_each_kind_has_one_count_of_rows() {
    let input = json!({"from": "2026-01-01", "group_by": ["store_id", "customer_id"], "metrics": ["revenue"],
        "order_by": ["revenue desc"], "limit_by": {"n": 3, "per": ["store_id"]}});
    let world = World::shop();
    let (evidence, description) = described(&world, "aggregate_orders", input).await;
    assert_eq!(
        (evidence.table().unwrap().rows.len(), &description["rows"]),
        (9, &json!(9))
    );
    assert_eq!(
        exported_later(&world, &description, 0)
            .await
            .table()
            .unwrap()
            .rows
            .len(),
        9
    );
}

#[tokio::test]
async fn a_now_that_lies_ahead_is_refused() {
    let world = World::shop();
    let body =
        json!({"tool": "query_orders", "input": {"date": "today"}, "now": "2999-01-01T00:00:00Z"});
    let event = crate::gateway::rest("POST", "/call", &body.to_string());
    let sent = crate::gateway::send_to(&Ok(world.app.clone()), &event, &Default::default()).await;
    assert_eq!(
        (sent.status, &sent.json()["error"]["code"]),
        (400, &json!("bad_request"))
    );
}

#[test]
fn a_label_for_nothing_and_a_wrong_currency_are_refused() {
    let error = |config: String| crate::settings::load(&config, "dynask.toml").unwrap_err();
    let shop = crate::settings::SAMPLE_CONFIG;
    assert_has(
        &error(format!("{shop}revenu = 'x'")),
        &["`revenu` is no dataset", "revenue"],
    );
    assert_has(
        &error(format!("{shop}[labels.fr]")),
        &["[labels.en] or [labels.ja]"],
    );
    assert_has(
        &error(shop.replace("\"USD\"", "\"$\"")),
        &["three-letter code"],
    );
    assert_has(
        &error(format!("{shop}[copy]\ntables = ['orders']")),
        &["No dataset has the table", "Orders"],
    );
}
