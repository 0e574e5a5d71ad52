//! Searching text: tokens, patterns, templates, and the token index that ties them together.

#[cfg(test)]
mod exactness;
pub mod fold;
mod fragment;
mod marker;
mod pattern;
mod re2;
mod regex_literals;
mod search;
pub mod template;
mod terms;
mod tokenizer;
mod variables;

pub use pattern::{Pattern, PatternError, compile_regex};
pub(crate) use search::{TextSearch, longest_variable_hash};
pub use terms::{RunTerms, TemplateTerms, TermIndex, TermIndexBuilder, TermMatches, VariableTokens};
pub use tokenizer::tokens;
