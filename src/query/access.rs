//! Which rows one caller may see.

use std::collections::HashMap;

use jiff::Timestamp;

use super::claims::{self, BadClaim, Claims};
use crate::catalog::{Catalog, ColumnId, Dataset, DatasetId, KindTest};
use crate::expr::{Expr, Pattern, Row};
use crate::value::{Day, Number, Value};

/// One caller's right to the catalog's rows, at one moment. A [`View`] can be had from nothing else.
#[derive(Debug)]
pub struct Access<'a> {
    pub catalog: &'a Catalog,
    pub now: Timestamp,
    /// For each dataset that confines this caller, the values of its scope field that they may see, sorted.
    allowed: HashMap<DatasetId, Vec<Value>>,
}

/// A dataset as one caller sees it: the items that are of its kind, have not expired, and are within their scope.
///
/// A source must drop every item that [`View::admits`] does not, before anything else looks at it.
pub struct View<'a> {
    pub dataset: &'a Dataset,
    confinement: Option<Confinement<'a>>,
    kind: Kind<'a>,
    /// Seconds since 1970, as a TTL attribute counts them.
    now: Number,
}

/// What tells a dataset's items from others that are kept with them.
pub struct Kind<'a>(Vec<(&'a KindTest, Vec<Pattern>)>);

#[derive(Clone, Copy)]
struct Confinement<'a> {
    column: ColumnId,
    allowed: &'a [Value],
}

impl<'a> Access<'a> {
    pub fn of(catalog: &'a Catalog, claims: &Claims, now: Timestamp) -> Result<Self, BadClaim> {
        let mut allowed = HashMap::new();
        for dataset in &catalog.datasets {
            let Some(scope) = &dataset.scope else {
                continue;
            };
            let column = &dataset.columns[scope.column];
            let texts = claims::values(claims, scope, column)?;
            if scope.all.as_ref().is_some_and(|all| texts.contains(all)) {
                continue;
            }
            let mut values: Vec<Value> = texts
                .iter()
                .filter_map(|text| Value::parse(text, column.ty, &catalog.zone))
                .collect();
            if values.is_empty() {
                return Err(BadClaim::Missing(scope.claim.clone()));
            }
            values.sort();
            allowed.insert(dataset.id, values);
        }
        Ok(Self {
            catalog,
            now,
            allowed,
        })
    }

    /// Every row, whatever its scope. It is for work whose rows reach no caller.
    pub fn unconfined(catalog: &'a Catalog, now: Timestamp) -> Self {
        Self {
            catalog,
            now,
            allowed: HashMap::new(),
        }
    }

    pub fn today(&self) -> Day {
        self.catalog.day_at(self.now)
    }

    /// A confined caller is not told how much was read, since that counts other people's rows.
    pub fn is_confined(&self) -> bool {
        !self.allowed.is_empty()
    }

    pub fn view<'v>(&'v self, dataset: &'v Dataset) -> View<'v> {
        let scope_and_values = dataset.scope.as_ref().zip(self.allowed.get(&dataset.id));
        View {
            dataset,
            confinement: scope_and_values.map(|(scope, allowed)| Confinement {
                column: scope.column,
                allowed,
            }),
            kind: Kind::of(dataset),
            now: self.now.as_second().into(),
        }
    }
}

impl View<'_> {
    /// The columns that [`View::admits`] looks at.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        let tested = self.dataset.kind_tests.iter().map(|test| test.column);
        tested
            .chain(self.dataset.ttl)
            .chain(self.confinement.map(|confinement| confinement.column))
    }

    /// A row whose TTL is no later than this has expired.
    pub fn now(&self) -> &Number {
        &self.now
    }

    /// The caller's scope as a condition, which a source may use as a key.
    pub fn scope_condition(&self) -> Option<Expr> {
        let Confinement { column, allowed } = self.confinement?;
        Some(Expr::Column(column).among(allowed.to_vec()))
    }

    #[inline]
    pub fn admits(&self, row: &Row) -> bool {
        self.is_in_scope(row) && self.kind.admits(row) && !self.has_expired(row)
    }

    #[inline]
    fn is_in_scope(&self, row: &Row) -> bool {
        self.confinement
            .is_none_or(|Confinement { column, allowed }| {
                allowed.binary_search(row.column(column)).is_ok()
            })
    }

    /// A TTL of 0 is the usual way to write "never".
    #[inline]
    fn has_expired(&self, row: &Row) -> bool {
        let expiry = self.dataset.ttl.map(|column| row.column(column));
        matches!(expiry, Some(Value::Number(expiry)) if *expiry > Number::ZERO && *expiry <= self.now)
    }
}

impl<'a> Kind<'a> {
    pub fn of(dataset: &'a Dataset) -> Self {
        let with_patterns = |test: &'a KindTest| {
            let patterns = test
                .patterns
                .iter()
                .map(|texts| Pattern::of_stretches(texts));
            (test, patterns.collect())
        };
        Self(dataset.kind_tests.iter().map(with_patterns).collect())
    }

    #[inline]
    pub fn admits(&self, row: &Row) -> bool {
        self.0.iter().all(|(test, patterns)| {
            let fits =
                matches!(row.column(test.column), Value::Text(text) if patterns.iter().any(|pattern| pattern.matches(text)));
            fits == test.must_fit
        })
    }
}
