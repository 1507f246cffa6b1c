//! Reads a query's rows of some days from the copy, in two steps: Athena runs the statements, and then their results
//! become partial figures. The live days are read meanwhile, since the second step needs their groups.

use std::fmt;

use futures::future::try_join_all;
use jiff::Timestamp;

use super::figures::{Gatherer, Rest};
use super::result::{Dropped, Statement};
use super::split::Split;
use super::sql::{Form, Select, Sort, Term};
use super::{Copied, Copies, Fault, ScanMeter, Trouble};
use crate::coverage::Coverage;
use crate::expr::{Expr, SortKey};
use crate::live::LiveTables;
use crate::partial::{Figures, FirstRows, Partial, Position};
use crate::query::{List, Query, Shape, Step};

/// One call's way to the copies.
pub struct CopyReader<'a> {
    pub copies: &'a Copies,
    pub copied: &'a Copied,
    pub meter: &'a ScanMeter,
    /// For links to tables that have no copy.
    pub live: &'a LiveTables<'a>,
}

/// A query with its statements: all that is settled before Athena is asked.
pub struct CopyRead<'a, 'q> {
    query: &'q Query<'q>,
    statement: Statement<'a>,
    shape: RestOfShape<'a, 'q>,
}

enum RestOfShape<'a, 'q> {
    Groups(&'q Step, Rest),
    List {
        list: &'q List,
        order: Vec<SortKey>,
        kept: Vec<Expr>,
        /// Where SQL picks the first rows, the statement that counts all of them.
        count: Option<Box<Statement<'a>>>,
    },
}

impl CopyReader<'_> {
    pub(super) async fn run(&self, sql: &str) -> Result<String, Trouble> {
        self.meter.run(&self.copies.store.athena, sql).await
    }
}

impl<'a, 'q: 'a> CopyRead<'a, 'q> {
    /// `days` is the condition that keeps to the copy's days.
    pub fn new(
        copied: &'a Copied,
        query: &'q Query<'q>,
        days: Option<&Expr>,
    ) -> Result<Self, Fault> {
        let dates = query.dates.map(|dates| dates.condition(query.dataset()));
        let conditions = days.cloned().into_iter().chain(dates);
        let conditions = Expr::all(conditions.chain([query.filter.clone()]));
        let mut split = Split::new(copied, query, &conditions)?;
        match &query.shape {
            Shape::Groups(steps) => {
                let (rest, select) = Rest::of(&steps[0], &mut split);
                Ok(Self {
                    query,
                    statement: Statement::new(split, &select)?,
                    shape: RestOfShape::Groups(&steps[0], rest),
                })
            }
            Shape::List(list) => Self::of_list(
                query,
                list,
                split,
                Split::of_matches(copied, query, &conditions),
            ),
        }
    }

    /// SQL picks the first rows if it can both tell the matching ones and sort them. Otherwise all that may match come.
    fn of_list(
        query: &'q Query<'q>,
        list: &'q List,
        candidates: Split<'a>,
        matches: Option<Split<'a>>,
    ) -> Result<Self, Fault> {
        let sorted = matches.and_then(|mut matches| Some((sorts_of(list, &mut matches)?, matches)));
        let mut select = Select::default();
        let (mut split, count) = match sorted {
            Some((sorts, matches)) => {
                select.order = sorts;
                select.limit = Some(list.limit);
                let merged = Select {
                    merges: true,
                    ..Select::default()
                };
                (
                    matches,
                    Some(Box::new(Statement::new(candidates, &merged)?)),
                )
            }
            None => (candidates, None),
        };
        select.order.extend(tie_breakers(&mut split));

        let rest_of_key = |key: &SortKey| SortKey {
            expr: split.rest_of(&key.expr),
            ..*key
        };
        let order = list.order.iter().map(rest_of_key).collect();
        let kept = list.kept.iter().map(|expr| split.rest_of(expr)).collect();
        Ok(Self {
            query,
            statement: Statement::new(split, &select)?,
            shape: RestOfShape::List {
                list,
                order,
                kept,
                count,
            },
        })
    }

    /// The watermark of the oldest copy that it reads.
    pub fn as_of(&self) -> Timestamp {
        self.watermarks().fold(Timestamp::MAX, Timestamp::min)
    }

    pub fn watermarks(&self) -> impl Iterator<Item = Timestamp> {
        self.statements().flat_map(Statement::watermarks)
    }

    fn statements(&self) -> impl Iterator<Item = &Statement<'a>> {
        let count = match &self.shape {
            RestOfShape::List { count, .. } => count.as_deref(),
            RestOfShape::Groups(..) => None,
        };
        [&self.statement].into_iter().chain(count)
    }

    /// Gives the URLs of the results.
    pub async fn run(&self, reader: &CopyReader<'_>) -> Result<Vec<String>, Trouble> {
        let running = Vec::from_iter(self.statements().map(|statement| statement.run(reader)));
        try_join_all(running).await
    }

    /// The copy's figures, to be merged with `live`'s, and a coverage that holds only the values that were skipped.
    pub async fn gather(
        &self,
        reader: &CopyReader<'_>,
        urls: &[String],
        live: Option<&Partial<'q>>,
    ) -> Result<(Partial<'q>, Coverage), Trouble> {
        let workspace = reader.live.workspace;
        let (figures, Dropped { left_out, coverage }) = match &self.shape {
            RestOfShape::Groups(step, rest) => {
                let live = live.and_then(|live| match &live.figures {
                    Figures::Groups(groups) => Some(groups),
                    Figures::Rows(_) => None,
                });
                let mut gatherer = Gatherer::new(self.query, step, rest, live, workspace);
                let dropped = self
                    .statement
                    .read(reader, &urls[0], |matched| gatherer.add(matched))
                    .await?;
                (Figures::Groups(gatherer.finish()?), dropped)
            }
            RestOfShape::List {
                list,
                order,
                kept,
                count,
            } => {
                let mut rows = FirstRows::new(list, &workspace.memory);
                let mut position = Position::default();
                let adding = self.statement.read(reader, &urls[0], |matched| {
                    position.row += 1;
                    Ok(rows.add_by(order, kept, &matched.row, position)?)
                });
                let mut dropped = adding.await?;
                if let Some(count) = count {
                    let mut all = 0;
                    let counting = count.read(reader, &urls[1], |matched| {
                        all += matched.times;
                        Ok(())
                    });
                    dropped = counting.await?;
                    rows.set_count(Some(all as usize));
                }
                (Figures::Rows(rows), dropped)
            }
        };
        Ok((Partial { figures, left_out }, coverage))
    }
}

fn sorts_of(list: &List, split: &mut Split) -> Option<Vec<Sort>> {
    let sort = |key: &SortKey| {
        Some(Sort {
            term: split.relation.exactly(&key.expr)?,
            descending: key.descending,
            nulls_first: key.nulls_first,
        })
    };
    list.order.iter().map(sort).collect()
}

/// Rows that tie come oldest first, as from a date index, and always in the same order.
fn tie_breakers(split: &mut Split) -> Vec<Sort> {
    let dataset = split.query.dataset();
    let dates = dataset
        .date_field
        .into_iter()
        .flat_map(|own| dataset.calendar(own).columns());
    let mut terms =
        Vec::from_iter(dates.filter_map(|column| split.relation.exactly(&Expr::Column(column))));
    terms.push(Term::new(Form::Text, "r.id"));
    terms.extend(dataset.is_lines().then(|| Term::integer(9, "l.number")));
    terms.into_iter().map(Sort::ascending).collect()
}

impl fmt::Display for CopyRead<'_, '_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.statements()
            .try_for_each(|statement| writeln!(out, "{};", statement.sql))
    }
}
