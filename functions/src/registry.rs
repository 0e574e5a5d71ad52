//! Finding a function by name.

use std::sync::LazyLock;

use foldhash::HashMap;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::Argument;
use crate::definition::Definition;
use crate::function::Function;
use crate::{
    adapt, address, cast, compare, conditional, digest, hash, json, logic, nested, number, probing, random, string,
    time, url,
};

const FAMILIES: &[&[Definition]] = &[
    address::FUNCTIONS,
    cast::FUNCTIONS,
    compare::FUNCTIONS,
    conditional::FUNCTIONS,
    digest::FUNCTIONS,
    hash::FUNCTIONS,
    json::FUNCTIONS,
    json::PATHS,
    json::SIMPLE,
    logic::FUNCTIONS,
    nested::ACCESS,
    nested::CONSTRUCTORS,
    nested::MAPS,
    nested::RESHAPING,
    nested::SETS,
    nested::TOTALS,
    number::ARITHMETIC,
    number::BITS,
    number::BUCKETS,
    number::MATH,
    probing::FUNCTIONS,
    random::FUNCTIONS,
    string::BUILDING,
    string::BYTES,
    string::DISPLAYS,
    string::ENCODINGS,
    string::GROUPS,
    string::MEASURES,
    string::NEEDLES,
    string::PAIRS,
    string::PATTERNS,
    string::REGEXPS,
    string::SLICES,
    string::SPLITS,
    string::TEMPLATES,
    string::UTF8,
    time::FIELDS,
    time::FORMAT,
    time::MAKING,
    time::PARSING,
    time::SHIFTS,
    time::STARTS,
    time::UNIX,
    url::FUNCTIONS,
];

fn definitions() -> impl Iterator<Item = &'static Definition> {
    FAMILIES.iter().copied().flatten()
}

fn find(name: &str) -> Option<&'static Definition> {
    static BY_NAME: LazyLock<HashMap<&str, &Definition>> =
        LazyLock::new(|| definitions().map(|definition| (definition.name, definition)).collect());
    let has_alias = |definition: &&Definition| definition.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name));
    BY_NAME.get(name).copied().or_else(|| definitions().find(has_alias))
}

/// The name of each function, without its aliases.
pub fn names() -> impl Iterator<Item = &'static str> {
    definitions().map(|definition| definition.name)
}

/// The name in [`names`] of the function that `name` calls.
pub fn canonical_name(name: &str) -> Option<&'static str> {
    find(name).map(|definition| definition.name)
}

/// Checks a call's arguments and prepares its kernel. Operators go by ClickHouse's names, such as `plus` and `less`.
pub fn bind(name: &str, arguments: &[Argument]) -> Result<Function> {
    adapt::bind(find(name).ok_or_else(|| unknown_function(name))?, arguments)
}

fn unknown_function(name: &str) -> Error {
    if name.starts_with("toDecimal256")
        && let Err(refusal) = "Decimal256(0)".parse::<ColumnType>()
    {
        return refusal;
    }
    let wanted = name.to_lowercase();
    let distances = names().map(|known| (strsim::damerau_levenshtein(&known.to_lowercase(), &wanted), known));
    let hint = match distances.min() {
        Some((distance, known)) if distance <= name.len() / 4 => format!(". Maybe you meant {known}"),
        _ => String::new(),
    };
    Error::new(ErrorCode::UnknownFunction, format!("Function {name} does not exist{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_and_alias_finds_its_own_function() {
        for definition in definitions() {
            for name in definition.aliases.iter().chain([&definition.name]) {
                assert!(std::ptr::eq(find(name).unwrap(), definition), "{name}");
            }
        }
    }
}
