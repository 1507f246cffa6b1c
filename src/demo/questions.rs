//! The questions that the demo answers without a model: the call that each makes, and how its result is worded.

use jiff::civil::Date;
use serde_json::{Map, Value as Json, json};

use crate::hint::plain;
use crate::net::NetError;
use crate::value::{date_of, day_of};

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

struct Wording {
    /// The answer's start. `{from}` and `{to}` stand for the days that were read.
    opening: &'static str,
    /// Written once for each row. `{0}`, `{1}`… stand for its cells.
    row: &'static str,
}

const FOLLOW_UP: &str = "And the week before?";
const REVENUE: &str = r#"{"metrics": ["revenue", "count(*) as orders"]}"#;
const REVENUE_WORDING: Wording = Wording {
    opening: "Revenue from {from} to {to}",
    row: " was ${0}. There were {1} orders, cancelled and returned ones included.",
};
const SAMPLES: [Sample; 9] = [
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
        input: REVENUE,
        wording: REVENUE_WORDING,
    },
    Sample {
        question: FOLLOW_UP,
        tool: "aggregate_orders",
        period: Period::WeeksAgo(2),
        input: REVENUE,
        wording: REVENUE_WORDING,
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
            opening: "先週（{from}〜{to}）の注文件数です。",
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
            row: "\n- {0}：${1}",
        },
    },
    Sample {
        question: "Who placed the three biggest orders last month?",
        tool: "query_orders",
        period: Period::LastMonth,
        input: r#"{"fields": ["order_id", "customer.name", "total"], "order_by": ["total desc"], "limit": 3}"#,
        wording: Wording {
            opening: "The biggest orders from {from} to {to}:",
            row: "\n- {1}: ${2} (order {0})",
        },
    },
];

/// The listed questions that need no history.
pub fn first_questions() -> impl Iterator<Item = &'static str> {
    SAMPLES
        .iter()
        .map(|sample| sample.question)
        .filter(|question| *question != FOLLOW_UP)
}

impl Sample {
    /// The sample with this question, whatever its case, spacing and punctuation.
    pub fn find(question: &str) -> Option<&'static Self> {
        let asked = letters_and_digits(question);
        SAMPLES
            .iter()
            .find(|sample| letters_and_digits(sample.question) == asked)
    }

    /// The input of the call that answers it.
    pub fn call_input(&self, today: Date) -> Result<Json, NetError> {
        let mut input = self.period.dates(today)?;
        let rest: Map<String, Json> = serde_json::from_str(self.input)?;
        for (name, value) in rest {
            input[name] = value;
        }
        Ok(input)
    }

    /// The call's result in words.
    pub fn answer(&self, result: &Json) -> String {
        let mut answer = self
            .wording
            .opening
            .replace("{from}", &plain(&result["read"]["from"]))
            .replace("{to}", &plain(&result["read"]["to"]));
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
            text = text.replace(&format!("{{{column}}}"), &plain(cell));
        }
        text
    }
}

impl Period {
    /// The period as a call's date parameters.
    fn dates(self, today: Date) -> Result<Json, jiff::Error> {
        match self {
            Self::Today => Ok(json!({"date": today})),
            Self::WeeksAgo(weeks) => {
                let this_monday =
                    day_of(today) - i32::from(today.weekday().to_monday_zero_offset());
                let monday = this_monday - 7 * weeks;
                Ok(json!({"from": date_of(monday), "to": date_of(monday + 6)}))
            }
            Self::LastMonth => {
                let last = today.first_of_month().yesterday()?;
                Ok(json!({"from": last.first_of_month(), "to": last}))
            }
        }
    }
}

fn letters_and_digits(text: &str) -> String {
    text.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}
