//! A table's keys: the columns that ingest makes, and widens.

use grainlog_index::ColumnId;
use grainlog_types::keys::extra_type;
use grainlog_types::main_columns::TIME_NAME;
use grainlog_types::{ColumnType, Field};

use super::{ColumnSchema, IndexKind, SEQ_NAME, TableSchema};
use crate::{MAX_KEYS, Result};

impl TableSchema {
    /// The inferred columns, in the table's order. It goes over every column.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &ColumnSchema> {
        self.columns.iter().filter(|column| column.is_inferred())
    }

    /// A copy with the declared columns, and no keys but these.
    pub fn with_keys(&self, kept: impl Iterator<Item = ColumnId>) -> Self {
        let mut positions: Vec<_> = kept.filter_map(|id| self.columns.position(id)).collect();
        positions.extend(self.columns.declared_positions());
        positions.sort_unstable();
        positions.dedup();
        let columns: Vec<_> = positions.into_iter().map(|position| self.columns[position].clone()).collect();
        Self { columns: columns.into(), ..self.clone() }
    }

    /// How many more keys the table takes.
    pub fn room_for_keys(&self) -> usize {
        MAX_KEYS.saturating_sub(self.columns.len() - self.columns.declared_positions().len())
    }

    /// Whether the name is free, and there is room. A full table still takes a time, and the map for its other keys.
    pub(crate) fn takes_key(&self, Field { name, ty }: &Field) -> bool {
        name != SEQ_NAME
            && self.column_named(name).is_none()
            && (self.room_for_keys() > 0 || name == TIME_NAME || (*name == self.extra_name() && *ty == extra_type()))
    }

    /// The name must be free.
    pub(crate) fn add_key(&mut self, Field { name, ty }: &Field) -> Result<ColumnId> {
        let id = ColumnId(self.next_column);
        let key = ColumnSchema::inferred(id, name.clone(), ty.clone(), vec![IndexKind::Automatic]);
        key.validate()?;
        let candidates = self.columns.main_candidates().len();
        self.push(key);
        if self.columns.main_candidates().len() > candidates {
            self.record_main_columns();
        }
        Ok(id)
    }

    /// Gives a key the wider type, if it is narrower. It stays Nullable, or not.
    pub(crate) fn widen(&mut self, id: ColumnId, to: &ColumnType) {
        if self.column(id).is_some_and(|key| key.is_narrower_than(to)) {
            self.set_number_type(id, to);
        }
    }

    pub(crate) fn set_number_type(&mut self, id: ColumnId, to: &ColumnType) {
        let Some(position) = self.columns.position(id) else { return };
        let mut key = self.columns[position].clone();
        key.ty = if key.ty.is_nullable() { to.base().clone().nullable() } else { to.base().clone() };
        self.columns.replace(position, key);
    }

    /// Whether the table's key, its partition, its TTL or any of its expressions may read the column.
    pub(crate) fn depends_on(&self, column: &ColumnSchema) -> bool {
        self.partition_by.contains(&column.id)
            || self.order_by.contains(&column.id)
            || self.ttl.is_some_and(|ttl| ttl.column == column.id)
            || self.declared_columns().any(|declared| declared.may_read(column))
    }

    /// Puts the columns from a position on in the order in which they were made.
    pub(crate) fn sort_columns_from(&mut self, position: usize) {
        self.columns.rearrange(|columns| columns[position..].sort_by_key(|column| column.id));
        self.record_main_columns();
    }
}
