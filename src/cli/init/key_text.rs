//! The pieces of a key such as `ORDER#17#LINE#2`, in which fixed words and values take turns.

use super::names::is_one_of;

const LONGEST_WORD: usize = 30;

/// The sign between a key's pieces. A colon counts only after a word, since times have colons too.
pub fn separator(key: &str) -> char {
    let starts_with_word_and_colon = key
        .split_once(':')
        .is_some_and(|(first, rest)| is_word(first) && !rest.starts_with("//"));
    match key.chars().find(|sign| "#|".contains(*sign)) {
        Some(sign) => sign,
        None if starts_with_word_and_colon => ':',
        None => '#',
    }
}

/// A separator at the start, as in `#METADATA#1`, parts nothing.
pub fn pieces(key: &str) -> Vec<&str> {
    let separator = separator(key);
    key.trim_start_matches(separator).split(separator).collect()
}

pub fn is_word(piece: &str) -> bool {
    piece.len() <= LONGEST_WORD
        && piece.contains(|c: char| c.is_ascii_alphabetic())
        && piece
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "_-$".contains(c))
}

pub fn is_in_capitals(word: &str) -> bool {
    !word.contains(char::is_lowercase)
}

/// The letters that start an id such as `Ticket100` or `USER_7`, or a word.
pub fn leading_letters(piece: &str) -> &str {
    &piece[..piece
        .find(|c: char| !c.is_ascii_alphabetic())
        .unwrap_or(piece.len())]
}

/// A word for the one item that describes its partition. It says nothing of what that is.
pub fn is_placeholder(word: &str) -> bool {
    is_one_of(
        word,
        "meta metadata info detail details profile root header main latest current v a",
    )
}

/// A word for where an item stands, as in `OPEN#2026-12-01`. Other items will have others.
pub fn is_a_state(word: &str) -> bool {
    is_one_of(
        word,
        "open closed pending active inactive new paid unpaid shipped delivered cancelled canceled returned done failed \
        completed processing unprocessed queued approved rejected draft published archived unread",
    )
}

/// Whether a word, in a place where one is due, can only be fixed text. `next` is the piece after it.
pub fn is_label(word: &str, next: Option<&str>, is_partition: bool) -> bool {
    let Some(next) = next else { return false };
    // As in `tokyo#2026-12-01`.
    let is_before_a_date = next
        .get(..7)
        .is_some_and(|month| format!("{month}-01").parse::<jiff::civil::Date>().is_ok());
    let may_be_a_value =
        is_partition && is_before_a_date && word.len() > 2 && !is_in_capitals(word);
    is_word(word) && !may_be_a_value && !is_a_state(word)
}

/// Patterns that `key` fits and that keys of another kind may not, the widest first.
pub fn patterns(key: &str) -> [String; 2] {
    let separator = separator(key).to_string();
    let each = |keep: &dyn Fn(usize, &str) -> String| {
        let signs = &key[..key.len() - key.trim_start_matches(&separator).len()];
        let kept: Vec<String> = pieces(key)
            .into_iter()
            .enumerate()
            .map(|(at, piece)| keep(at, piece))
            .collect();
        format!("{signs}{}", kept.join(&separator))
    };
    let words_in_turn = |at: usize, piece: &str| {
        if at.is_multiple_of(2) && is_word(piece) {
            piece.into()
        } else {
            "*".into()
        }
    };
    let every_start = |_, piece: &str| {
        if is_word(piece) {
            piece.into()
        } else {
            format!("{}*", leading_letters(piece))
        }
    };
    [each(&words_in_turn), each(&every_start)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_times_colons_part_nothing() {
        assert_eq!(pieces("order:17"), ["order", "17"]);
        assert_eq!(pieces("2026-12-01T10:00:00Z"), ["2026-12-01T10:00:00Z"]);
        assert_eq!(
            pieces("#note#2026-12-01T10:00"),
            ["note", "2026-12-01T10:00"]
        );
    }

    #[test]
    fn patterns_keep_words_and_then_the_starts_of_ids() {
        assert_eq!(
            patterns("ORDER#a17#LINE#2"),
            ["ORDER#*#LINE#*", "ORDER#a*#LINE#*"]
        );
        assert_eq!(patterns("Ticket100"), ["*", "Ticket*"]);
    }
}
