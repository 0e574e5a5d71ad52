//! Reading JSON and Dynamic columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, interleave};
use grainlog_functions::{convert_for_insert, convert_implicitly};
use grainlog_types::dynamic::store_json;
use grainlog_types::text::{JsonWriter, Masked, mask, write_json_string};
use grainlog_types::{ColumnType, JsonType, Result, StringColumn, StringColumnBuilder};

use super::typed_value::read_as_json;
use super::{Prefix, read_scalars, read_totals, read_values};
use crate::column::dictionary::packed_text_bytes;
use crate::column::variants::NULL;
use crate::wire::{Input, Limit, malformed};

/// With no dictionary left within it.
fn read_plain(input: &mut Input, ty: &ColumnType, rows: usize, prefix: &Prefix) -> Result<ArrayRef> {
    let column = read_values(input, ty, rows, prefix)?;
    input.spend(packed_text_bytes(&column), 1)?;
    Ok(cast(&column, &ty.arrow_type())?)
}

/// Appends the JSON of a value that brings its type.
fn append_shared(input: &mut Input, mut bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let own = &mut Input::new(&mut bytes, Limit::ROW);
    read_as_json(own, &ColumnType::Dynamic, out)
        .map_err(|error| malformed(format!("A Dynamic value: {}", error.message)))?;
    input.spend(own.spent(), 1).map(drop)
}

/// The stored form of a value of JSON, or `None` for null.
pub(crate) fn stored_form(json: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut stored = Vec::new();
    (json != b"null")
        .then(|| store_json(Masked { text: &mask(json), bytes: json }, &mut stored).map(|()| stored))
        .transpose()
}

pub(super) fn read_dynamic(input: &mut Input, rows: usize, prefix: &Prefix) -> Result<ArrayRef> {
    input.spend(rows, size_of::<(usize, usize)>() + size_of::<u64>())?;
    let (mut counts, mut places) = (vec![0; prefix.variants.len()], Vec::new());
    for variant in input.items(rows, 1)? {
        places.push(match counts.get_mut(usize::from(variant)) {
            Some(count) => (variant.into(), std::mem::replace(count, *count + 1)),
            None if variant == NULL => (counts.len(), 0),
            None => return Err(malformed("A Dynamic value has a type that its column does not list")),
        });
    }
    let mut parts = Vec::new();
    for ((ty, prefix), count) in prefix.variants.iter().zip(&prefix.parts).zip(counts) {
        let values = read_plain(input, ty.as_ref().unwrap_or(&ColumnType::String), count, prefix)?;
        let shared = |bytes: Option<&[u8]>| {
            let mut json = Vec::new();
            append_shared(input, bytes.unwrap_or_default(), &mut json).and_then(|()| stored_form(&json))
        };
        parts.push(match ty {
            Some(ty) => convert_implicitly(&values, ty, &ColumnType::Dynamic)?,
            None => Arc::new(values.as_binary::<i64>().iter().map(shared).collect::<Result<StringColumn>>()?),
        });
    }
    parts.push(ColumnType::Dynamic.defaults(1));
    Ok(interleave(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?)
}

pub(super) fn read_json(
    input: &mut Input,
    ty: &ColumnType,
    json: &JsonType,
    rows: usize,
    prefix: &Prefix,
) -> Result<ArrayRef> {
    let texts = match &prefix.paths {
        Some(paths) => read_paths(input, json, paths, rows, prefix)?,
        None => read_scalars(input, &ColumnType::String, rows)?,
    };
    convert_for_insert(&texts, &ColumnType::String, ty)
}

/// Each row as the text of an object whose keys are its paths.
fn read_paths(input: &mut Input, json: &JsonType, paths: &[String], rows: usize, prefix: &Prefix) -> Result<ArrayRef> {
    let typed = json.typed.iter().map(|(path, ty)| (path, ty));
    let paths: Vec<_> = typed.chain(paths.iter().map(|path| (path, &ColumnType::Dynamic))).collect();
    let columns = paths.iter().zip(&prefix.parts).map(|((_, ty), prefix)| read_plain(input, ty, rows, prefix));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let writers = columns.iter().zip(&paths).map(|(column, (_, ty))| JsonWriter::exact(column, ty));
    let writers = writers.collect::<Result<Vec<_>>>()?;
    let (offsets, count) = read_totals(input, rows)?;
    let mut shared = || read_scalars(input, &ColumnType::String, count).map(|it| it.as_binary::<i64>().clone());
    let (shared_paths, shared_values) = (shared()?, shared()?);
    let (mut texts, mut text, mut scratch) = (StringColumnBuilder::new(), Vec::new(), Vec::new());
    let start_member = |path: &[u8], text: &mut Vec<u8>| {
        text.extend((text.len() > 1).then_some(b','));
        write_json_string(path, text);
        text.push(b':');
    };
    for row in 0..rows {
        text.splice(.., *b"{");
        for (((path, _), writer), _) in paths.iter().zip(&writers).zip(&columns).filter(|(_, it)| it.is_valid(row)) {
            start_member(path.as_bytes(), &mut text);
            writer.write(row, None, &mut scratch, &mut text);
        }
        for at in offsets[row] as usize..offsets[row + 1] as usize {
            start_member(shared_paths.value(at), &mut text);
            append_shared(input, shared_values.value(at), &mut text)?;
        }
        text.push(b'}');
        input.spend(text.len(), 1)?;
        texts.append_value(&text);
    }
    Ok(Arc::new(texts.finish()))
}
