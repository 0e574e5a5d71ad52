//! Whole statements.

use std::mem::take;

use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::{
    CreateTable, ExplainKind, IfTaken, InsertRows, NamePattern, Query, Request, Statement, TableKind, TableName,
};
use super::parser::Parser;
use crate::error::not_implemented;
use crate::limits;

/// How far into a body the end of `INSERT … FORMAT name` is looked for: ClickHouse's own limit on a query's length.
const MAX_INSERT_HEADER_BYTES: usize = 256 << 10;

/// Where the rows begin in `INSERT … FORMAT name\n<rows>`, for a body that may go on in binary.
/// `None` for any other statement.
pub fn insert_data_offset(body: &[u8]) -> Option<usize> {
    let text = body[..body.len().min(MAX_INSERT_HEADER_BYTES)].utf8_chunks().next()?.valid();
    let mut parser = Parser::new(text, &[]);
    if !parser.eat("INSERT INTO") {
        return None;
    }
    // Tokens are skipped, not parsed, as the values of any parameters are not at hand.
    parser.eat("TABLE");
    let mut is_name = true;
    while is_name || !parser.at("FORMAT") {
        if parser.token.kind == TokenKind::End || (!is_name && (parser.at("VALUES") || parser.at_query())) {
            return None;
        } else if parser.at("(") {
            parser.bracketed_tokens(|_| {}).ok()?;
        } else {
            is_name = parser.advance().is_any(&[".", "{"]);
        }
    }
    let format = Some(parser.peek()).filter(|format| format.kind == TokenKind::Word && !format.is("Values"))?;
    let rest = text[format.end()..].trim_start_matches([' ', '\t']);
    // Settings on the format's own line must not be taken for a row.
    let has_settings = rest.get(.."SETTINGS ".len()).is_some_and(|word| word.eq_ignore_ascii_case("SETTINGS "));
    let rest = if has_settings { rest.trim_start_matches(|c| c != '\n') } else { rest };
    let rows = rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix('\n')).unwrap_or(rest);
    Some(text.len() - rows.len())
}

impl Parser<'_> {
    /// Parses all of the text, except for the rows of `INSERT … VALUES`.
    pub(crate) fn request(&mut self) -> Result<Request> {
        let mut request = if self.eat("INSERT INTO") {
            self.insert()?
        } else {
            limits::check_length(self.sql.len())?;
            Request::of(self.statement()?)
        };
        if matches!(request.statement, Statement::Insert { rows: InsertRows::Values, .. }) {
            return Ok(request);
        }
        if let Statement::Query(query)
        | Statement::Explain { query, .. }
        | Statement::Insert { rows: InsertRows::Query(query), .. } = &mut request.statement
        {
            request.settings.append(&mut take_last_settings(query));
        }
        if let Statement::CreateAlert(alert) = &mut request.statement {
            request.settings.append(&mut take_last_settings(&mut alert.query));
        }
        // A view's SETTINGS stay with its query.
        if let Statement::CreateTable(create) = &mut request.statement
            && let CreateTable { kind: TableKind::Table, query: Some((query, _)), .. } = &mut **create
        {
            request.settings.append(&mut take_last_settings(query));
        }
        request.settings.append(&mut self.settings_clause()?);
        if request.format.is_none() && self.eat("FORMAT") {
            request.format = Some(self.name()?);
            request.settings.append(&mut self.settings_clause()?);
        }
        self.refuse(&["ON CLUSTER", "INTO OUTFILE"])?;
        self.end()?;
        Ok(request)
    }

    fn statement(&mut self) -> Result<Statement> {
        Ok(if self.at_query() || self.at("(") {
            Statement::Query(self.query()?)
        } else if self.eat("EXPLAIN") {
            let kinds =
                [("PLAN", ExplainKind::Plan), ("ANALYZE", ExplainKind::Analyze), ("ESTIMATE", ExplainKind::Estimate)];
            let kind = kinds.into_iter().find(|(word, _)| self.eat(word)).map_or(ExplainKind::Plan, |(_, kind)| kind);
            // The indexes are always shown.
            self.eat("indexes = 1");
            if self.token.kind == TokenKind::Word && !self.at_query() {
                return Err(not_implemented(format!("EXPLAIN {}", self.token.text)));
            }
            Statement::Explain { query: self.query()?, kind }
        } else if let Some(create) = self.create()? {
            Statement::CreateTable(Box::new(create))
        } else if let Some(statement) = self.alert_statement()? {
            statement
        } else if let Some(statement) = self.saved_search_statement()? {
            statement
        } else if self.eat("CREATE DATABASE") {
            self.create_database()?
        } else if let Some(opening) = ["DROP TABLE", "DROP VIEW"].into_iter().find(|opening| self.eat(opening)) {
            let (if_exists, names) = (self.eat("IF EXISTS"), self.list(Self::table_name)?);
            self.end_of_drop()?;
            Statement::DropTables { names, if_exists, only_views: opening == "DROP VIEW" }
        } else if self.eat("DROP DATABASE") {
            let statement = Statement::DropDatabase { if_exists: self.eat("IF EXISTS"), name: self.name()? };
            self.end_of_drop()?;
            statement
        } else if self.eat("RENAME TABLE") {
            Statement::RenameTables { pairs: self.table_pairs("TO")?, exchanges: false }
        } else if self.eat("EXCHANGE TABLES") {
            Statement::RenameTables { pairs: self.table_pairs("AND")?, exchanges: true }
        } else if self.eat("ALTER TABLE") {
            self.alter_table()?
        } else if self.eat("UPDATE") {
            self.update_table()?
        } else if self.eat("DELETE FROM") {
            self.delete()?
        } else if self.eat("TRUNCATE") {
            self.truncate()?
        } else if self.eat("EXISTS DATABASE") {
            Statement::DatabaseExists(self.name()?)
        } else if self.eat("EXISTS") {
            Statement::TableExists(self.table()?)
        } else if self.eat("SHOW DATABASES") {
            Statement::ShowDatabases(self.name_pattern()?)
        } else if self.eat("SHOW TABLES") {
            let database = (self.eat("FROM") || self.eat("IN")).then(|| self.name()).transpose()?;
            Statement::ShowTables(database, self.name_pattern()?)
        } else if self.eat("SHOW CREATE DATABASE") {
            Statement::ShowCreateDatabase(self.name()?)
        } else if self.eat("SHOW CREATE VIEW") {
            Statement::ShowCreateTable(self.table_name()?)
        } else if self.at_show_create_table() && self.eat("SHOW CREATE") {
            Statement::ShowCreateTable(self.table()?)
        } else if self.eat("DESCRIBE") || self.eat("DESC") {
            self.eat("TABLE");
            Statement::Describe(self.source()?)
        } else if self.eat("USE") {
            Statement::Use(self.name()?)
        } else if self.eat("SET") {
            Statement::Set(self.assignments()?)
        } else if self.eat("SYSTEM FLUSH TABLE") {
            Statement::FlushTable(self.table_name()?)
        } else if self.eat("SYSTEM FLUSH LOGS") {
            _ = self.eat("query_log") || self.eat("system . query_log");
            Statement::FlushLogs
        } else if let Some(opening) = ["SYSTEM STOP MERGES", "SYSTEM START MERGES"].into_iter().find(|it| self.eat(it))
        {
            self.on_cluster()?;
            let names_table = (self.token.is_name() || self.at("{")) && !self.token.is_any(&["SETTINGS", "FORMAT"]);
            let table = names_table.then(|| self.table_name()).transpose()?;
            Statement::StopMerges { table, is_on: opening == "SYSTEM STOP MERGES" }
        } else if self.eat("OPTIMIZE TABLE") {
            let name = self.table_name()?;
            self.on_cluster()?;
            self.eat("FINAL");
            self.refuse(&["PARTITION", "DEDUPLICATE"])?;
            Statement::Optimize(name)
        } else if self.eat("KILL QUERY") {
            self.refuse(&["ON CLUSTER"])?;
            self.expect("WHERE")?;
            let statement =
                Statement::KillQuery { condition: self.expression()?, waits: !self.eat("ASYNC") && self.eat("SYNC") };
            self.refuse(&["TEST"])?;
            statement
        } else {
            let expected = self.expected("a statement, such as SELECT, INSERT INTO, CREATE TABLE or SHOW TABLES");
            return Err(self.unknown_statement().unwrap_or(expected));
        })
    }

    /// In `SHOW CREATE USER u` and the like, two names follow.
    fn at_show_create_table(&self) -> bool {
        let third = self.after(self.peek());
        let fourth = self.after(third);
        third.is("TABLE") || !third.is_name() || !fourth.is_name() || fourth.is_any(&["FORMAT", "SETTINGS"])
    }

    /// The files are always gone when DROP returns.
    fn end_of_drop(&mut self) -> Result<()> {
        self.on_cluster()?;
        _ = self.eat("SYNC") || self.eat("NO DELAY");
        Ok(())
    }

    fn table_pairs(&mut self, between: &str) -> Result<Vec<(TableName, TableName)>> {
        let pairs =
            self.list(|parser| Ok((parser.table_name()?, parser.expect(between).and_then(|()| parser.table_name())?)))?;
        self.on_cluster().map(|()| pairs)
    }

    /// `[TABLE] name`
    fn table(&mut self) -> Result<TableName> {
        if self.peek().is_name() || self.peek().is("{") {
            self.eat("TABLE");
        }
        self.table_name()
    }

    /// Takes `CREATE [OR REPLACE] kind [IF NOT EXISTS]`, if that comes next.
    pub(super) fn create_of(&mut self, kind: &str) -> Option<IfTaken> {
        if self.eat(&format!("CREATE {kind}")) {
            Some(if self.eat("IF NOT EXISTS") { IfTaken::Skip } else { IfTaken::Fail })
        } else {
            self.eat(&format!("CREATE OR REPLACE {kind}")).then_some(IfTaken::Replace)
        }
    }

    fn create_database(&mut self) -> Result<Statement> {
        let statement = Statement::CreateDatabase { if_not_exists: self.eat("IF NOT EXISTS"), name: self.name()? };
        self.on_cluster()?;
        if self.eat("ENGINE") {
            self.eat("=");
            if !self.eat("Atomic") {
                return Err(not_implemented(format!("The database engine {}", self.token.text)));
            }
        }
        self.refuse(&["COMMENT"])?;
        Ok(statement)
    }

    fn name_pattern(&mut self) -> Result<Option<NamePattern>> {
        let operators = [("LIKE", "like"), ("NOT LIKE", "notLike"), ("ILIKE", "ilike"), ("NOT ILIKE", "notILike")];
        let found = operators.into_iter().find(|(spelling, _)| self.eat(spelling));
        let pattern = found.map(|(_, function)| self.string().map(|pattern| NamePattern { function, pattern }));
        self.refuse(&["WHERE", "LIMIT"])?;
        pattern.transpose()
    }

    fn insert(&mut self) -> Result<Request> {
        self.refuse(&["FUNCTION", "TABLE FUNCTION"])?;
        let table = self.table()?;
        let lists_columns = !self.at("( SELECT") && !self.at("( WITH") && !self.eat("( * )") && self.eat("(");
        let columns = lists_columns.then(|| self.list_until(")", Self::column_name)).transpose()?;
        let settings = self.settings_clause()?;
        self.refuse(&["FROM INFILE"])?;
        let mut format = None;
        let rows = if self.eat("VALUES") || self.eat("FORMAT Values") {
            if self.token.kind == TokenKind::End || self.at(";") { InsertRows::Blocks } else { InsertRows::Values }
        } else if self.eat("FORMAT") {
            let name = self.name()?;
            if self.token.kind != TokenKind::End && !self.at(";") && !self.at("SETTINGS") {
                return Err(not_implemented(format!("INSERT with rows in the format {name} within the SQL")));
            }
            format = Some(name);
            InsertRows::Blocks
        } else if self.at_query() || self.at("(") {
            limits::check_length(self.sql.len())?;
            InsertRows::Query(self.query()?)
        } else {
            return Err(self.expected("VALUES, SELECT or FORMAT"));
        };
        Ok(Request { statement: Statement::Insert { table, columns, rows }, settings, format })
    }

    /// A column's name may hold dots without being quoted.
    pub(super) fn column_name(&mut self) -> Result<String> {
        let mut name = self.name()?;
        while self.eat(".") {
            name.push('.');
            name.push_str(&self.name()?);
        }
        Ok(name)
    }
}

impl Request {
    fn of(statement: Statement) -> Self {
        Self { statement, settings: Vec::new(), format: None }
    }
}

/// SETTINGS at the end of a statement hold for all of it, though the grammar gives them to its last SELECT.
fn take_last_settings(query: &mut Query) -> Vec<(String, String)> {
    match query {
        Query::Select(select) => take(&mut select.settings),
        Query::Union { branches, .. } => branches.last_mut().map(take_last_settings).unwrap_or_default(),
    }
}
