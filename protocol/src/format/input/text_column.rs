//! One column's values, as text in the shape that the format gives them.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use grainlog_types::{ColumnType, PhysicalType, Result, StringColumnBuilder, any_scalar};

use super::cannot_parse;

pub(super) enum TextColumn {
    /// One text for each row. An array, a map or a tuple is then held as its literal, such as `[1,2]`.
    Scalar(StringColumnBuilder),
    Array {
        lengths: Vec<usize>,
        items: Box<Self>,
    },
    Map {
        lengths: Vec<usize>,
        entries: Box<[Self; 2]>,
    },
    Tuple(Vec<Self>),
    /// In their stored form, as JSON tells what kind each value is.
    Dynamic(StringColumnBuilder),
}

/// How far a format takes nested values apart.
#[derive(Clone, Copy)]
pub(super) enum Nesting {
    Literals,
    /// CSV gives each member of a tuple a cell.
    Tuples,
    All,
}

impl TextColumn {
    pub(super) fn new(ty: &ColumnType, nesting: Nesting) -> Self {
        let inner = |ty| Self::new(ty, nesting);
        match (ty.physical(), nesting) {
            (_, Nesting::All) if *ty == ColumnType::Dynamic => Self::Dynamic(StringColumnBuilder::new()),
            _ if matches!(ty, ColumnType::Json(_)) => Self::Scalar(StringColumnBuilder::new()),
            (PhysicalType::Tuple(members), Nesting::Tuples | Nesting::All) => {
                Self::Tuple(members.iter().map(inner).collect())
            }
            (PhysicalType::Array(item), Nesting::All) => Self::Array { lengths: Vec::new(), items: inner(item).into() },
            (PhysicalType::Map(key, value), Nesting::All) => {
                Self::Map { lengths: Vec::new(), entries: [inner(key), inner(value)].into() }
            }
            (any_scalar!(), _) | (_, Nesting::Literals | Nesting::Tuples) => {
                Self::Scalar(StringColumnBuilder::with_capacity(0, 0))
            }
        }
    }

    /// Rows that become their type's default.
    pub(super) fn push_nulls(&mut self, count: usize) {
        match self {
            Self::Scalar(texts) | Self::Dynamic(texts) => texts.append_nulls(count),
            Self::Array { lengths, .. } | Self::Map { lengths, .. } => lengths.resize(lengths.len() + count, 0),
            Self::Tuple(members) => members.iter_mut().for_each(|member| member.push_nulls(count)),
        }
    }

    /// Leaves it empty.
    pub(super) fn finish(&mut self) -> Result<(ColumnType, ArrayRef)> {
        Ok(match self {
            Self::Scalar(texts) => {
                // The next block will be much like this one.
                let next = StringColumnBuilder::with_capacity(texts.len(), texts.values_slice().len() / 8 * 9);
                (ColumnType::String.nullable(), Arc::new(std::mem::replace(texts, next).finish()))
            }
            Self::Dynamic(values) => (ColumnType::Dynamic, Arc::new(values.finish())),
            Self::Array { lengths, items } => list_column(lengths.drain(..), items.finish()?)?,
            Self::Map { lengths, entries } => {
                map_column(lengths.drain(..), entries[0].finish()?, entries[1].finish()?)?
            }
            Self::Tuple(members) => tuple_column(members.iter_mut().map(Self::finish).collect::<Result<_>>()?)?,
        })
    }
}

pub(super) type TypedColumn = (ColumnType, ArrayRef);

pub(super) fn list_column(lengths: impl IntoIterator<Item = usize>, (ty, items): TypedColumn) -> Result<TypedColumn> {
    let lists = ListArray::try_new(ColumnType::arrow_item(&ty), OffsetBuffer::from_lengths(lengths), items, None)?;
    Ok((ColumnType::Array(ty.into()), Arc::new(lists)))
}

pub(super) fn map_column(
    lengths: impl IntoIterator<Item = usize>,
    keys: TypedColumn,
    values: TypedColumn,
) -> Result<TypedColumn> {
    let (key, value) = (keys.0.base().clone(), values.0);
    let entries = StructArray::try_new(ColumnType::arrow_entry_members(&key, &value), vec![keys.1, values.1], None)
        .map_err(|_| cannot_parse("The key of a Map is NULL"))?;
    let offsets = OffsetBuffer::from_lengths(lengths);
    let maps = MapArray::try_new(ColumnType::arrow_entries(&key, &value), offsets, entries, None, false)?;
    Ok((ColumnType::Map(key.into(), value.into()), Arc::new(maps)))
}

pub(super) fn tuple_column(members: Vec<TypedColumn>) -> Result<TypedColumn> {
    let (types, columns): (Vec<_>, _) = members.into_iter().unzip();
    let tuples = StructArray::try_new(ColumnType::arrow_members(&types), columns, None)?;
    Ok((ColumnType::Tuple(types.into()), Arc::new(tuples)))
}
