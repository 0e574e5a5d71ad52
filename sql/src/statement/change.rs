//! What a statement is about to change: whether its user may, and what the audit log is told.

use std::net::IpAddr;

use grainlog_engine::TableName;
use grainlog_types::{Error, Result};

use crate::audit::without_values;
use crate::context::Context;
use crate::syntax::ast::{Alteration, Removal, Statement, TableKind};
use crate::{AuditEvent, Query, Rights, system};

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
        let rights = Some(statement.needed_rights()).filter(|rights| *rights != Rights::Read)?;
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
        let targets = tables.chain(databases.into_iter().map(|name| TableName::new(name, ""))).collect();
        let is_update = |alteration: &Alteration| matches!(alteration, Alteration::Update { .. });
        let text = match statement {
            Statement::Insert { .. } | Statement::FlushTable(_) | Statement::Optimize(_) => None,
            Statement::Remove { removal: Removal::Matching(_), .. } => Some(without_values(sql)),
            Statement::Alter { alterations, .. } if alterations.iter().any(is_update) => Some(without_values(sql)),
            _ => Some(sql.to_owned()),
        };
        let may_do_nothing = matches!(
            statement,
            Statement::CreateDatabase { .. }
                | Statement::DropDatabase { .. }
                | Statement::CreateTable(_)
                | Statement::DropTables { .. }
        );
        let catalog_before = may_do_nothing.then(|| context.database.engine.catalog_changes());
        Some(Self { kind: statement.kind(), rights, reach, targets, client: *client, text, catalog_before })
    }

    /// The answer depends on the names alone, so it does not tell whether a hidden table exists.
    pub(crate) fn check_allowed(&self, context: &Context) -> Result<()> {
        self.check_rights(context).inspect_err(|error| {
            let events = self.events(self.text.as_deref().unwrap_or_default(), context).take(1);
            events.for_each(|event| context.database.audit_attempt(event.failed(error.code)));
        })
    }

    fn check_rights(&self, context: &Context) -> Result<()> {
        let (user, action) = (&context.user, format!("run {}", self.kind.to_uppercase()));
        user.require(self.rights, &action)?;
        match self.reach {
            Reach::Server if user.is_confined() => {
                Err(user.denial(&format!("sees only some rows, and may not {action}")))
            }
            Reach::AllRows if user.rows.is_some() => {
                Err(user.denial(&format!("has a row filter, and may not {action} on a whole table")))
            }
            Reach::IntoDatabase if self.targets.iter().all(|target| user.sees_into(&target.database)) => Ok(()),
            _ => self.targets.iter().try_for_each(|target| user.require_table(&target.database, &target.table)),
        }
    }

    /// For after the statement, on the writer. `outcome` has the rows that it touched. One that fails is recorded too, as
    /// it may have done a part of its work.
    pub(crate) fn audit(self, outcome: Result<u64, &Error>, context: &Context) {
        let (Some(text), database) = (&self.text, &context.database) else { return };
        let mut events = self.events(text, context);
        match outcome {
            Ok(_) if self.catalog_before == Some(database.engine.catalog_changes()) => return,
            Ok(rows) => {
                let first = events.next().map(|first| AuditEvent { rows, ..first });
                first.into_iter().chain(events).for_each(|event| database.audit_change(event));
            }
            Err(error) => events.take(1).for_each(|event| database.audit_attempt(event.failed(error.code))),
        }
        database.writer.audit_log.store_now();
    }

    /// One for each target, and at least one.
    fn events(&self, text: &str, context: &Context) -> impl Iterator<Item = AuditEvent> {
        let event = AuditEvent::new(&context.user.name, self.client, self.kind, text);
        let none = self.targets.is_empty().then(|| TableName::new("", ""));
        let targets = self.targets.iter().cloned().chain(none);
        targets.map(move |TableName { database, table }| AuditEvent { database, table, ..event.clone() })
    }
}
