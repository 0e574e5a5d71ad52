//! A database or a table that a user is limited to.

use std::fmt;
use std::str::FromStr;

use grainlog_engine::SYSTEM_DATABASE;
use grainlog_types::lexer::{TokenKind, quote_name, token_at};
use grainlog_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::error::bad_arguments;

/// Signs of a list or a pattern, which would otherwise be taken for one odd name and match nothing.
const UNLIKELY_IN_A_NAME: [char; 7] = [',', '*', '%', ' ', '\'', '"', '`'];

/// A whole database, or one table. Either may be yet to be made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    database: String,
    table: Option<String>,
}

impl Grant {
    /// Whether a list of grants covers all that this one does.
    pub(crate) fn is_within(&self, grants: &[Self]) -> bool {
        is_covered(grants, &self.database, self.table.as_deref().unwrap_or_default())
    }

    pub(crate) fn lies_in(&self, database: &str) -> bool {
        self.database == database
    }

    /// An empty `table` stands for every table of the database.
    pub(crate) fn covers(&self, database: &str, table: &str) -> bool {
        self.lies_in(database) && self.table.as_ref().is_none_or(|own| own == table)
    }
}

/// Whether a list of grants covers a table. An empty list sets no limit.
pub(crate) fn is_covered(grants: &[Grant], database: &str, table: &str) -> bool {
    grants.is_empty() || grants.iter().any(|grant| grant.covers(database, table))
}

/// `DB`, `DB.*` or `DB.TABLE`. A name may be quoted as in SQL.
impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            bad_arguments(
                "Write one DB or DB.TABLE, with no pattern. Put a name in backticks if it holds a space or a sign",
            )
        };
        let (database, rest) = take_name(text.trim(), |character| character == '.').ok_or_else(malformed)?;
        let table = match rest {
            "" | ".*" => None,
            _ => match rest.strip_prefix('.').and_then(|rest| take_name(rest, |_| false)) {
                Some((table, "")) => Some(table),
                _ => return Err(malformed()),
            },
        };
        if database == SYSTEM_DATABASE {
            return Err(bad_arguments("Every user reads `system`, and finds there only what their other rights allow"));
        }
        Ok(Self { database, table })
    }
}

/// The name at the start of a text, and what follows it.
fn take_name(text: &str, ends_bare_name: fn(char) -> bool) -> Option<(String, &str)> {
    let first = token_at(text, 0);
    let (name, rest) = match first.kind {
        TokenKind::QuotedName => (first.unquoted(), &text[first.end()..]),
        _ => {
            let (name, rest) = text.split_at(text.find(ends_bare_name).unwrap_or(text.len()));
            (Some(name).filter(|name| !name.contains(UNLIKELY_IN_A_NAME))?.to_owned(), rest)
        }
    };
    (!name.is_empty() && !name.contains(char::is_control)).then_some((name, rest))
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |name: &str| match name.contains(UNLIKELY_IN_A_NAME) || name.contains('.') || name != name.trim()
        {
            true => quote_name(name),
            false => name.to_owned(),
        };
        f.write_str(&written(&self.database))?;
        self.table.iter().try_for_each(|table| write!(f, ".{}", written(table)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_reads_as_people_type_it_and_reads_back() {
        for (text, database, table) in [
            ("pay", "pay", None),
            (" pay.* ", "pay", None),
            ("pay.logs-2026.03", "pay", Some("logs-2026.03")),
            ("`a.b`.\"c d\"", "a.b", Some("c d")),
            ("pay.`*`", "pay", Some("*")),
        ] {
            let grant: Grant = text.parse().unwrap();
            assert_eq!((&*grant.database, grant.table.as_deref()), (database, table));
            assert_eq!(grant.to_string().parse::<Grant>().unwrap(), grant);
        }
        for text in ["", ".", "pay.", ".logs", "*", "pay.log*", "pay,hr", "`pay", "`a`b", "a\nb", "system.parts"] {
            assert!(text.parse::<Grant>().is_err(), "{text}");
        }
    }
}
