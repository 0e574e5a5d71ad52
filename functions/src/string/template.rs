//! What a log line's parts come to: a message's template and shape, and a level's severity.

use grainlog_index::shape::{Shaper, VARIABLE, fits};
use grainlog_index::template::varying_tokens;
use grainlog_types::severity::Severity;
use grainlog_types::{ColumnType, Result};

use super::rewriting;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, flags, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("logTemplate", |call| rewriting(call, write_template)),
    define("logShape", log_shape),
    define("hasShape", has_shape),
    define("logSeverity", |call| {
        rewriting(call, |level, out| out.extend(Severity::name_of(Severity::of(level)).bytes()))
    }),
];

fn log_shape(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::String, |column| {
        let (texts, mut shaper) = (Texts::of(column)?, Shaper::default());
        text_column(column.len(), |row, out| {
            out.extend_from_slice(shaper.shape(texts.bytes(row)));
            Ok(())
        })
    }))
}

fn has_shape(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String], &[])?;
    let pattern = call.constant_bytes(1)?.to_vec();
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let (texts, mut shaper) = (Texts::of(column)?, Shaper::default());
        Ok(flags(column.len(), |row| fits(shaper.shape(texts.bytes(row)), &pattern)))
    }))
}

/// Replaces each token that is a number or an id, or holds one.
fn write_template(text: &[u8], out: &mut Vec<u8>) {
    let mut done = 0;
    for token in varying_tokens(text) {
        out.extend_from_slice(&text[done..token.start]);
        out.extend_from_slice(VARIABLE.as_bytes());
        done = token.end;
    }
    out.extend_from_slice(&text[done..]);
}
