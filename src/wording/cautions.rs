//! Why a result is partial, what was left out of it, and as of when it holds.

use super::language::{Language, in_sentence};
use super::namer::Namer;
use crate::budget::Limit;
use crate::coverage::Reason;
use crate::execute::Table;
use crate::failure::Failure;

pub fn warnings(namer: Namer, table: &Table) -> Vec<String> {
    let language = namer.language;
    let Some(shortfall) = table.coverage.shortfall() else {
        return Vec::new();
    };
    let mut sentences = vec![partial(&shortfall.reason, language)];
    if let Some(days) = table.coverage.only_days() {
        sentences.push(language.say(
            "The figures cover only {0}.",
            "集計できたのは{0}だけです。",
            &[&language.days(days)],
        ));
    }
    for (field, count) in table.coverage.skipped() {
        let field = in_sentence(&namer.label(field));
        sentences.push(language.say(
            "Unreadable values of {0}: {1}.",
            "{0}の読み取れない値：{1}件。",
            &[&field, &count.to_string()],
        ));
    }
    sentences
}

pub fn of_other(failure: Option<&Failure>, is_partial: bool, language: Language) -> Option<String> {
    let no_result = |cause| {
        language.say(
            "There is no result: {0}.",
            "結果を得られませんでした：{0}。",
            &[cause],
        )
    };
    match failure {
        Some(Failure::Stopped { shortfall, .. }) => {
            Some(no_result(cause(&shortfall.reason, language)))
        }
        Some(Failure::TooBig(_)) => Some(no_result(
            language.pick("it is too much at once", "対象が多すぎます"),
        )),
        _ => is_partial.then(|| partial(&Reason::Incomplete, language)),
    }
}

fn partial(reason: &Reason, language: Language) -> String {
    language.say(
        "This is partial: {0}.",
        "一部のみの結果です：{0}。",
        &[cause(reason, language)],
    )
}

pub fn remarks(namer: Namer, table: &Table) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, count) in &table.remarks.left_out {
        let count = count.to_string();
        sentences.push(
            match namer
                .query
                .outputs()
                .iter()
                .find(|output| output.name == *name)
            {
                Some(output) => namer.say(
                    "Rows left out of {0} for a missing value: {1}.",
                    "値がないため{0}に含めていないもの：{1}件。",
                    &[&namer.output(output), &count],
                ),
                None => namer.say(
                    "Rows left out for a missing value: {0}.",
                    "値がないため対象外としたもの：{0}件。",
                    &[&count],
                ),
            },
        );
    }
    if !table.remarks.clipped.is_empty() {
        sentences.push(namer.say(
            "A period that the range cuts short is counted only in part.",
            "範囲の端の期間は、一部の日だけを集計しています。",
            &[],
        ));
    }
    sentences
}

/// Says which days came from a copy, and as of when. An old order's status can have changed since.
pub fn as_of<'t>(
    tables: impl IntoIterator<Item = &'t Table>,
    language: Language,
) -> Option<String> {
    let mut sentences = Vec::new();
    for table in tables {
        for copy in table
            .report
            .with_all_inner()
            .into_iter()
            .filter_map(|report| report.copy.as_ref())
        {
            let parts = [
                language.days(&copy.days),
                language.moment(table.zone.to_datetime(copy.as_of)),
            ];
            let sentence = language.say(
                "Figures for {0} are as of {1}.",
                "{0}の数値は{1}時点のものです。",
                &[&parts[0], &parts[1]],
            );
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// In words that staff can read.
pub fn cause(reason: &Reason, language: Language) -> &'static str {
    let say = |english, japanese| language.pick(english, japanese);
    match reason {
        Reason::Limit(Limit::Time) => say("the time ran out", "制限時間に達しました"),
        Reason::Limit(Limit::Turns) => {
            say("the limit on steps was reached", "手順の上限に達しました")
        }
        Reason::Limit(Limit::Tokens) => say(
            "the limit on the answer's cost was reached",
            "回答にかけられる費用の上限に達しました",
        ),
        Reason::Limit(Limit::ReadUnits) | Reason::ScanBudget => say(
            "the limit on reads was reached",
            "読み取りの上限に達しました",
        ),
        Reason::TableFault => say(
            "some data could not be read",
            "一部のデータを読み取れませんでした",
        ),
        Reason::StaleCopy => say(
            "recent changes to older rows are missing",
            "過去のデータへの最近の変更が反映されていません",
        ),
        Reason::StaleList => say(
            "some data is kept where it was not looked for",
            "検索の対象外の場所にデータがあります",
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
            "Claude did not make the lookup that was required",
            "指定された検索が行われませんでした",
        ),
        Reason::Refusal | Reason::Incomplete | Reason::OfTool(_) => {
            say("a result was incomplete", "結果の一部が欠けています")
        }
    }
}
