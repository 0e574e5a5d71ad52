//! Changing a table's schema: by adding columns, which touches no row, or by a migration, which writes parts again.

use std::sync::Arc;

use super::Table;
use super::history::SchemaChange;
use super::manifest::Manifest;
use super::migration::{Migration, Transform};
use super::replace::Drafts;
use super::rewrite::all_rows;
use crate::part::Part;
use crate::{Error, ReadProgress, Result, TableSchema};

impl Table {
    /// Runs `change` on a copy of the schema under the table's lock, and stores the result durably if it differs.
    /// It may only add columns: [`Self::migrate`] makes any other change.
    pub fn alter(&self, change: impl FnOnce(&mut TableSchema)) -> Result<Arc<TableSchema>> {
        let _admitting = self.admitting.lock();
        self.check_writable()?;
        let before = self.schema();
        let mut schema = TableSchema::clone(&before);
        change(&mut schema);
        if schema != *before {
            schema.validate()?;
            if !schema.extends(&before) {
                return Err(Error::Invalid("A table's columns, key and partition cannot be changed".into()));
            }
            self.store_schema(schema).inspect_err(|error| self.disk.note_failure(error))?;
        }
        Ok(self.schema())
    }

    /// The caller holds `admitting`.
    pub(super) fn store_schema(&self, mut schema: TableSchema) -> Result<()> {
        schema.record_main_columns();
        let mut manifest = self.manifest.lock();
        self.check_writable()?;
        let changed = Manifest { schema: Arc::new(schema), ..manifest.clone() };
        let stored = changed.store(&manifest.schema, &self.platform, &self.folder);
        *manifest = stored.map_err(|failure| self.fail_if_in_doubt(failure))?;
        *self.stored_schema.write() = manifest.schema.clone();
        self.publish(|version| version.schema = manifest.schema.clone());
        Ok(())
    }

    /// Runs `change` on a copy of the schema, and then stores that together with every part that it affects: all or
    /// nothing. A column whose type changes must be among the outputs of the transform that `change` returns.
    ///
    /// Writers go on, but for a moment at each end. `change` runs under a lock, so it must not call the table.
    pub fn migrate(
        &self,
        progress: &Arc<ReadProgress>,
        change: impl FnOnce(&mut TableSchema) -> grainlog_types::Result<Option<Box<dyn Transform>>>,
    ) -> Result<()> {
        let _merging = self.interrupt_merges();
        let mut history = self.admitting.lock();
        self.check_writable()?;
        let before = self.schema();
        let mut after = TableSchema::clone(&before);
        let transform = change(&mut after).map_err(Error::Condition)?.map(Arc::from);
        let migration = Migration { before, after: Arc::new(after), transform };
        migration.validate()?;
        // Writers that know columns by name notice only a new generation.
        if !migration.affects(migration.before.columns.iter().map(|column| column.id)) && !migration.renames() {
            return self.store_schema(Arc::unwrap_or_clone(migration.after));
        }
        // Columns that writers add meanwhile must not take the ids of the new ones.
        self.publish(|version| Arc::make_mut(&mut version.schema).next_column = migration.after.next_column);
        history.under_way = Some(migration.clone());
        drop(history);
        let outcome = self.rewrite_parts(migration, progress);
        self.admitting.lock().under_way = None;
        outcome.and_then(|()| self.erase_leftovers())
    }

    /// The caller holds `merging`.
    fn rewrite_parts(&self, mut migration: Migration, progress: &ReadProgress) -> Result<()> {
        let (mut replaced, mut drafts) = (Vec::<Arc<Part>>::new(), Drafts::new(self));
        let mut catch_up = |migration: &mut Migration| -> Result<()> {
            self.flush()?;
            let version = self.version();
            migration.rebase(&version.schema)?;
            for part in &version.parts {
                if !replaced.iter().any(|done| done.id == part.id)
                    && migration.affects(part.open()?.column_ids()?.into_iter())
                {
                    let is_cancelled = || progress.check_cancelled().is_err();
                    drafts.extend(self.rewrite_part(part, all_rows(part.open()?).map(Ok), migration, &is_cancelled)?);
                    replaced.push(part.clone());
                }
            }
            Ok(())
        };
        catch_up(&mut migration)?;
        // With writers held back, the log empties, and so it never holds rows of two schemas.
        let _no_parcels = self.close_inbox()?;
        let mut history = self.admitting.lock();
        catch_up(&mut migration)?;
        self.change_parts(&replaced, drafts, |manifest| {
            migration.rebase(&manifest.schema)?;
            manifest.schema = migration.after.clone();
            Ok(())
        })?;
        history.changes.push(SchemaChange::Migration(migration));
        Ok(())
    }
}
