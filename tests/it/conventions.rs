//! Seeded tables that mix the ways in which applications store orders. With its proposals accepted, `init`'s config must
//! give what a naive count does.

use fastrand::Rng;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};

use crate::catalog::TimeId;
use crate::demo::table_schema;
use crate::onboarding::{accepted, init_in};
use crate::support::tables::load;
use crate::support::{World, cases, same};

const STATUSES: [&str; 3] = ["OPEN", "SHIPPED", "CANCELLED"];

type Test<'t> = &'t dyn Fn(&Order) -> bool;

struct Order {
    id: String,
    made: Timestamp,
    cents: i64,
    status: &'static str,
    is_paid: bool,
    is_deleted: bool,
}

/// One choice for each convention. The names are matched where items are written.
#[derive(Debug)]
struct Style {
    key: &'static str,
    kind_attribute: &'static str,
    neighbours: &'static str,
    time: &'static str,
    amount: &'static str,
    flag: &'static str,
    has_mixed_case: bool,
    deletion: &'static str,
    index: &'static str,
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

impl Style {
    fn draw(random: &mut Rng) -> Self {
        let key = pick(
            random,
            &["plain", "hash", "colon", "lower", "under_customer", "bare"],
        );
        let neighbours = match key {
            "plain" => "none",
            "hash" | "bare" => pick(random, &["none", "lines", "versions"]),
            _ => pick(random, &["none", "lines"]),
        };
        Self {
            key,
            kind_attribute: if key == "lower" {
                "__edb_e__"
            } else {
                pick(random, &["", "", "_et", "EntityType"])
            },
            neighbours,
            time: pick(
                random,
                &[
                    "utc",
                    "offsets",
                    "no_zone",
                    "seconds",
                    "millis",
                    "mixed_units",
                    "ulid",
                    "uuid7",
                    "ksuid",
                ],
            ),
            amount: pick(
                random,
                &["number", "text", "dollars", "euros", "nested", "json"],
            ),
            flag: pick(random, &["bool", "number", "both", "letters"]),
            has_mixed_case: random.bool(),
            deletion: pick(random, &["none", "_deleted", "deleted_at", "is_deleted"]),
            index: pick(
                random,
                &[
                    "none",
                    "day",
                    "sharded_day",
                    "status",
                    "constant",
                    "inverted",
                    "sparse",
                ],
            ),
        }
    }

    fn time_id(&self) -> Option<TimeId> {
        TimeId::ALL
            .into_iter()
            .find(|(_, word)| *word == self.time && self.key != "lower")
            .map(|(kind, _)| kind)
    }

    fn order(&self, number: usize, random: &mut Rng) -> Order {
        let made = "2026-12-20T00:00:00Z".parse::<Timestamp>().unwrap()
            + random.i64(0..10 * 86_400).seconds();
        let id = match self.time_id() {
            Some(kind @ TimeId::Uuid7) => format!("{}-7abc-8def-{number:012}", kind.start_at(made)),
            // Its start is whole already, and a larger last digit keeps it within that second.
            Some(kind @ TimeId::Ksuid) => format!("{}zz{number:04}", &kind.start_at(made)[..21]),
            Some(kind) => format!("{}{number:016}", kind.start_at(made)),
            None => format!("{}{}x{number}", random.uppercase(), random.alphanumeric()),
        };
        Order {
            id,
            made,
            cents: random.i64(1..400_000),
            status: STATUSES[random.usize(..3)],
            is_paid: random.bool(),
            is_deleted: self.deletion != "none" && random.usize(..6) == 0,
        }
    }

    fn keys(&self, order: &Order, line: Option<u32>) -> Json {
        let id = &order.id;
        let either = |own: &str, of_line: &str| {
            line.map_or(own.to_string(), |line| format!("{of_line}{line}"))
        };
        let own = if self.neighbours == "versions" {
            "v0"
        } else {
            "META"
        };
        let (partition, sort) = match self.key {
            "plain" => return json!({"id": id}),
            "hash" => (format!("ORDER#{id}"), either(own, "LINE#")),
            "bare" => (id.clone(), either(&own.to_lowercase(), "line#")),
            "colon" => (format!("order:{id}"), either("order:", "line:")),
            "lower" => {
                return json!({"PK": format!("$shop#orderid_{id}").to_lowercase(), "SK": either("$order_1", "$line_1#n_"), "orderId": id});
            }
            _ => (
                format!("CUSTOMER#c{}", order.cents % 7),
                format!("ORDER#{id}{}", either("", "#LINE#")),
            ),
        };
        json!({"PK": partition, "SK": sort})
    }

    fn time(&self, order: &Order) -> Json {
        let made = order.made;
        match self.time {
            _ if self.time_id().is_some() => Json::Null,
            "offsets" => made
                .display_with_offset(Offset::constant([-8, 0, 9][order.cents as usize % 3]))
                .to_string()
                .into(),
            "no_zone" => made.strftime("%F %T").to_string().into(),
            "seconds" => made.as_second().into(),
            "mixed_units" if order.cents % 2 == 0 => made.as_second().into(),
            "millis" | "mixed_units" => made.as_millisecond().into(),
            _ => made.to_string().into(),
        }
    }

    fn amount(&self, cents: i64) -> Json {
        let plain = format!("{}.{:02}", cents / 100, cents % 100);
        let grouped = |thousands: char, point: char| match cents / 100_000 {
            0 => plain.replace('.', &point.to_string()),
            high => format!(
                "{high}{thousands}{:03}{point}{:02}",
                cents / 100 % 1000,
                cents % 100
            ),
        };
        match self.amount {
            "number" => json!({"pay_total": {"N": plain}}),
            "text" => json!({"pay_total": plain}),
            "dollars" => json!({"pay_total": format!("${}", grouped(',', '.'))}),
            "euros" => json!({"pay_total": format!("{} €", grouped('.', ','))}),
            "nested" => json!({"pay": {"total": {"N": plain}, "token": "made-up"}}),
            _ => json!({"pay": format!("{{\"total\": {plain}, \"token\": \"made-up\"}}")}),
        }
    }

    fn marks(&self, order: &Order) -> Json {
        let is_odd = order.cents % 2 == 1;
        let paid = match self.flag {
            "bool" => json!(order.is_paid),
            "both" if is_odd => json!(order.is_paid),
            "letters" => json!(if order.is_paid { "Y" } else { "N" }),
            _ => json!(u8::from(order.is_paid)),
        };
        let status = if self.has_mixed_case && is_odd {
            order.status.to_lowercase()
        } else {
            order.status.into()
        };
        let deletion = match self.deletion {
            "_deleted" => json!(order.is_deleted.then_some(true)),
            "deleted_at" => json!(order.is_deleted.then_some("2026-12-31T00:00:00Z")),
            "is_deleted" => json!(u8::from(order.is_deleted)),
            _ => Json::Null,
        };
        json!({"paid": paid, "status": status, "createdAt": self.time(order), self.deletion: deletion})
    }

    fn index_keys(&self, order: &Order) -> Json {
        let day = order.made.strftime("%F");
        match self.index {
            "day" => json!({"gpk": day.to_string()}),
            "sharded_day" => json!({"gpk": format!("D#{day}#{}", order.cents % 3)}),
            "constant" => json!({"gpk": "ORDERS"}),
            "sparse" => json!({"gpk": order.is_paid.then_some("PAID")}),
            _ => json!({}),
        }
    }

    fn schema(&self, name: &str, sample: &Json) -> Json {
        let sort = match &sample["createdAt"] {
            Json::Null => "",
            Json::Number(_) => "/createdAt:N",
            _ => "/createdAt",
        };
        let index = match self.index {
            "none" => None,
            "inverted" => (self.key != "plain").then(|| "SK/PK".to_string()),
            "status" => Some(format!("status{sort}")),
            _ => Some(format!("gpk{sort}")),
        };
        let key = if self.key == "plain" { "id" } else { "PK/SK" };
        table_schema(
            name,
            key,
            &Vec::from_iter(index.as_deref().map(|index| ("Index", index))),
        )
    }

    /// The order's own item first, and then those that are kept beside it.
    fn items(&self, order: &Order) -> Vec<Json> {
        let kind = |name: &str| {
            if self.kind_attribute.is_empty() {
                json!({})
            } else {
                json!({self.kind_attribute: name})
            }
        };
        let own = merged([
            self.keys(order, None),
            kind("Order"),
            self.amount(order.cents),
            self.marks(order),
            self.index_keys(order),
        ]);
        let neighbour = |number: u32| match self.neighbours {
            "lines" => Some(merged([
                self.keys(order, Some(number)),
                kind("Line"),
                self.amount(500),
                json!({"n": number}),
            ])),
            "versions" => Some(merged([own.clone(), json!({"SK": format!("v{number}")})])),
            _ => None,
        };
        let neighbours: Vec<Json> = (1..=2).filter_map(neighbour).collect();
        [vec![own], neighbours].concat()
    }
}

fn merged<const N: usize>(parts: [Json; N]) -> Json {
    parts
        .iter()
        .flat_map(|part| part.as_object().unwrap().clone())
        .collect()
}

#[tokio::test]
async fn inits_config_gives_a_naive_counts_figures_on_mixed_conventions() {
    for seed in 0..cases(50) {
        let mut random = Rng::with_seed(seed);
        let style = Style::draw(&mut random);
        let orders: Vec<Order> = (0..random.usize(15..70))
            .map(|number| style.order(number, &mut random))
            .collect();
        let items: Vec<Json> = orders.iter().flat_map(|order| style.items(order)).collect();
        let name = format!("Conventions{seed}");
        load(style.schema(&name, &items[0]), &items);

        let (config, _) = init_in("UTC", &[&name], &[]);
        let context = format!("seed {seed}, {style:?}\n{config}");
        assert!(
            config.matches("\nconfirm = ").count() <= 1 && !config.contains("made-up"),
            "{context}"
        );
        let world = World::new(&accepted(&config), &[]);
        let datasets = world
            .app
            .catalog
            .datasets
            .iter()
            .filter(|dataset| dataset.stored_field("paid").is_ok());
        let [dataset] = Vec::from_iter(datasets)[..] else {
            panic!("{context}")
        };

        let day = format!("2026-12-{}", random.u32(20..30));
        let status = orders
            .iter()
            .find(|order| !order.is_deleted)
            .unwrap()
            .status;
        let is_on_day = |order: &Order| order.made.strftime("%F").to_string() == day;
        let questions: [(Json, Test); 4] = [
            (json!({}), &|_| true),
            (json!({"date": day}), &is_on_day),
            (
                json!({"where": format!("status = '{status}' and not paid")}),
                &|order| order.status == status && !order.is_paid,
            ),
            (json!({"from": day, "where": "paid"}), &|order| {
                order.is_paid && order.made.strftime("%F").to_string() >= day
            }),
        ];
        for (mut input, matches) in questions {
            input["metrics"] = json!(["count(*)", "sum(pay_total) * 100"]);
            let cents: Vec<i64> = orders
                .iter()
                .filter(|order| !order.is_deleted && matches(order))
                .map(|order| order.cents)
                .collect();
            let call = json!(
                world
                    .call(&format!("aggregate_{}", dataset.name), input.clone())
                    .await
            );
            let right = json!([[cents.len(), cents.iter().sum::<i64>().to_string()]]);
            assert!(
                call["result"]["complete"] == true && same(&call["result"]["rows"], &right),
                "{call} for {right}, {context}"
            );
        }
    }
}
