//! Reading one value of RowBinary as JSON, where the input itself may say what type it has.

use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::text::{JsonWriter, write_json_string};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::prefix::MAX_DEPTH;
use super::read_scalars;
use crate::column::variants::TAGS;
use crate::wire::{Input, malformed};

/// About what it costs to make a column of one value, so that the limit on memory bounds the time too.
const VALUE_BYTES: usize = 16;

/// Appends the value's text.
pub(crate) fn read_as_json(input: &mut Input, ty: &ColumnType, out: &mut Vec<u8>) -> Result<()> {
    read(input, ty, 0, out)
}

fn deeper(depth: usize) -> Result<usize> {
    (depth < MAX_DEPTH).then_some(depth + 1).ok_or_else(|| malformed(format!("A value may nest {MAX_DEPTH} deep")))
}

fn read(input: &mut Input, ty: &ColumnType, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let (depth, start) = (deeper(depth)?, out.len());
    input.spend(1, VALUE_BYTES)?;
    let key = |name: &str, out: &mut Vec<u8>| {
        write_json_string(name.as_bytes(), out);
        out.push(b':');
    };
    match ty {
        ColumnType::Nothing => out.extend_from_slice(b"null"),
        ColumnType::Nullable(_) if input.byte()? != 0 => out.extend_from_slice(b"null"),
        ColumnType::Nullable(inner) | ColumnType::LowCardinality(inner) => read(input, inner, depth, out)?,
        ColumnType::Dynamic => {
            let ty = read_type_name(input, depth)?.parse()?;
            read(input, &ty, depth, out)?;
        }
        ColumnType::Array(item) => list(b"[]", input.count()?, out, |_, out| read(input, item, depth, out))?,
        ColumnType::Map(keys, values) => list(b"{}", input.count()?, out, |_, out| {
            let mut text = Vec::new();
            read(input, keys, depth, &mut text)?;
            if text.starts_with(b"\"") {
                out.extend(text)
            } else {
                write_json_string(&text, out)
            }
            out.push(b':');
            read(input, values, depth, out)
        })?,
        ColumnType::Tuple(members) => {
            list(if members.names().is_some() { b"{}" } else { b"[]" }, members.len(), out, |at, out| {
                members.names().into_iter().for_each(|names| key(&names[at], out));
                input.spend(members.names().map_or(0, |names| names[at].len()), 1)?;
                read(input, &members[at], depth, out)
            })?;
        }
        ColumnType::Json(json) => list(b"{}", input.count()?, out, |_, out| {
            let path = input.string()?;
            key(&path, out);
            read(input, json.type_of(path.as_bytes()), depth, out)
        })?,
        _ => {
            let column = read_scalars(input, ty, 1)?;
            JsonWriter::exact(&column, ty)?.write(0, None, &mut Vec::new(), out);
            if ty.is_float() && out[start..].iter().all(|byte| byte.is_ascii_digit() || *byte == b'-') {
                out.extend_from_slice(b".0");
            }
        }
    }
    Ok(())
}

fn list(
    &[open, close]: &[u8; 2],
    count: usize,
    out: &mut Vec<u8>,
    mut each: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for at in 0..count {
        out.extend((at > 0).then_some(b','));
        each(at, out)?;
    }
    out.push(close);
    Ok(())
}

/// The name of the type that a tag and its arguments stand for.
fn read_type_name(input: &mut Input, depth: usize) -> Result<String> {
    let (depth, tag) = (deeper(depth)?, input.byte()?);
    input.spend(1, VALUE_BYTES)?;
    let Some((_, family)) = TAGS.into_iter().find(|(own, _)| *own == tag) else {
        return Err(Error::new(ErrorCode::UnknownType, format!("A Dynamic value has the unsupported type {tag:#x}")));
    };
    let inner = |input: &mut Input| read_type_name(input, depth);
    let named = |input: &mut Input| Ok(format!("{} {}", quote_name(&input.string()?), inner(input)?));
    let several = |input: &mut Input, each: &dyn Fn(&mut Input) -> Result<String>| {
        (0..input.count()?).map(|_| input.spend(1, VALUE_BYTES).and_then(|_| each(input))).collect::<Result<Vec<_>>>()
    };
    let arguments = match family {
        "DateTime(zone)" => vec![quote_string(&input.string()?)],
        "DateTime64" => vec![input.byte()?.to_string()],
        "DateTime64(zone)" => vec![input.byte()?.to_string(), quote_string(&input.string()?)],
        "FixedString" => vec![input.varint()?.to_string()],
        "Decimal" => vec![input.byte()?.to_string(), input.byte()?.to_string()],
        "Array" | "Nullable" | "LowCardinality" => vec![inner(input)?],
        "Map" => vec![inner(input)?, inner(input)?],
        "Tuple" => several(input, &inner)?,
        "Tuple(names)" => several(input, &named)?,
        "Dynamic" => input.byte().map(|_| Vec::new())?,
        "JSON" => {
            let _version_and_limits = (input.byte()?, input.varint()?, input.byte()?);
            let typed = several(input, &named)?;
            let _skipped = (several(input, &|input| input.string())?, several(input, &|input| input.string())?);
            typed
        }
        _ => Vec::new(),
    };
    Ok(format!("{}({})", family.split('(').next().unwrap_or(family), arguments.join(", ")))
}
