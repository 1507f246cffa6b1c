//! The sample shop's data: invented orders from a fixed seed, ending today.

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use super::{table_schema, typed};
use crate::value::{Day, Number, date_of, day_of, instants_of};

/// Every sample item has this attribute, so that `dynask seed` can tell them from real data.
pub const MARK: &str = "dynask_sample";
const DAYS: Day = 400;
const COUNTRIES: [&str; 10] = [
    "Japan",
    "Japan",
    "Japan",
    "USA",
    "USA",
    "Germany",
    "France",
    "Australia",
    "Korea",
    "Brazil",
];
const FAMILY_NAMES: [&str; 12] = [
    "山田", "佐藤", "鈴木", "高橋", "田中", "伊藤", "Miller", "Schmidt", "Dubois", "Kim", "Silva",
    "Brown",
];
const GIVEN_NAMES: [&str; 20] = [
    "花子",
    "太郎",
    "葵",
    "蓮",
    "結衣",
    "大輔",
    "美咲",
    "翔",
    "さくら",
    "健",
    "Ana",
    "Ben",
    "Chloe",
    "David",
    "Emma",
    "Felix",
    "Grace",
    "Hugo",
    "Iris",
    "Jonas",
];
/// Name, category and price in cents.
const PRODUCTS: [(&str, &str, i64); 16] = [
    ("Sencha", "Tea", 1450),
    ("Matcha", "Tea", 2800),
    ("Hojicha", "Tea", 1100),
    ("Genmaicha", "Tea", 980),
    ("Gyokuro", "Tea", 4200),
    ("Iron kettle", "Teaware", 18900),
    ("Clay teapot", "Teaware", 6400),
    ("Tea bowl", "Teaware", 3850),
    ("Bamboo whisk", "Teaware", 1999),
    ("Yokan", "Sweets", 750),
    ("Monaka", "Sweets", 1240),
    ("Rice crackers", "Sweets", 560),
    ("Konpeito", "Sweets", 480),
    ("Tenugui", "Textiles", 1500),
    ("Furoshiki", "Textiles", 2600),
    ("Noren", "Textiles", 7900),
];

pub struct SampleTable {
    pub name: &'static str,
    pub schema: Json,
    pub items: Vec<Json>,
}

pub fn tables(now: Timestamp, zone: &TimeZone) -> [SampleTable; 3] {
    let table = |name, key, indexes: &[_], items: Vec<Json>| {
        let marked = items.into_iter().map(|mut item| {
            item[MARK] = 1.into();
            typed(&item)
        });
        SampleTable {
            name,
            schema: table_schema(name, key, indexes),
            items: marked.collect(),
        }
    };
    let indexes = [
        ("DateIndex", "order_date/ordered_at"),
        ("ShipDateIndex", "ship_date/ordered_at"),
        ("CustomerIndex", "customer_id/ordered_at"),
    ];
    let products = PRODUCTS
        .iter()
        .enumerate()
        .map(|(n, (name, category, _))| json!({"product_id": product_id(n), "name": name, "category": category}));
    let customers = customer_names()
        .enumerate()
        .map(|(n, name)| json!({"customer_id": customer_id(n), "name": name}));
    [
        table("Orders", "order_id", &indexes, orders(now, zone)),
        table("Customers", "customer_id", &[], customers.collect()),
        table("Products", "product_id", &[], products.collect()),
    ]
}

fn customer_names() -> impl Iterator<Item = String> {
    let pairs = FAMILY_NAMES
        .iter()
        .flat_map(|family| GIVEN_NAMES.iter().map(move |given| (family, given)));
    let matching = pairs.filter(|(family, given)| family.is_ascii() == given.is_ascii());
    matching.map(|(family, given)| {
        if family.is_ascii() {
            format!("{given} {family}")
        } else {
            format!("{family} {given}")
        }
    })
}

fn customer_id(number: usize) -> String {
    format!("C{:03}", number + 1)
}

fn product_id(number: usize) -> String {
    format!("P{:02}", number + 1)
}

fn dollars(cents: i64) -> Json {
    json!({"N": Number::Small(cents, 2).to_string()})
}

/// Each order depends on how many days ago it was placed, so "today" gives the same figures on any day.
fn orders(now: Timestamp, zone: &TimeZone) -> Vec<Json> {
    let (mut random, mut orders) = (Rng::with_seed(2026), Vec::new());
    let (today, customers) = (
        day_of(zone.to_datetime(now).date()),
        customer_names().count(),
    );
    for age in (0..DAYS).rev() {
        let (start, end) = instants_of((today - age, today - age), zone);
        let seconds = end.min(now).duration_since(start).as_secs();
        for _ in 0..random.u32(2..8) + if age < 45 { 8 } else { 0 } {
            let lines: Vec<_> = (0..random.u32(1..4))
                .map(|_| {
                    (
                        random.u32(..PRODUCTS.len() as u32) as usize,
                        random.i64(1..5),
                    )
                })
                .collect();
            let (wait, fate, customer) = (
                random.i32(0..3),
                random.u32(..100),
                random.u32(..customers as u32) as usize,
            );
            let status = match () {
                () if fate < 6 => "cancelled",
                () if wait > age => "pending",
                () if age < wait + 4 => "shipped",
                () if fate < 10 => "returned",
                () => "delivered",
            };
            orders.push(json!({
                "order_id": (10_001 + orders.len()).to_string(),
                "order_date": date_of(today - age),
                "ordered_at": start + SignedDuration::from_secs(seconds * random.i64(0..1000) / 1000),
                "ship_date": (!matches!(status, "cancelled" | "pending")).then(|| date_of(today - age + wait)),
                "order_status": status,
                "customer_id": customer_id(customer),
                "store_id": format!("S{}", random.u32(1..4)),
                "country": COUNTRIES[if customer < customers / 2 { 0 } else { customer % COUNTRIES.len() }],
                "total": dollars(lines.iter().map(|(product, quantity)| PRODUCTS[*product].2 * quantity).sum()),
                "note": match random.u32(..20) {
                    0 => Some("Gift wrap, please"),
                    1 => Some("午前中に配達してください"),
                    _ => None,
                },
                "lines": Json::from_iter(lines.iter().map(|&(product, quantity)| {
                    json!({"product_id": product_id(product), "quantity": quantity, "unit_price": dollars(PRODUCTS[product].2)})
                })),
            }));
        }
    }
    orders
}
