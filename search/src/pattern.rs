//! Terms that find the messages of a pattern.

use grainlog_types::lexer::quote_string;

use crate::sql::{Sql, like_pattern};

const VARIABLE: &str = "<*>";
/// Of a pattern's words, so many are sought in the index.
const INDEXED_WORDS: usize = 2;

/// The test of a message that a field with a meaning of its own stands for. It is given the message's SQL, and the term's text.
pub(crate) fn test_named(field: &str) -> Option<fn(&str, &str) -> Sql> {
    match field {
        "_pattern" => Some(has_template),
        "_shape" => Some(has_shape),
        _ => None,
    }
}

/// `_pattern:"took <*> ms"` finds the messages of a template.
fn has_template(message: &str, template: &str) -> Sql {
    let pattern = like_pattern(&template.split(VARIABLE).collect::<Vec<_>>());
    // LIKE is for the index, and alone would take any words for a variable.
    let exact = format!("logTemplate({message}) = {}", quote_string(template));
    Sql::All(vec![Sql::ColumnTest(format!("{message} LIKE {pattern}")), Sql::ColumnTest(exact)])
}

/// `_shape:"user <_> left after <*>"` finds the messages of a pattern.
fn has_shape(message: &str, pattern: &str) -> Sql {
    // A shape's words are words of its messages, so these only let the index rule granules out.
    let is_plain = |word: &&str| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let mut words: Vec<_> = pattern.split([' ', ':', '=', ',', '(', ')', '"']).filter(is_plain).collect();
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    let indexed = words.iter().take(INDEXED_WORDS).map(|word| format!("hasWords({message}, '{word}')"));
    Sql::All(indexed.chain([format!("hasShape({message}, {})", quote_string(pattern))]).map(Sql::ColumnTest).collect())
}
