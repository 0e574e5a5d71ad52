//! `map['key']` or a path of JSON as a column of its own, so that it has its own indexes and reading it reads no other key.

use grainlog_engine::{MapEntry, type_of_view, view_as};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, PathForm, Result};

use super::Scan;
use crate::expr::{Expr, Slot};
use crate::schema::column_expr;

impl Scan {
    /// The expression, with a column in place of each entry of this scan's Maps.
    pub(crate) fn with_entry_columns(&mut self, expr: &Expr) -> Result<Expr> {
        self.replace_entries(expr, |_, _| None)
    }

    /// As [`Self::with_entry_columns`], but what a hidden or MATERIALIZED column holds is read from that.
    pub(super) fn with_indexed_columns(&mut self, expr: &Expr) -> Result<Expr> {
        self.replace_entries(expr, |scan, node| scan.stored_column(node).filter(|_| scan.has_entry(node)))
    }

    fn replace_entries(&mut self, expr: &Expr, holder: impl Fn(&Self, &Expr) -> Option<ColumnId>) -> Result<Expr> {
        if !self.has_entry(expr) {
            return Ok(expr.clone());
        }
        expr.rewrite(&mut |node| {
            if let Some(id) = holder(self, node) {
                return Ok(Some(self.column(id)));
            }
            let Some(entry) = self.as_entry(node).or_else(|| self.as_path_of_numbers(node)) else { return Ok(None) };
            let number = self.entries.iter().position(|known| *known == entry).unwrap_or_else(|| {
                self.entries.push(entry);
                self.entries.len() - 1
            });
            let (id, ty) = (ColumnId::of_entry(number), node.ty());
            // A row that lacks an Enum has its least member, which a view of numbers would not give.
            let view = view_as(id, ty).filter(|_| !matches!(ty.base(), ColumnType::Enum(_)));
            let id = view.or_else(|| view_as(id, &ColumnType::Dynamic)).unwrap_or(id);
            self.column(id).cast(ty).map(Some)
        })
    }

    fn has_entry(&self, expr: &Expr) -> bool {
        expr.find(&mut |node| self.as_entry(node).is_some()).is_some()
    }

    fn as_entry(&self, expr: &Expr) -> Option<MapEntry> {
        let call = expr.as_call()?;
        let [map, key] = &call.arguments[..] else { return None };
        let (id, key) = (ColumnId(map.as_slot().filter(|slot| slot.source == self.source)?.column), key.as_bytes()?);
        let is_entry = match (call.name, map.ty()) {
            ("arrayElement", ty) => ty.is_map_of_strings() && *expr.ty() == ColumnType::String,
            ("getSubcolumn", ColumnType::Json(_)) => !key.starts_with(b"^"),
            _ => false,
        };
        (is_entry && !id.is_computed()).then(|| MapEntry { map: id, key: key.to_vec() })
    }

    /// The path in `doc.ms::UInt64` or `toFloat64(doc.ms)`.
    fn as_path_of_numbers(&self, expr: &Expr) -> Option<MapEntry> {
        let (call, ty) = (expr.as_call()?, expr.ty());
        let [path] = &call.arguments[..] else { return None };
        let is_plain = (ty.is_integer() || ty.is_float()) && !matches!(ty, ColumnType::LowCardinality(_));
        let is_cast = || call.name == "CAST" || call.name.strip_prefix("to") == Some(&ty.to_string());
        self.as_entry(path).filter(|_| *path.ty() == ColumnType::Dynamic && is_plain && is_cast())
    }

    pub(in crate::plan) fn column(&self, id: ColumnId) -> Expr {
        let Some(MapEntry { map, key }) = id.entry_number().and_then(|number| self.entries.get(number)) else {
            return column_expr(&self.schema, self.source, id);
        };
        let (map, quoted, view) = (self.column(*map), Expr::string(key), type_of_view(id));
        let path = format!("getSubcolumn({map}, {quoted})");
        let (name, ty) = match map.ty() {
            ColumnType::Json(json) => match json.type_of(key) {
                ColumnType::Dynamic if view.is_number() => (format!("CAST({path}, '{view}')"), view),
                declared if view.is_number() || PathForm::of(declared) == PathForm::Text => (path, declared),
                _ => (path, &ColumnType::Dynamic),
            },
            _ => (format!("arrayElement({map}, {quoted})"), view),
        };
        Expr::column(Slot { source: self.source, column: id.0 }, name, ty.clone())
    }
}
