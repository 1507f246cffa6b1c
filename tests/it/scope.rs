//! A caller sees only the rows of its claim, by any way in, and learns nothing of the rest.

use crate::error::Code;
use serde_json::{Value as Json, json};

use crate::gateway::{rest, send};
use crate::support::model::{calls, says};
use crate::support::{World, shop};

fn as_store(claim: &str) -> World {
    let mut world = World::new(&shop::scoped_config(), &[]);
    world.caller.claims.insert("store".into(), claim.into());
    world
}

fn stores() -> Json {
    json!({"from": "2026-12-01", "where": "store_id = 'S2' or 1 = 1", "group_by": ["store_id"]})
}

#[tokio::test]
async fn no_filter_key_line_scan_or_link_gets_round_it() {
    let world = as_store("S1");
    for tool in ["aggregate_orders", "aggregate_order_lines"] {
        assert_eq!(world.rows(tool, stores()).await, json!([["S1"]]));
    }
    assert_eq!(
        world
            .rows("aggregate_customers", json!({"group_by": ["store_id"]}))
            .await,
        json!([["S1"]])
    );
    let linked = json!({"from": "2026-12-01", "group_by": ["customer.store_id"]});
    assert_eq!(
        world.rows("aggregate_orders", linked).await,
        json!([["S1"], [null]])
    );
    let other = shop::orders()
        .iter()
        .find(|order| order.store != "S1")
        .unwrap();
    let by_key = async |id: &str| {
        json!(
            world
                .call(
                    "query_orders",
                    json!({"where": format!("order_id = '{id}' and note::numeric > 0")})
                )
                .await
        )["result"]
            .take()
    };
    assert_eq!(by_key(&other.id).await, by_key("no such order").await);
    assert_eq!(by_key(&other.id).await["count"], 0);
}

#[tokio::test]
async fn a_claim_may_list_values_or_stand_for_all() {
    for claim in ["S0,S2", "[\"S0\", \"S2\"]"] {
        assert_eq!(
            as_store(claim).rows("aggregate_orders", stores()).await,
            json!([["S0"], ["S2"]])
        );
    }
    assert_eq!(
        as_store("*").rows("aggregate_orders", stores()).await,
        json!([["S0"], ["S1"], ["S2"]])
    );
    for claim in ["", ",", "[]", "S1, Inc.", "[S0 S2]"] {
        assert_eq!(
            as_store(claim).ask().await.unwrap_err().code,
            Code::Forbidden
        );
    }
}

#[tokio::test]
async fn a_confined_caller_is_told_no_costs_and_no_other_values() {
    let world = as_store("S1");
    world.model.play(&[
        calls(&[(
            "aggregate_orders",
            json!({"date": "today", "where": "store_id = 'S9'"}),
        )]),
        says("None."),
    ]);
    let reply = json!(world.ask().await.unwrap());
    assert_eq!(
        (
            &reply["usage"]["read_units"],
            reply["evidence"][0].get("items_read")
        ),
        (&Json::Null, None)
    );
    assert!(
        !json!([reply, world.model.requests()])
            .to_string()
            .contains("S2")
    );
}

#[tokio::test]
async fn claims_come_only_from_the_authorizer() {
    let config = shop::scoped_config();
    let by_role = World::new(
        &config.replace("claim = \"store\"", "claim = \"iam:name\""),
        &[],
    );
    let world = World::new(&config, &[]);
    let export = json!({"tool": "aggregate_orders", "input": stores()}).to_string();
    let contexts = [
        (&world, json!({"authorizer": {"claims": {"store": "S1"}}})),
        (
            &world,
            json!({"authorizer": {"jwt": {"claims": {"store": "S1"}}}}),
        ),
        (&world, json!({"authorizer": {"lambda": {"store": ["S1"]}}})),
        (
            &world,
            json!({"authorizer": {"principalId": "u", "store": "S1"}}),
        ),
        (
            &by_role,
            json!({"identity": {"userArn": "arn:aws:sts::1:assumed-role/S1/S2"}}),
        ),
    ];
    for (world, context) in contexts {
        let mut event = rest("POST", "/export", &export);
        event["requestContext"] = context;
        assert_eq!(send(world, &event).await.body, "\u{feff}store_id\r\nS1\r\n");
    }
    let mcp = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    for (path, body) in [
        ("/ask", r#"{"question": "?"}"#),
        ("/ask/stream", r#"{"question": "?"}"#),
        ("/export", &export),
        ("/mcp", &mcp),
    ] {
        let mut event = rest("POST", path, body);
        event["headers"]["store"] = "S1".into();
        assert_eq!(send(&world, &event).await.status, 403, "{path}");
    }
    assert_eq!(
        send(
            &world,
            &rest(
                "POST",
                "/ask",
                r#"{"question": "?", "claims": {"store": "S1"}}"#
            )
        )
        .await
        .status,
        400
    );
    assert_eq!(
        send(&world, &json!({"question": "?"})).await.body,
        "forbidden"
    );
    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn a_token_of_another_app_in_the_pool_is_refused() {
    let world = World::new(&shop::scoped_config(), &[]);
    for (audience, status) in [("ours", 200), ("theirs", 403)] {
        let mut event = rest("POST", "/app/ask/stream", r#"{"question": "?"}"#);
        event["stageVariables"] =
            json!({"signInUrl": "https://sign-in.example.com", "signInClientId": "ours"});
        event["requestContext"]["authorizer"] = json!({"claims": {"store": "S1", "aud": audience}});
        assert_eq!(send(&world, &event).await.status, status);
    }
}
