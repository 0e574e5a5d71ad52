//! Lengths, and where one string is in another.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use grainlog_types::{ColumnType, Result};
use memchr::memmem::Finder;

use super::optional_integers;
use super::utf8::{count_characters, rewrite_valid, skip_characters};
use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Lists, Texts, flags, integer_column, strings, unpadded};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("length", length).or(&["length", "octet_length", "cardinality"]),
    define("lengthUTF8", length_utf8).or(&["char_length", "character_length"]),
    define("empty", |call| emptiness(call, true)),
    define("notEmpty", |call| emptiness(call, false)),
    define("position", |call| position(call, |text| text.into(), false)).or(&["position"]),
    define("positionCaseInsensitive", |call| position(call, fold_ascii, false)).or(&["instr"]),
    define("positionUTF8", |call| position(call, |text| text.into(), true)),
    define("positionCaseInsensitiveUTF8", |call| position(call, fold_unicode, true)),
    define("countSubstrings", |call| count_substrings(call, |text| text.into())).or(&["countSubstrings"]),
    define("countSubstringsCaseInsensitive", |call| count_substrings(call, fold_ascii)),
    define("countSubstringsCaseInsensitiveUTF8", |call| count_substrings(call, fold_unicode)),
];

fn expect_sized(call: Call<'_>) -> Result<()> {
    call.expect_count(1..=1)?;
    match call.ty(0) {
        ColumnType::String | ColumnType::Array(_) | ColumnType::Map(..) => Ok(()),
        _ => Err(call.wrong_type(0, "a String, an Array or a Map")),
    }
}

fn lengths(column: &ArrayRef) -> Result<Vec<i64>> {
    Ok(match strings(column) {
        Ok(texts) => texts.value_offsets().windows(2).map(|ends| ends[1] - ends[0]).collect(),
        Err(_) => Lists::of(column)?.offsets.lengths().map(|length| length as i64).collect(),
    })
}

fn length(call: Call<'_>) -> Result<Function> {
    expect_sized(call)?;
    Ok(Function::unary(ColumnType::UInt64, |column| Ok(integer_column(lengths(column)?, &ColumnType::UInt64))))
}

fn length_utf8(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::UInt64, |column| {
        let texts = Texts::of(column)?;
        let lengths = (0..column.len()).map(|row| count_characters(texts.bytes(row)) as i64);
        Ok(integer_column(lengths.collect(), &ColumnType::UInt64))
    }))
}

fn emptiness(call: Call<'_>, wanted: bool) -> Result<Function> {
    if let [ColumnType::Uuid | ColumnType::FixedString(_) | ColumnType::Ipv6] = call.types()[..] {
        return Ok(Function::unary(ColumnType::UInt8, move |column| {
            let values = column.as_fixed_size_binary();
            Ok(flags(column.len(), |row| unpadded(values.value(row)).is_empty() == wanted))
        }));
    }
    if call.types() == [ColumnType::Ipv4] {
        return Ok(Function::unary(ColumnType::UInt8, move |column| {
            let addresses = Integers::of(column)?.bits;
            Ok(flags(column.len(), |row| (addresses[row] == 0) == wanted))
        }));
    }
    // Every object has the typed paths, though it may not store them.
    let has_typed_paths = match &call.types()[..] {
        [ColumnType::Json(json)] => !json.typed.is_empty(),
        _ => expect_sized(call).map(|()| false)?,
    };
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let lengths = lengths(column)?;
        Ok(flags(lengths.len(), |row| (lengths[row] == 0 && !has_typed_paths) == wanted))
    }))
}

type Fold = fn(&[u8]) -> Cow<'_, [u8]>;

fn fold_ascii(text: &[u8]) -> Cow<'_, [u8]> {
    text.to_ascii_lowercase().into()
}

/// Lower case with exactly one character for each of the original, so that positions in both agree.
fn fold_unicode(text: &[u8]) -> Cow<'_, [u8]> {
    let mut folded = Vec::with_capacity(text.len());
    rewrite_valid(text, |text| text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect(), &mut folded);
    folded.into()
}

/// For each row, what `measure` makes of a searcher for that row's needle. A constant needle is prepared once.
fn search(
    needles: &Operand,
    rows: usize,
    fold: Fold,
    measure: impl Fn(usize, &Finder<'_>) -> usize,
) -> Result<ArrayRef> {
    let texts = Texts::of(needles.array())?;
    let first = fold(texts.bytes(0));
    let shared = Finder::new(&first);
    let each = |row| match needles {
        Operand::Constant(_) => measure(row, &shared) as i64,
        Operand::Column(_) => measure(row, &Finder::new(&fold(texts.bytes(row)))) as i64,
    };
    Ok(integer_column((0..rows).map(each).collect(), &ColumnType::UInt64))
}

/// `position(text, needle[, start])` counts from 1, and is 0 where the needle is absent.
fn position(call: Call<'_>, fold: Fold, counts_characters: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String], &[ArgumentKind::Integer])?;
    Ok(Function::new(ColumnType::UInt64, move |operands, rows| {
        let (texts, starts) = (Texts::of(operands[0].array())?, optional_integers(operands, 2)?);
        let find = |row, finder: &Finder<'_>| {
            let text = fold(texts.bytes(row));
            let skipped = starts.as_ref().map_or(0, |starts| starts.saturated(row).max(1) as usize - 1);
            if !counts_characters {
                return Some(skipped + finder.find(text.get(skipped..)?)?);
            }
            let start = skip_characters(&text, skipped)?;
            let found = start + finder.find(&text[start..])?;
            Some(skipped + count_characters(&text[start..found]))
        };
        search(&operands[1], rows, fold, |row, finder| find(row, finder).map_or(0, |before| before + 1))
    }))
}

fn count_substrings(call: Call<'_>, fold: Fold) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String], &[])?;
    Ok(Function::new(ColumnType::UInt64, move |operands, rows| {
        let texts = Texts::of(operands[0].array())?;
        search(&operands[1], rows, fold, |row, finder| {
            if finder.needle().is_empty() { 0 } else { finder.find_iter(&fold(texts.bytes(row))).count() }
        })
    }))
}
