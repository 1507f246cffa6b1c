//! The check of an answer's figures.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::agent::{mentions, unverified};
use crate::settings::SAMPLE_CONFIG;
use crate::support::{World, shop};
use crate::tools::{Evidence, Outcome};
use crate::value::{Measure, Number, Value};

const TODAY: jiff::civil::Date = jiff::civil::date(2027, 1, 2);

/// A real call of the sample's tools, whose result is given these rows in place of its own.
async fn evidence(tool: &str, input: Json, rows: Json, count: usize) -> Evidence {
    shop::config();
    let world = World::in_memory(&SAMPLE_CONFIG.replace("table = \"", "table = \"Test"), &[]);
    world.front.remember();
    let mut evidence = world.call(tool, input).await;
    let Outcome::Table(table) = &mut evidence.outcome else {
        panic!("{}: {}", evidence.input, evidence.content())
    };
    let table = Arc::get_mut(table).unwrap();
    let typed = |row: Vec<Option<String>>| {
        let cells = row.into_iter().zip(&table.columns);
        cells
            .map(|(text, column)| {
                text.map_or(Value::Null, |text| {
                    Value::parse(&text, column.ty, &table.zone).unwrap()
                })
            })
            .collect()
    };
    table.rows = Vec::deserialize(rows)
        .unwrap()
        .into_iter()
        .map(typed)
        .collect();
    table.count = Some(count);
    table.remarks = Default::default();
    evidence
}

async fn lister() -> impl Fn(&str) -> Vec<String> {
    let metrics = [
        "sum(total) as sales",
        "count(*) as orders",
        "count(*) filter (where status = 'cancelled') / count(*) as rate",
        "100 * (min(total) - max(total)) / max(total) as change",
        "77341 as own",
    ];
    let input = json!({"from": "2026-12-01", "to": "2026-12-30", "where": "total > 500", "group_by": ["order_date", "customer_id"], "metrics": metrics, "limit": 10});
    let rows = json!([
        [
            "2026-12-07",
            "C000123",
            "18234.5",
            "1408",
            "0.0625",
            "-41.27",
            "77341"
        ],
        [
            "2026-12-07",
            "C000124",
            "123456789",
            "96",
            "0.89",
            null,
            "77341"
        ]
    ]);
    let call = [evidence("aggregate_orders", input, rows, 57).await];
    move |answer| unverified(answer, "Which had ３３ or more?", &call, TODAY)
}

#[tokio::test]
async fn rounding_separators_units_and_dates_are_no_grounds() {
    let listed = lister().await;
    for answer in [
        "Sales were $18,234.50, or about $18,200 ($18.2k), from 1,408 orders.",
        "The rate was 6.25%, roughly 6.3 percent; the change was -41.3%.",
        "That is $123.5 million, or 123M, over the last 30 days, among orders above $500.",
        "From December 1 to 30, 2026 (Dec 1–30; 12/01 to 12/30; 2026-12-01), Q4 of FY2026, up to 14:30 or 3 pm.",
        "1. C000123: 96\n2. The 2nd of 57, on the 21st\n3) 33 or more",
        "売上は18,234.5ドル（約1.8万ドル、1万8,235ドル）、件数は１，４０８件です。",
        "合計は約1億2,346万円（1.2億円）で、率は6.25％でした。",
        "2026年12月1日〜12月30日のうち、7日（月）の14時台が第1位、2位は96件です。",
        "最多は7日で96件、令和8年12月の30日間では57件でした。",
        "The best days were Dec 23, 17 and 14 (weeks 49–52, from 2026.12.01).\n**2.** 96",
        "Umsatz: 18.234,50 € bei 1.408 Bestellungen am 7. Dezember; soit 18 234,5 €.",
        "Monday 21 to Sunday 27 December, fiscal 2026/27: over 1,400 orders, and sales fell 41%.",
        "À 15h54, le taux est de 6,3\u{a0}%. Vom 19.10. bis 25.10. waren es 6,3 Prozent von 18,2 Tsd. $.",
    ] {
        assert_eq!(listed(answer), [""; 0], "{answer}");
    }
}

#[tokio::test]
async fn invented_and_worked_out_figures_are_listed() {
    let listed = lister().await;
    let answers: [(&str, &[&str]); 16] = [
        ("1,408 orders, worth $77,341.", &["77,341"]),
        ("Together 1,504 orders, up 12%.", &["1,504", "12%"]),
        ("There were 12 orders, and 7 were late.", &["12", "7"]),
        (
            "In December 25 orders were late, and 17 may be twins.",
            &["25", "17"],
        ),
        ("12月 25件、11月 38件", &["25", "38"]),
        (
            "742. Of those, 30 were late and 123 worth AUD77341.",
            &["742", "30", "123", "77341"],
        ),
        ("Growth was 12-18%.", &["18%"]),
        ("In 2026 it was $2027.", &["2027"]),
        ("Sales were $18,243.50.", &["18,243.50"]),
        (
            "It was 62.5%, or 100 of them, or 2.5 million.",
            &["62.5%", "100", "2.5 million"],
        ),
        (
            "売上は約2.5万ドルで、平均3.2日かかりました。",
            &["2.5万", "3.2"],
        ),
        ("合計は1億3,000万円、４５件です。", &["1億3,000万", "45"]),
        ("It rose 0.89%, to 96 Mio.", &["0.89%", "96 Mio"]),
        ("There were exactly 1,400 orders.", &["1,400"]),
        ("Sales rose 41.3%.", &["41.3%"]),
        ("Sales were $1,408, from -96 orders.", &["1,408", "96"]),
    ];
    for (answer, figures) in answers {
        assert_eq!(listed(answer), figures, "{answer}");
    }
}

#[derive(Deserialize)]
struct Answers {
    scenes: Vec<Scene>,
}

#[derive(Deserialize)]
struct Scene {
    question: String,
    tool: String,
    input: String,
    rows: String,
    count: usize,
    right: Vec<String>,
    wrong: Vec<Wrong>,
}

#[derive(Deserialize)]
struct Wrong {
    answer: String,
    why: String,
}

/// `cargo test natural_answers -- --nocapture` prints each false alarm and each miss.
#[tokio::test]
async fn natural_answers_raise_one_false_alarm_at_most_and_most_wrong_ones_are_caught() {
    let Answers { scenes } = toml::from_str(include_str!("answers.toml")).unwrap();
    let mut false_alarms = 0;
    let mut misses = 0;
    for scene in &scenes {
        let [input, rows] =
            [&scene.input, &scene.rows].map(|text| serde_json::from_str(text).unwrap());
        let call = [evidence(&scene.tool, input, rows, scene.count).await];
        let listed = |answer: &str| unverified(answer, &scene.question, &call, TODAY);
        for answer in scene
            .right
            .iter()
            .filter(|answer| !listed(answer).is_empty())
        {
            println!("false alarm on {:?}: {answer:?}", listed(answer));
            false_alarms += 1;
        }
        for Wrong { answer, why } in scene
            .wrong
            .iter()
            .filter(|wrong| listed(&wrong.answer).is_empty())
        {
            println!("missed {why}: {answer:?}");
            misses += 1;
        }
    }
    assert_eq!(
        scenes
            .iter()
            .map(|scene| scene.right.len() + scene.wrong.len())
            .sum::<usize>(),
        200
    );
    println!("{false_alarms} false alarms, {misses} misses");
    assert!(false_alarms <= 1 && misses <= 25);
}

#[test]
fn an_eval_allows_rounding_to_the_digits_shown_and_no_more() {
    let cases = [
        ("403", "403 orders", true),
        ("403", "about 400 orders", false),
        ("18234.5", "$18,234.50", true),
        ("18234.5", "1.8万", true),
        ("18234.5", "$18,000", false),
        ("18234.5", "$18,500", false),
        ("0.0625", "6.3%", true),
        ("0.0625", "0 orders", false),
        ("-41.27", "It fell 41.3%.", true),
        ("-41.27", "-41%", true),
        ("-41.27", "It rose 41.3%.", false),
        ("41.27", "It fell by 41.3%.", false),
        ("41.27", "-41.3%", false),
        ("41.27", "It fell to 41.3%.", true),
    ];
    for (number, answer, is_right) in cases {
        assert_eq!(
            mentions(answer, &Number::parse(number.as_bytes()).unwrap(), None),
            is_right,
            "{answer}"
        );
    }
    assert!(!mentions(
        "0.89%",
        &Number::parse(b"0.89").unwrap(),
        Some(Measure::Ratio)
    ));
}
