//! Strings, as the bytes that ClickHouse's functions count and cut.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::buffer::{Buffer, OffsetBuffer};
use grainlog_types::{Result, StringColumn, uuid_to_column};
use uuid::Uuid;

use super::unexpected;
use crate::meter::check_size;

pub(crate) fn strings(column: &dyn Array) -> Result<&StringColumn> {
    column.as_binary_opt().ok_or_else(|| unexpected(column))
}

/// A String column. One value alone stands for every row.
#[derive(Clone, Copy)]
pub(crate) struct Texts<'a>(&'a StringColumn);

impl<'a> Texts<'a> {
    pub(crate) fn of(column: &'a dyn Array) -> Result<Self> {
        strings(column).map(Self)
    }

    #[inline]
    pub(crate) fn bytes(self, row: usize) -> &'a [u8] {
        self.0.value(if self.0.len() == 1 { 0 } else { row })
    }
}

pub(crate) struct TextsBuilder {
    bytes: Vec<u8>,
    ends: Vec<i64>,
}

impl TextsBuilder {
    pub(crate) fn new() -> Self {
        Self { bytes: Vec::new(), ends: vec![0] }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len() - 1
    }

    pub(crate) fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len() as i64);
    }

    pub(crate) fn finish(self) -> ArrayRef {
        Arc::new(StringColumn::new(OffsetBuffer::new(self.ends.into()), Buffer::from_vec(self.bytes), None))
    }
}

/// A String column, each of whose rows `write` appends to the bytes of those before it.
pub(crate) fn text_column(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
    let mut builder = TextsBuilder::new();
    builder.ends.reserve(rows);
    for row in 0..rows {
        write(row, &mut builder.bytes)?;
        check_size(builder.bytes.len())?;
        builder.ends.push(builder.bytes.len() as i64);
    }
    Ok(builder.finish())
}

pub(crate) fn uuid_column(uuids: impl IntoIterator<Item = Uuid>) -> ArrayRef {
    let bytes: Vec<u8> = uuids.into_iter().flat_map(uuid_to_column).collect();
    Arc::new(FixedSizeBinaryArray::new(16, bytes.into(), None))
}

pub(crate) fn text_constant(text: &str) -> ArrayRef {
    Arc::new(StringColumn::from_iter_values([text]))
}
