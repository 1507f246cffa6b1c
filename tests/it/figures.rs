//! The check of an answer's figures, in English and Japanese.

use dynask::agent::{mentions, unverified};
use dynask::tools::Evidence;
use dynask::value::Number;
use serde_json::json;

fn listed(answer: &str) -> Vec<String> {
    let result = json!({"rows": [["2026-12-07", "18234.5", "0.0625", 1408], ["C000123", "123456789", "-41.27", 96]], "count": 57,
        "read": {"from": "2026-12-01", "to": "2026-12-30"}});
    let call = Evidence::new(
        "aggregate_orders",
        &json!({"where": "total > 500", "limit": 10}),
        Ok(result),
    );
    unverified(
        answer,
        "Which had ３３ or more?",
        &[call],
        jiff::civil::date(2027, 1, 2),
    )
}

#[test]
fn rounding_separators_units_and_dates_are_no_grounds() {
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
    ] {
        assert_eq!(listed(answer), [""; 0], "{answer}");
    }
}

#[test]
fn invented_and_worked_out_figures_are_listed() {
    let answers: [(&str, &[&str]); 12] = [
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
            &["62.5%", "2.5 million"],
        ),
        (
            "売上は約2.5万ドルで、平均3.2日かかりました。",
            &["2.5万", "3.2"],
        ),
        ("合計は1億3,000万円、４５件です。", &["1億3,000万", "45"]),
    ];
    answers
        .iter()
        .for_each(|(answer, figures)| assert_eq!(listed(answer), *figures, "{answer}"));
}

#[test]
fn an_eval_takes_a_count_exactly_and_a_ratio_closely() {
    let cases = [
        ("403", "403 orders", true),
        ("403", "400 orders", false),
        ("0.0625", "6.3%", true),
        ("0.0625", "0 orders", false),
        ("18234.5", "1.8万", true),
    ];
    for (number, answer, is_right) in cases {
        assert_eq!(
            mentions(answer, &Number::parse(number.as_bytes()).unwrap()),
            is_right,
            "{answer}"
        );
    }
}
