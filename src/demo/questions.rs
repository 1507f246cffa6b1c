//! The questions that the demo answers without a model: the call that each makes, and how its result is worded.

use jiff::civil::Date;
use serde_json::{Value as Json, json};

use crate::hint::plain;
use crate::net::NetError;
use crate::wording::Language;

#[derive(Clone, Copy)]
pub struct Sample {
    question: &'static str,
    pub tool: &'static str,
    period: Period,
    /// The call's input as JSON, but for its dates.
    input: &'static str,
    wording: Wording,
}

#[derive(Clone, Copy)]
enum Period {
    Today,
    /// A week runs from Monday to Sunday.
    WeeksAgo(i32),
    LastMonth,
}

#[derive(Clone, Copy)]
struct Wording {
    /// The answer's start. `{from}` and `{to}` stand for the days that were read.
    opening: &'static str,
    /// Written once for each row. `{0}`, `{1}`… stand for its cells, and `{$0}` for one that is money.
    row: &'static str,
}

const FOLLOW_UPS: [&str; 2] = ["And the week before?", "その前の週は？"];
const SAMPLES: [Sample; 8] = [
    Sample {
        question: "今日の発送済み注文って何件ある？",
        tool: "aggregate_orders",
        period: Period::Today,
        input: r#"{"status": "shipped", "metrics": ["count(*) as orders"]}"#,
        wording: Wording {
            opening: "本日（{from}）の注文のうち、",
            row: "発送済みは {0} 件です。",
        },
    },
    Sample {
        question: "What was the revenue last week?",
        tool: "aggregate_orders",
        period: Period::WeeksAgo(1),
        input: r#"{"metrics": ["revenue", "count(*) as orders"]}"#,
        wording: Wording {
            opening: "Revenue from {from} to {to}",
            row: " was {$0}. There were {1} orders, cancelled and returned ones included.",
        },
    },
    Sample {
        question: "What were the top five products by units last month?",
        tool: "aggregate_order_lines",
        period: Period::LastMonth,
        input: r#"{"group_by": ["product.name"], "metrics": ["sum(quantity) as units"], "order_by": ["units desc"], "limit": 5}"#,
        wording: Wording {
            opening: "The best sellers from {from} to {to}:",
            row: "\n- {0}: {1} units",
        },
    },
    Sample {
        question: "先週の注文件数を日別に出して。",
        tool: "aggregate_orders",
        period: Period::WeeksAgo(1),
        input: r#"{"group_by": ["order_date"], "metrics": ["count(*) as orders"]}"#,
        wording: Wording {
            opening: "{from}〜{to}の注文件数です。",
            row: "\n- {0}：{1} 件",
        },
    },
    Sample {
        question: "Break down today's orders by status.",
        tool: "aggregate_orders",
        period: Period::Today,
        input: r#"{"group_by": ["status"], "metrics": ["count(*) as orders"], "order_by": ["orders desc"]}"#,
        wording: Wording {
            opening: "Orders placed on {from}:",
            row: "\n- {0}: {1}",
        },
    },
    Sample {
        question: "What share of last month's orders were cancelled?",
        tool: "aggregate_orders",
        period: Period::LastMonth,
        input: r#"{"metrics": ["count(*) filter (where status = 'cancelled') as cancelled", "count(*) as orders", "round(cancelled / orders * 100, 1) as percent"]}"#,
        wording: Wording {
            opening: "From {from} to {to}, ",
            row: "{2}% of orders were cancelled: {0} of {1}.",
        },
    },
    Sample {
        question: "先月の売上を国別に、多い順に教えて。",
        tool: "aggregate_orders",
        period: Period::LastMonth,
        input: r#"{"group_by": ["country"], "metrics": ["revenue"], "order_by": ["revenue desc"]}"#,
        wording: Wording {
            opening: "先月（{from}〜{to}）の国別売上です。キャンセルと返品は除いています。",
            row: "\n- {0}：{$1}",
        },
    },
    Sample {
        question: "Who placed the three biggest orders last month?",
        tool: "query_orders",
        period: Period::LastMonth,
        input: r#"{"fields": ["order_id", "customer.name", "total"], "order_by": ["total desc"], "limit": 3}"#,
        wording: Wording {
            opening: "The biggest orders from {from} to {to}:",
            row: "\n- {1}: {$2} (order {0})",
        },
    },
];

/// The listed questions that need no history.
pub fn first_questions() -> impl Iterator<Item = &'static str> {
    SAMPLES.iter().map(|sample| sample.question)
}

/// What the page offers after an answer: a question for each language, and the questions that those can follow.
pub fn follow_ups() -> Json {
    let weekly = SAMPLES
        .iter()
        .filter(|sample| matches!(sample.period, Period::WeeksAgo(_)));
    let after = weekly.map(|sample| sample.question).chain(FOLLOW_UPS);
    json!({"en": [FOLLOW_UPS[0]], "ja": [FOLLOW_UPS[1]], "after": Vec::from_iter(after)})
}

impl Sample {
    /// The sample that the last of a conversation's questions asks for, whatever their case, spacing and punctuation.
    pub fn find(questions: &[&str]) -> Option<Self> {
        let (last, before) = questions.split_last()?;
        let is_asked = |question: &str| letters_and_digits(question) == letters_and_digits(last);
        if !FOLLOW_UPS.into_iter().any(is_asked) {
            return SAMPLES.into_iter().find(|sample| is_asked(sample.question));
        }
        let sample = Self::find(before)?;
        let Period::WeeksAgo(weeks) = sample.period else {
            return None;
        };
        Some(Self {
            period: Period::WeeksAgo(weeks + 1),
            ..sample
        })
    }

    /// The input of the call that answers it.
    pub fn call_input(&self) -> Result<Json, NetError> {
        let mut input: Json = serde_json::from_str(self.input)?;
        let (name, value) = self.period.parameter();
        input[name] = value.into();
        Ok(input)
    }

    /// The call's result in words.
    pub fn answer(&self, result: &Json) -> String {
        let mut answer = self
            .wording
            .opening
            .replace("{from}", &self.cell_text(&result["read"]["from"]))
            .replace("{to}", &self.cell_text(&result["read"]["to"]));
        for row in result["rows"].as_array().into_iter().flatten() {
            answer.push_str(&self.row_text(row));
        }
        let disclosure = if self.question.is_ascii() {
            "(Demo: no model was called. A script made the call, and worded its real result.)"
        } else {
            "（デモ：モデルは呼び出していません。用意した検索を実行し、その結果を定型文にしています。）"
        };
        format!("{answer}\n\n{disclosure}")
    }

    fn row_text(&self, row: &Json) -> String {
        let mut text = self.wording.row.to_string();
        for (column, cell) in row.as_array().into_iter().flatten().enumerate() {
            text = text.replace(&format!("{{${column}}}"), &dollars(&plain(cell)));
            text = text.replace(&format!("{{{column}}}"), &self.cell_text(cell));
        }
        text
    }

    fn cell_text(&self, cell: &Json) -> String {
        let text = plain(cell);
        let date = text.parse::<Date>().ok().filter(|_| text.contains('-'));
        date.map_or(text, |date| Language::of(self.question).date(date))
    }
}

impl Period {
    /// The call's parameter for it. It names no date, so a pinned result moves on with the days.
    fn parameter(self) -> (&'static str, String) {
        let before = |unit: &str, count: i32| {
            let start =
                |count| format!("date_trunc('{unit}', current_date) - interval '{count} {unit}'");
            format!(
                "order_date >= {} and order_date < {}",
                start(count),
                start(count - 1)
            )
        };
        match self {
            Self::Today => ("date", "today".into()),
            Self::WeeksAgo(weeks) => ("where", before("week", weeks)),
            Self::LastMonth => ("where", before("month", 1)),
        }
    }
}

/// An amount that is not negative, as in $2,161.90.
fn dollars(amount: &str) -> String {
    let (whole, cents) = amount.split_once('.').unwrap_or((amount, ""));
    let thousands = whole
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy);
    format!("${}.{cents:0<2}", Vec::from_iter(thousands).join(","))
}

fn letters_and_digits(text: &str) -> String {
    text.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}
