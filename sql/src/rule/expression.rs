//! A rule's condition or value. Its keys' types may change from one batch to the next, and a key may not exist yet.

use std::ops::Range;
use std::sync::{Arc, Weak};

use arrow::array::{ArrayRef, new_null_array};
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{ColumnRole, TableSchema};
use grainlog_functions::truth;
use grainlog_index::ColumnId;
use grainlog_types::main_columns::{LEVEL_NAME, MESSAGE_NAME};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result};
use parking_lot::Mutex;

use super::rows::{KeyedRows, TypedValues};
use crate::bind::bind_rule_expression;
use crate::columns::{self, true_rows};
use crate::expr::Projection;

pub(super) struct RuleExpression {
    text: String,
    is_condition: bool,
    /// As it was bound for the latest schema.
    bound: Mutex<Option<Binding>>,
}

type Binding = (Weak<TableSchema>, Result<Arc<Bound>>);

struct Bound {
    projection: Projection,
    ty: ColumnType,
    is_repeatable: bool,
}

/// What an expression gave for a batch.
pub(super) struct Evaluated {
    /// NULL where it failed, and for the rows that it was not asked about.
    pub(super) values: TypedValues,
    pub(super) failed: BooleanBuffer,
    /// As [`RuleCounts::last_error`](super::RuleCounts::last_error).
    pub(super) error: Option<String>,
    /// The columns that it has read.
    pub(super) inputs: Vec<ColumnId>,
}

impl Evaluated {
    pub(super) fn true_rows(&self) -> Result<BooleanBuffer> {
        truth(&self.values.values, &self.values.ty).map(|truth| true_rows(&truth))
    }
}

impl RuleExpression {
    pub(super) fn value(text: String) -> Self {
        Self { text, is_condition: false, bound: Mutex::default() }
    }

    pub(super) fn condition(text: String) -> Self {
        Self { is_condition: true, ..Self::value(text) }
    }

    pub(super) fn check(&self, schema: &Arc<TableSchema>) -> Result<()> {
        self.bind(schema).map(drop)
    }

    fn bind(&self, schema: &Arc<TableSchema>) -> Result<Arc<Bound>> {
        let mut latest = self.bound.lock();
        if let Some((_, bound)) = latest.as_ref().filter(|(known, _)| known.as_ptr() == Arc::as_ptr(schema)) {
            return bound.clone();
        }
        let bound = self.bind_anew(schema).map(Arc::new);
        // Binding fixes the value of `now()`.
        let lasts = bound.as_ref().map_or(true, |bound| bound.is_repeatable);
        *latest = lasts.then(|| (Arc::downgrade(schema), bound.clone()));
        bound
    }

    fn bind_anew(&self, schema: &TableSchema) -> Result<Bound> {
        let readable = Arc::new(as_rules_see(schema));
        let bound = bind_rule_expression(&self.text, &readable, self.is_condition)?;
        let (ty, projection) = (bound.expr.ty().clone(), Projection::new(vec![bound.expr]));
        let is_computed = |id| readable.column(ColumnId(id)).is_none_or(|column| column.role != ColumnRole::Plain);
        if let Some((input, _)) =
            projection.inputs().iter().zip(projection.input_slots()).find(|(_, slot)| is_computed(slot.column))
        {
            let message = format!("A rule cannot read {input}, which is computed after the rules have run");
            return Err(Error::new(ErrorCode::IllegalColumn, message));
        }
        Ok(Bound { projection, ty, is_repeatable: bound.is_repeatable })
    }

    /// For the `wanted` rows. A row on which it fails costs no other.
    pub(super) fn evaluate(&self, rows: &mut KeyedRows<'_>, wanted: &BooleanBuffer) -> Result<Evaluated> {
        let bound = match self.bind(rows.schema()) {
            Ok(bound) => bound,
            Err(error) => {
                let values = TypedValues::nulls(rows.len());
                return Ok(Evaluated {
                    values,
                    failed: wanted.clone(),
                    error: Some(error.message),
                    inputs: Vec::new(),
                });
            }
        };
        let inputs: Vec<_> = bound.projection.input_slots().map(|slot| ColumnId(slot.column)).collect();
        let read = inputs.iter().zip(bound.projection.inputs()).map(|(id, input)| rows.column(*id, input.ty()));
        let mut block = columns::filter(&read.collect::<Result<Vec<_>>>()?, wanted)?;
        block.rows = wanted.count_set_bits();

        let mut halving =
            Halving { bound: &bound, pieces: vec![bound.ty.defaults(0)], failed: Vec::new(), error: None };
        halving.evaluate(&block, 0..block.rows);
        let values = columns::scatter(&columns::concat(&halving.pieces)?, wanted, &bound.ty.clone().nullable())?;
        let (mut failures, mut number) = (halving.failed.into_iter().peekable(), 0..);
        let mut has_failed = || number.next().is_some_and(|number| failures.next_if_eq(&number).is_some());
        let failed = wanted.iter().map(|is_wanted| is_wanted && has_failed()).collect();
        Ok(Evaluated { values: TypedValues { values, ty: bound.ty.clone() }, failed, error: halving.error, inputs })
    }
}

/// Finds the rows that fail by trying each half of those that do.
struct Halving<'a> {
    bound: &'a Bound,
    pieces: Vec<ArrayRef>,
    failed: Vec<usize>,
    error: Option<String>,
}

impl Halving<'_> {
    fn evaluate(&mut self, block: &Block, rows: Range<usize>) {
        if rows.is_empty() {
            return;
        }
        match self.bound.projection.apply(&block.slice(rows.start, rows.len())) {
            Ok(values) => self.pieces.extend(values.columns),
            Err(error) if rows.len() == 1 => {
                let ty = &self.bound.ty;
                self.pieces.push(if ty.is_nested() { ty.defaults(1) } else { new_null_array(&ty.arrow_type(), 1) });
                self.failed.push(rows.start);
                self.error = Some(error.code.name().to_owned());
            }
            Err(_) => {
                let middle = rows.start + rows.len() / 2;
                self.evaluate(block, rows.start..middle);
                self.evaluate(block, middle..rows.end);
            }
        }
    }
}

/// Any column may be NULL, as a row may lack it. There is a message and a level for `search` to look at.
fn as_rules_see(schema: &TableSchema) -> TableSchema {
    let mut seen = schema.clone();
    for declared in schema.declared_columns().filter(|column| column.is_ordinary()) {
        seen.change_column(declared.id, |column| {
            (column.ty, column.role) = (column.ty.clone().nullable(), ColumnRole::Plain)
        });
    }
    let main = schema.main_columns();
    for (name, known) in [(MESSAGE_NAME, &main.message), (LEVEL_NAME, &main.level)] {
        if known.is_none() && schema.column_named(name).is_none() {
            seen.add_column(name, ColumnType::String.nullable(), ColumnRole::Plain, Vec::new());
        }
    }
    seen.record_main_columns();
    seen
}
