//! `FROM t FINAL`: a SummingMergeTree's rows as they would be once all were merged.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, ColumnSchema, SEQ_NAME, TableSchema};
use grainlog_types::{Error, ErrorCode, Result};

use super::source::Source;
use super::stored::bind_alias;
use super::{Binder, Output, Relation};
use crate::plan::{FullTableName, Plan};
use crate::syntax::{Parser, quote_name};

impl Binder<'_> {
    pub(super) fn summed_table(&mut self, name: &FullTableName, schema: &Arc<TableSchema>) -> Result<(Plan, Source)> {
        if !schema.row_policy.sums() {
            let message = format!("FINAL is for a SummingMergeTree, and no two rows of {name} are ever made one");
            return Err(Error::new(ErrorCode::IllegalFinal, message));
        }
        let stored = Vec::from_iter(schema.columns.iter().filter(|column| column.is_stored() && !column.is_hidden()));
        let query = Parser::new(&grouping(name, schema, &stored), &[]).query()?;
        let Relation { plan, outputs } = self.query_apart(&query, &name.database, &[])?;
        let values = stored.iter().zip(outputs).map(|(column, output)| Ok((column.id, output.expr.cast(&column.ty)?)));
        let values = values.collect::<Result<Vec<_>>>()?;

        let value_of = |id: u32| values.iter().find(|(known, _)| known.0 == id).map(|(_, value)| value.clone());
        let (mut listed, mut unlisted) = (Vec::new(), Vec::new());
        for column in schema.columns.iter() {
            let expr = match column.role {
                ColumnRole::Alias(_) => {
                    let expr = bind_alias(column, schema)?;
                    Some(expr.rewrite(&mut |node| Ok(node.as_slot().and_then(|slot| value_of(slot.column))))?)
                }
                _ => value_of(column.id.0),
            };
            let outputs = if column.is_ordinary() { &mut listed } else { &mut unlisted };
            outputs.extend(expr.map(|expr| Output { name: column.name.clone(), expr }));
        }
        Ok((plan, Source::outputs_and_unlisted(listed, unlisted)))
    }
}

/// The query that sums as a merge does, with an item for each of `columns`. As in ClickHouse, it sums across
/// partitions too, and sums of zero stay.
fn grouping(name: &FullTableName, schema: &TableSchema, columns: &[&ColumnSchema]) -> String {
    let key_ids = &schema.order_by;
    let keys = key_ids.iter().filter_map(|&id| schema.column(id)).map(|key| match &key.role {
        ColumnRole::Hidden(text) => text.clone(),
        _ => quote_name(&key.name).into_owned(),
    });
    let items = columns.iter().map(|column| match quote_name(&column.name) {
        own if key_ids.contains(&column.id) => own.into_owned(),
        own if schema.is_summed(column) => format!("sum({own})"),
        // `argMin` would pass over a NULL.
        own if column.ty.is_nullable() => format!("tupleElement(argMin(tuple({own}), {SEQ_NAME}), 1)"),
        own => format!("argMin({own}, {SEQ_NAME})"),
    });
    let (items, keys) = (Vec::from_iter(items).join(", "), Vec::from_iter(keys).join(", "));
    let groups = if keys.is_empty() { "HAVING count() > 0".to_owned() } else { format!("GROUP BY {keys}") };
    format!("SELECT {items} FROM {}.{} {groups}", quote_name(&name.database), quote_name(&name.table))
}
