//! The types that a read can give the entries of a Map or the paths of JSON. A column's id says which.
//!
//! A path's column holds [Dynamic](grainlog_types::dynamic) values, and NULL where a row lacks it. Their bytes sort as
//! numbers do. So where a span's bounds are both numbers, its summary as a column of numbers follows from the stored one.

use std::sync::LazyLock;

use grainlog_index::{ColumnId, Domain, MAX_BOUND_BYTES, Scalar, Summary, word};
use grainlog_types::ColumnType;
use grainlog_types::dynamic::Value;

use super::ColumnLayout;

/// The view of a path's stored bytes. Each view after it is of numbers.
pub(crate) const STORED: u8 = 1;

static TYPES: LazyLock<Vec<ColumnType>> = LazyLock::new(|| {
    use ColumnType::*;
    let types = [String, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64];
    types.into_iter().flat_map(|ty| [ty.clone(), ty.nullable()]).collect()
});

/// The id by which an entry is read as a column that is held as one of `ty` is. `None` if there is no such view.
pub fn view_as(entry: ColumnId, ty: &ColumnType) -> Option<ColumnId> {
    let is_alike = |own: &ColumnType| own.physical() == ty.physical() && own.is_nullable() == ty.is_nullable();
    TYPES.iter().position(is_alike).map(|view| entry.with_view(view as u8))
}

/// The type of a column that is worked out from others.
pub fn type_of_view(column: ColumnId) -> &'static ColumnType {
    TYPES.get(usize::from(column.view())).unwrap_or(&ColumnType::String)
}

/// A path as a column of numbers, which has what a cast from Dynamic gives.
#[derive(Clone, Copy)]
pub(crate) struct NumberView {
    ty: &'static ColumnType,
    layout: ColumnLayout,
}

impl NumberView {
    #[inline]
    pub(crate) fn of(column: ColumnId) -> Option<Self> {
        let ty = (column.view() > STORED).then(|| type_of_view(column))?;
        Some(Self { ty, layout: ColumnLayout::of(ty) })
    }

    pub(crate) fn value(self, stored: Option<&[u8]>) -> Option<Scalar<'static>> {
        stored.and_then(|stored| self.word(Value::decode(stored))).map(Scalar::Word).or(self.layout.default)
    }

    fn word(self, value: Value<'_>) -> Option<u64> {
        Some(match self.layout.domain {
            Domain::Float => word::from_f64(value.to_float(self.ty.physical())?),
            Domain::Signed => word::from_i64(value.to_integer(self.ty.physical())? as i64),
            Domain::Unsigned | Domain::Bytes => value.to_integer(self.ty.physical())? as u64,
        })
    }

    /// `None` if it would take reading the values: some may be no numbers, or may wrap around.
    pub(crate) fn summary(self, stored: Summary<'_>) -> Option<Summary<'static>> {
        let bound = |bound: Scalar<'_>| {
            let Scalar::Bytes(bytes) = bound else { return None };
            let value = Some(Value::decode(bytes)).filter(|_| bytes.len() < MAX_BOUND_BYTES)?;
            let is_number = matches!(value, Value::Integer(_)) || matches!(value, Value::Float(it) if it.is_finite());
            let stays = self.ty.is_float() || value.to_integer(self.ty.physical()) == value.whole();
            self.word(value).filter(|_| is_number && stays).map(Scalar::Word)
        };
        let range = stored.range.map_or(Some(None), |(min, max)| bound(min).zip(bound(max)).map(Some))?;
        let numbers = Summary { rows: stored.rows_in_range(), nulls: 0, nans: 0, range };
        Some(numbers.merge(Summary::constant(stored.nulls, self.layout.default)))
    }
}
