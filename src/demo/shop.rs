//! The sample shop's data: invented orders from a fixed seed, ending today.

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use super::{table_schema, typed};
use crate::value::{Day, DayRange, Instants, Number, date_of, day_of};

/// Every sample item has this attribute, so that `dynask seed` can tell them from real data.
pub const MARK: &str = "dynask_sample";
const DAYS: Day = 400;
/// The latest days have more orders.
const BUSY_DAYS: Day = 45;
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
const PRODUCTS: [Product; 16] = [
    Product::new("Sencha", "Tea", 1450),
    Product::new("Matcha", "Tea", 2800),
    Product::new("Hojicha", "Tea", 1100),
    Product::new("Genmaicha", "Tea", 980),
    Product::new("Gyokuro", "Tea", 4200),
    Product::new("Iron kettle", "Teaware", 18900),
    Product::new("Clay teapot", "Teaware", 6400),
    Product::new("Tea bowl", "Teaware", 3850),
    Product::new("Bamboo whisk", "Teaware", 1999),
    Product::new("Yokan", "Sweets", 750),
    Product::new("Monaka", "Sweets", 1240),
    Product::new("Rice crackers", "Sweets", 560),
    Product::new("Konpeito", "Sweets", 480),
    Product::new("Tenugui", "Textiles", 1500),
    Product::new("Furoshiki", "Textiles", 2600),
    Product::new("Noren", "Textiles", 7900),
];

pub struct SampleTable {
    pub name: &'static str,
    pub schema: Json,
    pub items: Vec<Json>,
}

struct Product {
    name: &'static str,
    category: &'static str,
    cents: i64,
}

/// An order, before it has an id and a place in the calendar.
struct Order {
    lines: Vec<Line>,
    days_to_ship: Day,
    /// Below 100. The lowest values are the orders that get cancelled or returned.
    fate: u32,
    customer: usize,
    /// How far through its day it was placed, in thousandths.
    time_of_day: i64,
    store: u32,
    note: Option<&'static str>,
}

struct Line {
    /// A position in [`PRODUCTS`].
    product: usize,
    quantity: i64,
}

pub fn tables(now: Timestamp, zone: &TimeZone) -> [SampleTable; 3] {
    let order_indexes = [
        ("DateIndex", "order_date/ordered_at"),
        ("ShipDateIndex", "ship_date/ordered_at"),
        ("CustomerIndex", "customer_id/ordered_at"),
    ];
    [
        SampleTable::new("Orders", "order_id", &order_indexes, orders(now, zone)),
        SampleTable::new("Customers", "customer_id", &[], customers()),
        SampleTable::new("Products", "product_id", &[], products()),
    ]
}

impl SampleTable {
    fn new(
        name: &'static str,
        key: &str,
        indexes: &[(&str, &str)],
        plain_items: Vec<Json>,
    ) -> Self {
        let mut items = Vec::with_capacity(plain_items.len());
        for mut item in plain_items {
            item[MARK] = 1.into();
            items.push(typed(&item));
        }
        Self {
            name,
            schema: table_schema(name, key, indexes),
            items,
        }
    }
}

impl Product {
    const fn new(name: &'static str, category: &'static str, cents: i64) -> Self {
        Self {
            name,
            category,
            cents,
        }
    }
}

fn products() -> Vec<Json> {
    let mut items = Vec::new();
    for (number, product) in PRODUCTS.iter().enumerate() {
        items.push(json!({
            "product_id": product_id(number),
            "name": product.name,
            "category": product.category,
        }));
    }
    items
}

fn customers() -> Vec<Json> {
    let mut items = Vec::new();
    for (number, name) in customer_names().iter().enumerate() {
        items.push(json!({"customer_id": customer_id(number), "name": name}));
    }
    items
}

/// Each family name with each given name of the same script. A Japanese name has the family name first.
fn customer_names() -> Vec<String> {
    let mut names = Vec::new();
    for family in FAMILY_NAMES {
        for given in GIVEN_NAMES {
            if family.is_ascii() != given.is_ascii() {
                continue;
            }
            if family.is_ascii() {
                names.push(format!("{given} {family}"));
            } else {
                names.push(format!("{family} {given}"));
            }
        }
    }
    names
}

/// The first half of the customers have the Japanese names, and live in Japan.
fn country_of(customer: usize, customer_count: usize) -> &'static str {
    if customer < customer_count / 2 {
        "Japan"
    } else {
        COUNTRIES[customer % COUNTRIES.len()]
    }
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
    let today = day_of(zone.to_datetime(now).date());
    let customer_count = customer_names().len();
    let mut random = Rng::with_seed(2026);
    let mut items = Vec::new();
    for age in (0..DAYS).rev() {
        let day = today - age;
        let Instants { start, end } = DayRange::only(day).instants(zone);
        // Today is only as long as it has been so far, so that no order is in the future.
        let seconds = end.min(now).duration_since(start).as_secs();
        let extra_orders = if age < BUSY_DAYS { 8 } else { 0 };
        let order_count = random.u32(2..8) + extra_orders;
        for _ in 0..order_count {
            let order = Order::draw(&mut random, customer_count);
            let status = order.status(age);
            let ship_date = match status {
                "cancelled" | "pending" => None,
                _ => Some(date_of(day + order.days_to_ship)),
            };
            let lines: Vec<Json> = order.lines.iter().map(Line::to_json).collect();
            let order_id = 10_001 + items.len();
            items.push(json!({
                "order_id": order_id.to_string(),
                "order_date": date_of(day),
                "ordered_at": start + SignedDuration::from_secs(seconds * order.time_of_day / 1000),
                "ship_date": ship_date,
                "order_status": status,
                "customer_id": customer_id(order.customer),
                "store_id": format!("S{}", order.store),
                "country": country_of(order.customer, customer_count),
                "total": dollars(order.total_cents()),
                "note": order.note,
                "lines": lines,
            }));
        }
    }
    items
}

impl Order {
    /// All orders draw on one seeded sequence. To add, drop or move a draw changes every figure that the demo gives.
    fn draw(random: &mut Rng, customer_count: usize) -> Self {
        let line_count = random.u32(1..4);
        let mut lines = Vec::new();
        for _ in 0..line_count {
            let product = random.u32(..PRODUCTS.len() as u32) as usize;
            let quantity = random.i64(1..5);
            lines.push(Line { product, quantity });
        }
        let days_to_ship = random.i32(0..3);
        let fate = random.u32(..100);
        let customer = random.u32(..customer_count as u32) as usize;
        let time_of_day = random.i64(0..1000);
        let store = random.u32(1..4);
        let note = match random.u32(..20) {
            0 => Some("Gift wrap, please"),
            1 => Some("午前中に配達してください"),
            _ => None,
        };
        Self {
            lines,
            days_to_ship,
            fate,
            customer,
            time_of_day,
            store,
            note,
        }
    }

    /// Its status `age` days after it was placed. Delivery takes four days.
    fn status(&self, age: Day) -> &'static str {
        if self.fate < 6 {
            "cancelled"
        } else if age < self.days_to_ship {
            "pending"
        } else if age < self.days_to_ship + 4 {
            "shipped"
        } else if self.fate < 10 {
            "returned"
        } else {
            "delivered"
        }
    }

    fn total_cents(&self) -> i64 {
        self.lines
            .iter()
            .map(|line| line.unit_cents() * line.quantity)
            .sum()
    }
}

impl Line {
    fn unit_cents(&self) -> i64 {
        PRODUCTS[self.product].cents
    }

    fn to_json(&self) -> Json {
        json!({
            "product_id": product_id(self.product),
            "quantity": self.quantity,
            "unit_price": dollars(self.unit_cents()),
        })
    }
}
