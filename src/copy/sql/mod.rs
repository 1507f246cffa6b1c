//! SQL for Athena, for exactly those expressions that it computes as `expr` does.
//!
//! Every number, date and time is a whole number there, whose size is known beforehand. So nothing can be rounded or
//! overflow, and neither Athena's decimals nor its time zones have a say.

mod relation;
mod select;
mod table;
mod term;
mod translate;

pub use relation::Relation;
pub use select::{Figure, Select, Sort};
pub use table::Line;
pub use term::{Form, Term, text};
pub use translate::like;

pub fn all(conditions: impl IntoIterator<Item = String>) -> String {
    joined(conditions, " AND ", "true")
}

pub fn any(conditions: impl IntoIterator<Item = String>) -> String {
    joined(conditions, " OR ", "false")
}

fn joined(conditions: impl IntoIterator<Item = String>, operator: &str, if_none: &str) -> String {
    let conditions = Vec::from_iter(conditions);
    if conditions.is_empty() {
        return if_none.into();
    }
    format!("({})", conditions.join(operator))
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
