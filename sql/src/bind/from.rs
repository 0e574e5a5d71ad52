//! What follows FROM.

use grainlog_engine::{RowPolicy, SYSTEM_DATABASE};
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::row_filter::bind_row_filter;
use super::source::Source;
use super::stored::bind_alias;
use super::{Binder, Output, Relation};
use crate::error::bad_arguments;
use crate::expr::{Expr, SourceId};
use crate::plan::{FullTableName, Plan, Scan};
use crate::syntax::ast::{self, Ast, SourceKind, TableName, With};

impl<'a> Binder<'a> {
    pub(super) fn from(&mut self, from: Option<&'a ast::Source>) -> Result<(Plan, Source)> {
        let Some(from) = from else { return self.system_table("one") };
        let (plan, mut source) = match &from.kind {
            SourceKind::Table(name) => self.table_as(name, from.alias.as_deref(), from.is_final)?,
            _ if from.is_final => return Err(Error::new(ErrorCode::IllegalFinal, "FINAL can follow only a table")),
            kind => self.source(kind)?,
        };
        source.qualifiers.splice(..0, from.alias.clone().map(|alias| vec![alias]));
        Ok((plan, source))
    }

    pub(super) fn all_of(&mut self, kind: &'a SourceKind) -> Result<Relation> {
        let (plan, source) = self.source(kind)?;
        Ok(Relation { plan, outputs: source.asterisk() })
    }

    fn source(&mut self, kind: &'a SourceKind) -> Result<(Plan, Source)> {
        match kind {
            SourceKind::Table(name) => self.table(name),
            SourceKind::Function(name, arguments) => self.table_function(name, arguments),
            SourceKind::Subquery(query) => self.subquery_source(query),
        }
    }

    fn subquery_source(&mut self, query: &'a ast::Query) -> Result<(Plan, Source)> {
        self.query(query).map(|relation| (relation.plan, Source::of_query(query, relation.outputs)))
    }

    pub(super) fn table(&mut self, name: &TableName) -> Result<(Plan, Source)> {
        self.table_as(name, None, false)
    }

    fn table_as(&mut self, name: &TableName, alias: Option<&str>, is_final: bool) -> Result<(Plan, Source)> {
        let (plan, mut source) = match self.common_table(name)? {
            Some(common) => common,
            None => {
                let (plan, source) = self.stored_table(name, is_final)?;
                self.filtered(plan, source, alias.unwrap_or(&name.table), |key| Some(key) == alias)?
            }
        };
        source.qualifiers.insert(0, vec![name.table.clone()]);
        Ok((plan, source))
    }

    /// A CTE is bound anew at each use, and sees only those before it.
    fn common_table(&mut self, name: &TableName) -> Result<Option<(Plan, Source)>> {
        let found = self.with.iter().enumerate().rev().find_map(|(position, item)| match item {
            With::Table(table, query) if name.database.is_none() && *table == name.table => Some((position, query)),
            _ => None,
        });
        let Some((position, query)) = found else { return Ok(None) };
        let visible =
            self.with.iter().enumerate().filter(|(at, item)| *at < position || matches!(item, With::Expression(..)));
        let visible = visible.map(|(_, item)| *item).collect();
        let all = std::mem::replace(&mut self.with, visible);
        let common = self.subquery_source(query);
        self.with = all;
        common.map(Some)
    }

    fn stored_table(&mut self, name: &TableName, is_final: bool) -> Result<(Plan, Source)> {
        let environment = self.environment()?;
        let database = name.database.as_deref().unwrap_or(environment.current_database());
        let is_listing = database == SYSTEM_DATABASE && !environment.is_stored_system_table(&name.table)?;
        let (plan, mut source) = if is_listing {
            self.system_table(&name.table)?
        } else {
            let table = FullTableName { database: database.to_owned(), table: name.table.clone() };
            let (schema, id) = (environment.snapshot(&table)?.schema().clone(), self.new_source());
            if schema.row_policy == RowPolicy::Refuse {
                self.view(&table, &schema, is_final)?
            } else if is_final {
                // Its own read of the table obeys any filter.
                let (plan, mut source) = self.summed_table(&table, &schema)?;
                source.qualifiers.push(vec![table.database, table.table]);
                return Ok((plan, source));
            } else {
                self.tables.push((id, schema.clone()));
                let stored = environment.stored_expressions(&schema);
                let row_filter = environment.user().rows.as_ref().map(|search| bind_row_filter(search, &schema, id));
                let scan = Scan::new(table, schema.clone(), stored, id, self.options.read);
                let scan = scan.with_row_filter(row_filter.transpose()?);
                (Plan::Scan(Box::new(scan)), Source::table(schema, id, bind_alias))
            }
        };
        source.qualifiers.push(vec![database.to_owned(), name.table.clone()]);
        let names_it = |key: &str| {
            key.strip_suffix(&name.table).is_some_and(|prefix| match prefix {
                "" => database == environment.current_database(),
                _ => prefix.strip_suffix('.') == Some(database),
            })
        };
        self.filtered(plan, source, &name.table, names_it)
    }

    /// Obeys the entry of `additional_table_filters` whose key names this table. The condition may call it `table`.
    fn filtered(
        &mut self,
        plan: Plan,
        mut source: Source,
        table: &str,
        names_it: impl Fn(&str) -> bool,
    ) -> Result<(Plan, Source)> {
        let mut filters = self.environment()?.settings().table_filters.iter();
        let Some((_, filter)) = filters.find(|(key, filter)| names_it(key) && !filter.trim().is_empty()) else {
            return Ok((plan, source));
        };
        source.qualifiers.push(vec![table.to_owned()]);
        let mut sources = vec![source];
        let condition = self.condition_in_text(filter, &mut sources, "additional_table_filters")?;
        sources[0].qualifiers.pop();
        Ok((plan.filter(&condition)?, sources.remove(0)))
    }

    pub(super) fn count(&mut self, ast: &'a Ast, what: &str) -> Result<u64> {
        let value = self.value(ast).map(|(value, ty)| Expr::constant(value, ty))?;
        value.as_u64().ok_or_else(|| bad_arguments(format!("{what} must be a whole number from 0 up, not {value}")))
    }

    fn system_table(&mut self, table: &str) -> Result<(Plan, Source)> {
        // This one has no end, so it cannot be made as a whole.
        if table == "numbers" {
            return Ok(self.numbers(0, u64::MAX));
        }
        let (source, outputs) = self.new_outputs(self.environment()?.system_fields(table)?);
        Ok((Plan::System { source, table: table.to_owned(), about: None }, Source::outputs(outputs)))
    }

    /// A new source, and its columns.
    pub(super) fn new_outputs(&mut self, fields: impl IntoIterator<Item = Field>) -> (SourceId, Vec<Output>) {
        let id = self.new_source();
        let outputs = fields
            .into_iter()
            .enumerate()
            .map(|(position, Field { name, ty })| Output { expr: Expr::column(id.slot(position), &name, ty), name });
        (id, outputs.collect())
    }
}
