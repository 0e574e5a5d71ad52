//! Rewrites what people bring from SQL, LogQL, programming languages and word processors in the search language.

use grainlog_types::text::parse_date;

use crate::fields::Fields;
use crate::scanner::{quoted_length, word_length};
use crate::term::{escape_name, phrase};
use crate::{level, places};

/// What may stand between a field and its value. Each comes before those that it starts with.
const COMPARISONS: [&str; 17] =
    [":!=", ":==", ":!", ":=", "===", "!==", "==", "!=", "<>", "=~", "!~", ">=", "<=", "=", ">", "<", ":"];
/// LogQL's tests of the whole line.
const LINE_FILTERS: [&str; 4] = ["|=", "!=", "|~", "!~"];
/// LogQL's stages that only make fields of a line, which ingest has done.
const PARSERS: [&str; 3] = ["json", "logfmt", "unpack"];

pub(super) struct Respelled {
    pub(super) search: String,
    /// The first piece that was changed, for a message.
    pub(super) culprit: String,
    /// Whether it has more to go by than a word such as `or`.
    pub(super) is_sure: bool,
}

/// `None` if nothing in the query is another language's.
pub(super) fn respell(query: &str, fields: &dyn Fields, is_field: &mut dyn FnMut(&str) -> bool) -> Option<Respelled> {
    let straight = straighten(query);
    let culprit = (straight != query).then(|| "A curly quote".to_owned());
    let is_sure = culprit.is_some();
    let mut speller = Speller {
        rest: straight.trim(),
        out: String::new(),
        fields,
        is_field,
        culprit,
        is_sure,
        selector: Selector::None,
    };
    while !speller.rest.is_empty() {
        speller.step();
    }
    Some(Respelled { search: speller.out.trim().to_owned(), culprit: speller.culprit?, is_sure: speller.is_sure })
}

/// Curly quotes within straight ones are text, and so is an apostrophe.
fn straighten(query: &str) -> String {
    let (mut out, mut is_in_straight, mut is_in_single) = (String::new(), false, false);
    for (at, character) in query.char_indices() {
        let is_after = |test: fn(char) -> bool| query[..at].ends_with(test);
        let is_before_letter = query[at + character.len_utf8()..].starts_with(char::is_alphanumeric);
        is_in_straight ^= character == '"' && !is_after(|before| before == '\\');
        let is_quote = match character {
            _ if is_in_straight => false,
            '“' | '”' | '„' | '«' | '»' => true,
            '‘' | '’' if is_in_single && !is_before_letter || !is_in_single && !is_after(char::is_alphanumeric) => {
                is_in_single = !is_in_single;
                true
            }
            _ => false,
        };
        out.push(if is_quote { '"' } else { character });
    }
    out
}

/// The place in a LogQL query, whose stream selector is in braces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Selector {
    None,
    Within,
    Past,
}

struct Speller<'a> {
    rest: &'a str,
    out: String,
    fields: &'a dyn Fields,
    is_field: &'a mut dyn FnMut(&str) -> bool,
    culprit: Option<String>,
    is_sure: bool,
    selector: Selector,
}

/// A value as it was written in another language.
struct Literal {
    text: String,
    is_quoted: bool,
}

impl<'a> Speller<'a> {
    /// Takes at least one character.
    fn step(&mut self) {
        let rest = self.rest;
        if let Some((written, after)) = self.logql().or_else(|| self.comparison()).or_else(|| self.sign()) {
            self.is_sure = true;
            return self.change(&written, after);
        }
        let enclosed = if rest.starts_with(['"', '\'', '/']) { quoted_length(rest).unwrap_or(0) } else { 0 };
        let mut length = enclosed + word_length(&rest[enclosed..]);
        // A field's value may be in quotes, and hold spaces.
        if let Some(quote) = rest[..length].find(":\"").or_else(|| rest[..length].find(":=\"").map(|at| at + 1)) {
            length = length.max(quote + 1 + quoted_length(&rest[quote + 1..]).unwrap_or(0));
        }
        // Without spaces around it, an operator is within a word.
        let operator = ["&&", "||"].iter().filter_map(|it| rest[..length].find(it)).min();
        length = operator.filter(|&at| at > 0 && !rest[..at].contains(['"', '\'', '/'])).unwrap_or(length);
        let (word, after) = rest.split_at(length.max(rest.chars().next().map_or(0, char::len_utf8)));
        let (has_left, has_right) = (!self.out.trim().is_empty(), !after.trim().is_empty());
        match word.to_ascii_uppercase().as_str() {
            "AND" | "OR" | "NOT" if word.chars().all(char::is_uppercase) => {}
            operator @ ("AND" | "OR") if has_left && has_right => return self.change(operator, after),
            "NOT" if has_right => return self.change("NOT", after),
            _ if let Some(after) = time_after(word, after) => {
                self.is_sure = true;
                self.culprit.get_or_insert_with(|| format!("`{}`", &after[..word_length(after)]));
                return self.change(&format!("{word}T"), after);
            }
            _ => {}
        }
        if !(word.trim().is_empty() && self.out.ends_with(' ')) {
            self.out.push_str(word);
        }
        self.rest = after;
    }

    /// Writes `written` in place of all that comes before `after`.
    fn change(&mut self, written: &str, after: &'a str) {
        let taken = self.rest[..self.rest.len() - after.len()].trim();
        let taken = if taken == "{" { self.rest.split_inclusive('}').next().unwrap_or(taken) } else { taken };
        self.culprit.get_or_insert_with(|| format!("`{taken}`"));
        self.out.push_str(if self.out.ends_with(' ') { written.trim_start() } else { written });
        self.rest = after;
    }

    fn logql(&mut self) -> Option<(String, &'a str)> {
        let rest = self.rest;
        let space = |after| Some((" ".to_owned(), after));
        if let Some(filter) = LINE_FILTERS.iter().find(|filter| rest.starts_with(**filter))
            && let Some((Literal { text, is_quoted: true }, after)) = literal(&rest[filter.len()..])
        {
            let sign = if filter.starts_with('!') { "-" } else { "" };
            let value = if filter.ends_with('~') { regex(&text) } else { phrase(&text) };
            return Some((format!(" {sign}{value}"), after));
        }
        match (self.selector, rest.split_at_checked(1)?) {
            (Selector::None, ("{", after)) if is_label_test(after.trim_start()) => {
                self.selector = Selector::Within;
                space(after)
            }
            (Selector::Within, (",", after)) => space(after),
            (Selector::Within, ("}", after)) => {
                self.selector = Selector::Past;
                space(after)
            }
            (Selector::Past, ("|", after)) => {
                let (stage, later) = name(after.trim_start());
                space(if PARSERS.contains(&stage) { later } else { after })
            }
            _ => None,
        }
    }

    fn sign(&self) -> Option<(String, &'a str)> {
        let has_left = !self.out.trim().is_empty();
        let (written, after) = match self.rest.split_at_checked(2) {
            Some(("&&", after)) if has_left => (" AND ", after),
            Some(("||", after)) if has_left => (" OR ", after),
            _ => ("-", self.rest.strip_prefix('!').filter(|after| after.starts_with(starts_term))?),
        };
        (!after.trim().is_empty()).then(|| (written.to_owned(), after))
    }

    fn comparison(&mut self) -> Option<(String, &'a str)> {
        let (sign, unsigned) = self.rest.strip_prefix('-').map_or((false, self.rest), |after| (true, after));
        let (field, after) = Some(name(unsigned)).filter(|(field, _)| !field.is_empty())?;
        let is_apart = after.starts_with(' ');
        let after = after.trim_start();
        let (is_negative, value, after) = match COMPARISONS.iter().find(|it| after.starts_with(**it)) {
            Some(operator) => self.compared(field, operator, &after[operator.len()..], is_apart)?,
            None => in_words(after).filter(|_| is_apart)?,
        };
        let is_wanted = self.selector == Selector::Within || (self.is_field)(field);
        let sign = if sign == is_negative { "" } else { "-" };
        is_wanted.then(|| (format!("{sign}{}:{value}", escape_name(field)), after))
    }

    /// Whether the test is a negative one, its value in the search language, and what follows.
    fn compared(&self, field: &str, operator: &str, after: &'a str, is_apart: bool) -> Option<(bool, String, &'a str)> {
        let is_negative = operator.contains('!') || operator == "<>";
        let bound = ["<=", ">=", "<", ">"].into_iter().find(|it| after.trim_start().starts_with(it));
        let (operator, after) = match (operator, bound) {
            (":", Some(bound)) => (bound, &after.trim_start()[bound.len()..]),
            (":", None) if !is_apart => return None,
            (":=", _) if after.starts_with('"') => return None,
            _ => (operator, after),
        };
        let (Literal { text, is_quoted }, after) = literal(after)?;
        let is_level = places::all(field, self.fields).first().is_some_and(level::is_level);
        let value = match operator {
            // The language's own `:>5` needs no help, unless a space or a quote is in its time.
            _ if bound == Some(operator) && !is_quoted => return None,
            ">" | ">=" | "<" | "<=" => format!("{operator}{}", joined_time(&text)),
            "=~" | "!~" if self.selector == Selector::None => regex(&text),
            "=~" | "!~" => regex(&format!("^({text})$")),
            // In quotes, `error` would not find `ERROR`.
            _ if is_level && !text.is_empty() && text.chars().all(char::is_alphabetic) => text,
            _ if is_quoted && text.is_empty() => return Some((!is_negative, "*".to_owned(), after)),
            _ if is_quoted || text.starts_with(['/', '[', '{', '<', '>', '=']) => phrase(&text),
            _ => text,
        };
        Some(match time_after(&format!(":{value}"), after) {
            Some(time) => (is_negative, format!("{value}T{}", &time[..word_length(time)]), &time[word_length(time)..]),
            None => (is_negative, value, after),
        })
    }
}

/// SQL's `IS NULL`, `IN (…)` and `LIKE`, as [`Speller::compared`] gives them.
fn in_words(text: &str) -> Option<(bool, String, &str)> {
    let keyword = |text, wanted: &str| {
        let (word, after) = name(text);
        word.eq_ignore_ascii_case(wanted).then(|| after.trim_start())
    };
    let negation = |text| keyword(text, "not").map_or((false, text), |after| (true, after));
    if let Some((is_negative, after)) = keyword(text, "is").map(negation) {
        return keyword(after, "null").map(|_| (!is_negative, "*".to_owned(), name(after).1));
    }
    let (is_negative, text) = negation(text);
    if let Some(after) = keyword(text, "like").or_else(|| keyword(text, "ilike")) {
        let (pattern, after) = literal(after).filter(|(pattern, _)| pattern.is_quoted)?;
        return Some((is_negative, pattern.text.replace('%', "*").replace(' ', r"\ "), after));
    }
    let (mut members, mut rest) = (Vec::new(), keyword(text, "in")?.strip_prefix('(')?);
    loop {
        let (member, after) = literal(rest)?;
        members.push(if member.is_quoted { phrase(&member.text) } else { member.text });
        match after.trim_start().split_at_checked(1)? {
            (",", after) => rest = after,
            (")", after) => return Some((is_negative, format!("({})", members.join(" OR ")), after)),
            _ => return None,
        }
    }
}

fn starts_term(first: char) -> bool {
    first.is_alphabetic() || matches!(first, '(' | '"')
}

/// A field's name as other languages write it, which may be empty, and what follows.
fn name(text: &str) -> (&str, &str) {
    let is_in_name = |character: char| character.is_alphanumeric() || "_.@-".contains(character);
    let starts = text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '@'));
    text.split_at(if starts { text.find(|character| !is_in_name(character)).unwrap_or(text.len()) } else { 0 })
}

fn is_label_test(text: &str) -> bool {
    let (label, after) = name(text);
    let value = ["=~", "!~", "!=", "="].iter().find_map(|operator| after.trim_start().strip_prefix(operator));
    !label.is_empty() && value.and_then(literal).is_some_and(|(value, _)| value.is_quoted)
}

fn literal(text: &str) -> Option<(Literal, &str)> {
    let text = text.trim_start();
    let is_quoted = text.starts_with(['"', '\'', '`']);
    let length = match is_quoted {
        true => quoted_length(text)?,
        false => {
            let word = &text[..word_length(text)];
            [",", "&&", "||"].iter().filter_map(|end| word.find(end)).min().unwrap_or(word.len())
        }
    };
    let (written, after) = text.split_at(length);
    let text = match written.split_at_checked(1)? {
        ("`", inner) => inner[..inner.len() - 1].to_owned(),
        (mark, inner) if is_quoted => inner[..inner.len() - 1].replace(&format!("\\{mark}"), mark).replace(r"\\", r"\"),
        _ => written.to_owned(),
    };
    Some((Literal { text, is_quoted }, after))
}

fn regex(pattern: &str) -> String {
    format!("/{}/", pattern.replace('/', r"\/"))
}

const DAY_LENGTH: usize = "2026-03-01".len();

/// What follows a field's value that ends with a day, without the space, if it starts with a time of day.
fn time_after<'a>(word: &str, after: &'a str) -> Option<&'a str> {
    let (before, day) = word.split_at_checked(word.len().checked_sub(DAY_LENGTH)?)?;
    let time = after.strip_prefix(' ')?;
    let is_time = matches!(time.as_bytes(), [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', ..]);
    // A day that stands alone is a bound only at the end of a range.
    let is_value = before.contains(':') || before.is_empty() && time[..word_length(time)].ends_with([']', '}']);
    (is_time && is_value && day.contains('-') && parse_date(day).is_some()).then_some(time)
}

fn joined_time(text: &str) -> String {
    match text.split_once(' ') {
        Some((day, time)) if parse_date(day).is_some() => format!("{day}T{}", time.replace(' ', "")),
        _ => text.replace(' ', r"\ "),
    }
}
