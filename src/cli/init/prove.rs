//! Holds a draft against the items that it came from, through the engine's own reading and planning, and mends it.

use std::collections::BTreeSet;

use anyhow::{Error, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::attributes::text_of;
use super::draft::{Draft, TableDraft};
use super::keys::Template;
use super::patterns::fits;
use super::{currencies, key_text, links, write};
use crate::budget::Limits;
use crate::cli::audit::{Audit, Auditor};
use crate::cli::sample::Table;
use crate::settings;
use crate::value::Type;

/// A table is scanned by default if that takes at most this share of a question's budget.
const SMALL_SHARE: f64 = 0.1;

/// Afterwards each sampled item is a row of just the dataset that it was drafted for, and each index finds every item
/// that it should. What could not be brought about is among the questions.
pub fn and_mend(tables: &mut [TableDraft], zone: &TimeZone, now: Timestamp) -> Result<()> {
    // Each mend gives up a claim or adds a pattern for good, so this ends.
    loop {
        links::find(tables);
        currencies::tie_amounts(tables);
        let catalog =
            settings::load(&write::config(tables, zone), "init's own draft").map_err(Error::msg)?;
        let mut has_mended = false;
        let mut audits = Vec::new();
        for table in tables.iter_mut() {
            let auditor = Auditor::new(&catalog, table.table, now);
            for draft in &mut table.datasets {
                let Some(dataset) = catalog
                    .datasets
                    .iter()
                    .find(|dataset| dataset.name == draft.name)
                else {
                    unreachable!("each draft is written as a dataset of its name");
                };
                let audit = auditor.audit(dataset)?;
                has_mended |=
                    fence_out_strays(draft, &audit, table.table, table.kind_attribute.as_deref())
                        || give_up_misses(draft, &audit)
                        || allow_a_scan(draft, &audit, table.table);
                audits.push(audit);
            }
        }
        if !has_mended {
            let mut audits = audits.into_iter();
            for table in tables {
                for (draft, audit) in table.datasets.iter_mut().zip(&mut audits) {
                    table
                        .questions
                        .extend(membership_doubt(draft, &audit, table.table, now));
                    advise(draft, audit, table.table);
                }
            }
            return Ok(());
        }
    }
}

/// Adds `except` patterns for the items of other kinds that the dataset lets in.
fn fence_out_strays(
    draft: &mut Draft,
    audit: &Audit,
    table: &Table,
    kind_attribute: Option<&str>,
) -> bool {
    let own: BTreeSet<usize> = draft.kind.items.iter().copied().collect();
    let mut has_added = false;
    for stray in audit.members.difference(&own).map(|at| &table.items[*at]) {
        if draft.except.catch(stray) {
            continue;
        }
        let mut candidates = Vec::new();
        if let Some(attribute) = kind_attribute {
            candidates.extend(text_of(&stray[attribute]).map(|mark| (attribute, mark.to_string())));
        }
        for width in 0..2 {
            for attribute in table.keys[0].attributes() {
                let key = text_of(&stray[attribute]).unwrap_or_default();
                candidates.push((attribute, key_text::patterns(key)[width].clone()));
            }
        }
        let parts_them = |(attribute, pattern): &(&str, String)| {
            fits(&stray[attribute], pattern)
                && !own
                    .iter()
                    .any(|at| fits(&table.items[*at][attribute], pattern))
        };
        if let Some((attribute, pattern)) = candidates.into_iter().find(parts_them) {
            draft.except.add(attribute, &pattern);
            has_added = true;
        }
    }
    has_added
}

/// Where an index would miss an item, stops ranging over its sort key, and failing that stops using it.
fn give_up_misses(draft: &mut Draft, audit: &Audit) -> bool {
    let mut has_given_up = false;
    for miss in &audit.misses {
        let Some(index) = draft
            .indexes
            .iter_mut()
            .find(|index| index.keys.index == miss.index)
        else {
            continue;
        };
        let is_claimed =
            |templates: &[Template]| templates.iter().any(|template| !template.fields.is_empty());
        // The fixed text of the table's own key still tells the kind.
        let without_blanks = |template: &mut Template| *template = template.without_blanks();
        if is_claimed(&index.sort) {
            index.sort.iter_mut().for_each(without_blanks);
            let advice = "does not sort its items as their values do, so it cannot narrow a read. Give all keys one spelling.";
            draft
                .advice
                .push(format!("The sort key of {} {advice}", index.title()));
        } else if index.keys.index.is_some() {
            index.omission = Some("its templates would miss some items".into());
        } else if is_claimed(&index.partition) {
            index.partition.iter_mut().for_each(without_blanks);
        } else {
            continue;
        }
        has_given_up = true;
    }
    has_given_up
}

/// Most first tables have no index by date, and are small enough to do without.
fn allow_a_scan(draft: &mut Draft, audit: &Audit, table: &Table) -> bool {
    let is_small =
        table.units <= SMALL_SHARE * table.units_a_question(&Limits::default(), table.read_rate);
    let allows = !draft.may_scan && !audit.reaches_all && is_small;
    draft.may_scan |= allows;
    allows
}

fn membership_doubt(draft: &Draft, audit: &Audit, table: &Table, now: Timestamp) -> Option<String> {
    let meant: BTreeSet<usize> = draft
        .kind
        .items
        .iter()
        .copied()
        .filter(|at| !table.has_expired(*at, now))
        .collect();
    let extra = audit.members.difference(&meant).count();
    let lost = meant.difference(&audit.members).count();
    (extra + lost > 0).then(|| {
        format!(
            "No pattern tells the items of {} from all others: as written, it takes in {extra} that look like another kind, \
             and leaves out {lost} of its own.",
            draft.name
        )
    })
}

fn advise(draft: &mut Draft, audit: Audit, table: &Table) {
    draft.advice.extend(audit.findings);
    if audit.reaches_all {
        return;
    }
    let units = table.units;
    let by_scan =
        format!("With scan = true any question works, for about {units:.0} read units each.");
    let Some(date) = draft.date_field.map(|at| &draft.columns.fields[at]) else {
        draft
            .advice
            .push(format!("A question must name a key. {by_scan}"));
        return;
    };
    let is_plain_date =
        date.ty == Type::Date && date.spelling.is_none() && date.is_whole(&date.stored.path[0]);
    let (attribute, blank, first_step) = if is_plain_date {
        (
            date.stored.path[0].as_str(),
            date.name.clone(),
            String::new(),
        )
    } else {
        let zone = if date.ty == Type::Time { "@UTC" } else { "" };
        (
            "day",
            format!("{}:%Y-%m-%d{zone}", date.name),
            format!(
                "write the UTC day of {} to each item as `day` (YYYY-MM-DD), then ",
                date.name
            ),
        )
    };
    draft.advice.push(format!(
        "No index lists all these items by {}, so a question must name a key. {by_scan} Or {first_step}add an index:\n  \
         aws dynamodb update-table --table-name {} --attribute-definitions AttributeName={attribute},AttributeType=S \
         --global-secondary-index-updates 'Create={{IndexName=DateIndex,KeySchema=[{{AttributeName={attribute},KeyType=HASH}}],Projection={{ProjectionType=ALL}}}}'\n  \
         Its template is partition = {{ {attribute} = \"{{{blank}}}\" }}.",
        date.name, table.name
    ));
}
