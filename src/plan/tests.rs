//! Plans as they are printed, held against snapshots. `INSTA_UPDATE=always cargo test` rewrites those.

use super::*;
use crate::bind::Binder;

const FIELDS: &str = "timezone = 'Asia/Tokyo'
    [datasets.orders]
    table = 'Orders'
    date_field = 'placed'
    key = { id = '{id}' }
    fields.id.type = 'text'
    fields.placed = { type = 'time', stored = 'utc' }
    fields.shipped.type = 'date'
    fields.customer = { type = 'text', required = true }
    fields.status = { type = 'text', values = ['open', 'paid'], required = true }";
const TWO_DAYS: &str = "placed between '2026-11-30' and '2026-12-01'";

/// The plan for each filter, or its error, on the second of January.
fn plans(indexes: &str, filters: &[&str]) -> String {
    let catalog = Catalog::parse(&format!("{FIELDS}\n{indexes}")).unwrap();
    let dataset = &catalog.datasets[0];
    let now = "2027-01-02T15:00+09:00".parse().unwrap();
    let mut printed = String::new();
    for filter in filters {
        let condition = Binder::new(&catalog, dataset, now)
            .condition(filter)
            .unwrap();
        let need = Need {
            catalog: &catalog,
            storage: catalog.storage(dataset),
            facts: &Facts::new(condition, dataset, &catalog.zone),
            attributes: &["status"],
            order: None,
            unlisted: &Unlisted::default(),
            now,
        };
        let outcome = plan(&need).map_or_else(|want| want + "\n", |plan| plan.to_string());
        printed += &format!("where {filter}\n{outcome}\n");
    }
    printed
}

#[track_caller]
fn assert_snapshot(name: &str, plans: String) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, plans);
    });
}

#[test]
fn a_day_in_another_zone_spans_two_partitions() {
    let indexes = "indexes = [{ name = 'ByDay', partition.day = '{placed:%Y-%m-%d@UTC}', sort.at = '{placed}' }]";
    assert_snapshot(
        "utc_day",
        plans(
            indexes,
            &[
                TWO_DAYS,
                "placed >= '2027-01-02 10:00'",
                "placed < '2026-12-01'",
            ],
        ),
    );
}

#[test]
fn each_shard_and_each_listed_value_is_read() {
    let indexes =
        "indexes = [{ name = 'Wide', partition.pk = '{status}#{placed:%Y-%m@Asia/Tokyo}#{0..1}' }]";
    assert_snapshot(
        "shards_and_values",
        plans(
            indexes,
            &[TWO_DAYS, &format!("{TWO_DAYS} and status <> 'paid'")],
        ),
    );
}

#[test]
fn the_cheapest_index_that_holds_every_row_is_taken() {
    let indexes = "indexes = [
        { name = 'ByShipping', partition.shipped = '{shipped}' },
        { name = 'ByCustomer', partition.customer = '{customer}', sort.at = '{placed:epoch_seconds}', projects = [] },
    ]";
    let filters = [
        "id = 'a' and customer = 'c'",
        &format!("customer = 'c' and {TWO_DAYS}"),
        "shipped in ('2026-12-01', '2026-12-25')",
        "shipped >= current_date",
        "shipped = '2026-12-01' or shipped is null",
    ];
    assert_snapshot("choice_of_index", plans(indexes, &filters));
}

#[test]
fn a_sparse_index_needs_its_condition_and_a_scan_needs_leave() {
    let indexes = "scan = true\nindexes = [{ name = 'Open', partition.open = 'OPEN', where = \"status = 'open'\" }]";
    assert_snapshot(
        "sparse_or_scan",
        plans(indexes, &["status in ('open')", "status = 'paid'"]),
    );
}
