//! What a number is a number of.

use serde::{Deserialize, Serialize};

/// A field's `unit` in the config, and a column's among a result's `units`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Count,
    Money,
    /// A quotient of like things: 0.25 is a quarter.
    Ratio,
    /// A hundred times a ratio: 25 is a quarter.
    Percent,
    /// An interval, or a number of days.
    Duration,
}
