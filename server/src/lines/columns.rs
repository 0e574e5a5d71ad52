//! A table's columns, as SQL tells of them.

use grainlog_oncall::Source;
use grainlog_types::lexer::quote_name;
use grainlog_types::{Field, Result};

#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) all: Vec<Field>,
    /// The names of those that `_row` leaves out.
    materialized: Vec<String>,
}

impl Columns {
    pub(crate) fn of(source: &mut dyn Source, table: &str) -> Result<Self> {
        let mut columns = Self::default();
        for row in source.text_rows(&format!("DESCRIBE TABLE {}", quote_name(table)))? {
            let [Some(name), Some(ty), default_type, ..] = &row[..] else { continue };
            // Such a column has no values to read.
            if default_type.as_deref() == Some("EPHEMERAL") {
                continue;
            }
            columns.all.push(Field::new(name, ty.parse()?));
            columns.materialized.extend((default_type.as_deref() == Some("MATERIALIZED")).then(|| name.clone()));
        }
        Ok(columns)
    }

    pub(super) fn is_materialized(&self, column: &Field) -> bool {
        self.materialized.contains(&column.name)
    }
}
