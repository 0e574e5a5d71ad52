//! Cutting a string into an array of strings.

use arrow::array::{Array, ArrayRef};
use grainlog_index::tokens;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use memchr::memmem::{self, Finder};

use super::needles::needles_at;
use super::patterns::constant_regex;
use super::utf8::continues;
use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Texts, TextsBuilder, list_column, offsets, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("splitByChar", split_by_char),
    define("splitByString", split_by_string),
    define("splitByRegexp", split_by_regexp),
    define("splitByWhitespace", |call| words(call, is_space)),
    define("splitByNonAlpha", |call| words(call, |byte| is_space(byte) || byte.is_ascii_punctuation())),
    define("alphaTokens", |call| words(call, |byte| !byte.is_ascii_alphabetic())).or(&["splitByAlpha"]),
    define("substringIndex", substring_index).or(&["substring_index"]),
    define("substringIndexUTF8", substring_index),
    define("ngrams", |call| {
        call.expect(&[ArgumentKind::String, ArgumentKind::Integer], &[])?;
        ngrams(call.constant_integer(1)?)
    }),
    define("tokens", split_into_tokens),
];

/// An Array(String) of the pieces that `split` finds in the operand at `at`.
pub(crate) fn splitting(at: usize, split: impl Fn(&[u8], &mut TextsBuilder) + Send + Sync + 'static) -> Function {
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
    most_at(call, 2)
}

fn most_at(call: Call<'_>, at: usize) -> Result<usize> {
    let most = if call.len() > at { call.constant_integer(at)? } else { 0 };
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

/// The stretches between separators, without the empty ones.
fn words(call: Call<'_>, separates: fn(u8) -> bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::Integer])?;
    let most = most_at(call, 1)?;
    Ok(splitting(0, move |text, pieces| {
        text.split(|byte| separates(*byte))
            .filter(|word| !word.is_empty())
            .take(most)
            .for_each(|word| pieces.push(word));
    }))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// `tokens(text[, 'tokenizer'[, its argument]])`
fn split_into_tokens(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::String, ArgumentKind::Any])?;
    match if call.len() > 1 { call.constant_text(1)? } else { "splitByNonAlpha" } {
        "splitByNonAlpha" if call.len() < 3 => {
            Ok(splitting(0, |text, pieces| tokens(text).for_each(|token| pieces.push(token))))
        }
        "array" if call.len() < 3 => Ok(splitting(0, |text, pieces| {
            if !text.is_empty() {
                pieces.push(text);
            }
        })),
        "ngrams" => ngrams(if call.len() > 2 { call.constant_integer(2)? } else { 3 }),
        "splitByString" => {
            let separators = if call.len() > 2 { needles_at(call, 2)? } else { vec![b" ".to_vec()] };
            if separators.is_empty() || separators.iter().any(Vec::is_empty) {
                return Err(Error::new(ErrorCode::BadArguments, "The tokenizer needs separators that are not empty"));
            }
            Ok(split_by_any(separators))
        }
        other => {
            let known = "'splitByNonAlpha' or 'array', or with an argument 'ngrams' or 'splitByString'";
            Err(Error::new(ErrorCode::BadArguments, format!("The tokenizer must be {known}, not '{other}'")))
        }
    }
}

/// Leaves out the empty pieces. Where several separators match, the first does.
fn split_by_any(separators: Vec<Vec<u8>>) -> Function {
    splitting(0, move |text, pieces| {
        let (mut start, mut at) = (0, 0);
        while at <= text.len() {
            let separator = separators.iter().find(|separator| text[at..].starts_with(separator));
            if start < at && (separator.is_some() || at == text.len()) {
                pieces.push(&text[start..at]);
            }
            at += separator.map_or(1, Vec::len);
            start = if separator.is_some() { at } else { start };
        }
    })
}

/// Each stretch of so many characters.
fn ngrams(length: i64) -> Result<Function> {
    /// The result is so many times as large as the text.
    const MAX_LENGTH: i64 = 8;

    if !(1..=MAX_LENGTH).contains(&length) {
        let message = format!("The length of an n-gram must be 1 to {MAX_LENGTH}, not {length}");
        return Err(Error::new(ErrorCode::BadArguments, message));
    }
    Ok(splitting(0, move |text, pieces| {
        let starts = || (0..text.len()).filter(|at| !continues(text[*at]));
        let ends = starts().chain([text.len()]).skip(length as usize);
        starts().zip(ends).for_each(|(start, end)| pieces.push(&text[start..end]));
    }))
}

/// `substringIndex(text, separator, n)`: the first `n` pieces, or the last ones if it is negative.
fn substring_index(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String, ArgumentKind::Integer], &[])?;
    let separator = call.constant_bytes(1)?.to_vec();
    if separator.is_empty() {
        return Err(Error::new(ErrorCode::BadArguments, "The separator of substringIndex cannot be empty"));
    }
    Ok(Function::new(ColumnType::String, move |operands, rows| {
        let (texts, counts) = (Texts::of(operands[0].array())?, Integers::of(operands[2].array())?);
        let (forward, backward) = (Finder::new(&separator), memmem::FinderRev::new(&separator));
        text_column(rows, |row, out| {
            let (text, count) = (texts.bytes(row), counts.saturated(row));
            let kept = match (count.unsigned_abs() as usize).checked_sub(1) {
                None => Some(&text[..0]),
                Some(skipped) if count > 0 => forward.find_iter(text).nth(skipped).map(|at| &text[..at]),
                Some(skipped) => backward.rfind_iter(text).nth(skipped).map(|at| &text[at + separator.len()..]),
            };
            out.extend_from_slice(kept.unwrap_or(text));
            Ok(())
        })
    }))
}
