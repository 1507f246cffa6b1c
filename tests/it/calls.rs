//! The dataset tools: what they accept, what they refuse, and what a result says of itself.

use crate::agent::system_prompt;
use crate::demo::table_schema;
use crate::settings::SAMPLE_CONFIG;
use serde_json::{Value as Json, json};

use crate::support::shop::{self, placed};
use crate::support::tables::load;
use crate::support::{World, assert_has};

fn december(mut input: Json) -> Json {
    (input["from"], input["to"]) = ("2026-12-01".into(), "2026-12-31".into());
    input
}

#[tokio::test]
async fn accepts_the_spellings_that_a_model_tries() {
    let world = World::shop();
    let plain = json!({"status": "shipped", "group_by": ["date_trunc('day', order_date) as d"], "metrics": ["count(*) as n"], "order_by": ["n desc"], "limit": 3});
    let right = world.rows("aggregate_orders", december(plain)).await;
    for input in [
        json!({"status": "Shipped", "group_by": "[\"day\"]", "metrics": "count()", "order_by": ["count desc"], "limit": "3"}),
        json!({"status": ["shipped"], "group_by": "date_trunc(day, ordered_at)", "metrics": ["COUNT(1) AS n"], "order_by": "2 desc, 1", "limit": 3, "having": ""}),
        json!({"where": "orders.STATUS = 'SHIPPED' and ship_date - order_date < interval '9 days'", "group_by": ["ordered_at::date"], "metrics": ["count(*)"], "order_by": ["count(*) desc"], "limit": 3.0, "then": null}),
    ] {
        assert_eq!(world.rows("aggregate_orders", december(input)).await, right);
    }
}

#[tokio::test]
async fn a_wrong_call_is_refused_before_any_read() {
    let world = World::shop();
    let refusals: [(&str, Json, &[&str]); 12] = [
        (
            "query_orders",
            json!({"date": "2026-02-30"}),
            &["Your input was wrong", "2026-02-30", "2026-03-31"],
        ),
        (
            "query_orders",
            december(json!({"state": "shipped"})),
            &["`state`", "Did you mean status?"],
        ),
        (
            "query_orders",
            december(json!({"fields": [{"a": 1}]})),
            &["fields is [{"],
        ),
        (
            "query_orders",
            december(json!({"fields": ["card_token"]})),
            &["No field is named `card_token`"],
        ),
        (
            "query_orders",
            json!({"from": "0001-01-01", "to": "9999-12-31"}),
            &["shorter date range"],
        ),
        (
            "query_orders",
            json!({"from": "2026-12-31", "to": "2026-10-01"}),
            &["2026-12-31", "2026-10-01"],
        ),
        ("query_carriers", json!({}), &["`id = …`"]),
        (
            "aggregate_orders",
            december(json!({"metrics": ["total"]})),
            &["group_by", "sum(total)"],
        ),
        (
            "aggregate_order_lines",
            december(json!({"metrics": ["avg(total)"]})),
            &["aggregate_orders"],
        ),
        (
            "aggregate_order_lines",
            december(json!({"metrics": ["revenue"]})),
            &["aggregate_orders"],
        ),
        (
            "aggregate_order_lines",
            december(json!({"metrics": ["sum(case when quantity > 1 then total end)"]})),
            &["aggregate_orders"],
        ),
        ("drop_table", json!({}), &["`drop_table`", "query_orders"]),
    ];
    for (tool, input, parts) in refusals {
        assert_has(&world.error(tool, input).await, parts);
    }
    assert_eq!(world.front.count(), 0);
}

#[tokio::test]
async fn namesakes_stay_apart_and_a_missing_target_drops_no_row() {
    let input = json!({"from": "2025-12-01", "where": "customer_id in ('C002', 'C003', 'C259')", "group_by": ["customer.name"], "metrics": ["count(*) as n"]});
    let count = |customer| {
        shop::orders()
            .iter()
            .filter(|order| order.customer == customer)
            .count()
    };
    let right = json!([
        ["山田 花子", count(2)],
        ["山田 花子", count(3)],
        [null, count(259)]
    ]);
    assert_eq!(World::shop().rows("aggregate_orders", input).await, right);
}

#[tokio::test]
async fn a_sum_of_nothing_is_zero_and_nulls_sort_last() {
    let world = World::shop();
    let empty = json!({"date": "2026-12-23", "metrics": ["sum(total)", "avg(total)", "count(*)"]});
    assert_eq!(
        world.rows("aggregate_orders", empty).await,
        json!([["0", null, 0]])
    );
    for order in ["ship_date", "ship_date desc"] {
        let rows = world
            .rows(
                "aggregate_orders",
                december(json!({"group_by": ["ship_date"], "order_by": [order]})),
            )
            .await;
        assert_eq!(rows.as_array().unwrap().last(), Some(&json!([null])));
    }
}

#[tokio::test]
async fn says_how_many_rows_a_missing_value_left_out() {
    let result = World::shop()
        .result(
            "aggregate_orders",
            december(
                json!({"metrics": ["sum(total - bare_refund) as a", "sum(total - refund) as b"]}),
            ),
        )
        .await;
    let without = placed("2026-12-01", "2026-12-31")
        .iter()
        .filter(|order| order.refund_cents.is_none())
        .count();
    assert_eq!(result["left_out"], json!({"a": without}));
}

#[tokio::test]
async fn fills_only_days_that_were_asked_for_and_have_come() {
    let world = World::shop();
    let nothing = json!({"from": "2026-12-31", "to": "2027-01-05", "where": "total < 0 and extract(isodow from order_date) <> 5", "group_by": ["order_date"], "metrics": ["count(*)"]});
    assert_eq!(
        world.rows("aggregate_orders", nothing).await,
        json!([["2026-12-31", 0], ["2027-01-02", 0]])
    );
    let hours = world
        .rows(
            "aggregate_orders",
            json!({"date": "today", "group_by": ["hour"]}),
        )
        .await;
    assert_eq!(
        hours,
        Json::from_iter((0..=15).map(|hour| json!([hour.to_string()])))
    );
    let days = december(
        json!({"group_by": ["day"], "fill": true, "metrics": ["count(*) as n"], "then": {"metrics": ["count(*)", "min(n)"]}}),
    );
    assert_eq!(
        world.rows("aggregate_orders", days).await,
        json!([[31, "0"]])
    );
}

#[tokio::test]
async fn marks_a_clipped_week_by_the_owners_first_day() {
    let weeks = december(json!({"group_by": ["week"]}));
    assert_eq!(
        World::shop()
            .result("aggregate_orders", weeks.clone())
            .await["clipped"],
        json!(["2026-11-30", "2026-12-28"])
    );
    let sundays = World::new(
        &format!("week_starts = \"Sunday\"\n{}", shop::config()),
        &[],
    );
    assert_eq!(
        sundays.result("aggregate_orders", weeks).await["clipped"],
        json!(["2026-11-29", "2026-12-27"])
    );
}

#[tokio::test]
async fn a_limit_before_then_picks_the_top_only_with_an_order() {
    let world = World::shop();
    let mut input = december(
        json!({"group_by": ["prefecture"], "metrics": ["count(*) as n"], "limit": 2, "then": {"metrics": ["count(*)"]}}),
    );
    assert_eq!(
        world.rows("aggregate_orders", input.clone()).await,
        json!([[7]])
    );
    input["order_by"] = json!(["n desc"]);
    assert_eq!(world.rows("aggregate_orders", input).await, json!([[2]]));
}

#[tokio::test]
async fn a_result_stays_small_and_says_what_it_left_out() {
    let fields: Vec<_> = (0..12)
        .map(|n| format!("order_id || '{}' as c{n}", "長".repeat(400)))
        .collect();
    let result = World::shop()
        .result(
            "query_orders",
            december(json!({"fields": fields, "limit": 5000})),
        )
        .await;
    assert!(result.to_string().len() <= 16_000);
    assert_eq!(result["count"], placed("2026-12-01", "2026-12-31").len());
    assert_has(&result["notes"].to_string(), &["rows fit", "were cut"]);
}

#[tokio::test]
async fn wrong_types_are_counted_and_expired_items_left_out() {
    let amounts = [
        json!({"N": "12345678901234567890123456789012345.678"}),
        json!(" 0.002 "),
        json!("n/a"),
        json!([1]),
        Json::Null,
    ];
    let mut items: Vec<_> = amounts
        .iter()
        .enumerate()
        .map(|(id, amount)| json!({"id": id.to_string(), "amount": amount, "kind": "a", "expires": 0}))
        .collect();
    items.push(
        json!({"id": "gone", "amount": 5, "kind": "a", "expires": shop::now().as_second() - 1}),
    );
    items.push(
        json!({"id": "other", "amount": "?", "kind": "b", "expires": shop::now().as_second() + 1}),
    );
    load(table_schema("Dirty", "id", &[]), &items);
    let config = "timezone = 'UTC'\n[datasets.d]\ntable = 'Dirty'\nscan = true\nttl = 'expires'\nfields = { amount.type = 'number', kind.type = 'text' }";
    let evidence = World::new(config, &[])
        .call(
            "aggregate_d",
            json!({"where": "kind = 'a'", "metrics": ["sum(amount)", "count(*)"]}),
        )
        .await;
    assert_eq!(
        evidence.shortfall().unwrap().reason.code(),
        "skipped_values"
    );
    let result = evidence.result().unwrap();
    assert_eq!(
        (&result["rows"], &result["skipped"]),
        (
            &json!([["12345678901234567890123456789012345.68", 5]]),
            &json!({"amount": 2})
        )
    );
}

#[tokio::test]
async fn too_many_groups_fail_clearly() {
    let input = json!({"from": "2025-12-01", "group_by": ["customer_id", "date_trunc('hour', ordered_at) as h"], "fill": true});
    let world = World::shop();
    world.front.remember();
    assert_has(
        &world.error("aggregate_orders", input).await,
        &["over 250000 groups"],
    );
}

#[test]
fn the_samples_prefix_is_small_and_holds_the_owners_words() {
    let world = World::new(SAMPLE_CONFIG, &[]);
    assert!(
        world.app.agent.prefix.bytes() < 16_000,
        "{} bytes",
        world.app.agent.prefix.bytes()
    );
    let prefix =
        json!(world.app.agent.tools.specs).to_string() + &system_prompt(&world.app.catalog);
    assert_has(
        &prefix,
        &[
            "fiscal year starts in April",
            "revenue = sum(total)",
            "null until then",
            "weeks start on Monday",
            "product.category",
        ],
    );
}

#[tokio::test]
async fn empty_days_count_in_a_daily_average_for_each_kind() {
    let input = december(
        json!({"where": "prefecture = '沖縄県'", "group_by": ["day", "currency"], "fill": true, "metrics": ["count(*) as n"],
        "then": {"group_by": ["currency"], "metrics": ["round(sum(n) / avg(n)) as days"]}}),
    );
    assert_eq!(
        World::shop().rows("aggregate_orders", input).await,
        json!([["JPY", "31"], ["USD", "31"]])
    );
}

#[tokio::test]
async fn a_moving_sum_spans_an_empty_day() {
    let input = json!({"from": "2026-12-21", "to": "2026-12-24", "group_by": ["day"], "fill": true,
        "metrics": ["sum(count(*)) over (order by day rows between 1 preceding and current row)"]});
    let rows = World::shop().rows("aggregate_orders", input).await;
    for (at, first, last) in [
        (1, "2026-12-21", "2026-12-22"),
        (2, "2026-12-22", "2026-12-23"),
        (3, "2026-12-23", "2026-12-24"),
    ] {
        assert_eq!(
            rows[at],
            json!([last, placed(first, last).len().to_string()])
        );
    }
}

#[tokio::test]
async fn then_counts_no_group_that_has_no_rows() {
    let input = json!({"from": "2026-12-22", "to": "2026-12-24", "group_by": ["day", "customer_id"], "then": {"group_by": ["day"], "metrics": ["count(*)"]}});
    let active = |day| {
        json!([
            day,
            std::collections::HashSet::<_>::from_iter(
                placed(day, day).iter().map(|order| order.customer)
            )
            .len()
        ])
    };
    assert_eq!(
        World::shop().rows("aggregate_orders", input).await,
        json!([
            active("2026-12-22"),
            ["2026-12-23", 0],
            active("2026-12-24")
        ])
    );
}

#[tokio::test]
async fn namesakes_stay_apart_in_then_and_a_missing_name_is_not_counted() {
    let world = World::shop();
    let mut input = json!({"where": "customer_id in ('C002', 'C003', 'C259')", "metrics": ["count(distinct customer.name)"]});
    assert_eq!(
        world.rows("aggregate_orders", input.clone()).await,
        json!([[2]])
    );
    (input["group_by"], input["then"]) = (
        json!(["customer.name", "status"]),
        json!({"group_by": ["customer.name"]}),
    );
    assert_eq!(
        world.rows("aggregate_orders", input).await,
        json!([["山田 花子"], ["山田 花子"], [null]])
    );
}

#[tokio::test]
async fn a_bare_bucket_follows_date_field_and_lag_needs_no_range() {
    let world = World::shop();
    let shipped = json!({"from": "2026-12-01", "to": "2026-12-02", "date_field": "ship_date", "group_by": ["day"]});
    assert_eq!(
        world.rows("aggregate_orders", shipped).await,
        json!([["2026-12-01"], ["2026-12-02"]])
    );
    let input = json!({"where": "customer_id = 'ALFKI'", "group_by": ["week"], "fill": true, "metrics": ["week - lag(week) over (order by week) as step"],
        "then": {"metrics": ["max(step)"]}});
    assert_eq!(world.rows("aggregate_orders", input).await, json!([["7"]]));
}
