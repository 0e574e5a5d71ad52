//! Where a write's rows meet their table's rules.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::Result;

use super::{BoundTable, TableVersion};
use crate::rule::{KeyedRows, Rule, RuleList};

/// A complete batch, with the schema that it was made for and the rules that it has been through.
pub(super) struct RuledBatch {
    pub(super) schema: Arc<TableSchema>,
    pub(super) batch: Batch,
    pub(super) rules: RuleList,
}

/// What is left of a batch after the rules.
pub(super) struct Survivors {
    /// With any keys that the rules have added.
    pub(super) table: BoundTable,
    pub(super) batch: grainlog_ingest::Batch,
    /// For each row, its number before any were dropped. `None` if none were.
    pub(super) numbers: Option<Vec<usize>>,
}

pub(super) fn obey<'a>(
    rules: impl IntoIterator<Item = &'a Arc<Rule>>,
    version: &TableVersion,
    mut rows: KeyedRows<'_>,
) -> Result<Survivors> {
    rows.adopt(version.table.schema())?;
    rules.into_iter().try_for_each(|rule| rule.apply(&mut rows))?;
    let (schema, batch, numbers) = rows.finish();
    Ok(Survivors { table: BoundTable::new(TableVersion { schema, ..version.clone() })?, batch, numbers })
}

impl RuledBatch {
    /// Takes a batch through its table's rules and expressions. `defaulted` names rows that want a DEFAULT although the
    /// batch has its column.
    pub(super) fn new(
        table: &BoundTable,
        rules: RuleList,
        batch: Batch,
        defaulted: &[(ColumnId, BooleanBuffer)],
    ) -> Result<Self> {
        let version = &table.version;
        if rules.is_empty() {
            return Ok(Self { schema: version.schema.clone(), batch: table.complete(batch, defaulted)?, rules });
        }
        let rows = KeyedRows::of_engine(Some(&version.table), version.schema.clone(), batch, defaulted)?;
        let Survivors { table, batch, .. } = obey(&*rules, version, rows)?;
        Ok(Self { batch: table.complete_all_rows(batch)?, schema: table.version.schema, rules })
    }

    /// Takes it through those of the table's `rules` that have been added since it was held.
    pub(super) fn catch_up(self, name: &str, table: &Arc<Table>, rules: &RuleList) -> Result<Self> {
        let is_new = |rule: &&Arc<Rule>| !self.rules.iter().any(|known| Arc::ptr_eq(known, rule));
        if !rules.iter().any(|rule| is_new(&rule)) {
            return Ok(self);
        }
        let version = TableVersion { name: name.to_owned(), table: table.clone(), schema: self.schema.clone() };
        let rows = KeyedRows::of_engine(Some(table), self.schema, self.batch, &[])?;
        let Survivors { table, batch, .. } = obey(rules.iter().filter(is_new), &version, rows)?;
        Ok(Self { batch: table.complete_all_rows(batch)?, schema: table.version.schema, rules: rules.clone() })
    }
}
