//! Widening a key from UInt64 to Int64 to Float64, or from Int64 to UInt64. Only the schema changes: rows keep the form that they were stored
//! in, and are widened as they are read. So every stored value must be exact in the wider type.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use grainlog_index::{ColumnId, Domain, Scalar, word};
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::lossless::MAX_EXACT_FLOAT;
use grainlog_types::{ColumnType, Field};

use super::Table;
use super::history::SchemaChange;
use crate::column::{Column, ColumnLayout, Sparse};
use crate::memtable::Rows;
use crate::segment::ListedSegment;
use crate::{ColumnSchema, Result, TableSchema};

/// For each widening that was refused, the segment with a value in its way. The refusal holds while that exists.
#[derive(Default)]
pub(super) struct Obstacles(HashMap<(ColumnId, ColumnType), Weak<dyn ListedSegment>>);

impl Table {
    /// Gives a key a wider type of number, if nothing depends on its type and every value that it has stays exact.
    /// Otherwise the schema is returned as it is. Like a new key, the type is as durable as the first row that has it.
    pub fn widen(&self, id: ColumnId, to: ColumnType) -> Result<Arc<TableSchema>> {
        // An earlier process may have written its log in a format that leaves the types to the schema.
        if self.log.lock().is_inherited {
            self.flush()?;
        }
        let history = &mut *self.admitting.lock();
        self.check_writable()?;
        let (before, widening) = (self.schema(), (id, to.base().clone()));
        let Some(key) = before.column(id).filter(|key| key.is_narrower_than(&to) || key.could_lose_sign(&to)) else {
            return Ok(before);
        };
        if history.obstacles.0.get(&widening).is_some_and(|obstacle| obstacle.strong_count() > 0)
            || history.under_way.as_ref().is_some_and(|migration| migration.involves(key) || key.could_lose_sign(&to))
            || before.depends_on(key)
        {
            return Ok(before);
        }
        let domain = ColumnLayout::of(&to).domain;
        if let Some(obstacle) = self.all_segments().iter().find(|segment| !stays_exact(&***segment, key, domain)) {
            history.obstacles.0.insert(widening, Arc::downgrade(obstacle));
            return Ok(before);
        }
        self.keep_room_for([key].into_iter())?;
        let mut schema = TableSchema::clone(&before);
        schema.set_number_type(id, &to);
        schema.generation += 1;
        if key.could_lose_sign(&to) {
            // A replay takes a record's Int64 for the wider type, and would undo this. So no earlier record may be left.
            self.flush()?;
            self.store_schema(schema).inspect_err(|error| self.disk.note_failure(error))?;
        } else {
            self.publish_keys(schema);
        }
        history.changes.push(SchemaChange::Widening(id, domain));
        Ok(self.schema())
    }

    /// Every row that has been appended, committed or not.
    fn all_segments(&self) -> Vec<Arc<dyn ListedSegment>> {
        // While their fsync lasts, rows are neither in the log's list nor in the memtable.
        let _syncing = self.syncing.lock();
        let unsynced = self.log.lock().unsynced.clone();
        self.snapshot().segments().chain(unsynced.into_iter().map(|chunk| chunk as Arc<dyn ListedSegment>)).collect()
    }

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

/// Judges by the segment's summary. One that cannot be read could hold anything.
fn stays_exact(segment: &dyn ListedSegment, key: &ColumnSchema, to: Domain) -> bool {
    let layout = ColumnLayout::of(&key.ty);
    let fits = |bound| integer(bound, layout.domain).and_then(|number| exact_word(number, to)).is_some();
    segment.whole_summary(key.id, layout).is_ok_and(|whole| whole.range.is_none_or(|(min, max)| fits(min) && fits(max)))
}

fn integer(value: Scalar<'_>, domain: Domain) -> Option<i128> {
    match (value, domain) {
        (Scalar::Word(word), Domain::Unsigned) => Some(word.into()),
        (Scalar::Word(word), Domain::Signed) => Some(word::to_i64(word).into()),
        _ => None,
    }
}

fn exact_word(number: i128, domain: Domain) -> Option<u64> {
    match domain {
        Domain::Unsigned => u64::try_from(number).ok(),
        Domain::Signed => i64::try_from(number).ok().map(word::from_i64),
        Domain::Float if number.abs() <= MAX_EXACT_FLOAT => Some(word::from_f64(number as f64)),
        _ => None,
    }
}
