//! Making longer strings from shorter ones.

use arrow::array::Array;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use memchr::memmem;

use crate::call::{ArgumentKind, Call};
use crate::cast::to_text;
use crate::column::{Integers, Lists, Texts, text_column};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};
use crate::meter::check_size;
use crate::nested::{concat_lists, concat_tuples};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("concat", concat).or(&["concat"]),
    define("concatAssumeInjective", concat),
    define("format", format),
    define("concatWithSeparator", concat_with_separator).or(&["concat_ws"]),
    define("arrayStringConcat", array_string_concat).or(&["array_to_string"]),
    define("repeat", repeat).or(&["repeat"]),
    define("leftPad", |call| pad(call, true)).or(&["lpad"]),
    define("rightPad", |call| pad(call, false)).or(&["rpad"]),
    define("replaceOne", |call| replace(call, 1)),
    define("replaceAll", |call| replace(call, usize::MAX)).or(&["replace"]),
];

/// ClickHouse's limit on the times that `repeat` repeats, and on the length that `leftPad` pads to.
const MAX_COUNT: i64 = 1_000_000;

fn concat(call: Call<'_>) -> Result<Function> {
    let types = call.types();
    let are_all = |is_of_kind: fn(&ColumnType) -> bool| types.len() > 1 && types.iter().all(is_of_kind);
    if are_all(|ty| matches!(ty, ColumnType::Array(_))) || are_all(|ty| matches!(ty, ColumnType::Map(..))) {
        return concat_lists(call);
    }
    Ok(if are_all(|ty| matches!(ty, ColumnType::Tuple(_))) {
        concat_tuples(call)
    } else {
        joining(types, 0, Vec::new())
    })
}

fn concat_with_separator(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    Ok(joining(call.types(), 1, call.constant_bytes(0)?.to_owned()))
}

/// Joins the text of the operands from `first` on.
fn joining(types: Vec<ColumnType>, first: usize, separator: Vec<u8>) -> Function {
    Function::new(ColumnType::String, move |operands, rows| {
        let columns = operands.iter().zip(&types).skip(first).map(|(operand, ty)| to_text(operand.array(), ty));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let parts = columns.iter().map(|column| Texts::of(column)).collect::<Result<Vec<_>>>()?;
        text_column(rows, |row, out| join(parts.iter().map(|part| part.bytes(row)), &separator, out))
    })
}

fn join<'a>(parts: impl Iterator<Item = &'a [u8]>, separator: &[u8], out: &mut Vec<u8>) -> Result<()> {
    for (at, part) in parts.enumerate() {
        if at > 0 {
            out.extend_from_slice(separator);
        }
        out.extend_from_slice(part);
        check_size(out.len())?;
    }
    Ok(())
}

/// The text before each placeholder with the number of its argument, and the text after the last.
type Template = (Vec<(Vec<u8>, usize)>, Vec<u8>);

/// `{}` stands for the next argument and `{0}` for the first, but a template cannot have both. `{{` and `}}` are braces.
fn template(mut rest: &[u8], arguments: usize) -> Option<Template> {
    let (mut placeholders, mut text, mut are_numbered) = (Vec::new(), Vec::new(), None);
    loop {
        rest = match rest {
            [] => return Some((placeholders, text)),
            [b'{', byte @ b'{', after @ ..] | [b'}', byte @ b'}', after @ ..] => {
                text.push(*byte);
                after
            }
            [b'{', within @ ..] => {
                let (digits, after) = within.split_at(memchr::memchr(b'}', within)?);
                let number = match digits {
                    _ if *are_numbered.get_or_insert(!digits.is_empty()) == digits.is_empty() => return None,
                    [] => placeholders.len(),
                    digits => str::from_utf8(digits).ok()?.parse().ok()?,
                };
                placeholders.push((std::mem::take(&mut text), (number < arguments).then_some(number)?));
                &after[1..]
            }
            [b'}', ..] => return None,
            [byte, after @ ..] => {
                text.push(*byte);
                after
            }
        };
    }
}

fn format(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=usize::MAX)?;
    let (placeholders, end) = template(call.constant_bytes(0)?, call.len() - 1).ok_or_else(|| {
        let message = "Each {} or each {0} of a format needs its argument, and a brace is written {{ or }}";
        Error::new(ErrorCode::BadArguments, message)
    })?;
    let types = call.types();
    Ok(Function::new(ColumnType::String, move |operands, rows| {
        let columns = operands.iter().zip(&types).skip(1).map(|(operand, ty)| to_text(operand.array(), ty));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let values = columns.iter().map(|column| Texts::of(column)).collect::<Result<Vec<_>>>()?;
        text_column(rows, |row, out| {
            let parts = placeholders.iter().flat_map(|(text, number)| [&text[..], values[*number].bytes(row)]);
            join(parts.chain([&end[..]]), &[], out)
        })
    }))
}

/// Leaves NULL elements out.
fn array_string_concat(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[ArgumentKind::String])?;
    let item = crate::nested::item_type(call.ty(0));
    let separator = if call.len() > 1 { call.constant_bytes(1)? } else { b"" }.to_owned();
    Ok(Function::unary(ColumnType::String, move |column| {
        let lists = Lists::of(column)?;
        let (items, nulls) = (to_text(&lists.items, &item)?, lists.items.logical_nulls());
        let texts = Texts::of(&items)?;
        text_column(column.len(), |row, out| {
            let present = lists.range(row).filter(|&at| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at)));
            join(present.map(|at| texts.bytes(at)), &separator, out)
        })
    }))
}

fn counts(operand: &Operand, rows: usize) -> Result<Vec<usize>> {
    let counts = Integers::of(operand.array())?;
    let count = |row| match counts.saturated(row) {
        count @ ..=MAX_COUNT => Ok(count.max(0) as usize),
        count => {
            let message = format!("A string can be repeated or padded up to {MAX_COUNT} times, not {count}");
            Err(Error::new(ErrorCode::TooLargeStringSize, message))
        }
    };
    (0..rows).map(count).collect()
}

fn repeat(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Integer], &[])?;
    let function = Function::new(ColumnType::String, |operands, rows| {
        let (texts, counts) = (Texts::of(operands[0].array())?, counts(&operands[1], rows)?);
        check_size((0..rows).map(|row| texts.bytes(row).len() * counts[row]).fold(0, usize::saturating_add))?;
        text_column(rows, |row, out| {
            let (start, text) = (out.len(), texts.bytes(row));
            let end = start + text.len() * counts[row];
            out.extend_from_slice(&text[..text.len().min(end - start)]);
            while out.len() < end {
                out.extend_from_within(start..out.len().min(start + end - out.len()));
            }
            Ok(())
        })
    });
    Ok(function.failing_if(true))
}

/// A text longer than the length is cut to it.
fn pad(call: Call<'_>, is_on_left: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Integer], &[ArgumentKind::String])?;
    let filler = if call.len() > 2 { call.constant_bytes(2)? } else { b"" };
    let filler = if filler.is_empty() { b" " } else { filler }.to_owned();
    let function = Function::new(ColumnType::String, move |operands, rows| {
        let (texts, lengths) = (Texts::of(operands[0].array())?, counts(&operands[1], rows)?);
        check_size(lengths.iter().sum())?;
        text_column(rows, |row, out| {
            let text = texts.bytes(row).iter().copied().take(lengths[row]);
            let padding = filler.iter().copied().cycle().take(lengths[row] - text.len());
            if is_on_left {
                out.extend(padding.chain(text))
            } else {
                out.extend(text.chain(padding))
            }
            Ok(())
        })
    });
    Ok(function.failing_if(true))
}

fn replace(call: Call<'_>, at_most: usize) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 3], &[])?;
    Ok(Function::new(ColumnType::String, move |operands, rows| {
        let [texts, needles, replacements] = [0, 1, 2].map(|at| Texts::of(operands[at].array()));
        let (texts, needles, replacements) = (texts?, needles?, replacements?);
        let mut finder = memmem::Finder::new("");
        text_column(rows, |row, out| {
            let (text, needle, mut done) = (texts.bytes(row), needles.bytes(row), 0);
            if finder.needle() != needle {
                finder = memmem::Finder::new(needle);
            }
            for at in finder.find_iter(text).take(if needle.is_empty() { 0 } else { at_most }) {
                out.extend_from_slice(&text[done..at]);
                out.extend_from_slice(replacements.bytes(row));
                check_size(out.len())?;
                done = at + needle.len();
            }
            out.extend_from_slice(&text[done..]);
            Ok(())
        })
    }))
}
