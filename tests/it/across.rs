//! Questions that span datasets: subqueries, chained links, lines of their own, and shared reads.
//!
//! `tests/outside` compares generated subqueries with PostgreSQL, and asks TPC-H's questions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use serde_json::{Value as Json, json};

use crate::demo::table_schema;
use crate::support::model::{calls, says};
use crate::support::tables::load;
use crate::support::{World, assert_has, shop};

const IN_DECEMBER: &str = "order_date between '2026-12-01' and '2026-12-31'";

const SMALL_SHOP: &str = "timezone = 'UTC'
    [datasets.orders]
    table = 'AcrossOrders'
    key = { PK = 'O#{id}', SK = 'META' }
    date_field = 'day'
    except.deleted = true
    links.buyer = { dataset = 'buyers', by = 'buyer_id' }
    indexes = [{ name = 'ByDay', partition.day = '{day}' }]
    fields = { id.type = 'text', day.type = 'date', buyer_id.type = 'text', depot.type = 'text', total.type = 'number' }

    [datasets.lines]
    table = 'AcrossOrders'
    key = { PK = 'O#{order_id}', SK = 'L#{part}' }
    parent = 'order'
    links.order = { dataset = 'orders', by = 'order_id' }
    links.stock = { dataset = 'stock', by = ['part', 'size'] }
    fields = { order_id.type = 'text', part.type = 'text', size.type = 'number', quantity.type = 'number' }

    [datasets.stock]
    table = 'AcrossStock'
    key = { part = '{part}', size = '{size}' }
    number_keys = ['size']
    fields = { part.type = 'text', size.type = 'number', cost.type = 'number' }

    [datasets.buyers]
    table = 'AcrossBuyers'
    key.id = '{id}'
    scan = true
    links.boss = { dataset = 'buyers', by = 'boss_id' }
    fields.id.type = 'text'
    fields.name.type = 'text'
    fields.boss_id.type = 'text'
    fields.team = { type = 'text', compute = \"coalesce(boss.name, 'none')\" }";

fn small_shop() -> World {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let order = |id: &str, day: &str, buyer: &str| json!({"PK": format!("O#{id}"), "SK": "META", "id": id, "day": day, "buyer_id": buyer, "total": 10, "deleted": (id == "gone").then_some(true)});
        let line = |id: &str, part: &str, size: u32, quantity: u32| json!({"PK": format!("O#{id}"), "SK": format!("L#{part}"), "order_id": id, "part": part, "size": size, "quantity": quantity});
        let items = [
            order("a", "2026-12-01", "b1"),
            order("b", "2026-12-02", "b2"),
            order("c", "2026-12-02", "nobody"),
            order("gone", "2026-12-02", "b1"),
            line("a", "bolt", 4, 1),
            line("a", "nut", 4, 2),
            line("b", "bolt", 6, 4),
            line("gone", "bolt", 4, 100),
        ];
        load(table_schema("AcrossOrders", "PK/SK", &[("ByDay", "day")]), &items);
        let stock = [("bolt", 4, 1), ("bolt", 6, 10), ("nut", 4, 100)].map(|(part, size, cost)| json!({"part": part, "size": size, "cost": cost}));
        load(table_schema("AcrossStock", "part/size:N", &[]), &stock);
        let buyers = [json!({"id": "b1", "name": "Ann", "boss_id": "b2"}), json!({"id": "b2", "name": "Bo"})];
        load(table_schema("AcrossBuyers", "id", &[]), &buyers);
    });
    World::new(SMALL_SHOP, &[])
}

fn december(mut input: Json) -> Json {
    input["from"] = "2026-12-01".into();
    input["to"] = "2026-12-31".into();
    input
}

#[tokio::test]
async fn links_chain_take_several_fields_and_carry_computed_ones() {
    let world = small_shop();
    let by_boss = december(
        json!({"group_by": ["order.buyer.boss.name"], "metrics": ["sum(quantity * stock.cost)"]}),
    );
    assert_eq!(
        world.rows("aggregate_lines", by_boss).await,
        json!([["Bo", "201"], [null, "40"]])
    );
    let teams =
        december(json!({"fields": ["id", "buyer.team", "buyer.boss.name"], "order_by": ["id"]}));
    assert_eq!(
        world.rows("query_orders", teams).await,
        json!([["a", "Bo", "Bo"], ["b", "none", null], ["c", null, null]])
    );
    let after_grouping = december(
        json!({"group_by": ["buyer_id"], "metrics": ["buyer.boss.name as boss"], "having": "boss is not null"}),
    );
    assert_eq!(
        world.rows("aggregate_orders", after_grouping).await,
        json!([["b1", "Bo"]])
    );
}

#[tokio::test]
async fn lines_of_their_own_have_their_parents_date_and_fields_and_go_with_it() {
    let world = small_shop();
    let by_day = json!({"from": "2026-12-01", "to": "2026-12-03", "group_by": ["day"], "metrics": ["sum(quantity)"]});
    assert_eq!(
        world.rows("aggregate_lines", by_day).await,
        json!([
            ["2026-12-01", "3"],
            ["2026-12-02", "4"],
            ["2026-12-03", "0"]
        ])
    );
    let of_deleted =
        json!({"where": "order_id in ('gone', 'b')", "fields": ["buyer.name", "quantity"]});
    assert_eq!(
        world.rows("query_lines", of_deleted).await,
        json!([["Bo", "4"]])
    );
    assert_has(
        &world
            .error(
                "aggregate_lines",
                december(json!({"metrics": ["sum(total)"]})),
            )
            .await,
        &["aggregate_orders"],
    );

    for (filter, ids) in [
        ("any_line(part = 'nut')", json!([["a"]])),
        ("not any_line(quantity > 0)", json!([["c"]])),
    ] {
        let input = december(json!({"where": filter, "fields": ["id"]}));
        assert_eq!(world.rows("query_orders", input).await, ids, "{filter}");
    }
    let one = json!({"where": "id = 'b' and any_line(part = 'bolt')", "fields": ["id"]});
    assert_eq!(world.rows("query_orders", one).await, json!([["b"]]));
    assert!(world.front.requests("Scan").is_empty());
}

#[tokio::test]
async fn pairs_within_an_order_are_counted() {
    let mut pairs: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    for order in shop::placed("2026-12-01", "2026-12-31") {
        let products: BTreeSet<usize> = order.lines.iter().map(|line| line.product).collect();
        for (a, b) in products
            .iter()
            .flat_map(|a| products.range(a + 1..).map(move |b| (*a, *b)))
        {
            *pairs.entry((a, b)).or_default() += 1;
        }
    }
    let other = "unnest(array(select l.product_id from order_lines l where l.order_id = order_lines.order_id and l.product_id > order_lines.product_id))";
    let input = december(
        json!({"group_by": ["product_id", other], "metrics": ["count(distinct order_id) as n"], "then": {"metrics": ["count(*)", "max(n)"]}}),
    );
    let right = json!([[pairs.len(), pairs.values().max().unwrap().to_string()]]);
    assert_eq!(
        World::shop().rows("aggregate_order_lines", input).await,
        right
    );
}

#[tokio::test]
async fn a_subquery_that_could_mislead_is_refused() {
    let own = format!("from orders o where o.customer_id = orders.customer_id and o.{IN_DECEMBER}");
    let cases = [
        (format!("sum((select sum(o.total) {own}))"), "once for each"),
        (
            format!(
                "max((select count(*) from orders where customer_id = orders.customer_id and {IN_DECEMBER}))"
            ),
            "own row on both sides",
        ),
        (
            format!("max((select count(*) {own} and o.total > orders.total))"),
            "equalities",
        ),
        (format!("max((select o.total {own}))"), "several values"),
        (
            format!("max((select o.total {own} limit 1))"),
            "several values",
        ),
        (
            format!("max((select sum(l.total) from order_lines l where l.{IN_DECEMBER}))"),
            "aggregate_orders",
        ),
        (
            "(select 1 from orders o join customers c on true)".into(),
            "no join",
        ),
        (
            "(select count(*) from order)".into(),
            "Did you mean orders?",
        ),
    ];
    for (metric, problem) in cases {
        assert_has(
            &World::shop()
                .error("aggregate_orders", december(json!({"metrics": [metric]})))
                .await,
            &[problem],
        );
    }
}

#[tokio::test]
async fn a_null_that_empties_not_in_is_told_and_an_absent_sum_takes_nothing_away() {
    let world = small_shop();
    let result = world
        .result(
            "aggregate_buyers",
            json!({"where": "id not in (select boss_id from buyers)"}),
        )
        .await;
    assert_eq!(
        (&result["rows"], &result["left_out"]),
        (&json!([[0]]), &json!({"where": 1}))
    );
    assert_has(&result["notes"].to_string(), &["gave a null"]);

    let net = "sum(total - (select sum(l.quantity) from lines l where l.order_id = orders.id))";
    assert_eq!(
        world
            .rows("aggregate_orders", december(json!({"metrics": [net]})))
            .await,
        json!([["23"]])
    );
}

#[tokio::test]
async fn a_subquery_is_confined_and_a_cut_one_fails_the_call() {
    let input = json!({"date": "2026-12-01", "metrics": [format!("(select count(distinct store_id) from orders where {IN_DECEMBER})")]});
    assert_eq!(
        World::shop().rows("aggregate_orders", input.clone()).await,
        json!([["3"]])
    );
    let mut confined = World::new(&shop::scoped_config(), &[]);
    confined.caller.claims.insert("store".into(), "S1".into());
    assert_eq!(
        confined.rows("aggregate_orders", input.clone()).await,
        json!([["1"]])
    );
    let capped = World::shop_with(&[("DYNASK_MAX_READ_UNITS", "4")]);
    assert_has(
        &capped.error("aggregate_orders", input).await,
        &["was not read whole"],
    );
}

#[tokio::test]
async fn a_subquerys_answer_or_the_outer_key_bounds_a_read() {
    let world = World::shop();
    let of_one = "(select count(*) from orders o where o.customer_id = customers.customer_id)";
    let result = world
        .result(
            "query_customers",
            json!({"where": "customer_id = 'ALFKI'", "fields": [of_one]}),
        )
        .await;
    let right = shop::orders()
        .iter()
        .filter(|order| shop::customer_id(order.customer) == "ALFKI")
        .count();
    assert_eq!(result["rows"], json!([[right.to_string()]]));
    assert_eq!(
        result["read"]["subqueries"][0]["read"]["index"],
        "CustomerIndex"
    );

    let latest =
        format!("order_date = (select max(order_date) - 1 from orders where {IN_DECEMBER})");
    let result = world
        .result("aggregate_orders", json!({"where": latest}))
        .await;
    assert_eq!(
        (&result["read"]["from"], &result["read"]["to"]),
        (&json!("2026-12-30"), &json!("2026-12-30"))
    );
}

#[tokio::test]
async fn the_calls_of_a_turn_and_their_subqueries_read_each_day_once() {
    let above = format!(
        "total > (select avg(o.total) from orders o where o.customer_id = orders.customer_id and o.{IN_DECEMBER})"
    );
    let turn = [
        ("aggregate_orders", december(json!({"where": above}))),
        (
            "aggregate_order_lines",
            december(json!({"metrics": ["sum(quantity)"]})),
        ),
        (
            "aggregate_orders",
            json!({"from": "2026-12-20", "to": "2026-12-31", "group_by": ["status"], "metrics": ["count(*)"]}),
        ),
    ];
    let world = World::shop();
    world.model.play(&[calls(&turn), says("Done.")]);
    let reply = json!(world.ask().await.unwrap());
    assert_eq!(world.front.requests("Query").len(), 31);
    for (at, (tool, input)) in turn.into_iter().enumerate() {
        assert_eq!(
            reply["evidence"][at]["result"],
            World::shop().result(tool, input).await
        );
    }
}

#[tokio::test]
async fn many_lookups_become_one_scan_where_that_is_allowed() {
    let parts = Vec::from_iter((0..400).map(|n| json!({"id": format!("p{n}"), "cost": n})));
    load(table_schema("ManyParts", "id", &[]), &parts);
    let uses =
        Vec::from_iter((0..401).map(|n| json!({"id": format!("p{n}"), "day": "2026-12-01"})));
    load(table_schema("ManyUses", "id", &[("ByDay", "day")]), &uses);
    for (may_scan, batches) in [(true, 0), (false, 5)] {
        let config = format!(
            "timezone = 'UTC'\n[datasets.parts]\ntable = 'ManyParts'\nkey.id = '{{id}}'\nscan = {may_scan}\n\
             fields = {{ id.type = 'text', cost.type = 'number' }}\n[datasets.uses]\ntable = 'ManyUses'\ndate_field = 'day'\n\
             links.part = {{ dataset = 'parts', by = 'id' }}\nindexes = [{{ name = 'ByDay', partition.day = '{{day}}' }}]\n\
             fields = {{ id.type = 'text', day.type = 'date' }}"
        );
        let world = World::new(&config, &[]);
        let input = json!({"date": "2026-12-01", "metrics": ["count(*)", "count(part.cost)", "max(part.cost)"]});
        assert_eq!(
            world.rows("aggregate_uses", input).await,
            json!([[401, 400, "399"]])
        );
        assert_eq!(world.front.requests("BatchGetItem").len(), batches);
    }
}
