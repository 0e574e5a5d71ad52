//! A view in FROM, which is bound as its query would be in its place.

use std::collections::HashSet;

use grainlog_engine::TableSchema;
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::environment::{Environment, InView};
use super::source::Source;
use super::{Binder, Output, Relation, bind_query};
use crate::Grant;
use crate::plan::{FullTableName, Plan};
use crate::syntax::ast::Query;
use crate::syntax::{Parser, quote_name};
use crate::view_definition::ViewDefinition;

/// The columns of a view's query, for a view that is about to be made.
pub(crate) fn bind_new_view(outer: &dyn Environment, view: &ViewDefinition, query: &Query) -> Result<Vec<Field>> {
    Ok(bind_query(&InView { outer, database: &view.database, only: &view.only }, query)?.plan.fields())
}

impl Binder<'_> {
    pub(super) fn view(
        &mut self,
        name: &FullTableName,
        schema: &TableSchema,
        is_final: bool,
    ) -> Result<(Plan, Source)> {
        let view = ViewDefinition::stored_in(schema)?.unwrap_or_default();
        let query = match &view.target {
            Some((database, table)) => {
                let columns = Vec::from_iter(schema.columns.iter().map(|column| quote_name(&column.name))).join(", ");
                let (database, table) = (quote_name(database), quote_name(table));
                let text = format!("SELECT {columns} FROM {database}.{table} {}", if is_final { "FINAL" } else { "" });
                Parser::new(&text, &[]).query()?
            }
            None => view.parse()?,
        };
        let Relation { plan, outputs } = self.query_apart(&query, &view.database, &view.only)?;
        // By name, as a `*` in the query may stand for more columns by now.
        let columns = schema.columns.iter().map(|column| {
            let Some(Output { expr, .. }) = outputs.iter().find(|output| output.name == column.name) else {
                let message = format!("The query of the view {name} gives no column `{}`", column.name);
                return Err(Error::new(ErrorCode::NoSuchColumnInTable, message));
            };
            let expr = if view.has_declared_columns { expr.clone().cast(&column.ty)? } else { expr.clone() };
            Ok(Output { name: column.name.clone(), expr })
        });
        Ok((plan, Source::outputs(columns.collect::<Result<_>>()?)))
    }

    /// A query that is no part of the statement's text. It sees none of the WITH items, and has a database of its own.
    pub(super) fn query_apart(&mut self, query: &Query, database: &str, only: &[Grant]) -> Result<Relation> {
        let environment = InView { outer: self.environment()?, database, only };
        let (deferred, tables) = (self.deferred.take(), std::mem::take(&mut self.tables));
        let mut binder = Binder {
            environment: Some(&environment),
            with: Vec::new(),
            deferred,
            tables,
            matched: HashSet::new(),
            ..*self
        };
        let relation = binder.query(query);
        (self.deferred, self.tables, self.has_fixed_values) = (binder.deferred, binder.tables, binder.has_fixed_values);
        (self.size, self.sources, self.joins, self.regexes) =
            (binder.size, binder.sources, binder.joins, binder.regexes);
        relation
    }
}
