//! Quoting and suggesting, for messages that the reader can act on in one try.

/// A name is suggested if its Jaro-Winkler similarity is above this.
const MIN_LIKENESS: f64 = 0.8;

/// "Did you mean x?" where one name is close, and then the names that exist.
pub fn choices<'a>(received: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    let all = names.join(", ");
    match nearest(received, names) {
        _ if all.is_empty() => "There are none.".into(),
        Some(nearest) => format!("Did you mean {nearest}? There are: {all}."),
        None => format!("There are: {all}."),
    }
}

/// The name that `received` is most likely a slip for, if any is close.
pub fn nearest<'a>(received: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let received = excerpt(received).to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&received, &name.to_lowercase());
    let nearest = names
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(nearest) > MIN_LIKENESS).then_some(nearest)
}

/// The start of a text that may be too long to quote whole.
pub fn excerpt(text: &str) -> String {
    shorten(text, 200)
}

/// At most this many characters of a text, and an ellipsis if there were more.
pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A JSON value as text, without the quotes of a string.
pub fn plain(value: &serde_json::Value) -> String {
    match value.as_str() {
        Some(text) => text.to_string(),
        None => value.to_string(),
    }
}

/// A short name for a text, which is the same in every release.
pub fn digest(text: &str) -> String {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(text);
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
