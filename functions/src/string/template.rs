//! A message's template: what is left when its numbers and ids are taken out.

use grainlog_index::template::{VariableToken, cut};

use super::rewriting;
use crate::definition::{Definition, define};

pub(crate) const FUNCTIONS: &[Definition] = &[define("logTemplate", |call| rewriting(call, write_template))];

const PLACEHOLDER: &[u8] = b"<*>";

/// Replaces each token that holds a variable, such as a number or an id, by the same rule as storage.
fn write_template(text: &[u8], out: &mut Vec<u8>) {
    let mut done = 0;
    cut(text, &mut Vec::new(), &mut Vec::new(), |(VariableToken::Shaped(token) | VariableToken::Mixed(token))| {
        // Each token is a slice of the text, and they come in order.
        let start = token.as_ptr().addr() - text.as_ptr().addr();
        out.extend_from_slice(&text[done..start]);
        out.extend_from_slice(PLACEHOLDER);
        done = start + token.len();
    });
    out.extend_from_slice(&text[done..]);
}
