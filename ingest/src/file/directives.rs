//! Logs whose comments name their columns: Zeek's, and W3C's extended format, which IIS and CloudFront write.

use crate::Records;
use crate::lines::Lines;
use crate::row::Value;
use crate::time::TimeReader;

/// What both formats write for no value.
const ABSENT: [&str; 3] = ["", "-", "(empty)"];
/// Holds the values past the last that has a name.
const REST: &str = "rest";

/// What the comments so far have said. A server writes them again when it restarts, and may have changed its columns.
#[derive(Clone, Debug, Default)]
pub(super) struct Directives {
    names: Vec<String>,
    /// For lines that have only a time of day.
    date: String,
    offset: String,
}

impl Directives {
    pub(super) fn is_list_of_fields(line: &str) -> bool {
        split_directive(line).is_some_and(|(name, _)| name.eq_ignore_ascii_case("fields"))
    }

    /// Takes note of the directives among whole lines.
    pub(super) fn note(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(split_directive) {
            match &*name.to_ascii_lowercase() {
                "fields" => self.names = value.split_ascii_whitespace().map(|name| unquote(name).to_owned()).collect(),
                "date" => value.split_ascii_whitespace().next().unwrap_or_default().clone_into(&mut self.date),
                "gmt-offset" => value.trim_ascii().clone_into(&mut self.offset),
                _ => {}
            }
        }
    }

    pub(super) fn read(mut self, lines: Lines<'_>, times: &TimeReader<'_>, records: &mut Records) -> usize {
        lines.add_each(records, |line, position, records| {
            if line.starts_with('#') {
                return self.note(line);
            }
            let (mut draft, mut rest) = (records.draft(line, position), line);
            let has_tabs = line.contains('\t');
            for name in &self.names {
                let value = next_value(&mut rest, has_tabs);
                if !ABSENT.contains(&value) {
                    draft.add(name, value, Value::of_untyped(value));
                }
            }
            for (name, value) in [(REST, rest.trim_ascii()), ("date", &self.date), ("tz", &self.offset)] {
                let is_needed = name == REST || self.names.iter().any(|known| known == "time");
                if is_needed && !value.is_empty() && draft.find(name).is_none() {
                    draft.add(name, value, Value::Text);
                }
            }
            let stamp = draft.assign_roles(times);
            draft.finish(stamp);
        })
    }
}

/// `#Name: value` or `#name<tab>value`.
fn split_directive(line: &str) -> Option<(&str, &str)> {
    line.trim_start_matches('\u{feff}').strip_prefix('#')?.split_once([':', '\t'])
}

/// Tabs part the values, or else spaces outside quotes.
fn next_value<'a>(rest: &mut &'a str, has_tabs: bool) -> &'a str {
    let text = if has_tabs { *rest } else { rest.trim_start_matches(' ') };
    let quoted = text.strip_prefix('"').filter(|_| !has_tabs).and_then(|quoted| quoted.find("\" ")).map(|end| end + 2);
    let is_last_quoted = !has_tabs && text.len() > 1 && text.starts_with('"') && text.ends_with('"');
    let end = quoted.or(is_last_quoted.then_some(text.len())).or_else(|| text.find(if has_tabs { '\t' } else { ' ' }));
    let (value, after) = text.split_at(end.unwrap_or(text.len()));
    *rest = after.get(1..).unwrap_or_default();
    unquote(value)
}

fn unquote(text: &str) -> &str {
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}
