//! Functions of text. As in ClickHouse, lengths and positions are in bytes unless a function's name says UTF8.

mod build;
mod bytes;
mod display;
mod encode;
mod groups;
mod measure;
mod needles;
mod pairs;
mod patterns;
mod regexp;
mod slice;
mod split;
mod template;
mod utf8;

use arrow::array::Array;
use grainlog_types::{ColumnType, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Texts, text_column};
use crate::function::{Function, Operand};
pub(crate) use build::FUNCTIONS as BUILDING;
pub(crate) use bytes::FUNCTIONS as BYTES;
pub(crate) use display::FUNCTIONS as DISPLAYS;
pub(crate) use encode::FUNCTIONS as ENCODINGS;
pub(crate) use groups::FUNCTIONS as GROUPS;
pub(crate) use measure::FUNCTIONS as MEASURES;
pub(crate) use needles::{FUNCTIONS as NEEDLES, needles_at};
pub(crate) use pairs::FUNCTIONS as PAIRS;
pub(crate) use patterns::{FUNCTIONS as PATTERNS, Matcher, Syntax};
pub(crate) use regexp::FUNCTIONS as REGEXPS;
pub(crate) use slice::FUNCTIONS as SLICES;
pub(crate) use split::{FUNCTIONS as SPLITS, splitting};
pub(crate) use template::FUNCTIONS as TEMPLATES;
pub(crate) use utf8::FUNCTIONS as UTF8;

/// A function from one String to another, which `write` appends.
pub(crate) fn rewriting(call: Call<'_>, write: fn(&[u8], &mut Vec<u8>)) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(rewrite_first(write))
}

/// As [`rewriting`], where any further arguments are constants that `write` has captured.
pub(crate) fn rewrite_first(write: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'static) -> Function {
    Function::unary(ColumnType::String, move |column| {
        let texts = Texts::of(column)?;
        text_column(column.len(), |row, out| {
            write(texts.bytes(row), out);
            Ok(())
        })
    })
}

fn optional_integers(operands: &[Operand], at: usize) -> Result<Option<Integers>> {
    operands.get(at).map(|operand| Integers::of(operand.array())).transpose()
}
