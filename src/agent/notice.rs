//! The words that code puts in an answer: in Japanese for a Japanese question, and else in English.

use serde_json::Value as Json;

use crate::dynamo::Stop;
use crate::hint::plain;
use crate::tools::Evidence;

const ROWS_SHOWN: usize = 10;
const RANGES_SHOWN: usize = 4;

/// A Japanese name does not make an English question Japanese, nor a Latin id the reverse.
fn is_japanese(question: &str) -> bool {
    let has_own_signs =
        question.contains(|character| matches!(character, 'ぁ'..='ヿ' | 'ｦ'..='ﾟ' | '売' | '件'));
    let count = |test: fn(&char) -> bool| question.chars().filter(test).count();
    has_own_signs
        && count(|c| c.is_alphabetic() && !c.is_ascii()) * 2 >= count(char::is_ascii_alphabetic)
}

/// What a reader must know before the answer, if anything.
pub fn write(
    reason: Option<&str>,
    evidence: &[&Evidence],
    unverified: &[String],
    question: &str,
) -> Option<String> {
    let say = |english: &str, japanese: &str| {
        if is_japanese(question) {
            japanese.to_string()
        } else {
            english.to_string()
        }
    };
    let mut sentences = Vec::new();
    match reason {
        None => {}
        Some("refusal") => sentences.push(say(
            "Claude declined to answer this question.",
            "Claude はこの質問への回答を控えました。",
        )),
        Some(reason) => {
            let (english, japanese) = cause(reason);
            sentences.push(say(
                &format!("Partial answer: {english}."),
                &format!("不完全な回答です：{japanese}。"),
            ));
            let faults = evidence.iter().filter_map(|call| {
                if let Some(Stop::Fault { message, .. }) = &call.stop {
                    Some(message)
                } else {
                    None
                }
            });
            sentences.extend(faults.take(1).cloned());
            for days in evidence
                .iter()
                .filter_map(|call| covered(call.result.as_ref()?))
            {
                sentences.push(say(
                    &format!("Figures cover only {days}."),
                    &format!("集計できたのは {days} だけです。"),
                ));
            }
        }
    }
    if !unverified.is_empty() {
        let figures = unverified.join("; ");
        sentences.push(say(
            &format!("Unverified: no result bears out {figures}."),
            &format!("未検証：{figures} は検索結果で確認できません。"),
        ));
    }
    sentences.dedup();
    (!sentences.is_empty()).then(|| format!("[{}]", sentences.join(" ")))
}

fn cause(reason: &str) -> (&'static str, &'static str) {
    match reason {
        "deadline" => ("the time ran out", "制限時間に達しました"),
        "max_turns" => (
            "the limit on model calls was reached",
            "モデル呼び出しの上限に達しました",
        ),
        "max_tokens" => (
            "the limit on tokens was reached",
            "トークンの上限に達しました",
        ),
        "max_read_units" => (
            "the limit on reads was reached",
            "読み取りの上限に達しました",
        ),
        "table_fault" => (
            "some data could not be read",
            "一部のデータを読み取れませんでした",
        ),
        "stale_list" => (
            "the table has partitions that the config does not list",
            "設定にないパーティションがテーブルにあります",
        ),
        "skipped_values" => (
            "some stored values were unreadable and left out",
            "読み取れない値があり、集計から除きました",
        ),
        "model_fault" => (
            "Claude failed before it had answered",
            "回答の前に Claude でエラーが起きました",
        ),
        "answer_cut" => ("the answer was cut off", "回答が途中で切れました"),
        "tool_choice_ignored" => (
            "Claude did not call the tool that was required",
            "指定されたツールが呼ばれませんでした",
        ),
        _ => ("a result was incomplete", "結果の一部が欠けています"),
    }
}

fn covered(result: &Json) -> Option<String> {
    let ranges = result.get("covered")?.as_array()?;
    let shown = ranges
        .iter()
        .take(RANGES_SHOWN)
        .map(|range| format!("{} – {}", plain(&range[0]), plain(&range[1])));
    Some(
        shown
            .chain((ranges.len() > RANGES_SHOWN).then(|| "…".into()))
            .collect::<Vec<_>>()
            .join(", "),
    )
}

/// The results as they are, for when Claude could not word them.
pub fn figures_alone(evidence: &[Evidence], question: &str) -> String {
    let (heading, matched) = if is_japanese(question) {
        ("取得できた結果：", "該当")
    } else {
        ("The results so far:", "matched")
    };
    let mut lines = vec![heading.to_string()];
    for (call, result) in evidence
        .iter()
        .filter_map(|call| Some((call, call.result.as_ref()?)))
    {
        lines.push(format!("\n{} {}", call.tool, call.input));
        let Some(rows) = result["rows"].as_array() else {
            lines.push(result.to_string());
            continue;
        };
        let line = |row: &Json| {
            row.as_array()
                .into_iter()
                .flatten()
                .map(plain)
                .collect::<Vec<_>>()
                .join(" | ")
        };
        let is_one_figure = call.tool.starts_with("aggregate_") && result["count"] == 1;
        lines.extend(
            result["count"]
                .as_u64()
                .filter(|_| !is_one_figure)
                .map(|count| format!("{matched}: {count}")),
        );
        lines.extend(
            [&result["columns"]]
                .into_iter()
                .chain(rows.iter().take(ROWS_SHOWN))
                .map(line),
        );
        lines.extend((rows.len() > ROWS_SHOWN).then(|| "…".into()));
    }
    lines.join("\n")
}
