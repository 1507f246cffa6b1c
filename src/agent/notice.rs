//! The words that code puts in an answer: in Japanese for a Japanese question, and else in English.

use crate::budget::Limit;
use crate::coverage::Reason;
use crate::execute::Table;
use crate::tools::{Evidence, Outcome};
use crate::value::{Days, date_of};

const ROWS_SHOWN: usize = 10;
const RANGES_SHOWN: usize = 4;

#[derive(Clone, Copy)]
pub enum Language {
    English,
    Japanese,
}

impl Language {
    /// A Japanese name does not make an English question Japanese, nor a Latin id the reverse.
    pub fn of(question: &str) -> Self {
        let has_own_signs = question
            .contains(|character| matches!(character, 'ぁ'..='ヿ' | 'ｦ'..='ﾟ' | '売' | '件'));
        let latin_letters = question.chars().filter(char::is_ascii_alphabetic).count();
        let other_letters = question.chars().filter(|c| c.is_alphabetic()).count() - latin_letters;
        if has_own_signs && other_letters * 2 >= latin_letters {
            Self::Japanese
        } else {
            Self::English
        }
    }

    fn pick<T>(self, english: T, japanese: T) -> T {
        match self {
            Self::English => english,
            Self::Japanese => japanese,
        }
    }
}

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
            let mut shortfalls = short.iter().filter_map(|call| call.shortfall());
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
    for table in all.iter().filter_map(Evidence::table) {
        for copy in table
            .report
            .with_all_inner()
            .into_iter()
            .filter_map(|report| report.copy.as_ref())
        {
            let as_of = table
                .zone
                .to_datetime(copy.as_of)
                .strftime("%Y-%m-%d %H:%M");
            sentences.push(format!(
                "Figures for {} are as of {as_of}.",
                ranges(&copy.days)
            ));
        }
    }
    sentences.dedup();
    (!sentences.is_empty()).then(|| format!("[{}]", sentences.join(" ")))
}

fn cause(reason: &Reason, language: Language) -> &'static str {
    let say = |english, japanese| language.pick(english, japanese);
    match reason {
        Reason::Limit(Limit::Time) => say("the time ran out", "制限時間に達しました"),
        Reason::Limit(Limit::Turns) => say(
            "the limit on model calls was reached",
            "モデル呼び出しの上限に達しました",
        ),
        Reason::Limit(Limit::Tokens) => say(
            "the limit on tokens was reached",
            "トークンの上限に達しました",
        ),
        Reason::Limit(Limit::ReadUnits) => say(
            "the limit on reads was reached",
            "読み取りの上限に達しました",
        ),
        Reason::TableFault => say(
            "some data could not be read",
            "一部のデータを読み取れませんでした",
        ),
        Reason::ScanBudget => say(
            "the limit on reads was reached",
            "読み取りの上限に達しました",
        ),
        Reason::StaleCopy => say(
            "recent changes to older rows are missing",
            "過去のデータへの最近の変更が反映されていません",
        ),
        Reason::StaleList => say(
            "the table has partitions that the config does not list",
            "設定にないパーティションがテーブルにあります",
        ),
        Reason::FutureRows => say(
            "rows dated after today were not read",
            "明日以降の日付のデータを読み取っていません",
        ),
        Reason::Expired => say(
            "older rows have expired",
            "古いデータは保存期間を過ぎて削除されています",
        ),
        Reason::SkippedValues => say(
            "some stored values were unreadable and left out",
            "読み取れない値があり、集計から除きました",
        ),
        Reason::ClippedPeriod => say(
            "a change is measured against only part of a period",
            "一部の日しか含まない期間と比較しています",
        ),
        Reason::FailedCalls => say(
            "a lookup that Claude tried gave no result",
            "結果を得られなかった検索があります",
        ),
        Reason::ModelFault => say(
            "Claude failed before it had answered",
            "回答の前に Claude でエラーが起きました",
        ),
        Reason::AnswerCut => say("the answer was cut off", "回答が途中で切れました"),
        Reason::ToolChoiceIgnored => say(
            "Claude did not call the tool that was required",
            "指定されたツールが呼ばれませんでした",
        ),
        Reason::Refusal | Reason::Incomplete | Reason::OfTool(_) => {
            say("a result was incomplete", "結果の一部が欠けています")
        }
    }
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
        lines.push(format!("\n{} {}", call.tool, call.input));
        let Outcome::Table(table) = &call.outcome else {
            lines.push(call.content());
            continue;
        };
        let is_one_figure = call.tool.starts_with("aggregate_") && table.count == Some(1);
        if let Some(count) = table.count.filter(|_| !is_one_figure) {
            lines.push(format!("{}: {count}", language.pick("matched", "該当")));
        }
        lines.extend(first_rows(table));
    }
    lines.join("\n")
}

fn first_rows(table: &Table) -> Vec<String> {
    let names: Vec<&str> = table
        .columns
        .iter()
        .map(|column| column.name.as_str())
        .collect();
    let mut lines = vec![names.join(" | ")];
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
