//! A write that was made before its key was widened may hold numbers that the wider type cannot. They are kept as text.

use grainlog_index::{ColumnId, Domain, Scalar, word};
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::lossless::MAX_EXACT_FLOAT;
use grainlog_types::{ColumnType, Field};

use super::Table;
use crate::column::{Column, ColumnLayout, Sparse};
use crate::memtable::Rows;
use crate::{ColumnSchema, Result, TableSchema};

/// The values of a write that a key's wider type cannot hold exactly, as text for each row.
pub(super) struct Misfits {
    key: ColumnId,
    values: Vec<Option<String>>,
}

impl Misfits {
    /// Widens a column of rows that were made before their key was widened, and takes out what would not stay exact.
    pub(super) fn of_widening(rows: &mut Rows, key: ColumnId, to: Domain) -> Option<Self> {
        let (_, column) = rows.columns.iter_mut().find(|(id, _)| *id == key)?;
        let (mut wide, mut values, narrow) = (Column::new(to), vec![None; rows.len as usize], &column.values);
        for position in 0..narrow.len() {
            let number = narrow.get(position).and_then(|value| integer(value, narrow.domain));
            let exact = number.and_then(|number| exact_word(number, to));
            wide.push(exact.map(Scalar::Word));
            values[column.row_of(position)] = number.filter(|_| exact.is_none()).map(|number| number.to_string());
        }
        column.values = wide;
        Some(Self { key, values })
    }
}

impl Table {
    /// Puts each value in the first of `<key>_str`, `<key>_str_str` and so forth that can take it, as ingest does.
    /// The caller holds `admitting`.
    pub(super) fn keep_as_text(&self, Misfits { key, mut values }: Misfits, rows: &mut Rows) -> Result<()> {
        let Some(mut name) = self.schema().column(key).map(|key| key.name.clone()) else { return Ok(()) };
        let text = ColumnType::String.nullable();
        while values.iter().any(Option::is_some) {
            name.push_str(SPILL_SUFFIX);
            let mut schema = self.schema();
            if schema.column_named(&name).is_none() {
                // Even in a table that is full, as the value has no other place.
                let mut extended = TableSchema::clone(&schema);
                let id = extended.add_key(&Field::new(&name, text.clone()))?;
                self.keep_room_for(extended.column(id).into_iter())?;
                schema = self.publish_keys(extended);
            }
            // The rows' expressions have been computed, and would miss the value.
            let takes_text = |sibling: &&ColumnSchema| {
                sibling.ty == text && sibling.expression().is_none() && !schema.depends_on(sibling)
            };
            let Some(sibling) = schema.column_named(&name).filter(takes_text) else { continue };
            let mut joined = Column::new(Domain::Bytes);
            for (row, value) in values.iter_mut().enumerate() {
                match rows.column(sibling.id).and_then(|own| own.get(row, ColumnLayout::of(&text))) {
                    None => joined.push(value.take().as_deref().map(|text| Scalar::Bytes(text.as_bytes()))),
                    own => joined.push(own),
                }
            }
            rows.columns.retain(|(id, _)| *id != sibling.id);
            rows.columns.push((sibling.id, Sparse::compact(joined)));
        }
        Ok(())
    }
}

pub(super) fn integer(value: Scalar<'_>, domain: Domain) -> Option<i128> {
    match (value, domain) {
        (Scalar::Word(word), Domain::Unsigned) => Some(word.into()),
        (Scalar::Word(word), Domain::Signed) => Some(word::to_i64(word).into()),
        _ => None,
    }
}

pub(super) fn exact_word(number: i128, domain: Domain) -> Option<u64> {
    match domain {
        Domain::Unsigned => u64::try_from(number).ok(),
        Domain::Signed => i64::try_from(number).ok().map(word::from_i64),
        Domain::Float if number.abs() <= MAX_EXACT_FLOAT => Some(word::from_f64(number as f64)),
        _ => None,
    }
}
