//! CREATE ALERT and DROP ALERT.

use grainlog_types::Result;

use super::ast::{CreateAlert, Statement, TableName};
use super::parser::Parser;

/// Months and years have no one length.
const UNITS: [(&str, u64); 5] = [("SECOND", 1), ("MINUTE", 60), ("HOUR", 3600), ("DAY", 86_400), ("WEEK", 604_800)];

impl Parser<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn alert_statement(&mut self) -> Result<Option<Statement>> {
        let if_taken = if let Some(if_taken) = self.create_of("ALERT") {
            if_taken
        } else if self.eat("DROP ALERT") {
            let (if_exists, TableName { database: owner, table: name }) = (self.eat("IF EXISTS"), self.table_name()?);
            return self.on_cluster().map(|()| Some(Statement::DropAlert { owner, name, if_exists }));
        } else {
            return Ok(None);
        };
        let name = self.name()?;
        self.on_cluster()?;
        self.expect("EVERY")?;
        let every_seconds = self.seconds()?;
        let for_seconds = if self.eat("FOR") { self.seconds()? } else { 0 };
        self.expect("AS")?;
        let start = self.token.start;
        let query = self.query()?;
        let text = self.sql[start..self.taken_end].to_owned();
        // These would hold for the statement alone, and not for the runs.
        self.refuse(&["SETTINGS"])?;
        let alert = CreateAlert { name, if_taken, every_seconds, for_seconds, query, text };
        Ok(Some(Statement::CreateAlert(Box::new(alert))))
    }

    /// `[INTERVAL] 5 MINUTE[S]`
    fn seconds(&mut self) -> Result<u64> {
        self.eat("INTERVAL");
        let count: u64 = self.token.text.parse().map_err(|_| self.expected("a whole number, as in 5 MINUTE"))?;
        self.advance();
        let unit = UNITS.into_iter().find(|(unit, _)| self.eat(unit) || self.eat(&format!("{unit}S")));
        let (_, seconds) = unit.ok_or_else(|| self.expected("SECOND, MINUTE, HOUR, DAY or WEEK"))?;
        Ok(count.saturating_mul(seconds))
    }
}
