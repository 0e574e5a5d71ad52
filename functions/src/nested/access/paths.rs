//! Looking into JSON columns and Dynamic values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use grainlog_types::dynamic::Value;
use grainlog_types::{ColumnType, JsonType, Result};

use super::within_arrays;
use crate::call::Call;
use crate::cast::{convert_implicitly, json_path};
use crate::column::{Lists, TextsBuilder, list_column, map_column, members, offsets, strings, text_column, with_nulls};
use crate::function::Function;

fn json_type(call: Call<'_>, ty: &ColumnType) -> Result<Arc<JsonType>> {
    if let ColumnType::Json(json) = ty { Ok(json.clone()) } else { Err(call.wrong_type(0, "JSON")) }
}

/// `getSubcolumn(json, 'a.b')` is a path's values, and `getSubcolumn(json, '^a')` the object at a path.
pub(super) fn subcolumn(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let path = call.constant_text(1)?;
    within_arrays(call.ty(0), &|ty| {
        let (json, path) = (json_type(call, ty)?, path.to_owned());
        let Some(prefix) = path.strip_prefix('^').map(|path| format!("{path}.")) else {
            let ty = json.type_of(path.as_bytes()).clone();
            return Ok(Function::unary(ty, move |column| json_path(column, &json, path.as_bytes())));
        };
        Ok(Function::unary(ColumnType::Json(Arc::new(json.beneath(&prefix))), move |column| {
            rebuild(column, |entries, push| {
                entries
                    .iter()
                    .for_each(|(path, value)| _ = path.strip_prefix(prefix.as_bytes()).map(|it| push(it, value)));
            })
        }))
    })
}

type Entries<'a> = Vec<(&'a [u8], &'a [u8])>;

/// A Map of Strings. For each row of a JSON column, `write` is given its paths with their stored values, and pushes entries.
fn rebuild(column: &ArrayRef, write: impl Fn(&Entries<'_>, &mut dyn FnMut(&[u8], &[u8]))) -> Result<ArrayRef> {
    let lists = Lists::of(column)?;
    let (paths, stored) = (strings(&members(&lists.items)?[0])?, strings(&members(&lists.items)?[1])?);
    let (mut keys, mut values) = (TextsBuilder::new(), TextsBuilder::new());
    let length = |row| {
        let before = keys.len();
        write(&lists.range(row).map(|at| (paths.value(at), stored.value(at))).collect(), &mut |key, value| {
            keys.push(key);
            values.push(value);
        });
        keys.len() - before
    };
    let offsets = offsets((0..column.len()).map(length).collect())?;
    map_column(&ColumnType::String, &ColumnType::String, offsets, vec![keys.finish(), values.finish()])
}

/// Each row's paths, as an Array or as a Map to the names of their types.
pub(super) fn list(call: Call<'_>, with_typed: bool, with_types: bool) -> Result<Function> {
    call.expect_count(1..=1)?;
    let (json, text) = (json_type(call, call.ty(0))?, || Box::new(ColumnType::String));
    let typed: Vec<_> =
        json.typed.iter().filter(|_| with_typed).map(|(path, ty)| (path.clone(), ty.to_string())).collect();
    let result = if with_types { ColumnType::Map(text(), text()) } else { ColumnType::Array(text()) };
    Ok(Function::unary(result, move |column| {
        let maps = rebuild(column, |entries, push| {
            let name = |stored| if with_types { Value::decode(stored).ty().to_string() } else { String::new() };
            let untyped = entries.iter().filter(|(path, _)| json.position(path).is_none());
            let mut all: Vec<_> = untyped.map(|&(path, stored)| (path, name(stored))).collect();
            all.extend(typed.iter().map(|(path, ty)| (path.as_bytes(), ty.clone())));
            all.sort();
            all.iter().for_each(|(path, ty)| push(path, ty.as_bytes()));
        })?;
        let Lists { offsets, items } = Lists::of(&maps)?;
        if with_types { Ok(maps) } else { list_column(&ColumnType::String, offsets, members(&items)?[0].clone()) }
    }))
}

fn expect_dynamic(call: Call<'_>, ty: &ColumnType) -> Result<()> {
    if *ty == ColumnType::Dynamic { Ok(()) } else { Err(call.wrong_type(0, "Dynamic")) }
}

pub(super) fn dynamic_type(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    expect_dynamic(call, call.ty(0))?;
    Ok(Function::unary(ColumnType::LowCardinality(Box::new(ColumnType::String)), |column| {
        let values = strings(column)?;
        text_column(values.len(), |row, out| {
            let name = values.is_valid(row).then(|| Value::decode(values.value(row)).ty().to_string());
            out.extend_from_slice(name.as_deref().unwrap_or("None").as_bytes());
            Ok(())
        })
    }))
}

/// The values that are of one type, and NULL or an empty array for the others.
pub(super) fn dynamic_element(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let wanted: ColumnType = call.constant_text(1)?.parse()?;
    within_arrays(call.ty(0), &|ty| {
        expect_dynamic(call, ty)?;
        let (wanted, result) = (wanted.clone(), wanted.clone().nullable());
        Ok(Function::unary(result.clone(), move |column| {
            let is_wanted = |stored: Option<&[u8]>| stored.is_some_and(|it| is_alike(&Value::decode(it).ty(), &wanted));
            let kept: NullBuffer = strings(column)?.iter().map(is_wanted).collect();
            convert_implicitly(&with_nulls(column.clone(), Some(&kept))?, &ColumnType::Dynamic, &result)
        }))
    })
}

/// ClickHouse names the objects within an array with limits of their own, which mean nothing here.
fn is_alike(one: &ColumnType, other: &ColumnType) -> bool {
    match (one, other) {
        (ColumnType::Array(one), ColumnType::Array(other)) => is_alike(one, other),
        (ColumnType::Json(one), ColumnType::Json(other)) => one.typed == other.typed,
        _ => one == other,
    }
}
