//! Which items a caller may see. Every read passes its items through a [`Guard`], below the tools.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use crate::catalog::{Catalog, ColumnId, Dataset, Mark};
use crate::expr::{Expr, Row};
use crate::value::{Number, Value};

/// What the gateway's authorizer says of the caller.
pub type Claims = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
#[error("This data is confined by the claim {0}, and the request brings none.")]
pub struct NoClaim(pub String);

/// For each confined dataset, the values of its scope field that one caller may see, sorted.
#[derive(Debug, Default)]
pub struct Scopes(HashMap<String, Vec<Value>>);

impl Scopes {
    pub fn of(catalog: &Catalog, claims: &Claims) -> Result<Self, NoClaim> {
        let mut scopes = HashMap::new();
        for dataset in &catalog.datasets {
            let Some(scope) = &dataset.scope else { continue };
            let texts = claims.get(&scope.claim).map(|claim| claim_values(claim)).unwrap_or_default();
            if scope.all.as_ref().is_some_and(|all| texts.contains(all)) {
                continue;
            }
            let ty = dataset.columns[scope.column].ty;
            let mut values: Vec<_> = texts.iter().filter_map(|text| Value::parse(text, ty, &catalog.zone)).collect();
            if values.is_empty() {
                return Err(NoClaim(scope.claim.clone()));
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
        let scope =
            dataset.scope.as_ref().zip(self.0.get(&dataset.name)).map(|(scope, values)| (scope.column, &values[..]));
        Guard { marks: &dataset.marks, ttl: dataset.ttl, scope, now: now.as_second().into() }
    }
}

/// Claims arrive as text: a list is JSON, `a,b` from a REST API, or `[a b]` from an HTTP API.
fn claim_values(claim: &str) -> Vec<String> {
    if let Ok(list) = serde_json::from_str::<Vec<serde_json::Value>>(claim) {
        return list.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect();
    }
    let values: Vec<_> = match claim.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(list) => list.split([' ', ',']).collect(),
        None => claim.split(',').collect(),
    };
    values.into_iter().map(str::trim).filter(|value| !value.is_empty()).map(String::from).collect()
}

/// Lets through the items that are of the dataset's kind, not expired, and the caller's to see.
pub struct Guard<'a> {
    marks: &'a [Mark],
    ttl: Option<ColumnId>,
    scope: Option<(ColumnId, &'a [Value])>,
    now: Number,
}

impl Guard<'_> {
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.marks.iter().map(|mark| mark.column).chain(self.ttl).chain(self.scope.map(|(column, _)| column))
    }

    /// The scope as a condition, which the planner may use as a key.
    pub fn condition(&self) -> Option<Expr> {
        self.scope.map(|(column, values)| Expr::Column(column).among(values.to_vec()))
    }

    #[inline]
    pub fn admits(&self, row: &Row) -> bool {
        let marked = |mark: &Mark| match row.column(mark.column) {
            Value::Text(text) if mark.is_prefix => text.starts_with(&mark.text),
            Value::Text(text) => *text == mark.text,
            _ => false,
        };
        // A TTL of 0 is the usual way to write "never".
        let expired = |column| matches!(row.column(column), Value::Number(at) if *at > Number::ZERO && *at <= self.now);
        self.scope.is_none_or(|(column, values)| values.binary_search(row.column(column)).is_ok())
            && self.marks.iter().all(marked)
            && !self.ttl.is_some_and(expired)
    }
}
