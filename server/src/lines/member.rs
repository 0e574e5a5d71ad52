//! One field of a line, and finding it by the name that a search has for it.

use std::collections::HashSet;

use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::main_columns::LEVEL_NAME;
use serde_json::Value;

use super::json::members;
use crate::explorer::LineField;

/// One field of a line.
pub struct Member {
    /// No other of its line has it.
    pub name: String,
    /// Its value, for a person.
    pub text: String,
    /// Its value, for a program.
    pub json: String,
}

/// `json_of` gives a column's value in the line's row.
pub(super) fn member_of<'a>(field: &LineField, json_of: &impl Fn(&str) -> Option<&'a str>) -> Member {
    Member::new(&field.name, field, json_of(&field.name))
}

impl Member {
    fn new(name: &str, field: &LineField, json: Option<&str>) -> Self {
        let json = json.map_or_else(|| Value::from(&*field.text).to_string(), str::to_owned);
        Self { name: name.to_owned(), text: field.text.clone(), json }
    }
}

/// What a line has under these names. `level` is its table's level column.
pub(super) fn members_named<'a>(
    names: &[String],
    fields: &[LineField],
    level: Option<&str>,
    json_of: &impl Fn(&str) -> Option<&'a str>,
) -> Vec<Member> {
    let in_any_case = |name: &str| {
        fields.iter().find(|it| it.name == name).or_else(|| fields.iter().find(|it| it.name.eq_ignore_ascii_case(name)))
    };
    let column = |name: &str| {
        let level = || in_any_case(level.filter(|_| name.eq_ignore_ascii_case(LEVEL_NAME))?);
        in_any_case(name).or_else(level).or_else(|| in_any_case(&format!("{name}{SPILL_SUFFIX}")))
    };
    let entry = |name: &str, map: &LineField, key: &str| {
        let entry = map.entries.iter().find(|entry| entry.name == key)?;
        Some(Member::new(name, entry, json_of(&map.name).and_then(|object| json_at(object, key))))
    };
    let named = |name: &String| {
        let with_map = |map: &LineField| entry(name, map, name.strip_prefix(&map.name)?.strip_prefix('.')?);
        let whole = column(name).map(|field| member_of(field, json_of));
        whole
            .or_else(|| fields.iter().find_map(with_map))
            .or_else(|| fields.iter().find_map(|map| entry(name, map, name)))
    };
    let mut taken = HashSet::new();
    names.iter().filter_map(named).filter(|member| taken.insert(member.name.clone())).collect()
}

/// A map's key may have dots in it, and so may stand for a path through a JSON column's objects.
fn json_at<'a>(object: &'a str, path: &str) -> Option<&'a str> {
    let members = members(object);
    let within = |(dot, _)| json_at(members.get(&path[..dot])?.get(), &path[dot + 1..]);
    members.get(path).map(|json| json.get()).or_else(|| path.match_indices('.').find_map(within))
}
