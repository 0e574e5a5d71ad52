//! The columns that come from expressions: DEFAULT, MATERIALIZED, EPHEMERAL and hidden ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use grainlog_engine::{Batch, ColumnRole, TableSchema};
use grainlog_functions::{bind_cast, convert_implicitly};
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType, Error, Result};

use crate::bind::bind_table_expression;
use crate::error::bad_arguments;
use crate::expr::{Expr, Projection};

/// A table's derived columns, each after those that it reads.
pub(crate) struct DerivedColumns(Vec<Derived>);

struct Derived {
    id: ColumnId,
    name: String,
    ty: ColumnType,
    is_default: bool,
    is_stored: bool,
    expr_type: ColumnType,
    projection: Projection,
}

impl DerivedColumns {
    /// Binding fixes the value of `now()`, so it is done for each write.
    pub(crate) fn bind(schema: &Arc<TableSchema>) -> Result<Self> {
        let mut waiting = Vec::new();
        for column in schema.declared_columns() {
            let in_column = |error| about_column(&column.name, error);
            let expr = match (&column.role, column.expression()) {
                (ColumnRole::Alias(_), _) | (_, None) => continue,
                (_, Some("")) => Expr::constant(column.ty.defaults(1), column.ty.clone()),
                (_, Some(text)) => bind_table_expression(text, schema).map_err(in_column)?.expr,
            };
            let expr = if expr.as_constant().is_some() { expr.literal_for(&column.ty)? } else { expr };
            bind_cast(expr.ty(), &column.ty.clone().nullable()).map_err(in_column)?;
            waiting.push(Derived {
                id: column.id,
                name: column.name.clone(),
                ty: column.ty.clone(),
                is_default: matches!(column.role, ColumnRole::Default(_) | ColumnRole::Ephemeral(_)),
                is_stored: column.is_stored(),
                expr_type: expr.ty().clone(),
                projection: Projection::new(vec![expr]),
            });
        }
        let mut ordered = Vec::with_capacity(waiting.len());
        while let Some(first) = waiting.first() {
            let is_waiting = |id| waiting.iter().any(|other| other.id.0 == id);
            let ready =
                waiting.iter().position(|column| !column.projection.input_slots().any(|slot| is_waiting(slot.column)));
            let cycle = || bad_arguments(format!("The expression of column `{}` leads into a cycle", first.name));
            let ready = ready.ok_or_else(cycle)?;
            ordered.push(waiting.remove(ready));
        }
        Ok(Self(ordered))
    }

    pub(super) fn only(mut self, ids: &[ColumnId]) -> Self {
        self.0.retain(|column| ids.contains(&column.id));
        self
    }

    /// Those that must follow a change of these columns: each of them that has a DEFAULT, and each that is always
    /// computed and reads one, however indirectly.
    pub(crate) fn following(mut self, changed: &BTreeSet<ColumnId>) -> Self {
        let mut changed = changed.clone();
        self.0.retain(|column| {
            if !column.is_default
                && column.projection.input_slots().any(|slot| changed.contains(&ColumnId(slot.column)))
            {
                changed.insert(column.id);
            }
            changed.contains(&column.id)
        });
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ColumnId> {
        self.0.iter().map(|column| column.id)
    }

    /// The columns that the expressions read.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = ColumnId> {
        self.0.iter().flat_map(|column| column.projection.input_slots()).map(|slot| ColumnId(slot.column))
    }

    /// Adds the columns that those in `ids` read, directly or through others.
    pub(crate) fn with_inputs(&self, mut ids: Vec<ColumnId>) -> Vec<ColumnId> {
        for column in self.0.iter().rev() {
            if ids.contains(&column.id) {
                ids.extend(column.projection.input_slots().map(|slot| ColumnId(slot.column)));
            }
        }
        ids
    }

    /// Adds the derived columns to a batch, and takes the EPHEMERAL ones out.
    /// `defaulted` names rows that want a DEFAULT although the batch has its column.
    pub(crate) fn fill(&self, mut batch: Batch, defaulted: &[(ColumnId, BooleanBuffer)]) -> Result<Batch> {
        for column in &self.0 {
            let given = batch.columns.iter().position(|id| *id == column.id);
            let rows = match defaulted.iter().find(|(id, _)| *id == column.id) {
                Some((_, rows)) => rows.clone(),
                None if given.is_some() && column.is_default => continue,
                None => BooleanBuffer::new_set(batch.block.rows),
            };
            let mut values = column.evaluate(&batch, &rows).map_err(|error| about_column(&column.name, error))?;
            if let Some(given) = given.filter(|_| rows.count_set_bits() < rows.len()) {
                values = zip(&BooleanArray::new(rows, None), &values, &batch.block.columns[given])?;
            }
            set_column(&mut batch, column.id, values);
        }
        for column in self.0.iter().filter(|column| !column.is_stored) {
            if let Some(given) = batch.columns.iter().position(|id| *id == column.id) {
                batch.columns.remove(given);
                batch.block.columns.remove(given);
            }
        }
        Ok(batch)
    }
}

impl Derived {
    fn evaluate(&self, batch: &Batch, rows: &BooleanBuffer) -> Result<ArrayRef> {
        let inputs = self.projection.inputs().iter().zip(self.projection.input_slots());
        let inputs = inputs.map(|(input, slot)| column_of(batch, ColumnId(slot.column), input.ty()));
        let inputs = crate::columns::filter(&inputs.collect::<Vec<_>>(), rows)?;
        if inputs.rows == 0 {
            return Ok(self.ty.defaults(rows.len()));
        }
        let Block { columns, .. } = self.projection.apply(&inputs)?;
        // The type that a table gives its expression is a cast, as in `shard UInt8 MATERIALIZED cityHash64(id)`.
        let values = convert_implicitly(&columns[0], &self.expr_type, &self.ty)?;
        if inputs.rows == rows.len() { Ok(values) } else { crate::columns::scatter(&values, rows, &self.ty) }
    }
}

/// A column that the batch lacks has its type's default.
pub(super) fn column_of(batch: &Batch, id: ColumnId, ty: &ColumnType) -> ArrayRef {
    let given = batch.columns.iter().position(|given| *given == id);
    given.map_or_else(|| ty.defaults(batch.block.rows), |given| batch.block.columns[given].clone())
}

pub(super) fn set_column(batch: &mut Batch, id: ColumnId, values: ArrayRef) {
    match batch.columns.iter().position(|given| *given == id) {
        Some(given) => batch.block.columns[given] = values,
        None => {
            batch.columns.push(id);
            batch.block.columns.push(values);
        }
    }
}

pub(crate) fn about_column(name: &str, error: Error) -> Error {
    Error::new(error.code, format!("{}, in column `{name}`", error.message.trim_end_matches('.')))
}
