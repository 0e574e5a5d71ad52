//! Rules at ingest: what a table drops, removes, renames, sets and parses in each row before it is logged.
//!
//! A table's definition has the rules' text, and the `book` has them ready to run. Each works on `rows` whose values
//! are found by their keys' names, and `placing` gives a new value its column. `stored` runs one on a table's parts.

mod actions;
mod book;
mod expression;
mod message;
mod placing;
mod rows;
mod stored;

use std::sync::Arc;

use grainlog_engine::TableSchema;
use grainlog_index::compile_regex;
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use regex::bytes::Regex;

pub(crate) use self::book::{RuleBook, RuleList};
use self::expression::RuleExpression;
pub(crate) use self::rows::KeyedRows;
pub(crate) use self::stored::materialize;
use crate::error::bad_arguments;
use crate::syntax::Parser;
use crate::syntax::ast::RuleAction;

pub(crate) struct Rule {
    pub(crate) name: String,
    /// What follows the name in ADD RULE.
    pub(crate) text: String,
    action: Action,
    /// Without one, the rule is for every row.
    condition: Option<RuleExpression>,
    counts: Mutex<RuleCounts>,
}

enum Action {
    Drop,
    Remove(Vec<String>),
    Rename { from: String, to: String },
    Set { key: String, value: RuleExpression },
    Parse { key: String, regex: Regex },
}

/// What a rule has done since the start.
#[derive(Clone, Debug, Default)]
pub(crate) struct RuleCounts {
    /// With those that it has dropped.
    pub(crate) rows_changed: u64,
    pub(crate) rows_failed: u64,
    /// It quotes no value, which might be the very secret that the rule is there to hide.
    pub(crate) last_error: String,
}

impl RuleCounts {
    fn add(&mut self, more: Self) {
        self.rows_changed += more.rows_changed;
        self.rows_failed += more.rows_failed;
        if more.rows_failed > 0 {
            self.last_error = more.last_error;
        }
    }
}

impl Rule {
    fn new(name: &str, text: &str) -> Result<Self> {
        let (action, condition) = Parser::new(text, &[]).rule()?;
        let action = match action {
            RuleAction::Drop => Action::Drop,
            RuleAction::Remove(keys) => Action::Remove(keys),
            RuleAction::Rename { from, to } if from == to => {
                return Err(bad_arguments(format!("The rule would rename `{from}` to itself")));
            }
            RuleAction::Rename { from, to } => Action::Rename { from, to },
            RuleAction::Set { key, value } => Action::Set { key, value: RuleExpression::value(value) },
            RuleAction::Parse { key, regex } => {
                let compiled = compile_regex(regex);
                let regex = compiled.map_err(|error| Error::new(ErrorCode::CannotCompileRegexp, error.to_string()))?;
                if regex.capture_names().flatten().next().is_none() {
                    return Err(bad_arguments("PARSE needs a regex with named groups, such as 'took (?P<ms>[0-9]+)'"));
                }
                Action::Parse { key, regex }
            }
        };
        let condition = condition.map(RuleExpression::condition);
        Ok(Self { name: name.to_owned(), text: text.to_owned(), action, condition, counts: Mutex::default() })
    }

    /// Finds what would be wrong with the rule for any row of this table.
    fn check(&self, schema: &Arc<TableSchema>) -> Result<()> {
        let (taken, given): (Vec<&str>, Vec<&str>) = match &self.action {
            Action::Drop => Default::default(),
            Action::Remove(keys) => (keys.iter().map(String::as_str).collect(), Vec::new()),
            Action::Rename { from, to } => (vec![from], vec![to]),
            Action::Set { key, value } => value.check(schema).map(|()| (Vec::new(), vec![&**key]))?,
            Action::Parse { regex, .. } => (Vec::new(), regex.capture_names().flatten().collect()),
        };
        if let Some(time) = taken.iter().find(|key| placing::is_time(schema, key)) {
            return Err(Error::new(ErrorCode::IllegalColumn, format!("Every row needs its time, which is `{time}`")));
        }
        taken.into_iter().chain(given).try_for_each(|key| placing::check_key(schema, key))?;
        self.condition.as_ref().map_or(Ok(()), |condition| condition.check(schema))
    }

    /// Whether it may be there to keep a secret out of storage.
    pub(crate) fn hides_values(&self) -> bool {
        matches!(self.action, Action::Remove(_) | Action::Set { .. })
    }

    pub(crate) fn counts(&self) -> RuleCounts {
        self.counts.lock().clone()
    }

    /// Changes the rows, and counts them. An error is one of storage: no value causes one.
    pub(crate) fn apply(&self, rows: &mut KeyedRows<'_>) -> Result<()> {
        self.run(rows).map(|counts| self.counts.lock().add(counts))
    }
}
