//! Searching text: tokens, patterns, templates, and the token index that ties them together.

mod base64;
mod field;
mod filler;
mod fragment;
mod id_table;
mod layout;
mod marker;
mod pattern;
mod phrase;
mod re2;
mod regex_literals;
mod script;
mod search;
pub mod shape;
mod stored_token;
pub mod template;
mod terms;
mod tokenizer;
mod uuid;
mod variables;
mod word_list;

pub use pattern::{Pattern, PatternError, compile_regex, escape_like};
pub(crate) use search::{TextSearch, longest_variable_hash};
pub use stored_token::{StoredToken, TokenPlaces};
pub use terms::{RunTerms, TemplateTerms, TermIndex, TermIndexBuilder, TermMatches, VariableTokens};
pub use tokenizer::tokens;
