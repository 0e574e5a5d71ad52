//! LowCardinality(T), which has a dictionary on the wire and none in memory.
//!
//! | field | |
//! | --- | --- |
//! | u64 | [`OWN_DICTIONARY`] plus w |
//! | u64, column | the dictionary's size and its values, never Nullable |
//! | u64, 2^w bytes each | the number of rows, and each row's position in the dictionary |
//!
//! If T is Nullable, position 0 means NULL.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, UInt32Array, make_array};
use arrow::compute::take;
use arrow::datatypes::UInt32Type;
use foldhash::HashMap;
use grainlog_types::{ColumnType, Result};

use crate::wire::{Input, Output, malformed, to_count};

pub(super) const VERSION: u64 = 1;

/// The block brings its own values, and shares none with other blocks.
const OWN_DICTIONARY: u64 = 0x600;
/// The half of [`OWN_DICTIONARY`] that only concerns a shared dictionary, so that a writer may leave it out.
const RENEW_SHARED: u64 = 0x400;

/// `write_values` writes a column with no dictionary.
pub(super) fn write(
    column: &dyn Array,
    ty: &ColumnType,
    write_values: fn(&dyn Array, &ColumnType, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    // Values are told apart by their bytes, which works alike for every type and keeps NaN and -0.
    let strings = column.as_binary_opt::<i64>();
    let mut packed = Vec::new();
    if strings.is_none() {
        write_values(column, ty.base(), &mut packed);
    }
    let width = packed.len() / column.len();
    let value = |row| strings.map_or_else(|| &packed[row * width..][..width], |strings| strings.value(row));

    // As in ClickHouse, the default value comes first, after the place of NULL.
    let default = vec![0; width];
    let mut values = vec![&default[..]; 1 + usize::from(ty.is_nullable())];
    let mut known = HashMap::default();
    known.insert(&default[..], values.len() - 1);
    let nulls = column.logical_nulls();
    let positions: Vec<usize> = (0..column.len())
        .map(|row| match &nulls {
            Some(nulls) if nulls.is_null(row) => 0,
            _ => *known.entry(value(row)).or_insert_with_key(|value| {
                values.push(value);
                values.len() - 1
            }),
        })
        .collect();

    let log_width = [1 << 8, 1 << 16].iter().filter(|most| values.len() > **most).count();
    out.put_u64(OWN_DICTIONARY + log_width as u64);
    out.put_u64(values.len() as u64);
    for value in values {
        if strings.is_some() { out.put_string(value) } else { out.extend_from_slice(value) }
    }
    out.put_u64(positions.len() as u64);
    match log_width {
        0 => out.extend(positions.iter().map(|&position| position as u8)),
        1 => out.extend(positions.iter().flat_map(|&position| (position as u16).to_le_bytes())),
        _ => out.extend(positions.iter().flat_map(|&position| (position as u32).to_le_bytes())),
    }
}

/// `read_values` reads a column with no dictionary.
pub(super) fn read(
    input: &mut Input,
    ty: &ColumnType,
    rows: usize,
    read_values: fn(&mut Input, &ColumnType, usize) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let width = match (input.u64()? | RENEW_SHARED).checked_sub(OWN_DICTIONARY) {
        Some(log_width @ 0..=3) => 1 << log_width,
        _ => return Err(malformed("A LowCardinality column must bring its own dictionary")),
    };
    let size = to_count(input.u64()?);
    let values = read_values(input, ty.base(), size)?;
    if input.u64()? != rows as u64 {
        return Err(malformed("A LowCardinality column has the wrong number of rows"));
    }
    input.spend(rows, ty.physical().width().unwrap_or(0).max(size_of::<u128>()))?;
    let nullable = ty.is_nullable();
    let position = |bytes: &[u8]| match bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)) {
        0 if nullable => Ok(None),
        position if position < size as u64 => Ok(Some(position as u32)),
        position => Err(malformed(format!("Position {position} is outside a dictionary of {size} values"))),
    };
    let positions: UInt32Array = input.items(rows, width)?.chunks_exact(width).map(position).collect::<Result<_>>()?;
    if values.as_binary_opt::<i64>().is_none() {
        return Ok(take(&values, &positions, None)?);
    }
    // A small block can name one long string many times over, so strings are written out later, some rows at a time.
    Ok(Arc::new(DictionaryArray::try_new(positions, values)?))
}

/// The text that the dictionaries within a column stand for.
pub(crate) fn packed_text_bytes(column: &dyn Array) -> usize {
    match column.as_dictionary_opt::<UInt32Type>() {
        Some(dictionary) => {
            let strings = dictionary.values().as_binary::<i64>();
            dictionary.keys().iter().flatten().map(|position| strings.value_length(position as usize) as usize).sum()
        }
        None if column.data_type().is_nested() => {
            column.to_data().child_data().iter().map(|child| packed_text_bytes(&make_array(child.clone()))).sum()
        }
        None => 0,
    }
}
