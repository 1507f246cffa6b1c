//! The same orders, keyed and spelt in each usual way, give the same figures as a naive filter over them all.

use std::sync::LazyLock;

use crate::demo::table_schema;
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::date;
use jiff::tz::{Offset, TimeZone};
use serde_json::{Value as Json, json};

use crate::support::shop::{self, Order, STATUSES, money};
use crate::support::tables::{load, put};
use crate::support::{World, assert_has, cases, same};

pub struct Shape {
    pub name: &'static str,
    key: &'static str,
    index: &'static str,
    /// What it adds to, or changes in, the plain item.
    item: fn(&Order) -> Json,
    /// Its lines of config. `placed` and `amount` are the plain ones unless it gives others.
    config: &'static str,
    /// Whether `init` can work it out alone.
    pub is_inferable: bool,
}

/// Across a month's end, a year's end, and the day on which clocks go back in New York.
pub fn orders() -> Vec<&'static Order> {
    [
        shop::placed("2026-10-25", "2026-11-06"),
        shop::placed("2026-12-24", "2027-01-02"),
    ]
    .concat()
}

fn utc(order: &Order, pattern: &str) -> String {
    order.instant().strftime(pattern).to_string()
}

fn shard(order: &Order) -> u32 {
    order.id.parse::<u32>().unwrap() % 3
}

const fn shape(
    name: &'static str,
    key: &'static str,
    index: &'static str,
    item: fn(&Order) -> Json,
    config: &'static str,
) -> Shape {
    Shape {
        name,
        key,
        index,
        item,
        config,
        is_inferable: true,
    }
}

#[rustfmt::skip]
static SHAPES: [Shape; 21] = [
    shape("utc_day", "id", "gpk/gsk", |o| json!({"gpk": utc(o, "%F"), "gsk": o.instant()}),
        "indexes = [{ name = 'Index', partition.gpk = '{placed:%Y-%m-%d@UTC}', sort.gsk = '{placed}' }]"),
    shape("sharded_day", "id", "gpk/gsk", |o| json!({"gpk": format!("{}#{}", o.day, shard(o)), "gsk": o.id}),
        "indexes = [{ name = 'Index', partition.gpk = '{placed:%Y-%m-%d@Asia/Tokyo}#{0..2}', sort.gsk = '{id}' }]"),
    shape("month", "id", "gpk/placed", |o| json!({"gpk": utc(o, "%Y-%m")}),
        "indexes = [{ name = 'Index', partition.gpk = '{placed:%Y-%m}', sort.placed = '{placed}' }]"),
    shape("hour", "id", "hour/placed", |o| json!({"hour": utc(o, "%Y-%m-%dT%H")}),
        "indexes = [{ name = 'Index', partition.hour = '{placed:%Y-%m-%dT%H@UTC}', sort.placed = '{placed}' }]"),
    shape("year_as_number", "id", "gpk:N", |o| json!({"gpk": o.day.year()}),
        "number_keys = ['gpk']\nindexes = [{ name = 'Index', partition.gpk = '{placed:%Y@Asia/Tokyo}' }]"),
    shape("day_in_a_third_zone", "id", "gpk/placed", |o| json!({"gpk": TimeZone::get("America/New_York").unwrap().to_datetime(o.instant()).date()}),
        "indexes = [{ name = 'Index', partition.gpk = '{placed:%Y-%m-%d@America/New_York}', sort.placed = '{placed}' }]"),
    shape("status_and_fractions", "id", "status/placed", |o| json!({"placed": o.instant() + (250 * i64::from(shard(o))).milliseconds()}),
        "indexes = [{ name = 'Index', partition.status = '{status}', sort.placed = '{placed}' }]"),
    shape("constant_and_millis", "id", "gpk/placed:N", |o| json!({"gpk": "ORDER", "placed": o.instant().as_millisecond()}),
        "number_keys = ['placed']\nfields.placed = { type = 'time', stored = 'epoch_millis' }\n\
         indexes = [{ name = 'Index', partition.gpk = 'ORDER', sort.placed = '{placed}' }]"),
    shape("shard_and_seconds", "id", "gpk:N/gsk", |o| json!({"gpk": shard(o), "gsk": format!("{}#{}", o.instant().as_second(), o.id), "placed": o.instant().as_second()}),
        "number_keys = ['gpk']\nfields.placed = { type = 'time', stored = 'epoch_seconds' }\n\
         indexes = [{ name = 'Index', partition.gpk = '{0..2}', sort.gsk = '{placed}#{id}' }]"),
    shape("tenant_and_offsets", "id", "store/placed", |o| json!({"placed": o.instant().display_with_offset(Offset::constant([-8, 0, 9][shard(o) as usize])).to_string()}),
        "fields.placed = { type = 'time' }\nindexes = [{ name = 'Index', partition.store = '{store}', sort.placed = '{placed}' }]"),
    shape("no_zone", "id", "gpk/placed", |o| json!({"gpk": "ALL", "placed": o.placed.strftime("%F %T").to_string()}),
        "fields.placed = { type = 'time', stored = '%Y-%m-%d %H:%M:%S', zone = 'Asia/Tokyo' }\n\
         indexes = [{ name = 'Index', partition.gpk = 'ALL', sort.placed = '{placed}' }]"),
    shape("date_as_number", "id", "store/placed:N", |o| json!({"placed": {"N": o.day.strftime("%Y%m%d").to_string()}}),
        "number_keys = ['placed']\nfields.placed = { type = 'date', stored = 'YYYYMMDD' }\n\
         indexes = [{ name = 'Index', partition.store = '{store}', sort.placed = '{placed}' }]"),
    shape("date_with_slashes", "id", "placed", |o| json!({"placed": o.day.strftime("%Y/%m/%d").to_string(), "amount": money(o.cents)["N"]}),
        "fields.placed = { type = 'date', stored = 'YYYY/MM/DD' }\nindexes = [{ name = 'Index', partition.placed = '{placed}' }]"),
    shape("single_table", "PK/SK", "GSI1-PK/GSI1-SK",
        |o| json!({"PK": format!("ORDER#{}", o.id), "SK": "META", "GSI1-PK": utc(o, "M#%Y-%m"), "GSI1-SK": format!("{}#{}", o.instant(), o.id)}),
        "key = { PK = 'ORDER#{id}', SK = 'META' }\n\
         indexes = [{ name = 'Index', partition.GSI1-PK = 'M#{placed:%Y-%m@UTC}', sort.GSI1-SK = '{placed}#{id}' }]"),
    shape("own_key", "PK/SK", "", |o| json!({"PK": utc(o, "%Y%m"), "SK": format!("{}#{}", o.instant(), o.id)}),
        "key = { PK = '{placed:%Y%m@UTC}', SK = '{placed}#{id}' }"),
    shape("local_index", "store/id", "store/placed", |_| json!({}),
        "key = { store = '{store}', id = '{id}' }\nindexes = [{ name = 'Index', partition.store = '{store}', sort.placed = '{placed}' }]"),
    shape("multi_attribute", "id", "store,gpk/status,placed", |o| json!({"gpk": utc(o, "%Y")}),
        "indexes = [{ name = 'Index', partition = { store = '{store}', gpk = '{placed:%Y@UTC}' }, sort = { status = '{status}', placed = '{placed}' } }]"),
    shape("status_in_the_sort_key", "id", "gpk/gsk", |o| json!({"gpk": "ORDER", "gsk": format!("{}#{}", o.status, o.instant())}),
        "indexes = [{ name = 'Index', partition.gpk = 'ORDER', sort.gsk = '{status}#{placed}' }]"),
    shape("keys_only", "id", "gpk/gsk", |o| json!({"gpk": utc(o, "%Y-%m"), "gsk": o.instant()}),
        "indexes = [{ name = 'Index', partition.gpk = '{placed:%Y-%m@UTC}', sort.gsk = '{placed}', projects = [] }]"),
    Shape { is_inferable: false, ..shape("odd_names_and_cents", "id", "注文.日/date",
        |o| json!({"注文.日": o.day, "date": o.instant(), "placed": null, "amount": null, "pay-ment": {"size": o.cents}}),
        "fields.placed = { type = 'time', attribute = 'date' }\nfields.amount = { type = 'number', attribute = ['pay-ment', 'size'], stored = 'cents' }\n\
         indexes = [{ name = 'Index', partition.'注文.日' = '{placed:%Y-%m-%d@Asia/Tokyo}', sort.date = '{placed}' }]") },
    Shape { is_inferable: false, ..shape("scan", "id", "", |_| json!({}), "scan = true") },
];

impl Shape {
    fn load(&self) {
        let mut schema = table_schema(
            self.name,
            self.key,
            &Vec::from_iter((!self.index.is_empty()).then_some(("Index", self.index))),
        );
        match self.name {
            "keys_only" => {
                schema["GlobalSecondaryIndexes"][0]["Projection"]["ProjectionType"] =
                    "KEYS_ONLY".into()
            }
            "local_index" => {
                schema["LocalSecondaryIndexes"] = schema
                    .as_object_mut()
                    .unwrap()
                    .remove("GlobalSecondaryIndexes")
                    .unwrap()
            }
            _ => {}
        }
        let item = |order: &Order| {
            let mut item = json!({"id": order.id, "status": order.status, "store": order.store, "placed": order.instant(), "amount": money(order.cents)});
            item.as_object_mut()
                .unwrap()
                .extend((self.item)(order).as_object().unwrap().clone());
            item
        };
        load(schema, &Vec::from_iter(orders().into_iter().map(item)));
        if self.name == "single_table" {
            let line = |order: &Order, (at, line): (usize, &shop::Line)| {
                let mut item = item(order);
                (item["SK"], item["amount"], item["quantity"]) = (
                    format!("LINE#{at}").into(),
                    money(line.cents),
                    line.quantity.into(),
                );
                item
            };
            put(
                self.name,
                &Vec::from_iter(orders().into_iter().flat_map(|order| {
                    order
                        .lines
                        .iter()
                        .enumerate()
                        .map(move |each| line(order, each))
                })),
            );
        }
    }

    pub fn config(&self) -> String {
        let plain = [
            "key = { id = '{id}' }",
            "fields.id = { type = 'text' }",
            "fields.status = { type = 'text', required = true, values = ['pending', 'shipped', 'delivered', 'cancelled', 'returned'] }",
            "fields.store = { type = 'text', required = true, values = ['S0', 'S1', 'S2'] }",
            "fields.placed = { type = 'time', stored = 'utc' }",
            "fields.amount = { type = 'number' }",
        ];
        let kept = plain.into_iter().filter(|line| {
            !self
                .config
                .lines()
                .any(|own| own.trim().starts_with(&line[..line.find('=').unwrap()]))
        });
        let head = format!(
            "timezone = 'Asia/Tokyo'\n[datasets.orders]\ntable = '{}'\ndate_field = 'placed'",
            self.name
        );
        format!(
            "{head}\n{}\n{}",
            self.config,
            Vec::from_iter(kept).join("\n")
        )
    }
}

pub fn shapes() -> &'static [&'static Shape] {
    static LOADED: LazyLock<Vec<&Shape>> = LazyLock::new(|| {
        // DynamoDB Local 1.x is older than multi-attribute keys.
        let is_known = |shape: &&Shape| {
            shape.name != "multi_attribute" || std::env::var("DYNASK_TEST_DYNAMODB").is_err()
        };
        SHAPES
            .iter()
            .filter(is_known)
            .inspect(|shape| shape.load())
            .collect()
    });
    &LOADED
}

pub fn named(name: &str) -> &'static Shape {
    shapes().iter().find(|shape| shape.name == name).unwrap()
}

type Test = Box<dyn Fn(&Order) -> bool>;

/// Asks seeded questions of a dataset, and holds each answer against a naive filter.
pub async fn assert_agrees(world: &World, dataset: &str, seeds: std::ops::Range<u64>, label: &str) {
    let has_time = world
        .app
        .catalog
        .datasets
        .iter()
        .any(|d| d.name == dataset && d.fields["placed"].ty == crate::value::Type::Time);
    for seed in seeds {
        let mut random = Rng::with_seed(seed);
        let first =
            [date(2026, 10, 24), date(2026, 12, 23)][random.usize(..2)] + random.i32(0..10).days();
        let (last, status, hour) = (
            first + random.i32(0..9).days(),
            STATUSES[random.usize(..5)],
            random.i8(0..24),
        );
        let (second, moment) = (first + 2.days(), first.at(hour, 0, 0, 0));
        let (condition, holds): (String, Test) = match random.u8(..8) {
            0 => (
                format!("status = '{status}'"),
                Box::new(move |o| o.status == status),
            ),
            1 => (
                format!("status <> '{status}' and store in ('S0', 'S2')"),
                Box::new(move |o| o.status != status && o.store != "S1"),
            ),
            2 => (
                format!("amount > 400 or status = '{status}'"),
                Box::new(move |o| o.cents > 40_000 || o.status == status),
            ),
            3 => (
                format!("placed <= '{first}' or placed > '{second}'"),
                Box::new(move |o| o.day <= first || o.day > second),
            ),
            4 if has_time => (
                format!("placed >= '{moment}'"),
                Box::new(move |o| o.placed >= moment),
            ),
            5 if has_time => (
                format!("not placed >= '{moment}'::timestamptz + interval '2 days'"),
                Box::new(move |o| o.placed < moment + 2.days()),
            ),
            6 => (
                format!(
                    "current_date - placed::date <= {}",
                    (date(2027, 1, 2) - second).get_days()
                ),
                Box::new(move |o| o.day >= second),
            ),
            _ => ("true".into(), Box::new(|_| true)),
        };
        let mut matching: Vec<_> = orders()
            .into_iter()
            .filter(|order| (first..=last).contains(&order.day) && holds(order))
            .collect();
        world.front.page_by(random.u64(3..40));
        let mut input = json!({"from": first, "to": last, "where": condition, "metrics": ["count(*)", "sum(amount)"]});
        let right = json!([[
            matching.len(),
            matching.iter().map(|order| order.cents).sum::<i64>() as f64 / 100.0
        ]]);
        let rows = world
            .rows(&format!("aggregate_{dataset}"), input.clone())
            .await;
        assert!(
            same(&rows, &right),
            "{label}, seed {seed}: {input} gave {rows} for {right}"
        );

        let (descending, limit) = (random.bool(), random.usize(1..12));
        matching.sort_by_key(|order| {
            (
                (if descending { -1 } else { 1 })
                    * if has_time {
                        order.instant().as_second()
                    } else {
                        crate::value::day_of(order.day).into()
                    },
                &order.id,
            )
        });
        input.as_object_mut().unwrap().remove("metrics");
        (input["fields"], input["order_by"], input["limit"]) = (
            json!(["id"]),
            json!([if descending { "placed desc" } else { "placed" }, "id"]),
            limit.into(),
        );
        let right = Json::from_iter(matching.iter().take(limit).map(|order| json!([order.id])));
        assert_eq!(
            world.rows(&format!("query_{dataset}"), input.clone()).await,
            right,
            "{label}, seed {seed}: {input}"
        );
    }
    // A survey of partitions scans too, but for one key or a few.
    let scans = world.front.requests("Scan");
    let reads_by_scan = scans
        .iter()
        .any(|scan| scan.get("IndexName").is_none() && scan.get("Limit").is_none());
    assert_eq!(reads_by_scan, label == "scan", "{label}");
}

#[tokio::test]
async fn any_plan_equals_a_naive_filter() {
    for (at, shape) in (0..).zip(shapes()) {
        assert_agrees(
            &World::new(&shape.config(), &[]),
            "orders",
            at * cases(8)..(at + 1) * cases(8),
            shape.name,
        )
        .await;
    }
}

fn december() -> Json {
    json!({"from": "2026-12-01", "to": "2026-12-31", "metrics": ["count(*)"]})
}

#[tokio::test]
async fn lines_as_items_of_their_own_link_to_their_order() {
    let lines = "\n[datasets.lines]\ntable = 'single_table'\nkey = { PK = 'ORDER#{id}', SK = 'LINE#{*}' }\ndate_field = 'placed'\n\
        links.order = { dataset = 'orders', by = 'id' }\nindexes = [{ name = 'Index', partition.GSI1-PK = 'M#{placed:%Y-%m@UTC}', sort.GSI1-SK = '{placed}#{id}' }]\n\
        fields = { id = { type = 'text', attribute = 'PK', prefix = 'ORDER#' }, placed.type = 'time', quantity.type = 'number' }";
    let world = World::new(&(named("single_table").config() + lines), &[]);
    let shipped = shop::placed("2026-12-24", "2026-12-31")
        .into_iter()
        .filter(|order| order.status == "shipped");
    let units: i64 = shipped
        .flat_map(|order| &order.lines)
        .map(|line| line.quantity)
        .sum();
    let input = json!({"from": "2026-12-01", "to": "2026-12-31", "where": "order.status = 'shipped'", "metrics": ["sum(quantity)"]});
    assert_eq!(
        world.rows("aggregate_lines", input).await,
        json!([[units.to_string()]])
    );
    assert_has(
        &world
            .error(
                "aggregate_lines",
                json!({"date": "2026-12-24", "metrics": ["sum(order.amount)"]}),
            )
            .await,
        &["aggregate_orders"],
    );
}

#[tokio::test]
async fn a_wide_partition_is_read_in_parallel_ranges() {
    let world = World::new(&named("constant_and_millis").config(), &[]);
    world.rows("aggregate_orders", december()).await;
    assert_eq!(world.front.count(), 31);
}

#[tokio::test]
async fn a_sparse_index_serves_only_a_question_that_implies_its_key() {
    let conditional = World::new(
        &named("utc_day").config().replace(
            "name = 'Index'",
            "name = 'Index', where = \"status in ('pending', 'shipped')\"",
        ),
        &[],
    );
    assert_has(
        &conditional.error("aggregate_orders", december()).await,
        &["`status in ('pending', 'shipped')` in where"],
    );
    conditional
        .rows(
            "aggregate_orders",
            json!({"date": "2026-12-24", "where": "status = 'pending'"}),
        )
        .await;
    let optional = World::new(
        &named("tenant_and_offsets")
            .config()
            .replace("required = true, values = ['S0'", "values = ['S0'"),
        &[],
    );
    assert_has(
        &optional.error("aggregate_orders", december()).await,
        &["`store is not null`"],
    );
}

#[tokio::test]
async fn an_attribute_that_an_index_lacks_never_sums_to_zero() {
    let sum = json!({"date": "2026-12-24", "metrics": ["sum(amount)"]});
    let undeclared = World::new(
        &named("keys_only").config().replace(", projects = []", ""),
        &[],
    );
    assert_has(
        &undeclared.error("aggregate_orders", sum.clone()).await,
        &["dynask check"],
    );
    let keyless = World::new(
        &named("keys_only")
            .config()
            .replace("key = { id = '{id}' }", ""),
        &[],
    );
    assert_has(
        &keyless.error("aggregate_orders", sum).await,
        &["a `key` in the config"],
    );
}
