//! Parts of a string, and its letter case.

use std::ops::Range;

use grainlog_types::{ColumnType, Result};

use super::utf8::{count_characters, skip_characters};
use super::{optional_integers, rewrite_first, rewriting};
use crate::call::{Argument, ArgumentKind, Call};
use crate::column::{Integers, Texts, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::nested::array_reverse;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("substring", |call| substring(call, false)).or(&["substring", "substr", "mid"]),
    define("substringUTF8", |call| substring(call, true)),
    define("left", |call| end(call, false, left_span)).or(&["left"]),
    define("leftUTF8", |call| end(call, true, left_span)),
    define("right", |call| end(call, false, right_span)).or(&["right"]),
    define("rightUTF8", |call| end(call, true, right_span)),
    define("trimBoth", |call| trim(call, |text, cut| trim_end(trim_start(text, cut), cut))).or(&["trim"]),
    define("trimLeft", |call| trim(call, trim_start)).or(&["ltrim"]),
    define("trimRight", |call| trim(call, trim_end)).or(&["rtrim"]),
    define("lower", |call| rewriting(call, |text, out| out.extend(text.iter().map(u8::to_ascii_lowercase))))
        .or(&["lower", "lcase"]),
    define("upper", |call| rewriting(call, |text, out| out.extend(text.iter().map(u8::to_ascii_uppercase))))
        .or(&["upper", "ucase"]),
    define("reverse", |call| match call.arguments {
        [Argument { ty: ColumnType::Array(_), .. }] => array_reverse(call),
        _ => rewriting(call, |text, out| out.extend(text.iter().rev())),
    })
    .or(&["reverse"]),
];

/// The part of a text of `size` units that a number and an optional length choose. It may reach beyond the text.
type Span = fn(i64, i64, Option<i64>) -> Range<i64>;

/// The offset counts from 1, or back from -1. A negative length leaves that many units off the end.
fn substring_span(size: i64, offset: i64, length: Option<i64>) -> Range<i64> {
    let start = match offset {
        0 => return 0..0,
        1.. => offset - 1,
        _ => size + offset,
    };
    start..length.map_or(size, |length| if length < 0 { size + length } else { start.saturating_add(length) })
}

fn left_span(size: i64, length: i64, _: Option<i64>) -> Range<i64> {
    substring_span(size, 1, Some(length))
}

fn right_span(size: i64, length: i64, _: Option<i64>) -> Range<i64> {
    if length < 0 { length.saturating_neg()..size } else { size - length..size }
}

fn substring(call: Call<'_>, counts_characters: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Integer], &[ArgumentKind::Integer])?;
    Ok(cutting(counts_characters, substring_span))
}

fn end(call: Call<'_>, counts_characters: bool, span: Span) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Integer], &[])?;
    Ok(cutting(counts_characters, span))
}

fn cutting(counts_characters: bool, span: Span) -> Function {
    Function::new(ColumnType::String, move |operands, rows| {
        let (texts, numbers) = (Texts::of(operands[0].array())?, Integers::of(operands[1].array())?);
        let lengths = optional_integers(operands, 2)?;
        text_column(rows, |row, out| {
            let text = texts.bytes(row);
            let size = if counts_characters { count_characters(text) } else { text.len() } as i64;
            let span = span(size, numbers.saturated(row), lengths.as_ref().map(|lengths| lengths.saturated(row)));
            let [start, end] = [span.start, span.end].map(|at| match at.clamp(0, size) as usize {
                at if counts_characters => skip_characters(text, at).unwrap_or(text.len()),
                at => at,
            });
            out.extend_from_slice(text.get(start..end).unwrap_or_default());
            Ok(())
        })
    })
}

/// Cuts spaces, or any of the bytes of a second argument.
fn trim(call: Call<'_>, trim: for<'a> fn(&'a [u8], &[u8]) -> &'a [u8]) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::String])?;
    let cut = if call.len() > 1 { call.constant_bytes(1)? } else { b" " }.to_owned();
    Ok(rewrite_first(move |text, out| out.extend_from_slice(trim(text, &cut))))
}

fn trim_start<'a>(text: &'a [u8], cut: &[u8]) -> &'a [u8] {
    &text[text.iter().take_while(|byte| cut.contains(byte)).count()..]
}

fn trim_end<'a>(text: &'a [u8], cut: &[u8]) -> &'a [u8] {
    &text[..text.iter().rposition(|byte| !cut.contains(byte)).map_or(0, |last| last + 1)]
}
