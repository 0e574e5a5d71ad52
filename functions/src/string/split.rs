//! Cutting a string into an array of strings.

use arrow::array::{Array, ArrayRef};
use grainlog_index::tokens;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use memchr::memmem::Finder;

use super::patterns::constant_regex;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, TextsBuilder, list_column, offsets};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("splitByChar", split_by_char),
    define("splitByString", split_by_string),
    define("splitByRegexp", split_by_regexp),
    define("splitByWhitespace", split_by_whitespace),
    define("tokens", split_into_tokens),
];

/// An Array(String) of the pieces that `split` finds in the operand at `at`.
pub(super) fn splitting(at: usize, split: impl Fn(&[u8], &mut TextsBuilder) + Send + Sync + 'static) -> Function {
    let split_all = move |column: &ArrayRef| {
        let (texts, mut pieces) = (Texts::of(column)?, TextsBuilder::new());
        let count = |row| {
            let before = pieces.len();
            split(texts.bytes(row), &mut pieces);
            pieces.len() - before
        };
        list_column(&ColumnType::String, offsets((0..column.len()).map(count).collect())?, pieces.finish())
    };
    Function::new(ColumnType::Array(Box::new(ColumnType::String)), move |operands, rows| {
        operands[at].map(&split_all)?.into_column(rows)
    })
}

/// Checks `(separator, text[, most])`, and gives the most pieces to keep.
fn most_pieces(call: Call<'_>) -> Result<usize> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String], &[ArgumentKind::Integer])?;
    let most = if call.len() > 2 { call.constant_integer(2)? } else { 0 };
    Ok(if most > 0 { most as usize } else { usize::MAX })
}

fn split_by_char(call: Call<'_>) -> Result<Function> {
    most_pieces(call)?;
    if call.constant_bytes(0)?.len() != 1 {
        let message = "The separator of splitByChar must be one byte: use splitByString for a longer one";
        return Err(Error::new(ErrorCode::BadArguments, message));
    }
    split_by_string(call)
}

/// An empty separator gives each byte.
fn split_by_string(call: Call<'_>) -> Result<Function> {
    let (most, finder) = (most_pieces(call)?, Finder::new(call.constant_bytes(0)?).into_owned());
    Ok(splitting(1, move |text, pieces| {
        if finder.needle().is_empty() {
            return text.chunks(1).take(most).for_each(|byte| pieces.push(byte));
        }
        let mut start = 0;
        for end in finder.find_iter(text).chain([text.len()]).take(most) {
            pieces.push(&text[start..end]);
            start = end + finder.needle().len();
        }
    }))
}

fn split_by_regexp(call: Call<'_>) -> Result<Function> {
    let most = most_pieces(call)?;
    if call.constant_bytes(0)?.is_empty() {
        return split_by_string(call);
    }
    let regex = constant_regex(call, 0)?;
    Ok(splitting(1, move |text, pieces| {
        let separators = regex.find_iter(text).map(|found| found.range()).take_while(|found| !found.is_empty());
        let mut start = 0;
        for separator in separators.chain(std::iter::once(text.len()..text.len())).take(most) {
            pieces.push(&text[start..separator.start]);
            start = separator.end;
        }
    }))
}

fn split_by_whitespace(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(splitting(0, |text, pieces| {
        let words = text.split(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).filter(|word| !word.is_empty());
        words.for_each(|word| pieces.push(word));
    }))
}

fn split_into_tokens(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(splitting(0, |text, pieces| tokens(text).for_each(|token| pieces.push(token))))
}
