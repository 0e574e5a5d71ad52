//! What to tell someone whose search was refused, or may not mean what they think.

use grainlog_oncall::{Columns, Period, Question, Source, Table};
use grainlog_search::{Hint, Probe, Reach, SearchError, escape_name, hints, keys_sql, translate};
use grainlog_types::{Error, ErrorCode, Field, Result};

/// Adds the hints on the question's search to its `answer`, of which `has_rows` says whether any row matched. A mistake
/// in the search is an error that points at it, even one that only the rows can tell.
pub fn advised<T>(
    source: &mut dyn Source,
    question: &Question,
    answer: Result<T>,
    has_rows: impl FnOnce(&T) -> bool,
) -> Result<(T, Vec<String>)> {
    if !may_get_advice(question, &answer) {
        return Ok((answer?, Vec::new()));
    }
    let (table, fields) = (Table::describe(source, &question.table)?, Columns::of(source, &question.table)?.all);
    Adviser { source, question, table: &table, fields: &fields }.advised(answer, has_rows)
}

/// The server refuses a search as a syntax error.
fn may_get_advice<T>(question: &Question, answer: &Result<T>) -> bool {
    !question.search.is_empty() && answer.as_ref().err().is_none_or(|error| error.code == ErrorCode::SyntaxError)
}

/// Looks into a table as the user, so that no advice tells of a hidden row.
pub(super) struct Adviser<'a> {
    pub(super) source: &'a mut dyn Source,
    pub(super) question: &'a Question,
    pub(super) table: &'a Table,
    pub(super) fields: &'a Vec<Field>,
}

impl Adviser<'_> {
    /// As [`advised`].
    pub(super) fn advised<T>(
        &mut self,
        answer: Result<T>,
        has_rows: impl FnOnce(&T) -> bool,
    ) -> Result<(T, Vec<String>)> {
        if !may_get_advice(self.question, &answer) {
            return Ok((answer?, Vec::new()));
        }
        let (search, fields) = (&self.question.search, self.fields);
        let hints = hints(search, fields, answer.as_ref().is_ok_and(has_rows), self);
        let has_mistake = hints.iter().any(|hint| hint.is_mistake);
        let refusal = match answer {
            // A key that no row has may be rare. One that is nearly another's name is a slip.
            Ok(_) if hints.iter().any(|hint| hint.is_mistake && !hint.searches.is_empty()) => None,
            Ok(answer) => return Ok((answer, hints.iter().map(as_text).collect())),
            Err(_) if let Err(mistake) = translate(search, fields) => Some(point_at(&mistake, search)),
            // The hint says the same, and what to try.
            Err(error) => (!has_mistake).then_some(error.message),
        };
        let lines: Vec<_> = refusal.into_iter().chain(hints.iter().map(as_text)).collect();
        Err(Error::new(ErrorCode::SyntaxError, lines.join("\n")))
    }

    /// Fails if the table has no field of this name, as a search would.
    pub(super) fn check_field(&mut self, name: &str) -> Result<()> {
        let (term, fields) = (format!("{}:*", escape_name(name)), self.fields);
        let mistake = translate(&term, fields).err().map(|error| error.message).or_else(|| {
            hints(&term, fields, true, self).into_iter().find(|hint| hint.is_mistake).map(|hint| hint.message)
        });
        mistake.map_or(Ok(()), |it| Err(Error::new(ErrorCode::BadArguments, format!("Among the chosen fields: {it}"))))
    }
}

fn point_at(error: &SearchError, search: &str) -> String {
    let (indent, width) = (" ".repeat(error.characters.start), error.characters.len());
    format!("{}\n  {}\n  {indent}{}", error.message, search.replace(char::is_control, " "), "^".repeat(width))
}

fn as_text(Hint { message, searches, .. }: &Hint) -> String {
    searches.iter().fold(message.clone(), |text, search| format!("{text}\n  Try: {search}"))
}

impl Probe for Adviser<'_> {
    fn finds(&mut self, search: &str, reach: Reach) -> bool {
        let period = if reach == Reach::Range { self.question.period } else { Period::default() };
        let matches = self.question.with_search(search).within(period).matches(self.table);
        let sql = matches.map(|matches| format!("SELECT 1 {matches} LIMIT 1"));
        sql.and_then(|sql| self.source.text_rows(&sql)).is_ok_and(|rows| !rows.is_empty())
    }

    fn keys(&mut self) -> Vec<String> {
        let sql = keys_sql(self.fields, &format!("FROM {}", self.table.sql), "", "");
        let rows = sql.and_then(|sql| self.source.text_rows(&sql).ok()).unwrap_or_default();
        rows.into_iter().filter_map(|row| row.into_iter().next()?).collect()
    }
}
