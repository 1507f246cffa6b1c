//! Which items a caller may see. Every read passes its items through a [`Guard`], below the tools.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use crate::catalog::{Catalog, ColumnId, Dataset, Mark};
use crate::expr::{Expr, Pattern, Row};
use crate::hint;
use crate::value::{Number, Value};

/// What the gateway's authorizer says of the caller.
pub type Claims = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum BadClaim {
    #[error(
        "This data is confined by the claim {0}, and the request brings none. On the command line, add --claim {0}=VALUE."
    )]
    Missing(String),
    #[error(
        "The claim {0} has a comma and a space, so it could be one value or several. Make it a JSON list."
    )]
    Ambiguous(String),
}

/// For each confined dataset, the values of its scope field that one caller may see, sorted.
#[derive(Debug, Default)]
pub struct Scopes(HashMap<String, Vec<Value>>);

impl Scopes {
    pub fn of(catalog: &Catalog, claims: &Claims) -> Result<Self, BadClaim> {
        let mut scopes = HashMap::new();
        for dataset in &catalog.datasets {
            let Some(scope) = &dataset.scope else {
                continue;
            };
            let claim = claims.get(&scope.claim).map_or("", String::as_str);
            // An IAM name may hold a comma, and so may a value that the config lists.
            let is_one = scope.claim.starts_with("iam:")
                || dataset.columns[scope.column]
                    .values
                    .contains(&Value::Text(claim.into()));
            let texts = if is_one && !claim.is_empty() {
                Some(vec![claim.into()])
            } else {
                claim_values(claim)
            };
            let texts = texts.ok_or_else(|| BadClaim::Ambiguous(scope.claim.clone()))?;
            if scope.all.as_ref().is_some_and(|all| texts.contains(all)) {
                continue;
            }
            let ty = dataset.columns[scope.column].ty;
            let mut values: Vec<_> = texts
                .iter()
                .filter_map(|text| Value::parse(text, ty, &catalog.zone))
                .collect();
            if values.is_empty() {
                return Err(BadClaim::Missing(scope.claim.clone()));
            }
            values.sort();
            scopes.insert(dataset.name.clone(), values);
        }
        Ok(Self(scopes))
    }

    /// A confined caller is not told how much was read, since that counts other people's rows.
    pub fn is_confined(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn guard<'a>(&'a self, dataset: &'a Dataset, now: Timestamp) -> Guard<'a> {
        let scope = dataset
            .scope
            .as_ref()
            .zip(self.0.get(&dataset.name))
            .map(|(scope, values)| (scope.column, &values[..]));
        let marks = dataset
            .marks
            .iter()
            .map(|mark| (mark, Pattern::of_stretches(&mark.stretches)))
            .collect();
        Guard {
            marks,
            ttl: dataset.ttl,
            scope,
            now: now.as_second().into(),
        }
    }
}

/// Claims arrive as text: a list is JSON, `a,b` from a REST API, or `[a b]` from an HTTP API.
/// `None` for a text such as `Acme, Inc.`, which split would open another tenant's rows.
fn claim_values(claim: &str) -> Option<Vec<String>> {
    if let Ok(list) = serde_json::from_str::<Vec<serde_json::Value>>(claim) {
        return Some(list.iter().map(hint::plain).collect());
    }
    let values: Vec<_> = match claim
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(list) => list.split([' ', ',']).collect(),
        None if claim.contains(", ") => return None,
        None => claim.split(',').collect(),
    };
    Some(
        values
            .into_iter()
            .map(str::trim)
            .filter(|value| !value.is_empty())
            .map(String::from)
            .collect(),
    )
}

/// Lets through the items that are of the dataset's kind, not expired, and the caller's to see.
pub struct Guard<'a> {
    marks: Vec<(&'a Mark, Pattern)>,
    ttl: Option<ColumnId>,
    scope: Option<(ColumnId, &'a [Value])>,
    now: Number,
}

impl Guard<'_> {
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.marks
            .iter()
            .map(|(mark, _)| mark.column)
            .chain(self.ttl)
            .chain(self.scope.map(|(column, _)| column))
    }

    /// The scope as a condition, which the planner may use as a key.
    pub fn condition(&self) -> Option<Expr> {
        self.scope
            .map(|(column, values)| Expr::Column(column).among(values.to_vec()))
    }

    #[inline]
    pub fn admits(&self, row: &Row) -> bool {
        let marked = |(mark, pattern): &(&Mark, Pattern)| {
            mark.is_wanted
                == matches!(row.column(mark.column), Value::Text(text) if pattern.matches(text))
        };
        // A TTL of 0 is the usual way to write "never".
        let expired = |column| matches!(row.column(column), Value::Number(at) if *at > Number::ZERO && *at <= self.now);
        self.scope
            .is_none_or(|(column, values)| values.binary_search(row.column(column)).is_ok())
            && self.marks.iter().all(marked)
            && !self.ttl.is_some_and(expired)
    }
}
