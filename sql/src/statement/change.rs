//! What a statement is about to change: whether its user may, and what the audit log is told.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use grainlog_engine::{Engine, TableName};
use grainlog_types::{Error, ErrorCode, Result};

use crate::audit::without_values;
use crate::context::Context;
use crate::syntax::ast::{Alteration, Removal, Statement, TableKind};
use crate::{AuditEvent, Query, Rights, system};

/// A statement can name any number of tables that do not exist.
const MAX_TARGETS: usize = 1000;

/// A statement that does more than read.
pub(crate) struct Change {
    kind: &'static str,
    rights: Rights,
    reach: Reach,
    /// An empty table's name stands for the whole database.
    targets: Vec<TableName>,
    client: Option<IpAddr>,
    /// `None` for a statement that the audit log leaves out, unless it is denied.
    text: Option<String>,
    /// For a statement that IF [NOT] EXISTS can leave with nothing to do: the catalog's count of changes before it.
    catalog_before: Option<u64>,
    /// For a DROP: the tables that it is about to take, with their rows.
    doomed: Option<Vec<(TableName, u64)>>,
}

/// How much a user must see to make a change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Any table of the database.
    IntoDatabase,
    /// The targets. It reads no row, or only through the user's filter.
    OwnRows,
    /// Every row of the targets.
    AllRows,
    /// Everything.
    Server,
}

impl Change {
    /// `None` for a statement that only reads.
    pub(crate) fn of(statement: &Statement, Query { sql, client, .. }: &Query, context: &Context) -> Option<Self> {
        let rights = statement.rights_to_change()?;
        let (tables, databases, reach) = match statement {
            Statement::CreateDatabase { name, .. } => (vec![], vec![name], Reach::IntoDatabase),
            Statement::DropDatabase { name, .. } => (vec![], vec![name], Reach::AllRows),
            Statement::CreateTable(create) => {
                let target = if let TableKind::MaterializedView(target) = &create.kind { target } else { &None };
                let reach = if rights == Rights::Admin { Reach::AllRows } else { Reach::OwnRows };
                ([&create.name].into_iter().chain(target).collect(), vec![], reach)
            }
            Statement::Remove { table, .. } if context.database_of(table) == system::DATABASE => {
                (vec![table], vec![], Reach::Server)
            }
            Statement::Insert { table, .. }
            | Statement::FlushTable(table)
            | Statement::Remove { table, removal: Removal::Matching(_) } => (vec![table], vec![], Reach::OwnRows),
            Statement::Remove { table, .. }
            | Statement::ChangeRule { table, .. }
            | Statement::Alter { table, .. }
            | Statement::StopMerges { table: Some(table), .. }
            | Statement::Optimize(table) => (vec![table], vec![], Reach::AllRows),
            Statement::DropTables { names, .. } => (names.iter().collect(), vec![], Reach::AllRows),
            Statement::RenameTables { pairs, .. } => {
                (pairs.iter().flat_map(|(from, to)| [from, to]).collect(), vec![], Reach::AllRows)
            }
            // Any other that needs an admin is taken to reach everything, which is the safe guess.
            _ => (vec![], vec![], if rights == Rights::Admin { Reach::Server } else { Reach::OwnRows }),
        };
        let tables = tables.into_iter().map(|table| context.full_name(table));
        let targets: Vec<_> = tables.chain(databases.into_iter().map(|name| TableName::new(name, ""))).collect();
        let is_update = |alteration: &Alteration| matches!(alteration, Alteration::Update { .. });
        let text = match statement {
            Statement::Insert { .. } | Statement::FlushTable(_) | Statement::Optimize(_) => None,
            Statement::Remove { removal: Removal::Matching(_), .. } => Some(without_values(sql)),
            // A search often names a person, and the log is kept for good.
            Statement::ChangeSearch(_) => Some(without_values(sql)),
            Statement::Alter { alterations, .. } if alterations.iter().any(is_update) => Some(without_values(sql)),
            _ => Some(sql.to_owned()),
        };
        let drops = matches!(statement, Statement::DropDatabase { .. } | Statement::DropTables { .. });
        let may_do_nothing = drops || matches!(statement, Statement::CreateDatabase { .. } | Statement::CreateTable(_));
        let doomed = drops.then(|| tables_among(&targets, &context.database.engine));
        let catalog_before = may_do_nothing.then(|| context.database.engine.catalog_changes());
        Some(Self { kind: statement.kind(), rights, reach, targets, client: *client, text, catalog_before, doomed })
    }

    /// The answer depends on the names alone, so it does not tell whether a hidden table exists.
    pub(crate) fn check_allowed(&self, context: &Context) -> Result<()> {
        self.check_rights(context).inspect_err(|error| {
            self.events(context).for_each(|event| context.database.audit_attempt(event.failed(error.code)));
        })
    }

    fn check_rights(&self, context: &Context) -> Result<()> {
        let (user, action) = (&context.user, format!("run {}", self.kind.to_uppercase()));
        user.require(self.rights, &action)?;
        match self.reach {
            Reach::Server if user.is_confined() => {
                Err(user.denial(&format!("sees only some rows, and may not {action}")))
            }
            Reach::AllRows if user.rows.is_some() => user.require_no_row_filter(&format!("{action} on a whole table")),
            Reach::IntoDatabase => self.targets.iter().try_for_each(|target| user.require_some_of(&target.database)),
            _ => self.targets.iter().try_for_each(|target| user.require_table(&target.database, &target.table)),
        }
    }

    /// For after the statement, on the writer. `outcome` has the rows that it touched.
    pub(crate) fn audit(self, outcome: Result<u64, &Error>, context: &Context) {
        let (database, error) = (&context.database, outcome.err().map(|error| error.code));
        let did_nothing = error.is_none() && self.catalog_before == Some(database.engine.catalog_changes());
        if did_nothing || (self.text.is_none() && error != Some(ErrorCode::AccessDenied)) {
            return;
        }
        // A DROP that fails has still taken the tables that came before the fault.
        let dropped =
            self.doomed.iter().flatten().filter(|(name, _)| error.is_none() || !database.engine.has_table(name));
        let dropped = BTreeMap::from_iter(dropped.cloned());
        dropped
            .iter()
            .for_each(|(name, &rows)| database.audit_change(AuditEvent { rows, ..self.event(name, context) }));
        let mut rows = outcome.ok();
        for event in self.events(context).filter(|it| !dropped.contains_key(&TableName::new(&it.database, &it.table))) {
            match error {
                // An admin's statement may have done a part of its work, so it always gets a row of its own.
                Some(code) if self.rights == Rights::Admin => database.audit_change(event.failed(code)),
                Some(code) => database.audit_attempt(event.failed(code)),
                None if self.doomed.is_some() && !event.table.is_empty() => {}
                None => database.audit_change(AuditEvent { rows: rows.take().unwrap_or(0), ..event }),
            }
        }
        database.writer.audit_log.store_now();
    }

    /// One for each of the first targets, and at least one.
    fn events(&self, context: &Context) -> impl Iterator<Item = AuditEvent> {
        let none = self.targets.is_empty().then(|| self.event(&TableName::new("", ""), context));
        self.targets.iter().take(MAX_TARGETS).map(|target| self.event(target, context)).chain(none)
    }

    fn event(&self, TableName { database, table }: &TableName, context: &Context) -> AuditEvent {
        let event =
            AuditEvent::new(&context.user.name, self.client, self.kind, self.text.as_deref().unwrap_or_default());
        AuditEvent { database: database.clone(), table: table.clone(), ..event }
    }
}

/// The tables that exist among these names, with their rows. One that cannot be opened counts as empty.
fn tables_among(targets: &[TableName], engine: &Engine) -> Vec<(TableName, u64)> {
    let targets = BTreeSet::from_iter(targets.iter().map(|target| (&*target.database, &*target.table)));
    let names = engine.table_names().into_iter();
    let names =
        names.filter(|(database, table)| targets.contains(&(database, table)) || targets.contains(&(database, "")));
    let with_rows = |(database, table): (String, String)| {
        let rows = engine.table(&database, &table).map_or(0, |table| table.snapshot().rows());
        (TableName { database, table }, rows)
    };
    names.map(with_rows).collect()
}
