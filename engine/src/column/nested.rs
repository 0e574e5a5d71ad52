//! An Array, a Map or a Tuple as one byte string for each row, so that storage need not know of nesting.
//!
//! ```text
//! Array: count varint, then each item       Map: count varint, then each key and its value
//! Tuple: each member                        Nullable: 1 for NULL, or 0 and the value
//! bytes: length varint, bytes               signed: zigzag varint       other words: varint
//! ```
//!
//! The empty string is the type's default: what a row reads that lacks the column. Where all leaves are Strings,
//! the index crate reads this form too.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::error::ArrowError;
use grainlog_index::{ByteReader, Damage, Domain, Scalar, put_bytes, put_varint, word};
use grainlog_types::{ColumnType, PhysicalType, any_scalar};

use super::{Column, ColumnLayout, Strings};
use crate::Result;
use crate::zigzag::{unzigzag, zigzag};

pub(super) fn serialize(array: &dyn Array, ty: &ColumnType) -> Result<Strings> {
    let tree = Tree::from_arrow(array, ty)?;
    let mut strings = Strings::default();
    for row in 0..array.len() {
        tree.write(row, &mut strings.data);
        strings.end_string();
    }
    Ok(strings)
}

pub(super) fn deserialize(strings: &Strings, ty: &ColumnType) -> Result<ArrayRef, Damage> {
    let mut tree = Tree::empty(ty);
    for row in 0..strings.len() {
        match strings.get(row) {
            [] => tree.push_default(),
            bytes => tree.read(&mut ByteReader::new(bytes))?,
        }
    }
    tree.into_arrow(ty)
}

/// A nested column, with its leaves as engine columns.
enum Tree {
    Leaf(ColumnLayout, Column),
    /// An Array has one member, and a Map two.
    Repeated {
        offsets: Vec<i32>,
        members: Vec<Tree>,
    },
    Tuple(Vec<Tree>),
}

impl Tree {
    fn empty(ty: &ColumnType) -> Self {
        let members = ty.physical().members().into_iter().map(Self::empty).collect();
        match ty.physical() {
            PhysicalType::Array(_) | PhysicalType::Map(..) => Self::Repeated { offsets: vec![0], members },
            PhysicalType::Tuple(_) => Self::Tuple(members),
            any_scalar!() => Self::Leaf(ColumnLayout::of(ty), Column::new(ColumnLayout::of(ty).domain)),
        }
    }

    /// The caller has checked that the array is of the type.
    fn from_arrow(array: &dyn Array, ty: &ColumnType) -> Result<Self> {
        let members = |arrays: &[ArrayRef]| {
            arrays
                .iter()
                .zip(ty.physical().members())
                .map(|(array, ty)| Self::from_arrow(array, ty))
                .collect::<Result<_>>()
        };
        Ok(match ty.physical() {
            PhysicalType::Array(_) => {
                let list = array.as_list::<i32>();
                Self::Repeated { offsets: list.offsets().to_vec(), members: members(&[list.values().clone()])? }
            }
            PhysicalType::Map(..) => {
                let map = array.as_map();
                Self::Repeated { offsets: map.offsets().to_vec(), members: members(map.entries().columns())? }
            }
            PhysicalType::Tuple(_) => Self::Tuple(members(array.as_struct().columns())?),
            any_scalar!() => Self::Leaf(ColumnLayout::of(ty), Column::from_arrow(array, ty)?),
        })
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Leaf(layout, column) => {
                if layout.default.is_none() {
                    out.push(column.is_null(row).into());
                }
                match column.get(row) {
                    None => {}
                    Some(Scalar::Bytes(bytes)) => put_bytes(out, bytes),
                    Some(Scalar::Word(word)) if layout.domain == Domain::Signed => {
                        put_varint(out, zigzag(word::to_i64(word)))
                    }
                    Some(Scalar::Word(word)) => put_varint(out, word),
                }
            }
            Self::Repeated { offsets, members } => {
                let items = offsets[row] as usize..offsets[row + 1] as usize;
                put_varint(out, items.len() as u64);
                items.for_each(|item| members.iter().for_each(|member| member.write(item, out)));
            }
            Self::Tuple(members) => members.iter().for_each(|member| member.write(row, out)),
        }
    }

    fn read(&mut self, reader: &mut ByteReader<'_>) -> Result<(), Damage> {
        match self {
            Self::Leaf(layout, column) => column.push(match layout.domain {
                _ if layout.default.is_none() && reader.u8()? != 0 => None,
                Domain::Bytes => Some(Scalar::Bytes(reader.bytes()?)),
                Domain::Signed => Some(Scalar::Word(word::from_i64(unzigzag(reader.varint()?)))),
                Domain::Unsigned | Domain::Float => Some(Scalar::Word(reader.varint()?)),
            }),
            Self::Repeated { offsets, members } => {
                let count = reader.size()?;
                for _ in 0..count {
                    members.iter_mut().try_for_each(|member| member.read(reader))?;
                }
                let end = i32::try_from(count).ok().and_then(|count| offsets.last()?.checked_add(count));
                offsets.push(end.ok_or(Damage::OUT_OF_BOUNDS)?);
            }
            Self::Tuple(members) => members.iter_mut().try_for_each(|member| member.read(reader))?,
        }
        Ok(())
    }

    fn push_default(&mut self) {
        match self {
            Self::Leaf(layout, column) => column.push(layout.default),
            Self::Repeated { offsets, .. } => offsets.extend(offsets.last().copied()),
            Self::Tuple(members) => members.iter_mut().for_each(Self::push_default),
        }
    }

    fn into_arrow(self, ty: &ColumnType) -> Result<ArrayRef, Damage> {
        let (offsets, members) = match self {
            Self::Leaf(_, column) => return column.into_arrow(ty),
            Self::Repeated { offsets, members } => (offsets, members),
            Self::Tuple(members) => (vec![0], members),
        };
        let arrays = members.into_iter().zip(ty.physical().members()).map(|(member, ty)| member.into_arrow(ty));
        assemble(ty, OffsetBuffer::new(offsets.into()), arrays.collect::<Result<_, _>>()?)
            .map_err(|_| Damage("a nested value does not fit its type"))
    }
}

fn assemble(ty: &ColumnType, offsets: OffsetBuffer<i32>, mut members: Vec<ArrayRef>) -> Result<ArrayRef, ArrowError> {
    Ok(match ty.physical() {
        PhysicalType::Array(item) => {
            Arc::new(ListArray::try_new(ColumnType::arrow_item(item), offsets, members.remove(0), None)?)
        }
        PhysicalType::Map(key, value) => {
            let entries = StructArray::try_new(ColumnType::arrow_entry_members(key, value), members, None)?;
            Arc::new(MapArray::try_new(ColumnType::arrow_entries(key, value), offsets, entries, None, false)?)
        }
        PhysicalType::Tuple(types) => Arc::new(StructArray::try_new(ColumnType::arrow_members(types), members, None)?),
        any_scalar!() => unreachable!("a scalar is a leaf of the tree"),
    })
}
