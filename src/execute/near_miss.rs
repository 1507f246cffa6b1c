//! Turns a literal that nearly matches a stored value into an error, where it would have given a false zero.

use super::Finisher;
use crate::expr::{Expr, Row};
use crate::failure::Failure;
use crate::partial::Figures;
use crate::query::{List, Query, Shape, Watch};
use crate::source::Literals;

pub fn refuse(watches: &[Watch]) -> Result<(), Failure> {
    match watches.iter().find_map(Watch::near_miss) {
        Some(problem) => Err(Failure::Input(problem)),
        None => Ok(()),
    }
}

/// Checks the literals of some expressions against rows that are at hand.
pub fn refuse_among<'e, 'r>(
    expressions: impl IntoIterator<Item = &'e Expr>,
    rows: impl Iterator<Item = Row<'r>>,
) -> Result<(), Failure> {
    let mut watches = Watch::all(expressions, None);
    for row in rows {
        if watches.iter().all(Watch::is_settled) {
            break;
        }
        for watch in &mut watches {
            row.spend(watch.subject.size())?;
            watch.observe(&row);
        }
    }
    refuse(&watches)
}

impl Finisher<'_> {
    pub(super) async fn check_literals(
        &mut self,
        Literals { mut watches, keys }: Literals,
    ) -> Result<(), Failure> {
        refuse(&watches)?;
        if self.coverage.missing_rows().is_some() {
            return Ok(());
        }
        for watch in &mut watches {
            if watch
                .subject
                .as_column()
                .is_some_and(|column| keys.contains(&column))
            {
                self.look_for_other_spellings(watch).await?;
            }
        }
        refuse(&watches)
    }

    /// A read by key sees no row under another spelling of that key, so the likely ones are asked for.
    async fn look_for_other_spellings(&mut self, watch: &mut Watch) -> Result<(), Failure> {
        let dataset = self.query.dataset();
        let spellings = watch.other_spellings(dataset);
        if spellings.is_empty() {
            return Ok(());
        }
        let is_about_it = |condition: &Expr| condition.nodes().any(|node| *node == watch.subject);
        let others = self
            .query
            .filter
            .conjuncts()
            .iter()
            .filter(|condition| !is_about_it(condition))
            .cloned();
        let filter = Expr::all(others.chain([watch.subject.clone().among(spellings)]));
        let one_row = List {
            outputs: Vec::new(),
            order: Vec::new(),
            limit: 1,
            kept: vec![watch.subject.clone()],
        };
        let query = Query::new(
            self.query.access(),
            dataset,
            self.query.dates,
            filter,
            Shape::List(one_row),
        );

        let reading = match self.source.read(&query, &[]).await {
            Ok(reading) => reading,
            Err(Failure::Stopped { shortfall, .. }) => {
                self.coverage.add_flaw(shortfall);
                return Ok(());
            }
            // What is left of the filter bounds no read, so no other spelling can be asked for.
            Err(Failure::Unbounded(_) | Failure::Input(_)) => return Ok(()),
            Err(failure) => return Err(failure),
        };
        if let Some(shortfall) = reading.coverage.missing_rows() {
            self.coverage.add_flaw(shortfall);
        }
        if let Figures::Rows(rows) = reading.partial.figures {
            rows.finish()
                .0
                .iter()
                .flatten()
                .for_each(|stored| watch.observe_value(stored));
        }
        Ok(())
    }
}
