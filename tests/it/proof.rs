//! Calls that could give a wrong figure marked complete. Each gives the right one, says that it is partial, or asks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::coverage::{Reason, Status};
use crate::demo::table_schema;
use crate::support::model::{calls, says};
use crate::support::shop::{self, Order, placed};
use crate::support::tables::{Fault, load};
use crate::support::{World, assert_has, same};
use crate::tools::DirectCall;

fn world() -> World {
    World::in_memory(shop::config(), &[])
}

fn december(mut input: Json) -> Json {
    input["from"] = "2026-12-01".into();
    input["to"] = "2026-12-31".into();
    input
}

fn in_december() -> Vec<&'static Order> {
    placed("2026-12-01", "2026-12-31")
}

fn count_in_december(test: impl Fn(&Order) -> bool) -> usize {
    in_december()
        .into_iter()
        .filter(|order| test(order))
        .count()
}

#[tokio::test]
async fn no_day_is_filled_for_each_customer_unless_the_call_says_so() {
    let mut cents = BTreeMap::new();
    for order in in_december() {
        *cents.entry((order.day, order.customer)).or_insert(0) += order.cents;
    }
    let small = cents.values().filter(|cents| **cents < 10_000).count();
    let customers = BTreeSet::from_iter(cents.keys().map(|(_, customer)| customer)).len();

    let mut input = december(
        json!({"group_by": ["day", "customer_id"], "having": "sum(total) < 100", "then": {"metrics": ["count(*)"]}}),
    );
    assert_eq!(
        world().rows("aggregate_orders", input.clone()).await,
        json!([[small]])
    );
    input["fill"] = true.into();
    assert_eq!(
        world().rows("aggregate_orders", input).await,
        json!([[small + 31 * customers - cents.len()]])
    );
}

#[tokio::test]
async fn an_average_over_days_asks_whether_an_empty_day_counts() {
    let mut input = december(
        json!({"group_by": ["day"], "metrics": ["count(*) as n"], "then": {"metrics": ["avg(n)", "count(*)"]}}),
    );
    assert_has(
        &world().error("aggregate_orders", input.clone()).await,
        &["fill: true", "fill: false"],
    );
    for (fill, days) in [(true, 31), (false, 30)] {
        input["fill"] = fill.into();
        let rows = world().rows("aggregate_orders", input.clone()).await;
        assert!(
            same(
                &rows,
                &json!([[in_december().len() as f64 / f64::from(days), days]])
            ),
            "{rows}"
        );
    }
}

#[tokio::test]
async fn nothing_is_asked_where_both_readings_agree() {
    let then = json!({"metrics": ["count(*)"]});
    let no_empty_day =
        json!({"from": "2026-12-01", "to": "2026-12-10", "group_by": ["day"], "then": then});
    assert_eq!(
        world().rows("aggregate_orders", no_empty_day).await,
        json!([[10]])
    );
    let only_with_rows =
        december(json!({"group_by": ["day"], "having": "sum(total) > 0", "then": then}));
    assert_eq!(
        world().rows("aggregate_orders", only_with_rows).await,
        json!([[30]])
    );
}

#[tokio::test]
async fn having_a_row_keeps_empty_days_from_windows_too() {
    let input = december(
        json!({"group_by": ["day"], "metrics": ["count(*) over ()"], "having": "count(*) > 0"}),
    );
    assert_eq!(world().rows("aggregate_orders", input).await[0][1], "30");
}

#[tokio::test]
async fn then_fills_the_buckets_that_it_groups_by_and_its_where_leaves() {
    let then = json!({"where": "day between '2026-12-22' and '2026-12-24'", "group_by": ["day"], "fill": true, "then": {"metrics": ["count(*)"]}});
    let input = december(json!({"group_by": ["day", "customer_id"], "then": then}));
    assert_eq!(world().rows("aggregate_orders", input).await, json!([[3]]));
}

#[tokio::test]
async fn a_filter_within_the_hour_rules_out_no_day() {
    for filter in [
        "ordered_at::time between '12:10' and '12:12'",
        "extract(minute from ordered_at) = 30",
    ] {
        let input = december(
            json!({"where": filter, "group_by": ["day"], "fill": true, "then": {"metrics": ["count(*)"]}}),
        );
        assert_eq!(
            world().rows("aggregate_orders", input).await,
            json!([[31]]),
            "{filter}"
        );
    }
}

/// Bookings made on 2027-01-01, for that day and the two after it.
fn bookings(table: &str, date_field: &str) -> World {
    let items = [1, 2, 3].map(|day| json!({"id": day.to_string(), "made": "2027-01-01", "due": format!("2027-01-0{day}")}));
    load(
        table_schema(table, "id", &[("ByMade", "made"), ("ByDue", "due")]),
        &items,
    );
    let config = format!(
        "timezone = 'Asia/Tokyo'
        [datasets.bookings]
        table = '{table}'
        key.id = '{{id}}'
        date_field = '{date_field}'
        fields = {{ id.type = 'text', made.type = 'date', due.type = 'date' }}
        indexes = [{{ name = 'ByMade', partition.made = '{{made}}' }}, {{ name = 'ByDue', partition.due = '{{due}}' }}]"
    );
    World::in_memory(&config, &[])
}

#[tokio::test]
async fn an_open_end_on_a_date_that_may_lie_ahead_takes_another_way_or_asks() {
    let world = bookings("DueLater", "made");
    for input in [
        json!({"where": "due > current_date"}),
        json!({"from": "today", "date_field": "due"}),
    ] {
        assert_has(
            &world.error("aggregate_bookings", input).await,
            &["a last day for due"],
        );
    }
    for input in [
        json!({"where": "id = '3' and due > current_date"}),
        json!({"from": "yesterday", "where": "due > current_date"}),
    ] {
        assert_eq!(world.rows("aggregate_bookings", input).await, json!([[1]]));
    }
}

#[tokio::test]
async fn a_look_at_tomorrow_guards_the_cut_at_today() {
    let world = bookings("DueByDefault", "due");
    let result = world
        .result("aggregate_bookings", json!({"from": "yesterday"}))
        .await;
    assert_eq!(
        (&result["rows"], &result["reason"]),
        (&json!([[2]]), &json!("future_rows"))
    );
    let look = world
        .front
        .requests("Query")
        .into_iter()
        .find(|query| query.to_string().contains("2027-01-03"));
    assert_eq!(look.unwrap()["Limit"], 1);

    world.front.fail(|_, body| {
        body.to_string()
            .contains("2027-01-03")
            .then_some(Fault::Error(400, "AccessDeniedException"))
    });
    assert_eq!(
        world
            .result("aggregate_bookings", json!({"from": "yesterday"}))
            .await["reason"],
        "table_fault"
    );
}

#[tokio::test]
async fn a_truncated_time_is_still_a_time() {
    let today = placed("2027-01-02", "2027-01-02").len();
    for midnight in [
        "date_trunc('day', now())",
        "current_date + interval '0 days'",
        "greatest(date_trunc('day', now()), date '2020-01-01')",
    ] {
        let input = json!({"where": format!("ordered_at > {midnight}")});
        assert_eq!(
            world().rows("aggregate_orders", input).await,
            json!([[today]]),
            "{midnight}"
        );
    }
}

/// Items of one day, each worth 10, under these keys of an index whose templates are given.
fn keyed(table: &str, keys: &[(String, String)], templates: &str) -> World {
    let item = |(id, (partition, sort)): (usize, &(String, String))| {
        let state = [partition, sort]
            .into_iter()
            .flat_map(|key| key.split('#'))
            .find(|word| word.chars().all(char::is_lowercase));
        json!({"id": id.to_string(), "day": "2026-12-01", "pk": partition, "sk": sort, "state": state.unwrap_or("open"), "total": 10})
    };
    load(
        table_schema(table, "id", &[("Index", "pk/sk")]),
        &Vec::from_iter(keys.iter().enumerate().map(item)),
    );
    let config = format!(
        "timezone = 'UTC'
        [datasets.rows]
        table = '{table}'
        key.id = '{{id}}'
        date_field = 'day'
        fields = {{ id.type = 'text', day.type = 'date', total.type = 'number', state = {{ type = 'text', values = ['open', 'paid'], required = true }} }}
        indexes = [{{ name = 'Index', {templates} }}]"
    );
    World::in_memory(&config, &[])
}

fn one_day() -> Json {
    json!({"date": "2026-12-01", "metrics": ["sum(total)"]})
}

fn one_rare_state(key: impl Fn(&str) -> (String, String)) -> Vec<(String, String)> {
    ["open", "paid"]
        .into_iter()
        .cycle()
        .take(300)
        .chain(["disputed"])
        .map(key)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_value_that_the_config_lacks_is_found_in_a_request_for_each_partition() {
    let keys = one_rare_state(|state| (state.into(), "2026-12-01".into()));
    let world = keyed(
        "RareState",
        &keys,
        "partition.pk = '{state}', sort.sk = '{day}'",
    );
    for _ in 0..2 {
        assert_eq!(
            world.rows("aggregate_rows", one_day()).await,
            json!([["3010"]])
        );
    }
    assert_eq!(world.front.requests("Scan").len(), 4);
    tokio::time::advance(std::time::Duration::from_secs(301)).await;
    world.rows("aggregate_rows", one_day()).await;
    assert_eq!(world.front.requests("Scan").len(), 8);
}

#[tokio::test]
async fn so_is_one_that_leads_a_sort_key() {
    let keys = one_rare_state(|state| ("ALL".into(), format!("{state}#2026-12-01")));
    let world = keyed(
        "RareStateInSort",
        &keys,
        "partition.pk = 'ALL', sort.sk = '{state}#{day}'",
    );
    assert_eq!(
        world.rows("aggregate_rows", one_day()).await,
        json!([["3010"]])
    );
    assert_eq!(world.front.requests("Scan").len(), 4);
}

#[tokio::test]
async fn where_partitions_are_too_many_to_list_a_find_makes_the_result_partial() {
    let others = (0..3000).map(|n| (format!("2026-12-02#{n}#X"), "X".to_string()));
    let ours = (0..30).map(|n| (format!("2026-12-01#{}", n % 3), "X".to_string()));
    let world = keyed(
        "ManyPartitions",
        &Vec::from_iter(ours.chain(others)),
        "partition.pk = '{day}#{0..1}'",
    );
    let result = world.result("aggregate_rows", one_day()).await;
    assert_eq!(
        (&result["rows"], &result["reason"]),
        (&json!([["200"]]), &json!("stale_list"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_fails_proves_nothing_and_is_not_remembered() {
    let keys = Vec::from_iter((0..30).map(|n| (format!("2026-12-01#{}", n % 3), "X".to_string())));
    let world = keyed("ThreeShards", &keys, "partition.pk = '{day}#{0..1}'");
    world.front.fail(|operation, _| {
        (operation == "Scan").then_some(Fault::Error(400, "AccessDeniedException"))
    });
    let result = world.result("aggregate_rows", one_day()).await;
    assert_eq!(
        (&result["complete"], &result["reason"]),
        (&json!(false), &json!("table_fault"))
    );
    let refusal = world
        .app
        .export(
            &DirectCall::new("aggregate_rows", &one_day()),
            &world.caller(),
        )
        .await
        .unwrap_err();
    assert_has(&refusal.message, &["dynamodb:Scan on index Index"]);

    world.front.fail(|_, _| None);
    assert_eq!(
        world.rows("aggregate_rows", one_day()).await,
        json!([["300"]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_throttled_description_proves_nothing_and_is_not_remembered() {
    let world = World::in_memory(
        &crate::shapes::named("keys_only")
            .config()
            .replace(", projects = []", ""),
        &[],
    );
    let sum = json!({"date": "2026-12-24", "metrics": ["sum(amount)"]});
    world.front.fail(|operation, _| {
        (operation == "DescribeTable").then_some(Fault::Error(400, "ThrottlingException"))
    });
    assert_eq!(
        world.result("aggregate_orders", sum.clone()).await["reason"],
        "table_fault"
    );
    world.front.fail(|_, _| None);
    assert_has(
        &world.error("aggregate_orders", sum).await,
        &["does not hold"],
    );
}

#[tokio::test]
async fn an_orders_metric_is_not_worked_out_over_lines() {
    let metrics = "metrics.orders = 'count(*)'\nmetrics.buyers = 'count(distinct customer_id)'\nmetrics.revenue";
    let world = World::in_memory(&shop::config().replace("metrics.revenue", metrics), &[]);
    assert_has(
        &world
            .error(
                "aggregate_order_lines",
                december(json!({"metrics": ["orders"]})),
            )
            .await,
        &["aggregate_orders"],
    );
    let buyers = BTreeSet::from_iter(in_december().iter().map(|order| order.customer)).len();
    assert_eq!(
        world
            .rows(
                "aggregate_order_lines",
                december(json!({"metrics": ["buyers"]}))
            )
            .await,
        json!([[buyers]])
    );
}

#[tokio::test]
async fn the_outer_line_cannot_be_named_inside_any_line() {
    for fields in [
        [
            "product_id",
            "any_line(product_id <> order_lines.product_id)",
        ],
        ["product_id as own", "any_line(product_id <> own)"],
    ] {
        let input = december(json!({"fields": fields}));
        assert_has(
            &world().error("query_order_lines", input).await,
            &["Inside any_line", "cannot be named"],
        );
    }
}

#[tokio::test]
async fn a_literal_that_nearly_matches_names_the_stored_value() {
    let calls = [
        (december(json!({"where": "currency = 'usd'"})), "USD"),
        (
            december(json!({"where": "currency in ('JPY', 'ＵＳＤ ')"})),
            "USD",
        ),
        (december(json!({"where": "currency <> 'usd'"})), "USD"),
        (
            december(json!({"where": "note like '%gift%'"})),
            "A Gift, please",
        ),
        (
            december(json!({"where": "any_line(product.name = 'chai')"})),
            "Chai",
        ),
        (
            december(json!({"metrics": ["count(*) filter (where currency = 'usd')"]})),
            "USD",
        ),
        (
            december(json!({"group_by": ["currency"], "having": "currency = 'usd'"})),
            "USD",
        ),
        (
            december(json!({"group_by": ["currency"], "then": {"where": "currency = 'usd'"}})),
            "USD",
        ),
        (json!({"where": "customer_id = 'alfki'"}), "ALFKI"),
        (json!({"where": "order_id = 'ORDER#10248'"}), "10248"),
    ];
    for (input, stored) in calls {
        assert_has(
            &world().error("aggregate_orders", input).await,
            &[&format!("'{stored}'")],
        );
    }
    for far in [
        december(json!({"where": "currency = 'EUR'"})),
        json!({"where": "customer_id = 'nobody'"}),
    ] {
        assert_eq!(world().rows("aggregate_orders", far).await, json!([[0]]));
    }
}

#[tokio::test]
async fn no_near_miss_is_told_of_a_row_outside_the_scope() {
    let mut world = World::in_memory(&shop::scoped_config(), &[]);
    world.caller.claims.insert("store".into(), "S1".into());
    let others = json!({"where": "name = 'customer 005' or customer_id = 'c005'"});
    assert_eq!(
        world.rows("aggregate_customers", others).await,
        json!([[0]])
    );
    assert_has(
        &world
            .error(
                "aggregate_customers",
                json!({"where": "customer_id = 'c007'"}),
            )
            .await,
        &["'C007'"],
    );
}

#[tokio::test]
async fn a_condition_that_only_absent_groups_could_meet_is_refused() {
    let by_product = |mut input: Json| {
        input["group_by"] = json!(["product_id"]);
        input["metrics"] = json!(["count(*) as n", "sum(quantity) as units"]);
        december(input)
    };
    for input in [
        json!({"having": "count(*) = 0"}),
        json!({"having": "units < 1"}),
        json!({"then": {"where": "n = 0"}}),
        json!({"then": {"metrics": ["count(*) filter (where units = 0)"]}}),
    ] {
        assert_has(
            &world()
                .error("aggregate_order_lines", by_product(input))
                .await,
            &["Only a group with no rows"],
        );
    }
    let meant = by_product(json!({"having": "units = 0 and count(*) > 0"}));
    assert_eq!(
        world().rows("aggregate_order_lines", meant).await,
        json!([])
    );
    let quiet_days = december(json!({"group_by": ["day"], "having": "count(*) = 0", "fill": true}));
    assert_eq!(
        world().rows("aggregate_orders", quiet_days).await,
        json!([["2026-12-23"]])
    );
}

#[tokio::test]
async fn rows_that_a_negative_condition_drops_for_a_missing_value_are_counted() {
    let without_note = count_in_december(|order| order.note.is_none());
    let cases = [
        ("note <> 'x'", without_note),
        ("note not in ('x', 'y')", without_note),
        ("note not like 'x%'", without_note),
        (
            "note <> 'x' and currency = 'USD'",
            count_in_december(|order| order.note.is_none() && order.currency == "USD"),
        ),
        (
            "not (ship_date < '2026-12-30')",
            count_in_december(|order| order.shipped.is_none()),
        ),
        ("note = 'x'", 0),
        ("note is distinct from 'x'", 0),
    ];
    for (filter, left_out) in cases {
        let result = world()
            .result("aggregate_orders", december(json!({"where": filter})))
            .await;
        assert_eq!(
            result["left_out"]["where"].as_u64().unwrap_or(0),
            left_out as u64,
            "{filter}"
        );
    }
    let metric = december(json!({"metrics": ["count(*) filter (where note <> 'x') as n"]}));
    assert_eq!(
        world().result("aggregate_orders", metric).await["left_out"],
        json!({"n": without_note})
    );
}

#[tokio::test]
async fn an_answer_is_partial_until_a_failed_call_is_mended() {
    let world = world();
    let wrong = (
        "aggregate_orders",
        december(json!({"where": "colour = 'red'"})),
    );
    let right = ("aggregate_orders", december(json!({})));
    for round in [vec![wrong.clone()], vec![wrong.clone(), right.clone()]] {
        world.model.play(&[calls(&round), says("There were none.")]);
        assert_eq!(world.ask().await.unwrap().reason, Some(Reason::FailedCalls));
    }
    world
        .model
        .play(&[calls(&[wrong]), calls(&[right]), says("Some.")]);
    assert_eq!(world.ask().await.unwrap().status, Status::Complete);
}

#[tokio::test]
async fn a_change_against_a_clipped_week_is_partial_until_the_range_is_whole() {
    let world = world();
    let clipped = december(
        json!({"group_by": ["week"], "metrics": ["revenue - lag(revenue) over (order by week) as change"]}),
    );
    assert_eq!(
        world.result("aggregate_orders", clipped.clone()).await["reason"],
        "clipped_period"
    );
    let mut whole = clipped.clone();
    whole["from"] = "2026-11-30".into();
    assert_eq!(
        world.result("aggregate_orders", whole.clone()).await["clipped"],
        json!(["2026-12-28"])
    );

    world.model.play(&[
        calls(&[("aggregate_orders", clipped)]),
        calls(&[("aggregate_orders", whole)]),
        says("It rose."),
    ]);
    assert_eq!(world.ask().await.unwrap().status, Status::Complete);
}

#[tokio::test]
async fn each_column_knows_its_unit() {
    let world = World::in_memory(
        &shop::config().replace("total = { type", "total = { unit = 'money', type"),
        &[],
    );
    let metrics = [
        "count(*) as n",
        "revenue",
        "revenue / n",
        "revenue / sum(total) - 1 as change",
        "round(change * 100, 1)",
        "100 * count(note) / n",
        "avg(ship_date - order_date)",
        "sum(carrier_id)",
    ];
    let units = json!([
        "count", "money", "money", "ratio", "percent", "percent", "duration", null
    ]);
    assert_eq!(
        world
            .result("aggregate_orders", december(json!({"metrics": metrics})))
            .await["units"],
        units
    );
}
