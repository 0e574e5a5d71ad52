//! Writing the search language, so that names and values stay names and values.

/// A term that finds just the rows whose field has this value as text. The field may be a column of any scalar type,
/// the message among them, or a map's entry, named `key` or `map.key`. A time is ISO 8601.
///
/// ```
/// assert_eq!(grainlog_search::term_for("user name", r#"a "b""#), r#"user\ name:="a \"b\"""#);
/// ```
pub fn term_for(field_name: &str, value: &str) -> String {
    format!("{}:={}", escape_name(field_name), phrase(value))
}

/// Any text, in quotes.
pub fn phrase(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', r#"\""#))
}

/// A field's name, as a term starts with it.
pub fn escape_name(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        let is_plain = match character {
            '0'..='9' | '.' | '-' => !escaped.is_empty(),
            _ => character.is_alphanumeric() || matches!(character, '_' | '@'),
        };
        escaped.extend((!is_plain).then_some('\\').into_iter().chain([character]));
    }
    escaped
}

/// A backslash makes any character ordinary.
pub(crate) fn unescape(written: &str) -> String {
    let mut characters = written.chars();
    std::iter::from_fn(|| characters.next().map(|first| if first == '\\' { characters.next() } else { Some(first) })?)
        .collect()
}
