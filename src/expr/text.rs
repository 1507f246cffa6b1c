//! The functions of texts. Each counts in characters, as PostgreSQL's do.

use compact_str::CompactString;

use super::EvalError;

/// A text that is worked out may be this long. Joining a text to itself through aliases doubles it each time.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub fn require_short_text(bytes: usize) -> Result<(), EvalError> {
    if bytes > MAX_TEXT_BYTES {
        return Err(EvalError::LongText);
    }
    Ok(())
}

pub fn joined(a: &str, b: &str) -> Result<CompactString, EvalError> {
    require_short_text(a.len() + b.len())?;
    Ok(CompactString::from_iter([a, b]))
}

pub fn replaced(text: &str, from: &str, to: &str) -> Result<CompactString, EvalError> {
    if from.is_empty() {
        return Ok(text.into());
    }
    require_short_text(
        text.len() + text.matches(from).count() * to.len().saturating_sub(from.len()),
    )?;
    Ok(text.replace(from, to).into())
}

/// A part that is not there is empty.
pub fn part<'t>(text: &'t str, separator: &str, number: i64) -> &'t str {
    let parts: Vec<&str> = if separator.is_empty() {
        vec![text]
    } else {
        text.split(separator).collect()
    };
    let at = if number > 0 {
        number - 1
    } else {
        parts.len() as i64 + number
    };
    usize::try_from(at)
        .ok()
        .and_then(|at| parts.get(at))
        .unwrap_or(&"")
}

pub fn position(text: &str, sought: &str) -> i64 {
    text.find(sought)
        .map_or(0, |at| text[..at].chars().count() as i64 + 1)
}

pub fn left(text: &str, count: i64) -> CompactString {
    text.chars().take(kept(text, count)).collect()
}

pub fn right(text: &str, count: i64) -> CompactString {
    text.chars()
        .skip(text.chars().count() - kept(text, count))
        .collect()
}

/// A negative count means all but that many characters.
fn kept(text: &str, count: i64) -> usize {
    let length = text.chars().count() as i64;
    (if count < 0 { length + count } else { count }).clamp(0, length) as usize
}
