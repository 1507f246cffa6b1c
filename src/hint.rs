//! Quoting and suggesting, for messages that the reader can act on in one try.

/// "Did you mean x?" where one name is close, and then the names that exist.
pub fn choices<'a>(received: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let (received, names): (_, Vec<_>) = (
        excerpt(received).to_lowercase(),
        names.into_iter().collect(),
    );
    let likeness = |name: &&str| strsim::jaro_winkler(&received, &name.to_lowercase());
    let nearest = names
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        None => "There are none.".into(),
        Some(name) if likeness(&name) > 0.8 => {
            format!("Did you mean {name}? There are: {}.", names.join(", "))
        }
        Some(_) => format!("There are: {}.", names.join(", ")),
    }
}

/// The start of a text that may be too long to quote whole.
pub fn excerpt(text: &str) -> String {
    shorten(text, 200)
}

pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A JSON value as text, without the quotes of a string.
pub fn plain(value: &serde_json::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}
