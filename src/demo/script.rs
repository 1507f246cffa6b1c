//! Stands in for Claude when the demo has no key. It knows a fixed call for each listed question, and understands nothing.

use futures::future::BoxFuture;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use crate::hint::plain;
use crate::net::{NetError, Transport};
use crate::value::{date_of, day_of};

#[derive(Clone, Copy)]
enum Period {
    Today,
    WeeksAgo(i32),
    LastMonth,
}

struct Sample {
    question: &'static str,
    tool: &'static str,
    period: Period,
    input: &'static str,
    /// The answer's start, and the line for each row. `{from}`, `{to}` and `{0}`, `{1}`… are filled from the result.
    wording: [&'static str; 2],
}

const FOLLOW_UP: &str = "And the week before?";
const REVENUE: &str = r#"{"metrics": ["revenue", "count(*) as orders"]}"#;
const REVENUE_WORDING: [&str; 2] = [
    "Revenue from {from} to {to}",
    " was ${0}. There were {1} orders, cancelled and returned ones included.",
];
const SAMPLES: [Sample; 9] = [
    Sample {
        question: "今日の発送済み注文って何件ある？",
        tool: "aggregate_orders",
        period: Period::Today,
        input: r#"{"status": "shipped", "metrics": ["count(*) as orders"]}"#,
        wording: ["本日（{from}）の注文のうち、", "発送済みは {0} 件です。"],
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
        wording: [
            "The best sellers from {from} to {to}:",
            "\n- {0}: {1} units",
        ],
    },
    Sample {
        question: "先週の注文件数を日別に出して。",
        tool: "aggregate_orders",
        period: Period::WeeksAgo(1),
        input: r#"{"group_by": ["order_date"], "metrics": ["count(*) as orders"]}"#,
        wording: ["先週（{from}〜{to}）の注文件数です。", "\n- {0}：{1} 件"],
    },
    Sample {
        question: "Break down today's orders by status.",
        tool: "aggregate_orders",
        period: Period::Today,
        input: r#"{"group_by": ["status"], "metrics": ["count(*) as orders"], "order_by": ["orders desc"]}"#,
        wording: ["Orders placed on {from}:", "\n- {0}: {1}"],
    },
    Sample {
        question: "What share of last month's orders were cancelled?",
        tool: "aggregate_orders",
        period: Period::LastMonth,
        input: r#"{"metrics": ["count(*) filter (where status = 'cancelled') as cancelled", "count(*) as orders", "round(cancelled / orders * 100, 1) as percent"]}"#,
        wording: [
            "From {from} to {to}, ",
            "{2}% of orders were cancelled: {0} of {1}.",
        ],
    },
    Sample {
        question: "先月の売上を国別に、多い順に教えて。",
        tool: "aggregate_orders",
        period: Period::LastMonth,
        input: r#"{"group_by": ["country"], "metrics": ["revenue"], "order_by": ["revenue desc"]}"#,
        wording: [
            "先月（{from}〜{to}）の国別売上です。キャンセルと返品は除いています。",
            "\n- {0}：${1}",
        ],
    },
    Sample {
        question: "Who placed the three biggest orders last month?",
        tool: "query_orders",
        period: Period::LastMonth,
        input: r#"{"fields": ["order_id", "customer.name", "total"], "order_by": ["total desc"], "limit": 3}"#,
        wording: [
            "The biggest orders from {from} to {to}:",
            "\n- {1}: ${2} (order {0})",
        ],
    },
];

/// The listed questions that need no history.
pub fn first_questions() -> impl Iterator<Item = &'static str> {
    SAMPLES
        .iter()
        .map(|sample| sample.question)
        .filter(|question| *question != FOLLOW_UP)
}

#[derive(Debug)]
pub struct Script {
    pub zone: TimeZone,
}

impl Transport for Script {
    fn send(
        &self,
        request: reqwest::Request,
    ) -> BoxFuture<'_, Result<reqwest::Response, NetError>> {
        Box::pin(async move {
            let request: Json = serde_json::from_slice(
                request
                    .body()
                    .and_then(|body| body.as_bytes())
                    .unwrap_or_default(),
            )?;
            let block = self.reply(request["messages"].as_array().ok_or("no messages")?)?;
            let stop_reason = if block["type"] == "tool_use" {
                "tool_use"
            } else {
                "end_turn"
            };
            Ok(http::Response::new(events(&[block], stop_reason, &json!({})).concat()).into())
        })
    }
}

impl Script {
    fn reply(&self, messages: &[Json]) -> Result<Json, NetError> {
        let mut blocks = messages
            .iter()
            .rev()
            .flat_map(|message| message["content"].as_array().into_iter().flatten());
        let result = blocks
            .clone()
            .find(|block| block["type"] == "tool_result")
            .and_then(|block| block["content"].as_str());
        // The question follows the line that gives the time.
        let asked = blocks
            .find(|block| {
                block["text"]
                    .as_str()
                    .is_some_and(|text| text.starts_with("(It is now"))
            })
            .and(blocks.next());
        let bare = |text: &str| {
            text.to_lowercase()
                .chars()
                .filter(|c| c.is_alphanumeric())
                .collect::<String>()
        };
        let asked = bare(
            asked
                .and_then(|block| block["text"].as_str())
                .unwrap_or_default(),
        );
        let text = match (
            SAMPLES.iter().find(|sample| bare(sample.question) == asked),
            result,
        ) {
            (Some(sample), None) => {
                return Ok(
                    json!({"type": "tool_use", "id": "demo", "name": sample.tool, "input": self.input(sample)?}),
                );
            }
            (Some(sample), Some(result)) => serde_json::from_str(result)
                .map_or_else(|_| result.into(), |result| word(sample, &result)),
            (None, _) => {
                let listed: String = first_questions()
                    .map(|question| format!("\n- {question}"))
                    .collect();
                format!(
                    "No model was called: without a key, the demo answers only these questions.{listed}\n\nTo ask anything, set ANTHROPIC_API_KEY."
                )
            }
        };
        Ok(json!({"type": "text", "text": text}))
    }

    fn input(&self, sample: &Sample) -> Result<Json, NetError> {
        let today = self.zone.to_datetime(jiff::Timestamp::now()).date();
        let monday = day_of(today) - i32::from(today.weekday().to_monday_zero_offset());
        let month_end = today.first_of_month().yesterday()?;
        let mut input = match sample.period {
            Period::Today => json!({"date": today}),
            Period::WeeksAgo(weeks) => {
                json!({"from": date_of(monday - 7 * weeks), "to": date_of(monday - 7 * weeks + 6)})
            }
            Period::LastMonth => json!({"from": month_end.first_of_month(), "to": month_end}),
        };
        serde_json::from_str::<serde_json::Map<_, _>>(sample.input)?
            .into_iter()
            .for_each(|(name, value)| input[name] = value);
        Ok(input)
    }
}

fn word(sample: &Sample, result: &Json) -> String {
    let start = sample.wording[0]
        .replace("{from}", &plain(&result["read"]["from"]))
        .replace("{to}", &plain(&result["read"]["to"]));
    let rows = result["rows"].as_array().into_iter().flatten().map(|row| {
        let cells = row.as_array().into_iter().flatten().enumerate();
        cells.fold(sample.wording[1].to_string(), |line, (at, cell)| {
            line.replace(&format!("{{{at}}}"), &plain(cell))
        })
    });
    let disclosure = match sample.question.is_ascii() {
        true => "(Demo: no model was called. A script made the call, and worded its real result.)",
        false => {
            "（デモ：モデルは呼び出していません。用意した検索を実行し、その結果を定型文にしています。）"
        }
    };
    format!("{start}{}\n\n{disclosure}", rows.collect::<String>())
}

/// A message's blocks as the events that the Messages API would stream.
pub fn events(blocks: &[Json], stop_reason: &str, usage: &Json) -> Vec<String> {
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}),
    ];
    for (index, block) in blocks.iter().enumerate() {
        let (mut start, mut deltas) = (block.clone(), Vec::new());
        let streamed = [
            ("text", "text_delta", "text"),
            ("thinking", "thinking_delta", "thinking"),
            ("input", "input_json_delta", "partial_json"),
        ];
        for (field, kind, key) in streamed
            .into_iter()
            .filter(|(field, ..)| block.get(field).is_some())
        {
            let whole = std::mem::replace(
                &mut start[field],
                if field == "input" {
                    json!({})
                } else {
                    json!("")
                },
            );
            let characters: Vec<_> = plain(&whole).chars().collect();
            deltas.extend(
                characters
                    .chunks(24)
                    .map(|piece| json!({"type": kind, key: String::from_iter(piece)})),
            );
        }
        if let Some(signature) = start
            .get_mut("signature")
            .map(|signature| std::mem::replace(signature, json!("")))
        {
            deltas.push(json!({"type": "signature_delta", "signature": signature}));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    events
        .iter()
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap_or_default()
            )
        })
        .collect()
}
