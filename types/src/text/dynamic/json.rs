//! Between JSON's text and paths with Dynamic values.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Value;
use crate::text::json::{JsonMembers, json_string};
use crate::text::json_escape::write_json_string;
use crate::text::number::{write_float, write_integer};
use crate::text::utf8::{Masked, lossy, mask};
use crate::text::write_time::TimeStyle;
use crate::{ColumnType, Error, ErrorCode, Result};

/// How far arrays and objects may nest. Each dot within a key is a level too.
const MAX_DEPTH: usize = 64;
/// A long key is repeated in each path beneath it, so an object's paths may take far more than its text.
const MAX_PATH_BYTES: usize = 64 << 20;

/// What there is to choose in writing JSON.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonStyle {
    /// Some readers round these unless they are strings.
    pub quotes_64_bit_integers: bool,
    /// Whether NaN and the infinities are strings, and not `null`.
    pub quotes_denormals: bool,
    /// How times are written.
    pub times: TimeStyle,
    /// Whether a Dynamic's whole float is written as `1.0`.
    pub marks_floats: bool,
}

impl JsonStyle {
    pub(crate) const EXACT: Self =
        Self { quotes_64_bit_integers: false, quotes_denormals: false, times: TimeStyle::Iso, marks_floats: true };

    /// Mends a number whose text was written from `start` on, if JSON has no such number.
    #[inline]
    pub(crate) fn mend_denormal(self, start: usize, out: &mut Vec<u8>) {
        // Only `nan` and `inf` end so.
        match out.last() {
            Some(b'n' | b'f') if self.quotes_denormals => {
                out.insert(start, b'"');
                out.push(b'"');
            }
            Some(b'n' | b'f') => drop(out.splice(start.., *b"null")),
            _ => {}
        }
    }
}

impl<'a> Value<'a> {
    /// Appends it as JSON.
    pub fn write_json(self, style: JsonStyle, out: &mut Vec<u8>) {
        let start = out.len();
        match self {
            Self::String(text) => write_json_string(text, out),
            Self::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Self::Integer(number) if style.quotes_64_bit_integers => {
                write_json_string(number.to_string().as_bytes(), out)
            }
            Self::Integer(number) => write_integer(number, out),
            Self::Float(number) => {
                write_float(number, out);
                style.mend_denormal(start, out);
                if style.marks_floats && number.is_finite() && !out[start..].iter().any(|byte| b".e".contains(byte)) {
                    out.extend_from_slice(b".0");
                }
            }
            Self::Json(text) => out.extend_from_slice(text),
        }
    }

    /// A number or a Bool. As in ClickHouse, an integer beyond 64 bits is kept as a string.
    fn of_bare(text: &'a str) -> Self {
        match text {
            "true" | "false" => Self::Bool(text == "true"),
            _ if text.contains(['.', 'e', 'E']) => {
                text.parse().ok().filter(|it: &f64| it.is_finite()).map_or(Self::String(text.as_bytes()), Self::Float)
            }
            _ => {
                let integer = text.parse::<u64>().map(i128::from).or_else(|_| text.parse::<i64>().map(i128::from));
                integer.map_or(Self::String(text.as_bytes()), Self::Integer)
            }
        }
    }
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("Cannot read JSON: {cause}"))
}

fn parse<'a, T: Deserialize<'a>>(value: Masked<'a>) -> Result<T> {
    serde_json::from_str(value.text).map_err(|error| refusal(format!("{error}, in {:.100}", value.text)))
}

/// The items of an array. Any other text is an error.
pub fn items(array: Masked<'_>) -> Result<Vec<Masked<'_>>> {
    Ok(parse::<Vec<&RawValue>>(array)?.into_iter().map(|item| array.part(item.get())).collect())
}

/// The keys of an object, still in their quotes, each with its value. Any other text is an error.
pub fn members(object: Masked<'_>) -> Result<impl Iterator<Item = [Masked<'_>; 2]>> {
    let JsonMembers(members) = parse(object)?;
    Ok(members.into_iter().map(move |(key, value)| [key, value].map(|part| object.part(part.get()))))
}

/// What becomes of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathUse {
    /// It is left out, with all beneath it.
    Skipped,
    /// Its value stays in one piece, even if it is an object.
    Whole,
    /// An object's members are paths beneath it.
    Ordinary,
}

/// An object's paths in their order, each with the text of its value. A path that is null is left out, and of one that
/// repeats the first stays.
pub fn flatten<'a>(object: Masked<'a>, use_of: &dyn Fn(&str) -> PathUse) -> Result<Vec<(String, Masked<'a>)>> {
    Flattening { use_of, paths: Vec::new(), bytes: 0 }.of(object, 0)
}

struct Flattening<'a, 'u> {
    use_of: &'u dyn Fn(&str) -> PathUse,
    paths: Vec<(String, Masked<'a>)>,
    bytes: usize,
}

impl<'a> Flattening<'a, '_> {
    fn of(mut self, object: Masked<'a>, depth: usize) -> Result<Vec<(String, Masked<'a>)>> {
        self.add(object, "", depth)?;
        self.paths.sort_by(|(one, _), (other, _)| one.cmp(other));
        self.paths.dedup_by(|(later, _), (first, _)| later == first);
        Ok(self.paths)
    }

    fn add(&mut self, object: Masked<'a>, prefix: &str, depth: usize) -> Result<()> {
        for [key, value] in members(object)? {
            let key = json_string(key).ok_or_else(|| refusal("a key is malformed"))?;
            let depth = deeper(depth, 1 + key.iter().filter(|byte| **byte == b'.').count())?;
            let path = [prefix, &lossy(&key)].concat();
            self.bytes += path.len();
            if self.bytes > MAX_PATH_BYTES {
                return Err(refusal(format!("one object's paths may take {} MiB", MAX_PATH_BYTES >> 20)));
            }
            match ((self.use_of)(&path), value.bytes) {
                (PathUse::Skipped, _) | (_, b"null") => {}
                (PathUse::Ordinary, [b'{', ..]) => self.add(value, &(path + "."), depth)?,
                _ => self.paths.push((path, value)),
            }
        }
        Ok(())
    }
}

fn deeper(depth: usize, levels: usize) -> Result<usize> {
    Some(depth + levels)
        .filter(|depth| *depth <= MAX_DEPTH)
        .ok_or_else(|| refusal(format!("it may nest {MAX_DEPTH} deep")))
}

/// Writes an object from its paths, which are in their order.
pub fn nest<'p, T>(
    paths: impl IntoIterator<Item = (&'p [u8], T)>,
    out: &mut Vec<u8>,
    mut write_value: impl FnMut(T, &mut Vec<u8>),
) {
    let mut open: Vec<&[u8]> = Vec::new();
    out.push(b'{');
    for (number, (path, value)) in paths.into_iter().enumerate() {
        let mut keys = path.split(|byte| *byte == b'.');
        let last = keys.next_back().unwrap_or_default();
        let shared = open.iter().zip(keys.clone()).take_while(|(open, key)| *open == key).count();
        out.extend(open.drain(shared..).map(|_| b'}'));
        out.extend((number > 0).then_some(b','));
        for key in keys.skip(shared) {
            write_json_string(key, out);
            out.extend_from_slice(b":{");
            open.push(key);
        }
        write_json_string(last, out);
        out.push(b':');
        write_value(value, out);
    }
    out.extend(open.iter().map(|_| b'}').chain([b'}']));
}

/// Appends the stored form of one value of JSON, which is not null.
pub fn store_json(value: Masked<'_>, out: &mut Vec<u8>) -> Result<()> {
    match value.bytes {
        [b'"', ..] => Value::String(&json_string(value).ok_or_else(|| refusal("a string is malformed"))?).encode(out),
        [b'[' | b'{', ..] => {
            Value::Json(b"").encode(out);
            write_canonical(value, 0, out)?;
        }
        _ => Value::of_bare(value.text).encode(out),
    }
    Ok(())
}

/// With no blanks, and with one spelling for each value, so that equal values have equal bytes.
fn write_canonical(value: Masked<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match value.bytes {
        b"null" => out.extend_from_slice(b"null"),
        [b'"', ..] => write_json_string(&json_string(value).ok_or_else(|| refusal("a string is malformed"))?, out),
        [b'[', ..] => {
            out.push(b'[');
            for (number, item) in items(value)?.into_iter().enumerate() {
                out.extend((number > 0).then_some(b','));
                write_canonical(item, deeper(depth, 1)?, out)?;
            }
            out.push(b']');
        }
        [b'{', ..] => {
            let paths = Flattening { use_of: &|_| PathUse::Ordinary, paths: Vec::new(), bytes: 0 }.of(value, depth)?;
            let mut written = Ok(());
            nest(paths.iter().map(|(path, value)| (path.as_bytes(), (path, *value))), out, |(path, value), out| {
                written = written.clone().and_then(|()| write_canonical(value, depth + path.split('.').count(), out));
            });
            written?;
        }
        _ => Value::of_bare(value.text).write_json(JsonStyle::EXACT, out),
    }
    Ok(())
}

pub(super) fn type_of(json: &[u8]) -> ColumnType {
    common_type(&[Masked { text: &mask(json), bytes: json }], 0)
}

/// The type that holds all these values.
fn common_type(values: &[Masked<'_>], depth: usize) -> ColumnType {
    use ColumnType::{Array, Bool, Dynamic, Float64, Int64, Json, String, UInt64};
    /// A type's name may not nest much further.
    const MAX_ARRAYS: usize = 16;

    let all_start_with = |symbol| !values.is_empty() && values.iter().all(|value| value.text.starts_with(symbol));
    if all_start_with('{') {
        return Json(Arc::default());
    }
    if all_start_with('[') && depth < MAX_ARRAYS {
        let items: Vec<_> = values.iter().flat_map(|array| items(*array).unwrap_or_default()).collect();
        return Array(Box::new(common_type(&items, depth + 1)));
    }
    let types = values.iter().filter(|value| value.text != "null").map(|value| match value.bytes {
        [b'"', ..] => String,
        [b'[' | b'{', ..] => Dynamic,
        _ => Value::of_bare(value.text).ty(),
    });
    let has_negative = values.iter().any(|value| value.text.starts_with('-'));
    let common = types.reduce(|one, other| match (one, other) {
        (Int64, Float64) | (Float64, Int64) => Float64,
        (Int64, UInt64) | (UInt64, Int64) if !has_negative => UInt64,
        (one @ (String | Bool | Int64 | UInt64 | Float64), other) if one == other => one,
        _ => Dynamic,
    });
    common.unwrap_or(String).nullable()
}
