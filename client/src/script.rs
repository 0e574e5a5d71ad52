//! Cuts text into statements, because the server takes one at a time.

use grainlog_protocol::Format;
use grainlog_types::lexer::{Token, TokenKind, tokens};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Statement<'a> {
    /// Without the comments around it and its terminator.
    pub(crate) sql: &'a str,
    /// Where `sql` begins in the script.
    pub(crate) start: usize,
    /// What its FORMAT clause or its `\G` asks for.
    pub(crate) format: Option<Format>,
    /// Whether that is its `\G`.
    pub(crate) has_shorthand_format: bool,
    pub(crate) rows: Rows<'a>,
    /// What it assigns after SET or SETTINGS, with a switch as `0` or `1`.
    pub(crate) settings: Vec<(String, String)>,
}

/// The rows of an INSERT that are not part of its SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rows<'a> {
    None,
    /// It ends at VALUES or at its format.
    Wanted,
    Following(&'a str),
}

/// The last statement needs no terminator, and empty ones are left out.
pub(crate) fn statements(script: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (mut statement, length) = first_statement(&script[offset..])?;
        statement.start += offset;
        offset += length;
        Some(statement)
    })
}

/// What a statement's text says of its output. It is read from the tokens alone, so the statement may be wrong.
#[derive(Debug, Default)]
pub struct OutputClauses {
    /// After FORMAT, unless that names the rows of an INSERT.
    pub format: Option<Format>,
    /// After SETTINGS, with a switch as `0` or `1`.
    pub settings: Vec<(String, String)>,
}

impl OutputClauses {
    /// Of the first statement.
    pub fn of(sql: &str) -> Self {
        let clauses = |statement: Statement| Self { format: statement.output_format(), settings: statement.settings };
        statements(sql).next().map(clauses).unwrap_or_default()
    }
}

impl Statement<'_> {
    pub(crate) fn output_format(&self) -> Option<Format> {
        self.format.filter(|_| !begins_with(self.sql, &["INSERT"]))
    }
}

/// `;`, or `\G`, which also asks for Vertical.
pub(crate) fn is_terminator(token: &Token) -> bool {
    matches!(token.text, ";" | r"\G")
}

/// Also gives how much of the script it takes.
fn first_statement(script: &str) -> Option<(Statement<'_>, usize)> {
    let mut tokens = tokens(script).skip_while(is_terminator).peekable();
    let first = tokens.next()?;
    let (mut last, mut length, mut format, mut rows) = (first, script.len(), None, Rows::None);
    let (mut may_want_rows, mut assigns, mut settings) =
        (first.is_any(&["INSERT"]), first.is_any(&["SET"]), Vec::new());
    let mut has_shorthand_format = false;
    while let Some(token) = tokens.next() {
        if is_terminator(&token) {
            has_shorthand_format = format.is_none() && token.text != ";";
            (format, length) = (format.or(has_shorthand_format.then_some(Format::VERTICAL)), token.end());
            break;
        }
        let previous = std::mem::replace(&mut last, token);
        let next = tokens.peek().filter(|next| !is_terminator(next));
        // A column may be called `format`, so a format's name must follow. The server refuses an unknown one.
        let named =
            (previous.is_any(&["FORMAT"]) && token.kind == TokenKind::Word).then(|| Format::named(token.text).ok());
        format = named.flatten().or(format).filter(|_| !token.is_any(&["FROM"]));
        if may_want_rows && token.is_any(&["VALUES"]) && next.is_none() {
            (format, rows) = (Some(Format::VALUES), Rows::Wanted);
        } else if token.is_any(&["VALUES", "SELECT"]) && next.is_some_and(|next| ![",", ")"].contains(&next.text)) {
            may_want_rows = false;
        } else if may_want_rows && named.flatten().is_some() {
            rows = Rows::Wanted;
            if next.is_some_and(|next| !next.is_any(&["SETTINGS"])) {
                let (text, rest) = following_rows(&script[token.end()..]);
                (rows, length) = (Rows::Following(text), script.len() - rest.len());
                break;
            }
        } else if let Some(value) = next.filter(|_| assigns && token.text == "=") {
            settings.push((previous.text.to_owned(), setting_value(value)));
        }
        assigns |= token.is_any(&["SETTINGS"]);
    }
    let sql = &script[first.start..last.end()];
    Some((Statement { sql, start: first.start, format, has_shorthand_format, rows, settings }, length))
}

/// As in ClickHouse's client, rows end at a blank line. A `;` after the last is dropped. Also gives what is left.
fn following_rows(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches([' ', '\t']).trim_start_matches(['\r', '\n']);
    let lines = text.split_inclusive('\n').take_while(|line| !matches!(*line, "\n" | "\r\n"));
    let (rows, rest) = text.split_at(lines.map(str::len).sum());
    (rows.trim_end().strip_suffix(';').unwrap_or(rows), rest)
}

fn setting_value(token: &Token) -> String {
    let text = token.unquoted();
    ["false", "true"]
        .iter()
        .position(|switch| switch.eq_ignore_ascii_case(&text))
        .map_or(text, |number| number.to_string())
}

/// Whether `text` stops in the middle of a statement.
pub(crate) fn is_unfinished(text: &str) -> bool {
    tokens(text).last().is_some_and(|last| !is_terminator(&last))
}

pub(crate) fn begins_with(sql: &str, keywords: &[&str]) -> bool {
    tokens(sql).next().is_some_and(|first| first.is_any(keywords))
}

/// Whether the rows that the server reports as written are rows that the statement removed.
pub(crate) fn removes_rows(sql: &str) -> bool {
    let is_removal = |(first, second): (Token, Token)| {
        first.is_any(&["DELETE"]) && second.is_any(&["WHERE"])
            || first.is_any(&["DROP"]) && second.is_any(&["PARTITION"])
    };
    begins_with(sql, &["DELETE", "TRUNCATE"])
        || begins_with(sql, &["ALTER"]) && tokens(sql).zip(tokens(sql).skip(1)).any(is_removal)
}

/// Whether leaving the statement out would lose only its output.
pub(crate) fn changes_no_data(sql: &str) -> bool {
    only_reads(sql) || begins_with(sql, &["SET", "USE"])
}

/// Whether the statement begins as one that gives rows, and changes neither data nor its session.
pub fn only_reads(sql: &str) -> bool {
    begins_with(sql, &["(", "SELECT", "WITH", "SHOW", "DESC", "DESCRIBE", "EXPLAIN", "EXISTS"])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(script: &str) -> Vec<&str> {
        statements(script).map(|statement| statement.sql).collect()
    }

    #[test]
    fn a_semicolon_in_quotes_or_comments_ends_nothing() {
        let first = r#"SELECT ';', 'it''s;', 'a\';', "b;", `c;` /* ; /* ; */ ; */ -- it's;
            # ;
            FROM t"#;
        assert_eq!(split(&format!("{first}; SELECT '\\\\'; SELECT 'é\\é'")), [first, r"SELECT '\\'", r"SELECT 'é\é'"]);
    }

    #[test]
    fn a_saved_file_splits_as_a_clean_one() {
        let saved = "\u{FEFF}-- setup\r\nSELECT 1;;\r\n\r\n/* next */ SELECT 2 -- last\r\n";
        assert_eq!(split(saved), ["SELECT 1", "SELECT 2"]);
        assert_eq!(split(" ; -- nothing"), [""; 0]);
    }

    #[test]
    fn an_open_quote_reaches_the_server_whole() {
        assert_eq!(split("SELECT 1; SELECT 'a; b"), ["SELECT 1", "SELECT 'a; b"]);
        assert_eq!(split("SELECT '\\"), ["SELECT '\\"]);
    }

    #[test]
    fn formats_come_from_the_clause_or_the_terminator() {
        for (sql, expected) in [
            ("SELECT 1 format csv SETTINGS max_threads = 1", Some("CSV")),
            (r"SELECT 1\G", Some("Vertical")),
            (r"SELECT 1 FORMAT TSV\G", Some("TSV")),
            ("SELECT format csv FROM t ORDER BY format DESC", None),
            ("SELECT 'FORMAT CSV';", None),
        ] {
            assert_eq!(statements(sql).next().unwrap().format.map(Format::name), expected, "{sql}");
        }
    }

    #[test]
    fn an_insert_s_rows_follow_its_format_or_are_wanted() {
        let script = "INSERT INTO t (values, format) FORMAT CSV\r\nit's,a;b\r\n1,2;\r\n\r\nINSERT INTO t FORMAT TSV;
            INSERT INTO t VALUES; INSERT INTO t VALUES (1); INSERT INTO t SELECT 1 FORMAT CSV";
        let rows: Vec<_> = statements(script).map(|statement| statement.rows).collect();
        assert_eq!(rows, [Rows::Following("it's,a;b\r\n1,2"), Rows::Wanted, Rows::Wanted, Rows::None, Rows::None]);
    }

    #[test]
    fn only_a_terminator_finishes_a_statement() {
        for text in ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; /* open", "SELECT 1; SELECT"] {
            assert!(is_unfinished(text), "{text}");
        }
        for text in ["", "-- note", "SELECT 1; -- note", "SELECT 1\\G\n"] {
            assert!(!is_unfinished(text), "{text}");
        }
    }
}
