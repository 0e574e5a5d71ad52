//! Each table's rules, ready to run, and how one is added or dropped.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use grainlog_engine::{ColumnRole, Table, TableSchema};
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::Rule;
use crate::error::{bad_arguments, not_implemented};
use crate::table::{Definition, StoredRule};

const MAX_RULES: usize = 100;

/// In the order in which they were added.
pub(crate) type RuleList = Arc<[Arc<Rule>]>;

#[derive(Default)]
pub(crate) struct RuleBook {
    /// By the table's address, which its weak reference keeps from being used again.
    tables: Mutex<HashMap<usize, KnownRules>>,
    /// Writes share it from their last look at the rules until they are in the log. So once a rule has been added, no
    /// row can get past it.
    changing: RwLock<()>,
}

struct KnownRules {
    table: Weak<Table>,
    /// The definition that they were read from.
    definition: String,
    rules: RuleList,
}

impl RuleBook {
    /// The table's rules as they are now. One that was there before is the same object, with its counts.
    pub(crate) fn of(&self, table: &Arc<Table>) -> Result<RuleList> {
        let (address, mut tables) = (Arc::as_ptr(table).addr(), self.tables.lock());
        let (schema, known) = (table.schema(), tables.get(&address));
        if let Some(known) = known.filter(|known| known.definition == schema.definition) {
            return Ok(known.rules.clone());
        }
        let ready = |StoredRule { name, text, .. }: &StoredRule| {
            let mut earlier = known.iter().flat_map(|known| known.rules.iter());
            let same = earlier.find(|rule| (&rule.name, &rule.text) == (name, text));
            same.cloned().map_or_else(|| Rule::new(name, text).map(Arc::new), Ok)
        };
        let rules = stored_rules(&schema)?.iter().map(ready).collect::<Result<RuleList>>()?;
        tables.retain(|_, known| known.table.strong_count() > 0);
        let (table, definition) = (Arc::downgrade(table), schema.definition.clone());
        tables.insert(address, KnownRules { table, definition, rules: rules.clone() });
        Ok(rules)
    }

    /// No rule is added while this is held.
    pub(crate) fn hold_still(&self) -> RwLockReadGuard<'_, ()> {
        self.changing.read()
    }

    /// No write enters a log while this is held.
    pub(crate) fn stop_writes(&self) -> RwLockWriteGuard<'_, ()> {
        self.changing.write()
    }

    pub(crate) fn add(&self, table: &Table, name: &str, text: &str, if_not_exists: bool) -> Result<()> {
        Rule::new(name, text)?.check(&table.schema())?;
        if table.schema().declared_columns().any(|column| matches!(column.role, ColumnRole::Ephemeral(_))) {
            return Err(not_implemented("A rule for a table with an EPHEMERAL column"));
        }
        let _changing = self.stop_writes();
        let first_seq = table.commit_with_parcels()?;
        change_rules(table, |rules| {
            match rules.iter().any(|rule| rule.name == name) {
                true if if_not_exists => {}
                true => return Err(bad_arguments(format!("The table already has a rule `{name}`"))),
                false if rules.len() >= MAX_RULES => {
                    return Err(Error::new(ErrorCode::LimitExceeded, format!("A table may have {MAX_RULES} rules")));
                }
                false => rules.push(StoredRule { name: name.to_owned(), text: text.to_owned(), first_seq }),
            }
            Ok(())
        })
    }

    pub(crate) fn remove(&self, table: &Arc<Table>, name: &str, if_exists: bool) -> Result<()> {
        change_rules(table, |rules| match StoredRule::position(rules, name) {
            Err(_) if if_exists => Ok(()),
            position => position.map(|position| drop(rules.remove(position))),
        })?;
        // A rule that is added again starts with no counts.
        self.of(table).map(drop)
    }
}

/// The engine's own tables have no definition.
pub(super) fn stored_rules(schema: &TableSchema) -> Result<Vec<StoredRule>> {
    if schema.definition.is_empty() { Ok(Vec::new()) } else { Ok(Definition::stored_in(schema)?.rules) }
}

fn change_rules(table: &Table, change: impl FnOnce(&mut Vec<StoredRule>) -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    table.alter(|schema| outcome = Definition::change_rules(schema, change))?;
    outcome
}
