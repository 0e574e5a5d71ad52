//! Turns a query's tree into a condition on a table's columns.

use grainlog_types::Field;
use grainlog_types::lexer::quote_string;
use grainlog_types::main_columns::message_column;

use crate::error::{SearchError, Span};
use crate::field::{Subject, is_text};
use crate::sql::{Sql, like_pattern};
use crate::syntax::Node;
use crate::value::{Text, Value};
use crate::{Highlight, Search};

/// `*:word` searches every text column.
const EVERY_FIELD: &str = "*";
/// `_pattern:"took <*> ms"` finds the messages of a template.
const PATTERN_FIELD: &str = "_pattern";
const PATTERN_VARIABLE: &str = "<*>";

pub(crate) fn of(node: &Node<'_>, columns: &[Field]) -> Result<Search, SearchError> {
    let mut translator = Translator { columns, highlights: Vec::new() };
    let condition = translator.node(node, 0)?.write();
    Ok(Search { condition, highlights: translator.highlights })
}

struct Translator<'a> {
    columns: &'a [Field],
    highlights: Vec<Highlight>,
}

impl<'a> Translator<'a> {
    /// `negations` is the number of NOTs around the node.
    fn node(&mut self, node: &Node<'_>, negations: usize) -> Result<Sql, SearchError> {
        let mut each = |members: &[Node<'_>]| -> Result<_, _> {
            members.iter().map(|member| self.node(member, negations)).collect()
        };
        match node {
            Node::All(members) => each(members).map(Sql::All),
            Node::Any(members) => each(members).map(Sql::Any),
            Node::Not(inner) => Ok(Sql::Not(Box::new(self.node(inner, negations + 1)?))),
            Node::Term { field, value } => self.term(*field, *value, negations),
        }
    }

    fn term(&mut self, field: Option<Span<'_>>, span: Span<'_>, negations: usize) -> Result<Sql, SearchError> {
        let value = Value::parse(span, field.is_some())?;
        let name = field.map(|field| unescape(field.text()));
        let message = message_column(self.columns);
        let (subjects, is_free_text) = match (field, name.as_deref()) {
            (None, _) | (_, Some(EVERY_FIELD)) if matches!(value, Value::Present) => return Ok(Sql::All(Vec::new())),
            (_, Some(EVERY_FIELD)) => (self.text_subjects(None, span)?, true),
            (Some(field), Some(name)) if name != PATTERN_FIELD => {
                let subject = Subject::named(name, self.columns).ok_or_else(|| self.unknown_field(field, name))?;
                let is_message = message.is_some_and(|message| message.name == subject.column);
                (vec![self.holder(subject, &value)], is_message)
            }
            _ => (self.text_subjects(message, span)?, true),
        };
        let mut tests = Vec::new();
        for subject in subjects {
            let test = match &value {
                Value::Text(text) if name.as_deref() == Some(PATTERN_FIELD) => {
                    let template = text.pieces.join("*");
                    let pattern = like_pattern(&template.split(PATTERN_VARIABLE).collect::<Vec<_>>());
                    // LIKE is for the index, and alone would take any words for a variable.
                    let exact = format!("logTemplate({}) = {}", subject.sql, quote_string(&template));
                    Sql::All(vec![Sql::ColumnTest(format!("{} LIKE {pattern}", subject.sql)), Sql::ColumnTest(exact)])
                }
                Value::Text(text) if is_free_text => self.find(text, &subject, negations),
                Value::Set(members) if is_free_text => {
                    Sql::Any(members.iter().map(|text| self.find(&Text::quoted(text), &subject, negations)).collect())
                }
                value => subject.is(value).map_err(|holds| {
                    span.error(format!("`{}` holds {holds}, and cannot be `{}`", subject.column, span.text()))
                })?,
            };
            // `-service:cron` keeps the rows that have no service, where SQL's NOT would drop them.
            tests.push(match negations > 0 && subject.ty.is_nullable() {
                true => Sql::All(vec![test, Sql::ColumnTest(format!("{} IS NOT NULL", subject.sql))]),
                false => test,
            });
        }
        Ok(Sql::Any(tests))
    }

    fn find(&mut self, text: &Text, subject: &Subject<'_>, negations: usize) -> Sql {
        if negations.is_multiple_of(2) {
            self.highlights.extend(text.highlights(subject.column));
        }
        text.within(&subject.sql)
    }

    /// The one column, or else every text column.
    fn text_subjects(&self, one: Option<&'a Field>, span: Span<'_>) -> Result<Vec<Subject<'a>>, SearchError> {
        let subjects: Vec<_> = match one {
            Some(column) => vec![Subject::of(column)],
            None => self.columns.iter().filter(|column| is_text(&column.ty)).map(Subject::of).collect(),
        };
        if subjects.is_empty() {
            return Err(span.error("The table has no text to search. Name a field, as in field:value"));
        }
        Ok(subjects)
    }

    /// The column that would hold `value`. Ingest keeps a value that does not fit its column in `<name>_str`.
    fn holder(&self, subject: Subject<'a>, value: &Value) -> Subject<'a> {
        let sibling = Subject::named(&format!("{}_str", subject.column), self.columns);
        sibling.filter(|_| matches!(value, Value::Text(_)) && subject.is(value).is_err()).unwrap_or(subject)
    }

    fn unknown_field(&self, field: Span<'_>, name: &str) -> SearchError {
        let distances = self.columns.iter().map(|column| (strsim::osa_distance(name, &column.name), &column.name));
        field.error(match distances.min().filter(|(distance, _)| *distance <= name.len().div_ceil(4)) {
            Some((_, nearest)) => format!("There is no field `{name}`. Did you mean `{nearest}`?"),
            None => format!("There is no field `{name}`. To search for this text, put it in quotes"),
        })
    }
}

/// In a field's name, a backslash makes any character ordinary.
fn unescape(written: &str) -> String {
    let mut characters = written.chars();
    std::iter::from_fn(|| characters.next().map(|first| if first == '\\' { characters.next() } else { Some(first) })?)
        .collect()
}
