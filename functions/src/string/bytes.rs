//! Functions that go through text a byte at a time.

use arrow::array::Array;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use memchr::memchr2;

use super::{rewrite_first, rewriting};
use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Texts, integer_column, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("ascii", ascii).or(&["ascii"]),
    define("char", from_bytes).or(&["char"]),
    define("initcap", |call| rewriting(call, capitalize)).or(&["initcap"]),
    define("firstLine", |call| {
        rewriting(call, |text, out| out.extend_from_slice(&text[..memchr2(b'\n', b'\r', text).unwrap_or(text.len())]))
    }),
    define("regexpQuoteMeta", |call| rewriting(call, quote_for_regex)),
    define("translate", translate),
    define("editDistance", edit_distance).or(&["levenshteinDistance"]),
];

/// The work grows with the product of the two lengths.
const MAX_EDIT_STEPS: usize = 1 << 26;

fn ascii(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::Int32, |column| {
        let texts = Texts::of(column)?;
        let firsts = (0..column.len()).map(|row| texts.bytes(row).first().map_or(0, |byte| i64::from(*byte)));
        Ok(integer_column(firsts.collect(), &ColumnType::Int32))
    }))
}

fn from_bytes(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    (0..call.len()).try_for_each(|at| call.expect_kind(at, ArgumentKind::Number))?;
    Ok(Function::new(ColumnType::String, |operands, rows| {
        let bytes = operands.iter().map(|operand| Integers::of(operand.array())).collect::<Result<Vec<_>>>()?;
        text_column(rows, |row, out| {
            out.extend(bytes.iter().map(|byte| byte.exact(row) as u8));
            Ok(())
        })
    }))
}

fn capitalize(text: &[u8], out: &mut Vec<u8>) {
    let mut is_within_word = false;
    for byte in text {
        out.push(if is_within_word { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() });
        is_within_word = byte.is_ascii_alphanumeric();
    }
}

fn quote_for_regex(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        out.extend(b"\0\\|()^$.[]?*+{:-".contains(&byte).then_some(b'\\'));
        out.push(byte);
    }
}

/// `translate(text, from, to)`. A character of `from` beyond the length of `to` is dropped.
fn translate(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 3], &[])?;
    let (from, to) = (call.constant_bytes(1)?, call.constant_bytes(2)?);
    if !from.is_ascii() || !to.is_ascii() || to.len() > from.len() {
        let message = "The characters of translate must be ASCII, and the new ones no more than the old";
        return Err(Error::new(ErrorCode::BadArguments, message));
    }
    let mut table: [Option<u8>; 256] = std::array::from_fn(|byte| Some(byte as u8));
    from.iter().enumerate().rev().for_each(|(at, old)| table[usize::from(*old)] = to.get(at).copied());
    Ok(rewrite_first(move |text, out| out.extend(text.iter().filter_map(|byte| table[usize::from(*byte)]))))
}

fn edit_distance(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let function = Function::new(ColumnType::UInt64, |operands, rows| {
        let (left, right) = (Texts::of(operands[0].array())?, Texts::of(operands[1].array())?);
        let distance = |row| match (left.bytes(row), right.bytes(row)) {
            (left, right) if left.len().saturating_mul(right.len()) > MAX_EDIT_STEPS => {
                let message = format!("The product of the lengths in editDistance can be at most {MAX_EDIT_STEPS}");
                Err(Error::new(ErrorCode::TooLargeStringSize, message))
            }
            (left, right) => Ok(strsim::generic_levenshtein(&left.to_vec(), &right.to_vec()) as i64),
        };
        Ok(integer_column((0..rows).map(distance).collect::<Result<_>>()?, &ColumnType::UInt64))
    });
    Ok(function.failing_if(true).slow())
}
