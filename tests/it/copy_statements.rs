//! What can be known of the copy with no SQL engine. `scripts/test-copy` runs its statements on a real one.

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use crate::copy::schema::{Cells, Extent, Schema};
use crate::copy::state::State;
use crate::copy::{Copied, CopyRead};
use crate::query::Claims;
use crate::settings::SAMPLE_CONFIG;
use crate::support::{World, assert_has};
use crate::tools::{DirectCall, RowLimits};
use crate::value::{Type, Value};

/// The states that a sync of the sample shop wrote in format 1. They must not be edited.
fn copied() -> Copied {
    let states = [
        ("Orders", include_str!("copy_format_1/Orders.json")),
        ("Customers", include_str!("copy_format_1/Customers.json")),
    ];
    let published = |text: &str| State::parse(text.as_bytes()).unwrap().published.unwrap();
    Copied {
        by_table: states
            .map(|(table, text)| (table.into(), published(text)))
            .into(),
        fault: None,
    }
}

fn statement(config: &str, claims: Claims, tool: &str, input: Json) -> Result<String, String> {
    let mut world = World::in_memory(config, &[]);
    world.caller.claims = claims;
    let access = world.app.access(&world.caller()).unwrap();
    let call = DirectCall::new(tool, &input);
    let query = world
        .app
        .agent
        .tools
        .query(&call, &access, RowLimits::RESULT)
        .unwrap();
    let copied = copied();
    let read = CopyRead::new(&copied, &query, None);
    read.map(|read| read.to_string()).map_err(|fault| fault.0)
}

#[test]
fn a_copy_in_format_1_needs_no_rebuild() {
    let catalog = crate::settings::load(SAMPLE_CONFIG, "shop.toml").unwrap();
    for (table, published) in copied().by_table {
        let schemas = Schema::all_of(&catalog, &table);
        assert_eq!(
            Schema::fingerprint_of_all(&schemas, &catalog.zone),
            published.origin.config
        );
    }
    let later =
        include_str!("copy_format_1/Orders.json").replace(r#""version":1"#, r#""version":2"#);
    assert_has(
        &State::parse(later.as_bytes()).unwrap_err(),
        &["format 2", "Upgrade"],
    );
}

#[test]
fn after_a_change_the_old_copy_serves_only_unchanged_fields() {
    let in_cents = SAMPLE_CONFIG.replace(
        r#"total = { type = "number","#,
        r#"total = { stored = "cents", type = "number","#,
    );
    let of = |metric| {
        statement(
            &in_cents,
            Claims::new(),
            "aggregate_orders",
            json!({"metrics": [metric]}),
        )
    };
    assert!(of("count(distinct country)").is_ok());
    assert_has(&of("sum(total)").unwrap_err(), &["another config"]);
}

#[test]
fn scope_is_in_the_statement_and_text_only_as_a_value() {
    let scoped = SAMPLE_CONFIG
        .replace(
            "label = \"name\"\n",
            "label = \"name\"\nscope = \"shared\"\n",
        )
        .replace(
            "date_field =",
            "scope = { field = \"store_id\", claim = \"store\" }\ndate_field =",
        );
    let claims = Claims::from([("store".into(), "S1')--".into())]);
    let input = json!({"where": "note = 'x''; drop table t' and customer.name like 'a''%'"});
    let sql = statement(&scoped, claims, "query_orders", input).unwrap();
    let statements = Vec::from_iter(sql.split_terminator(";\n"));
    assert_eq!(statements.len(), 2, "{sql}");
    for one in statements {
        assert_has(
            one,
            &["IN (from_utf8(from_hex('533127292d2d')))", "LEFT JOIN"],
        );
        assert!(!one.contains("drop") && !one.contains("--"), "{one}");
    }
}

#[test]
fn every_value_comes_back_from_its_cells() {
    let zone = TimeZone::get("America/New_York").unwrap();
    let fitting = [
        (Type::Number, "-0.000000000000000001"),
        (Type::Number, "9223372036854775807"),
        (Type::Number, "1.5000000000000000000000000"),
        (Type::Time, "1969-12-31T23:59:59.999999999Z"),
        (Type::Date, "9999-12-31"),
        (Type::Text, "!"),
        (Type::Text, ""),
    ];
    let misfits = [
        (Type::Number, "12345678901234567890123456789012345678"),
        (Type::Number, "1e-130"),
        (Type::Time, "9999-01-01T00:00:00Z"),
        (Type::Date, "0000-06-01"),
    ];
    for (values, is_misfit) in [(&fitting[..], false), (&misfits[..], true)] {
        for &(ty, text) in values {
            let value = Value::parse(text, ty, &zone).unwrap();
            let mut extent = Extent::default();
            assert_eq!(
                Cells::of(&value, &zone, &mut extent).value(ty),
                Some(value),
                "{text}"
            );
            assert_eq!(extent.has_misfit, is_misfit, "{text}");
        }
    }
}
