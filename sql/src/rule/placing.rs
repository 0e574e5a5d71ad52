//! Gives the values that a rule has made their column, as ingest does: a new key adds one, a number may widen it, and
//! what does not fit is kept as text beside it.

use std::sync::Arc;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{self as engine, ColumnSchema, SEQ_NAME, Table, TableSchema};
use grainlog_functions::convert_exactly;
use grainlog_index::ColumnId;
use grainlog_ingest::{is_type_of_new_column, type_of_spelling};
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{ColumnType, Error, ErrorCode, Field, Result, StringColumn, Zone};

use super::rows::{KeyedRows, TypedValues, only, spread};

pub(super) fn is_time(schema: &TableSchema, key: &str) -> bool {
    schema.main_columns().time.as_deref() == Some(key)
}

/// Fails unless a rule may change this key.
pub(super) fn check_key(schema: &TableSchema, key: &str) -> Result<()> {
    if key == SEQ_NAME || schema.column_named(key).is_some_and(|column| !column.is_ordinary()) {
        return Err(Error::new(ErrorCode::IllegalColumn, format!("A rule cannot change `{key}`, which is computed")));
    }
    Ok(())
}

/// The type of a new key for values of this type.
pub(super) fn key_type(ty: &ColumnType) -> ColumnType {
    let nullable = ty.clone().nullable();
    match ty.base() {
        _ if is_type_of_new_column(&nullable) && !ty.is_nested() => nullable,
        base if base.is_temporal() => ColumnType::DateTime64(9, Some(Zone::UTC)).nullable(),
        base if base.is_integer() => ColumnType::Int64.nullable(),
        base if base.is_number() => ColumnType::Float64.nullable(),
        _ => ColumnType::String.nullable(),
    }
}

/// The type of a new key for texts that may spell numbers, as those of logfmt do.
pub(super) fn spelled_type(key: &str, texts: &StringColumn) -> ColumnType {
    let types = texts.iter().flatten().filter_map(|text| type_of_spelling(key, &String::from_utf8_lossy(text)));
    let common = types.reduce(|common, ty| match (common, ty) {
        (common, ty) if common == ty => common,
        (common, ty) if common.is_number() && ty.is_number() => ColumnType::Float64.nullable(),
        _ => ColumnType::String.nullable(),
    });
    common.unwrap_or_else(|| ColumnType::String.nullable())
}

impl KeyedRows<'_> {
    /// Takes a key from some rows, with the text that is kept beside it or in `_extra`. Returns the rows that had any.
    pub(super) fn remove(&mut self, key: &str, rows: &BooleanBuffer) -> Result<BooleanBuffer> {
        let mut had = self.clear_extra(key, rows)?;
        let own = Some(key.to_owned()).filter(|key| !is_time(&self.schema, key));
        for name in own.into_iter().chain(self.sibling_of(key)) {
            let given = &self.values(&name)?.given()? & rows;
            self.clear(&name, &given)?;
            had = &had | &given;
        }
        Ok(had)
    }

    /// A key that repeats in a record has its earlier values there, as has one for which the table had no room.
    pub(super) fn clear_extra(&mut self, key: &str, rows: &BooleanBuffer) -> Result<BooleanBuffer> {
        let schema = self.schema.clone();
        match schema.extra_column().and_then(|id| schema.column(id)) {
            Some(map) => self.clear_entries(map, |row, own| rows.value(row) && own == key.as_bytes()),
            None => Ok(BooleanBuffer::new_unset(self.len())),
        }
    }

    /// Gives a key new values in some rows. `new_type` is for a column that it does not have yet. Returns the rows whose
    /// value found no column, and which are left without the key. A row always keeps some time.
    pub(super) fn set(
        &mut self,
        key: &str,
        new: &TypedValues,
        rows: &BooleanBuffer,
        new_type: impl Fn() -> ColumnType,
    ) -> Result<BooleanBuffer> {
        self.remove(key, rows)?;
        let given = &new.given()? & rows;
        if given.has_true() { self.place(key, new, &given, &new_type) } else { Ok(given) }
    }

    fn place(
        &mut self,
        key: &str,
        new: &TypedValues,
        rows: &BooleanBuffer,
        new_type: &dyn Fn() -> ColumnType,
    ) -> Result<BooleanBuffer> {
        if self.schema.column_named(key).is_none() {
            self.change_table(|table| table.add_keys(&[Field::new(key, new_type())]))?;
        }
        let Some(mut column) = self.schema.column_named(key).cloned() else { return Ok(rows.clone()) };
        let (mut fitting, mut misfits) = fit(new, rows, &column)?;
        if misfits.has_true() && column.is_inferred() && column.ty.is_integer() && new_type().is_float() {
            self.change_table(|table| table.widen(column.id, new_type()))?;
            column = self.schema.column(column.id).cloned().unwrap_or(column);
            (fitting, misfits) = fit(new, rows, &column)?;
        }
        self.replace(&column, &fitting, &(rows & &!&misfits))?;
        if !misfits.has_true() {
            return Ok(misfits);
        }
        let texts = TypedValues::texts(new.to_texts()?);
        self.place(&format!("{key}{SPILL_SUFFIX}"), &texts, &misfits, &|| ColumnType::String.nullable())
    }

    fn change_table(&mut self, change: impl FnOnce(&Table) -> engine::Result<Arc<TableSchema>>) -> Result<()> {
        match self.table.map(change) {
            // The table has been dropped, or no column can have the name.
            None
            | Some(Err(engine::Error::UnknownTable { .. } | engine::Error::Invalid(_) | engine::Error::Limit(_))) => {
                Ok(())
            }
            Some(schema) => self.adopt(schema?),
        }
    }

    /// Makes the rows suit a later schema of their table.
    pub(crate) fn adopt(&mut self, schema: Arc<TableSchema>) -> Result<()> {
        let earlier = std::mem::replace(&mut self.schema, schema.clone());
        if earlier.generation == schema.generation {
            return Ok(());
        }
        let now = |id: u32| schema.column(ColumnId(id)).filter(|column| column.is_ordinary());
        let is_outdated = |held: &mut grainlog_ingest::BatchColumn| {
            now(held.column.id).is_none_or(|column| column.ty != held.column.ty)
        };
        for held in Vec::from_iter(self.columns.extract_if(.., is_outdated)) {
            let Some(column) = now(held.column.id) else { continue };
            let old = TypedValues { values: spread(&held, self.len())?, ty: held.column.ty };
            self.place(&column.name, &old, &old.given()?, &|| column.ty.clone())?;
        }
        Ok(())
    }
}

/// The values in a column's type, and those of `rows` that have none in it.
fn fit(
    new: &TypedValues,
    rows: &BooleanBuffer,
    column: &ColumnSchema,
) -> Result<(arrow::array::ArrayRef, BooleanBuffer)> {
    let to = &column.ty;
    let own = if new.ty.is_nested() { new.values.clone() } else { only(&new.values, rows)? };
    let converted = convert_exactly(&own, &new.ty, to).ok().filter(|_| column.is_ordinary());
    let fitting = converted.unwrap_or_else(|| arrow::array::new_null_array(&to.arrow_type(), rows.len()));
    let misfits = fitting.nulls().map_or_else(|| BooleanBuffer::new_unset(rows.len()), |valid| rows & &!valid.inner());
    Ok((fitting, misfits))
}
