//! Configs and settings: saved as people save them they load, and a slip gives its place and the fix.

use crate::settings::{SAMPLE_CONFIG, load};

use crate::support::{assert_has, settings};

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", SAMPLE_CONFIG.replace('\n', "\r\n"));
    assert_eq!(
        format!("{:?}", load(&saved, "a").unwrap()),
        format!("{:?}", load(SAMPLE_CONFIG, "a").unwrap())
    );
}

#[test]
fn a_slip_gives_its_line_and_the_fix() {
    let total = "total = { type = \"number\", unit = \"money\" }";
    let slips = [
        ("date_field =", "date_feild =", "date_field"),
        ("\"Asia/Tokyo\"", "\"Tokyo\"", "Asia/Tokyo"),
        (
            "\"{ship_date}\"",
            "\"{shipdate}\"",
            "Did you mean ship_date?",
        ),
        ("\"{ship_date}\"", "\"{ship_date\"", "no }"),
        ("\"{ship_date}\"", "\"{ship_date}#{9..0}\"", "{0..9}"),
        (
            "by = \"product_id\"",
            "by = \"prodcut_id\"",
            "Did you mean product_id?",
        ),
        (
            "dataset = \"customers\"",
            "dataset = \"customer\"",
            "Did you mean customers?",
        ),
        (
            total,
            "total = { type = \"number\", compute = \"total * 2\" }",
            "refers to itself",
        ),
        (total, "total = { type = \"money\" }", "`number`"),
        ("stored = \"utc\"", "stored = \"iso\"", "epoch_millis"),
        (
            "'cancelled', 'returned'",
            "'canceled'",
            "Did you mean cancelled?",
        ),
        (
            "name = \"DateIndex\"",
            "confirm = \"its shards\"\nname = \"DateIndex\"",
            "Confirm this about DateIndex",
        ),
        (
            "[datasets.order_lines]",
            "[datasets.\"order lines\"]\nfields = {}\n[datasets.order_lines]",
            "ASCII letters",
        ),
    ];
    for (right, wrong, fix) in slips {
        let line = SAMPLE_CONFIG[..SAMPLE_CONFIG.find(right).unwrap()]
            .matches('\n')
            .count()
            + 1;
        assert_has(
            &load(&SAMPLE_CONFIG.replacen(right, wrong, 1), "dynask.toml").unwrap_err(),
            &[&format!("dynask.toml, line {line}:"), fix],
        );
    }
}

#[test]
fn one_scope_makes_every_other_dataset_declare_its_own() {
    let scoped = SAMPLE_CONFIG.replace(
        "[datasets.orders]\n",
        "[datasets.orders]\nscope = { field = \"store_id\", claim = \"s\" }\n",
    );
    assert_has(&load(&scoped, "a").unwrap_err(), &["scope = \"shared\""]);
}

#[test]
fn a_wrong_setting_is_named() {
    let wrong = [
        ("DYNASK_MAX_TURNS", "many"),
        ("DYNASK_MAX_READ_UNITS", "-1"),
        ("DYNASK_TIMEOUT_SECONDS", "NaN"),
        ("DYNASK_PROVIDER", "vertex"),
        ("DYNASK_TABLES", "Orders"),
        ("DYNASK_TABLES", "Order=Staging"),
        ("DYNASK_CONFIG", "no-such-file.toml"),
        ("ANTHROPIC_BASE_URL", "api.example.com"),
    ];
    for (name, value) in wrong {
        assert_has(
            &settings(&[(name, value)])
                .and_then(|settings| settings.catalog())
                .unwrap_err(),
            &[name],
        );
    }
}

#[test]
fn tables_can_be_renamed_and_an_empty_variable_is_unset() {
    let variables = [
        ("DYNASK_CONFIG", "examples/shop.toml"),
        ("DYNASK_TABLES", "Orders = Orders-staging,"),
        ("DYNASK_MAX_TURNS", ""),
    ];
    let catalog = settings(&variables).unwrap().catalog().unwrap();
    assert_eq!(
        Vec::from_iter(
            catalog
                .datasets
                .iter()
                .map(|dataset| &catalog.storage(dataset).table)
        ),
        ["Orders-staging", "Orders-staging", "Customers", "Products"]
    );
}
