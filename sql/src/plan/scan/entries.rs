//! `map['key']` as a column of its own, so that it has its own indexes and reading it reads no other key.

use grainlog_engine::MapEntry;
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Result};

use super::Scan;
use crate::expr::{Expr, Slot};
use crate::schema::column_expr;

impl Scan {
    /// The expression, with a column in place of each entry of this scan's Maps.
    pub(crate) fn with_entry_columns(&mut self, expr: &Expr) -> Result<Expr> {
        self.replace_entries(expr, |_, _| false)
    }

    /// As [`Self::with_entry_columns`], but what a hidden or MATERIALIZED column holds is left for that to serve.
    pub(super) fn with_indexed_columns(&mut self, expr: &Expr) -> Result<Expr> {
        self.replace_entries(expr, |scan, node| scan.stored_column(node).is_some())
    }

    fn replace_entries(&mut self, expr: &Expr, is_kept: impl Fn(&Self, &Expr) -> bool) -> Result<Expr> {
        if expr.find(&mut |node| self.as_entry(node).is_some()).is_none() {
            return Ok(expr.clone());
        }
        expr.rewrite(&mut |node| {
            if is_kept(self, node) {
                return Ok(Some(node.clone()));
            }
            let Some(entry) = self.as_entry(node) else { return Ok(None) };
            let number = self.entries.iter().position(|known| *known == entry).unwrap_or_else(|| {
                self.entries.push(entry);
                self.entries.len() - 1
            });
            Ok(Some(self.column(ColumnId::of_entry(number))))
        })
    }

    fn as_entry(&self, expr: &Expr) -> Option<MapEntry> {
        let call = expr.as_call().filter(|call| call.name == "arrayElement" && *expr.ty() == ColumnType::String)?;
        let [map, key] = &call.arguments[..] else { return None };
        let id = ColumnId(map.as_slot().filter(|slot| slot.source == self.source)?.column);
        let key = key.as_bytes().filter(|_| map.ty().is_map_of_strings() && !id.is_computed())?;
        Some(MapEntry { map: id, key: key.to_vec() })
    }

    pub(in crate::plan) fn column(&self, id: ColumnId) -> Expr {
        let Some(MapEntry { map, key }) = id.entry_number().and_then(|number| self.entries.get(number)) else {
            return column_expr(&self.schema, self.source, id);
        };
        let (map, key) = (self.column(*map), Expr::string(key));
        Expr::column(
            Slot { source: self.source, column: id.0 },
            format!("arrayElement({map}, {key})"),
            ColumnType::String,
        )
    }
}
