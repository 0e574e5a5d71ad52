//! What a view is, as its table's definition stores it.

use grainlog_engine::{TableName, TableSchema};
use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::syntax::Parser;
use crate::syntax::ast::{Assignment, Query};
use crate::{Grant, User};

/// A view is a table of the engine. It has rows only if it is materialized and has no `target`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ViewDefinition {
    /// As it was written.
    pub query: String,
    /// The values of the query's `{name:Type}`.
    pub parameters: Vec<Assignment>,
    /// That of the tables which the query names without one.
    pub database: String,
    /// Whether CREATE gave the columns their types. If not, they follow the query's.
    pub has_declared_columns: bool,
    /// Of a materialized view: the database and the name of the table whose writes it sees.
    pub source: Option<(String, String)>,
    /// The table that follows TO.
    pub target: Option<(String, String)>,
    /// The grants of its maker, beyond which it never reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<Grant>,
    /// That user's name, if they had grants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maker: Option<String>,
}

impl ViewDefinition {
    /// `None` for a table that is no view.
    pub(crate) fn stored_in(schema: &TableSchema) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Holder {
            view: Option<ViewDefinition>,
        }

        // The views are sought among all tables whenever one is made, and this spares parsing the others' definitions.
        if !schema.definition.contains(r#""view":"#) {
            return Ok(None);
        }
        let damaged =
            |error| Error::new(ErrorCode::CorruptedData, format!("A view's definition cannot be read: {error}"));
        serde_json::from_str::<Holder>(&schema.definition).map(|holder| holder.view).map_err(damaged)
    }

    /// Its text may name any table that its maker saw, so it is only for users who see as many.
    pub(crate) fn is_shown_to(&self, user: &User) -> bool {
        let has_all_grants = !self.only.is_empty() && self.only.iter().all(|grant| grant.is_within(&user.only));
        user.only.is_empty() || has_all_grants || self.maker.as_ref() == Some(&user.name)
    }

    /// The same view, for a maker who has these limits by now. `None` if they leave it nothing.
    pub(crate) fn within_limits_of(&self, maker: &User) -> Option<Self> {
        let within =
            |own: &[Grant], other: &[Grant]| Vec::from_iter(own.iter().filter(|it| it.is_within(other)).cloned());
        let only = [within(&self.only, &maker.only), within(&maker.only, &self.only)].concat();
        (maker.rows.is_none() && !only.is_empty()).then(|| Self { only, ..self.clone() })
    }

    pub(crate) fn parse(&self) -> Result<Query> {
        Parser::new(&self.query, &self.parameters).query()
    }

    pub(crate) fn source(&self) -> Option<TableName> {
        self.source.as_ref().map(|(database, table)| TableName::new(database, table))
    }

    pub(crate) fn target(&self) -> Option<TableName> {
        self.target.as_ref().map(|(database, table)| TableName::new(database, table))
    }

    /// As `system.tables` has it.
    pub(crate) fn engine_name(&self) -> &'static str {
        if self.source.is_some() { "MaterializedView" } else { "View" }
    }
}
