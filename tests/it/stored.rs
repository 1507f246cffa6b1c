//! Values as applications really store them, and tables whose size or expiry changes how they are read.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};

use crate::catalog::TimeId;
use crate::demo::table_schema;
use crate::onboarding::{accepted, check, init_in};
use crate::support::tables::{load, must, put};
use crate::support::{World, assert_has, shop};
use crate::tools::DirectCall;
use crate::wording::Language;

/// Loads a table whose one dataset is named `rows`, and gives a world with `more` as the rest of its config.
fn world(schema: Json, items: &[Json], more: &str) -> World {
    let config = format!(
        "timezone = 'UTC'\n[datasets.rows]\ntable = {}\n{more}",
        schema["TableName"]
    );
    load(schema, items);
    World::new(&config, &[])
}

/// Loads a table, and gives `init`'s config for it.
fn onboarded(
    name: &str,
    key: &str,
    indexes: &[(&str, &str)],
    items: impl Iterator<Item = Json>,
) -> String {
    load(table_schema(name, key, indexes), &Vec::from_iter(items));
    init_in("UTC", &[name], &[]).0
}

fn hour(number: i64) -> Timestamp {
    "2026-12-28T00:00:00Z".parse::<Timestamp>().unwrap() + number.hours()
}

#[tokio::test]
async fn sets_and_lists_are_searched_counted_and_taken_apart() {
    let items = [
        json!({"id": "a", "total": 1, "tags": {"SS": ["gift", "rush"]}, "codes": {"NS": ["104", "7"]}}),
        json!({"id": "b", "total": 2, "tags": ["gift-wrap", null], "codes": [1040]}),
        json!({"id": "c", "total": 4, "tags": "[\"gift\"]"}),
        json!({"id": "d", "total": 8}),
    ];
    let fields = "scan = true\nfields = { total.type = 'number', tags.type = 'text[]', codes.type = 'number[]' }";
    let world = world(table_schema("Lists", "id", &[]), &items, fields);
    let total = async |filter: &str| {
        world
            .rows(
                "aggregate_rows",
                json!({"where": filter, "metrics": ["sum(total)"]}),
            )
            .await[0][0]
            .take()
    };
    assert_eq!(total("'gift' = any(tags)").await, "5");
    assert_eq!(total("104 = any(codes)").await, "1");
    assert_eq!(total("'gift' <> all(tags)").await, "10");
    assert_eq!(total("cardinality(tags) = 0").await, "8");

    let by_tag = json!({"group_by": ["unnest(tags) as tag"], "metrics": ["count(*) as n"], "having": "tag <> 'rush'"});
    assert_eq!(
        world.rows("aggregate_rows", by_tag).await,
        json!([["gift", 2], ["gift-wrap", 1]])
    );
    let shown = json!({"where": "total = 1", "fields": ["tags"]});
    assert_eq!(
        world.rows("query_rows", shown).await,
        json!([["gift, rush"]])
    );

    for (input, problem) in [
        (
            json!({"group_by": ["unnest(tags)"], "metrics": ["sum(total)"]}),
            "once for each value",
        ),
        (
            json!({"group_by": ["unnest(tags)", "unnest(codes)"]}),
            "stands alone in group_by",
        ),
        (
            json!({"group_by": ["unnest(tags) as t"], "metrics": ["count(*) filter (where t = 'gift')"]}),
            "stands alone in group_by",
        ),
        (json!({"where": "tags = 'gift'"}), "= any(list)"),
        (json!({"where": "'RUSH' = any(tags)"}), "some have 'rush'"),
    ] {
        assert_has(&world.error("aggregate_rows", input).await, &[problem]);
    }
}

#[tokio::test]
async fn a_path_reads_a_map_or_json_and_any_other_parent_is_counted() {
    let items = [
        json!({"id": "a", "fee": {"amount": 5}}),
        json!({"id": "b", "fee": "{\"secret\": \"x\", \"amount\": 0.10000000000000000001}"}),
        json!({"id": "c", "fee": 8}),
        json!({"id": "d", "fee": "{\"amount\": 100"}),
    ];
    let fields = "scan = true\nfields.amount = { type = 'number', attribute = ['fee', 'amount'] }";
    let world = world(table_schema("TwoShapes", "id", &[]), &items, fields);
    let result = world
        .result("aggregate_rows", json!({"metrics": ["sum(amount)"]}))
        .await;
    assert_eq!(result["rows"], json!([["5.10000000000000000001"]]));
    assert_eq!(
        (&result["complete"], &result["skipped"]),
        (&json!(false), &json!({"amount": 2}))
    );
}

#[tokio::test]
async fn lines_may_be_kept_as_json() {
    let items = [
        json!({"id": "a", "cart": "[{\"n\": 2}, {\"n\": 3}]"}),
        json!({"id": "b", "cart": [{"n": 4}]}),
    ];
    let config = onboarded("JsonLines", "id", &[], items.into_iter());
    let input = json!({"metrics": ["count(*)", "sum(n)"]});
    assert_eq!(
        World::new(&config, &[])
            .rows("aggregate_json_lines_cart", input)
            .await,
        json!([[3, "9"]])
    );
}

#[tokio::test]
async fn a_time_in_an_id_or_in_mixed_units_bounds_a_read() {
    let ulid = |n| format!("E#{}{n:016}", TimeId::Ulid.start_at(hour(n)));
    let epoch = |n: i64| hour(n).as_second() * [1, 1000, 1_000_000][n as usize % 3];
    let item = |n| json!({"PK": "T#acme", "SK": ulid(n), "at": epoch(n)});
    let fields = "key = { PK = 'T#acme', SK = 'E#{made}' }\nnumber_keys = ['at']\n\
        indexes = [{ name = 'Index', partition.PK = 'T#acme', sort.at = '{at}' }]\n\
        fields.made = { type = 'time', attribute = 'SK', prefix = 'E#', stored = 'ulid' }\n\
        fields.at = { type = 'time', stored = 'epoch' }";
    let world = world(
        table_schema("TimeIds", "PK/SK", &[("Index", "PK/at:N")]),
        &Vec::from_iter((0..96).map(item)),
        fields,
    );
    for field in ["made", "at"] {
        let call = json!(
            world
                .call(
                    "aggregate_rows",
                    json!({"date": "2026-12-29", "date_field": field})
                )
                .await
        );
        assert_eq!(call["result"]["rows"], json!([[24]]), "{call}");
        assert!(call["items_read"].as_u64().unwrap() <= 25, "{call}");
        let open_ended = json!({"from": "2026-12-30", "date_field": field});
        assert_eq!(
            world.rows("aggregate_rows", open_ended).await,
            json!([[48]])
        );
    }
}

#[tokio::test]
async fn a_new_value_in_a_lower_cased_key_is_found_and_may_be_asked_for() {
    let item = |n: i64, store: &str| json!({"id": format!("a{n}"), "store": store, "at": hour(n), "gpk": format!("$s#store_{store}").to_lowercase()});
    let config = onboarded(
        "LowerKeys",
        "id",
        &[("Index", "gpk/at")],
        (0..60).map(|n| item(n, ["S1", "S2"][n as usize % 2])),
    );
    put("LowerKeys", &[item(61, "NYC")]);
    let world = World::new(&config, &[]);
    for (filter, count) in [
        ("true", 61),
        ("store = 'NYC'", 1),
        ("store like 'N%'", 1),
        ("store = 'S2'", 30),
    ] {
        let result = world
            .result(
                "aggregate_lower_keys",
                json!({"from": "2026-12-01", "where": filter}),
            )
            .await;
        assert_eq!(
            (&result["rows"], &result["read"]["index"]),
            (&json!([[count]]), &json!("Index")),
            "{filter}"
        );
    }
}

#[tokio::test]
async fn amounts_of_several_currencies_are_not_added_up() {
    let item = |n: usize| json!({"id": format!("a{n}"), "currency": (["USD", "JPY"][n % 2]), "total": ([1, 100][n % 2])});
    let config = onboarded("Currencies", "id", &[], (0..4).map(item));
    assert_has(
        &config,
        &["confirm = \"In currencies, these amounts are in each row's currency"],
    );
    let world = World::new(&accepted(&config), &[]);
    let tool = "aggregate_currencies";
    for filter in ["true", "currency in ('USD', 'JPY')"] {
        assert_has(
            &world
                .error(tool, json!({"where": filter, "metrics": ["sum(total)"]}))
                .await,
            &["Group by currency"],
        );
    }
    let by_currency = json!({"group_by": ["currency"], "metrics": ["sum(total)"]});
    assert_eq!(
        world.rows(tool, by_currency).await,
        json!([["JPY", "200"], ["USD", "2"]])
    );
    let picked = json!({"metrics": ["sum(total) filter (where currency = 'USD')"]});
    assert_eq!(world.rows(tool, picked).await, json!([["2"]]));

    let described = async |input: Json| {
        let call = DirectCall {
            language: Some(Language::English),
            ..DirectCall::new(tool, &input)
        };
        let evidence = world.app.call_tool(&call, &world.caller()).await.unwrap();
        let amount = json!(evidence)["description"]["columns"][1].take();
        json!([amount["currency"], amount["currency_column"]])
    };
    let by = |key: &str, filter: &str| json!({"where": filter, "group_by": [key], "metrics": ["sum(total)"]});
    assert_eq!(described(by("currency", "true")).await, json!([null, 0]));
    assert_eq!(
        described(by("id", "currency = 'JPY'")).await,
        json!(["JPY", null])
    );

    let by_order = |metric: &str, then: Json| {
        let mut call =
            json!({"group_by": ["currency", "id"], "metrics": [format!("{metric} as t")]});
        if !then.is_null() {
            call["then"] = then;
        }
        call
    };
    for mixing in [
        by_order("sum(total)", json!({"metrics": ["sum(t)"]})),
        by_order(
            "sum(total)",
            json!({"group_by": ["id"], "metrics": ["max(t)"]}),
        ),
        by_order("sum(sum(total)) over ()", Json::Null),
        by_order(
            "sum(total) - lag(sum(total)) over (order by id)",
            Json::Null,
        ),
        json!({"group_by": ["total"], "then": {"metrics": ["avg(total)"]}}),
    ] {
        assert_has(&world.error(tool, mixing).await, &["Group by currency"]);
    }
    let share = "sum(total) / sum(sum(total)) over (partition by currency)";
    let converted = "sum(case currency when 'JPY' then t / 100 else t end)";
    for (metric, then, rows) in [
        (
            "sum(total)",
            json!({"group_by": ["currency"], "metrics": ["sum(t)"]}),
            json!([["JPY", "200"], ["USD", "2"]]),
        ),
        (
            "sum(total)",
            json!({"where": "currency = 'JPY'", "metrics": ["sum(t)"]}),
            json!([["200"]]),
        ),
        (
            "sum(total)",
            json!({"metrics": [converted]}),
            json!([["4"]]),
        ),
        (share, json!({"metrics": ["avg(t)"]}), json!([["0.5"]])),
    ] {
        assert_eq!(world.rows(tool, by_order(metric, then)).await, rows);
    }
}

#[tokio::test]
async fn days_past_the_retention_are_not_covered() {
    let now = shop::now();
    let made = |days: i64| now - (24 * days).hours();
    let item = |days| json!({"id": format!("e{days}"), "at": made(days), "expires": (made(days) + (24 * 90).hours()).as_second()});
    let fields = "scan = true\nkey.id = '{id}'\ndate_field = 'at'\nttl = 'expires'\nretention_days = 90\nfields = { id.type = 'text', at.type = 'time' }";
    let world = world(
        table_schema("Retained", "id", &[]),
        &Vec::from_iter((0..120).map(item)),
        fields,
    );
    let day = |days| made(days).strftime("%F").to_string();
    for input in [json!({"from": day(149)}), json!({})] {
        let result = world.result("aggregate_rows", input).await;
        assert_eq!(
            (&result["rows"], &result["reason"]),
            (&json!([[90]]), &json!("expired"))
        );
        assert_eq!(result["covered"], json!([[day(89), day(0)]]));
    }
    assert_eq!(
        world.rows("aggregate_rows", json!({"from": day(89)})).await,
        json!([[90]])
    );
    assert_eq!(
        world
            .rows("aggregate_rows", json!({"where": "id = 'e3'"}))
            .await,
        json!([[1]])
    );
    assert_has(
        &world
            .error("aggregate_rows", json!({"date": day(100)}))
            .await,
        &["have expired"],
    );
}

#[test]
fn init_and_check_work_out_the_retention() {
    let made = |days: i64| Timestamp::now() - (24 * days).hours();
    let item = |days| json!({"id": format!("e{days}"), "at": made(days), "expires": (made(days) + (24 * 30).hours()).as_second()});
    load(
        table_schema("Expiring", "id", &[]),
        &Vec::from_iter((0..29).map(item)),
    );
    must(
        "UpdateTimeToLive",
        &json!({"TableName": "Expiring", "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "expires"}}),
    );
    let (config, _) = init_in("UTC", &["Expiring"], &[]);
    assert!(
        config.contains("retention_days = 30") && !config.contains("first_date"),
        "{config}"
    );
    assert_has(
        &check(&config.replace("retention_days", "# ")).1,
        &["Set retention_days = 30"],
    );
}

#[tokio::test]
async fn no_dates_means_all_and_a_small_table_is_scanned_where_that_is_cheaper() {
    let item =
        |n: i64| json!({"id": format!("a{n}"), "day": hour(-24 * n).strftime("%F").to_string()});
    let config = onboarded("SmallShop", "id", &[("Index", "day")], (0..20).map(item));
    let way = async |config: &str, input: Json| {
        let mut result = World::new(config, &[])
            .result("aggregate_small_shop", input)
            .await;
        assert_eq!(result["rows"], json!([[20]]), "{config}");
        result["read"]["index"].take()
    };
    assert_eq!(way(&config, json!({})).await, "Index");
    assert_has(
        &json!(World::new(&config, &[]).app.agent.tools.specs).to_string(),
        &["The data starts on 2026-12-09"],
    );

    let may_scan = config.replace("# scan", "scan");
    assert_eq!(way(&may_scan, json!({"from": "2026-12-01"})).await, "Index");
    assert_eq!(way(&may_scan, json!({"from": "2000-01-01"})).await, "scan");
}

#[tokio::test]
async fn only_and_except_take_truth_values_numbers_and_lists() {
    let items = [
        json!({"id": "a", "gone": true, "v": 1}),
        json!({"id": "b", "gone": false, "v": 1}),
        json!({"id": "c", "v": 2}),
        json!({"id": "d", "v": 3}),
    ];
    let rest =
        "scan = true\nexcept = { gone = true }\nonly = { v = [1, 2] }\nfields.id.type = 'text'";
    let world = world(table_schema("Marks", "id", &[]), &items, rest);
    assert_eq!(
        world.rows("query_rows", json!({"order_by": ["id"]})).await,
        json!([["b"], ["c"]])
    );
}

#[test]
fn init_accounts_for_every_attribute_and_asks_about_versions_with_no_current_one() {
    let item = |n: u32| json!({"PK": format!("DOC#{}", n / 2), "SK": format!("v{}", n % 2 + 1), "grid": [[1]], "nothing": {}, "emails": ["a@example.com"]});
    let config = onboarded("Documents", "PK/SK", &[], (0..8).map(item));
    assert_has(
        &config,
        &[
            "each version counts as a row",
            "# grid is no field",
            "# nothing is no field",
            "# emails = ",
        ],
    );
}

#[tokio::test]
async fn totals_and_counters_beside_their_details_are_left_out_and_asked_about() {
    let day = |n: u32| format!("2026-12-{:02}", n + 1);
    let details =
        |n: u32| json!({"store": format!("s{}", n % 2), "sk": day(n), "sales": 10, "visits": 1});
    let others = [
        (
            "Totals",
            json!({"store": "s0", "sk": "TOTAL", "sales": 200, "visits": 20}),
        ),
        (
            "Months",
            json!({"store": "s0", "sk": "2026-12", "sales": 200, "visits": 20}),
        ),
        (
            "Rollups",
            json!({"store": "ALL", "sk": day(0), "sales": 200, "visits": 20}),
        ),
        (
            "Chains",
            json!({"store": "Chain", "sk": day(0), "sales": 200, "visits": 20, "open_stores": 2}),
        ),
        (
            "Counters",
            json!({"store": "0", "sk": day(0), "last_id": 20}),
        ),
    ];
    for (name, other) in others {
        let config = onboarded(name, "store/sk", &[], (0..20).map(details).chain([other]));
        assert_has(&config, &["1 items look like totals or counters"]);
        let tool = format!("aggregate_{}", name.to_lowercase());
        let rows = World::new(&accepted(&config), &[])
            .rows(&tool, json!({"metrics": ["count(*)", "sum(sales)"]}))
            .await;
        assert_eq!(rows, json!([[20, "200"]]), "{config}");
    }
}

#[tokio::test]
async fn a_d_deletes_a_record_but_not_an_order_and_a_named_store_is_a_store() {
    let item = |n: u32| {
        let store = if n < 2 {
            "Online".to_string()
        } else {
            format!("s{}", n % 3)
        };
        json!({"store": store, "sk": format!("2026-12-{:02}", n + 1), "sales": 10,
            "recordStatus": if n < 16 { "A" } else { "D" }, "status": if n < 10 { "P" } else { "D" }})
    };
    let config = onboarded("Records", "store/sk", &[], (0..20).map(item));
    assert_has(&config, &["recordStatus marks as deleted"]);
    let rows = World::new(&accepted(&config), &[])
        .rows("aggregate_records", json!({"metrics": ["sum(sales)"]}))
        .await;
    assert_eq!(rows, json!([["160"]]), "{config}");
}

#[tokio::test]
async fn renamed_attributes_unset_times_and_ids_with_a_separator_are_read_whole() {
    let items = [
        json!({"pk": "TAG#c", "createdAt": hour(1), "paid_at": hour(2)}),
        json!({"pk": "TAG#c#", "created_at": hour(2), "paid_at": "0001-01-01T00:00:00Z"}),
        json!({"pk": "EMAIL#ann@example.com"}),
    ];
    let config = onboarded("Renamed", "pk", &[], items.into_iter());
    assert!(!config.contains("example.com"), "{config}");
    let input =
        json!({"date": "2026-12-28", "group_by": ["tag_id"], "metrics": ["count(paid_at)"]});
    assert_eq!(
        World::new(&config, &[]).rows("aggregate_tags", input).await,
        json!([["c", 1], ["c#", 0]])
    );
}

#[test]
fn secrets_are_known_by_their_values_and_by_their_neighbours() {
    let item = |n: u32| {
        json!({"id": format!("a{n}"), "db": "postgres://app:made-up@db/x", "link": "https://example.com/?token=made-up",
            "sender": "Ann <made-up@example.com>", "by_user": {"made-up@example.com": 1}, "session_state": "active",
            "env": [{"name": "DB_PASSWORD", "value": "made-up"}]})
    };
    let config = onboarded("Secrets", "id", &[], (0..20).map(item));
    assert_has(
        &config,
        &[
            "# db = ",
            "# link = ",
            "# sender = ",
            "# by_user is no field",
            "# value = ",
            "\nsession_state = ",
        ],
    );
    assert!(!config.contains("made-up"), "{config}");
}

#[test]
fn a_key_that_two_attributes_fit_is_asked_about() {
    let item = |n: i64| json!({"id": format!("a{n}"), "createdAt": hour(n), "updatedAt": hour(n), "gpk": "OPEN", "gsk": hour(n)});
    let config = onboarded("TwoFit", "id", &[("Index", "gpk/gsk")], (0..9).map(item));
    assert_has(
        &config,
        &[
            "gsk is made from createdAt, and not from updatedAt",
            "Every item has OPEN in gpk",
        ],
    );
}
