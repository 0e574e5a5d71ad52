//! Log text is full of colons. This tells those that follow a field's name from those that came with pasted text.

use crate::error::Span;
use crate::fields::Fields;
use crate::places;
use crate::scanner::find;
use crate::term::unescape;

/// Whether `name`, which a colon follows, is meant as a field. A column's name always is. So is any other that is
/// written as a term would be, so that a mistyped field is an error and not a search for text.
pub(crate) fn is_field(name: Span<'_>, fields: &dyn Fields) -> bool {
    let (before, after) = (&name.query[..name.start], &name.query[name.end + 1..]);
    let plain = unescape(name.text());
    if before.ends_with(['-', '+']) || places::is_known(&plain, fields) {
        return true;
    }
    // As in `run(Main.java:42)`, `sshd[7]:error`, `addr=db:5432`, `/app/main.py:12` and `C:\Users`.
    let caller = before.strip_suffix('(').and_then(|rest| rest.rsplit([' ', '(', '-']).next());
    let is_argument =
        caller.is_some_and(|word| word.ends_with(char::is_alphanumeric) && !matches!(word, "AND" | "OR" | "NOT"));
    let has_marks = find(name.text(), |character| "[]{}<>=\"',;|".contains(character)).is_some();
    if is_argument || has_marks || name.text().starts_with('/') || after.starts_with('\\') {
        return false;
    }
    let may_be_key = !places::all(&plain, fields).is_empty();
    if after.is_empty() || is_apart(name) {
        // `Exception: no account` and `http.method: GET` look alike. Where there may be such a key, both are sought.
        let next = after.split_whitespace().next().unwrap_or_default();
        let is_value = next.starts_with('"') || next.starts_with(is_start_of_value) && !next.contains([':', '(']);
        return may_be_key && is_value && !matches!(next, "AND" | "OR" | "NOT" | "IN");
    }
    // As in `cannot reach db:5432`.
    let is_sentence =
        name.query.split_whitespace().filter(|word| word.chars().all(char::is_lowercase)).nth(1).is_some();
    let is_address = is_sentence && after.starts_with(|first: char| first.is_ascii_digit());
    may_be_key || !is_address || places::nearest(&plain, places::column_names(fields)).is_some()
}

fn is_start_of_value(first: char) -> bool {
    first.is_alphanumeric() || first == '*'
}

/// Whether a space follows the colon after this name.
pub(crate) fn is_apart(name: Span<'_>) -> bool {
    name.query[name.end + 1..].starts_with(char::is_whitespace)
}
