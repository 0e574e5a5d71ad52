//! The simulated tables. A row is known by its id, from which each of its values follows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array};
use arrow::datatypes::{DataType, Int64Type};
use grainlog_engine::{Batch, ColumnRole, ReadOptions, ReadRequest, Snapshot, SortKey, TableSchema, Transform, Ttl};
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::{Block, ColumnType, StringColumn};

use crate::keys;

/// A bit for each id.
pub(crate) type RowSet = u128;

pub(crate) const ID: ColumnId = ColumnId(2);
const AMOUNT: ColumnId = ColumnId(4);
pub(crate) const SHARDS: i64 = 2;
pub(crate) const TTL_SECONDS: u64 = 20;
const NOTE: &str = "note";

/// All that a reader can see of a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Content {
    pub(crate) rows: RowSet,
    /// The rows that have a note, if the table has the column.
    pub(crate) noted: Option<RowSet>,
    pub(crate) amount_is_text: bool,
}

pub(crate) fn rows_where(holds: impl Fn(i64) -> bool) -> RowSet {
    (0..RowSet::BITS.into()).filter(|&id| holds(id)).map(|id| 1 << id).sum()
}

/// In seconds, and not in the order of arrival.
pub(crate) fn time_of(id: i64) -> u32 {
    (1 + id * 37 % 100) as u32
}

pub(crate) fn schema(has_ttl: bool, granule_rows: u32) -> TableSchema {
    let mut schema = TableSchema::default();
    let mut add = |name, ty| schema.add_column(name, ty, ColumnRole::Plain, Vec::new());
    let time = add("time", ColumnType::DateTime(None));
    let [_, shard, _] = ["id", "shard", "amount"].map(|name| add(name, ColumnType::Int64));
    (schema.partition_by, schema.order_by, schema.granule_rows) = (vec![shard], vec![time], granule_rows);
    schema.ttl = has_ttl.then_some(Ttl { column: time, seconds: TTL_SECONDS, whole_parts_only: false });
    schema
}

pub(crate) fn has_note(schema: &TableSchema) -> bool {
    schema.columns.iter().any(|column| column.name == NOTE)
}

pub(crate) fn add_note(schema: &mut TableSchema) {
    schema.add_column(NOTE, ColumnType::String.nullable(), ColumnRole::Plain, Vec::new());
}

pub(crate) fn drop_note(schema: &mut TableSchema) -> grainlog_types::Result<Option<Box<dyn Transform>>> {
    schema.remove_column(schema.column_named(NOTE).unwrap().id);
    Ok(None)
}

pub(crate) fn amount_is_text(schema: &TableSchema) -> bool {
    schema.column(AMOUNT).unwrap().ty == ColumnType::String
}

/// Changes the type of `amount` to text, or back.
pub(crate) struct Retype {
    pub(crate) to_text: bool,
}

impl Retype {
    pub(crate) fn change(self, schema: &mut TableSchema) -> Box<dyn Transform> {
        let ty = if self.to_text { ColumnType::String } else { ColumnType::Int64 };
        schema.change_column(AMOUNT, |amount| amount.ty = ty);
        Box::new(self)
    }
}

impl Transform for Retype {
    fn inputs(&self) -> &[ColumnId] {
        &[AMOUNT]
    }

    fn outputs(&self) -> &[ColumnId] {
        &[AMOUNT]
    }

    fn apply(&self, block: &Block) -> grainlog_types::Result<Vec<ArrayRef>> {
        let amounts = &block.columns[0];
        let numbers: Vec<i64> = match amounts.data_type() {
            DataType::Int64 => amounts.as_primitive::<Int64Type>().values().to_vec(),
            _ => amounts
                .as_binary::<i64>()
                .iter()
                .map(|text| str::from_utf8(text.unwrap()).unwrap().parse().unwrap())
                .collect(),
        };
        Ok(vec![numbers_as(self.to_text, numbers.into_iter())])
    }
}

fn numbers_as(is_text: bool, numbers: impl Iterator<Item = i64>) -> ArrayRef {
    if is_text {
        Arc::new(StringColumn::from_iter_values(numbers.map(|number| number.to_string())))
    } else {
        Arc::new(Int64Array::from_iter_values(numbers))
    }
}

pub(crate) fn batch(schema: &TableSchema, ids: &[i64]) -> Batch {
    let block = values(schema, ids, RowSet::MAX);
    Batch::dense(schema.declared_columns().map(|column| column.id).collect(), block)
}

fn values(schema: &TableSchema, ids: &[i64], noted: RowSet) -> Block {
    let ids = ids.iter().copied();
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(UInt32Array::from_iter_values(ids.clone().map(time_of))),
        numbers_as(false, ids.clone()),
        numbers_as(false, ids.clone().map(|id| id % SHARDS)),
        numbers_as(amount_is_text(schema), ids.clone().map(|id| id * 7919)),
    ];
    if has_note(schema) {
        columns.push(Arc::new(
            ids.map(|id| (noted >> id & 1 == 1).then(|| format!("row {id}"))).collect::<StringColumn>(),
        ));
    }
    Block::new(columns)
}

/// Reads every value. It is an error for a row to be doubled, out of its order of arrival, or changed.
pub(crate) fn observe(snapshot: &Snapshot) -> Result<Content, String> {
    let schema = snapshot.schema();
    let keys: Vec<_> = schema.columns.iter().filter(|column| column.is_inferred()).collect();
    let options = ReadOptions { max_threads: 1, ..ReadOptions::default() };
    let request = ReadRequest {
        columns: schema.declared_columns().chain(keys.iter().copied()).map(|column| column.id).collect(),
        entries: Vec::new(),
        predicate: Predicate::Constant(Some(true)),
        order: vec![SortKey { column: ColumnId::SEQ, descending: false, nulls_first: false }],
        offset: 0,
        limit: None,
        options,
    };
    let (mut rows, mut noted): (RowSet, RowSet) = (0, 0);
    for block in snapshot.read(request, Vec::new(), Arc::default()).map_err(|error| error.to_string())? {
        let mut block = block.map_err(|error| error.to_string())?;
        let key_columns = block.columns.split_off(block.columns.len() - keys.len());
        let ids = block.columns[1].as_primitive::<Int64Type>().values();
        for (row, &id) in ids.iter().enumerate() {
            if rows >> id != 0 {
                return Err(format!("Row {id} is doubled, or out of order"));
            }
            rows |= 1 << id;
            noted |= RowSet::from(block.columns.get(4).is_some_and(|notes| notes.is_valid(row))) << id;
        }
        if schema.definition == keys::HAS_KEYS {
            keys::verify(&keys, &key_columns, ids)?;
        }
        if block.columns != values(schema, ids, noted).columns {
            return Err(format!("Some values have changed: {block:?}"));
        }
    }
    Ok(Content { rows, noted: has_note(schema).then_some(noted), amount_is_text: amount_is_text(schema) })
}
