//! `_extra['key']` and `mapContains(_extra, 'key')`, which read the key's own column and no other key's.

use grainlog_engine::TableSchema;
use grainlog_index::ColumnId;
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{ColumnType, Result};

use super::Binder;
use crate::expr::{Expr, SourceId};
use crate::schema::column_expr;

impl Binder<'_> {
    /// `None` unless this is such a call, on a table that has later keys.
    pub(super) fn lookup_in_extra(&self, function: &str, map: &Expr, key: &Expr) -> Result<Option<Expr>> {
        let Some((slot, name)) = map.as_slot().zip(key.as_str()) else { return Ok(None) };
        let Some((_, schema)) = self.tables.iter().find(|(source, _)| *source == slot.source) else { return Ok(None) };
        if ColumnId(slot.column) != ColumnId::LATER_KEYS {
            return Ok(None);
        }
        let columns = holders(schema, slot.source, name);
        let stored = schema.extra_column().map(|id| column_expr(schema, slot.source, id));
        let in_stored = |function| stored.clone().map(|map| Expr::call(function, vec![map, key.clone()]));
        match grainlog_functions::canonical_name(function) {
            Some("arrayElement") => {
                let texts = columns.into_iter().map(|column| column.cast(&ColumnType::String.nullable()));
                let last = in_stored("arrayElement").unwrap_or_else(|| Ok(Expr::string("")));
                Expr::combine("coalesce", texts.chain([last]).collect::<Result<_>>()?)?
                    .cast(&ColumnType::String)
                    .map(Some)
            }
            Some("mapContainsKey" | "has") => {
                let tests = columns.into_iter().map(|column| Expr::call("isNotNull", vec![column]));
                let last = in_stored("mapContainsKey").unwrap_or_else(|| Ok(Expr::zero()));
                Expr::combine("or", tests.chain([last]).collect::<Result<_>>()?).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// The later keys that hold what senders gave under this name: its own, and its sibling if it is not text.
fn holders(schema: &TableSchema, source: SourceId, name: &str) -> Vec<Expr> {
    let own = schema.column_named(name);
    let may_spill = own.is_none_or(|own| *own.ty.base() != ColumnType::String && schema.is_later_key(own.id));
    let sibling = schema.column_named(&format!("{name}{SPILL_SUFFIX}")).filter(|_| may_spill);
    let later = own.into_iter().chain(sibling).filter(|column| schema.is_later_key(column.id));
    later.map(|column| column_expr(schema, source, column.id)).collect()
}
