//! What to tell someone whose search was refused, or may not mean what they think.

use grainlog_oncall::{Period, Question, Source, Table};
use grainlog_search::{Hint, Probe, Reach, SearchError, escape_name, hints, keys_sql, translate};
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::columns::Columns;

/// Runs `ask`, which gives its answer and whether any row matched, and adds the hints on the question's search. A
/// mistake in the search is an error that points at it, even one that only the rows can tell.
pub fn advised<T>(
    source: &mut dyn Source,
    question: &Question,
    ask: impl FnOnce(&mut dyn Source) -> Result<(T, bool)>,
) -> Result<(T, Vec<String>)> {
    let search = &question.search;
    let answer = match ask(source) {
        Err(error) if error.code != ErrorCode::SyntaxError => return Err(error),
        answer if search.is_empty() => return answer.map(|(answer, _)| (answer, Vec::new())),
        answer => answer,
    };
    let (table, fields) = (Table::describe(source, &question.table)?, Columns::of(source, &question.table)?.all);
    let has_rows = answer.as_ref().is_ok_and(|(_, has_rows)| *has_rows);
    let hints = hints(search, &fields, has_rows, &mut TableProbe { source, question, table: &table, fields: &fields });
    let refusal = match answer {
        Ok((answer, _)) if hints.iter().all(|hint| !hint.is_mistake) => {
            return Ok((answer, hints.iter().map(as_text).collect()));
        }
        Ok(_) => None,
        Err(error) => Some(translate(search, &fields).err().map_or(error.message, |it| point_at(&it, search))),
    };
    let lines: Vec<_> = refusal.into_iter().chain(hints.iter().map(as_text)).collect();
    Err(Error::new(ErrorCode::SyntaxError, lines.join("\n")))
}

/// Fails if the table has no field of this name, as a search would.
pub(super) fn check_field(
    source: &mut dyn Source,
    question: &Question,
    table: &Table,
    fields: &Vec<Field>,
    name: &str,
) -> Result<()> {
    let term = format!("{}:*", escape_name(name));
    let mistake = translate(&term, fields).err().map(|error| error.message).or_else(|| {
        let hints = hints(&term, fields, true, &mut TableProbe { source, question, table, fields });
        hints.into_iter().find(|hint| hint.is_mistake).map(|hint| hint.message)
    });
    mistake.map_or(Ok(()), |it| Err(Error::new(ErrorCode::BadArguments, format!("Among the chosen fields: {it}"))))
}

fn point_at(error: &SearchError, search: &str) -> String {
    let (indent, width) = (" ".repeat(error.characters.start), error.characters.len());
    format!("{}\n  {}\n  {indent}{}", error.message, search.replace(char::is_control, " "), "^".repeat(width))
}

fn as_text(Hint { message, searches, .. }: &Hint) -> String {
    searches.iter().fold(message.clone(), |text, search| format!("{text}\n  Try: {search}"))
}

struct TableProbe<'a> {
    source: &'a mut dyn Source,
    question: &'a Question,
    table: &'a Table,
    fields: &'a Vec<Field>,
}

impl Probe for TableProbe<'_> {
    fn finds(&mut self, search: &str, reach: Reach) -> bool {
        let period = if reach == Reach::Range { self.question.period } else { Period::default() };
        let condition = Question { search: search.to_owned(), period, ..self.question.clone() }.condition(self.table);
        let sql = condition.map(|condition| format!("SELECT 1 FROM {} WHERE {condition} LIMIT 1", self.table.sql));
        sql.and_then(|sql| self.source.text_rows(&sql)).is_ok_and(|rows| !rows.is_empty())
    }

    fn keys(&mut self) -> Vec<String> {
        let sql = keys_sql(self.fields, &format!("FROM {}", self.table.sql), "", "");
        let rows = sql.and_then(|sql| self.source.text_rows(&sql).ok()).unwrap_or_default();
        rows.into_iter().filter_map(|row| row.into_iter().next()?).collect()
    }
}
