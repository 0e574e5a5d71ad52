//! Makes a block from a list of records, a column at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, Int64Array, ListArray, MapArray, PrimitiveArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ArrowPrimitiveType, UInt8Type, UInt32Type, UInt64Type};
use grainlog_types::{Block, ColumnType, Field, StringColumn};

use crate::columns::micros;

pub(crate) struct Listing<'a, R> {
    records: &'a [R],
    fields: Vec<Field>,
    columns: Vec<ArrayRef>,
}

impl<'a, R> Listing<'a, R> {
    pub(crate) fn new(records: &'a [R]) -> Self {
        Self { records, fields: Vec::new(), columns: Vec::new() }
    }

    pub(crate) fn text<T: AsRef<str>>(self, name: &str, value: impl Fn(&'a R) -> T) -> Self {
        let column =
            StringColumn::from_iter_values(self.records.iter().map(|record| value(record).as_ref().to_owned()));
        self.column(name, ColumnType::String, Arc::new(column))
    }

    pub(crate) fn texts(self, name: &str, values: impl Fn(&'a R) -> Vec<&'a str>) -> Self {
        let lists = Vec::from_iter(self.records.iter().map(values));
        let items = Arc::new(StringColumn::from_iter_values(lists.iter().flatten().collect::<Vec<_>>()));
        let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
        let column = ListArray::new(ColumnType::arrow_item(&ColumnType::String), offsets, items, None);
        self.column(name, ColumnType::Array(Box::new(ColumnType::String)), Arc::new(column))
    }

    pub(crate) fn text_map(self, name: &str, value: impl Fn(&'a R) -> &'a BTreeMap<String, String>) -> Self {
        let (maps, text) = (Vec::from_iter(self.records.iter().map(value)), &ColumnType::String);
        let (keys, values): (Vec<_>, Vec<_>) = maps.iter().copied().flatten().unzip();
        let members = [keys, values].map(|texts| Arc::new(StringColumn::from_iter_values(texts)) as ArrayRef);
        let entries = StructArray::new(ColumnType::arrow_entry_members(text, text), members.into(), None);
        let offsets = OffsetBuffer::from_lengths(maps.iter().map(|map| map.len()));
        let column = MapArray::new(ColumnType::arrow_entries(text, text), offsets, entries, None, false);
        self.column(name, ColumnType::Map(Box::new(text.clone()), Box::new(text.clone())), Arc::new(column))
    }

    /// For what no record has.
    pub(crate) fn blank(self, name: &str, ty: ColumnType) -> Self {
        let column = ty.defaults(self.records.len());
        self.column(name, ty, column)
    }

    pub(crate) fn flag(self, name: &str, value: impl Fn(&R) -> bool) -> Self {
        self.number::<UInt8Type>(name, ColumnType::UInt8, |record| Some(value(record).into()))
    }

    pub(crate) fn count(self, name: &str, value: impl Fn(&R) -> u64) -> Self {
        self.number::<UInt64Type>(name, ColumnType::UInt64, |record| Some(value(record)))
    }

    pub(crate) fn number<T: ArrowPrimitiveType>(
        self,
        name: &str,
        ty: ColumnType,
        value: impl Fn(&R) -> Option<T::Native>,
    ) -> Self {
        let column: PrimitiveArray<T> = self.records.iter().map(value).collect();
        self.column(name, ty, Arc::new(column))
    }

    pub(crate) fn seconds(self, name: &str, value: impl Fn(&R) -> SystemTime) -> Self {
        self.number::<UInt32Type>(name, ColumnType::DateTime(None), |record| {
            Some((micros(value(record)) / 1_000_000) as u32)
        })
    }

    pub(crate) fn microseconds(self, name: &str, value: impl Fn(&R) -> SystemTime) -> Self {
        let column = Int64Array::from_iter_values(self.records.iter().map(|record| micros(value(record))));
        self.column(name, ColumnType::DateTime64(6, None), Arc::new(column))
    }

    fn column(mut self, name: &str, ty: ColumnType, column: ArrayRef) -> Self {
        self.fields.push(Field::new(name, ty));
        self.columns.push(column);
        self
    }

    pub(crate) fn finish(self) -> (Vec<Field>, Block) {
        (self.fields, Block::new(self.columns))
    }
}
