//! The hints for a search. They may take queries, so the page asks for them once it has shown the rows.

use grainlog_engine::TableSchema;
use grainlog_search::{Hint, Probe, Reach, hints, keys_sql, translate_in};
use grainlog_sql::TableFields;
use grainlog_types::lexer::quote_name;
use grainlog_types::{Result, Zone};
use serde::Deserialize;
use serde_json::{Value, json};

use super::caller::Caller;
use super::values::Scope;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HintsQuestion {
    /// Its rows are those of the time range, and have a WHERE.
    #[serde(flatten)]
    scope: Scope,
    query: String,
    zone: String,
    has_rows: bool,
}

pub(super) fn give(caller: &Caller, question: HintsQuestion) -> Result<Vec<Value>> {
    let HintsQuestion { scope, query, zone, has_rows } = question;
    let schema = caller.schema(&scope.database, &scope.table)?;
    let mut probe = TableProbe { caller, scope, schema: &schema, zone: zone.parse().ok() };
    let as_json = |Hint { message, searches, is_mistake }| json!({ "message": message, "searches": searches, "isMistake": is_mistake });
    Ok(hints(&query, &TableFields(&schema), has_rows, &mut probe).into_iter().map(as_json).collect())
}

struct TableProbe<'a> {
    caller: &'a Caller,
    scope: Scope,
    schema: &'a TableSchema,
    zone: Option<Zone>,
}

impl Probe for TableProbe<'_> {
    fn finds(&mut self, search: &str, reach: Reach) -> bool {
        let rows = match reach {
            Reach::Range => format!("{} AND", self.scope.rows),
            Reach::Table => format!("FROM {} WHERE", quote_name(&self.scope.table)),
        };
        let search = translate_in(search, &TableFields(self.schema), self.zone).ok();
        let sql = search.map(|search| format!("SELECT 1 {rows} {} LIMIT 1", search.condition));
        self.scope.read(self.caller, sql).is_ok_and(|found| !found.is_empty())
    }

    fn keys(&mut self) -> Vec<String> {
        let sql = keys_sql(&TableFields(self.schema), &self.scope.rows, "ORDER BY _seq DESC", "");
        let rows = self.scope.read(self.caller, sql).unwrap_or_default();
        rows.into_iter().filter_map(|row| row.into_iter().next().flatten()).collect()
    }
}
