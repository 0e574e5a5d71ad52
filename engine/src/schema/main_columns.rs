//! A table's time, message and level columns. [`grainlog_types::main_columns`] has the rule, and this gives it what
//! the schema knows.

use grainlog_index::ColumnId;
use grainlog_types::Field;
use grainlog_types::main_columns::{MainColumns, TimeClues, rank_times};

use super::{ColumnRole, ColumnSchema, TableSchema};

impl TableSchema {
    /// The columns that its rows are shown and searched by.
    pub fn main_columns(&self) -> MainColumns {
        let visible: Vec<_> = self.columns.iter().filter(|column| !column.is_hidden()).collect();
        MainColumns::of(&fields_of(&visible), |position| self.time_clues(visible[position]))
    }

    /// The dates and times that users see, the likeliest to say when a row happened first.
    pub fn ranked_times(&self) -> Vec<&ColumnSchema> {
        let times = self.columns.iter().filter(|column| column.ty.is_temporal() && !column.is_hidden());
        let times: Vec<_> = times.collect();
        let ranking = rank_times(&fields_of(&times), |position| self.time_clues(times[position]));
        ranking.into_iter().map(|position| times[position]).collect()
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

    /// Whether a column is part of a key, or is named as a whole word by the expression of one that is.
    pub(crate) fn key_reads(&self, key: &[ColumnId], column: &ColumnSchema) -> bool {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_named_in = |text: &str| {
            text.match_indices(&column.name)
                .any(|(at, name)| !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word))
        };
        key.iter().filter_map(|&id| self.column(id)).any(|member| {
            member.id == column.id
                || match &member.role {
                    ColumnRole::Plain => false,
                    ColumnRole::Default(text) | ColumnRole::Materialized(text) | ColumnRole::Hidden(text) => {
                        is_named_in(text)
                    }
                }
        })
    }
}

fn fields_of(columns: &[&ColumnSchema]) -> Vec<Field> {
    columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
}
