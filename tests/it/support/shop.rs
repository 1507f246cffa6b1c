//! A seeded shop, as plain structs to compute over and as tables to ask.

use std::sync::{LazyLock, Once};

use crate::demo::table_schema;
use fastrand::Rng;
use jiff::civil::{Date, DateTime, date};
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};

use super::tables::load;

pub const STATUSES: [&str; 5] = ["pending", "shipped", "delivered", "cancelled", "returned"];
pub const CARRIERS: [&str; 3] = ["Kite", "Otter", "Swift"];
/// The last of them is in orders, and not in the table of customers.
pub const CUSTOMERS: usize = 260;

#[derive(Clone)]
pub struct Order {
    pub id: String,
    /// On a clock in Tokyo.
    pub placed: DateTime,
    pub day: Date,
    pub shipped: Option<Date>,
    pub required: Date,
    pub status: &'static str,
    pub customer: usize,
    pub carrier: usize,
    pub store: String,
    pub prefecture: &'static str,
    pub currency: &'static str,
    pub cents: i64,
    pub refund_cents: Option<i64>,
    pub note: Option<&'static str>,
    pub lines: Vec<Line>,
}

#[derive(Clone)]
pub struct Line {
    pub product: usize,
    pub quantity: i64,
    pub cents: i64,
    pub discount_percent: i64,
    pub tax_percent: i64,
}

/// A Saturday afternoon.
pub fn now() -> Timestamp {
    "2027-01-02T15:00:00+09:00".parse().unwrap()
}

pub fn customer_id(number: usize) -> String {
    if number == 0 {
        "ALFKI".into()
    } else {
        format!("C{number:03}")
    }
}

/// Two customers share a name.
pub fn customer_name(number: usize) -> Option<String> {
    Some(match number {
        1 => "QUICK-Stop".into(),
        2 | 3 => "山田 花子".into(),
        4 => "ﾔﾏﾀﾞ商店".into(),
        _ if number == CUSTOMERS - 1 => return None,
        _ => format!("Customer {number:03}"),
    })
}

pub fn product_name(number: usize) -> String {
    if number == 30 {
        "Chai".into()
    } else {
        format!("Product {number}")
    }
}

pub fn category(number: usize) -> &'static str {
    ["Tea", "Sweets", "Cloth"][number % 3]
}

pub fn money(cents: i64) -> Json {
    json!({"N": format!("{}.{:02}", cents / 100, cents % 100)})
}

impl Order {
    pub fn instant(&self) -> Timestamp {
        Offset::constant(9).to_timestamp(self.placed).unwrap()
    }

    pub fn total(&self) -> f64 {
        self.cents as f64 / 100.0
    }

    pub fn is_revenue(&self) -> bool {
        !["cancelled", "returned"].contains(&self.status)
    }

    fn item(&self) -> Json {
        let line = |line: &Line| {
            json!({"product_id": line.product.to_string(), "quantity": line.quantity, "unit_price": money(line.cents),
                "discount": money(line.discount_percent), "tax_rate": money(line.tax_percent)})
        };
        json!({
            "order_id": self.id, "order_date": self.day, "ordered_at": self.instant(), "ship_date": self.shipped,
            "required_date": self.required, "order_status": self.status, "customer_id": customer_id(self.customer),
            "carrier_id": self.carrier, "store_id": self.store, "address": {"prefecture": self.prefecture, "street": "undeclared"},
            "currency": self.currency, "total": money(self.cents), "refund": self.refund_cents.map(money), "note": self.note,
            "card_token": "tok_undeclared", "lines": Json::from_iter(self.lines.iter().map(line)),
        })
    }
}

pub fn orders() -> &'static [Order] {
    static ORDERS: LazyLock<Vec<Order>> = LazyLock::new(|| {
        let (mut random, mut orders, today) = (Rng::with_seed(7), Vec::new(), date(2027, 1, 2));
        for day in date(2025, 12, 1)
            .series(1.day())
            .take_while(|day| *day <= today)
        {
            let count = if day == date(2026, 12, 23) {
                0
            } else if day >= date(2026, 11, 1) {
                random.u32(8..14)
            } else {
                random.u32(1..4)
            };
            for _ in 0..count {
                orders.push(order(&mut random, 10_001 + orders.len(), day, today));
            }
        }
        let twice = orders
            .iter()
            .find(|order| order.day == date(2027, 1, 1))
            .unwrap()
            .clone();
        orders.push(Order {
            id: "19999".into(),
            placed: twice.placed + 1.second(),
            ..twice
        });
        orders
    });
    &ORDERS
}

fn order(random: &mut Rng, id: usize, day: Date, today: Date) -> Order {
    let line = |random: &mut Rng| Line {
        product: random.u32(30..45) as usize,
        quantity: random.i64(1..6),
        cents: random.i64(99..20_000),
        discount_percent: random.i64(0..3) * 5,
        tax_percent: 8 + random.i64(0..2) * 2,
    };
    let lines: Vec<_> = (0..random.u32(1..4)).map(|_| line(random)).collect();
    let status = STATUSES[[0, 1, 1, 2, 2, 2, 2, 2, 3, 4][random.u32(..10) as usize]];
    Order {
        id: id.to_string(),
        placed: day.at(
            random.i8(0..if day == today { 15 } else { 24 }),
            random.i8(0..60),
            random.i8(0..59),
            0,
        ),
        day,
        shipped: (!["pending", "cancelled"].contains(&status))
            .then(|| (day + random.i32(0..5).days()).min(today)),
        required: day + 3.days(),
        status,
        customer: if random.u32(..4) == 0 {
            random.u32(..6)
        } else {
            random.u32(..CUSTOMERS as u32)
        } as usize,
        carrier: random.u32(..3) as usize,
        store: format!("S{}", random.u32(..3)),
        prefecture: [
            "東京都",
            "大阪府",
            "京都府",
            "北海道",
            "福岡県",
            "愛知県",
            "沖縄県",
        ][random.u32(..7) as usize],
        currency: ["JPY", "USD"][random.u32(..2) as usize],
        cents: lines.iter().map(|line| line.quantity * line.cents).sum(),
        refund_cents: (random.u32(..8) == 0).then(|| random.i64(1..99)),
        note: [
            Some("A Gift, please"),
            Some("=1+1 \u{1b}[31m<b>"),
            None,
            None,
            None,
            None,
        ][random.u32(..6) as usize],
        lines,
    }
}

/// The orders placed in these days.
pub fn placed(first: &str, last: &str) -> Vec<&'static Order> {
    let days = first.parse::<Date>().unwrap()..=last.parse().unwrap();
    orders()
        .iter()
        .filter(|order| days.contains(&order.day))
        .collect()
}

/// The shop's config. Its tables are loaded at the first call.
pub fn config() -> &'static str {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let indexes = [
            ("DateIndex", "order_date/ordered_at"),
            ("ShipDateIndex", "ship_date/ordered_at"),
            ("CustomerIndex", "customer_id/ordered_at"),
        ];
        load(table_schema("TestOrders", "order_id", &indexes), &Vec::from_iter(orders().iter().map(Order::item)));
        let customer = |n| {
            Some(json!({"customer_id": customer_id(n), "name": customer_name(n)?, "store_id": format!("S{}", n % 3)}))
        };
        load(table_schema("TestCustomers", "customer_id", &[]), &Vec::from_iter((0..CUSTOMERS).filter_map(customer)));
        let product = |n: usize| json!({"product_id": n.to_string(), "name": product_name(n), "category": category(n)});
        load(table_schema("TestProducts", "product_id", &[]), &Vec::from_iter((30..45).map(product)));
        load(
            table_schema("TestCarriers", "id:N", &[]),
            &Vec::from_iter((0..3).map(|n| json!({"id": n, "name": CARRIERS[n]}))),
        );
    });
    include_str!("shop.toml")
}

/// The same shop, with orders and customers confined by the claim `store`.
pub fn scoped_config() -> String {
    let own = "{ field = \"store_id\", claim = \"store\", all = \"*\" }";
    let scopes = [
        ("orders", own),
        ("customers", own),
        ("products", "\"shared\""),
        ("carriers", "\"shared\""),
    ];
    let with = |config: String, (name, scope): (&str, &str)| {
        config.replace(
            &format!("[datasets.{name}]\n"),
            &format!("[datasets.{name}]\nscope = {scope}\n"),
        )
    };
    scopes.into_iter().fold(config().into(), with)
}
