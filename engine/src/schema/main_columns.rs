//! A table's time, message and level columns. [`grainlog_types::main_columns`] has the rule, and this gives it what
//! the schema knows.

use std::sync::Arc;

use grainlog_index::ColumnId;
use grainlog_types::Field;
use grainlog_types::main_columns::{MainColumns, TimeClues, rank_times};

use super::{ColumnRole, ColumnSchema, TableSchema};

impl TableSchema {
    /// The columns that its rows are shown and searched by, as the table recorded them when it last changed.
    pub fn main_columns(&self) -> &MainColumns {
        &self.main
    }

    /// Works them out anew, after a change of columns.
    pub fn record_main_columns(&mut self) {
        let visible: Vec<_> = self.main_candidates().filter(|column| !column.is_hidden()).collect();
        let declared = fields_of(&Vec::from_iter(visible.iter().copied().filter(|column| !column.is_inferred())));
        let clues = |position: usize| self.time_clues(visible[position]);
        self.main = Arc::new(MainColumns::of(&fields_of(&visible), &declared, clues));
    }

    /// The dates and times that could say when a row happened, the likeliest first.
    pub fn ranked_times(&self) -> Vec<&ColumnSchema> {
        let times = self.main_candidates().filter(|column| column.ty.is_temporal() && !column.is_hidden());
        let times: Vec<_> = times.collect();
        let ranking = rank_times(&fields_of(&times), |position| self.time_clues(times[position]));
        ranking.into_iter().map(|position| times[position]).collect()
    }

    /// The declared columns and the few keys that could rank above them, in the table's order.
    fn main_candidates(&self) -> impl Iterator<Item = &ColumnSchema> {
        let mut positions = [self.columns.declared_positions(), self.columns.main_candidates()].concat();
        positions.extend(self.ttl.and_then(|ttl| self.columns.position(ttl.column)));
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| &self.columns[position]).filter(|column| column.is_stored())
    }

    pub(crate) fn time_clues(&self, column: &ColumnSchema) -> TimeClues {
        TimeClues {
            is_in_partition: self.key_reads(&self.partition_by, column),
            starts_ttl: self.ttl.is_some_and(|ttl| ttl.column == column.id && ttl.seconds > 0),
            is_in_key: self.key_reads(&self.order_by, column),
            has_default: matches!(column.role, ColumnRole::Default(_)),
            is_computed: matches!(column.role, ColumnRole::Materialized(_)),
        }
    }

    /// Whether a column is part of a key, or is named by the expression of one that is.
    pub(crate) fn key_reads(&self, key: &[ColumnId], column: &ColumnSchema) -> bool {
        key.iter().filter_map(|&id| self.column(id)).any(|member| member.id == column.id || member.may_read(column))
    }
}

fn fields_of(columns: &[&ColumnSchema]) -> Vec<Field> {
    columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
}
