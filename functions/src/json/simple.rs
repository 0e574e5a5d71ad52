//! The `simpleJSON…` functions. They parse nothing: a value is whatever follows the first `"key":`, at any depth. So they
//! also read JSON that is cut short, or that has other text around it.

use arrow::array::{Array, ArrayRef};
use grainlog_types::text::{Masked, json_string, mask};
use grainlog_types::{ColumnType, Result};
use memchr::memchr2;
use memchr::memmem::Finder;

use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, flags, float_column, integer_column, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("simpleJSONHas", |call| testing(call, |_| true)).or(&["visitParamHas"]),
    define("simpleJSONExtractBool", |call| testing(call, |value| value.starts_with(b"true")))
        .or(&["visitParamExtractBool"]),
    define("simpleJSONExtractInt", |call| integers(call, ColumnType::Int64, |digits| digits.parse().ok()))
        .or(&["visitParamExtractInt"]),
    define("simpleJSONExtractUInt", |call| {
        integers(call, ColumnType::UInt64, |digits| digits.parse().ok().map(u64::cast_signed))
    })
    .or(&["visitParamExtractUInt"]),
    define("simpleJSONExtractFloat", floats).or(&["visitParamExtractFloat"]),
    define("simpleJSONExtractRaw", |call| {
        texts(call, |value, out| out.extend_from_slice(raw(value).unwrap_or_default()))
    })
    .or(&["visitParamExtractRaw"]),
    define("simpleJSONExtractString", |call| texts(call, write_string)).or(&["visitParamExtractString"]),
];

/// `finish` takes, for each row, all that follows the key.
fn after_key(
    call: Call<'_>,
    result: ColumnType,
    finish: impl Fn(&[Option<&[u8]>]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let key = Finder::new(&[&b"\""[..], call.constant_bytes(1)?, b"\":"].concat()).into_owned();
    Ok(Function::unary(result, move |column| {
        let texts = Texts::of(column)?;
        let value = |row| key.find(texts.bytes(row)).map(|at| &texts.bytes(row)[at + key.needle().len()..]);
        finish(&(0..column.len()).map(value).collect::<Vec<_>>())
    }))
}

fn testing(call: Call<'_>, test: fn(&[u8]) -> bool) -> Result<Function> {
    after_key(call, ColumnType::UInt8, move |values| Ok(flags(values.len(), |row| values[row].is_some_and(test))))
}

fn texts(call: Call<'_>, write: fn(&[u8], &mut Vec<u8>)) -> Result<Function> {
    after_key(call, ColumnType::String, move |values| {
        text_column(values.len(), |row, out| {
            write(values[row].unwrap_or_default(), out);
            Ok(())
        })
    })
}

/// The number that opens a value, which may be in quotes.
fn number(value: &[u8], is_whole: bool) -> Option<&str> {
    let value = value.strip_prefix(b"\"").unwrap_or(value);
    let is_one_of = |at: usize, bytes: &[u8]| value.get(at).is_some_and(|byte| bytes.contains(byte));
    let after_digits = |at: usize| at + value[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let after_sign = |at: usize| at + usize::from(is_one_of(at, b"+-"));
    let mut end = after_digits(after_sign(0));
    if !is_whole && is_one_of(end, b".") {
        end = after_digits(end + 1);
    }
    if !is_whole && is_one_of(end, b"eE") && is_one_of(after_sign(end + 1), b"0123456789") {
        end = after_digits(after_sign(end + 1));
    }
    str::from_utf8(&value[..end]).ok()
}

fn integers(call: Call<'_>, ty: ColumnType, parse: fn(&str) -> Option<i64>) -> Result<Function> {
    after_key(call, ty.clone(), move |values| {
        let read = |value: &Option<&[u8]>| parse(number((*value)?, true)?);
        Ok(integer_column(values.iter().map(|value| read(value).unwrap_or(0)).collect(), &ty))
    })
}

fn floats(call: Call<'_>) -> Result<Function> {
    after_key(call, ColumnType::Float64, |values| {
        let read = |value: &Option<&[u8]>| number((*value)?, false)?.parse().ok();
        Ok(float_column(values.iter().map(|value| read(value).unwrap_or(0.0)).collect(), &ColumnType::Float64))
    })
}

/// The string that opens the text, with its quotes.
fn quoted(text: &[u8]) -> Option<&[u8]> {
    let mut at = text.starts_with(b"\"").then_some(1)?;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(&text[..=at]);
        }
        at += 2;
    }
}

fn write_string(value: &[u8], out: &mut Vec<u8>) {
    match quoted(value) {
        Some([_, plain @ .., _]) if !plain.contains(&b'\\') => out.extend_from_slice(plain),
        Some(bytes) => out.extend_from_slice(&json_string(Masked { text: &mask(bytes), bytes }).unwrap_or_default()),
        None => {}
    }
}

/// Up to the comma or the brace that ends the value.
fn raw(value: &[u8]) -> Option<&[u8]> {
    let (mut at, mut open) = (0, Vec::new());
    loop {
        match *value.get(at)? {
            b'"' => at += quoted(&value[at..])?.len() - 1,
            b'[' => open.push(b']'),
            b'{' => open.push(b'}'),
            b',' | b'}' if open.is_empty() => return Some(&value[..at]),
            byte if open.last() == Some(&byte) => open.truncate(open.len() - 1),
            _ => {}
        }
        at += 1;
    }
}
