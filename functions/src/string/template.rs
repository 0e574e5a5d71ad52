//! What a log line's parts come to: a message's template, and a level's severity.

use grainlog_index::template::varying_tokens;
use grainlog_types::severity::Severity;

use super::rewriting;
use crate::definition::{Definition, define};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("logTemplate", |call| rewriting(call, write_template)),
    define("logSeverity", |call| {
        rewriting(call, |level, out| out.extend(Severity::name_of(Severity::of(level)).bytes()))
    }),
];

const PLACEHOLDER: &[u8] = b"<*>";

/// Replaces each token that is a number or an id, or holds one.
fn write_template(text: &[u8], out: &mut Vec<u8>) {
    let mut done = 0;
    for token in varying_tokens(text) {
        out.extend_from_slice(&text[done..token.start]);
        out.extend_from_slice(PLACEHOLDER);
        done = token.end;
    }
    out.extend_from_slice(&text[done..]);
}
