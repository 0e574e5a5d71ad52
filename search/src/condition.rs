//! Turns a query's tree into a condition on a table's columns.

use grainlog_types::{ColumnType, Field, TypeFamily, Zone};

use crate::error::{SearchError, Span};
use crate::field::Subject;
use crate::fields::{Fields, is_text};
use crate::places::{self, EVERY_FIELD};
use crate::sql::Sql;
use crate::syntax::Node;
use crate::term::unescape;
use crate::text::regex_highlights;
use crate::value::{Text, Value};
use crate::{Doubt, Highlight, Search, level, pasted, pattern};

pub(crate) fn of(node: &Node<'_>, fields: &dyn Fields, zone: Option<Zone>) -> Result<Search, SearchError> {
    let mut translator = Translator { zone, ..Translator::new(fields) };
    let condition = translator.node(node, 0)?.write();
    Ok(Search { condition, highlights: translator.highlights, doubts: translator.doubts })
}

pub(crate) fn of_row_filter(node: &Node<'_>, fields: &dyn Fields) -> Result<String, SearchError> {
    Ok(Translator { is_row_filter: true, ..Translator::new(fields) }.node(node, 0)?.write())
}

struct Translator<'a> {
    fields: &'a dyn Fields,
    highlights: Vec<Highlight>,
    doubts: Vec<Doubt>,
    zone: Option<Zone>,
    is_row_filter: bool,
}

impl<'a> Translator<'a> {
    fn new(fields: &'a dyn Fields) -> Self {
        Self { fields, highlights: Vec::new(), doubts: Vec::new(), zone: None, is_row_filter: false }
    }

    /// `negations` is the number of NOTs around the node.
    fn node(&mut self, node: &Node<'_>, negations: usize) -> Result<Sql, SearchError> {
        let mut each = |members: &[Node<'_>]| -> Result<_, _> {
            members.iter().map(|member| self.node(member, negations)).collect()
        };
        match node {
            Node::All(members) => each(members).map(Sql::All),
            Node::Any(members) => each(members).map(Sql::Any),
            Node::Not(inner) => Ok(Sql::Not(Box::new(self.node(inner, negations + 1)?))),
            &Node::Term { field: Some(field), value: span } if self.may_be_text(field, span) => {
                let as_key =
                    Value::parse(span, true).and_then(|value| self.term(Some(field), (value, span), negations));
                let word = |value| Node::Term { field: None, value };
                let words = Node::All(vec![word(Span { end: field.end + 1, ..field }), word(span)]);
                let as_text = self.node(&words, negations)?;
                Ok(Sql::Any(as_key.into_iter().chain([as_text]).collect()))
            }
            &Node::Term { field, value: span } => {
                let value = Value::parse(span, field.is_some())?;
                self.term(field, (value, span), negations).or_else(|error| match self.is_row_filter {
                    true if negations.is_multiple_of(2) => Ok(Sql::Any(Vec::new())),
                    true => Ok(Sql::All(Vec::new())),
                    false => Err(error),
                })
            }
        }
    }

    /// `name: value`, where only a map could have that name.
    fn may_be_text(&self, field: Span<'_>, value: Span<'_>) -> bool {
        let is_adjacent = field.query[field.end + 1..value.start].trim().is_empty();
        let is_signed = field.query[..field.start].ends_with(['-', '+']);
        let is_loose = !self.is_row_filter && pasted::is_apart(field) && is_adjacent && !is_signed;
        is_loose && !places::is_known(&unescape(field.text()), self.fields)
    }

    fn term(
        &mut self,
        field: Option<Span<'_>>,
        (value, span): (Value, Span<'_>),
        negations: usize,
    ) -> Result<Sql, SearchError> {
        let name = field.map(|field| unescape(field.text()));
        let (message, pattern_test) = (self.fields.message(), name.as_deref().and_then(pattern::test_named));
        let (subjects, is_free_text) = match (field, field.map(Span::text), message) {
            (None, ..) | (_, Some(EVERY_FIELD), _) if matches!(value, Value::Present) => {
                return Ok(Sql::All(Vec::new()));
            }
            (.., message) if pattern_test.is_some() => {
                let texts = || self.fields.listed().into_iter().filter(|field| is_text(&field.ty)).collect();
                (message.map_or_else(texts, |message| vec![message]).into_iter().map(Subject::of).collect(), true)
            }
            (_, Some(EVERY_FIELD), _) | (None, _, None) => return self.anywhere(&value, span, negations),
            (Some(field), _, message) => {
                let places = self.places(field, name.as_deref().unwrap_or_default(), &value)?;
                let texts = message.map(|message| places::of_text(message, self.fields)).unwrap_or_default();
                let is_message = places.first().is_some_and(|first| texts.iter().any(|it| it.column == first.column));
                (places, is_message)
            }
            (.., Some(message)) => (places::of_text(message, self.fields), true),
        };
        let time = subjects.first().map(|first| first.ty.clone()).filter(ColumnType::is_temporal);
        let is_level = subjects.first().is_some_and(|first| level::is_level(first) && !is_free_text);
        let (mut tests, mut misfit) = (Vec::new(), None);
        let hides_rows = self.is_row_filter && negations % 2 == 1;
        let shows_rows = self.is_row_filter && !hides_rows;
        let none_filled =
            |places: &[Subject]| Sql::Not(Box::new(Sql::Any(places.iter().map(Subject::is_filled).collect())));
        // The table may be one that has never had the field, whose rows could be anyone's.
        let lacking = (hides_rows && subjects.iter().all(Subject::is_fallback)).then(|| none_filled(&subjects));
        for (position, subject) in subjects.iter().enumerate() {
            // Compared as text, nearly anything would be later than any time.
            let time = time.as_ref().filter(|_| value.has_bounds() && is_text(&subject.ty));
            let as_time = time.map(|time| subject.read_as(time));
            let subject = as_time.as_ref().unwrap_or(subject);
            let test = match &value {
                Value::Text(text) if let Some(test) = pattern_test => Ok(test(&subject.sql, &text.pieces.join("*"))),
                value if is_free_text => {
                    self.highlight(value, Some(&subject.column), negations);
                    subject.holds(value)
                }
                value if is_level => level::test(subject, value),
                value => subject.is(value),
            };
            match test {
                // A log's own text can fill `tenant_str`, which must not overrule `tenant`.
                Ok(test) if shows_rows && position > 0 => {
                    let none_earlier = none_filled(&subjects[..position]);
                    tests.push(Sql::All(vec![subject.guarded(test, negations > 0), none_earlier]));
                }
                Ok(test) => tests.push(subject.guarded(test, negations > 0)),
                Err(holds) => {
                    misfit.get_or_insert(format!(
                        "`{}` holds {holds}, and cannot be `{}`",
                        subject.column,
                        span.text()
                    ));
                }
            }
        }
        let found = any_of(tests, span, misfit)?;
        Ok(if let Some(lacking) = lacking { Sql::Any(vec![found, lacking]) } else { found })
    }

    /// Seeks a value within every text, in the values of every map of text, and as the whole of any other field.
    fn anywhere(&mut self, value: &Value, span: Span<'_>, negations: usize) -> Result<Sql, SearchError> {
        self.highlight(value, None, negations);
        let in_map = |map: &str| value.within_any(&format!("mapValues({map})"));
        // A row filter reads only maps of Strings and JSON, so that no other collection can show a row.
        let is_search = !self.is_row_filter;
        let test = |field: Field| {
            let subject = Subject::of(field);
            let test = match (&subject.ty, subject.ty.family()) {
                (ColumnType::Map(_, values), _) if **values == ColumnType::String => in_map(&subject.sql),
                (ColumnType::Map(_, items), _) if is_search => {
                    within_items(&format!("mapValues({})", subject.sql), items, value)
                }
                (ColumnType::Array(items), _) if is_search => within_items(&subject.sql, items, value),
                (ColumnType::Json(_), _) => value.within_any(&format!("[toString({})]", subject.sql)),
                (_, TypeFamily::String) => subject.holds(value).ok(),
                (ty, _) if is_whole(value) && !ty.is_temporal() && !ty.is_nested() => subject.is(value).ok(),
                _ => None,
            };
            test.map(|test| subject.guarded(test, negations > 0))
        };
        any_of(self.fields.listed().into_iter().filter_map(test).collect(), span, None)
    }

    fn highlight(&mut self, value: &Value, column: Option<&str>, negations: usize) {
        match value {
            _ if !negations.is_multiple_of(2) => {}
            Value::Text(text) => self.highlights.extend(text.highlights(column)),
            Value::Set(members) => {
                members.iter().for_each(|it| self.highlights.extend(Text::quoted(it).highlights(column)))
            }
            Value::Regex(regex) => self.highlights.extend(regex_highlights(regex, column)),
            Value::Present | Value::Range(..) => {}
        }
    }

    /// The places of a field. With none, the name is a mistake.
    fn places(&mut self, field: Span<'_>, name: &str, value: &Value) -> Result<Vec<Subject>, SearchError> {
        let (fields, zone) = (self.fields, self.zone);
        let sought = |value| places::all(name, fields).into_iter().map(move |place| place.sought_for(value, zone));
        let places = if self.is_row_filter { places::named(name, fields) } else { sought(value).collect() };
        let nearest = || places::nearest(name, places::column_names(fields));
        if places.is_empty() {
            return Err(field.error(places::no_such_field(name, nearest().as_deref())));
        }
        let is_unheard_of = !self.is_row_filter && !pasted::is_apart(field) && places::named(name, fields).is_empty();
        if let Some(nearest) = is_unheard_of.then(nearest).flatten() {
            let has_key = |place: Subject| Some(place.guarded(place.is(&Value::Present).ok()?, false));
            let has_key = Sql::Any(sought(&Value::Present).filter_map(has_key).collect()).write();
            self.doubts.push(Doubt { has_key, error: field.error(places::no_such_field(name, Some(&nearest))) });
        }
        Ok(places)
    }
}

/// As [`Translator::anywhere`] does with columns: text may be within an item, and any other value must be the whole of one.
fn within_items(array: &str, items: &ColumnType, value: &Value) -> Option<Sql> {
    match items.family() {
        TypeFamily::String if items.is_nullable() => {
            value.within_any(&format!("arrayMap(_item -> ifNull(_item, ''), {array})"))
        }
        TypeFamily::String => value.within_any(array),
        _ if items.is_temporal() || items.is_nested() || !is_whole(value) => None,
        _ => {
            let mut subject = Subject::of(Field::new(array, ColumnType::Array(Box::new(items.clone()))));
            subject.sql = array.to_owned();
            subject.is(value).ok()
        }
    }
}

fn is_whole(value: &Value) -> bool {
    matches!(value, Value::Set(_)) || matches!(value, Value::Text(text) if text.whole().is_some())
}

/// With no test at all the term is a mistake, and `misfit` may say why.
fn any_of(tests: Vec<Sql>, span: Span<'_>, misfit: Option<String>) -> Result<Sql, SearchError> {
    if tests.is_empty() {
        return Err(
            span.error(misfit.as_deref().unwrap_or("The table has no text to search. Name a field, as in field:value"))
        );
    }
    Ok(Sql::Any(tests))
}
