//! A message's template: what is left when its numbers and ids are taken out.

use grainlog_index::template::varying_tokens;

use super::rewriting;
use crate::definition::{Definition, define};

pub(crate) const FUNCTIONS: &[Definition] = &[define("logTemplate", |call| rewriting(call, write_template))];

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
