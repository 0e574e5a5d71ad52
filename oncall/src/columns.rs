//! A table's columns, as SQL tells of them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use grainlog_types::lexer::quote_name;
use grainlog_types::{ColumnType, Field, Result};

use crate::row::rows_as_text;
use crate::source::Source;

/// DESCRIBE starts with a column's name, its type and the kind of its default.
const NEEDED_CELLS: usize = 3;

/// Those that can be read.
#[derive(Default)]
pub struct Columns {
    /// In the table's order.
    pub all: Vec<Field>,
    /// The names of those that `_row` leaves out.
    materialized: Vec<String>,
}

impl Columns {
    /// Asks the source about a table of its database.
    pub fn of(source: &mut dyn Source, table: &str) -> Result<Self> {
        let (headings, blocks) = source.query(&format!("DESCRIBE TABLE {}", quote_name(table)))?;
        // A table may have 100,000 keys, of only a few types.
        let (mut columns, mut types) = (Self::default(), HashMap::<String, ColumnType>::new());
        for mut block in blocks {
            block.columns.truncate(NEEDED_CELLS);
            for row in rows_as_text(&headings, &block)? {
                let Ok([Some(name), Some(ty), Some(default_kind)]) = <[_; NEEDED_CELLS]>::try_from(row) else {
                    continue;
                };
                let ty = match types.entry(ty) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => {
                        let parsed: ColumnType = new.key().parse()?;
                        new.insert(parsed).clone()
                    }
                };
                match default_kind.as_str() {
                    // It has no values to read.
                    "EPHEMERAL" => continue,
                    "MATERIALIZED" => columns.materialized.push(name.clone()),
                    _ => {}
                }
                columns.all.push(Field { name, ty });
            }
        }
        Ok(columns)
    }

    /// Whether `_row` leaves it out.
    pub fn is_materialized(&self, column: &Field) -> bool {
        self.materialized.contains(&column.name)
    }
}
