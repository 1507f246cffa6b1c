//! Shows a query's watches the stored texts in the copy that match their literals, or nearly do.

use std::pin::pin;

use futures::TryStreamExt;
use futures::future::try_join_all;

use super::sql::{self, Form, Relation};
use super::{CopyReader, Trouble, athena};
use crate::expr::Expr;
use crate::query::{Query, Watch};

/// A watch on more literals than this is on a list of ids, which nobody mistypes.
const MOST_LITERALS: usize = 500;

impl CopyReader<'_> {
    /// `days` is the condition that keeps to the copy's days.
    pub async fn settle(
        &self,
        query: &Query<'_>,
        days: Option<&Expr>,
        watches: &mut [Watch],
    ) -> Result<(), Trouble> {
        let is_open =
            |watch: &&mut Watch| !watch.is_settled() && watch.loose_forms().len() <= MOST_LITERALS;
        // Those on a line's fields need a row for each line, and the others do not.
        let columns = &query.dataset().columns;
        let (of_lines, of_items): (Vec<_>, Vec<_>) =
            watches.iter_mut().filter(is_open).partition(|watch| {
                watch
                    .subject
                    .columns()
                    .any(|column| columns[column].per_line)
            });
        try_join_all([
            self.show(query, days, of_items, false),
            self.show(query, days, of_lines, true),
        ])
        .await?;
        Ok(())
    }

    async fn show(
        &self,
        query: &Query<'_>,
        days: Option<&Expr>,
        mut watches: Vec<&mut Watch>,
        is_of_lines: bool,
    ) -> Result<(), Trouble> {
        let Some(mut relation) = Relation::of(self.copied, query, is_of_lines) else {
            return Ok(());
        };
        let mut subjects = Vec::new();
        watches.retain(|watch| {
            let texts = Subject::of(&watch.subject, &mut relation);
            subjects.extend(texts.clone());
            texts.is_some()
        });
        if watches.is_empty() {
            return Ok(());
        }
        let days = days.and_then(|days| relation.exactly(days));
        let sql = statement(
            &watches,
            &subjects,
            &relation.sql(),
            &sql::all(days.map(|days| days.sql)),
        );
        let url = self.run(&sql).await?;

        let mut rows = pin!(athena::rows(&self.copies.store.bucket, &url));
        while let Some(records) = rows.try_next().await? {
            for record in &records {
                let watch = record
                    .get(0)
                    .and_then(|number| watches.get_mut(number.parse::<usize>().ok()?));
                if let Some((watch, value)) =
                    watch.zip(record.get(1).and_then(|field| Form::Text.read(field)))
                {
                    watch.observe_value(&value);
                }
            }
        }
        Ok(())
    }
}

/// SQL for the text that a subject is, or for an array of those that it holds.
#[derive(Clone)]
enum Subject {
    Text(String),
    Texts(String),
}

impl Subject {
    fn of(subject: &Expr, relation: &mut Relation) -> Option<Self> {
        match relation.exactly(subject) {
            Some(term) => (term.form == Form::Text).then_some(Self::Text(term.sql)),
            None => relation.table.texts(subject.as_column()?).map(Self::Texts),
        }
    }

    fn sql(&self) -> &str {
        let (Self::Text(sql) | Self::Texts(sql)) = self;
        sql
    }

    /// An array of its texts, each beside the watch's number, once the subject goes by `name`.
    fn tagged(&self, name: &str, number: usize) -> String {
        match self {
            Self::Text(_) => format!("ARRAY[ROW({number}, {name})]"),
            Self::Texts(_) => {
                format!("transform(coalesce({name}, ARRAY[]), text -> ROW({number}, text))")
            }
        }
    }
}

/// For each watch, the least text of each kind: each that is nearly a literal is a kind, and so are those that fit the
/// same patterns.
fn statement(watches: &[&mut Watch], subjects: &[Subject], from: &str, condition: &str) -> String {
    let folded = "lower(normalize(stored, NFKC))";
    let loose = format!(r"regexp_replace({folded}, '[\s\p{{Z}}]', '')");
    let mut kinds = vec!["watch".to_string()];
    let mut named = Vec::new();
    let mut tagged = Vec::new();
    for (number, (watch, subject)) in watches.iter().zip(subjects).enumerate() {
        named.push(format!("{} AS s{number}", subject.sql()));
        tagged.push(subject.tagged(&format!("s{number}"), number));
        let mut near = Vec::from_iter(
            watch
                .literals()
                .map(|text| format!("stored = {}", sql::text(text))),
        );
        near.extend(
            watch
                .loose_forms()
                .map(|text| format!("{loose} = {}", sql::text(text))),
        );
        kinds.push(format!(
            "if(watch = {number} AND {}, stored)",
            sql::any(near)
        ));
        for (exact, loosened) in watch.patterns() {
            kinds.push(format!(
                "watch = {number} AND {}",
                sql::like("stored", exact)
            ));
            kinds.push(format!(
                "watch = {number} AND {}",
                sql::like(folded, loosened)
            ));
        }
    }
    format!(
        "SELECT watch, {}\nFROM (SELECT DISTINCT {}\nFROM {from}\nWHERE {condition})\n\
         CROSS JOIN UNNEST({}) AS w (watch, stored)\nGROUP BY {}",
        Form::Text.output("min(stored)"),
        sql::list(named),
        tagged.join(" || "),
        sql::list(kinds),
    )
}
