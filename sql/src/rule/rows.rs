//! A batch as rules see it: each key's values by its name, with NULL where a row lacks it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, MapArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter, is_not_null};
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, Table, TableSchema};
use grainlog_functions::convert_exactly;
use grainlog_index::ColumnId;
use grainlog_ingest::{BatchColumn, Column, ColumnOrigin};
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{ColumnType, Result, StringColumn};

use crate::columns::scatter;

/// One value or NULL for each row.
#[derive(Clone)]
pub(super) struct TypedValues {
    pub(super) values: ArrayRef,
    pub(super) ty: ColumnType,
}

impl TypedValues {
    pub(super) fn nulls(rows: usize) -> Self {
        Self::texts(StringColumn::new_null(rows))
    }

    pub(super) fn texts(texts: StringColumn) -> Self {
        Self { values: Arc::new(texts), ty: ColumnType::String }
    }

    pub(super) fn to_texts(&self) -> Result<StringColumn> {
        if *self.ty.base() == ColumnType::Nothing {
            return Ok(StringColumn::new_null(self.values.len()));
        }
        Ok(convert_exactly(&self.values, &self.ty, &ColumnType::String)?.as_binary().clone())
    }

    pub(super) fn given(&self) -> Result<BooleanBuffer> {
        Ok(is_not_null(&self.values)?.into_parts().0)
    }
}

pub(crate) struct KeyedRows<'a> {
    /// Where keys are added and widened. Without it, the schema stays as it is.
    pub(super) table: Option<&'a Table>,
    pub(super) schema: Arc<TableSchema>,
    len: usize,
    /// A row that a column does not list takes its DEFAULT.
    pub(super) columns: Vec<BatchColumn>,
    /// For each row, its number before any were dropped. `None` if none were.
    numbers: Option<Vec<usize>>,
    /// The columns that have been looked at, and those that have been changed. Stored rows are read with no others.
    pub(super) read: BTreeSet<ColumnId>,
    pub(super) changed: BTreeSet<ColumnId>,
}

impl<'a> KeyedRows<'a> {
    /// `batch` was made for `schema`.
    pub(crate) fn new(table: Option<&'a Table>, schema: Arc<TableSchema>, batch: grainlog_ingest::Batch) -> Self {
        let (read, changed) = Default::default();
        Self { table, schema, len: batch.rows, columns: batch.columns, numbers: None, read, changed }
    }

    /// The same for a batch in the engine's form, less its computed columns. `defaulted` names rows that lack a column
    /// although the batch has it.
    pub(crate) fn of_engine(
        table: Option<&'a Table>,
        schema: Arc<TableSchema>,
        Batch { columns, block, sparse }: Batch,
        defaulted: &[(ColumnId, BooleanBuffer)],
    ) -> Result<Self> {
        let mut rows =
            Self::new(table, schema.clone(), grainlog_ingest::Batch { rows: block.rows, columns: Vec::new() });
        let dense = columns.into_iter().zip(block.columns).map(|(id, values)| (id, None, values));
        for (id, listed, values) in dense.chain(sparse.into_iter().map(|it| (it.column, Some(it.rows), it.values))) {
            let Some(column) = schema.column(id).filter(|column| column.is_ordinary()) else { continue };
            match defaulted.iter().find(|(lacking, _)| *lacking == id) {
                Some((_, lacking)) => rows.keep(column, &values, &!lacking)?,
                None => rows.columns.push(BatchColumn { column: as_ingest_sees(column), rows: listed, values }),
            }
        }
        Ok(rows)
    }

    /// The schema that the rows are now made for, them, and for each its number before any were dropped.
    pub(crate) fn finish(self) -> (Arc<TableSchema>, grainlog_ingest::Batch, Option<Vec<usize>>) {
        (self.schema, grainlog_ingest::Batch { rows: self.len, columns: self.columns }, self.numbers)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn schema(&self) -> &Arc<TableSchema> {
        &self.schema
    }

    fn position(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|held| held.column.id == id.0)
    }

    /// The rows that a column lists.
    pub(super) fn listed(&self, id: ColumnId) -> BooleanBuffer {
        self.position(id).map_or_else(|| BooleanBuffer::new_unset(self.len), |at| listed(&self.columns[at], self.len))
    }

    /// A value for each row. Where it has none that is NULL, or an empty array or map.
    pub(super) fn column(&mut self, id: ColumnId, ty: &ColumnType) -> Result<ArrayRef> {
        self.read.insert(id);
        match self.position(id).map(|at| &self.columns[at]) {
            None => Ok(ty.clone().nullable().defaults(self.len)),
            Some(held) => spread(held, self.len),
        }
    }

    /// Of the key's own column.
    pub(super) fn values(&mut self, key: &str) -> Result<TypedValues> {
        let schema = self.schema.clone();
        let Some(column) = schema.column_named(key) else { return Ok(TypedValues::nulls(self.len)) };
        let values = self.column(column.id, &column.ty)?;
        let values = if column.ty.is_nested() { only(&values, &self.listed(column.id))? } else { values };
        Ok(TypedValues { values, ty: column.ty.clone() })
    }

    /// The name of the column that has those values of a key which do not fit its own.
    pub(super) fn sibling_of(&self, key: &str) -> Option<String> {
        let is_text = |column: &ColumnSchema| *column.ty.base() == ColumnType::String;
        let name = format!("{key}{SPILL_SUFFIX}");
        // A first value such as `-` decides no type, and goes there even if the key then becomes text.
        self.schema.column_named(&name).filter(|sibling| is_text(sibling) && sibling.is_ordinary()).map(|_| name)
    }

    /// The key's values as text, with those that did not fit its column.
    pub(super) fn texts(&mut self, key: &str) -> Result<StringColumn> {
        let own = self.values(key)?.to_texts()?;
        let Some(sibling) = self.sibling_of(key) else { return Ok(own) };
        Ok(zip(&is_not_null(&own)?, &own, &self.values(&sibling)?.values)?.as_binary().clone())
    }

    /// Replaces a column's values in some rows. `values` have its type, and a NULL leaves the row without one.
    pub(super) fn replace(&mut self, column: &ColumnSchema, values: &ArrayRef, rows: &BooleanBuffer) -> Result<()> {
        self.read.insert(column.id);
        let (listed, given) = (self.listed(column.id), rows & is_not_null(values)?.values());
        if !(&(&listed & rows) | &given).has_true() {
            return Ok(());
        }
        let old = self.column(column.id, &column.ty)?;
        let all = zip(&BooleanArray::new(given.clone(), None), values, &old)?;
        // An INSERT may give NULL to a column that has a DEFAULT.
        let stays = if column.role == ColumnRole::Plain { &listed & is_not_null(&old)?.values() } else { listed };
        self.changed.insert(column.id);
        self.keep(column, &all, &(&(&stays & &!rows) | &given))
    }

    /// Lists just these rows for a column.
    fn keep(&mut self, column: &ColumnSchema, all: &ArrayRef, rows: &BooleanBuffer) -> Result<()> {
        self.columns.retain(|held| held.column.id != column.id.0);
        self.columns.extend(listing(as_ingest_sees(column), all, rows)?);
        Ok(())
    }

    /// Takes a key's own value from some rows.
    pub(super) fn clear(&mut self, key: &str, rows: &BooleanBuffer) -> Result<()> {
        let schema = self.schema.clone();
        let Some(column) = schema.column_named(key).filter(|column| column.is_ordinary()) else { return Ok(()) };
        self.replace(column, &arrow::array::new_null_array(&column.ty.arrow_type(), self.len), rows)
    }

    /// Takes from a map the entries that `is_unwanted`, given their row and their key. Returns the rows that had any.
    pub(super) fn clear_entries(
        &mut self,
        map: &ColumnSchema,
        is_unwanted: impl Fn(usize, &[u8]) -> bool,
    ) -> Result<BooleanBuffer> {
        let (all, listed) = (self.column(map.id, &map.ty)?, self.listed(map.id));
        let (field, offsets, entries, ..) = all.as_map().clone().into_parts();
        let (keys, mut stays, mut lengths) =
            (entries.column(0).as_binary::<i64>(), vec![false; entries.len()], Vec::new());
        for (row, ends) in offsets.windows(2).enumerate() {
            let own = ends[0] as usize..ends[1] as usize;
            own.clone().for_each(|entry| stays[entry] = !is_unwanted(row, keys.value(entry)));
            lengths.push(stays[own].iter().filter(|stays| **stays).count());
        }
        let changed: BooleanBuffer = offsets.lengths().zip(&lengths).map(|(old, new)| old != *new).collect();
        if changed.has_true() {
            let entries = filter(&entries, &BooleanArray::from(stays))?.as_struct().clone();
            let maps = MapArray::try_new(field, OffsetBuffer::from_lengths(lengths), entries, None, false)?;
            self.changed.insert(map.id);
            self.keep(map, &(Arc::new(maps) as ArrayRef), &listed)?;
        }
        Ok(changed)
    }

    pub(super) fn drop_rows(&mut self, dropped: &BooleanBuffer) -> Result<()> {
        if !dropped.has_true() {
            return Ok(());
        }
        let kept = !dropped;
        let mut ranks = 0..;
        let moved: Vec<Option<u32>> = kept.iter().map(|is_kept| is_kept.then(|| ranks.next()).flatten()).collect();
        let all_rows = BooleanArray::new(kept.clone(), None);
        for held in &mut self.columns {
            let stays = held.rows.as_ref().map(|rows| rows.iter().map(|row| Some(kept.value(*row as usize))).collect());
            held.values = filter(&held.values, stays.as_ref().unwrap_or(&all_rows))?;
            held.rows = held.rows.take().map(|rows| rows.into_iter().filter_map(|row| moved[row as usize]).collect());
        }
        self.columns.retain(|held| !held.values.is_empty());
        let numbers = kept.set_indices().map(|row| self.numbers.as_ref().map_or(row, |numbers| numbers[row]));
        (self.numbers, self.len) = (Some(numbers.collect()), kept.count_set_bits());
        Ok(())
    }
}

/// NULL but in these rows.
pub(super) fn only(values: &ArrayRef, rows: &BooleanBuffer) -> Result<ArrayRef> {
    Ok(arrow::compute::nullif(values, &BooleanArray::new(!rows, None))?)
}

fn listed(held: &BatchColumn, len: usize) -> BooleanBuffer {
    let Some(rows) = &held.rows else { return BooleanBuffer::new_set(len) };
    let mut listed = BooleanBufferBuilder::new(len);
    listed.append_n(len, false);
    rows.iter().for_each(|row| listed.set_bit(*row as usize, true));
    listed.finish()
}

/// A value for each of `len` rows.
pub(super) fn spread(held: &BatchColumn, len: usize) -> Result<ArrayRef> {
    match held.rows {
        None => Ok(held.values.clone()),
        Some(_) => scatter(&held.values, &listed(held, len), &held.column.ty.clone().nullable()),
    }
}

/// The column that has the values of just these rows. `None` if there are none.
fn listing(column: Column, all: &ArrayRef, rows: &BooleanBuffer) -> Result<Option<BatchColumn>> {
    let values = filter(all, &BooleanArray::new(rows.clone(), None))?;
    let rows = (values.len() < rows.len()).then(|| rows.set_indices_u32().collect());
    Ok((!values.is_empty()).then_some(BatchColumn { column, rows, values }))
}

fn as_ingest_sees(column: &ColumnSchema) -> Column {
    let origin = if column.is_inferred() { ColumnOrigin::Inferred } else { ColumnOrigin::Declared };
    Column { id: column.id.0, ty: column.ty.clone(), origin }
}
