//! The words that code puts in an answer: in Japanese for a Japanese question, and else in English.

use crate::coverage::Reason;
use crate::execute::Table;
use crate::tools::{Evidence, Outcome};
use crate::value::{Days, date_of};
use crate::wording::{Language, as_of, cause};

const ROWS_SHOWN: usize = 10;
const RANGES_SHOWN: usize = 4;

/// What a reader must know before the answer, if anything. `short` has the calls that fell short.
pub fn write(
    reason: Option<&Reason>,
    short: &[&Evidence],
    all: &[Evidence],
    unverified: &[String],
    language: Language,
) -> Option<String> {
    let mut sentences: Vec<String> = Vec::new();
    match reason {
        None => {}
        Some(Reason::Refusal) => {
            sentences.push(
                language
                    .pick(
                        "Claude declined to answer this question.",
                        "Claude はこの質問への回答を控えました。",
                    )
                    .into(),
            );
        }
        Some(reason) => {
            let cause = cause(reason, language);
            sentences.push(language.pick(
                format!("Partial answer: {cause}."),
                format!("不完全な回答です：{cause}。"),
            ));
            // A call that is described has staff for its readers, and the fault is for the operator.
            let undescribed = short.iter().filter(|call| call.description.is_none());
            let mut shortfalls = undescribed.filter_map(|call| call.shortfall());
            sentences.extend(
                shortfalls
                    .find(|shortfall| shortfall.reason == Reason::TableFault)
                    .and_then(|fault| fault.message),
            );
            for days in short
                .iter()
                .filter_map(|call| call.table()?.coverage.only_days())
                .map(ranges)
            {
                sentences.push(language.pick(
                    format!("Figures cover only {days}."),
                    format!("集計できたのは {days} だけです。"),
                ));
            }
        }
    }
    if !unverified.is_empty() {
        let figures = unverified.join("; ");
        sentences.push(language.pick(
            format!("Unverified: no result bears out {figures}."),
            format!("未検証：{figures} は検索結果で確認できません。"),
        ));
    }
    sentences.extend(as_of(all.iter().filter_map(Evidence::table), language));
    sentences.dedup();
    (!sentences.is_empty()).then(|| format!("[{}]", sentences.join(" ")))
}

fn ranges(days: &Days) -> String {
    let shown = days.ranges().iter().take(RANGES_SHOWN);
    let mut texts: Vec<String> = shown
        .map(|range| format!("{} – {}", date_of(range.first), date_of(range.last)))
        .collect();
    if days.ranges().len() > RANGES_SHOWN {
        texts.push("…".into());
    }
    texts.join(", ")
}

/// The results as they are, for when Claude could not word them.
pub fn figures_alone(evidence: &[Evidence], language: Language) -> String {
    let mut lines = vec![
        language
            .pick("The results so far:", "取得できた結果：")
            .to_string(),
    ];
    for call in evidence.iter().filter(|call| call.has_result()) {
        lines.push(match &call.description {
            Some(description) => format!("\n{}", description.title),
            None => format!("\n{} {}", call.tool, call.input),
        });
        let Outcome::Table(table) = &call.outcome else {
            lines.push(call.content());
            continue;
        };
        let is_one_figure = call.tool.starts_with("aggregate_") && table.count == Some(1);
        if let Some(count) = table.count.filter(|_| !is_one_figure) {
            lines.push(format!("{}: {count}", language.pick("matched", "該当")));
        }
        lines.extend(first_rows(table, &call.headings()));
    }
    lines.join("\n")
}

fn first_rows(table: &Table, headings: &[&str]) -> Vec<String> {
    let mut lines = vec![headings.join(" | ")];
    for row in table.rows.iter().take(ROWS_SHOWN) {
        let cells: Vec<_> = row
            .iter()
            .map(|value| value.text(&table.zone).unwrap_or("null".into()))
            .collect();
        lines.push(cells.join(" | "));
    }
    if table.rows.len() > ROWS_SHOWN {
        lines.push("…".into());
    }
    lines
}
