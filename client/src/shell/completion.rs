//! The words that can stand at the cursor.

use arrow::array::AsArray;
use grainlog_protocol::{Format, printable};
use grainlog_types::Result;
use grainlog_types::lexer::{Token, TokenKind, quote_name, tokens, tokens_and_blanks};

use crate::Client;
use crate::script::is_terminator;

#[rustfmt::skip]
pub(super) const KEYWORDS: &[&str] = &[
    "ALL", "AND", "AS", "ASC", "BETWEEN", "BY", "CASE", "CAST", "CODEC", "CREATE", "DATABASE", "DATABASES", "DEFAULT",
    "DESC", "DESCRIBE", "DISTINCT", "DROP", "ELSE", "END", "ENGINE", "EXISTS", "EXPLAIN", "FINAL", "FIRST", "FLUSH",
    "FORMAT", "FROM", "GRANULARITY", "GROUP", "HAVING", "IF", "ILIKE", "IN", "INDEX", "INSERT", "INTERVAL", "INTO", "IS",
    "LAST", "LIKE", "LIMIT", "MATERIALIZED", "NOT", "NULL", "NULLS", "OFFSET", "OPTIMIZE", "OR", "ORDER", "OVER",
    "PARTITION", "PREWHERE", "SELECT", "SET", "SETTINGS", "SHOW", "SYSTEM", "TABLE", "TABLES", "THEN", "TYPE", "UNION",
    "USE", "VALUES", "WHEN", "WHERE", "WITH",
];

const BEFORE_A_TABLE: &[&str] = &["FROM", "JOIN", "INTO", "TABLE", "DESCRIBE", "EXISTS"];

/// A table may have 100,000 keys, and nobody reads such a list.
const MAX_CANDIDATES: usize = 500;

/// What the server has a name for.
#[derive(Default)]
pub(super) struct Names {
    current_database: String,
    functions: Vec<String>,
    settings: Vec<String>,
    /// Database, table and column.
    columns: Vec<[String; 3]>,
}

impl Names {
    pub(super) fn fetch(client: &mut Client) -> Result<Self> {
        Ok(Self {
            current_database: fetch_rows::<1>(client, "SELECT currentDatabase()")?.concat().concat(),
            functions: fetch_rows::<1>(client, "SELECT name FROM system.functions")?.concat(),
            settings: fetch_rows::<1>(client, "SELECT name FROM system.settings")?.concat(),
            columns: fetch_rows(client, "SELECT database, table, name FROM system.columns")?,
        })
    }

    /// Returns where the word at the cursor begins, and what may replace it.
    pub(super) fn complete(&self, text: &str, cursor: usize) -> (usize, Vec<String>) {
        let (start, typed) = match tokens_and_blanks(&text[..cursor]).last() {
            Some(Token { kind: TokenKind::Word | TokenKind::Number, text, start }) => (start, text),
            Some(Token { kind: TokenKind::Unclosed(_), text, start }) if text.starts_with('`') => (start, &text[1..]),
            Some(Token { kind: TokenKind::Unclosed(_) | TokenKind::Comment, .. }) => return (cursor, Vec::new()),
            _ => (cursor, ""),
        };
        let typed_lowercase = typed.to_lowercase();
        let fits = |word: &str| word.to_lowercase().starts_with(&typed_lowercase);
        let (names, in_expression) = self.names_at(text, start);
        // A sender chooses the names of its tables and columns, control characters and all.
        let names = names.into_iter().filter(|name| fits(name) && printable(name, &[]) == *name);
        let mut words: Vec<String> = names.map(quoted).collect();
        if in_expression && !typed.is_empty() && !text[start..].starts_with('`') {
            let lowercase = typed.starts_with(char::is_lowercase);
            let keywords = KEYWORDS.iter().filter(|keyword| fits(keyword));
            words
                .extend(keywords.map(|keyword| if lowercase { keyword.to_lowercase() } else { (*keyword).to_owned() }));
            words
                .extend(self.functions.iter().filter(|function| fits(function)).map(|function| format!("{function}(")));
        }
        // The editor inserts the candidates' common prefix, so one in another letter case would spoil it.
        if words.iter().any(|word| word.starts_with(typed)) {
            words.retain(|word| word.trim_start_matches('`').starts_with(typed));
        }
        words.sort_unstable();
        words.dedup();
        // The first and the last have the prefix that all share, which is what the editor inserts.
        words.drain(MAX_CANDIDATES.min(words.len()).saturating_sub(1)..words.len().saturating_sub(1));
        (start, words)
    }

    /// The names that suit a word at `start`, and whether keywords and functions do too.
    fn names_at(&self, text: &str, start: usize) -> (Vec<&str>, bool) {
        let before: Vec<_> = tokens(&text[..start]).collect();
        let statement = before.rsplit(is_terminator).next().unwrap_or_default();
        let in_settings = statement.iter().any(|token| token.is_any(&["SET", "SETTINGS"]));
        let databases = || self.columns.iter().map(|[database, ..]| database.as_str());
        let tables_in = |wanted: &str| -> Vec<&str> {
            self.columns
                .iter()
                .filter(|[database, ..]| database == wanted)
                .map(|[_, table, _]| table.as_str())
                .collect()
        };
        let tables = || tables_in(&self.current_database).into_iter().chain(databases()).collect();
        let names = match statement {
            [] => return (Vec::new(), true),
            [.., database, dot] if dot.text == "." && databases().any(|name| name == database.text) => {
                tables_in(database.text)
            }
            [.., last] if last.is_any(BEFORE_A_TABLE) => tables(),
            [only] if only.is_any(&["DESC"]) => tables(),
            [.., last] if last.is_any(&["USE", "DATABASE"]) => databases().collect(),
            [.., last] if last.is_any(&["FORMAT"]) => Format::names().collect(),
            [.., last] if in_settings && last.is_any(&["SET", "SETTINGS", ","]) => {
                self.settings.iter().map(String::as_str).collect()
            }
            _ => return (self.columns_for(text), true),
        };
        (names, false)
    }

    /// The columns of the tables that `text` names, or else of the whole current database.
    fn columns_for(&self, text: &str) -> Vec<&str> {
        let words: Vec<_> = tokens(text).filter(Token::is_name).map(|token| token.unquoted()).collect();
        let is_named = |name: &str| words.iter().any(|word| word == name);
        let columns_where = |wanted: &dyn Fn(&str, &str) -> bool| -> Vec<&str> {
            self.columns
                .iter()
                .filter(|[database, table, _]| wanted(database, table))
                .map(|[.., name]| name.as_str())
                .collect()
        };
        let is_current = |database: &str| database == self.current_database;
        let named = columns_where(&|database, table| is_named(table) && (is_current(database) || is_named(database)));
        if named.is_empty() { columns_where(&|database, _| is_current(database)) } else { named }
    }
}

fn fetch_rows<const COLUMNS: usize>(client: &mut Client, sql: &str) -> Result<Vec<[String; COLUMNS]>> {
    let mut rows = Vec::new();
    for block in client.query(sql)?.blocks {
        let text = |column: usize, row| {
            Some(String::from_utf8_lossy(block.columns.get(column)?.as_binary_opt::<i64>()?.value(row)).into_owned())
        };
        rows.extend((0..block.rows).map(|row| std::array::from_fn(|column| text(column, row).unwrap_or_default())));
    }
    Ok(rows)
}

fn quoted(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if name.chars().all(is_bare) && !name.starts_with(|c: char| c.is_ascii_digit()) {
        return name.to_owned();
    }
    quote_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks the cursor.
    fn complete(text: &str) -> Vec<String> {
        let names = Names {
            current_database: "default".into(),
            functions: vec!["hasToken".into(), "lower".into()],
            settings: vec!["max_threads".into(), "use_skip_indexes".into()],
            columns: [
                ["default", "logs", "message"],
                ["default", "logs", "http.method"],
                ["default", "logs", "me\u{1b}[2J"],
                ["default", "spans", "method"],
                ["system", "query_log", "query_id"],
            ]
            .map(|names| names.map(String::from))
            .into(),
        };
        names.complete(&text.replace('|', ""), text.find('|').unwrap()).1
    }

    #[test]
    fn candidates_suit_the_place() {
        for (text, expected) in [
            ("sel|", &["select"][..]),
            ("SELECT 1; SEL|", &["SELECT"]),
            ("SELECT * FROM lo|", &["logs"]),
            ("SELECT * FROM system.|", &["query_log"]),
            ("SELECT me|", &["message", "method"]),
            ("SELECT me| FROM logs", &["message"]),
            ("SELECT que| FROM system.query_log", &["query_id"]),
            ("SELECT * FROM logs WHERE hast|", &["hasToken("]),
            ("SELECT ht|", &["`http.method`"]),
            ("SELECT `http.m|", &["`http.method`"]),
            ("SELECT `h|", &["`http.method`"]),
            ("SET use|", &["use_skip_indexes"]),
            ("SELECT 1 SETTINGS use_skip_indexes = 0, m|", &["max_threads"]),
            ("SELECT 1 FORMAT vert|", &["Vertical"]),
            ("SELECT 'me|", &[]),
        ] {
            assert_eq!(complete(text), expected, "{text}");
        }
    }
}
