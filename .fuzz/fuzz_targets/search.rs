//! Any search gives an error that points into it, or a condition in which what was typed is only ever a literal.
#![no_main]

use grainlog_fuzz::formats::fields;
use grainlog_search::translate;
use grainlog_types::lexer::{TokenKind, tokens_and_blanks};

const COLUMNS: [(&str, &str); 11] = [
    ("message", "String"),
    ("a", "Nullable(Int64)"),
    ("a_str", "Nullable(String)"),
    ("b", "Float32"),
    ("c", "Bool"),
    ("d", "Array(UInt8)"),
    ("m", "Map(String, String)"),
    ("t", "DateTime64(3)"),
    ("u", "UUID"),
    ("l", "LowCardinality(String)"),
    ("`'", "Date"),
];
/// Every bare word that the translation has reason to write.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "AND", "OR", "NOT", "IS", "NULL", "LIKE", "ILIKE", "true", "false", "inf", "nan", "has", "hasTokenCaseInsensitive",
    "hasShape", "logTemplate", "mapValues", "match", "matchAnyElement", "notEmpty", "toDate", "toFloat32", "toFloat64OrNull", "toString",
];
const SYMBOLS: &[&str] = &["(", ")", "[", "]", ",", "=", "<", "<=", ">", ">=", "-"];

libfuzzer_sys::fuzz_target!(|query: &str| {
    let columns = fields(&COLUMNS);
    let is_column = |name: &str| columns.iter().any(|column| column.name == name);
    match translate(query, &columns) {
        Err(error) => {
            assert!(error.characters.start <= error.characters.end && error.characters.end <= query.chars().count());
        }
        Ok(search) => {
            let (condition, mut depth) = (&search.condition, 0);
            for token in tokens_and_blanks(condition) {
                depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                let is_expected = match token.kind {
                    TokenKind::String | TokenKind::Number | TokenKind::Space => true,
                    // An OR outside brackets would escape a condition that is joined to this one by AND.
                    TokenKind::Word => token.is_any(WORDS) && (depth > 0 || !token.is("OR")),
                    TokenKind::Symbol => token.is_any(SYMBOLS) && depth >= 0,
                    TokenKind::QuotedName => is_column(&token.unquoted()),
                    _ => false,
                };
                assert!(is_expected, "{token:?} in {condition}");
            }
            assert!(depth == 0 && !condition.is_empty(), "{condition}");
            assert!(search.highlights.iter().all(|mark| mark.column.as_deref().is_none_or(is_column) && !mark.text.is_empty()));
        }
    }
});
