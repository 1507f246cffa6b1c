//! `init`, `check` and `seed`, through the binary.

use crate::demo::table_schema;
use crate::settings;
use serde_json::{Value as Json, json};

use crate::shapes::{assert_agrees, named, shapes};
use crate::support::model::Model;
use crate::support::tables::{load, must, post};
use crate::support::{World, assert_has, run, saved, shop};

pub fn init(tables: &[&str], more: &[&str]) -> (String, String) {
    init_in("Asia/Tokyo", tables, more)
}

/// The config with each `confirm` line deleted, which accepts what it says.
pub fn accepted(config: &str) -> String {
    Vec::from_iter(
        config
            .lines()
            .filter(|line| !line.starts_with("confirm = ")),
    )
    .join("\n")
}

/// The config, and what was said beside it.
pub fn init_in(zone: &str, tables: &[&str], more: &[&str]) -> (String, String) {
    let tables = tables.iter().flat_map(|table| ["--table", table]);
    let (code, config, remarks) = run(
        &Vec::from_iter(
            ["init", "--timezone", zone]
                .into_iter()
                .chain(tables)
                .chain(more.iter().copied()),
        ),
        &[],
    );
    assert_eq!(code, 0, "{remarks}");
    (config, remarks)
}

pub fn check(config: &str) -> (i32, String) {
    let url = std::sync::Arc::new(Model::default()).serve();
    let (code, report, errors) = run(
        &["check", "--config", &saved(config)],
        &[
            ("ANTHROPIC_BASE_URL", &url),
            ("ANTHROPIC_API_KEY", crate::support::model::KEY),
        ],
    );
    (code, report + &errors)
}

#[tokio::test]
async fn inits_config_gives_the_right_figures_unedited() {
    for shape in shapes().iter().filter(|shape| shape.is_inferable) {
        let (config, _) = init(&[shape.name], &[]);
        let dataset = if shape.name == "single_table" {
            "orders"
        } else {
            shape.name
        };
        let is_asked = ["no_zone", "single_table"].contains(&shape.name);
        assert_eq!(config.contains("confirm = "), is_asked, "{config}");
        assert_agrees(
            &World::new(&accepted(&config), &[]),
            dataset,
            1000..1003,
            &config,
        )
        .await;
    }
}

#[tokio::test]
async fn init_finds_lines_and_links_and_leaves_private_attributes_out() {
    shop::config();
    let (config, _) = init(&["TestOrders", "TestCustomers", "TestProducts"], &[]);
    let config = accepted(&config);
    assert_has(
        &config,
        &[
            "# card_token = ",
            "# address_street = ",
            "day_of = \"ordered_at\"",
            "label = \"name\"",
        ],
    );
    let input = json!({"where": "order_id = '10250'", "fields": ["product.name", "customer.name"], "limit": 1});
    let order = &shop::orders()[249];
    let right = json!([[
        shop::product_name(order.lines[0].product),
        shop::customer_name(order.customer)
    ]]);
    assert_eq!(
        World::new(&config, &[])
            .rows("query_test_orders_lines", input)
            .await,
        right
    );
    assert_eq!(check(&config).0, 0);
}

#[test]
fn what_a_sample_cannot_prove_is_left_to_confirm() {
    let items = (0..6000).map(|n| json!({"id": n.to_string(), "gpk": format!("2026-12-{:02}#{}", n % 20 + 1, n % 3), "day": format!("2026-12-{:02}", n % 20 + 1)}));
    load(
        table_schema("Large", "id", &[("Index", "gpk")]),
        &Vec::from_iter(items),
    );
    let (config, remarks) = init(&["Large"], &["--max-read-units", "5"]);
    assert_has(&remarks, &["a sample of", "`confirm`"]);
    assert_has(
        &settings::load(&config, "a").unwrap_err(),
        &[
            "Confirm this about large",
            "Index holds every one, under {day}#{0..2}",
            "none is dated before 2026-12-01",
        ],
    );
    settings::load(&accepted(&config), "a").unwrap();
}

#[test]
fn init_tells_of_ttl_capacity_and_sparse_indexes() {
    let mut schema = table_schema("Provisioned", "id", &[("Open", "gpk")]);
    let capacity = json!({"ReadCapacityUnits": 200, "WriteCapacityUnits": 200});
    (schema["BillingMode"], schema["ProvisionedThroughput"]) =
        ("PROVISIONED".into(), capacity.clone());
    schema["GlobalSecondaryIndexes"][0]["ProvisionedThroughput"] = capacity;
    let item = |n: usize| json!({"id": n.to_string(), "status": (["open", "done"][n % 2]), "gpk": n.is_multiple_of(2).then_some("OPEN"), "day": "2026-12-01", "a\u{1b}\nb": 1, "expires": 4_000_000_000u64});
    load(schema, &Vec::from_iter((0..40).map(item)));
    must(
        "UpdateTimeToLive",
        &json!({"TableName": "Provisioned", "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "expires"}}),
    );
    let (config, _) = init(&["Provisioned"], &[]);
    assert_has(
        &config,
        &[
            "ttl = \"expires\"",
            "read_units_per_second = 50.0",
            "where = \"status in ('open')\"",
        ],
    );
    assert_eq!(check(&config).0, 0);
    assert_has(
        &check(
            &config
                .replace("ttl =", "# ttl =")
                .replace("where =", "# where =")
                .replace("read_units", "# "),
        )
        .1,
        &[
            "Set ttl",
            "Some items are not in Open",
            "Set read_units_per_second",
        ],
    );
}

#[test]
fn check_says_how_to_mend_each_finding() {
    let (code, report) = check(&named("sharded_day").config());
    assert_eq!(code, 0, "{report}");
    assert_has(
        &report,
        &["days fit one question", "claude-sonnet-5-6 answers"],
    );
    let slips = [
        ("sharded_day", "{0..2}", "{0..1}", "would miss the item"),
        ("sharded_day", "@Asia/Tokyo", "@UTC", "would miss the item"),
        ("sharded_day", "'Index'", "'Indx'", "Did you mean Index?"),
        (
            "sharded_day",
            "table = 'sharded_day'",
            "table = 'absent'",
            "no table absent",
        ),
        ("sharded_day", ", 'returned'", "", "Add [\"returned\"]"),
        (
            "sharded_day",
            "amount = { type = 'number'",
            "amount = { type = 'date'",
            "values of amount are no date",
        ),
        ("keys_only", ", projects = []", "", "Set projects = []"),
        (
            "constant_and_millis",
            "number_keys = ['placed']",
            "",
            "Set number_keys",
        ),
    ];
    for (shape, right, wrong, fix) in slips {
        let (code, report) = check(&named(shape).config().replace(right, wrong));
        assert!(code == 1 && report.contains(fix), "{wrong}: {report}");
    }
}

#[test]
fn seed_fills_empty_tables_and_touches_none_that_holds_other_data() {
    for (name, key) in [
        ("SeedOrders", "order_id"),
        ("SeedCustomers", "customer_id"),
        ("SeedProducts", "product_id"),
    ] {
        load(table_schema(name, key, &[]), &[]);
    }
    load(
        table_schema("RealProducts", "product_id", &[]),
        &[json!({"product_id": "real"})],
    );
    let seed = |products: &str| {
        run(
            &["seed"],
            &[(
                "DYNASK_TABLES",
                &format!("Orders=SeedOrders,Customers=SeedCustomers,Products={products}"),
            )],
        )
    };
    let count = |table: &str| {
        serde_json::from_str::<Json>(
            &post("Scan", &json!({"TableName": table, "Select": "COUNT"})).1,
        )
        .unwrap()["Count"]
            .take()
    };
    let (code, _, refusal) = seed("RealProducts");
    assert_has(&refusal, &["RealProducts holds other data"]);
    assert_eq!(
        (code, count("SeedCustomers"), count("RealProducts")),
        (1, json!(0), json!(1))
    );
    assert_eq!(
        (
            seed("SeedProducts").0,
            seed("SeedProducts").0,
            count("SeedProducts")
        ),
        (0, 0, json!(16))
    );
}

#[tokio::test]
async fn lines_keyed_under_their_order_are_not_counted_as_orders() {
    let keys =
        (1..4).flat_map(|n| ["", "#LINE#1", "#LINE#2"].map(|line| format!("ORDER#{n}0{line}")));
    load(
        table_schema("Nested", "PK/SK", &[]),
        &Vec::from_iter(keys.map(|key| json!({"PK": "CUSTOMER#77", "SK": key, "amount": 1}))),
    );
    let world = World::new(&accepted(&init(&["Nested"], &[]).0), &[]);
    for (tool, count) in [("aggregate_orders", 3), ("aggregate_lines", 6)] {
        assert_eq!(
            world
                .rows(tool, json!({"where": "customer_id = '77'"}))
                .await,
            json!([[count]])
        );
    }
}

#[tokio::test]
async fn a_sort_key_of_mixed_spellings_narrows_no_read() {
    let time = |n: u32| format!("2026-12-01{}10:{n:02}:00Z", if n == 7 { ' ' } else { 'T' });
    let items = (0..50).map(|n| json!({"id": format!("a{n}"), "gpk": "ALL", "at": time(n)}));
    load(
        table_schema("Mixed", "id", &[("Index", "gpk/at")]),
        &Vec::from_iter(items),
    );
    let (config, remarks) = init(&["Mixed"], &[]);
    assert_has(&remarks, &["Give all keys one spelling"]);
    let input = json!({"where": "at >= '2026-12-01 19:00'"});
    assert_eq!(
        World::new(&config, &[])
            .rows("aggregate_mixed", input)
            .await,
        json!([[50]])
    );
}

#[test]
fn a_large_table_with_no_date_index_is_told_how_to_get_one() {
    let items = (0..3000)
        .map(|n| json!({"id": format!("a{n}"), "day": "2026-12-01", "note": "x".repeat(60)}));
    // With so little capacity, a scan would take much of a question's time.
    let mut schema = table_schema("Undated", "id", &[]);
    schema["BillingMode"] = "PROVISIONED".into();
    schema["ProvisionedThroughput"] = json!({"ReadCapacityUnits": 4, "WriteCapacityUnits": 1000});
    load(schema, &Vec::from_iter(items));
    let (config, remarks) = init(&["Undated"], &[]);
    assert_has(
        &remarks,
        &[
            "aws dynamodb update-table --table-name Undated",
            "scan = true",
        ],
    );
    let (code, report) = check(&accepted(&config));
    assert_eq!(code, 1);
    assert_has(
        &report,
        &[
            "No question by date alone",
            "scan = true",
            "aggregate_undated {\"where\":\"id = 'a",
        ],
    );
    let (code, report) = check(&accepted(&config).replace("# scan", "scan"));
    assert!(
        code == 0 && report.contains("scans the whole table") && !report.contains("days fit"),
        "{report}"
    );
}

#[test]
fn check_traces_every_item_and_holds_the_first_date() {
    let item = |n: u32| json!({"id": format!("{n:04}"), "day": "2026-12-01", "gpk": format!("2026-12-01#{}", if n == 745 { 7 } else { n % 2 })});
    load(
        table_schema("OneStray", "id", &[("Index", "gpk")]),
        &Vec::from_iter((0..1200).map(item)),
    );
    let config = "timezone = 'UTC'\n[datasets.rows]\ntable = 'OneStray'\ndate_field = 'day'\nfirst_date = 2026-12-02\n\
        fields.day.type = 'date'\nindexes = [{ name = 'Index', partition.gpk = '{day}#{0..1}' }]";
    assert_has(
        &check(config).1,
        &[
            "would miss the item keyed [\"2026-12-01#7\"]",
            "Set first_date = 2026-12-01",
        ],
    );
}
