//! One table's rows, and the changes that they need of it.

use grainlog_types::{ColumnType, Error, ErrorCode, Field, Result};

use super::batch::BatchBuilder;
use super::finder::{ColumnFinder, Needs};
use super::keys::KeyNumber;
use crate::{Catalog, Row, TableState, Tables, Widening};

/// Keys are added and widened while its batch stays open.
pub(super) struct OpenTable<T> {
    pub(super) name: String,
    table: T,
    /// Whether `table` has been replaced since the first key was looked up. It may then include another's RENAME.
    has_changed: bool,
    has_looked_ahead: bool,
    takes_derived_keys: bool,
    finder: ColumnFinder,
    batch: BatchBuilder,
    row_bytes: usize,
}

/// What came of a try to add a row.
pub(super) enum Attempt<T> {
    Added,
    /// The table has been asked for what the row needs.
    TryAgain,
    /// It has been dropped or rewritten, and is now this.
    Replaced(T),
    /// No table can take the row, for this reason.
    Refused(String),
}

impl<T: TableState> OpenTable<T> {
    pub(super) fn new(name: &str, table: T, tables: &mut impl Tables<Table = T>) -> Result<Self> {
        let (mut finder, batch) = (ColumnFinder::default(), BatchBuilder::default());
        finder.find_time(&table, &mut |name| tables.column(&table, name))?;
        Ok(Self {
            name: name.to_owned(),
            takes_derived_keys: !table.declares_message(),
            table,
            has_changed: false,
            has_looked_ahead: false,
            finder,
            batch,
            row_bytes: 0,
        })
    }

    /// Whether all that is known of its keys holds for `table`.
    pub(super) fn is_made_for(&self, table: &T) -> bool {
        !self.has_changed && self.table == *table
    }

    /// About how much memory it takes.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.row_bytes + self.finder.keys().bytes()
    }

    /// `columns_ahead` is as for [`RowWriter::write_among`](super::RowWriter::write_among).
    #[inline]
    pub(super) fn try_add(
        &mut self,
        row: &Row<'_>,
        time: i64,
        columns_ahead: &impl Fn(bool) -> Vec<Field>,
        tables: &mut impl Tables<Table = T>,
    ) -> Result<Attempt<T>> {
        let own = (row.derived_cells > 0 && !self.takes_derived_keys).then(|| row.without_derived_cells());
        let row = own.as_ref().unwrap_or(row);
        self.finder.place(row, time, &mut |name| tables.column(&self.table, name))?;
        let looks_ahead = self.finder.needs.has_new_key && !self.has_looked_ahead;
        if looks_ahead || !self.finder.needs.are_met() {
            self.has_looked_ahead |= looks_ahead;
            return self
                .meet_needs(if looks_ahead { columns_ahead(self.takes_derived_keys) } else { Vec::new() }, tables);
        }
        self.row_bytes += self.batch.push(&self.finder, row);
        Ok(Attempt::Added)
    }

    #[cold]
    fn meet_needs(&mut self, ahead: Vec<Field>, tables: &mut impl Tables<Table = T>) -> Result<Attempt<T>> {
        let Needs { essential, columns, widenings, .. } = std::mem::take(&mut self.finder.needs);
        for (key, ty) in widenings {
            if let Some(other) = self.widen(key, ty, tables)? {
                return Ok(Attempt::Replaced(other));
            }
        }
        let is_essential = essential.is_some();
        let wanted = essential.map_or(if ahead.is_empty() { columns } else { ahead }, |column| vec![column]);
        if wanted.is_empty() {
            return Ok(Attempt::TryAgain);
        }
        let table = match tables.table(&self.name, &wanted) {
            Err(error) => return refusal(error).map(Attempt::Refused),
            Ok(table) => table,
        };
        if let Some(other) = self.adopt(table) {
            return Ok(Attempt::Replaced(other));
        }
        let look_up = &mut |name: &str| tables.column(&self.table, name);
        if !self.finder.note_added(&wanted, look_up)? && is_essential {
            return Ok(Attempt::Refused(format!("The table has no room for the column `{}`", wanted[0].name)));
        }
        self.finder.find_time(&self.table, look_up)?;
        Ok(Attempt::TryAgain)
    }

    /// Widens a column unless a value would change, here or in the table. Returns a table that has replaced this one.
    fn widen(&mut self, key: KeyNumber, ty: ColumnType, tables: &mut impl Tables<Table = T>) -> Result<Option<T>> {
        if !self.batch.stays_exact(key, &ty) {
            // Another writer may have widened it all the same, not knowing of these values.
            return Ok(self.adopt(tables.table(&self.name, &[])?));
        }
        let wanted = Field::new(&*self.finder.keys()[key].name, ty);
        match tables.widen(&self.table, &wanted)? {
            Widening::Refused => {}
            Widening::Overtaken(other) => return Ok(Some(other)),
            Widening::Done(table) => {
                (self.table, self.has_changed) = (table, true);
                self.batch.widen(key, &wanted.ty);
                self.finder.note_widened(key, wanted.ty);
            }
        }
        Ok(None)
    }

    /// Goes on with a later state of the table, or gives it back if the rows so far do not suit it.
    fn adopt(&mut self, table: T) -> Option<T> {
        if !table.extends(&self.table) {
            return Some(table);
        }
        self.has_changed |= table != self.table;
        self.table = table;
        None
    }

    pub(super) fn close(self, catalog: &mut impl Catalog<Table = T>) -> Result<()> {
        self.batch.finish().map_or(Ok(()), |batch| catalog.append(&self.table, batch))
    }
}

/// The reason for which a row is rejected, if the error of [`Tables::table`] is one.
pub(super) fn refusal(error: Error) -> Result<String> {
    match error.code {
        ErrorCode::AccessDenied | ErrorCode::BadArguments | ErrorCode::LimitExceeded => Ok(error.message),
        _ => Err(error),
    }
}
