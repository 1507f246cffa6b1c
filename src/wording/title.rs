//! A result's heading, such as "Pending orders" or "Revenue by month".

use super::conditions::Choice;
use super::counted::said_conditions;
use super::language::capitalised;
use super::namer::Namer;

const FIGURES_SHOWN: usize = 2;
const CHOICES_SHOWN: usize = 2;

pub fn of(namer: Namer, own_limit: Option<usize>) -> String {
    let of_rows = namer.of_step(0);
    let figures = figures(namer);
    let is_about_rows = matches!(&figures[..], [only] if only.starts_with(&of_rows.rows()));
    let mut title = namer.language.all_of(&figures);

    // A value from a closed list reads as an adjective, and any other stands after the heading.
    let mut qualifiers = Vec::new();
    let choices = said_conditions(of_rows).into_iter().filter_map(Choice::of);
    for choice in
        choices.filter(|choice| !choice.is_negated && choice.values.len() <= CHOICES_SHOWN)
    {
        let values = namer.language.one_of(&of_rows.values(&choice));
        if !of_rows.is_closed(&choice) {
            qualifiers.push(namer.say(
                "{0} {1}",
                "{0}：{1}",
                &[&of_rows.value(choice.subject), &values],
            ));
        } else if is_about_rows {
            title = namer.say("{0} {1}", "{0}の{1}", &[&values, &title]);
        } else {
            qualifiers.push(values);
        }
    }
    qualifiers.truncate(CHOICES_SHOWN);
    if let keys @ [_, ..] = &namer.keys()[..] {
        title = namer.say(
            "{0} by {1}",
            "{1}別の{0}",
            &[&title, &namer.language.all_of(keys)],
        );
    }

    let picks_before = namer
        .steps()
        .len()
        .checked_sub(2)
        .map(|at| (namer.of_step(at), namer.steps()[at].limit));
    let picks_before = picks_before.filter(|(_, limit)| *limit < usize::MAX);
    if let Some((ranked, limit)) = own_limit.map(|limit| (namer, limit)).or(picks_before)
        && let Some(key) = ranked.ranking()
    {
        let (english, japanese) = if key.descending {
            ("top {0}", "上位{0}件")
        } else {
            ("bottom {0}", "下位{0}件")
        };
        qualifiers.push(namer.say(english, japanese, &[&limit.to_string()]));
    }
    if !qualifiers.is_empty() {
        let qualifiers = qualifiers.join(namer.language.pick(", ", "、"));
        title = namer.say("{0} ({1})", "{0}（{1}）", &[&title, &qualifiers]);
    }
    capitalised(&title)
}

/// The first figures, or what the rows are if there are none.
fn figures(namer: Namer) -> Vec<String> {
    let outputs = namer.stage.iter().flat_map(|stage| &stage.outputs);
    let outputs = outputs.filter(|output| !namer.is_key(&output.expr));
    let mut figures = Vec::from_iter(outputs.map(|output| namer.output(output)));
    // A formula or a condition is too long for a heading, and what it is made from stands for it.
    figures.retain(|name| !name.contains(['(', '（', '÷', '×', '−', '+']));
    if figures.is_empty() {
        let aggregates = namer.stage.iter().flat_map(|stage| stage.aggregates());
        figures.extend(aggregates.map(|aggregate| namer.aggregate_and_conditions(aggregate).0));
    }
    figures.dedup();
    figures.truncate(FIGURES_SHOWN);
    figures.extend(figures.is_empty().then(|| namer.rows()));
    figures
}
