//! Random mixes of both services' faults, at random deadlines and budgets, on a paused clock.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::coverage::Status;
use fastrand::Rng;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::support::model::*;
use crate::support::shop::{self, Order, placed};
use crate::support::tables::Fault;
use crate::support::{World, cases, same};

fn table_fault(random: &mut Rng) -> Fault {
    match random.u8(..10) {
        0 | 1 => Fault::Error(400, "ProvisionedThroughputExceededException"),
        2 => Fault::Error(500, "InternalServerError"),
        3 if random.u8(..8) == 0 => Fault::Error(400, "AccessDeniedException"),
        3 => Fault::Disconnect,
        4 => Fault::Cut,
        5 => Fault::Repeat,
        6 => Fault::Unprocessed,
        7 => Fault::Delay(Duration::from_secs(600)),
        _ => Fault::Delay(Duration::from_millis(random.u64(..3000))),
    }
}

fn spoiled(act: Act, random: &mut Rng) -> Act {
    match random.u8(..9) {
        0 => fails(529, "overloaded_error"),
        1 => Act::Status(
            429,
            Json::Null,
            vec![("retry-after", ["0", "2", "90"][random.usize(..3)])],
        ),
        2 => fails([400, 401, 500][random.usize(..3)], "api_error"),
        3 | 4 => Act::Broken(
            Box::new(act),
            random.usize(..8),
            [None, Some(""), Some(OVERLOADED_EVENT)][random.usize(..3)],
        ),
        5 => act.stopping(["max_tokens", "refusal", "pause_turn", "new"][random.usize(..4)]),
        6 => Act::Turn(Vec::new(), "end_turn"),
        _ => Act::Slow(Duration::from_millis(random.u64(..1500)), Box::new(act)),
    }
}

fn some_call(random: &mut Rng) -> (&'static str, Json) {
    let (from, to) = (
        format!("2026-12-{:02}", random.u8(18..24)),
        format!("2026-12-{:02}", random.u8(24..28)),
    );
    match random.u8(..3) {
        0 => (
            "aggregate_orders",
            json!({"from": from, "to": to, "metrics": ["count(*)", "sum(total)"]}),
        ),
        1 => (
            "aggregate_order_lines",
            json!({"from": from, "to": to, "where": "product.category = 'Tea'", "metrics": ["sum(quantity)"]}),
        ),
        _ => (
            "query_orders",
            json!({"from": from, "to": to, "where": "store_id = 'S2' or true", "fields": ["order_id"], "order_by": [1], "limit": 200}),
        ),
    }
}

fn right_rows(tool: &str, orders: &[&Order]) -> Json {
    let tea = orders
        .iter()
        .flat_map(|order| &order.lines)
        .filter(|line| shop::category(line.product) == "Tea");
    match tool {
        "aggregate_orders" => {
            json!([[
                orders.len(),
                orders.iter().map(|order| order.cents).sum::<i64>() as f64 / 100.0
            ]])
        }
        "aggregate_order_lines" => json!([[tea.map(|line| line.quantity).sum::<i64>()]]),
        _ => orders.iter().map(|order| json!([order.id])).collect(),
    }
}

#[tokio::test(start_paused = true)]
async fn no_reply_is_late_wrongly_complete_or_outside_the_scope() {
    let (config, mut outcomes) = (shop::scoped_config(), BTreeMap::<String, u32>::new());
    for seed in 0..cases(300) {
        let mut random = Rng::with_seed(seed);
        let (cap, tokens) = (
            [200, 1500, 50_000, 50_000][random.usize(..4)],
            [15_000, 100_000, 100_000][random.usize(..3)],
        );
        let mut world = World::in_memory(
            &config,
            &[
                ("DYNASK_MAX_READ_UNITS", &cap.to_string()),
                ("DYNASK_MAX_TOKENS", &tokens.to_string()),
            ],
        );
        let available = Duration::from_millis(random.u64(50..60_000));
        world.caller.limit_to(available);
        world.caller.claims.insert("store".into(), "S1".into());
        world.front.remember();
        world.front.page_by(5);
        world.front.charge([0.5, 128.0][random.usize(..2)]);
        let (mut table_dice, mut model_dice, table_odds, model_odds) = (
            random.fork(),
            random.fork(),
            random.u8(..40),
            random.u8(..50),
        );
        world.front.fail(move |_, _| {
            (table_dice.u8(..100) < table_odds).then(|| table_fault(&mut table_dice))
        });
        world.model.script(move |request, _| {
            let is_done = request["tool_choice"]["type"] == "none"
                || (request["messages"].as_array().unwrap().len() > 1 && model_dice.u8(..4) > 0);
            let act = if is_done {
                says("Done.")
            } else {
                calls(&Vec::from_iter(
                    (0..model_dice.u8(1..3)).map(|_| some_call(&mut model_dice)),
                ))
            };
            if model_dice.u8(..100) < model_odds {
                spoiled(act, &mut model_dice)
            } else {
                act
            }
        });

        let started = Instant::now();
        let outcome = world.ask().await;
        assert!(started.elapsed() < available, "seed {seed} is late");
        assert!(
            world.front.units() <= f64::from(cap) + 129.0,
            "seed {seed} read {}",
            world.front.units()
        );
        *outcomes
            .entry(outcome.as_ref().map_or_else(
                |error| error.code.name().into(),
                |reply| format!("{:?}", reply.status),
            ))
            .or_default() += 1;
        let Ok(reply) = outcome else { continue };
        assert!(
            reply.usage.tokens.total() <= tokens && reply.usage.model_calls <= 6,
            "seed {seed} spent {:?}",
            reply.usage
        );
        for call in &reply.evidence {
            let is_whole = |call: &crate::tools::Evidence| {
                call.result()
                    .is_some_and(|result| result["complete"] == true)
            };
            let was_mended = reply.evidence.iter().any(|other| {
                (&other.tool, &other.input) == (&call.tool, &call.input) && is_whole(other)
            });
            assert!(
                was_mended || reply.status != Status::Complete,
                "seed {seed} passes for complete"
            );
            let Some(result) = &call.result() else {
                continue;
            };
            let ranges = if is_whole(call) {
                json!([[call.input["from"], call.input["to"]]])
            } else {
                result["covered"].clone()
            };
            let orders = ranges
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|days| placed(days[0].as_str().unwrap(), days[1].as_str().unwrap()));
            let right = right_rows(
                &call.tool,
                &Vec::from_iter(orders.filter(|order| order.store == "S1")),
            );
            assert!(
                same(&result["rows"], &right),
                "seed {seed}: {result} for {right}"
            );
        }
    }
    println!("{outcomes:?}");
    assert!(
        ["Complete", "Partial", "timeout"]
            .iter()
            .all(|outcome| outcomes.contains_key(*outcome)),
        "the mix is too narrow: {outcomes:?}"
    );
}
