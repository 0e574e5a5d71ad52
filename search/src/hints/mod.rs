//! What to tell someone whose search may not mean what they think. A hint never changes what a search finds.

mod respell;

use grainlog_types::main_columns::MESSAGE_NAME;

use crate::error::Span;
use crate::fields::Fields;
use crate::scanner::{Token, TokenKind, scan};
use crate::term::{escape_name, phrase, unescape};
use crate::value::{Text, Value};
use crate::{pasted, pattern, places, syntax, translate};

/// Each term that is looked into costs some queries.
const MAX_TERMS: usize = 6;

/// Which rows a [`Probe`] looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those of the search's time range.
    Range,
    /// All of them.
    Table,
}

/// Asks the table what a search would find. It reads as the user does, so that no hint tells of a hidden row.
pub trait Probe {
    /// Whether the search finds a row. One that fails finds none.
    fn finds(&mut self, search: &str, reach: Reach) -> bool;

    /// The names that [`keys_sql`](crate::keys_sql) gives.
    fn keys(&mut self) -> Vec<String>;
}

/// A remark on a search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    /// How the search was read, or what is wrong with it. Pieces of a search are in backticks.
    pub message: String,
    /// Whole searches to try in its place, the likeliest first.
    pub searches: Vec<String>,
    /// The search names a field that no row has, which only the rows could tell.
    pub is_mistake: bool,
}

/// The hints for a search, which may be one that cannot be translated. With `has_rows`, only those that are more than a guess.
pub fn hints(query: &str, fields: &dyn Fields, has_rows: bool, probe: &mut dyn Probe) -> Vec<Hint> {
    if query.len() > syntax::MAX_QUERY_BYTES {
        return Vec::new();
    }
    let tokens = scan(query, &|name| pasted::is_field(name, fields)).unwrap_or_default();
    let mut adviser = Adviser { query, fields, probe, has_rows, terms: terms(&tokens) };
    let mut hints = adviser.unknown_fields(&tokens);
    hints.extend(adviser.other_spelling());
    hints.extend(adviser.regexes());
    if !has_rows && hints.iter().all(|hint| hint.searches.is_empty()) {
        hints.extend(adviser.as_text().or_else(|| adviser.looser()));
    }
    hints
}

#[derive(Clone, Copy)]
struct Term<'a> {
    field: Option<Span<'a>>,
    value: Span<'a>,
    is_excluded: bool,
}

/// A term within `field:(…)` has that field.
fn terms<'a>(tokens: &[Token<'a>]) -> Vec<Term<'a>> {
    let (mut terms, mut groups, mut next) = (Vec::new(), Vec::new(), (None, false));
    for &Token { kind, span } in tokens {
        match kind {
            TokenKind::Field => next.0 = Some(Span { end: span.end - 1, ..span }),
            TokenKind::Not => next.1 = !next.1,
            TokenKind::Open => groups.push(next),
            TokenKind::Close => drop(groups.pop()),
            TokenKind::Value => terms.push(Term { field: next.0, value: span, is_excluded: next.1 }),
            TokenKind::And | TokenKind::Or => {}
        }
        if matches!(kind, TokenKind::Close | TokenKind::Value) {
            next = groups.last().copied().unwrap_or_default();
        }
    }
    terms
}

struct Adviser<'a> {
    query: &'a str,
    fields: &'a dyn Fields,
    probe: &'a mut dyn Probe,
    has_rows: bool,
    terms: Vec<Term<'a>>,
}

fn offer(message: impl Into<String>, searches: Vec<String>) -> Hint {
    Hint { message: message.into(), searches, is_mistake: false }
}

fn replaced(span: Span<'_>, text: &str) -> String {
    [&span.query[..span.start], text, &span.query[span.end..]].concat()
}

impl Adviser<'_> {
    fn finds(&mut self, search: &str) -> bool {
        translate(search, self.fields).is_ok() && self.probe.finds(search, Reach::Range)
    }

    fn has_field(&mut self, name: &str) -> bool {
        let may_be_key = || !places::all(name, self.fields).is_empty();
        places::is_known(name, self.fields)
            || may_be_key() && self.probe.finds(&format!("{}:*", escape_name(name)), Reach::Table)
    }

    fn nearest_field(&mut self, name: &str) -> Option<String> {
        let keys = self.probe.keys();
        // As `pod.name` is to `k8s.pod.name`.
        let longer = keys.iter().find(|key| key.ends_with(&format!(".{name}"))).cloned();
        let others: Vec<_> = places::column_names(self.fields).chain(keys).filter(|other| other != name).collect();
        // As `k8s_pod_name` is to `k8s.pod.name`, and `service` to `ServiceName`.
        let letters = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let spelled = |wanted: String| others.iter().find(|other| letters(other) == wanted).cloned();
        let message = self.fields.message().filter(|_| name.eq_ignore_ascii_case(MESSAGE_NAME)).map(|own| own.name);
        let respelled = message.or_else(|| spelled(letters(name))).or_else(|| spelled(letters(name) + "name"));
        respelled.or_else(|| places::nearest(name, others)).or(longer)
    }

    fn unknown_fields(&mut self, tokens: &[Token<'_>]) -> Vec<Hint> {
        let named = tokens.iter().filter(|token| token.kind != TokenKind::Value || token.span.text().ends_with(':'));
        let named = named.filter(|token| matches!(token.kind, TokenKind::Field | TokenKind::Value));
        let names = named.map(|token| (token.kind, Span { end: token.span.end - 1, ..token.span }));
        let mut hints = Vec::new();
        for (kind, span) in names.take(MAX_TERMS) {
            let (name, may_be_text) = (unescape(span.text()), kind == TokenKind::Value || pasted::is_apart(span));
            if may_be_text && self.has_rows {
                continue;
            }
            if self.has_field(&name) {
                let joined = [&self.query[..=span.end], self.query[span.end + 1..].trim_start()].concat();
                let joined = Some(joined).filter(|it| kind == TokenKind::Value && it != self.query && self.finds(it));
                hints
                    .extend(joined.map(|it| offer(format!("`{name}:` was read as text. As a field it is:"), vec![it])));
                continue;
            }
            let nearest = self.nearest_field(&name);
            let mended = nearest.as_ref().map(|nearest| replaced(span, &escape_name(nearest)));
            let message = places::no_such_field(&name, nearest.as_deref());
            if may_be_text {
                hints.extend(mended.filter(|it| self.finds(it)).map(|mended| offer(message, vec![mended])));
            } else if !places::all(&name, self.fields).is_empty() {
                hints.push(Hint { message, searches: Vec::from_iter(mended), is_mistake: true });
            } else {
                // The translation's error has said the rest.
                hints.extend(mended.map(|mended| offer("With the nearest field:", vec![mended])));
            }
        }
        hints
    }

    fn other_spelling(&mut self) -> Option<Hint> {
        let (query, fields, mut budget) = (self.query, self.fields, 0..MAX_TERMS);
        let mut is_field =
            |name: &str| places::is_known(name, fields) || budget.next().is_some() && self.has_field(name);
        let respelled = respell::respell(query, fields, &mut is_field).filter(|it| it.search != query)?;
        let search = respelled.search;
        // `or` and `not` are also words of many messages.
        if !respelled.is_sure && (self.has_rows || !self.finds(&search)) {
            return None;
        }
        let message = match translate(query, fields) {
            Ok(_) => format!("{} was read as text of the message. In this language it is:", respelled.culprit),
            Err(_) => "In this language it is:".to_owned(),
        };
        Some(offer(message, vec![search]))
    }

    /// Only where it has none of the marks that show a regular expression to be meant.
    fn regexes(&mut self) -> Vec<Hint> {
        let hint = |term: &Term<'_>| {
            let Ok(Value::Regex(regex)) = Value::parse(term.value, term.field.is_some()) else { return None };
            let written = term.value.text();
            if written.contains(['\\', '^', '$', '|', '[', '(', '+', '?', '{', '*']) {
                return None;
            }
            let name = term.field.map(|field| unescape(field.text()));
            let first = name.and_then(|name| places::all(&name, self.fields).into_iter().next());
            let is_whole = first.is_some_and(|it| self.fields.message().is_none_or(|own| own.name != it.column));
            let (text, start) = (phrase(written), format!("{}*", phrase(written)));
            let (meaning, readings) = match is_whole {
                true => ("For a value that starts with this text, or that is just this:", vec![start, text]),
                false => ("For the text with its slashes:", vec![text]),
            };
            let message =
                format!("`{written}` was read as a regular expression, which finds `{regex}` anywhere. {meaning}");
            Some(offer(message, readings.iter().map(|reading| replaced(term.value, reading)).collect()))
        };
        self.terms.iter().filter_map(hint).take(MAX_TERMS).collect()
    }

    fn as_text(&mut self) -> Option<Hint> {
        let is_one_word = matches!(self.terms[..], [Term { field: None, is_excluded: false, .. }]);
        let search = phrase(self.query.trim());
        let is_other = !is_one_word || translate(self.query, self.fields).is_err();
        (is_other && self.finds(&search)).then(|| offer("Some messages have just this text:", vec![search]))
    }

    /// Loosens each term that finds nothing even by itself.
    fn looser(&mut self) -> Option<Hint> {
        let is_loosened = |term: &Term<'_>| {
            !term.is_excluded && term.field.is_none_or(|field| pattern::test_named(field.text()).is_none())
        };
        let terms: Vec<_> = self.terms.iter().copied().filter(is_loosened).take(MAX_TERMS).collect();
        let (mut searches, mut message) = (vec![self.query.to_owned()], "");
        // From the end, so that a change leaves the places of those still to come as they are.
        for Term { field, value, .. } in terms.into_iter().rev() {
            let Ok(Value::Text(text)) = Value::parse(value, field.is_some()) else { continue };
            let name = field.map_or(String::new(), |field| format!("{}:", field.text()));
            if text.whole().is_none() || self.finds(&format!("{name}{}", value.text())) {
                continue;
            }
            let mut forms = Vec::from_iter(self.with_wildcards(&name, &text));
            message = match (field, forms.is_empty()) {
                (Some(_), _) => "A field's whole value must match, and in quotes its letter case too. This finds rows:",
                (None, false) => "A word must match whole, and `*` stands for the rest of one. This finds rows:",
                (None, true) => "No message has this, but another field does:",
            };
            let anywhere = format!("{}:{}", places::EVERY_FIELD, value.text());
            forms.extend(Some(anywhere).filter(|it| field.is_none() && forms.is_empty() && self.finds(it)));
            let with =
                |search: &String| Vec::from_iter(forms.iter().map(|it| replaced(Span { query: search, ..value }, it)));
            searches = searches.iter().flat_map(with).collect();
        }
        searches.retain(|search| search != self.query && self.finds(search));
        (!searches.is_empty()).then(|| offer(message, searches))
    }

    /// The narrowest form that finds a row. The widest is tried first, as a form that finds none has to read every row.
    fn with_wildcards(&mut self, name: &str, text: &Text) -> Option<String> {
        let bare = text.whole()?;
        if bare.contains(|character: char| character.is_whitespace() || "()\"'\\*".contains(character)) {
            return Some(format!("{}*", phrase(bare))).filter(|start| self.finds(&format!("{name}{start}")));
        }
        let widest = Some(format!("*{bare}*")).filter(|widest| self.finds(&format!("{name}{widest}")))?;
        let unquoted = (text.is_quoted && !name.is_empty()).then(|| bare.to_owned());
        let mut narrower = unquoted.into_iter().chain([format!("*{bare}"), format!("{bare}*")]);
        Some(narrower.find(|form| self.finds(&format!("{name}{form}"))).unwrap_or(widest))
    }
}
