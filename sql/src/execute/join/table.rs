//! The hash table of a join's build side.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt64Type};
use foldhash::fast::RandomState;
use grainlog_functions::{Operand, bind_cast};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::ordering;
use crate::plan::{JoinKey, KeyForm, Side};

/// Each row's keys as bytes.
pub(super) struct Keys {
    bytes: KeyBytes,
    /// The rows that can equal another.
    present: Option<NullBuffer>,
}

enum KeyBytes {
    Fixed { values: Buffer, width: usize },
    Variable(LargeBinaryArray),
}

impl Keys {
    /// With no keys, all rows are equal.
    pub(super) fn new(keys: &[JoinKey], side: Side, columns: &[ArrayRef]) -> Result<Self> {
        let columns = keys.iter().zip(columns).map(|(key, column)| in_form(column, key.sides[side].ty(), &key.form));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let present = columns.iter().fold(None, |present, column| NullBuffer::union(present.as_ref(), column.nulls()));
        let bytes = match &columns[..] {
            [] => KeyBytes::Fixed { values: Buffer::default(), width: 0 },
            [only] if *only.data_type() == DataType::LargeBinary => KeyBytes::Variable(only.as_binary::<i64>().clone()),
            [only] if let Some(width) = only.data_type().primitive_width() => {
                let data = only.to_data();
                KeyBytes::Fixed { values: data.buffers()[0].slice(data.offset() * width), width }
            }
            several => {
                let columns: Vec<_> = several.iter().map(|column| (column.clone(), SortOptions::default())).collect();
                KeyBytes::Variable(ordering::encode(&columns)?.as_binary::<i64>().clone())
            }
        };
        Ok(Self { bytes, present })
    }

    fn is_present(&self, row: usize) -> bool {
        self.present.as_ref().is_none_or(|present| present.is_valid(row))
    }

    fn bytes(&self, row: usize) -> &[u8] {
        match &self.bytes {
            KeyBytes::Fixed { values, width } => &values[row * width..][..*width],
            KeyBytes::Variable(values) => values.value(row),
        }
    }
}

/// A value that the form cannot hold exactly becomes NULL.
fn in_form(column: &ArrayRef, ty: &ColumnType, form: &KeyForm) -> Result<ArrayRef> {
    if !ty.is_float() {
        return Ok(match form {
            KeyForm::Common(common) if common == ty.base() => column.clone(),
            KeyForm::Common(common) => {
                bind_cast(ty, &common.clone().nullable())?.call(&[Operand::Column(column.clone())], column.len())?
            }
            KeyForm::Signed => cast(column, &DataType::Int64)?,
            KeyForm::Unsigned | KeyForm::Float => cast(column, &DataType::UInt64)?,
        });
    }
    let floats = cast(column, &DataType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>();
    let whole = |value: f64| (value.fract() == 0.0).then_some(value as i128);
    Ok(match form {
        KeyForm::Signed => Arc::new(floats.unary_opt::<_, Int64Type>(|value| whole(value)?.try_into().ok())),
        KeyForm::Unsigned => Arc::new(floats.unary_opt::<_, UInt64Type>(|value| whole(value)?.try_into().ok())),
        // Adding zero turns -0 into 0.
        _ => Arc::new(floats.unary_opt::<_, Float64Type>(|value| (!value.is_nan()).then_some(value + 0.0))),
    })
}

/// The rows with equal keys form a chain, in the order in which they were read.
pub(super) struct JoinTable {
    keys: Keys,
    hasher: RandomState,
    firsts: HashTable<u32>,
    /// For each row, the next of its chain. The last points at itself.
    next: Vec<u32>,
}

impl JoinTable {
    /// About: its link, its place in the table, and a copy of a key.
    pub(super) const BYTES_FOR_A_ROW: usize = 24;

    pub(super) fn new(keys: Keys, rows: usize) -> Result<Self> {
        let too_many = |_| Error::new(ErrorCode::MemoryLimitExceeded, "A join cannot hold 2^32 rows or more in memory");
        let mut next: Vec<u32> = (0..u32::try_from(rows).map_err(too_many)?).collect();
        let (hasher, mut firsts) = (RandomState::default(), HashTable::<u32>::new());
        for row in (0..rows).rev().filter(|row| keys.is_present(*row)) {
            let (key, bytes_of) = (keys.bytes(row), |row: &u32| keys.bytes(*row as usize));
            match firsts.entry(
                hasher.hash_one(key),
                |other| bytes_of(other) == key,
                |other| hasher.hash_one(bytes_of(other)),
            ) {
                Entry::Occupied(mut first) => next[row] = std::mem::replace(first.get_mut(), row as u32),
                Entry::Vacant(place) => _ = place.insert(row as u32),
            }
        }
        Ok(Self { keys, hasher, firsts, next })
    }

    /// One row for each distinct set of keys, in no order.
    pub(super) fn distinct_rows(&self) -> impl Iterator<Item = u32> {
        self.firsts.iter().copied()
    }

    /// The first row whose keys equal those of another side's row.
    pub(super) fn first(&self, keys: &Keys, row: usize) -> Option<u32> {
        let key = keys.is_present(row).then(|| keys.bytes(row))?;
        self.firsts.find(self.hasher.hash_one(key), |other| self.keys.bytes(*other as usize) == key).copied()
    }

    pub(super) fn next(&self, row: u32) -> Option<u32> {
        Some(self.next[row as usize]).filter(|next| *next != row)
    }
}
