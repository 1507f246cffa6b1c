//! What a statement makes of its rows: the `SELECT` around a `FROM` and a `WHERE`.

use super::list;
use super::term::{Form, Term};

#[derive(Default)]
pub struct Select {
    /// Rows that agree in every term come as one.
    pub merges: bool,
    /// Aggregates of the rows that are merged.
    pub figures: Vec<Figure>,
    /// Where rows are merged, each of these must be among the terms.
    pub order: Vec<Sort>,
    pub limit: Option<usize>,
}

pub struct Figure {
    pub function: &'static str,
    pub argument: Term,
    /// That of its value.
    pub form: Form,
}

pub struct Sort {
    pub term: Term,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Sort {
    pub fn ascending(term: Term) -> Self {
        Self {
            term,
            descending: false,
            nulls_first: false,
        }
    }
}

impl Select {
    /// Its columns are the terms, then how many rows one stands for, then the figures.
    pub fn sql(&self, terms: &[&Term], rows: &str) -> String {
        // Each value is worked out once, in an inner `SELECT`, and goes by a name from there on.
        let mut inner = vec!["1 AS one".to_string()];
        let mut known: Vec<String> = Vec::new();
        let mut name_of = |term: &Term| {
            let at = known
                .iter()
                .position(|sql| *sql == term.sql)
                .unwrap_or_else(|| {
                    inner.push(format!("{} AS v{}", term.typed(), known.len()));
                    known.push(term.sql.clone());
                    known.len() - 1
                });
            format!("v{at}")
        };
        let names = Vec::from_iter(terms.iter().map(|term| name_of(term)));
        let mut outputs = Vec::from_iter(
            terms
                .iter()
                .zip(&names)
                .map(|(term, name)| term.form.output(name)),
        );
        outputs.push(if self.merges { "count(*)" } else { "one" }.into());
        for figure in &self.figures {
            outputs.push(figure.form.output(&format!(
                "{}({})",
                figure.function,
                name_of(&figure.argument)
            )));
        }

        let mut clauses = String::new();
        if self.merges && !names.is_empty() {
            clauses += &format!("\nGROUP BY {}", list(&names));
        }
        if !self.order.is_empty() {
            let sorts = self.order.iter().map(|sort| {
                let direction = if sort.descending { "DESC" } else { "ASC" };
                let nulls = if sort.nulls_first { "FIRST" } else { "LAST" };
                format!("{} {direction} NULLS {nulls}", name_of(&sort.term))
            });
            clauses += &format!("\nORDER BY {}", list(sorts));
        }
        if let Some(limit) = self.limit {
            clauses += &format!("\nLIMIT {limit}");
        }
        format!(
            "SELECT {}\nFROM (SELECT {}\n{rows}){clauses}",
            list(outputs),
            list(inner)
        )
    }
}
