//! Terms that find the messages of a pattern.

use grainlog_types::lexer::quote_string;

use crate::sql::{Sql, like_pattern};

const VARIABLE: &str = "<*>";

/// The test of a message that a field with a meaning of its own stands for. It is given the message's SQL, and the term's text.
pub(crate) fn test_named(field: &str) -> Option<fn(&str, &str) -> Sql> {
    match field {
        "_pattern" => Some(has_template),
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
