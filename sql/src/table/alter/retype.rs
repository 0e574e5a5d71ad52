//! A column's values under a new type. As in ingest, what does not fit is kept as text, in `<name>_str`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::not_distinct;
use arrow::compute::kernels::zip::zip;
use arrow::compute::nullif;
use grainlog_engine::{Batch, ColumnSchema, ReadOptions, ReadProgress, ReadRequest, Snapshot};
use grainlog_functions::convert_exactly;
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::expr::Expr;
use crate::syntax::ast::{Alteration, ColumnDeclaration};
use crate::table::derived::{column_of, set_column};
use crate::table::{DerivedColumns, about_column};

pub(super) fn sibling_name(name: &str) -> String {
    format!("{name}{SPILL_SUFFIX}")
}

/// A sibling is added only if a value needs one, and the new schema is fixed before any part is written.
pub(super) fn columns_with_misfits(
    snapshot: &Snapshot,
    alterations: &[Alteration],
    progress: &Arc<ReadProgress>,
) -> Result<Vec<ColumnId>> {
    let mut found = Vec::new();
    for alteration in alterations {
        let Alteration::ModifyColumn { column: ColumnDeclaration { name, ty: Some(ty), .. }, .. } = alteration else {
            continue;
        };
        let is_retyped = |old: &&ColumnSchema| old.ty.base() != ty.base();
        let Some(old) = snapshot.schema().column_named(name).filter(is_retyped) else { continue };
        let (columns, predicate, options) = (vec![old.id], Predicate::Constant(Some(true)), ReadOptions::default());
        let request = ReadRequest { options, ..ReadRequest::new(columns, predicate) };
        for block in snapshot.read(request, Vec::new(), progress.clone())? {
            let values = &block?.columns[0];
            let converted = convert_exactly(values, &old.ty, ty).map_err(|error| about_column(name, error))?;
            if converted.null_count() > values.null_count() {
                found.push(old.id);
                break;
            }
        }
    }
    Ok(found)
}

pub(super) struct Retype {
    old: ColumnSchema,
    ty: ColumnType,
    sibling: Option<ColumnId>,
    /// The column's DEFAULT, if it has one.
    default: DerivedColumns,
}

impl Retype {
    pub(super) fn new(
        old: ColumnSchema,
        ty: ColumnType,
        sibling: Option<ColumnId>,
        default: DerivedColumns,
    ) -> Result<Self> {
        // Converting no rows finds the pairs of types that never convert.
        convert_exactly(&old.ty.defaults(0), &old.ty, &ty).map_err(|error| about_column(&old.name, error))?;
        Ok(Self { sibling: sibling.filter(|_| !old.ty.is_nested() && !ty.is_nested()), old, ty, default })
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = ColumnId> {
        [self.old.id].into_iter().chain(self.sibling)
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = ColumnId> {
        self.outputs().chain(self.default.inputs())
    }

    pub(super) fn apply(&self, batch: Batch) -> Result<Batch> {
        self.convert(batch).map_err(|error| about_column(&self.old.name, error))
    }

    fn convert(&self, mut batch: Batch) -> Result<Batch> {
        let (id, text, rows) = (self.old.id, ColumnType::String.nullable(), batch.block.rows);
        let old = column_of(&batch, id, &self.old.ty);
        let kept = self.sibling.map_or_else(|| text.defaults(rows), |id| column_of(&batch, id, &text));
        set_column(&mut batch, id, self.ty.defaults(rows));
        batch = self.default.fill(batch, &[(id, BooleanBuffer::new_set(rows))])?;
        let defaults = column_of(&batch, id, &self.ty);

        let mut new = convert_exactly(&old, &self.old.ty, &self.ty)?;
        let was_spilled = self.spilled_rows(&old, &new, &defaults, &kept)?;
        let misfits = &(&valid_rows(&old) & &!&valid_rows(&new)) & &!&was_spilled;
        let homeless = if self.sibling.is_some() { &misfits & &valid_rows(&kept) } else { misfits.clone() };
        if let Some(row) = homeless.set_indices().next() {
            let value = Expr::constant(old.slice(row, 1), self.old.ty.clone()).to_string();
            let name = sibling_name(&self.old.name);
            let message = format!("The value {value:.100} does not fit {}, and `{name}` cannot take it", self.ty);
            return Err(Error::new(ErrorCode::CannotConvertType, message));
        }
        let nulls = &!&valid_rows(&old) & &!&was_spilled;
        if !self.ty.is_nullable() && self.default.is_empty() && nulls.has_true() {
            let message = format!("Some rows are NULL. Write {}, or give a DEFAULT", self.ty.clone().nullable());
            return Err(Error::new(ErrorCode::CannotInsertNullInOrdinaryColumn, message));
        }
        if let Some(sibling) = self.sibling {
            let taken = convert_exactly(&kept, &text, &self.ty)?;
            let kept = nullif(&kept, &mask(&was_spilled & &valid_rows(&taken)))?;
            new = zip(&mask(was_spilled), &taken, &new)?;
            let spilled = convert_exactly(&old, &self.old.ty, &text)?;
            set_column(&mut batch, sibling, zip(&mask(misfits), &spilled, &kept)?);
        }
        let stays = if self.ty.is_nullable() { &valid_rows(&new) | &nulls } else { valid_rows(&new) };
        set_column(&mut batch, id, zip(&mask(stays), &new, &defaults)?);
        Ok(batch)
    }

    /// The rows whose value is in the sibling, which ingest shows by leaving NULL or the default in the column.
    fn spilled_rows(
        &self,
        old: &ArrayRef,
        new: &ArrayRef,
        defaults: &ArrayRef,
        kept: &ArrayRef,
    ) -> Result<BooleanBuffer> {
        if self.sibling.is_none() {
            return Ok(BooleanBuffer::new_unset(old.len()));
        }
        let mut is_blank = not_distinct(old, &self.old.ty.defaults(old.len()))?.values().clone();
        if !self.default.is_empty() {
            is_blank = &is_blank | not_distinct(new, defaults)?.values();
        }
        Ok(&is_blank & &valid_rows(kept))
    }
}

fn valid_rows(column: &ArrayRef) -> BooleanBuffer {
    column.nulls().map_or_else(|| BooleanBuffer::new_set(column.len()), |nulls| nulls.inner().clone())
}

fn mask(rows: BooleanBuffer) -> BooleanArray {
    BooleanArray::new(rows, None)
}
